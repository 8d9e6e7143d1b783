"""The processor time and the memory of an entrant's process and its descendants."""

import contextlib
from typing import NamedTuple

import psutil

from polyglue.experiments.cells import Failure, Mdp


class Usage(NamedTuple):
    """What an entrant has used in a cell."""

    cpu_seconds: float = 0.0
    memory: int = 0  # bytes

    def breach(self, mdp: Mdp) -> Failure | None:
        """The failure of an entrant that has passed one of the MDP's limits."""
        if 0 < mdp.memory_limit < self.memory:
            sizes = (
                f"{self.memory / 2**20:,.0f} MB, and the limit is {mdp.memory_limit / 2**20:,.0f}"
            )
            return Failure("memory-limit", f"the agent held {sizes} MB")
        if 0 < mdp.cpu_limit < self.cpu_seconds:
            return Failure("cpu-limit", f"the agent used more than {mdp.cpu_limit:g} s of CPU time")
        return None


def usage_of(pid: int, with_memory: bool = False) -> Usage:
    """Pages that its processes share count once, and those shared with the worker not at all."""
    cpu_seconds, memory = 0.0, 0
    with contextlib.suppress(psutil.Error):
        leader = psutil.Process(pid)
        for process in [leader, *leader.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                cpu_seconds += sum(process.cpu_times()[:4])  # its own, and its finished children's
                if with_memory:
                    info = process.memory_full_info()
                    memory += info.uss if process is leader else getattr(info, "pss", info.uss)
    return Usage(cpu_seconds, memory)
