"""Feeds mutated input to everything that reads the wire, under a 2 GB memory cap.

`python -m benchmarks.fuzz [SECONDS]` stops at the first exception that is not a PolyglueError,
and at any input that takes over a second of CPU time.
"""

import contextlib
import io
import random
import resource
import sys
import time
from collections.abc import Callable
from typing import Any

from benchmarks.speed.trivial import TrivialEnvironment
from rlglue_bridge import PolyglueError, Transition, Value, parse_task_spec
from rlglue_bridge.classic.utils.TaskSpecVRLGLUE3 import TaskSpecParser
from rlglue_bridge.rlviz import messages as rlviz
from rlglue_bridge.rlviz.shell import Entry, EnvironmentShell
from rlglue_bridge.wire import codec

_HOLDER = "PARAMHOLDER_2_size_0_3_note_3_a!!COLON!!b_2_size_size_n_size_"
_SPECS = [
    b"VERSION RL-Glue-3.0 PROBLEMTYPE episodic DISCOUNTFACTOR .5 OBSERVATIONS INTS (3 NEGINF 1)"
    b"(0 9) DOUBLES (2 -1.5 1.0E-1) CHARCOUNT 4 ACTIONS INTS (0 4) REWARDS (UNSPEC 5.) EXTRA (x)",
    b"2:e:2_[f,i]_[-1.2,0.6]_[0,7]:1_[i]_[0,2]:[-1,inf]",
]
_SPLICES = [
    b"9" * 25,
    b"9" * 5000,
    b"1e999",
    b"-",
    b"(",
    b")",
    b"_",
    b":",
    b"\xff" * 4,
    b"\0",
    b" 99999 ",
]
_SPLICES += [b"POSINF", b"NEGINF", b"UNSPEC", "²٣".encode(), b"\x7f\xff\xff\xff", b"\n"]


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _task_spec(data: bytes) -> None:
    spec = parse_task_spec(_text(data))
    if spec.observations.size + spec.actions.size < 10_000:  # the writer spells some repeats out
        assert parse_task_spec(str(spec)).observations.size == spec.observations.size
    spec.actions.bounds()


def _classic(data: bytes) -> None:
    parser = TaskSpecParser(data)
    for name in dir(parser):
        if name.startswith("get") and parser.valid:
            getattr(parser, name)()


def _transition(data: bytes) -> None:
    assert codec.joined(codec.pack_transition(codec.read_transition(data)))[12:] == data[12:]


def _shell(data: bytes) -> None:
    def make(holder: rlviz.ParameterHolder) -> TrivialEnvironment:
        holder.get("n")
        return TrivialEnvironment()

    shell = EnvironmentShell({"Task": Entry(rlviz.ParameterHolder.parse(_HOLDER), make)})
    codec.pack_string(shell.env_message(_text(data)))


def mutate(rng: random.Random, data: bytes) -> bytes:
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(data) + 1)
        end = start + rng.choice((0, 0, 1, 1, 2, 4, 30, len(data)))
        insert = rng.choice(
            (b"", rng.randbytes(end - start), rng.choice(_SPLICES), data[start // 2 : start])
        )
        data = data[:start] + insert + data[end:]
    return data


def main(seconds: float) -> None:
    resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
    step = Transition(1.0, Value([1, 2], [0.5], "ab"), False)
    loads = [f"TO=1 FROM=0 CMD={code} VALTYPE=1 VALS=Task:{_HOLDER}".encode() for code in (1, 2, 5)]
    targets: list[tuple[Callable[[bytes], Any], list[bytes]]] = [
        (_task_spec, _SPECS),
        (_classic, _SPECS),
        (_transition, [codec.joined(codec.pack_transition(step))]),
        (codec.read_string, [codec.pack_string("a message")]),
        (_shell, loads),
        (lambda data: rlviz.parse_catalogue(_text(data)), [f"2:A:NULL:B:{_HOLDER}:".encode()]),
    ]
    rng, tried, accepted, deadline = random.Random(0), 0, 0, time.process_time() + seconds
    while (start := time.process_time()) < deadline:
        target, seeds = rng.choice(targets)
        data = mutate(rng, rng.choice(seeds))
        try:
            with contextlib.suppress(PolyglueError), contextlib.redirect_stderr(io.StringIO()):
                target(data)
                accepted += 1
            assert time.process_time() - start < 1, "too slow"
        except Exception:
            print(f"{target.__name__} failed on {data!r:.2000}")
            raise
        tried += 1
    print(f"{tried:,} inputs: {accepted:,} read, and the rest refused in one line")


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 120)
