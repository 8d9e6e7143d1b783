"""Stands between the core and an environment: checks actions, and draws the learning curve."""

import math
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

from polyglue.experiments.episodes import curve_edges
from rlglue_bridge import Action, Environment, Observation, Space, Transition, parse_task_spec
from rlglue_bridge.errors import IllegalAction, IllegalObservation, TaskSpecError

_ARRAY = np.ndarray


def illegal_action(numbers: Iterable[Any], lows: Iterable[Any], highs: Iterable[Any]) -> Exception:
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
        # Finite, so that infinite actions fail.
        self._lows, self._highs = np.nan_to_num(space.bounds()).tolist()
        ranges = list(zip(range(space.size), self._lows, self._highs, strict=True))
        self._int_ranges = ranges[: space.int_count]
        self._double_ranges = [
            (part - space.int_count, low, high) for part, low, high in ranges[space.int_count :]
        ]

    def check(self, action: Action) -> None:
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
    try:
        return ActionRules(parse_task_spec(task_spec).actions)
    except TaskSpecError:  # any text is legal on the wire; it just sets no rules
        return None


class Referee(Environment):
    """An environment that passes each call on. `spent` follows RL-Glue's step counter."""

    def __init__(self, environment: Environment, steps: int) -> None:
        self._environment = environment
        self._edges: list[int] = curve_edges(steps).tolist()
        self._bin = 0
        self._rules: ActionRules | None = None
        self.curve = [0.0] * len(self._edges)
        self.spent = 0

    def env_init(self) -> str:
        task_spec = self._environment.env_init() or ""
        self._rules = rules_of(task_spec)
        return task_spec

    def env_start(self) -> Observation:
        self.spent += 1
        return self._environment.env_start()

    def env_step(self, action: Action) -> Transition:
        if self._rules:
            self._rules.check(action)
        transition = self._environment.env_step(action)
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
        if not transition.terminal:
            self.spent += 1
        return transition

    def env_cleanup(self) -> None:
        self._environment.env_cleanup()

    def env_message(self, message: str) -> str | None:
        return self._environment.env_message(message)
