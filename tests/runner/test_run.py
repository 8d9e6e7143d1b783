"""`polyglue run`, as users call it."""

import json
import os
import random
import resource
import shlex
import signal
import sys

import numpy as np
import pytest

from polyglue import PolyglueError
from polyglue.experiments.runner.supervisor import Supervisor
from tests.lab import ENTRANTS, until
from tests.projects import play

COUNTER = f"{ENTRANTS}:Counter"
BOTH = pytest.mark.parametrize("transport", ["socket", "direct"])


def run(lab, *arguments, out="out", **options):
    return lab.polyglue("run", *arguments, "--out", out, **options)


def command(name):
    return "cmd:" + shlex.join([sys.executable, str(ENTRANTS), name])


def stored(lab, out="out"):
    return sorted((lab.folder / out / "cells").glob("[!.]*.json"))


def test_transports_and_jobs_give_the_same_numbers(lab):
    what = ("polyathlon-proving", "--agent", "random", "--steps", "4200", "--episode-limit", "70")
    run(lab, *what, "--jobs", "1", out="a").succeeds()
    run(lab, *what, "--jobs", "3", "--transport", "direct", out="b").succeeds()
    assert lab.numbers("a") == lab.numbers("b")
    assert [row["status"] for row in lab.rows("a")] == ["ok"] * 13
    for first, second in zip(stored(lab, "a"), stored(lab, "b"), strict=True):
        assert json.loads(first.read_text())["curve"] == json.loads(second.read_text())["curve"]
        a, b = (np.load(lab.folder / out / "episodes" / f"{first.stem}.npz") for out in "ab")
        assert all(np.array_equal(a[name], b[name]) for name in ("returns", "lengths", "counts"))
        assert a["lengths"].sum() == 4200 and a["lengths"].max() <= 70


def test_four_programs_agree_with_run(lab):
    """`run` derives the agent's seed from the MDP's name, so the agent here has no use for one."""
    what, agent = ("polyathlon/proving5", "polyathlon/proving2"), f"{ENTRANTS}:Steady"
    run(lab, *what, "--agent", f"agent={agent}", "--steps", "500", "--seeds", "0").succeeds()
    programs = [
        lab.core(),
        lab.polyglue("env", *what, "--seed", "0"),
        lab.polyglue("agent", agent),
        lab.polyglue("experiment", *what, "--steps", "500", "--out", "four"),
    ]
    for program in programs:
        program.succeeds()
    assert lab.numbers("four") == lab.numbers()
    lab.polyglue("experiment", "--out", "four").fails("already holds results")


@BOTH
def test_a_faulty_agent_fails_its_own_cell_only(lab, transport):
    expected = {
        "raises": "crashed",
        "exits": "crashed",
        "dies": "crashed",
        "hangs": "timeout",
        "holds-gil": "timeout",
        "range": "illegal-action",
        "shape": "illegal-action",
        "fraction": "illegal-action",
        "nothing": "illegal-action",
    }
    agents = [f"{fault}={ENTRANTS}:Faulty[fault={fault}]" for fault in expected]
    agents += ["absent=cmd:exit 7", "asleep=cmd:sleep 1000 & sleep 1000", "random"]
    program = run(
        lab,
        COUNTER,
        *(word for agent in agents for word in ("--agent", agent)),
        *("--steps", "50", "--timeout", "5", "--transport", transport, "--jobs", "4"),
    )
    assert program.code == 1
    rows = {row["agent"]: row for row in lab.rows()}
    expected |= {"absent": "crashed", "asleep": "timeout", "random": "ok"}
    assert {name: row["status"] for name, row in rows.items()} == expected
    assert "99" in rows["range"]["error"] and "code 7" in rows["absent"]["error"]
    assert "agent_step" in rows["hangs"]["error"] and "signal 9" in rows["dies"]["error"]
    assert "1 / 0" in program.err and "misbehave" not in program.out
    (log,) = (lab.folder / "out" / "logs").glob("hangs*")
    assert "about to misbehave" in log.read_text()


