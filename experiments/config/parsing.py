"""Counts, seeds and `KEY=VALUE` pairs, as people type and read them."""

import contextlib
import itertools
import json
import math
import os
import re
import string
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from rlglue_bridge.errors import PolyglueError
from rlglue_bridge.settings import convert

MAX_STEPS = 2**31 - 1  # RL_num_steps is a 32-bit int
MAX_CELLS = 1_000_000
_SECONDS = {"": 1, "s": 1, "sec": 1, "seconds": 1, "m": 60, "min": 60, "minutes": 60, "h": 3600}
_PREFIXES = ["", "k", "m", "g", "t"]


def parse_count(name: str, value: object, low: int = 1, high: int = MAX_STEPS) -> int:
    """A whole number written as 200000, 200_000, 200,000 or 2e5."""
    count: int = convert(name, value, int)
    if not low <= count <= high:
        raise PolyglueError(f"{name} must be from {low:,} to {high:,}, not {count:,}")
    return count


def parse_seconds(name: str, value: object) -> float:
    """A time written as 90, 90s, 1.5min or 2h."""
    number, unit = _with_unit(name, value)
    if number <= 0 or unit not in _SECONDS:
        raise PolyglueError(
            f"{name} must be more than 0 seconds, such as 90 or 5min, not {value!r}"
        )
    return number * _SECONDS[unit]


def parse_bytes(name: str, value: object) -> int:
    """A size written as 500MB or 1.5 GiB. Both count in 1024s. A bare number is in bytes."""
    number, unit = _with_unit(name, value)
    prefix = unit.removesuffix("b").removesuffix("i")
    if prefix not in _PREFIXES or (size := number * 1024 ** _PREFIXES.index(prefix)) < 2**20:
        raise PolyglueError(f"{name} must be 1MB or more, such as 500MB or 1GB, not {value!r}")
    return int(size)


def _with_unit(name: str, value: object) -> tuple[float, str]:
    text = str(value).strip().lower()
    number = text.rstrip(string.ascii_lowercase)
    return convert(name, number or text, float), text[len(number) :]


def parse_seed(value: object) -> int:
    """One seed, of up to 18 digits."""
    return parse_count("a seed", value, 0, 10**18 - 1)


def checked_seeds(given: int | str | Iterable[int | str]) -> list[int]:
    """Numbers, or text such as `0-4`, as distinct seeds in order."""
    seeds: set[int] = set()
    for one in given if isinstance(given, Iterable) and not isinstance(given, str) else [given]:
        if isinstance(one, str):
            seeds.update(parse_seeds(one))
        else:
            seeds.add(parse_seed(one))
        if len(seeds) > MAX_CELLS:
            raise PolyglueError(f"a run has at most {MAX_CELLS:,} seeds")
    if not seeds:
        raise PolyglueError("a run needs at least one seed")
    return sorted(seeds)


def parse_seeds(text: str) -> list[int]:
    """`0`, `0-4`, `1,7` or a mixture, in order and without repeats."""
    seeds: list[int] = []
    for part in re.sub(r"\s*[-–]\s*", "-", text).replace(",", " ").split() or [""]:
        match = re.fullmatch(r"(\d{1,18})(?:-(\d{1,18}))?", part)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not span:
            raise PolyglueError(f"seeds must look like 0, 0-4 or 1,7, not {text!r}")
        if len(seeds) + len(span) > MAX_CELLS:
            raise PolyglueError(f"{text!r} is more than {MAX_CELLS:,} seeds")
        seeds += span
    return sorted(set(seeds))


class Text(str):
    """A setting as it was typed, whose type is still to be worked out. A plain str is a string."""


def parse_pair(text: str) -> tuple[str, Text]:
    """The key and the value of `KEY=VALUE`."""
    key, equals, value = text.partition("=")
    if not (equals and key.strip()):
        raise PolyglueError(f"a setting must look like KEY=VALUE, not {text!r}")
    return key.strip(), Text(value.strip())


def interpreted(value: Any) -> Any:
    """Typed text that reads as a number, a truth value or JSON becomes that. The rest is kept."""
    if not isinstance(value, Text):
        return value
    for read in (int, float, lambda text: json.loads(text.lower() if text.isalpha() else text)):
        with contextlib.suppress(ValueError, RecursionError):
            return read(value)
    return str(value)


def plain(key: str, value: Any) -> Any:
    """A setting from Python, as data that a results folder can record."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    elif isinstance(value, os.PathLike):
        value = os.fspath(value)
    try:
        json.dumps(value)
    except (TypeError, ValueError, RecursionError):
        kinds = "numbers, text, truth values, or tuples and dicts of them"
        raise PolyglueError(f"settings must be {kinds}, and {key} is {value!r:.60}") from None
    return value


def expand_sweep(sweep: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    """Every combination of one value for each key."""
    if math.prod(map(len, sweep.values())) > MAX_CELLS:
        raise PolyglueError(f"these settings make more than {MAX_CELLS:,} combinations")
    return [dict(zip(sweep, values, strict=True)) for values in itertools.product(*sweep.values())]
