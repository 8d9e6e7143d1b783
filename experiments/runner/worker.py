"""A worker process: it does its supervisor's jobs, one at a time. Its arguments are descriptors."""

import contextlib
import sys
from multiprocessing.connection import Connection

from polyglue.experiments.activity import Activity
from polyglue.experiments.runner.cell_runner import CellRunner
from polyglue.experiments.runner.processes import die_with_parent, keep_from_forks

IDLE_LIMIT = 120  # seconds; a cluster's worker outlives a run that was killed


def serve(channel: Connection, activity: Activity) -> None:
    """The first message is the run's config. Each other is a CellRunner method with arguments."""
    keep_from_forks(channel)
    with contextlib.suppress(EOFError, ConnectionError):
        runner = CellRunner(channel.recv(), activity)
        while channel.poll(IDLE_LIMIT):
            method, *arguments = channel.recv()
            channel.send(method(runner, *arguments))


if __name__ == "__main__":
    lifeline, channel, slots = map(int, sys.argv[1:])
    del sys.argv[1:]  # users' modules may parse it
    die_with_parent(lifeline)
    serve(Connection(channel), Activity(slots))
