"""Quick tasks of kinds that the Polyathlon lacks: continuing, with int inputs, or at any scale.

Each seed draws fresh warps and a fresh order of inputs and actions.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rlglue_bridge.compiled import (
    CompiledEnvironment,
    EnvironmentKernels,
    Floats,
    Ints,
    State,
    kernel,
)
from rlglue_bridge.errors import unknown
from rlglue_bridge.settings import Settings, setting
from rlglue_bridge.taskspec import Range, Space, TaskSpec
from tests.agents import small_dynamics as kinds
from tests.agents.small_dynamics import HIDDEN_SIZE, advance, restart

_NOISE, _DRIFT, _RANDOM_ACTION = -1, -2, -1


class Task(NamedTuple):
    kind: int
    shown: int  # how many numbers of the hidden state the agent sees
    moves: int
    noise: int = 0  # further inputs that are drawn afresh at each step
    drifting: int = 0  # further inputs that wander at random
    actions: int = 6  # those beyond `moves` are duplicates or random
    top: int = 0  # if set, the inputs are ints from 0 to this, and are not warped
    reward_offset: float = 0.0
    episode_limit: int = 0
    continuing: bool = False


TASKS = {
    "pole": Task(kinds.POLE, 4, 2, noise=2, reward_offset=-1, episode_limit=1000),
    "puddles": Task(kinds.PUDDLES, 2, 4, noise=3, drifting=1),
    "pendulum": Task(kinds.PENDULUM, 2, 3, noise=4, continuing=True),
    "contexts": Task(kinds.CONTEXTS, 2, 6, noise=4),
    "river": Task(kinds.RIVER, 1, 2, actions=2, top=11, continuing=True),
    "blind-pole": Task(kinds.POLE, 2, 2, noise=4, episode_limit=1000),
}


@dataclass(frozen=True)
class SmallSettings(Settings):
    mdp: str = setting("pole", "the task")
    reward_scale: float = setting(1.0, "multiplies every reward")


class SmallState(State):
    rng: np.random.Generator
    kind: int
    moves: int
    top: int
    reward_offset: float
    reward_scale: float
    hidden: Floats
    source: Ints  # per input: an index into `hidden`, _NOISE or _DRIFT
    power: Floats  # per input: its warp
    plain: Floats  # per input: its value before the warp
    move: Ints  # per action


@kernel
def _observe(state: SmallState, observation: Floats) -> None:
    for i, source in enumerate(state.source):
        if source == _NOISE:
            state.plain[i] = state.rng.random()
        elif source == _DRIFT:
            state.plain[i] = min(max(state.plain[i] + 0.1 * (state.rng.random() - 0.5), 0.0), 1.0)
        else:
            state.plain[i] = state.hidden[source]
        plain = state.plain[i]
        observation[i] = round(plain * state.top) if state.top else plain ** state.power[i]


@kernel
def _start(state: SmallState, observation: Floats) -> None:
    restart(state.kind, state.hidden, state.rng)
    _observe(state, observation)


@kernel
def _step(state: SmallState, action: Floats, observation: Floats) -> tuple[float, bool]:
    move = state.move[int(action[0]) % len(state.move)]
    if move == _RANDOM_ACTION:
        move = int(state.moves * state.rng.random())
    reward, ended = advance(state.kind, state.hidden, move, state.rng)
    _observe(state, observation)
    return (reward + state.reward_offset) * state.reward_scale, ended


class SmallTask(CompiledEnvironment[SmallSettings, SmallState]):
    """A small control problem behind warped, shuffled and useless inputs and actions."""

    settings_type = SmallSettings
    kernels = EnvironmentKernels(_start, _step)

    def __init__(self, settings: SmallSettings | None = None, seed: int | None = None) -> None:
        super().__init__(settings, seed)
        if self.settings.mdp not in TASKS:
            raise unknown("task", self.settings.mdp, TASKS)
        self.task = task = TASKS[self.settings.mdp]
        self.episode_limit = task.episode_limit
        inputs = (Range(0, task.top or 1, task.shown + task.noise + task.drifting),)
        spec = TaskSpec(
            Space(ints=inputs) if task.top else Space(doubles=inputs),
            Space(ints=(Range(0, task.actions - 1),)),
            problem_type="continuing" if task.continuing else "episodic",
        )
        self.task_spec = str(spec)

    def build(self, rng: np.random.Generator) -> SmallState:
        task = self.task
        source = [*range(task.shown), *[_NOISE] * task.noise, *[_DRIFT] * task.drifting]
        spare = rng.integers(task.moves, size=task.actions - task.moves)
        spare[::2] = _RANDOM_ACTION
        return SmallState(
            rng=rng,
            kind=task.kind,
            moves=task.moves,
            top=task.top,
            reward_offset=task.reward_offset,
            reward_scale=self.settings.reward_scale,
            hidden=np.zeros(HIDDEN_SIZE),
            source=rng.permutation(source),
            power=3.0 ** rng.uniform(-1, 1, len(source)),
            plain=rng.random(len(source)),
            move=rng.permutation([*range(task.moves), *spare]),
        )
