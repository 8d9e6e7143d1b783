"""What compiled agents and environments have in common: settings, a seed and a State."""

from typing import Any, ClassVar, Generic, TypeVar, cast

import numpy as np

from rlglue_bridge.compiled.binding import Binding, bind
from rlglue_bridge.compiled.kernels import entry_point
from rlglue_bridge.compiled.state import State
from rlglue_bridge.compiled.vectors import Vector
from rlglue_bridge.errors import PolyglueError
from rlglue_bridge.interfaces import following_seed
from rlglue_bridge.settings import Settings
from rlglue_bridge.taskspec import TaskSpec

SettingsT = TypeVar("SettingsT", bound=Settings)
StateT = TypeVar("StateT", bound=State)
_BOUND = ("observation", "action", "binding", "_call")  # what a copy makes anew


class Component(Generic[SettingsT, StateT]):
    """The base of `CompiledAgent` and `CompiledEnvironment`. It can be copied and pickled."""

    settings_type: ClassVar[type[Settings]] = Settings
    kernels: Any
    state: StateT  # exists from the first init on
    _entry: ClassVar[tuple[Any, Any]]  # the one kernel that Python calls, and its signature
    spec: TaskSpec | None = None  # of the latest init
    _is_ready = False

    def __init__(self, settings: SettingsT | None = None, seed: int | None = None) -> None:
        self.settings = cast(SettingsT, settings or self.settings_type())
        self.seed = seed  # of the generator that the next init makes; None draws fresh entropy
        # Loading a first kernel also sets numba up, which then does not count as a cell's time.
        entry_point(*self._entry)

    def new_generator(self) -> np.random.Generator:
        """The generator of one init. The next init gets another."""
        seed, self.seed = self.seed, following_seed(self.seed)
        return np.random.default_rng(seed)

    def _bind(self, spec: TaskSpec) -> None:
        self.observation, self.action = Vector(spec.observations, False), Vector(spec.actions, True)
        vectors = self.observation.numbers, self.action.numbers
        self.binding: Binding = bind(self.kernels, self.state, *vectors)
        self._call = entry_point(*self._entry)
        self.spec, self._is_ready = spec, True

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _BOUND}

    def __setstate__(self, fields: dict[str, Any]) -> None:
        vars(self).update(fields)
        if self.spec:
            self._bind(self.spec)

    def _before_init(self) -> PolyglueError:
        return PolyglueError(f"{type(self).__name__} was used before RL_init")
