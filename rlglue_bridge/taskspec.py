"""RL-Glue task specs as data. `str(spec)` writes text that all three original parsers read."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

STANDARD_VERSION = "RL-Glue-3.0"


@dataclass(frozen=True)
class Range:
    """`count` consecutive dimensions with the same inclusive bounds. None stands for UNSPEC."""

    low: float | None = None
    high: float | None = None
    count: int = 1

    @property
    def limits(self) -> tuple[float, float]:
        """The bounds, with an unknown one taken as infinite."""
        return (
            -math.inf if self.low is None else self.low,
            math.inf if self.high is None else self.high,
        )


@dataclass(frozen=True)
class Space:
    """The shape and bounds of observations or actions."""

    ints: tuple[Range, ...] = ()
    doubles: tuple[Range, ...] = ()
    chars: int = 0

    @cached_property
    def int_count(self) -> int:
        """How many ints a value holds."""
        return sum(part.count for part in self.ints)

    @cached_property
    def double_count(self) -> int:
        """How many doubles a value holds."""
        return sum(part.count for part in self.doubles)

    @property
    def size(self) -> int:
        """How many numbers a value holds."""
        return self.int_count + self.double_count

    def bounds(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Lows and highs of shape (size,), ints first. Unknown bounds are infinite."""
        ranges = self.ints + self.doubles
        limits = np.array([part.limits for part in ranges], dtype=np.float64).reshape(-1, 2)
        counts = [part.count for part in ranges]
        return np.repeat(limits[:, 0], counts), np.repeat(limits[:, 1], counts)

    def finite_bounds(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """`bounds`, with the largest floats for the infinite ones: no infinity lies within them."""
        low, high = self.bounds()
        return np.nan_to_num(low), np.nan_to_num(high)

    @property
    def is_bounded(self) -> bool:
        """Whether every number has a finite low and high."""
        return bool(np.isfinite(self.bounds()).all())

    def __str__(self) -> str:
        words: list[str] = []
        if self.ints:
            words += ["INTS", *_ranges_text(self.ints, whole=True)]
        if self.doubles:
            words += ["DOUBLES", *_ranges_text(self.doubles, whole=False)]
        if self.chars:
            words += ["CHARCOUNT", str(self.chars)]
        return " ".join(words)


@dataclass(frozen=True)
class TaskSpec:
    """What an environment tells an agent about the task."""

    observations: Space
    actions: Space
    rewards: Range = Range()
    discount: float | None = 1.0  # the RL-Glue 2 form has none
    problem_type: str = "episodic"
    extra: str = ""
    version: str = STANDARD_VERSION

    def __str__(self) -> str:
        discount = bound_text(1.0 if self.discount is None else self.discount)
        return (
            f"VERSION {STANDARD_VERSION} PROBLEMTYPE {self.problem_type} DISCOUNTFACTOR {discount}"
            f" OBSERVATIONS {self.observations} ACTIONS {self.actions}"
            f" REWARDS ({bound_text(self.rewards.low)} {bound_text(self.rewards.high)})"
            f" EXTRA {self.extra}"
        )


def bound_text(bound: float | None, whole: bool = False) -> str:
    """A bound as task specs write it."""
    if bound is None:
        return "UNSPEC"
    if math.isinf(bound):
        return "POSINF" if bound > 0 else "NEGINF"
    return str(int(bound)) if whole else np.format_float_positional(float(bound), trim="0")


def _ranges_text(ranges: Iterable[Range], whole: bool) -> Iterable[str]:
    for part in ranges:
        bounds = f"{bound_text(part.low, whole)} {bound_text(part.high, whole)}"
        if part.count > 1 and math.isfinite(part.limits[0]):
            yield f"({part.count} {bounds})"
        else:  # the C parser misreads a count before a special word
            yield from [f"({bounds})"] * part.count
