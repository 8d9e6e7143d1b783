"""Aggregates and intervals: the measures that the rliable library made usual in RL.

A `Sample` has one row per MDP, holding a value per seed. Rows may differ in length, and each MDP
counts equally all the same. An MDPs x seeds array is a sample.

The intervals depart from rliable's percentile bootstrap, which is much too narrow with few seeds.
`benchmarks/coverage.py` measures how often they hold the truth.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Sample = Iterable[ArrayLike]

RESAMPLES = 2000
CONFIDENCE = 0.95
FALSE_LEADS = 0.04  # under 5%, since random deals only approximate all the possible ones
_Z = 1.959964  # the normal quantile for CONFIDENCE
_BATCH = 200_000  # values resampled at once, which bounds the memory used
# A few runs often miss a long tail altogether, and then look both tidy and close together. This
# many runs, over the number there are, is the widening that covers an exponential's tail.
_UNSEEN_TAIL = 2.2
_PRIOR_RUNS = 6  # the weight of the largest possible variance in the estimate of a share's


class Estimate(NamedTuple):
    """`interval` is None if some MDP has one seed, since its spread is then unknown."""

    value: float
    interval: tuple[float, float] | None


class Curve(NamedTuple):
    """An `Estimate` at each of several points. `band` holds the lower ends and the upper ones."""

    values: Floats
    band: tuple[Floats, Floats] | None


class _Strata:
    """A sample laid flat, MDP after MDP, and sorted within each. Runs lie along the last axis."""

    def __init__(self, sample: Sample) -> None:
        self.rows = [np.sort(np.array(row, dtype=np.float64, ndmin=1)) for row in sample]
        self.lengths = np.array([row.shape[-1] for row in self.rows])
        if not (len(self.lengths) and self.lengths.all()):
            raise ValueError("a sample needs at least one MDP, and a value for each MDP")
        self.values = np.concatenate(self.rows, axis=-1)
        if np.isnan(self.values).any():
            raise ValueError("a sample cannot hold NaN: leave out the cells that were not run")
        self.starts = np.cumsum(self.lengths) - self.lengths
        self.weights = self.each(1 / (self.lengths * len(self.rows)))
        self.has_spread = bool(self.lengths.min() > 1)

    def each(self, per_row: NDArray[Any]) -> NDArray[Any]:
        return np.repeat(per_row, self.lengths, axis=-1)

    def sums(self, per_run: Floats) -> Floats:
        return np.add.reduceat(per_run, self.starts, axis=-1)

    def centred(self, per_run: Floats) -> Floats:
        return np.asarray(per_run - self.each(self.sums(per_run) / self.lengths))


def mean(sample: Sample) -> Estimate:
    """The mean over MDPs of the mean over seeds."""
    return _estimate(*mean_curve(sample))


def mean_curve(sample: Sample) -> Curve:
    """`mean` at each point of some curves. Each MDP's row is an array of points x seeds."""
    strata = _Strata(sample)
    values = strata.values @ strata.weights
    influences = strata.centred(strata.values) * strata.weights
    return Curve(values, _t_interval(values, influences, strata) if strata.has_spread else None)


def interquartile_mean(sample: Sample, seed: int = 0) -> Estimate:
    """The mean of all n values, less the lowest and the highest n // 4."""
    strata = _Strata(sample)
    value, interval = stratified_bootstrap(_middle_mean, strata.rows, seed)
    if not interval:
        return Estimate(value, None)
    # n // 4 is less than a quarter, and what the value tends to with more seeds is cut at one.
    shift = float(_middle_mean(strata.values[None], strata.weights, 0.25)[0]) - value
    return Estimate(value, (interval[0] + min(shift, 0), interval[1] + max(shift, 0)))


