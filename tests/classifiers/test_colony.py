import numpy as np
import pytest

from tblesion.classifiers.colony import bee_colony

CENTRE = np.array([1.5, -2.0, 0.25, 3.0])


def sphere(point):
    return float(np.sum((point - CENTRE) ** 2))


def rastrigin(point):
    return float(np.sum((point - 1) ** 2 + 10 - 10 * np.cos(2 * np.pi * (point - 1))))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("loss", "start", "least"), [(sphere, [5.0] * 4, CENTRE), (rastrigin, [4.0, 4.0], [1, 1])])
def test_it_finds_the_minimum_of_a_known_function(loss, start, least, seed):
    found = bee_colony(loss, np.array(start), sources=20, rounds=150, limit=20, seed=seed)
    np.testing.assert_allclose(found, least, atol=0.01)


def test_it_never_loses_the_start():
    np.testing.assert_array_equal(bee_colony(sphere, CENTRE, sources=4, rounds=20, limit=1, seed=0), CENTRE)
