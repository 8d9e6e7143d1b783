"""Step counting, budgets and the record of episodes."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polyglue.agents.uniform import RandomAgent
from polyglue.environments.polyathlon import Polyathlon
from polyglue.experiments import compiled_loop
from polyglue.experiments.episodes import Episodes
from polyglue.experiments.protocol import derive_seeds, prove
from rlglue_bridge.adapters import adopt_agent, adopt_environment
from rlglue_bridge.compiled import AgentKernels, kernel
from rlglue_bridge.errors import IllegalAction
from rlglue_bridge.glue import Glue
from tests.entrants import Counter, Steady


@pytest.mark.parametrize(
    ("limit", "ended", "steps", "transitions"),
    [(1, False, 1, 0), (4, False, 4, 3), (5, True, 4, 4), (0, True, 4, 4)],
)
def test_step_counting_on_an_episode_of_four(limit, ended, steps, transitions):
    counter = Counter(length=4)
    glue = Glue(adopt_agent(Steady()), adopt_environment(counter))
    glue.RL_init()
    assert (glue.RL_episode(limit), glue.RL_num_steps()) == (ended, steps)
    assert (counter.seen.doubleArray[0], glue.RL_num_episodes()) == (transitions, ended)


def test_a_budget_by_hand():
    outcome = prove(Steady(), Counter(length=4), steps=11)
    episodes = outcome.episodes
    assert (episodes.returns.tolist(), episodes.lengths.tolist()) == ([3, 3, 1], [4, 4, 3])
    assert (episodes.finished, episodes.total_reward) == (2, 7)
    assert outcome.curve.tolist() == [0, 1, 1, 1, 0, 1, 1, 1, 0, 1, 0]


class ThroughPython(RandomAgent):
    starts = 0

    def agent_start(self, observation):
        self.starts += 1
        return super().agent_start(observation)


def polyathlon(mdp):
    return Polyathlon(Polyathlon.settings_type.parse({"mdp": mdp}))


@given(st.sampled_from(["proving2", "proving8"]), st.integers(1, 400), st.integers(0, 40))
def test_the_compiled_loop_equals_the_core(mdp, steps, limit):
    with patch.object(compiled_loop, "spend_compiled", wraps=compiled_loop.spend_compiled) as loop:
        compiled = prove(RandomAgent(), polyathlon(mdp), steps, episode_limit=limit)
        assert loop.call_count == 1
        plain = prove(python := ThroughPython(), polyathlon(mdp), steps, episode_limit=limit)
        assert (loop.call_count, python.starts) == (1, plain.episodes.counts.sum())
    assert np.array_equal(compiled.curve, plain.curve)
    ours, theirs = (vars(outcome.episodes) for outcome in (compiled, plain))
    np.testing.assert_equal(vars(ours.pop("return_curve")), vars(theirs.pop("return_curve")))
    np.testing.assert_equal(ours, theirs)


@kernel
def _overreach(state, reward, observation, action):
    action[0] = 6


def test_the_compiled_loop_refuses_an_illegal_action():
    agent = RandomAgent()
    agent.kernels = AgentKernels(agent.kernels.start, _overreach, agent.kernels.end)
    with pytest.raises(IllegalAction, match=r"is 6, outside its range \[0, 5\]"):
        prove(agent, polyathlon("proving4"), 10)


@given(st.lists(st.integers(1, 30), min_size=1, max_size=12), st.integers(1, 40))
def test_blocks_of_episodes_hold_exact_sums(batches, kept):
    returns = np.arange(sum(batches), dtype=float)
    episodes = Episodes(2 * len(returns), kept)
    for batch in np.split(returns, np.cumsum(batches)[:-1]):
        episodes.extend(batch, np.full(len(batch), 2))
    assert len(episodes.counts) <= kept and (len(returns) > kept or set(episodes.counts) == {1})
    blocks = np.split(returns, np.cumsum(episodes.counts)[:-1])
    assert episodes.returns.tolist() == [block.sum() for block in blocks]
    assert np.array_equal(episodes.lengths, 2 * episodes.counts)


def test_seeds_differ_by_role_seed_and_mdp():
    seeds = [one for seed in (0, 1) for mdp in "ab" for one in derive_seeds(seed, mdp)]
    assert len(set(seeds)) == 8 and max(seeds) < 2**31
