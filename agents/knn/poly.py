"""`poly`: the PolyAgent, José Antonio Martín H.'s entry in the 2009 Polyathlon.

It is kNN-TD(λ) (see learner.py) with optimistic values and three habits:

- a reward of exactly 0 counts as 1, except at the end of an episode;
- ε shrinks by 1% with each episode;
- a first episode of at most two steps marks a bandit: every Q becomes 10, and λ becomes 0.

Source: his talk "Approaches for the RL Competition 2009". Departure: its listing, as indented,
learns from a final reward only in episodes of at most two steps. We learn from every one, as the
talk's pseudo-code does.
"""

from dataclasses import dataclass
from typing import Literal

from polyglue.agents.knn.learner import (
    KnnAgent,
    KnnSettings,
    KnnState,
    Plan,
    count_points,
    end,
    start,
    step,
)
from polyglue.agents.knn.table import fill
from rlglue_bridge.compiled import AgentKernels, Floats, kernel
from rlglue_bridge.settings import setting
from rlglue_bridge.taskspec import TaskSpec

_PRESETS = {  # random points, grid points per input, k
    "500k": (500_000, 0, 64),
    "75k": (75_000, 0, 64),
    "50k": (50_000, 0, 64),
    "grid11": (0, 11, 64),
    "grid21": (0, 21, 81),
}
_ALPHA_PER_NEIGHBOUR = 50 / 64
_BANDIT_STEPS, _BANDIT_VALUE = 2, 10.0


@dataclass(frozen=True)
class PolySettings(KnnSettings):
    """The settings of `poly`."""

    preset: Literal["500k", "75k", "50k", "grid11", "grid21"] = setting(
        "500k", "the published points and k: 500k is the 2009 entry, grid21 the 4-input one of 2008"
    )
    gamma: float = setting(1.0, "discount γ", 0, 1)
    trace_decay: float = setting(0.95, "λ", 0, 1)
    epsilon: float = setting(0.01, "the chance of a random action, at first", 0, 1)
    epsilon_decay: float = setting(0.99, "multiplies ε after each episode", 0, 1)
    initial_value: float = setting(1.0, "every Q, at first", -1e12, 1e12)


@kernel
def _step(state: KnnState, reward: float, observation: Floats, action: Floats) -> None:
    step(state, 1.0 if reward == 0 else reward, observation, action)


@kernel
def _end(state: KnnState, reward: float) -> None:
    if not state.frozen and state.episodes == 1 and state.transitions + 1 <= _BANDIT_STEPS:
        fill(state.table, _BANDIT_VALUE)
        state.trace_decay, state.largest = 0.0, max(state.largest, _BANDIT_VALUE)
    end(state, reward)


class PolyAgent(KnnAgent[PolySettings]):
    """The 2009 PolyAgent: kNN-TD(λ) with bandit detection and shaping of zero rewards."""

    settings_type = PolySettings
    kernels = AgentKernels(start, _step, _end)

    def plan(self, spec: TaskSpec) -> Plan:
        settings = self.settings
        points, grid, k = _PRESETS[settings.preset]
        if settings.points or settings.grid:
            points, grid = settings.points or 0, settings.grid or 0
        layout = points or (grid,) * spec.observations.size
        k = settings.k or min(k, count_points(layout))
        return Plan(
            layout=layout,
            k=k,
            alpha=_ALPHA_PER_NEIGHBOUR * k if settings.alpha is None else settings.alpha,
            gamma=settings.gamma,
            trace_decay=settings.trace_decay,
            epsilon=settings.epsilon,
            epsilon_decay=settings.epsilon_decay,
            initial_value=settings.initial_value,
        )
