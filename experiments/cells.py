"""A cell is one entrant on one MDP with one seed. All of this is plain data that fits in JSON."""

import hashlib
import re
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Entrant:
    label: str
    target: str  # a bundled agent's name, file.py:Class, module:Class or cmd:COMMAND
    settings: dict[str, Any] = field(default_factory=dict)  # those that the user gave
    load: str = ""  # a saved agent to start from
    frozen: bool = False


@dataclass(frozen=True)
class Mdp:
    name: str
    target: str  # a bundled family, "gym", file.py:Class, module:Class or cmd:COMMAND
    settings: dict[str, Any]
    steps: int
    episode_limit: int = 0  # 0: the environment's own, if it has one

    @property
    def is_judged_by_episode(self) -> bool:
        """Gymnasium's convention. CartPole pays 1 a step, so any agent's total is the budget."""
        return self.target == "gym"


@dataclass(frozen=True)
class Conditions:
    """How cells are run. None of it changes a bundled agent's numbers."""

    transport: str
    timeout: float  # seconds that one call to an entrant may take
    kept_episodes: int
    folder: str  # the working directory, against which paths and commands are read


@dataclass(frozen=True)
class Cell:
    entrant: Entrant
    mdp: Mdp
    seed: int
    save_to: str = ""  # a file for what the agent has learned
    keep_agent: bool = False  # whether the same agent goes on to its next MDP

    @property
    def stem(self) -> str:
        return cell_stem(self.entrant.label, self.mdp.name, self.seed)


MEAN_RETURN = "mean_return"  # the figure in `report` for an MDP that is judged by episode


@dataclass
class CellResult:
    agent: str
    mdp: str
    seed: int
    steps: int  # the budget spent
    episodes: int = 0  # finished ones
    total_reward: float | None = None  # None for a failed cell
    seconds: float = 0.0
    status: str = "ok"  # or crashed, timeout, illegal-action, illegal-observation, unsuitable
    error: str = ""
    curve: list[float] = field(default_factory=list)  # reward in each bin of `curve_edges(steps)`
    report: dict[str, float] = field(default_factory=dict)  # the environment's own figures
    returns_curve: list[float] = field(default_factory=list)  # per episode, where that is judged

    @property
    def stem(self) -> str:
        return cell_stem(self.agent, self.mdp, self.seed)


@dataclass
class CellOutput:
    """A result, with the bulky parts that are stored in files of their own."""

    result: CellResult
    episodes: dict[str, Any] = field(default_factory=dict)  # returns, lengths and counts
    log: str = ""


def cell_stem(agent: str, mdp: str, seed: int) -> str:
    """A file name for a cell: readable, safe whatever the names hold, and unique."""
    digest = hashlib.sha1(ascii((agent, mdp)).encode()).hexdigest()[:8]
    names = (re.sub(r"[^A-Za-z0-9]+", "-", name)[-40:].strip("-") for name in (agent, mdp))
    return "_".join((*names, str(seed), digest))
