"""One label, one code: results are tied to everything that made them."""

import fcntl
import json
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import polyglue
from polyglue import PolyglueError
from polyglue.experiments import registry
from polyglue.experiments.config.sources import command_files
from tests.projects import PAY, play, totals, write, write_agent, write_task

pytestmark = pytest.mark.usefixtures("project")
PYTHON = shlex.quote(sys.executable)
SERVE = (
    "\nif __name__ == '__main__':\n    import rlglue_bridge.serving as s; s.serve_agent(Agent())"
)

# How an agent comes by its action: the top of its file, the expression, and the file that has it.
WAYS = {
    "import": ("from params import N", "N", "params.py"),
    "late import": ("", "__import__('params').N", "params.py"),
    "package": ("from kit import N", "N", "kit/deep/params.py"),
    "own path": ("sys.path.insert(0, 'lib'); import params", "params.N", "lib/params.py"),
    "computed name": ("", "__import__('par' + 'ams').N", "params.py"),
    "data": ("", "int(open('params.txt').read()[4:])", "params.txt"),
}


def write_project(way, more=""):
    head, action, file = WAYS[way]
    write("kit/__init__.py", "from .deep.params import N")
    write_agent("agent.py", f"def act(self): return {action}\n{more}", head)
    return write(file, "N = 1")


@pytest.mark.parametrize("way", WAYS)
def test_a_resume_names_the_file_that_changed(way):
    file = write_project(way)
    assert totals(play()) == [10]
    write("unrelated.py", "pass")
    file.write_text("N = 9")
    with pytest.raises(PolyglueError, match=f"{file} changed"):
        play(seeds="0-1")
    file.write_text("N = 1")
    assert totals(play(seeds="0-1")) == [10, 10]


@pytest.mark.parametrize("way", ["import", "late import", "own path"])
@pytest.mark.parametrize("change", ["open({!r}, 'w').write('N = 9')", "os.rename({!r}, 'x')"])
def test_a_run_plays_the_code_as_it_stood(way, change):
    edit = change.format(WAYS[way][2])
    write_project(way, f"def agent_cleanup(self): os.path.exists('x') or {edit}")
    assert totals(play(seeds="0-2", jobs=1)) == [10] * 3


@pytest.mark.parametrize("script", ["agent.py", "{}/agent.py"])
def test_a_command_is_played_as_it_stood_too(project, script):
    edit = f"open({str(project / 'params.py')!r}, 'w').write('N = 9')"
    # Bytecode that passes for current, as it does after an edit within the same second.
    edit += "; os.system(sys.executable + ' -m compileall -q --invalidation-mode unchecked-hash '"
    edit += f" + {shlex.quote(str(project / 'params.py'))!r})"
    write_project("import", f"def agent_cleanup(self): open('data.txt').read(); {edit}")
    write("agent.py", Path("agent.py").read_text() + SERVE)
    write("data.txt")
    assert totals(play(f"cmd:{PYTHON} {script.format(project)}", seeds="0-3", jobs=2)) == [10] * 4


def test_a_data_file_that_changes_is_not_blended(capsys):
    write_project("data")
    edit = "os.system('echo N = 9 > params.txt; sleep 0.1')"
    write_task("edits.py", f"def env_start(self): {edit}; return super().env_start()")
    write("suite.toml", f'[[mdp]]\nenv = "{PAY}"\n[[mdp]]\nenv = "edits.py:Task"')
    results = play(task="suite.toml", seeds="0-1", jobs=1, steps=2)
    assert results.totals[0, 0, 0] == 1 and np.isnan(results.totals[0, :, 1]).all()
    assert "params.txt changed during the run" in capsys.readouterr().err


def test_what_a_program_writes_is_no_part_of_it():
    write("log.txt", "old")
    cleanup = "def agent_cleanup(self): open('log.txt', 'a+').write(open('log.txt').read())"
    file = write_agent("agent.py", cleanup)
    file.write_text(file.read_text() + SERVE)
    agents = ["agent.py:Agent", f"cmd:{PYTHON} agent.py --log=log.txt 2>errors.txt"]
    play(agents, seeds="0-1", jobs=1)
    assert totals(play(agents, seeds="0-2")) == [10] * 6


