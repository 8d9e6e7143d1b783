"""Documented settings of agents and environments, built from typed text or TOML values."""

import dataclasses
import json
import math
import re
import types
import typing
from collections.abc import Mapping
from typing import Any, Literal, Self, TypeVar

import numpy as np

from rlglue_bridge.errors import PolyglueError, unknown

T = TypeVar("T")
_TRUTH = dict.fromkeys(("true", "yes", "on", "1"), True)
_TRUTH |= dict.fromkeys(("false", "no", "off", "0"), False)
_GROUPED_DIGITS = re.compile(r"[1-9]\d{0,2}([, ]\d{3})+")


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
            parsed[name] = convert(name, value, hints[name])
        return cls(**parsed)


def setting_name(key: str) -> str:
    """The field that a key stands for: case, hyphens and spaces do not matter."""
    return re.sub(r"[-\s]+", "_", key.strip().lower())


def convert(name: str, value: object, kind: Any) -> Any:
    """`value` as the type `kind`, or an error that names the setting and what it takes."""
    origin, options = typing.get_origin(kind), typing.get_args(kind)
    word = str(value).strip().lower()
    if origin in (types.UnionType, typing.Union):
        return None if word in ("none", "auto") else convert(name, value, options[0])
    if origin is Literal:
        by_word = {setting_name(str(option)): option for option in options}
        if setting_name(word) not in by_word:
            raise unknown(name, str(value), map(str, options))
        return by_word[setting_name(word)]
    if origin is tuple:
        return _convert_tuple(name, value, options)
    if kind is bool:
        if word not in _TRUTH:
            raise PolyglueError(f"{name} must be true or false, not {value!r}")
        return _TRUTH[word]
    if kind in (int, float):
        return _convert_number(name, word, kind)
    if not isinstance(value, str):
        raise PolyglueError(f"{name} must be text, not {value!r}")
    return value.strip()


def _convert_number(name: str, word: str, kind: type) -> float:
    try:
        grouped = kind is int and _GROUPED_DIGITS.fullmatch(word)
        number = float(re.sub("[, ]", "", word) if grouped else word)
    except ValueError:
        number = math.nan
    if kind is int and not (number.is_integer() and abs(number) < 2**53):
        raise PolyglueError(f"{name} must be a whole number below 2^53, not {word!r}")
    if not math.isfinite(number):
        raise PolyglueError(f"{name} must be a finite number, not {word!r}")
    return int(number) if kind is int else number


def _convert_tuple(name: str, value: object, kinds: tuple[Any, ...]) -> tuple[Any, ...]:
    if isinstance(value, str):
        try:
            value = json.loads(value.replace("(", "[").replace(")", "]"))
        except (ValueError, RecursionError):
            value = str(value).strip("[]() ").replace(",", " ").split()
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
