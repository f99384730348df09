"""From films to readings, with a model folder. On a CPU this imports neither torch nor MMDetection."""

import importlib.util
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Literal

from tblesion.errors import InputError
from tblesion.films.film import Grey, UnreadableFilm
from tblesion.labels.readings import Reading
from tblesion.lungs.finder import CroppedFilm, LungFinder
from tblesion.progress import in_threads
from tblesion.screening.folder import GRAPH, LUNGS, WEIGHTS, ModelFolder
from tblesion.screening.network import GraphNetwork, Network, detect

Device = Literal["auto", "cpu", "cuda"]


def has_gpu() -> bool:
    """Imports torch only where NVIDIA's driver is installed."""
    if not (shutil.which("nvidia-smi") and importlib.util.find_spec("torch")):
        return False
    import torch

    return torch.cuda.is_available()


def load_network(model: ModelFolder, device: Device, films: int) -> Network:
    if device == "cpu" or (device == "auto" and not has_gpu()):
        return GraphNetwork((model.path / GRAPH).read_bytes(), films)
    if not has_gpu():
        raise InputError("--device cuda needs an NVIDIA GPU that torch can use. Leave the option out to use the CPU.")
    from safetensors.torch import load_file

    from tblesion.screening.torch_network import TorchNetwork, build_detector, unsafe_types

    if unsafe := sorted(set(unsafe_types(model.info.architecture))):
        raise InputError(f"{model.path}: building {', '.join(unsafe)} could run any code. Screen with --device cpu.")
    return TorchNetwork(build_detector(model.info.architecture, load_file(model.path / WEIGHTS)), "cuda")


def read_films(model: ModelFolder, network: Network, films: Mapping[str, Path]) -> Iterator[Reading]:
    """A reading of each film, in order. Reading and cropping go on while the network runs."""
    info, seen = model.info, model.seen_films()
    finder = LungFinder((model.path / LUNGS).read_bytes(), info.margin)

    def crop(film: str) -> tuple[tuple[str, CroppedFilm | str], Grey | None]:
        try:
            cropped = finder.crop(films[film], info.size)
        except UnreadableFilm as fault:
            return (film, fault.reason), None
        return (film, cropped), cropped.pixels

    for (film, cropped), found in detect(network, info.decoding, in_threads(crop, films)):
        if isinstance(cropped, str):
            yield Reading(film, None, reason=cropped)
        else:
            reading = cropped.crop.reading(film, found, info.size, model.referral_labels)
            yield replace(reading, seen=cropped.fingerprint in seen)
