"""Takes an entrant's results off a folder's leaderboard, and keeps them in another folder."""

import itertools
import os
import shutil
from pathlib import Path
from typing import Any

from polyglue.experiments.analysis import store
from polyglue.experiments.cells import cell_stem

ASIDE = "superseded"


def set_aside(folder: Path, label: str) -> Path | None:
    """Returns the results folder that now has its cells, if it had any.

    That folder is complete before anything is removed, so a kill at any moment loses nothing.
    """
    manifest, aside = store.read_manifest(folder), None
    cells = [cell for cell in store.read_cells(folder) if cell.agent == label]
    files = [path for cell in cells for path in store.files_of(folder, cell) if path.exists()]
    if cells:
        shutil.rmtree(partial := folder / ASIDE / ".partial", ignore_errors=True)
        for path in files:
            (copy := partial / path.relative_to(folder)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, copy)
        store.write_manifest(partial, _only(manifest, {label}))
        store.write_summary(partial, cells)
        os.sync()
        names = (cell_stem(label, "", number).replace("__", "_") for number in itertools.count(1))
        aside = partial.rename(
            next(path for name in names if not (path := partial.with_name(name)).exists())
        )
    for path in files:
        path.unlink()
    store.write_manifest(folder, _only(manifest, manifest["agents"].keys() - {label}))
    return aside


def _only(manifest: dict[str, Any], labels: set[str]) -> dict[str, Any]:
    runs = (run | {"agents": [a for a in run["agents"] if a in labels]} for run in manifest["runs"])
    agents = {label: one for label, one in manifest["agents"].items() if label in labels}
    return manifest | {"agents": agents, "runs": [run for run in runs if run["agents"]]}
