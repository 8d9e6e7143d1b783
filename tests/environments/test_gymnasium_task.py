"""Gymnasium's tasks as RL-Glue environments."""

import sys

import numpy as np
import pytest

from polyglue.agents.uniform import RandomAgent
from polyglue.environments.gymnasium_task import GymnasiumSettings, GymnasiumTask
from polyglue.experiments.protocol import prove
from rlglue_bridge import Action, Agent, PolyglueError, parse_task_spec

gymnasium = pytest.importorskip("gymnasium")
spaces = gymnasium.spaces

SPACES = {
    "box": spaces.Box(np.float32([[-1, 0], [0.1, 2]]), np.float32([[1, 0.3], [0.7, 2]])),
    "scalar": spaces.Box(-1, 1, ()),
    "bytes": spaces.Box(0, 255, (2, 3), np.uint8),
    "discrete": spaces.Discrete(3, start=-5),
    "multi": spaces.MultiDiscrete([[2, 3], [4, 5]], start=[[0, 1], [-2, 0]]),
    "binary": spaces.MultiBinary([2, 2]),
    "nested": spaces.Tuple(
        [spaces.Box(0, 1, (2,)), spaces.Dict(a=spaces.Discrete(4), b=spaces.Box(5, 6, (1,)))]
    ),
    "text": spaces.Text(5),
}


class Echo(gymnasium.Env):
    """Shows the last action. It may truncate, or end, on its own."""

    def __init__(self, space="discrete", truncate_at=0, end_at=0):
        self.observation_space = self.action_space = SPACES[space]
        self.truncate_at, self.end_at = truncate_at, end_at

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        assert action in self.action_space
        self.steps += 1
        return action, 1, self.steps == self.end_at, self.steps == self.truncate_at, {}


@pytest.fixture(autouse=True, scope="module")
def _echo():
    gymnasium.register("Echo-v0", Echo)
    yield
    del gymnasium.registry["Echo-v0"]


class Listener(Agent):
    """Takes one action always, and spells out its calls."""

    def __init__(self, action):
        self.action, self.calls = Action([action]), ""

    def agent_start(self, observation):
        self.calls += "S"
        return self.action

    def agent_step(self, reward, observation):
        self.calls += "."
        return self.action

    def agent_end(self, reward):
        self.calls += "E"


def task(name="Echo-v0", **options):
    return GymnasiumTask(GymnasiumSettings.parse({"id": name, "options": options}))


def test_cartpole_declares_its_unbounded_inputs_and_its_time_limit():
    cartpole = task("cartpole-v1")
    spec = parse_task_spec(cartpole.task_spec)
    assert spec.observations.bounds()[1] == pytest.approx([4.8, np.inf, 0.41887903, np.inf])
    assert str(spec.actions) == "INTS (0 1)"
    assert cartpole.episode_limit == 501


def test_a_seed_gives_the_episodes_that_gymnasium_gives():
    ours, theirs = task("CartPole-v1"), gymnasium.make("CartPole-v1")
    for _ in range(2):  # each seeded init starts over
        ours.env_message("seed 7")
        ours.env_init()
        for seed in (7, None):
            assert np.array_equal(ours.env_start().doubleArray, theirs.reset(seed=seed)[0])
            terminal = False
            while not terminal:
                step, (seen, reward, terminal, _, _) = ours.env_step(Action([1])), theirs.step(1)
                assert (step.r, step.terminal, *step.o.doubleArray) == (reward, terminal, *seen)
        ours.env_cleanup()


@pytest.mark.parametrize("space", sorted(SPACES.keys() - {"text"}))
def test_every_action_of_the_task_spec_reaches_the_task_and_comes_back(space):
    echo, agent = task(space=space), RandomAgent(seed=0)
    agent.agent_init(echo.env_init())
    observation = echo.env_start()
    for _ in range(30):
        action = agent.agent_start(observation)
        observation = echo.env_step(action).o
        assert list(observation.intArray) == list(action.intArray)
        assert list(observation.doubleArray) == pytest.approx(list(action.doubleArray))


@pytest.mark.parametrize(
    ("space", "text"),
    [
        ("discrete", "INTS (-5 -3)"),
        ("bytes", "INTS (6 0 255)"),
        ("multi", "INTS (0 1) (1 3) (-2 1) (0 4)"),
        ("nested", "INTS (0 3) DOUBLES (2 0.0 1.0) (5.0 6.0)"),
    ],
)
def test_ranges(space, text):
    assert f"OBSERVATIONS {text} ACTIONS {text} REWARDS" in task(space=space).task_spec


