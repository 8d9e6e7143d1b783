"""Frames sent and answered by kernels, against the Python codec on the same sockets."""

import contextlib
import math
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from polyglue.agents.uniform import RandomAgent
from polyglue.experiments.config.loading import make_environment
from polyglue.experiments.config.targets import find_mdps
from polyglue.experiments.protocol import prove
from rlglue_bridge import Observation, PolyglueError, Range, Space, TaskSpec
from rlglue_bridge.compiled import frames
from rlglue_bridge.remote import RemoteAgent
from rlglue_bridge.serving import agent_handlers, answer_requests
from rlglue_bridge.wire.connection import Connection
from tests.lab import ENTRANTS, Wire, frame, string, value

BANDIT = "polyathlon/proving5"


class ThroughPython(RemoteAgent):
    """A subclass is never played by the compiled loop."""


class Counting(Connection):
    """Counts the frames that Python reads."""

    frames = 0

    def receive(self):
        self.frames += 1
        return super().receive()


def environment(name):
    return make_environment(find_mdps([name])[0])


def serve(connection, agent, is_compiled):
    receive = frames.answering_steps(agent, connection) if is_compiled else None
    try:
        answer_requests(connection, agent_handlers(agent), receive)
        connection.socket.close()
    except PolyglueError as fault:
        connection.stop(fault)


def relay(source, sink, piece):
    """Pass bytes on, `piece` at a time, and return them all."""
    heard = b""
    with contextlib.suppress(OSError):
        while data := source.recv(piece):
            heard += data
            sink.sendall(data)
    return heard


def conversation(mdp, is_compiled, pipelined=False, piece=4096):
    """The bytes that went each way, the returns, and how many frames each end read in Python."""
    ending = memoryview(bytearray(8)).cast("q") if pipelined else None
    (ours, near), (far, theirs) = socket.socketpair(), socket.socketpair()
    core, client = Counting(ours, "the agent", ending), Counting(theirs, "the core", ending)
    with near, far, ThreadPoolExecutor() as threads:
        heard = [threads.submit(relay, *ends, piece) for ends in ((near, far), (far, near))]
        threads.submit(serve, client, RandomAgent(), is_compiled)
        try:
            agent = (RemoteAgent if is_compiled else ThroughPython)(core)
            returns = prove(agent, environment(mdp), 60, episode_limit=25).episodes.returns
        finally:
            core.stop()
    return [each.result() for each in heard], returns.tolist(), max(core.frames, client.frames)


@pytest.mark.kernels
@pytest.mark.parametrize("mdp", [BANDIT, "khepera/discrete", "helicopter/train0"])
@pytest.mark.parametrize(("pipelined", "piece"), [(False, 4096), (True, 4096), (True, 3)])
def test_kernels_say_the_same_bytes_as_the_codec(mdp, pipelined, piece):
    *expected, in_python = conversation(mdp, is_compiled=False)
    *found, handed_back = conversation(mdp, True, pipelined, piece)
    assert found == expected and in_python > 60 and handed_back < 6
    assert [*conversation(mdp, False, pipelined, piece)[:2]] == expected


def scripted(wire, odd_reply, when):
    """An agent that answers its `when`th start or step with those bytes."""
    with wire.socket, contextlib.suppress(AssertionError, OSError):
        calls = 0
        while True:
            code, _ = wire.receive()
            calls += code in (5, 6)
            if code in (5, 6) and calls == when:
                wire.socket.sendall(odd_reply)
                if len(odd_reply) < 20:
                    return
            else:
                wire.send(code, {5: value([1]), 6: value([2]), 10: string(b"")}.get(code, b""))


def outcome(kind, odd_reply, when):
    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as threads:
        threads.submit(
            scripted, Wire(socket.create_connection(server.getsockname())), odd_reply, when
        )
        with server.accept()[0] as stream:
            try:
                agent = kind(Connection(stream, "the agent"))
                return prove(agent, environment("polyathlon/proving2"), 9).episodes.total_reward
            except PolyglueError as fault:
                return fault.status, str(fault)


