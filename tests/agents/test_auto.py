"""`auto` picks from the task spec, and is then that learner."""

import numpy as np
import pytest

from polyglue.agents.auto import LEARNERS, Auto, pick_learner
from polyglue.agents.sarsa import Sarsa
from polyglue.experiments.protocol import runs_on_kernels
from rlglue_bridge import Range, Space
from rlglue_bridge.errors import UnsuitableTask
from tests.agents.deep_twin import choices, feed, reals, spec

TASKS = {"ace": spec(2, choices(3)), "dqn": spec(30, choices(3)), "sac": spec(2, reals(1))}


def play(agent, task, steps=1100):
    rng = np.random.default_rng(0)
    return feed(agent, rng.random((steps, task.observations.size)), rng.random(steps)).tolist()


@pytest.mark.parametrize(
    ("task", "name"),
    [
        (spec(choices(500), choices(6)), "ace"),
        (spec(Space(ints=(Range(0, 1, 400),)), choices(3)), "dqn"),
        (spec(3, Space(ints=(Range(0, 2),), doubles=(Range(0, 1),))), "sac"),
        (spec(3, Space(ints=(Range(0, 9, 6),))), "sac"),
    ],
)
def test_the_rule(task, name):
    assert pick_learner(task) == name


@pytest.mark.parametrize(
    ("task", "cause"),
    [(spec(3, Space(doubles=(Range(),))), "bounds"), (spec(10_001, choices(2)), "10,000")],
)
def test_it_says_why_no_learner_fits(task, cause):
    with pytest.raises(UnsuitableTask, match=cause):
        Auto().agent_init(str(task))


def test_each_init_picks_anew_and_gives_the_learners_numbers(capsys):
    auto = Auto()
    for name, task in TASKS.items():
        for agent in (auto, learner := LEARNERS[name]()):
            agent.agent_message("seed 5")
            agent.agent_init(str(task))
        assert play(auto, task) == play(learner, task) and runs_on_kernels(auto)
        assert capsys.readouterr().err.count(f"auto picks {name}") == 1


@pytest.mark.parametrize("kind", [Auto, Sarsa])
def test_it_loads_any_learner_and_saves_that_learners_file(tmp_path, kind):
    task, first, second = TASKS["dqn"], tmp_path / "first.npz", tmp_path / "second.npz"
    (original := kind(seed=0)).agent_init(str(task))
    play(original, task)
    original.save(first)
    (auto := Auto()).freeze()
    auto.load(first)
    auto.agent_init(str(task))
    auto.save(second)
    (named := type(auto.learner)()).load(second)
    for agent in (original, named):
        agent.freeze()
    assert play(auto, task, 50) == play(original, task, 50) == play(named, task, 50)
    with pytest.raises(UnsuitableTask, match="trained on"):
        auto.agent_init(str(TASKS["ace"]))


def test_it_is_the_default_of_run_and_a_refusal_names_its_pick(lab):
    tasks = ("polyathlon/proving5", "polyathlon/proving8", "khepera/continuous")
    run = lab.polyglue("run", *tasks, "--steps", "50", "--jobs", "1", "--out", "out").succeeds()
    assert (run.err.count("auto picks ace"), run.err.count("auto picks sac")) == (1, 1)
    assert {row["agent"] for row in lab.rows()} == {"auto"}
    lab.polyglue("run", "khepera/continuous", "-a", "sarsa").fails("try --agent sac")