@pytest.mark.parametrize(
    ("options", "calls", "finished"),
    [
        ({"max_episode_steps": 3}, "S...S...S...", 0),
        ({"truncate_at": 3}, "S...S...S...", 0),
        ({"max_episode_steps": 3, "end_at": 3}, "S..ES..ES..ES..", 3),
    ],
)
def test_truncation_is_a_cut_off_and_not_an_ending(options, calls, finished):
    agent = Listener(-5)
    episodes = prove(agent, task(**options), 12).episodes
    assert (agent.calls, episodes.finished) == (calls, finished)
    assert episodes.returns[:3].tolist() == [3, 3, 3]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"id": "CartPol-v1"}, "unknown Gymnasium task 'CartPol-v1'; did you mean 'CartPole-v1'"),
        ({"id": "CartPole-v9"}, "did you mean 'CartPole-v"),
        ({"id": "no_such_module:Task-v0"}, "No module named 'no_such_module'"),
        ({"options": '{"colour": 1}'}, "unexpected keyword argument 'colour'$"),
        ({"options": "[1]"}, "options must be JSON"),
        ({"id": "Echo-v0", "options": {"space": "text"}}, "observations use a Text space"),
    ],
)
def test_faults_get_one_line(settings, message):
    with pytest.raises(PolyglueError, match=message) as fault:
        GymnasiumTask(GymnasiumSettings.parse(settings))
    assert "\n" not in str(fault.value)


def test_without_gymnasium_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    with pytest.raises(PolyglueError, match="gym/CartPole-v1 needs the 'gym' extra"):
        GymnasiumTask()


def flattener(space, is_action=False):
    from polyglue.environments.gymnasium_spaces import Flattener

    return Flattener(space, "the space", is_action)


@pytest.mark.parametrize(
    ("box", "text"),
    [
        (spaces.Box(0, np.inf, (1,), np.int64), "DOUBLES (0.0 POSINF)"),
        (spaces.Box(-np.inf, 5, (1,), np.int32), "INTS (NEGINF 5)"),
        (spaces.Box(-np.inf, np.inf, (1,), np.int8), "INTS (NEGINF POSINF)"),
        (spaces.Box(0, 2**31 - 1, (1,), np.int32), "INTS (0 POSINF)"),
        (spaces.Box(0, 2**63 - 1, (1,), np.int64), "DOUBLES (0.0 POSINF)"),
        (spaces.Box(-128, 127, (1,), np.int8), "INTS (-128 127)"),
    ],
)
def test_an_unbounded_int_box_is_unbounded(box, text):
    assert str(flattener(box).flat_space) == text


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("bound", [0.7, 0.1, 0.3, 2**0.5, 1 / 3, 2.0])
def test_a_rounded_bound_is_inside_its_box(bound, dtype):
    box = spaces.Box(-bound, bound, (1,), dtype)
    actions = flattener(box, is_action=True)
    [low], [high] = actions.flat_space.bounds()
    assert low <= min(-bound, float(box.low[0])) and max(bound, float(box.high[0])) <= high
    assert all(actions.unflatten(Action(doubles=[end])) in box for end in (low, high))
    assert (high == bound) == (bound == 2)


class Paying(Echo):
    closed = False

    def __init__(self, reward=1.0):
        super().__init__(truncate_at=4)
        self.reward = reward

    def step(self, action):
        seen, _, *rest = super().step(action)
        return seen, self.reward, *rest

    def close(self):
        self.closed = True


@pytest.mark.parametrize("reward", [np.array([2.0]), np.float32([[2]]), [2], np.int8(2)])
def test_a_reward_of_one_number_counts_in_any_wrapping(reward):
    assert prove(Listener(-5), GymnasiumTask(source=Paying(reward)), 5).episodes.total_reward == 8


def test_a_reward_of_two_numbers_is_named():
    with pytest.raises(PolyglueError, match="is not one number"):
        prove(Listener(-5), GymnasiumTask(source=Paying(np.ones(2))), 5)


def test_a_ready_env_stays_open_and_a_factory_is_called_for_each_init():
    env = Paying()
    ready, made = GymnasiumTask(source=env), GymnasiumTask(source=Paying)
    first = made.env
    for each in (ready, made, ready, made):
        assert prove(Listener(-5), each, 10).episodes.returns.tolist() == [4, 4]
    assert (ready.env is env, env.closed, first.closed) == (True, False, True)
    assert made.env is not first and "EnvName:Paying" in made.task_spec
    assert GymnasiumTask(source=gymnasium.make("CartPole-v1")).episode_limit == 501
    with pytest.raises(PolyglueError, match=r"not a gymnasium\.Env"):
        GymnasiumTask(source=dict)


@pytest.mark.parametrize("space", ["discrete", "box", "nested"])
def test_spare_numbers_of_an_action_are_dropped(space):
    echo = task(space=space)
    echo.env_init()
    seen = echo.env_start()
    padded = Action([*seen.intArray, 9], [*seen.doubleArray, 9.0])
    assert echo.env_step(padded).o.sameAs(seen)
