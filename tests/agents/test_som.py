"""The Kohonen-map agents: updates worked by hand, other kinds of task, and the study."""

import csv
import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polyglue.agents.som import DoubleSom, NeighbourhoodSom, Som
from polyglue.agents.som.kohonen import kohonen_map, train, winner
from polyglue.agents.som.schedule import schedule
from polyglue.agents.uniform import RandomAgent
from polyglue.environments.polyathlon import Polyathlon
from polyglue.experiments.protocol import prove
from polyglue.experiments.som_study import runs
from polyglue.experiments.som_study.__main__ import main
from polyglue.experiments.som_study.ceiling import climb
from polyglue.experiments.som_study.maps import FORWARD, LEFT, RIGHT, measure_map
from polyglue.experiments.som_study.tables import verdict
from polyglue.experiments.som_study.tracing import COLLISIONS, DISTANCE, REWARD, X
from rlglue_bridge.errors import PolyglueError, UnsuitableTask
from rlglue_bridge.extra import declare_ignored_flag
from rlglue_bridge.taskspec import Range, Space, TaskSpec
from rlglue_bridge.values import Value

FLAGGED = Space(ints=(Range(0, 1),), doubles=(Range(0, 1),))
TWO_ACTIONS, ONE_MOTOR = Space(ints=(Range(0, 1),)), Space(doubles=(Range(-10, 10),))
NEAR, FAR = math.exp(-1 / 2), math.exp(-2)  # N one and two units away, with σ = 1
STILL = {
    "input_map": (1, 3),
    "exploration": (0, 0),
    "learning_rate": (0.5, 0.5),
    "map_rate": (0, 0),
    "map_width": (1, 1),
    "context_rate": 0,
}


def make(cls, observations, actions, extra="", **settings):
    agent = cls(cls.settings_type.parse(settings), seed=0)
    agent.agent_init(str(TaskSpec(observations, actions, extra=extra)))
    return agent


def still(cls, **settings):
    """A greedy agent with fixed units at 0, 0.5 and 1, each of which values action 0 at 1."""
    actions = ONE_MOTOR if cls is DoubleSom else TWO_ACTIONS
    agent = make(cls, FLAGGED, actions, declare_ignored_flag(0), **STILL | settings)
    agent.state.inputs.weights[:, 0] = 0, 0.5, 1
    agent.state.q[:, 0] = 1
    return agent


def still_double(**settings):
    fixed = {"action_map": (1, 3), "action_rate": (0.25, 0.25), "action_width": (1, 1)}
    agent = still(DoubleSom, **fixed | {"input_spread": 1, "revisit_cost": 0} | settings)
    agent.state.outputs.weights[:, 0] = 0.3, 0.5, 0.9
    return agent


def at(x, ignored=0):
    return Value([ignored], [x], [])


def test_the_return_is_five_discounted_rewards_without_a_bootstrap():
    agent = still(Som, learning_rate=(1, 1))
    agent.agent_start(at(0.1))
    for reward in (1.0, 2.0, 3.0, 4.0):
        agent.agent_step(reward, at(1, ignored=1))
    assert agent.state.q[0, 0] == 1
    for reward in (5.0, 100.0, 100.0):
        agent.agent_step(reward, at(1, ignored=1))
    # 1 + 1.9 + 2.7075 + 3.4295 + 4.07253125. The ignored steps at unit 2 were no decisions.
    assert agent.state.q == pytest.approx(np.array([[13.10953125, 0], [1, 0], [1, 0]]))


def test_returns_overlap_and_an_end_settles_them():
    agent = still(Som, horizon=1, discount=0.5)
    agent.agent_start(at(0))
    agent.agent_step(2.0, at(0.5))
    agent.agent_step(4.0, at(1))
    agent.agent_end(8.0)
    # Halfway from 1 to the returns 2 + 2, 4 + 4 and 8.
    assert agent.state.q.tolist() == [[2.5, 0], [4.5, 0], [4.5, 0]]


@pytest.mark.parametrize("freeze", [False, True])
def test_a_cut_off_or_a_freeze_drops_pending_decisions(freeze):
    agent = still(Som)
    agent.agent_start(at(0))
    agent.freeze(freeze)
    agent.agent_step(9.0, at(0.5))
    agent.freeze(False)
    agent.agent_step(9.0, at(1)) if freeze else agent.agent_start(at(1))
    agent.agent_end(3.0)
    assert agent.state.q[:, 0].tolist() == [1, 1, 2]


