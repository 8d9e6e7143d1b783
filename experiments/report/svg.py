"""Inline SVG. The page does without Matplotlib, whose import alone outlasts a short run."""

import html
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from polyglue.experiments.formatting import shortened
from polyglue.experiments.report.wording import printable
from polyglue.experiments.statistics import Estimate, Floats

WIDTH, HEIGHT = 480, 230
LEFT, RIGHT, TOP, BOTTOM = 62, 18, 10, 36
BAR_WIDTH = 170


def escape(text: str, quote: bool = False) -> str:
    """Any text, made safe for HTML."""
    return html.escape(printable(text), quote)


class SvgAxes:
    """The few methods of Matplotlib's `Axes` that `draw_curves` calls."""

    def __init__(self) -> None:
        self._paths: list[tuple[Floats, Floats, str, str]] = []  # x, y, attributes, tooltip
        self._levels: list[tuple[float, str]] = []
        self._linear_below = 0.0  # 0: linear everywhere

    def plot(self, x: ArrayLike, y: ArrayLike, color: str, linewidth: float, label: str) -> None:
        """Draw a line, with its label as a tooltip."""
        style = f'fill="none" stroke="{color}" stroke-width="{linewidth}"'
        tooltip = f"<title>{escape(shortened(label, 80))}</title>"
        self._paths.append((np.asarray(x, float), np.asarray(y, float), style, tooltip))

    def fill_between(
        self, x: ArrayLike, low: Floats, high: Floats, color: str, alpha: float, linewidth: float
    ) -> None:
        """Draw a band."""
        style = f'fill="{color}" fill-opacity="{alpha}" stroke-width="{linewidth}"'
        self._paths.append((np.r_[x, np.flip(x)], np.r_[low, np.flip(high)], style, ""))

    def axhline(self, y: float, color: str, linewidth: float, linestyle: str) -> None:
        """Draw a level across the plot."""
        dashes = ' stroke-dasharray="5 4"' if linestyle == "--" else ""
        self._levels.append((y, f'stroke="{color}" stroke-width="{linewidth}"{dashes}'))

    def set_yscale(self, scale: str, linthresh: float) -> None:
        """With `symlog`, the axis is logarithmic beyond ±`linthresh`."""
        self._linear_below = linthresh if scale == "symlog" else 0.0

    def render(self, description: str, unit: str) -> str:
        """The picture, or nothing if no curve was drawn."""
        if not self._paths:
            return ""
        values = np.concatenate([path[1] for path in self._paths] + [[y] for y, _ in self._levels])
        low, high = self._scaled([values.min(), values.max()]).tolist()
        flat = high - low <= 1e-9 * abs(high)
        margin = (abs(high) / 10 or 1.0) if flat else (high - low) / 20
        low, high = low - margin, high + margin
        last = max(path[0].max() for path in self._paths)

        def across(x: ArrayLike) -> Floats:
            return np.asarray(np.interp(np.asarray(x, float), (0, last), (LEFT, WIDTH - RIGHT)))

        def up(y: ArrayLike) -> Floats:
            return np.interp(self._scaled(y), (low, high), (HEIGHT - BOTTOM, TOP))

        parts = []
        rule = f"H{WIDTH - RIGHT}"
        for tick, label in self._y_ticks(low, high):
            y = f"{up(tick):.1f}"
            parts.append(f'<path class="grid" d="M{LEFT} {y}{rule}"/>')
            parts.append(f'<text class="end" x="{LEFT - 6}" y="{y}" dy="4">{label}</text>')
        for tick, label in ticks(0, last, least_step=1):
            parts.append(f'<text x="{across(tick):.0f}" y="{HEIGHT - 20}">{label}</text>')
        parts += [f'<path {style} d="M{LEFT} {up(y):.1f}{rule}"/>' for y, style in self._levels]
        for xs, ys, style, tooltip in self._paths:
            points = " ".join(map("{:.0f} {:.1f}".format, across(xs).tolist(), up(ys).tolist()))
            dot = "h0" if len(xs) == 1 else ""
            parts.append(f'<path {style} d="M{points}{dot}">{tooltip}</path>')
        scale = " (log scale)" if self._linear_below else ""
        return (
            f'<svg class="curves" viewBox="0 0 {WIDTH} {HEIGHT}" role="img" '
            f'aria-label="{escape(description, quote=True)}">{"".join(parts)}'
            f'<text x="{(WIDTH + LEFT - RIGHT) // 2}" y="{HEIGHT - 3}">steps</text>'
            f'<text transform="translate(10 {(HEIGHT + TOP - BOTTOM) // 2}) rotate(-90)">'
            f"{unit}{scale}</text></svg>"
        )

    def _scaled(self, y: ArrayLike) -> Floats:
        values = np.asarray(y, float)
        return np.arcsinh(values / self._linear_below) if self._linear_below else values

    def _y_ticks(self, low: float, high: float) -> list[tuple[float, str]]:
        if not self._linear_below:
            return ticks(low, high)
        sizes = self._linear_below * 10.0 ** np.arange(int(max(-low, high) / math.log(10)) + 1)
        inside = [y for y in (*-sizes[::-1], *sizes) if low <= self._scaled(y) <= high]
        return [(y, _label(y)) for y in inside[:: len(inside) // 7 + 1]]


def ticks(low: float, high: float, least_step: float = 0) -> list[tuple[float, str]]:
    """Three to six round values in a range, with their labels."""
    power = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if (high - low) / (power * factor) < 5.5)
    step = max(step, least_step)
    indices = range(math.ceil(low / step), math.floor(high / step + 1e-9) + 1)
    return [(index * step, _label(index * step)) for index in indices]


def interval_bars(estimates: Sequence[Estimate | None], colours: Sequence[str]) -> list[str]:
    """A dot and its interval for each estimate, on one scale that has marks at 0 and 1."""
    known = [value for each in estimates if each for value in (each.value, *(each.interval or ()))]
    low, high = min([0.0, *known]), max([1.0, *known])

    def across(value: float) -> str:
        return f"{6 + (value - low) / (high - low) * (BAR_WIDTH - 12):.1f}"

    def bar(estimate: Estimate, colour: str) -> str:
        start, end = map(across, estimate.interval or (estimate.value, estimate.value))
        return (
            f'<svg class="bar" viewBox="0 0 {BAR_WIDTH} 16" color="{colour}">'
            f'<path class="grid" d="M{across(0)} 2v12m0-6H{across(1)}m0-6v12"/>'
            f'<path class="span" d="M{start} 8H{end}"/>'
            f'<circle cx="{across(estimate.value)}" cy="8" r="2.5"/></svg>'
        )

    return [
        bar(each, colour) if each else "" for each, colour in zip(estimates, colours, strict=True)
    ]


def _label(value: float) -> str:
    for suffix, size in (("", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if abs(value) >= size * (1 - 1e-9):
            return f"{value / size:.6g}{suffix}" if suffix else f"{value:.3g}"
    return f"{value:z.6g}"
