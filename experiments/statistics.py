"""Aggregates and intervals: the measures that the rliable library made usual in RL.

A `Sample` has one row per MDP, holding a value per seed. Rows may differ in length, and each MDP
counts equally all the same. An MDPs x seeds array is a sample.

The intervals depart from rliable's percentile bootstrap, which is much too narrow with few seeds.
`benchmarks/coverage.py` measures how often they hold the truth.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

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


class _Strata:
    """A sample laid flat, MDP after MDP, and sorted within each."""

    def __init__(self, sample: Sample) -> None:
        self.rows = [np.sort(np.asarray(row, dtype=np.float64), axis=None) for row in sample]
        self.lengths = np.array([len(row) for row in self.rows])
        if not (len(self.lengths) and self.lengths.all()):
            raise ValueError("a sample needs at least one MDP, and a value for each MDP")
        self.values = np.concatenate(self.rows)
        if np.isnan(self.values).any():
            raise ValueError("a sample cannot hold NaN: leave out the cells that were not run")
        self.starts = np.cumsum(self.lengths) - self.lengths
        self.weights = self.each(1 / (self.lengths * len(self.rows)))
        self.has_spread = bool(self.lengths.min() > 1)

    def each(self, per_row: NDArray[np.float64] | NDArray[np.intp]) -> Floats:
        return np.repeat(per_row, self.lengths)

    def sums(self, per_value: Floats) -> Floats:
        return np.add.reduceat(per_value, self.starts)

    def centred(self, per_value: Floats) -> Floats:
        return per_value - self.each(self.sums(per_value) / self.lengths)


def mean(sample: Sample, seed: int = 0) -> Estimate:
    """The mean over MDPs of the mean over seeds. Nothing is resampled, so `seed` has no effect."""
    strata = _Strata(sample)
    value = float(strata.values @ strata.weights)
    if not strata.has_spread:
        return Estimate(value, None)
    influences = strata.centred(strata.values) * strata.weights
    return Estimate(value, _t_interval(value, influences, strata))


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
    return Estimate(value, _t_interval(value, influences, strata))


def probability_of_improvement(first: Sample, second: Sample, seed: int = 0) -> Estimate:
    """The chance that a run of `first` beats a run of `second` on a random MDP. Ties count half.

    Nothing is resampled, so `seed` has no effect.
    """
    pairs = list(zip(_Strata(first).rows, _Strata(second).rows, strict=True))
    shares = [beaten(ours, theirs) / len(theirs) for ours, theirs in pairs]
    return rank_means(shares, [len(theirs) for _, theirs in pairs])[0]


def rank_means(shares: Sample, rivals: Sequence[int]) -> tuple[Estimate, Estimate]:
    """The mean and the interquartile mean of the shares of `rivals` runs that each run beat.

    The intervals are Wilson's, for as many trials as would give the variance that the luck of both
    sides does (DeLong's estimate). So they have a width even if every run fell the same way.
    """
    strata, counts = _Strata(shares), np.array(rivals)
    value = float(strata.values @ strata.weights)
    middle = float(_middle_mean(strata.values[None], strata.weights)[0])
    if not (strata.has_spread and counts.min() > 1):
        return Estimate(value, None), Estimate(middle, None)
    runs, fewer = strata.lengths, np.minimum(strata.lengths, counts)
    # A rival run's own share depends only on which two of ours it lies between.
    above = strata.each(strata.starts + runs) - np.arange(len(strata.values))
    squares = strata.sums(strata.values * (2 * above - 1)) / runs**2
    theirs = (squares - (strata.sums(strata.values) / runs) ** 2) / (counts - 1)
    ours = strata.sums(strata.centred(strata.values) ** 2) / (runs * (runs - 1))
    largest = value * (1 - value) * (1 / fewer).sum()
    ratio = min(1, (ours + theirs).sum() / largest) if largest > 1e-12 else 1
    freedom = (fewer - 1).sum()
    ratio = (freedom * ratio + _PRIOR_RUNS) / (freedom + _PRIOR_RUNS)
    trials = len(runs) ** 2 / (1 / fewer).sum() / ratio
    # The mean of the middle half varies twice as much if shares are uniform, and more if they split.
    return Estimate(value, _wilson(value, trials)), Estimate(middle, _wilson(middle, trials / 3))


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


def _t_interval(value: float, influences: Floats, strata: _Strata) -> tuple[float, float]:
    """Welch's interval, widened for skew. An influence is one run's part of the error."""
    parts = influences * strata.each(np.sqrt(strata.lengths / (strata.lengths - 1)))
    if not (error := math.hypot(*parts)):
        return value, value
    parts = parts / error
    squares = strata.sums(parts**2) ** 2  # of each MDP's share of the variance
    freedom, runs = 1 / (squares / (strata.lengths - 1)).sum(), 1 / (squares / strata.lengths).sum()
    reach = _t_quantile(freedom) * (1 + _UNSEEN_TAIL / runs)
    # Cornish and Fisher's term for skew, doubled since small samples show about half of theirs.
    skew = (parts**3).sum() * (2 * _Z**2 + 1) / 3
    low, high = value + error * np.array([min(skew, 0) - reach, max(skew, 0) + reach])
    return float(low), float(high)


def _t_quantile(freedom: float) -> float:
    """Student's two-sided critical value, without SciPy, whose import outlasts a short run."""
    # With t = √freedom tan(angle), the density of the angle is cos(angle) ** (freedom - 1).
    angles = np.linspace(0, min(math.pi / 2, 8 / math.sqrt(freedom)), 257)
    mass = np.cumsum(np.cos(angles[1:] - angles[1] / 2) ** (freedom - 1))
    return math.sqrt(freedom) * math.tan(np.interp(CONFIDENCE * mass[-1], mass, angles[1:]))


def _wilson(share: float, trials: float) -> tuple[float, float]:
    pull = _Z**2 / trials
    reach = math.sqrt(pull * (max(0, share * (1 - share)) + pull / 4))
    low, high = ((share + pull / 2 + side * reach) / (1 + pull) for side in (-1, 1))
    return float(max(0, min(low, share))), float(min(1, max(high, share)))
