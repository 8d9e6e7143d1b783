"""One HTML page with everything in it: no script, and nothing to fetch."""

import itertools
import json
import os
import shlex
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from polyglue.experiments.analysis.results import ResultSet
from polyglue.experiments.analysis.scores import yardstick
from polyglue.experiments.formatting import counted, seeds_text, shortened
from polyglue.experiments.report import markup, mdp_sections, wording
from polyglue.experiments.report.curves import colours_of
from polyglue.experiments.report.markup import Colours, legend, name_of, paragraphs, table
from polyglue.experiments.report.svg import escape, interval_bars
from polyglue.experiments.report.wording import NONE, number
from polyglue.experiments.statistics import RESAMPLES, Estimate
from rlglue_bridge.files import atomic_write

# These keep the page of 10,000 cells under 10 MB whatever its shape.
MOST_BARS = 500
ERROR_LETTERS = 500_000  # shared among the failures


def write_page(results: ResultSet, path: str | os.PathLike[str]) -> None:
    """Write the report as one HTML file."""
    colours = colours_of([standing.agent for standing in results.leaderboard])
    sections = {
        "Leaderboard": _leaderboard(results, colours),
        "Head to head": _head_to_head(results, colours),
        "Failed cells": _failures(results),
        "Missing cells": _missing(results),
        "Totals by MDP": mdp_sections.overview(results, colours),
        "Learning curves": mdp_sections.details(results, colours),
        "Reproduce": _reproduction(results),
    }
    anchors = {title: title.lower().replace(" ", "-") for title in sections if sections[title]}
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
                markup.time_per_step(records),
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
        method += f" Brackets are 95% intervals from {RESAMPLES:,} redraws of each MDP's seeds."
        if len(board) > 1 and not all(
            yardstick(results.mdp_definitions[mdp]) for mdp in results.common_mdps
        ):
            method += " They take the rivals' runs as given; Head to head redraws both."
    notes = [*wording.scale_notes(results), method, *wording.seed_notes(results)]
    ranking = table([*headings, "Time per step", "Cells"], rows, "board")
    return paragraphs(wording.verdict(results), "verdict") + ranking + paragraphs(notes)


def _head_to_head(results: ResultSet, colours: Colours) -> str:
    ranked = [standing.agent for standing in results.leaderboard if standing.rank]
    agents = ranked[: markup.MOST_COMPARED]
    if len(agents) < 2:
        return ""
    chances = {}
    for first, second in itertools.combinations(agents, 2):
        value, bounds = chances[first, second] = results.probability_of_improvement(first, second)
        chances[second, first] = Estimate(1 - value, bounds and (1 - bounds[1], 1 - bounds[0]))

    def box(first: str, second: str) -> str:
        if first == second:
            return ""
        chance = chances[first, second]
        kinds = {first: "wins", second: "loses", None: "open"}
        kind = kinds[wording.favoured(results, first, second, chance)]
        bounds = wording.interval(chance, 2)
        return f'<div class="{kind}">{chance.value:z.2f}<small>{bounds}</small></div>'

    rows = [[legend(row, colours), *(box(row, column) for column in agents)] for row in agents]
    note = (
        "Probability of improvement: the chance that a run of the row's entrant earns more than a "
        "run of the column's, on an MDP picked at random. Ties count half, and a failed run loses "
        "to any that finished. A box is coloured only if its 95% interval leaves out 0.5, and each "
        f"side has {wording.FEW_SEEDS} seeds or more."
    )
    if len(ranked) > len(agents):
        note += f" These are the first {len(agents)} of {len(ranked):,} entrants."
    headings = ["", *(legend(agent, colours, 30) for agent in agents)]
    return table(headings, rows, "matrix") + paragraphs([note])


def _failures(results: ResultSet) -> str:
    faults = wording.faults(results)
    letters = min(2000, max(40, ERROR_LETTERS // max(1, len(faults))))
    rows = [
        [name_of(agent), name_of(mdp), seeds, escape(status), escape(shortened(error, letters))]
        for agent, mdp, seeds, status, error in faults
    ]
    note = "summary.csv has each message in full, and logs/ has what the entrant printed."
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