def test_the_neighbourhood_update_moves_every_unit_for_the_action_taken():
    agent = still(NeighbourhoodSom, input_spread=1)
    agent.agent_start(at(0))
    agent.agent_end(5.0)
    assert agent.state.q == pytest.approx(np.array([[3, 0], [1 + 2 * NEAR, 0], [1 + 2 * FAR, 0]]))


def test_the_double_map_moves_towards_a_better_action_and_spreads_q_both_ways():
    agent = still_double(learning_rate=(1, 1))  # so only comparing first finds R > Q
    m = (agent.agent_start(at(0)).doubleArray[0] + 10) / 20
    agent.agent_end(5.0)
    assert 0 < abs(m - 0.3) <= 0.2
    moved = [u + 0.25 * n * (m - u) for u, n in ((0.3, 1), (0.5, NEAR), (0.9, FAR))]
    assert agent.state.outputs.weights[:, 0] == pytest.approx(moved)
    expected = [[1 + 4 * n, 5 * n * NEAR, 5 * n * FAR] for n in (1, NEAR, FAR)]
    assert agent.state.q == pytest.approx(np.array(expected))


def test_a_worse_action_moves_q_alone_and_without_spread_one_entry():
    agent = still_double(input_spread=0, output_spread=0)
    agent.agent_start(at(0))
    agent.agent_end(0.5)
    assert agent.state.outputs.weights[:, 0].tolist() == [0.3, 0.5, 0.9]
    assert agent.state.q.tolist() == [[0.75, 0, 0], [1, 0, 0], [1, 0, 0]]


def test_a_decision_that_leads_back_to_a_poor_input_is_charged():
    agent = still_double(revisit_cost=3, discount=1, input_spread=0, learning_rate=(1, 1))
    agent.agent_start(at(0))
    agent.agent_step(1.0, at(1, ignored=1))
    agent.agent_step(-1.0, at(0))
    # The running variance is (0² + 1²) / 2. The newest decision has not been charged.
    assert agent.state.pending.returns[:2] == pytest.approx([-3 * math.sqrt(0.5), 0])


def test_a_decision_that_has_seen_only_poor_rewards_is_not_charged():
    agent = still_double(revisit_cost=3, discount=1)
    agent.agent_start(at(0, ignored=1))
    agent.agent_step(1.0, at(0))
    agent.agent_step(-1.0, at(0))
    assert agent.state.pending.returns[:2].tolist() == [-1, 0]


def test_the_context_takes_its_share_of_the_error_and_q_learns_the_rest():
    agent = still(Som, context_rate=0.5, discount=0)
    agent.state.q[0] = 0, 1
    agent.agent_start(at(0))
    agent.agent_step(3.0, at(1))
    agent.agent_end(9.0)
    # Action 0 followed action 1: C = 0.25 (9 − 1), and Q goes halfway from 1 to 9 − 2.
    assert agent.state.context.tolist() == [[0, 0], [2, 0]]
    assert agent.state.q.tolist() == [[0, 2], [1, 0], [4, 0]]


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize(("ignored_steps", "expected"), [(0, 1), (3, 1), (4, 0)])
def test_the_last_choice_bears_on_the_next_for_h_steps(frozen, ignored_steps, expected):
    agent = still(Som, context_rate=0.5, learning_rate=(0, 0))
    agent.state.context[0, 1] = 2
    agent.freeze(frozen)
    for _ in range(2):  # a new episode has no last choice
        assert agent.agent_start(at(0)).intArray[0] == 0
    for _ in range(ignored_steps):
        agent.agent_step(0.0, at(0, ignored=1))
    assert agent.agent_step(0.0, at(0)).intArray[0] == expected


def test_a_map_update_by_hand():
    weights = np.array([[[0.0, 0.0], [0.0, 1.0]], [[1.0, 0.0], [1.0, 1.0]]])
    som = kohonen_map(weights, schedule((0.5, 0.5), 1), schedule((1, 1), 1))
    x = np.array([0.2, 0.6])
    assert winner(som, x) == 1
    train(som, 1, x, 0)
    across = math.exp(-1)
    expected = [
        [0.1 * NEAR, 0.3 * NEAR],
        [0.1, 0.8],
        [1 - 0.4 * across, 0.3 * across],
        [1 - 0.4 * NEAR, 1 - 0.2 * NEAR],
    ]
    assert som.weights == pytest.approx(np.array(expected))


