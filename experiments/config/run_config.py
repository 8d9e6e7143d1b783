"""The options of `run`, checked, whether they came from the command line or from Python."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from polyglue.experiments.cells import Cell, Entrant, Mdp
from polyglue.experiments.config.parsing import (
    DEFAULT_TIMEOUT,
    MAX_CELLS,
    parse_count,
    parse_pair,
    parse_seeds,
)
from polyglue.experiments.config.targets import find_agent, find_mdps
from polyglue.experiments.episodes import KEPT_EPISODES
from polyglue.experiments.formatting import seeds_text
from polyglue.experiments.registry import AGENTS
from polyglue.experiments.runner.entrants import Sweep
from rlglue_bridge.errors import PolyglueError
from rlglue_bridge.files import require_replaceable
from rlglue_bridge.settings import convert

MAX_JOBS = 1024


@dataclass(frozen=True)
class Plan:
    mdps: list[Mdp]
    agents: list[Entrant]
    sweep: Sweep
    seeds: list[int]
    transport: str
    jobs: int
    timeout: float
    kept_episodes: int
    out: Path | None
    save: Path | None
    scheduler: str | None
    command: str  # gives the same numbers again

    def cells(self, entrants: Sequence[Entrant]) -> list[Cell]:
        if (count := len(entrants) * len(self.seeds) * len(self.mdps)) > MAX_CELLS:
            raise PolyglueError(f"this run has {count:,} cells; the limit is {MAX_CELLS:,}")
        cells = [
            Cell(one, mdp, seed) for one in entrants for seed in self.seeds for mdp in self.mdps
        ]
        if self.save is None:
            return cells
        if self.save.suffix.lower() != ".npz":
            self.save.mkdir(parents=True, exist_ok=True)
            return [replace(cell, save_to=str(self.save / f"{cell.stem}.npz")) for cell in cells]
        if count > 1:
            raise PolyglueError(f"{count:,} cells cannot share one file; give --save a folder")
        if entrants[0].target in AGENTS:
            require_replaceable(self.save)
        return [replace(cells[0], save_to=str(self.save))]


def make_plan(
    what: Sequence[str],
    agents: Sequence[str],
    *,
    settings: Sequence[str] = (),
    steps: object = None,
    seeds: str = "0",
    transport: str = "socket",
    jobs: object = None,
    out: str | Path | None = None,
    timeout: object = DEFAULT_TIMEOUT,
    episode_limit: object = 0,
    keep_episodes: object = KEPT_EPISODES,
    load: str | Path | None = None,
    frozen: bool = False,
    save: str | Path | None = None,
    scheduler: str | None = None,
) -> Plan:
    if not (what and agents):
        raise PolyglueError("a run needs an MDP or suite, and an --agent; see `polyglue list`")
    mdps = find_mdps(what, steps, episode_limit)
    sweep: Sweep = {}
    for key, value in map(parse_pair, settings):
        sweep.setdefault(key, []).append(value)
    frozen = convert("frozen", frozen, bool)
    seed_list = parse_seeds(seeds)
    transport = convert("transport", transport, Literal["socket", "direct"])
    if (seconds := convert("timeout", timeout, float)) <= 0:
        raise PolyglueError(f"timeout must be more than 0 seconds, not {seconds:g}")
    job_count = _cores() if jobs is None else parse_count("jobs", jobs, high=MAX_JOBS)

    command = ["polyglue", "run", *what]
    command += [word for agent in agents for word in ("--agent", agent)]
    command += [word for pair in settings for word in ("--set", pair)]
    command += ["--steps", str(mdps[0].steps)] if steps is not None else []
    command += ["--episode-limit", str(episode_limit)] if episode_limit not in (0, "0") else []
    command += ["--load", str(load)] * bool(load) + ["--frozen"] * frozen
    command += ["--seeds", seeds_text(seed_list), "--transport", transport]
    command += ["--jobs", "1"] if jobs is not None and job_count == 1 else []
    command += ["--timeout", f"{seconds:g}"] if seconds != DEFAULT_TIMEOUT else []
    return Plan(
        mdps=mdps,
        agents=[find_agent(agent, load, frozen) for agent in agents],
        sweep=sweep,
        seeds=seed_list,
        transport=transport,
        jobs=job_count,
        timeout=seconds,
        kept_episodes=parse_count("keep-episodes", keep_episodes),
        out=Path(out).expanduser() if out else None,
        save=Path(save).expanduser().absolute() if save else None,
        scheduler=scheduler.strip() if scheduler else None,
        command=shlex.join(command),
    )


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
