"""One HTML page with everything in it: no script, and nothing to fetch."""

import itertools
import json
import os
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from polyglue.experiments.analysis.ranking import cpu_seconds
from polyglue.experiments.analysis.results import ResultSet
from polyglue.experiments.analysis.sweeps import find_sweeps
from polyglue.experiments.formatting import counted, seeds_text, shortened
from polyglue.experiments.report import charts, markup, mdp_sections, wording
from polyglue.experiments.report.charts import Colours
from polyglue.experiments.report.markup import legend, name_of, paragraphs, table
from polyglue.experiments.report.svg import escape, interval_bars
from polyglue.experiments.report.wording import NONE, number
from polyglue.experiments.statistics import Estimate
from rlglue_bridge.files import atomic_write

# These keep the page of 10,000 cells under 10 MB whatever its shape.
MOST_BARS = 500
MOST_AGGREGATED = 30  # entrants
MOST_SWEEPS = 24
ERROR_LETTERS = 500_000  # shared among the failures


def write_page(
    results: ResultSet,
    path: str | os.PathLike[str],
    *,
    smooth: float | None = None,
    full: bool = False,
) -> None:
    """Write the report as one HTML file. It is safe to publish, unless `full`."""
    results = results if full else results.public()
    colours = charts.colours_of([standing.agent for standing in results.leaderboard])
    sections = {
        "Leaderboard": _leaderboard(results, colours),
        "Across MDPs": _across_mdps(results, colours, smooth),
        "Settings": _settings(results),
        "Head to head": _head_to_head(results, colours),
        "Failed cells": _failures(results, full),
        "Missing cells": _missing(results),
        "Totals by MDP": mdp_sections.overview(results, colours),
        "Learning curves": mdp_sections.details(results, colours, smooth),
        "Agents' metrics": mdp_sections.agent_metrics(results, colours, smooth),
        "Reproduce": _reproduction(results) if full else "",
    }
    anchors = {title: re.sub(r"\W+", "-", title.lower()) for title in sections if sections[title]}
    who = results.agents[0] if len(results.agents) == 1 else counted(len(results.agents), "entrant")
    where = results.mdps[0] if len(results.mdps) == 1 else counted(len(results.mdps), "MDP")
    facts = [
        counted(len(results.seeds), "seed"),
        counted(len(results.cells), "cell"),
        counted(sum(cell.steps for cell in results.cells), "step"),
        f"polyglue {', '.join(results.versions)}",
    ]
    links = "".join(f'<a href="#{anchor}">{title}</a>' for title, anchor in anchors.items())
    body = "\n".join(
        f'<section id="{anchor}"><h2>{title}</h2>\n{sections[title]}</section>'
        for title, anchor in anchors.items()
    )
    page = f"""<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{escape(f"{who} on {where}")} - polyglue</title>
<style>{Path(__file__).with_name("page.css").read_text("utf-8")}</style></head>
<body><header><h1>{escape(f"{who} on {where}")}</h1>
<p class="note">{escape(" · ".join(facts))}</p><nav>{links}</nav></header>
<main>{paragraphs(wording.cautions(results), "caution")}
{body}</main></body></html>
"""
    with atomic_write(Path(path)) as file:
        file.write(page.encode())


def _leaderboard(results: ResultSet, colours: Colours) -> str:
    if not results.cells:
        return paragraphs(["No cell has finished."])
    board, missing = results.leaderboard, Counter(key[0] for key in results.missing)
    drawn, shades = board[:MOST_BARS], list(colours.values())[:MOST_BARS]
    bars = interval_bars([standing.mean for standing in drawn], shades)
    bars += [""] * (len(board) - len(bars))
    rows = []
    for standing, bar in zip(board, bars, strict=True):
        records = results.records[standing.agent].values()
        rank = f'<span class="rank">{standing.rank or NONE}</span>'
        rows.append(
            [
                rank + legend(standing.agent, colours),
                number(standing.total_reward),
                markup.estimate(standing.mean),
                bar,
                markup.estimate(standing.interquartile_mean),
                number(standing.final_return),
                markup.time_per_step(records),
                number(cpu_seconds(records), 3),
                markup.cell_count(standing.cells, standing.failed, missing[standing.agent]),
            ]
        )
    headings = ["Entrant", "Total reward", "Mean score", "0 to 1", "Interquartile mean"]
    method = (
        "Total reward is the competition's official measure: the sum over MDPs, learning included, "
        "averaged over seeds. The order is by mean score, in which each MDP counts equally. The "
        "interquartile mean leaves out the best and the worst quarter of the runs."
    )
    if any(standing.mean and standing.mean.interval for standing in board):
        method += " Brackets are 95% intervals for the luck of the seeds."
    if any(cell.cpu_seconds is not None for cell in results.cells):
        method += " CPU seconds are the entrant's own, in an average cell."
    if any(standing.final_return is not None for standing in board):
        method += " Final return is the frozen agent's return per episode, averaged over MDPs."
    notes = [*wording.scale_notes(results), method, *wording.seed_notes(results)]
    ranking = table(
        [*headings, "Final return", "Time per step", "CPU seconds", "Cells"], rows, "board"
    )
    return paragraphs(wording.verdict(results), "verdict") + ranking + paragraphs(notes)


