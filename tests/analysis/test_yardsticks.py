"""The ends of the score: against the 2009 program, against play, and against other planners."""

import csv
import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from polyglue import load
from polyglue.agents.uniform import RandomAgent
from polyglue.environments.polyathlon import Polyathlon, PolyathlonSettings
from polyglue.environments.polyathlon.dynamics import advance, reset
from polyglue.environments.polyathlon.environment import load_task
from polyglue.environments.polyathlon_tasks.catalogue import CATALOGUE
from polyglue.environments.polyathlon_tasks.codes import NX, NY
from polyglue.environments.polyathlon_tasks.competition import TASKS
from polyglue.environments.polyathlon_tasks.fresh import fresh_task
from polyglue.environments.polyathlon_tasks.task import CAT_AND_MOUSE, GRID_WORLD
from polyglue.experiments.analysis import store
from polyglue.experiments.cells import MEAN_RETURN, CellResult, Mdp
from polyglue.experiments.config.targets import find_mdps
from polyglue.experiments.protocol import prove
from polyglue.experiments.yardsticks import task_yardstick, yardstick
from polyglue.experiments.yardsticks.lookup import stored_table
from polyglue.experiments.yardsticks.planning import planned_dynamics, random_rate
from polyglue.experiments.yardsticks.regulator import regulated_rate
from polyglue.experiments.yardsticks.rtdp import planned_rate
from polyglue.experiments.yardsticks.search import shortest_path_rate
from rlglue_bridge import PolyglueError

DATA = Path(__file__).parents[1] / "data" / "polyathlon"


def loaded(task):
    return load_task(task, np.random.default_rng(0))


def stored_best(dynamics):
    return stored_table()[str(dynamics)]["best"]


def suite(tmp_path, *tables):
    path = tmp_path / "suite.toml"
    path.write_text("".join(f"[[mdp]]\n{table}\n" for table in tables))
    return find_mdps([str(path)])


def test_the_table_holds_each_dynamics_and_no_other():
    assert list(stored_table()) == [str(dynamics) for dynamics in planned_dynamics()]
    assert all(map(task_yardstick, TASKS.values()))


def test_the_2009_programs_random_policy_scores_0():
    with (DATA / "final_random.csv").open() as file:
        for row in csv.DictReader(file):
            ends = task_yardstick(TASKS[row["mdp"]])
            assert abs(ends.score(float(row["reward_per_step"]), 2)) < 0.01, row


def test_the_random_agent_scores_0_on_fresh_tasks():
    for number in range(1, 61):
        settings = PolyathlonSettings(f"fresh{number}")
        total = prove(RandomAgent(), Polyathlon(settings), 200_000, number).episodes.total_reward
        assert abs(task_yardstick(settings.task()).score(total, 200_000)) < 0.02, number


def test_a_bandits_best_is_its_best_arms_mean():
    normal = stats.norm(0.7, 0.5)
    mean = normal.expect(lambda x: x, lb=0, ub=1) + normal.sf(1)
    assert task_yardstick(TASKS["proving8"]).best == pytest.approx(mean, abs=1e-6)
    assert task_yardstick(TASKS["testing16"]).best == pytest.approx(0.2, abs=0.015)


def test_a_context_bandits_best_is_what_the_best_arm_for_each_context_earns():
    rng = np.random.default_rng(0)
    tasks = [task for task in map(fresh_task, range(1, 101)) if task.dynamics.tents]
    assert len(tasks) > 8
    for task in tasks:
        dynamics = task.dynamics
        s = rng.normal(dynamics.means, dynamics.deviations, (100_000, 6)).clip(0, 1)
        pays = np.array([t.peak - t.slope * abs(s[:, t.part] - t.centre) for t in dynamics.tents])
        best = pays.max(0).mean() if dynamics.context_matters else pays.mean(1).max()
        assert task_yardstick(task).best == pytest.approx(task.reward_scale * best, abs=2e-3)


@pytest.mark.parametrize("number", [9, 13])
def test_an_arm_pays_from_the_context_shown_only_where_that_matters(number):
    dynamics = fresh_task(number).dynamics
    environment = Polyathlon(PolyathlonSettings(f"fresh{number}"), seed=0)
    environment.env_init()
    state, tent, pairs = environment.state, dynamics.tents[0], []
    action = np.array([float(fresh_task(number).primitives.index(0))])
    for _ in range(500):
        environment.env_start()
        expected = tent.peak - tent.slope * abs(state.hidden[tent.part] - tent.centre)
        pairs.append((expected, environment.kernels.step(state, action, np.zeros(6))[0]))
    correlation = np.corrcoef(np.transpose(pairs))[0, 1]
    assert correlation > 0.95 if dynamics.context_matters else abs(correlation) < 0.2


