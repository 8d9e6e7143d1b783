"""Exact search for the k nearest points.

Guess a reach; walk the tree level by level, listing the boxes within it; scan the listed leaves;
keep the k nearest of the points found, or start again if there were too few. No branch depends
on a single distance, so the processor fetches many nodes at once.

Points are ranked by their squared distance less the query's squared distance to the tree's box:

    excess = Σ (x - c)(x - m),  c the place in the box nearest the query q, and m = 2q - c.

Inside the box that is the squared distance itself. Far outside, it keeps the digits that tell
points apart. It grows with |x - c| even after rounding, so no box hides a nearer point.
"""

import numpy as np

from agents.knn.lanes import (
    LANES,
    Indices,
    Singles,
    aligned_zeros,
    append_bits,
    at_most,
    clamp,
    count_bits,
    load,
    prefetch,
    repeat,
    store,
)
from agents.knn.reach import Reach, first_reach, learn_reach, new_reach, wider_reach
from agents.knn.tree import Tree
from rlglue_bridge.compiled import Floats, State, kernel

_BATCH = 128  # leaves scanned between chances to shorten the reach
_AHEAD = 8  # leaves between a prefetch and its use
_FARTHEST = 1e15  # coordinates are cut off here, so that float32 cannot overflow


class Search(State):
    """The answer is in `found[:k]`, by rising number. Of points that tie, the lowest are taken.

    Its squared distances are `gap + excess[:k]`. All of it depends on the query alone.
    """

    tree: Tree
    guess: Reach
    k: int
    found: Indices
    excess: Singles
    gap: float = 0.0
    query: Singles
    nearest: Singles  # c
    mirrored: Singles  # m
    listed: Indices  # the nodes or leaves within reach, on one level
    next_listed: Indices
    scanned: Singles  # the excess of each point in a batch of leaves
    hits: Indices  # places in `scanned`


def new_search(tree: Tree, k: int) -> Search:
    """`k` must not exceed the number of points."""
    leaves = len(tree.leaves) // (tree.inputs * LANES)
    room = 2 * k + (_BATCH + 1) * LANES
    return Search(
        tree=tree,
        guess=new_reach(tree, k / (leaves * LANES)),
        k=k,
        found=aligned_zeros(room, np.uint32),
        excess=aligned_zeros(room, np.float32),
        query=np.full(tree.inputs, np.inf, np.float32),
        nearest=np.zeros(tree.inputs, np.float32),
        mirrored=np.zeros(tree.inputs, np.float32),
        listed=np.zeros(leaves + LANES + _AHEAD, np.uint32),
        next_listed=np.zeros(leaves + LANES + _AHEAD, np.uint32),
        scanned=aligned_zeros(_BATCH * LANES, np.float32),
        hits=aligned_zeros((_BATCH + 1) * LANES, np.uint32),
    )


@kernel
def find_neighbours(search: Search, query: Floats) -> None:
    if not _aim(search, query):
        return
    tree, guess, k = search.tree, search.guess, search.k
    reach = first_reach(guess, tree, search.query)
    count, misses = _collect(search, reach), np.int64(0)
    while count < k:
        misses += 1
        reach = wider_reach(guess, reach, count, k, misses)
        count = _collect(search, reach)
    learn_reach(guess, tree, search.query, _keep_nearest(search, count, reach))


@kernel
def _aim(search: Search, query: Floats) -> bool:
    """Take in a query, and say whether it differs from the last."""
    moved, gap = False, 0.0
    for axis in range(len(query)):
        q = np.float32(min(query[axis], _FARTHEST) if query[axis] > -_FARTHEST else -_FARTHEST)
        c = min(max(q, search.tree.low[axis]), search.tree.high[axis])
        moved |= q != search.query[axis]
        search.query[axis], search.nearest[axis], search.mirrored[axis] = q, c, q + (q - c)
        gap += (np.float64(q) - c) ** 2
    search.gap = gap
    return moved


@kernel
def _collect(search: Search, reach: float) -> int:
    """Put the points within reach in `found`, or at least the k nearest, and count them."""
    tree, nearest, mirrored = search.tree, search.nearest, search.mirrored
    inputs = len(nearest)
    listed, children = search.listed, search.next_listed
    listed[0], length = 0, 1
    for start in tree.level_starts:
        count = 0
        for node in listed[:length]:
            at = (start + node) * inputs * 2 * LANES
            excess = repeat(0.0)
            for axis in range(inputs):
                c = repeat(nearest[axis])
                x = clamp(c, load(tree.boxes, at), load(tree.boxes, at + LANES))
                excess = excess + (x - c) * (x - repeat(mirrored[axis]))
                at += 2 * LANES
            count = append_bits(children, count, at_most(excess, reach), node * LANES)
        listed, children, length = children, listed, count
    count = np.int64(0)
    for first in range(0, length, _BATCH):
        if count > 2 * search.k:
            reach, count = _keep_nearest(search, count, reach), search.k
        count = _scan(search, listed[first:], min(_BATCH, length - first), reach, count)
    return count


@kernel
def _scan(search: Search, leaves: Indices, length: int, reach: float, count: int) -> int:
    """Add the points within reach in `leaves[:length]` to the `count` that are in `found`."""
    points, nearest, mirrored = search.tree.leaves, search.nearest, search.mirrored
    inputs, hits = len(nearest), 0
    for place in range(length):
        at, soon = leaves[place] * inputs * LANES, leaves[place + _AHEAD] * inputs * LANES
        excess = repeat(0.0)
        for axis in range(inputs):
            prefetch(points, soon + axis * LANES)
            x = load(points, at + axis * LANES)
            excess = excess + (x - repeat(nearest[axis])) * (x - repeat(mirrored[axis]))
        store(search.scanned, place * LANES, excess)
        hits = append_bits(search.hits, hits, at_most(excess, reach), place * LANES)
    found, excesses = search.found[count:], search.excess[count:]
    for place in range(hits):
        hit = search.hits[place]
        found[place] = leaves[hit // LANES] * LANES + hit % LANES
        excesses[place] = search.scanned[hit]
    return count + hits


@kernel
def _keep_nearest(search: Search, count: int, reach: float) -> float:
    """Cut `found` down to its k nearest points, in order, and return the reach that holds them."""
    found, excess, k = search.found, search.excess, search.k
    store(excess, count, repeat(np.inf))
    # Bisect until `high` holds exactly k points, or only ties lie between `low` and `high`.
    low, high = np.float32(-1e-6 * reach), np.float32(reach)
    within_low, within_high = 0, count
    while within_high > k:
        middle = np.float32(0.5) * (low + high)
        if not low < middle < high:
            break
        within = 0
        for at in range(0, count, LANES):
            within += count_bits(at_most(load(excess, at), middle))
        enough = within >= k
        high, within_high = (middle, within) if enough else (high, within_high)
        low, within_low = (low, within_low) if enough else (middle, within)
    kept, ties, farthest = 0, k - within_low, np.float32(0)
    for place in range(count):
        value = excess[place]
        tie = (value > low) & (value <= high) & (ties > 0)
        found[kept], excess[kept] = found[place], value
        kept += (value <= low) | tie
        ties -= tie
    for place in range(k):
        farthest = max(farthest, excess[place])
    return float(farthest)
