"""Stored results as cells, arrays, a data frame or a leaderboard."""

import dataclasses
import json
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from polyglue.experiments import statistics
from polyglue.experiments.analysis import ranking, store
from polyglue.experiments.analysis.merging import Key, Merged
from polyglue.experiments.analysis.privacy import redacted
from polyglue.experiments.analysis.ranking import Record, Standing, has_finished
from polyglue.experiments.cells import CellResult
from polyglue.experiments.episodes import CURVE_BINS, curve_edges, rewards_per_bin
from polyglue.experiments.statistics import Estimate, Floats
from polyglue.experiments.yardsticks import yardstick
from rlglue_bridge.errors import PolyglueError, missing_extra, unknown

if TYPE_CHECKING:
    import pandas


class ResultSet:
    """Cells, and all that is computed from them. Arrays are `agents` x `mdps` x `seeds`."""

    def __init__(self, merged: Merged) -> None:
        self.merged = merged
        self._stored = merged.stored
        self._planned = merged.planned
        self.agent_definitions = merged.agents
        self.mdp_definitions = merged.mdps
        self.commands = merged.commands  # by folder
        self.versions = merged.versions
        self.relabelled = merged.relabelled
        self.folders = list(merged.commands)
        self.agents = list(merged.agents)
        self.mdps = list(merged.mdps)
        self._begun = len({agent for agent, _, _ in merged.stored})
        self._runs = Counter(mdp for _, mdp, _ in merged.stored)
        self.seeds = sorted({key[2] for key in merged.stored}.union(*merged.planned.values()))

    def __repr__(self) -> str:
        return (
            f"<Results: {len(self.agents)} x {len(self.mdps)} x {len(self.seeds)} (agents x MDPs "
            f"x seeds), {len(self.cells)} stored, {len(self.failed)} failed, "
            f"{len(self.missing)} missing>"
        )

    @cached_property
    def records(self) -> dict[str, dict[str, Record]]:
        """By entrant, then MDP. An MDP is absent where the entrant has no stored cell on it."""
        grouped: dict[str, dict[str, list[CellResult]]] = defaultdict(lambda: defaultdict(list))
        for (agent, mdp, _), (_, cell) in sorted(self._stored.items(), key=lambda item: item[0][2]):
            if (cell.agent, cell.mdp) != (agent, mdp):
                cell = dataclasses.replace(cell, agent=agent, mdp=mdp)
            grouped[mdp][agent].append(cell)
        records: dict[str, dict[str, Record]] = {agent: {} for agent in self.agents}
        for mdp, definition in self.mdp_definitions.items():
            made = ranking.make_records(definition, grouped[mdp], self.by_rank)
            for agent, record in made.items():
                records[agent][mdp] = record
        return records

    @cached_property
    def cells(self) -> list[CellResult]:
        """Every stored cell, failed ones too."""
        return [cell for record in self._all_records() for cell in record.cells]

    @cached_property
    def failed(self) -> list[CellResult]:
        """The stored cells that have no total."""
        return [cell for cell in self.cells if not has_finished(cell)]

    @cached_property
    def missing(self) -> list[Key]:
        """(entrant, MDP, seed) of each cell that a run planned and has not stored."""
        return [
            (agent, mdp, seed)
            for (agent, mdp), seeds in self._planned.items()
            for seed in sorted(seeds)
            if (agent, mdp, seed) not in self._stored
        ]

    @cached_property
    def common_mdps(self) -> list[str]:
        """The MDPs that the leaderboard covers: every entrant that has begun has a cell on each."""
        entrants = Counter(mdp for _, mdp in {key[:2] for key in self._stored})
        return [mdp for mdp in self.mdps if entrants[mdp] == self._begun > 0]

    @cached_property
    def by_rank(self) -> bool:
        """Whether all scores are ranks, since one of `common_mdps` has no yardstick."""
        mdps = (self.mdp_definitions[mdp] for mdp in self.common_mdps or self.mdps)
        return self._begun > 1 and not all(map(yardstick, mdps))

    @cached_property
    def scored_mdps(self) -> list[str]:
        """The MDPs of a mean score: `common_mdps`, less those that give a lone entrant none."""
        return [m for m in self.common_mdps if self.by_rank or yardstick(self.mdp_definitions[m])]

    def rivals(self, agent: str) -> list[int]:
        """How many runs the other entrants have on each of `common_mdps`."""
        return [self._runs[mdp] - len(self.records[agent][mdp].cells) for mdp in self.common_mdps]

    def public(self) -> Self:
        """These results without paths, command lines or error messages, and under public names."""
        copy = type(self)(redacted(self.merged))
        if (copy.agents, copy.mdps) == (self.agents, self.mdps):
            copy.leaderboard = self.leaderboard  # which is slow to compute again
        return copy

    @cached_property
    def leaderboard(self) -> list[Standing]:
        """A line for each entrant, the best first."""
        return ranking.rank_entrants(
            self.records, self.common_mdps, self.rivals if self.by_rank else None
        )

    @cached_property
    def totals(self) -> Floats:
        """Total rewards. NaN for a cell that failed or was not run."""
        return self._array(
            lambda record: [
                cell.total_reward or 0.0 if has_finished(cell) else np.nan for cell in record.cells
            ]
        )

    @cached_property
    def scores(self) -> Floats:
        """All on yardsticks or all `by_rank`, failed cells' included. NaN if there is none."""
        return self._array(lambda record: record.scores)

    @cached_property
    def curves(self) -> Floats:
        """In `curve_unit`, with a last axis that `curve_steps` labels. NaN where there is none."""

        def padded(record: Record) -> Floats:
            cell = record.cells[0]
            rates = self.reward_rates(cell.agent, cell.mdp)
            return np.pad(rates, ((0, 0), (0, CURVE_BINS - rates.shape[1])), constant_values=np.nan)

        return self._array(padded, CURVE_BINS)

    def curve_steps(self, mdp: str) -> NDArray[np.int64]:
        """The step at which each point of an MDP's learning curves ends."""
        if mdp not in self.mdp_definitions:
            raise unknown("MDP", mdp, self.mdps)
        edges = curve_edges(self.mdp_definitions[mdp].steps)
        return edges[rewards_per_bin(edges) > 0]

    def reward_rates(self, agent: str, mdp: str) -> Floats:
        """Learning curves, as stored seeds x `curve_steps(mdp)`. A failed cell's row is NaN."""
        record, definition = self._record(agent, mdp), self.mdp_definitions[mdp]
        rewards = rewards_per_bin(curve_edges(definition.steps))
        sums = np.full((len(record.cells), len(rewards)), np.nan)
        for row, cell in zip(sums, record.cells, strict=True):
            curve = cell.returns_curve if definition.is_judged_by_episode else cell.curve
            if has_finished(cell) and len(curve) == len(rewards):
                row[:] = curve
        divisors = 1 if definition.is_judged_by_episode else rewards[rewards > 0]
        return np.asarray(sums[:, rewards > 0] / divisors)

    def agent_curves(self, agent: str, mdp: str) -> dict[str, Floats]:
        """Each name in the agent's `report()`, as stored seeds x the bins of the budget.

        NaN where a cell failed, or did not report that name.
        """
        cells = self._record(agent, mdp).cells
        shape = len(cells), min(CURVE_BINS, self.mdp_definitions[mdp].steps)
        curves: dict[str, Floats] = defaultdict(lambda: np.full(shape, np.nan))
        for row, cell in enumerate(cells):
            for name, values in cell.agent_curves.items() if has_finished(cell) else ():
                curves[name][row, : len(values)] = np.array(values[: shape[1]], dtype=float)
        return dict(curves)

    def curve_unit(self, mdp: str) -> str:
        """What an MDP's learning curves measure."""
        by_episode = self.mdp_definitions[mdp].is_judged_by_episode
        return "return per episode" if by_episode else "reward per step"

    def episodes(self, agent: str, mdp: str, seed: int = 0) -> dict[str, NDArray[Any]]:
        """`returns`, `lengths` and `counts`: each row sums `counts` consecutive episodes."""
        self._record(agent, mdp)
        if (agent, mdp, seed) not in self._stored:
            raise PolyglueError(f"{agent} has no cell on {mdp} with seed {seed}")
        folder, cell = self._stored[agent, mdp, seed]
        try:
            return store.read_episodes(folder, cell)
        except store.UNREADABLE:
            raise PolyglueError(
                f"{folder} has no readable episodes of {agent} on {mdp} with seed {seed} "
                f"(the cell's status is {cell.status})"
            ) from None

    def probability_of_improvement(self, first: str, second: str) -> Estimate:
        """The chance that a run of `first` earns more than one of `second`, on `common_mdps`."""
        return statistics.probability_of_improvement(self._sample(first), self._sample(second))

    def clear_leader(self, first: str, second: str) -> str | None:
        """Which of two entrants is better, if the runs show that beyond luck."""
        return [None, first, second][statistics.leads(self._sample(first), self._sample(second))]

    def frame(self) -> "pandas.DataFrame":
        """A row per stored cell: the columns of `summary.csv`, and one for each setting."""
        try:
            import pandas
        except ImportError:
            raise missing_extra("a data frame", "frames") from None
        columns: dict[str, Any] = {
            name: [getattr(cell, name) for cell in self.cells] for name in store.COLUMNS
        }
        for name in ("total_reward", "final_return", "cpu_seconds"):
            columns[name] = np.array([getattr(cell, name) for cell in self.cells], dtype=float)
        records = self._all_records()
        columns["score"] = [score for record in records for score in record.scores]
        columns["yardstick_score"] = [score for record in records for score in record.normalised]
        columns["error"] = [cell.error for cell in self.cells]
        for name in self.metric_names:
            column = f"report_{name}" if name in columns else name
            columns[column] = [cell.report.get(name, np.nan) for cell in self.cells]
        settings = [self.agent_definitions[cell.agent]["settings"] for cell in self.cells]
        for name in dict.fromkeys(name for given in settings for name in given):
            column = f"setting_{name}" if name in columns else name
            columns[column] = [_hashable(given.get(name)) for given in settings]
        return pandas.DataFrame(columns)

    @cached_property
    def metric_names(self) -> list[str]:
        """The names of the metrics that tasks and agents report, such as `collisions`."""
        return list(dict.fromkeys(name for cell in self.cells for name in cell.report))

    def _sample(self, agent: str) -> list[Floats]:
        if not self.common_mdps:
            raise PolyglueError("the entrants have no MDP in common")
        return [self._record(agent, mdp).metric for mdp in self.common_mdps]

    def _all_records(self) -> list[Record]:
        return [record for by_mdp in self.records.values() for record in by_mdp.values()]

    def _record(self, agent: str, mdp: str) -> Record:
        if agent not in self.records:
            raise unknown("agent", agent, self.agents)
        if mdp not in self.mdp_definitions:
            raise unknown("MDP", mdp, self.mdps)
        if mdp not in self.records[agent]:
            raise PolyglueError(f"{agent} has no cell on {mdp}")
        return self.records[agent][mdp]

    def _array(self, values: Callable[[Record], ArrayLike], *tail: int) -> Floats:
        array = np.full((len(self.agents), len(self.mdps), len(self.seeds), *tail), np.nan)
        places = {seed: place for place, seed in enumerate(self.seeds)}
        for by_mdp, plane in zip(self.records.values(), array, strict=True):
            for mdp, row in zip(self.mdps, plane, strict=True):
                if record := by_mdp.get(mdp):
                    row[[places[cell.seed] for cell in record.cells]] = values(record)
        return array


def _hashable(value: Any) -> Any:
    """So that a frame can be grouped by a setting such as a list of layer sizes."""
    if isinstance(value, dict):
        return json.dumps(value, sort_keys=True)
    return tuple(map(_hashable, value)) if isinstance(value, list) else value
