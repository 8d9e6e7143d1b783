"""Where cells run: on this machine or on a Dask cluster, behind `concurrent.futures.Executor`."""

import contextlib
import logging
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import NamedTuple

from polyglue.experiments.runner.pool import dismiss_crew
from rlglue_bridge.errors import PolyglueError, missing_extra
from rlglue_bridge.wire.waiting import Wait


class Venue(NamedTuple):
    executor: Executor
    window: int  # how many cells to have submitted at once
    while_idle: Callable[[], None] = lambda: None


@contextlib.contextmanager
def local(run: str, jobs: int) -> Iterator[Venue]:
    """Each thread only waits on a worker process."""
    with ThreadPoolExecutor(jobs) as executor:
        try:
            yield Venue(executor, 2 * jobs + 4)
        finally:
            executor.shutdown(wait=False, cancel_futures=True)
            dismiss_crew(run)


@contextlib.contextmanager
def cluster(run: str, scheduler: str) -> Iterator[Venue]:
    try:
        from distributed import Client
    except ImportError:
        raise missing_extra("--scheduler", "cluster") from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise PolyglueError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
    wait = Wait(first_notice=3)

    def say_if_deserted() -> None:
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
            yield Venue(client.get_executor(pure=False), 2048, say_if_deserted)
        finally:
            if client.status == "running":
                with contextlib.suppress(OSError):
                    client.run(dismiss_crew, run, on_error="ignore")
