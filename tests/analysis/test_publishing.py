"""What the page and the feedback must not give away."""

import json
import shutil

import pytest

import polyglue
from polyglue.experiments.analysis import store
from polyglue.experiments.cells import CellOutput, CellResult
from tests.analysis.test_mean_return import RELEASED

SECRET = "s3cret"
# By label: the target, the settings, and the public name.
AGENTS = {
    f"/{SECRET}/a/mine.py:A": (None, {}, "mine.py:A (1)"),
    f"/{SECRET} [2]/b/mine.py:A": (None, {}, "mine.py:A (2)"),
    f"{SECRET}.lab.mod:B": (None, {}, "mod:B"),
    f"cmd:KEY={SECRET} ./run [x]": (None, {}, "program"),
    f"sarsa[alpha=1.5e-3,load={SECRET}]": (
        "sarsa",
        {"alpha": 0.0015},
        "sarsa[alpha=1.5e-3,load=...]",
    ),
    f"neuro[weights={SECRET}.npz]": ("neuro", {"weights": f"{SECRET}.npz"}, "neuro[weights=...]"),
    "neuro": ("neuro", {"weights": ""}, "neuro"),
    "ann/bo": (f"{SECRET}.py:C", {"token": f"{SECRET}1"}, "ann/bo"),
    "cy: v2.0": (f"{SECRET}.py:C", {"token": f"{SECRET}2"}, "cy: v2.0"),
}
MDPS = {
    "maze": ("polyathlon", {"mdp": "proving5", "means": SECRET}, "maze"),
    f"{SECRET}/{SECRET}.py:Maze": (None, {}, "Maze"),
    f"{SECRET}.tasks:Cave": (None, {}, "Cave"),
    f"cmd:./{SECRET}": (None, {}, "program"),
    f"gym/{SECRET}:Cue-v0": ("gym", {"id": f"{SECRET}:Cue-v0"}, "gym/Cue-v0"),
    f"Tetris[width={SECRET}]": ("shell", {"width": SECRET}, "Tetris"),
    "polyathlon/fresh7731": ("polyathlon", {"mdp": "fresh7731", "x": 1}, "fresh task"),
}


def write(folder, total=1.0):
    def definitions(table):
        return {
            name: {"target": target or name, "settings": settings, "steps": 10}
            for name, (target, settings, _) in table.items()
        }

    run = {"command": f"run {SECRET}", "agents": [*AGENTS], "mdps": [*MDPS], "seeds": "0-2"}
    manifest = {"agents": definitions(AGENTS), "mdps": definitions(MDPS), "runs": [run]}
    store.write_manifest(folder, manifest)
    for agent, (_, _, public) in AGENTS.items():
        for mdp in MDPS:
            cell = CellResult(agent, mdp, 0, 10, 1, total, report={"mean_return": 1})
            cell.curve = cell.returns_curve = [1.0] * 10
            store.write_cell(folder, CellOutput(cell, log=f"{public} says hello on {mdp}\x1b[2J"))
            cell = CellResult(agent, mdp, 1, 0, status="crashed", at_fault="environment")
            cell.error = f"the environment raised KeyError: {SECRET}Error"
            store.write_cell(folder, CellOutput(cell))
    return folder


def test_names_that_polyglue_made_are_cut_down_and_chosen_ones_are_kept(tmp_path):
    public = polyglue.load(write(tmp_path)).public()
    assert public.agents == [name for *_, name in AGENTS.values()]
    assert public.mdps == [name for *_, name in MDPS.values()]
    assert {cell.error for cell in public.failed} == {"KeyError"}


@pytest.mark.parametrize("name", ["page.html", "table.csv", "table.md", "table.tex", "plot.svg"])
def test_no_file_holds_a_secret_unless_it_is_asked_to(tmp_path, name):
    results = polyglue.load(write(tmp_path / f"{SECRET}-a"), write(tmp_path / f"{SECRET}-b", 2))
    assert len(results.relabelled) == len(AGENTS)
    for full in (False, True):
        results.save(tmp_path / name, plot="aggregate", table="mdps", full=full)
        text = (tmp_path / name).read_text()
        assert (SECRET in text) == full
        assert full or not any(word in text for word in ("fresh7731", "proving5", tmp_path.name))


