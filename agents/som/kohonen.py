"""A self-organising map on a rectangular grid. It serves for inputs and for actions.

winner   b = argmin_j |x − w_j|
update   w_j += η N(j, b) (x − w_j),   N(j, b) = exp(−d² / 2σ²),   d the distance on the grid
"""

import math

import numpy as np

from polyglue.agents.som.schedule import Schedule, value_at
from rlglue_bridge.compiled import Floats, Floats2, Floats3, State, kernel

_FARTHEST = 10.0  # in σ. Beyond it N is under 2e-22 and counts as 0, which avoids slow subnormals.


class KohonenMap(State):
    """The units' weights, and the schedules that train them."""

    rows: int
    columns: int
    weights: Floats2  # (units, dimensions); unit j is in row j // columns and column j % columns
    rate: Schedule  # η
    width: Schedule  # σ
    falloff: Floats  # scratch: N at each distance along one axis
    neighbourhood: Floats  # scratch: N(j, centre) for each unit j


def kohonen_map(weights: Floats3, rate: Schedule, width: Schedule) -> KohonenMap:
    """`weights` has the shape (rows, columns, dimensions)."""
    rows, columns, dimensions = weights.shape
    return KohonenMap(
        rows=rows,
        columns=columns,
        weights=weights.reshape(rows * columns, dimensions),
        rate=rate,
        width=width,
        falloff=np.zeros(max(rows, columns, 1)),
        neighbourhood=np.zeros(rows * columns),
    )


@kernel
def winner(som: KohonenMap, x: Floats) -> int:
    """The unit nearest x."""
    weights, best, least = som.weights, 0, math.inf
    for unit in range(len(weights)):
        squared = 0.0
        for i in range(len(x)):
            squared += (x[i] - weights[unit, i]) ** 2
        if squared < least:
            best, least = unit, squared
    return best


@kernel
def set_neighbourhood(som: KohonenMap, centre: int, sigma: float) -> None:
    """Fill `som.neighbourhood`. With σ = 0 it is 1 at the centre and 0 elsewhere."""
    columns, falloff = som.columns, som.falloff
    falloff[0] = 1.0
    for d in range(1, len(falloff)):
        falloff[d] = math.exp(-0.5 * (d / sigma) ** 2) if d < _FARTHEST * sigma else 0.0
    centre_row, centre_column = divmod(centre, columns)
    for row in range(som.rows):
        for column in range(columns):
            som.neighbourhood[row * columns + column] = (
                falloff[abs(row - centre_row)] * falloff[abs(column - centre_column)]
            )


@kernel
def train(som: KohonenMap, centre: int, x: Floats, step: int) -> None:
    """Move `centre` and its neighbours towards x, at the rate and width due at `step`."""
    set_neighbourhood(som, centre, value_at(som.width, step))
    weights, eta = som.weights, value_at(som.rate, step)
    for unit in range(len(weights)):
        share = eta * som.neighbourhood[unit]
        for i in range(len(x)):
            weights[unit, i] += share * (x[i] - weights[unit, i])
