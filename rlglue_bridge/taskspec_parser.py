"""Reads task specs: version 3.0, left to right, and the RL-Glue 2 form."""

import contextlib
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
_INFINITY = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)  # as Python, C and Java print it
_EXTRA = re.compile(r"EXTRAS?:?")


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
    rewards, extra = split_extra(tokens.rest())
    return TaskSpec(observations, actions, _rewards(rewards), float(word), problem_type, extra)


def split_extra(text: str) -> tuple[str, str]:
    """What stands before the keyword EXTRA, or EXTRAS, and what follows it."""
    before, *after = _EXTRA.split(text, maxsplit=1)
    return before.strip(), "".join(after).strip()


def read_ranges(text: str) -> tuple[Range, ...]:
    """The ranges that make up `text`, with their bounds as written, even if those make no sense."""
    ranges = _ranges(tokens := _Tokens(text), whole=False)
    if tokens.next:
        raise _wrong("a range", tokens.next)
    return ranges


def _rewards(text: str) -> Range:
    """An agent can play without this range, so an odd one counts as unknown."""
    with contextlib.suppress(TaskSpecError):
        if len(ranges := _in_order(read_ranges(text))) == 1 and ranges[0].count == 1:
            return ranges[0]
    return Range()


class _Tokens:
    """A cursor with one token of look-ahead. `next` is empty at the end of the text."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._matches = _TOKEN.finditer(text)
        self._start = 0  # of `next`
        self.next = ""
        self.take()

    def take(self) -> str:
        token, match = self.next, next(self._matches, None)
        if match:
            self.next, self._start = match[1] or "", match.start()
        return token

    def accept(self, word: str) -> bool:
        return self.next == word and bool(self.take())

    def expect(self, word: str) -> None:
        if not self.accept(word):
            raise _wrong(word, self.next)

    def rest(self) -> str:
        return self._text[self._start :]


def _wrong(expected: str, found: str) -> TaskSpecError:
    seen = repr(found[:40]) if found else "its end"
    return TaskSpecError(f"the task spec has {seen} where {expected} should be")


def _space(tokens: _Tokens) -> Space:
    ints = _ranges(tokens, whole=True) if tokens.accept("INTS") else ()
    doubles = _ranges(tokens, whole=False) if tokens.accept("DOUBLES") else ()
    chars = _count(tokens.take()) if tokens.accept("CHARCOUNT") else 0
    return Space(_in_order(ints), _in_order(doubles), chars)


def _ranges(tokens: _Tokens, whole: bool) -> tuple[Range, ...]:
    ranges, dimensions = [], 0
    while tokens.accept("("):
        items = [tokens.take(), tokens.take()]
        if tokens.next != ")":
            items.append(tokens.take())
        count = _count(items[0]) if len(items) == 3 else 1
        ranges.append(Range(_bound(items[-2], whole), _bound(items[-1], whole), count))
        tokens.expect(")")
        dimensions = _within_limit(dimensions + count)
    return tuple(ranges)


def _in_order(ranges: tuple[Range, ...]) -> tuple[Range, ...]:
    for low, high in (one.limits for one in ranges):
        if low > high:
            raise TaskSpecError(f"the task spec has the backwards range ({low} {high})")
    return ranges


def _bound(word: str, whole: bool) -> float | None:
    if word in _SPECIAL:
        return _SPECIAL[word]
    if _INFINITY.fullmatch(word):
        return float(word)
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
    low, _, high = (word.strip() or "UNSPEC" for word in text.strip().strip("[]").partition(","))
    return _in_order((Range(_bound(low, whole), _bound(high, whole)),))[0]
