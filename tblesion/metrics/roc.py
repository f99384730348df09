"""The ROC curve and the area under it."""

import numpy as np

from tblesion.metrics.arrays import Flags, Floats, count_above, ratio
from tblesion.metrics.estimate import Estimate


def why_no_auc(is_tb: Flags) -> str:
    if not is_tb.any():
        return "no TB film has a score"
    return "no film without TB has a score" if is_tb.all() else ""


def auc(scores: Floats, is_tb: Flags) -> Estimate:
    """The chance that a TB film scores above one without TB. A tie counts half."""
    return Estimate.of(weighted_auc(scores, is_tb, np.ones((1, len(scores))))[0], why_no_auc(is_tb))


def weighted_auc(scores: Floats, is_tb: Flags, weights: Floats) -> Floats:
    """The AUC for each row of film weights."""
    negatives = np.flatnonzero(~is_tb)[np.argsort(scores[~is_tb])]
    below = np.pad(weights[:, negatives].cumsum(axis=1), ((0, 0), (1, 0)))
    beaten = sum(below[:, np.searchsorted(scores[negatives], scores[is_tb], side)] for side in ("left", "right")) / 2
    return ratio((weights[:, is_tb] * beaten).sum(axis=1), weights[:, is_tb].sum(axis=1) * below[:, -1])


def roc_curve(scores: Floats, is_tb: Flags) -> tuple[Floats, Floats]:
    """False and true positive rates, from (0, 0) to (1, 1)."""
    thresholds = np.r_[np.unique(scores)[::-1], -np.inf]
    false, true = (ratio(count_above(each, thresholds), len(each)) for each in (scores[~is_tb], scores[is_tb]))
    return false, true
