"""Score against each setting that differs between entrants of one agent."""

import json
from collections import defaultdict
from typing import Any, NamedTuple

from polyglue.experiments.analysis.ranking import Standing
from polyglue.experiments.analysis.results import ResultSet


class Sweep(NamedTuple):
    """The entrants that have each value of one setting, the best first. Values are in order."""

    agent: str
    setting: str
    by_value: dict[str, list[Standing]]

    def scores(self, value: str) -> list[float]:
        """The mean score of each entrant that has the value."""
        return [standing.mean.value for standing in self.by_value[value] if standing.mean]


def find_sweeps(results: ResultSet) -> list[Sweep]:
    """A sweep for each setting of an agent that has two values or more among scored entrants."""
    by_target = defaultdict(list)
    for standing in results.leaderboard:
        if standing.mean:
            definition = results.agent_definitions[standing.agent]
            by_target[definition.get("target", "")].append((standing, definition["settings"]))
    sweeps = []
    for target, entrants in by_target.items():
        for setting in dict.fromkeys(key for _, settings in entrants for key in settings):
            by_value = defaultdict(list)
            for standing, settings in entrants:
                by_value[_text(settings.get(setting, "default"))].append(standing)
            if len(by_value) > 1:
                ordered = {value: by_value[value] for value in sorted(by_value, key=_order)}
                sweeps.append(Sweep(target, setting, ordered))
    return sweeps


def _text(value: Any) -> str:
    if value is None:
        return "auto"
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def _order(text: str) -> tuple[float, str]:
    try:
        return float(text), text
    except ValueError:
        return float("inf"), text
