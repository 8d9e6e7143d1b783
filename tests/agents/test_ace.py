"""`ace`: each part against an oracle, then the whole on tasks whose best policy is known."""

from functools import partial

import numpy as np
import pytest

from benchmarks import diagnostics
from benchmarks.diagnostics import TASKS, Diagnostic, Task
from polyglue.agents.ace import Ace, AceSettings, feature_selection, q_learning, tabular, values
from polyglue.agents.ace.action_similarity import FAINT, measure_similarity
from polyglue.agents.ace.best_episode import BestEpisode, recall
from polyglue.agents.ace.replay_buffer import CONTINUED, ENDED, new_buffer
from polyglue.agents.ace.rewards import WILD, Rewards, close_episode, note_reward, winsorised
from polyglue.agents.ace.values import FEW_TILES, NOVELTY, OWN, SHARE, SHARED, STEP_SIZE
from polyglue.environments.polyathlon import Polyathlon, PolyathlonSettings
from polyglue.experiments.protocol import prove
from rlglue_bridge import Observation, Range, Space, TaskSpec
from rlglue_bridge.errors import UnsuitableTask
from rlglue_bridge.glue import Glue
from tests.agents.small_tasks import SmallSettings, SmallTask
from tests.lab import DATA


def started(inputs, actions, **settings):
    agent = Ace(AceSettings(**settings), seed=0)
    spaces = Space(doubles=(Range(0, 1, inputs),)), Space(ints=(Range(1, actions),))
    agent.agent_init(str(TaskSpec(*spaces)))
    return agent


def seen(numbers):
    return Observation([], np.array(numbers, dtype=float), [])


def trained(task, steps, scale=1.0, **settings):
    """An agent and the score that it earned while learning."""
    agent, environment = Ace(AceSettings(**settings)), Diagnostic(task, scale)
    prove(agent, environment, steps, 7)
    return agent, environment.score()


def on_polyathlon(name, steps, **settings):
    agent = Ace(AceSettings(**settings))
    return agent, prove(agent, Polyathlon(PolyathlonSettings(mdp=name)), steps, 7).episodes


def used(agent):
    return set(np.flatnonzero(agent.state.selection.used).tolist())


def late_rate(task, steps, scale=1.0):
    """Reward per step over the second half of a run."""
    curve = prove(Ace(), SmallTask(SmallSettings(task, scale)), steps, 7, task).curve
    return curve[50:].sum() / (steps / 2) / scale


def test_replay_matches_its_equations():
    agent = Ace(AceSettings(horizon=40, aspiration=0))
    prove(agent, SmallTask(SmallSettings("pole")), 1500)
    learner = agent.state.learner
    buffer, rewards, table = learner.buffer, learner.rewards, learner.values.table.copy()
    last = np.flatnonzero(buffer.outcome == ENDED)[-1]
    assert (buffer.outcome[last - 7 : last] == CONTINUED).all()
    gamma, kappa = 1 - 1 / 40, 1 - np.sqrt(q_learning.PLAIN_HORIZON / 40)
    beta = q_learning.curiosity_of(learner)
    weight = (1 - beta) / rewards.spread
    centre = learner.usual_gain + q_learning.HOLD * (learner.usual_value + learner.optimism)
    ahead, before = q_learning.end_value_of(learner, weight), table.copy()
    for t in range(last, last - 7, -1):
        rows, a = buffer.tiles[t], buffer.choice[t]
        q = table[rows, SHARED].sum() + table[rows, OWN : OWN + 6].sum(0)
        reward = weight * (buffer.reward[t] - rewards.mean)
        target = reward + gamma * (ahead - centre - kappa * (q.max() - q[a]))
        step = learner.step_size / (1 + 1500 / q_learning.HALVING_STEPS) / len(rows)
        changes = step * table[rows, STEP_SIZE] * (target - q[a])
        np.add.at(table[:, SHARED], rows, SHARE * changes)
        own = (1 - SHARE) * np.outer(changes, learner.values.similarity[a])
        np.add.at(table[:, OWN : OWN + 6], rows, own)
        q = table[rows, SHARED].sum() + table[rows, OWN : OWN + 6].sum(0)
        ahead = q.max() + beta * table[rows, NOVELTY].mean()
        ahead += q_learning.CAUTION * (q[a] - q.max())
        ahead += (q[a] == q.max()) * learner.trace_decay * (target - q[a])
    q_learning.replay(learner, last, 7)
    assert np.abs(table - before).max() > 1e-5
    np.testing.assert_allclose(learner.values.table, table, atol=1e-6, rtol=1e-4)


