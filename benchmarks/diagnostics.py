"""Small tasks that each probe one ability. Many follow bsuite's designs (Osband and others, 2020).

A task is a generator for one episode. It yields a reward and an observation, is sent an action, and
returns the last reward. `secret` is a table of uniform numbers that stays fixed for a run.
"""

import math
from collections.abc import Callable, Generator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rlglue_bridge import Action, Environment, Observation, Range, Space, TaskSpec, Transition
from rlglue_bridge.extra import EPISODE_RETURN
from rlglue_bridge.interfaces import seed_in

Episode = Generator[tuple[float, Sequence[float] | Any], int, float]
Rng = np.random.Generator


def deep_sea(rng: Rng, secret: Any, size: int = 16, windy: bool = False) -> Episode:
    """Only `size` costly moves to the right in a row pay. Inputs are one-hot."""
    column, reward = 0, 0.0
    for row in range(size):
        seen = np.zeros(size * size)
        seen[row * size + column] = 1
        right = (yield reward, seen) == (secret[row, column] < 0.5)
        reward = right * ((column == size - 1) - 0.01 / size)
        if windy and row == size - 1 and column in (0, size - 1):
            reward += rng.standard_normal()
        if not right:
            column = max(column - 1, 0)
        elif not windy or rng.random() > 1 / size:
            column += 1
    return reward


def arms(rng: Rng, secret: Any) -> Episode:
    """Eight arms with means from 0 to 0.7, beside inputs that mean nothing."""
    arm = yield 0.0, rng.random(4)
    return float((secret[0, :8] < secret[0, arm]).sum() / 10)


