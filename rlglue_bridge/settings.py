"""Documented settings of agents and environments, built from typed text or TOML values."""

import dataclasses
import decimal
import json
import math
import re
import sys
import types
import typing
from collections.abc import Mapping
from typing import Any, Literal, Self, TypeVar

import numpy as np

from rlglue_bridge.errors import PolyglueError, unknown

T = TypeVar("T")
_TRUTH = dict.fromkeys(("true", "yes", "on", "1"), True)
_TRUTH |= dict.fromkeys(("false", "no", "off", "0"), False)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,. ])\d{3}(\1\d{3})*")  # perhaps by thousands
_LEADING_ZERO = re.compile(r"[, ]0\d")  # no list has an item such as 000 or 050


def setting(default: T, doc: str, low: float = -math.inf, high: float = math.inf) -> T:
    """A field of a Settings class. `low` and `high` are inclusive, and apply to each number."""
    return dataclasses.field(default=default, metadata={"doc": doc, "low": low, "high": high})


@dataclasses.dataclass(frozen=True)
class Settings:
    """Base of the frozen dataclasses that `--set` and suite files reach.

    Fields may be bool, int, float, str, Literal, tuples of these, or any of them `| None`.
    """

    def __post_init__(self) -> None:
        hints = typing.get_type_hints(type(self))
        for field in dataclasses.fields(self):
            value, hint = getattr(self, field.name), hints[field.name]
            for kind in (hint, *typing.get_args(hint)) if value is not None else ():
                if typing.get_origin(kind) is Literal and value not in typing.get_args(kind):
                    raise unknown(field.name, str(value), map(str, typing.get_args(kind)))
            low, high = field.metadata.get("low", -math.inf), field.metadata.get("high", math.inf)
            for number in _numbers_in(value):
                if not low <= number <= high:
                    limit = f"at least {low:,}" if number < low else f"at most {high:,}"
                    raise PolyglueError(f"{field.name} must be {limit}, not {number:,}")

    @classmethod
    def parse(cls, values: Mapping[str, object]) -> Self:
        """Settings from names and values as users give them."""
        hints = typing.get_type_hints(cls)
        names = [field.name for field in dataclasses.fields(cls)]
        parsed = {}
        for key, value in values.items():
            if (name := setting_name(key)) not in names:
                raise unknown("setting", key, names)
            parsed[name] = convert(name, value, hints[name], could_be_list=True)
        return cls(**parsed)


def setting_name(key: str) -> str:
    """The field that a key stands for: case, hyphens and spaces do not matter."""
    return re.sub(r"[-\s]+", "_", key.strip().lower())


def convert(name: str, value: object, kind: Any, could_be_list: bool = False) -> Any:
    """`value` as the type `kind`, or an error that names the setting and what it takes.

    Only text is interpreted, and text with two plausible readings is refused. `could_be_list`
    says that people might list several values here, so that `64,128` has a second reading.
    """
    origin, options = typing.get_origin(kind), typing.get_args(kind)
    word = value.strip().lower() if isinstance(value, str) else None
    if origin in (types.UnionType, typing.Union):
        if value is None or word in ("none", "auto"):
            return None
        return convert(name, value, next(k for k in options if k is not type(None)), could_be_list)
    if origin is Literal:
        by_word = {setting_name(str(option)): option for option in options}
        if setting_name(str(value)) not in by_word:
            raise unknown(name, str(value), map(str, options))
        return by_word[setting_name(str(value))]
    if origin is tuple:
        return _convert_tuple(name, value, options)
    if kind is bool:
        if word is None and isinstance(value, int | np.integer | np.bool_) and value in (0, 1):
            return bool(value)
        if word not in _TRUTH:
            raise PolyglueError(f"{name} must be true or false, not {value!r}")
        return _TRUTH[word]
    if kind in (int, float):
        number = value if word is None else _read_number(name, word, kind, could_be_list)
        return _checked_number(name, number, kind, value)
    if not isinstance(value, str):
        raise PolyglueError(f"{name} must be text, not {value!r}")
    return value.strip()


def _read_number(name: str, word: str, kind: type, could_be_list: bool) -> Any:
    if (grouped := _GROUPED.fullmatch(word)) and (kind is int or grouped[1] != "."):
        plain, mark = word.replace(grouped[1], ""), grouped[1]
        if mark == "." or (mark == "," and kind is float and not grouped[2]):
            fraction = "" if grouped[2] else f", or {float(word.replace(',', '.')):g}"
            raise PolyglueError(f"{name}={word} is ambiguous: write {plain}{fraction}")
        if could_be_list and not _LEADING_ZERO.search(word):
            raise PolyglueError(
                f"{name}={word} is ambiguous: it takes one number. Write {plain}, or try each of "
                f"{', '.join(word.split(mark))} in a sweep"
            )
        word = plain
    try:
        number = decimal.Decimal(word)  # which, unlike a float, keeps every digit of a count
        return number if number.is_finite() and number.adjusted() < 400 else None
    except decimal.InvalidOperation:
        return None


def _checked_number(name: str, number: Any, kind: type, given: object) -> Any:
    number = number.item() if isinstance(number, np.generic) else number
    is_number = isinstance(number, int | float | decimal.Decimal) and not isinstance(number, bool)
    if kind is int and not (is_number and abs(number) < 2**63 and number == int(number)):
        raise PolyglueError(f"{name} must be a whole number below 2^63, not {given!r:.60}")
    if not (is_number and abs(number) <= sys.float_info.max):
        raise PolyglueError(f"{name} must be a finite number, not {given!r:.60}")
    return kind(number)


def _convert_tuple(name: str, value: object, kinds: tuple[Any, ...]) -> tuple[Any, ...]:
    if isinstance(text := value, str):
        if re.search(r"\d,0\d", text):
            raise PolyglueError(f"{name} is a list, so write its numbers without thousands commas")
        try:  # numbers stay text, so that they are read by the same rules as any other
            value = json.loads(text.replace("(", "[").replace(")", "]"), parse_float=str)
        except (ValueError, RecursionError):
            value = text.strip("[]() ").replace(",", " ").split()
    items = list(value) if isinstance(value, list | tuple | np.ndarray) else [value]
    if kinds[-1] is Ellipsis:
        kinds = kinds[:1] * len(items)
    if len(items) != len(kinds):
        raise PolyglueError(f"{name} needs {len(kinds)} values, not {len(items)}")
    return tuple(convert(name, item, kind) for item, kind in zip(items, kinds, strict=True))


def _numbers_in(value: object) -> list[float]:
    if isinstance(value, tuple):
        return [number for item in value for number in _numbers_in(item)]
    return [value] if isinstance(value, int | float) else []