def test_the_plan_solves_the_counted_model():
    def wander(rng, secret):
        place, reward = 0, 0.0
        while rng.random() < 0.8:
            action = yield reward, [place]
            reward, place = (
                secret[place, action] + rng.random(),
                (place + rng.integers(2 + action)) % 4,
            )
        return reward

    def episode(rng, secret):
        yield 0.0, [0]
        return (yield from wander(rng, secret))

    agent, _ = trained(Task(episode, 2, 0, 0, 1, per_episode=True), 1500, use_changes=False)
    model, buffer = agent.state.model, agent.state.learner.buffer
    moves, pay, tries = np.zeros((4, 2, 4)), np.zeros((4, 2)), np.zeros((4, 2))
    for t in np.flatnonzero(buffer.outcome):
        pair = int(buffer.signals[t, 0]), buffer.choice[t]
        moves[pair][int(buffer.signals[t + 1, 0])] += buffer.outcome[t] == CONTINUED
        pay[pair] += buffer.reward[t]
        tries[pair] += 1
    q = np.zeros((4, 2))
    for _ in range(300):
        q = (pay + tabular.DISCOUNT * moves @ q.max(1)) / tries
    tabular.plan(model, agent.state.learner.rewards, np.random.default_rng(0))
    np.testing.assert_allclose([agent.action_values([place]) for place in range(4)], q, atol=1e-3)


def test_a_wild_reward_is_held_in_until_it_recurs():
    rewards = Rewards(per_episode=False, extremes=np.full((2, 3), -np.inf))
    for reward in (0.0, 1.0) * 3 + (-1e6, -1e6):
        note_reward(rewards, reward)
    assert (winsorised(rewards, -1e6), rewards.spread) == (-WILD, 1)
    note_reward(rewards, -1e6)
    assert winsorised(rewards, -1e6) == -1e6


def remembering(signals, choices):
    """A buffer of one long episode, all in one tile."""
    buffer = new_buffer(signals.shape[1], 1)
    size = buffer.steps = buffer.size = len(signals)
    buffer.signals[:size], buffer.choice[:size] = signals, choices
    buffer.outcome[: size - 1] = CONTINUED
    return buffer


@pytest.mark.parametrize("in_use", [True, False])
def test_a_change_in_use_is_kept_while_no_other_predicts(in_use):
    rng, selection = np.random.default_rng(0), feature_selection.new_selection(1)
    buffer, selection.used[1] = remembering(rng.random((2000, 2)), 0), in_use
    feature_selection.describe(selection, buffer, False, rng)
    feature_selection.find_predictors(selection, buffer, True)
    assert selection.predictor.tolist() == [0, in_use]


def test_actions_share_as_their_effects_agree_whatever_the_scale():
    choices = np.random.default_rng(0).integers(4, size=4000)
    moves = 1e-6 * np.array([1, 1, 0, -1])[choices]
    signals = np.column_stack([np.cumsum(moves) - moves, moves]).round(12) + 0.0
    matrix = np.zeros((4, 4))
    measure_similarity(matrix, np.array([1, 0]), remembering(signals, choices), 0.8)
    wins = np.array([2, 2, -1, -3]) / 3  # the mean sign of a move, less another action's
    weight = 0.8 / (1 + FAINT)
    expected = weight * np.outer(wins, wins) + (1 - weight) * np.eye(4)
    np.testing.assert_allclose(matrix, expected, atol=0.05)


