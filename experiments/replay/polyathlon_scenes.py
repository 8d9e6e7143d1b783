"""Pictures of the Polyathlon's six families that have a state."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Polygon, Rectangle, Wedge

from polyglue.environments.polyathlon import Polyathlon
from polyglue.environments.polyathlon.acrobot import GOAL_HEIGHT
from polyglue.environments.polyathlon.cart_pole import FALLEN, HALF_LENGTH, STEADY, TRACK, UPRIGHT
from polyglue.environments.polyathlon.cat_and_mouse import CAT, MOUSE
from polyglue.environments.polyathlon.grid_world import SIDE, SOLID, WALKER, overlaps
from polyglue.environments.polyathlon.mountain_car import LEFT, RIGHT, SUMMIT
from polyglue.environments.polyathlon.state import PolyathlonState
from polyglue.environments.polyathlon_tasks import codes
from polyglue.environments.polyathlon_tasks.maps import MAPS
from polyglue.experiments.replay import scene
from polyglue.experiments.replay.scene import Scene, Stage
from rlglue_bridge.compiled import Floats, Floats2


class _PolyathlonScene(Scene):
    def pose(self, state: PolyathlonState) -> Floats:
        """The hidden state."""
        return state.hidden.copy()


def _hill(position: Floats | float) -> Floats:
    return np.asarray(0.45 * np.sin(3 * position))


class MountainCarScene(_PolyathlonScene):
    """The car, and the stretch of road that it has covered."""

    shortest, frames_per_step = 250, 0.5
    _OUTLINE = np.array([-9 + 3j, 9 + 3j, 9 + 7j, 5 + 8j, 3 + 12j, -5 + 12j, -7 + 8j, -9 + 8j]) / 90
    _WHEELS = np.array([-5 + 3j, 5 + 3j]) / 90

    def stage(self, axes: Axes, poses: Floats2) -> Stage:
        """The valley, and a flag at the summit."""
        axes.set(xlim=(LEFT - 0.12, RIGHT + 0.08), ylim=(-0.85, 1.15))
        road = np.linspace(LEFT - 0.2, RIGHT + 0.2, 200)
        axes.fill_between(
            road, -1, _hill(road), facecolor=scene.GROUND, edgecolor=scene.WALL, lw=1.5
        )
        top = float(_hill(SUMMIT))
        axes.plot([SUMMIT, SUMMIT], [top, top + 0.3], color=scene.INK, lw=1.5)
        axes.fill(SUMMIT + np.array([0, 0.15, 0]), top + np.array([0.3, 0.24, 0.18]), scene.GOAL)
        (reach,) = axes.plot([], [], color=scene.TRAIL, lw=4)
        car = Polygon([(0, 0)], color=scene.BODY, joinstyle="round")
        axes.add_patch(car)
        (wheels,) = axes.plot([], [], "o", color=scene.INK, markersize=6)

        def move(past: Floats2) -> None:
            covered = np.linspace(past[:, 0].min(), past[:, 0].max(), 60)
            reach.set_data(covered, _hill(covered))
            x = past[-1, 0]
            slope = 1 + 1j * (_hill(x + 1e-3) - _hill(x)) / 1e-3
            body, hubs = (
                x + 1j * _hill(x) + part * slope / abs(slope)
                for part in (self._OUTLINE, self._WHEELS)
            )
            car.set_xy(np.column_stack([body.real, body.imag]))
            wheels.set_data(hubs.real, hubs.imag)

        return Stage([reach, car, wheels], move)


class AcrobotScene(_PolyathlonScene):
    """Each link is drawn at its own angle from straight down, as the goal test reads them."""

    shortest, frames_per_step, angles = 60, 3.0, (0, 1)

    def stage(self, axes: Axes, poses: Floats2) -> Stage:
        """The height that the tip must pass."""
        axes.set(xlim=(-2.25, 2.25), ylim=(-2.25, 2.25))
        axes.axhspan(GOAL_HEIGHT, 2.25, color=scene.GOAL_FILL, lw=0)
        axes.axhline(GOAL_HEIGHT, color=scene.GOAL, lw=1)
        (trail,) = axes.plot([], [], color=scene.TRAIL, lw=1.5)
        (links,) = axes.plot([], [], "o-", color=scene.BODY, lw=6, ms=9, mfc="white", mew=2)

        def move(past: Floats2) -> None:
            angles = past[-14:, :2]
            x, y = np.sin(angles).cumsum(axis=1), -np.cos(angles).cumsum(axis=1)
            trail.set_data(x[:, 1], y[:, 1])
            links.set_data([0, *x[-1]], [0, *y[-1]])

        return Stage([trail, links], move)


class GridWorldScene(_PolyathlonScene):
    """The map, and the path of each body on it."""

    shortest, frames_per_step = 70, 2.0
    # For each body: its size, the size at which it is drawn, its colour and its trail's.
    bodies: tuple[tuple[float, float, str, str], ...] = ((WALKER, 6, scene.BODY, scene.TRAIL),)

    def stage(self, axes: Axes, poses: Floats2) -> Stage:
        """The goal and the barriers, which are pale if they only slow a body."""
        axes.set(xlim=(-4, SIDE + 4), ylim=(-4, SIDE + 4))
        axes.add_patch(Rectangle((0, 0), SIDE, SIDE, fill=False, ec=scene.WALL, lw=1.5))
        world = MAPS[self.environment.settings.task().dynamics.map]
        x, y, width, height = world.goal
        axes.add_patch(Rectangle((x, y), width, height, fc=scene.GOAL_FILL, ec=scene.GOAL))
        for x, y, width, height, strength in world.barriers:
            colour = scene.WALL if strength == SOLID else scene.GROUND
            axes.add_patch(Rectangle((x, y), width, height, color=colour, lw=0))
        trails = [axes.plot([], [], color=colour, lw=2)[0] for *_, colour in self.bodies]
        squares = [Rectangle((0, 0), side, side, color=ink) for _, side, ink, _ in self.bodies]
        for square in squares:
            axes.add_patch(square)

        def move(past: Floats2) -> None:
            for index, (size, side, _, _) in enumerate(self.bodies):
                centres = past[:, 2 * index : 2 * index + 2] + size / 2
                trails[index].set_data(*centres.T)
                squares[index].set_xy(centres[-1] - side / 2)

        return Stage([*trails, *squares], move)


class CatAndMouseScene(GridWorldScene):
    """The mouse and the cat, both to scale."""

    frames_per_step = 3.0
    bodies = (
        (MOUSE, MOUSE, scene.BODY, scene.TRAIL),
        (CAT, CAT, scene.DANGER, scene.DANGER_TRAIL),
    )

    def ending(self, pose: Floats) -> tuple[str, bool]:
        """A mouse that is caught at home counts as caught."""
        caught = overlaps(pose[0], pose[1], MOUSE, pose[2], pose[3], CAT, CAT)
        return ("caught", False) if caught else ("home", True)


class BalancingScene(_PolyathlonScene):
    """The cart on its track, and the sector in which the pole should be."""

    shortest, frames_per_step, angles = 250, 1.0, (2,)
    sector = FALLEN  # radians either side of upright

    def stage(self, axes: Axes, poses: Floats2) -> Stage:
        """The track and its two ends."""
        length = 2 * HALF_LENGTH * self.environment.settings.task().dynamics.length
        axes.set(xlim=(-TRACK - 0.6, TRACK + 0.6), ylim=(-TRACK - 0.6, TRACK + 0.6))
        axes.plot([-TRACK, TRACK], [0, 0], "|-", color=scene.WALL, lw=1.5, ms=14, mew=2)
        spread = np.degrees(self.sector)
        sector = Wedge((0, 0), 1.1 * length, 90 - spread, 90 + spread, color=scene.GOAL_FILL)
        cart = Rectangle((0, 0), 0.5, 0.24, color=scene.INK)
        axes.add_patch(sector)
        axes.add_patch(cart)
        (trail,) = axes.plot([], [], color=scene.TRAIL, lw=1.5)
        (pole,) = axes.plot([], [], color=scene.BODY, lw=4, solid_capstyle="round")

        def move(past: Floats2) -> None:
            position, angle = past[-40:, 0], past[-40:, 2]
            x, y = position + length * np.sin(angle), length * np.cos(angle)
            sector.set_center((position[-1], 0))
            cart.set_xy((position[-1] - 0.25, -0.12))
            trail.set_data(x, y)
            pole.set_data([position[-1], x[-1]], [0, y[-1]])

        return Stage([sector, cart, trail, pole], move)

    def ending(self, pose: Floats) -> tuple[str, bool]:
        """Balancing can only end badly."""
        return "off the track" if abs(pose[0]) > TRACK else "fell", False


class SwingUpScene(BalancingScene):
    """The same cart, with the sector in which the pole should come to rest."""

    shortest, frames_per_step, sector = 120, 1.5, UPRIGHT

    def ending(self, pose: Floats) -> tuple[str, bool]:
        """Success counts even on the step that leaves the track."""
        is_up = abs(pose[2]) < UPRIGHT and abs(pose[3]) < STEADY
        return ("upright", True) if is_up else ("off the track", False)


def polyathlon_scene(environment: Polyathlon) -> Scene | None:
    """The scene of the task's family, or None for a bandit."""
    scenes: dict[int, type[_PolyathlonScene]] = {
        codes.MOUNTAIN_CAR: MountainCarScene,
        codes.ACROBOT: AcrobotScene,
        codes.GRID_WORLD: GridWorldScene,
        codes.CAT_AND_MOUSE: CatAndMouseScene,
        codes.POLE_BALANCING: BalancingScene,
        codes.POLE_SWING_UP: SwingUpScene,
    }
    scene_type = scenes.get(environment.settings.task().dynamics.family.code)
    return scene_type(environment) if scene_type else None
