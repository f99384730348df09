"""Stored values to 256 greys. Every film is stretched over all of them, so its bit depth makes no difference."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from tblesion.films.film import Grey
from tblesion.films.limits import Refusal

Values = NDArray[Any]

MIN_SPAN = 4  # stored levels: anything flatter is blank, and stretching would only show its noise
MAX_FLAT_SHARE = 0.99
STRAY_GAP = 3  # times the span of all other values

BLANK = "the image is blank: nearly all of it is one grey. Export the film again, or leave it out"


def to_grey(values: Values, display: Callable[[Values], Values] | None = None) -> Image.Image:
    """Stretch a 2-D array from its darkest to its brightest value.

    `display` maps stored levels to brightness, as a DICOM window does. It runs once a level, not once a pixel.
    """
    if values.dtype.kind == "f" or values.dtype.itemsize > 2:
        values = _to_16_bits(values)
    low, high = _range(values)
    if high - low < MIN_SPAN:
        raise Refusal(BLANK)
    levels = np.arange(low, high + 1)
    greys = _stretch(display(levels) if display else levels)
    unsigned = np.dtype(f"u{values.dtype.itemsize}")
    every_level = np.arange(256**unsigned.itemsize, dtype=unsigned).view(values.dtype)
    table = greys[every_level.clip(low, high).astype(np.int64) - low]
    if unsigned.itemsize == 1:
        image = Image.fromarray(values.view(unsigned))
        return image if np.array_equal(table, every_level) else image.point(table.tolist())
    return Image.fromarray(_look_up(table, values.view(unsigned)))


def luma(colours: Values) -> Values:
    """Height x width x channels to one channel, by ITU-R 601 as Pillow does it. Alpha is dropped."""
    if colours.ndim == 2:
        return colours
    if colours.shape[2] < 3:
        return colours[..., 0]
    if colours.dtype == np.uint8:
        return np.asarray(Image.fromarray(colours).convert("L"))
    return np.rint(colours[..., :3] @ np.array([0.299, 0.587, 0.114], np.float32)).astype(colours.dtype)


def check_not_blank(pixels: Grey) -> None:
    """An unexposed plate may still carry a marker or a caption."""
    counts = np.bincount(_sample(pixels).ravel())
    if counts.max() > MAX_FLAT_SHARE * counts.sum():
        raise Refusal(BLANK)


def _range(values: Values) -> tuple[int, int]:
    """The lowest and highest value, but for padding or burnt-in text far from all others, as 65535 is from 12 bits."""
    low, high = int(values.min()), int(values.max())
    sample = _sample(values)
    inner = sample[(sample > low) & (sample < high)]
    if not inner.size or not (span := int(inner.max()) - int(inner.min())):
        return low, high
    stray_low, stray_high = int(inner.min()) - low > STRAY_GAP * span, high - int(inner.max()) > STRAY_GAP * span
    return (
        int(values[values > low].min()) if stray_low else low,
        int(values[values < high].max()) if stray_high else high,
    )


def _sample(values: Values) -> Values:
    step = max(1, min(values.shape) // 128)
    return values[::step, ::step]


def _stretch(brightness: Values) -> Grey:
    brightness = brightness.astype(np.float64)
    return np.rint((brightness - brightness.min()) * 255 / (np.ptp(brightness) or 1)).astype(np.uint8)


def _look_up(table: Grey, values: Values) -> Grey:
    """In strips, because NumPy widens the indices to 64 bits, which for a whole film is slower than the look-up."""
    greys = np.empty(values.shape, np.uint8)
    for top in range(0, len(values), 16):
        np.take(table, values[top : top + 16], out=greys[top : top + 16], mode="wrap")
    return greys


def _to_16_bits(values: Values) -> Values:
    low, high = float(values.min()), float(values.max())
    if not np.isfinite(high - low):
        raise Refusal("some pixels are not finite numbers. Export the film again")
    return np.rint((values.astype(np.float64) - low) * (65535 / (high - low or 1))).astype(np.uint16)
