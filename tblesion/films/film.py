"""A film as the rest of the package sees it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tblesion.errors import InputError

Grey = NDArray[np.uint8]


@dataclass(frozen=True)
class Film:
    """`pixels` has bones bright, and may be a shrunk copy: `width` and `height` are those of the user's film."""

    pixels: Grey
    width: int
    height: int


class UnreadableFilm(InputError):
    """A file that gives no usable radiograph. `reason` says why, without the path."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"{path}: {reason}")
        self.reason = reason