@BOTH
def test_a_poisoned_environment_fails_the_cell(lab, transport):
    tables = (
        f'[[mdp]]\nname = "{poison}"\nenv = "{COUNTER}"\npoison = "{poison}"\n'
        for poison in ("observation", "reward")
    )
    (lab.folder / "suite.toml").write_text("".join(tables))
    assert run(lab, "suite.toml", "--agent", "random", "--transport", transport).code == 1
    for row, word in zip(lab.rows(), ("nan", "inf"), strict=True):
        assert (
            row["status"] == "illegal-observation"
            and word in row["error"]
            and row["total_reward"] == ""
        )


@BOTH
def test_observations_are_safe_to_keep(lab, transport):
    arguments = ("--agent", f"{ENTRANTS}:Keeper", "--steps", "9", "--transport", transport)
    run(lab, COUNTER, *arguments).succeeds()
    assert (lab.rows()[0]["total_reward"], lab.rows()[0]["episodes"]) == ("6.0", "2")


def test_each_cell_has_a_fresh_instance_unless_one_is_asked_for(lab):
    what = (command("Counter"), COUNTER, "--agent", command("Chatty"), "--steps", "9")
    for out, options, inits in (
        ("one", ["--one-instance"], ["init 1", "init 2"]),
        ("fresh", ["--jobs", "1"], ["init 1", "init 1"]),
    ):
        run(lab, *what, *options, out=out).succeeds()
        logs = [log.read_text().splitlines() for log in (lab.folder / out / "logs").iterdir()]
        assert sorted(log[1] for log in logs) == inits
        assert all(log[0].startswith("heard seed ") for log in logs)


@BOTH
def test_a_users_own_agents_folder_shadows_nothing(lab, transport):
    for package in ("agents", "environments", "experiments"):
        (lab.folder / package).mkdir()
    (lab.folder / "agents" / "__init__.py").write_text("FIRST = 3")
    (lab.folder / "agents" / "uniform.py").write_text("from agents import FIRST\nARM = FIRST")
    (lab.folder / "agents" / "mine.py").write_text(
        "from agents.uniform import ARM\nfrom rlglue_bridge import Action\n"
        "class Mine:\n def agent_start(self, *seen): return Action([ARM])\n"
        " agent_step = agent_start"
    )
    lab.variables["PYTHONPATH"] = "." if transport == "direct" else ""
    agents = ("-a", "agents.mine:Mine", "-a", "agents/mine.py:Mine", "-a", "random", "-j", "1")
    run(lab, "polyathlon/proving5", *agents, "--steps", "500", "--transport", transport).succeeds()
    totals = [float(row["total_reward"]) for row in lab.rows()]
    assert totals[0] == totals[1] > 380 > 250 > totals[2]


def test_modules_of_one_name_in_different_folders_stay_apart(lab):
    sources = {
        "task": "from utils import N\nclass It(Counter):\n def __init__(s): super().__init__(N+9)",
        "ann": "from utils import N\nclass It(Steady):\n agent_step = lambda *_: Action([N])",
    }
    for folder, number in (("task", 2), ("ann", 1), ("bob", 0)):
        (lab.folder / folder).mkdir()
        (lab.folder / folder / "utils.py").write_text(f"N = {number}")
        source = ENTRANTS.read_text() + sources.get(folder, sources["ann"])
        (lab.folder / folder / "it.py").write_text(source)
    agents = ("-a", "ann/it.py:It", "-a", "bob/it.py:It", "--transport", "direct", "-j", "1")
    run(lab, "task/it.py:It", *agents, "--steps", "12").succeeds()
    assert [row["total_reward"] for row in lab.rows()] == ["10.0", "0.0"]


@BOTH
def test_what_a_class_or_module_holds_ends_with_its_cell(lab, transport):
    (lab.folder / "leaky.py").write_text(
        ENTRANTS.read_text()
        + "log = open('env.log', 'a')\n"
        + "class Task(Counter):\n"
        + "    starts = []\n"
        + "    def env_step(self, action):\n"
        + "        self.starts.append(log.write('.'))\n"
        + "        return Transition(len(self.starts), self.seen, True)\n"
        + "serve_agent(Steady())  # with no guard\n"
    )
    what = ("leaky.py:Task", "-a", "leaky.py:Steady", "--transport", transport, "--steps", "4")
    run(lab, *what, "--seeds", "0-2", "--jobs", "1").succeeds()
    assert [row["total_reward"] for row in lab.rows()] == ["6.0"] * 3
    assert (lab.folder / "env.log").read_text() == "." * 9


