"""Each way in which the original programs fail in silence, with real processes."""

import signal
import socket
import struct

import pytest

from tests.lab import ENTRANTS, Wire, frame, string, until, value

LONG = ("experiment", "--steps", "2e9", "--out", "out")


def four_programs(lab, agent="Steady", core=()):
    """A run in the middle of an episode that never ends."""
    return {
        "core": lab.core(*core),
        "agent": lab.polyglue("agent", f"{ENTRANTS}:{agent}"),
        "environment": lab.polyglue("env", f"{ENTRANTS}:Counter", "--set", "length=1e12"),
        "experiment": lab.polyglue(*LONG),
    }


@pytest.mark.parametrize("victim", ["agent", "environment", "experiment", "core"])
def test_a_death_in_mid_episode_is_named_by_all_the_others(lab, victim):
    programs = four_programs(lab, "Announcer")
    until(lambda: "stepping" in programs["agent"].out)
    programs.pop(victim).process.kill()
    for program in programs.values():
        program.fails(f"the {victim}", "closed its connection")


def test_an_experiment_that_fails_between_calls_is_no_success(lab):
    core, agent = lab.core(), lab.polyglue("agent", f"{ENTRANTS}:Steady")
    environment = lab.polyglue("env", f"{ENTRANTS}:Counter")
    assert lab.python("-c", "from rlglue.RLGlue import *; RL_init(); 1 / 0").code == 1
    for program in (core, agent, environment):
        program.fails("the experiment closed")


def test_an_experiment_that_forgets_to_clean_up_ends_well(lab):
    programs = [lab.core(), lab.polyglue("agent", f"{ENTRANTS}:Steady")]
    programs += [lab.polyglue("env", f"{ENTRANTS}:Counter")]
    for program in (lab.python("-c", "from rlglue.RLGlue import *; RL_init()"), *programs):
        program.succeeds()


def test_ctrl_c_at_the_core_stops_everyone(lab):
    programs = four_programs(lab, "Announcer")
    until(lambda: "stepping" in programs["agent"].out)
    programs["core"].process.send_signal(signal.SIGINT)
    for program in programs.values():
        program.fails("interrupted")
    assert lab.rows()[0]["status"] == "crashed"


def test_an_agents_exception_shows_its_own_traceback(lab):
    programs = four_programs(lab, "Faulty")
    agent = programs.pop("agent")
    assert agent.code == 1
    assert "entrants.py" in agent.err.partition("Traceback")[2].splitlines()[1]
    assert agent.err.endswith("ZeroDivisionError: division by zero\n")
    for program in programs.values():
        program.fails("the agent", "ZeroDivisionError")


def test_a_hung_agent_is_announced_and_can_be_given_up_on(lab):
    core = lab.core("--timeout", "4")
    agent, environment = lab.client(2), lab.client(3)
    lab.client(1).send(33, string(b"hello"))
    core.says(f"polyglue: waiting for the agent .* port {lab.variables['RLGLUE_PORT']}")
    core.fails("gave up", "the agent to answer agent_message")
    assert (agent.receive()[0], agent.receive()[0], environment.receive()[0]) == (10, 35, 35)


def test_a_death_during_a_message_gives_no_stale_reply(lab):
    core = lab.core()
    experiment, agent, environment = lab.client(1), lab.client(2), lab.client(3)
    experiment.send(34, string(b"hello"))
    environment.receive()
    environment.socket.close()
    assert experiment.receive() == agent.receive() == (35, b"")
    core.fails("the environment closed its connection during env_message")


