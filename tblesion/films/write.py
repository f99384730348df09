"""Writing a grey or colour image as PNG."""

from pathlib import Path

import imagecodecs
import numpy as np
from numpy.typing import NDArray

from tblesion.files import atomic


def write_png(path: Path, pixels: NDArray[np.uint8]) -> None:
    """On films and masks, run-length coding is as small as zlib's search, and four times as fast."""
    png = imagecodecs.PNG
    content = imagecodecs.png_encode(
        np.ascontiguousarray(pixels), level=1, strategy=png.STRATEGY.RLE, filter=png.FILTER.UP
    )
    with atomic(path) as partial:
        partial.write_bytes(content)
