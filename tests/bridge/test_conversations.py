"""Conversations of the original programs, and one of our own, against our core and clients."""

import json
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from rlglue_bridge.remote import RemoteCore
from rlglue_bridge.serving import serve_agent, serve_environment
from rlglue_bridge.wire import codec
from rlglue_bridge.wire.codes import Code
from rlglue_bridge.wire.connection import Address
from tests.lab import DATA, PATIENCE, Wire, string, value

RECORDINGS = [
    *(f"c-{name}" for name in "basic empty episode init-cleanup message mixed".split()),
    *(f"java-{name}" for name in "basic empty episode message split-calls".split()),
    "envshell-polyathlon",
    "envshell-trainer",
]


def recording(name):
    """(link, sender, code, payload) for each frame up to the first terminate on its link."""
    frames, ended = [], set()
    for line in (DATA / "rlglue" / f"{name}.jsonl").read_text().splitlines():
        entry = json.loads(line)
        if "hex" in entry and entry["link"] not in ended:
            frames.append(
                (entry["link"], entry["from"], entry["code"], bytes.fromhex(entry["hex"])[8:])
            )
            ended |= {entry["link"]} if entry["code"] == 35 else set()
    return frames


def play_clients(lab, frames):
    core = lab.core()
    wires = {link: lab.client() for link in ("experiment", "agent", "environment")}
    for link, sender, code, payload in sorted(frames, key=lambda frame: frame[2] > 3):
        if code == 35:
            wires["experiment"].socket.close()
        if sender == "client":
            wires[link].send(code, payload)
            continue
        heard, reply = wires[link].receive()
        if code == 22 and payload[3] == 1:  # the original's action after an ending is undefined
            end = codec.value_end(payload, 12)
            reply, payload = reply[:end], payload[:end]
        assert (heard, reply) == (code, payload)
    core.succeeds()


@pytest.mark.parametrize("name", RECORDINGS)
def test_our_core_says_what_the_original_said(lab, name):
    play_clients(lab, recording(name))


def pack(item):
    if isinstance(item, tuple):
        return b"".join(map(pack, item))
    if isinstance(item, str):
        return codec.pack_string(item)
    if isinstance(item, int | float):
        return struct.pack(">d" if isinstance(item, float) else ">i", item)
    if item is None:
        return b""
    return codec.joined(
        (codec.pack_transition if hasattr(item, "terminal") else codec.pack_value)(item)
    )


class Scripted:
    """Gives the recorded replies as objects, and checks the arguments that it is handed."""

    def __init__(self, frames):
        self._frames = iter(frames)

    def __getattr__(self, name):
        def answer(*arguments):
            (*_, code, request), (*_, reply) = next(self._frames), next(self._frames)
            assert (Code[name], pack(arguments)) == (code, request)
            if code in (5, 6, 12):
                return codec.read_value(reply)
            return (codec.read_transition if code == 13 else codec.read_string)(reply or bytes(4))

        return answer


def experiment(frames, address):
    with RemoteCore(address) as core:
        for (*_, code, request), (*_, reply) in zip(frames[::2], frames[1::2], strict=True):
            arguments = []
            if code in (39, 40):
                arguments, request = list(struct.unpack(">d", request[:8])), request[8:]
            if code in (37, 38, 39):
                arguments.append(codec.read_value(request))
            elif request:
                read = codec.read_string if code != 27 else lambda data: int.from_bytes(data)
                arguments.append(read(request))
            assert pack(getattr(core, Code(code).name)(*arguments)) == reply


@pytest.mark.parametrize("link", ["experiment", "agent", "environment"])
@pytest.mark.parametrize("name", RECORDINGS)
def test_our_clients_say_what_the_originals_said(name, link):
    frames = [frame for frame in recording(name) if frame[0] == link]
    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as threads:
        server.settimeout(PATIENCE)
        address = Address(*server.getsockname())
        if link == "experiment":
            client = threads.submit(experiment, frames[1:], address)
        else:
            serve = serve_agent if link == "agent" else serve_environment
            client = threads.submit(serve, Scripted(frames[1:]), address)
        with (wire := Wire(server.accept()[0])).socket:
            for _, sender, code, payload in frames:
                if sender == "core":
                    wire.send(code, payload)
                else:
                    assert wire.receive() == (code, payload)
        client.result()


def test_a_conversation_by_hand(lab):
    core = lab.core()
    experiment = lab.client(1)
    experiment.send(20)  # before the other two have connected
    agent, environment = lab.client(2), lab.client(3)
    environment.answer(11, string(b"not \xff UTF-8"))
    assert agent.answer(4) == string(b"not \xff UTF-8") == experiment.receive()[1]

    experiment.send(27, struct.pack(">i", 2))
    environment.answer(12, value([1]))
    assert agent.answer(5, value(doubles=[0.5])) == value([1])
    outcome = struct.pack(">id", 0, 2.5) + value(chars=b"\0z")
    assert environment.answer(13, outcome) == value(doubles=[0.5])
    assert agent.answer(6, value([9])) == outcome[4:]
    assert experiment.receive() == (27, bytes(4))  # cut off, with no agent_end
    assert (experiment.call(25), experiment.call(26)) == (b"\0\0\0\2", bytes(4))

    experiment.send(22)  # the episode is still live
    outcome = struct.pack(">id", 1, -1) + value()
    assert environment.answer(13, outcome) == value([9])
    assert agent.answer(7) == struct.pack(">d", -1)
    assert experiment.receive() == (22, outcome + value([9]))
    assert (experiment.call(24), experiment.call(25)) == (struct.pack(">d", 1.5), b"\0\0\0\2")

    assert experiment.call(35) == b""
    assert agent.receive() == environment.receive() == (35, b"")
    core.succeeds()


def test_a_million_doubles_pass_through(lab):
    core = lab.core()
    numbers = np.random.default_rng(0).random(1_000_000)
    environment = lab.client(3)
    lab.client(2)
    address = Address(port=int(lab.variables["RLGLUE_PORT"]))
    with RemoteCore(address) as experiment, ThreadPoolExecutor() as threads:
        threads.submit(environment.answer, 12, value(doubles=numbers))
        assert np.array_equal(experiment.RL_env_start().doubleArray, numbers)
    core.succeeds()
