"""`sac`, `dqn` and their kit, against NumPy, finite differences and hand-worked returns."""

import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polyglue.agents.deep import dqn, sac
from polyglue.agents.deep.dqn import Dqn
from polyglue.agents.deep.matrices import multiply
from polyglue.agents.deep.replay_buffer import draw, measure
from polyglue.agents.deep.sac import Sac
from polyglue.environments.gymnasium_task import GymnasiumSettings, GymnasiumTask
from polyglue.experiments.monitor import rules_of
from polyglue.experiments.protocol import prove
from rlglue_bridge import Observation, PolyglueError, Range, Space
from rlglue_bridge.errors import UnsuitableTask
from tests.agents.deep_twin import (
    assert_follows,
    assert_step,
    choices,
    dense,
    feed,
    part_of,
    reals,
    run,
    spec,
    started,
)

BOTH = pytest.mark.parametrize(("kind", "actions"), [(Sac, reals(2)), (Dqn, choices(3))])
SHAPES = pytest.mark.parametrize(("share", "width"), [(1.0, 64), (0.1, 128)])


@given(st.integers(0, 19), st.integers(0, 20), st.integers(1, 9), st.booleans(), st.booleans())
def test_products_of_every_shape(rows, depth, vectors, flip, add):
    shapes = (21, 23), (21, 16 * vectors), (21, 16 * vectors)
    left, right, out = (np.random.default_rng(rows).random(s, np.float32) for s in shapes)
    wanted = out.copy()
    wanted[:rows] = add * out[:rows] + (left.T if flip else left)[:rows, :depth] @ right[:depth]
    multiply(out, left, right, rows, depth, flip, add)
    np.testing.assert_allclose(out, wanted, rtol=1e-5)


def around_an_update(module, kind, actions, share, width):
    """States before and after update 64, which moves every network. The first has its batch."""
    rng = np.random.default_rng(1)
    state = (agent := started(kind, spec(30, actions), warm_up=100, batch=13, width=width)).state
    feed(agent, rng.normal(size=(150, 30)) * (rng.random((150, 30)) < share), rng.normal(size=150))
    while state.schedule.updates < 63:
        module.update(state)
    before = copy.deepcopy(state)
    module.update(state)
    measure(before.buffer)
    draw(before.buffer, before.batch, before.rng)
    assert state.schedule.updates == 64 and before.batch.inputs.sparse == (share < 1)
    return before, state, agent.settings.step_size / np.sqrt(1 + 64 / agent.settings.settling)


@SHAPES
def test_a_dqn_update_matches_its_equations(share, width):
    before, after, step_size = around_an_update(dqn, Dqn, choices(5), share, width)
    batch, rows = before.batch, np.arange(13)
    x, next_x, taken = (
        dense(batch.inputs),
        dense(batch.next_inputs),
        batch.actions[:, 0].astype(int),
    )
    duel = np.r_[np.eye(5) - 1 / 5, np.ones((1, 5))]

    def q(weights, inputs):
        return run(weights, inputs)[0][:, :6] @ duel

    weights = part_of(before.network)
    later = q(part_of(before.target), next_x)[rows, q(weights, next_x).argmax(1)]
    y = batch.returns * 15 / before.buffer.return_size + batch.discounts * later

    def loss(weights):
        return huber(q(weights, x)[rows, taken] - y, 15).mean()

    errors = np.clip(q(weights, x)[rows, taken] - y, -15, 15) / 13
    gradients, _ = run(weights, x)[1](errors[:, None] * duel.T[taken])
    assert_step(before.network, after.network, loss, gradients, step_size)
    assert_follows(before.target, after.target, after.network, 0.08)


def test_weight_decay_shrinks_the_hidden_layers_of_a_dqn_with_many_inputs():
    agent = started(Dqn, spec(300, choices(2)), warm_up=1, step_size=0.0)
    before = part_of(agent.state.network)
    feed(agent, np.ones((9, 300)), np.ones(9))  # eight updates
    kept = (1 - 8e-4, 1, 1 - 8e-4, 1)
    for old, new, share in zip(before, part_of(agent.state.network), kept, strict=True):
        np.testing.assert_allclose(new, share * old, rtol=1e-6)