@pytest.mark.kernels
@pytest.mark.parametrize("when", [3, 9])  # the last action of a budget is never used
@pytest.mark.parametrize(
    "reply",
    [
        b"",
        frame(6, value([1]))[:11],
        frame(5, value([1])),
        frame(6, value([1]) + b"x"),
        frame(6, value([1])[:-4]),
        frame(6, value([1], [0.5])),
        frame(6, value([1], [0.5] * 999)),
        frame(6, value(chars=b"four")),
        frame(6, value([6])),
        frame(6, value([-1])),
        frame(6, value([1])) + frame(6, value([3])),
        frame(35) + frame(35, string(b"unsuitable not for me")),
    ],
    ids=range(12),
)
def test_an_unusual_reply_has_the_outcome_that_it_has_in_python(reply, when):
    assert outcome(RemoteAgent, reply, when) == outcome(ThroughPython, reply, when)


@pytest.mark.kernels
@pytest.mark.parametrize(
    ("seen", "cause"),
    [([math.nan], "sent nan as observation 0"), ([1.0, 2.0], "has 0 ints and 2 doubles")],
)
def test_the_compiled_server_leaves_faults_to_python(seen, cause):
    ours, theirs = socket.socketpair()
    with ThreadPoolExecutor() as threads, ours:
        threads.submit(serve, Connection(theirs, "the core"), RandomAgent(), True)
        agent = RemoteAgent(Connection(ours, "the agent"))
        agent.agent_init(str(TaskSpec(Space(doubles=(Range(),)), Space(ints=(Range(-3, -3),)))))
        assert agent.agent_start(Observation([], [0.0])).intArray.tolist() == [-3]
        assert agent.agent_message("freeze") == "ok"
        with pytest.raises(PolyglueError, match=cause):
            agent.agent_step(0.0, Observation([], seen))


def test_frames_larger_than_the_sockets_buffers_and_signals_do_no_harm():
    from benchmarks.synthetic import Drift, DriftSettings

    def total(remote):
        return prove(remote, Drift(DriftSettings(inputs=100_000)), 20).episodes.total_reward

    def interrupt():
        while not done.wait(0.001):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

    (ours, theirs), done = socket.socketpair(), threading.Event()
    before = signal.signal(signal.SIGUSR1, lambda *_: None)
    with ThreadPoolExecutor() as threads:
        threads.submit(serve, Connection(theirs, "the core"), RandomAgent(), True)
        threads.submit(interrupt)
        try:
            found = total(RemoteAgent(core := Connection(ours, "the agent")))
        finally:
            done.set()
            core.stop()
    signal.signal(signal.SIGUSR1, before)
    assert found == total(RandomAgent())


FAULTY = """
import os, time
from rlglue_bridge import Action

class A:
    def __init__(self, call, fault):
        self.call, self.fault, self.ends = call, fault, 0
    def check(self, call):
        if call == self.call and self.ends == 3:
            time.sleep(999) if self.fault == "hangs" else os._exit(1)
    def agent_start(self, observation):
        self.check("agent_start")
        return Action([0])
    def agent_step(self, reward, observation):
        return Action([0])
    def agent_end(self, reward):
        self.ends += 1
        self.check("agent_end")
"""


def test_a_fault_is_blamed_on_the_right_one_of_two_calls_that_travel_together(lab):
    (lab.folder / "faulty.py").write_text(FAULTY)
    agents = [
        f"--agent={call}-{fault}=faulty.py:A[call={call},fault={fault}]"
        for call in ("agent_end", "agent_start")
        for fault in ("hangs", "dies")
    ]
    options = ("--steps", "30", "--timeout", "2", "--jobs", "4", "--out", "out")
    assert lab.polyglue("run", BANDIT, f"{ENTRANTS}:Counter", *agents, *options).code == 1
    assert len(lab.rows()) == 8
    for row in lab.rows():
        call, fault = row["agent"].split("-")
        assert call in row["error"] and row["status"] == (
            "timeout" if fault == "hangs" else "crashed"
        )
