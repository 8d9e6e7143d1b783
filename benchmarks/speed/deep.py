"""`sac` and `dqn` beside Stable-Baselines3, SBX and the core's peak arithmetic, on one thread.

It needs the `bench` extra. Everything is timed by CPU time, after a first call that compiles.
"""

import os
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from benchmarks.speed.table import Row
from benchmarks.speed.timing import cpu_seconds
from polyglue.agents.deep import dqn, sac
from polyglue.agents.deep.network import Network
from polyglue.agents.simd import LANES, Singles, load, multiply_add, repeat, store
from polyglue.environments.gymnasium_task import GymnasiumSettings, GymnasiumTask
from polyglue.experiments.protocol import prove
from rlglue_bridge import Observation, Range, Space, TaskSpec
from rlglue_bridge.compiled import kernel

_PEAK = "its products at the core's peak"
_SBX_BUNCH = 32  # updates in one call, which is SBX's fastest way


def _micros(work: Callable[[], object], operations: int, calls: int = 1) -> float:
    """The best of three samples. Each is `calls` calls of so many operations."""
    work()
    return cpu_seconds(work, calls=calls) / operations * 1e6


@kernel
def _spin(numbers: Singles, rounds: int) -> None:
    """Twelve independent chains of multiply-adds, in registers."""
    x = load(numbers, 0)
    a, b, c, d, e, f = x, x + x, x * x, repeat(1.0), repeat(2.0), repeat(3.0)
    g, h, i, j, k, m = a + d, b + d, c + d, a + e, b + e, c + e
    for _ in range(rounds):
        a, b, c = multiply_add(a, x, x), multiply_add(b, x, x), multiply_add(c, x, x)
        d, e, f = multiply_add(d, x, x), multiply_add(e, x, x), multiply_add(f, x, x)
        g, h, i = multiply_add(g, x, x), multiply_add(h, x, x), multiply_add(i, x, x)
        j, k, m = multiply_add(j, x, x), multiply_add(k, x, x), multiply_add(m, x, x)
    store(numbers, LANES, a + b + c + d + e + f + g + h + i + j + k + m)


def _products(network: Network) -> tuple[int, int]:
    """A row's multiply-adds in a forward pass, and in a backward one that reaches no weight."""
    inputs, width = network.first.weights.shape
    upper = width * (width + network.output_count)
    return (inputs + network.action_count) * width + upper, upper


def _sac_products(state: sac.SacState) -> float:
    (actor, actor_back), (critic, critic_back) = _products(state.actor), _products(state.critic_1)
    to_actions = state.critic_1.action_count * state.critic_1.first.weights.shape[1]
    critics = actor + 2 * (3 * critic + critic_back)
    policy = 2 * actor + actor_back + 2 * (critic + critic_back + to_actions)
    return float(len(state.kept) * (critics + policy / sac.ACTOR_PERIOD))


def _filled(kind: Any, inputs: int, actions: Space, share: float = 1.0, **settings: int) -> Any:
    """An agent that has seen 2,000 random steps, in which a share of the inputs is not zero."""
    agent, rng = kind(kind.settings_type(warm_up=2000, **settings), 0), np.random.default_rng(0)
    agent.agent_init(str(TaskSpec(Space(doubles=(Range(count=inputs),)), actions)))
    seen = (rng.normal(size=inputs) * (rng.random(inputs) < share) for _ in range(2001))
    agent.agent_start(Observation([], next(seen)))
    for numbers in seen:
        agent.agent_step(rng.normal(), Observation([], numbers))
    return agent


def _sac_update(inputs: int, parts: int, size: int) -> tuple[float, float]:
    actions = Space(doubles=(Range(-1, 1, parts),))
    state = _filled(sac.Sac, inputs, actions, width=size, batch=size).state
    return _micros(lambda: sac.update(state), 1, 200), _sac_products(state)


def _stable_baselines_step(steps: int) -> float:
    import stable_baselines3
    import torch

    torch.set_num_threads(1)
    # The zoo changes only the step size for this task. Learning starts at step 100.
    model = stable_baselines3.SAC("MlpPolicy", "Pendulum-v1", 1e-3, seed=0, device="cpu")
    model.learn(100)
    return _micros(lambda: model.learn(steps, reset_num_timesteps=False), steps)


def _sbx(inputs: int, parts: int, size: int, bunch: int) -> tuple[float, float]:
    """SBX's time for an update, and for a whole step, when it makes `bunch` updates at a time."""
    os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
    import gymnasium
    import jax
    import sbx

    task = gymnasium.make("Pendulum-v1")
    if (inputs, parts) != (3, 1):
        seen, done = gymnasium.spaces.Box(-8, 8, (inputs,)), gymnasium.spaces.Box(-1, 1, (parts,))
        task = gymnasium.wrappers.TransformObservation(task, lambda x: np.resize(x, inputs), seen)
        task = gymnasium.wrappers.TransformAction(task, lambda action: action[:1], done)
    model = sbx.SAC(
        "MlpPolicy",
        task,
        batch_size=size,
        train_freq=bunch,
        gradient_steps=bunch,
        policy_delay=sac.ACTOR_PERIOD,
        policy_kwargs={"net_arch": [size, size], "layer_norm": True},
    )
    model.learn(256)

    def train() -> None:
        for _ in range(128 // bunch):
            model.train(bunch, size)
        jax.block_until_ready(model.policy.qf_state)

    return _micros(train, 128), _micros(lambda: model.learn(128, reset_num_timesteps=False), 128)


def measure(quick: bool) -> Iterator[Row]:
    """The rows of the table."""
    steps, agent = 5000 if quick else 10_000, sac.Sac(sac.SacSettings(warm_up=100))
    task = GymnasiumTask(GymnasiumSettings("Pendulum-v1"))
    step = _micros(lambda: prove(agent, task, steps), steps)
    peer = _stable_baselines_step(15 if quick else 50)
    yield Row("`sac` step on Pendulum", step, "Stable-Baselines3, zoo settings", peer, "µs")
    numbers = np.full(2 * LANES, 0.5, np.float32)
    product = _micros(lambda: _spin(numbers, 10**7), 12 * LANES * 10**7)
    for inputs, parts, size in ((3, 1, 64), (24, 4, 128)):
        case = "`sac` update, inputs {}, actions {}, width and batch " + str(size)
        ours, products = _sac_update(inputs, parts, size)
        for bunch in (1, _SBX_BUNCH) if inputs == 3 else (_SBX_BUNCH,):
            name, (update, whole) = f"SBX, {bunch} at a time", _sbx(inputs, parts, size, bunch)
            if inputs == 3:
                yield Row("`sac` step on Pendulum", step, name, whole, "µs")
            yield Row(case.format(inputs, parts), ours, name, update, "µs")
        yield Row(case.format(inputs, parts), ours, _PEAK, products * product, "µs")
        ours, products = _sac_update(10 * inputs, 10 * parts, size)
        yield Row(case.format(10 * inputs, 10 * parts), ours, _PEAK, products * product, "µs")
    for inputs, share in ((6, 1.0), (10_000, 0.003)):
        state = _filled(dqn.Dqn, inputs, Space(ints=(Range(0, 5),)), share).state
        ours = _micros(lambda state=state: dqn.update(state), 1, 100)  # type: ignore[misc]
        through, back = _products(state.network)
        case = f"`dqn` update, {inputs:,} inputs" + (f", {share:.1%} set" if share < 1 else "")
        limit = len(state.best) * (4 * through + back) * product
        yield Row(case, ours, _PEAK + ", if dense" * (share < 1), limit, "µs")
