"""`khepera-rule`: the handcrafted strategy that Smith's learners are compared with.

    left = S1 + S3/2 + S5/4        right = S2 + S4/2 + S6/4
    spin right if left > right, and otherwise spin left

Source: lecture 20 of the University of Edinburgh's reinforcement learning course, 2007.
Departure: taken literally the rule turns to and fro in a corner, so by default it holds its first
turn until the way is clear. `hold=false` gives the literal rule.
"""

from dataclasses import dataclass

import numpy as np

from polyglue.agents.spaces import write_action
from polyglue.agents.uniform import ignore_end
from rlglue_bridge.compiled import AgentKernels, AgentState, CompiledAgent, Floats, Floats2, kernel
from rlglue_bridge.errors import UnsuitableTask
from rlglue_bridge.extra import ignored_flag
from rlglue_bridge.settings import Settings, setting
from rlglue_bridge.taskspec import TaskSpec

_UNDECIDED, _LEFT, _RIGHT = -1, 0, 1


@dataclass(frozen=True)
class RuleSettings(Settings):
    """The settings of `khepera-rule`."""

    hold: bool = setting(True, "keep the first turn until the way is clear; false is literal")


class RuleState(AgentState):
    """The two turns, and the one that is being held."""

    hold: bool
    spins: Floats2  # the actions that spin left and right
    held: int = _UNDECIDED


@kernel
def _start(state: RuleState, observation: Floats, action: Floats) -> None:
    state.held = _UNDECIDED
    _step(state, 0.0, observation, action)


@kernel
def _step(state: RuleState, reward: float, observation: Floats, action: Floats) -> None:
    turn = state.held
    if turn == _UNDECIDED:
        left = observation[1] + observation[3] / 2 + observation[5] / 4
        right = observation[2] + observation[4] / 2 + observation[6] / 4
        turn = _RIGHT if left > right else _LEFT
    clear = observation[0] != 0
    state.held = turn if state.hold and not clear else _UNDECIDED
    write_action(state.spins, turn, action)


def _spins(spec: TaskSpec) -> list[list[float]] | None:
    low, high = (bound.tolist() for bound in spec.actions.bounds())
    if spec.actions.int_count == 1 and (low, high) == ([0], [2]):
        return [[0], [2]]
    if spec.actions.int_count == 0 and (low, high) == ([0, 0], [1, 1]):
        return [[0, 1], [1, 0]]
    return None


class KheperaRule(CompiledAgent[RuleSettings, RuleState]):
    """The handcrafted Khepera strategy: spin away from the side that sees more."""

    settings_type = RuleSettings
    kernels = AgentKernels(_start, _step, ignore_end)

    def check(self, spec: TaskSpec) -> None:
        shape = (spec.observations.int_count, spec.observations.double_count)
        if shape != (1, 6) or ignored_flag(spec) is None or spec.actions.chars or not _spins(spec):
            raise UnsuitableTask("it needs a Khepera's six sensors, reflex flag and wheels")

    def build(self, spec: TaskSpec, rng: np.random.Generator) -> RuleState:
        spins = np.array(_spins(spec), dtype=np.float64)
        return RuleState(rng=rng, hold=self.settings.hold, spins=spins)
