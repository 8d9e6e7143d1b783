"""An entrant's record on one MDP, and the leaderboard over them all."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median

import numpy as np

from polyglue.experiments import statistics
from polyglue.experiments.analysis.scores import normalise
from polyglue.experiments.cells import MEAN_RETURN, CellResult, Mdp
from polyglue.experiments.statistics import Estimate, Floats


def has_finished(cell: CellResult) -> bool:
    """Whether the cell ran to its end and has a total."""
    total = cell.total_reward
    return cell.status == "ok" and total is not None and math.isfinite(total)


@dataclass(frozen=True, eq=False)
class Record:
    """One entrant's stored cells on one MDP. The arrays have an entry per cell."""

    cells: list[CellResult]
    metric: Floats  # what is compared: the total, or the mean return. -inf for a failed cell
    scores: Floats  # NaN where the MDP has no scale

    @cached_property
    def finished(self) -> list[CellResult]:
        """The cells that did not fail."""
        return [cell for cell in self.cells if has_finished(cell)]

    @property
    def failed(self) -> int:
        """How many cells failed."""
        return len(self.cells) - len(self.finished)

    @property
    def total(self) -> float:
        """The mean over finished seeds of the total reward. NaN if there are none."""
        return _average([cell.total_reward or 0.0 for cell in self.finished])

    @property
    def spread(self) -> float:
        """The standard deviation of the finished seeds' totals. NaN with fewer than two."""
        totals = [cell.total_reward or 0.0 for cell in self.finished]
        return float(np.std(totals, ddof=1)) if len(totals) > 1 else math.nan

    @property
    def episodes(self) -> float:
        """The mean number of finished episodes."""
        return _average([cell.episodes for cell in self.finished])

    def reported(self, name: str) -> float:
        """The mean of one of the metrics that cells report."""
        return _average([cell.report[name] for cell in self.finished if name in cell.report])

    @property
    def score(self) -> float:
        """The mean over all seeds, failed ones included."""
        return _average(self.scores.tolist())


@dataclass(frozen=True)
class Standing:
    """An entrant's line of the leaderboard. Numbers that it does not have are None."""

    rank: int | None
    agent: str
    total_reward: float | None  # summed over MDPs, averaged over seeds; None after a failure
    mean: Estimate | None
    interquartile_mean: Estimate | None
    cells: int
    failed: int


def make_records(mdp: Mdp, cells: Mapping[str, list[CellResult]]) -> dict[str, Record]:
    """Each entrant's record on one MDP, from its cells there."""

    def metric(cell: CellResult) -> float | None:
        return cell.report[MEAN_RETURN] if mdp.is_judged_by_episode else cell.total_reward

    metrics = {
        agent: np.array([metric(cell) if has_finished(cell) else -np.inf for cell in row], float)
        for agent, row in cells.items()
    }
    scores = normalise(mdp, metrics)
    return {agent: Record(row, metrics[agent], scores[agent]) for agent, row in cells.items()}


def rank_entrants(
    records: Mapping[str, Mapping[str, Record]], common_mdps: Sequence[str]
) -> list[Standing]:
    """Order by the share of failed cells, then by mean score. `records` is by entrant, then MDP.

    Failures come first because no stand-in score is sure to be below what the cell would have got.
    """
    keyed, unranked = [], []
    for agent, by_mdp in records.items():
        cells = sum(len(record.cells) for record in by_mdp.values())
        failed = sum(record.failed for record in by_mdp.values())
        if not (by_mdp and common_mdps):
            unranked.append(Standing(None, agent, None, None, None, cells, failed))
            continue
        compared = [by_mdp[mdp] for mdp in common_mdps]
        total = None if failed else sum(record.total for record in compared)
        sample = [record.scores for record in compared if not math.isnan(record.score)]
        mean = statistics.mean(sample) if sample else None
        middle = statistics.interquartile_mean(sample) if sample else None
        # Rounded, so that the order of a sum cannot break a tie.
        key = (failed / cells, -round(mean.value, 12) if mean else 0.0)
        keyed.append((key, (agent, total, mean, middle, cells, failed)))
    keyed.sort(key=lambda pair: pair[0])
    ranks: dict[tuple[float, float], int] = {}
    return [
        Standing(ranks.setdefault(key, place), *line) for place, (key, line) in enumerate(keyed, 1)
    ] + unranked


def seconds_per_step(records: Iterable[Record]) -> float:
    """The median over finished cells, so that one which had to compile does not set it."""
    times = [cell.seconds / cell.steps for each in records for cell in each.finished if cell.steps]
    return median(times) if times else math.nan


def _average(values: Sequence[float]) -> float:
    return sum(values) / len(values) if values else math.nan