@given(st.integers(1, 6), st.integers(1, 6), st.integers(0, 300))
def test_map_updates_and_their_schedules_equal_numpy(rows, columns, step):
    rng = np.random.default_rng(step)
    weights, x = rng.random((rows * columns, 4)), rng.random(4)
    grid = weights.reshape(rows, columns, 4).copy()
    som = kohonen_map(grid, schedule((0.3, 0.1), 50), schedule((2, 0.3), 80))
    train(som, winner(som, x), x, step)
    places = np.argwhere(np.ones((rows, columns)))
    squares = ((places - places[np.linalg.norm(weights - x, axis=1).argmin()]) ** 2).sum(axis=1)
    eta, sigma = 0.1 + 0.2 * np.exp(-step / 50), 0.3 + 1.7 * np.exp(-step / 80)
    shares = eta * np.exp(-squares / (2 * sigma**2))
    assert som.weights == pytest.approx(weights + shares[:, None] * (x - weights))


def test_the_map_trains_on_each_step_from_the_latest_decisions_alone():
    agent = still(Som, input_map=(1, 3), buffer=2, map_rate=(1, 1), map_width=(0, 0))
    agent.agent_start(at(0.1))
    for x in (0.4, 0.9):
        agent.agent_step(0.0, at(x))
    agent.state.inputs.weights[:, 0] = 0, 0.5, 1
    for _ in range(30):
        agent.agent_step(0.0, at(0.2, ignored=1))
    assert agent.state.inputs.weights[:, 0] == pytest.approx([0, 0.4, 0.9])


def test_exploration_follows_its_schedule():
    agent = still(Som, exploration=(1, 0.2), exploration_time=1000, learning_rate=(0, 0))
    others = np.array([agent.agent_start(at(0)).intArray[0] for _ in range(6000)])
    expected = (0.2 + 0.8 * np.exp(-np.arange(6000) / 1000)) / 2
    for part in (slice(1000), slice(3000, None)):
        assert others[part].mean() == pytest.approx(expected[part].mean(), abs=0.03)


def test_the_double_map_finds_actions_between_its_starting_ones():
    """One-step episodes, with an unbounded int as the input."""
    agent = make(DoubleSom, Space(ints=(Range(),)), ONE_MOTOR)
    best = {-500: -4.9, 9000: 1.7}  # the nearest units start 0.85 and 1.17 away
    for context in np.random.default_rng(0).choice(list(best), 30_000):
        action = agent.agent_start(Value([context], [], []))
        agent.agent_end(-abs(action.doubleArray[0] - best[context]))
    agent.freeze()
    for context, target in best.items():
        action = agent.agent_start(Value([context], [], []))
        assert action.doubleArray[0] == pytest.approx(target, abs=0.3)


@pytest.mark.parametrize("cls", [Som, DoubleSom])
def test_wild_inputs_leave_the_map_finite_and_actions_in_range(cls):
    actions = Space(doubles=(Range(-1, 1, 3),)) if cls is DoubleSom else Space((Range(-1, 1, 3),))
    agent = make(cls, Space(doubles=(Range(), Range(0, 1))), actions)
    agent.agent_start(Value([], [0.0, 0.0], []))
    for x in [1.7e308, -1.7e308, 0.0] * 20:
        action = agent.agent_step(x, Value([], [x, -x], []))
        assert all(-1 <= part <= 1 for part in [*action.intArray, *action.doubleArray])
    assert np.isfinite(agent.state.inputs.weights).all()


@pytest.mark.parametrize(
    ("cls", "observations", "actions", "settings", "message"),
    [
        (Som, FLAGGED, ONE_MOTOR, {}, "discrete actions"),
        (DoubleSom, FLAGGED, TWO_ACTIONS, {}, "continuous actions"),
        (DoubleSom, FLAGGED, Space(doubles=(Range(),)), {}, "bounds on the actions"),
        (Som, Space(ints=(Range(0, 1),)), TWO_ACTIONS, {}, "beside the flag"),
        (DoubleSom, FLAGGED, ONE_MOTOR, {"input_map": "256,256", "action_map": "99,99"}, "smaller"),
        (DoubleSom, FLAGGED, ONE_MOTOR, {"action_map": "99,99"}, "context_rate=0"),
    ],
)
def test_unsuitable_tasks_are_refused(cls, observations, actions, settings, message):
    with pytest.raises(UnsuitableTask, match=message):
        make(cls, observations, actions, declare_ignored_flag(0), **settings)


