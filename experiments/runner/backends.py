"""Where cells run: on this machine, or on a Dask cluster."""

import contextlib
import functools
import logging
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from polyglue.experiments.cells import Cell, CellOutput
from polyglue.experiments.config.run_config import RunConfig
from polyglue.experiments.runner.pool import WorkerPool
from rlglue_bridge.errors import PolyglueError, missing_extra
from rlglue_bridge.wire.waiting import Wait


class Backend(NamedTuple):
    """Takes cells that one instance of an agent is to play in turn."""

    submit: Callable[[Sequence[Cell]], Future[list[CellOutput]]]
    window: int  # how many to have submitted at once
    check: Callable[[], None] = lambda: None  # called while none finishes; it may raise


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
    with threads(config.jobs, pool) as executor:
        yield Backend(lambda cells: executor.submit(pool.play, cells), 2 * config.jobs + 4)


_pools: dict[str, WorkerPool] = {}  # on a cluster's machine, which may serve several runs


def _play(run: str, config: RunConfig, cells: Sequence[Cell]) -> list[CellOutput]:
    return _pools.setdefault(run, WorkerPool(config)).play(cells)


def _close(run: str) -> None:
    if pool := _pools.pop(run, None):
        pool.close()


@contextlib.contextmanager
def cluster(config: RunConfig) -> Iterator[Backend]:
    """The Dask cluster at `--scheduler`, with a cell for each of its threads."""
    try:
        from distributed import Client
    except ImportError:
        raise missing_extra("--scheduler", "cluster") from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    scheduler, run, wait = config.scheduler, uuid.uuid4().hex, Wait(first_notice=3)
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise PolyglueError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None

    def check() -> None:
        try:
            deserted = client.status != "running" or not client.nthreads()
        except OSError:
            deserted = True
        if client.status == "closed":
            raise PolyglueError(f"lost the Dask scheduler at {scheduler}")
        if deserted:
            wait.tick(f"Dask workers at {scheduler}")

    with client:
        try:
            submit = client.get_executor(pure=False).submit
            yield Backend(functools.partial(submit, _play, run, config.for_cells()), 2048, check)
        finally:
            if client.status == "running":
                with contextlib.suppress(OSError):
                    client.run(_close, run, on_error="ignore")
