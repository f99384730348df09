"""The threshold that meets a target, and whether a score meets WHO's minimum for a triage test."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats

from tblesion.metrics.arrays import Floats, Ints, ratio
from tblesion.metrics.estimate import Estimate
from tblesion.metrics.films import Films
from tblesion.metrics.intervals import Bootstrap
from tblesion.metrics.roc import why_no_auc
from tblesion.metrics.threshold import round_between

WHO_SENSITIVITY, WHO_SPECIFICITY = 0.9, 0.7
SLACK = 1e-9  # so that 9 of 10 counts as 0.9

Choice = Callable[[Floats, Floats], Ints]  # the TB films and the others above each cut in, a cut for each row out


@dataclass(frozen=True)
class Triage:
    """`met` goes by the estimate. `certain` says that the whole interval is on the same side of the minimum."""

    met: bool | None
    certain: bool
    sensitivity_at_70_specificity: Estimate
    specificity_at_90_sensitivity: Estimate


class Cuts:
    """Every way to part some films by score. Cut 0 calls all of them TB, and the last cut none."""

    def __init__(self, films: Films) -> None:
        self.films = films
        self._order = np.argsort(films.scores)
        self._distinct, self._starts = np.unique(films.scores[self._order], return_index=True)
        self._as_they_are = np.ones((1, len(films)))

    def for_sensitivity(self, wanted: float) -> Estimate:
        """The highest threshold that finds that share of the TB films, with its bootstrap interval."""
        return self._threshold(_with_sensitivity(wanted), "" if self.films.is_tb.any() else "no TB film has a score")

    def surely_for_sensitivity(self, wanted: float) -> Estimate:
        """The highest threshold whose true sensitivity is at least `wanted` with 95% confidence (exact binomial)."""
        tb = len(np.unique(self.films.patient[self.films.is_tb]))
        found = stats.binom.isf(0.05, tb, wanted) + 1 if tb else math.inf
        if found <= tb:
            return Estimate(self._at(int(_with_sensitivity(found / tb)(*self._above(self._as_they_are))[0])))
        if wanted == 1:
            return Estimate.undefined("no number of films can show a sensitivity of 100%")
        return Estimate.undefined(f"needs at least {math.ceil(math.log(0.05, wanted))} patients with TB")

    def for_referral_rate(self, most: float, prevalence: float | None) -> Estimate:
        """The lowest threshold that refers at most that share of these films, or of people with that prevalence."""

        def choose(tp: Floats, fp: Floats) -> Ints:
            if prevalence is None:
                return np.sum(_shares(tp + fp) > most + SLACK, axis=1)
            return np.sum(prevalence * _shares(tp) + (1 - prevalence) * _shares(fp) > most + SLACK, axis=1)

        reason = (
            "no film has a score" if not len(self.films) else "" if prevalence is None else why_no_auc(self.films.is_tb)
        )
        return self._threshold(choose, reason)

    def triage(self) -> Triage:
        if reason := why_no_auc(self.films.is_tb):
            return Triage(None, False, Estimate.undefined(reason), Estimate.undefined(reason))
        sensitivity = self._rate("sensitivity", lambda _, fp: np.sum(1 - _shares(fp) < WHO_SPECIFICITY - SLACK, axis=1))
        specificity = self._rate("specificity", _with_sensitivity(WHO_SENSITIVITY))
        assert sensitivity.value is not None and sensitivity.low is not None and sensitivity.high is not None
        certain = not sensitivity.low < WHO_SENSITIVITY <= sensitivity.high
        return Triage(sensitivity.value >= WHO_SENSITIVITY - SLACK, certain, sensitivity, specificity)

    def _rate(self, name: str, choose: Choice) -> Estimate:
        """The cut is chosen anew in each resample. That is too narrow with few errors, so Wilson's is the least."""

        def rate(weights: Floats) -> Floats:
            tp, fp = self._above(weights)
            rates = _shares(tp) if name == "sensitivity" else 1 - _shares(fp)
            return rates[np.arange(len(weights)), choose(tp, fp)]

        fixed = self.films.rates(self._at(int(choose(*self._above(self._as_they_are))[0])))[name]
        resampled = Bootstrap(self.films.patient).estimate(rate, "", correct_bias=False)
        ends = [end for end in (fixed.low, fixed.high, resampled.low, resampled.high) if end is not None]
        return fixed.between(min(ends), max(ends))

    def _threshold(self, choose: Choice, reason: str) -> Estimate:
        if reason:
            return Estimate.undefined(reason)
        cut = Bootstrap(self.films.patient).estimate(
            lambda weights: choose(*self._above(weights)).astype(float), "", correct_bias=False
        )
        assert cut.value is not None
        threshold = Estimate(self._at(round(cut.value)), reason=cut.reason)
        if cut.low is None or cut.high is None:
            return threshold
        return threshold.between(self._at(math.floor(cut.low)), self._at(math.ceil(cut.high)))

    def _above(self, weights: Floats) -> tuple[Floats, Floats]:
        """The weight of the TB films, and of the others, that each cut calls TB."""

        def above(among: np.ndarray) -> Floats:
            at_score = np.add.reduceat((weights * among)[:, self._order], self._starts, axis=1)
            return np.pad(at_score[:, ::-1].cumsum(axis=1)[:, ::-1], ((0, 0), (0, 1)))

        return above(self.films.is_tb), above(~self.films.is_tb)

    def _at(self, cut: int) -> float:
        scores = self._distinct
        if cut >= len(scores):
            return float(scores[-1])
        below = scores[cut - 1] if cut > 0 else scores[0] - np.diff(self.films.edges(10))[0]
        return round_between(below, scores[max(cut, 0)])


def _shares(above: Floats) -> Floats:
    return ratio(above, above[:, :1])


def _with_sensitivity(wanted: float) -> Choice:
    return lambda tp, _: np.sum(_shares(tp)[:, 1:] >= wanted - SLACK, axis=1)
