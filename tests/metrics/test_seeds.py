import numpy as np
import pytest
from scipy import stats

from hybridcap_utils.metrics import interval
from hybridcap_utils.metrics.seeds import interval_over_seeds
from hybridcap_utils.metrics.significance import share


def test_with_one_seed_it_is_the_bootstrap_over_photos(random):
    first, second = map(share, random.random((2, 50)))
    assert interval_over_seeds([first], [second]) == pytest.approx(interval(first, second))


def test_where_photos_agree_it_is_the_t_test_over_seeds(random):
    first, second = random.random((2, 3))
    expected = stats.ttest_rel(100 * first, 100 * second).confidence_interval()
    sides = ([share(np.full(9, score)) for score in side] for side in (first, second))
    assert interval_over_seeds(*sides)[1:] == pytest.approx(expected)


@pytest.mark.parametrize("seeds", [2, 3])
def test_seeds_of_one_model_seldom_differ(seeds, random):
    def trained():
        return [share(random.normal(random.normal(), 1, 20)) for _ in range(seeds)]

    found = [interval_over_seeds(trained(), trained()) for _ in range(50)]
    assert sum(low <= 0 <= high for _, low, high in found) >= 45