def _across_mdps(results: ResultSet, colours: Colours, smooth: float | None) -> str:
    if not results.scored_mdps:
        return ""
    drawn = dict(itertools.islice(colours.items(), MOST_AGGREGATED))
    both = charts.aggregate_chart(results, drawn, smooth), charts.profile_chart(results, drawn)
    note = (
        "The aggregate curve is the mean score over MDPs and seeds as the budget is spent. A "
        "performance profile is the share of an entrant's runs that score above each level: higher "
        f"is better. Bands are 95% intervals at each point. {wording.smoothing(smooth)}"
    )
    if len(drawn) < len(colours):
        note += f" Only the first {len(drawn)} entrants are drawn."
    return markup.keys(drawn) + markup.cards(map(markup.card, both)) + paragraphs([note])


def _settings(results: ResultSet) -> str:
    sweeps, cards = find_sweeps(results), []
    for sweep in sweeps[:MOST_SWEEPS]:
        rows = [[name_of(value), *rest] for value, *rest in wording.sweep_rows(sweep)]
        below = table(wording.SWEEP_HEADINGS, rows[:MOST_BARS], open_rows=8)
        cards.append(markup.card(charts.sweep_chart(results, sweep), below))
    note = (
        "A dot is an entrant's mean score, and the line joins the best at each value. The best of "
        "many is flattered by luck: try it again on other seeds."
    )
    if sweeps[MOST_SWEEPS:] or any(len(sweep.by_value) > MOST_BARS for sweep in sweeps):
        note += f" These are the first {MOST_SWEEPS} settings, and tables stop at {MOST_BARS} rows."
    return markup.cards(cards) + paragraphs([note]) if cards else ""


def _head_to_head(results: ResultSet, colours: Colours) -> str:
    ranked = [standing.agent for standing in results.leaderboard if standing.rank]
    agents = ranked[: markup.MOST_COMPARED]
    if len(agents) < 2:
        return ""
    chances, leaders = {}, {}
    for first, second in itertools.combinations(agents, 2):
        value, bounds = chances[first, second] = results.probability_of_improvement(first, second)
        chances[second, first] = Estimate(1 - value, bounds and (1 - bounds[1], 1 - bounds[0]))
        leaders[first, second] = leaders[second, first] = results.clear_leader(first, second)

    def box(first: str, second: str) -> str:
        if first == second:
            return ""
        chance = chances[first, second]
        kinds = {first: "wins", second: "loses", None: "open"}
        kind = kinds[leaders[first, second]]
        bounds = wording.interval(chance, 2)
        return f'<div class="{kind}">{chance.value:z.2f}<small>{bounds}</small></div>'

    rows = [[legend(row, colours), *(box(row, column) for column in agents)] for row in agents]
    note = (
        "Probability of improvement: the chance that a run of the row's entrant earns more than a "
        "run of the column's, on an MDP picked at random. Ties count half, and a failed run loses "
        "to any that finished. A box is coloured only if its 95% interval leaves out 0.5, and a "
        "permutation test agrees."
    )
    if len(ranked) > len(agents):
        note += f" These are the first {len(agents)} of {len(ranked):,} entrants."
    headings = ["", *(legend(agent, colours, 60) for agent in agents)]
    return table(headings, rows, "matrix") + paragraphs([note])


def _failures(results: ResultSet, full: bool) -> str:
    faults = wording.faults(results)
    letters = min(2000, max(40, ERROR_LETTERS // max(1, len(faults))))
    rows = [
        [name_of(agent), name_of(mdp), seeds, escape(status), escape(shortened(error, letters))]
        for agent, mdp, seeds, status, error in faults
    ]
    note = "summary.csv has each message in full, and logs/ has what the entrant printed."
    note = note if full else "Messages are left out, since they may quote a task or a path."
    headings = ["Entrant", "MDP", "Seeds", "Status", "Cause"]
    return table(headings, rows, "words") + paragraphs([note]) if rows else ""


def _missing(results: ResultSet) -> str:
    seeds: dict[tuple[str, str], list[int]] = defaultdict(list)
    for agent, mdp, seed in results.missing:
        seeds[agent, mdp].append(seed)
    mdps = defaultdict(list)
    for (agent, mdp), group in seeds.items():
        mdps[agent, seeds_text(group)].append(mdp)
    rows = [
        [name_of(agent), escape(wording.listed(names, 20)), span]
        for (agent, span), names in mdps.items()
    ]
    return table(["Entrant", "MDPs", "Seeds"], rows, "words") if rows else ""


def _reproduction(results: ResultSet) -> str:
    commands = [command for folder in results.folders for command in results.commands[folder]]
    commands.append(shlex.join(["polyglue", "report", *map(str, results.folders)]))
    page = "".join(f"<pre>{escape(command)}</pre>" for command in commands)
    mdps = {name: mdp.definition() for name, mdp in results.mdp_definitions.items()}
    for kind, definitions in (("entrant", results.agent_definitions), ("MDP", mdps)):
        rows = [[escape(name), _definition(fields)] for name, fields in definitions.items()]
        body = table(["Name", "Definition"], rows, "words")
        page += f"<details><summary>{counted(len(rows), kind)} in full</summary>{body}</details>"
    return page


def _definition(fields: Mapping[str, Any]) -> str:
    given = {key: value for key, value in fields.items() if value and key not in ("name", "label")}
    return f"<code>{escape(json.dumps(given, ensure_ascii=False))}</code>"
