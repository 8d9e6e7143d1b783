"""A class competition from a folder of entries."""

import os
import re
import shlex
import signal
import sys
import unicodedata
import zipfile
from pathlib import Path

import pytest

import polyglue
from polyglue import PolyglueError
from polyglue.experiments.analysis import superseding
from polyglue.experiments.config import entries
from tests.lab import POLYGLUE, until
from tests.projects import PAY, PRELUDE, play, totals, write, write_agent, write_task

pytestmark = pytest.mark.usefixtures("project")
READS = "def act(self): return helper.N + int(open('data.txt').read())"
SPINS = "def act(self):\n    while True: pass"


def write_folder(name, number):
    write_agent(f"{name}/agent.py", READS, "import helper")
    write(f"{name}/helper.py", f"N = {number}")
    write(f"{name}/data.txt", "1")


def write_zip(name, members):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, text in members.items():
            archive.writestr(member, text)


def test_a_class_of_entries_broken_as_students_break_them(lab):
    write_folder("class/ann", 1)
    write_folder("class/bob", 2)
    write_folder("cat/Final version", 3)
    packed = {str(path.relative_to("cat")): path.read_text() for path in Path("cat").rglob("*.*")}
    write_zip("class/cat.zip", packed | {"__MACOSX/._agent.py": "\0", ".DS_Store": ""})
    write_agent(unicodedata.normalize("NFD", "class/Zoë Müller.py"), "def act(self): return 5")
    serve = "from rlglue_bridge.serving import serve_agent; serve_agent(Base())"
    write("class/other/main.py", PRELUDE + serve)
    write("class/other/command.txt", f"\ufeff{shlex.quote(sys.executable)} main.py\r\n")
    write_agent("class/flood.py", "def act(self): print('x' * 3_000_000); return 1")
    write("class/syntax.py", "class Agent\n    pass")
    write_agent("class/imports.py", "pass", "import not_installed")
    write("class/none.py", "class Helper: pass")
    write_agent("class/two.py", "pass", "class Other(Base): pass")
    write_agent("class/loop.py", SPINS)
    write_agent("class/loop at import.py", "pass", "while True: pass")
    child = "__import__('subprocess').run([sys.executable, '-c', 'while True: pass'])"
    write_agent("class/child.py", f"def act(self): {child}")
    write_agent("class/hog.py", "def act(self): self.held = np.ones(2**26); time.sleep(99)")
    write_agent("class/brief hog.py", "def agent_cleanup(self): np.ones(2**26)")
    write_zip("class/escapes.zip", {"../../escaped.py": "", "agent.py": PRELUDE})
    write("class/damaged.zip", "not a zip")
    write("class/empty/report.pdf")
    for clutter in ("class/.DS_Store", "class/__pycache__/x.pyc", "class/__MACOSX/ann/agent.py"):
        write(clutter)
    limits = ("--cpu-limit", "1.5", "--memory-limit", "300MB", "--steps", "11", "--jobs", "3")
    assert lab.polyglue("run", PAY, "--entries", "class", *limits, "--out", "out").code == 1
    rows = {row["agent"]: row for row in lab.rows()}
    earned = {"ann": 20, "bob": 30, "cat": 40, "Zoë Müller": 50, "other": 10, "flood": 10}
    assert {name: float(rows.pop(name)["total_reward"]) for name in earned} == earned
    failures = {
        "syntax": ("crashed", "syntax.py, line 1"),
        "imports": ("crashed", "not_installed"),
        "none": ("crashed", "no agent class"),
        "two": ("crashed", "Agent and Other"),
        "loop": ("cpu-limit", "1.5 s"),
        "loop at import": ("cpu-limit", "1.5 s"),
        "child": ("cpu-limit", "1.5 s"),
        "hog": ("memory-limit", "300 MB"),
        "brief hog": ("memory-limit", "300 MB"),
        "escapes": ("crashed", "outside"),
        "damaged": ("crashed", "cannot be unpacked"),
        "empty": ("crashed", "agent.py"),
    }
    assert {name: row["status"] for name, row in rows.items()} == {
        name: status for name, (status, _) in failures.items()
    }
    assert all(cause in rows[name]["error"] for name, (_, cause) in failures.items())
    assert max(log.stat().st_size for log in Path("out/logs").iterdir()) <= 2**24


