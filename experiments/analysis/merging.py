"""Reads results folders and joins them into one experiment."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from polyglue.experiments.analysis import store
from polyglue.experiments.analysis.manifest import difference
from polyglue.experiments.cells import CellResult, Definition, Mdp
from polyglue.experiments.config.parsing import parse_seeds
from rlglue_bridge.errors import PolyglueError

Key = tuple[str, str, int]  # entrant, MDP, seed


@dataclass
class Merged:
    """`stored` maps a cell's key to its folder and to the cell, labelled as it is there."""

    agents: dict[str, dict[str, Any]] = field(default_factory=dict)
    mdps: dict[str, Mdp] = field(default_factory=dict)
    definitions: dict[str, Definition] = field(default_factory=dict)  # of the MDPs, as stored
    stored: dict[Key, tuple[Path, CellResult]] = field(default_factory=dict)
    planned: dict[tuple[str, str], set[int]] = field(default_factory=lambda: defaultdict(set))
    commands: dict[Path, list[str]] = field(default_factory=dict)
    versions: list[str] = field(default_factory=list)
    relabelled: list[str] = field(default_factory=list)  # a sentence for each entrant kept apart
    first_labels: dict[str, str] = field(default_factory=dict)  # theirs before that, by new label

    def add(self, folder: Path) -> None:
        """Take in a folder, unless it means something else by an MDP's name."""
        manifest = store.read_manifest(folder)
        try:
            self._add(folder, manifest)
        except (AttributeError, KeyError, TypeError):
            raise PolyglueError(f"{folder} is damaged, or is not polyglue's") from None

    def _add(self, folder: Path, manifest: dict[str, Any]) -> None:
        for name, given in manifest["mdps"].items():
            self.mdps.setdefault(name, Mdp.from_definition(name, given))
            if change := difference(self.definitions.setdefault(name, given), given):
                earlier = ", ".join(map(str, self.commands))
                raise PolyglueError(
                    f"cannot merge {earlier} with {folder}: MDP {name!r} has {change}"
                )
            self.definitions[name] = _united(self.definitions[name], given)
        cells = defaultdict(list)
        for cell in store.read_cells(folder):
            _check_numbers(folder, cell)
            cells[cell.agent].append(cell)
        labels = {}
        for agent, definition in manifest["agents"].items():
            label = labels[agent] = self._label(agent, definition, cells[agent], folder)
            self.agents[label] = _united(self.agents.get(label, {}), definition)
            for cell in cells[agent]:
                self.stored.setdefault((label, cell.mdp, cell.seed), (folder, cell))
        for run in manifest["runs"]:
            seeds = parse_seeds(run["seeds"])
            for agent in run["agents"]:
                for name in run["mdps"]:
                    self.planned[labels[agent], self.mdps[name].name].update(seeds)
        self.commands[folder] = list(dict.fromkeys(str(run["command"]) for run in manifest["runs"]))
        versions = (str(run.get("polyglue_version", "unknown")) for run in manifest["runs"])
        self.versions[:] = dict.fromkeys([*self.versions, *versions])

    def _label(
        self, agent: str, definition: dict[str, Any], cells: list[CellResult], folder: Path
    ) -> str:
        """The entrant's own label, unless an earlier folder means something else by it."""
        if agent not in self.agents:
            return agent
        change = difference(self.agents[agent], definition)
        for cell in cells:
            _, earlier = self.stored.get(cell.key, (folder, cell))
            if not change and _outcome(earlier) != _outcome(cell):
                change = f"two different results on {cell.mdp} with seed {cell.seed}"
        if not change:
            return agent
        label = f"{agent} ({folder.resolve().name})"
        while label in self.agents:
            label += "'"
        self.relabelled.append(f"{agent} has {change}, so the one in {folder} is {label}.")
        self.first_labels[label] = agent
        return label


def _united(first: Definition, second: Definition) -> Definition:
    """All that two folders know of one program, against which a third is then compared."""
    sources = first.get("sources", {}) | second.get("sources", {})
    return first | second | ({"sources": sources} if sources else {})


def _check_numbers(folder: Path, cell: CellResult) -> None:
    try:
        sum([cell.steps, cell.episodes, cell.seconds, cell.total_reward or 0, *cell.curve])
        sum(cell.report.values())
    except (AttributeError, TypeError):
        path = folder / "cells" / f"{cell.stem}.json"
        raise PolyglueError(f"{path} is damaged; delete it to run that cell again") from None


def _outcome(cell: CellResult) -> str:
    return f"{cell.status} {cell.total_reward} {cell.episodes}"
