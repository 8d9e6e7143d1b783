"""Smoothed learning curves, their aggregate over MDPs, and performance profiles."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from polyglue.experiments import statistics
from polyglue.experiments.analysis.ranking import rank_scores
from polyglue.experiments.analysis.results import ResultSet
from polyglue.experiments.episodes import CURVE_BINS
from polyglue.experiments.statistics import Curve, Floats
from polyglue.experiments.yardsticks import yardstick
from rlglue_bridge.errors import PolyglueError

SMOOTHED_STEPS = 2000  # what a point averages by default...
MOST_SMOOTHING = 0.1  # ...unless that is more than this share of the budget
BUDGET_SHARES = np.arange(1, CURVE_BINS + 1) / CURVE_BINS


def check_smoothing(smooth: float | None) -> None:
    """Refuse what is not a share of the budget."""
    if smooth is not None and not 0 <= smooth <= 1:
        raise PolyglueError(f"smooth is a share of the budget, from 0 to 1, and not {smooth:g}")


def smoothed(curves: Floats, steps: int, smooth: float | None = None) -> Floats:
    """A moving average along the last axis, with triangular weights.

    `smooth` is the triangle's width at half height, as a share of the budget. The window is cut
    short at either end, and passes over NaN.
    """
    share = min(MOST_SMOOTHING, SMOOTHED_STEPS / steps) if smooth is None else smooth
    check_smoothing(smooth)
    points = np.arange(curves.shape[-1])
    if (width := share * len(points)) <= 1:
        return curves
    window, known = (width - abs(points[:, None] - points)).clip(0), np.isfinite(curves)
    with np.errstate(invalid="ignore"):
        return np.asarray((np.where(known, curves, 0) @ window) / (known @ window))


def aggregate_curves(
    results: ResultSet, agents: Sequence[str], smooth: float | None = None
) -> dict[str, Curve]:
    """Each entrant's mean score over the leaderboard's MDPs, at each of `BUDGET_SHARES`."""
    samples: dict[str, list[Floats]] = {agent: [] for agent in _scored(results, agents)}
    for mdp in results.scored_mdps if samples else ():
        definition = results.mdp_definitions[mdp]
        rates = {}  # seeds x shares
        for agent in _scored(results, results.agents) if results.by_rank else samples:
            curves = smoothed(results.reward_rates(agent, mdp), definition.steps, smooth)
            if curves.shape[1] != CURVE_BINS:  # a budget of 100 steps or fewer
                curves = np.pad(curves, ((0, 0), (0, not curves.size)), constant_values=np.nan)
                curves = curves[:, np.arange(CURVE_BINS) * curves.shape[1] // CURVE_BINS]
            rates[agent] = curves
        if not results.by_rank and (ends := yardstick(definition)):
            scores = {a: (rates[a] - ends.random) / (ends.best - ends.random) for a in rates}
        else:
            rates = {a: _coarse(rates[a]) for a in rates}
            scores = rank_scores(rates, samples)
        for agent, sample in samples.items():
            stand_in = results.records[agent][mdp].scores[:, None]  # for the cells that failed
            sample.append(np.where(np.isnan(scores[agent]), stand_in, scores[agent]).T)
    return {
        agent: statistics.share_curve(sample, results.rivals(agent))
        if results.by_rank
        else statistics.mean_curve(sample)
        for agent, sample in samples.items()
    }


def performance_profiles(
    results: ResultSet, agents: Sequence[str], thresholds: ArrayLike
) -> dict[str, Curve]:
    """The share of each entrant's runs that score above each threshold. MDPs count equally."""
    levels, mdps = np.reshape(thresholds, (-1, 1)), results.scored_mdps
    return {
        agent: statistics.share_curve(
            [results.records[agent][mdp].scores > levels for mdp in mdps], [math.inf] * len(mdps)
        )
        for agent in _scored(results, agents)
    }


def _coarse(values: Floats) -> Floats:
    """To about nine digits, so that the rounding of sums cannot break a tie."""
    fractions, exponents = np.frexp(values)
    return np.asarray(np.ldexp(np.round(fractions * 2**30), exponents - 30))


def _scored(results: ResultSet, agents: Sequence[str]) -> list[str]:
    return [agent for agent in agents if results.records[agent] and results.scored_mdps]
