import json
import math

import pytest

import polyglue
from polyglue.experiments.cells import CellResult, Mdp, Target
from polyglue.experiments.config.targets import find_mdps
from polyglue.experiments.tuning.config import TuneConfig
from polyglue.experiments.tuning.objective import Objective
from polyglue.experiments.tuning.outcome import unseen
from polyglue.experiments.tuning.ranges import Range, read_ranges
from polyglue.experiments.tuning.sampling import Trial, next_settings
from tests.projects import PAY, write, write_agent

AGENT = """
def __init__(self, share=0.2, extra=0): self.action = round(9 * share) + extra
def act(self): return self.action
"""


def tune(ranges, **options):
    usual = {"steps": 11, "seeds": 0, "test_seeds": "1-2", "jobs": 1, "quiet": True, "out": "out"}
    return polyglue.tune(PAY, "agent.py:Agent", ranges, **usual | options)


def test_a_search_resumes_as_if_unbroken_and_tests_its_winner(project):
    write_agent("agent.py", AGENT)
    ranges = {"share": (0, 1), "extra": [0, 4]}
    first = tune(ranges, trials=1)
    stamps = {path: path.stat().st_mtime_ns for path in project.glob("out/search/cells/*")}
    tuning, drawn = tune(ranges, trials=6), []
    assert stamps == {path: path.stat().st_mtime_ns for path in stamps}
    for number in range(1, 7):
        settings = next_settings({"share": Range(0.0, 1), "extra": Range(choices=(0, 4))}, drawn)
        action = round(9 * settings["share"]) + settings["extra"]
        drawn.append(Trial(number, settings, 10 * action if action <= 9 else -math.inf))
    assert tuning.trials == drawn and min(trial.value for trial in drawn) == -math.inf
    best = max(drawn, key=lambda trial: trial.value)
    assert tuning.best == best.settings != first.best
    assert (tuning.tuned.value, tuning.defaults.value) == (best.value, 20)
    assert (tuning.results.seeds, tuning.search_results().seeds) == ([1, 2], [0])
    assert "1 MDP that it was tuned on" in str(tuning)
    assert tune(ranges, trials=6, test_seeds=7).results.seeds == [7]
    with pytest.raises(polyglue.PolyglueError, match="different search: its ranges"):
        tune({"share": (0, 0.5)})
    write_agent("agent.py", AGENT.replace("9 *", "8 *"))
    with pytest.raises(polyglue.PolyglueError, match="different experiment"):
        tune(ranges, trials=7)


def test_the_command_keeps_tasks_back_for_its_test(lab, project):
    write_agent("agent.py", AGENT)
    tables = (f'[[mdp]]\nname = "{name}"\nenv = "{name}.py:Pay"\n' for name in "abc")
    for name in "abc":
        write(f"{name}.py", (project / "task.py").read_text())
    write("suite.toml", "steps = 11\n" + "".join(tables))
    words = "tune suite.toml -a agent.py:Agent --range extra=3,6 --set share=0 --trials 5 -j 1"
    tuned = lab.polyglue(*words.split(), "--seeds", 0, "--test-seeds", 1, "--out", "out").succeeds()
    assert "The best of 5 trials: extra=6" in tuned.out
    assert "1 MDP that the search never saw" in tuned.out
    assert {row["mdp"] for row in lab.rows("out/search")} == {"a", "b"}
    tested = [(row["agent"], row["mdp"], row["total_reward"]) for row in lab.rows("out/test")]
    assert tested == [("tuned", "c", "60.0"), ("defaults", "c", "0.0")]
    assert json.loads((project / "out/tuning.json").read_text())["format_version"] == 1


def test_the_estimator_homes_in():
    ranges, trials = {"x": Range(1e-4, 1.0, log=True), "kind": Range(choices=([1], [2]))}, []
    for number in range(1, 41):
        settings = next_settings(ranges, trials)
        error = abs(math.log10(settings["x"]) + 3) + settings["kind"][0] - 1
        trials.append(Trial(number, settings, -error if settings["x"] < 0.1 else -math.inf))
    assert sum(trial.value > -0.5 for trial in trials[20:]) >= 8  # chance gives 2.5


def cells(**totals):
    return [CellResult("", mdp, 0, 11, total_reward=total) for mdp, total in totals.items()]


def test_the_gain_does_not_depend_on_an_mdps_units():
    objective = Objective([Mdp(name, Target("user"), {}, 11) for name in "ab"])
    objective.calibrate(cells(a=4, b=4000), cells(a=0, b=0))
    assert objective(cells(a=4, b=4000)) == 0
    assert objective(cells(a=6, b=4000)) == objective(cells(a=4, b=6000)) == math.asinh(1) / 2
    assert objective(cells(a=None, b=9000)) == -math.inf
    assert Objective(find_mdps(["polyathlon-training"])).name == "score"
    assert Objective(find_mdps(["gym/CartPole-v1"])).name == "mean return"


def test_a_task_that_is_repeated_under_another_name_is_not_unseen():
    assert (
        len(unseen(find_mdps(["polyathlon-final"]), find_mdps(["polyathlon-proving"]))) == 20 - 11
    )


def test_ranges_as_people_type_them():
    words = ["a=1e-3:1:LOG", "b = 2 .. 8", "c=relu, tanh", "d=[8,8],[16]", "e=true,false", "f=-1:1"]
    ranges = read_ranges(words)
    assert list(ranges.values()) == [
        Range(0.001, 1, log=True),
        Range(2, 8),
        Range(choices=("relu", "tanh")),
        Range(choices=([8, 8], [16])),
        Range(choices=(True, False)),
        Range(-1, 1),
    ]
    assert read_ranges({key: str(one) for key, one in ranges.items()}) == ranges


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"ranges": None}, "needs a range"),
        ({"ranges": ["x=1"]}, "must look like LOW:HIGH"),
        ({"ranges": ["x=0,1:0,5"]}, "must look like LOW:HIGH"),
        ({"ranges": ["x=0:1", "x=1:2"]}, "two ranges"),
        ({"ranges": {"x": (1, 2, 3)}}, "must look like"),
        ({"ranges": {"x": (0, math.inf)}}, "must look like"),
        ({"ranges": {"x": (2, 1)}}, "LOW < HIGH"),
        ({"ranges": {"x": (0, 1, "log")}}, "0 < LOW"),
        ({"agent": ["sarsa", "ace"]}, "one agent"),
        ({"test_seeds": "2-4"}, "must be new"),
        ({"trials": 0}, "trials must"),
    ],
)
def test_bad_options_get_one_line(options, words):
    usual = {"what": "polyathlon-training", "agent": "sarsa", "ranges": {"epsilon": (0, 1)}}
    with pytest.raises(polyglue.PolyglueError, match=words):
        TuneConfig(**usual | options)


def test_a_range_that_the_agent_would_refuse_costs_no_trial(project):
    with pytest.raises(polyglue.PolyglueError, match="epsilon must be at most 1"):
        polyglue.tune("polyathlon/training0", "sarsa", {"epsilon": (0, 2)}, out="out", jobs=1)
    assert not (project / "out").exists()