def huber(errors, limit):
    clipped = np.clip(errors, -limit, limit)
    return clipped * (errors - clipped / 2)


def policy(output, noise):
    raw = output[:, 3:6] + 0.9
    sigma = np.exp(-2 + 3 * raw / np.sqrt(1 + raw**2))
    u = output[:, :3] + sigma * noise
    density = np.exp(-(noise**2) / 2) / (sigma * np.sqrt(2 * np.pi)) * np.cosh(u) ** 2
    return np.tanh(u), np.log(density).sum(1), sigma, 3 / (1 + raw**2) ** 1.5


@SHAPES
def test_a_sac_update_matches_its_equations(share, width):
    before, after, step_size = around_an_update(sac, Sac, reals(3), share, width)
    batch, buffer, alpha, actor = before.batch, before.buffer, before.temperature, before.actor
    x, next_x = dense(batch.inputs), dense(batch.next_inputs)
    next_noise, noise = before.rng.standard_normal((2, 13, 3))
    unit = min(buffer.return_size, buffer.reward_size / (1 - buffer.discount))
    next_a, log_pi, *_ = policy(run(part_of(actor), next_x)[0], next_noise)
    z = np.hstack([run(part_of(t), next_x, next_a)[0] for t in (before.target_1, before.target_2)])
    later = np.sinh((z - alpha * (log_pi[:, None] - 1.5)) / 5)
    y = 5 * np.arcsinh(batch.returns[:, None] / unit + batch.discounts[:, None] * later)
    y = np.sort(y)[:, :28, None]

    def weighted(weights):
        errors = run(weights, x, batch.actions)[0][:, None] - y
        return errors, abs((np.arange(16) + 0.5) / 16 - (errors > 0)) / (13 * 28)

    def critic_loss(weights):
        errors, shares = weighted(weights)
        return (shares * huber(errors, 0.2)).sum()

    for name in ("critic_1", "critic_2"):
        old, new = getattr(before, name), getattr(after, name)
        errors, shares = weighted(part_of(old))
        gradients, _ = run(part_of(old), x, batch.actions)[1](
            (shares * errors.clip(-0.2, 0.2)).sum(1)
        )
        assert_step(old, new, critic_loss, gradients, step_size)
    assert_follows(before.target_1, after.target_1, after.critic_1, 0.08)
    assert_follows(before.target_2, after.target_2, after.critic_2, 0.08)

    output, back = run(part_of(actor), x)
    a, log_pi, sigma, slope = policy(output, noise)
    critics = [part_of(after.critic_1), part_of(after.critic_2)]
    w = [np.cosh(run(critic, x, a)[0] / 5) for critic in critics]
    w = [each / each.sum(1, keepdims=True) / 2 for each in w]

    def actor_loss(weights):
        a, log_pi, *_ = policy(run(weights, x)[0], noise)
        value = sum((each * run(c, x, a)[0]).sum(1) for c, each in zip(critics, w, strict=True))
        return (alpha * log_pi - value).mean()

    uphill = sum(run(c, x, a)[1](each)[1][:, :3] for c, each in zip(critics, w, strict=True))
    du = 2 * alpha * a - uphill * (1 - a**2)
    gradients, _ = back(np.c_[du, (du * sigma * noise - alpha) * slope] / 13)
    assert_step(actor, after.actor, actor_loss, gradients, step_size)
    assert_follows(before.average, after.average, after.actor, 1.0)
    change = 2e-3 * np.clip((log_pi - 1.5).mean() / 3, -1, 1)
    assert np.log(after.temperature / alpha) == pytest.approx(change, rel=1e-4)


