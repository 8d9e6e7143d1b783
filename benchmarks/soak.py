"""Memory of the four programs over a long socket session: `python -m benchmarks.soak [STEPS]`."""

import os
import sys

import psutil

from benchmarks.speed.sockets import four_programs

steps = int(float(sys.argv[1])) if sys.argv[1:] else 10_000_000
with four_programs(doubles=6) as (core, others):
    print("steps, then resident MB of the core, the agent, the environment and the experiment")
    for tenth in range(1, 11):
        for _ in range(steps // 10_000):
            core.RL_episode(1000)
        sizes = (psutil.Process(pid).memory_info().rss / 2**20 for pid in (*others, os.getpid()))
        print(f"{steps * tenth // 10:>12,}", *(f"{size:8.2f}" for size in sizes), flush=True)
