"""The table of films: label, patient, split and any other facts. Labels may also come from names or folders."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from tblesion.errors import InputError
from tblesion.films.find import film_stem
from tblesion.labels.cases import Split, Status
from tblesion.labels.classes import name_key
from tblesion.labels.finding import Finding
from tblesion.labels.tables import Row, is_blank, parse_label, parse_split, read_rows

LabelsFrom = Literal["folders", "names"]

KNOWN_COLUMNS = ("film", "label", "patient", "split")


class Entry(NamedTuple):
    """What is declared of a film. TB stands for any TB film here, with or without boxes."""

    film: str
    status: Status = Status.UNLABELLED
    patient: str | None = None
    split: Split | None = None
    facts: Mapping[str, str] = {}
    where: str = ""


def read_table(path: Path) -> tuple[list[Entry], list[Finding]]:
    """The rows, with films named as the table names them, and the faults of single cells."""
    rows = read_rows(path, ["film", "label"])
    if not rows:
        raise InputError(f"{path}: has no rows under its header.")
    entries: list[Entry] = []
    findings: list[Finding] = []
    patients: dict[str, str] = {}
    for row in rows:
        if not row["film"]:
            findings.append(
                Finding("", "bad_table", f"{row.where}: names no film. Fill it in, or remove the row.", True)
            )
            continue
        status, split = Status.UNLABELLED, None
        try:
            status = parse_label(row["label"])
        except ValueError as error:
            findings.append(_bad_cell(row, error))
        try:
            split = parse_split(row["split"])
        except ValueError as error:
            findings.append(_bad_cell(row, error))
        patient = None if is_blank(row["patient"]) else patients.setdefault(name_key(row["patient"]), row["patient"])
        facts = {column: cell for column, cell in row.cells.items() if cell and column not in KNOWN_COLUMNS}
        entries.append(Entry(row["film"], status, patient, split, facts, row.where))
    return entries, findings


def _bad_cell(row: Row, error: ValueError) -> Finding:
    return Finding(row["film"], "bad_table", f"{row.where}: {error}", stops=True)


def label_in_path(film: str, labels_from: LabelsFrom) -> Status:
    """From NLM's endings _0 and _1, or from the innermost folder whose name is a label."""
    if labels_from == "names":
        return {"_0": Status.NORMAL, "_1": Status.TB}.get(film_stem(film)[-2:], Status.UNLABELLED)
    for folder in reversed(film.split("/")[:-1]):
        if not folder.isdigit():  # a folder named 1 may be a patient or a visit
            with suppress(ValueError):
                return parse_label(folder)
    return Status.UNLABELLED


def read_sizes(path: Path) -> list[tuple[str, tuple[float, float]]]:
    """The size of each film when it was labelled, for formats that do not record it."""
    sizes = []
    faults: list[str] = []
    for row in read_rows(path, ["film", "width", "height"]):
        try:
            width, height = row.number("width") or 0, row.number("height") or 0
            if min(width, height) < 1:
                raise InputError(f"{row.where}: needs a width and a height, in pixels.")
            sizes.append((row["film"], (width, height)))
        except InputError as error:
            faults += error.faults
    if faults:
        raise InputError(*faults)
    return sizes
