"""Fingerprints: 320 bytes that stay nearly the same when a film is resized, squashed, re-encoded or brightened.

A fingerprint has two parts, and a match needs both. The *shape* is the signs of 512 middle frequencies of the film's
cosine transform, without the low frequencies and the border, which many films share. The *grain* is the sign of the
finest detail at 1,024 places, which tells apart two exposures that have one shape, such as those of a phantom.

Model folders keep fingerprints, so a change of method is a change of their format.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from tblesion.films.film import Film, Grey

SHAPE_BITS, GRAIN_BITS = 512, 1024
BITS = SHAPE_BITS + 2 * GRAIN_BITS
MAX_DISTANCE = 72  # bits of shape that differ: about 10 for a resized copy, and 250 for another patient's film
MIN_GRAIN_CORRELATION = 0.2

_SIDE = 128
_LOWEST, _HIGHEST = 20, 36
_SHAPE_WORDS = SHAPE_BITS // 64
_KEYS = SHAPE_BITS // 16


def _frequencies() -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The lowest beyond _LOWEST. The first rows and columns are left out too: they hold the film's straight edges."""
    pairs = sorted((u * u + v * v, u, v) for u in range(2, _HIGHEST) for v in range(2, _HIGHEST))
    rows, columns = np.array([(u, v) for radius, u, v in pairs if radius >= _LOWEST**2][:SHAPE_BITS]).T
    return rows, columns


_FREQUENCIES = _frequencies()
_ANGLES = np.pi * (np.arange(_SIDE) + 0.5) / _SIDE
_FADED_COSINES = np.cos(np.outer(np.arange(_HIGHEST), _ANGLES)) * np.sin(_ANGLES)


def fingerprint(film: Film) -> bytes:
    """Of a film that was read at 256 px or more, or at its full size."""
    greys = film.resized(_SIDE, resample=Image.Resampling.BILINEAR)
    # Not by @, which wakes BLAS threads that then spin on the cores that other films need.
    spectrum = np.einsum("ux,vx->uv", np.einsum("uy,yx->ux", _FADED_COSINES, greys - greys.mean()), _FADED_COSINES)
    grain = _grain(greys)
    return np.packbits(np.concatenate([spectrum[_FREQUENCIES] > 0, grain > 0, grain < 0])).tobytes()


def _grain(greys: Grey) -> NDArray[np.int16]:
    """The diagonal detail in each of 32 x 32 cells. It is 0 in the quarter of them that lie on edges."""
    cells = greys[16:-16, 16:-16].astype(np.int16).reshape(32, 3, 32, 3).transpose(1, 3, 0, 2).reshape(3, 3, -1)
    contrast = np.ptp(cells, axis=(0, 1))
    detail = cells[0, 0] - cells[0, 1] - cells[1, 0] + cells[1, 1]
    return detail * (contrast <= np.sort(contrast)[GRAIN_BITS * 3 // 4])


class Fingerprints:
    """Known fingerprints, to look matches up in.

    Each is filed under the 32 pairs of bytes of its shape, and is compared only with those that share such a pair.
    """

    def __init__(self, known: Sequence[bytes]) -> None:
        self._words = np.frombuffer(b"".join(known), np.uint64).reshape(len(known), BITS // 64)
        keys = _keys(self._words).ravel()
        order = keys.argsort()
        self._keys, self._owners = keys[order], (order // _KEYS).astype(np.int32)

    def __contains__(self, print: bytes) -> bool:
        return bool(self.matches(print))

    def matches(self, print: bytes) -> list[int]:
        """The positions of the known fingerprints that match."""
        words = np.frombuffer(print, np.uint64)
        keys = _keys(words)
        starts, stops = self._keys.searchsorted(keys).tolist(), self._keys.searchsorted(keys, "right").tolist()
        owners = np.concatenate([self._owners[start:stop] for start, stop in zip(starts, stops, strict=True)])
        alike = np.unique(owners[_count(self._words[owners, :_SHAPE_WORDS] ^ words[:_SHAPE_WORDS]) <= MAX_DISTANCE])
        known, grain = self._words[alike, _SHAPE_WORDS:], words[_SHAPE_WORDS:]
        agreement = _count(known & grain) - _count(known & np.roll(grain, len(grain) // 2))
        return alike[agreement >= MIN_GRAIN_CORRELATION * np.sqrt(_count(known) * _count(grain))].tolist()


def _count(words: NDArray[np.uint64]) -> NDArray[np.int64]:
    return np.bitwise_count(words).sum(axis=-1, dtype=np.int64)


def _keys(words: NDArray[np.uint64]) -> NDArray[np.int32]:
    return words.view(np.uint16)[..., :_KEYS] + (np.arange(_KEYS, dtype=np.int32) << 16)
