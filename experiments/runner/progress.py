"""Progress and time remaining: a bar on a terminal or in a notebook, and plain lines elsewhere."""

import importlib
import time
from typing import Any, Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from polyglue.experiments.formatting import duration
from rlglue_bridge.errors import notify

_LINE_EVERY, _DRAW_EVERY = 10.0, 0.2  # seconds


class RunProgress:
    """The display for so many cells (or 0) and steps. It shows within the `with` block."""

    def __init__(self, cells: int, steps: int, quiet: bool = False) -> None:
        console = Console(stderr=True)
        self._cells, self._steps = cells, max(steps, 1)
        self._lines = not (quiet or console.is_terminal or console.is_jupyter)
        self._notebook: Any = None  # Rich's own bar would need ipywidgets there
        if console.is_jupyter and not quiet:
            display = importlib.import_module("IPython.display").display
            self._notebook = display({"text/plain": ""}, raw=True, display_id=True)
        columns = (BarColumn(), TaskProgressColumn(), TextColumn("{task.description}"))
        is_hidden = quiet or self._lines or console.is_jupyter
        self._bar = Progress(*columns, console=console, transient=True, disable=is_hidden)
        self._task = self._bar.add_task("", total=self._steps)
        self._start = self._last_line = time.monotonic()
        self._first: tuple[float, int] | None = None  # start-up is left out of the estimate

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def update(self, cells: int, steps: int) -> None:
        """Show how many cells and steps are done."""
        now = time.monotonic()
        text = f"{cells:,}/{self._cells:,} cells" if self._cells else f"{steps:,} steps"
        text += f", {duration(round(now - self._start))} gone"
        self._first = self._first or ((now, steps) if steps else None)
        if self._first and steps > self._first[1]:
            pace = (now - self._first[0]) / (steps - self._first[1])
            text += f", {duration(round(pace * (self._steps - steps)))} left"
        self._bar.update(self._task, completed=steps, description=text)
        if self._notebook and (now - self._last_line >= _DRAW_EVERY or steps >= self._steps):
            self._last_line = now
            bar = f'<progress value="{steps}" max="{self._steps}"></progress> {text}'
            self._notebook.update({"text/html": bar, "text/plain": text}, raw=True)
        if self._lines and now - self._last_line >= _LINE_EVERY:
            self._last_line = now
            notify(f"{steps / self._steps:.0%}, {text}")
