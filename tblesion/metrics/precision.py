"""Average precision as pycocotools gives it. Films can be weighted, which is how they are resampled."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from tblesion.metrics.arrays import Flags, Floats, Ints, mean_of_defined, ratio

RECALLS = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class Ranking:
    """The detections of one class at one IoU threshold, best first, and the films of that class's lesions."""

    film: Ints
    hit: Flags
    true_film: Ints

    def curve(self, weights: Floats) -> tuple[Floats, Floats]:
        """Recall and interpolated precision at each hit, for each row of film weights."""
        hit_film, since_last_hit = self._hits
        found = weights[:, hit_film].cumsum(axis=1)
        shown = (since_last_hit @ weights.T[: since_last_hit.shape[1]]).T.cumsum(axis=1)
        precision = np.maximum.accumulate((found / np.maximum(shown, 1))[:, ::-1], axis=1)[:, ::-1]
        return ratio(found, weights[:, self.true_film].sum(axis=1, keepdims=True)), precision

    def average_precision(self, weights: Floats) -> Floats:
        """NaN for a row that leaves the class no lesion."""
        recall, precision = self.curve(weights)
        reached = np.diff(np.searchsorted(RECALLS, recall, side="right"), axis=1, prepend=0)
        area = (reached * precision).sum(axis=1) / len(RECALLS)
        return np.where(weights[:, self.true_film].any(axis=1), area, np.nan)

    @cached_property
    def _hits(self) -> tuple[Ints, csr_array]:
        """The film of each hit, and a row for each that counts, by film, the detections since the hit before."""
        hits = np.flatnonzero(self.hit)
        film = self.film[: hits.max(initial=-1) + 1]
        shape = len(hits), film.max(initial=-1) + 1
        return film[hits], csr_array((np.ones(len(film)), film, np.r_[0, hits + 1]), shape)


def mean_average_precision(rankings: Sequence[Ranking], weights: Floats) -> Floats:
    """The mean over the rankings that have lesions, for each row of film weights."""
    each = np.array([ranking.average_precision(weights) for ranking in rankings]).reshape(len(rankings), len(weights))
    return mean_of_defined(each.T)
