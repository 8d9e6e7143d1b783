"""Finds an MDP's yardstick: worked out for a bandit, and read from the table for the others."""

import functools
import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from polyglue.environments.polyathlon_tasks.codes import ACTIONS, ANY
from polyglue.environments.polyathlon_tasks.settings import PolyathlonSettings
from polyglue.environments.polyathlon_tasks.task import BANDIT, CONTEXT_BANDIT, Task
from polyglue.experiments.cells import Mdp
from polyglue.experiments.statistics import Floats
from polyglue.experiments.yardsticks.bandits import arm_values
from rlglue_bridge.errors import PolyglueError

TABLE = Path(__file__).with_name("table.json")
Totals = TypeVar("Totals", float, Floats)


class Yardstick(NamedTuple):
    """Reward per step at the scores 0 and 1."""

    random: float
    best: float

    def score(self, totals: Totals, steps: int) -> Totals:
        """The score for each total reward over a budget of `steps`."""
        # A budget's first step is a start, which earns nothing.
        return (totals / (steps - 1) - self.random) / (self.best - self.random)


class EpisodeYardstick(Yardstick):
    """Mean return per episode at the scores 0 and 1, for a task that is judged by episode."""

    def score(self, totals: Totals, steps: int) -> Totals:
        """The score for each mean return."""
        return (totals - self.random) / (self.best - self.random)


def yardstick(mdp: Mdp) -> Yardstick | None:
    """The yardstick of an MDP in a run, under whatever name, or None if it has none."""
    if mdp.steps < 2:
        return None
    if mdp.yardstick:
        return (EpisodeYardstick if mdp.is_judged_by_episode else Yardstick)(*mdp.yardstick)
    if mdp.target.text != "polyathlon" or mdp.episode_limit:
        return None
    return _of_settings(json.dumps(mdp.settings))


@functools.cache
def _of_settings(settings: str) -> Yardstick | None:
    try:
        return task_yardstick(PolyathlonSettings.parse(json.loads(settings)).task())
    except PolyglueError:  # a results folder may name a task that this release lacks
        return None


def task_yardstick(task: Task) -> Yardstick | None:
    """None if the table lacks the task's dynamics, or if no policy beats the random one.

    Every primitive has an action of its own, so `best` depends on the dynamics alone. `random`
    also depends on how often the action table picks each primitive.
    """
    dynamics = task.dynamics
    odds = primitive_odds(task.primitives[:ACTIONS], dynamics.primitive_count)
    if dynamics.family in (BANDIT, CONTEXT_BANDIT):
        means, best = arm_values(dynamics)
        random = sum(share * mean for share, mean in zip(odds, means, strict=True)) / sum(odds)
    elif row := stored_table().get(str(dynamics)):
        random, best = row["random"][odds_text(odds)], row["best"]
    else:
        return None
    if best - random < 1e-9:
        return None
    return Yardstick(*(task.reward_scale * end + task.reward_shift for end in (random, best)))


def primitive_odds(table: Sequence[int], primitives: int) -> tuple[int, ...]:
    """How often a uniformly random action comes to each primitive, as a ratio in lowest terms."""
    odds = [primitives * table.count(each) + table.count(ANY) for each in range(primitives)]
    return tuple(share // math.gcd(*odds) for share in odds)


def odds_text(odds: Sequence[int]) -> str:
    """The table's key for a ratio, such as `1:4:1`."""
    return ":".join(map(str, odds))


@functools.cache
def stored_table() -> dict[str, Any]:
    """For each dynamics, its `best` and its `random` at each ratio of primitives."""
    rows: dict[str, Any] = json.loads(TABLE.read_text("utf-8"))["dynamics"]
    return rows
