import json
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polyglue.experiments.analysis import store
from polyglue.experiments.analysis.ranking import make_records, rank_entrants
from polyglue.experiments.cells import CellOutput, CellResult, Target
from polyglue.experiments.report.results import load
from polyglue.experiments.yardsticks import yardstick
from rlglue_bridge.errors import PolyglueError
from tests.results_folders import FAILED, mdp_named, write_folder

BANDIT = "polyathlon/proving5"
# Over the 1,000 rewards of 1,001 steps.
RANDOM, BEST = (1000 * end for end in yardstick(mdp_named(BANDIT, 1001)))
HALF = (BEST - RANDOM) / 2


def order(results):
    return [(standing.rank, standing.agent) for standing in results.leaderboard]


def test_scores_run_from_random_to_best(tmp_path):
    results = load(
        write_folder(tmp_path, {"a": {BANDIT: [RANDOM, BEST, RANDOM + HALF, RANDOM - HALF]}})
    )
    assert results.scores[0, 0] == pytest.approx([0, 1, 0.5, -0.5])
    [standing] = results.leaderboard
    assert standing.mean.value == pytest.approx(0.25)
    assert standing.total_reward == pytest.approx(RANDOM + HALF / 2)


@pytest.mark.parametrize(
    "change",
    [
        {"episode_limit": 50},
        {"settings": {"mdp": "proving5", "noise": 1}},
        {"target": Target("mine.py:Polyathlon")},
        {"steps": 1},
    ],
)
def test_an_altered_mdp_has_no_yardstick(change):
    assert yardstick(replace(mdp_named(BANDIT, 100), name="renamed"))
    assert yardstick(replace(mdp_named(BANDIT, 100), **change)) is None


def test_without_a_yardstick_the_score_is_the_share_of_rival_runs_beaten(tmp_path):
    totals = {"a": {"x": [5, 1]}, "b": {"x": [1, -1e12]}, "c": {"x": [3, FAILED]}}
    scores = load(write_folder(tmp_path, totals)).scores[:, 0]
    assert scores == pytest.approx(np.array([[4, 2.5], [1.5, 1], [3, 0]]) / 4)


def test_a_lone_entrant_has_no_score_without_a_yardstick(tmp_path):
    results = load(write_folder(tmp_path, {"a": {"x": [1, 2]}}))
    assert np.isnan(results.scores).all()
    assert results.leaderboard[0].mean is None
    assert results.leaderboard[0].total_reward == 1.5


def test_a_failed_cell_gets_the_lowest_score_and_voids_the_total(tmp_path):
    totals = {"a": {BANDIT: [BEST, FAILED]}, "b": {BANDIT: [RANDOM - HALF, RANDOM]}}
    results = load(write_folder(tmp_path, totals))
    assert results.scores[0, 0] == pytest.approx([1, -0.5])
    assert np.isnan(results.totals[0, 0, 1])
    assert order(results) == [(1, "b"), (2, "a")]
    assert results.leaderboard[1].total_reward is None
    assert results.probability_of_improvement("a", "b").value == 0.5


@given(st.integers(0, 10_000), st.sampled_from([BANDIT, "x"]))
def test_failing_never_improves_a_rank(seed, name):
    rng = np.random.default_rng(seed)
    totals = np.where(rng.random((3, 3)) < 0.2, np.nan, rng.normal(300, 500, (3, 3)))

    def rank():
        cells = {
            agent: [CellResult(agent, name, i, 1001, 0, total) for i, total in enumerate(row)]
            for agent, row in zip("abc", totals, strict=True)
        }
        records = make_records(mdp_named(name, 1001), cells, by_rank=name == "x")
        board = rank_entrants({agent: {name: records[agent]} for agent in records}, [name])
        return next(standing.rank for standing in board if standing.agent == "a")

    before = rank()
    totals[0, np.nan_to_num(totals[0], nan=np.inf).argmin()] = np.nan
    assert rank() >= before


def test_equal_entrants_share_a_rank(tmp_path):
    totals = {"a": {BANDIT: [1]}, "b": {BANDIT: [2]}, "c": {BANDIT: [2]}}
    assert order(load(write_folder(tmp_path, totals))) == [(1, "b"), (1, "c"), (3, "a")]


def test_an_interrupted_run_is_ranked_on_the_mdps_that_all_have(tmp_path):
    totals = {"a": {"x": [-1], "y": [-1000]}, "b": {"x": [-2], "y": []}, "c": {"x": [], "y": []}}
    results = load(write_folder(tmp_path, totals, seeds="0"))
    assert results.missing == [("b", "y", 0), ("c", "x", 0), ("c", "y", 0)]
    assert order(results) == [(1, "a"), (2, "b"), (None, "c")]
    assert [standing.total_reward for standing in results.leaderboard] == [-1, -2, None]


def test_arrays_are_agents_by_mdps_by_seeds(tmp_path):
    totals = {"a": {"x": [1, 2], "y": [3, 4]}, "b": {"x": [5], "y": [FAILED, 8]}}
    results = load(str(write_folder(tmp_path, totals, seeds="0-2")))
    nan = np.nan
    expected = np.array([[[1, 2, nan], [3, 4, nan]], [[5, nan, nan], [nan, 8, nan]]])
    np.testing.assert_array_equal(results.totals, expected)
    np.testing.assert_allclose(results.curves, np.repeat(expected[..., None], 100, 3) / 1000)


