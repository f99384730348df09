"""Labels in any format: a folder with a file for each film, or one file for a whole set."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tblesion.errors import InputError
from tblesion.films.find import SYSTEM_FOLDERS, film_stem
from tblesion.labels import origins
from tblesion.labels.box_list import read_box_list
from tblesion.labels.cases import Status
from tblesion.labels.coco import is_coco, parse_coco
from tblesion.labels.drawing import DISPUTE_FACT, Awaits, Drawing, recorded_size
from tblesion.labels.labelimg import is_createml, parse_createml, read_xml, read_yolo
from tblesion.labels.text import MAX_FILM_FILE_BYTES, read_json, read_text
from tblesion.labels.via import is_via, parse_via
from tblesion.progress import track

PER_FILM = (".xml", ".txt", ".json")  # in the order in which labelImg looks for them
TABLES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods")
CLASS_LISTS = ("classes.txt", "predefined_classes.txt")


@dataclass
class Labels:
    """Drawings and faults, each with the film's name as the labels give it. A whole file's fault has no name."""

    drawings: list[tuple[str, Drawing]] = field(default_factory=list)
    faults: list[tuple[str, str]] = field(default_factory=list)
    classes: tuple[str, ...] = ()  # if the file lists them
    notes: tuple[str, ...] = ()


def read_labels(path: Path) -> Labels:
    if path.is_dir():
        return _read_per_film(list(_walk(str(path), "", set())))
    if not path.exists():
        raise InputError(f"{path}: there is no such file or folder.")
    if path.suffix.lower() in TABLES:
        return Labels(read_box_list(path))
    if path.suffix.lower() == ".json":
        return _read_json_set(path)
    if path.suffix.lower() in PER_FILM:
        return _read_per_film([(str(path), path.name)])
    raise InputError(f"{path}: labels are a folder of labelImg's files, a COCO or VIA .json file, or a table of boxes.")


def _read_json_set(path: Path) -> Labels:
    content = read_json(path)
    if is_createml(content):
        return Labels(parse_createml(path, content))
    if is_via(content):
        return Labels(parse_via(path, content))
    if not is_coco(content):
        raise InputError(f"{path}: is not a COCO, VIA or CreateML file of labels.")
    dataset = parse_coco(path, content).dataset
    labels = Labels(classes=dataset.classes, notes=dataset.notes)
    for case in dataset.cases:
        drawing = Drawing(str(path), list(case.boxes), recorded_size(case.width, case.height), declared=case)
        drawing.verified = case.status is not Status.UNLABELLED
        drawing.awaits = Awaits.DISPUTE if DISPUTE_FACT in case.facts else None
        labels.drawings.append((case.film, drawing))
    return labels


def _walk(folder: str, prefix: str, visited: set[str]) -> Iterator[tuple[str, str]]:
    """Each label file's path, and its name under the top folder."""
    if (real := os.path.realpath(folder)) in visited:
        return
    visited.add(real)
    with os.scandir(folder) as found:
        entries = sorted(found, key=lambda entry: entry.name)
    for entry in entries:
        name = entry.name.lower()
        if name.startswith(".") or name in SYSTEM_FOLDERS:
            continue
        if entry.is_dir():
            yield from _walk(entry.path, f"{prefix}{entry.name}/", visited)
        elif name.endswith(PER_FILM) and name not in CLASS_LISTS:
            yield entry.path, prefix + entry.name


def _read_per_film(files: list[tuple[str, str]]) -> Labels:
    labels = Labels()
    yolo_names: dict[Path, list[str] | None] = {}
    with_origins = {path.removesuffix(origins.SUFFIX) for path, _ in files if path.endswith(origins.SUFFIX)}
    for path, name in track(files, "Reading labels", len(files)):
        stem, _, suffix = name.rpartition(".")
        try:
            if suffix.lower() == "xml":
                found = [(stem, read_xml(path))]
            elif suffix.lower() == "txt":
                drawing = read_yolo(path, _yolo_names(Path(path).parent, name.count("/"), yolo_names))
                found = [(stem, drawing)] if drawing else []
            else:
                found = [] if name.endswith(origins.SUFFIX) else _read_createml(path, stem)
            if (base := path.rpartition(".")[0]) in with_origins:
                awaits = origins.read_origins(Path(base + origins.SUFFIX)).awaits
                for _, drawing in found:
                    drawing.awaits = None if drawing.verified else awaits
            labels.drawings += found
        except InputError as error:
            labels.faults += [(stem, fault) for fault in error.faults]
    return labels


def _yolo_names(folder: Path, levels_up: int, known: dict[Path, list[str] | None]) -> list[str] | None:
    """The nearest classes.txt, from the file's own folder up to the top one."""
    if folder not in known:
        if (path := folder / "classes.txt").is_file():
            known[folder] = read_text(path, MAX_FILM_FILE_BYTES).rstrip().splitlines()
        else:
            known[folder] = _yolo_names(folder.parent, levels_up - 1, known) if levels_up else None
    return known[folder]


def _read_createml(path: str, stem: str) -> list[tuple[str, Drawing]]:
    """Other JSON in the folder, such as an earlier output, is passed over."""
    content = read_json(path)
    if not is_createml(content):
        return []
    entries = parse_createml(path, content)
    if len(entries) == 1:
        return [(stem, entries[0][1])]
    folder = stem[: stem.rfind("/") + 1]
    return [(folder + film_stem(image), drawing) for image, drawing in entries]
