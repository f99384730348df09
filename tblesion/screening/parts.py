"""Writing what the folders of detectors and classifiers have in common."""

import shutil
from collections import Counter
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from safetensors.torch import save
from torch import Tensor

from tblesion.dataset.crops import Prepared
from tblesion.errors import InputError
from tblesion.files import sha256
from tblesion.labels.cases import Split
from tblesion.metrics.summary import film_arrays, summarise
from tblesion.metrics.threshold import choose_threshold
from tblesion.screening.crops import read_crops
from tblesion.screening.folder import FINGERPRINTS, LUNGS, ModelFolder, ModelInfo
from tblesion.screening.reading import Device, load_network

LIBRARIES = "tblesion", "torch", "timm", "onedl-mmdetection", "onedl-mmengine", "onnxruntime"


def architecture_of(config: Any) -> dict[str, Any]:
    architecture: dict[str, Any] = config.model.to_dict()
    if source := architecture["backbone"].get("pretrained"):
        architecture["backbone"]["pretrained"] = Path(source).name  # a path can name a person
    return architecture


def check_unchanged(config: Any, training_films: str) -> None:
    if training_films != config.trained_on:
        raise InputError(
            f"{config.data_root}: its training films or classes have changed since {config.work_dir} was trained, so "
            "the model's classes and threshold could be wrong. Prepare the earlier study there again, or train again."
        )


def write_parts(folder: Path, prepared: Prepared, graph: bytes, weights: Mapping[str, Tensor], **own: Any) -> ModelInfo:
    """A whole model folder, with no threshold yet. `own` holds the rest of its ModelInfo."""
    index = prepared.index
    seen = [case for case in prepared.truth.cases if case.split in (Split.TRAIN, Split.VAL)]
    info = ModelInfo(
        size=index.size,
        margin=index.margin,
        threshold=None,
        threshold_method="",
        films={
            split: Counter(str(case.status) for case in seen if case.split is split)
            for split in (Split.TRAIN, Split.VAL)
        },
        validation={},
        versions={name: version(name) for name in LIBRARIES},
        checksums={},
        **own,
    )
    prints = sorted(bytes.fromhex(index.crops[case.film].fingerprint) for case in seen)
    (folder / info.graph).write_bytes(graph)
    (folder / FINGERPRINTS).write_bytes(b"".join(prints))
    shutil.copyfile(prepared.lung_model, folder / LUNGS)
    (folder / info.weights).write_bytes(save({name: tensor.contiguous() for name, tensor in weights.items()}))
    info.checksums = {part: sha256(folder / part) for part in info.parts}
    info.write(folder)
    return info


def set_threshold(model: ModelFolder, prepared: Prepared, device: Device) -> None:
    """Choose the threshold on the validation films, and record their figures."""
    info, cases = model.info, prepared.truth.of_split(Split.VAL).cases
    readings = read_crops(
        load_network(model, device, len(cases)), info.decoding, prepared, cases, model.referral_labels
    )
    if any(reading.score is None for reading in readings):
        raise InputError(f"The {info.kind}'s output is not a number. Train again at a lower rate.")
    info.threshold, info.threshold_method = choose_threshold(*film_arrays(cases, readings))
    info.validation = summarise(cases, readings, info.classes, info.threshold)
    info.write(model.path)
