"""Measures of a learned Khepera map, for the findings about its layout."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from polyglue.agents.som.learner import SomState
from polyglue.environments.khepera.physics import CLEAR, PENALTY
from rlglue_bridge.compiled import Floats2

LEFT, FORWARD, RIGHT = range(3)


class MapMeasures(NamedTuple):
    """A measure is NaN where the map has no unit that it applies to."""

    turns_away: float  # share of the turning units whose turn is away from the stronger side
    forward: float  # share of the units
    neighbour_distance: float  # between grid neighbours, over that between any two units
    border_asymmetry: float  # mean |left − right| midway between neighbours with opposite turns
    asymmetry: float  # the same midway between any neighbours
    front_correlation: float  # of S1 and S2, over the units
    side_correlation: float  # of S5 and S6
    both_sides: float  # of the units with S5 or S6 active, the share with both
    front_diagonal: float  # share of the turning units that S1 = S2 sorts rightly
    oblique_diagonal: float  # S3 = S4
    side_diagonal: float  # S5 = S6


def greedy_actions(state: SomState) -> NDArray[np.intp]:
    """Each unit's choice when no recent decision bears on it."""
    return np.asarray(state.q.argmax(axis=1))


def measure_map(weights: Floats2, greedy: NDArray[np.intp], columns: int) -> MapMeasures:
    """Measure a map from its weights (units, sensors) and its greedy actions."""
    excess = weights[:, 0::2] - weights[:, 1::2]  # (units, pairs): left sensor minus right twin
    lean = excess @ PENALTY[0::2]
    turning, turns_right = greedy != FORWARD, greedy == RIGHT
    one, other = np.triu_indices(len(weights), 1)
    adjacent = abs(one // columns - other // columns) + abs(one % columns - other % columns) == 1
    border = adjacent & turning[one] & turning[other] & (greedy[one] != greedy[other])
    distance = np.linalg.norm(weights[one] - weights[other], axis=1)
    asymmetry = abs(lean[one] + lean[other]) / 2
    left, right = weights[:, 4] > CLEAR, weights[:, 5] > CLEAR
    front, oblique, side = (_mean(((pair > 0) == turns_right)[turning]) for pair in excess.T)
    return MapMeasures(
        turns_away=_mean(((lean > 0) == turns_right)[turning]),
        forward=_mean(~turning),
        neighbour_distance=_mean(distance[adjacent]) / _mean(distance),
        border_asymmetry=_mean(asymmetry[border]),
        asymmetry=_mean(asymmetry[adjacent]),
        front_correlation=float(np.corrcoef(weights[:, 0], weights[:, 1])[0, 1]),
        side_correlation=float(np.corrcoef(weights[:, 4], weights[:, 5])[0, 1]),
        both_sides=_mean((left & right)[left | right]),
        front_diagonal=front,
        oblique_diagonal=oblique,
        side_diagonal=side,
    )


def _mean(values: NDArray[np.float64] | NDArray[np.bool_]) -> float:
    return float(values.mean()) if len(values) else np.nan
