"""The one reader: any film file to a grey image with bones bright."""

import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from tblesion.films.film import Film, UnreadableFilm
from tblesion.films.find import is_dicom
from tblesion.films.grey import check_not_blank
from tblesion.films.limits import CUT_SHORT, MAX_FILE_BYTES, MIN_SIDE, Refusal, shrink_factor
from tblesion.films.pictures import picture_size, plain_size, read_picture

HEAD_BYTES = 1024


def read_film(path: Path, shrink_to: int | None = None) -> Film:
    """Read a film by its content, whatever its name, or raise UnreadableFilm. Threads may call this at once.

    With `shrink_to`, the pixels are shrunk by a whole factor that leaves their shorter side at least that long.
    """
    with refusing(path):
        if holds_dicom(path):
            from tblesion.films.dicom import read_dicom  # pydicom takes a while to import

            image, (width, height) = read_dicom(path, shrink_to)
        else:
            image, (width, height) = read_picture(path, shrink_to)
        if min(width, height) < MIN_SIDE:
            raise Refusal(f"{width} x {height} pixels is too small for a film. Export it at full size")
        factor = shrink_factor(image.size, shrink_to)
        pixels = np.array(image.reduce(factor) if factor > 1 else image)
        check_not_blank(pixels)
    return Film(pixels, width, height)


def film_size(path: Path) -> tuple[int, int]:
    """Width and height as labelImg shows the film, from the header alone. Raises UnreadableFilm."""
    with refusing(path):
        head = _head(path)
        if is_dicom(head):
            from tblesion.films.dicom import dicom_size

            return dicom_size(path)
        return plain_size(head) or picture_size(path)


def holds_dicom(path: Path) -> bool:
    return is_dicom(_head(path))


def _head(path: Path) -> bytes:
    """The start of a file that is within the limits."""
    facts = path.stat()
    if not stat.S_ISREG(facts.st_mode):
        raise Refusal("this is not a file")
    if not facts.st_size:
        raise Refusal("the file is empty. Copy or export it again")
    if facts.st_size > MAX_FILE_BYTES:
        raise Refusal(f"the file is past the limit of {MAX_FILE_BYTES // 2**20} MB. Save a smaller copy")
    with path.open("rb", buffering=0) as file:
        return file.read(HEAD_BYTES)


@contextmanager
def refusing(path: Path) -> Iterator[None]:
    """Decoders raise errors of every type on damaged files, and their words may quote a patient's header."""
    try:
        yield
    except Refusal as refusal:
        raise UnreadableFilm(path, str(refusal)) from None
    except (FileNotFoundError, PermissionError) as error:
        raise UnreadableFilm(path, f"the file cannot be opened: {error.strerror}") from None
    except (ImportError, MemoryError):
        raise  # no fault of the film
    except Exception as error:
        raise UnreadableFilm(path, CUT_SHORT) from error