def stratified_bootstrap(
    statistic: Callable[[Floats, Floats], Floats], sample: Sample, seed: int = 0
) -> Estimate:
    """Any statistic, with a t interval whose error comes from redrawing each MDP's seeds.

    `statistic` takes resamples x n values and n weights, and gives a number per resample.
    """
    strata, rng = _Strata(sample), np.random.default_rng(seed)
    value = float(statistic(strata.values[None], strata.weights)[0])
    if not strata.has_spread:
        return Estimate(value, None)
    size, changes = len(strata.values), []
    starts, lengths = strata.each(strata.starts), strata.each(strata.lengths)
    influences = np.zeros(size)  # how far the statistic moves when each value is drawn
    for count in _batches(size):
        drawn = starts + (rng.random((count, size)) * lengths).astype(np.intp)
        changes.append(statistic(strata.values[drawn], strata.weights) - value)
        influences += np.bincount(drawn.ravel(), np.repeat(changes[-1], size), size)
    influences = strata.centred(influences)
    if length := math.hypot(*influences):
        influences *= np.concatenate(changes).std() / length
    return _estimate(value, _t_interval(value, influences, strata))


def probability_of_improvement(first: Sample, second: Sample) -> Estimate:
    """The chance that a run of `first` beats one of `second` on a random MDP. Ties count half."""
    pairs = list(zip(_Strata(first).rows, _Strata(second).rows, strict=True))
    shares = [beaten(ours, theirs) / len(theirs) for ours, theirs in pairs]
    return _estimate(*share_curve(shares, [len(theirs) for _, theirs in pairs]))


def rank_means(shares: Sample, rivals: Sequence[float]) -> tuple[Estimate, Estimate]:
    """The mean and the interquartile mean of the share of its MDP's `rivals` that each run beat."""
    strata = _Strata(shares)
    value, trials = strata.values @ strata.weights, _trials(strata, rivals)
    middle = _middle_mean(strata.values[None], strata.weights)[0]
    # The middle half has at most twice the error of the whole, as with a quarter of the trials.
    return _estimate(value, _wilson(value, trials)), _estimate(middle, _wilson(middle, trials / 4))


def share_curve(shares: Sample, rivals: Sequence[float]) -> Curve:
    """The mean of `rank_means` at each point of some curves, laid out as for `mean_curve`.

    Where runs are held against a fixed threshold, `rivals` are infinite.
    """
    strata = _Strata(shares)
    values = strata.values @ strata.weights
    return Curve(values, _wilson(values, _trials(strata, rivals)))


def leads(first: Sample, second: Sample, seed: int = 0) -> int:
    """1 if `first` has a clear lead, -1 if `second` has, and otherwise 0.

    The interval of the probability of improvement must leave out 0.5, and `differ` must agree.
    """
    first, second = list(first), list(second)
    low, high = probability_of_improvement(first, second).interval or (0, 1)
    side = (low > 0.5) - (high < 0.5)
    return side if side and differ(first, second, seed) else 0


def differ(first: Sample, second: Sample, seed: int = 0) -> bool:
    """Whether the probability of improvement is further from 0.5 than luck would put it.

    A two-sided permutation test that deals each MDP's runs out again. If both samples come from one
    agent, it is true at most one time in twenty, whatever their size and shape.
    """
    by_shape = defaultdict(list)  # each run's rank on its MDP, less the mean rank
    for ours, theirs in zip(_Strata(first).rows, _Strata(second).rows, strict=True):
        both = np.concatenate([ours, theirs])
        ranks = beaten(both, np.sort(both)) - len(both) / 2
        by_shape[len(ours), len(theirs)].append(ranks / (len(ours) * len(theirs)))
    groups = [(m, n, np.array(rows)) for (m, n), rows in by_shape.items()]
    lead = abs(sum(ranks[:, :m].sum() for m, _, ranks in groups))
    variance = sum(m * n / (m + n - 1) * ranks.var(1).sum() for m, n, ranks in groups)
    if variance < FALSE_LEADS * lead**2:  # Chebyshev's inequality settles it
        return True
    rng, as_large = np.random.default_rng(seed), 1
    for count in _batches(sum(ranks.size for *_, ranks in groups)):
        leads = np.zeros(count)
        for m, _, ranks in groups:
            leads += rng.permuted(np.tile(ranks, (count, 1, 1)), axis=2)[..., :m].sum((1, 2))
        as_large += int((np.abs(leads) >= lead - 1e-9).sum())
    return as_large <= FALSE_LEADS * RESAMPLES


def beaten(values: Floats, ordered: Floats) -> Floats:
    """How many of the sorted array `ordered` each value beats. A tie counts half."""
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / 2


