"""The three agents, each sized from the task spec."""

import math
from typing import Any, TypeVar

import numpy as np

from polyglue.agents.som.kohonen import kohonen_map
from polyglue.agents.som.learner import NO_FLAG, SomState, end, start, step
from polyglue.agents.som.moments import RunningMoments
from polyglue.agents.som.pending import empty_queue
from polyglue.agents.som.schedule import schedule
from polyglue.agents.som.settings import DoubleSettings, NeighbourhoodSettings, SomSettings
from polyglue.agents.spaces import discrete_actions, input_scaler, require_inputs
from rlglue_bridge.compiled import AgentKernels, CompiledAgent, Floats2, Floats3
from rlglue_bridge.errors import UnsuitableTask
from rlglue_bridge.extra import ignored_flag
from rlglue_bridge.taskspec import TaskSpec

_MAX_DIMENSIONS = 100_000
_MAX_NUMBERS = 50_000_000  # 400 MB
_SWITCHED_OFF: dict[str, Any] = {"input_spread": 0.0, "revisit_cost": 0.0}

SettingsT = TypeVar("SettingsT", bound=SomSettings)


class _MapAgent(CompiledAgent[SettingsT, SomState]):
    """Each agent is the double map with some parts switched off."""

    kernels = AgentKernels(start, step, end)
    renamed_fields = "usual:moments closeness:neighbourhood :extremes"

    def _actions(self, spec: TaskSpec) -> tuple[Floats2, tuple[int, int]]:
        """`SomState.actions`, and the rows and columns of the action map."""
        return discrete_actions(spec), (0, 0)

    def check(self, spec: TaskSpec) -> None:
        require_inputs(spec, _MAX_DIMENSIONS)
        if ignored_flag(spec) is not None and spec.observations.size == 1:
            raise UnsuitableTask("it needs an input beside the flag for ignored actions")
        settings, (actions, action_map) = self.settings, self._actions(spec)
        units, action_units = math.prod(settings.input_map), math.prod(action_map)
        choices = action_units or len(actions)
        numbers = (
            (units + settings.buffer) * spec.observations.size
            + (units + (choices if settings.context_rate else 0)) * choices
            + (action_units + settings.horizon + 1) * spec.actions.size
        )
        if numbers > _MAX_NUMBERS:
            raise UnsuitableTask(
                f"it needs {numbers:,} numbers for its maps, Q and buffer, and the limit is "
                f"{_MAX_NUMBERS:,}; use smaller maps, a smaller buffer or context_rate=0"
            )

    def build(self, spec: TaskSpec, rng: np.random.Generator) -> SomState:
        settings = DoubleSettings(**_SWITCHED_OFF | vars(self.settings))
        flag, (actions, action_map) = ignored_flag(spec), self._actions(spec)
        inputs = spec.observations.size - (flag is not None)
        choices = math.prod(action_map) or len(actions)
        return SomState(
            rng=rng,
            flag=NO_FLAG if flag is None else flag,
            scaler=input_scaler(spec),
            x=np.zeros(inputs),
            inputs=kohonen_map(
                rng.random((*settings.input_map, inputs)),
                rate=schedule(settings.map_rate, settings.map_time),
                width=schedule(settings.map_width, settings.map_time),
            ),
            buffer=np.zeros((settings.buffer, inputs)),
            q=np.zeros((math.prod(settings.input_map), choices)),
            context=np.zeros((choices if settings.context_rate else 0, choices)),
            context_rate=settings.context_rate,
            values=np.zeros(choices),
            pending=empty_queue(settings.horizon, settings.discount, spec.actions.size),
            alpha=schedule(settings.learning_rate, settings.learning_time),
            epsilon=schedule(settings.exploration, settings.exploration_time),
            input_spread=settings.input_spread,
            output_spread=settings.output_spread,
            actions=actions,
            outputs=kohonen_map(
                _lattice(action_map, spec.actions.size, settings.overshoot / 2, rng),
                rate=schedule(settings.action_rate, settings.action_time),
                width=schedule(settings.action_width, settings.action_time),
            ),
            noise=schedule(settings.noise, settings.action_time),
            overshoot=settings.overshoot,
            moments=RunningMoments(),
            revisit_cost=settings.revisit_cost,
        )


def _lattice(shape: tuple[int, int], size: int, margin: float, rng: np.random.Generator) -> Floats3:
    """An action map that starts in order, evenly spread over the first two parts of the action.

    Ordering a random one takes a wide neighbourhood, which drags every unit to the same action.
    """
    rows, columns = shape
    weights = rng.random((rows, columns, size))
    if size == 1 and weights.size > 1:
        return np.linspace(-margin, 1 + margin, weights.size).reshape(weights.shape)
    if rows > 1:
        weights[:, :, 0] = np.linspace(-margin, 1 + margin, rows)[:, None]
    if columns > 1:
        weights[:, :, 1] = np.linspace(-margin, 1 + margin, columns)
    return weights


class Som(_MapAgent[SomSettings]):
    """Smith's Q-learning on a Kohonen map of the inputs, with fixed actions."""

    settings_type = SomSettings


class NeighbourhoodSom(_MapAgent[NeighbourhoodSettings]):
    """Smith's Kohonen-map Q-learning, in which a unit's neighbours share its Q update."""

    settings_type = NeighbourhoodSettings


class DoubleSom(_MapAgent[DoubleSettings]):
    """Smith's double map: a second Kohonen map learns a set of continuous actions."""

    settings_type = DoubleSettings

    def _actions(self, spec: TaskSpec) -> tuple[Floats2, tuple[int, int]]:
        space = spec.actions
        if space.int_count or space.chars or not space.double_count:
            raise UnsuitableTask(
                f"it needs continuous actions, and the task's are {str(space)[:60]!r}"
            )
        if space.size > _MAX_DIMENSIONS:
            raise UnsuitableTask(f"it needs at most {_MAX_DIMENSIONS:,} numbers in an action")
        if not space.is_bounded:
            raise UnsuitableTask("it needs bounds on the actions, and the task spec gives none")
        return np.array(space.bounds()), self.settings.action_map
