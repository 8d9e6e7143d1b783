"""A cell is one entrant on one MDP with one seed. All of this is plain data."""

import hashlib
import os
import re
from dataclasses import dataclass, field, fields
from enum import Enum
from typing import Any

Definition = dict[str, Any]  # what a results folder records of an entrant or an MDP
ANY_CLASS = "*"  # as a target's attribute: the one agent that its file defines


class Kind(Enum):
    """Whose code a target is, which decides how it is loaded and what may share its process."""

    BUNDLED = "an agent or environment family of polyglue's"
    GYMNASIUM = "one of Gymnasium's own tasks"
    PYTHON = "a user's Python code"
    COMMAND = "a program that the shell starts"
    ELSEWHERE = "known by name alone, as in stored results"


@dataclass(frozen=True)
class Target:
    """The code behind an agent or a task."""

    text: str  # a bundled name, "gym", FILE.py:Class, module:Class or cmd:COMMAND
    kind: Kind = field(default=Kind.ELSEWHERE, compare=False)
    file: str = ""  # an absolute path
    module: str = ""
    attribute: str = ""  # of the file or the module
    command: str = ""
    roots: tuple[str, ...] = field(default=(), compare=False)  # where its imports are looked for
    folder: str = ""  # an entry's own working folder
    fault: str = ""  # why an entry cannot be loaded at all
    # The digest of each file of an entry whose `folder` is a snapshot, to be played in copies.
    contents: dict[str, str] = field(default_factory=dict, compare=False, repr=False)
    pickled: bytes = field(default=b"", repr=False)  # an object from a script
    fingerprint: str = ""  # of that object's code
    # Its Python files by path, as they stood when the run began.
    sources: dict[str, bytes] = field(default_factory=dict, compare=False, repr=False)

    @property
    def is_users(self) -> bool:
        """Whether a user wrote it, so that it may do anything."""
        return self.kind in (Kind.PYTHON, Kind.COMMAND)


FilesRead = dict[Target, dict[str, str]]  # the digest of each file, by path


@dataclass(frozen=True)
class Entrant:
    """An agent with its settings, under the label that its results carry."""

    label: str
    target: Target
    settings: dict[str, Any] = field(default_factory=dict)  # those that the user gave
    load: str = ""  # a saved agent to start from
    frozen: bool = False
    # Known once it has been loaded:
    is_compiled: bool = False
    is_loop: bool = False  # a function of (env, steps, seed)
    load_path: str = ""  # `load`, made absolute before any code can change the working folder

    def __post_init__(self) -> None:
        if self.load and not self.load_path:
            object.__setattr__(self, "load_path", os.path.abspath(os.path.expanduser(self.load)))


@dataclass(frozen=True)
class Mdp:
    """A task with its settings and its budget."""

    name: str
    target: Target
    settings: dict[str, Any]
    steps: int
    episode_limit: int = 0  # 0: the environment's own, if it has one
    evaluate: int = 0  # frozen episodes after the budget
    cpu_limit: float = 0  # seconds for an entrant in a cell; 0: none
    memory_limit: int = 0  # bytes
    yardstick: list[float] | None = None  # a suite file's `random` and `best`
    # Known once it has been loaded:
    task_spec: str | None = field(default=None, compare=False)
    is_compiled: bool = field(default=False, compare=False)
    by_episode: bool = field(default=False, compare=False)  # as a `gym/` task always is
    own_episode_limit: int = field(default=0, compare=False)
    spaces: dict[str, Any] | None = field(default=None, compare=False)  # a Gymnasium task's

    @property
    def is_judged_by_episode(self) -> bool:
        """Gymnasium's convention. CartPole pays 1 a step, so any agent's total is the budget."""
        return self.by_episode or self.target.text == "gym"

    def definition(self) -> Definition:
        """What must be the same wherever results under this name are compared."""
        kept = (
            "name",
            "settings",
            "steps",
            "episode_limit",
            "evaluate",
            "cpu_limit",
            "memory_limit",
            "yardstick",
            "by_episode",
        )
        return {"target": self.target.text, "code": self.target.fingerprint} | {
            key: getattr(self, key) for key in kept
        }

    @classmethod
    def from_definition(cls, name: str, stored: Definition) -> "Mdp":
        """The MDP of stored results, which can be scored but not played."""
        given = {part.name: stored[part.name] for part in fields(cls) if part.name in stored}
        given |= {"name": name, "target": Target(stored["target"])}
        return cls(**given)


@dataclass(frozen=True)
class Cell:
    """One run of the proving protocol."""

    entrant: Entrant
    mdp: Mdp
    seed: int
    save_to: str = ""  # a file for what the agent has learned
    unseeded: frozenset[str] = frozenset()  # the roles that cannot take the `seed` message

    @property
    def key(self) -> tuple[str, str, int]:
        """The entrant's label, the MDP's name and the seed."""
        return self.entrant.label, self.mdp.name, self.seed


MEAN_RETURN = "mean_return"  # the metric in `report` for an MDP that is judged by episode


@dataclass
class CellResult:
    """What is stored of a cell."""

    agent: str
    mdp: str
    seed: int
    steps: int  # the budget spent
    episodes: int = 0  # finished ones
    total_reward: float | None = None  # None for a failed cell
    seconds: float = 0.0
    status: str = "ok"  # or a word for the failure, such as crashed or timeout
    error: str = ""
    curve: list[float] = field(default_factory=list)  # reward in each bin of `curve_edges(steps)`
    report: dict[str, float] = field(default_factory=dict)  # the environment's own metrics
    returns_curve: list[float] = field(default_factory=list)  # per episode, where that is judged
    truncated: int = 0  # episodes that a limit or the task cut off; not the one that the budget did
    final_return: float | None = None  # the frozen agent's mean, under --evaluate
    cpu_seconds: float | None = None  # the entrant's
    agent_curves: dict[str, list[float]] = field(default_factory=dict)  # its `report()`, by bin
    at_fault: str = ""  # for a failed cell, the role whose call it was: `agent`, `environment`
    version: int = 2  # of the stored record; one of version 1 is measured again as it is read
    is_approximate: bool = False  # whether that took an estimate of MEAN_RETURN
    made_with: dict[str, Any] = field(default_factory=dict)  # polyglue's version, and revisions

    @property
    def key(self) -> tuple[str, str, int]:
        """As `Cell.key`."""
        return self.agent, self.mdp, self.seed

    @property
    def stem(self) -> str:
        """The name of its files."""
        return cell_stem(*self.key)


@dataclass
class CellOutput:
    """A result, with the bulky parts that are stored in files of their own."""

    result: CellResult
    episodes: dict[str, Any] = field(default_factory=dict)  # returns, lengths and counts
    log: str = ""  # what the entrant printed
    task_log: str = ""
    files_read: FilesRead = field(default_factory=dict)


@dataclass
class Failure:
    """What a worker's job gives in place of its result."""

    status: str
    error: str
    is_refusal: bool = False  # a PolyglueError, whose message is the whole story


def cell_stem(agent: str, mdp: str, seed: int) -> str:
    """A file name for a cell: readable, safe whatever the names hold, and unique."""
    digest = hashlib.sha1(ascii((agent, mdp)).encode()).hexdigest()[:8]
    names = (re.sub(r"[^A-Za-z0-9]+", "-", name)[-40:].strip("-") for name in (agent, mdp))
    return "_".join((*names, str(seed), digest))
