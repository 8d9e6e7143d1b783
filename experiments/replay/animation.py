"""Two films side by side on one clock, above the learning curve, as a GIF."""

import io
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray
from PIL import Image

from polyglue.experiments.episodes import curve_edges, rewards_per_bin
from polyglue.experiments.formatting import counted, shortened
from polyglue.experiments.replay.scene import (
    BODY,
    DANGER,
    FILLS,
    FLOOR,
    GOAL,
    INK,
    INKS,
    MUTED,
    Scene,
)
from rlglue_bridge.compiled import Floats, Floats2

WIDTH, HEIGHT, PANEL, MARGIN = 720, 520, 330, 20  # pixels
MOST_FRAMES = 200
FRAME_MS, LAST_FRAME_MS = 50, 2000
CURVE_POINTS = 25


@dataclass
class Film:
    """One episode, as far as it was filmed. Entry n is the situation after n steps."""

    poses: list[Floats]
    returns: list[float]
    finished: bool = False

    @property
    def steps(self) -> int:
        """How many steps were filmed."""
        return len(self.poses) - 1


def steps_shown(scene: Scene, early: Film, late: Film) -> int:
    """All of an episode that ends, if it is the late one; and enough of the other to compare."""
    wanted = max(scene.shortest, math.ceil(1.25 * late.steps) if late.finished else 0)
    return min(wanted, max(early.steps, late.steps))


def poses_at(scene: Scene, film: Film, clock: Floats) -> Floats2:
    """Between two steps a pose is interpolated, and after the last it stays."""
    poses = np.array(film.poses)
    poses[:, scene.angles] = np.unwrap(poses[:, scene.angles], axis=0)
    return np.column_stack([np.interp(clock, np.arange(len(poses)), part) for part in poses.T])


class _Panel:
    def __init__(self, axes: Axes, scene: Scene, film: Film, clock: Floats, room: Floats2) -> None:
        self._scene, self._film = scene, film
        # The steps join the frames' times, so that a trail cuts no corners in a fast film.
        times = np.union1d(clock, np.arange(clock[-1]))
        self._times = times[times <= film.steps]
        self._poses = poses_at(scene, film, self._times)
        self._stage = scene.stage(_bare(axes), room)
        self._status = axes.text(0, -0.025, "", va="top", transform=axes.transAxes)
        self._return = axes.text(1, -0.025, "", va="top", ha="right", transform=axes.transAxes)
        self._return.set_color(MUTED)
        self.artists = [*self._stage.artists, self._status, self._return]
        for artist in self.artists:
            artist.set_animated(True)

    def show(self, time: float) -> None:
        film, step = self._film, min(int(time), self._film.steps)
        self._stage.move(self._poses[: np.searchsorted(self._times, time, side="right")])
        self._return.set_text(f"return {_number_text(film.returns[step])}")
        if film.finished and step == film.steps:
            word, good = self._scene.ending(film.poses[-1])
            self._status.set(text=f"step {step:,}: {word}", color=GOAL if good else DANGER)
        else:
            self._status.set(text=f"step {step:,}", color=MUTED)


def _number_text(number: float) -> str:
    text = f"{number:,.0f}" if abs(number) >= 1000 else f"{number:.4g}"
    return text.replace("-", "−")


def _axes(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    return figure.add_axes((left / WIDTH, bottom / HEIGHT, width / WIDTH, height / HEIGHT))


def _bare(axes: Axes) -> Axes:
    axes.set(xticks=[], yticks=[], facecolor=FLOOR)
    axes.spines[:].set_visible(False)
    return axes


def still(scene: Scene, poses: Floats2) -> NDArray[np.uint8]:
    """One picture of the last pose, of shape (height, width, 3)."""
    with style.context("default"):
        canvas: Any = FigureCanvasAgg(Figure(figsize=(4, 4), dpi=100))
        scene.stage(_bare(canvas.figure.add_axes((0, 0, 1, 1))), poses).move(poses)
        canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3].copy()


