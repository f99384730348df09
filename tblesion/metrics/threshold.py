"""Choosing the score above which a film is called TB."""

import numpy as np
from numpy.typing import ArrayLike

from tblesion.metrics.arrays import Floats, count_above

RESAMPLES = 500


def choose_threshold(scores: ArrayLike, is_tb: ArrayLike) -> tuple[float | None, str]:
    """A threshold from validation films, and how it was chosen; or None, and why.

    On a few dozen films the highest sensitivity plus specificity jumps about with single films, so each of many
    resamples votes for its best cut, and the median wins.
    """
    scores, is_tb = np.asarray(scores, np.float64), np.asarray(is_tb, bool)
    tb, negative = scores[is_tb], scores[~is_tb]
    if not len(tb) or not len(negative):
        return None, f"There is no threshold, as no validation film {'is without' if len(tb) else 'has'} TB."
    cuts = between_scores(scores)
    if not len(cuts):
        return None, "There is no threshold, as every validation film has the same score."

    films = f"{len(scores)} validation films ({len(tb)} with TB)"
    if tb.min() > negative.max():
        halfway = (tb.min() + negative.max()) / 2
        return float(halfway), f"Chosen on {films}, halfway across the gap that parts TB from the other films."

    random = np.random.default_rng(0)
    tb, negative = np.sort(tb), np.sort(negative)
    votes = np.zeros(len(cuts))
    for _ in range(RESAMPLES):
        found, false = (count_above(random.choice(each, len(each)), cuts) for each in (tb, negative))
        youden = found * len(negative) - false * len(tb)
        best = youden == youden.max()
        votes += best / best.sum()
    median = cuts[np.searchsorted(votes.cumsum(), RESAMPLES / 2)]
    return float(median), (
        f"Chosen on {films} for the highest sensitivity plus specificity (Youden's index), as the median over "
        f"{RESAMPLES} bootstrap resamples, and placed halfway between two scores."
    )


def between_scores(scores: Floats) -> Floats:
    """The midpoints of neighbouring scores, rising."""
    distinct = np.unique(scores)
    return (distinct[:-1] + distinct[1:]) / 2