def contexts(rng: Rng, secret: Any) -> Episode:
    """Each of six arms pays best near a spot of its own, in two of the six inputs."""
    seen = rng.random(6)
    arm = yield 0.0, seen
    return float(rng.random() < 0.9 - 0.6 * math.hypot(seen[0] - arm % 3 / 2, seen[1] - arm // 3))


def gamble(rng: Rng, secret: Any) -> Episode:
    """A bet that usually wins, and loses on average."""
    yield 0.0, [0.0]
    return (yield 0.0, [1.0]) * (1.0 if rng.random() < 0.6 else -2.0)


def spike(rng: Rng, secret: Any) -> Episode:
    """Naming the half that holds the input pays 1. One step of the 50th episode pays -1e6."""
    reward, secret[0, 0] = 0.0, secret[0, 0] + 1
    for step in range(10):
        x = rng.random()
        reward = float((yield reward, [x]) == (x > 0.5))
        reward = -1e6 if int(secret[0, 0]) == 50 and step == 5 else reward
    return reward


def catch(rng: Rng, secret: Any) -> Episode:
    """A ball falls down a board of 10 by 5, and a paddle must be under it."""
    ball, paddle = int(5 * rng.random()), 2
    for row in range(9):
        seen = np.zeros(50)
        seen[5 * row + ball] = seen[45 + paddle] = 1
        paddle = min(max(paddle + (yield 0.0, seen) - 1, 0), 4)
    return 1.0 if paddle == ball else -1.0


def river(rng: Rng, secret: Any) -> Episode:
    """RiverSwim: the first of 12 pools pays a little, and the last, upstream, pays well."""
    pool, reward = 0, 0.0
    while True:
        upstream, luck = (yield reward, [pool]), rng.random()
        reward = 1.0 * (pool == 11) if upstream else 0.05 * (pool == 0)
        pool = min(max(pool + ((luck < 0.35) - (luck > 0.95) if upstream else -1), 0), 11)


def umbrella(rng: Rng, secret: Any, length: int = 20, distractors: int = 20) -> Episode:
    """Only the first action matters. It pays at the end, after noisy rewards and inputs."""
    need, has, reward = rng.random() < 0.5, rng.random() < 0.5, 0.0
    for step in range(length):
        action = yield reward, np.append([need, has, step / length], rng.random(distractors) < 0.5)
        has, reward = has if step else bool(action), 1.0 if rng.random() < 0.5 else -1.0
    return 1.0 if has == need else -1.0


def discounting(rng: Rng, secret: Any) -> Episode:
    """The first action picks a delay. Each pays 1, but the longest pays 1.1."""
    chain = yield 0.0, [-1.0, 0.0]
    for step in range(1, 100):
        yield float(step == (1, 3, 10, 30, 100)[chain]), [chain, step / 100]
    return 1.1 * (chain == 4)


def memory(rng: Rng, secret: Any, length: int = 10, bits: int = 1) -> Episode:
    """The last action must repeat one of the bits that the first observation showed."""
    cues, query = np.sign(rng.random(bits) - 0.5), int(bits * rng.random())
    for step in range(length):
        yield 0.0, np.append([step / length, 0], cues * (step == 0))
    return 1.0 if (yield 0.0, np.append([1, query], 0 * cues)) == (cues[query] > 0) else -1.0


def cartpole(rng: Rng, secret: Any, swing_up: bool = False, blind: bool = False) -> Episode:
    """Each step with the pole up pays 1, for up to 1,000 steps. In a swing-up, pushing costs."""
    x, v, angle, spin = (0.1 * rng.random(4) - 0.05 + [0, 0, math.pi * swing_up, 0]).tolist()
    reward, sin, cos = 0.0, math.sin(angle), math.cos(angle)
    for step in range(1000):
        push = (yield reward, [x, sin] if blind else [x, v, sin, cos, spin, step / 1000]) - 1
        shove = (10 * push + 0.05 * spin**2 * sin) / 1.1
        swing = (9.8 * sin - cos * shove) / (2 / 3 - 0.05 * cos**2 / 1.1)
        x, v = x + 0.01 * v, v + 0.01 * (shove - 0.05 * swing * cos / 1.1)
        angle, spin = angle + 0.01 * spin, spin + 0.01 * swing
        sin, cos = math.sin(angle), math.cos(angle)
        reward = (cos > 0.5 and abs(spin) < 1) - 0.1 * abs(push) if swing_up else 1.0 * (cos > 0.8)
        if abs(x) > 3 or not (swing_up or reward):
            break
    return reward


def mountain_car(rng: Rng, secret: Any) -> Episode:
    """Every step costs 1, the last included, for up to 1,000 steps."""
    x, v = -0.6 + 0.2 * rng.random(), 0.0
    for step in range(1000):
        v += 0.001 * ((yield -1.0, [x, v, step / 1000]) - 1) - 0.0025 * math.cos(3 * x)
        v = min(max(v, -0.07), 0.07)
        x, v = (x + v, v) if x + v > -1.2 else (-1.2, 0.0)
        if x >= 0.5:
            break
    return -1.0


class Task(NamedTuple):
    """`random` and `best` are in the task's objective, before noise and scale."""

    episode: Callable[[Rng, Any], Episode]
    actions: int
    steps: int
    random: float
    best: float
    noise: float = 0.0  # the deviation of what is added to each reward
    per_episode: bool = False


TASKS = {
    "deep-sea": Task(deep_sea, 2, 16_000, 0, 0.99 / 16),
    "windy-sea": Task(partial(deep_sea, size=12, windy=True), 2, 36_000, 0, 0.375 / 12),
    "river": Task(river, 2, 20_000, 0.017, 0.857),
    "noisy-arms": Task(arms, 8, 20_000, 0.35, 0.7, noise=1),
    "contexts": Task(contexts, 6, 20_000, 0.476, 0.722),
    "gamble": Task(gamble, 2, 10_000, -0.05, 0),
    "spike": Task(spike, 2, 10_000, 0.5, 1),
    "noisy-catch": Task(catch, 3, 45_000, -0.6 / 9, 1 / 9, noise=0.3),
    "umbrella": Task(umbrella, 2, 40_000, 0, 1 / 20),
    "discounting": Task(discounting, 5, 50_000, 0.0102, 0.011),
    "memory": Task(partial(memory, bits=3), 2, 30_000, 0, 1 / 11),
    "cartpole": Task(cartpole, 3, 50_000, 80, 1000, per_episode=True),
    "blind-pole": Task(partial(cartpole, blind=True), 3, 50_000, 80, 1000, per_episode=True),
    "swing-up": Task(partial(cartpole, swing_up=True), 3, 100_000, -0.06, 0.8),
    "noisy-car": Task(mountain_car, 3, 50_000, -1000, -100, noise=1, per_episode=True),
}


class Diagnostic(Environment):
    """A task as an RL-Glue environment."""

    def __init__(self, task: Task, scale: float = 1.0) -> None:
        self.task, self.scale, self.seed = task, scale, 0

    def env_init(self) -> str:
        """Draw the secret. The spec gives no bounds."""
        self.rng = np.random.default_rng(self.seed)
        self.secret, self.total, self.steps, self.episodes = self.rng.random((32, 32)), 0.0, 0, 0
        inputs = len(next(self.task.episode(self.rng, self.secret))[1])
        spaces = (
            Space(doubles=(Range(None, None, inputs),)),
            Space((Range(0, self.task.actions - 1),)),
        )
        return str(TaskSpec(*spaces, extra=EPISODE_RETURN * self.task.per_episode))

    def env_start(self) -> Observation:
        """Begin an episode."""
        self.episode = self.task.episode(self.rng, self.secret)
        self.episodes += 1
        self.seen = Observation(doubles=next(self.episode)[1])
        return self.seen

    def env_step(self, action: Action) -> Transition:
        """Add the noise and the scale."""
        try:
            reward, seen = self.episode.send(int(action.intArray[0]))
            self.seen, ended = Observation(doubles=seen), False
        except StopIteration as stop:
            reward, ended = stop.value, True
        self.total, self.steps = self.total + reward * (reward > -1e6), self.steps + 1
        if self.task.noise:
            reward += self.task.noise * self.rng.standard_normal()
        return Transition(float(reward * self.scale), self.seen, ended)

    def env_message(self, message: str) -> str:
        """`seed N` seeds the next init."""
        if (seed := seed_in(message)) is not None:
            self.seed = seed
        return ""

    def score(self) -> float:
        """0 for the random policy and 1 for the best, learning included and a wild reward aside."""
        mean = self.total / (self.episodes if self.task.per_episode else self.steps)
        return (mean - self.task.random) / (self.task.best - self.task.random)
