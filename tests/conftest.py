from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.lab import Lab

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference():
    """The full set of measurements of the original programs, which not every machine has."""
    folder = Path(__file__).parents[2] / "shared" / "reference"
    if not folder.is_dir():
        pytest.skip("the full set of reference measurements is not on this machine")
    return folder


@pytest.fixture
def lab(tmp_path):
    """Starts real programs in a scratch folder, and fails the test if any is left behind."""
    programs = Lab(tmp_path)
    yield programs
    programs.close()
