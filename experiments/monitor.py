"""Stands between the core and an environment: checks actions, and draws the learning curve."""

import math
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

from polyglue.experiments.activity import CALL, STEPS, Activity, Call
from polyglue.experiments.episodes import curve_edges
from rlglue_bridge import Action, Environment, Observation, Space, Transition, parse_task_spec
from rlglue_bridge.errors import IllegalAction, IllegalObservation, TaskSpecError
from rlglue_bridge.interfaces import EnvironmentWrapper

_ARRAY = np.ndarray
# Plain ints, since each step writes them.
_ENV_START, _ENV_STEP = int(Call.env_start), int(Call.env_step)
_AGENT_START, _AGENT_STEP, _AGENT_END = map(
    int, (Call.agent_start, Call.agent_step, Call.agent_end)
)


def illegal_action(numbers: Iterable[Any], lows: Iterable[Any], highs: Iterable[Any]) -> Exception:
    """The error that names the first part of an action to break its rules."""
    for part, (number, low, high) in enumerate(zip(numbers, lows, highs, strict=True)):
        if not isinstance(number, Real | np.bool_):
            return IllegalAction(f"part {part} of the action is {number!r}, which is not a number")
        if not low <= number <= high:
            return IllegalAction(
                f"part {part} of the action is {number:.9g}, outside its range [{low:g}, {high:g}]"
            )
    return IllegalAction(f"the action's ints must be whole numbers: {list(numbers)[:8]}")


class ActionRules:
    """The shape and the ranges that a task spec allows."""

    def __init__(self, space: Space) -> None:
        self._shape = (space.int_count, space.double_count, space.chars)
        self._lows, self._highs = (bound.tolist() for bound in space.finite_bounds())
        ranges = list(zip(range(space.size), self._lows, self._highs, strict=True))
        self._int_ranges = ranges[: space.int_count]
        self._double_ranges = [
            (part - space.int_count, low, high) for part, low, high in ranges[space.int_count :]
        ]

    def check(self, action: Action) -> None:
        """Raise IllegalAction unless the action keeps the rules."""
        try:
            ints, doubles = action.intArray, action.doubleArray
            shape = (len(ints), len(doubles), len(action.charArray))
        except (AttributeError, TypeError):
            raise IllegalAction(f"{action!r:.80} is not an Action of three sequences") from None
        if shape != self._shape:
            raise IllegalAction(
                "the action has {} ints, {} doubles and {} chars, but the task spec declares "
                "{}, {} and {}".format(*shape, *self._shape)
            )
        try:
            for part, low, high in self._int_ranges:
                number = ints.item(part) if type(ints) is _ARRAY else ints[part]
                if not low <= number <= high or number % 1:
                    raise ValueError
            for part, low, high in self._double_ranges:
                if not low <= float(doubles[part]) <= high:
                    raise ValueError
        except (ValueError, TypeError, OverflowError):
            raise illegal_action([*ints, *doubles], self._lows, self._highs) from None


def rules_of(task_spec: str) -> ActionRules | None:
    """None for a task spec that cannot be read: any text is legal on the wire."""
    try:
        return ActionRules(parse_task_spec(task_spec).actions)
    except TaskSpecError:
        return None


class Monitor(EnvironmentWrapper):
    """Each call to the environment is followed by one to the agent, so it knows who is at work."""

    def __init__(self, environment: Environment, steps: int, activity: Activity) -> None:
        super().__init__(environment)
        self._slots = activity.slots
        self._edges: list[int] = curve_edges(steps).tolist()
        self._bin = 0
        self._rules: ActionRules | None = None
        self.curve = [0.0] * len(self._edges)
        self.spent = 0  # as RL-Glue counts steps

    def env_init(self) -> str:
        self._slots[CALL] = Call.env_init
        task_spec = self.environment.env_init() or ""
        self._rules = rules_of(task_spec)
        self._slots[CALL] = Call.agent_init
        return task_spec

    def env_start(self) -> Observation:
        slots = self._slots
        slots[CALL] = _ENV_START
        slots[STEPS] = self.spent = self.spent + 1
        observation = self.environment.env_start()
        slots[CALL] = _AGENT_START
        return observation

    def env_step(self, action: Action) -> Transition:
        slots = self._slots
        if self._rules:
            self._rules.check(action)
        slots[CALL] = _ENV_STEP
        transition = self.environment.env_step(action)
        try:
            # float(), so that a float32 reward is summed alike on both transports.
            reward = transition.r = float(transition.r)
        except (AttributeError, TypeError, ValueError):
            problem = f"env_step returned {transition!r:.80}, not a Transition with a reward"
            raise IllegalObservation(problem) from None
        if not math.isfinite(reward):
            raise IllegalObservation(f"the environment sent the reward {reward}")
        while self.spent > self._edges[self._bin]:
            self._bin += 1
        self.curve[self._bin] += reward
        if transition.terminal:
            slots[CALL] = _AGENT_END
        else:
            slots[CALL] = _AGENT_STEP
            slots[STEPS] = self.spent = self.spent + 1
        return transition

    def env_cleanup(self) -> None:
        self._slots[CALL] = Call.env_cleanup
        self.environment.env_cleanup()
        self._slots[CALL] = Call.agent_cleanup
