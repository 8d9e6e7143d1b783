"""How far a map's greedy actions can get above the rule in roomy arenas, by direct search.

 `python -m polyglue.experiments.som_study.ceiling` trains `som-neighbourhood`, freezes it, and
changes one unit's best action at a time, keeping what raises the mean reward. The search is local,
so it estimates the ceiling and does not prove it.
"""

import copy
import itertools
from collections.abc import Iterator

import numpy as np

from polyglue.agents.khepera_rule import KheperaRule
from polyglue.agents.som import NeighbourhoodSom
from polyglue.agents.som.learner import SomState
from polyglue.environments.khepera import Khepera, KheperaSettings
from polyglue.experiments.protocol import prove
from polyglue.experiments.registry import FAMILIES
from polyglue.experiments.som_study.tables import markdown_table
from rlglue_bridge import Agent
from rlglue_bridge.taskspec import TaskSpec

# Four of the random arenas in which the defaults were tuned: the size, and the blocks.
ROOMY = (
    ((564, 822), ((0, 212, 336, 259), (174, 446, 198, 822), (158, 0, 311, 31))),
    (
        (676, 766),
        ((369, 370, 676, 393), (194, 570, 236, 766), (153, 0, 178, 375), (372, 153, 510, 185)),
    ),
    (
        (592, 815),
        (
            (328, 513, 429, 589),
            (0, 205, 21, 479),
            (425, 168, 592, 195),
            (0, 0, 333, 39),
            (229, 312, 321, 353),
        ),
    ),
    ((789, 760), ((463, 0, 500, 166), (328, 651, 370, 760), (0, 274, 312, 296))),
)
_STEPS, _FIRST_SEED = 400_000, 100
# A change must pass each trial in turn: (share of the steps, least gain in reward a step).
_TRIALS = ((0.025, -0.015), (0.15, 0.0), (1.0, 0.001))


class Replica(NeighbourhoodSom):
    """A frozen copy of a trained agent."""

    def __init__(self, trained: SomState) -> None:
        super().__init__()
        self.trained = copy.deepcopy(trained)
        self.freeze()

    def build(self, spec: TaskSpec, rng: np.random.Generator) -> SomState:
        return self.trained


def _reward(agent: Agent, khepera: Khepera, steps: int, seeds: Iterator[int]) -> float:
    return float(prove(agent, khepera, steps, next(seeds)).curve.sum() / steps)


def climb(trained: SomState, khepera: Khepera, steps: int, seeds: Iterator[int]) -> Replica:
    """Sweep twice over every unit and action. Each trial has a seed of its own."""
    best = Replica(trained)
    level = _reward(best, khepera, steps, seeds)
    for _, unit, action in np.ndindex(2, *trained.q.shape):
        rival = Replica(best.trained)
        values = rival.trained.q[unit]
        if (greedy := values.argmax()) == action:
            continue
        values[[greedy, action]] = values[[action, greedy]]
        if all(
            _reward(rival, khepera, int(share * steps), seeds) > level + gain
            for share, gain in _TRIALS
        ):
            best, level = rival, _reward(rival, khepera, steps, seeds)
    return best


def main() -> None:
    """Search in each arena, and print the table."""
    rows, seeds = [], itertools.count(_FIRST_SEED)
    for size, blocks in ROOMY:
        khepera = Khepera(KheperaSettings.parse({"size": size, "blocks": blocks}))
        prove(learner := NeighbourhoodSom(), khepera, FAMILIES["khepera"].steps, next(seeds))
        climbed = climb(learner.state, khepera, _STEPS, seeds)
        agents = (KheperaRule(), Replica(learner.state), climbed)
        rewards = (f"{_reward(agent, khepera, 5 * _STEPS, seeds):.3f}" for agent in agents)
        rows.append((f"{size[0]} × {size[1]}, {len(blocks)} blocks", *rewards))
    print(markdown_table(("Arena", "Holding rule", "As learned", "After the search"), rows))


if __name__ == "__main__":
    main()
