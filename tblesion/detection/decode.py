"""From the network's outputs to lesions. The same code follows torch and the exported graph."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco

from tblesion.labels.boxes import Detections, areas, as_coco

CANDIDATES = 300


@dataclass(frozen=True)
class Decoding:
    """Boxes are kept by rank. There is no score floor, which would tie the clearest films and flatten the ROC curve.

    With `pool_classes`, a lesion's score is one minus its background probability and goes to its likeliest class, so
    that doubt between two classes does not lower it. With `vote_iou`, a box moves to the weighted mean of its like.
    """

    nms_iou: float
    max_per_img: int
    pool_classes: bool = False
    vote_iou: float | None = None

    def __call__(self, boxes: NDArray[np.float32], logits: NDArray[np.float32]) -> Detections | None:
        """`boxes` is N x classes x 4, and `logits` N x (classes + background). None if they are not all finite."""
        if not (np.isfinite(logits).all() and np.isfinite(boxes).all()):
            return None
        odds = np.exp(logits.astype(np.float64) - logits.max(1, keepdims=True))
        scores = odds[:, :-1] / odds.sum(1, keepdims=True)
        count, classes = scores.shape
        groups = np.tile(np.arange(classes), (count, 1))
        if self.pool_classes:
            likeliest = np.arange(count), scores.argmax(1)
            scores[likeliest] = scores.sum(1).clip(max=1)
            groups[likeliest] = classes  # one lesion gets one such box, whatever its class
        real = np.flatnonzero(areas(boxes) > 0)
        if len(real) > CANDIDATES:
            real = real[scores.ravel()[real] >= np.partition(scores.ravel()[real], -CANDIDATES)[-CANDIDATES]]
        order = real[np.argsort(-scores.ravel()[real], kind="stable")[:CANDIDATES]]
        found = Detections(boxes.reshape(-1, 4)[order].astype(np.float64), scores.ravel()[order], order % classes)
        return self._suppress(found, groups.ravel()[order])

    def _suppress(self, found: Detections, groups: NDArray[np.int64]) -> Detections:
        kept: list[int] = []
        corners = []
        boxes = as_coco(found.corners)
        alive = np.ones(len(found), bool)
        while alive.any() and len(kept) < self.max_per_img:
            best = int(alive.argmax())
            rivals = (groups == groups[best]) | (found.labels == found.labels[best])
            overlaps = coco.iou(boxes, boxes[best : best + 1], [0])[:, 0] * rivals
            votes = found.scores * (overlaps >= self.vote_iou) if self.vote_iou else np.zeros(0)
            corners.append(votes @ found.corners / votes.sum() if votes.any() else found.corners[best])
            kept.append(best)
            alive &= overlaps <= self.nms_iou
            alive[best] = False
        return Detections(np.reshape(corners, (-1, 4)), found.scores[kept], found.labels[kept])
