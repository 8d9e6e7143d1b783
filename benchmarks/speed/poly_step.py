"""A whole PolyAgent step, beside the same learner on SciPy's tree with dense traces.

Ours is a direct run's time over its steps, with the environment and the building of the tree
included. The peer's leaves both out. It comes as NumPy is usually written, and tuned with BLAS.
"""

import functools
from collections.abc import Iterator

import numpy as np
from scipy.linalg.blas import daxpy
from scipy.spatial import cKDTree

from benchmarks.speed.neighbours import seconds
from benchmarks.speed.table import Row
from polyglue.agents.knn.learner import place_points
from polyglue.agents.knn.poly import PolyAgent, PolySettings
from polyglue.environments.polyathlon import Polyathlon
from polyglue.experiments.protocol import prove

_STEPS = 200_000
_ALL = tuple(f"proving{number}" for number in range(1, 14))
_PLAIN, _TUNED = "SciPy, dense traces", "SciPy, dense traces in BLAS"


def _ours(settings: PolySettings, mdp: str, steps: int = _STEPS) -> float:
    environment = Polyathlon(Polyathlon.settings_type.parse({"mdp": mdp}))
    run = functools.partial(prove, PolyAgent(settings), environment, steps, 0, f"polyathlon/{mdp}")
    return seconds(run) / steps * 1e6


def _dense(layout: int | tuple[int, ...], steps: int) -> dict[str, float]:
    rng = np.random.default_rng(0)
    tree = cKDTree(place_points(layout, 6, rng).T, balanced_tree=False)
    values, traces = np.ones((tree.n, 6)), np.full((tree.n, 6), 0.0)

    def run(blas: bool) -> None:
        last, last_shares, last_action = np.arange(64), np.full(64, 1 / 64), 0
        for query in rng.uniform(-1, 1, (steps, 6)):
            distances, near = tree.query(query, 64)
            shares = 1 / (1 + distances**2)
            shares /= shares.sum()
            next_values = shares @ values[near]
            action = int(next_values.argmax())
            change = 50 * (-1 + next_values[action] - last_shares @ values[last, last_action])
            traces[last] = 0
            traces[last, last_action] = last_shares
            if blas:
                daxpy(traces.ravel(), values.ravel(), a=change)
            else:
                values[:] += change * traces
            np.multiply(traces, 0.95, out=traces)
            last, last_shares, last_action = near, shares, action

    return {
        name: min(seconds(functools.partial(run, name == _TUNED)) for _ in range(3)) / steps * 1e6
        for name in (_PLAIN, _TUNED)
    }


def measure(quick: bool) -> Iterator[Row]:
    _ours(PolySettings(points=100), "proving1", 100)  # loads the kernels
    peers = _dense(500_000, 20 if quick else 60)
    times = {mdp: _ours(PolySettings(), mdp) for mdp in (_ALL[:5] if quick else _ALL)}
    mean, slowest = sum(times.values()) / len(times), max(times, key=times.__getitem__)
    for name, peer in peers.items():
        yield Row(f"step, 500,000 points, mean of {len(times)} MDPs", mean, name, peer, "µs")
    for mdp, remark in ((slowest, "the slowest"), ("proving5", "one-step episodes")):
        yield Row(
            f"step, 500,000 points, {mdp} ({remark})", times[mdp], _PLAIN, peers[_PLAIN], "µs"
        )
    others: list[tuple[str, PolySettings, int | tuple[int, ...], int]] = [
        ("50,000 points", PolySettings(preset="50k"), 50_000, 200),
        ("grid of 1,771,561", PolySettings(preset="grid11"), (11,) * 6, 8),
        ("5,000,000 points", PolySettings(points=5_000_000), 5_000_000, 4),
    ]
    for size, settings, layout, steps in others[: 1 if quick else None]:
        ours, peer = _ours(settings, "proving4"), _dense(layout, steps)[_PLAIN]
        yield Row(f"step, {size}, proving4", ours, _PLAIN, peer, "µs")
