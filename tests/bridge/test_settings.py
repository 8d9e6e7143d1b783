"""Settings and counts, as people type them."""

from dataclasses import dataclass

import numpy as np
import pytest

from rlglue_bridge import PolyglueError
from rlglue_bridge.settings import Settings, convert, setting


@dataclass(frozen=True)
class Example(Settings):
    k: int | None = setting(None, "")
    rate: float = setting(0.0, "")
    shape: tuple[int, ...] = setting((), "")
    name: str = setting("", "")


@pytest.mark.parametrize(
    ("key", "given", "value"),
    [
        *(
            ("k", text, 200_000)
            for text in ("200,000", "200 000", "2e5", "200_000", "2.000e5", 2e5)
        ),
        ("k", "1,050", 1050),
        ("k", "2,500,000", 2_500_000),
        ("k", "200.0", 200),
        ("k", "9007199254740993", 2**53 + 1),
        ("k", np.int64(2**62 + 1), 2**62 + 1),
        ("k", None, None),
        ("rate", "1.000", 1.0),
        ("rate", "1,000,000", 1e6),
        ("rate", np.float32(0.1), float(np.float32(0.1))),
        ("shape", "64,128", (64, 128)),
        ("shape", "[64, 2e2]", (64, 200)),
        ("name", "007", "007"),
    ],
)
def test_what_has_one_reading(key, given, value):
    parsed = getattr(Example.parse({key: given}), key)
    assert (parsed, type(parsed)) == (value, type(value))


@pytest.mark.parametrize(
    ("key", "given", "fix"),
    [
        ("k", "200.000", "write 200000, or 200"),
        ("k", "1.000", "write 1000, or 1"),
        ("k", "1.000.000", "write 1000000"),
        ("k", "64,128", "Write 64128, or try each of 64, 128"),
        ("k", "128 256 512", "each of 128, 256, 512"),
        ("rate", "1,500", "write 1500, or 1.5"),
        ("shape", "[1.000, 5]", "write 1000"),
        ("shape", "50,000", "without thousands commas"),
        *(("k", bad, "whole number") for bad in ("1,2", "0.5", "nan", "1e999999999", True, [3])),
        *(("rate", bad, "finite number") for bad in ("0,5", "inf", "1e350", np.nan, None)),
        ("name", 7, "must be text"),
    ],
)
def test_what_has_two_readings_or_none_is_refused(key, given, fix):
    with pytest.raises(PolyglueError) as refusal:
        Example.parse({key: given})
    assert fix in str(refusal.value)


def test_a_count_is_never_a_list():
    assert convert("steps", "12,500", int) == 12_500
    with pytest.raises(PolyglueError, match="ambiguous"):
        convert("steps", "12.500", int)
