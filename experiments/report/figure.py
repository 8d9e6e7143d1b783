"""Charts as a Matplotlib figure, to restyle or to save for a paper."""

import io
from collections.abc import Sequence
from typing import IO, Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from polyglue.experiments.formatting import counted, shortened
from polyglue.experiments.report.charts import BAND_OPACITY, GREY, SLATE, Chart, Colours
from polyglue.experiments.report.wording import printable

_AS_TYPED: dict[str, Any] = {"parse_math": False, "usetex": False}


class _ShownFigure(Figure):
    def _repr_png_(self) -> bytes:
        """A notebook draws a plain Figure only once pyplot has made one."""
        self.savefig(file := io.BytesIO(), format="png")
        return file.getvalue()


def draw_figure(charts: Sequence[Chart], colours: Colours) -> Figure:
    """A panel for each chart, under one legend."""
    count = len(charts)
    columns = count if count < 4 else 2 if count == 4 else 3 if count < 10 else 4
    rows = -(-count // columns)
    figure = _ShownFigure(figsize=(max(5.5, 3.6 * columns), 2.5 * rows + 1), layout="constrained")
    for place, chart in enumerate(charts, 1):
        _draw(figure.add_subplot(rows, columns, place), chart)
    drawn = {line.label for chart in charts for line in chart.lines if line.colour != SLATE}
    keys = [(_plain(a, 60), colours[a]) for a in colours if a in drawn and colours[a] != GREY]
    if rest := len(drawn) - len(keys):
        keys.append((counted(rest, "other"), GREY))
    if keys:
        widest = 0.7 + 0.08 * max(len(label) for label, _ in keys)  # inches
        legend = figure.legend(
            [Line2D([], [], color=colour) for _, colour in keys],
            ["entrant"] * len(keys),
            loc="outside upper center",
            ncols=max(1, int(figure.get_figwidth() / widest)),
            frameon=False,
        )
        # Set afterwards, since a legend may skip a label that starts with an underscore.
        for text, (label, _) in zip(legend.get_texts(), keys, strict=True):
            text.set(text=label, **_AS_TYPED)
    return figure


def save_figure(figure: Figure, file: IO[bytes], format: str) -> None:
    """Write `pdf`, `svg` or `png`. The same figure gives the same bytes."""
    undated = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}.get(format)
    # Journals refuse Type 3 fonts, which are Matplotlib's default in a PDF.
    with matplotlib.rc_context({"pdf.fonttype": 42, "svg.hashsalt": "polyglue"}):
        figure.savefig(file, format=format, dpi=200, metadata=undated)


def _draw(axes: Axes, chart: Chart) -> None:
    for line in reversed(chart.lines):
        if line.band:
            axes.fill_between(line.x, *line.band, color=line.colour, alpha=BAND_OPACITY, lw=0)
        style = "-" if line.is_joined and len(line.x) > 1 else "."
        axes.plot(line.x, line.y, style, color=line.colour, linewidth=line.width, label=line.label)
    for level in chart.levels:
        axes.axhline(level, color=GREY, linewidth=1, linestyle="--")
    if chart.log_beyond:
        axes.set_yscale("symlog", linthresh=chart.log_beyond)
    if chart.x_ticks:
        axes.set_xticks(list(chart.x_ticks), map(_plain, chart.x_ticks.values()), **_AS_TYPED)
    elif chart.x_label == "steps":
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.set_title(_plain(chart.title), fontsize="medium", **_AS_TYPED)
    axes.set_xlabel(_plain(chart.x_label), **_AS_TYPED)
    axes.set_ylabel(_plain(chart.y_label), **_AS_TYPED)
    axes.spines[["top", "right"]].set_visible(False)


def _plain(name: str, letters: int = 40) -> str:
    return shortened(printable(name), letters)
