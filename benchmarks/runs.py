"""Whole commands: start-up, the cost of a cell, and the gain from a second core."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.table import Row, show

POLYGLUE = str(Path(sys.executable).with_name("polyglue"))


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


def measure(quick: bool) -> Iterator[Row]:
    imports = seconds(sys.executable, "-c", "import numpy, typer", repeats=5)
    for word in ("--help", "list"):
        ours = seconds(POLYGLUE, word, repeats=5)
        yield Row(f"`polyglue {word}`", ours, "importing NumPy and Typer", imports, "s")

    for mdps in ("polyathlon/proving4", "polyathlon-proving"):
        for transport in ("socket", "direct"):
            ours = run(f"{mdps} -a poly --steps 1000 --transport {transport}", repeats=3)
            yield Row(f"1,000 steps of `poly` on {mdps}, {transport}", ours, "the aim", 4, "s")

    short = "polyathlon/proving2 -a random --steps 100 --transport direct --seeds"
    for cells in (1000,) if quick else (1000, 10_000):
        ours = 1000 * run(f"{short} 1-{cells}") / cells
        yield Row(f"a short cell among {cells:,}, report included", ours, "the aim", 20, "ms")

    for agent, suite in (("poly", "polyathlon-proving"), ("neuro", "helicopter-proving")):
        whole = f"{suite} -a {agent} --transport direct" + " --steps 200000" * quick
        one, two = run(f"{whole} --jobs 1"), run(f"{whole} --jobs 2")
        yield Row(f"`{agent}`'s proving run, direct, 2 jobs", two, "1 job", one, "s")


if __name__ == "__main__":
    show(measure(quick="--quick" in sys.argv))