def fewest_steps_home(state):
    """Exhaustive search without jitter, which is exact where nothing else is random."""
    state.episodes = 1  # past the ghost's odd first move
    state.signals[[NX, NY]] = 0.5
    reset(state)
    frontier = seen = {tuple(state.hidden)}
    for depth in itertools.count(1):
        reached = set()
        for hidden, primitive in itertools.product(frontier, range(4)):
            state.hidden[:] = hidden
            reward, terminal = advance(state, primitive)
            if terminal and reward >= 0:
                return depth
            if not terminal:
                reached.add(tuple(state.hidden.round(6)))
        frontier, seen = reached - seen, seen | reached
        assert frontier


def test_a_mazes_best_is_its_shortest_path():
    for dynamics in CATALOGUE[GRID_WORLD]:
        steps = fewest_steps_home(loaded(replace(TASKS["proving3"], dynamics=dynamics)))
        assert 1 / (1 + stored_best(dynamics)) == pytest.approx(steps, rel=2e-3)


def test_the_planners_give_the_tables_figures():
    acrobot, car, pole, maze = (TASKS[n] for n in ("proving1", "proving4", "testing1", "proving9"))
    assert regulated_rate(loaded(pole), 20_000) == stored_best(pole.dynamics) == 1
    assert planned_rate(loaded(maze)) == pytest.approx(stored_best(maze.dynamics), abs=1e-4)
    assert random_rate(pole.dynamics, (1, 5)) == pytest.approx(
        stored_table()[str(pole.dynamics)]["random"]["1:5"], abs=1e-3
    )
    # Coarser searches come close, and do no better.
    for task, starts, divisions in ((car, 25, 32), (acrobot, 1, 20)):
        goals = 1 + shortest_path_rate(loaded(task), starts, divisions)
        assert 0.96 < goals / (1 + stored_best(task.dynamics)) < 1.005


def test_the_mouse_can_get_home_in_every_chase():
    for dynamics in CATALOGUE[CAT_AND_MOUSE]:
        assert stored_best(dynamics) > dynamics.goal_reward / 40


def test_reordering_keeps_a_yardstick_and_other_dynamics_have_their_own(tmp_path):
    plain, shuffled, gate, haunted, level = suite(
        tmp_path,
        'env = "polyathlon/proving3"',
        'name = "a"\nenv = "polyathlon/proving3"\naction_order = [5, 4, 3, 2, 1, 0]\n'
        'input_order = "1 0 2 3 5 4"',
        'name = "b"\nenv = "polyathlon"\nmdp = "Proving3"\nmap = "gate"',
        'name = "c"\nenv = "polyathlon/proving2"\nmap = "gate"',
        'name = "d"\nenv = "polyathlon/proving5"\nmeans = [0.3, 0.3, 0.3, 0.3, 0.3, 0.3]',
    )
    assert yardstick(shuffled) == yardstick(plain) == task_yardstick(TASKS["proving3"])
    assert yardstick(gate) == task_yardstick(TASKS["proving9"])
    assert yardstick(haunted) is yardstick(level) is None


def test_the_summary_scores_on_bundled_and_given_yardsticks(tmp_path):
    mdps = suite(
        tmp_path,
        'name = "hidden"\nenv = "polyathlon/fresh3"\nsteps = 101',
        'env = "khepera/discrete"\nrandom = 0\nBest = "2"\nsteps = 101',
        'env = "gym/CartPole-v1"\nrandom = 20\nbest = 500',
        'env = "helicopter/train0"',
    )
    definitions = {mdp.name: mdp.definition() for mdp in mdps}
    store.write_manifest(tmp_path, {"agents": {"a": {}}, "mdps": definitions, "runs": []})
    cells = [CellResult("a", mdp.name, 0, mdp.steps, 1, 25.0) for mdp in mdps]
    cells[2].report[MEAN_RETURN] = 260.0
    store.write_summary(tmp_path, [*cells, CellResult("a", "hidden", 1, 5, status="crashed")])
    with (tmp_path / "summary.csv").open() as file:
        scores = [row["score"] for row in csv.DictReader(file)]
    assert list(map(float, scores[:3])) == pytest.approx([1, 0.125, 0.5])
    assert scores[3:] == ["", ""]
    assert Mdp.from_definition(mdps[1].name, definitions[mdps[1].name]) == mdps[1]


def test_a_folder_of_the_first_release_is_scored_on_todays_scale():
    results = load(DATA.parent / "released" / "folder")
    record = results.records["random"]["polyathlon/proving5"]
    rates = record.metric / (results.mdp_definitions["polyathlon/proving5"].steps - 1)
    assert record.normalised == pytest.approx((rates - 0.351530) / (0.799151 - 0.351530), abs=1e-5)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("best = 1", "needs both random and best"),
        ("random = 1\nbest = 1", "must be above random"),
        ("random = 0\nbest = inf", "finite"),
        ('random = 0\nbest = "high"', "best"),
    ],
)
def test_a_bad_yardstick_names_the_cause(tmp_path, keys, message):
    with pytest.raises(PolyglueError, match=message):
        suite(tmp_path, f'env = "khepera/discrete"\n{keys}')
