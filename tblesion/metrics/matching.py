"""Which detection found which lesion: COCO's rule, on all films and IoU thresholds at once.

A detection's match depends only on those that score higher, so one matching serves every score threshold.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pycocotools import mask as coco

from tblesion.labels.boxes import Detections, areas, as_coco, as_corners
from tblesion.labels.cases import Case
from tblesion.metrics.arrays import Flags, Floats, Ints

LOWEST_IOU = 0.3
MOST_DETECTIONS = 100  # per film and class, as in COCO
ANY_SIZE = (0.0, np.inf)

FALSE = -1
DISREGARDED = -2
EVERY_CLASS = -1


@dataclass(frozen=True)
class Matches:
    """`lesion[t, d]` is the true box that detection d found at the t-th IoU threshold, or FALSE or DISREGARDED."""

    lesion: NDArray[np.int32]
    wanted: Flags  # the true boxes that count


class BoxTable:
    """The boxes of many films as flat arrays. Detections are in order of falling score.

    `classes` are the model's, then any other that the true boxes have. A size is an area as a share of the film's.
    """

    def __init__(self, cases: Sequence[Case], detections: Sequence[Detections], classes: Sequence[str]) -> None:
        boxes = [box for case in cases for box in case.boxes]
        named = dict.fromkeys(box.name for box in boxes if box.crowd or not box.ignored)
        self.classes = (*classes, *(name for name in named if name not in classes))
        labels = {name: label for label, name in enumerate(self.classes)}
        film_areas = np.array([max(case.width * case.height, 1) for case in cases], np.float64)

        true_corners = as_corners([box.corners for box in boxes])
        self.true_film = np.repeat(np.arange(len(cases)), [len(case.boxes) for case in cases])
        self.true_label = np.array(
            [EVERY_CLASS if box.ignored and not box.crowd else labels[box.name] for box in boxes], np.int64
        )
        self.true_size = areas(true_corners) / film_areas[self.true_film]
        self.ignored = np.array([box.ignored for box in boxes], bool)

        film = np.repeat(np.arange(len(cases)), [len(found) for found in detections])
        found = [Detections.empty(), *detections]
        corners = as_corners(np.concatenate([each.corners for each in found]))
        score = np.concatenate([each.scores for each in found]).astype(np.float64)
        label = np.concatenate([each.labels for each in found]).astype(np.int64)
        order = np.lexsort((label, film, -score))
        self.film, self.score, self.label = film[order], score[order], label[order]
        self.size = (areas(corners) / film_areas[film])[order]

        detection, self._truth, self._overlap = _overlaps(film, corners, self.true_film, true_corners, self.ignored)
        self._detection = np.argsort(order)[detection]

    def match(self, ious: ArrayLike, *, by_class: bool, sizes: tuple[float, float] = ANY_SIZE) -> Matches:
        """A true box outside `sizes` is not wanted, and a false box outside them is disregarded."""
        thresholds = np.asarray(ious, np.float64)[:, None]
        group = self.film * len(self.classes) + self.label if by_class else self.film
        kept = _rank_within(group) < MOST_DETECTIONS
        wanted = ~self.ignored & (sizes[0] <= self.true_size) & (self.true_size <= sizes[1])
        counted = kept & (sizes[0] <= self.size) & (self.size <= sizes[1])
        lesion = np.tile(np.where(counted, FALSE, DISREGARDED).astype(np.int32), (len(thresholds), 1))

        possible = kept[self._detection]
        if by_class:
            true_label = self.true_label[self._truth]
            possible &= (true_label == self.label[self._detection]) | (true_label == EVERY_CLASS)
        detection, truth, overlap = self._detection[possible], self._truth[possible], self._overlap[possible]

        # In each turn, the next detection of every film takes the best true box that is still free.
        contenders, contender = np.unique(detection, return_inverse=True)
        turn = _rank_within(group[contenders])[contender]
        best_first = np.lexsort((-truth, -self.true_label[truth], -overlap, ~wanted[truth], detection, turn))
        free = np.ones((len(thresholds), len(wanted)), bool)
        for pairs in np.split(best_first, np.flatnonzero(np.diff(turn[best_first])) + 1):
            row, column = np.nonzero(free[:, truth[pairs]] & (overlap[pairs] >= thresholds))
            taker, taken = detection[pairs[column]], truth[pairs[column]]
            first = (np.diff(row, prepend=-1) != 0) | (np.diff(taker, prepend=-1) != 0)
            row, taker, taken = row[first], taker[first], taken[first]
            lesion[row, taker] = np.where(wanted[taken], taken, DISREGARDED)
            free[row, taken] = self.ignored[taken]
        return Matches(lesion, wanted)


def _overlaps(
    film: Ints, corners: Floats, true_film: Ints, true_corners: Floats, ignored: Flags
) -> tuple[Ints, Ints, Floats]:
    """Each detection and true box that could match, and their IoU. With an ignored box it is the share covered."""
    found, true = as_coco(corners), as_coco(true_corners)
    crowd = ignored.astype(np.uint8)
    shared = np.intersect1d(film, true_film)
    ends = [np.searchsorted(films, shared + step).tolist() for films in (film, true_film) for step in (0, 1)]
    detections, truths, overlaps = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)], [np.zeros(0)]
    for start, stop, true_start, true_stop in zip(*ends, strict=True):
        overlap = coco.iou(found[start:stop], true[true_start:true_stop], crowd[true_start:true_stop])
        rows, columns = np.nonzero(overlap >= LOWEST_IOU)
        detections.append(rows + start)
        truths.append(columns + true_start)
        overlaps.append(overlap[rows, columns])
    return np.concatenate(detections), np.concatenate(truths), np.concatenate(overlaps)


def _rank_within(group: Ints) -> Ints:
    """For each item, how many of its group come before it."""
    order = np.argsort(group, kind="stable")
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order)) - np.searchsorted(group[order], group[order])
    return rank
