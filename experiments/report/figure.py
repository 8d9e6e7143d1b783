"""The learning curves as a Matplotlib figure, to restyle or to save for a paper."""

from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from polyglue.experiments.analysis.results import ResultSet
from polyglue.experiments.formatting import counted, shortened
from polyglue.experiments.report.curves import GREY, colours_of, draw_curves
from polyglue.experiments.report.wording import printable
from rlglue_bridge.errors import PolyglueError

MOST_PANELS = 64


def curves_figure(results: ResultSet, mdps: Sequence[str], agents: Sequence[str]) -> Figure:
    """A panel of learning curves for each MDP."""
    if not 0 < len(mdps) <= MOST_PANELS:
        raise PolyglueError(
            f"a figure holds 1 to {MOST_PANELS} MDPs, not {len(mdps):,}; choose with mdps=[...]"
        )
    columns = len(mdps) if len(mdps) < 4 else 2 if len(mdps) == 4 else 3 if len(mdps) < 10 else 4
    rows = -(-len(mdps) // columns)
    figure = Figure(figsize=(max(6, 3.6 * columns), 2.5 * rows + 1), layout="constrained")
    colours = colours_of(agents)
    for place, mdp in enumerate(mdps):
        axes = figure.add_subplot(rows, columns, place + 1)
        draw_curves(axes, results, mdp, colours)
        axes.set_title(_plain(mdp), fontsize="medium", parse_math=False)
        axes.set(xlabel="steps", ylabel=results.curve_unit(mdp))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.spines[["top", "right"]].set_visible(False)
    keys = [(_plain(agent), colour) for agent, colour in colours.items() if colour != GREY]
    if rest := len(colours) - len(keys):
        keys.append((counted(rest, "other"), GREY))
    legend = figure.legend(
        [Line2D([], [], color=colour) for _, colour in keys],
        ["entrant"] * len(keys),
        loc="outside upper center",
        ncols=max(2, columns),
        frameon=False,
    )
    # Set afterwards, since a legend may skip a label that starts with an underscore.
    for text, (label, _) in zip(legend.get_texts(), keys, strict=True):
        text.set(text=label, parse_math=False)
    return figure


def _plain(name: str) -> str:
    return shortened(printable(name), 40)
