"""Stands between the core and an environment: checks actions, and draws the learning curve."""

import math
from collections.abc import Callable, Iterable
from numbers import Real
from time import perf_counter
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

    def check(self, action: Action) -> Action:
        """Raise IllegalAction unless the action keeps the rules. Returns it, less any spare parts.

        A spare part is of a kind that the task has none of, as the 2009 Tetris sample's double is.
        """
        try:
            ints, doubles, chars = action.intArray, action.doubleArray, action.charArray
            shape = (len(ints), len(doubles), len(chars))
        except (AttributeError, TypeError):
            raise IllegalAction(f"{action!r:.80} is not an Action of three sequences") from None
        if shape != self._shape:
            if any(
                wanted not in (0, sent) for sent, wanted in zip(shape, self._shape, strict=True)
            ):
                raise IllegalAction(
                    "the action has {} ints, {} doubles and {} chars, but the task spec declares "
                    "{}, {} and {}".format(*shape, *self._shape)
                )
            parts = zip((ints, doubles, chars), self._shape, strict=True)
            action = Action(*(part if wanted else [] for part, wanted in parts))
        try:
            for part, low, high in self._int_ranges:
                number = ints.item(part) if type(ints) is _ARRAY else ints[part]
                if (
                    not low <= number <= high
                    or number % 1
                    or (type(number) is _ARRAY and number.ndim)
                ):
                    raise ValueError
            for part, low, high in self._double_ranges:
                if not low <= float(doubles[part]) <= high:
                    raise ValueError
        except (ValueError, TypeError, OverflowError):
            raise illegal_action([*ints, *doubles], self._lows, self._highs) from None
        return action


def rules_of(task_spec: str) -> ActionRules | None:
    """None for a task spec that cannot be read: any text is legal on the wire."""
    try:
        return ActionRules(parse_task_spec(task_spec).actions)
    except TaskSpecError:
        return None


def _not_an_observation(given: object) -> IllegalObservation:
    return IllegalObservation(f"the environment sent {given!r:.80}, which is not an Observation")


class Monitor(EnvironmentWrapper):
    """Each call to the environment is followed by one to the agent, so it knows who is at work."""

    def __init__(
        self,
        environment: Environment,
        steps: int,
        activity: Activity,
        on_bin: Callable[[], object] | None = None,
    ) -> None:
        """`on_bin` is called as each bin of the curve is completed."""
        super().__init__(environment)
        self._slots = activity.slots
        self._edges: list[float] = [*curve_edges(steps).tolist(), math.inf]
        self._bin, self._on_bin = 0, on_bin
        self._rules: ActionRules | None = None
        self.curve = [0.0] * len(self._edges)  # the last entry is for steps past the budget
        self.seconds = 0.0  # spent in the environment
        self.spent = 0  # as RL-Glue counts steps

    def env_init(self) -> str:
        self._slots[CALL] = Call.env_init
        start = perf_counter()
        task_spec = self.environment.env_init() or ""
        self.seconds += perf_counter() - start
        self._rules = rules_of(task_spec)
        self._slots[CALL] = Call.agent_init
        return task_spec

    def env_start(self) -> Observation:
        slots = self._slots
        slots[CALL] = _ENV_START
        slots[STEPS] = self.spent = self.spent + 1
        start = perf_counter()
        observation = self.environment.env_start()
        self.seconds += perf_counter() - start
        if not hasattr(observation, "intArray"):
            raise _not_an_observation(observation)
        slots[CALL] = _AGENT_START
        return observation

    def env_step(self, action: Action) -> Transition:
        slots = self._slots
        if self._rules:
            action = self._rules.check(action)
        slots[CALL] = _ENV_STEP
        start = perf_counter()
        transition = self.environment.env_step(action)
        self.seconds += perf_counter() - start
        try:
            # float(), so that a float32 reward is summed alike on both transports.
            reward = transition.r = float(transition.r)
        except (AttributeError, TypeError, ValueError):
            problem = f"env_step returned {transition!r:.80}, not a Transition with a reward"
            raise IllegalObservation(problem) from None
        if not math.isfinite(reward):
            raise IllegalObservation(f"the environment sent the reward {reward}")
        if self.spent > self._edges[self._bin]:
            self.close_bins(self.spent)
        self.curve[self._bin] += reward
        if transition.terminal:
            slots[CALL] = _AGENT_END
        elif not hasattr(transition.o, "intArray"):
            raise _not_an_observation(transition.o)
        else:
            slots[CALL] = _AGENT_STEP
            slots[STEPS] = self.spent = self.spent + 1
        return transition

    def close_bins(self, step: int) -> None:
        """Move on to the bin that holds this step."""
        while step > self._edges[self._bin]:
            self._bin += 1
            if self._on_bin:
                self._slots[CALL] = Call.agent_message
                self._on_bin()

    def env_cleanup(self) -> None:
        self._slots[CALL] = Call.env_cleanup
        self.environment.env_cleanup()
        self._slots[CALL] = Call.agent_cleanup
