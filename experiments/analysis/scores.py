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
    """Each entrant's scores on one MDP, from its total per seed. A failed cell's total is -inf.

    With a yardstick, a failed cell gets the lowest score on the MDP, or 0 if that is lower.
    Without one, a cell's score is the share of the other entrants' cells that it beats, so a lone
    entrant has none (NaN).
    """
    if ends := yardstick(mdp):
        scores = {agent: ends.score(row, mdp.steps) for agent, row in totals.items()}
        floor = min((row[np.isfinite(row)].min(initial=0) for row in scores.values()), default=0)
        return {agent: np.maximum(row, floor) for agent, row in scores.items()}
    if len(totals) < 2:
        return {agent: np.full(len(row), np.nan) for agent, row in totals.items()}
    field = np.sort(np.concatenate(list(totals.values())))
    return {
        agent: (_beaten(row, field) - _beaten(row, np.sort(row))) / (len(field) - len(row))
        for agent, row in totals.items()
    }


def _beaten(totals: Floats, ordered: Floats) -> Floats:
    """How many of `ordered` each total beats. A tie counts half, and a failure beats nothing."""
    count = (ordered.searchsorted(totals, "left") + ordered.searchsorted(totals, "right")) / 2
    return np.where(np.isfinite(totals), count, 0.0)


@functools.cache
def all_yardsticks() -> dict[str, Yardstick]:
    lines = Path(__file__).with_name("yardsticks.csv").read_text("utf-8").splitlines()
    return {
        name: Yardstick(float(row["random"]), float(row["best_known"]))
        for row in csv.DictReader(line for line in lines if not line.startswith("#"))
        for name in (row["mdp"], row["repeated_by"])
        if name
    }
