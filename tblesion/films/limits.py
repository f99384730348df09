"""What the reader refuses, whatever the format."""

MAX_FILE_BYTES = 512 * 2**20
MAX_PIXELS = 80_000_000  # the largest chest detectors give about 24 million
MIN_SIDE = 16

CUT_SHORT = "the file is damaged or cut short. Copy or export it again"


class Refusal(Exception):
    """Why a file is no usable film. The reader adds the path."""


def check_size(width: int, height: int) -> tuple[int, int]:
    if width * height > MAX_PIXELS:
        raise Refusal(f"{width} x {height} pixels is past the limit of {MAX_PIXELS:,} pixels. Save a smaller copy")
    return width, height


def shrink_factor(size: tuple[int, int], shrink_to: int | None) -> int:
    """The largest whole factor that leaves the shorter side at least `shrink_to`."""
    return max(1, min(size) // shrink_to) if shrink_to else 1
