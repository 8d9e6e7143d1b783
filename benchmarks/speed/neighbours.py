"""One exact neighbour query, beside the fastest of SciPy, pykdtree and brute force.

Each peer gets its best leaf size. In the first rows it is used as an agent must use it, with one
query a call. In the rest it gets two favours: all the queries in one call, and the points already
in our tree's order, which suits its caches. Brute force is a BLAS product and a partition a query.
Queries are uniform, or the observations of a proving MDP under random actions.
"""

import functools
import math
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pykdtree.kdtree import KDTree
from scipy.spatial import cKDTree

from benchmarks.speed.table import Row
from polyglue.agents.knn.learner import place_points
from polyglue.agents.knn.search import Search, find_neighbours, new_search
from polyglue.agents.knn.tree import build_tree, points_of
from polyglue.environments.polyathlon import Polyathlon
from rlglue_bridge import Action
from rlglue_bridge.compiled import Floats2, kernel

_QUERIES, _BUDGET = 20_000, 0.05
_Answer = Callable[[NDArray[Any]], object]
_Shape = tuple[int | tuple[int, ...], int, list[tuple[int, str]]]  # layout, inputs, [(k, queries)]
_USUAL = ("uniform", "proving1", "proving4", "proving9")
_SHAPES: list[_Shape] = [
    (500_000, 6, [(64, kind) for kind in (*_USUAL, "constant", "far")]),
    (500_000, 6, [(k, "uniform") for k in (1, 8, 1024)]),
    (50_000, 6, [(64, "uniform")]),
    (500_000, 2, [(1, "uniform"), (64, "uniform"), (1, "far")]),
    (50_000, 12, [(1, "uniform"), (64, "uniform")]),
    (50_000, 30, [(1, "uniform"), (64, "uniform")]),
]
_LARGE_SHAPES: list[_Shape] = [
    ((11,) * 6, 6, [(1, "uniform"), (64, "uniform"), (64, "proving4")]),
    (5_000_000, 6, [(1, "uniform"), (64, "uniform")]),
    (500_000, 12, [(1, "uniform"), (64, "uniform"), (64, "far")]),
    (500_000, 30, [(1, "uniform"), (64, "uniform")]),
]


def seconds(work: Callable[[], object]) -> float:
    """The lesser of wall and processor time: neither a busy machine nor idle threads count."""
    wall, processor = time.perf_counter(), time.process_time()
    work()
    return min(time.perf_counter() - wall, time.process_time() - processor)


@kernel
def _find_each(search: Search, queries: Floats2) -> None:
    for query in queries:
        find_neighbours(search, query)


def _queries(kind: str, inputs: int, rng: np.random.Generator) -> Floats2:
    """`constant` holds all inputs but two at a wall, and `far` spans 100 times the box's width."""
    queries = rng.uniform(-1, 1, (_QUERIES, inputs)) * (100 if kind == "far" else 1)
    if kind == "constant":
        queries[:, 2:] = -1
    if kind.startswith("proving"):
        environment = Polyathlon(Polyathlon.settings_type.parse({"mdp": kind}), seed=0)
        environment.env_init()
        environment.env_start()
        for query, choice in zip(queries, rng.integers(6, size=_QUERIES), strict=True):
            transition = environment.env_step(Action([choice]))
            seen = environment.env_start() if transition.terminal else transition.o
            query[:] = 2 * np.asarray(seen.doubleArray) - 1
    return queries


def _per_query(answer: _Answer, queries: NDArray[Any]) -> float:
    """Microseconds, from the better of two runs that take about `_BUDGET` seconds each."""
    count = 2
    answer(queries[:count])
    while (spent := seconds(functools.partial(answer, queries[:count]))) < _BUDGET / 8:
        if count == len(queries):
            break
        count = min(4 * count, len(queries))
    count = max(min(int(count * _BUDGET / spent), len(queries) // 2), 2)
    halves = (queries[:count], queries[-count:])
    return min(seconds(functools.partial(answer, half)) for half in halves) / count * 1e6


def _brute_force(columns: NDArray[Any], norms: NDArray[Any], queries: NDArray[Any], k: int) -> None:
    for query in queries:
        ranks = query @ columns
        np.subtract(norms, ranks, out=ranks)
        _ = ranks.argmin() if k == 1 else ranks.argpartition(k - 1)[:k]


def _peers(points: NDArray[np.float32]) -> list[tuple[str, Any]]:
    columns = np.ascontiguousarray(points.T)
    return [
        ("brute force", functools.partial(_brute_force, columns, (columns**2).sum(0) / 2)),
        *(("SciPy", cKDTree(points, leaf, balanced_tree=False).query) for leaf in (16, 48)),
        *(("pykdtree", KDTree(points, leaf).query) for leaf in (16, 48, 128)),
    ]


def _one_by_one(answer: Any, queries: NDArray[Any], k: int) -> None:
    for query in queries[:, None]:
        answer(query, k=k)


def _rows(case: str, search: Search, peers: list[tuple[str, Any]], queries: Floats2) -> list[Row]:
    """The fastest peer's row. If that is pykdtree and close, the fastest of the others' too."""
    singles = queries.astype(np.float32)
    ours = _per_query(functools.partial(_find_each, search), queries)
    times = sorted(
        (_per_query(functools.partial(answer, k=search.k), singles), name) for name, answer in peers
    )
    rows = [Row(case, ours, name, peer, "µs") for peer, name in times]
    other = next(row for row in rows if row.peer_name != "pykdtree")
    return [rows[0], other] if other is not rows[0] and rows[0].peer < 2 * ours else rows[:1]


def _as_an_agent_asks(rng: np.random.Generator) -> Iterator[Row]:
    coordinates = place_points(500_000, 6, rng)
    search = new_search(build_tree(coordinates), 64)
    peers = [
        (f"{name}, one query a call", functools.partial(_one_by_one, answer))
        for name, answer in _peers(np.ascontiguousarray(coordinates.T))
    ]
    for kind in _USUAL:
        case = f"query, 500,000 points, 6 inputs, k = 64, {kind}"
        yield from _rows(case, search, peers, _queries(kind, 6, rng))


def measure(quick: bool) -> Iterator[Row]:
    rng = np.random.default_rng(2009)
    yield from _as_an_agent_asks(rng)
    for layout, inputs, cases in _SHAPES + ([] if quick else _LARGE_SHAPES):
        tree = build_tree(place_points(layout, inputs, rng))
        peers = _peers(points_of(tree))
        size = f"{layout:,} points" if isinstance(layout, int) else f"grid of {math.prod(layout):,}"
        for k, kind in cases:
            case = f"query, {size}, {inputs} inputs, k = {k}, {kind}"
            yield from _rows(case, new_search(tree, k), peers, _queries(kind, inputs, rng))
