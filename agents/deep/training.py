"""The settings that `sac` and `dqn` share, and the schedule of their updates."""

import math
from dataclasses import dataclass

from polyglue.agents.deep.network import BLOCK
from polyglue.agents.deep.replay_buffer import ReplayBuffer, new_buffer
from rlglue_bridge.compiled import State, kernel
from rlglue_bridge.errors import PolyglueError
from rlglue_bridge.settings import Settings, setting
from rlglue_bridge.taskspec import TaskSpec

FOLLOW_PERIOD = 8  # updates between moves of the target and averaged networks
_LONGEST_AVERAGE = 10_000  # updates


class Schedule(State):
    """How often and how far the networks move."""

    warm_up: int
    updates_per_step: int
    step_size: float  # at the start
    settling: int
    target_share: float  # of the way that a target network moves in a period
    averaging: float
    updates: int = 0


@dataclass(frozen=True)
class DeepSettings(Settings):
    """What both learners have. Each gives the last five its own defaults."""

    width: int | None = setting(
        None, f"units in a hidden layer, a multiple of {BLOCK}; by the task if unset", BLOCK, 1024
    )
    batch: int | None = setting(None, "transitions in an update; by the task if unset", 1, 1024)
    updates: int = setting(1, "updates for each step", 1, 100)
    warm_up: int = setting(1000, "random steps before the first update", 1, 10**9)
    settling: int = setting(50_000, "the step size is divided by √(1 + updates / this)", 1, 10**15)
    target_rate: float = setting(
        0.01, "how far target networks move for each update", 0, 1 / FOLLOW_PERIOD
    )
    capacity: int = setting(500_000, "the most steps in the replay buffer", 100, 10**9)
    memory: int = setting(200, "the most megabytes in the replay buffer", 4, 100_000)
    step_size: float = 0.0
    discount: float = 0.0
    return_steps: int = 1
    recency: float = 0.0
    averaging: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width and self.width % BLOCK:
            raise PolyglueError(f"width must be a multiple of {BLOCK}, not {self.width}")

    def new_buffer(self, spec: TaskSpec, action_parts: int) -> ReplayBuffer:
        """An empty replay buffer for the task."""
        return new_buffer(
            spec,
            action_parts,
            capacity=self.capacity,
            megabytes=self.memory,
            discount=self.discount,
            return_steps=self.return_steps,
            recency=self.recency,
        )

    def new_schedule(self) -> Schedule:
        """The schedule before the first update."""
        return Schedule(
            warm_up=self.warm_up,
            updates_per_step=self.updates,
            step_size=self.step_size,
            settling=self.settling,
            target_share=FOLLOW_PERIOD * self.target_rate,
            averaging=self.averaging,
        )


def step_size_setting(default: float) -> float:
    """The field `step_size`."""
    return setting(default, "Adam's, at the start", 0, 0.1)


def discount_setting(default: float) -> float:
    """The field `discount`."""
    return setting(default, "γ, or the task's if lower; above 0.99 it is reached gradually", 0, 1)


def return_steps_setting(default: int) -> int:
    """The field `return_steps`."""
    return setting(default, "n: the most rewards in a target", 1, 100)


def recency_setting(default: float) -> float:
    """The field `recency`."""
    return setting(default, "0 replays all steps alike, and 1 favours new ones most", 0, 1)


def averaging_setting(default: float) -> float:
    """The field `averaging`."""
    return setting(default, "the share of all updates that the frozen weights average", 0, 1)


@kernel
def updates_due(schedule: Schedule, buffer: ReplayBuffer) -> int:
    """How many updates follow a new transition."""
    return schedule.updates_per_step if buffer.count >= schedule.warm_up else 0


@kernel
def begin_update(schedule: Schedule) -> float:
    """Count an update, and return its step size."""
    schedule.updates += 1
    return schedule.step_size / math.sqrt(1 + schedule.updates / schedule.settling)


@kernel
def averaging_share(schedule: Schedule) -> float:
    """How far the averaged network moves in a period."""
    span = min(schedule.averaging * schedule.updates, _LONGEST_AVERAGE)
    return FOLLOW_PERIOD / max(span, FOLLOW_PERIOD)
