"""What a search found, and how its winner did on what the search never saw."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from polyglue.environments.polyathlon_tasks.settings import PolyathlonSettings
from polyglue.experiments.cells import Mdp
from polyglue.experiments.formatting import counted, seeds_text
from polyglue.experiments.report.results import Results, load
from polyglue.experiments.statistics import Estimate

if TYPE_CHECKING:
    from polyglue.experiments.tuning.sampling import Trial

TUNED, DEFAULTS = "tuned", "defaults"  # the labels of the test's entrants


@dataclass(frozen=True, repr=False)
class Tuning:
    """What `tune` returns. Printing it gives the winner and the figures to quote.

    `best` has the winner's settings, and `trials` each trial's `number`, `settings` and `value`.
    `results` is the test, whose entrants are `tuned` and `defaults`. The fields of those names
    have their `measure` there, with its 95% interval, or None after a failed cell.
    """

    best: dict[str, Any]
    trials: "list[Trial]"
    results: Results
    measure: str
    tuned: Estimate | None
    defaults: Estimate | None
    unseen_mdps: list[str]  # those of the test that the search never played
    folder: Path

    def search_results(self) -> Results:
        """The cells of the search, with an entrant for each trial."""
        return load(self.folder / "search")

    def __repr__(self) -> str:
        results, new = self.results, len(self.unseen_mdps)
        seen = len(results.mdps) - new
        tasks = [f"{counted(new, 'MDP')} that the search never saw"] * bool(new)
        tasks += [f"{counted(seen, 'MDP')} that it was tuned on"] * bool(seen)
        chance = results.probability_of_improvement(TUNED, DEFAULTS)
        leader = results.clear_leader(TUNED, DEFAULTS)
        verdict = f"a clear lead for `{leader}`" if leader else "no clear difference"
        return (
            f"The best of {counted(len(self.trials), 'trial')}: {settings_text(self.best)}\n"
            f"On the new seeds {seeds_text(results.seeds)}, and {' and '.join(tasks)}:\n"
            f"  {self.measure}, tuned: {_text(self.tuned)}\n"
            f"  {self.measure}, defaults: {_text(self.defaults)}\n"
            f"  chance that a tuned run does better: {_text(chance)}; {verdict}"
        )


def unseen(tested: Iterable[Mdp], searched: Iterable[Mdp]) -> list[str]:
    """The names of the tested MDPs that were not searched, under that name or another."""

    def identity(mdp: Mdp) -> object:
        if mdp.target.text == "polyathlon":  # its suites repeat each other's tasks
            return PolyathlonSettings.parse(mdp.settings).task()
        return mdp.target, mdp.settings

    seen = list(map(identity, searched))
    return [mdp.name for mdp in tested if identity(mdp) not in seen]


def settings_text(settings: dict[str, Any]) -> str:
    """`KEY=VALUE` words, as `--set` takes them."""
    return " ".join(
        f"{key}={value if isinstance(value, str) else json.dumps(value, separators=(',', ':'))}"
        for key, value in settings.items()
    )


def value_text(value: float) -> str:
    """A score, a return or a total."""
    return f"{value:,.3f}" if abs(value) < 10 else f"{value:,.1f}"


def _text(estimate: Estimate | None) -> str:
    if estimate is None:
        return "none, since a cell failed"
    ends = ", ".join(map(value_text, estimate.interval or ()))
    return value_text(estimate.value) + f" [{ends}]" * bool(ends)
