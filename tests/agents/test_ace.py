import numpy as np
import pytest

from polyglue.agents.ace import Ace, AceSettings
from polyglue.agents.ace.learner import (
    CAUTION,
    HALVING_STEPS,
    HOLD,
    OPTIMISM,
    PLAIN_HORIZON,
    replay,
)
from polyglue.agents.ace.memory import CONTINUED, ENDED
from polyglue.agents.ace.rows import add_from_rows, add_to_rows, new_table
from polyglue.agents.ace.values import OWN, PACE, SHARE, SHARED
from polyglue.environments.polyathlon import Polyathlon
from polyglue.experiments.protocol import prove
from rlglue_bridge import Observation, Range, Space, TaskSpec
from rlglue_bridge.compiled import kernel
from rlglue_bridge.errors import UnsuitableTask
from tests.agents.small_tasks import SmallSettings, SmallTask


def spec(inputs, actions):
    return str(TaskSpec(Space(doubles=(Range(0, 1, inputs),)), Space(ints=(Range(1, actions),))))


def started(inputs, actions, **settings):
    agent = Ace(AceSettings(**settings), seed=0)
    agent.agent_init(spec(inputs, actions))
    return agent


def seen(numbers):
    return Observation([], np.array(numbers, dtype=float), [])


def polyathlon(name):
    return Polyathlon(Polyathlon.settings_type.parse({"mdp": name}))


def kept(agent):
    return set(np.flatnonzero(agent.state.learner.layout.relevance.kept).tolist())


def late_rate(task, steps, scale=1.0):
    """Reward per step over the second half of a run."""
    curve = prove(Ace(), SmallTask(SmallSettings(task, scale)), steps, 7, task).curve
    return curve[50:].sum() / (steps / 2) / scale


@kernel
def _sum_then_add(table, rows, total, change):
    add_from_rows(table, rows, total)
    add_to_rows(table, rows, change)


def test_the_row_loops_match_numpy():
    rng, table, rows = np.random.default_rng(0), new_table(9, 48), np.int32([8, 0, 3, 3])
    table[:] = rng.random(table.shape)
    total, change = np.ones(32, np.float32), rng.random(32, np.float32)
    change[0] = 0
    expected_total, expected = 1 + table[rows, :32].sum(0), table.copy()
    for row in rows:
        expected[row, :32] += expected[row, 0] * change
    _sum_then_add(table, rows, total, change)
    np.testing.assert_allclose(total, expected_total, rtol=1e-6)
    np.testing.assert_array_equal(table, expected)


def test_replay_matches_its_equations():
    agent = Ace(AceSettings(horizon=40, curiosity=0, warm_up=0, forgiveness=0))
    prove(agent, SmallTask(SmallSettings("pole")), 400)
    learner = agent.state.learner
    memory, outlook, table = learner.memory, learner.outlook, learner.values.table.copy()
    last = np.flatnonzero(memory.outcome == ENDED)[-1]
    assert (memory.outcome[last - 7 : last] == CONTINUED).all()
    gamma, kappa = 1 - 1 / 40, 1 - np.sqrt(PLAIN_HORIZON / 40)
    centre = learner.usual_gain + HOLD * (learner.usual_value + OPTIMISM)
    ahead, before = learner.start_value, table.copy()
    for t in range(last, last - 7, -1):
        rows, a = memory.tiles[t], memory.choice[t]
        q = table[rows, SHARED].sum() + table[rows, OWN : OWN + 6].sum(0)
        reward = (memory.reward[t] - outlook.mean_reward) / (outlook.highest - outlook.lowest)
        target = reward + gamma * (ahead - centre - kappa * (q.max() - q[a]))
        paces = learner.step_size / (1 + 400 / HALVING_STEPS) * table[rows, PACE] / len(rows)
        np.add.at(table, (rows, SHARED), SHARE * paces * (target - q[a]))
        np.add.at(table, (rows, OWN + a), (1 - SHARE) * paces * (target - q[a]))
        q = table[rows, SHARED].sum() + table[rows, OWN : OWN + 6].sum(0)
        greedy = q[a] == q.max()
        ahead = q.max() + (
            learner.trace_decay * (target - q[a]) if greedy else CAUTION * (q[a] - q.max())
        )
    replay(learner, last, 7)
    assert np.abs(table - before).max() > 1e-5
    np.testing.assert_allclose(learner.values.table, table, atol=1e-7, rtol=1e-4)


