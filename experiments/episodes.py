"""What one agent earned on one MDP, kept in bounded memory."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polyglue.experiments.cells import MEAN_RETURN, CellOutput, CellResult, Mdp

CURVE_BINS = 100
KEPT_EPISODES = 25_000
BATCH = 4096  # episodes handed over at once; the same on each path, so that sums round alike


def curve_edges(steps: int) -> NDArray[np.int64]:
    """The last step of each bin of a learning curve."""
    bins = min(CURVE_BINS, steps)
    return np.array([steps * (index + 1) // bins for index in range(bins)], dtype=np.int64)


def rewards_per_bin(edges: NDArray[np.int64]) -> NDArray[np.int64]:
    """A budget of n steps yields n - 1 rewards: the last bin is one short, and may be empty."""
    return np.asarray(np.diff(np.minimum(edges, edges[-1] - 1), prepend=0))


class ReturnCurve:
    """Return per episode against steps: each step stands at the return of its episode.

    The budget cuts the last episode short, so its return is unknown and it is left out. The
    exception is when it is already the longest, since no whole episode can then stand for it.
    """

    def __init__(self, steps: int) -> None:
        self._edges = np.r_[0, curve_edges(steps)]
        self._areas = np.zeros(len(self._edges) - 1)  # return x steps, in each bin
        self._counted = 0  # steps
        self._longest = 0

    def extend(self, returns: NDArray[np.float64], lengths: NDArray[np.int64]) -> None:
        """Add the next episodes."""
        ends = self._counted + lengths.cumsum()
        if ends[-1] < self._edges[-1]:
            self._longest = max(self._longest, lengths.max())
        elif lengths[-1] <= lengths[:-1].max(initial=self._longest):
            returns, lengths, ends = returns[:-1], lengths[:-1], ends[:-1]
        ends, areas = np.r_[self._counted, ends], np.r_[0, (returns * lengths).cumsum()]
        self._areas += np.diff(np.interp(self._edges, ends, areas))
        self._counted = int(ends[-1])

    def enter_into(self, result: CellResult) -> None:
        """Fill in the curve, which is level after the last episode counted, and its mean height."""
        steps = np.diff(np.minimum(self._edges, self._counted))
        heights = self._areas[steps > 0] / steps[steps > 0]
        result.returns_curve = np.pad(heights, (0, len(steps) - len(heights)), "edge").tolist()
        # Rounded, so that runs whose returns are all the same tie, however long their episodes are.
        result.report[MEAN_RETURN] = float(f"{math.fsum(self._areas) / self._counted:.11g}")


class Episodes:
    """Returns and lengths in order, cut-off episodes included.

    Each row is one episode until there are more than `kept` rows. Neighbouring rows are then
    merged in pairs, and a row holds the sums over `counts` consecutive episodes.
    """

    def __init__(self, steps: int, kept: int = KEPT_EPISODES) -> None:
        self.return_curve = ReturnCurve(steps)
        self._kept = kept
        self._rows = np.zeros((min(kept, BATCH), 3))  # return, length, count
        self._used = 0
        self._played = 0
        self._block = 1
        self.total_reward = 0.0
        self.finished = 0

    def extend(self, returns: NDArray[np.float64], lengths: NDArray[np.int64]) -> None:
        """Add the next episodes."""
        self.return_curve.extend(returns, lengths)
        self.total_reward += math.fsum(returns.tolist())
        first, self._played = self._played, self._played + len(returns)
        while self._played > self._kept * self._block:
            pairs = np.add.reduceat(self._rows, np.arange(0, len(self._rows), 2))
            self._rows[:] = 0
            self._rows[: len(pairs)] = pairs
            self._block *= 2
        self._used = -(-self._played // self._block)
        if self._used > len(self._rows):
            self._rows = np.pad(self._rows, ((0, 2 * self._used - len(self._rows)), (0, 0)))
        rows = np.arange(first, self._played) // self._block - first // self._block
        for column, weights in enumerate((returns, lengths, None)):
            sums = np.bincount(rows, weights)
            self._rows[self._used - len(sums) : self._used, column] += sums

    @property
    def returns(self) -> NDArray[np.float64]:
        """Each row's summed return."""
        return self._rows[: self._used, 0].copy()

    @property
    def lengths(self) -> NDArray[np.int64]:
        """Each row's summed steps."""
        return self._rows[: self._used, 1].astype(np.int64)

    @property
    def counts(self) -> NDArray[np.int64]:
        """How many episodes each row holds."""
        return self._rows[: self._used, 2].astype(np.int64)

    def arrays(self) -> dict[str, NDArray[Any]]:
        """The three columns, as they are stored."""
        return {"returns": self.returns, "lengths": self.lengths, "counts": self.counts}

    def per_bin(self, column: NDArray[Any]) -> NDArray[np.float64]:
        """A column's sum in each bin of a curve, with each row spread over its steps."""
        spent, summed = (np.cumsum([0, *rows]) for rows in (self.lengths, column))
        return np.asarray(np.diff(np.interp([0, *curve_edges(int(spent[-1]))], spent, summed)))


@dataclass
class Outcome:
    """All that one run of the protocol measured."""

    episodes: Episodes
    curve: NDArray[np.float64]  # reward earned in each bin of `curve_edges`
    report: dict[str, float] = field(default_factory=dict)  # the environment's own metrics
    final_return: float | None = None  # the mean over the frozen episodes, if there were any
    evaluation_seconds: float = 0.0
    environment_seconds: float = 0.0  # not measured in the compiled loop

    def enter_into(self, output: CellOutput, mdp: Mdp) -> None:
        """Fill in a cell's result and episodes."""
        result, episodes = output.result, self.episodes
        result.episodes, result.total_reward = episodes.finished, episodes.total_reward
        result.curve, result.report = self.curve.tolist(), dict(self.report)
        output.episodes = episodes.arrays()
        result.truncated = _truncated(episodes.counts, episodes.finished)
        if mdp.is_judged_by_episode:
            episodes.return_curve.enter_into(result)


def remeasure(result: CellResult, arrays: Mapping[str, NDArray[Any]] | None, mdp: Mdp) -> None:
    """Bring a finished cell of version 1 up to date, from its stored episodes if it has them.

    It had no `truncated`, and its `mean_return` was the total over the number of episodes.
    """
    if arrays:
        result.truncated = _truncated(arrays["counts"], result.episodes)
    if not mdp.is_judged_by_episode:
        return
    result.is_approximate = not arrays or bool(arrays["counts"].max() > 1)
    if arrays:
        curve = ReturnCurve(int(arrays["lengths"].sum()))
        curve.extend(arrays["returns"] / arrays["counts"], arrays["lengths"])
        curve.enter_into(result)
    else:
        result.report[MEAN_RETURN] = float(np.mean(result.returns_curve))


def _truncated(counts: NDArray[np.int64], finished: int) -> int:
    """The last episode is neither: a budget's last step never ends one."""
    return max(0, int(counts.sum()) - 1 - finished)
