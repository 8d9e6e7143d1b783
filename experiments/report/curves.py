"""Learning curves, drawn once for two surfaces: a Matplotlib `Axes`, and the page's `SvgAxes`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from polyglue.experiments.analysis.results import ResultSet
from polyglue.experiments.analysis.scores import yardstick
from polyglue.experiments.report.svg import SvgAxes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Mid-tones, which show on a light page and on a dark one.
COLOURS = ("#2b7bd6", "#e5781e", "#1a9e77", "#d1497f", "#8a63d2", "#b39700", "#25aec4", "#a0613c")
GREY = "#9aa1ab"
BAND = (0.1, 0.9)  # quantiles over seeds
WIDE_RANGE = 300  # the ratio of magnitudes at which the reward axis turns logarithmic
MOST_DECADES = 20


def colours_of(agents: Sequence[str]) -> dict[str, str]:
    """The first few entrants get a colour and a band. The rest are thin grey lines."""
    return {
        agent: COLOURS[place] if place < len(COLOURS) else GREY
        for place, agent in enumerate(agents)
    }


def draw_curves(
    axes: "Axes | SvgAxes", results: ResultSet, mdp: str, colours: Mapping[str, str]
) -> None:
    """Earnings against steps: the mean over finished seeds, and a band for their spread."""
    steps, means = results.curve_steps(mdp), []
    for agent, colour in reversed(list(colours.items())):  # the leader is drawn last, on top
        if mdp not in results.records[agent]:
            continue
        rates = results.reward_rates(agent, mdp)
        rates = rates[np.isfinite(rates).all(1)]
        if not rates.size:
            continue
        if len(rates) > 1 and colour != GREY:
            low, high = np.quantile(rates, BAND, axis=0)
            axes.fill_between(steps, low, high, color=colour, alpha=0.18, linewidth=0)
        means.append(rates.mean(0))
        width = 0.6 if colour == GREY else 1.5
        axes.plot(steps, means[-1], color=colour, linewidth=width, label=agent)
    if ends := yardstick(results.mdp_definitions[mdp]):
        for level in ends:
            axes.axhline(level, color=GREY, linewidth=1, linestyle="--")
    elif means:
        # One helicopter crash costs more than a whole flight, and would flatten every other curve.
        values = np.concatenate(means)
        least, most = np.abs(values).min(), np.abs(values).max()
        if (values.max() < 0 or values.min() > 0) and most > WIDE_RANGE * least:
            decade = max(np.log10(least), np.log10(most) - MOST_DECADES)
            axes.set_yscale("symlog", linthresh=10.0 ** np.floor(decade))
