"""What the animation asks of an environment's drawing, and the colours that all of them share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes

from rlglue_bridge.compiled import Floats, Floats2

PAPER, FLOOR, GROUND, GOAL_FILL = FILLS = "#ffffff", "#f0f3f7", "#cdd5de", "#c9ecd3"
INK, MUTED, WALL, GREY = _NEUTRALS = "#1f2933", "#6b7785", "#52606d", "#9a9a9a"
BODY, TRAIL, DANGER, DANGER_TRAIL = _ACTORS = "#1c64d1", "#9dbff0", "#d9480f", "#f5c0a3"
GOAL = "#23894a"
INKS = (*_NEUTRALS, *_ACTORS, GOAL)


class Stage(NamedTuple):
    """The moving parts of a picture. `move` is given the poses so far, the present one last."""

    artists: Sequence[Artist]
    move: Callable[[Floats2], None]


class Scene(ABC):
    """Draws one environment. A pose is the vector of numbers that places its moving parts."""

    shortest = 150  # steps shown of an episode that does not end sooner
    longest = 1000  # steps filmed
    frames_per_step = 1.0  # at most: a long film is played faster
    angles: tuple[int, ...] = ()  # the parts of a pose that wrap around

    def __init__(self, environment: Any) -> None:
        self.environment = environment

    @abstractmethod
    def pose(self, state: Any) -> Floats:
        """The pose of an environment's state."""

    @abstractmethod
    def stage(self, axes: Axes, poses: Floats2) -> Stage:
        """Draw the scenery, with room for all `poses`."""

    def ending(self, pose: Floats) -> tuple[str, bool]:
        """How a finished episode ended, and whether that was good."""
        return "goal", True
