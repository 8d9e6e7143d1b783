"""The Polyathlon against measurements of the 2009 program, and the variants that settings make."""

import csv
import json
import math
from pathlib import Path

import numpy as np
import pytest

from polyglue.agents.uniform import RandomAgent
from polyglue.environments.polyathlon import Polyathlon, PolyathlonSettings
from polyglue.environments.polyathlon.dynamics import start, start_from_draws, step, step_from_draws
from polyglue.environments.polyathlon_tasks.codes import DRAWS, FEATURES, MX, MY, NX, NY, UD, UE
from polyglue.environments.polyathlon_tasks.competition import TASKS
from polyglue.experiments.protocol import prove
from polyglue.experiments.registry import FAMILIES
from rlglue_bridge import Action
from rlglue_bridge.compiled import kernel
from rlglue_bridge.errors import PolyglueError

DATA = Path(__file__).parents[1] / "data" / "polyathlon"
TRACED = [name for name in TASKS if not name.startswith("testing")]


def load(mdp, seed=0, **settings):
    environment = Polyathlon(PolyathlonSettings.parse({"mdp": mdp, **settings}), seed)
    environment.env_init()
    return environment


def rows(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def check_record(state, record):
    """Play one measured start or step. A draw that it does not list would spoil the result."""
    state.signals[:FEATURES] = math.nan
    for name, value in record["draws"].items():
        assert DRAWS.index(name) in state.draws
        sides = {"k": state.primitive_count, "b": 2}.get(name)  # the traces give these as ints
        state.signals[DRAWS.index(name)] = (value + 0.5) / sides if sides else value
    observation = np.full(6, math.nan)
    if record["op"] == "start":
        state.episodes = int(not record["first"])
        start_from_draws(state, observation)
    else:
        state.hidden[:] = record["before"]
        reward, terminal = step_from_draws(state, np.array([float(record["action"])]), observation)
        assert (reward, terminal) == (pytest.approx(record["reward"], abs=1e-9), record["terminal"])
    assert state.hidden == pytest.approx(record["after"], abs=1e-9), record
    assert observation == pytest.approx(record["obs"], abs=1e-9), record


def test_the_registry_names_every_mdp():
    assert sorted(FAMILIES["polyathlon"].mdps) == sorted(TASKS)


@pytest.mark.kernels
def test_selected_traces():
    states = {mdp: load(mdp).state for mdp in TRACED}
    records = [json.loads(line) for line in (DATA / "traces.jsonl").read_text().splitlines()]
    assert {record["mdp"] for record in records} == set(TRACED)
    for record in records:
        check_record(states[record["mdp"]], record)


@kernel
def _play(state, actions, seen):
    """Total reward, finished episodes and their steps. `seen` gets what the agent acted on."""
    total, episodes, finished_steps = 0.0, 0, 0
    observation = seen[-1]
    start(state, observation)
    for index in range(len(actions)):
        for part in range(6):
            seen[index, part] = observation[part]
        reward, terminal = step(state, actions[index], observation)
        total += reward
        if terminal:
            episodes, finished_steps = episodes + 1, index + 1
            start(state, observation)
    return total, episodes, finished_steps


def disagreements(row, runs):
    """The figures of a row of statistics that differ by more than five standard errors."""
    steps, policy = int(row["steps_per_run"]), row["policy"]
    seen, rng, figures = np.zeros((steps + 1, 6)), np.random.default_rng(1), []
    environment = load(row["mdp"])
    for run in range(runs):
        choices = rng.integers(6, size=steps) if policy == "random" else [int(policy[-1])] * steps
        state = environment.build(np.random.default_rng([run, 2009]))
        total, *counts = _play(state, np.array(choices, float)[:, None], seen)
        inputs = seen[:-1].T.copy()
        assert inputs.min() >= 0 and inputs.max() <= 1
        figures.append([total / steps, *inputs.mean(1), *inputs.std(1), *counts])
    *columns, episodes, finished_steps = np.array(figures).T
    names = ["reward_per_step", *(f"o{n}_{kind}" for kind in ("mean", "sd") for n in range(6))]
    samples = dict(zip([*names, "episodes"], [*columns, episodes], strict=True))
    if row["episode_length"] and episodes.sum() >= 30:
        pooled = finished_steps.sum() / episodes.sum()  # a ratio, linearised for its error
        samples["episode_length"] = pooled + (finished_steps - pooled * episodes) / episodes.mean()
    return [
        (row["mdp"], policy, name, sample.mean(), row[name])
        for name, sample in samples.items()
        if not agrees(sample, row, name)
    ]


def agrees(sample, row, name):
    error = math.hypot(float(row[f"{name}_se"]), np.std(sample, ddof=1) / math.sqrt(len(sample)))
    return abs(np.mean(sample) - float(row[name])) <= 5 * error + 1e-6


def test_statistics_of_the_random_policy():
    assert [odd for row in rows(DATA / "statistics.csv") for odd in disagreements(row, 20)] == []


@pytest.mark.parametrize("row", rows(DATA / "random_baseline.csv"), ids=lambda row: row["mdp"])
def test_random_baseline_under_the_proving_protocol(row):
    environment, steps = load(row["mdp"]), int(row["step_budget"])
    runs = [prove(RandomAgent(), environment, steps, seed).episodes for seed in range(10)]
    assert agrees([run.total_reward for run in runs], row, "total_reward")
    assert agrees([run.finished for run in runs], row, "episodes")


@pytest.mark.parametrize("row", rows(DATA / "final_random.csv"), ids=lambda row: row["mdp"])
def test_the_random_policy_in_the_final(row):
    environment = load(row["mdp"])
    runs = [prove(RandomAgent(), environment, 200_000, seed).episodes for seed in range(10)]
    rates, episodes = np.array([(run.total_reward / 199_999, run.finished) for run in runs]).T
    assert agrees(rates, row, "reward_per_step")
    # The measurement gives no error for this, but it had as many runs.
    error = math.sqrt(2) * np.std(episodes, ddof=1) / math.sqrt(10)
    assert abs(episodes.mean() - float(row["episodes"])) <= 5 * error + 0.5


@pytest.mark.kernels
def test_the_finals_traces():
    noisy = {"testing17": [1], "testing18": [0, 4], "testing20": [4, 5]}
    records = rows(DATA / "final_traces.csv")
    environments = {mdp: load(mdp) for mdp in {record["mdp"] for record in records}}
    assert len(environments) == 6
    for record in records:
        environment = environments[record["mdp"]]
        if record["action"]:
            transition = environment.env_step(Action([int(record["action"])]))
            assert abs(transition.r - float(record["reward"])) <= 1e-9
            assert transition.terminal == int(record["terminal"])
            observation = transition.o
        else:
            observation = environment.env_start()
        errors = observation.doubleArray - [float(record[f"o{place}"]) for place in range(6)]
        assert abs(np.delete(errors, noisy.get(record["mdp"], []))).max() <= 1e-9, record


@pytest.mark.parametrize(("action", "like"), [(-3, 0), (6, 0), (7, 1), (1001, 1)])
def test_a_cart_takes_an_action_above_5_by_its_parity(action, like):
    assert (trajectory(load("testing1"), [action]) == trajectory(load("testing1"), [like])).all()


@pytest.mark.parametrize(
    ("mouse", "cat", "ue", "expected"),
    [
        ((5, 20), (60, 25), 0.5, (50, 25)),  # straight at the mouse
        ((5, 80), (45, 85), 0.5, (45, 75)),  # the nearest point is in a barrier: the next nearest
        ((100, 80), (5, 80), 0.5, (5, 80)),  # the point is free but the body is not, so it stays
        ((5, 20), (60, 25), 0.05, (60.05, 34.95)),  # it wanders
    ],
)
def test_the_planner_cat(mouse, cat, ue, expected):
    state = load("testing19").state
    state.hidden[:] = [*mouse, *cat]
    state.signals[[NX, NY, UE, UD, MX, MY]] = 0.5, 0.5, ue, 0.6, 0.9, 0.1
    step_from_draws(state, np.array([0.0]), np.zeros(6))  # the mouse moves by -10 in y
    assert state.hidden[2:] == pytest.approx(expected)


def test_the_acrobot_gives_up_on_step_1_000_001():
    environment = load("proving1")
    environment.env_start()
    environment.state.steps = 999_999
    outcomes = [environment.env_step(Action([3])) for _ in range(2)]
    assert [(each.r, each.terminal) for each in outcomes] == [(-1, False), (0, True)]
    environment.env_start()
    assert not environment.env_step(Action([3])).terminal


def trajectory(environment, actions):
    lines = [[0, *environment.env_start().doubleArray]]
    for action in actions:
        transition = environment.env_step(Action([action]))
        lines.append([transition.r, *transition.o.doubleArray])
        if transition.terminal:
            environment.env_start()
    return np.array(lines)


@pytest.mark.parametrize("mdp", ["proving2", "proving4", "proving9", "proving12", "proving13"])
def test_orders_permute_actions_and_inputs(mdp):
    actions = np.random.default_rng(0).integers(6, size=200)
    action_order, input_order = np.array([2, 0, 1, 5, 3, 4]), np.array([1, 2, 3, 4, 5, 0])
    variant = load(mdp, action_order=action_order.tolist(), input_order="1 2 3 4 5 0")
    original = trajectory(load(mdp), action_order[actions])
    assert np.array_equal(trajectory(variant, actions), original[:, [0, *input_order + 1]])


def test_a_bandit_variant_pays_its_own_means():
    means = [0.9, 0.1, 0.3, 0.0, 1.0, 0.5]
    variant = load("Proving5", means=means, deviations=[0] * 6)
    assert trajectory(variant, range(6))[1:, 0].tolist() == means


def test_a_cat_and_mouse_variant_pays_its_own_rewards():
    variant = load("proving11", cat="ghost", step_reward=-2, goal_reward=30, caught_reward=-400)
    rewards = []
    for before in ([5, 5, 180, 180], [145, 160, 150, 150], [160, 90, 5, 5], [160, 90, 180, 90]):
        variant.state.hidden[:] = before
        rewards.append(variant.env_step(Action([0])).r)
    assert rewards == [-2, -402, 28, -372]


def test_a_grid_world_variant_has_the_other_map():
    variant = load("proving3", map="gate")
    variant.state.hidden[:] = [100, 120]
    assert variant.env_step(Action([0])).terminal


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"mdp": "provng4"}, "did you mean 'proving4'"),
        ({"action_order": [0, 0, 1, 2, 3, 4]}, "each of 0 to 5 once"),
        ({"mdp": "proving5", "means": [0, 1]}, "needs 6 values"),
        ({"mdp": "proving4", "cat": "ghost"}, r"cat does not apply to proving4 \(mountain car\)"),
        ({"mdp": "proving5", "deviations": [-1] * 6}, "at least 0"),
    ],
)
def test_bad_settings_name_the_cause(settings, message):
    with pytest.raises(PolyglueError, match=message):
        PolyathlonSettings.parse(settings)