def test_a_death_while_the_experiment_is_idle_is_noticed(lab):
    core = lab.core()
    experiment, agent, environment = lab.client(1), lab.client(2), lab.client(3)
    experiment.call(25)
    agent.socket.close()
    assert environment.receive() == (35, b"")
    core.fails("the agent closed")


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (frame(99), "the unknown code 99"),
        (frame(13, value()), "answered env_start with env_step"),
        (frame(12, struct.pack(">iii", 0, 2**30, 0)), "4,000,000"),
        (frame(12, value([1])[:-1]), "malformed env_start"),
        (struct.pack(">ii", 12, 2**31 - 1), "the limit is"),
    ],
)
def test_a_misbehaving_peer_is_named(lab, reply, cause):
    core = lab.core()
    experiment, agent, environment = lab.client(1), lab.client(2), lab.client(3)
    experiment.send(21)
    environment.receive()
    environment.socket.sendall(reply)
    assert agent.receive() == experiment.receive() == (35, b"")
    core.fails("the environment", cause)


def test_an_unknown_request_is_named(lab):
    core = lab.core()
    agent, _ = lab.client(2), lab.client(3)
    lab.client(1).send(28)
    assert agent.receive() == (35, b"")
    core.fails("the experiment sent the unknown code 28")


def test_a_client_names_a_core_that_talks_nonsense(lab):
    server = lab.reserve_port()
    server.listen()
    agent = lab.polyglue("agent", f"{ENTRANTS}:Steady")
    with (wire := Wire(server.accept()[0])).socket:
        wire.send(6, b"short")
        agent.fails("the core on 127.0.0.1 port", "malformed agent_step")


def test_a_port_in_use(lab):
    lab.reserve_port().listen()
    lab.polyglue("core").fails(f"port {lab.variables['RLGLUE_PORT']}", "in use")


@pytest.mark.parametrize(
    "role", [("agent", f"{ENTRANTS}:Steady"), ("env", f"{ENTRANTS}:Counter"), ("experiment",)]
)
def test_a_client_says_that_it_waits_for_the_core(lab, role):
    lab.reserve_port()
    client = lab.polyglue(*role, "--wait", "1.5")
    client.says(f"polyglue: waiting for the core on 127.0.0.1 port {lab.variables['RLGLUE_PORT']}")
    client.fails("gave up")


def test_everyone_says_that_a_client_is_missing(lab):
    core = lab.core()
    port = f"port {lab.variables['RLGLUE_PORT']}"
    agent, experiment = lab.polyglue("agent", f"{ENTRANTS}:Steady"), lab.polyglue(*LONG)
    core.says(f"waiting for the environment on 127.0.0.1 {port}")
    agent.says(f"waiting for the experiment .* {port}")
    experiment.says(f"waiting for an agent and an environment .* {port}")
    core.process.terminate()
    for program in (core, agent, experiment):
        program.fails("interrupted")


def test_strangers_disturb_nothing(lab):
    core = lab.core()
    first = lab.client(2)
    idle = [lab.client() for _ in range(70)]
    idle[-1].socket.sendall(b"\0\0")
    lab.client().socket.close()  # a port probe
    lab.client().socket.sendall(b"GET / HTTP/1.1\r\n\r\n")
    lab.polyglue("agent", f"{ENTRANTS}:Steady").fails("no place for another agent")
    lab.client(3).socket.close()  # an environment that leaves frees its place
    core.says("the environment left")
    environment, experiment = lab.client(3), lab.client(1)
    experiment.send(33, string(b"who?"))
    first.answer(10, string(b"first"))
    assert experiment.receive() == (33, string(b"first"))
    experiment.socket.shutdown(socket.SHUT_RDWR)
    assert environment.receive() == (35, b"")
    core.succeeds()


@pytest.mark.parametrize("poison", ["observation", "reward"])
def test_a_bundled_agent_refuses_what_is_not_finite(lab, poison):
    core = lab.core()
    programs = [
        lab.polyglue("agent", "random"),
        lab.polyglue("env", f"{ENTRANTS}:Counter", "--set", f"poison={poison}"),
        lab.polyglue(*LONG),
    ]
    for program in (core, *programs):
        program.fails(poison, "finite")


def test_a_bad_port_is_named(lab):
    lab.variables["RLGLUE_PORT"] = "http"
    lab.polyglue("core").fails("RLGLUE_PORT", "'http'")
