"""The bundled MDPs behind Gymnasium's interface."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest

from polyglue.environments.polyathlon_tasks.fresh import fresh_task
from polyglue.experiments.registry import FAMILIES, bundled_class
from rlglue_bridge import Action, parse_task_spec
from rlglue_bridge.errors import IllegalAction

gymnasium = pytest.importorskip("gymnasium")
check_env = pytest.importorskip("gymnasium.utils.env_checker").check_env

ALL = [f"{name}-{mdp}" for name, family in FAMILIES.items() for mdp in family.mdps]
SOME = ["polyathlon-proving2", "helicopter-train0", "khepera-discrete", "khepera-continuous"]


def make(name, **keywords):
    return gymnasium.make(f"polyglue.experiments.gym:polyglue/{name}-v0", **keywords)


def play(env, actions):
    """Each observation, reward and ending, with a reset after each episode."""
    record = []
    for action in actions:
        observation, reward, terminated, truncated, _ = env.step(action)
        assert observation in env.observation_space
        record.append([*observation, reward, terminated])
        if terminated or truncated:
            env.reset()
    return record


def random_actions(env, count):
    env.action_space.seed(0)
    return [env.action_space.sample() for _ in range(count)]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ALL)
def test_gymnasiums_checker_has_no_complaint(name):
    check_env(make(name).unwrapped)


@pytest.mark.parametrize("name", SOME)
def test_it_is_the_mdp_that_polyglue_runs(name):
    family, mdp = name.split("-")
    environment_type = bundled_class(family)
    original = environment_type(environment_type.settings_type(mdp=mdp), seed=3)
    original.env_init()
    env = make(name)
    assert list(env.reset(seed=3)[0][-6:]) == list(original.env_start().doubleArray[-6:])
    actions = random_actions(env, 300)
    for action, seen in zip(actions, play(env, actions), strict=True):
        step = original.env_step(Action(doubles=action) if np.ndim(action) else Action([action]))
        assert seen == [*step.o.intArray, *step.o.doubleArray, step.r, step.terminal]
        if step.terminal:
            original.env_start()


@pytest.mark.parametrize("name", SOME)
def test_a_deep_copy_carries_on_alone(name):
    env = make(name)
    env.reset(seed=1)
    actions = random_actions(env, 100)
    play(env, actions)
    twin = copy.deepcopy(env)
    assert play(twin, actions) == play(env, actions)


@pytest.mark.parametrize("name", SOME[:3])
def test_pictures_follow_the_state(name):
    env = make(name, render_mode="rgb_array")
    check_env(env.unwrapped)
    env.reset(seed=0)
    before = env.render()
    env.step(*random_actions(env, 1))
    assert before.shape == (400, 400, 3) and (env.render() != before).any()


def test_the_kheperas_run_is_truncated():
    env = make("khepera-discrete")
    env.reset(seed=0)
    assert [env.step(0)[2:4] for _ in range(1000)] == [(False, False)] * 999 + [(False, True)]


def test_a_keyword_picks_the_fresh_task():
    env = make("polyathlon-fresh", mdp="fresh17").unwrapped
    check_env(env)
    assert env.environment.settings.task() == fresh_task(17)


def test_keywords_are_settings():
    env = make("polyathlon-proving5", means=[0, 0, 0.25, 0, 0, 0], deviations=[0] * 6)
    env.reset()
    assert env.step(2)[1:3] == (0.25, True)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(2)


@pytest.mark.parametrize(
    ("name", "action"),
    [(SOME[0], 6), (SOME[0], 0.5), (SOME[1], [0, 0]), (SOME[3], [0, np.nan])],
)
def test_impossible_actions_are_refused(name, action):
    env = make(name).unwrapped
    env.reset()
    with pytest.raises(IllegalAction, match="is not in"):
        env.step(action)


def test_the_one_liner_works_in_a_fresh_process():
    line = "gymnasium.make_vec('polyglue.experiments.gym:polyglue/polyathlon-proving5-v0', 2)"
    script = f"import gymnasium; print({line}.reset(seed=0)[0].shape)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "(2, 6)\n"


@pytest.mark.parametrize("name", SOME)
def test_it_pickles_before_a_reset_and_in_mid_episode(name):
    env = pickle.loads(pickle.dumps(make(name, render_mode="rgb_array")))
    env.reset(seed=3)
    actions = random_actions(env, 60)
    play(env, actions[:10])
    assert play(pickle.loads(pickle.dumps(env)), actions) == play(env, actions)


@pytest.mark.parametrize("name", SOME)
def test_the_rl_glue_environment_pickles_and_drops_spare_numbers(name):
    environment = make(name).unwrapped.environment
    actions = parse_task_spec(environment.env_init()).actions
    environment.env_start()
    twin = pickle.loads(pickle.dumps(environment))
    ints, doubles = [1] * actions.int_count, [0.5] * actions.double_count
    padded = twin.env_step(Action([*ints, 7], [*doubles, 7.0]))
    assert padded.o.sameAs(environment.env_step(Action(ints, doubles)).o)
    with pytest.raises(IllegalAction, match="task spec declares"):
        twin.env_step(Action())
