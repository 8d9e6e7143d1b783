"""Adds a run to a folder's manifest, unless the folder holds a different experiment."""

import json
from pathlib import Path
from typing import Any

import rlglue_bridge
from polyglue.experiments.analysis import store
from polyglue.experiments.cells import CellResult, Definition
from rlglue_bridge.errors import PolyglueError

Definitions = dict[str, Definition]


def stored_manifest(folder: Path) -> dict[str, Any]:
    """The folder's manifest, or an empty one if it has none yet."""
    if (folder / store.MANIFEST).exists():
        return store.read_manifest(folder)
    return {"polyglue_version": rlglue_bridge.__version__, "agents": {}, "mdps": {}, "runs": []}


def require_same_experiment(
    folder: Path, agents: Definitions, mdps: Definitions
) -> list[CellResult]:
    """Refuse a run that would blend with other results. Returns the cells that the folder has."""
    manifest = stored_manifest(folder)
    stored = store.read_cells(folder) if manifest["mdps"] else []
    # An agent or MDP with no result yet may have been mended since.
    done = [cell for cell in stored if cell.status == "ok"]
    of_mdps = [f"it has the MDP {name}" for name in manifest["mdps"] if name not in mdps]
    of_mdps += _differences(manifest["mdps"], mdps, {cell.mdp for cell in done})
    if changes := of_mdps + _differences(manifest["agents"], agents, {c.agent for c in done}):
        more = f" (and {len(changes) - 1} more)" if changes[1:] else ""
        advice = "use another --out" + ("" if of_mdps else ", or --replace that entrant")
        raise PolyglueError(f"{folder} holds a different experiment: {changes[0]}{more}; {advice}")
    return stored


def record_run(folder: Path, agents: Definitions, mdps: Definitions, run: dict[str, Any]) -> None:
    """Add the run and its definitions. Earlier runs stay on record, each with its version."""
    manifest, version = stored_manifest(folder), rlglue_bridge.__version__
    run = run | {"polyglue_version": version, "agents": list(agents), "mdps": list(mdps)}
    manifest["agents"] |= agents
    manifest["mdps"] |= mdps
    if agents:
        manifest["runs"] = [*(other for other in manifest["runs"] if other != run), run]
    store.write_manifest(folder, manifest)


def _differences(old: Definitions, new: Definitions, names: set[str]) -> list[str]:
    rescored = {"yardstick": None}  # a new one moves scores, and leaves the cells as they are
    found = ((n, difference(old[n] | rescored, new[n] | rescored)) for n in new if n in names)
    return [f"{name} has {change}" for name, change in found if change]


def difference(first: Definition, second: Definition) -> str:
    """How two definitions differ, as in "steps changed from 99 to 100". Empty if they do not."""
    files, other_files = first.get("sources", {}), second.get("sources", {})
    for name in files:  # a file that only one has was not reached by the other's cells
        if files[name] != other_files.get(name, files[name]):
            return f"its file {name} changed"
    was, now = _flat(first), _flat(second)
    for key in sorted(was | now, key=lambda key: key != "revision"):  # that explains the rest
        if was.get(key) != now.get(key):
            return f"{key} changed from {was.get(key, 'unset')} to {now.get(key, 'unset')}"
    return ""


def _flat(definition: Definition) -> dict[str, str]:
    settings = {f"the setting {key}": value for key, value in definition["settings"].items()}
    rest = {k: v for k, v in definition.items() if v and k not in ("settings", "sources")}
    if definition.get("source file"):  # its contents count, and not the way to it
        rest["target"] = definition["target"].rpartition(":")[2]
    return {key: json.dumps(value, sort_keys=True) for key, value in (rest | settings).items()}
