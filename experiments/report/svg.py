"""Inline SVG. The page does without Matplotlib, whose import alone outlasts a short run."""

import html
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from polyglue.experiments.formatting import shortened
from polyglue.experiments.report.charts import BAND_OPACITY, Chart
from polyglue.experiments.report.wording import printable
from polyglue.experiments.statistics import Estimate, Floats

WIDTH, HEIGHT = 480, 230
LEFT, RIGHT, TOP, BOTTOM = 62, 18, 10, 36
BAR_WIDTH = 170


def escape(text: str, quote: bool = False) -> str:
    """Any text, made safe for HTML."""
    return html.escape(printable(text), quote)


def render(chart: Chart) -> str:
    """The picture, or nothing if the chart has no line."""
    if not chart.lines:
        return ""

    def scaled(y: ArrayLike) -> Floats:
        values = np.asarray(y, float)
        return np.arcsinh(values / chart.log_beyond) if chart.log_beyond else values

    heights = [y for line in chart.lines for y in (line.y, *(line.band or ()))]
    values = scaled(np.concatenate([*heights, chart.levels]))
    low, high = float(values.min()), float(values.max())
    flat = high - low <= 1e-9 * abs(high)
    margin = (abs(high) / 10 or 1.0) if flat else (high - low) / 20
    low, high = low - margin, high + margin
    room = 0.3 if chart.x_ticks else 0
    first = min(0, *(line.x[0] for line in chart.lines)) - room
    last = max(line.x[-1] for line in chart.lines) + room

    def across(x: ArrayLike) -> Floats:
        return np.asarray(np.interp(np.asarray(x, float), (first, last), (LEFT, WIDTH - RIGHT)))

    def up(y: ArrayLike) -> Floats:
        return np.interp(scaled(y), (low, high), (HEIGHT - BOTTOM, TOP))

    def points(x: ArrayLike, y: ArrayLike, between: str = " ") -> str:
        return between.join(map("{:.0f} {:.1f}".format, across(x).tolist(), up(y).tolist()))

    parts, rule = [], f"H{WIDTH - RIGHT}"
    y_ticks = ticks(low, high)
    if chart.log_beyond:
        sizes = chart.log_beyond * 10.0 ** np.arange(int(max(-low, high) / math.log(10)) + 1)
        inside = [y for y in (*-sizes[::-1], *sizes) if low <= scaled(y) <= high]
        y_ticks = [(y, _label(y)) for y in inside[:: len(inside) // 7 + 1]]
    for tick, label in y_ticks:
        y = f"{up(tick):.1f}"
        parts.append(f'<path class="grid" d="M{LEFT} {y}{rule}"/>')
        parts.append(f'<text class="end" x="{LEFT - 6}" y="{y}" dy="4">{label}</text>')
    for tick, label in chart.x_ticks.items() or ticks(first, last, chart.x_label == "steps"):
        parts.append(f'<text x="{across(tick):.0f}" y="{HEIGHT - 20}">{escape(label)}</text>')
    parts += [f'<path class="level" d="M{LEFT} {up(y):.1f}{rule}"/>' for y in chart.levels]
    for line in reversed(chart.lines):
        if line.band:
            outline = points(np.r_[line.x, line.x[::-1]], np.r_[line.band[0], line.band[1][::-1]])
            parts.append(
                f'<path fill="{line.colour}" fill-opacity="{BAND_OPACITY}" d="M{outline}"/>'
            )
        path, width = points(line.x, line.y), line.width
        if not line.is_joined or len(line.x) == 1:
            path, width = points(line.x, line.y, "h0M") + "h0", 5
        parts.append(
            f'<path fill="none" stroke="{line.colour}" stroke-width="{width}" d="M{path}">'
            f"<title>{escape(shortened(line.label, 80))}</title></path>"
        )
    x_label, y_label = (escape(shortened(text, 36)) for text in (chart.x_label, chart.y_label))
    return (
        f'<svg class="curves" viewBox="0 0 {WIDTH} {HEIGHT}" role="img" '
        f'aria-label="{escape(chart.title, quote=True)}">{"".join(parts)}'
        f'<text x="{(WIDTH + LEFT - RIGHT) // 2}" y="{HEIGHT - 3}">{x_label}</text>'
        f'<text transform="translate(10 {(HEIGHT + TOP - BOTTOM) // 2}) rotate(-90)">'
        f"{y_label}{' (log scale)' if chart.log_beyond else ''}</text></svg>"
    )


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
