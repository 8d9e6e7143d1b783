"""The Khepera as an Environment: its settings and its task spec."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from polyglue.environments.khepera.arena import ARENAS, ROBOT_RADIUS, Arena, Block
from polyglue.environments.khepera.physics import SENSORS, KheperaState, start, step
from rlglue_bridge.compiled import CompiledEnvironment, EnvironmentKernels
from rlglue_bridge.errors import PolyglueError
from rlglue_bridge.extra import declare_ignored_flag
from rlglue_bridge.settings import Settings, setting
from rlglue_bridge.taskspec import Range, Space, TaskSpec

_LONGEST = 1_000_000  # mm
_WALL = 100.0  # mm thick: more than the robot can cross in a step
_ACTIONS = {
    "discrete": Space(ints=(Range(0, 2),)),
    "continuous": Space(doubles=(Range(0, 1, 2),)),
}


@dataclass(frozen=True)
class KheperaSettings(Settings):
    """The actions, the arena, the start and the noise."""

    mdp: Literal["discrete", "continuous"] = setting(
        "discrete", "three fixed actions, or a pair of motor values"
    )
    arena: Literal["blocks", "rooms", "pillars"] = setting("blocks", "a bundled layout")
    size: tuple[float, ...] | None = setting(
        None, "mm: a side, or [width, height]; stretches the layout", 2 * ROBOT_RADIUS, _LONGEST
    )
    blocks: tuple[Block, ...] | None = setting(
        None, "mm: [left, bottom, right, top] of each; replaces the layout's", 0, _LONGEST
    )
    start: tuple[float, float] | None = setting(None, "mm: [x, y]; the centre if unset")
    heading: float | None = setting(
        None, "at the start, in degrees anticlockwise from the x axis; random if unset", -360, 360
    )
    wheel_noise: float = setting(0.1, "each wheel's travel is off by up to this share", 0, 1)
    sensor_noise: float = setting(0.05, "the standard deviation of a reading", 0, 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.size is not None and len(self.size) not in (1, 2):
            raise PolyglueError(f"size needs 1 or 2 values, not {len(self.size)}")
        self.layout().check(self.start_point())

    def layout(self) -> Arena:
        """The named arena with `size` and `blocks` applied."""
        arena = ARENAS[self.arena]
        if self.size:
            arena = arena.stretched(self.size[0], self.size[-1])
        return arena if self.blocks is None else replace(arena, blocks=self.blocks)

    def start_point(self) -> tuple[float, float]:
        """Where the robot starts."""
        arena = self.layout()
        return self.start or (arena.width / 2, arena.height / 2)


class Khepera(CompiledEnvironment[KheperaSettings, KheperaState]):
    """A two-wheeled robot with six infrared sensors, rewarded for keeping clear of obstacles."""

    settings_type = KheperaSettings
    kernels = EnvironmentKernels(start, step)

    def __init__(self, settings: KheperaSettings | None = None, seed: int | None = None) -> None:
        super().__init__(settings, seed)
        self.arena = self.settings.layout()
        self.task_spec = str(
            TaskSpec(
                observations=Space(ints=(Range(0, 1),), doubles=(Range(0, 1, len(SENSORS)),)),
                actions=_ACTIONS[self.settings.mdp],
                rewards=Range(-3.5, 1),
                discount=0.95,
                problem_type="continuing",
                extra=f"EnvName:Khepera {declare_ignored_flag(0)}",
            )
        )

    def build(self, rng: np.random.Generator) -> KheperaState:
        settings, width, height = self.settings, self.arena.width, self.arena.height
        walls = (
            (-_WALL, -_WALL, 0, height + _WALL),
            (width, -_WALL, width + _WALL, height + _WALL),
            (-_WALL, -_WALL, width + _WALL, 0),
            (-_WALL, height, width + _WALL, height + _WALL),
        )
        boxes = np.array([*walls, *self.arena.blocks], dtype=np.float64)
        x, y = settings.start_point()
        return KheperaState(
            rng=rng,
            boxes=boxes,
            nearby=np.zeros(len(boxes), dtype=np.int64),
            wheel_noise=settings.wheel_noise,
            sensor_noise=settings.sensor_noise,
            start_x=x,
            start_y=y,
            start_heading=math.nan if settings.heading is None else math.radians(settings.heading),
        )

    def report(self) -> dict[str, float]:
        """Millimetres that the centre has moved, and steps on which it was blocked."""
        return {"distance": self.state.distance, "collisions": self.state.collisions}
