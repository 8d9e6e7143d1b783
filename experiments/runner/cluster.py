"""Cells on a Dask cluster. Each of its workers keeps a pool of our own, as a local run does."""

import contextlib
import logging
import pkgutil
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from pathlib import Path

import rlglue_bridge
from polyglue.experiments.cells import Cell, CellOutput
from polyglue.experiments.config.run_config import RunConfig
from polyglue.experiments.config.sources import PACKAGE, digest
from polyglue.experiments.runner.backends import Backend
from polyglue.experiments.runner.pool import WorkerPool
from rlglue_bridge.errors import PolyglueError, missing_extra
from rlglue_bridge.wire.waiting import Wait


def _build() -> str:
    ours = [PACKAGE / name for name in ("agents", "environments", "experiments")]
    files = [
        path
        for folder in (*ours, Path(rlglue_bridge.__path__[0]))
        for path in sorted(folder.rglob("*.py"))
        if "classic" not in path.relative_to(folder).parts  # a wheel has it elsewhere
    ]
    return (
        f"{rlglue_bridge.__version__} (build {digest(b''.join(map(Path.read_bytes, files)))[:8]})"
    )


BUILD = _build()  # two checkouts may differ under one version number
_pools: dict[str, WorkerPool] = {}  # on a cluster's machine, which may serve several runs


def _play(run: str, build: str, config: RunConfig, cells: Sequence[Cell]) -> list[CellOutput]:
    if build != BUILD:  # it joined since the workers were last checked
        raise PolyglueError(f"a Dask worker has polyglue {BUILD}")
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
    checked: set[str] = set()

    def check() -> None:
        answers = {}
        with contextlib.suppress(OSError):
            workers = client.nthreads().keys() if client.status == "running" else set()
            if not workers:
                wait.tick(f"Dask workers at {scheduler}")
            elif new := list(workers - checked):
                # The standard library's function, which a worker has even if it lacks polyglue.
                name = f"{__name__}:BUILD"
                answers = client.run(pkgutil.resolve_name, name, workers=new, on_error="return")
        if client.status == "closed":
            raise PolyglueError(f"lost the Dask scheduler at {scheduler}")
        for worker, build in answers.items():
            if build == BUILD:
                checked.add(worker)
            elif not isinstance(build, OSError):  # otherwise it has just left
                has = f"polyglue {build}" if isinstance(build, str) else f"no polyglue ({build})"
                raise PolyglueError(f"the Dask worker {worker} has {has}; install {BUILD} there")

    def submit(cells: Sequence[Cell]) -> Future[list[CellOutput]]:
        future: Future[list[CellOutput]] = executor.submit(_play, run, BUILD, light, cells)
        return future

    with client:
        try:
            check()
            executor, light = client.get_executor(pure=False), config.for_cells()
            yield Backend(submit, 2048, check)
        finally:
            if client.status == "running":
                with contextlib.suppress(OSError):
                    client.run(_close, run, on_error="ignore")
