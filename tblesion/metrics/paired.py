"""Tests of two models, or readers, on the same films or the same folds."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests

from tblesion.metrics.arrays import Flags
from tblesion.metrics.estimate import Estimate


def mcnemar_p(first: Flags, second: Flags) -> Estimate:
    """The exact two-sided test that the two are true equally often."""
    if not len(first):
        return Estimate.undefined("there are no such films")
    return Estimate(float(mcnemar([[0, np.sum(first & ~second)], [np.sum(~first & second), 0]], exact=True).pvalue))


def holm(ps: Sequence[Estimate]) -> list[Estimate]:
    """Each p, adjusted for the others that are defined."""
    defined = [p.value for p in ps if p.value is not None]
    adjusted = iter(multipletests(defined, method="holm")[1].tolist() if defined else [])
    return [p if p.value is None else Estimate(next(adjusted)) for p in ps]


def nadeau_bengio(folds: Sequence[float], test_to_train: float) -> tuple[Estimate, Estimate]:
    """The mean over folds, and the two-sided p that it is 0, with the variance corrected for shared training films."""
    if not folds:
        return (Estimate.undefined("it is defined in no fold"),) * 2
    mean = float(np.mean(folds))
    if len(folds) < 2 or np.ptp(folds) < 1e-12:
        reason = "it is defined in one fold only" if len(folds) < 2 else "it is the same in every fold"
        return Estimate(mean, reason=reason), Estimate.undefined(reason)
    error = math.sqrt((1 / len(folds) + test_to_train) * np.var(folds, ddof=1))
    t = stats.t(len(folds) - 1, scale=error)
    return Estimate(mean).between(*(mean + np.array(t.interval(0.95)))), Estimate(float(2 * t.sf(abs(mean))))
