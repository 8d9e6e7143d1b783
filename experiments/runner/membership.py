"""A run's place in its results folder: whom it adds, replaces and withdraws, and with what code."""

from collections.abc import Sequence
from pathlib import Path

from polyglue.experiments.analysis import store
from polyglue.experiments.analysis.manifest import (
    changed_agents,
    record_run,
    require_same_experiment,
    stored_manifest,
)
from polyglue.experiments.analysis.superseding import set_aside
from polyglue.experiments.cells import Cell, CellOutput, CellResult
from polyglue.experiments.config.run_config import RunConfig
from polyglue.experiments.formatting import seeds_text
from polyglue.experiments.runner.entrants import LoadedRun
from polyglue.experiments.runner.provenance import Provenance
from rlglue_bridge.errors import PolyglueError, notify, unknown


class Membership:
    """`provenance` has the entrants that play: those of the run that are not withdrawn."""

    def __init__(self, folder: Path, config: RunConfig, loaded: LoadedRun) -> None:
        self._folder, self._config = folder, config
        self._stored = stored = stored_manifest(folder)
        withdrawn = stored.get("withdrawn", [])
        for label in set(config.replace) - loaded.definitions.keys():
            raise unknown("entrant to replace", label, loaded.definitions)
        for label in set(config.withdraw) - {*stored["agents"], *loaded.definitions, *withdrawn}:
            raise unknown("entrant to withdraw", label, stored["agents"])
        for label in set(config.replace) & set(config.withdraw):
            raise PolyglueError(f"{label} cannot be both replaced and withdrawn")
        self._withdrawn = sorted({*withdrawn, *config.withdraw} - set(config.replace))
        for label in loaded.definitions.keys() & set(withdrawn) - set(config.replace):
            notify(f"{label} was withdrawn, and is left out; --replace brings it back")
        playing = [one for one in loaded.entrants if one.label not in self._withdrawn]
        self.provenance = Provenance(
            ((e, loaded.definitions[e.label]) for e in playing), loaded.mdps
        )
        going_on = {k: v for k, v in stored["agents"].items() if k not in config.replace}
        self.provenance.recall(stored | {"agents": going_on})
        for label, record in self.provenance.agents.items():
            if going_on.get(label, {}).get("one_instance") and not self.has_one_instance(label):
                notify(f"{label} goes on with --one-instance, as in its earlier results")
                record.definition["one_instance"] = True

    def join(self) -> list[CellResult]:
        """Record the run, unless it would blend with other results. Returns the cells that stay."""
        folder, leaving = self._folder, (*self._config.replace, *self._config.withdraw)
        now = self.provenance.definitions()
        staying = {label: one for label, one in now["agents"].items() if label not in leaving}
        cells = store.read_cells(folder) if self._stored["mdps"] else []
        for label, change in changed_agents(folder, staying, cells).items() if leaving else ():
            notify(f"{change}, and is left as it was; --replace it too to play its new code")
            del staying[label], self.provenance.agents[label]
        require_same_experiment(folder, staying, now["mdps"], cells)
        for label in self._stored["agents"].keys() & set(leaving):
            if aside := set_aside(folder, label):
                notify(f"the earlier results of {label} are now in {aside}")
        if leaving:
            store.write_manifest(folder, stored_manifest(folder) | {"withdrawn": self._withdrawn})
        self._record()
        return [cell for cell in cells if cell.agent not in leaving]

    def has_one_instance(self, label: str) -> bool:
        """Whether one instance of the entrant meets all of a seed's MDPs."""
        return bool(self.provenance.agents[label].definition["one_instance"])

    def changed_file(self, played: Sequence[tuple[Cell, CellOutput]]) -> str | None:
        """A file that changed under these cells, if one did. Others that they read go on record."""
        mirrors = self._folder / "mirrors"
        changes = [
            self.provenance.changed(cell, output.files_read, mirrors) for cell, output in played
        ]
        if any(self.provenance.take_unrecorded(cell) for cell, _ in played):
            self._record()
        return next(filter(None, changes), None)

    def _record(self) -> None:
        run = {"command": self._config.command, "seeds": seeds_text(self._config.seeds)}
        record_run(self._folder, run=run, **self.provenance.definitions())