def test_a_new_tile_is_less_novel_in_a_tiling_with_many_visited():
    counts = values.new_values(2, 2)
    for visit in range(4 * FEW_TILES):
        tiles = np.array([visit, 1000 + (visit == 4 * FEW_TILES - 1)], dtype=np.int32)
        values.count_try(counts, tiles, 1)
    assert counts.table[tiles, NOVELTY] == pytest.approx([0.25 / 1.3, 1 / 1.3])


def test_it_drops_noise_and_copies_finds_like_actions_and_learns_the_car():
    agent, episodes = on_polyathlon("proving10", 20_000)
    assert not agent.state.tabular
    assert {4} <= used(agent) & set(range(6)) <= {1, 2, 4} and len(used(agent)) <= 4
    assert episodes.lengths[-21:-1].mean() < 125
    similarity = agent.state.learner.values.similarity  # 3 pushes right, and 5 left
    assert similarity[3, 5] < -0.3 and np.linalg.eigvalsh(similarity).min() > 0


def test_it_tiles_changes_where_velocities_are_hidden():
    agent = Ace()
    prove(agent, SmallTask(SmallSettings("blind-pole")), 5000, 7)
    assert max(used(agent)) >= 6


def test_it_finds_a_velocity_that_is_faint_beside_its_position():
    assert used(trained(TASKS["blind-pole"], 8000)[0]) >= {1, 3}  # the angle and its change


