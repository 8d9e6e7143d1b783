"""A policy call, `learn` beside a direct run, and the adapter for entrants with their own loop."""

import contextlib
import tempfile
from collections.abc import Iterator
from functools import partial
from typing import Any

import gymnasium
import numpy as np

import polyglue
from benchmarks.speed.table import Row
from benchmarks.speed.timing import children_seconds, cpu_seconds
from polyglue.experiments.learning.tasks import Task
from polyglue.experiments.loops.agent import LoopAgent
from polyglue.experiments.protocol import prove

PAIRS = (("ace", "polyathlon/proving3"), ("ace", "gym/CartPole-v1"), ("sac", "gym/Pendulum-v1"))


def loop(env: gymnasium.Env[Any, Any], steps: int, seed: int) -> None:
    """An entrant that costs nothing itself."""
    action = env.action_space.sample()
    env.reset(seed=seed)
    with contextlib.suppress(polyglue.BudgetSpent):
        for _ in range(steps):
            if any(env.step(action)[2:4]):
                env.reset()


def numpy_network(seen: list[Any]) -> tuple[str, float]:
    """µs for the least that a policy taken from another library needs: two hidden layers of 64."""
    first, second, last = (np.ones(n, np.float32) for n in ((64, len(seen[0])), (64, 64), (6, 64)))

    def act(inputs: Any) -> Any:
        return (last @ np.maximum(second @ np.maximum(first @ inputs, 0), 0)).argmax()

    return "a 64-64 network in NumPy", 1e6 * cpu_seconds(lambda: list(map(act, seen))) / len(seen)


def learning(agent: str, name: str, steps: int) -> Iterator[Row]:
    """The start-up of `run` is taken off its time."""
    train = partial(polyglue.learn, name, agent, steps)
    policy, environment = train(), Task(name).open(0)
    starts = (environment.env_start().doubleArray for _ in range(1000))
    seen = [numbers.astype("float32") for numbers in starts] * 20
    call = cpu_seconds(lambda: list(map(policy, seen))) / len(seen)
    yield Row(f"`{agent}` on {name}, a policy call", 1e6 * call, *numpy_network(seen), "µs")
    theirs = run_seconds(agent, name, steps) - run_seconds(agent, name, 2)
    yield Row(f"`{agent}` on {name}, `learn`", cpu_seconds(train, 1), "`run`", theirs, "s")


def run_seconds(agent: str, name: str, steps: int) -> float:
    """The CPU time of a direct run's worker."""
    before = children_seconds()
    with tempfile.TemporaryDirectory() as out:
        polyglue.run(name, agent, steps=steps, transport="direct", jobs=1, out=out, quiet=True)
    return children_seconds() - before


def adapter(name: str, steps: int) -> Row:
    """A loop under the whole protocol."""
    task, env = Task(name), gymnasium.make(name, disable_env_checker=True)
    entered = cpu_seconds(lambda: prove(LoopAgent(loop, {}, task.mdp), task.open(0), steps))
    ours, bare = (
        1e6 * each / steps for each in (entered, cpu_seconds(lambda: loop(env, steps, 0)))
    )
    return Row(f"a loop's step on {name}", ours, "the loop on Gymnasium alone", bare, "µs")


def measure(quick: bool = False) -> Iterator[Row]:
    """Every row."""
    for agent, name in PAIRS:
        yield from learning(agent, name, (20_000 if agent == "sac" else 200_000) // (1 + 9 * quick))
    for name in ("CartPole-v1", "Pendulum-v1"):
        yield adapter(name, 5000 if quick else 50_000)
