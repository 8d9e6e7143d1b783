"""The study's tables, as Markdown. Every verdict is read off an interval."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from polyglue.experiments.som_study import runs
from polyglue.experiments.som_study.maps import MapMeasures, greedy_actions, measure_map
from polyglue.experiments.som_study.runs import HOME, SOM, Entrant, Study
from polyglue.experiments.statistics import Estimate, mean
from rlglue_bridge.compiled import Floats


def all_tables(study: Study, steps: int) -> str:
    """Every table, under its heading."""
    seeds = len(study[HOME, SOM])
    parts = {
        "Agents and arenas": _standings(study),
        "The learners against the baselines": _margins(study),
        f"Learning, for som in the {HOME} arena": _learning(study),
        "Three exploration speeds": _exploration(study),
        "The map of som": _map(study),
        "Our additions, switched off": _ablations(study),
    }
    opening = (
        f"{steps:,} steps, {seeds} seed{'s' * (seeds > 1)}. Rewards are per step. Brackets hold "
        "95% intervals over the seeds.\n"
        '"First" and "last" are tenths of the run. Distance, collisions and stalls are of the last.'
    )
    return "\n\n".join([opening, *(f"### {title}\n\n{table}" for title, table in parts.items())])


def _metric(study: Study, arena: str, entrant: Entrant, period: str, name: str) -> Floats:
    return np.array([getattr(getattr(run, period), name) for run in study[arena, entrant]])


def _rewards(study: Study, arena: str, entrant: Entrant, period: str = "last") -> Floats:
    return _metric(study, arena, entrant, period, "reward")


def _estimate(values: ArrayLike) -> Estimate:
    known = np.asarray(values)[~np.isnan(values)]
    return mean([known]) if len(known) else Estimate(np.nan, None)


def _text(values: ArrayLike, digits: int = 3) -> str:
    value, interval = _estimate(values)
    ends = f" [{interval[0]:z.{digits}f}, {interval[1]:z.{digits}f}]" if interval else ""
    return "none" if np.isnan(value) else f"{value:z.{digits}f}{ends}"


def verdict(differences: ArrayLike) -> str:
    """Where the mean of paired differences lies against zero."""
    if (interval := _estimate(differences).interval) is None:
        return "needs more seeds"
    return "above" if interval[0] > 0 else "below" if interval[1] < 0 else "level"


def _difference(differences: Floats) -> str:
    return f"{_text(differences)} {verdict(differences)}"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table whose columns also line up as plain text."""
    cells = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)


def _standings(study: Study) -> str:
    rows = []
    for arena in runs.ARENAS:
        for entrant in (*runs.LEARNERS, *runs.RULES, *runs.RANDOM.values()):
            distance, collisions, stalled = (
                _metric(study, arena, entrant, "last", name)
                for name in ("distance", "collisions", "stalled")
            )
            rows.append(
                (
                    arena,
                    f"random, {entrant.mdp}" if entrant.agent == "random" else entrant.label,
                    _text(_rewards(study, arena, entrant, "whole")),
                    _text(_rewards(study, arena, entrant)),
                    f"{distance.mean():.1f} ({distance.min():.1f})",
                    f"{1000 * collisions.mean():.1f}",
                    f"{stalled.mean():.0%} ({stalled.max():.0%})",
                )
            )
    header = ("Arena", "Agent", "Whole run", "Last", "mm a step (least)", "Collisions per 1,000")
    return markdown_table((*header, "Stalled (most)"), rows)


def _margins(study: Study) -> str:
    rows = []
    for arena in runs.ARENAS:
        for learner in runs.LEARNERS:
            whole, last = (_rewards(study, arena, learner, period) for period in ("whole", "last"))
            random = _rewards(study, arena, runs.RANDOM[learner.mdp], "whole")
            rules = (_difference(last - _rewards(study, arena, rule)) for rule in runs.RULES)
            rows.append((arena, learner.label, _text(whole - random), *rules))
    header = (
        "Whole run, less random",
        "Last, less the holding rule",
        "Last, less the literal rule",
    )
    return markdown_table(("Arena", "Agent", *header), rows)


def _learning(study: Study) -> str:
    rows = []
    for name, title in (("reward", "Reward"), ("collisions", "Collisions a step")):
        first, last = (_metric(study, HOME, SOM, period, name) for period in ("first", "last"))
        rows.append((title, _text(first), _text(last), _difference(last - first)))
    return markdown_table(("", "First", "Last", "Last, less first"), rows)


def _exploration(study: Study) -> str:
    rows = []
    for base, speeds in runs.SPEEDS.items():
        for period in ("first", "last"):
            rewards = [_rewards(study, HOME, entrant, period) for entrant in speeds]
            gain = _difference(rewards[-1] - rewards[0])
            rows.append((base.label, period, *map(_text, rewards), gain))
    times = (f"exploration_time={time}" for time in runs.EXPLORATION_TIMES)
    return markdown_table(("Agent", "Tenth", *times, "Slowest, less fastest"), rows)


_MAP_TITLES = {
    "turns_away": "Share of turning units that turn away from the stronger side",
    "forward": "Share of units whose greedy action is forward",
    "neighbour_distance": "Distance between neighbours' weights, over that between any two units'",
    "border_asymmetry": "Gap between left and right where the two turns meet",
    "asymmetry": "Gap between left and right midway between any neighbours",
    "front_correlation": "Correlation of S1 and S2 over the units",
    "side_correlation": "Correlation of S5 and S6",
    "both_sides": "Share of the units with S5 or S6 above 0.2 that have both",
    "front_diagonal": "Share of turning units that the diagonal S1 = S2 sorts rightly",
    "oblique_diagonal": "The same for S3 = S4",
    "side_diagonal": "The same for S5 = S6",
}


def _map(study: Study) -> str:
    measures = [
        [
            measure_map(state.inputs.weights, greedy_actions(state), state.inputs.columns)
            for run in study[arena, SOM]
            if (state := run.state)
        ]
        for arena in runs.ARENAS
    ]
    rows = (
        (_MAP_TITLES[name], *(_text([getattr(m, name) for m in maps], 2) for maps in measures))
        for name in MapMeasures._fields
    )
    return markdown_table(("Measure", *runs.ARENAS), rows)


def _ablations(study: Study) -> str:
    rows = []
    for entrant in runs.ABLATIONS:
        default, cells = entrant._replace(settings=()), []
        for arena in runs.ARENAS:
            change = _rewards(study, arena, entrant) - _rewards(study, arena, default)
            stalled = _metric(study, arena, entrant, "last", "stalled")
            cells.append(f"{_text(change, 2)}; {stalled.max():.0%}")
        rows.append((entrant.label, *cells))
    return markdown_table(("Last, less the default's; most stalled", *runs.ARENAS), rows)
