"""Plays the defaults, the trials and then the test, as runs that share one pool of workers."""

import contextlib
import copy
import json
import math
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from polyglue.experiments import statistics
from polyglue.experiments.activity import Call
from polyglue.experiments.analysis import store
from polyglue.experiments.analysis.manifest import stored_manifest
from polyglue.experiments.analysis.ranking import has_finished
from polyglue.experiments.cells import CellResult, Entrant, Failure
from polyglue.experiments.config.run_config import RunConfig
from polyglue.experiments.config.targets import find_agent
from polyglue.experiments.formatting import counted, seeds_text
from polyglue.experiments.report.results import load
from polyglue.experiments.runner.entrants import LoadedRun, load_run
from polyglue.experiments.runner.pool import WorkerPool
from polyglue.experiments.runner.sweep import Sweep, open_backend
from polyglue.experiments.runner.worker.cell_runner import CellRunner
from polyglue.experiments.tuning.config import TuneConfig
from polyglue.experiments.tuning.journal import Journal
from polyglue.experiments.tuning.objective import Objective
from polyglue.experiments.tuning.outcome import (
    DEFAULTS,
    TUNED,
    Tuning,
    settings_text,
    unseen,
    value_text,
)
from polyglue.experiments.tuning.ranges import Range, fitted, real_settings
from polyglue.experiments.tuning.sampling import Trial, next_settings
from rlglue_bridge.errors import PolyglueError, notify

_MOST_FAILED_AT_START = 10  # trials; if all of them fail, the fault is not in the settings


