"""An interval for a score that depends on the seed of training as well as on the photos."""

from collections.abc import Sequence

import numpy as np

from hybridcap_utils.metrics.significance import Interval, Tally, interval, mean_of


def interval_over_seeds(first: Sequence[Tally], minus: Sequence[Tally] = ()) -> Interval:
    """The mean score of some seeds, or a difference of two such, with its 95% interval.

    The photos' part comes from the bootstrap. The seeds' part comes from Student's t, because a
    bootstrap of two or three values never reaches beyond them, and so misses too often. The two
    parts add up as independent errors do. With one seed, there is only the first part.
    """
    from scipy import stats

    value, low, high = interval(mean_of(first), mean_of(minus) if minus else ())
    by_seed = np.array([tally.score for tally in first])
    if minus:
        by_seed -= [tally.score for tally in minus]
    seeds = len(by_seed)
    margin = stats.t.ppf(0.975, seeds - 1) * stats.sem(by_seed) if seeds > 1 else 0
    below, above = np.hypot([value - low, high - value], margin).tolist()
    return Interval(value, value - below, value + above)
