"""An entrant's record on one MDP, and the leaderboard over them all."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median

import numpy as np

from polyglue.experiments import statistics
from polyglue.experiments.cells import MEAN_RETURN, CellResult, Mdp
from polyglue.experiments.statistics import Estimate, Floats
from polyglue.experiments.yardsticks import yardstick


def has_finished(cell: CellResult) -> bool:
    """Whether the cell ran to its end and has a total."""
    total = cell.total_reward
    return cell.status == "ok" and total is not None and math.isfinite(total)


@dataclass(frozen=True, eq=False)
class Record:
    """One entrant's stored cells on one MDP. The arrays have an entry per cell."""

    cells: list[CellResult]
    metric: Floats  # what is compared: the total, or the mean return. -inf for a failed cell
    normalised: Floats  # on the MDP's yardstick; NaN without one
    scores: Floats  # what the leaderboard averages: `normalised`, or ranks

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
        """The standard deviation of the finished seeds' `metric`. NaN with fewer than two."""
        values = self.metric[np.isfinite(self.metric)]
        return float(values.std(ddof=1)) if len(values) > 1 else math.nan

    @property
    def mean(self) -> float:
        """The mean of the finished seeds' `metric`."""
        return _average(self.metric[np.isfinite(self.metric)].tolist())

    @property
    def truncated(self) -> float:
        """The mean number of episodes that a limit or the task cut off."""
        return _average([cell.truncated for cell in self.finished])

    @property
    def final_return(self) -> float:
        """The mean return of the frozen agent, over the cells that were evaluated."""
        return _average([cell.final_return for cell in self.finished])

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
    final_return: float | None = None  # averaged over MDPs and seeds; None unless all have one


def make_records(
    mdp: Mdp, cells: Mapping[str, list[CellResult]], by_rank: bool = False
) -> dict[str, Record]:
    """Each entrant's record on one MDP, from its cells there."""

    def metric(cell: CellResult) -> float | None:
        return cell.report[MEAN_RETURN] if mdp.is_judged_by_episode else cell.total_reward

    metrics = {
        agent: np.array([metric(cell) if has_finished(cell) else -np.inf for cell in row], float)
        for agent, row in cells.items()
    }
    normalised = normalise(mdp, metrics)
    scores = rank_scores(metrics, metrics) if by_rank else normalised
    return {a: Record(row, metrics[a], normalised[a], scores[a]) for a, row in cells.items()}


def normalise(mdp: Mdp, totals: Mapping[str, Floats]) -> dict[str, Floats]:
    """Each entrant's scores on the MDP's yardstick, from its total per seed. NaN without one.

    A failed cell's total is -inf. It gets the lowest score on the MDP, or 0 if that is lower.
    """
    if not (ends := yardstick(mdp)):
        return {agent: np.full(len(row), np.nan) for agent, row in totals.items()}
    scores = {agent: ends.score(row, mdp.steps) for agent, row in totals.items()}
    floor = min((row[np.isfinite(row)].min(initial=0) for row in scores.values()), default=0)
    return {agent: np.maximum(row, floor) for agent, row in scores.items()}


def rank_scores(metrics: Mapping[str, Floats], agents: Iterable[str]) -> dict[str, Floats]:
    """The share of the other entrants' runs that each run of `agents` beats. NaN with no rival.

    Runs lie along the first axis. A tie counts half, and what is not finite beats nothing.
    """
    if len(metrics) < 2:
        return {agent: np.full(metrics[agent].shape, np.nan) for agent in agents}
    field = _beaten(np.concatenate(list(metrics.values())))
    ends = dict(zip(metrics, np.cumsum([len(runs) for runs in metrics.values()]), strict=True))
    scores = {}
    for agent in agents:
        runs = metrics[agent]
        rivals = field[ends[agent] - len(runs) : ends[agent]] - (
            _beaten(runs) if runs[1:].size else 0.5
        )
        scores[agent] = np.where(np.isfinite(runs), rivals, 0) / (len(field) - len(runs))
    return scores


def rank_entrants(
    records: Mapping[str, Mapping[str, Record]],
    common_mdps: Sequence[str],
    rivals: Callable[[str], Sequence[int]] | None = None,
) -> list[Standing]:
    """Order by the share of failed cells, then by mean score. `records` is by entrant, then MDP.

    Failures come first because no stand-in score is sure to be below what the cell would have got.
    Where scores are ranks, `rivals` gives the number of an entrant's rival runs on each MDP.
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
        mean = middle = None
        if rivals:
            mean, middle = statistics.rank_means(sample, rivals(agent))
        elif sample:
            mean, middle = statistics.mean(sample), statistics.interquartile_mean(sample)
        final = None if failed else _average([record.final_return for record in compared])
        final = None if final is None or math.isnan(final) else final
        # Rounded, so that the order of a sum cannot break a tie.
        key = (failed / cells, -round(mean.value, 12) if mean else 0.0)
        keyed.append((key, (agent, total, mean, middle, cells, failed, final)))
    keyed.sort(key=lambda pair: pair[0])
    ranks: dict[tuple[float, float], int] = {}
    return [
        Standing(ranks.setdefault(key, place), *line) for place, (key, line) in enumerate(keyed, 1)
    ] + unranked


def seconds_per_step(records: Iterable[Record]) -> float:
    """The median over finished cells, so that one which had to compile does not set it."""
    times = [cell.seconds / cell.steps for each in records for cell in each.finished if cell.steps]
    return median(times) if times else math.nan


def cpu_seconds(records: Iterable[Record]) -> float:
    """The entrant's mean processor time in a finished cell. NaN if none recorded it."""
    return _average([cell.cpu_seconds for record in records for cell in record.finished])


def _beaten(runs: Floats) -> Floats:
    """How many of the runs each one beats, column by column. A tie counts half, as does itself."""
    order = (runs := np.where(np.isnan(runs), -np.inf, runs)).argsort(0)
    ordered, places = np.take_along_axis(runs, order, 0), np.indices(runs.shape)[0]
    is_first = (ordered != np.roll(ordered, 1, 0)) | (places == 0)  # among its equals
    first = np.maximum.accumulate(np.where(is_first, places, 0))
    last = np.minimum.accumulate(np.where(np.roll(is_first, -1, 0), places, len(runs))[::-1])[::-1]
    np.put_along_axis(runs, order, (first + last + 1) / 2, 0)
    return runs


def _average(values: Sequence[float | None]) -> float:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known else math.nan
