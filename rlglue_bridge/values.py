"""Observations, actions and the records that carry them, with the classic attribute names."""

from typing import Any

MAX_COUNT = 4_000_000  # ints, doubles or chars in one value or space; the C core allows 1,000,000


class Value:
    """An observation or action: ints, doubles and one-character strings.

    Any sequence will do for each part. Numbers that come from polyglue are in fresh NumPy
    arrays, and empty parts are `[]`, as with the classic codec.
    """

    def __init__(self, ints: Any = None, doubles: Any = None, chars: Any = None) -> None:
        self.intArray: Any = [] if ints is None else ints
        self.doubleArray: Any = [] if doubles is None else doubles
        self.charArray: Any = [] if chars is None else chars

    def sameAs(self, other: "Value") -> bool:
        """Whether all three parts are equal."""
        return (
            list(self.intArray) == list(other.intArray)
            and list(self.doubleArray) == list(other.doubleArray)
            and list(self.charArray) == list(other.charArray)
        )

    def __repr__(self) -> str:
        parts = f"ints={self.intArray}, doubles={self.doubleArray}, chars={self.charArray}"
        return f"{type(self).__name__}({parts})"


Observation = Value
Action = Value


class Transition:
    """What `env_step` returns: the reward `r`, the observation `o` and the `terminal` flag."""

    __slots__ = ("o", "r", "terminal")

    def __init__(self, reward: float, observation: Value, terminal: bool) -> None:
        self.r = reward
        self.o = observation
        self.terminal = terminal
