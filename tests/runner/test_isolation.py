"""One command, one answer: an entrant and a task cannot reach each other, or another cell."""

import shlex
import sys

import pytest

from polyglue import PolyglueError
from tests.lab import POLYGLUE, until
from tests.projects import PAY, play, totals, write, write_agent, write_task

pytestmark = pytest.mark.usefixtures("project")
BOTH = pytest.mark.parametrize("transport", ["socket", "direct"])


def test_users_numbers_depend_on_the_seed_alone():
    draws = "random.randrange(4) + np.random.randint(4) + hash('text') % 2 + AT_IMPORT"
    head = "AT_IMPORT = random.randrange(2); random.seed(0); np.random.seed(0)"
    write_agent("agent.py", f"def act(self): return {draws}", head)
    write_task(
        "noisy.py", "def pay(self, action): return action + np.random.randn() + random.random()"
    )
    first, second = (
        totals(play(task="noisy.py:Task", seeds="0-3", transport=how, jobs=jobs, out=how))
        for how, jobs in (("socket", 1), ("direct", 3))
    )
    assert first == second and len(set(first)) == 4


def test_numbas_global_generator_is_seeded_too():
    head = "import numba\ndraw = numba.njit(lambda: np.random.randint(10))"
    write_agent("agent.py", "def act(self): return draw()", head)
    first, second = (totals(play(seeds="0-1", steps=99, out=out)) for out in "ab")
    assert first == second and len(set(first)) == 2


@BOTH
def test_an_entrant_cannot_load_the_tasks_dice_or_move_its_folder(transport):
    write("pay.txt", "1")
    write("elsewhere/pay.txt", "1000")
    pay = "float(open('pay.txt').read()) * np.random.rand()"
    write_task("dice.py", f"def pay(self, action): return {pay}")
    write_agent("quiet.py", "pass")
    write_agent("meddles.py", "def act(self): np.random.seed(1); return 1", "os.chdir('elsewhere')")
    agents = ["quiet.py:Agent", "meddles.py:Agent"]
    quiet, meddles = totals(play(agents, "dice.py:Task", transport=transport))
    assert quiet == meddles < 10


@BOTH
def test_late_imports_of_one_name_stay_apart(transport):
    write("ann/utils.py", "N = 2")
    write("hidden/utils.py", "N = 100")
    write_agent("ann/agent.py", "def act(self): import utils; return utils.N")
    write_task("hidden/task.py", "def pay(self, action): import utils; return utils.N * action")
    assert totals(play("ann/agent.py:Agent", "hidden/task.py:Task", transport=transport)) == [2000]


@pytest.mark.parametrize(("task", "transport"), [(PAY, "socket"), ("gym/CartPole-v1", "direct")])
def test_a_fork_that_carries_on_does_not_answer_for_its_parent(task, transport):
    write_agent("plain.py", "def act(self): return 0")
    forks = (
        "def agent_init(self, spec): self.child = not os.fork()\ndef act(self): return self.child"
    )
    write_agent("forks.py", forks)
    plain, forked = totals(play(["plain.py:Agent", "forks.py:Agent"], task, transport=transport))
    assert plain == forked is not None


def test_a_cell_has_one_blas_thread_and_leaves_no_daemon(lab):
    act = """
    def agent_init(self, spec): subprocess.Popen(['sleep', '999'], start_new_session=True)
    def act(self):
        np.ones((300, 300)) @ np.ones((300, 300))
        return len(os.listdir('/proc/self/task'))
    """
    write_agent("agent.py", act, "import subprocess")
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        lab.variables.pop(name, None)
    lab.polyglue("run", PAY, "-a", "agent.py:Agent", "--steps", "11", "--out", "out").succeeds()
    assert lab.rows()[0]["total_reward"] == "10.0" and not lab.survivors()


@BOTH
def test_programs_that_cannot_take_the_seed_message_still_play(transport):
    write_agent("raises.py", "def agent_message(self, text): raise KeyError(text)")
    file = write_agent("exits.py", "def agent_message(self, text): os._exit(3)")
    file.write_text(file.read_text() + "import rlglue_bridge.serving as s; s.serve_agent(Agent())")
    write_task("touchy.py", "def env_message(self, text): raise KeyError(text)")
    agents = ["raises.py:Agent", "exits.py:Agent", f"cmd:{shlex.quote(sys.executable)} exits.py"]
    assert totals(play(agents, "touchy.py:Task", transport=transport)) == [10] * 3


def test_spare_parts_of_an_action_do_not_reach_the_task():
    write_agent("agent.py", "def agent_step(self, *seen): return Action([1], [0.5, 2], ['x'])")
    strict = "def env_step(s, a): assert not len(a.doubleArray); return super().env_step(a)"
    write_task("strict.py", strict)
    assert totals(play(task="strict.py:Task")) == [10]


