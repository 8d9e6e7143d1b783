"""Where cells run: in workers on this machine, or in this very process."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from polyglue.experiments.activity import Activity
from polyglue.experiments.cells import Cell, CellOutput
from polyglue.experiments.config.run_config import RunConfig
from polyglue.experiments.config.user_code import borrowed_process
from polyglue.experiments.runner.pool import WorkerPool
from polyglue.experiments.runner.worker.cell_runner import CellRunner
from polyglue.experiments.runner.worker.peers import CommandPeer
from polyglue.experiments.runner.worker.playing import play_cell
from rlglue_bridge.wire.codes import Code


class Backend(NamedTuple):
    """Takes cells that one instance of an agent is to play in turn."""

    submit: Callable[[Sequence[Cell]], Future[list[CellOutput]]]
    window: int  # how many to have submitted at once
    check: Callable[[], None] = lambda: None  # called while none finishes; it may raise
    warm: Callable[[Cell], None] = lambda cell: None  # called with the first of several cells


@contextlib.contextmanager
def threads(jobs: int, pool: WorkerPool) -> Iterator[ThreadPoolExecutor]:
    """Threads that only wait on the pool's workers, which are ended if the block fails."""
    with ThreadPoolExecutor(jobs) as executor:
        try:
            yield executor
        except BaseException:
            executor.shutdown(wait=False, cancel_futures=True)
            pool.close()
            raise


@contextlib.contextmanager
def local(config: RunConfig, pool: WorkerPool) -> Iterator[Backend]:
    """This machine, with `--jobs` cells at once."""

    def warm(cell: Cell) -> None:
        """Share the compiling out. On first use, each worker would otherwise do all of it."""
        if config.jobs > 1:
            parts = (CellRunner.warm_agent, CellRunner.warm_task, CellRunner.warm_loop)
            list(executor.map(lambda part: pool.ask([], cell.mdp, part, cell), parts))

    with threads(config.jobs, pool) as executor:
        yield Backend(lambda job: executor.submit(pool.play, job), 2 * config.jobs + 4, warm=warm)


@contextlib.contextmanager
def in_this_process(config: RunConfig) -> Iterator[Backend]:
    """For `--debug`: no limits and no logs, and an exception ends the run with its traceback."""

    def submit(cells: Sequence[Cell]) -> Future[list[CellOutput]]:
        future: Future[list[CellOutput]] = Future()
        future.set_result([play(cell) for cell in cells])
        return future

    def play(cell: Cell) -> CellOutput:
        with contextlib.ExitStack() as stack:
            stack.enter_context(borrowed_process())
            agent, task = (
                stack.enter_context(CommandPeer(target, role, 2)) if target.command else None
                for target, role in (
                    (cell.entrant.target, Code.agent),
                    (cell.mdp.target, Code.environment),
                )
            )
            return play_cell(cell, config, Activity(), agent, task)

    yield Backend(submit, 1)
