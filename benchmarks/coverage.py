"""How often the 95% intervals hold the truth, and how often equal agents get a clear lead.

`python -m benchmarks.coverage [TRIALS]`. Every MDP has a level and a spread of its own.
"""

import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import stats

from polyglue.experiments import statistics
from polyglue.experiments.statistics import Estimate, Floats

Noise = Callable[[np.random.Generator, tuple[int, ...]], Floats]

NOISES: dict[str, Noise] = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "exponential": lambda rng, shape: rng.exponential(size=shape),
    "lognormal": lambda rng, shape: rng.lognormal(size=shape) / 2,
    # Three runs in ten fail to learn.
    "two-humped": lambda rng, shape: rng.normal(2.0 * (rng.random(shape) < 0.7), 0.3),
}
LEAD = 0.5  # of one agent over its rival, in units of the noise
POPULATION = 100_000  # runs on each MDP, from which the true values are taken


class Rates(NamedTuple):
    """Shares of the trials, and the mean's median width over that of Welch's t interval."""

    mean: float
    interquartile_mean: float
    improvement: float
    rank_interquartile_mean: float
    false_leads: float
    width: float


def simulate(noise: str, mdps: int, seeds: int, trials: int, seed: int = 0) -> Rates:
    """Draw `trials` experiments from one population, and count."""
    rng = np.random.default_rng([seed, mdps, seeds])
    levels, spreads = rng.uniform(0, 1, (mdps, 1)), rng.uniform(0.02, 0.2, (mdps, 1))

    def draw(runs: int, lead: float = 0) -> Floats:
        return levels + spreads * (NOISES[noise](rng, (mdps, runs)) + lead)

    def shares(ours: Floats, theirs: Floats) -> Floats:
        counts = map(statistics.beaten, ours, np.sort(theirs))
        return np.asarray(np.array(list(counts)) / theirs.shape[1])

    everyone = draw(POPULATION)
    ranks = shares(everyone, draw(POPULATION, -LEAD))
    truths = [float(f(x)) for x in (everyone, ranks) for f in (np.mean, _middle)]
    rows = []
    for _ in range(trials):
        ours, twin, rival = draw(seeds), draw(seeds), draw(seeds, -LEAD)
        estimates = (
            statistics.mean(ours),
            statistics.interquartile_mean(ours),
            statistics.probability_of_improvement(ours, rival),
            statistics.rank_means(shares(ours, rival), [seeds] * mdps)[1],
        )
        held = map(_holds, estimates, truths)
        low, high = estimates[0].interval or (0, 0)
        rows.append([*held, statistics.leads(ours, twin) != 0, (high - low) / _welch_width(ours)])
    *rates, widths = np.transpose(rows)
    return Rates(*np.mean(rates, axis=1).tolist(), *[float(np.median(widths))])


def _middle(values: Floats) -> float:
    return float(stats.trim_mean(values.ravel(), 0.25))


def _holds(estimate: Estimate, truth: float) -> bool:
    return bool(estimate.interval and estimate.interval[0] <= truth <= estimate.interval[1])


def _welch_width(sample: Floats) -> float:
    mdps, seeds = sample.shape
    variances = sample.var(1, ddof=1) / seeds
    freedom = (seeds - 1) * variances.sum() ** 2 / (variances**2).sum()
    return float(2 * stats.t.ppf(0.975, freedom) * np.sqrt(variances.sum()) / mdps)


def main() -> None:
    """Print the table of docs/reports.md."""
    trials = int(sys.argv[1]) if sys.argv[1:] else 2000
    print(
        "| Scores | MDPs | Seeds | Mean | IQM | Improvement | IQM of ranks | False leads | Width |"
    )
    print("|---" + "|--:" * 8 + "|")
    for noise in NOISES:
        for mdps in (1, 13):
            for seeds in (3, 5, 10):
                *rates, width = simulate(noise, mdps, seeds, trials)
                cells = [noise, mdps, seeds, *(f"{rate:.1%}" for rate in rates), f"{width:.2f}"]
                print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