@pytest.mark.parametrize(("signals", "widest"), [(3, 3), (5, 4), (8, 7), (20, 8)])
def test_the_widest_tilings_leave_out_a_signal_where_there_are_many(signals, widest):
    def drift(rng, secret):
        while True:
            yield 0.0, rng.random(signals)

    agent, _ = trained(Task(drift, 2, 0, 0, 1), 100, select_inputs=False, use_changes=False)
    orders = np.count_nonzero(agent.state.learner.coder.tilings.cuts, axis=1)
    assert (orders.min(), np.sort(orders)[len(orders) // 2], orders.max()) == (1, widest, widest)


def test_the_best_episode_is_repeated_while_its_states_recur_and_it_pays():
    best, buffer = BestEpisode(), new_buffer(2, 4)
    rewards = Rewards(per_episode=True, extremes=np.full((2, 3), -np.inf))

    def play(states, action, earned, luck):
        recalled = []
        for state in states:
            t, buffer.steps = buffer.steps, buffer.steps + 1
            buffer.tiles[t] = state
            recalled.append(recall(best, buffer, rewards, luck))
            buffer.choice[t] = action if recalled[-1] < 0 else recalled[-1]
            note_reward(rewards, earned / len(states))
        close_episode(rewards)
        return recalled

    for action, earned in ((1, 3), (2, 9), (3, 6)):
        assert play([5, 6, 7], action, earned, luck=0.0) == [-1, -1, -1]
    assert play([5, 6, 7, 8], 0, 8, luck=1.0) == [2, 2, 2, -1]
    assert play([5, 9, 7], 0, 3, luck=1.0) == [2, -1, -1]
    assert play([5, 9, 7], 0, 3, luck=1.0) == [-1, -1, -1]  # its repeat fell below the usual 6


def test_it_finds_a_cue_that_cannot_be_predicted():
    noise_kept = 0
    for seed in range(4):
        agent, rng = started(3, 2), np.random.default_rng(seed)
        cue, rewards = 0.0, []
        action = agent.agent_start(seen([0.5, cue, 0]))
        for step in range(6000):
            rewards.append(float((action.intArray[0] == 2) == (cue > 0.5)))
            cue = rng.random()
            action = agent.agent_step(rewards[-1], seen([step % 50 / 50, cue, rng.random()]))
        assert 1 in used(agent) and np.mean(rewards[-1000:]) > 0.9
        noise_kept += 2 in used(agent)
    assert noise_kept <= 1  # the joint test can admit it along with the cue


def test_it_finds_inputs_that_matter_only_together():
    def parity(rng, secret):
        bits = rng.random(3) < 0.5
        return float((yield 0.0, bits) == bits.sum() % 2)

    assert trained(Task(parity, 2, 0, 0.5, 1), 4000)[1] > 0.8


def test_the_table_leaves_out_distractors():
    agent, score = trained(Task(partial(diagnostics.umbrella, length=4), 2, 0, 0, 1 / 4), 6000)
    assert agent.state.tabular and used(agent) == {0, 1, 2}
    assert score > 0.8


def test_it_remembers_a_cue_by_holding_its_change():
    task = Task(partial(diagnostics.memory, length=5), 2, 0, 0, 1 / 6)
    assert trained(task, 4000)[1] > 0.8
    assert trained(task, 4000, hold_changes=False)[1] < 0.2


@pytest.mark.parametrize(
    ("name", "steps", "least"),
    [
        ("gamble", 6000, 0.8),
        ("noisy-arms", 10_000, 0.85),
        ("spike", 6000, 0.8),
        ("river", 6000, 0.8),
    ],
)
def test_it_solves_the_diagnostics(name, steps, least):
    assert trained(TASKS[name], steps)[1] > least


def test_bad_luck_in_its_first_tries_does_not_hide_a_prize_for_ever():
    def ford(rng, secret):
        """The first 18 tries to cross fail, and each later one succeeds. The far bank pays most."""
        tries, reward = 0, 0.0
        while tries <= 18:
            crosses = yield reward, [0]
            tries, reward = tries + crosses, 0.1 * (not crosses)
            yield reward, [1 + rng.integers(2)]
            yield 0.0, [3 + rng.integers(2)]
        while True:
            yield 1.0, [5]

    assert trained(Task(ford, 2, 0, 0, 1), 20_000, select_inputs=False, use_changes=False)[1] > 0.3


def test_it_explores_deeply_by_optimism():
    task = Task(partial(diagnostics.deep_sea, size=10), 2, 0, 0, 0.099)
    assert trained(task, 4000)[1] > 0.7
    assert trained(task, 4000, scale=1e-3)[1] > 0.7


def test_curiosity_leads_it_past_a_danger_to_the_goal():
    curious, plain = (on_polyathlon("proving2", 15_000, curiosity=c)[1] for c in (13, 0))
    assert curious.total_reward > 0 > plain.total_reward


def test_optimism_holds_known_values_under_an_unseen_tile():
    plain, hopeful = (on_polyathlon("proving4", 8000, optimism=one)[0] for one in (0, 2))
    assert hopeful.state.learner.usual_value < min(plain.state.learner.usual_value - 1, 0)


def test_an_ending_is_worth_more_while_the_best_episode_beats_the_rest():
    learner = on_polyathlon("proving2", 3000)[0].state.learner
    learner.rewards.best_rate = learner.rewards.mean - 1
    plain = q_learning.end_value_of(learner, 1.0)
    learner.rewards.best_rate = learner.rewards.mean + 1
    assert q_learning.end_value_of(learner, 1.0) > plain + 0.5
    learner.rewards.episodes = 10**9
    assert q_learning.end_value_of(learner, 1.0) == pytest.approx(plain, abs=1e-4)


@pytest.mark.parametrize("tabular", [True, False])
@pytest.mark.parametrize("per_episode", [True, False])
def test_it_seeks_the_declared_objective(per_episode, tabular):
    def quick_or_rich(rng, secret):
        """1 in two steps, or 2 in eight."""
        is_rich = yield 0.0, [0.0]
        for step in range(7 if is_rich else 1):
            yield 0.0, [is_rich + (step + 1) / 8]
        return 1.0 + is_rich

    agent, _ = trained(Task(quick_or_rich, 2, 0, 0, 1, 0, per_episode), 4000, tabular=tabular)
    assert agent.action_values([0.0]).argmax() == per_episode


@pytest.mark.parametrize("tabular", [True, False])
@pytest.mark.parametrize(("pay", "ends"), [(1.0, False), (-1.0, True)])
def test_where_every_step_pays_the_same_the_sign_says_whether_to_end(pay, ends, tabular):
    agent, endings = started(1, 2, tabular=tabular), []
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


@pytest.mark.parametrize(
    ("task", "steps", "least"), [("contexts", 20_000, 0.64), ("pendulum", 10_000, 0.6)]
)
def test_it_learns_at_any_scale_of_reward(task, steps, least):
    for scale in (0.001, 1000):
        assert late_rate(task, steps, scale) > least


def test_it_goes_on_learning_after_its_buffer_has_wrapped(monkeypatch):
    monkeypatch.setattr("polyglue.agents.ace.replay_buffer.MOST_STEPS", 4096)
    assert late_rate("pendulum", 20_000) > 0.7


def test_real_inputs_that_repeat_only_from_a_fixed_start_get_tiles():
    def tree(rng, secret):
        x = y = 0.1
        for _ in range(12):
            x, y = x + 0.3 * y, 0.9 * y + ((yield 0.0, [x, y]) == 0) - 0.5
        return 0.0

    assert not trained(Task(tree, 12, 0, 0, 1), 8000)[0].state.tabular


def test_a_full_table_hands_over_to_the_tiles():
    agent, rng = started(1, 4096), np.random.default_rng(0)  # which leave room for 128 states
    agent.agent_start(seen([0]))
    for step in range(220):
        agent.agent_step(rng.random(), seen([max(step - 70, 0)]))
        assert agent.state.tabular or step > 70
    assert not agent.state.tabular


def test_action_values_agree_with_the_frozen_agent_and_change_nothing():
    agent, _ = on_polyathlon("proving1", 3000)
    agent.freeze()
    agent.agent_start(seen([0.5] * 6))
    for numbers in np.random.default_rng(0).random((20, 6)):
        values = agent.action_values(numbers)
        agent.action_values(1 - numbers)
        assert agent.agent_step(0.0, seen(numbers)).intArray[0] == values.argmax()


@pytest.mark.parametrize(("inputs", "actions"), [(1, 1), (6, 6), (32, 30), (256, 4096)])
def test_its_memory_is_bounded(inputs, actions):
    agent = started(inputs, actions, tilings=128)
    assert 1 <= agent.agent_start(seen([0.5] * inputs)).intArray[0] <= actions
    fields = [getattr(owner, name) for _, owner, name in agent.state.leaves()]
    assert sum(getattr(field, "nbytes", 0) for field in fields) < 400e6


@pytest.mark.parametrize("tabular", [True, False])
def test_it_learns_on_after_extreme_numbers(tabular):
    agent, rng, paid = started(1, 2, tabular=tabular), np.random.default_rng(0), []
    extremes = {300: 1.7e308, 301: -1.7e308, 302: 5e-324}
    x, action = 0, agent.agent_start(seen([0]))
    for step in range(5000):
        paid.append(float(action.intArray[0] == 1 + (x > 4)))
        x = extremes.get(step, rng.integers(10))
        action = agent.agent_step(extremes.get(step, paid[-1]), seen([x]))
    assert np.mean(paid[-500:]) > 0.9


def test_it_refuses_too_many_inputs():
    with pytest.raises(UnsuitableTask, match="1 to 256"):
        started(257, 2)


def test_an_ace_of_release_0_1_0_keeps_its_experience_and_its_policy(tmp_path):
    agent, path = Ace(), DATA / "saved_agents" / "ace.npz"
    agent.load(path)
    agent.save(tmp_path / "again.npz")
    agent.load(tmp_path / "again.npz")
    buffer = agent.state.learner.buffer
    with np.load(path) as saved:
        assert buffer.size == 2500
        np.testing.assert_array_equal(buffer.signals, saved["learner.memory.signals"])
    paid = buffer.reward[:2499]  # the acrobot pays -1, and 0 at the goal
    np.testing.assert_allclose(paid, -1.0 * (buffer.outcome[:2499] != ENDED), atol=1e-9)
    agent.freeze()
    glue, returns = Glue(agent, Polyathlon(PolyathlonSettings(mdp="proving1"), seed=1)), []
    glue.RL_init()
    for _ in range(8):
        glue.RL_episode(1100)
        returns.append(glue.RL_return())
    assert returns == [-54, -58, -66, -59, -72, -76, -72, -57]  # those of release 0.1.0
    agent.freeze(False)
    lengths = prove(agent, glue.environment, 4000).episodes.lengths
    assert lengths[-11:-1].mean() < 80