def test_an_agent_that_remembers_meets_the_earlier_mdps_again_on_resuming(lab):
    what = (COUNTER, "polyathlon/proving5", "-a", f"{ENTRANTS}:Chatty", "--steps", "9")
    what += ("--one-instance",)
    run(lab, *what).succeeds()
    next((lab.folder / "out" / "cells").glob("*proving5*")).unlink()
    run(lab, *what).succeeds()
    assert "init 2" in next((lab.folder / "out" / "logs").glob("*proving5*")).read_text()


def test_an_agent_that_cannot_be_saved_keeps_its_result(lab):
    what = (COUNTER, "-a", f"{ENTRANTS}:Steady", "--steps", "9", "--save", "agents")
    assert "was not saved" in run(lab, *what).fails().err
    assert (lab.rows()[0]["status"], lab.rows()[0]["total_reward"]) == ("ok", "6.0")


def test_an_entrant_that_hangs_on_import_fails_alone(lab):
    (lab.folder / "stuck.py").write_text("import time; time.sleep(1000)")
    run(
        lab,
        "polyathlon/proving5",
        "-a",
        "stuck.py:A",
        "-a",
        "random",
        "--timeout",
        "1",
        "--steps",
        "9",
    ).fails()
    assert [row["status"] for row in lab.rows()] == ["timeout", "ok"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can signal a stuck orphan")
def test_kill_9_leaves_no_stuck_agent_behind(lab):
    agent = f"{ENTRANTS}:Faulty[fault=holds-gil]"
    program = run(lab, COUNTER, "-a", agent, "--transport", "direct")
    program.says("waiting for the agent")
    program.process.kill()
    program.process.wait()
    until(lambda: not lab.survivors())


def test_resuming_runs_only_the_new_cells(lab):
    what = (COUNTER, "--agent", "random", "--transport", "direct")
    run(lab, *what, "--steps", "99").succeeds()
    before = stored(lab)[0].stat().st_mtime_ns
    grown = (*what, "--steps", "99", "--seeds", "0-1", "--agent", f"{ENTRANTS}:Steady")
    assert "running 3 cells" in run(lab, *grown).succeeds().err
    assert "running 0 cells" in run(lab, *grown).succeeds().err
    assert before in [path.stat().st_mtime_ns for path in stored(lab)]
    run(lab, *what, "--steps", "100").fails("different experiment", "steps changed from 99 to 100")
    run(lab, "polyathlon/proving5", *what[1:]).fails("different experiment", "Counter")
    assert len(lab.rows()) == 4


def test_kernels_are_warmed_only_for_cells_that_will_be_played(project, monkeypatch):
    warmed, ask = set(), Supervisor.ask

    def noting(worker, users, limits, method, *arguments):
        if method.__name__.startswith("warm"):
            warmed.add(arguments[0].seed)
        return ask(worker, users, limits, method, *arguments)

    monkeypatch.setattr(Supervisor, "ask", noting)
    for seeds, expected in (("0-1", {0}), ("0-1", set()), ("0-3", {2})):
        play(f"{ENTRANTS}:Steady", seeds=seeds, jobs=2)
        assert warmed == expected
        warmed.clear()
    with pytest.raises(PolyglueError, match="different experiment"):
        play(f"{ENTRANTS}:Steady", seeds="0-5", jobs=2, steps=12)
    assert not warmed


def test_a_changed_agent_is_not_mixed_with_its_old_results(lab):
    source = lab.folder / "mine.py"
    source.write_text("raise SystemError")
    what = (COUNTER, "--agent", "mine.py:Steady", "--steps", "9")
    assert run(lab, *what).code == 1 and "SystemError" in logs(lab)
    source.write_text(ENTRANTS.read_text())
    run(lab, *what).succeeds()
    source.write_text(ENTRANTS.read_text() + "# edited")
    run(lab, *what).fails("different experiment", "mine.py changed")


def logs(lab):
    return "".join(log.read_text() for log in (lab.folder / "out" / "logs").iterdir())


def test_kill_9_then_the_same_command_gives_an_unbroken_runs_numbers(lab):
    what = ("polyathlon-training", "--agent", "random", "--steps", "1500", "--seeds", "0-9")
    run(lab, *what, "--transport", "direct", out="whole").succeeds()
    moments = random.Random(0)
    for _ in range(3):
        target = min(len(stored(lab)) + moments.randint(1, 12), 60)
        program = run(lab, *what)
        until(lambda: len(stored(lab)) >= target)  # noqa: B023
        program.process.kill()
        program.process.wait()
    run(lab, *what).succeeds()
    assert lab.numbers() == lab.numbers("whole")


@BOTH
def test_ctrl_c_keeps_the_finished_cells(lab, transport):
    (lab.folder / "suite.toml").write_text(
        '[[mdp]]\nenv = "polyathlon/proving5"\nsteps = 10\n'
        '[[mdp]]\nenv = "polyathlon/proving1"\nsteps = 2e9\n'
    )
    program = run(lab, "suite.toml", "--agent", "random", "--transport", transport)
    until(lambda: stored(lab))
    lab.polyglue("run", COUNTER, "-a", "random", "--out", "out").fails("another run")
    os.killpg(program.process.pid, signal.SIGINT)
    assert program.fails("interrupted").code == 130
    assert [row["mdp"] for row in lab.rows()] == ["polyathlon/proving5"]


def test_a_full_disk_loses_no_finished_cell(lab):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    what = ("polyathlon/proving6", "polyathlon/proving5", "-a", "random", "--steps", "9000")
    what += ("--transport", "direct", "--jobs", "1")
    run(lab, *what, out="whole").succeeds()
    run(lab, *what, preexec_fn=limit_file_size).fails("File too large", "proving5")
    assert lab.numbers() == lab.numbers("whole")[:1]
    assert "running 1 cell " in run(lab, *what).succeeds().err
    assert lab.numbers() == lab.numbers("whole")


def test_runs_at_once_get_their_own_ports_and_folders(lab):
    what = ("run", COUNTER, "--agent", f"{ENTRANTS}:Steady", "--steps", "999")
    for program in [lab.polyglue(*what) for _ in range(4)]:
        assert "report.html" in program.succeeds().err
    assert len(list(lab.folder.glob("results/*/summary.csv"))) == 4


def test_settings_make_entrants_and_names_stay_text(lab):
    agents = ("--agent", "knn-td[points=50]", "--agent", "@SUM(A1)=random", "--steps", "20")
    run(lab, COUNTER, *agents, "--set", "k=2", "--set", " K = 4e0 ").succeeds()
    labels = ["knn-td[k=2,points=50]", "knn-td[k=4,points=50]", "'@SUM(A1)"]
    assert [row["agent"] for row in lab.rows()] == labels


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("polyathlon-provng -a poly", "'polyathlon-proving'?"),
        ("polyathlon/proving4 -a pollly", "'poly'?"),
        ("polyathlon/proving4 -a poly --set pionts=5", "'points'?"),
        ("polyathlon/proving4 -a poly --set k=lots", "k must be a whole number"),
        ("helicopter/train0 -a poly", "poly cannot handle helicopter/train0: it needs discrete"),
        ("polyathlon/proving4 -a poly --steps 0", "steps must be from 1"),
        ("polyathlon/proving4 -a poly --seeds 4-1", "seeds must look like"),
        ("polyathlon/proving4 -a poly --transport dirct", "'direct'?"),
        ("polyathlon/proving4 -a poly --load none.npz", "does not exist"),
        ("polyathlon/proving4 -a missing.py:A", "missing.py does not exist"),
        (f"polyathlon/proving4 -a {ENTRANTS}:Stedy", "'Steady'?"),
        ("polyathlon/proving4 -a poly --steps 5 --steps 6", "given twice"),
        ("polyathlon/proving4 -a poly --frozen", "--load it too"),
        ("polyathlon/proving4 -a poly --memory-limit 500", "such as 500MB"),
        ("missing.toml -a poly", "missing.toml: No such file"),
    ],
)
def test_bad_input_gets_one_line_before_anything_is_run(lab, arguments, cause):
    program = run(lab, *arguments.split()).fails(cause)
    assert len(program.err.splitlines()) == 1
    assert not (lab.folder / "out").exists()
