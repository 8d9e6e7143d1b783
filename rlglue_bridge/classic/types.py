"""The classic value types. Unlike `Value`'s, their constructors take sizes."""

import copy
from typing import Any, Self

from rlglue_bridge.values import Value


class _AnyReceivedValue(type):
    def __instancecheck__(cls, instance: object) -> bool:
        """What comes from the wire is a plain Value, and passes for either kind."""
        is_classic = cls.__module__ == __name__
        return (is_classic and type(instance) is Value) or super().__instancecheck__(instance)


class RL_Abstract_Type(Value, metaclass=_AnyReceivedValue):
    """A value of so many zeros and empty characters."""

    def __init__(
        self, numInts: int | None = None, numDoubles: int | None = None, numChars: int | None = None
    ) -> None:
        self.intArray = [0] * (numInts or 0)
        self.doubleArray = [0.0] * (numDoubles or 0)
        self.charArray = [""] * (numChars or 0)

    @classmethod
    def fromAbstractType(cls, theAbstractType: Value) -> Self:
        """A deep copy, as this class."""
        value = cls()
        for part in ("intArray", "doubleArray", "charArray"):
            setattr(value, part, copy.deepcopy(getattr(theAbstractType, part)))
        return value


class Observation(RL_Abstract_Type):
    """What the agent sees."""


class Action(RL_Abstract_Type):
    """What the agent does."""


class Observation_action:
    """What `RL_start` returns."""

    def __init__(self, theObservation: Any = None, theAction: Any = None) -> None:
        self.o = Observation() if theObservation is None else theObservation
        self.a = Action() if theAction is None else theAction


class Reward_observation_terminal:
    """What `env_step` returns."""

    def __init__(
        self, reward: Any = None, theObservation: Any = None, terminal: Any = None
    ) -> None:
        self.r = 0.0 if reward is None else reward
        self.o = Observation() if theObservation is None else theObservation
        self.terminal = False if terminal is None else terminal


class Reward_observation_action_terminal(Reward_observation_terminal):
    """What `RL_step` returns."""

    def __init__(
        self,
        reward: Any = None,
        theObservation: Any = None,
        theAction: Any = None,
        terminal: Any = None,
    ) -> None:
        super().__init__(reward, theObservation, terminal)
        self.a = Action() if theAction is None else theAction
