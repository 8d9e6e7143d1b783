import numpy as np
import pytest

from benchmarks.diagnostics import Diagnostic, Task
from polyglue.agents.knn.knn_td import KnnTd
from polyglue.agents.sarsa import SLOTS, Sarsa, SarsaSettings
from polyglue.environments.polyathlon import Polyathlon
from polyglue.experiments.protocol import prove
from rlglue_bridge import Observation, Range, Space, TaskSpec
from rlglue_bridge.errors import UnsuitableTask
from rlglue_bridge.glue import Glue
from tests.agents.small_tasks import SmallSettings, SmallTask
from tests.lab import DATA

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
        optimism=0,
        centre_rewards=False,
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


def side_of_first(rng, secret):
    """Naming the sign of the first input pays 1."""
    numbers = rng.standard_normal(1)
    secret[0, 0] += 1
    numbers[0] *= 1e12 if int(secret[0, 0]) in (2, 50) else 1
    return float((yield 0.0, numbers) == (numbers[0] > 0))


@pytest.mark.parametrize("kind", [Sarsa, KnnTd])
def test_wild_inputs_do_not_spoil_the_scale(kind):
    environment = Diagnostic(Task(side_of_first, 2, 0, 0.5, 1))
    prove(kind(), environment, 3000)
    assert environment.score() > 0.75


def test_it_learns_from_hundreds_of_inputs():
    agent, rng, paid = (
        started(Space(doubles=(Range(None, None, 300),))),
        np.random.default_rng(0),
        [],
    )
    for _ in range(600):
        side = rng.choice([-1, 1])
        action = agent.agent_start(Observation([], side + rng.standard_normal(300), []))
        paid.append(float(action.intArray[0] == side))
        agent.agent_end(paid[-1])
    assert np.mean(paid[-200:]) > 0.85
    assert agent.action_values(np.ones(300)).argmax() == 2


def test_optimism_leads_it_down_a_corridor():
    def corridor(rng, secret):
        for place in range(6):
            if not (yield 0.0, [place]):
                return 0.1 * rng.random()
        return 1.0

    for optimism, found in ((3, True), (0, False)):
        environment = Diagnostic(Task(corridor, 2, 0, 0, 1, per_episode=True))
        prove(Sarsa(SarsaSettings(optimism=optimism)), environment, 6000)
        assert (environment.score() > 0.5) == found


@pytest.mark.parametrize("per_episode", [True, False])
def test_it_ends_a_costly_episode_only_if_returns_are_the_aim(per_episode):
    def stay_or_quit(rng, secret):
        while (yield -0.1, [0.0]):
            pass
        return -1.0

    agent = Sarsa(SarsaSettings(epsilon=0.1))
    prove(agent, Diagnostic(Task(stay_or_quit, 2, 0, 0, 1, per_episode=per_episode)), 4000)
    assert agent.action_values([0.0]).argmax() == (not per_episode)


def test_a_sarsa_of_release_0_1_0_goes_on_as_it_would_have():
    agent, returns = Sarsa(), []
    agent.load(DATA / "saved_agents" / "sarsa.npz")
    glue = Glue(agent, Polyathlon(Polyathlon.settings_type.parse({"mdp": "proving2"}), seed=1))
    glue.RL_init()
    for _ in range(8):
        glue.RL_episode(1100)
        returns.append(glue.RL_return())
    assert returns == pytest.approx([-1.21, -1.37, -1.16, -1.37, -1.37, -1.25, -1.2, -1.32])


def test_it_refuses_real_actions():
    real = Space(doubles=(Range(0, 1),))
    with pytest.raises(UnsuitableTask, match="discrete actions"):
        Sarsa().agent_init(str(TaskSpec(real, real)))