@pytest.mark.parametrize("cls", [Som, NeighbourhoodSom])
def test_it_learns_a_polyathlon_bandit(cls):
    def earned(agent):
        bandit = Polyathlon(Polyathlon.settings_type.parse({"mdp": "proving13"}))
        return prove(agent, bandit, 100_000).curve.sum()

    assert earned(cls()) > 1.5 * earned(RandomAgent())


@pytest.mark.parametrize("arena", ["blocks", "pillars"])
@pytest.mark.parametrize("learner", runs.LEARNERS, ids=lambda entrant: entrant.agent)
def test_it_beats_the_baselines_and_keeps_moving(learner, arena):
    ours, random, *rules = (
        [runs.run_once(entrant, arena, 60_000, seed) for seed in range(10)]
        for entrant in (learner, runs.RANDOM[learner.mdp], *runs.RULES)
    )
    assert min(run.whole.reward for run in ours) > max(run.whole.reward for run in random) + 0.5
    for rule in rules:
        assert sum(run.last.reward for run in ours) > sum(run.last.reward for run in rule)
    assert all(run.last.distance > 8 and run.last.stalled < 0.25 for run in ours)


def test_shuttling_on_the_spot_counts_as_stalled():
    trace = np.zeros((200, 13))
    trace[:, X] = np.concatenate([16 * np.arange(50), 16 * (np.arange(150) % 2)])
    trace[:, REWARD], trace[:, DISTANCE], trace[:, COLLISIONS] = 0.5, 16 * np.arange(200), 7
    assert runs.period(trace) == (0.5, 16, 0, 0.75)


def test_map_measures_by_hand():
    weights = np.zeros((4, 6))
    weights[:, :2] = [(0.5, 0.1), (0.2, 0.4), (0.1, 0.3), (0, 0)]
    weights[3, 4:], weights[0, 4] = (0.3, 0.5), 0.4
    measures = measure_map(weights, np.array([RIGHT, LEFT, RIGHT, FORWARD]), columns=2)
    assert measures.turns_away == measures.front_diagonal == pytest.approx(2 / 3)
    assert (measures.forward, measures.both_sides) == (0.25, 0.5)
    assert measures.border_asymmetry == pytest.approx((0.5 - 0.2) / 2)  # units 0 and 1 alone


def test_the_search_for_the_ceiling_swaps_driving_at_walls_for_a_turn():
    khepera, agent = runs.Khepera(), NeighbourhoodSom()
    prove(agent, khepera, 2)
    agent.state.inputs.weights[:] = 0  # so unit 0 always wins
    agent.state.q[:, FORWARD] = 1
    climbed = climb(agent.state, khepera, 2000, itertools.count())
    assert climbed.trained.q[0].argmax() != FORWARD == agent.state.q[0].argmax()


def test_verdicts():
    samples = ([11, 12, 13], [-11, -12, -13], [-3, 0.5, 3], [1])
    assert list(map(verdict, samples)) == ["above", "below", "level", "needs more seeds"]


def test_the_study_writes_tables_and_figures_and_never_overwrites(tmp_path, capsys):
    arguments = ["--steps", "1,000", "--seeds", "3-4", "--out", str(tmp_path)]
    main(arguments)
    printed = capsys.readouterr().out
    assert (tmp_path / "tables.md").read_text() in printed
    figures = list(tmp_path.glob("*.png"))
    assert len(figures) == 5 and all(str(figure) in printed for figure in figures)
    with (tmp_path / "runs.csv").open() as file:
        row = next(csv.DictReader(file))
    khepera = runs.Khepera()
    reward = prove(Som(), khepera, 1000, 3, "khepera/discrete").curve.sum()
    assert (row["agent"], row["seed"]) == ("som", "3")
    assert float(row["whole_reward"]) == pytest.approx(reward / 999)
    with pytest.raises(PolyglueError, match="not an empty folder"):
        main(arguments)
