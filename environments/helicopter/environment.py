"""The helicopter as an Environment: its settings and its task spec."""

from dataclasses import dataclass

import numpy as np

from polyglue.environments.helicopter.dynamics import HelicopterState, start, step
from polyglue.environments.helicopter.wind import named_winds, wind_table
from rlglue_bridge.compiled import CompiledEnvironment, EnvironmentKernels
from rlglue_bridge.errors import unknown
from rlglue_bridge.settings import Settings, setting


@dataclass(frozen=True)
class HelicopterSettings(Settings):
    """Which wind blows."""

    mdp: str = setting("train0", "whose wind blows: train0-train9 or proving0-proving49")
    wind: tuple[float, float, float, float, float, float, float, float] | None = setting(
        None, "peak, frequency, phase and centre, north then east; replaces the MDP's", 0, 1
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.mdp not in named_winds():
            raise unknown("helicopter MDP", self.mdp, named_winds())


class Helicopter(CompiledEnvironment[HelicopterSettings, HelicopterState]):
    """Hover a helicopter for ten minutes in an unknown, oscillating wind."""

    settings_type = HelicopterSettings
    kernels = EnvironmentKernels(start, step)
    # The original's text, spacing included.
    task_spec = (
        "VERSION RL-Glue-3.0 PROBLEMTYPE episodic DISCOUNTFACTOR 1.0 OBSERVATIONS  DOUBLES "
        "(3 -5.0 5.0)  (3 -20.0 20.0)  (3 -12.566 12.566)  (3 -1.0 1.0)  "
        "ACTIONS  DOUBLES (4 -1.0 1.0)  REWARDS (UNSPEC 0.0)  EXTRA "
    )

    def build(self, rng: np.random.Generator) -> HelicopterState:
        return HelicopterState(
            rng=rng,
            wind=wind_table(self.settings.wind or named_winds()[self.settings.mdp]),
            velocity=np.zeros(3),
            position=np.zeros(3),
            rate=np.zeros(3),
            attitude=np.array([0.0, 0.0, 0.0, 1.0]),
            gusts=np.zeros(6),
            draws=np.zeros(6),
        )

    def report(self) -> dict[str, float]:
        return {"crashes": self.state.crashes}
