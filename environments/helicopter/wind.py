"""The winds that tell one helicopter MDP from another.

A wind is eight numbers in [0, 1]: peak, frequency, phase and centre, for north and then for east.
"""

import csv
import functools
from importlib import resources

import numpy as np

from polyglue.environments.helicopter.dynamics import EPISODE_STEPS, SUBSTEP, SUBSTEPS
from rlglue_bridge.compiled.state import Floats3

_STRONGEST = 5.0  # m/s
_FASTEST = 10.0  # Hz


@functools.cache
def named_winds() -> dict[str, tuple[float, ...]]:
    """The competition's winds, by the MDP's name."""
    text = resources.files(__package__).joinpath("mdps.csv").read_text(encoding="utf-8")
    _, *rows = csv.reader(text.splitlines())
    return {name: tuple(map(float, numbers)) for name, *numbers in rows}


def draw_wind(rng: np.random.Generator) -> tuple[float, ...]:
    """A new wind from the distribution that the competition's MDPs came from."""
    north = []
    for _ in range(4):
        mean, deviation = ((0.0, 0.3), (0.0, 0.3), (-0.7, 0.1), (0.8, 0.2))[rng.integers(4)]
        while (number := abs(rng.normal(mean, deviation))) > 1:
            pass
        north.append(number)
    return (*north, *rng.random(4).tolist())


def wind_table(wind: tuple[float, ...]) -> Floats3:
    """m/s at each substep of an episode, of shape (steps, substeps, north and east)."""
    steps, substeps = np.ogrid[:EPISODE_STEPS, :SUBSTEPS]
    # The original's clock, rounding included: it runs a tick early on 4% of the substeps.
    seconds = np.trunc((steps * 0.1 + substeps * SUBSTEP) * 100) / 100
    axes = []
    for peak, frequency, phase, centre in (wind[:4], wind[4:]):
        angle = 2 * np.pi * (_FASTEST * frequency * seconds + (phase if frequency else 0.0))
        axes.append(_STRONGEST * (centre + (peak - centre) * np.sin(angle)))
    return np.stack(axes, axis=-1)
