"""Adds a run to a folder's manifest, unless the folder holds a different experiment."""

import json
from pathlib import Path
from typing import Any

import rlglue_bridge
from polyglue.experiments.analysis import store
from polyglue.experiments.cells import CellResult, Definition
from rlglue_bridge.errors import PolyglueError

Definitions = dict[str, Definition]


def join_experiment(
    folder: Path, agents: Definitions, mdps: Definitions, run: dict[str, Any]
) -> list[CellResult]:
    """Record the run, and return the cells that the folder already has."""
    manifest: dict[str, Any] = {"agents": {}, "mdps": {}, "runs": []}
    stored: list[CellResult] = []
    if (folder / store.MANIFEST).exists():
        manifest, stored = store.read_manifest(folder), store.read_cells(folder)
    # An agent or MDP with no result yet may have been mended since.
    done = [cell for cell in stored if cell.status == "ok"]
    differences = [f"it has the MDP {name}" for name in manifest["mdps"] if name not in mdps]
    differences += _differences(manifest["mdps"], mdps, {cell.mdp for cell in done})
    differences += _differences(manifest["agents"], agents, {cell.agent for cell in done})
    if differences:
        more = f" (and {len(differences) - 1} more)" if differences[1:] else ""
        raise PolyglueError(
            f"{folder} holds a different experiment: {differences[0]}{more}; use another --out"
        )
    run = run | {"agents": list(agents), "mdps": list(mdps)}
    store.write_manifest(
        folder,
        {
            "polyglue_version": rlglue_bridge.__version__,
            "agents": manifest["agents"] | agents,
            "mdps": manifest["mdps"] | mdps,
            "runs": [*(other for other in manifest["runs"] if other != run), run],
        },
    )
    return stored


def _differences(old: Definitions, new: Definitions, names: set[str]) -> list[str]:
    found = ((name, difference(old[name], new[name])) for name in new if name in names)
    return [f"{name} has {change}" for name, change in found if change]


def difference(first: Definition, second: Definition) -> str:
    """How two definitions differ, as in "steps changed from 99 to 100". Empty if they do not."""
    was, now = _flat(first), _flat(second)
    for key in was | now:
        if was.get(key) != now.get(key):
            return f"{key} changed from {was.get(key, 'unset')} to {now.get(key, 'unset')}"
    return ""


def _flat(definition: Definition) -> dict[str, str]:
    settings = {f"the setting {key}": value for key, value in definition["settings"].items()}
    rest = {key: value for key, value in definition.items() if value and key != "settings"}
    if definition.get("source file"):  # its contents count, and not the way to it
        rest["target"] = definition["target"].rpartition(":")[2]
    return {key: json.dumps(value) for key, value in (rest | settings).items()}
