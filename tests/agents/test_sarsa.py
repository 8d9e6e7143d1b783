import numpy as np
import pytest

from polyglue.agents.sarsa import SLOTS, Sarsa, SarsaSettings
from polyglue.environments.polyathlon import Polyathlon
from polyglue.experiments.protocol import prove
from rlglue_bridge import Observation, Range, Space, TaskSpec
from rlglue_bridge.errors import UnsuitableTask
from tests.agents.small_tasks import SmallSettings, SmallTask

THREE_ACTIONS = Space(ints=(Range(-1, 1),))


def started(inputs, **settings):
    agent = Sarsa(SarsaSettings(**settings), seed=0)
    agent.agent_init(str(TaskSpec(inputs, THREE_ACTIONS)))
    return agent


def test_it_matches_the_published_update_with_dense_traces():
    gamma, lam, tilings = 0.95, 0.9, 4
    agent = started(
        Space(doubles=(Range(0, 1, 2),)),
        tilings=tilings,
        tiles=2,
        discount=gamma,
        trace_decay=lam,
        step_size=0.5,
        halving_steps=50,
        epsilon=0.3,
    )
    rng, w, steps = np.random.default_rng(0), np.zeros(tilings * SLOTS), 0

    def features():
        return np.bincount(agent.state.features, minlength=len(w))

    for episode in range(8):
        agent.agent_start(Observation([], rng.random(2), []))
        x, z, old = features(), np.zeros_like(w), 0.0
        for step in range(6):
            reward = rng.normal()
            if step == 5 and episode % 2:  # the other episodes are cut off
                agent.agent_end(reward)
                following = np.zeros_like(w)
            else:
                agent.agent_step(reward, Observation([], rng.random(2), []))
                following = features()
            alpha, steps = 0.5 / tilings / (1 + steps / 50), steps + 1
            q, next_q = w @ x, w @ following
            z = gamma * lam * z + (1 - alpha * gamma * lam * (z @ x)) * x
            w += alpha * (reward + gamma * next_q - old) * z - alpha * (q - old) * x
            x, old = following, next_q
    assert np.abs(w).max() > 0.1
    np.testing.assert_allclose(agent.state.weights, w, atol=1e-12)


def test_it_learns_mountain_car():
    car = Polyathlon(Polyathlon.settings_type.parse({"mdp": "proving6"}))
    assert prove(Sarsa(), car, 60_000).episodes.lengths[-21:-1].mean() < 400  # random: 100,000s


def test_scaling_the_rewards_changes_no_action():
    plain, scaled = (
        prove(Sarsa(), SmallTask(SmallSettings("puddles", scale)), 5000).episodes.total_reward
        for scale in (1, 128)
    )
    assert scaled == 128 * plain


def test_neighbouring_values_of_a_wide_int_get_tiles_of_their_own():
    agent = started(Space(ints=(Range(0, 499),)))
    agent.agent_start(Observation([250], [], []))
    before = agent.state.tiles.copy()
    agent.agent_start(Observation([251], [], []))
    assert (agent.state.tiles != before).mean() >= 0.5


def test_it_takes_hundreds_of_inputs():
    agent = started(Space(doubles=(Range(None, None, 300),)))
    assert agent.agent_start(Observation([], np.arange(300.0), [])).intArray[0] in (-1, 0, 1)


def test_it_refuses_real_actions():
    real = Space(doubles=(Range(0, 1),))
    with pytest.raises(UnsuitableTask, match="discrete actions"):
        Sarsa().agent_init(str(TaskSpec(real, real)))