def test_nothing_passes_between_cells_or_students_through_their_folders():
    remembers = """
    def agent_init(self, spec):
        self.act = lambda known=len(os.listdir()): known + int(open("shared.txt").read())
        os.makedirs("checkpoints")
    """
    write("class/shared.txt", "1")
    for name in ("ann", "random"):
        write_agent(f"class/{name}.py", remembers)
    results = play("random", entries="class", seeds="0-1", jobs=1)
    assert results.agents == ["random", "ann", "random (entry)"] and totals(results)[2:] == [30] * 4
    assert sorted(os.listdir("class")) == ["ann.py", "random.py", "shared.txt"]


def test_every_file_of_an_entry_is_on_record_and_all_its_processes_are_charged():
    spin = "while time.process_time() < 1: pass\n"
    serve = "from rlglue_bridge.serving import serve_agent; serve_agent(Base())"
    for name, ending in (("waits", "; true"), ("leaves", " &")):
        write(f"class/{name}/main.py", PRELUDE + spin + serve)
        write(f"class/{name}/command.txt", f"{shlex.quote(sys.executable)} main.py{ending}")
    assert all(1 <= cell.cpu_seconds < 1.9 for cell in play((), entries="class").cells)
    write("class/waits/weights.bin")
    with pytest.raises(PolyglueError, match=r"weights\.bin added"):
        play((), entries="class", seeds=1)


def test_a_zip_cannot_unpack_past_the_limit(monkeypatch):
    monkeypatch.setattr(entries, "MAX_BYTES", 2**20)
    write_zip("bomb.zip", {"agent.py": " " * 2**21})
    assert "more than the limit" in entries.Entries().one(Path("bomb.zip")).target.fault


@pytest.mark.parametrize("transport", ["socket", "direct"])
def test_neither_the_tasks_time_nor_waiting_is_charged(transport):
    spin = "end = time.process_time() + 0.1\n    while time.process_time() < end: pass"
    write_task("slow.py", f"def pay(self, action):\n    import time\n    {spin}\n    return 1")
    write("suite.toml", 'cpu_limit = "0.6 s"\n[[mdp]]\nenv = "slow.py:Task"')
    write_agent("agent.py", "def act(self): time.sleep(0.07); return 1")
    write_agent("busy.py", f"def agent_init(self, spec):\n    {spin}")
    idle, busy = play(["agent.py", "busy.py"], "suite.toml", transport=transport).cells
    assert (idle.status, busy.status) == ("ok", "ok")
    assert 0 < idle.cpu_seconds < busy.cpu_seconds < 0.6 and busy.cpu_seconds > 0.1


def test_replacing_and_withdrawing_touch_nobody_else():
    def stamps():
        return {path: path.stat().st_mtime_ns for path in Path("out/cells").glob("bob*")}

    def run(**options):
        results = play((), entries="class", **options)
        return {cell.agent: cell.total_reward for cell in results.cells if cell.total_reward}

    write_folder("class/ann", 1)
    write_folder("class/bob", 2)
    write("class/bob's twin.py", "raise SystemExit")
    run()
    before = stamps()
    write("class/ann/helper.py", "N = 8")
    write("class/bob/helper.py", "N = 0")
    with pytest.raises(PolyglueError, match=r"helper\.py changed.*--replace ann, bob"):
        run()
    with pytest.raises(PolyglueError, match="did you mean 'ann'"):
        run(replace="anne")
    assert run(replace="ann") == {"ann": 90, "bob": 30}
    write("class/bob/helper.py", "N = 2")
    assert run(withdraw="ann") == {"bob": 30} and stamps() == before
    assert "ann" not in play((), withdraw="ann", save="nobody.npz").agents
    assert run() == {"bob": 30}
    assert run(replace="ann") == {"ann": 90, "bob": 30}
    assert [totals(polyglue.load(old)) for old in sorted(Path("out").glob("superseded/*"))] == [
        [20],
        [90],
    ]