def test_feedback_has_the_entrants_own_results_and_nobody_elses(tmp_path):
    folder = write(tmp_path / SECRET)
    own = CellResult("neuro", "maze", 2, 0, status="crashed", error="my typo", at_fault="agent")
    store.write_cell(folder, CellOutput(own))
    paths = polyglue.load(folder).write_feedback(tmp_path / "back")
    assert sorted(paths.values()) == sorted((tmp_path / "back").iterdir())
    for agent, (_, _, name) in AGENTS.items():
        text = paths[agent].read_text()
        assert not any(
            word in text + paths[agent].name for word in (SECRET, "7731", "KeyError", "\x1b")
        )
        assert text.count("says hello") == text.count(f"  {name} says hello") == len(MDPS)
        assert "maze: total reward 1; episodes 1; score 0.250" in text or agent != "neuro"
        assert "the task failed, and not your agent" in text
        assert ("my typo" in text) == (agent == "neuro")


def test_labels_that_are_alike_or_hostile_each_get_a_file_in_the_folder(tmp_path):
    labels = ["Ann", "ann", "../ann", "..", "é" * 300, "Zoë Li"]
    agents = {label: {"target": "random", "settings": {}} for label in labels}
    (tmp_path / "manifest.json").write_text(
        json.dumps({"format_version": 1, "agents": agents, "mdps": {}, "runs": []})
    )
    paths = polyglue.load(tmp_path).write_feedback(tmp_path / "back")
    assert len({path.name.casefold() for path in (tmp_path / "back").iterdir()}) == len(labels)
    assert all(label in paths[label].read_text() for label in labels)


def test_feedback_leaves_out_logs_that_hold_the_tasks_output(tmp_path):
    assert any("hello" in path.read_text() for path in (RELEASED / "folder" / "logs").iterdir())
    for path in polyglue.load(RELEASED / "folder").write_feedback(tmp_path).values():
        assert "hello" not in path.read_text()


PROGRAMS = {
    f"{SECRET}/task.py": f"""
from pay import Pay

class Fine(Pay):
    def env_start(self):
        print("the answer is {SECRET}")
        return super().env_start()

class Broken(Pay):
    def env_step(self, action):
        raise ValueError("the answer is {SECRET}")
""",
    "ann.py": """
from pay import Ones

class Ann(Ones):
    def agent_init(self, task_spec):
        print("ann was here")

    def report(self):
        return {"confidence": 0.25}
""",
    "bob.py": """
from pay import Ones

class Bob(Ones):
    def agent_start(self, observation):
        raise KeyError("bob's slip")
""",
}


@pytest.mark.parametrize("transport", ["direct", "socket"])
def test_a_real_run_gives_each_party_only_its_own_words(tmp_path, monkeypatch, transport):
    monkeypatch.chdir(tmp_path)
    for name, text in PROGRAMS.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
        shutil.copy(RELEASED / "pay.py", (tmp_path / name).parent)
    tasks = [f"{tmp_path}/{SECRET}/task.py:{name}" for name in ("Fine", "Broken")]
    options = {"steps": 200, "transport": transport, "jobs": 1, "out": "out", "quiet": True}
    results = polyglue.run(tasks, ["ann=ann.py:Ann", "bob=bob.py:Bob"], **options)
    ann, bob = (path.read_text() for path in results.write_feedback("back").values())
    page = (tmp_path / "out" / "report.html").read_text()
    assert not any(word in ann + bob + page for word in (SECRET, "the answer"))
    assert "ann was here" in ann and "the task failed" in ann and "bob" not in ann
    assert "bob's slip" in bob and "ann was" not in bob and "slip" not in page
    assert "confidence on Fine" in page
