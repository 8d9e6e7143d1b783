"""`tuning.json`: what a search is over, and the trials that it has finished."""

import json
import math
from pathlib import Path
from typing import Any

from polyglue.experiments.tuning.sampling import Trial
from rlglue_bridge.errors import PolyglueError
from rlglue_bridge.files import atomic_write, require_version

NAME = "tuning.json"
FORMAT_VERSION = 1


class Journal:
    """Opens a folder's journal, which must be of the same `search` if it has any trial."""

    def __init__(self, folder: Path, search: dict[str, Any]) -> None:
        self._path, self._search = folder / NAME, search
        self.trials: list[Trial] = []
        if not self._path.exists():
            return
        try:
            stored = json.loads(self._path.read_bytes())
            require_version(self._path, stored["format_version"], FORMAT_VERSION)
            for key, now in search.items():
                if (was := stored["search"][key]) != now:
                    raise PolyglueError(
                        f"{folder} holds a different search: its {key} are {was}, not {now}; "
                        "use another --out"
                    )
            for number, row in enumerate(stored["trials"], start=1):
                value = -math.inf if row["value"] is None else float(row["value"])
                settings = {name: row["settings"][name] for name in search["ranges"]}
                self.trials.append(Trial(number, settings, value))
        except (ValueError, KeyError, TypeError):
            raise PolyglueError(f"{self._path} is damaged, or is not polyglue's") from None

    def add(self, settings: dict[str, Any], value: float) -> Trial:
        """Store a finished trial."""
        self.trials.append(trial := Trial(len(self.trials) + 1, settings, value))
        rows = [
            {"settings": one.settings, "value": one.value if math.isfinite(one.value) else None}
            for one in self.trials
        ]
        whole = {"format_version": FORMAT_VERSION, "search": self._search, "trials": rows}
        with atomic_write(self._path) as file:
            file.write(json.dumps(whole, indent=1).encode())
        return trial
