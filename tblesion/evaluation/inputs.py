"""Reading the truth and the detections that `evaluate` and `compare` are given."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tblesion.dataset.table import read_table
from tblesion.errors import InputError
from tblesion.evaluation.cohort import align
from tblesion.evaluation.methods import GIVEN
from tblesion.labels.cases import Case, DataSet, Split, Status
from tblesion.labels.classes import name_key
from tblesion.labels.coco import read_coco, read_coco_results
from tblesion.labels.readings import Screening, film_score
from tblesion.labels.tables import parse_split, read_rows
from tblesion.report.page import counted
from tblesion.report.scores import read_scores, read_screening

FEWEST_TO_TELL_SPLIT = 5


def read_truth(path: Path) -> DataSet:
    """A COCO file, or a table of films for a set without boxes."""
    if path.is_dir():
        raise InputError(
            f"{path}: is a folder. Give a table of films, or the COCO file that `tblesion convert` makes of labels."
        )
    if _is_json(path):
        return read_coco(path)
    entries, findings = read_table(path)
    faults = [finding.detail for finding in findings]
    cases: dict[str, Case] = {}
    for entry in entries:
        status = Status.TB_UNLOCALISED if entry.status.is_tb else entry.status
        case = Case(entry.film, 0, 0, status, (), entry.patient, entry.split, entry.facts)
        if cases.setdefault(entry.film, case) != case:
            faults.append(f"{entry.where}: {entry.film} has an earlier row that says otherwise. Keep one.")
    if faults:
        raise InputError(*faults)
    return DataSet((), tuple(cases.values()))


def read_detections(path: Path, truth: Path, refer: Sequence[str] = (), threshold: float | None = None) -> Screening:
    """A folder from `screen`, a table of scores, or COCO results. `refer` names the classes that score a film."""
    if not path.exists():
        raise InputError(f"{path}: does not exist.")
    if path.is_dir():
        screening = read_screening(path)
    elif not _is_json(path):
        screening = replace(read_scores(path, read_rows(path, ("film", "score"))), classes=())
    elif _is_json(truth):
        screening = read_coco_results(path, truth)
    else:
        raise InputError(
            f"{path}: COCO results name films by id, so the truth must be their COCO file, not {truth.name}."
        )
    if refer:
        screening = _referring(screening, refer, path)
    if threshold is not None:
        screening = replace(screening, threshold=checked(threshold), threshold_method=GIVEN)
    return screening


def checked(threshold: float) -> float:
    if not math.isfinite(threshold):
        raise InputError(f"The threshold is {threshold}. Give a finite number.")
    return threshold


def of_one_split(truth: DataSet, screenings: Sequence[Screening], split: str | None) -> tuple[list[str], list[str]]:
    """The filter for the split, if any, and notes on it.

    Detections that cover the test or validation films and no other were made for that split, and would else be judged
    to have missed every lesion of the rest.
    """
    if split:
        try:
            return [f"split={parse_split(split)}"], []
        except ValueError as error:
            raise InputError(f"--split: {error}") from None
    if len({case.split for case in truth.cases}) < 2:
        return [], []
    covered = [
        case
        for screening in screenings
        for case, reading in zip(truth.cases, align(truth.cases, screening.readings), strict=True)
        if len(reading.detections) or reading.score
    ]
    splits = {case.split for case in covered}
    for only in (Split.TEST, Split.VAL):
        films = sum(case.split is only for case in truth.cases)
        if splits == {only} and len({case.film for case in covered}) >= max(films / 3, FEWEST_TO_TELL_SPLIT):
            return [f"split={only}"], [
                f"The detections are all on films of the {only} split, so only that split is judged."
            ]
    if Split.TRAIN in splits and not any(reading.seen for screening in screenings for reading in screening.readings):
        films = sum(case.split is Split.TRAIN for case in truth.cases)
        return [], [
            f"The labels mark {counted(films, 'film')} for training. If the model learnt from them, use --split test."
        ]
    return [], []


def _referring(screening: Screening, refer: Sequence[str], path: Path) -> Screening:
    labels = {name_key(name): label for label, name in enumerate(screening.classes)}
    if unknown := [name for name in refer if name_key(name) not in labels]:
        classes = ", ".join(screening.classes) or "none"
        raise InputError(*(f"{path}: has no class '{name}' to refer by. Its classes: {classes}." for name in unknown))
    chosen = [labels[name_key(name)] for name in refer]
    readings = [
        each if each.score is None else replace(each, score=film_score(each.detections, chosen))
        for each in screening.readings
    ]
    return replace(screening, readings=readings)


def _is_json(path: Path) -> bool:
    return path.suffix.lower() == ".json"
