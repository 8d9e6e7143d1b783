"""One number for a trial's cells, on a scale that is fixed before the first trial."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from polyglue.experiments.analysis.ranking import has_finished, make_records
from polyglue.experiments.cells import CellResult, Mdp
from polyglue.experiments.statistics import Floats
from polyglue.experiments.yardsticks import yardstick


class Objective:
    """The mean score where every MDP has a yardstick; a lone MDP's own measure; or else the gain.

    A cell's gain is asinh((its measure - the defaults' mean) / scale). The scale is the standard
    deviation of the defaults' and the random agent's cells, taken together. asinh grows like a
    logarithm, so that an MDP on which those two hardly differ does not outweigh the others.
    """

    def __init__(self, mdps: Sequence[Mdp]) -> None:
        self._mdps = mdps
        self._scales: dict[str, tuple[float, float]] = {}
        self.name = "score" if all(map(yardstick, mdps)) else "gain"
        if self.name == "gain" and len(mdps) == 1:
            self.name = "mean return" if mdps[0].is_judged_by_episode else "total reward"

    def calibrate(self, defaults: Sequence[CellResult], random: Sequence[CellResult]) -> None:
        """Fix the scale of the gain. Failed cells are left out."""
        for mdp in self._mdps:
            own, chance = (self._measures(mdp, filter(has_finished, c)) for c in (defaults, random))
            both = np.r_[own, chance] if len(own) or len(chance) else np.zeros(1)
            centre = float((own if len(own) else both).mean())
            self._scales[mdp.name] = centre, float(both.std()) or abs(centre) / 100 or 1.0

    def sample(self, cells: Sequence[CellResult]) -> list[Floats]:
        """The value of each cell, with a row for each MDP."""
        rows = [self._measures(mdp, cells) for mdp in self._mdps]
        if self.name != "gain":
            return rows
        scales = (self._scales[mdp.name] for mdp in self._mdps)
        return [
            np.arcsinh((row - mid) / unit) for row, (mid, unit) in zip(rows, scales, strict=True)
        ]

    def __call__(self, cells: Sequence[CellResult]) -> float:
        """The mean over MDPs and seeds, or -inf if any cell failed."""
        if not all(map(has_finished, cells)):
            return -math.inf
        return float(np.mean([row.mean() for row in self.sample(cells)]))

    def _measures(self, mdp: Mdp, cells: Iterable[CellResult]) -> Floats:
        record = make_records(mdp, {"": [cell for cell in cells if cell.mdp == mdp.name]})[""]
        return record.normalised if self.name == "score" else record.metric
