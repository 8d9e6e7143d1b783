"""The helicopter from above and behind its right side, over rings at the target's height."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import Polygon
from matplotlib.ticker import MaxNLocator
from scipy.spatial.transform import Rotation

from polyglue.environments.helicopter.dynamics import HelicopterState
from polyglue.experiments.replay import scene
from polyglue.experiments.replay.scene import Scene, Stage
from rlglue_bridge.compiled import Floats, Floats2

# From north, east and down to right and up on the screen.
_VIEW = np.array([(0.87, 0.5, 0.0), (0.21, -0.37, -0.91)]).T
_TURN = np.linspace(0, 2 * np.pi, 49)
_RING = np.column_stack([np.cos(_TURN), np.sin(_TURN), 0 * _TURN])

# The airframe, in rotor radii along forward, right and down.
_ROTOR = _RING + np.array([0, 0, -0.4])
_CABIN = _RING[:, [0, 2, 1]] * (0.45, 0, 0.2) + np.array([0.12, 0, 0])
_STRUTS = np.array(
    [
        [(0, 0, 0), (0, 0, -0.4)],
        [(0, 0, -0.05), (-1.35, 0, -0.1)],
        [(-1.3, 0, 0.02), (-1.42, 0, -0.32)],
        *([(-0.3, side, 0.33), (0.5, side, 0.33)] for side in (-0.2, 0.2)),
        *([(ahead, 0, 0.1), (ahead, side, 0.33)] for side in (-0.2, 0.2) for ahead in (-0.1, 0.3)),
    ]
)


class HelicopterScene(Scene):
    """The view widens to hold the flight, and the airframe keeps its size on the screen."""

    shortest = longest = 200  # 20 seconds
    frames_per_step = 6.0  # a quick crash plays in slow motion

    def pose(self, state: HelicopterState) -> Floats:
        """The position, then the attitude as a quaternion."""
        return np.concatenate([state.position, state.attitude])

    def ending(self, pose: Floats) -> tuple[str, bool]:
        """No film lasts until an episode's natural end."""
        return "crashed", False

    def stage(self, axes: Axes, poses: Floats2) -> Stage:
        """Rings around the target, out to the farthest point of the flight."""
        reach = max(1.0, float(np.linalg.norm(poses[:, :3], axis=1).max()))  # m
        size = 0.24 * reach
        axes.set(xlim=(-1.35 * reach, 1.35 * reach), ylim=(-1.35 * reach, 1.35 * reach))
        for radius in MaxNLocator(3, steps=[1, 2, 5, 10]).tick_values(0, reach)[1:]:
            if radius <= 1.3 * reach:
                x, y = (radius * _RING @ _VIEW).T
                axes.plot(x, y, color=scene.GROUND, lw=1.2)
                label = f"{radius:g} m"
                axes.text(0, y.min(), label, size=8, color=scene.MUTED, ha="center", va="top")
        axes.plot(0, 0, "+", color=scene.GOAL, markersize=14, mew=2)
        (trail,) = axes.plot([], [], color=scene.TRAIL, lw=1.5)
        (plumb,) = axes.plot([], [], ":o", color=scene.MUTED, lw=1, ms=3, markevery=[0])
        struts = LineCollection([], color=scene.INK, lw=1.8, capstyle="round")
        cabin = Polygon([(0, 0)], color=scene.BODY, lw=3)
        rotor = Polygon([(0, 0)], fill=False, ec=scene.WALL, lw=1.2)
        for part in (struts, cabin, rotor):
            axes.add_artist(part)

        def move(past: Floats2) -> None:
            position, turned = past[-1, :3], Rotation.from_quat(past[-1, 3:]).as_matrix().T
            shapes = [
                (position + size * part @ turned) @ _VIEW for part in (_STRUTS, _CABIN, _ROTOR)
            ]
            trail.set_data(*(past[:, :3] @ _VIEW).T)
            plumb.set_data(*(np.array([position * (1, 1, 0), position]) @ _VIEW).T)
            struts.set_segments(list(shapes[0]))
            cabin.set_xy(shapes[1])
            rotor.set_xy(shapes[2])

        return Stage([trail, plumb, struts, cabin, rotor], move)
