"""Normalised scores, which put MDPs with different rewards on one scale."""

from collections.abc import Mapping

import numpy as np

from polyglue.experiments.cells import Mdp
from polyglue.experiments.statistics import Floats
from polyglue.experiments.yardsticks import yardstick


def normalise(mdp: Mdp, totals: Mapping[str, Floats]) -> dict[str, Floats]:
    """Each entrant's scores on the MDP's yardstick, from its total per seed. NaN without one.

    A failed cell's total is -inf. It gets the lowest score on the MDP, or 0 if that is lower.
    """
    if not (ends := yardstick(mdp)):
        return {agent: np.full(len(row), np.nan) for agent, row in totals.items()}
    scores = {agent: ends.score(row, mdp.steps) for agent, row in totals.items()}
    floor = min((row[np.isfinite(row)].min(initial=0) for row in scores.values()), default=0)
    return {agent: np.maximum(row, floor) for agent, row in scores.items()}
