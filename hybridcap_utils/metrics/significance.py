"""How far would a score move on other photos? The paired bootstrap. Chapter 8."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

RESAMPLES = 1000


class Tally(NamedTuple):
    """A score in two parts, so that any sample of photos can be scored without reading a word."""

    counts: np.ndarray  #: [photos, columns]
    formula: Callable[[np.ndarray], np.ndarray]  #: from sums [..., columns] to scores [...]

    @property
    def score(self) -> float:
        """The score of all the photos together."""
        return float(self.formula(self.counts.sum(axis=0)))


class Interval(NamedTuple):
    """A figure, and the range of the middle 95% of its resamples. It formats like a number."""

    value: float  #: measured on all the photos
    low: float  #: 2.5% of the resamples give less
    high: float  #: 2.5% of the resamples give more

    def __format__(self, spec: str) -> str:
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"


def share(part: ArrayLike, whole: ArrayLike = 1) -> Tally:
    """100 times the sum of `part` over the sum of `whole`: by default, 100 times its mean."""
    counts = np.column_stack(np.broadcast_arrays(part, whole)).astype(float)
    return Tally(counts, lambda sums: 100 * sums[..., 0] / np.maximum(sums[..., 1], 1))


def mean_of(tallies: Sequence[Tally]) -> Tally:
    """The mean of several scores of the same photos."""
    edges = np.cumsum([tally.counts.shape[1] for tally in tallies])[:-1]

    def formula(sums: np.ndarray) -> np.ndarray:
        parts = zip(tallies, np.split(sums, edges, axis=-1), strict=True)
        return np.mean([tally.formula(part) for tally, part in parts], axis=0)

    return Tally(np.hstack([tally.counts for tally in tallies]), formula)


def rank_correlation(first: ArrayLike, second: ArrayLike) -> Tally:
    """Spearman's correlation between two figures per photo. It is 0 if either never varies."""
    from scipy.stats import rankdata

    def formula(sums: np.ndarray) -> np.ndarray:
        x, y, xy, xx, yy, _ = np.moveaxis(sums / sums[..., -1:], -1, 0)
        return (xy - x * y) / np.sqrt(np.maximum((xx - x * x) * (yy - y * y), 1e-12))

    x, y = rankdata(first), rankdata(second)
    return Tally(np.column_stack([x, y, x * y, x * x, y * y, np.ones_like(x)]), formula)


def interval(first: Tally | Sequence[Tally], minus: Tally | Sequence[Tally] = ()) -> Interval:
    """A score, or a difference of two on the same photos, with its 95% bootstrap interval.

    Given a tally for each of several seeds, it takes their mean and resamples the seeds as well.
    """
    from scipy.stats import bootstrap

    ours, theirs = ([side] if isinstance(side, Tally) else side for side in (first, minus))
    sizes = {len(tally.counts) for tally in (*ours, *theirs)}
    if len(sizes) != 1 or min(sizes) < 2 or len(theirs) not in (0, len(ours)):
        raise ValueError("Both sides need the same photos, at least two, and as many seeds.")

    def statistic(photos: np.ndarray, seeds: np.ndarray | None = None, axis: int = -1) -> ArrayLike:
        times = np.apply_along_axis(np.bincount, -1, photos.astype(int), minlength=min(sizes))

        def scores(side: Sequence[Tally]) -> np.ndarray:
            sums = [times.astype(float) @ tally.counts for tally in side]
            return np.stack([t.formula(s) for t, s in zip(side, sums, strict=True)], axis=-1)

        by_seed = scores(ours) - (scores(theirs) if theirs else 0)
        drawn = by_seed if seeds is None else np.take_along_axis(by_seed, seeds.astype(int), -1)
        return drawn.mean(axis=axis)

    samples = [np.arange(count) for count in (*sizes, len(ours)) if count > 1]
    result = bootstrap(
        samples, statistic, n_resamples=RESAMPLES, batch=50, method="percentile", rng=0
    )
    value = np.asarray(statistic(samples[0]))  # every photo and every seed, once
    return Interval(*map(float, (value, *result.confidence_interval)))
