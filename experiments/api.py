"""`run`, for Python programs."""

import inspect
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from polyglue.experiments.config.run_config import make_plan
from polyglue.experiments.formatting import seeds_text
from polyglue.experiments.report import write_page
from polyglue.experiments.report.results import Results, load
from polyglue.experiments.runner.sweep import Tournament
from rlglue_bridge.errors import notify, unknown


def run(
    what: str | Path | Sequence[str | Path],
    agents: str | Sequence[str],
    *,
    settings: Mapping[str, Any] | None = None,
    seeds: int | str | Iterable[int] = 0,
    quiet: bool = False,
    **options: Any,
) -> Results:
    """Do what `polyglue run` does, and return the results.

    A list among the values of `settings` is swept. `options` are the command's other options:
    steps, transport, jobs, out, timeout, episode_limit, keep_episodes, load, frozen, save and
    scheduler. Bad input raises PolyglueError; a failed cell is a row with its status.
    """
    for key in options.keys() - (known := inspect.signature(make_plan).parameters):
        raise unknown("option", key, known)
    pairs = [
        f"{key}={json.dumps(one) if isinstance(one, tuple) else one}"
        for key, value in (settings or {}).items()
        for one in (value if isinstance(value, list) else [value])
    ]
    plan = make_plan(
        [str(what)] if isinstance(what, str | Path) else [str(name) for name in what],
        [agents] if isinstance(agents, str) else agents,
        settings=pairs,
        seeds=seeds_text(seeds)
        if isinstance(seeds, Iterable) and not isinstance(seeds, str)
        else str(seeds),
        **options,
    )
    folder = Tournament(plan, quiet).play()
    results = load(folder)
    write_report(results, folder / "report.html", quiet)
    return results


def write_report(results: Results, page: Path, quiet: bool = False) -> None:
    write_page(results, page)
    if not quiet:
        notify(f"the report is {page}")
