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
    folder: Path, agents: Definitions, mdps: Definitions, stored: list[CellResult]
) -> None:
    """Refuse a run that would blend with the `stored` cells."""
    manifest = stored_manifest(folder)
    changes = [f"it has the MDP {name}" for name in manifest["mdps"] if name not in mdps]
    # An agent or MDP with no result yet may have been mended since.
    done = {cell.mdp for cell in stored if cell.status == "ok"}
    changes += _differences(manifest["mdps"], mdps, done).values()
    if any(agent.get("one_instance") for agent in agents.values()):
        if list(mdps)[: len(manifest["mdps"])] != list(manifest["mdps"]):
            changes.append("its MDPs come in another order, which one instance would notice")
    advice = "use another --out"
    if not changes and (changed := changed_agents(folder, agents, stored)):
        changes = list(changed.values())
        advice += f", or --replace {', '.join(list(changed)[:20])}"
    if changes:
        more = f" (and {len(changes) - 1} more)" if changes[1:] else ""
        raise PolyglueError(f"{folder} holds a different experiment: {changes[0]}{more}; {advice}")


def changed_agents(folder: Path, agents: Definitions, stored: list[CellResult]) -> dict[str, str]:
    """How each entrant that has results differs from the one that earned them."""
    done = {cell.agent for cell in stored if cell.status == "ok"}
    return _differences(stored_manifest(folder)["agents"], agents, done)


def record_run(folder: Path, agents: Definitions, mdps: Definitions, run: dict[str, Any]) -> None:
    """Add the run and its definitions. Earlier runs stay on record, each with its version."""
    manifest, version = stored_manifest(folder), rlglue_bridge.__version__
    run = run | {"polyglue_version": version, "agents": list(agents), "mdps": list(mdps)}
    manifest["agents"] |= agents
    manifest["mdps"] |= mdps
    if agents:
        manifest["runs"] = [*(other for other in manifest["runs"] if other != run), run]
    store.write_manifest(folder, manifest)


def _differences(old: Definitions, new: Definitions, names: set[str]) -> dict[str, str]:
    rescored = {"yardstick": None}  # a new one moves scores, and leaves the cells as they are
    found = ((n, difference(old[n] | rescored, new[n] | rescored)) for n in new if n in names)
    return {name: f"{name} has {change}" for name, change in found if change}


def difference(first: Definition, second: Definition) -> str:
    """How two definitions differ, as in "steps changed from 99 to 100". Empty if they do not."""
    files, other_files = first.get("sources", {}), second.get("sources", {})
    for name in files:  # a file that only one has was not reached by the other's cells
        if files[name] != other_files.get(name, files[name]):
            return f"its file {name} changed"
    if "files" in first and "files" in second:
        for name in sorted({*first["files"]} ^ {*second["files"]}):
            return f"its file {name} {'added' if name in second['files'] else 'removed'}"
    was, now = _flat(first), _flat(second)
    for key in sorted(was | now, key=lambda key: key != "revision"):  # that explains the rest
        if was.get(key) != now.get(key):
            return f"{key} changed from {was.get(key, 'unset')} to {now.get(key, 'unset')}"
    return ""


def _flat(definition: Definition) -> dict[str, str]:
    settings = {f"the setting {key}": value for key, value in definition["settings"].items()}
    rest = {k: v for k, v in definition.items() if v and k not in ("settings", "sources", "files")}
    if definition.get("source file"):  # its contents count, and not the way to it
        rest["target"] = definition["target"].rpartition(":")[2]
    return {key: json.dumps(value, sort_keys=True) for key, value in (rest | settings).items()}
