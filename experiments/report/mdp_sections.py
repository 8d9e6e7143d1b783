"""The page's MDP by MDP sections: totals at a glance, then curves and a table for each."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from polyglue.experiments.analysis.ranking import Record
from polyglue.experiments.analysis.results import ResultSet
from polyglue.experiments.analysis.scores import yardstick
from polyglue.experiments.formatting import counted
from polyglue.experiments.report import markup, wording
from polyglue.experiments.report.curves import GREY, draw_curves
from polyglue.experiments.report.markup import Colours, legend, name_of, paragraphs, table
from polyglue.experiments.report.svg import SvgAxes, escape
from polyglue.experiments.report.wording import NONE, number

# These keep the page of 10,000 cells under 10 MB whatever its shape. No table loses a row.
MOST_PLOTS = 100
MOST_CURVES = 2000


def overview(results: ResultSet, colours: Colours) -> str:
    """The leading entrants' totals and scores, with a row per MDP."""
    if len(results.mdps) < 2 or not results.cells:
        return ""
    agents, mdps = list(colours)[: markup.MOST_COMPARED], results.mdps[:MOST_PLOTS]
    if len(agents) == 1:
        return _lone_overview(results, agents[0])
    rows = []
    for mdp in mdps:
        field = [by_mdp[mdp] for by_mdp in results.records.values() if mdp in by_mdp]
        totals = {record.metric.mean() for record in field}
        best = max(totals) if len(totals) > 1 else None
        records = (results.records[agent].get(mdp) for agent in agents)
        rows.append([name_of(mdp), *(_box(record, best) if record else NONE for record in records)])
    note = "Total reward, averaged over seeds, with the score beneath it. The best is coloured."
    if len(agents) < len(colours) or len(mdps) < len(results.mdps):
        note += f" These are the first {counted(len(agents), 'entrant')} and {len(mdps)} MDPs."
    headings = ["MDP", *(legend(agent, colours, 30) for agent in agents)]
    return table(headings, rows, "matrix") + paragraphs([note])


def _lone_overview(results: ResultSet, agent: str) -> str:
    missing = Counter(key[1] for key in results.missing)
    rows = [
        [name_of(mdp), *_row(record, results.metric_names, missing[mdp])]
        for mdp, record in itertools.islice(results.records[agent].items(), MOST_PLOTS)
    ]
    return table(["MDP", *_headings(results.metric_names)], rows, "snug")


def _box(record: Record, best: float | None) -> str:
    kind = "wins" if record.metric.mean() == best and not record.failed else "open"
    score = "" if math.isnan(record.score) else f"<small>{wording.score(record.score)}</small>"
    failed = f"<em>{record.failed:,} failed</em>" if record.failed else ""
    return f'<div class="{kind}">{number(record.total)}{score}{failed}</div>'


def details(results: ResultSet, colours: Colours) -> str:
    """A card for each MDP, with its curves and its table."""
    if not results.cells:
        return ""
    missing = Counter(key[:2] for key in results.missing)
    by_mdp: dict[str, dict[str, Record]] = defaultdict(dict)
    for agent in colours:
        for mdp, record in results.records[agent].items():
            by_mdp[mdp][agent] = record
    mdps = [mdp for mdp in results.mdps if mdp in by_mdp]
    drawn = dict(itertools.islice(colours.items(), MOST_CURVES // min(len(mdps), MOST_PLOTS)))
    cards = []
    for mdp in mdps[:MOST_PLOTS]:
        axes, definition = SvgAxes(), results.mdp_definitions[mdp]
        draw_curves(axes, results, mdp, drawn)
        records = by_mdp[mdp]
        names = list(dict.fromkeys(n for r in records.values() for c in r.cells for n in c.report))
        rows = [
            [legend(agent, colours), *_row(records[agent], names, missing[agent, mdp])]
            for agent in sorted(records, key=lambda agent: -records[agent].score)
        ]
        scale = "" if yardstick(definition) else ", no yardstick"
        cards.append(
            f"<article><h3>{escape(mdp)} <small>{counted(definition.steps, 'step')}{scale}</small>"
            f"</h3>{axes.render(f'Learning curves on {mdp}', results.curve_unit(mdp))}"
            f"{table(['Entrant', *_headings(names)], rows, open_rows=12)}</article>"
        )
    note = (
        "A line is the mean over the seeds that finished, and its band holds the middle 80% of "
        "them (one seed has no band). Dashed lines mark the random policy and the best known. In "
        "the tables, ± is the standard deviation over seeds."
    )
    if GREY in drawn.values():
        note += " Entrants further down the leaderboard are grey: point at a line for its name."
    if len(drawn) < len(colours):
        note += f" Only the first {len(drawn):,} entrants are drawn."
    rest = [
        [name_of(mdp), name_of(agent), *_row(record, results.metric_names, missing[agent, mdp])]
        for mdp in mdps[MOST_PLOTS:]
        for agent, record in by_mdp[mdp].items()
    ]
    page = paragraphs([note]) + f'<div class="cards">{"".join(cards)}</div>'
    if rest:
        page += f"<h3>{counted(len(mdps) - MOST_PLOTS, 'further MDP')}, not drawn</h3>"
        page += table(["MDP", "Entrant", *_headings(results.metric_names)], rest)
    return page


def _headings(names: Sequence[str]) -> list[str]:
    return ["Total reward", "Score", "Episodes", *map(escape, names), "Per step", "Seeds"]


def _row(record: Record, names: Sequence[str], missing: int) -> list[str]:
    spread = "" if math.isnan(record.spread) else f" <small>± {number(record.spread, 2)}</small>"
    return [
        number(record.total) + spread,
        wording.score(record.score),
        number(record.episodes),
        *(number(record.reported(name)) for name in names),
        markup.time_per_step([record]),
        markup.cell_count(len(record.cells), record.failed, missing),
    ]
