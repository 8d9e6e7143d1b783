"""A compiled task of any width, for timing agents on shapes that the 2009 tasks do not have."""

from dataclasses import dataclass

import numpy as np

from rlglue_bridge import Range, Space, TaskSpec
from rlglue_bridge.compiled import CompiledEnvironment, EnvironmentKernels, Floats, State, kernel
from rlglue_bridge.settings import Settings, setting


@dataclass(frozen=True)
class DriftSettings(Settings):
    inputs: int = setting(6, "how many inputs", low=1)
    actions: int = setting(6, "how many actions", low=1)


class DriftState(State):
    rng: np.random.Generator
    place: Floats


@kernel
def _start(state: DriftState, observation: Floats) -> None:
    for i in range(len(observation)):
        state.place[i] = observation[i] = state.rng.random()


@kernel
def _step(state: DriftState, action: Floats, observation: Floats) -> tuple[float, bool]:
    place = state.place
    place[int(action[0]) // 2 % len(place)] += 0.1 * (action[0] % 2 - 0.5)
    for i in range(len(place)):
        place[i] = observation[i] = min(max(place[i] + 0.02 * (state.rng.random() - 0.5), 0.0), 1.0)
    return -abs(place[0] - 0.5), state.rng.random() < 0.01


class Drift(CompiledEnvironment[DriftSettings, DriftState]):
    """Every input drifts, each action nudges one, and the first should be kept in the middle."""

    settings_type = DriftSettings
    kernels = EnvironmentKernels(_start, _step)

    def __init__(self, settings: DriftSettings) -> None:
        super().__init__(settings)
        inputs = Space(doubles=(Range(0, 1, settings.inputs),))
        actions = Space(ints=(Range(0, settings.actions - 1),))
        self.task_spec = str(TaskSpec(inputs, actions, Range(-0.5, 0)))

    def build(self, rng: np.random.Generator) -> DriftState:
        return DriftState(rng=rng, place=np.zeros(self.settings.inputs))
