"""The names of the bundled agents, environments and suites. Importing it loads none of them."""

from typing import NamedTuple


class BundledAgent(NamedTuple):
    target: str
    summary: str


class Family(NamedTuple):
    """An environment class. Its `mdp` setting picks one of `mdps`."""

    target: str
    steps: int  # the default budget
    mdps: list[str]


def _numbered(prefix: str, first: int, last: int) -> list[str]:
    return [f"{prefix}{number}" for number in range(first, last + 1)]


AGENTS = {
    "poly": BundledAgent("polyglue.agents.knn.poly:PolyAgent", "Martín H.'s 2009 PolyAgent"),
    "knn-td": BundledAgent(
        "polyglue.agents.knn.knn_td:KnnTd", "kNN-TD(λ), sized from the task spec"
    ),
    "ace": BundledAgent("polyglue.agents.ace:Ace", "our general learner for discrete actions"),
    "sarsa": BundledAgent("polyglue.agents.sarsa:Sarsa", "true online Sarsa(λ) with tile coding"),
    "neuro": BundledAgent(
        "polyglue.agents.neuro:Neuro", "online neuro-evolution for the helicopter"
    ),
    "hover-baseline": BundledAgent(
        "polyglue.agents.hover_baseline:HoverBaseline", "2009's weak controller"
    ),
    "som": BundledAgent("polyglue.agents.som:Som", "Smith's Kohonen-map Q-learning"),
    "som-neighbourhood": BundledAgent(
        "polyglue.agents.som:NeighbourhoodSom", "som with topological Q"
    ),
    "som-double": BundledAgent(
        "polyglue.agents.som:DoubleSom", "som with a map of continuous actions"
    ),
    "khepera-rule": BundledAgent(
        "polyglue.agents.khepera_rule:KheperaRule", "handcrafted avoidance"
    ),
    "random": BundledAgent("polyglue.agents.uniform:RandomAgent", "uniformly random actions"),
}

FAMILIES = {
    "polyathlon": Family(
        "polyglue.environments.polyathlon:Polyathlon",
        200_000,
        _numbered("training", 0, 5) + _numbered("proving", 1, 13),
    ),
    "helicopter": Family(
        "polyglue.environments.helicopter:Helicopter",
        6_000_000,
        _numbered("train", 0, 9) + _numbered("proving", 0, 49),
    ),
    "khepera": Family("polyglue.environments.khepera:Khepera", 60_000, ["discrete", "continuous"]),
}

SUITES = {
    "polyathlon-proving": _numbered("polyathlon/proving", 1, 13),
    "polyathlon-training": _numbered("polyathlon/training", 0, 5),
    "helicopter-proving": _numbered("helicopter/proving", 0, 14),
    "helicopter-training": _numbered("helicopter/train", 0, 9),
}

COMMAND_PREFIX = "cmd:"
GYMNASIUM = "polyglue.environments.gymnasium_task:GymnasiumTask"
DEFAULT_STEPS = 100_000  # for a task that has no budget of its own


def class_path(target: str) -> str | None:
    """Where a bundled agent or environment family lives. None for a user's own."""
    if entry := AGENTS.get(target) or FAMILIES.get(target):
        return entry.target
    return GYMNASIUM if target == "gym" else None


def mdp_names() -> list[str]:
    return [f"{name}/{mdp}" for name, family in FAMILIES.items() for mdp in family.mdps]
