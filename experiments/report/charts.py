"""What each plot shows, as data. `svg` draws it on the page, and `figure` with Matplotlib."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from polyglue.experiments.analysis import curves
from polyglue.experiments.analysis.results import ResultSet
from polyglue.experiments.analysis.sweeps import Sweep
from polyglue.experiments.episodes import curve_edges
from polyglue.experiments.formatting import shortened
from polyglue.experiments.statistics import Curve, Floats
from polyglue.experiments.yardsticks import yardstick

# Mid-tones, which show on a light page and on a dark one.
COLOURS = ("#2b7bd6", "#e5781e", "#1a9e77", "#d1497f", "#8a63d2", "#b39700", "#25aec4", "#a0613c")
GREY = "#9aa1ab"
SLATE = "#667385"  # for a line that is no one entrant's
BAND = (0.1, 0.9)  # quantiles over seeds
BAND_OPACITY = 0.18
WIDE_RANGE = 300  # the ratio of magnitudes at which the reward axis turns logarithmic
MOST_DECADES = 20
MOST_X_LABELS = 6
MOST_DOTS = 500
THRESHOLDS = 201

Colours = Mapping[str, str]  # by entrant, in the leaderboard's order


class Line(NamedTuple):
    """A curve, or with `is_joined` false its points alone."""

    label: str
    colour: str
    x: Floats
    y: Floats
    band: tuple[Floats, Floats] | None = None
    is_joined: bool = True

    @property
    def width(self) -> float:
        """Grey lines are thin, since there may be thousands."""
        return 0.6 if self.colour == GREY else 1.5


@dataclass
class Chart:
    """One plot. The first line is drawn on top."""

    title: str
    x_label: str
    y_label: str
    lines: list[Line]
    levels: Sequence[float] = ()  # dashed, across the plot
    log_beyond: float = 0  # if not 0, the y axis is logarithmic outside ± this
    x_ticks: dict[int, str] = field(default_factory=dict)  # for an axis of categories


def colours_of(agents: Sequence[str]) -> dict[str, str]:
    """The first few entrants get a colour and a band. The rest are thin grey lines."""
    return {
        agent: COLOURS[place] if place < len(COLOURS) else GREY
        for place, agent in enumerate(agents)
    }


def learning_chart(results: ResultSet, mdp: str, colours: Colours, smooth: float | None) -> Chart:
    """Earnings against steps: the mean over finished seeds, and a band for their spread."""
    definition = results.mdp_definitions[mdp]
    rates = (
        (agent, curves.smoothed(results.reward_rates(agent, mdp), definition.steps, smooth))
        for agent in colours
        if mdp in results.records[agent]
    )
    lines = list(_over_seeds(results.curve_steps(mdp).astype(float), rates, colours))
    chart = Chart(mdp, "steps", results.curve_unit(mdp), lines)
    if ends := yardstick(definition):
        chart.levels = ends.random, ends.best
    elif lines:
        # One helicopter crash costs more than a whole flight, and would flatten every other curve.
        values = np.concatenate([line.y for line in lines])
        least, most = np.abs(values).min(), np.abs(values).max()
        if (values.max() < 0 or values.min() > 0) and most > WIDE_RANGE * least:
            decade = max(np.log10(least), np.log10(most) - MOST_DECADES)
            chart.log_beyond = 10.0 ** np.floor(decade)
    return chart


def metric_charts(
    results: ResultSet, mdp: str, colours: Colours, smooth: float | None
) -> Iterator[Chart]:
    """A chart for each name in the agents' own `report()`."""
    steps = results.mdp_definitions[mdp].steps
    agents = [agent for agent in colours if mdp in results.records[agent]]
    reported = {agent: results.agent_curves(agent, mdp) for agent in agents}
    for name in dict.fromkeys(name for by_name in reported.values() for name in by_name):
        # An agent's metrics are often schedules, which smoothing would bend, so it has to be asked.
        values = (
            (agent, curves.smoothed(by_name[name], steps, smooth or 0))
            for agent, by_name in reported.items()
            if name in by_name
        )
        lines = list(_over_seeds(curve_edges(steps).astype(float), values, colours))
        yield Chart(f"{name} on {mdp}", "steps", name, lines)


def aggregate_chart(results: ResultSet, colours: Colours, smooth: float | None) -> Chart:
    """Mean score over the MDPs against the share of the budget spent."""
    means = curves.aggregate_curves(results, list(colours), smooth)
    lines = [_line(a, colours[a], 100 * curves.BUDGET_SHARES, curve) for a, curve in means.items()]
    y_label = f"mean {_score_name(results)}"
    return Chart("Aggregate learning curve", "% of the budget", y_label, lines, levels=(0, 1))


def profile_chart(results: ResultSet, colours: Colours) -> Chart:
    """The share of runs above each score."""
    records = (results.records[agent].get(mdp) for agent in colours for mdp in results.scored_mdps)
    scores = np.concatenate([[0.0, 1.0], *(record.scores for record in records if record)])
    # One disastrous run would squeeze the range that matters.
    low, high = max(scores.min(), -1), min(scores.max(), 2)
    thresholds = np.linspace(low - 0.02, high + 0.02, THRESHOLDS)
    shares = curves.performance_profiles(results, list(colours), thresholds)
    lines = []
    for agent, (values, band) in shares.items():
        # Beyond an entrant's runs every band is the same, and together they would be a grey slab.
        if band:
            low_ends, high_ends = np.where((values > 0) & (values < 1 - 1e-9), band, values)
            band = low_ends, high_ends
        lines.append(_line(agent, colours[agent], thresholds, Curve(values, band)))
    return Chart("Performance profiles", _score_name(results), "share of runs above it", lines)


def sweep_chart(results: ResultSet, sweep: Sweep) -> Chart:
    """A line through the best entrant at each value of a setting, and a dot for every entrant."""
    values = list(sweep.by_value)
    best = [mean for standings in sweep.by_value.values() if (mean := standings[0].mean)]
    low, high = np.transpose([mean.interval or (mean.value, mean.value) for mean in best])
    curve = Curve(np.array([mean.value for mean in best]), (low, high))
    dots = np.array([(x, y) for x, value in enumerate(values) for y in sweep.scores(value)])
    x, y = dots[:: len(dots) // MOST_DOTS + 1].T
    lines = [
        _line("the best at each value", SLATE, np.arange(len(values), dtype=float), curve),
        Line("each entrant", SLATE, x, y, is_joined=False),
    ]
    shown = range(0, len(values), -(-len(values) // MOST_X_LABELS))
    ticks = {place: shortened(values[place], 12) for place in shown}
    title = f"{sweep.agent}: {sweep.setting}"
    return Chart(title, sweep.setting, f"mean {_score_name(results)}", lines, x_ticks=ticks)


def _score_name(results: ResultSet) -> str:
    return "score by rank" if results.by_rank else "score"


def _line(label: str, colour: str, x: Floats, curve: Curve) -> Line:
    return Line(label, colour, x, curve.values, None if colour == GREY else curve.band)


def _over_seeds(x: Floats, runs: Iterable[tuple[str, Floats]], colours: Colours) -> Iterator[Line]:
    """The mean of the seeds that have values, at the points where they all have one."""
    for agent, values in runs:
        values = values[np.isfinite(values).any(1)]
        known = np.isfinite(values).all(0)
        if (values := values[:, known]).size:
            has_band = len(values) > 1 and colours[agent] != GREY
            band = tuple(np.quantile(values, BAND, axis=0)) if has_band else None
            yield Line(agent, colours[agent], x[known], values.mean(0), band)
