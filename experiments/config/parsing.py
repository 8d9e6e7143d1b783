"""Counts, seeds and `KEY=VALUE` pairs, as people type and read them."""

import re

from rlglue_bridge.errors import PolyglueError
from rlglue_bridge.settings import convert, setting_name

MAX_STEPS = 2**31 - 1  # RL_num_steps is a 32-bit int
MAX_CELLS = 1_000_000
DEFAULT_TIMEOUT = 60.0  # seconds for one call to an entrant


def parse_count(name: str, value: object, low: int = 1, high: int = MAX_STEPS) -> int:
    """A whole number written as 200000, 200_000, 200,000 or 2e5."""
    count: int = convert(name, value, int)
    if not low <= count <= high:
        raise PolyglueError(f"{name} must be from {low:,} to {high:,}, not {count:,}")
    return count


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


def parse_pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (equals and key.strip()):
        raise PolyglueError(f"a setting must look like KEY=VALUE, not {text!r}")
    return setting_name(key), value.strip()
