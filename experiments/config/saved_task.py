"""The member of a saved agent that tells of its task, so that it can be opened as a policy."""

import json
import shutil
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

from polyglue.experiments.cells import Mdp
from rlglue_bridge.errors import PolyglueError
from rlglue_bridge.files import atomic_write, require_version

MEMBER = "polyglue-task.json"
FORMAT_VERSION = 1


class SavedTask(NamedTuple):
    """What an agent was trained on. The defaults stand for a file without the member."""

    name: str = ""  # only of a task that can be made again without a user's code or settings
    spaces: dict[str, Any] | None = None  # of a Gymnasium task
    episode_limit: int = 0
    seed: int = 0
    steps: int = 0  # spent so far


def describe_task(mdp: Mdp, seed: int, steps: int) -> SavedTask:
    """The record of an MDP that has been loaded."""
    names = [f"{mdp.target.text}/{value}" for value in mdp.settings.values()]
    name = mdp.name if names == [mdp.name] and not mdp.target.is_users else ""
    return SavedTask(name, mdp.spaces, mdp.episode_limit, seed, steps)


def add_task(path: Path, task: SavedTask) -> None:
    """Add the member to a file that has just been saved. The file is whole at every moment."""
    with path.open("rb") as saved, atomic_write(path) as file:
        shutil.copyfileobj(saved, file)
        with zipfile.ZipFile(file, "a") as archive:
            record = {"format_version": FORMAT_VERSION, **task._asdict()}
            archive.writestr(MEMBER, json.dumps(record))


def read_task(path: Path) -> SavedTask:
    """The member of a saved agent, or the defaults if it has none."""
    if not (zipfile.is_zipfile(path) and (member := zipfile.Path(path, MEMBER)).exists()):
        return SavedTask()
    try:
        record = json.loads(member.read_bytes())
        require_version(f"the task in {path}", record["format_version"], FORMAT_VERSION)
        counts = (abs(int(record[key])) for key in ("episode_limit", "seed", "steps"))
        return SavedTask(str(record["name"]), record["spaces"], *counts)
    except (ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
        raise PolyglueError(f"{path} is damaged: {error}") from None
