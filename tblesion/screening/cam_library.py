"""A classifier's maps by any method of the grad-cam library."""

from collections.abc import Sequence

import numpy as np
import pytorch_grad_cam
import torch
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget
from torch.nn import functional as F

from tblesion.classifiers.maps import MAP_SIZE
from tblesion.classifiers.model import CAMClassifier
from tblesion.errors import InputError
from tblesion.films.film import Grey
from tblesion.screening.folder import ModelFolder
from tblesion.screening.network import Outputs
from tblesion.screening.reading import Device, uses_gpu
from tblesion.screening.torch_network import build_model

METHODS = "GradCAM", "GradCAMPlusPlus", "HiResCAM", "LayerCAM", "XGradCAM", "EigenCAM"


def library_maps(member: CAMClassifier, image: torch.Tensor, method: str = "GradCAM") -> Outputs:
    """The logits and maps of a batch of one crop."""
    member.requires_grad_(True)
    with getattr(pytorch_grad_cam, method)(member, [member.features]) as cam:
        with torch.no_grad():
            logits = member(image)[0]
        heat = np.stack([cam(image, [ClassifierOutputTarget(label)]) for label in range(len(logits))], 1)
    return logits.cpu().numpy(), F.interpolate(torch.from_numpy(heat), MAP_SIZE, mode="bilinear")[0].numpy()


class LibraryNetwork:
    batch = threads = 1

    def __init__(self, model: ModelFolder, method: str, device: Device) -> None:
        self.method = next((name for name in METHODS if name.lower() == method.lower()), "")
        if not self.method:
            raise InputError(f"--method is {method!r}: use one of {', '.join(METHODS)}.")
        self.device = "cuda" if uses_gpu(device) else "cpu"
        self.members = build_model(model).to(self.device).members

    def __call__(self, crops: Sequence[Grey]) -> list[Outputs]:
        outputs = []
        for crop in crops:
            image = torch.from_numpy(crop)[None, None].to(self.device)
            logits, heat = zip(*(library_maps(member, image, self.method) for member in self.members), strict=True)
            outputs.append((np.stack(logits), np.stack(heat)))
        return outputs
