"""Finding the lungs with an exported U-Net, and from there the one preprocessing of a film."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from tblesion.errors import InputError
from tblesion.films.film import Film, Grey, UnreadableFilm
from tblesion.films.fingerprint import fingerprint
from tblesion.films.read import read_film
from tblesion.graphs import Graph
from tblesion.lungs.crop import MARGIN, Crop, crop_around
from tblesion.lungs.masks import Corners, Mask, bounds, clean, implausibility
from tblesion.lungs.view import wrong_view


def unet_input(film: Film, size: int) -> Grey:
    return film.resized(size, resample=Image.Resampling.BILINEAR)


def read_lung_model(path: Path) -> bytes:
    try:
        graph = Graph(content := path.read_bytes())
        logits = graph(np.zeros((graph.size, graph.size), np.uint8))[0]
        logits.reshape(graph.size, graph.size)
    except Exception as error:  # ONNX Runtime's errors share no other base
        raise InputError(f"{path}: is no lung model. Give the .onnx file that `tblesion export` wrote.") from error
    return content


@dataclass(frozen=True)
class CroppedFilm:
    pixels: Grey
    crop: Crop
    lungs: Corners
    fingerprint: bytes


class LungFinder:
    def __init__(self, graph: bytes, margin: Corners = MARGIN) -> None:
        self._graph = Graph(graph)
        self._margin = margin

    def mask(self, path: Path) -> tuple[Mask, str]:
        """The cleaned mask at the film's size, and any reason to doubt it."""
        film = read_film(path, shrink_to=2 * self._graph.size)
        logits = self._logits(film)
        kept = clean(logits > 0)
        logits = np.where(kept == (logits > 0), logits, np.where(kept, np.float32(4), np.float32(-4)))
        whole = Image.fromarray(logits).resize((film.width, film.height), Image.Resampling.BILINEAR)
        return np.asarray(whole) > 0, wrong_view(film) or implausibility(kept)

    def crop(self, path: Path, size: int) -> CroppedFilm:
        """What a detector sees of a film, in training, mining, evaluation and screening alike."""
        return self.cut(self.read(path, size), size)

    def read(self, path: Path, size: int) -> Film:
        """Raises UnreadableFilm, also for a picture that is no upright frontal chest film."""
        film = read_film(path, shrink_to=max(2 * self._graph.size, size * 5 // 4))
        if reason := wrong_view(film):
            raise UnreadableFilm(path, reason)
        return film

    def cut(self, film: Film, size: int) -> CroppedFilm:
        mask = clean(self._logits(film) > 0)
        crop = crop_around(mask, film.width, film.height, self._margin)
        return CroppedFilm(
            film.resized(size, crop.corners), crop, bounds(mask, film.width, film.height), fingerprint(film)
        )

    def _logits(self, film: Film) -> np.ndarray:
        return self._graph(unet_input(film, self._graph.size))[0][0, 0]
