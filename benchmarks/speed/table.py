"""Benchmark rows: our time beside a peer's or a limit's, measured in the same run."""

from collections.abc import Iterable
from typing import NamedTuple


class Row(NamedTuple):
    case: str
    ours: float  # time per operation
    peer_name: str
    peer: float
    unit: str


def show(rows: Iterable[Row]) -> None:
    """Print a Markdown table, row by row. A ratio above 1 means that polyglue is faster."""
    print("| Case | Ours | Peer or limit | Its time | Ratio |\n|---|--:|---|--:|--:|")
    for case, ours, peer_name, peer, unit in rows:
        cells = (f"{_figure(ours)} {unit}", peer_name, f"{_figure(peer)} {unit}")
        print(f"| {case} | {' | '.join(cells)} | {_figure(peer / ours)} |", flush=True)


def _figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"
