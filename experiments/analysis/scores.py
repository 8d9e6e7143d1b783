"""Normalised scores, which put MDPs with different rewards on one scale."""

import csv
import functools
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from polyglue.experiments.cells import Mdp
from polyglue.experiments.statistics import Floats


class Yardstick(NamedTuple):
    """Reward per step at the scores 0 and 1."""

    random: float
    best_known: float

    def score(self, totals: Floats, steps: int) -> Floats:
        # A budget's first step is a start, which earns nothing.
        return (totals / (steps - 1) - self.random) / (self.best_known - self.random)


def yardstick(mdp: Mdp) -> Yardstick | None:
    """Only an unaltered Polyathlon MDP has one, under whatever name it is run."""
    if mdp.target.text != "polyathlon" or list(mdp.settings) != ["mdp"] or mdp.episode_limit:
        return None
    return all_yardsticks().get(mdp.settings["mdp"]) if mdp.steps > 1 else None


def normalise(mdp: Mdp, totals: Mapping[str, Floats]) -> dict[str, Floats]:
    """Each entrant's scores on the MDP's yardstick, from its total per seed. NaN without one.

    A failed cell's total is -inf. It gets the lowest score on the MDP, or 0 if that is lower.
    """
    if not (ends := yardstick(mdp)):
        return {agent: np.full(len(row), np.nan) for agent, row in totals.items()}
    scores = {agent: ends.score(row, mdp.steps) for agent, row in totals.items()}
    floor = min((row[np.isfinite(row)].min(initial=0) for row in scores.values()), default=0)
    return {agent: np.maximum(row, floor) for agent, row in scores.items()}


@functools.cache
def all_yardsticks() -> dict[str, Yardstick]:
    lines = Path(__file__).with_name("yardsticks.csv").read_text("utf-8").splitlines()
    return {
        name: Yardstick(float(row["random"]), float(row["best_known"]))
        for row in csv.DictReader(line for line in lines if not line.startswith("#"))
        for name in (row["mdp"], row["repeated_by"])
        if name
    }