def test_the_files_of_a_command(project):
    names = "run.sh bot/main.py bot/brain.py classes/a/Main.class lib.jar model.bin kit/__main__.py"
    for name in (*names.split(), "out.log", "other.py"):
        write(name)
    write("run.sh", '#!/bin/sh\ncd "$(dirname "$0")"\nexec python bot/main.py "$@"')
    write("bot/main.py", "def late():\n    import brain")
    command = "./run.sh --model=model.bin >out.log; java -cp classes:lib.jar a.Main; python -m kit"
    assert command_files(command, str(project)) == {str(project / name) for name in names.split()}


@pytest.mark.parametrize(("agent", "task"), [("agent:Agent", PAY), ("agent.py:Agent", "task:Pay")])
def test_a_named_module_counts(agent, task):
    write_agent("agent.py", "pass")
    play(agent, task)
    for name in ("agent.py", "task.py"):
        text = Path(name).read_text()
        write(name, text + "# edited")
        with pytest.raises(PolyglueError, match=f"{name} changed"):
            play(agent, task, seeds=1)
        write(name, text)


def test_a_merge_never_blends_versions():
    write_project("import")
    write_task("scaled.py", "def pay(self, action): return __import__('scale').BY * float(action)")
    write("scale.py", "BY = 1")
    play(task="scaled.py:Task", out="a")
    write("params.py", "N = 2")
    play(task="scaled.py:Task", out="b", seeds=1)
    merged = polyglue.load("a", "b")
    assert len(merged.agents) == 2 and "params.py changed" in merged.relabelled[0]
    write("scale.py", "BY = 100")
    play(task="scaled.py:Task", out="c")
    with pytest.raises(PolyglueError, match=r"scale\.py changed"):
        polyglue.load("a", "c")


def test_a_module_that_appears_is_a_change():
    write_agent("agent.py", "pass", "try: import tuned\nexcept ImportError: pass")
    play()
    write("tuned.py")
    with pytest.raises(PolyglueError, match=r"tuned\.py added"):
        play(seeds=1)


def test_a_moved_project_resumes(project, monkeypatch):
    write_project("package")
    play()
    shutil.copytree(project, moved := project.with_name(f"{project.name}-moved"))
    monkeypatch.chdir(moved)
    assert totals(play(seeds="0-1")) == [10, 10]


def test_polyglues_own_versions_stay_on_record(monkeypatch):
    assert play("random").cells[0].made_with["agent revision"] == 1
    monkeypatch.setattr("rlglue_bridge.__version__", "9.9")
    assert play("random", seeds=1).versions == [polyglue.__version__, "9.9"]
    monkeypatch.setitem(registry.AGENTS, "random", registry.AGENTS["random"]._replace(revision=2))
    with pytest.raises(PolyglueError, match="revision changed from 1 to 2"):
        play("random", seeds=2)


def test_save_never_leaves_an_older_agent_in_silence(capsys):
    write_agent("agent.py", "def agent_message(self, text): return 'ok'")
    older = write("agent.npz", "older")
    assert "older one" in play(save=older).cells[0].error
    write_agent("fails.py", "def act(self): return 1 // 0")
    play("fails.py:Agent", save=older, out="b")
    assert "still an older agent" in capsys.readouterr().err
    saving = (
        "def agent_message(self, text): text[0:4] == 'save' and open(text[5:], 'w').write('new')"
    )
    write_agent("saves.py", f"{saving}; return 'ok'")
    play("saves.py:Agent", out="c")
    play("saves.py:Agent", out="c", save=older)
    assert older.read_text() == "new"


def test_a_file_system_without_locks(monkeypatch):
    def refuse(*_):
        raise OSError(37, "No locks available")

    monkeypatch.setattr(fcntl, "flock", refuse)
    write_agent("agent.py", "pass")
    assert totals(play()) == [10]
    assert json.loads(Path("out/manifest.json").read_text())["format_version"] == 2
