import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import cohen_kappa_score

from tblesion.metrics.agreement import association, kappa, kappa_of_many
from tblesion.metrics.estimate import Estimate
from tblesion.metrics.paired import holm, mcnemar_p, nadeau_bengio


@pytest.mark.parametrize(
    ("table", "expected"), [([[53, 1], [8, 38]], 64.743), ([[51, 1], [10, 38]], 59.395), ([[58, 0], [3, 39]], 84.430)]
)
def test_published_chi_squares(table, expected):
    assert association(np.array(table))[0]["chi_square"].value == pytest.approx(expected, abs=5e-4)


def test_the_contingency_coefficient_is_from_the_uncorrected_statistic():
    assert association(np.array([[53, 1], [8, 38]]))[0]["contingency_coefficient"].value == pytest.approx(
        0.636, abs=5e-4
    )


def test_small_cells_call_for_fishers_test():
    tests, small_cells = association(np.array([[3, 1], [1, 3]]))
    assert small_cells
    assert tests["fisher_p"].value == pytest.approx(34 / 70)
    assert not association(np.array([[53, 1], [8, 38]]))[1]


def test_kappa_equals_scikit_learn():
    table = np.array([[20, 3, 1], [4, 15, 2], [0, 5, 9]])
    first, second = np.repeat(np.indices(table.shape).reshape(2, -1), table.ravel(), axis=1)
    assert kappa(table).value == pytest.approx(cohen_kappa_score(first, second))


def test_one_answer_leaves_kappa_and_chi_square_undefined():
    assert kappa(np.array([[9, 0], [0, 0]])).value is None
    assert kappa_of_many(np.zeros((9, 3), int)).value is None
    assert association(np.array([[5, 4], [0, 0]]))[0]["chi_square"].value is None
    assert kappa(np.array([[5, 0], [0, 4]])) == Estimate(1, reason="they agree on every film")


def test_fleiss_kappa_of_a_worked_example():
    """Agreement is (1 + 1 + 1/3) / 3, against (5/9)² + (4/9)² by chance."""
    assert kappa_of_many(np.array([[0, 0, 0], [1, 1, 1], [0, 0, 1]])).value == pytest.approx(
        (7 / 9 - 41 / 81) / (40 / 81)
    )


def test_mcnemar_is_the_sign_test_on_the_films_that_differ():
    first = np.repeat([True, False, True], [8, 1, 30])
    second = np.repeat([False, True, True], [8, 1, 30])
    assert mcnemar_p(first, second).value == pytest.approx(2 * (1 + 9) / 2**9)


def test_nadeau_bengio_widens_students_test():
    folds = [0.02, 0.05, -0.01, 0.03, 0.04]
    student = stats.ttest_1samp(folds, 0)
    mean, p = nadeau_bengio(folds, 0)
    assert (mean.low, mean.high, p.value) == pytest.approx((*student.confidence_interval(), student.pvalue))
    assert nadeau_bengio(folds, 1 / 4)[1].value == pytest.approx(2 * stats.t.sf(student.statistic / 1.5, 4))
    assert nadeau_bengio([0.1, 0.1], 1 / 4)[1].value is None


def test_holm_passes_over_what_is_not_defined():
    assert [p.value for p in holm([Estimate(0.03), Estimate(None), Estimate(0.01)])] == [0.03, None, 0.02]
