"""Aggregates and intervals: the measures that the rliable library made usual in RL.

A `Sample` has one row per MDP, holding a value per seed. Rows may differ in length, and each MDP
counts equally all the same. An MDPs x seeds array is a sample.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Sample = Iterable[ArrayLike]

RESAMPLES = 2000
CONFIDENCE = 0.95
_BATCH = 200_000  # values resampled at once, which bounds the memory used


class Estimate(NamedTuple):
    """`interval` is None if some MDP has one seed, since its spread is then unknown."""

    value: float
    interval: tuple[float, float] | None


class _Strata:
    """A sample laid flat, MDP after MDP, and sorted within each. Arrays have an entry per value."""

    def __init__(self, sample: Sample) -> None:
        self.rows = [np.sort(np.asarray(row, dtype=np.float64), axis=None) for row in sample]
        lengths = np.array([len(row) for row in self.rows])
        if not (len(lengths) and lengths.all()):
            raise ValueError("a sample needs at least one MDP, and a value for each MDP")
        self.values = np.concatenate(self.rows)
        if np.isnan(self.values).any():
            raise ValueError("a sample cannot hold NaN: leave out the cells that were not run")
        self.row_starts = np.cumsum(lengths) - lengths
        self.starts = np.repeat(self.row_starts, lengths)
        self.sizes = np.repeat(lengths, lengths)
        self.weights = 1 / (self.sizes * len(lengths))
        self.has_spread = bool(lengths.min() > 1)

    def draw(self, count: int, rng: np.random.Generator) -> NDArray[np.intp]:
        """Positions of `count` resamples: each value is replaced by one from its own MDP."""
        offsets = (rng.random((count, len(self.values))) * self.sizes).astype(np.intp)
        return np.asarray(self.starts + offsets)


def mean(sample: Sample, seed: int = 0) -> Estimate:
    """The mean over MDPs of the mean over seeds."""
    return stratified_bootstrap(lambda values, weights: (values * weights).sum(1), sample, seed)


def interquartile_mean(sample: Sample, seed: int = 0) -> Estimate:
    """The mean of all n values, less the lowest and the highest n // 4."""
    return stratified_bootstrap(_middle_mean, sample, seed)


def stratified_bootstrap(
    statistic: Callable[[Floats, Floats], Floats], sample: Sample, seed: int = 0
) -> Estimate:
    """A percentile interval, from redrawing the seeds within each MDP.

    `statistic` takes resamples x n values and n weights, and gives a number per resample.
    """
    strata, rng = _Strata(sample), np.random.default_rng(seed)
    value = float(statistic(strata.values[None], strata.weights)[0])
    if not strata.has_spread:
        return Estimate(value, None)
    draws = (strata.values[strata.draw(count, rng)] for count in _batches(len(strata.values)))
    return Estimate(value, _interval([statistic(draw, strata.weights) for draw in draws]))


def probability_of_improvement(first: Sample, second: Sample, seed: int = 0) -> Estimate:
    """The chance that a run of `first` beats a run of `second` on a random MDP. Ties count half."""
    ours, theirs, rng = _Strata(first), _Strata(second), np.random.default_rng(seed)
    pairs = list(zip(ours.rows, theirs.rows, strict=True))
    lengths = [len(row) for row in ours.rows]
    start = np.repeat(theirs.row_starts, lengths)
    rivals = np.repeat([len(row) for row in theirs.rows], lengths)
    below = start + np.concatenate([y.searchsorted(x, "left") for x, y in pairs])
    up_to = start + np.concatenate([y.searchsorted(x, "right") for x, y in pairs])
    value = float((((below + up_to) / 2 - start) / rivals * ours.weights).sum())
    if not (ours.has_spread and theirs.has_spread):
        return Estimate(value, None)
    size, replicates = len(theirs.values), []
    for count in _batches(size + len(ours.values)):
        # before[r, i]: how many of the rival's draws in resample r lie before position i.
        slots = theirs.draw(count, rng) + 1 + (size + 1) * np.arange(count)[:, None]
        drawn = np.bincount(slots.ravel(), minlength=count * (size + 1))
        before = drawn.reshape(count, -1).cumsum(1)
        beaten = ((before[:, below] + before[:, up_to]) / 2 - start) / rivals
        replicates.append(
            (np.take_along_axis(beaten, ours.draw(count, rng), 1) * ours.weights).sum(1)
        )
    return Estimate(value, _interval(replicates))


def _middle_mean(values: Floats, weights: Floats) -> Floats:
    cut = (len(weights) // 4) / len(weights)
    order = values.argsort(1)
    kept = np.diff(np.clip(weights[order].cumsum(1), cut, 1 - cut), axis=1, prepend=cut)
    return np.asarray((np.take_along_axis(values, order, 1) * kept).sum(1) / (1 - 2 * cut))


def _batches(size: int) -> Iterator[int]:
    batch = max(1, _BATCH // size)
    return (min(batch, RESAMPLES - done) for done in range(0, RESAMPLES, batch))


def _interval(replicates: list[Floats]) -> tuple[float, float]:
    tail = (1 - CONFIDENCE) / 2
    low, high = np.quantile(np.concatenate(replicates), [tail, 1 - tail])
    return float(low), float(high)
