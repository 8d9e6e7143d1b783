"""A file for each entrant to be handed back: their own scores, failures and output."""

import re
from collections import Counter
from pathlib import Path

from polyglue.experiments.analysis import store
from polyglue.experiments.analysis.privacy import public_names
from polyglue.experiments.analysis.ranking import Standing, cpu_seconds, has_finished
from polyglue.experiments.analysis.results import ResultSet
from polyglue.experiments.cells import CellResult
from polyglue.experiments.formatting import duration, seeds_text, shortened
from polyglue.experiments.report import wording
from polyglue.experiments.report.wording import NONE, number, printable
from rlglue_bridge.files import atomic_write

LOG_LETTERS = 500_000  # shared among an entrant's distinct logs


def write_feedback(results: ResultSet, folder: Path) -> dict[str, Path]:
    """Write a text file for each entrant, and return the paths by label.

    Tasks go by their public names. Nothing that a task or another entrant said is quoted.
    """
    agents, mdps = public_names(results.merged)
    notes = wording.scale_notes(results.public())
    folder.mkdir(parents=True, exist_ok=True)
    paths, uses = {}, Counter[str]()
    for agent, name in agents.items():  # in the order of entry, so that a name keeps its file
        stem = re.sub(r"[^\w=.-]+", "_", name).strip("._-").encode()[:200].decode(errors="ignore")
        uses[stem.casefold()] += 1
        count = uses[stem.casefold()]
        paths[agent] = folder / f"{stem or '_'}{f' ({count})' if count > 1 else ''}.txt"
    for standing in results.leaderboard:
        agent = standing.agent
        sections = [
            [f"Feedback for {agents[agent]}", *_overall(results, standing)],
            ["Results, averaged over seeds", *_results(results, agent, mdps), *notes],
            *_failures_and_logs(results, agent, mdps),
        ]
        text = "\n\n".join("\n".join(map(printable, lines)) for lines in sections)
        with atomic_write(paths[agent]) as file:
            file.write(f"{text}\n".encode())
    return paths


def _overall(results: ResultSet, standing: Standing) -> list[str]:
    ranked = sum(bool(other.rank) for other in results.leaderboard)
    cpu = cpu_seconds(results.records[standing.agent].values())
    facts = {
        "Place": f"{standing.rank} of {ranked:,}" if standing.rank else "not ranked",
        "Mean score": f"{wording.point(standing.mean)} {wording.interval(standing.mean)}".strip(),
        "Total reward": number(standing.total_reward),
        "Processor time in a cell": duration(cpu) if cpu >= 0 else NONE,
        "Cells": f"{standing.cells:,}, of which {standing.failed:,} failed",
    }
    return [f"  {name}: {value}" for name, value in facts.items() if value != NONE]


def _results(results: ResultSet, agent: str, mdps: dict[str, str]) -> list[str]:
    lines = []
    for mdp, record in results.records[agent].items():
        metrics = list(dict.fromkeys(name for cell in record.cells for name in cell.report))
        headings = ["Total reward", *wording.headings(()), *metrics]
        values = [number(record.total), *wording.numbers(record, metrics)]
        pairs = zip(headings, values, strict=True)
        facts = [f"{heading.lower()} {value}" for heading, value in pairs if value != NONE]
        lines.append(f"  {mdps[mdp]}: {'; '.join(facts + wording.gaps(record.failed, 0))}")
    return lines


def _failures_and_logs(results: ResultSet, agent: str, mdps: dict[str, str]) -> list[list[str]]:
    """Cells that say the same are listed together."""
    failures: dict[str, dict[str, list[int]]] = {}
    logs: dict[str, dict[str, list[int]]] = {}
    for mdp, record in results.records[agent].items():
        for cell in record.cells:
            folder, stored = results.merged.stored[cell.key]
            for groups, text in ((failures, _cause(cell)), (logs, _log(folder, stored))):
                if text:
                    text = text.replace(mdp, mdps[mdp])  # polyglue's messages may name the task
                    groups.setdefault(text, {}).setdefault(mdps[mdp], []).append(cell.seed)
    letters = max(200, LOG_LETTERS // max(1, len(logs)))
    return [
        [
            f"{title} {_where(seeds)}",
            *(f"  {line}" for line in shortened(text, letters).splitlines()),
        ]
        for title, groups in (("Failure on", failures), ("Your output on", logs))
        for text, seeds in groups.items()
    ]


def _where(seeds: dict[str, list[int]]) -> str:
    places = [f"{mdp} (seed {seeds_text(group)})" for mdp, group in seeds.items()]
    return wording.listed(places, 20)


def _cause(cell: CellResult) -> str:
    if has_finished(cell):
        return ""
    if cell.at_fault == "agent":
        return f"{cell.status}: {cell.error}"
    if cell.at_fault == "environment":
        return f"{cell.status}: the task failed, and not your agent. The organiser has the cause."
    return f"{cell.status}: the organiser has the cause."


def _log(folder: Path, cell: CellResult) -> str:
    path = store.log_path(folder, cell)
    if not path.is_file():
        return ""
    if cell.version < 2:
        return "Left out, since polyglue 0.1.0 kept it together with the task's output."
    return path.read_text("utf-8", "replace").expandtabs()
