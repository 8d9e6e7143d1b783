"""The names of the bundled agents, environments and suites. Importing it loads none of them."""

import pkgutil
import re
from typing import Any, NamedTuple

from rlglue_bridge.errors import PolyglueError


class BundledAgent(NamedTuple):
    """An agent class, and its line in `polyglue list`."""

    target: str  # within the polyglue package
    summary: str
    revision: int = 1  # raised whenever its numbers move, so that results are never blended


class Family(NamedTuple):
    """An environment class. Its `mdp` setting picks one of `mdps`."""

    target: str
    steps: int  # the default budget
    mdps: list[str]
    revision: int = 1


def _numbered(prefix: str, first: int, last: int) -> list[str]:
    return [f"{prefix}{number}" for number in range(first, last + 1)]


AGENTS = {
    "auto": BundledAgent("agents.auto:Auto", "picks ace, dqn or sac from the task spec"),
    "poly": BundledAgent("agents.knn.poly:PolyAgent", "Martín H.'s 2009 PolyAgent"),
    "knn-td": BundledAgent("agents.knn.knn_td:KnnTd", "kNN-TD(λ), sized from the task spec", 2),
    "ace": BundledAgent("agents.ace:Ace", "our general learner for discrete actions", 4),
    "dqn": BundledAgent("agents.deep.dqn:Dqn", "deep Q-learning, for many inputs"),
    "sac": BundledAgent("agents.deep.sac:Sac", "soft actor-critic, for continuous actions"),
    "sarsa": BundledAgent("agents.sarsa:Sarsa", "true online Sarsa(λ) with tile coding", 2),
    "neuro": BundledAgent("agents.neuro:Neuro", "online neuro-evolution for the helicopter"),
    "hover-baseline": BundledAgent("agents.hover_baseline:HoverBaseline", "2009's weak controller"),
    "som": BundledAgent("agents.som:Som", "Smith's Kohonen-map Q-learning"),
    "som-neighbourhood": BundledAgent("agents.som:NeighbourhoodSom", "som with topological Q"),
    "som-double": BundledAgent("agents.som:DoubleSom", "som with a map of continuous actions"),
    "khepera-rule": BundledAgent("agents.khepera_rule:KheperaRule", "handcrafted avoidance"),
    "random": BundledAgent("agents.uniform:RandomAgent", "uniformly random actions"),
}

FAMILIES = {
    "polyathlon": Family(
        "environments.polyathlon:Polyathlon",
        200_000,
        _numbered("training", 0, 5) + _numbered("proving", 1, 13) + _numbered("testing", 1, 20),
    ),
    "helicopter": Family(
        "environments.helicopter:Helicopter",
        6_000_000,
        _numbered("train", 0, 9) + _numbered("proving", 0, 49),
    ),
    "khepera": Family("environments.khepera:Khepera", 60_000, ["discrete", "continuous"]),
}

SUITES = {
    "polyathlon-proving": _numbered("polyathlon/proving", 1, 13),
    "polyathlon-final": _numbered("polyathlon/testing", 1, 20),
    "polyathlon-training": _numbered("polyathlon/training", 0, 5),
    "helicopter-proving": _numbered("helicopter/proving", 0, 14),
    "helicopter-training": _numbered("helicopter/train", 0, 9),
}

FRESH = "polyathlon/fresh"  # followed by a number, or by a range of them
LONGEST_RANGE = 10_000

GYMNASIUM = "gym"  # the target of every Gymnasium task
DEFAULT_STEPS = 100_000  # for a task that has no budget of its own


def bundled_class(name: str) -> Any:
    """The class of a bundled agent or environment family, or the one that wraps Gymnasium."""
    if name == GYMNASIUM:
        return pkgutil.resolve_name("polyglue.environments.gymnasium_task:GymnasiumTask")
    return pkgutil.resolve_name(f"polyglue.{(AGENTS.get(name) or FAMILIES[name]).target}")


def revision_of(name: str) -> int | None:
    """The revision of a bundled agent or environment family. None for any other name."""
    if name == "auto":  # its numbers move with those of the learners that it picks
        return sum(AGENTS[one].revision for one in (name, "ace", "dqn", "sac"))
    entry = AGENTS.get(name) or FAMILIES.get(name)
    return entry.revision if entry else None


def mdp_names() -> list[str]:
    """The full name of every bundled MDP, apart from the endless fresh ones."""
    return [f"{name}/{mdp}" for name, family in FAMILIES.items() for mdp in family.mdps]


def expand(name: str) -> list[str]:
    """The bundled MDPs that a lower-case name stands for, if any."""
    if name.startswith(FRESH) and ":" not in name and not name.endswith((".toml", ".py")):
        return _fresh_range(name)
    return SUITES.get(name) or ([name] if name in mdp_names() else [])


def _fresh_range(name: str) -> list[str]:
    from polyglue.environments.polyathlon_tasks.settings import fresh_number

    if not (ends := re.fullmatch(f"{FRESH}([0-9]+)(?:-(?:fresh)?([0-9]+))?", name)):
        raise PolyglueError(
            f"{name} needs a whole number or a range, as in {FRESH}7 or {FRESH}1-26"
        )
    first, last = fresh_number(ends[1]), fresh_number(ends[2] or ends[1])
    if last < first:
        raise PolyglueError(f"{name} runs backwards; put the smaller number first")
    if last - first >= LONGEST_RANGE:
        raise PolyglueError(f"{name} is more than the limit of {LONGEST_RANGE:,} tasks in a range")
    return _numbered(FRESH, first, last)
