import pytest

from polyglue.experiments.formatting import duration


@pytest.mark.parametrize(
    ("seconds", "text"),
    [
        (0, "0 s"),
        (38.54e-6, "38.5 µs"),
        (999.6e-6, "1 ms"),
        (4.2, "4.2 s"),
        (59.96, "1 min 00 s"),
        (185, "3 min 05 s"),
        (3599.6, "1 h 00 min"),
        (7799, "2 h 10 min"),
    ],
)
def test_a_duration_takes_the_unit_that_suits_it(seconds, text):
    assert duration(seconds) == text
