"""Folders that we write for labelImg."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from tblesion.errors import InputError
from tblesion.files import StrPath, atomic, write_text
from tblesion.films.read import holds_dicom, read_film
from tblesion.films.write import write_png

CLASS_LIST = "predefined_classes.txt"
OPENED_BY_LABELIMG = (".png", ".jpg", ".jpeg", ".bmp")


def optional_path(path: StrPath | None) -> Path | None:
    return None if path is None else Path(path)


def require_empty(out: Path) -> None:
    """People edit the label files that we write, so these are never written over."""
    if out.is_file() or (out.is_dir() and any(not entry.name.startswith(".") for entry in out.iterdir())):
        raise InputError(f"{out}: is not empty, and label files are never overwritten. Name a new folder.")


def require_outside(out: Path, *folders: Path | None) -> None:
    for folder in folders:
        if folder and out.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"{out}: lies in {folder}, where its files would be taken for yours. Name another folder.")


def write_class_list(folder: Path, names: Iterable[str]) -> None:
    if not (folder / CLASS_LIST).exists():
        write_text(folder / CLASS_LIST, "".join(f"{name}\n" for name in names))


def copy_film(film: Path, folder: Path, stem: str) -> str:
    """Put the film where labelImg shows it with the XML file of that stem. DICOM and TIFF go as PNG."""
    as_it_is = film.suffix.lower() in OPENED_BY_LABELIMG and not holds_dicom(film)
    copy = folder / f"{stem}{film.suffix if as_it_is else '.png'}"
    if copy.exists():
        return copy.name
    if as_it_is:
        with atomic(copy) as partial:
            shutil.copyfile(film, partial)
    else:
        write_png(copy, read_film(film).pixels)
    return copy.name
