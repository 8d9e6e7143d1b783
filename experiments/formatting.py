"""Counts, seeds, times and long names, as text for people."""

from collections.abc import Iterable


def counted(count: int, noun: str) -> str:
    """`1 cell`, or `1,200 cells`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def seeds_text(seeds: Iterable[int]) -> str:
    """`0-2,7`, as `--seeds` takes them."""
    spans: list[list[int]] = []
    for seed in sorted(seeds):
        if spans and spans[-1][1] == seed - 1:
            spans[-1][1] = seed
        else:
            spans.append([seed, seed])
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in spans)


def duration(seconds: float) -> str:
    """`38.5 µs`, `4.2 s`, `3 min 05 s` or `2 h 10 min`. Round first for whole seconds."""
    for unit, size, below in (("µs", 1e-6, 999.5), ("ms", 1e-3, 999.5), ("s", 1, 59.95)):
        if 0 < seconds < below * size:
            return f"{seconds / size:.3g} {unit}"
    if (whole := round(seconds)) < 3600:
        return "{} min {:02} s".format(*divmod(whole, 60)) if whole else "0 s"
    return "{:,} h {:02} min".format(*divmod(round(seconds / 60), 60))


def shortened(text: str, length: int) -> str:
    """Cut from the middle, since labels often differ only at their ends."""
    half = (length - 3) // 2
    return text if len(text) <= length else f"{text[:half]}...{text[-half:]}"