def test_a_replacement_that_is_cut_short_anywhere_loses_nothing(monkeypatch):
    write_folder("class/ann", 1)
    write_folder("class/bob", 2)
    play((), entries="class", seeds="0-1", out="whole")
    steps = []

    def fatal(act):
        def step(*arguments, **options):
            if not steps:
                raise KeyboardInterrupt
            steps.pop()
            return act(*arguments, **options)

        return step

    for last in range(99):
        folder = Path(superseding.shutil.copytree("whole", f"cut{last}"))
        steps[:] = range(last)
        with monkeypatch.context() as patch:
            for name in ("rename", "replace", "unlink", "mkdir"):
                patch.setattr(os, name, fatal(getattr(os, name)))
            try:
                superseding.set_aside(folder, "ann")
                break
            except KeyboardInterrupt:
                pass
        merged = polyglue.load(folder, *folder.glob("superseded/[!.]*"))
        assert sorted(totals(merged)) == [20, 20, 30, 30]
    assert last > 8 and polyglue.load(folder).agents == ["bob"]


def test_check_applies_the_limits_and_notices_an_agent_that_does_not_repeat(lab):
    def check(entry, *options):
        return lab.polyglue("check", entry, "--mdp", PAY, "--steps", "99", *options)

    write_folder("ann", 1)
    write_agent("wild.py", "def act(self): return int(np.random.default_rng().integers(9))")
    write_agent("hog.py", "def agent_init(self, spec): self.held = np.ones(2**26)")
    sound = check("ann", "--cpu-limit", "30").succeeds().out
    assert "within the limits" in sound and "It repeats" in sound
    assert "does not repeat" in check("wild.py").succeeds().out
    hog = check("hog.py", "--memory-limit", "200MB")
    assert hog.code == 1 and "memory-limit" in hog.out
    lab.polyglue("check", "ann", "--mdp", "cmd:true").fails("program of its own")


def test_the_starter_competition_runs_and_publishes_no_secret(lab):
    lab.polyglue("new", "competition", ".").succeeds()
    lab.polyglue("new", "entry", "entries/O'Neil x").succeeds()
    lab.polyglue("new", "competition", ".").fails("exists already")
    hidden = Path("hidden.toml").read_text()
    numbers = re.findall(r"fresh(\d+)", hidden)
    assert len(set(numbers)) == 13 and min(map(int, numbers)) >= 2**62
    write("hidden.toml", hidden.partition('\n[[mdp]]\nname = "task3"')[0].replace("200_000", "50"))
    for goals in (["final"], ["withdraw", "ENTRANT=O'Neil x"], ["publish"]):
        lab.start("make", f"POLYGLUE={POLYGLUE}", "SEEDS=0", *goals).succeeds()
    assert {row["agent"] for row in lab.rows("results/final")} == {"starter", "random"}
    published = "".join(path.read_text() for path in Path().glob("[pf][ue]*/*"))
    assert "starter" in published and not any(number in published for number in numbers)


def test_an_entrys_empty_folders_are_there_to_write_into():
    body = "def agent_init(self, spec): open('logs/today/run.txt', 'w').close()"
    for entry in ("class/ann", "class/bob/final"):
        write_agent(f"{entry}/agent.py", body)
        os.makedirs(f"{entry}/logs/today")
    os.mkdir("class/bob/drafts")
    assert totals(play((), entries="class")) == [10, 10]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_copy_of_an_entry_outlasts_its_run(lab, project, ending):
    (scratch := project / "scratch").mkdir()
    lab.variables["TMPDIR"] = str(scratch)
    write_agent("class/ann.py", "def act(self): os.mkdir('started', 0o500); time.sleep(999)")
    program = lab.polyglue("run", PAY, "--entries", "class")
    until(lambda: list(scratch.rglob("started")))
    os.killpg(program.process.pid, ending)
    program.process.wait()
    until(lambda: not lab.survivors())
    assert not list(scratch.iterdir())
