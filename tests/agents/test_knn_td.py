"""kNN-TD(λ) and the PolyAgent, against the dense rule and on tasks."""

import itertools

import numpy as np
import pytest

from polyglue.agents.knn.knn_td import KnnTd
from polyglue.agents.knn.poly import PolyAgent
from polyglue.agents.knn.tree import points_of
from polyglue.agents.policies import arg_max, epsilon_greedy, softmax
from polyglue.experiments.config.loading import make_environment
from polyglue.experiments.config.targets import find_mdps
from polyglue.experiments.protocol import prove
from polyglue.experiments.yardsticks import yardstick
from rlglue_bridge import Observation, PolyglueError, Range, Space, TaskSpec
from rlglue_bridge.errors import UnsuitableTask


def values_of(table):
    """Q, with the shape (points, actions)."""
    rows = table.cells.reshape(-1, table.actions + 2 * table.traces)
    values = rows[:, : table.actions].copy()
    for trace, action in rows[:, table.actions :].T.reshape(table.traces, 2, -1):
        values[np.arange(len(rows)), action.astype(int)] += trace * table.paid
    return values


def task(inputs=3, **more):
    observations = Space(doubles=(Range(0, 1, inputs),))
    return TaskSpec(observations, Space(ints=(Range(0, 2),)), **more)


def made(kind, **settings):
    return kind(kind.settings_type.parse(settings), seed=1)


def started(kind, **settings):
    agent = made(kind, **settings)
    agent.agent_init(str(task()))
    return agent


def seen(*numbers):
    return Observation([], np.array(numbers, dtype=float))


class Dense:
    """The textbook rule, over every point at every step. It is told which actions were taken."""

    def __init__(self, agent):
        self.points = points_of(agent.state.search.tree).astype(float)
        self.plan, self.settings = agent.plan(task()), agent.settings
        self.q = np.full((len(self.points), 3), self.plan.initial_value)
        self.e = np.zeros_like(self.q)

    def look(self, observation):
        squared = ((self.points - (2 * observation - 1)) ** 2).sum(axis=1)
        near = np.argsort(squared)[: self.plan.k]
        shares = 1 / (1 + squared[near])
        return near, shares / shares.sum()

    def learn(self, observation, action, reward, next_value):
        near, shares = self.look(observation)
        if self.settings.clear_other_traces:
            self.e[near] = 0
        self.e[near, action] = shares
        error = reward + self.plan.gamma * next_value - shares @ self.q[near, action]
        self.q += self.plan.alpha * error * self.e
        self.e *= self.plan.gamma * self.plan.trace_decay

    def values(self, observation):
        near, shares = self.look(observation)
        return shares @ self.q[near]


@pytest.mark.parametrize(
    "clear, off_policy, decay",
    list(itertools.product((True, False), (True, False), (0, 0.5, 0.95, 1))),
)
@pytest.mark.kernels
def test_lazy_traces_equal_the_dense_update(clear, off_policy, decay):
    common = {"grid": 9, "k": 8, "epsilon": 0.3, "alpha": 0.4, "gamma": 0.9 if decay == 0.5 else 1}
    agent = started(
        KnnTd, clear_other_traces=clear, off_policy=off_policy, trace_decay=decay, **common
    )
    dense, rng = Dense(agent), np.random.default_rng(0)

    def draw():
        """Near the middle of a grid cell, in numbers whose distances float32 holds exactly."""
        return (rng.integers(8, size=3) + 0.5 + rng.integers(-3, 4, size=3) / 32) / 8

    for length, cut_off in ((700, False), (40, True), (0, False), (60, False)):
        observation, dense.e[:] = draw(), 0
        action = agent.agent_start(seen(*observation)).intArray[0]
        for _ in range(length):
            reward, following = rng.normal(), observation if rng.random() < 0.2 else draw()
            chosen = agent.agent_step(reward, seen(*following)).intArray[0]
            values = dense.values(following)
            np.testing.assert_allclose(agent.state.values, values, atol=1e-9, rtol=1e-9)
            dense.learn(observation, action, reward, values.max() if off_policy else values[chosen])
            observation, action = following, chosen
        if not cut_off:
            agent.agent_end(2.0)
            dense.learn(observation, action, 2.0, 0.0)
        np.testing.assert_allclose(values_of(agent.state.table), dense.q, atol=1e-9, rtol=1e-9)


