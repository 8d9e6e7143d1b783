"""Classes and factories from a script, as agents and as tasks."""

import json

import pytest

import polyglue
from tests.projects import PAY, PRELUDE, TASK, play, write, write_agent

pytestmark = pytest.mark.usefixtures("project")

PLAYERS = """
import dataclasses, functools, gymnasium
import helper
TOP = {top}

@dataclasses.dataclass
class Agent(Base):
    bonus: int = 0
    def act(self): return np.random.randint(TOP) + helper.N + self.bonus * ("a" in {{"a", "b"}})

class Task(Pay):
    def pay(self, action): return super().pay(action) + random.random()

class Env(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(1), gymnasium.spaces.Discrete(10)
    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {{}}
    def step(self, action): return 0, float(action), self.np_random.random() < 0.3, False, {{}}
"""
RUN = """
if __name__ == "__main__":
    import json, polyglue
    gymnasium.register("Mine-v0", Env)
    tasks = [Task, Env, lambda: gymnasium.make("Mine-v0"), "gym/Mine-v0"]
    agents = {"class": Agent, "partial": functools.partial(Agent, bonus=2), "random": "random"}
    results = polyglue.run(tasks, agents, steps=50, seeds=sys.argv[1], jobs=2, out="out")
    print(json.dumps([results.mdps, results.totals.tolist()]))
"""


def test_objects_give_their_files_numbers_and_are_tied_to_their_code(lab):
    def run(seeds, top=3, blank_lines=0):
        write("script.py", "\n" * blank_lines + PRELUDE + TASK + PLAYERS.format(top=top) + RUN)
        return lab.python("script.py", seeds)

    write("agents/__init__.py")
    write("helper.py", "N = 1")
    run("0").succeeds()
    resumed = run("0-1", blank_lines=5).succeeds()
    assert "running 12 cells" in resumed.err
    mdps, totals = json.loads(resumed.out)
    assert mdps == ["Task", "Env", "lambda", "gym/Mine-v0"]
    files = {"Task": "script.py:Task", "Env": "script.py:Env"}
    same = play("script.py:Agent", files, steps=50, seeds="0-1", out="files")
    assert same.totals[0].tolist() == totals[0][:2] != totals[1][:2]
    assert [same.curve_unit(mdp) for mdp in files] == ["reward per step", "return per episode"]
    assert run("2", top=4).says("class has code changed")
    write("helper.py", "N = 2")
    assert run("2").says("helper.py changed")


def test_an_imported_class_is_its_file(monkeypatch):
    write_agent("importable_agent.py", "pass")
    monkeypatch.syspath_prepend(".")
    from importable_agent import Agent

    from polyglue.agents.uniform import RandomAgent

    results = play([Agent, RandomAgent])
    assert results.agents == ["Agent", "random"]
    assert list(results.agent_definitions["Agent"]["sources"]) == ["importable_agent.py"]


class Instance:
    def agent_step(self): ...


@pytest.mark.parametrize(
    ("task", "agent", "cause"),
    [
        (PAY, 42, "must be a name"),
        (None, "random", "needs an MDP"),
        (PAY, Instance(), "give the class"),
        (PAY, [lambda: 1, lambda: 2], "two different agents"),
        (PAY, (lambda held: lambda: held)(x for x in ()), "cannot be sent"),
        (Instance, "random", "no env_init"),
    ],
)
def test_bad_players_raise_our_error(task, agent, cause):
    with pytest.raises(polyglue.PolyglueError, match=cause):
        play(agent, task)
