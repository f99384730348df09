"""Two people's boxes on one film."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from tblesion.labels.boxes import Box, iou
from tblesion.labels.classes import name_key


class Match(NamedTuple):
    first: int
    second: int
    iou: float


def match_boxes(first: Sequence[Box], second: Sequence[Box], min_iou: float, by_class: bool = True) -> list[Match]:
    """As many one-to-one pairs as reach `min_iou`, and among such pairings the one that overlaps most."""
    if not (first and second):
        return []
    overlap = iou([box.corners for box in first], [box.corners for box in second])
    allowed = overlap >= min_iou
    if by_class:
        names, others = (np.array([f"{box.ignored}{name_key(box.name)}" for box in boxes]) for boxes in (first, second))
        allowed &= names[:, None] == others
    rows, columns = linear_sum_assignment(np.where(allowed, len(first) + overlap, 0), maximize=True)
    return [Match(int(i), int(j), float(overlap[i, j])) for i, j in zip(rows, columns, strict=True) if allowed[i, j]]


def midway(first: Box, second: Box) -> Box:
    x0, y0, x1, y1 = ((one + other) / 2 for one, other in zip(first.corners, second.corners, strict=True))
    return first._replace(x0=x0, y0=y0, x1=x1, y1=y1)
