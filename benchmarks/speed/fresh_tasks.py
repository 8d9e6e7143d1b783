"""The time to make a fresh Polyathlon task, and its step beside that of 2009's MDPs."""

import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.speed.table import Row
from benchmarks.speed.timing import cpu_seconds
from polyglue.environments.polyathlon import Polyathlon, PolyathlonSettings
from polyglue.environments.polyathlon.dynamics import start, step
from polyglue.environments.polyathlon.state import PolyathlonState
from polyglue.experiments.yardsticks import task_yardstick
from rlglue_bridge.compiled import Floats, Floats2, kernel


@kernel
def _play(state: PolyathlonState, actions: Floats2, observation: Floats) -> None:
    terminal = True
    for index in range(len(actions)):
        if terminal:
            start(state, observation)
        terminal = step(state, actions[index], observation)[1]


def _step_times(names: list[str], steps: int) -> dict[str, list[float]]:
    """Nanoseconds a step under random actions, restarts included, by family."""
    actions = np.random.default_rng(0).integers(6, size=(steps, 1)).astype(float)
    times = defaultdict(list)
    for name in names:
        settings = PolyathlonSettings(name)
        state = Polyathlon(settings).build(np.random.default_rng(0))
        seconds = cpu_seconds(partial(_play, state, actions, np.zeros(6)))
        times[settings.task().dynamics.family.title].append(seconds / steps * 1e9)
    return times


def _making_time(name: str) -> float:
    """Milliseconds to generate a task, load it and find its yardstick."""
    began = time.process_time()
    environment = Polyathlon(PolyathlonSettings(name))
    environment.env_init()
    task_yardstick(environment.settings.task())
    return (time.process_time() - began) * 1e3


def measure(quick: bool = False) -> Iterator[Row]:
    """The slowest of the first 200 fresh tasks, in each respect."""
    names, steps = [f"fresh{number}" for number in range(1, 201)], 5_000 if quick else 50_000
    _making_time("proving1")  # loads the kernels
    slowest, fixed = max(map(_making_time, names)), _making_time("proving3")
    yield Row("making a task, slowest", slowest, "making proving3", fixed, "ms")
    past = _step_times([*(f"proving{n}" for n in range(1, 14)), "testing17", "testing18"], steps)
    for family, times in sorted(_step_times(names, steps).items()):
        peer = statistics.fmean(past[family])
        yield Row(f"a step, slowest {family}", max(times), "2009's of that family", peer, "ns")
