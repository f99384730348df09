"""The network in torch: for a GPU, for mining, and as the source of the exported graph."""

from collections.abc import Iterator, Mapping, Sequence
from threading import Lock
from typing import Any

import numpy as np
import torch
from mmengine.config import ConfigDict
from mmengine.registry import MODELS, DefaultScope
from safetensors.torch import load_file
from torch import Tensor

from tblesion.classifiers.model import Ensemble
from tblesion.detection.rcnn import LesionRCNN
from tblesion.errors import InputError
from tblesion.films.film import Grey
from tblesion.screening.folder import ModelFolder
from tblesion.screening.network import Outputs

GPU_BATCH = 8

# MMEngine imports and calls whatever a `type` names, so a model folder may name only these.
SAFE_TYPES = frozenset(
    "LesionRCNN TimmEncoder FPN NASFPN PAFPN ChannelMapper BN GN RPNHead AnchorGenerator DeltaXYWHBBoxCoder "  # noqa: SIM905
    "StandardRoIHead SingleRoIExtractor RoIAlign Shared2FCBBoxHead Shared4Conv1FCBBoxHead ConvFCBBoxHead "
    "MaxIoUAssigner RandomSampler CrossEntropyLoss FocalLoss L1Loss SmoothL1Loss CAMClassifier PlainConvNet".split()
)


def unsafe_types(settings: object) -> Iterator[str]:
    if isinstance(settings, Mapping):
        if not isinstance(kind := settings.get("type", "BN"), str) or kind not in SAFE_TYPES or "_scope_" in settings:
            yield str(kind)
        settings = list(settings.values())
    if isinstance(settings, list | tuple):
        for part in settings:
            yield from unsafe_types(part)


def build_detector(architecture: Mapping[str, Any], weights: Mapping[str, Tensor]) -> LesionRCNN:
    with DefaultScope.overwrite_default_scope("mmdet"):
        model = MODELS.build(ConfigDict(architecture))
    try:
        model.load_state_dict(weights)
    except RuntimeError as error:
        raise InputError(f"The weights are not those of this detector: was its config changed? {error}") from error
    return model.eval()


def build_model(model: ModelFolder) -> Any:
    architecture = model.info.architecture
    if unsafe := sorted(set(unsafe_types(architecture))):
        raise InputError(f"{model.path}: building {', '.join(unsafe)} could run any code. Screen with --device cpu.")
    weights = load_file(model.path / model.info.weights)
    if model.info.kind == "classifier":
        return Ensemble(architecture["members"], weights)
    return build_detector(architecture, weights)


class TorchNetwork:
    """On a GPU every batch is filled to one size, so that a film's score does not depend on its company."""

    threads = 2  # one decodes while the other runs the network

    def __init__(self, model: LesionRCNN | Ensemble, device: str | None = None) -> None:
        self.device = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
        self.model = model.to(self.device)
        self.batch = GPU_BATCH if self.device.type == "cuda" else 1
        self._turn = Lock()

    def __call__(self, crops: Sequence[Grey]) -> list[Outputs]:
        if not crops:
            return []
        images = torch.from_numpy(np.stack([*crops, *[crops[0]] * (self.batch - len(crops))]))[:, None]
        with self._turn, torch.no_grad():
            first, second = (output[: len(crops)].cpu().numpy() for output in self.model.detect(images.to(self.device)))
        return list(zip(first, second, strict=True))