def _draw_curve(axes: Axes, curve: list[float], steps: int) -> None:
    edges = curve_edges(steps)
    firsts = np.arange(0, len(edges), math.ceil(len(edges) / CURVE_POINTS))
    totals, edges = np.add.reduceat(curve, firsts), np.maximum.reduceat(edges, firsts)
    paid = rewards_per_bin(edges)
    rewards = totals[paid > 0] / paid[paid > 0]
    axes.plot(edges[paid > 0], rewards, color=BODY, lw=1.3)
    axes.set_xlim(0, steps)
    if len(rewards) and rewards.max() < 0 and rewards.min() < 100 * rewards.max():  # crashes
        axes.set_yscale("symlog", linthresh=-rewards.max() / 2)
        axes.set_yticks([rewards.min(), rewards.max()])
        axes.set_ylim(1.5 * rewards.min(), rewards.max() / 1.5)
        axes.minorticks_off()
    else:
        axes.yaxis.set_major_locator(MaxNLocator(2))
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(lambda number, _: _number_text(number))
    axes.set_title("reward per step", loc="left", size=8, color=MUTED, pad=3)
    axes.tick_params(labelsize=8, colors=MUTED, length=2)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set_color(MUTED)


def animate(
    scene: Scene, early: Film, late: Film, curve: list[float], steps: int, title: str
) -> bytes:
    """The bytes of the GIF. `curve` is the learning curve of a budget of `steps`."""
    shown = steps_shown(scene, early, late)
    clock = np.linspace(0, shown, 1 + min(MOST_FRAMES, math.ceil(shown * scene.frames_per_step)))
    room = np.array(early.poses[: shown + 1] + late.poses[: shown + 1])
    with style.context("default"):  # the layout is in pixels, and a user's style would break it
        figure = Figure(figsize=(WIDTH / 100, HEIGHT / 100), dpi=100)
        title = shortened(title, 64)
        corner = MARGIN / WIDTH, 1 - 26 / HEIGHT
        figure.text(*corner, title, size=12, weight="bold", color=INK, parse_math=False)
        panels = []
        for left, film, heading in (
            (MARGIN, early, "First episode"),
            (WIDTH - MARGIN - PANEL, late, f"After {counted(steps, 'step')}"),
        ):
            axes = _axes(figure, left, 128, PANEL, PANEL)
            axes.set_title(heading, loc="left", size=10, color=INK, pad=5)
            panels.append(_Panel(axes, scene, film, clock, room))
        _draw_curve(_axes(figure, 76, 26, WIDTH - 76 - 40, 50), curve, steps)
        return _encode(list(_frames(figure, panels, clock)))


def _frames(figure: Figure, panels: list[_Panel], clock: Floats) -> Iterator[Image.Image]:
    """The scenery is drawn once, and only the moving parts again."""
    canvas: Any = FigureCanvasAgg(figure)
    canvas.draw()
    scenery = canvas.copy_from_bbox(figure.bbox)
    palette = _palette()
    for time in clock:
        canvas.restore_region(scenery)
        for panel in panels:
            panel.show(time)
            for artist in panel.artists:
                figure.draw_artist(artist)
        picture = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        yield picture.quantize(palette=palette, dither=Image.Dither.NONE)


def _palette() -> Image.Image:
    """The scenes' colours and their soft edges. With one palette, a frame stores only changes."""
    inks, fills = to_rgba_array(INKS)[:, :3], to_rgba_array(FILLS)[:, :3]
    edges = [share * inks + (1 - share) * fill for fill in fills[:2] for share in (0.25, 0.5, 0.75)]
    palette = Image.new("P", (1, 1))
    palette.putpalette(np.round(255 * np.vstack([inks, fills, *edges])).astype(np.uint8).tobytes())
    return palette


def _encode(frames: list[Image.Image]) -> bytes:
    file = io.BytesIO()
    durations = [FRAME_MS] * (len(frames) - 1) + [LAST_FRAME_MS]
    frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0)
    return file.getvalue()
