"""The Khepera in its arena. The robot is orange while it senses something and the agent drives."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle

from polyglue.environments.khepera.arena import ROBOT_RADIUS
from polyglue.environments.khepera.drawing import draw_arena
from polyglue.environments.khepera.physics import KheperaState
from polyglue.experiments.replay.scene import BODY, DANGER, TRAIL, WALL, Scene, Stage
from rlglue_bridge.compiled import Floats, Floats2


class KheperaScene(Scene):
    """The arena from above."""

    shortest = longest = 400
    angles = (2,)

    def pose(self, state: KheperaState) -> Floats:
        """The position, the heading, and whether the sensors are clear."""
        return np.array([state.x, state.y, state.heading, state.clear])

    def stage(self, axes: Axes, poses: Floats2) -> Stage:
        """The arena's walls and obstacles."""
        draw_arena(axes, self.environment.arena)
        axes.set_anchor("NW")
        axes.spines[:].set(visible=True, color=WALL, linewidth=1.5)
        (trail,) = axes.plot([], [], color=TRAIL, lw=2)
        body = Circle((0, 0), ROBOT_RADIUS)
        axes.add_patch(body)
        (nose,) = axes.plot([], [], color="white", lw=2, solid_capstyle="butt")

        def move(past: Floats2) -> None:
            x, y, heading, clear = past[-1]
            trail.set_data(past[:, 0], past[:, 1])
            body.set(center=(x, y), color=BODY if clear > 0.5 else DANGER)
            ahead = np.array([0, ROBOT_RADIUS])
            nose.set_data(x + ahead * math.cos(heading), y + ahead * math.sin(heading))

        return Stage([trail, body, nose], move)
