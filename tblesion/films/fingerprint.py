"""Fingerprints: 64 bytes that stay nearly the same when a film is resized, squashed, re-encoded or brightened.

A fingerprint is the signs of 512 middle frequencies of the film's cosine transform. Low frequencies are left out
because all chests share them, and the border is faded out because all films of one machine share it. Model folders
keep fingerprints, so a change of method is a change of their format.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from tblesion.films.film import Film

BITS = 512
MAX_DISTANCE = 72  # differing bits: under 20 for a resized copy, and about 250 for another patient's film
_SIDE = 128
_LOWEST, _HIGHEST = 20, 36


def _frequencies() -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The lowest beyond _LOWEST. The first rows and columns are left out too: they hold the film's straight edges."""
    pairs = sorted((u * u + v * v, u, v) for u in range(2, _HIGHEST) for v in range(2, _HIGHEST))
    rows, columns = np.array([(u, v) for radius, u, v in pairs if radius >= _LOWEST**2][:BITS]).T
    return rows, columns


_FREQUENCIES = _frequencies()
_ANGLES = np.pi * (np.arange(_SIDE) + 0.5) / _SIDE
_FADED_COSINES = np.cos(np.outer(np.arange(_HIGHEST), _ANGLES)) * np.sin(_ANGLES)


def fingerprint(film: Film) -> bytes:
    greys = film.resized(_SIDE, resample=Image.Resampling.BILINEAR)
    spectrum = _FADED_COSINES @ (greys - greys.mean()) @ _FADED_COSINES.T
    return np.packbits(spectrum[_FREQUENCIES] > 0).tobytes()


class Fingerprints:
    """Known fingerprints, to look near ones up in.

    Each is filed under its 32 pairs of bytes, and only those that share a pair with the one sought are compared.
    """

    def __init__(self, known: Sequence[bytes]) -> None:
        self._words = np.frombuffer(b"".join(known), np.uint64).reshape(len(known), BITS // 64)
        keys = _keys(self._words).ravel()
        order = keys.argsort()
        self._keys, self._owners = keys[order], (order // (BITS // 16)).astype(np.int32)

    def __contains__(self, print: bytes) -> bool:
        return bool(self.near(print))

    def near(self, print: bytes) -> list[int]:
        """The positions of the known fingerprints that match, nearest first."""
        words = np.frombuffer(print, np.uint64)
        keys = _keys(words)
        spans = zip(self._keys.searchsorted(keys), self._keys.searchsorted(keys, "right"), strict=True)
        owners = np.unique(np.concatenate([self._owners[start:stop] for start, stop in spans]))
        distances = np.bitwise_count(self._words[owners] ^ words).sum(axis=1)
        order = distances.argsort(kind="stable")
        return owners[order][distances[order] <= MAX_DISTANCE].tolist()


def _keys(words: NDArray[np.uint64]) -> NDArray[np.int32]:
    return words.view(np.uint16) + (np.arange(BITS // 16, dtype=np.int32) << 16)
