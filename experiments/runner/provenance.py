"""Ties each label and each MDP's name to one version of the code behind it."""

import contextlib
import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from polyglue.experiments.cells import Cell, Definition, Entrant, FilesRead, Kind, Mdp, Target
from polyglue.experiments.config import sources
from polyglue.experiments.config.sources import digest, file_digest, file_stamp
from polyglue.experiments.registry import revision_of
from polyglue.experiments.runner.mirror import mirrored
from rlglue_bridge.errors import notify


def with_sources(target: Target, also: Iterable[str] = ()) -> Target:
    """The target with the text of its Python files as they stand now, and of those `also`."""
    if target.kind is not Kind.PYTHON:
        return target
    files = [path for path in (target.file, *also) if path.endswith(".py")]
    found = sources.python_sources(files, filter(None, [target.module]), target.roots)
    return replace(target, sources=found | target.sources)


class CodeRecord:
    """The files of one entrant or MDP, in the `definition` that the manifest keeps of it."""

    def __init__(self, target: Target, definition: Definition) -> None:
        self._target, self._home = target, sources.home_of(target)
        digests = {path: digest(text) for path, text in target.sources.items()}
        # A program reads its own files, so they are watched, and kept in case they change.
        is_watched = target.command and not target.contents
        named = sources.command_files(target.command, self._home) if is_watched else ()
        self._watched = {path: file_stamp(path) for path in named}
        digests |= {path: file_digest(path) for path in self._watched}
        self._kept = {path: _small_file(path) for path in self._watched}
        self.mirror: Target | None = None
        self._edited = ""
        self._files = {self._key(path): digests[path] for path in sorted(digests)} | target.contents
        self.is_unrecorded = False  # whether the files have changed since they were last recorded
        self.definition = definition | {
            "revision": revision_of(target.text),
            "source file": digests.get(target.file),
            # Those known before any cell is played, so that one that appears is noticed too.
            "files": sorted(self._files.keys() - map(self._key, self._watched)),
            "sources": self._files,
        }

    def recall(self, stored: Definition) -> None:
        """Take in the files that earlier runs were seen to read, as they are now."""
        for key in stored.get("sources", {}).keys() - self._files.keys():
            self._files[key] = file_digest(os.path.join(self._home, key))

    def changed(self, played: Target, read: FilesRead, mirrors: Path) -> str | None:
        """Take in what a cell read. Returns any file that was not as at the start."""
        if self.mirror:
            return None if played == self.mirror else self._edited
        for path, stamp in list(self._watched.items()):
            if stamp != file_stamp(path) and file_digest(path) != self._files[self._key(path)]:
                if not _has_grown(path, self._kept[path]):
                    self._make_mirror(path, mirrors)
                    return path
                del self._watched[path], self._kept[path], self._files[self._key(path)]
                self.is_unrecorded = True
        for path, found in read.get(self._target, {}).items():
            key = self._key(path)
            if self._files.get(key, found) != found:
                return path
            if found and key not in self._files:
                self._files[key], self.is_unrecorded = found, True
        return None

    def _make_mirror(self, edited: str, mirrors: Path) -> None:
        if not self._edited and all(content is not None for content in self._kept.values()):
            files = {path: content or b"" for path, content in self._kept.items()}
            if mirror := mirrored(self._target, self._home, files, mirrors):
                notify(
                    f"{edited} has changed, so its program goes on from a copy in {mirror.folder}"
                )
                self.mirror = mirror
        self._edited = edited

    def _key(self, path: str) -> str:
        """From the target's own folder, unless a command names its place in full."""
        named = re.findall(r"(?<![\w.])/[^\s'\":;]*/", self._target.command)
        return path if path.startswith(tuple(named)) else os.path.relpath(path, self._home)


class Provenance:
    """The records of a run's entrants and MDPs."""

    def __init__(self, entrants: Iterable[tuple[Entrant, Definition]], mdps: Iterable[Mdp]) -> None:
        self.agents = {one.label: CodeRecord(one.target, own) for one, own in entrants}
        self.mdps = {mdp.name: CodeRecord(mdp.target, mdp.definition()) for mdp in mdps}
        self._loaded: dict[str, tuple[int, int] | None] = {}

    def definitions(self) -> dict[str, dict[str, Definition]]:
        """The manifest's `agents` and `mdps`. They grow as cells are seen to read more files."""
        return {
            part: {name: record.definition for name, record in records.items()}
            for part, records in (("agents", self.agents), ("mdps", self.mdps))
        }

    def recall(self, manifest: Definition) -> None:
        """Take in what the folder's manifest knows of the same names."""
        for part, records in (("agents", self.agents), ("mdps", self.mdps)):
            for name in records.keys() & manifest[part].keys():
                records[name].recall(manifest[part][name])

    def changed(self, cell: Cell, read: FilesRead, mirrors: Path) -> str | None:
        """A file that was changed under a cell, whose result is then of some other code."""
        agent, load = self.agents[cell.entrant.label], cell.entrant.load_path
        if load and load != cell.save_to and self._loaded.get(load) != file_stamp(load):
            if file_digest(load) != agent.definition["saved agent"]:
                return load
            self._loaded[load] = file_stamp(load)
        pairs = (agent, cell.entrant.target), (self.mdps[cell.mdp.name], cell.mdp.target)
        changes = [record.changed(target, read, mirrors) for record, target in pairs]
        return changes[0] or changes[1]

    def as_it_stood(self, cell: Cell) -> Cell:
        """The cell, with the mirrors of any commands whose files have changed."""
        if mirror := self.agents[cell.entrant.label].mirror:
            cell = replace(cell, entrant=replace(cell.entrant, target=mirror))
        if mirror := self.mdps[cell.mdp.name].mirror:
            cell = replace(cell, mdp=replace(cell.mdp, target=mirror))
        return cell

    def take_unrecorded(self, cell: Cell) -> bool:
        """Whether the cell's records have changed since this was last asked."""
        agent, mdp = self.agents[cell.entrant.label], self.mdps[cell.mdp.name]
        changed = agent.is_unrecorded or mdp.is_unrecorded
        agent.is_unrecorded = mdp.is_unrecorded = False
        return changed


def _small_file(path: str) -> bytes | None:
    with contextlib.suppress(OSError):
        return Path(path).read_bytes() if os.path.getsize(path) <= sources.MAX_DIGESTED else None
    return None


def _has_grown(path: str, content: bytes | None) -> bool:
    """Whether it is a log that the program adds to, and so no part of the program."""
    is_text = Path(path).suffix.lower() in ("", ".log", ".txt", ".csv", ".jsonl", ".out")
    grown = content is not None and (_small_file(path) or b"").startswith(content)
    return is_text and grown and not os.access(path, os.X_OK)
