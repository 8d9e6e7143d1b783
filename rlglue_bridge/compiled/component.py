"""What compiled agents and environments have in common: settings, a seed and a State."""

from typing import ClassVar, Generic, TypeVar, cast

import numpy as np
from numba import types

from rlglue_bridge.compiled.kernels import entry_point
from rlglue_bridge.compiled.state import State
from rlglue_bridge.compiled.vectors import VECTOR, all_finite
from rlglue_bridge.errors import PolyglueError
from rlglue_bridge.interfaces import following_seed
from rlglue_bridge.settings import Settings

SettingsT = TypeVar("SettingsT", bound=Settings)
StateT = TypeVar("StateT", bound=State)


class Component(Generic[SettingsT, StateT]):
    """The base of `CompiledAgent` and `CompiledEnvironment`."""

    settings_type: ClassVar[type[Settings]] = Settings
    state: StateT  # exists from the first init on
    _is_ready = False

    def __init__(self, settings: SettingsT | None = None, seed: int | None = None) -> None:
        self.settings = cast(SettingsT, settings or self.settings_type())
        self.seed = seed  # of the generator that the next init makes; None draws fresh entropy
        # Loading a first kernel also sets numba up, which then does not count as a cell's time.
        self._finite = entry_point(all_finite, (types.float64, VECTOR))

    def new_generator(self) -> np.random.Generator:
        """The generator of one init. The next init gets another."""
        seed, self.seed = self.seed, following_seed(self.seed)
        return np.random.default_rng(seed)

    def _before_init(self) -> PolyglueError:
        return PolyglueError(f"{type(self).__name__} was used before RL_init")
