"""Socket stepping beside its limit: a compiled echo on the same kind of socket and processor.

Under `run` the limit is one round trip plus the same cell's direct step. Four programs need two
round trips. Ours and the limit alternate, and the medians are compared.
"""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks.speed.echo import echo_seconds
from benchmarks.speed.table import Row
from benchmarks.speed.timing import POLYGLUE
from polyglue import run
from rlglue_bridge.remote import RemoteCore
from rlglue_bridge.wire.connection import Address

_TRIVIAL = (sys.executable, "-m", "benchmarks.speed.trivial")
_AGENT = "benchmarks.speed.trivial:TrivialAgent"


def hosted_seconds(mdp: str, agent: str, steps: int, transport: str = "socket") -> float:
    """A step's share of a cell's time under `run`."""
    with tempfile.TemporaryDirectory() as out:
        (cell,) = run(mdp, agent, steps=steps, transport=transport, out=out, quiet=True).cells
    return cell.seconds / steps


@contextlib.contextmanager
def four_programs(doubles: int) -> Iterator[tuple[RemoteCore, list[int]]]:
    """The experiment's connection, and the process ids of the other three."""
    command = (POLYGLUE, "core", "--port=0")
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
    """The time of a step with four programs."""
    with four_programs(doubles) as (core, _):
        start = time.perf_counter()
        core.RL_episode(steps)
        return (time.perf_counter() - start) / steps


def _row(case: str, peer: str, times: Callable[[], tuple[float, float]], quick: bool) -> Row:
    pairs = [times() for _ in range(1 if quick else 3)]
    ours, limit = (1e6 * statistics.median(each) for each in zip(*pairs, strict=True))
    return Row(case, ours, peer, limit, "µs")


def _under_run(mdp: str, agent: str, steps: int) -> tuple[float, float]:
    direct = hosted_seconds(mdp, agent, steps, "direct")
    return hosted_seconds(mdp, agent, steps), direct + echo_seconds(6, steps // 2)


def _apart(doubles: int, steps: int) -> tuple[float, float]:
    return four_seconds(doubles, steps), 2 * echo_seconds(doubles, steps, as_in_run=False)


def measure(quick: bool) -> Iterator[Row]:
    """The table's rows."""
    steps = 30_000 if quick else 200_000
    for case, mdp, agent in (
        ("`poly` on proving4", "polyathlon/proving4", "poly"),
        ("`poly` on proving5, a bandit", "polyathlon/proving5", "poly"),
        ("`random` on proving4", "polyathlon/proving4", "random"),
        ("a Python agent on proving4", "polyathlon/proving4", _AGENT),
    ):
        yield _row(f"`run`: {case}", "echo + direct", partial(_under_run, mdp, agent, steps), quick)
    for doubles, count in ((6, steps // 4), (100_000, 1000), (1_000_000, 100)):
        case = f"four programs, {doubles:,} doubles"
        yield _row(case, "two TCP echoes", partial(_apart, doubles, count), quick)
