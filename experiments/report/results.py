"""The results that users get: the analysis, and the means to draw it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from polyglue.experiments.analysis.merging import Merged
from polyglue.experiments.analysis.results import ResultSet
from rlglue_bridge.errors import PolyglueError, unknown

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Results(ResultSet):
    """The cells of an experiment. Arrays are indexed as `agents` x `mdps` x `seeds`."""

    def plot(self, mdps: Sequence[str] = (), agents: Sequence[str] = ()) -> "Figure":
        """The report's learning curves as a Matplotlib figure, with a panel per MDP."""
        from polyglue.experiments.report.figure import curves_figure

        ranked = _chosen("agent", agents, [standing.agent for standing in self.leaderboard])
        return curves_figure(self, _chosen("MDP", mdps, self.mdps), ranked)


def load(*folders: str | os.PathLike[str]) -> Results:
    """Read one results folder, or merge several.

    An MDP must mean the same in each, budget included. An entrant that does not is kept apart,
    with its folder's name added to its label. A cell that two folders share counts once.
    """
    if not folders:
        raise PolyglueError("name at least one results folder")
    merged = Merged()
    for folder in {Path(folder).resolve(): Path(folder) for folder in folders}.values():
        merged.add(folder)
    return Results(merged)


def _chosen(kind: str, names: Sequence[str], known: list[str]) -> list[str]:
    chosen = [names] if isinstance(names, str) else list(names)
    for name in set(chosen) - set(known):
        raise unknown(kind, name, known)
    return chosen or known
