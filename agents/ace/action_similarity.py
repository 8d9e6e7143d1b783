"""How far what is learned of one action carries over to another.

Where values are smooth, Q(s, a) ≈ V(s) + ∇V(s)·Δ(s, a), with Δ the action's effect on the inputs.
So two actions' values covary as their effects do: duplicates share all, and opposites move apart.
"""

import numpy as np

from polyglue.agents.ace.feature_selection import CELLS, TEST_STEPS, Selection
from polyglue.agents.ace.replay_buffer import CONTINUED, Buffer, index_of, mix
from rlglue_bridge.compiled import Floats2, Floats3, kernel


@kernel
def _effect(buffer: Buffer, t: int, i: int) -> float:
    return float(buffer.signals[index_of(buffer, t + 1), i] - buffer.signals[t, i])


@kernel
def _sum_distances(sums: Floats3, selection: Selection, buffer: Buffer) -> None:
    """Count the pairs of steps that share a fine tile, and sum the distances of their effects."""
    scales, latest = selection.row[: len(selection.used) // 2], selection.cells
    scales.fill(1e-300)  # the first pass sums each input's noise: distances under one action
    for second_pass in range(2):
        sums.fill(0.0)
        latest.fill(-1.0)  # the last step with a tile and an action
        for count in range(min(buffer.size, TEST_STEPS)):
            t = count * 2654435761 % buffer.size  # shuffled, since successive steps are alike
            tile, a = buffer.tiles[t, -1], buffer.choice[t]
            for b in range(sums.shape[1] if buffer.outcome[t] == CONTINUED else 0):
                cell = latest[mix(tile, float(b)) % CELLS]
                other, cell[0] = int(cell[0]), t if a == b else cell[0]
                if other >= 0 and buffer.tiles[other, -1] == tile and buffer.choice[other] == b:
                    sums[0, a, b] += 1
                    for i in range(len(scales)):
                        gap = abs(_effect(buffer, t, i) - _effect(buffer, other, i))
                        sums[1, a, b] += selection.predictor[i] * gap / scales[i]
                        scales[i] += gap * (1.0 if a == b else 0.01) * (1 - second_pass)


@kernel
def measure_similarity(matrix: Floats2, selection: Selection, buffer: Buffer, share: float) -> None:
    """Blend the identity with up to `share` of the effects' inner products."""
    sums = np.zeros((2, len(matrix), len(matrix)))
    _sum_distances(sums, selection, buffer)
    size, gram, noise, largest = len(matrix), sums[0], 1e-300, 1e-300
    pairs = [(a, b) for a in range(size) for b in range(size)]
    for a, b in pairs:
        count = sums[0, a, b] + sums[0, b, a]
        share *= count >= 10
        matrix[a, b] = (sums[1, a, b] + sums[1, b, a]) / max(count, 1.0)
        noise += (a == b) * matrix[a, a] / size
    for a, b in pairs:  # double centring turns energy distances into inner products
        sums[1, a, b] = (matrix[a, a] + matrix[b, b]) / 4 - matrix[a, b] / 2
    for a, b in pairs:
        gram[a, b] = sums[1, a, b] - sums[1, a].mean() - sums[1, b].mean() + sums[1].mean()
    for a, b in pairs:  # squared, so that it is positive whatever the sampling error
        matrix[a, b] = sum([gram[a, c] * gram[b, c] for c in range(size)])
        largest = max(largest, matrix[a, b])
    share *= largest / (largest + (0.1 * noise) ** 2)  # effects that are lost in noise say nothing
    for a, b in pairs:
        matrix[a, b] = share * matrix[a, b] / largest + (1 - share) * (a == b)
