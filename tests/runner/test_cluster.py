"""A real Dask cluster on loopback."""

import json
import sys
from pathlib import Path

from tests.lab import until
from tests.runner.test_run import run, stored

DASK = Path(sys.executable).with_name("dask")


def test_a_cluster_gives_the_local_numbers_though_a_worker_is_killed(lab):
    what = ("polyathlon-training", "--agent", "random", "--steps", "3000", "--seeds", "0-5")
    run(lab, *what, "--transport", "direct", out="local").succeeds()
    file = lab.folder / "scheduler.json"
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    scheduler = lab.start(DASK, "scheduler", *local, "--port", "0", "--scheduler-file", file)
    address = json.loads(until(lambda: file.exists() and file.read_text()))["address"]
    program = run(lab, *what, "--scheduler", address)
    workers = [
        lab.start(DASK, "worker", address, *local, "--nthreads", "1", "--no-nanny") for _ in "ab"
    ]
    try:
        until(lambda: len(stored(lab)) >= 6)
        workers[0].process.kill()
        program.succeeds()
    finally:
        for process in (*workers, scheduler):
            process.process.kill()
            process.process.wait()
    assert lab.numbers() == lab.numbers("local")
