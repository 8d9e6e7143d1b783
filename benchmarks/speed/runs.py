"""Whole commands: start-up, the cost of a cell and of isolation, and a second core."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import polyglue
from benchmarks.speed.table import Row
from benchmarks.speed.timing import POLYGLUE
from benchmarks.speed.trivial import TrivialAgent
from polyglue.experiments.cli.new import write_starter
from rlglue_bridge import Observation


def seconds(*command: str, repeats: int = 1) -> float:
    """The shortest of some runs, each in an empty folder."""
    times = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
            times.append(time.perf_counter() - start)
    return min(times)


def run(arguments: str, repeats: int = 1) -> float:
    return seconds(POLYGLUE, "run", *arguments.split(), repeats=repeats)


def start_up() -> Iterator[Row]:
    """Against importing the libraries that each command cannot do without."""
    imports = seconds(sys.executable, "-c", "import numpy, typer", repeats=5)
    for word in ("--help", "list"):
        ours = seconds(POLYGLUE, word, repeats=5)
        yield Row(f"`polyglue {word}`", ours, "importing NumPy and Typer", imports, "s")
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "one_kernel.py")
        script.write_text("import numba\n@numba.njit(cache=True)\ndef one(): return 1\none()")
        least = seconds(sys.executable, str(script), repeats=4)
    for transport in ("socket", "direct"):
        ours = run(f"polyathlon-proving -a poly --steps 1000 --transport {transport}", repeats=3)
        case = f"1,000 steps of `poly` on 13 MDPs, {transport}"
        yield Row(case, ours, "loading one cached numba function", least, "s")


def cells(quick: bool) -> Iterator[Row]:
    """A cell that does next to nothing, against starting the Python process that it would need."""
    process = 1000 * seconds(sys.executable, "-c", "import numpy", repeats=5)
    peer = ("starting Python with NumPy", process, "ms")
    short = "polyathlon/proving2 -a random --steps 100 --transport direct --seeds"
    for count in (1000,) if quick else (1000, 10_000):
        ours = 1000 * run(f"{short} 1-{count}") / count
        yield Row(f"a bundled cell among {count:,}, report included", ours, *peer)
    with tempfile.TemporaryDirectory() as folder:
        for number in range(count := 10 if quick else 100):
            write_starter("entry", Path(folder, f"student{number}"))
        limits = "--cpu-limit 60 --memory-limit 1GB --steps 10 --jobs 1"
        ours = 1000 * run(f"polyathlon/fresh1-13 --entries {folder} {limits}") / (13 * count)
        yield Row(f"a cell of {count} entries on 13 tasks, with limits, 1 job", ours, *peer)


def isolation(steps: int) -> Iterator[Row]:
    """A user's agent on the direct transport, with Gymnasium's own task or a user's."""
    import gymnasium

    task, agent = gymnasium.make("CartPole-v1", disable_env_checker=True), TrivialAgent()
    start, seen = time.perf_counter(), Observation(doubles=task.reset(seed=0)[0])
    for _ in range(steps):
        if any(task.step(agent.agent_step(0.0, seen).intArray[0])[2:4]):
            task.reset()
    bare = 1e6 * (time.perf_counter() - start) / steps
    for where, name in (
        ("in its process", "gym/CartPole-v1"),
        ("apart from it", "gym/gymnasium.envs.classic_control.cartpole:CartPole-v1"),
    ):
        with tempfile.TemporaryDirectory() as out:
            results = polyglue.run(
                name, TrivialAgent, steps=steps, transport="direct", out=out, quiet=True
            )
        [cell] = results.cells
        case = f"a Python agent's step on CartPole, {where}"
        yield Row(case, 1e6 * cell.seconds / steps, "a bare Gymnasium loop", bare, "µs")


def measure(quick: bool) -> Iterator[Row]:
    """Every row."""
    yield from start_up()
    yield from cells(quick)
    yield from isolation(20_000 if quick else 200_000)
    for agent, suite in (("poly", "polyathlon-proving"), ("neuro", "helicopter-proving")):
        whole = f"{suite} -a {agent} --transport direct" + " --steps 200000" * quick
        one, two = run(f"{whole} --jobs 1"), run(f"{whole} --jobs 2")
        yield Row(f"`{agent}`'s proving run, direct, 2 jobs", two, "1 job", one, "s")
