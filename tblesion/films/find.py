"""Finding the films in a folder."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from tblesion.errors import InputError
from tblesion.files import StrPath

# A file with such a name is a film whatever it holds, so that a damaged or unsupported one is reported, not skipped.
DICOM_SUFFIXES = frozenset({".dcm", ".dicom", ".dic", ".ima"})
FILM_SUFFIXES = DICOM_SUFFIXES | {
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".tif", ".tiff", ".bmp"),
    *(".webp", ".gif", ".pgm", ".jp2", ".heic", ".avif"),
}
_OTHER_SUFFIXES = frozenset({".xml", ".txt", ".json", ".csv", ".tsv", ".xlsx", ".toml", ".html", ".md"})
SYSTEM_FOLDERS = frozenset({"__macosx", "$recycle.bin", "system volume information", "@eadir"})
_NOT_FILMS = SYSTEM_FOLDERS | {"dicomdir", "dirfile"}
_PICTURE_STARTS = (b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*")
_NAMED_BY_SCANNER = re.compile(r"(im|img|image|i)[-_]?\d+|\d+(\.\d+){3,}|\d{4,}", re.IGNORECASE)  # IM0001, or a UID
_HEAD_BYTES = 132


def find_films(root: Path) -> dict[str, Path]:
    """The films under `root`, sorted, by their path under it with forward slashes. `root` may be one film."""
    if root.is_file():
        return {root.name: root}
    if not root.is_dir():
        raise InputError(f"{root}: there is no such file or folder")
    found = {}
    visited = set()
    folders = [(root, "")]
    while folders:
        folder, prefix = folders.pop()
        real = folder.resolve()
        if real in visited:  # a link back to a folder that was searched
            continue
        visited.add(real)
        with os.scandir(folder) as entries:
            for entry in sorted(entries, key=lambda entry: (not entry.is_symlink(), entry.name)):
                if entry.name.startswith(".") or entry.name.lower() in _NOT_FILMS:
                    continue
                if entry.is_dir():
                    folders.append((folder / entry.name, f"{prefix}{entry.name}/"))
                elif _is_film(entry):
                    found[prefix + entry.name] = folder / entry.name
    if not found:
        raise InputError(f"{root}: holds no films. They may be PNG, JPEG, TIFF, BMP or DICOM.")
    return dict(sorted(found.items()))


def film_stem(film: str) -> str:
    """A film's name without its extension. DICOM files are often named by a UID, whose last part is no extension."""
    return film.rpartition(".")[0] if _suffix(film) in FILM_SUFFIXES else film


def require_distinct_stems(root: StrPath, films: Iterable[str]) -> None:
    """For outputs that are named by stem, on any file system."""
    if twice := [stem for stem, count in Counter(film_stem(film).casefold() for film in films).items() if count > 1]:
        raise InputError(*(f"{root}: two films would share the output {stem}.png. Rename one." for stem in twice))


def is_dicom(head: bytes) -> bool:
    """By a file's first 132 bytes. Without the preamble, DICOM starts with a low tag of group 2 or 8."""
    if head[128:132] == b"DICM":
        return True
    little_endian = head[:2] in (b"\2\0", b"\x08\0") and head[3:4] == b"\0"
    return little_endian or head[:3] == b"\0\x08\0"


def _suffix(name: str) -> str:
    return name[name.rfind(".") :].lower()


def _is_film(entry: os.DirEntry[str]) -> bool:
    suffix = _suffix(entry.name)
    if suffix in FILM_SUFFIXES:
        return True
    if suffix in _OTHER_SUFFIXES or not entry.is_file():
        return False
    if _NAMED_BY_SCANNER.fullmatch(entry.name):
        return True
    try:
        with Path(entry.path).open("rb") as file:
            head = file.read(_HEAD_BYTES)
    except OSError:
        return True  # it may be a film, and reading it will say what is wrong
    return is_dicom(head) or head.startswith(_PICTURE_STARTS)