def test_it_drops_noise_and_noisy_copies_and_learns_the_car():
    agent = Ace()
    lengths = prove(agent, polyathlon("proving7"), 20_000, 7).episodes.lengths
    assert {2, 3} <= kept(agent) <= {2, 3, 5}
    assert lengths[-21:-1].mean() < 125


def test_it_tiles_changes_where_velocities_are_hidden():
    agent = Ace()
    prove(agent, SmallTask(SmallSettings("blind-pole")), 5000, 7)
    assert max(kept(agent)) >= 6


def test_it_finds_a_cue_that_cannot_be_predicted():
    agent, rng = started(3, 2), np.random.default_rng(0)
    cue, rewards = 0.0, []
    action = agent.agent_start(seen([0.5, cue, 0]))
    for step in range(6000):
        rewards.append(float((action.intArray[0] == 2) == (cue > 0.5)))
        cue = rng.random()
        action = agent.agent_step(rewards[-1], seen([step % 50 / 50, cue, rng.random()]))
    assert 1 in kept(agent)
    assert 2 not in kept(agent)
    assert np.mean(rewards[-1000:]) > 0.9


@pytest.mark.parametrize(("pay", "ends"), [(1.0, False), (-1.0, True)])
def test_where_every_step_pays_the_same_the_sign_says_whether_to_end(pay, ends):
    agent, endings = started(1, 2), []
    action, age = agent.agent_start(seen([0])), 0
    for _ in range(4000):
        endings.append(age >= 3 and action.intArray[0] == 2)
        if endings[-1]:
            agent.agent_end(pay)
            action, age = agent.agent_start(seen([0])), 0
        else:
            age += 1
            action = agent.agent_step(pay, seen([min(age, 3) / 3]))
    assert sum(endings[-1000:]) > 200 if ends else sum(endings[-1000:]) < 20


def test_it_settles_on_the_best_of_many_arms():
    agent, rng, arms = started(1, 40), np.random.default_rng(0), []
    for _ in range(6000):
        arms.append(agent.agent_start(seen([0])).intArray[0])
        agent.agent_end(float(rng.random() < (0.8 if arms[-1] == 33 else 0.4)))
    assert arms[-1000:].count(33) > 850


@pytest.mark.parametrize(
    ("task", "steps", "least"),
    [("contexts", 20_000, 0.64), ("river", 6000, 0.7), ("pendulum", 10_000, 0.7)],
)
def test_it_learns_at_any_scale_of_reward(task, steps, least):
    for scale in (0.01, 1, 100):
        assert late_rate(task, steps, scale) > least


def test_it_goes_on_learning_after_its_memory_has_wrapped(monkeypatch):
    monkeypatch.setattr("polyglue.agents.ace.memory.MOST_STEPS", 4096)
    assert late_rate("pendulum", 20_000) > 0.7


@pytest.mark.parametrize(("inputs", "actions"), [(1, 1), (6, 6), (16, 30), (256, 4096)])
def test_its_memory_is_bounded(inputs, actions):
    agent = started(inputs, actions, tilings=128)
    assert 1 <= agent.agent_start(seen([0.5] * inputs)).intArray[0] <= actions
    fields = [getattr(owner, name) for _, owner, name in agent.state.leaves()]
    assert sum(getattr(field, "nbytes", 0) for field in fields) < 300e6


def test_extreme_numbers_leave_its_values_finite():
    agent, rng = started(2, 3), np.random.default_rng(0)
    extremes = [-1.7e308, -1.0, 0.0, 5e-324, 1.7e308]
    agent.agent_start(seen([0, 0]))
    for _ in range(1200):
        agent.agent_step(rng.choice(extremes), seen(rng.choice(extremes, 2)))
    assert np.isfinite(agent.state.learner.values.table).all()


def test_it_refuses_too_many_inputs():
    with pytest.raises(UnsuitableTask, match="1 to 256"):
        started(257, 2)
