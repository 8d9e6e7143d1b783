"""The classic task spec parser. Each getter reads its own section. No text is ever evaluated."""

import math
import re
from collections.abc import Callable
from typing import Any

from rlglue_bridge.errors import TaskSpecError, notify
from rlglue_bridge.taskspec import STANDARD_VERSION, bound_text
from rlglue_bridge.taskspec_parser import read_ranges, split_extra

_SECTION = re.compile("(PROBLEMTYPE|DISCOUNTFACTOR|OBSERVATIONS|ACTIONS|REWARDS)")
_PART = re.compile("(INTS|DOUBLES|CHARCOUNT)")
_ABSENT = {"INTS": "(0 0 0)", "DOUBLES": "(0 0 0)", "CHARCOUNT": "0"}


def _by_keyword(keywords: re.Pattern[str], text: str) -> dict[str, str]:
    _, *pieces = keywords.split(" ".join(text.split()))
    return dict(zip(pieces[::2], map(str.strip, pieces[1::2]), strict=True))


def _parts(space: str) -> dict[str, str]:
    return _ABSENT | _by_keyword(_PART, space)


def _completed(space: str) -> str:
    return " ".join(f"{keyword} {text}" for keyword, text in _parts(space).items())


def _pairs(text: str) -> list[list[Any]]:
    def bound(number: float | None) -> float | str:
        return bound_text(number) if number is None or math.isinf(number) else number

    return [[bound(r.low), bound(r.high)] for r in read_ranges(text) for _ in range(r.count)]


def _getter(section: str, read: Callable[[str], Any], part: str = "") -> Callable[[Any], Any]:
    def get(self: "TaskSpecParser") -> Any:
        if self.getVersion() == STANDARD_VERSION:
            try:
                if (text := self._sections.get(section)) is None:
                    raise TaskSpecError(f"the task spec has no {section}")
                return read(_parts(text)[part] if part else text)
            except ValueError as error:
                self.valid, self.last_error = False, str(error)
        self.Validate()
        return ""

    get.__doc__ = f"The {section} {part} of the task spec, or empty text if that cannot be read."
    return get


class TaskSpecParser:
    """`valid` starts False only for a wrong version. A getter that meets a fault clears it."""

    def __init__(self, ts: str | bytes) -> None:
        self.ts = ts.decode(errors="surrogateescape") if isinstance(ts, bytes) else ts
        self.valid = self.getVersion() == STANDARD_VERSION
        self.last_error = "" if self.valid else f"the task spec is not version {STANDARD_VERSION}"
        ranges, extra = split_extra(self.ts)
        self._sections = _by_keyword(_SECTION, ranges) | {"EXTRA": re.sub(" +", " ", extra)}

    def Validate(self) -> bool:
        """`valid`, with a warning if it is False."""
        if not self.valid:
            notify(f"warning: {self.last_error}")
        return self.valid

    def getVersion(self) -> str:
        """The word after VERSION."""
        words = self.ts.split(maxsplit=2)
        return words[1] if words[:1] == ["VERSION"] and words[1:] else ""

    def isSpecial(self, bound: object) -> bool:
        """Whether a bound is one of the three words."""
        return isinstance(bound, str) and bound in ("UNSPEC", "NEGINF", "POSINF")

    getProblemType = _getter("PROBLEMTYPE", str)
    getDiscountFactor = _getter("DISCOUNTFACTOR", float)
    getObservations = _getter("OBSERVATIONS", _completed)
    getIntObservations = _getter("OBSERVATIONS", _pairs, "INTS")
    getDoubleObservations = _getter("OBSERVATIONS", _pairs, "DOUBLES")
    getCharCountObservations = _getter("OBSERVATIONS", int, "CHARCOUNT")
    getActions = _getter("ACTIONS", _completed)
    getIntActions = _getter("ACTIONS", _pairs, "INTS")
    getDoubleActions = _getter("ACTIONS", _pairs, "DOUBLES")
    getCharCountActions = _getter("ACTIONS", int, "CHARCOUNT")
    getReward = _getter("REWARDS", str)
    getRewardRange = _getter("REWARDS", _pairs)
    getExtra = _getter("EXTRA", str)
