"""Which call a cell is in, kept in memory that a supervising process can read."""

import mmap
from enum import IntEnum

CALL, STEPS, _AGENT_PID, _CPU_BEFORE, _ENDING, INTERRUPTED = range(6)  # the slots
SIZE = 64  # bytes


class Call(IntEnum):
    """What is being waited for: our own work, or a call to the agent or the environment."""

    none = 0
    agent_load = 1  # importing, constructing and connecting
    agent_seed = 2
    agent_init = 3
    agent_start = 4
    agent_step = 5
    agent_end = 6
    agent_cleanup = 7
    agent_message = 8
    env_load = 9
    env_seed = 10
    env_init = 11
    env_start = 12
    env_step = 13
    env_cleanup = 14
    env_message = 15

    @property
    def role(self) -> str:
        """Who is at work."""
        return "environment" if self >= Call.env_load else "agent" if self else "worker"

    @property
    def description(self) -> str:
        """What they are to do, as in "waiting for the agent to ..."."""
        if self in (Call.none, Call.agent_load, Call.env_load):
            return "start"
        return f"finish {self.name.replace('seed', 'message')}"


class Activity:
    """A write costs a step some nanoseconds, and can be read even if the call holds the GIL."""

    def __init__(self, descriptor: int = -1) -> None:
        """Share the slots through a file of SIZE bytes, if one is given."""
        self._memory = mmap.mmap(descriptor, SIZE)
        self.slots = memoryview(self._memory).cast("q")

    @property
    def call(self) -> Call:
        """The call that is under way."""
        return Call.agent_end if self.slots[_ENDING] else Call(self.slots[CALL])

    @call.setter
    def call(self, call: Call) -> None:
        self.slots[CALL] = call

    @property
    def ending(self) -> memoryview:
        """The slot in which a connection marks an `agent_end` that travels with another call."""
        return self.slots[_ENDING : _ENDING + 1]

    @property
    def steps(self) -> int:
        """How many steps the cell has taken."""
        return self.slots[STEPS]

    @property
    def agent_pid(self) -> int:
        """The agent's own process, or 0."""
        return self.slots[_AGENT_PID]

    @agent_pid.setter
    def agent_pid(self, pid: int) -> None:
        self.slots[_AGENT_PID] = pid

    @property
    def cpu_before(self) -> float:
        """The seconds of CPU time that this process used in earlier cells."""
        return self.slots[_CPU_BEFORE] / 1e6

    @cpu_before.setter
    def cpu_before(self, seconds: float) -> None:
        self.slots[_CPU_BEFORE] = round(seconds * 1e6)

    def interrupt(self) -> None:
        """Have the compiled loop, which cannot hear Ctrl-C, raise KeyboardInterrupt."""
        self.slots[INTERRUPTED] = 1

    def reset(self) -> None:
        """Begin a new job."""
        self._memory[:] = bytes(SIZE)

    def close(self) -> None:
        """Free the memory, and the descriptor that maps it."""
        self.slots.release()
        self._memory.close()
