"""The page's MDP by MDP sections: totals at a glance, then curves and a table for each."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from polyglue.experiments.analysis.ranking import Record
from polyglue.experiments.analysis.results import ResultSet
from polyglue.experiments.cells import MEAN_RETURN
from polyglue.experiments.formatting import counted
from polyglue.experiments.report import charts, markup, wording
from polyglue.experiments.report.charts import GREY, Colours
from polyglue.experiments.report.markup import legend, name_of, paragraphs, table
from polyglue.experiments.report.svg import escape, render
from polyglue.experiments.report.wording import NONE, number
from polyglue.experiments.yardsticks import yardstick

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
    note = f"{wording.measure(results)}, averaged over seeds, with the score beneath it."
    note += " The best is coloured."
    if len(agents) < len(colours) or len(mdps) < len(results.mdps):
        note += f" These are the first {counted(len(agents), 'entrant')} and {len(mdps)} MDPs."
    headings = ["MDP", *(legend(agent, colours, 60) for agent in agents)]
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
    return f'<div class="{kind}">{number(record.mean)}{score}{failed}</div>'


def details(results: ResultSet, colours: Colours, smooth: float | None) -> str:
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
        chart = charts.learning_chart(results, mdp, drawn, smooth)
        definition = results.mdp_definitions[mdp]
        records = by_mdp[mdp]
        names = list(dict.fromkeys(n for r in records.values() for c in r.cells for n in c.report))
        rows = [
            [legend(agent, colours), *_row(records[agent], names, missing[agent, mdp])]
            for agent in sorted(records, key=lambda agent: -records[agent].score)
        ]
        scale = "" if yardstick(definition) else ", no yardstick"
        cards.append(
            f"<article><h3>{escape(mdp)} <small>{counted(definition.steps, 'step')}{scale}</small>"
            f"</h3>{render(chart)}"
            f"{table(['Entrant', *_headings(names)], rows, open_rows=12)}</article>"
        )
    note = (
        "A line is the mean over the seeds that finished, and its band holds the middle 80% of "
        "them (one seed has no band). Dashed lines mark the random policy and the best known. In "
        "the tables, ± is the standard deviation over seeds. "
    ) + wording.smoothing(smooth)
    if GREY in drawn.values():
        note += " Entrants further down the leaderboard are grey: point at a line for its name."
    if len(drawn) < len(colours):
        note += f" Only the first {len(drawn):,} entrants are drawn."
    rest = [
        [name_of(mdp), name_of(agent), *_row(record, results.metric_names, missing[agent, mdp])]
        for mdp in mdps[MOST_PLOTS:]
        for agent, record in by_mdp[mdp].items()
    ]
    page = paragraphs([note]) + markup.cards(cards)
    if rest:
        page += f"<h3>{counted(len(mdps) - MOST_PLOTS, 'further MDP')}, not drawn</h3>"
        page += table(["MDP", "Entrant", *_headings(results.metric_names)], rest)
    return page


def agent_metrics(results: ResultSet, colours: Colours, smooth: float | None) -> str:
    """Curves of what the leading entrants said in their `report()`."""
    reporting = {cell.agent for cell in results.cells if cell.agent_curves}
    leaders = [agent for agent in colours if agent in reporting][: len(charts.COLOURS)]
    drawn = {agent: colours[agent] for agent in leaders}
    every = (c for mdp in results.mdps for c in charts.metric_charts(results, mdp, drawn, smooth))
    if not (shown := list(itertools.islice(every, MOST_PLOTS + 1))):
        return ""
    note = (
        "What each agent's own report() gave as the budget was spent, drawn as learning curves are."
    )
    if len(reporting) > len(leaders) or shown[MOST_PLOTS:]:
        note += f" Only the first {len(leaders)} entrants and {MOST_PLOTS} plots are drawn."
    return (
        paragraphs([note]) + markup.keys(drawn) + markup.cards(map(markup.card, shown[:MOST_PLOTS]))
    )


def _headings(names: Sequence[str]) -> list[str]:
    return ["Total reward", *map(escape, wording.headings(names)), "Per step", "Seeds"]


def _row(record: Record, names: Sequence[str], missing: int) -> list[str]:
    row = [number(record.total), *wording.numbers(record, names)]
    if not math.isnan(record.spread):  # of the total, unless the mean return is what is compared
        is_total = record.mean == record.total or MEAN_RETURN not in names
        place = 0 if is_total else names.index(MEAN_RETURN) - len(names)
        row[place] += f" <small>± {number(record.spread, 2)}</small>"
    seeds = markup.cell_count(len(record.cells), record.failed, missing)
    return [*row, markup.time_per_step([record]), seeds]
