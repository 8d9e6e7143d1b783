"""What the arms of a bandit pay on average, by integration."""

import math

import numpy as np

from polyglue.environments.polyathlon_tasks.codes import PROVING_ARMS, TESTING_ARMS
from polyglue.environments.polyathlon_tasks.task import BANDIT, Dynamics
from polyglue.experiments.statistics import Floats

Distribution = tuple[Floats, Floats]  # values, and the probability of each
_BINS = 2000  # expectations are then right to about 1e-7


def arm_values(dynamics: Dynamics) -> tuple[list[float], float]:
    """The mean reward of each arm, and that of the best policy."""
    parts = list(map(_clipped_normal, dynamics.means, dynamics.deviations))
    s = [float(values @ chances) for values, chances in parts]
    if dynamics.family == BANDIT:
        means = s
    elif dynamics.arms == PROVING_ARMS:
        cos, sin = np.cos(parts[1][0]) @ parts[1][1], np.sin(parts[5][0]) @ parts[5][1]
        means = [sum(s[:4]) / 4, float(cos), s[2], sum(s[:4]) / 4, s[4] / 2, float(sin)]
    elif dynamics.arms == TESTING_ARMS:
        means = [0.1, 0.0, 0.5 - s[2], 0.5 - sum(s[:4]) / 4, s[4] / 2, 0.0]
    else:
        means = []
        envelopes: dict[int, Floats] = {}  # along each part, the most that an arm pays from it
        for part, centre, peak, slope, _ in dynamics.tents:
            values, chances = parts[part]
            pays = peak - slope * abs(values - centre)
            means.append(float(pays @ chances))
            envelopes[part] = np.maximum(pays, envelopes.get(part, pays))
        if dynamics.context_matters:
            return means, _mean_of_maximum([(y, parts[part][1]) for part, y in envelopes.items()])
    return means, max(means)


def _clipped_normal(mean: float, deviation: float) -> Distribution:
    """A normal draw that is clipped to [0, 1]: an atom at each end, and narrow bins between."""
    if deviation == 0:
        return np.array([mean]), np.ones(1)
    edges = np.linspace(max(mean - 8 * deviation, 0), min(mean + 8 * deviation, 1), _BINS + 1)
    below = [0.5 * math.erfc((mean - edge) / deviation / math.sqrt(2)) for edge in edges.tolist()]
    values = np.concatenate([edges[:1], (edges[:-1] + edges[1:]) / 2, edges[-1:]])
    return values, np.diff([0, *below, 1])


def _mean_of_maximum(variables: list[Distribution]) -> float:
    """The distribution function of a maximum of independent variables is the product of theirs."""
    levels = np.unique(np.concatenate([values for values, _ in variables]))
    below = np.ones(len(levels))
    for values, chances in variables:
        below *= np.bincount(levels.searchsorted(values), chances, len(levels)).cumsum()
    return float(levels @ np.diff(below, prepend=0))
