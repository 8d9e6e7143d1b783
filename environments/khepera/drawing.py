"""Draws an arena, a path through it and the robot, on matplotlib axes."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle, Rectangle
from numpy.typing import ArrayLike

from polyglue.environments.khepera.arena import ROBOT_RADIUS, Arena

_SOLID, _PATH, _ROBOT = "#9a9a9a", "#0072b2", "#d55e00"


def draw_arena(axes: Axes, arena: Arena, poses: ArrayLike = ()) -> None:
    """`poses` has a row (x, y, heading) for each step. The robot is drawn at the last."""
    axes.set(xlim=(0, arena.width), ylim=(0, arena.height), xticks=[], yticks=[], aspect="equal")
    for left, bottom, right, top in arena.blocks:
        axes.add_patch(Rectangle((left, bottom), right - left, top - bottom, color=_SOLID, lw=0))
    path = np.reshape(np.asarray(poses, dtype=np.float64), (-1, 3))
    if len(path):
        x, y, heading = path[-1]
        nose = (x + ROBOT_RADIUS * math.cos(heading), y + ROBOT_RADIUS * math.sin(heading))
        axes.plot(path[:, 0], path[:, 1], color=_PATH, linewidth=0.7)
        axes.add_patch(Circle((x, y), ROBOT_RADIUS, facecolor="white", edgecolor=_ROBOT, zorder=3))
        axes.plot((x, nose[0]), (y, nose[1]), color=_ROBOT, zorder=4)
