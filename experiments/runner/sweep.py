"""Runs every agent on every MDP with every seed, storing each cell as it finishes."""

import contextlib
import itertools
import os
import sys
import time
from collections import deque
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from pathlib import Path

from polyglue.experiments.analysis import store
from polyglue.experiments.cells import Cell, CellOutput, CellResult, cell_stem
from polyglue.experiments.config.parsing import MAX_CELLS
from polyglue.experiments.config.run_config import RunConfig
from polyglue.experiments.config.sources import file_digest
from polyglue.experiments.formatting import counted
from polyglue.experiments.runner import backends
from polyglue.experiments.runner.backends import Backend
from polyglue.experiments.runner.entrants import LoadedRun, load_run
from polyglue.experiments.runner.membership import Membership
from polyglue.experiments.runner.pool import WorkerPool
from polyglue.experiments.runner.progress import RunProgress
from rlglue_bridge.errors import PolyglueError, notify, one_line
from rlglue_bridge.files import require_replaceable

_FAILURES_SHOWN = 20
_SUMMARY_EVERY = 5.0  # seconds


class Sweep:
    """One run. `failures` counts the cells in which something went wrong."""

    def __init__(
        self, config: RunConfig, pool: WorkerPool | None = None, backend: Backend | None = None
    ) -> None:
        """A run that is one of many is given their `pool` and `backend`, and leaves them open."""
        self._config, self._pool, self._is_alone = config, pool or WorkerPool(config), not pool
        self._backend = backend
        self.results: dict[tuple[str, str, int], CellResult] = {}
        self._explained: set[str] = set()
        self.failures = 0

    def play(self) -> Path:
        """Run the cells that the folder lacks, or that failed. Returns the folder."""
        config = self._config
        with contextlib.ExitStack() as stack:
            pool = stack.enter_context(self._pool) if self._is_alone else self._pool
            loaded = load_run(config, pool)
            cells = _cells(config, loaded)
            backend = self._backend or stack.enter_context(open_backend(config, pool))
            name = loaded.entrants[0].label if len(loaded.entrants) == 1 else "tournament"
            self.folder = config.out or store.new_folder(name)
            stack.enter_context(store.writing_to(self.folder))
            self._membership = joined = Membership(self.folder, config, loaded)
            self.results = {result.key: result for result in joined.join()}
            cells = [cell for cell in cells if cell.entrant.label in joined.provenance.agents]
            jobs = self._jobs(cells)
            if self._is_alone and not config.quiet:
                count = sum(map(len, jobs))
                had = f" ({len(cells) - count:,} more are already there)" * (count < len(cells))
                notify(f"running {counted(count, 'cell')} into {self.folder}{had}")
            try:
                self._play_jobs(jobs, backend)
            except BaseException:
                with contextlib.suppress(OSError):
                    self._write_summary()
                if self.results and self._is_alone:
                    notify(f"finished cells are kept; to go on, run again with --out {self.folder}")
                raise
            self._write_summary()
        return self.folder

    def _has_result(self, cell: Cell) -> bool:
        return cell.key in self.results and self.results[cell.key].status == "ok"

    def _is_wanted(self, cell: Cell) -> bool:
        if not self._has_result(cell):  # a change to one entrant is no second try for the others
            return not (
                cell.key in self.results and (self._config.replace or self._config.withdraw)
            )
        saved = self.results[cell.key].made_with.get("saved agent")
        return bool(cell.save_to) and file_digest(cell.save_to) != saved

    def _jobs(self, cells: list[Cell]) -> list[list[Cell]]:
        """The cells to play, grouped by instance. One that remembers meets earlier MDPs again."""
        jobs = []
        for _, group in itertools.groupby(cells, lambda cell: (cell.entrant.label, cell.seed)):
            row = list(group)
            wanted = [place for place, cell in enumerate(row) if self._is_wanted(cell)]
            if wanted and self._membership.has_one_instance(row[0].entrant.label):
                jobs.append(row[: wanted[-1] + 1])
            else:
                jobs += [[row[place]] for place in wanted]
        if again := sum(self._has_result(cell) for job in jobs for cell in job):
            notify(f"playing {again:,} finished cells again for what their agents learn there")
        return jobs

    def _play_jobs(self, jobs: list[list[Cell]], backend: Backend) -> None:
        self._check = backend.check
        if jobs[1:]:
            backend.warm(jobs[0][0])
        waiting, cells = deque(jobs), [cell for job in jobs for cell in job]
        running: dict[Future[list[CellOutput]], list[Cell]] = {}
        done = steps = summarised = 0
        next_summary, budget = 0.0, sum(cell.mdp.steps for cell in cells)
        with RunProgress(len(cells), budget, self._config.quiet or self._config.debug) as bar:
            while done < len(cells):
                while waiting and len(running) < backend.window:
                    job = self._as_it_stood(waiting.popleft())
                    running[backend.submit(job)] = job
                finished, _ = wait(running, timeout=0.25, return_when=FIRST_COMPLETED)
                for future in finished:
                    if self._collect(future, job := running.pop(future)):
                        done, steps = done + len(job), steps + sum(cell.mdp.steps for cell in job)
                    else:
                        waiting.appendleft(job)
                if not finished:
                    backend.check()
                if done > summarised and time.monotonic() > next_summary:
                    self._write_summary()
                    pause = _SUMMARY_EVERY + len(self.results) / 2000
                    summarised, next_summary = done, time.monotonic() + pause
                bar.update(done, min(steps + self._pool.steps_in_hand, budget))

    def _as_it_stood(self, cells: list[Cell]) -> list[Cell]:
        return [self._membership.provenance.as_it_stood(cell) for cell in cells]

    def _collect(self, future: Future[list[CellOutput]], cells: list[Cell]) -> bool:
        """False if the cells are to be played again."""
        try:
            outputs = future.result()
        except Exception as error:
            if future.cancelled() or isinstance(error, OSError):
                raise PolyglueError(f"cells cannot be run any more: {one_line(error)}") from None
            self._check()
            for cell in cells:  # its worker was lost, which says nothing of the entrant
                self._report(cell, f"not played: {one_line(error)}")
            return True
        played = list(zip(cells, outputs, strict=True))
        changed = self._membership.changed_file(played)
        if changed and self._as_it_stood(cells) != cells:
            return False
        for cell, output in played:
            if changed:
                self._report(cell, f"not kept: {changed} changed during the run")
            else:
                self._keep(cell, output)
        return True

    def _keep(self, cell: Cell, output: CellOutput) -> None:
        result = output.result
        if cell.save_to and result.status != "ok" and os.path.exists(cell.save_to):
            notify(f"{cell.save_to} is still an older agent, since its cell failed")
        elif cell.save_to and not result.error:
            result.made_with["saved agent"] = file_digest(cell.save_to)
        if not self._has_result(cell):
            store.write_cell(self.folder, output)
            self.results[cell.key] = result
        elif saved := result.made_with.get("saved agent"):
            self.results[cell.key].made_with["saved agent"] = saved
            store.write_record(self.folder, self.results[cell.key])
        is_tasks = result.at_fault == "environment"
        log = output.task_log if is_tasks else output.log
        if result.error:
            where = f" (its output: {store.log_path(self.folder, result, is_tasks)})" * bool(log)
            self._report(cell, f"{result.status}: {result.error}{where}")
        if result.status == "crashed" and result.agent not in self._explained and log:
            self._explained.add(result.agent)
            ending = log[max(log.rfind("Traceback (most recent call last)"), 0) :]
            print("\n".join(ending.splitlines()[-40:])[-8000:], file=sys.stderr)

    def _report(self, cell: Cell, problem: str) -> None:
        self.failures += 1
        if self.failures <= _FAILURES_SHOWN:
            notify("{} on {}, seed {}: ".format(*cell.key) + problem)

    def _write_summary(self) -> None:
        manifest = store.read_manifest(self.folder)
        store.write_summary(self.folder, store.in_order(self.results.values(), manifest))


