"""Estimates the radius that holds k points. A bad guess costs time, never accuracy.

Near a wall of the box, or outside it, a ball holds fewer points and must be larger. So the guess
is a volume inside the box, learned from recent queries, and each query turns it into a radius.
A radius here is a squared distance, less the query's squared distance to the box.
"""

import math

import numpy as np

from polyglue.agents.knn.tree import Tree
from polyglue.agents.simd import Singles
from rlglue_bridge.compiled import State, kernel

_MARGIN = 2.2  # mean deviations; a few searches in 100 then fall short and are repeated
_STEP_SIZE = 1 / 16  # of the running means
_LEAST, _MOST = 1e-30, 1e36  # radii, well inside float32


class Guess(State):
    """What recent queries say about the density of the points."""

    latest: float  # the previous query's first radius
    log_volume: float  # running mean of what the k nearest points took up
    deviation: float = 0.5  # running mean of its absolute error
    slope: float = 1.0  # d log volume / d log radius, where it was last measured


def new_guess(tree: Tree, share: float) -> Guess:
    """For searches that return this share of the points, supposing them evenly spread."""
    half = tree.inputs / 2
    log_ball = half * math.log(math.pi) - math.lgamma(half + 1)
    unit_radius = math.exp((math.log(share) - log_ball) / half)
    radius = max(unit_radius * float((tree.high - tree.low).max()) ** 2, _LEAST)
    log_volume = half * math.log(2 * math.pi * unit_radius / (tree.inputs + 2))
    return Guess(latest=radius, log_volume=min(log_volume, 0.0))


@kernel
def _log_volume(guess: Guess, tree: Tree, query: Singles, radius: float) -> float:
    """The share of the box within the radius, up to a factor, as a product of one extent per axis.

    Along an axis, the ball's mass is taken to fall linearly to zero at twice `spread`.
    """
    free_spread = math.sqrt(radius * math.pi / (2 * tree.inputs + 4))
    volume, slope = 1.0, 0.0
    for axis in range(len(query)):
        low, high = np.float64(tree.low[axis]), np.float64(tree.high[axis])
        below, above, width = query[axis] - low, high - query[axis], high - low
        spread, power = free_spread, 0.5
        if width == 0:
            continue
        outside = -min(below, above)
        if outside > 0:
            slant = math.sqrt(spread * spread + outside * outside)
            spread, power = spread * spread / (slant + outside), 0.5 + 0.5 * outside / slant
            below, above = width, 0.0
        left, right = min(below, 2 * spread), min(above, 2 * spread)
        thinning = (left * left + right * right) / (4 * spread)
        extent = left + right - thinning
        volume *= extent / width
        slope += power * thinning / extent
    guess.slope = max(slope, 0.5)
    return math.log(max(volume, 1e-300))


@kernel(inline="always")
def _grown(guess: Guess, radius: float, log_factor: float) -> float:
    return min(max(radius * math.exp(log_factor / guess.slope), _LEAST), _MOST)


@kernel
def first_radius(guess: Guess, tree: Tree, query: Singles) -> float:
    """Newton's method on the volume, which is concave on logarithmic scales."""
    wanted, radius = guess.log_volume + _MARGIN * guess.deviation, guess.latest
    for _ in range(8):
        short = wanted - _log_volume(guess, tree, query, radius)
        radius = _grown(guess, radius, short)
        if abs(short) < 0.7:
            break
    guess.latest = radius
    return radius


@kernel
def wider_radius(guess: Guess, radius: float, found: int, k: int, misses: int) -> float:
    """The radius to try after one that held only `found` points."""
    return _grown(guess, radius, misses * math.log((1.3 * k + 2) / (found + 0.5)))


@kernel
def update_guess(guess: Guess, needed: float) -> None:
    """Compare the first radius with the one that held just k points. An odd query counts little."""
    error = _MARGIN * guess.deviation + guess.slope * math.log(max(needed, _LEAST) / guess.latest)
    limit = 1 + 4 * guess.deviation
    error = min(max(error, -limit), limit)
    guess.log_volume += _STEP_SIZE * error
    guess.deviation += _STEP_SIZE * (abs(error) - guess.deviation)