def drawn(agent):
    """Each transition that can be drawn, as (last input, return, discount, next one if any)."""
    state = agent.state
    found, batch = set(), state.batch
    for _ in range(20):
        draw(state.buffer, batch, state.rng)
        here, there = dense(batch.inputs)[:, -1], dense(batch.next_inputs)[:, -1]
        found |= set(
            zip(here, batch.returns, batch.discounts, there * (batch.discounts > 0), strict=True)
        )
    return found


def test_returns_stop_at_endings_and_cut_offs():
    agent = started(Sac, spec(1, reals(1), discount=0.5))
    agent.agent_start(Observation([], [1]))
    for reward, seen in ((8, 2), (4, 3), (16, 4), (2, 5)):
        agent.agent_step(reward, Observation([], [seen]))
    agent.agent_start(Observation([], [6]))
    agent.agent_step(1, Observation([], [7]))
    agent.agent_end(10)
    cut_off = {(1, 14, 0.125, 4), (2, 12.5, 0.125, 5), (3, 17, 0.25, 5), (4, 2, 0.5, 5)}
    assert drawn(agent) == cut_off | {(6, 6, 0, 0), (7, 10, 0, 0)}


def test_a_return_stops_before_an_exploratory_action():
    agent = started(Dqn, spec(1, choices(2), discount=0.5))  # the warm-up is all exploration
    feed(agent, [[1], [2], [3]], [0, 8, 4])
    assert drawn(agent) == {(1, 8, 0.5, 2), (2, 4, 0.5, 3)}


@BOTH
def test_ignored_steps_join_the_decision_before(kind, actions):
    flagged = Space(ints=(Range(0, 1),), doubles=(Range(),))
    task = spec(flagged, actions, discount=0.5, extra="ActionIgnoredFlag:0")
    agent = started(kind, task, return_steps=1)
    agent.agent_start(Observation([1], [9]))
    for reward, flag, seen in ((99, 0, 1), (8, 1, 9), (4, 1, 9), (4, 0, 2), (1, 1, 9)):
        rules_of(str(task)).check(agent.agent_step(reward, Observation([flag], [seen])))
    agent.agent_end(6)
    assert drawn(agent) == {(1, 11, 0.125, 2), (2, 4, 0, 0)}


@pytest.mark.parametrize(("inputs", "capacity", "kept"), [(1, 100, 100), (10_000, 1000, 39)])
def test_the_oldest_steps_go_when_records_or_memory_run_out(inputs, capacity, kept):
    agent = started(Dqn, spec(inputs, choices(2)), capacity=capacity, memory=4)
    agent.agent_start(Observation([], np.ones(inputs)))
    for step in range(1, 250):
        agent.agent_step(step, Observation([], np.full(inputs, 1 + step / 64)))
    assert drawn(agent) == {
        (1 + (step - 1) / 64, step, 0.99, 1 + step / 64) for step in range(251 - kept, 250)
    }
    buffer = agent.state.buffer
    assert buffer.records.nbytes + buffer.entries.values.nbytes * 10 / 8 <= 4e6


def test_small_ints_are_also_one_hot_and_a_stray_value_is_only_a_number():
    ints = Range(3, 5), Range(0, 1), Range(0, 10**6), Range()
    agent = started(Dqn, spec(Space(ints=ints), choices(2)))
    for first, hot in ((3, [1, 0, 0]), (5, [0, 0, 1]), (6, [0, 0, 0])):
        agent.agent_start(Observation([first, 1, 7, -2], []))
        assert dense(agent.state.buffer.current).tolist() == [[1, first, 1, 7, -2, *hot]]


@BOTH
def test_the_units_of_inputs_and_rewards_change_nothing(kind, actions):
    rng = np.random.default_rng(0)
    seen, rewards = rng.normal(size=(300, 3)), rng.normal(size=300)
    learned = []
    for scales, scale in ((1.0, 1.0), (2.0 ** np.array([200, -200, 0]), 2.0**-150)):
        agent = started(kind, spec(3, actions), warm_up=100, batch=8)
        network = agent.state.actor if kind is Sac else agent.state.network
        network.first.weights[1:] = 0  # so that the warm-up, which has no scales yet, is the same
        feed(agent, seen * scales, rewards * scale)
        learned.append(network.first.weights[1:])
    assert (learned[0] == learned[1]).all() and learned[0].all()


