import pytest
from hypothesis import HealthCheck, settings

from tests.lab import Lab
from tests.projects import TASK, write

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def lab(tmp_path):
    """Starts real programs in a scratch folder, and fails the test if any is left behind."""
    programs = Lab(tmp_path)
    yield programs
    programs.close()


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty working folder but for `task.py`, whose `Pay` pays the action."""
    monkeypatch.chdir(tmp_path)
    write("task.py", TASK)
    return tmp_path