def open_backend(config: RunConfig, pool: WorkerPool) -> contextlib.AbstractContextManager[Backend]:
    """Where the run's options say that its cells are played."""
    if config.debug:
        return backends.in_this_process(config)
    if config.scheduler:
        from polyglue.experiments.runner.cluster import cluster

        return cluster(config)
    return backends.local(config, pool)


def _cells(config: RunConfig, loaded: LoadedRun) -> list[Cell]:
    if (count := len(loaded.entrants) * len(config.seeds) * len(loaded.mdps)) > MAX_CELLS:
        raise PolyglueError(f"this run has {count:,} cells; the limit is {MAX_CELLS:,}")
    every = itertools.product(loaded.entrants, config.seeds, loaded.mdps)
    cells = [Cell(entrant, mdp, seed) for entrant, seed, mdp in every]
    if config.save is None or not cells:
        return cells
    save = config.save.absolute()
    if save.suffix.lower() != ".npz":
        save.mkdir(parents=True, exist_ok=True)
        return [replace(cell, save_to=str(save / f"{cell_stem(*cell.key)}.npz")) for cell in cells]
    if count > 1:
        raise PolyglueError(f"{count:,} cells cannot share one file; give --save a folder")
    if not cells[0].entrant.target.is_users:
        require_replaceable(save)
    return [replace(cells[0], save_to=str(save))]
