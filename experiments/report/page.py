"""One HTML page with everything in it: no script, and nothing to fetch."""

import itertools
import json
import math
import os
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from experiments.options import seeds_text
from experiments.ranking import Record, seconds_per_step
from experiments.report import wording
from experiments.report.curves import GREY, colours_of, draw_curves
from experiments.report.svg import SvgAxes, escape, interval_bars
from experiments.report.wording import NONE, counted, number, shortened
from experiments.results import Results
from experiments.scores import yardstick
from experiments.statistics import RESAMPLES, Estimate
from rlglue_bridge.files import atomic_write

# These keep the page of 10,000 cells under 10 MB whatever its shape. No table loses a row.
MOST_COMPARED = 10
MOST_PLOTS = 100
MOST_CURVES = 2000
MOST_BARS = 500
ERROR_LETTERS = 500_000  # shared among the failures
OPEN_ROWS = 25  # a longer table scrolls

Colours = Mapping[str, str]  # by entrant, in the leaderboard's order


def write_page(results: Results, path: str | os.PathLike[str]) -> None:
    colours = colours_of([standing.agent for standing in results.leaderboard])
    sections = {
        "Leaderboard": _leaderboard(results, colours),
        "Head to head": _head_to_head(results, colours),
        "Failed cells": _failures(results),
        "Missing cells": _missing(results),
        "Each MDP": _mdps(results, colours),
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
<main>{_paragraphs(wording.cautions(results), "caution")}
{body}</main></body></html>
"""
    with atomic_write(Path(path)) as file:
        file.write(page.encode())


def _leaderboard(results: Results, colours: Colours) -> str:
    if not results.cells:
        return _paragraphs(["No cell has finished."])
    board, missing = results.leaderboard, Counter(key[0] for key in results.missing)
    drawn, shades = board[:MOST_BARS], list(colours.values())[:MOST_BARS]
    bars = interval_bars([standing.mean for standing in drawn], shades)
    bars += [""] * (len(board) - len(bars))
    rows = []
    for standing, bar in zip(board, bars, strict=True):
        records = results.records[standing.agent].values()
        rows.append(
            [
                f'<span class="rank">{standing.rank or NONE}</span>{_key(standing.agent, colours)}',
                number(standing.total_reward),
                _estimate(standing.mean),
                bar,
                _estimate(standing.interquartile_mean),
                _time(records),
                _count(standing.cells, standing.failed, missing[standing.agent]),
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
    notes = [*wording.scale_notes(results), method, *wording.seed_notes(results)]
    return _table([*headings, "Time per step", "Cells"], rows, "board") + _paragraphs(notes)


def _head_to_head(results: Results, colours: Colours) -> str:
    ranked = [standing.agent for standing in results.leaderboard if standing.rank]
    agents = ranked[:MOST_COMPARED]
    if len(agents) < 2:
        return ""
    chances = {}
    for first, second in itertools.combinations(agents, 2):
        value, bounds = chances[first, second] = results.probability_of_improvement(first, second)
        chances[second, first] = Estimate(1 - value, bounds and (1 - bounds[1], 1 - bounds[0]))
    rows = [
        [_key(first, colours), *(_chance(chances.get((first, second))) for second in agents)]
        for first in agents
    ]
    note = (
        "Probability of improvement: the chance that a run of the row's entrant earns more than a "
        "run of the column's, on an MDP picked at random. Ties count half, and a failed run loses "
        "to any that finished. A box is coloured only if its 95% interval leaves out 0.5."
    )
    if len(ranked) > len(agents):
        note += f" These are the first {len(agents)} of {len(ranked):,} entrants."
    headings = ["", *(_key(agent, colours, 30) for agent in agents)]
    return _table(headings, rows, "matrix") + _paragraphs([note])


def _chance(chance: Estimate | None) -> str:
    if not chance:
        return ""
    low, high = chance.interval or (0, 1)
    verdict = "wins" if low > 0.5 + 1e-9 else "loses" if high < 0.5 - 1e-9 else "open"
    bounds = wording.interval(chance, 2)
    return f'<div class="{verdict}">{chance.value:z.2f}<small>{bounds}</small></div>'


def _failures(results: Results) -> str:
    faults = wording.faults(results)
    letters = min(2000, max(40, ERROR_LETTERS // max(1, len(faults))))
    rows = [
        [_name(agent), _name(mdp), seeds, escape(status), escape(shortened(error, letters))]
        for agent, mdp, seeds, status, error in faults
    ]
    note = "summary.csv has each message in full, and logs/ has what the entrant printed."
    headings = ["Entrant", "MDP", "Seeds", "Status", "Cause"]
    return _table(headings, rows, "words") + _paragraphs([note]) if rows else ""


def _missing(results: Results) -> str:
    seeds: dict[tuple[str, str], list[int]] = defaultdict(list)
    for agent, mdp, seed in results.missing:
        seeds[agent, mdp].append(seed)
    mdps = defaultdict(list)
    for (agent, mdp), group in seeds.items():
        mdps[agent, seeds_text(group)].append(mdp)
    rows = [
        [_name(agent), escape(wording.listed(names, 20)), span]
        for (agent, span), names in mdps.items()
    ]
    return _table(["Entrant", "MDPs", "Seeds"], rows, "words") if rows else ""


def _mdps(results: Results, colours: Colours) -> str:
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
            [_key(agent, colours), *_figures(records[agent], names, missing[agent, mdp])]
            for agent in sorted(records, key=lambda agent: -records[agent].score)
        ]
        scale = "" if yardstick(definition) else ", no yardstick"
        cards.append(
            f"<article><h3>{escape(mdp)} <small>{counted(definition.steps, 'step')}{scale}</small>"
            f"</h3>{axes.render(f'Learning curves on {mdp}')}"
            f"{_table(['Entrant', *_headings(names)], rows, open_rows=12)}</article>"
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
        [_name(mdp), _name(agent), *_figures(record, results.figure_names, missing[agent, mdp])]
        for mdp in mdps[MOST_PLOTS:]
        for agent, record in by_mdp[mdp].items()
    ]
    page = _paragraphs([note]) + f'<div class="cards">{"".join(cards)}</div>'
    if rest:
        page += f"<h3>{counted(len(mdps) - MOST_PLOTS, 'further MDP')}, not drawn</h3>"
        page += _table(["MDP", "Entrant", *_headings(results.figure_names)], rest)
    return page


def _headings(names: Sequence[str]) -> list[str]:
    return ["Total reward", "Score", "Episodes", *map(escape, names), "Per step", "Seeds"]


def _figures(record: Record, names: Sequence[str], missing: int) -> list[str]:
    spread = "" if math.isnan(record.spread) else f" <small>± {number(record.spread)}</small>"
    return [
        number(record.total) + spread,
        wording.score(record.score),
        number(record.episodes),
        *(number(record.figure(name)) for name in names),
        _time([record]),
        _count(len(record.cells), record.failed, missing),
    ]


def _reproduction(results: Results) -> str:
    commands = [command for folder in results.folders for command in results.commands[folder]]
    commands.append(shlex.join(["polyglue", "report", *map(str, results.folders)]))
    page = "".join(f"<pre>{escape(command)}</pre>" for command in commands)
    mdps = {name: vars(mdp) for name, mdp in results.mdp_definitions.items()}
    for kind, definitions in (("entrant", results.agent_definitions), ("MDP", mdps)):
        rows = [[escape(name), _definition(fields)] for name, fields in definitions.items()]
        table = _table(["Name", "Definition"], rows, "words")
        page += f"<details><summary>{counted(len(rows), kind)} in full</summary>{table}</details>"
    return page


def _definition(fields: Mapping[str, Any]) -> str:
    given = {key: value for key, value in fields.items() if value and key not in ("name", "label")}
    return f"<code>{escape(json.dumps(given, ensure_ascii=False))}</code>"


def _table(
    headings: Sequence[str],
    rows: Sequence[Sequence[str]],
    kind: str = "",
    open_rows: int = OPEN_ROWS,
) -> str:
    """Headings and cells are HTML already. A column with nothing in it is left out."""
    kept = [i for i in range(len(headings)) if any(row[i] not in ("", NONE) for row in rows)]
    head = "".join(f"<th>{headings[i]}</th>" for i in kept)
    body = "\n".join("<tr>" + "".join(f"<td>{row[i]}</td>" for i in kept) + "</tr>" for row in rows)
    long = " long" if len(rows) > open_rows else ""
    return (
        f'<div class="table {kind}{long}"><table><thead><tr>{head}</tr></thead>'
        f"<tbody>{body}</tbody></table></div>"
    )


def _paragraphs(texts: Iterable[str], kind: str = "note") -> str:
    return "".join(f'<p class="{kind}">{escape(text)}</p>' for text in texts)


def _name(name: str, letters: int = 100) -> str:
    return escape(shortened(name, letters))


def _key(agent: str, colours: Colours, letters: int = 100) -> str:
    dot = "" if colours[agent] == GREY else f'<i style="background:{colours[agent]}"></i>'
    return dot + _name(agent, letters)


def _estimate(estimate: Estimate | None) -> str:
    bounds = wording.interval(estimate)
    return wording.point(estimate) + (f" <small>{bounds}</small>" if bounds else "")


def _time(records: Iterable[Record]) -> str:
    return wording.duration(seconds_per_step([c for record in records for c in record.finished]))


def _count(stored: int, failed: int, missing: int) -> str:
    gaps = "".join(f"<em>{gap}</em>" for gap in wording.gaps(failed, missing))
    return f"{stored + missing:,}{gaps}"
