"""The examples, the Python API, `list` and `check`."""

import gc
import inspect
import re

import psutil
import pytest

import polyglue
from polyglue.experiments.cli.listing import details
from polyglue.experiments.registry import AGENTS, FAMILIES
from tests.lab import ENTRANTS, ROOT

EXAMPLES = ROOT / "examples"
COUNTER = f"{ENTRANTS}:Counter"
Q_AGENT = f"{EXAMPLES}/q_agent.py:QAgent"


def test_the_three_examples_run_as_scripts(lab):
    core = lab.core()
    scripts = [
        lab.python(EXAMPLES / f"{name}.py") for name in ("experiment", "q_agent", "corridor")
    ]
    for program in (*scripts, core):
        program.succeeds()
    lengths = [float(text) for text in re.findall(r"([\d.]+) steps each", scripts[0].out)]
    assert len(lengths) == 5 and lengths[-1] < 12 < lengths[0]


def test_the_python_api_runs_the_example_suite(tmp_path):
    results = polyglue.run(
        EXAMPLES / "suite.toml",
        [f"q={Q_AGENT}", "random"],
        settings={"bins": [25, 30]},
        seeds=range(2),
        steps=8000,
        transport="direct",
        out=tmp_path,
        quiet=True,
    )
    frame = results.frame()
    assert len(frame) == len(polyglue.load(tmp_path).frame()) == 12
    episodes = frame[frame.mdp == "long corridor"].groupby("agent").episodes.mean()
    assert episodes["q[bins=25]"] > 3 * episodes["random"]


def test_a_learner_outranks_random_where_every_step_pays_the_same(tmp_path):
    tasks, agents = ["gym/CartPole-v1", "gym/MountainCar-v0"], ["random", "knn-td"]
    results = polyglue.run(tasks, agents, steps=30_000, transport="direct", out=tmp_path)
    assert results.scores[:, :, 0].tolist() == [[0, 0], [1, 1]]
    assert results.curves[1, 0, 0, 50:].mean() > 3 * results.curves[0, 0, 0].mean() > 45


@pytest.mark.parametrize("name", [*AGENTS, *FAMILIES, "gym"])
def test_list_explains_every_setting(name):
    heading, *lines = details(name)
    assert len(heading) > len(name) + 10
    assert all(line.strip() for line in lines)


@pytest.mark.parametrize("agent", [Q_AGENT, "hover-baseline"])
def test_check_passes_a_sound_agent(lab, agent):
    assert "keeps the contract" in lab.polyglue("check", agent).succeeds().out


@pytest.mark.parametrize(
    ("agent", "finding"),
    [
        ("Faulty[fault=range]", "outside its range"),
        ("Faulty[fault=shape]", "has 2 ints"),
        ("Faulty[fault=hangs]", "gave up"),
        ("NeedsEnd", "cut-off episode"),
        ("InitsOnce", "second init"),
    ],
)
def test_check_names_the_broken_rule(lab, agent, finding):
    program = lab.polyglue("check", f"{ENTRANTS}:{agent}", "--timeout", "3")
    assert program.code == 1
    assert finding in program.out.partition("FAILED")[2]


def test_many_runs_leave_no_descriptor_or_process(tmp_path):
    def run(number):
        task, agent = f"{ENTRANTS}:Counter", f"{ENTRANTS}:Steady"
        polyglue.run(task, agent, steps=9, seeds=[0, 1], out=tmp_path / str(number), quiet=True)
        return me.num_fds(), me.children(recursive=True), me.num_threads()

    me = psutil.Process()
    gc.disable()  # so that nothing is closed by luck
    try:
        assert run(0) == run(1) == run(2)
    finally:
        gc.enable()


def test_settings_from_python_keep_their_types(tmp_path):
    values = ["007", "[masked]", "true", 7, None, (1, 2), {"a": 1.5}]
    settings = {"Value": values}
    polyglue.run(COUNTER, f"{ENTRANTS}:Echo", settings=settings, steps=2, out=tmp_path, quiet=True)
    printed = {log.read_text().strip() for log in (tmp_path / "logs").iterdir()}
    assert printed == {repr({"Value": value}) for value in values}


def test_the_command_and_the_function_have_the_same_options(lab):
    parameters = inspect.signature(polyglue.run).parameters
    assert all(one.annotation is not one.empty for one in parameters.values())
    shown = set(re.findall(r"--([a-z-]+)", lab.polyglue("run", "--help").succeeds().out))
    named = {name.replace("_", "-") for name in parameters}
    assert shown - {"help", "agent", "set", "seed"} == named - {"what", "agents", "settings"}


@pytest.mark.parametrize(
    "options",
    [
        {"stpes": 5},
        {"steps": [5]},
        {"seeds": -1},
        {"seeds": []},
        {"seeds": 0.5},
        {"out": 3},
        {"settings": {"k": print}},
        {"settings": 3},
    ],
)
def test_bad_arguments_raise_our_error(options):
    with pytest.raises(polyglue.PolyglueError):
        polyglue.run("polyathlon/proving5", "poly", **options)
