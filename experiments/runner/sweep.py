"""Runs every agent on every MDP with every seed, storing each cell as it finishes."""

import contextlib
import itertools
import os
import sys
import time
import uuid
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import asdict, replace
from pathlib import Path

from polyglue.experiments.analysis import store
from polyglue.experiments.analysis.manifest import join_experiment
from polyglue.experiments.cells import Cell, CellOutput, CellResult, Conditions, Entrant
from polyglue.experiments.config.run_config import Plan
from polyglue.experiments.config.targets import source_file
from polyglue.experiments.formatting import counted, seeds_text
from polyglue.experiments.registry import AGENTS
from polyglue.experiments.runner import backends
from polyglue.experiments.runner.entrants import enter, fingerprint
from polyglue.experiments.runner.pool import crew_of, dismiss_crew, run_cell
from polyglue.experiments.runner.progress import RunProgress
from rlglue_bridge.errors import PolyglueError, notify, one_line

_FAILURES_SHOWN = 20
_SUMMARY_EVERY = 5.0  # seconds


class Tournament:
    def __init__(self, plan: Plan, quiet: bool = False) -> None:
        self._plan, self._quiet = plan, quiet
        self._run = uuid.uuid4().hex
        self._conditions = Conditions(plan.transport, plan.timeout, plan.kept_episodes, os.getcwd())
        self._crew = crew_of(self._run, self._conditions)
        self._results: dict[tuple[str, str, int], CellResult] = {}
        self._explained: set[str] = set()
        self.failures = 0

    def play(self) -> Path:
        """Run the cells that the folder lacks, or that failed. Returns the folder."""
        plan = self._plan
        with contextlib.ExitStack() as stack:
            stack.callback(dismiss_crew, self._run)
            with self._crew.warming(self._spare_workers(), plan.mdps[0]):
                entered = enter(plan.agents, plan.sweep, plan.mdps, self._crew)
            cells = plan.cells([entrant for entrant, _ in entered])
            venue = stack.enter_context(
                backends.cluster(self._run, plan.scheduler)
                if plan.scheduler
                else backends.local(self._run, plan.jobs)
            )
            self.folder = plan.out or store.new_folder(_folder_name([e for e, _ in entered]))
            stack.enter_context(store.writing_to(self.folder))
            stored = join_experiment(
                self.folder,
                {entrant.label: definition for entrant, definition in entered},
                {
                    mdp.name: asdict(mdp) | {"source file": fingerprint(source_file(mdp.target))}
                    for mdp in plan.mdps
                },
                {"command": plan.command, "seeds": seeds_text(plan.seeds)},
            )
            self._results = {(cell.agent, cell.mdp, cell.seed): cell for cell in stored}
            to_run = self._still_to_run(cells)
            if not self._quiet:
                had = len(cells) - len(to_run)
                resumed = f" ({had:,} more are already there)" if had else ""
                notify(f"running {counted(len(to_run), 'cell')} into {self.folder}{resumed}")
            try:
                self._play_cells(to_run, venue)
            except BaseException:
                with contextlib.suppress(OSError):
                    self._write_summary()
                if self._results:
                    notify(f"finished cells are kept; to go on, run again with --out {self.folder}")
                raise
            self._write_summary()
        return self.folder

    def _spare_workers(self) -> int:
        """How many are sure to be needed here, beside the one that vets the run."""
        plan = self._plan
        cells = len(plan.agents) * len(plan.mdps) * len(plan.seeds)
        return 0 if plan.scheduler else min(plan.jobs, cells) - 1

    def _has_result(self, cell: Cell) -> bool:
        result = self._results.get((cell.entrant.label, cell.mdp.name, cell.seed))
        return bool(result and result.status == "ok")

    def _still_to_run(self, cells: list[Cell]) -> list[Cell]:
        """A bundled agent starts afresh at each init, so it can always be used again.

        Any other might remember. It goes on to its next MDP only where cells run one at a time,
        as in 2009, and on resuming it must then meet the earlier MDPs again.
        """
        in_turn = self._plan.jobs == 1 and not self._plan.scheduler
        to_run: list[Cell] = []
        following: Cell | None = None  # the next cell, if it is to be run
        for cell in reversed(cells):
            is_bundled = cell.entrant.target in AGENTS
            goes_on = following and (following.entrant, following.seed) == (cell.entrant, cell.seed)
            remembers = bool(in_turn and goes_on and not is_bundled)
            is_saved = not cell.save_to or os.path.exists(cell.save_to)
            following = cell if remembers or not (self._has_result(cell) and is_saved) else None
            if following:
                to_run.append(replace(cell, keep_agent=is_bundled or remembers))
        if again := sum(map(self._has_result, to_run)):
            notify(f"playing {again:,} finished cells again for what their agents learn there")
        return to_run[::-1]

    def _play_cells(self, cells: list[Cell], venue: backends.Venue) -> None:
        waiting = iter(cells)
        running: dict[Future[CellOutput], Cell] = {}
        done = steps = summarised = 0
        next_summary = 0.0
        with RunProgress(len(cells), sum(cell.mdp.steps for cell in cells), self._quiet) as bar:
            while done < len(cells):
                for cell in itertools.islice(waiting, venue.window - len(running)):
                    future = venue.executor.submit(run_cell, self._run, cell, self._conditions)
                    running[future] = cell
                finished, _ = wait(running, timeout=0.25, return_when=FIRST_COMPLETED)
                for future in finished:
                    cell = running.pop(future)
                    self._keep(_output_of(future, cell), cell)
                    done, steps = done + 1, steps + cell.mdp.steps
                if not finished:
                    venue.while_idle()
                if done > summarised and time.monotonic() > next_summary:
                    self._write_summary()
                    pause = _SUMMARY_EVERY + len(self._results) / 2000
                    summarised, next_summary = done, time.monotonic() + pause
                bar.update(done, steps + self._crew.steps_in_hand)

    def _keep(self, output: CellOutput, cell: Cell) -> None:
        result = output.result
        if not self._has_result(cell):
            store.write_cell(self.folder, output)
            self._results[result.agent, result.mdp, result.seed] = result
        if not result.error:
            return
        self.failures += 1
        if self.failures <= _FAILURES_SHOWN:
            where = f" (its output: {store.log_path(self.folder, result)})" if output.log else ""
            name = f"{result.agent} on {result.mdp}, seed {result.seed}"
            notify(f"{name}: {result.status}: {result.error}{where}")
        if result.status == "crashed" and result.agent not in self._explained and output.log:
            self._explained.add(result.agent)
            ending = output.log[max(output.log.rfind("Traceback (most recent call last)"), 0) :]
            print("\n".join(ending.splitlines()[-40:])[-8000:], file=sys.stderr)

    def _write_summary(self) -> None:
        manifest = store.read_manifest(self.folder)
        store.write_summary(self.folder, store.in_order(self._results.values(), manifest))


def _output_of(future: Future[CellOutput], cell: Cell) -> CellOutput:
    try:
        return future.result()
    except Exception as error:
        if future.cancelled() or isinstance(error, OSError):
            raise PolyglueError(f"cells cannot be run any more: {one_line(error)}") from None
        result = CellResult(cell.entrant.label, cell.mdp.name, cell.seed, 0)
        result.status, result.error = "crashed", one_line(error)  # a cluster gave up on it
        return CellOutput(result)


def _folder_name(entrants: list[Entrant]) -> str:
    return "tournament" if entrants[1:] else entrants[0].label
