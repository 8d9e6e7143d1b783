"""Reads task specs: version 3.0, left to right, and the RL-Glue 2 form."""

import math
import re

from rlglue_bridge.errors import TaskSpecError
from rlglue_bridge.taskspec import STANDARD_VERSION, Range, Space, TaskSpec
from rlglue_bridge.values import MAX_COUNT

MAX_TASK_SPEC_CHARS = 2**24
_TOKEN = re.compile(r"\s*+([()]|[^\s()]+)?")
_REAL = re.compile(r"[-+]?(\d++\.?\d*+|\.\d++)([eE][-+]?\d++)?", re.ASCII)
_WHOLE = re.compile(r"[-+]?\d{1,19}(\.0*+)?", re.ASCII)
_LEGACY = re.compile(r"\s*+(\d[\d.]*+):([ec]):([^:]*+):([^:]*+)(?::([^:]*+))?")
_SPECIAL = {"UNSPEC": None, "NEGINF": -math.inf, "POSINF": math.inf}


class CustomTaskSpec(TaskSpecError):
    """A task spec with a version of its own. Only that version can be read."""

    def __init__(self, version: str) -> None:
        super().__init__(f"the task spec has the custom version {version[:40]!r}")
        self.version = version


def parse_task_spec(text: str) -> TaskSpec:
    """Parse `text`, or raise TaskSpecError with what was expected and what was found."""
    if len(text) > MAX_TASK_SPEC_CHARS:
        raise TaskSpecError(f"the task spec is longer than {MAX_TASK_SPEC_CHARS:,} characters")
    if legacy := _LEGACY.fullmatch(text):
        return _parse_legacy(legacy)
    tokens = _Tokens(text)
    tokens.expect("VERSION")
    if (version := tokens.take()) != STANDARD_VERSION:
        raise CustomTaskSpec(version) if version else _wrong("a version", version)
    tokens.expect("PROBLEMTYPE")
    problem_type = tokens.take()
    tokens.expect("DISCOUNTFACTOR")
    word = tokens.take()
    if not (_REAL.fullmatch(word) and 0 <= float(word) <= 1):
        raise _wrong("a discount from 0 to 1", word)
    tokens.expect("OBSERVATIONS")
    observations = _space(tokens)
    tokens.expect("ACTIONS")
    actions = _space(tokens)
    tokens.expect("REWARDS")
    rewards = _ranges(tokens, whole=False)
    if len(rewards) != 1 or rewards[0].count != 1:
        raise TaskSpecError("the task spec needs exactly one range after REWARDS")
    if tokens.next not in ("EXTRA", ""):
        raise _wrong("EXTRA", tokens.next)
    return TaskSpec(observations, actions, rewards[0], float(word), problem_type, tokens.rest())


class _Tokens:
    """A cursor with one token of look-ahead. `next` is empty at the end of the text."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._matches = _TOKEN.finditer(text)
        self._end = 0
        self.next = ""
        self.take()

    def take(self) -> str:
        token, match = self.next, next(self._matches, None)
        if match:
            self.next, self._end = match[1] or "", match.end()
        return token

    def accept(self, word: str) -> bool:
        return self.next == word and bool(self.take())

    def expect(self, word: str) -> None:
        if not self.accept(word):
            raise _wrong(word, self.next)

    def rest(self) -> str:
        return self._text[self._end :].strip()


def _wrong(expected: str, found: str) -> TaskSpecError:
    seen = repr(found[:40]) if found else "its end"
    return TaskSpecError(f"the task spec has {seen} where {expected} should be")


def _space(tokens: _Tokens) -> Space:
    ints = _ranges(tokens, whole=True) if tokens.accept("INTS") else ()
    doubles = _ranges(tokens, whole=False) if tokens.accept("DOUBLES") else ()
    return Space(ints, doubles, _count(tokens.take()) if tokens.accept("CHARCOUNT") else 0)


def _ranges(tokens: _Tokens, whole: bool) -> tuple[Range, ...]:
    ranges, dimensions = [], 0
    while tokens.accept("("):
        items = [tokens.take(), tokens.take()]
        if tokens.next != ")":
            items.append(tokens.take())
        count = _count(items[0]) if len(items) == 3 else 1
        ranges.append(_range(items[-2], items[-1], whole, count))
        tokens.expect(")")
        dimensions = _within_limit(dimensions + count)
    return tuple(ranges)


def _range(low: str, high: str, whole: bool, count: int = 1) -> Range:
    parsed = Range(_bound(low, whole), _bound(high, whole), count)
    if parsed.limits[0] > parsed.limits[1]:
        raise TaskSpecError(f"the task spec has the backwards range ({low[:40]} {high[:40]})")
    return parsed


def _bound(word: str, whole: bool) -> float | None:
    if word in _SPECIAL:
        return _SPECIAL[word]
    if not (_WHOLE if whole else _REAL).fullmatch(word):
        raise _wrong("an integer bound" if whole else "a bound", word)
    is_int = whole or ("." not in word and _WHOLE.fullmatch(word))  # as the classic parser has it
    return int(word.partition(".")[0]) if is_int else float(word)


def _count(word: str) -> int:
    if not (word.isascii() and word.isdigit() and len(word) < 100):
        raise _wrong("a count", word)
    return _within_limit(int(word))


def _within_limit(count: int) -> int:
    if count > MAX_COUNT:
        raise TaskSpecError(f"the task spec has {count:,} dimensions; the limit is {MAX_COUNT:,}")
    return count


def _parse_legacy(match: re.Match[str]) -> TaskSpec:
    version, kind, observations, actions, rewards = match.groups()
    return TaskSpec(
        _legacy_space(observations),
        _legacy_space(actions),
        _legacy_range(rewards or "[]", whole=False),
        discount=None,
        problem_type="episodic" if kind == "e" else "continuing",
        version=version,
    )


def _legacy_space(text: str) -> Space:
    """`N_[i,f]_[min,max]_[min,max]`"""
    count, _, rest = text.strip().partition("_")
    letters, *ranges = rest.split("_")
    kinds = letters.strip("[] ").replace(",", " ").split()
    if not (_count(count) == len(kinds) == len(ranges) and set(kinds) <= {"i", "f"}):
        raise _wrong("one type letter and one range per dimension", text)
    pairs = list(zip(kinds, ranges, strict=True))
    return Space(
        tuple(_legacy_range(part, whole=True) for kind, part in pairs if kind == "i"),
        tuple(_legacy_range(part, whole=False) for kind, part in pairs if kind == "f"),
    )


def _legacy_range(text: str, whole: bool) -> Range:
    words = {"": "UNSPEC", "inf": "POSINF", "-inf": "NEGINF"}
    low, _, high = (word.strip() for word in text.strip().strip("[]").partition(","))
    return _range(words.get(low, low), words.get(high, high), whole)
