"""Progress and time remaining on standard error: a bar on a terminal, and plain lines elsewhere."""

import time
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from polyglue.experiments.formatting import duration
from rlglue_bridge.errors import notify

_LINE_EVERY = 10.0  # seconds


class RunProgress:
    """The display for a run of so many cells and steps. It shows within the `with` block."""

    def __init__(self, cells: int, steps: int, quiet: bool = False) -> None:
        console = Console(stderr=True)
        self._cells, self._steps = cells, max(steps, 1)
        self._lines = not (quiet or console.is_terminal)
        columns = (BarColumn(), TaskProgressColumn(), TextColumn("{task.description}"))
        self._bar = Progress(
            *columns, console=console, transient=True, disable=quiet or self._lines
        )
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
        text = f"{cells:,}/{self._cells:,} cells, {duration(round(now - self._start))} gone"
        self._first = self._first or ((now, steps) if steps else None)
        if self._first and steps > self._first[1]:
            pace = (now - self._first[0]) / (steps - self._first[1])
            text += f", {duration(round(pace * (self._steps - steps)))} left"
        self._bar.update(self._task, completed=steps, description=text)
        if self._lines and now - self._last_line >= _LINE_EVERY:
            self._last_line = now
            notify(f"{steps / self._steps:.0%}, {text}")
