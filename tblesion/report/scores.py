"""The folder that `screen` writes: scores.csv, boxes.csv, screening.json and the worklist."""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, FiniteFloat, ValidationError

from tblesion.errors import InputError
from tblesion.files import write_csv, write_json
from tblesion.labels.boxes import Detections
from tblesion.labels.classes import name_key
from tblesion.labels.readings import Reading, Screening
from tblesion.labels.tables import Row, iter_rows, read_rows
from tblesion.report.worklist import write_worklist

RECORD = "screening.json"
LARGEST_SCORE = 1e9
BOX_NUMBERS = ("score", "xmin", "ymin", "xmax", "ymax")


class _Record(BaseModel):
    """What the two tables do not say. `seen` lists the films that the model was trained on."""

    format: Literal[1] = 1
    classes: list[str] = []
    threshold: FiniteFloat | None = None
    threshold_method: str = ""
    films: str | None = None
    seen: list[str] = []


def write_screening(out: Path, screening: Screening) -> None:
    """Scores keep every digit, so that each decision can be worked out again from the files."""
    write_csv(out / "boxes.csv", ("film", "class", *BOX_NUMBERS), _box_rows(screening))
    first = next((reading for reading in screening.readings if reading.score is not None), None)
    per_class = [f"score_{name}" for name in screening.classes] if first and len(first.class_scores) > 1 else []
    header = "film", "status", "score", "decision", "reason", *per_class
    write_csv(out / "scores.csv", header, _score_rows(screening, len(per_class)))
    record = _Record(
        classes=list(screening.classes),
        threshold=screening.threshold,
        threshold_method=screening.threshold_method,
        films=str(screening.folder.resolve()) if screening.folder else None,
        seen=[reading.film for reading in screening.readings if reading.seen],
    )
    write_json(out / RECORD, record.model_dump())
    write_worklist(out / "report.html", screening)


def _score_rows(screening: Screening, class_columns: int) -> Iterator[Sequence[object]]:
    for reading in screening.readings:
        if reading.score is None:
            yield reading.film, "not_scored", None, None, reading.reason, *[None] * class_columns
            continue
        score = float(reading.score)
        decision = None if screening.threshold is None else "tb" if score > screening.threshold else "not_tb"
        yield reading.film, "scored", score, decision, reading.reason, *reading.class_scores[:class_columns]


def _box_rows(screening: Screening) -> Iterator[Sequence[object]]:
    for reading in screening.readings:
        found = replace(reading.detections, corners=reading.detections.corners.astype(np.float64).round(3))
        for corners, score, label in found.rows():
            yield reading.film, screening.classes[label], score, *corners


def read_screening(folder: Path) -> Screening:
    """Another tool's folder needs only scores.csv. Without boxes.csv it gives no lesion figures."""
    if not (folder / "scores.csv").is_file():
        raise InputError(f"{folder}: has no scores.csv. Give the --out folder of `tblesion screen`.")
    screening = read_scores(folder / "scores.csv", read_rows(folder / "scores.csv", ("film", "score")))
    if (folder / "boxes.csv").is_file():
        return _with_boxes(screening, folder / "boxes.csv")
    return replace(screening, classes=())


def read_scores(path: Path, rows: Sequence[Row]) -> Screening:
    """A table of scores as a screening without boxes. Where there is no `film` column, a line stands for a film."""
    record = _read_record(path.with_name(RECORD)) if path.stem == "scores" else _Record()
    seen, faults = set(record.seen), film_name_faults(rows)
    readings: dict[str, Reading] = {}
    for row in rows:
        film = row["film"] if "film" in row.cells else f"line {row.line}"
        try:
            score = None if row["status"].lower() == "not_scored" else row.number("score")
        except InputError as error:
            faults += error.faults
            continue
        if score is not None and abs(score) > LARGEST_SCORE:
            faults.append(f"{row.where}: the score {score:g} is past the limit of {LARGEST_SCORE:g}. Scale the scores.")
        reason = row["reason"] or ("has no score" if score is None else "")
        readings[film] = Reading(film, score, reason=reason, seen=film in seen)
    if faults:
        raise InputError(*faults)
    folder = Path(record.films) if record.films else None
    return Screening(tuple(record.classes), list(readings.values()), record.threshold, record.threshold_method, folder)


def film_name_faults(rows: Sequence[Row]) -> list[str]:
    """If the table has a `film` column, each row must name a film of its own."""
    faults, first_lines = [], dict[str, int]()
    for row in rows:
        if row.cells.get("film") == "":
            faults.append(f"{row.where}: names no film. Fill it in, or remove the row.")
        elif row["film"] and first_lines.setdefault(row["film"], row.line) != row.line:
            faults.append(
                f"{row.where}: {row['film']} is listed twice, first on line {first_lines[row['film']]}. Keep one."
            )
    return faults


def _read_record(path: Path) -> _Record:
    try:
        return _Record.model_validate_json(path.read_bytes()) if path.is_file() else _Record()
    except ValidationError as error:
        first = error.errors()[0]
        cause = " ".join([*map(str, first["loc"]), first["msg"]])
        raise InputError(f"{path}: is damaged, or from a later release ({cause}). Screen the films again.") from None


def _with_boxes(screening: Screening, path: Path) -> Screening:
    key = cache(name_key)
    classes = {key(name): (label, name) for label, name in enumerate(screening.classes)}
    numbers: dict[str, array[float]] = defaultdict(lambda: array("d"))
    faults: list[str] = []
    for row in iter_rows(path, ("film", "class", *BOX_NUMBERS)):
        try:
            label, _ = classes.setdefault(key(row["class"]), (len(classes), row["class"]))
            numbers[row["film"]].extend([*_box_numbers(row), label])
        except InputError as error:
            faults += error.faults
    if faults:
        raise InputError(*faults)

    def with_boxes(reading: Reading) -> Reading:
        if reading.score is None or reading.film not in numbers:
            return reading
        table = np.frombuffer(numbers[reading.film]).reshape(-1, 6)
        return replace(reading, detections=Detections(table[:, 1:5], table[:, 0], table[:, 5].astype(np.int64)))

    return replace(
        screening,
        classes=tuple(name for _, name in classes.values()),
        readings=[with_boxes(each) for each in screening.readings],
    )


def _box_numbers(row: Row) -> list[float]:
    numbers = [number for column in BOX_NUMBERS if (number := row.number(column)) is not None]
    if len(numbers) < len(BOX_NUMBERS) or numbers[1] > numbers[3] or numbers[2] > numbers[4]:
        raise InputError(f"{row.where}: a box needs a score and four corners, with each minimum below its maximum.")
    return numbers
