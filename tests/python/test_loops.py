import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import polyglue
from polyglue.environments.gymnasium_task import GymnasiumTask
from polyglue.environments.space_records import describe_space, rebuild_space
from polyglue.experiments.cells import Mdp, Target
from polyglue.experiments.config.validation import with_facts
from polyglue.experiments.loops.agent import LoopAgent
from polyglue.experiments.loops.contract import is_loop
from polyglue.experiments.protocol import prove
from rlglue_bridge import Action, Environment, Observation, Transition
from rlglue_bridge.errors import IllegalAction, PolyglueError
from tests.projects import play, totals, write
from tests.python.tasks import Clock, Signpost

TASKS = Path(__file__).with_name("tasks.py")


def proved(loop, task, steps, limit=0, **options):
    task = GymnasiumTask(source=task) if isinstance(task, gymnasium.Env) else task
    mdp = with_facts(Mdp("task", Target("task"), {}, steps, limit), task)
    agent = LoopAgent(loop, {}, mdp)
    return agent, prove(agent, task, steps, episode_limit=limit, **options)


def recording(seen, actions):
    def loop(env, steps, seed):
        seen.append(env.reset()[0])
        for action in actions:
            seen.append(step := env.step(action)[:4])
            if step[2] or step[3]:
                seen.append(env.reset()[0])

    return loop


def test_endings_and_limits_reach_the_function_with_their_own_transitions():
    seen = []
    _, outcome = proved(recording(seen, [0, 1, 0, 0, 0, 0, 0, 0]), Clock(), 8, limit=4)
    ending = [0, (1, 1, False, False), (1, 2, True, False)]
    cut_off = [0, (1, 1, False, False), (2, 2, False, False), (3, 3, False, True)]
    assert seen == [*ending, *cut_off, 0, (1, 1, False, False)]
    assert outcome.episodes.lengths.tolist() == [2, 4, 2]
    assert outcome.episodes.total_reward == 10


def test_a_reset_cannot_drop_an_episode():
    def loop(env, steps, seed):
        for time in range(steps):
            assert env.reset(seed=time)[0] == time
            env.step(0)

    assert proved(loop, Clock(), 5)[1].episodes.lengths.tolist() == [5]


def test_the_policy_returned_at_the_end_of_the_budget_is_evaluated():
    def loop(env, steps, seed):
        env.reset()
        with pytest.raises(polyglue.BudgetSpent):
            while True:
                env.step(0)
        return lambda time: int(time == 2)

    agent, outcome = proved(loop, Clock(), 20, evaluate=2)
    assert outcome.final_return == 1 + 2 + 3
    assert agent.report() == {}


def test_a_function_that_ignores_the_end_of_the_budget_is_ended():
    tries = []

    def loop(env, steps, seed):
        env.reset()
        while True:
            try:
                env.step(0)
            except Exception as error:
                tries.append(type(error))

    assert proved(loop, Clock(), 5, evaluate=1)[1].final_return is None
    assert tries == [polyglue.BudgetSpent]


@pytest.mark.parametrize("policy", [lambda time: 1, None, [1.0]])
def test_the_rest_of_the_budget_is_played_for_a_function_that_returns_early(policy):
    def loop(env, steps, seed):
        env.reset()
        env.step(1)
        return policy

    agent, outcome = proved(loop, Clock(), 40)
    assert outcome.episodes.lengths.sum() == 40
    assert agent.report() == {"leftover_steps": 39}
    assert (outcome.episodes.lengths.max() == 1) == callable(policy)


@pytest.mark.parametrize(
    ("loop", "error", "words"),
    [
        (lambda env, steps, seed: None, PolyglueError, "never called env.reset"),
        (lambda env, steps: None, PolyglueError, r"\(env, steps, seed\)"),
        (lambda env, steps, seed: env.step(0), gymnasium.error.ResetNeeded, "reset"),
        (lambda env, steps, seed: (env.reset(), env.step(0.5)), IllegalAction, "0.5"),
        (lambda env, steps, seed: (env.reset(), env.step(2)), IllegalAction, "outside"),
        (lambda env, steps, seed: (env.reset(), 1 / 0), ZeroDivisionError, "zero"),
    ],
)
def test_faults_are_named(loop, error, words):
    with pytest.raises(error, match=words):
        proved(loop, Clock(), 5)


def test_spaces_come_from_the_task_spec_and_real_actions_are_clipped():
    class Mixed(Environment):
        def env_init(self):
            return (
                "VERSION RL-Glue-3.0 PROBLEMTYPE episodic DISCOUNTFACTOR 1 OBSERVATIONS INTS (0 3) "
                "DOUBLES (0 1) ACTIONS INTS (1 2) DOUBLES (0 0.1) REWARDS (0 9) EXTRA"
            )

        def env_start(self):
            return Observation([3], [0.5])

        def env_step(self, action: Action):
            return Transition(action.intArray[0] + action.doubleArray[0], self.env_start(), False)

    def loop(env, steps, seed):
        assert env.action_space == spaces.Tuple([spaces.Discrete(2, start=1), spaces.Box(0, 0.1)])
        first, _ = env.reset()
        assert first.tolist() == [3, 0.5] and first in env.observation_space
        while True:
            env.step((2, [7.0]))

    assert proved(loop, Mixed(), 2)[1].episodes.total_reward == 2.1


@pytest.mark.parametrize("transport", ["socket", "direct"])
def test_a_file_plays_in_the_tasks_own_spaces_and_hears_of_its_truncations(project, transport):
    loop = """
        import polyglue
        def helper(env): ...
        def loop(env, steps, seed, horn=0):
            assert (steps, horn, env.action_space["turn"].start) == (12, 1, -1)
            def policy(seen): return {"turn": seen["sign"] - 6, "horn": [horn]}
            try:
                while True:
                    seen, _ = env.reset()
                    for time in (1, 2, 3):
                        seen, reward, _, truncated, _ = env.step(policy(seen))
                        assert (reward, truncated) == (1, time == 3)
            except polyglue.BudgetSpent:
                return policy
    """
    write("entries/ann.py", loop)
    options = {"steps": 12, "evaluate": 2, "settings": {"horn": 1}, "transport": transport}
    results = play("entries/ann.py:loop", f"{TASKS}:Signpost", entries="entries", **options)
    assert totals(results) == [9, 9]
    assert [cell.final_return for cell in results.cells] == [3, 3]


def test_factories_are_not_taken_for_loops():
    assert is_loop(lambda env, total, rng: 0) and is_loop(lambda e, n, seed, rate=1: 0)
    assert not any(map(is_loop, (Clock, lambda: 0, lambda a, b, c: 0, lambda env="x", seed=0: 0)))


@pytest.mark.parametrize(
    "space",
    [
        Signpost.observation_space,
        spaces.Dict(
            [("z", spaces.MultiBinary([2, 3])), ("a", spaces.Dict({1: Clock.action_space}))]
        ),
        spaces.Box(np.float32([-np.inf, 0.7]), np.float32([0, np.inf])),
        spaces.Box(0, 255, (4, 3), np.uint8),
        spaces.Box(-np.inf, np.inf, (2,), np.int64),
        spaces.Box(0, 1, (), np.float64),
        spaces.Box(0, 1, (2,), np.bool_),
        spaces.MultiDiscrete([[2, 3], [4, 5]], np.int32, start=[[0, 1], [2, -3]]),
    ],
)
def test_spaces_survive_json(space):
    rebuilt = rebuild_space(json.loads(json.dumps(describe_space(space))))
    assert rebuilt == space and repr(rebuilt) == repr(space)
    assert describe_space(rebuilt) == describe_space(space)
