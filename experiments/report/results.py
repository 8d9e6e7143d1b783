"""The results that users get: the analysis, and the means to draw it and write it out."""

import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from polyglue.experiments.analysis import curves, store
from polyglue.experiments.analysis.merging import Merged
from polyglue.experiments.analysis.results import ResultSet
from polyglue.experiments.analysis.sweeps import find_sweeps
from polyglue.experiments.report import charts, tables
from polyglue.experiments.report.feedback import write_feedback
from polyglue.experiments.report.page import write_page
from polyglue.experiments.statistics import Curve
from rlglue_bridge.errors import PolyglueError, unknown
from rlglue_bridge.files import atomic_write

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_PANELS = 64
PAGES, FIGURES = ("html", "htm"), ("pdf", "svg", "png")
_NO_SCORES = "scores, which take a yardstick or a rival entrant"
PLOTS = {  # each kind, and what it takes
    "overview": "a finished cell",
    "curves": "a finished cell",
    "aggregate": _NO_SCORES,
    "profiles": _NO_SCORES,
    "settings": "scores for two values of a setting",
    "metrics": "an agent that has a report()",
}


class Results(ResultSet):
    """The cells of an experiment. Arrays are indexed as `agents` x `mdps` x `seeds`.

    `smooth` is the share of the budget that each point of a curve averages. By default it is
    2,000 steps or a tenth, whichever is less.
    """

    def aggregate_curves(self, smooth: float | None = None) -> dict[str, Curve]:
        """Each entrant's mean score at each hundredth of the budget, with a 95% band."""
        return curves.aggregate_curves(self, self.agents, smooth)

    def performance_profiles(self, thresholds: ArrayLike) -> dict[str, Curve]:
        """The share of each entrant's runs that score above each threshold, with a 95% band."""
        return curves.performance_profiles(self, self.agents, thresholds)

    def plot(
        self,
        mdps: Sequence[str] = (),
        agents: Sequence[str] = (),
        *,
        kind: str = "curves",
        smooth: float | None = None,
    ) -> "Figure":
        """A Matplotlib figure of the chosen MDPs and entrants; by default, all.

        `kind` is `curves` (a panel for each MDP), `aggregate`, `profiles`, `overview` (those
        three), `settings` (a sweep's scores) or `metrics` (the agents' own).
        """
        from polyglue.experiments.report.figure import draw_figure

        if kind not in PLOTS:
            raise unknown("plot", kind, PLOTS)
        ranked = _chosen("agent", agents, [standing.agent for standing in self.leaderboard])
        if mdps and kind not in ("curves", "metrics"):
            raise PolyglueError(f"the plot {kind!r} covers the leaderboard's MDPs; leave out mdps")
        colours = charts.colours_of(ranked)
        panels = self._charts(kind, _chosen("MDP", mdps, self.mdps), colours, smooth)
        drawn = list(itertools.islice(panels, MOST_PANELS + 1))
        if len(drawn) > MOST_PANELS:
            raise PolyglueError(
                f"a figure holds up to {MOST_PANELS} panels; choose with plot(mdps=[...])"
            )
        if not any(chart.lines for chart in drawn):
            raise PolyglueError(f"the plot {kind!r} needs {PLOTS[kind]}")
        return draw_figure(drawn, colours)

    def table(self, kind: str = "leaderboard", format: str = "md") -> str:
        """The `leaderboard`, or the results on all the `mdps`, as `md`, `tex` or `csv` text."""
        if kind not in tables.TABLES:
            raise unknown("table", kind, tables.TABLES)
        if format not in tables.FORMATS:
            raise unknown("table format", format, tables.FORMATS)
        return tables.FORMATS[format](tables.TABLES[kind](self))

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        plot: str = "overview",
        table: str = "leaderboard",
        smooth: float | None = None,
        full: bool = False,
    ) -> None:
        """Write the page, a figure or a table, by the extension, as `polyglue report --out` does.

        The file is safe to publish, unless `full` asks for paths, definitions and error messages.
        """
        format = _format_of(path := Path(path))
        path.parent.mkdir(parents=True, exist_ok=True)
        if format in PAGES:
            return write_page(self, path, smooth=smooth, full=full)
        shown = self if full else self.public()
        with atomic_write(path) as file:
            if format in FIGURES:
                from polyglue.experiments.report.figure import save_figure

                save_figure(shown.plot(kind=plot, smooth=smooth), file, format)
            else:
                file.write(shown.table(table, format).encode(errors="backslashreplace"))

    def write_feedback(self, folder: str | os.PathLike[str]) -> dict[str, Path]:
        """Write a file to hand back to each entrant, and return the paths by label."""
        return write_feedback(self, Path(folder))

    def _charts(
        self, kind: str, mdps: list[str], colours: charts.Colours, smooth: float | None
    ) -> Iterator[charts.Chart]:
        is_summed_up = kind == "overview" and len(self.scored_mdps) > 1
        if kind == "aggregate" or is_summed_up:
            yield charts.aggregate_chart(self, colours, smooth)
        if kind == "profiles" or is_summed_up:
            yield charts.profile_chart(self, colours)
        if kind == "settings":
            yield from (charts.sweep_chart(self, sweep) for sweep in find_sweeps(self))
        if is_summed_up and len(mdps) + 2 > MOST_PANELS:
            return
        for mdp in mdps:
            if kind in ("curves", "overview"):
                yield charts.learning_chart(self, mdp, colours, smooth)
            elif kind == "metrics":
                yield from charts.metric_charts(self, mdp, colours, smooth)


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


def check_outputs(
    paths: Sequence[Path], plot: str | None, table: str | None, smooth: float | None
) -> None:
    """Refuse, before any work, what `Results.save` would, and choices that no file would use."""
    formats = set(map(_format_of, paths))
    curves.check_smoothing(smooth)
    choices = ("plot", plot, PLOTS, FIGURES), ("table", table, tables.TABLES, tables.FORMATS)
    for option, kind, kinds, users in choices:
        if kind is not None and kind not in kinds:
            raise unknown(option, kind, kinds)
        if kind and formats.isdisjoint(users):
            raise PolyglueError(f"--{option} needs an --out that ends in .{' or .'.join(users)}")


def _format_of(path: Path) -> str:
    known = (*PAGES, *FIGURES, *tables.FORMATS)
    if (format := path.suffix.lower().lstrip(".")) not in known or path.is_dir():
        endings = ", ".join(f".{each}" for each in known if each != "htm")
        raise PolyglueError(f"cannot write {path}: name a file that ends in one of {endings}")
    if path.name == "summary.csv" and path.with_name(store.MANIFEST).exists():
        raise PolyglueError(f"{path} is the run's own table of cells; choose another name")
    return format


def _chosen(kind: str, names: Sequence[str], known: list[str]) -> list[str]:
    chosen = [names] if isinstance(names, str) else list(names)
    for name in set(chosen) - set(known):
        raise unknown(kind, name, known)
    return chosen or known
