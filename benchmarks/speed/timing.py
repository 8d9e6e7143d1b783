"""What the benchmarks time with."""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

POLYGLUE = str(Path(sys.executable).with_name("polyglue"))


def cpu_seconds(work: Callable[[], object], repeats: int = 3, calls: int = 1) -> float:
    """This process's CPU time for one call: the least of a few samples of so many calls."""
    samples = []
    for _ in range(repeats):
        start = time.process_time()
        for _ in range(calls):
            work()
        samples.append(time.process_time() - start)
    return min(samples) / calls


def children_seconds() -> float:
    """The CPU time of the child processes that have ended."""
    return sum(os.times()[2:4])
