"""Socket stepping beside its limit: a bare Python echo loop that moves the same bytes.

A step needs one round trip when the core hosts the environment, and two with four processes, so
the best possible ratios are 1 and 0.5. The loops alternate, and the medians are compared.
A bundled agent can pass 1: `run` keeps it on its core's processor, and the echo loop is left free.
"""

import contextlib
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks.table import Row, show
from polyglue import run
from rlglue_bridge.remote import RemoteCore
from rlglue_bridge.wire.connection import Address

_TRIVIAL = (sys.executable, "-m", "benchmarks.trivial")
_AGENT = "benchmarks.trivial:TrivialAgent"


def echo_seconds(doubles: int, trips: int) -> float:
    request = bytes(28 + 8 * doubles)  # an agent_step frame
    with socket.create_server(("127.0.0.1", 0)) as server:
        arguments = (str(server.getsockname()[1]), str(len(request)))
        with subprocess.Popen((*_TRIVIAL, "echo", *arguments)), server.accept()[0] as peer:
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            start = time.perf_counter()
            for _ in range(trips):
                peer.sendall(request)
                peer.recv(24)
            return (time.perf_counter() - start) / trips


def hosted_seconds(mdp: str, agent: str, steps: int) -> float:
    with tempfile.TemporaryDirectory() as out:
        (cell,) = run(mdp, agent, steps=steps, out=out, quiet=True).cells
    return cell.seconds / steps


@contextlib.contextmanager
def four_programs(doubles: int) -> Iterator[tuple[RemoteCore, list[int]]]:
    """The experiment's connection, and the process ids of the other three."""
    command = (
        sys.executable,
        "-c",
        "from polyglue.experiments.cli import main; main()",
        "core",
        "--port=0",
    )
    with contextlib.ExitStack() as stack:
        core = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        assert core.stderr
        port = core.stderr.readline().split()[-1]
        variables = {**os.environ, "RLGLUE_HOST": "127.0.0.1", "RLGLUE_PORT": port}
        programs = [core]
        for role in (("agent",), ("environment", str(doubles))):
            client = subprocess.Popen((*_TRIVIAL, *role), env=variables, text=True)
            programs.append(stack.enter_context(client))
        connection = stack.enter_context(RemoteCore(Address(port=int(port))))
        connection.RL_init()
        yield connection, [program.pid for program in programs]


def four_seconds(doubles: int, steps: int) -> float:
    with four_programs(doubles) as (core, _):
        start = time.perf_counter()
        core.RL_episode(steps)
        return (time.perf_counter() - start) / steps


def measure(quick: bool) -> Iterator[Row]:
    steps = 30_000 if quick else 60_000
    hosted = partial(hosted_seconds, "benchmarks.trivial:TrivialEnvironment", _AGENT)
    polyathlon = partial(hosted_seconds, "polyathlon/proving4")
    cases: list[tuple[str, int, int, Callable[[int], float]]] = [
        ("environment in the core, trivial agent and environment", 6, steps, hosted),
        (
            "environment in the core, trivial agent on proving4",
            6,
            steps,
            partial(polyathlon, _AGENT),
        ),
        (
            "environment in the core, `random` on proving4",
            6,
            3 * steps,
            partial(polyathlon, "random"),
        ),
        ("four processes", 6, steps, partial(four_seconds, 6)),
        ("four processes, 100,000 doubles", 100_000, 1000, partial(four_seconds, 100_000)),
        ("four processes, 1,000,000 doubles", 1_000_000, 100, partial(four_seconds, 1_000_000)),
    ]
    for name, doubles, count, ours in cases:
        pairs = [(ours(count), echo_seconds(doubles, count)) for _ in range(1 if quick else 3)]
        step, trip = (1e6 * statistics.median(times) for times in zip(*pairs, strict=True))
        yield Row(f"socket step: {name}", step, "echo round trip", trip, "µs")


if __name__ == "__main__":
    show(measure(quick="--quick" in sys.argv))
