"""The helicopter and its weak controller, against measurements of the 2009 program."""

import csv
import math
from pathlib import Path

import numpy as np
import pytest

from polyglue.agents.hover_baseline import HoverBaseline
from polyglue.environments.helicopter import Helicopter, HelicopterSettings
from polyglue.environments.helicopter.dynamics import CRASH_COST, advance
from polyglue.environments.helicopter.wind import draw_wind, named_winds, wind_table
from polyglue.experiments.protocol import prove
from polyglue.experiments.registry import FAMILIES
from rlglue_bridge import Action, PolyglueError

DATA = Path(__file__).parents[1] / "data" / "helicopter"
HIDDEN = [f"{part}{axis}" for part in "vpwq" for axis in "xyz"] + ["qw"]
HIDDEN += [f"n{index}" for index in range(6)] + ["wind_n", "wind_e"]


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def numbers(row, prefix, count):
    return np.array([float(row[f"{prefix}{index}"]) for index in range(count)])


def helicopter(**settings):
    environment = Helicopter(HelicopterSettings.parse(settings), seed=0)
    environment.env_init()
    return environment


def close(expected):
    return pytest.approx(expected, rel=1e-9, abs=1e-9)


def replay_step(environment, row, action):
    environment.state.draws[:] = numbers(row, "g", 6)
    observation = np.zeros(12)
    reward, terminal = advance(environment.state, action, observation)
    assert (reward, terminal) == (close(float(row["reward"])), row["terminal"] == "1")
    return observation, reward


def check_state(state, observation, row):
    parts = (state.velocity, state.position, state.rate, state.attitude, state.gusts)
    hidden = np.concatenate([*parts, state.wind[state.steps - 1, -1]])
    assert hidden == close([float(row[name]) for name in HIDDEN])
    assert observation == close(numbers(row, "o", 12))


def replay(path):
    rows = rows_of(path)
    environment = helicopter(mdp=rows[0]["mdp"])
    for row in rows:
        if row["step"] == "1":
            assert not environment.env_start().doubleArray.any()
        observation, _ = replay_step(environment, row, numbers(row, "a", 4))
        check_state(environment.state, observation, row)
    assert environment.report() == {"crashes": sum(row["terminal"] == "1" for row in rows)}


@pytest.mark.parametrize("name", ["noisy", "crashes", "bounds", "latch"])
@pytest.mark.kernels
def test_traces(name):
    replay(DATA / f"trace_{name}.csv")


def test_the_baseline_earns_what_the_original_did_on_every_mdp():
    rows, episodes = rows_of(DATA / "baseline.csv"), 10
    assert [row["mdp"] for row in rows] == FAMILIES["helicopter"].mdps == list(named_winds())
    for row in rows:
        mdp = row["mdp"]
        outcome = prove(HoverBaseline(), helicopter(mdp=mdp), 6000 * episodes, 0, mdp)
        error = outcome.episodes.total_reward / episodes - float(row["mean_return"])
        assert abs(error) < 4 * float(row["std_dev"]) * math.sqrt(1 / episodes + 1 / 50), mdp
        assert outcome.report == {"crashes": 0}


def test_too_much_horizontal_speed_is_a_crash():
    environment = helicopter()
    environment.env_start()
    environment.state.velocity[0] = 5.5
    transition = environment.env_step(Action([], [0, 0, 0, 0.23]))
    assert transition.terminal and transition.r == close(-10_490_931.5517)
    assert transition.o.doubleArray[0] == 5
    assert CRASH_COST == close(1748.7800552981078)


def test_the_last_step_is_free_and_further_steps_stay_terminal():
    environment = helicopter()
    environment.env_start()
    environment.state.steps = 5999
    for _ in range(3):
        transition = environment.env_step(Action([], [0, 0, 0, 0.23]))
        assert (transition.r, transition.terminal) == (0, True)
    assert environment.state.steps == 6000 and environment.report() == {"crashes": 0}


def test_a_wind_of_no_frequency_blows_at_its_centre():
    state = helicopter(mdp="proving3", wind=[1, 0, 0.25, 0.2, 0, 0, 0.6, 1]).state
    assert (state.wind == [1, 5]).all()


def test_the_wind_keeps_the_originals_early_ticks():
    north = wind_table((1, 0.1, 0, 0, 0, 0, 0, 0))[..., 0].ravel()
    exact = 5 * np.sin(2 * np.pi * np.arange(60_000) / 100)
    assert np.count_nonzero(abs(north - exact) > 1e-6) == 2422


def test_drawn_winds_have_the_moments_of_their_distribution():
    rng = np.random.default_rng(0)
    winds = np.array([draw_wind(rng) for _ in range(2000)])
    assert 0 <= winds.min() and winds.max() <= 1
    # The truncated components have the means 0.239, 0.700 and 0.742.
    assert winds[:, :4].mean() == pytest.approx(0.480, abs=0.012)
    assert (winds[:, :4] < 0.3).mean() == pytest.approx(0.344, abs=0.02)
    assert winds[:, 4:].std() == pytest.approx(12**-0.5, abs=0.01)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"mdp": "proving50"}, "unknown helicopter MDP"),
        ({"wind": [0.5] * 7}, "needs 8 values"),
        ({"wind": [0.5] * 7 + [1.5]}, "at most 1"),
        ({"wind": [0.5] * 7 + [math.nan]}, "finite"),
    ],
)
def test_bad_settings_are_refused(settings, cause):
    with pytest.raises(PolyglueError, match=cause):
        HelicopterSettings.parse(settings)
