"""Each learner through each interface, and at ten times the size."""

import time
from collections.abc import Iterator

from benchmarks.speed.echo import echo_seconds
from benchmarks.speed.sockets import hosted_seconds
from benchmarks.speed.table import Row
from benchmarks.speed.trivial import TrivialAgent, TrivialEnvironment
from benchmarks.synthetic import Drift, DriftSettings
from polyglue.experiments.config.loading import construct, make_environment
from polyglue.experiments.config.targets import find_mdps
from polyglue.experiments.episodes import Episodes
from polyglue.experiments.protocol import prove, spend_budget
from polyglue.experiments.registry import bundled_class
from rlglue_bridge import Agent, Environment
from rlglue_bridge.glue import Glue

# Each learner on its own kind of task, and the share of the usual steps that it gets.
CASES = (
    ("poly", "polyathlon/proving3", 1),
    ("knn-td", "polyathlon/proving3", 1),
    ("ace", "polyathlon/proving3", 0.5),
    ("sarsa", "polyathlon/proving3", 1),
    ("dqn", "polyathlon/proving3", 0.25),
    ("sac", "khepera/continuous", 0.15),
    ("neuro", "helicopter/train0", 1),
    ("som", "khepera/discrete", 1),
)


def direct_step(agent: Agent, environment: Environment, steps: int) -> float:
    """µs, with the init included and the cache warm."""
    prove(agent, environment, 2)
    start = time.perf_counter()
    prove(agent, environment, steps)
    return 1e6 * (time.perf_counter() - start) / steps


def python_step(agent: Agent, environment: Environment, steps: int) -> float:
    """µs, when a Python program makes each RL-Glue call itself."""
    start, glue = time.perf_counter(), Glue(agent, environment)
    glue.RL_init()
    spend_budget(glue, steps, 0, Episodes(steps))
    return 1e6 * (time.perf_counter() - start) / steps


def by_interface(usual: int) -> Iterator[Row]:
    calls = python_step(TrivialAgent(), TrivialEnvironment(), usual)
    for name, task, share in CASES:
        steps, [mdp] = int(share * usual), find_mdps([task])
        agent, environment = construct(bundled_class(name), {}), make_environment(mdp)
        case = f"`{name}` on {task}"
        direct = direct_step(agent, environment, steps)
        longer = direct_step(agent, environment, 10 * steps)
        yield Row(f"{case}, direct, 10x steps", longer, "direct", direct, "µs")
        python = python_step(agent, environment, steps)
        yield Row(f"{case}, Python calls", python, "direct + empty calls", direct + calls, "µs")
        socket = 1e6 * hosted_seconds(task, name, steps)
        limit = direct + 1e6 * echo_seconds(6, usual // 4)
        yield Row(f"{case}, socket", socket, "direct + echo", limit, "µs")


def by_width(steps: int) -> Iterator[Row]:
    for name in ("poly", "knn-td", "ace", "sarsa", "som"):
        agent, usual = construct(bundled_class(name), {}), Drift(DriftSettings())
        linear = 10 * direct_step(agent, usual, steps)
        for case, wider in (
            ("60 inputs", DriftSettings(inputs=60)),
            ("60 actions", DriftSettings(actions=60)),
        ):
            ours = direct_step(agent, Drift(wider), steps if "actions" in case else steps // 40)
            yield Row(f"`{name}`, {case}", ours, "10x its step with 6", linear, "µs")


def plain_python(steps: int) -> Iterator[Row]:
    agent, environment = TrivialAgent(), TrivialEnvironment()
    action, start = agent.agent_start(environment.env_start()), time.perf_counter()
    for _ in range(steps):
        transition = environment.env_step(action)
        action = agent.agent_step(transition.r, transition.o)
    bare = 1e6 * (time.perf_counter() - start) / steps
    ours = direct_step(agent, environment, steps)
    yield Row("plain Python agent and environment, in `prove`", ours, "unchecked loop", bare, "µs")


def against_gymnasium(steps: int) -> Iterator[Row]:
    import gymnasium

    def gym_step(name: str) -> float:
        task = gymnasium.make(name)
        task.reset(seed=0)
        start = time.perf_counter()
        for step in range(steps):
            if any(task.step(step % 3)[2:4]):
                task.reset()
        return 1e6 * (time.perf_counter() - start) / steps

    for mdp, peer in (("proving6", "MountainCar-v0"), ("proving1", "Acrobot-v1")):
        ours = gym_step(f"polyglue.experiments.gym:polyglue/polyathlon-{mdp}-v0")
        yield Row(f"{mdp} through Gymnasium", ours, peer, gym_step(peer), "µs")


def measure(quick: bool) -> Iterator[Row]:
    steps = 10_000 if quick else 40_000
    for section in (by_interface, by_width, plain_python, against_gymnasium):
        yield from section(steps)
