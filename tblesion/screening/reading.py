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
from tblesion.screening.folder import LUNGS, ModelFolder
from tblesion.screening.network import GraphNetwork, Network, detect, reading_of

Device = Literal["auto", "cpu", "cuda"]


def has_gpu() -> bool:
    """Imports torch only where NVIDIA's driver is installed."""
    if not (shutil.which("nvidia-smi") and importlib.util.find_spec("torch")):
        return False
    import torch

    return torch.cuda.is_available()


def uses_gpu(device: Device) -> bool:
    if device == "cuda" and not has_gpu():
        raise InputError("--device cuda needs an NVIDIA GPU that torch can use. Leave the option out to use the CPU.")
    return device != "cpu" and has_gpu()


def load_network(model: ModelFolder, device: Device, films: int) -> Network:
    if not uses_gpu(device):
        return GraphNetwork((model.path / model.info.graph).read_bytes(), films)
    from tblesion.screening.torch_network import TorchNetwork, build_model

    return TorchNetwork(build_model(model), "cuda")


def found_on_films(
    model: ModelFolder, network: Network, films: Mapping[str, Path]
) -> Iterator[tuple[str, CroppedFilm | str, object]]:
    """Each film with its crop, or why it has none, and what was found. Cropping goes on while the network runs."""
    info = model.info
    finder = LungFinder((model.path / LUNGS).read_bytes(), info.margin)

    def crop(film: str) -> tuple[tuple[str, CroppedFilm | str], Grey | None]:
        try:
            cropped = finder.crop(films[film], info.size)
        except UnreadableFilm as fault:
            return (film, fault.reason), None
        return (film, cropped), cropped.pixels

    for (film, cropped), found in detect(network, info.decoding, in_threads(crop, films)):
        yield film, cropped, found


def read_films(model: ModelFolder, network: Network, films: Mapping[str, Path]) -> Iterator[Reading]:
    """A reading of each film, in order."""
    seen = model.seen_films()
    for film, cropped, found in found_on_films(model, network, films):
        if isinstance(cropped, str):
            yield Reading(film, None, reason=cropped)
        else:
            reading = reading_of(film, cropped.crop, found, model.info.size, model.referral_labels)
            yield replace(reading, seen=cropped.fingerprint in seen)
