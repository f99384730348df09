"""Intervals for an AUC, and the test of two AUCs on the same films."""

import math

import numpy as np
from scipy import special, stats

from tblesion.metrics.arrays import Flags, Floats, Ints
from tblesion.metrics.estimate import Estimate
from tblesion.metrics.intervals import TINY, Z
from tblesion.metrics.roc import auc


def auc_intervals(scores: Floats, is_tb: Flags, patient: Ints) -> dict[str, Estimate]:
    """DeLong's interval as it is usually printed, the same on the logit scale, and Hanley and McNeil's.

    The logit form stays below 1, and comes nearer to 95% coverage for a high AUC on few films.
    """
    area = auc(scores, is_tb)
    names = ("delong_logit", "delong", "hanley_mcneil")
    if area.value is None:
        return dict.fromkeys(names, area)
    if reason := _too_few(is_tb, patient):
        return dict.fromkeys(names, area.without_interval(reason))
    a, error = area.value, float(np.linalg.norm(_influence(scores, is_tb, patient)))
    if error < TINY:
        reason = "the scores of the two groups do not overlap" if a in (0, 1) else "the scores are tied"
        return dict.fromkeys(names, area.without_interval(reason))

    tb, negative = int(is_tb.sum()), int((~is_tb).sum())
    spread = a * (1 - a) + (tb - 1) * (a / (2 - a) - a * a) + (negative - 1) * (2 * a * a / (1 + a) - a * a)
    sides = np.array([-Z, Z])
    return {
        "delong_logit": area.between(*special.expit(special.logit(a) + sides * error / (a * (1 - a)))),
        "delong": area.between(*np.clip(a + sides * error, 0, 1)),
        "hanley_mcneil": area.between(*np.clip(a + sides * math.sqrt(spread / (tb * negative)), 0, 1)),
    }


def delong_test(first: Floats, second: Floats, is_tb: Flags, patient: Ints) -> tuple[Estimate, Estimate]:
    """The first AUC less the second, and the two-sided p."""
    one, other = auc(first, is_tb), auc(second, is_tb)
    if one.value is None or other.value is None:
        return one, one
    difference = one.value - other.value
    if not (reason := _too_few(is_tb, patient)):
        error = float(np.linalg.norm(_influence(first, is_tb, patient) - _influence(second, is_tb, patient)))
        if error > TINY:
            interval = Estimate(difference).between(difference - Z * error, difference + Z * error)
            return interval, Estimate(float(2 * stats.norm.sf(abs(difference) / error)))
        reason = "the difference is the same on every film"
    return Estimate(difference, reason=reason), Estimate.undefined(reason)


def _too_few(is_tb: Flags, patient: Ints) -> str:
    fewest = min(len(np.unique(patient[films])) for films in (is_tb, ~is_tb))
    return "needs two patients with TB and two without" if fewest < 2 else ""


def _influence(scores: Floats, is_tb: Flags, patient: Ints) -> Floats:
    """Each patient's part in the AUC's error: the squares add up to DeLong's variance.

    A patient's films are summed first, after Obuchowski (1997). With one film each, that changes nothing.
    """
    beaten = stats.rankdata(scores)
    influence = np.zeros(len(scores))
    for films, sign in ((is_tb, 1), (~is_tb, -1)):
        placement = sign * (beaten[films] - stats.rankdata(scores[films])) / np.sum(~films)
        patients = len(np.unique(patient[films]))
        influence[films] = (placement - placement.mean()) / films.sum() * math.sqrt(patients / (patients - 1))
    return np.bincount(patient, influence).astype(np.float64)
