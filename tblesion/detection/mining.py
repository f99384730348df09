"""Which false boxes to train on, and whether a round of it helped."""

import random
from collections.abc import Iterable, Mapping

from tblesion.dataset.crops import Prepared
from tblesion.labels.cases import Case, Split, Status
from tblesion.labels.readings import Reading

LEAST_SCORE = 0.05  # below this the detector already calls a box background

Mined = dict[str, list[list[float]]]


def minable(prepared: Prepared) -> list[Case]:
    """Training normals alone: on any other film a box may be true, and other splits must stay unseen."""
    return [case for case in prepared.truth.of_split(Split.TRAIN).cases if case.status is Status.NORMAL]


def false_boxes(prepared: Prepared, readings: Iterable[Reading], per_film: int) -> Mined:
    """The strongest boxes of each reading, by crop and in the crop's pixels."""
    mined = {}
    for reading in readings:
        record, found = prepared.index.crops[reading.film], reading.detections
        if len(strongest := found[found.scores > LEAST_SCORE][:per_film]):
            mined[record.file] = record.crop.film_to_square(strongest.corners, prepared.index.size).round(1).tolist()
    return mined


def random_normals(prepared: Prepared, count: int, seed: int) -> Mined:
    """The control for mining: films that are drawn as often as mined ones, with no box picked out."""
    return {prepared.index.crops[case.film].file: [] for case in random.Random(seed).sample(minable(prepared), count)}


def merit(figures: Mapping[str, float | None]) -> float | None:
    """The mean of film AUC and class-blind AP30, which both count false boxes on normal films."""
    defined = [value for name in ("auc", "ap30_class_blind") if (value := figures[name]) is not None]
    return sum(defined) / len(defined) if defined else None
