"""What every bundled agent owes: the same numbers on any transport, saving, and freezing."""

import copy
import json
import math
import zipfile

import pytest

from polyglue.experiments.config.loading import construct, make_environment
from polyglue.experiments.config.targets import find_mdps
from polyglue.experiments.monitor import rules_of
from polyglue.experiments.protocol import prove
from polyglue.experiments.registry import AGENTS, bundled_class
from rlglue_bridge import Observation, PolyglueError
from rlglue_bridge.adapters import adopt_agent
from rlglue_bridge.errors import IllegalObservation
from rlglue_bridge.glue import Glue
from rlglue_bridge.remote import RemoteAgent
from rlglue_bridge.wire.connection import Connection
from tests.lab import Wire

HOMES = dict.fromkeys(AGENTS, "polyathlon/proving2") | {
    "neuro": "helicopter/train0",
    "hover-baseline": "helicopter/train0",
    "som-double": "khepera/continuous",
    "khepera-rule": "khepera/discrete",
    "sac": "khepera/continuous",
}
SMALL = {"width": 64, "batch": 8, "capacity": 2000, "warm_up": 200}
SETTINGS = {"poly": {"points": 5000}, "sac": SMALL, "dqn": SMALL}
EACH = pytest.mark.parametrize("name", AGENTS)


def environment_for(name):
    return make_environment(find_mdps([HOMES[name]])[0])


def trained(name, steps=7000):
    """A core in the middle of an episode."""
    agent, environment = (
        construct(bundled_class(name), SETTINGS.get(name, {})),
        environment_for(name),
    )
    prove(agent, environment, steps)
    glue = Glue(agent, environment)
    glue.RL_episode(3)
    return glue


def actions(glue, steps=7000):
    taken = []
    for _ in range(steps):
        transition, action = glue.RL_step()
        taken.append([*action.intArray, *action.doubleArray])
        if transition.terminal:
            glue.RL_start()
    return taken


@EACH
def test_it_goes_on_in_a_new_process_exactly_as_it_would_have(lab, name):
    glue = trained(name)
    assert glue.RL_agent_message(f"save {lab.folder}/saved agent.npz") == "ok"
    server = lab.reserve_port()
    server.listen()
    process = lab.polyglue("agent", name, "--load", "saved agent.npz")
    wire = Wire(server.accept()[0])
    wire.receive()
    twin = copy.deepcopy(glue)
    twin.agent = RemoteAgent(Connection(wire.socket, "the agent"))
    twin.agent.agent_init(twin.environment.task_spec)
    assert actions(twin) == actions(glue)
    twin.agent.connection.stop()
    process.succeeds()


@pytest.mark.parametrize("home", dict.fromkeys(HOMES.values()))
def test_they_give_the_same_numbers_on_both_transports(lab, home):
    names = [name for name in AGENTS if HOMES[name] == home]
    settings = {key: value for name in names for key, value in SETTINGS.get(name, {}).items()}
    what = ["run", home, "--steps", "8000", "--jobs", "1", *(f"--agent={name}" for name in names)]
    what += [f"--set={key}={value}" for key, value in settings.items()]
    for transport in ("direct", "socket"):
        lab.polyglue(*what, "--transport", transport, "--out", transport).succeeds()
    assert lab.numbers("socket") == lab.numbers("direct")
    assert [row["status"] for row in lab.rows("socket")] == ["ok"] * len(names)


@pytest.mark.parametrize("name", [name for name in AGENTS if name != "random"])
def test_frozen_it_learns_nothing_from_rewards(name):
    glue = trained(name)
    glue.agent.freeze()
    twin = copy.deepcopy(glue)
    twin.agent = adopt_agent(Misled(twin.agent))
    for each in (glue, twin):
        each.RL_start()
    assert actions(twin, 2000) == actions(glue, 2000)


class Misled:
    def __init__(self, agent):
        self.agent_start = agent.agent_start
        self.agent_step = lambda reward, seen: agent.agent_step(5 - 3 * reward, seen)
        self.agent_end = lambda reward: agent.agent_end(5 - 3 * reward)


@EACH
@pytest.mark.kernels
def test_it_refuses_what_is_not_finite_and_survives_the_extreme(name):
    glue = trained(name, 100)
    agent, seen = glue.agent, glue.environment.env_start()
    with pytest.raises(IllegalObservation, match="reward nan"):
        agent.agent_step(math.nan, seen)
    with pytest.raises(IllegalObservation, match="inf as observation"):
        agent.agent_start(Observation(seen.intArray, seen.doubleArray + math.inf))
    rules = rules_of(glue.environment.task_spec)
    for size in (1e6, -1e30, 1e300, -1e308, 0.0):
        rules.check(agent.agent_step(0.0, Observation(seen.intArray, seen.doubleArray + size)))


def test_a_seed_decides_a_loaded_agents_run_whenever_it_comes(tmp_path):
    original = trained("random", 10)
    original.agent.save(path := tmp_path / "agent.npz")
    spec, seen = original.environment.task_spec, original.environment.env_start()

    def run(*calls):
        agent = type(original.agent)()
        for call in calls:
            agent.agent_init(spec) if call == "init" else agent.agent_message(call)
        return [agent.agent_start(seen).intArray[0] for _ in range(30)]

    load = f"load {path}"
    going_on = [original.agent.agent_start(seen).intArray[0] for _ in range(30)]
    assert run(load, "init") == run("init", load) == going_on
    for order in ("{} load init", "load {} init", "init load {}", "{} init load"):
        calls = [
            [{"load": load, "{}": f"seed {n}"}.get(w, w) for w in order.split()] for n in (1, 1, 2)
        ]
        first, again, other = (run(*each) for each in calls)
        assert going_on != first == again != other
    assert run("seed 1", load, "init") == run(load, "seed 1", "init")


def test_saving_and_freezing_from_the_command_line(lab):
    what = ("run", "polyathlon/proving6", "--agent", "sarsa", "--transport", "direct")
    lab.polyglue(*what, "--steps", "6e4", "--save", "car.npz", "--out", "learn").succeeds()
    test = ("--steps", "3000", "--load", "car.npz", "--frozen")
    lab.polyglue(*what, *test, "--out", "out").succeeds()
    assert lab.rows()[0]["agent"] == "sarsa[frozen=true,load=car.npz]"
    assert int(lab.rows()[0]["episodes"]) >= 10
    lab.polyglue("run", "khepera/discrete", "-a", "sarsa", *test).fails("was trained on")


def test_bad_files_are_refused_and_lose_nothing(tmp_path):
    agent, path = trained("som", 100).agent, tmp_path / "agent.npz"
    (notes := tmp_path / "notes.txt").write_text("mine")
    assert "left alone" in agent.agent_message(f"save {notes}") and notes.read_text() == "mine"
    assert "not a saved agent" in agent.agent_message(f"load {notes}")
    agent.save(path)
    with pytest.raises(PolyglueError, match="holds a saved Som"):
        construct(bundled_class("random"), {}).load(path)
    with zipfile.ZipFile(path) as archive:
        header = json.loads(archive.read("polyglue-agent.json"))
    state = agent.state
    for change, cause in (({"format_version": 9}, "format version 9"), ({}, "damaged")):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("polyglue-agent.json", json.dumps(header | change))
        assert cause in agent.agent_message(f"load {path}")
        assert agent.state is state