@pytest.mark.parametrize("steps", [2, 50, 100, 101, 1234])
def test_a_real_curve_of_minus_one_a_step_is_flat_to_its_end(tmp_path, steps):
    from polyglue.experiments.protocol import prove
    from rlglue_bridge import Action, Agent, Environment, Observation, Transition

    class Toll(Environment):
        def env_init(self):
            return ""

        def env_start(self):
            return Observation()

        def env_step(self, action):
            return Transition(-1.0, Observation(), False)

    class Idle(Agent):
        def agent_start(self, observation):
            return Action()

        def agent_step(self, reward, observation):
            return Action()

    curve = prove(Idle(), Toll(), steps).curve.tolist()
    write_folder(tmp_path, {"a": {"x": [0]}}, steps)
    store.write_cell(
        tmp_path, CellOutput(CellResult("a", "x", 0, steps, 0, 1 - steps, curve=curve))
    )
    results = load(tmp_path)
    assert results.reward_rates("a", "x").tolist() == [[-1] * len(results.curve_steps("x"))]


def test_folders_merge_and_a_shared_cell_counts_once(tmp_path):
    first = write_folder(tmp_path / "first", {"a": {"x": [1]}})
    second = write_folder(tmp_path / "second", {"a": {"x": [1, 2]}, "b": {"x": [3, 4]}})
    assert load(first, second, first).totals.tolist() == [[[1, 2]], [[3, 4]]]


@pytest.mark.parametrize(
    ("total", "settings", "reason"),
    [(1, {"k": 8}, "k changed from unset to 8"), (2, {}, "different results on x")],
)
def test_one_label_for_two_entrants_is_kept_apart(tmp_path, total, settings, reason):
    old = write_folder(tmp_path / "old", {"a": {"x": [1]}})
    new = write_folder(tmp_path / "new", {"a": {"x": [total]}}, settings=settings)
    cell = CellResult("a", "x", 0, 1001, 7, total)
    store.write_cell(new, CellOutput(cell, {"returns": np.array([total])}))
    results = load(old, new)
    assert [cell.agent for cell in results.cells] == results.agents == ["a", "a (new)"]
    assert reason in results.relabelled[0]
    assert results.episodes("a (new)", "x", 0)["returns"].tolist() == [total]


def test_different_budgets_are_refused(tmp_path):
    short = write_folder(tmp_path / "short", {"a": {"x": [1]}}, steps=10)
    long = write_folder(tmp_path / "long", {"b": {"x": [1]}}, steps=20)
    with pytest.raises(PolyglueError, match="'x' has steps changed from 10 to 20"):
        load(short, long)


@pytest.mark.parametrize("damage", [{"total_reward": "1"}, {"curve": None}, {"report": {"a": "b"}}])
def test_a_cell_of_the_wrong_types_is_named(tmp_path, damage):
    [path] = (write_folder(tmp_path, {"a": {"x": [1]}}) / "cells").iterdir()
    path.write_text(json.dumps(json.loads(path.read_text()) | damage))
    with pytest.raises(PolyglueError, match=f"{path.name} is damaged"):
        load(tmp_path)


def test_bad_requests_get_one_line(tmp_path):
    results = load(write_folder(tmp_path, {"sarsa": {"x": [FAILED]}}))
    for request, message in [
        (load, "at least one"),
        (lambda: load(tmp_path / "nowhere"), "holds no results"),
        (lambda: results.episodes("sarsaa", "x"), "did you mean 'sarsa'"),
        (lambda: results.episodes("sarsa", "x", 3), "no cell on x with seed 3"),
        (lambda: results.episodes("sarsa", "x"), "status is crashed"),
        (lambda: results.plot(mdps=["y"]), "unknown MDP 'y'"),
    ]:
        with pytest.raises(PolyglueError, match=message):
            request()


def test_frame(tmp_path, monkeypatch):
    totals = {"a": {BANDIT: [BEST, FAILED]}}
    results = load(write_folder(tmp_path, totals, report={"distance": 4.0, "score": 9.0}))
    frame = results.frame()
    assert frame.status.tolist() == ["ok", "crashed"]
    np.testing.assert_allclose(
        frame[["total_reward", "score", "distance", "report_score"]],
        [[BEST, 1, 4, 9], [np.nan, 0, np.nan, np.nan]],
    )
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(PolyglueError, match="'frames' extra"):
        results.frame()


def test_one_mdp_without_a_yardstick_makes_every_mdp_count_by_rank(tmp_path):
    # With its yardstick scores of 1 and 0.9 beside ranks, b would lead on one narrow win in three.
    car = "polyathlon/proving4"
    totals = {
        "a": {BANDIT: [800], car: [800], "x": [1]},
        "b": {BANDIT: [790], car: [790], "x": [2]},
    }
    results = load(write_folder(tmp_path, totals))
    assert results.by_rank
    assert results.scores[..., 0].tolist() == [[1, 1, 0], [0, 0, 1]]
    assert order(results) == [(1, "a"), (2, "b")]
    assert results.frame().yardstick_score.notna().tolist() == [True, True, False] * 2


def test_an_mdp_that_is_off_the_leaderboard_does_not_turn_it_to_ranks(tmp_path):
    totals = {
        "a": {BANDIT: [BEST], "x": [1]},
        "b": {BANDIT: [BEST], "x": [2]},
        "c": {BANDIT: [BEST]},
    }
    results = load(write_folder(tmp_path, totals))
    assert [standing.mean.value for standing in results.leaderboard] == pytest.approx([1] * 3)
    assert np.isnan(results.scores[:, 1]).all()


def test_a_rank_scores_interval_counts_the_rivals_luck(tmp_path):
    results = load(write_folder(tmp_path, {"a": {"x": [1] * 4}, "b": {"x": [0, 0, 0, 2]}}))
    assert results.leaderboard[0].mean == results.probability_of_improvement("a", "b")
    assert results.leaderboard[0].mean.interval[0] < 0.5
