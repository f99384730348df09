"""How far readers agree."""

import numpy as np
from scipy import stats
from statsmodels.stats.inter_rater import aggregate_raters, cohens_kappa, fleiss_kappa

from tblesion.metrics.arrays import Ints
from tblesion.metrics.estimate import Estimate
from tblesion.metrics.intervals import wilson

SMALL_CELL = 5
ONE_ANSWER = "every answer is the same"


def percent_agreement(table: Ints) -> Estimate:
    return wilson(int(np.trace(table)), int(table.sum()), "no film was read by both")


def kappa(table: Ints) -> Estimate:
    """Cohen's kappa, with the large-sample interval of Fleiss, Cohen and Everitt."""
    if not table.any():
        return Estimate.undefined("no film was read by both")
    if table.diagonal().max() == table.sum():
        return Estimate.undefined(ONE_ANSWER)
    with np.errstate(all="ignore"):
        result = cohens_kappa(table)
    value = Estimate(float(result.kappa))
    if not result.var_kappa > 1e-12:
        return value.without_interval(
            "they agree on every film" if value.value == 1 else "its variance is 0 on this table"
        )
    return value.between(max(result.kappa_low, -1), min(result.kappa_upp, 1))


def association(table: Ints) -> tuple[dict[str, Estimate], bool]:
    """The tests of association, and whether a cell expects so few films that Fisher's p is the one to quote.

    Chi-square has Yates's correction on a 2 x 2 table. The contingency coefficient comes from the uncorrected one.
    """
    names = ("chi_square", "chi_square_p", "contingency_coefficient", "fisher_p")
    used = table[table.any(axis=1)][:, table.any(axis=0)]
    if min(used.shape) < 2:
        reason = "a reader gave one answer only" if table.any() else "no film was read by both"
        return dict.fromkeys(names, Estimate.undefined(reason)), False
    test = stats.chi2_contingency(used)
    coefficient = stats.contingency.association(used, method="pearson")
    fisher = stats.fisher_exact(used).pvalue if used.shape == (2, 2) else np.nan
    values = zip(names, (test.statistic, test.pvalue, coefficient, fisher), strict=True)
    tests = {name: Estimate.of(value, "the table is larger than 2 x 2") for name, value in values}
    return tests, bool(test.expected_freq.min() < SMALL_CELL)


def kappa_of_many(answers: Ints) -> Estimate:
    """Fleiss's kappa, from a row of answers for each film."""
    if len(np.unique(answers)) < 2:
        return Estimate.undefined(ONE_ANSWER if answers.size else "no film was read by all")
    return Estimate(float(fleiss_kappa(aggregate_raters(answers)[0])))