@BOTH
def test_wild_numbers_leave_the_weights_finite(kind, actions):
    rng = np.random.default_rng(0)
    wild = rng.choice([0, 1, -1, 1e-310, 1e30, -1e308, 1e308], (600, 4), p=[0.3] * 3 + [0.025] * 4)
    wild[:200] = 0
    agent = started(kind, spec(3, actions), warm_up=100, batch=8)
    assert np.isfinite(feed(agent, wild[:, :3], wild[:, 3])).all()
    for path, owner, field in agent.state.leaves():
        assert field == "rng" or np.isfinite(getattr(owner, field)).all(), path


def test_sac_learns_ints_and_reals_together():
    actions = Space(ints=(Range(2, 5),), doubles=(Range(100, 300), Range(7, 7)))
    agent = started(Sac, task := spec(1, actions), warm_up=100, capacity=10_000)
    rules = rules_of(str(task))
    for step in range(4000):
        rules.check(action := agent.agent_start(Observation([], [side := step % 2])))
        agent.agent_end(
            -abs(action.intArray[0] - 2 - 2 * side) - abs(action.doubleArray[0] - 250) / 50
        )
    agent.freeze()
    for side in (0, 1):
        action = agent.agent_start(Observation([], [side]))
        assert action.intArray[0] == 2 + 2 * side and abs(action.doubleArray[0] - 250) < 15


def test_dqn_finds_the_values_of_a_chain_in_the_tasks_units():
    agent = started(Dqn, spec(choices(40), choices(2), discount=0.5), warm_up=200, epsilon=0.5)
    for _ in range(2500):
        if agent.agent_start(Observation([7], [])).intArray[0] == 0:
            agent.agent_end(100.0)
        else:
            agent.agent_end(
                800.0 if agent.agent_step(0.0, Observation([30], [])).intArray[0] else 0.0
            )
    twin = copy.deepcopy(agent)
    assert agent.action_values(np.array([7.0])) == pytest.approx([100, 400], abs=25)
    assert agent.action_values(np.array([30.0])) == pytest.approx([0, 800], abs=25)
    for each in (agent, twin):
        each.agent_start(Observation([7], []))
        each.agent_end(1.0)
    assert (agent.state.network.last.weights == twin.state.network.last.weights).all()
    with pytest.raises(PolyglueError, match="finite numbers of the shape"):
        agent.action_values(np.zeros(2))


def test_sac_swings_the_pendulum_up():
    agent, task = Sac(), GymnasiumTask(GymnasiumSettings("Pendulum-v1"))
    prove(agent, task, 7000)
    agent.freeze()
    returns = []
    for _ in range(10):
        action, earned = agent.agent_start(task.env_start()), 0.0
        for _ in range(200):
            step = task.env_step(action)
            action, earned = agent.agent_step(step.r, step.o), earned + step.r
        returns.append(earned)
    assert np.mean(returns) > -300  # at random, about -1,200


@pytest.mark.parametrize(
    ("kind", "task", "cause"),
    [
        (Sac, spec(3, choices(2)), "continuous actions"),
        (Sac, spec(3, Space(doubles=(Range(0, None),))), "bounds"),
        (Sac, spec(3, reals(1001)), "1,000"),
        (Sac, spec(10_001, reals(1)), "10,000"),
        (Dqn, spec(10_001, choices(2)), "10,000"),
        (Dqn, spec(3, reals(1)), "discrete actions"),
    ],
)
def test_refusals(kind, task, cause):
    with pytest.raises(UnsuitableTask, match=cause):
        kind().check(task)
