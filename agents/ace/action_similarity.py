"""How far what is learned of one action carries over to another.

Where values are smooth, Q(s, a) ≈ V(s) + ∇V(s)·Δ(s, a), with Δ the action's effect on the inputs.
So two actions' values covary as their effects do: duplicates share all, and opposites move apart.
Effects are measured by sign tests on pairs of steps that share a fine tile, so scales do not count.
"""

import numpy as np

from polyglue.agents.ace.feature_selection import TEST_STEPS
from polyglue.agents.ace.replay_buffer import CONTINUED, Buffer, index_of, shuffled
from polyglue.agents.ace.values import MOST_ROWS
from rlglue_bridge.compiled import Floats2, Ints, kernel

PRIOR_PAIRS, FAINT = 10.0, 0.02  # imagined ties; the squared effect at which sharing is halved


@kernel
def measure_similarity(matrix: Floats2, predictor: Ints, buffer: Buffer, share: float) -> None:
    """Blend the identity with up to `share` of the effects' inner products."""
    size, signals = len(matrix), buffer.signals
    wins, pairs = np.zeros((size, len(predictor) // 2)), np.zeros(size)
    latest = np.zeros(MOST_ROWS)  # for each tile, 1 + the index of the last step that was in it
    for count in range(min(buffer.size, TEST_STEPS) if size else 0):
        t = shuffled(buffer, count)
        if buffer.outcome[t] == CONTINUED:
            u, latest[buffer.tiles[t, -1]] = int(latest[buffer.tiles[t, -1]]) - 1, t + 1
            a, b = buffer.choice[t], buffer.choice[u]
            if u >= 0 and a != b:
                pairs[a], pairs[b] = pairs[a] + 1, pairs[b] + 1
                for i in range(wins.shape[1]):
                    gap = signals[index_of(buffer, t + 1), i] - signals[t, i]
                    gap -= signals[index_of(buffer, u + 1), i] - signals[u, i]
                    wins[a, i] += predictor[i] * np.sign(gap)
                    wins[b, i] -= predictor[i] * np.sign(gap)
    for a, b in np.ndindex(size, size):
        product = sum([wins[a, i] * wins[b, i] for i in range(wins.shape[1])])
        matrix[a, b] = product / (pairs[a] + PRIOR_PAIRS) / (pairs[b] + PRIOR_PAIRS)
    largest = matrix.max() if size else 0.0
    weight = share / (largest + FAINT)
    for a, b in np.ndindex(size, size):
        matrix[a, b] = weight * matrix[a, b] + (1 - weight * largest) * (a == b)