class Search:
    """One search. Its folder has `tuning.json`, and the results folders `search` and `test`."""

    def __init__(self, config: TuneConfig) -> None:
        self._config, self._run = config, config.search
        self._pool = WorkerPool(config.search)

    def play(self) -> Tuning:
        """Go on from the trials that the folder has, and test the best of all."""
        config, run = self._config, self._run
        with self._pool, contextlib.ExitStack() as stack:
            self._validate()
            self._backend = stack.enter_context(open_backend(run, self._pool))
            self._folder = folder = run.out or store.new_folder(f"tune {self._agent.label}")
            if (folder / store.MANIFEST).exists():
                raise PolyglueError(f"{folder} holds the results of a run; use another --out")
            with store.writing_to(folder):
                ranges = {name: str(one) for name, one in sorted(self._ranges.items())}
                search: dict[str, Any] = {"ranges": ranges}
                for side, one in (("", run), ("test ", config.test)):
                    search[f"{side}MDPs"] = [mdp.name for mdp in one.mdps]
                search["seeds"] = seeds_text(run.seeds)
                journal = Journal(folder, search)
                try:
                    self._search(journal)
                    return self._test(journal.trials)
                except KeyboardInterrupt:
                    notify(f"finished trials are kept; to go on, tune again with --out {folder}")
                    raise

    def _validate(self) -> None:
        """Load everything once, so each trial has the same code, and bad input is refused early."""
        run, test = self._run, self._config.test
        loaded = load_run(run, self._pool)
        self._agent, run.mdps = loaded.entrants[0], loaded.mdps
        test.mdps = self._load(test, [self._agent]).mdps
        target = self._agent.target
        job = (CellRunner.inspect, target, Call.agent_load, real_settings, self._agent)
        found = self._pool.ask(["agent"] * target.is_users, run.mdps[0], *job)
        if isinstance(found, Failure):
            raise PolyglueError(f"{target.text} cannot be loaded: {found.error}")
        try:
            self._ranges: dict[str, Range] = fitted(self._config.ranges, *found[0])
        except PolyglueError as error:
            raise PolyglueError(f"{target.text}: {error}") from None
        for name, one in self._ranges.items() if not target.is_users else ():
            for value in one.choices or (one.low, one.high):
                self._load(run, [self._entrant("", {name: value})])

    def _search(self, journal: Journal) -> None:
        run, trials, wanted = self._run, journal.trials, self._config.trials
        objective, had = Objective(run.mdps), f" ({len(trials):,} are already there)"
        self._say(
            f"running {counted(wanted, 'trial')} on {counted(len(run.mdps), 'MDP')} and "
            f"{counted(len(run.seeds), 'seed')} into {self._folder}{had * bool(trials)}"
        )
        defaults = self._play(run, "search", [self._entrant(DEFAULTS, {})])
        if objective.name == "gain":
            objective.calibrate(defaults, self._play_random(run))
        self._say(f"the defaults: {_reached(objective, objective(defaults))}")
        while len(trials) < wanted and not (
            len(trials) >= _MOST_FAILED_AT_START and not _best(trials)
        ):
            settings = next_settings(self._ranges, trials)
            earlier = [trial.value for trial in trials if trial.settings == settings]
            value = earlier[0] if earlier else self._try(len(trials) + 1, settings, objective)
            trial = journal.add(settings, value)
            self._say(
                f"trial {trial.number} of {wanted}: {_reached(objective, value)} with "
                f"{settings_text(settings)}{', the best so far' * (trial is _best(trials))}"
            )

    def _try(self, number: int, settings: dict[str, Any], objective: Objective) -> float:
        entrant = self._entrant(f"trial {number}", settings)
        try:  # on one MDP, which is enough to find settings that do not go together
            self._load(self._run, [entrant], mdps=1)
        except PolyglueError as error:
            notify(f"{entrant.label}: {error}")
            return -math.inf
        return objective(self._play(self._run, "search", [entrant]))

    def _test(self, trials: list[Trial]) -> Tuning:
        if not (winner := _best(trials)):
            raise PolyglueError(f"every trial failed; see {self._folder / 'search'}")
        test = self._config.test
        self._say(f"testing trial {winner.number} against the defaults")
        entrants = [self._entrant(TUNED, winner.settings), self._entrant(DEFAULTS, {})]
        stored = stored_manifest(self._folder / "test")
        earlier = stored["agents"].get(TUNED)
        now = self._load(test, entrants[:1], mdps=1).definitions[TUNED]
        if earlier and earlier["settings"] != json.loads(json.dumps(now["settings"])):
            test.replace = [TUNED]
        if earlier and stored["runs"][-1]["seeds"] != seeds_text(test.seeds):
            test.replace = [TUNED, DEFAULTS]
        cells = self._play(test, "test", entrants)
        results, objective = load(self._folder / "test"), Objective(test.mdps)
        results.save(self._folder / "test" / "report.html")
        ranks = {standing.agent: standing.mean for standing in results.leaderboard}

        def estimate(label: str) -> statistics.Estimate | None:
            if not all(map(has_finished, own := [cell for cell in cells if cell.agent == label])):
                return None
            return (
                ranks[label] if objective.name == "gain" else statistics.mean(objective.sample(own))
            )

        return Tuning(
            best=winner.settings,
            trials=trials,
            results=results,
            measure="rank score" if objective.name == "gain" else objective.name,
            tuned=estimate(TUNED),
            defaults=estimate(DEFAULTS),
            unseen_mdps=unseen(test.mdps, self._run.mdps),
            folder=self._folder,
        )

    def _entrant(self, label: str, settings: dict[str, Any]) -> Entrant:
        return replace(self._agent, label=label, settings=self._agent.settings | settings)

    def _load(self, run: RunConfig, agents: list[Entrant], mdps: int | None = None) -> LoadedRun:
        run = _with_agents(run, agents, None)
        run.mdps = run.mdps[:mdps]
        return load_run(run, self._pool)

    def _play(self, run: RunConfig, part: str, agents: list[Entrant]) -> list[CellResult]:
        sweep = Sweep(_with_agents(run, agents, self._folder / part), self._pool, self._backend)
        sweep.play()
        keys = [(a.label, mdp.name, seed) for a in agents for mdp in run.mdps for seed in run.seeds]
        if not all(key in sweep.results for key in keys):
            raise PolyglueError(f"cells were lost; to go on, tune again with --out {self._folder}")
        return [sweep.results[key] for key in keys]

    def _play_random(self, run: RunConfig) -> list[CellResult]:
        agents = [replace(find_agent("random"), label="random")]
        try:
            self._load(run, agents)
        except PolyglueError:  # the defaults' spread is then the whole scale
            return []
        return self._play(run, "search", agents)

    def _say(self, text: str) -> None:
        if not self._run.quiet:
            notify(text)


def _with_agents(run: RunConfig, agents: list[Entrant], out: Path | None) -> RunConfig:
    run = copy.copy(run)
    run.agents, run.out, run.settings = agents, out, {}
    return run


def _best(trials: Iterable[Trial]) -> Trial | None:
    finished = (trial for trial in trials if math.isfinite(trial.value))
    return max(finished, key=lambda trial: trial.value, default=None)


def _reached(objective: Objective, value: float) -> str:
    return f"{objective.name} {value_text(value)}" if math.isfinite(value) else "failed"
