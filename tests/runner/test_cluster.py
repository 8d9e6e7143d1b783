"""A real Dask cluster on loopback."""

import json
import sys
from pathlib import Path

import pytest

from tests.lab import until
from tests.projects import PAY, write_agent
from tests.runner.test_run import run, stored

DASK = Path(sys.executable).with_name("dask")
LOCAL = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
WORKER = (*LOCAL, "--nthreads", "1", "--no-nanny")


def start_scheduler(lab):
    file = lab.folder / "scheduler.json"
    scheduler = lab.start(DASK, "scheduler", *LOCAL, "--port", "0", "--scheduler-file", file)
    return scheduler, json.loads(until(lambda: file.exists() and file.read_text()))["address"]


def stop(*programs):
    for program in programs:
        program.process.kill()
        program.process.wait()


def test_a_cluster_gives_the_local_numbers_though_a_worker_is_killed(lab):
    what = ("polyathlon-training", "--agent", "random", "--steps", "3000", "--seeds", "0-5")
    run(lab, *what, "--transport", "direct", out="local").succeeds()
    scheduler, address = start_scheduler(lab)
    program = run(lab, *what, "--scheduler", address)
    workers = [lab.start(DASK, "worker", address, *WORKER) for _ in "ab"]
    try:
        until(lambda: len(stored(lab)) >= 6)
        workers[0].process.kill()
        program.succeeds()
    finally:
        stop(*workers, scheduler)
    assert lab.numbers() == lab.numbers("local")


def test_the_order_of_sets_is_the_local_one(lab, project):
    write_agent("agent.py", "def act(self): return hash(str(random.random())) % 10")
    what = (PAY, "-a", "agent.py:Agent", "--steps", "999")
    run(lab, *what, out="local").succeeds()
    scheduler, address = start_scheduler(lab)
    worker = lab.start("env", "PYTHONHASHSEED=6640", DASK, "worker", address, *WORKER)  # a nanny's
    try:
        run(lab, *what, "--scheduler", address).succeeds()
    finally:
        stop(worker, scheduler)
    assert lab.numbers() == lab.numbers("local")


def test_a_search_keeps_its_workers_from_trial_to_trial(lab, project):
    write_agent("agent.py", "def __init__(self, n=0): print(os.getppid()); self.act = lambda: n")
    scheduler, address = start_scheduler(lab)
    worker = lab.start(DASK, "worker", address, *WORKER)
    what = (PAY, "-a", "agent.py:Agent", "--range", "n=1:9", "--trials", "2", "--steps", "9")
    try:
        lab.polyglue("tune", *what, "--scheduler", address, "--out", "out").succeeds()
    finally:
        stop(worker, scheduler)
    parents = [log.read_text() for log in project.glob("out/*/logs/*")]
    assert len(parents) > 20 and len(set(parents)) == 1


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ("import rlglue_bridge; rlglue_bridge.__version__ = '0.0.9'", "has polyglue 0.0.9"),
        ("import sys; sys.modules['polyglue'] = None", "has no polyglue"),
    ],
)
def test_a_worker_with_another_polyglue_or_none_is_named(lab, damage, cause):
    scheduler, address = start_scheduler(lab)
    worker = lab.start(DASK, "worker", address, *WORKER, "--preload", damage)
    try:
        program = run(lab, "polyathlon/proving5", "-a", "random", "--scheduler", address)
        program.fails("the Dask worker tcp://127.0.0.1", cause)
    finally:
        stop(worker, scheduler)
    assert not stored(lab)
