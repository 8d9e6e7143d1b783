"""Results folders with chosen totals, for the tests of loading and reporting."""

import numpy as np

from polyglue.experiments.analysis import store
from polyglue.experiments.cells import CellOutput, CellResult, Mdp, Target
from polyglue.experiments.episodes import curve_edges
from polyglue.experiments.formatting import seeds_text

FAILED = None


def mdp_named(name, steps):
    family, _, member = name.partition("/")
    if family == "polyathlon":
        return Mdp(name, Target(family), {"mdp": member}, steps)
    if family == "gym":
        return Mdp(name, Target(family), {"id": member}, steps)
    return Mdp(name, Target("task.py:Task"), {}, steps)


def write_folder(folder, totals, steps=1001, seeds=None, settings=None, error="boom", report=None):
    """`totals` maps entrants to MDPs to a total per seed. `seeds` are the planned ones."""
    mdps = {name: mdp_named(name, steps) for by_mdp in totals.values() for name in by_mdp}
    runs = [
        {
            "command": f"polyglue run {name} --agent {agent}",
            "agents": [agent],
            "mdps": [name],
            "seeds": seeds or seeds_text(range(len(row))),
        }
        for agent, by_mdp in totals.items()
        for name, row in by_mdp.items()
    ]
    manifest = {
        "polyglue_version": "1.0",
        "agents": {agent: {"target": "random", "settings": settings or {}} for agent in totals},
        "mdps": {name: mdp.definition() for name, mdp in mdps.items()},
        "runs": runs,
    }
    store.write_manifest(folder, manifest)
    rewards = np.diff(curve_edges(steps), prepend=0)
    rewards[-1] -= 1
    for agent, by_mdp in totals.items():
        for name, row in by_mdp.items():
            for seed, total in enumerate(row):
                if total is FAILED:
                    cell = CellResult(agent, name, seed, 0, status="crashed", error=error)
                else:
                    curve = (rewards / max(1, steps - 1) * total).tolist()
                    cell = CellResult(agent, name, seed, steps, 7, total, steps * 2e-6, curve=curve)
                    cell.report = report or {}
                store.write_cell(folder, CellOutput(cell))
    return folder
