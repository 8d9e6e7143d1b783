"""Saved agents: a NumPy `.npz` archive with a JSON header and one member per array. No pickle."""

import dataclasses
import json
import zipfile
import zlib
from collections import ChainMap
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rlglue_bridge.compiled.state import State
from rlglue_bridge.errors import PolyglueError, UnsuitableTask
from rlglue_bridge.files import (
    AGENT_HEADER,
    atomic_write,
    is_saved_agent,
    require_replaceable,
    require_version,
)
from rlglue_bridge.settings import Settings
from rlglue_bridge.taskspec import Space, TaskSpec
from rlglue_bridge.taskspec_parser import parse_task_spec

FORMAT_VERSION = 2
_DAMAGE = (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error)


def save_agent(path: Path, agent: str, settings: Settings, task_spec: str, state: State) -> None:
    """Write an agent whole, or not at all."""
    require_replaceable(path)
    arrays, values = {}, {}
    for name, owner, field in state.leaves():
        value = getattr(owner, field)
        if isinstance(value, np.ndarray):
            arrays[name] = value
        else:
            is_generator = isinstance(value, np.random.Generator)
            values[name] = value.bit_generator.state if is_generator else value
    header = {
        "format_version": FORMAT_VERSION,
        "agent": agent,
        "settings": dataclasses.asdict(settings),
        "task_spec": task_spec,
        "values": values,
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    with (
        atomic_write(path) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr(AGENT_HEADER, json.dumps(header, indent=1))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def are_alike(one: Space, other: Space) -> bool:
    """A bound's last digits do not matter, nor whether it is vast or infinite."""
    shapes = [(space.int_count, space.double_count, space.chars) for space in (one, other)]
    first, second = (np.clip(space.bounds(), -2e9, 2e9) for space in (one, other))
    whole = np.arange(one.size) < one.int_count
    return shapes[0] == shapes[1] and bool(
        (abs(first - second) <= 1e-6 * ~whole * abs(first)).all()
    )


class SavedAgent:
    """The header of a saved agent. Its arrays are read when they are restored."""

    def __init__(self, path: Path, agent: str | None = None) -> None:
        self.path = path.absolute()
        if not is_saved_agent(path):
            problem = "is not a saved agent" if path.exists() else "does not exist"
            raise PolyglueError(f"{path} {problem}")
        try:
            header = self._header()
            self.version = header["format_version"]
            require_version(path, self.version, FORMAT_VERSION)
            self.agent = str(header["agent"])
            if agent not in (None, self.agent):
                raise PolyglueError(f"{path} holds a saved {self.agent}, not a {agent}")
            self.settings: dict[str, Any] = dict(header["settings"])
            self.task_spec = str(header["task_spec"])
        except _DAMAGE as error:
            raise PolyglueError(f"{path} is damaged: {error}") from None

    def _header(self) -> Any:
        return json.loads(zipfile.Path(self.path, AGENT_HEADER).read_bytes())

    def check_fits(self, spec: TaskSpec) -> None:
        """Refuse a task whose spaces differ from those that the agent was trained on."""
        saved = parse_task_spec(self.task_spec)
        for part in ("observations", "actions"):
            if not are_alike(old := getattr(saved, part), new := getattr(spec, part)):
                raise UnsuitableTask(f"{self.path} was trained on {part} {old}, not {new}")

    def migrate(self, state: State, convert: Callable[[Mapping[str, Any], Any], None]) -> None:
        """Let `convert` fill a freshly built state from the saved fields, by their paths."""
        try:
            with np.load(self.path, allow_pickle=False) as arrays:
                convert(ChainMap(self._header()["values"], arrays), state)
        except (*_DAMAGE, IndexError) as error:
            raise PolyglueError(f"{self.path} is damaged: {error}") from None

    def restore(self, state: State, renamed: str = "", generators: bool = True) -> None:
        """Overwrite a freshly built state. `renamed` is the agent's `renamed_fields`."""
        pairs = (pair.split(":") for pair in renamed.split() if self.version == 1)
        old_names = {new: old for old, new in pairs}
        try:
            values = self._header()["values"]
            with np.load(self.path, allow_pickle=False) as arrays:
                for path, owner, field in state.leaves():
                    if old_names.get(field) == "":
                        continue
                    name = ".".join(old_names.get(part, part) for part in path.split("."))
                    current = getattr(owner, field)
                    if isinstance(current, np.ndarray):
                        saved = arrays[name]
                        if saved.shape != current.shape:
                            raise ValueError(f"{name} has the shape {saved.shape}")
                        np.copyto(current, saved, casting="equiv")
                    elif isinstance(current, np.random.Generator):
                        if generators:
                            current.bit_generator.state = values[name]
                    else:
                        setattr(owner, field, values[name])
        except _DAMAGE as error:
            raise PolyglueError(f"{self.path} is damaged: {error}") from None