def play(agent, *rewards):
    agent.agent_start(seen(0, 0, 0))
    for reward in rewards[:-1]:
        agent.agent_step(reward, seen(0, 0, 0))
    agent.agent_end(rewards[-1])
    return values_of(agent.state.table)[0].tolist()


def test_poly_counts_zero_as_one_except_at_the_end():
    agent = started(PolyAgent, points=1, alpha=0.25, epsilon=0)
    # From 1, two errors of 1 + Q - Q give 1.5; then a quarter of the way to the final 0.
    assert play(agent, 0, 0, 0) == pytest.approx([1.125, 1, 1])
    assert play(agent, 0, -0.5, 3) == pytest.approx([1.6875, 1, 1])
    assert agent.state.trace_decay == 0.95


def test_poly_takes_only_a_short_first_episode_for_a_bandit():
    for rewards in ((4,), (1, 4)):
        agent = started(PolyAgent, points=1, alpha=0.5)
        assert play(agent, *rewards) == pytest.approx([7, 10, 10])
        assert agent.state.trace_decay == 0 and agent.state.epsilon == pytest.approx(0.0099)
    agent = started(PolyAgent, points=1, alpha=0.5)
    play(agent, 1, 1, 1)
    assert max(play(agent, 1)) < 3 and agent.state.trace_decay == 0.95


@pytest.mark.parametrize(
    "preset, inputs, points, k",
    [
        ("500k", 6, 500_000, 64),
        ("75k", 6, 75_000, 64),
        ("50k", 6, 50_000, 64),
        ("grid11", 6, 11**6, 64),
        ("grid21", 4, 21**4, 81),
    ],
)
def test_presets(preset, inputs, points, k):
    agent = made(PolyAgent, preset=preset)
    plan = agent.plan(agent.check_task(str(task(inputs))))
    assert (plan.points, plan.k, plan.alpha / plan.k) == (points, k, 50 / 64)


@pytest.mark.parametrize(
    "settings, inputs, cause",
    [
        ({"preset": "grid21"}, 6, "over 4 GB"),
        ({"grid": 1e8}, 1000, "over 4 GB"),
        ({"points": 1e8}, 6, "over 4 GB"),
        ({"points": 10, "k": 11}, 6, "at most its 10 points"),
    ],
)
def test_impossible_sizes_are_refused(settings, inputs, cause):
    with pytest.raises(UnsuitableTask, match=cause):
        made(PolyAgent, **settings).check_task(str(task(inputs)))


def run(agent, name, steps):
    return prove(agent, make_environment(find_mdps([name])[0]), steps, 0, name).episodes


def test_divergence_is_an_error():
    with pytest.raises(PolyglueError, match="diverged: lower alpha"):
        run(made(PolyAgent, points=1000, k=4, alpha=50), "polyathlon/proving6", 5000)


def test_undiscounted_continuing_tasks_get_a_discount():
    assert made(KnnTd).plan(task(problem_type="continuing")).gamma < 1
    assert made(KnnTd).plan(task(problem_type="continuing", discount=0.9)).gamma == 0.9


@pytest.mark.parametrize("kind", [PolyAgent, KnnTd])
@pytest.mark.parametrize("name", ["proving6", "proving13"])
def test_it_learns_the_polyathlon(kind, name):
    name = f"polyathlon/{name}"
    random, best = yardstick(find_mdps([name])[0])
    per_step = run(made(kind), name, 200_000).total_reward / 199_999
    assert (per_step - random) / (best - random) > 0.6


def test_defaults_learn_with_unbounded_inputs():
    pytest.importorskip("gymnasium")
    assert run(made(KnnTd), "gym/CartPole-v1", 30_000).finished < 400  # about 1,300 at random


def test_defaults_learn_with_int_inputs():
    pytest.importorskip("gymnasium")
    assert run(made(KnnTd), "gym/FrozenLake-v1", 30_000).total_reward > 200  # about 50 at random


def test_choices_have_the_right_frequencies():
    rng, values = np.random.default_rng(0), np.array([1000.0, 1001.0, 1001.0])

    def frequencies(choose, parameter):
        return np.bincount([choose(values, parameter, rng) for _ in range(5000)]) / 5000

    weights = np.exp([0, 2, 2])
    assert arg_max(values) == 1
    assert frequencies(softmax, 0.5) == pytest.approx(weights / weights.sum(), abs=0.02)
    assert frequencies(epsilon_greedy, 0.3) == pytest.approx([0.1, 0.8, 0.1], abs=0.02)
