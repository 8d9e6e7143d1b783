"""The values that a search may give each setting, as people type them."""

import inspect
import json
import math
import re
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from polyglue.experiments.cells import Entrant, Kind
from polyglue.experiments.config.loading import Keywords, find_class, keywords_of
from polyglue.experiments.config.parsing import Text, interpreted, parse_pair, plain
from rlglue_bridge.errors import PolyglueError

RANGE_FORMS = "LOW:HIGH, LOW:HIGH:log or A,B,C"


class Range(NamedTuple):
    """An interval with both of its ends, or a list of `choices`."""

    low: float = 0
    high: float = 0
    log: bool = False
    choices: tuple[Any, ...] = ()

    @property
    def is_whole(self) -> bool:
        """Whether it is an interval of whole numbers."""
        return isinstance(self.low, int) and isinstance(self.high, int)

    def __str__(self) -> str:
        if self.choices:
            return json.dumps(self.choices, separators=(",", ":"))[1:-1]
        return f"{self.low}:{self.high}{':log' * self.log}"


def read_ranges(given: Mapping[str, Any] | Sequence[str] | None) -> dict[str, Range]:
    """From a dict of tuples, lists or text, or from `KEY=RANGE` words."""
    if isinstance(given, Mapping):
        pairs = [(str(key), value) for key, value in given.items()]
    else:
        words = given if isinstance(given, list | tuple) else [given] * (given is not None)
        pairs = [parse_pair(str(word)) for word in words]
    if not pairs:
        raise PolyglueError("tuning needs a range, such as --range step_size=0.01:1:log")
    if len(ranges := {key: _range(key, value) for key, value in pairs}) < len(pairs):
        raise PolyglueError("a setting was given two ranges")
    return ranges


def _range(key: str, given: Any) -> Range:
    if isinstance(text := given, str):
        is_list = "," in text and ":" not in text
        # A comma inside brackets belongs to one choice, such as a list of layer sizes.
        words = re.split(r",(?![^\[(]*[\])])" if is_list else r":|\.\.", text)
        parts = [interpreted(Text(word.strip())) for word in words]
        given = parts if is_list else tuple(parts)
    if isinstance(given, list | range | np.ndarray) and len(given) > 1:
        return Range(choices=tuple(json.loads(json.dumps([plain(key, one) for one in given]))))
    if isinstance(given, tuple) and [str(word).lower() for word in given[2:]] in ([], ["log"]):
        ends = [plain(key, end) for end in given[:2]]
        if len(ends) == 2 and all(isinstance(end, Real) and math.isfinite(end) for end in ends):
            if not ends[0] < ends[1] or (given[2:] and ends[0] <= 0):
                order = "0 < LOW < HIGH" if given[2:] else "LOW < HIGH"
                raise PolyglueError(f"the range of {key} needs {order}, and is {text!r}")
            return Range(*ends, log=bool(given[2:]))  # type: ignore[misc]
    forms = RANGE_FORMS if isinstance(text, str) else '(low, high), (low, high, "log") or [a, b]'
    raise PolyglueError(f"the range of {key} must look like {forms}, not {text!r:.60}")


def real_settings(agent: Entrant) -> tuple[Keywords, set[str]]:
    """In a worker: the agent's settings, and those whose type or default is a float."""
    if agent.target.kind is Kind.COMMAND:
        return Keywords(), set()
    cls = find_class(agent.target)
    parameters = inspect.signature(getattr(cls, "settings_type", cls)).parameters.values()
    reals = (p for p in parameters if isinstance(p.default, float) or "float" in str(p.annotation))
    return keywords_of(cls), {parameter.name for parameter in reals}


def fitted(ranges: dict[str, Range], keywords: Keywords, reals: set[str]) -> dict[str, Range]:
    """The ranges under the agent's names. `0:1` is a real interval where the setting is real."""
    if len(matched := keywords.match(ranges)) < len(ranges):
        raise PolyglueError("a setting was given two ranges")
    for name in matched.keys() & reals:
        matched[name] = matched[name]._replace(low=float(matched[name].low))
    return keywords.recorded(matched)
