"""`knn-td`: Martín H.'s kNN-TD(λ) (see learner.py), with defaults of ours that follow the task."""

import math
from dataclasses import dataclass

import numpy as np

from polyglue.agents.knn.learner import KnnAgent, KnnSettings, Plan, count_points, end, start, step
from polyglue.agents.spaces import TRIMMED, discrete_actions
from rlglue_bridge.compiled import AgentKernels
from rlglue_bridge.settings import setting
from rlglue_bridge.taskspec import Space, TaskSpec

_MOST_POINTS = 100_000  # unless more are asked for
_MOST_NUMBERS = 10_000_000  # coordinates and values together
_ALPHA_PER_NEIGHBOUR = 0.3
_ENDLESS_GAMMA = 0.99  # undiscounted values grow without limit if no episode ends


@dataclass(frozen=True)
class KnnTdSettings(KnnSettings):
    """The settings of `knn-td`."""

    gamma: float | None = setting(
        None, "discount γ; auto is the task's, or 0.99 if it is continuing and undiscounted", 0, 1
    )
    trace_decay: float = setting(0.6, "λ", 0, 1)
    epsilon: float = setting(0.05, "the chance of a random action, at first", 0, 1)
    epsilon_decay: float = setting(0.999, "multiplies ε after each episode", 0, 1)
    initial_value: float | None = setting(
        None,
        "every Q, at first; auto is the largest reward, at least 0, or 1 if unknown",
        -1e12,
        1e12,
    )


class KnnTd(KnnAgent[KnnTdSettings]):
    """kNN-TD(λ): action values averaged over the nearest of many fixed points."""

    settings_type = KnnTdSettings
    kernels = AgentKernels(start, step, end)
    trimmed = TRIMMED

    def plan(self, spec: TaskSpec) -> Plan:
        settings, inputs = self.settings, spec.observations.size
        layout: int | tuple[int, ...]
        k = min(2 ** (inputs + 1), 32)
        if settings.grid:
            layout, k = (settings.grid,) * inputs, min(2**inputs, 32)
        elif settings.points:
            layout = settings.points
        elif shape := _point_per_state(spec.observations):
            layout, k = shape, 1
        else:
            width = inputs + len(discrete_actions(spec))
            layout = min(64 * 3**inputs, _MOST_POINTS, _MOST_NUMBERS // width)
        k = settings.k or min(k, max(count_points(layout) // 4, 1))
        gamma = settings.gamma
        if gamma is None:
            gamma = 1.0 if spec.discount is None else min(max(spec.discount, 0.0), 1.0)
            if gamma == 1 and spec.problem_type == "continuing":
                gamma = _ENDLESS_GAMMA
        value = settings.initial_value
        if value is None:
            best = spec.rewards.limits[1]
            value = max(best, 0.0) if best < 1e12 else 1.0  # optimism makes it try each action
        return Plan(
            layout=layout,
            k=k,
            alpha=_ALPHA_PER_NEIGHBOUR * k if settings.alpha is None else settings.alpha,
            gamma=gamma,
            trace_decay=settings.trace_decay,
            epsilon=settings.epsilon,
            epsilon_decay=settings.epsilon_decay,
            initial_value=value,
        )


def _point_per_state(space: Space) -> tuple[int, ...]:
    """The shape of a grid with a point on every state, if the inputs are ints of few values."""
    low, high = space.bounds()
    if space.double_count or not np.log(high - low + 1).sum() <= math.log(_MOST_POINTS):
        return ()
    return tuple(int(size) for size in high - low + 1)