def _middle_mean(values: Floats, weights: Floats, cut: float = 0) -> Floats:
    cut = cut or (len(weights) // 4) / len(weights)
    order = values.argsort(1)
    kept = np.diff(np.clip(weights[order].cumsum(1), cut, 1 - cut), axis=1, prepend=cut)
    return np.asarray((np.take_along_axis(values, order, 1) * kept).sum(1) / (1 - 2 * cut))


def _batches(size: int) -> Iterator[int]:
    batch = max(1, _BATCH // size)
    return (min(batch, RESAMPLES - done) for done in range(0, RESAMPLES, batch))


def _estimate(value: Floats | float, ends: tuple[Floats, Floats] | None) -> Estimate:
    return Estimate(float(value), ends and (float(ends[0]), float(ends[1])))


def _t_interval(
    value: Floats | float, influences: Floats, strata: _Strata
) -> tuple[Floats, Floats]:
    """Welch's interval, widened for skew. An influence is one run's part of the error."""
    parts = influences * strata.each(np.sqrt(strata.lengths / (strata.lengths - 1)))
    error = np.hypot.reduce(parts, axis=-1, keepdims=True)
    parts = np.divide(parts, error, out=np.sqrt(strata.weights) + 0 * parts, where=error > 0)
    squares = strata.sums(parts**2) ** 2  # of each MDP's share of the variance
    freedom, runs = (1 / (squares / (strata.lengths - lost)).sum(-1) for lost in (1, 0))
    reach = _t_quantile(freedom) * (1 + _UNSEEN_TAIL / runs)
    # Cornish and Fisher's term for skew, doubled since small samples show about half of theirs.
    skew = (parts**2 * parts).sum(-1) * (2 * _Z**2 + 1) / 3
    below, above = reach - np.minimum(skew, 0), reach + np.maximum(skew, 0)
    return value - error[..., 0] * below, value + error[..., 0] * above


@np.vectorize
def _t_quantile(freedom: float) -> float:
    """Student's two-sided critical value, without SciPy, whose import outlasts a short run."""
    # With t = √freedom tan(angle), the density of the angle is cos(angle) ** (freedom - 1).
    angles = np.arange(1, 257) * min(math.pi / 2, 8 / math.sqrt(freedom)) / 256
    mass = np.cumsum(np.cos(angles - angles[0] / 2) ** (freedom - 1))
    return math.sqrt(freedom) * math.tan(np.interp(CONFIDENCE * mass[-1], mass, angles))


def _trials(shares: _Strata, rivals: Sequence[float]) -> Floats:
    """How many coin tosses vary as the mean share does, by the luck of both sides. 0 if unknown.

    The variance is DeLong's estimate, drawn towards the largest that the mean allows.
    """
    runs, counts = shares.lengths, np.array(rivals)
    if (fewer := np.minimum(runs, counts)).min() < 2:
        return np.zeros(())
    ours = shares.sums(shares.centred(shares.values) ** 2) / (runs * (runs - 1))
    # A rival run's own share depends only on which two of ours it lies between.
    above = shares.each(shares.starts + runs) - np.arange(runs.sum())
    squares = shares.sums(shares.values * (2 * above - 1)) / runs**2
    theirs = (squares - (shares.sums(shares.values) / runs) ** 2) / (counts - 1)
    value, freedom = shares.values @ shares.weights, (fewer - 1).sum()
    largest = value * (1 - value) * (1 / fewer).sum()
    ratio = np.minimum(1, ((ours + theirs).sum(-1) + 1e-9) / (largest + 1e-9))
    ratio = (freedom * ratio + _PRIOR_RUNS) / (freedom + _PRIOR_RUNS)
    return np.asarray(len(runs) ** 2 / (1 / fewer).sum() / ratio)


def _wilson(share: Floats, trials: Floats) -> tuple[Floats, Floats] | None:
    """Wilson's interval, which has a width even if every run fell the same way."""
    if not trials.all():
        return None
    pull = _Z**2 / trials
    reach = np.sqrt(pull * (share * (1 - share) + pull / 4))
    low, high = ((share + pull / 2 + side * reach) / (1 + pull) for side in (-1, 1))
    return np.minimum(low.clip(0), share), np.maximum(high.clip(max=1), share)