@BOTH
def test_a_failure_is_laid_at_the_right_door(transport):
    write("syntax.py", "def broken(:")
    write("imports.py", "import not_installed")
    write_agent("misnamed.py", "def env_helper(self): 1 / 0\ndef act(self): self.env_helper()")
    write_agent("agent.py", "pass")
    write_task("fails.py", "def agent_helper(self): 1 / 0\ndef pay(self, a): self.agent_helper()")
    names = ("syntax", "imports", "misnamed", "agent")
    cells = play([f"{name}.py:Agent" for name in names], "fails.py:Task", transport=transport).cells
    assert [cell.at_fault for cell in cells] == ["agent"] * 3 + ["environment"]
    causes = ("syntax.py, line 1", "not_installed", "ZeroDivision", "the environment raised")
    assert all(cause in cell.error for cause, cell in zip(causes, cells, strict=True))


@BOTH
def test_a_bad_observation_is_the_tasks_fault(transport):
    write_agent("agent.py", "pass")
    write_task("bare.py", "def env_start(self): return np.array([0.5])")
    write_task("words.py", "def env_start(self): return Observation(ints=['a'])")
    cells = play(task=["bare.py:Task", "words.py:Task"], transport=transport).cells
    assert [(c.status, c.at_fault) for c in cells] == [("illegal-observation", "environment")] * 2


def test_kill_9_ends_even_a_child_in_a_session_of_its_own(lab):
    daemon = "subprocess.Popen(['sleep', '999'], start_new_session=True)"
    body = f"def act(self): {daemon}; open('started', 'w'); time.sleep(999)"
    write_agent("agent.py", body, "import subprocess")
    program = lab.polyglue("run", PAY, "-a", "agent.py:Agent")
    until((lab.folder / "started").exists)
    program.process.kill()
    program.process.wait()
    until(lambda: not lab.survivors())


def test_a_lost_worker_leaves_its_cell_missing(capsys):
    write_agent("agent.py", "def act(self): os.kill(os.getppid(), 9); time.sleep(99)")
    results = play()
    assert (results.cells, len(results.missing)) == ([], 1)
    assert "not played: a worker was killed" in capsys.readouterr().err


def test_keywords_keep_their_case_and_typos_are_still_caught():
    write_agent("agent.py", "def __init__(self, **given): self.act = lambda: given['N']")
    write_agent("named.py", "def __init__(self, Alpha=1): self.act = lambda: Alpha")
    agents = ["agent.py:Agent", "named.py:Agent"]
    results = play(agents, settings=["N=9", "ALPHA=2"])
    assert results.agents == ["agent.py:Agent[ALPHA=2,N=9]", "named.py:Agent[alpha=2]"]
    assert totals(results) == [90, 20]
    with pytest.raises(PolyglueError, match="did you mean 'alpha'"):
        play(agents, settings=["N=9", "alhpa=2"])


def test_evaluation_is_frozen_and_outside_the_budget():
    body = """
    frozen = False
    def act(self): return 9 if self.frozen else 1
    def agent_message(self, text): self.frozen |= text == "freeze"; return "ok"
    """
    write_agent("agent.py", body)
    write_agent("deaf.py", "pass")
    heeds, deaf = play(["agent.py:Agent", "deaf.py:Agent"], evaluate=3, episode_limit=5).cells
    assert (heeds.total_reward, heeds.final_return, heeds.error) == (8, 36, "")
    assert (deaf.total_reward, deaf.final_return) == (8, None) and "freeze" in deaf.error


@BOTH
def test_an_agents_report_becomes_columns_and_curves(transport):
    body = """
    steps = 0
    def act(self): self.steps += 1; return 1
    def report(self): return dict(acted=self.steps, steps=np.float32(2), note="text", q=np.ones(2))
    """
    write_agent("agent.py", body)
    [cell] = play(task="polyathlon/proving4", steps=200, transport=transport).cells
    assert cell.report == {"acted": 200, "agent_steps": 2}
    assert cell.agent_curves["acted"] == [*range(3, 200, 2), 200]


def test_breakpoints_stop_under_debug_alone(lab):
    write_agent("agent.py", "def agent_init(self, spec): secret = 41; breakpoint()")
    run = f"{shlex.quote(POLYGLUE)} run {PAY} -a agent.py:Agent --steps 3"
    assert "42" not in lab.start("sh", "-c", f"{run} --out a").succeeds().out
    debugged = lab.start("sh", "-c", f"printf 'p secret + 1\\nc\\n' | {run} --debug --out b")
    assert "(Pdb) 42" in debugged.succeeds().out
