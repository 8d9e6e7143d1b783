"""Programs in the style of the classic Python codec."""

import copy

import pytest
from rlglue import types
from rlglue.network import Network
from rlglue.utils.TaskSpecVRLGLUE3 import TaskSpecParser

from rlglue_bridge import Value

AGENT = """
import copy
from rlglue.agent.Agent import Agent
from rlglue.agent import AgentLoader
from rlglue.types import Action, Observation
from rlglue.utils import TaskSpecVRLGLUE3

class walker(Agent):
    def agent_init(self, spec):
        self.action = Action(numInts=1)
        self.action.intArray[0] = TaskSpecVRLGLUE3.TaskSpecParser(spec).getIntActions()[0][1]
    def agent_start(self, observation):
        assert isinstance(observation, Observation)
        self.last = copy.deepcopy(observation)
        return self.action
    def agent_step(self, reward, observation):
        assert not observation.sameAs(self.last)
        return self.agent_start(observation)
    def agent_message(self, message):
        return type(self.last.intArray).__name__ if message.startswith("arrays") else None

if __name__ == "__main__":
    AgentLoader.loadAgent(walker())
"""
ENVIRONMENT = """
from rlglue.environment.Environment import Environment
from rlglue.types import Observation, Reward_observation_terminal

class ladder(Environment):
    def env_init(self):
        return ("VERSION RL-Glue-3.0 PROBLEMTYPE episodic DISCOUNTFACTOR 1 OBSERVATIONS INTS (0 6)"
                " CHARCOUNT 1 ACTIONS INTS (0 2) REWARDS (0 1) EXTRA")
    def env_start(self):
        self.seen = Observation()
        self.seen.intArray.append(0)
        self.seen.charArray = "x"
        return self.seen
    def env_step(self, action):
        self.seen.intArray[0] += action.intArray[0]
        step = Reward_observation_terminal()
        step.r, step.o, step.terminal = 1, self.seen, int(self.seen.intArray[0] == 6)
        return step
"""
EXPERIMENT = """
import rlglue.RLGlue as RLGlue
RLGlue.RL_init()
first, second = RLGlue.RL_start(), RLGlue.RL_step()
print(first.o.charArray, first.a.intArray[0], second.r, second.o.intArray[0], second.terminal)
print(RLGlue.RL_episode(0), RLGlue.RL_return(), RLGlue.RL_num_steps(), RLGlue.RL_num_episodes())
print(RLGlue.RL_agent_message("arrays"), repr(RLGlue.RL_env_message(None)))
RLGlue.RL_cleanup()
"""


@pytest.fixture
def scripts(lab):
    for name, text in (("walker", AGENT), ("ladder", ENVIRONMENT), ("trial", EXPERIMENT)):
        (lab.folder / f"{name}.py").write_text(text)


@pytest.mark.parametrize(("arrays", "kind"), [("", "ndarray"), ("list", "list")])
def test_they_run_as_scripts(lab, scripts, arrays, kind):
    lab.variables["RLGLUE_ARRAYS"] = arrays
    programs = [
        lab.core(),
        lab.python("walker.py"),
        lab.python("-m", "rlglue.environment.EnvironmentLoaderScript", "ladder"),
        lab.python("trial.py"),
    ]
    for program in programs:
        program.succeeds()
    assert programs[-1].out == f"['x'] 2 1.0 2 0\n1 3.0 3 1\n{kind} ''\n"


@pytest.mark.parametrize("transport", ["socket", "direct"])
def test_they_run_by_class_name(lab, scripts, transport):
    what = ("ladder.py:ladder", "--agent", "walker:walker", "--transport", transport)
    lab.polyglue("run", *what, "--steps", "10", "--out", "out").succeeds()
    assert (lab.rows()[0]["episodes"], lab.rows()[0]["total_reward"]) == ("3", "9.0")


def test_a_script_ends_with_one_line_when_the_core_goes(lab, scripts):
    server = lab.reserve_port()
    server.listen()
    programs = [lab.python("trial.py"), lab.python("walker.py")]
    for _ in programs:
        server.accept()[0].close()
    for program in programs:
        program.fails("the core", "closed its connection")


def test_the_types():
    action = types.Action(1, 2, 1)
    assert vars(action) == {"intArray": [0], "doubleArray": [0.0, 0.0], "charArray": [""]}
    twin = types.Observation.fromAbstractType(action)
    assert twin.sameAs(copy.deepcopy(action)) and not isinstance(twin, types.Action)
    twin.intArray[0] = 5
    assert not twin.sameAs(action)
    assert types.Reward_observation_action_terminal().a.sameAs(Value())
    assert (Network.kRLNumSteps, Network.kEnvStep, Network.kRLTerm) == (25, 13, 35)


def test_the_parsers_getters():
    parser = TaskSpecParser(
        "VERSION RL-Glue-3.0 PROBLEMTYPE episodic DISCOUNTFACTOR 1 OBSERVATIONS  DOUBLES (2 0 1.)"
        " (NEGINF UNSPEC) ACTIONS INTS (0 3) REWARDS (-1 0.5) EXTRA a   b"
    )
    assert repr(parser.getDoubleObservations()) == "[[0, 1.0], [0, 1.0], ['NEGINF', 'UNSPEC']]"
    assert parser.getActions() == "INTS (0 3) DOUBLES (0 0 0) CHARCOUNT 0"
    assert (parser.getReward(), parser.getRewardRange()) == ("(-1 0.5)", [[-1, 0.5]])
    assert (parser.getExtra(), parser.getIntObservations()) == ("a b", [])
    custom = TaskSpecParser("VERSION Mine-1 anything")
    assert (custom.valid, custom.getVersion(), custom.getExtra()) == (False, "Mine-1", "")


def for_rlglue_py3(lab):
    """The same programs, as they are written for a codec that hands over bytes."""
    agent = AGENT.replace("(spec)", "(spec.decode())").replace('h("arrays")', 'h(b"arrays")')
    agent = agent.replace(
        "assert isinstance(observation, Observation)", "observation.charArray[0].decode()"
    )
    environment = ENVIRONMENT.replace('EXTRA")', 'EXTRAS").encode()')
    environment += "    def env_message(self, message): return message.decode().encode()\n"
    experiment = EXPERIMENT.replace("RL_init()", "RL_init().decode()")
    for name, text in (("walker", agent), ("ladder", environment), ("trial", experiment)):
        (lab.folder / f"{name}.py").write_text(text)
    lab.variables["RLGLUE_STRINGS"] = "bytes"


def test_programs_that_expect_bytes_run_as_scripts(lab):
    for_rlglue_py3(lab)
    programs = [
        lab.core(),
        lab.python("walker.py"),
        lab.python("-m", "rlglue.environment.EnvironmentLoaderScript", "ladder"),
        lab.python("trial.py"),
    ]
    for program in programs:
        program.succeeds()
    assert programs[-1].out == "[b'x'] 2 1.0 2 0\n1 3.0 3 1\nb'ndarray' b''\n"


@pytest.mark.parametrize("transport", ["socket", "direct"])
def test_programs_that_expect_bytes_play_beside_bundled_ones(lab, transport):
    for_rlglue_py3(lab)
    agents = ("--agent", "walker.py:walker", "--transport", transport, "--steps", "10")
    lab.polyglue("run", "ladder.py:ladder", *agents, "--out", "out").succeeds()
    assert lab.rows()[0]["total_reward"] == "9.0"
    lab.polyglue("run", "khepera/discrete", "--agent", "random", *agents[2:]).succeeds()
