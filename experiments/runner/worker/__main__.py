"""A worker process: it does its supervisor's jobs, one at a time. Its arguments are descriptors."""

import contextlib
import os
import sys
import warnings
from multiprocessing.connection import Connection

from polyglue.experiments.activity import Activity
from polyglue.experiments.runner.worker.cell_runner import CellRunner, Logs
from polyglue.experiments.runner.worker.processes import end_all_with_parent, keep_from_forks
from rlglue_bridge.errors import notify

IDLE_LIMIT = 120  # seconds; a cluster's worker outlives a run that was killed


def serve(channel: Connection, activity: Activity, logs: Logs) -> None:
    """The first message is the run's config. Each other is a CellRunner method with arguments."""
    keep_from_forks(channel)
    with contextlib.suppress(EOFError, ConnectionError):
        runner = CellRunner(channel.recv(), activity, logs)
        while channel.poll(IDLE_LIMIT):
            method, *arguments = channel.recv()
            channel.send(method(runner, *arguments))


if __name__ == "__main__":
    lifeline, channel, slots, task_log = map(int, sys.argv[1:])
    del sys.argv[1:]  # users' modules may parse it
    for descriptor in (lifeline, channel, slots, task_log):
        os.set_inheritable(descriptor, False)
    sys.breakpointhook = lambda *_, **__: notify("breakpoint() stops only under --debug")
    warnings.filterwarnings("ignore", ".*multi-threaded.*fork")  # that thread holds no lock
    end_all_with_parent(lifeline)
    serve(Connection(channel), Activity(slots), Logs(2, task_log))
