"""Measures both ends of the scale for one dynamics, in the real kernels and from fixed seeds."""

import itertools
from typing import Any

import numpy as np

from polyglue.environments.polyathlon.dynamics import advance, draw, reset
from polyglue.environments.polyathlon.environment import load_task
from polyglue.environments.polyathlon.state import PolyathlonState
from polyglue.environments.polyathlon_tasks.catalogue import CATALOGUE
from polyglue.environments.polyathlon_tasks.codes import ACTIONS, ANY, K
from polyglue.environments.polyathlon_tasks.competition import TASKS
from polyglue.environments.polyathlon_tasks.task import (
    ACROBOT,
    MOUNTAIN_CAR,
    POLE_BALANCING,
    POLE_SWING_UP,
    Dynamics,
    Task,
)
from polyglue.experiments.yardsticks.lookup import odds_text, primitive_odds
from polyglue.experiments.yardsticks.regulator import regulated_rate
from polyglue.experiments.yardsticks.rtdp import planned_rate
from polyglue.experiments.yardsticks.search import shortest_path_rate
from rlglue_bridge.compiled import Ints, kernel

_STEPS, _RUNS = 199_999, 5  # the rewards of the default budget
_SEARCHES = {MOUNTAIN_CAR: (200, 64), ACROBOT: (1, 48), POLE_SWING_UP: (1, 64)}  # starts, divisions


def planned_dynamics() -> list[Dynamics]:
    """Those that the table must hold: 2009's and the catalogue's, but not the bandits."""
    past = [task.dynamics for task in TASKS.values() if task.dynamics.family in CATALOGUE]
    return list(dict.fromkeys(itertools.chain(past, *CATALOGUE.values())))


def table_row(dynamics: Dynamics) -> dict[str, Any]:
    """The best rate, and the random policy's under each action table that has every primitive."""
    count = dynamics.primitive_count
    spares = itertools.combinations_with_replacement([ANY, *range(count)], ACTIONS - count)
    ratios = sorted({primitive_odds([*range(count), *spare], count) for spare in spares})
    return {
        "best": round(best_rate(dynamics), 7),
        "random": {odds_text(odds): round(random_rate(dynamics, odds), 7) for odds in ratios},
    }


def best_rate(dynamics: Dynamics) -> float:
    """Reward per step of the best policy that planning on the true state finds."""
    state = _load(dynamics, seed=0)
    if dynamics.family in _SEARCHES:
        return shortest_path_rate(state, *_SEARCHES[dynamics.family])
    if dynamics.family == POLE_BALANCING:
        return regulated_rate(state, _RUNS * _STEPS)
    return planned_rate(state)


def random_rate(dynamics: Dynamics, odds: tuple[int, ...]) -> float:
    """Reward per step when primitives are drawn in the ratio `odds`."""
    primitives = np.repeat(np.arange(len(odds)), odds)
    return sum(_play_at_random(_load(dynamics, seed), primitives) for seed in range(_RUNS)) / _RUNS


def _load(dynamics: Dynamics, seed: int) -> PolyathlonState:
    return load_task(Task(dynamics, (ANY,), inputs=()), np.random.default_rng(seed))


@kernel
def _play_at_random(state: PolyathlonState, primitives: Ints) -> float:
    total, terminal = 0.0, True
    for _ in range(_STEPS):
        if terminal:
            draw(state)
            reset(state)
        draw(state)
        reward, terminal = advance(state, primitives[int(len(primitives) * state.signals[K])])
        total += reward
    return total / _STEPS
