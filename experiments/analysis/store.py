"""The results folder: its manifest, a record per cell, and `summary.csv`."""

import contextlib
import csv
import fcntl
import io
import itertools
import json
import re
import time
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polyglue.experiments.analysis.migration import upgrade_manifest
from polyglue.experiments.cells import MEAN_RETURN, CellOutput, CellResult, Mdp
from polyglue.experiments.episodes import remeasure
from polyglue.experiments.yardsticks import yardstick
from rlglue_bridge.errors import PolyglueError
from rlglue_bridge.files import PARTIAL_FILES, atomic_write, require_version

FORMAT_VERSION = 2
UNREADABLE = (OSError, EOFError, ValueError, zipfile.BadZipFile, zlib.error)  # an episodes file
MANIFEST = "manifest.json"
COLUMNS = (
    "agent",
    "mdp",
    "seed",
    "steps",
    "episodes",
    "total_reward",
    "seconds",
    "status",
    "truncated",
    "final_return",
    "cpu_seconds",
)


def new_folder(name: str) -> Path:
    """Make a folder under `results/` that no other run has."""
    stem = time.strftime("%Y%m%d-%H%M%S-") + re.sub(r"[^A-Za-z0-9]+", "-", name)[:40].strip("-")
    Path("results").mkdir(exist_ok=True)
    for attempt in itertools.count(1):
        folder = Path("results", stem if attempt == 1 else f"{stem}-{attempt}")
        with contextlib.suppress(FileExistsError):
            folder.mkdir()
            break
    return folder


@contextlib.contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Hold the folder against other runs. The lock ends with the process, however that ends."""
    if not (folder / MANIFEST).exists():
        for name in ("summary.csv", "report.html", "cells"):
            if (folder / name).exists():
                raise PolyglueError(f"{folder} has {name} but no {MANIFEST}; use another --out")
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise PolyglueError(f"another run is writing to {folder}; use another --out") from None
        except OSError:  # some network file systems have no locks
            pass
        for part in ("", "cells", "episodes", "logs"):
            for partial in (folder / part).glob(PARTIAL_FILES):  # left by a run that was killed
                partial.unlink()
        yield


def write_manifest(folder: Path, manifest: dict[str, Any]) -> None:
    """Write it under the current format version."""
    _write(folder / MANIFEST, json.dumps(manifest | {"format_version": FORMAT_VERSION}, indent=1))


def read_manifest(folder: Path) -> dict[str, Any]:
    """`agents` and `mdps` map names to definitions. Each of `runs` has a command and its cells."""
    path = folder / MANIFEST
    if not path.is_file():
        raise PolyglueError(f"{folder} holds no results: it has no {MANIFEST}")
    try:
        manifest: dict[str, Any] = json.loads(path.read_bytes())
        require_version(path, manifest["format_version"], FORMAT_VERSION)
        if manifest["format_version"] == 1:
            upgrade_manifest(manifest)
        return manifest | {key: manifest[key] for key in ("agents", "mdps", "runs")}
    except (ValueError, KeyError, TypeError, AttributeError):
        raise PolyglueError(f"{path} is damaged, or is not polyglue's") from None


def write_cell(folder: Path, output: CellOutput) -> None:
    """The record is written last: a cell counts as done once that exists."""
    stem = output.result.stem
    for is_tasks, text in enumerate((output.log, output.task_log)):
        path = log_path(folder, output.result, bool(is_tasks))
        if text:
            _write(path, text)
        else:
            path.unlink(missing_ok=True)  # a failed attempt's
    if output.episodes:
        (folder / "episodes").mkdir(exist_ok=True)
        with atomic_write(folder / "episodes" / f"{stem}.npz") as file:
            np.savez_compressed(file, **output.episodes)
    write_record(folder, output.result)


def write_record(folder: Path, result: CellResult) -> None:
    """Write a cell's row and curves."""
    _write(folder / "cells" / f"{result.stem}.json", json.dumps(vars(result)))


def log_path(folder: Path, result: CellResult, is_tasks: bool = False) -> Path:
    """Where what the cell's entrant printed is kept, or what its task did."""
    return folder / "logs" / f"{result.stem}{'.task' * is_tasks}.log"


def files_of(folder: Path, result: CellResult) -> list[Path]:
    """Every file that a cell may have, its record first."""
    bulky = [log_path(folder, result, is_tasks) for is_tasks in (False, True)]
    stem = result.stem
    return [folder / "cells" / f"{stem}.json", folder / "episodes" / f"{stem}.npz", *bulky]


def read_cells(folder: Path) -> list[CellResult]:
    """Every stored cell, failed ones too, in the manifest's order of agents and MDPs."""
    manifest, cells = read_manifest(folder), []
    for path in (folder / "cells").glob("[!.]*.json"):
        try:
            cells.append(cell := CellResult(**{"version": 1} | json.loads(path.read_bytes())))
            if cell.agent not in manifest["agents"] or cell.mdp not in manifest["mdps"]:
                raise ValueError
            if cell.version == 1 and cell.status == "ok":
                _migrate(folder, cell, Mdp.from_definition(cell.mdp, manifest["mdps"][cell.mdp]))
        except (ValueError, TypeError, KeyError):
            raise PolyglueError(f"{path} is damaged; delete it to run that cell again") from None
    return in_order(cells, manifest)


def _migrate(folder: Path, cell: CellResult, mdp: Mdp) -> None:
    try:
        episodes = read_episodes(folder, cell)
    except UNREADABLE:
        episodes = None
    remeasure(cell, episodes, mdp)


def in_order(cells: Iterable[CellResult], manifest: dict[str, Any]) -> list[CellResult]:
    """Sorted as the manifest lists agents and MDPs, and then by seed."""
    agents, mdps = ({name: i for i, name in enumerate(manifest[key])} for key in ("agents", "mdps"))
    return sorted(cells, key=lambda cell: (agents[cell.agent], mdps[cell.mdp], cell.seed))


def read_episodes(folder: Path, result: CellResult) -> dict[str, NDArray[Any]]:
    """`returns`, `lengths` and `counts`, as `Episodes` describes them."""
    with np.load(folder / "episodes" / f"{result.stem}.npz", allow_pickle=False) as arrays:
        return dict(arrays)


def write_summary(folder: Path, cells: Iterable[CellResult]) -> None:
    """Write `summary.csv`, with a row for each cell."""
    cells, stored = list(cells), read_manifest(folder)["mdps"]
    mdps = {name: Mdp.from_definition(name, definition) for name, definition in stored.items()}
    extras = list(dict.fromkeys(key for cell in cells for key in cell.report))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(as_text, (*COLUMNS, "score", *extras, "error")))
    for cell in cells:
        own = (*(getattr(cell, key) for key in COLUMNS), _score(cell, mdps[cell.mdp]))
        row = (*own, *map(cell.report.get, extras), cell.error)
        writer.writerow(map(as_text, row))
    _write(folder / "summary.csv", text.getvalue())


def _score(cell: CellResult, mdp: Mdp) -> float | None:
    metric = cell.report.get(MEAN_RETURN) if mdp.is_judged_by_episode else cell.total_reward
    ends = yardstick(mdp)
    return ends.score(metric, mdp.steps) if ends and metric is not None else None


def as_text(value: object) -> object:
    """A leading apostrophe stops a spreadsheet from reading a name as a formula."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(exist_ok=True)
    with atomic_write(path) as file:
        file.write(text.encode(errors="backslashreplace"))
