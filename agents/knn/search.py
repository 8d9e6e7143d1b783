"""Exact search for the k nearest points.

Guess a radius; walk the tree level by level, listing the boxes within it; scan the listed leaves;
keep the k nearest of the points found, or start again if there were too few. No branch depends
on a single distance, so the processor fetches many nodes at once.

Points are ranked by their squared distance less the query's squared distance to the tree's box:

    excess = Σ (x - c)(x - m),  c the place in the box nearest the query q, and m = 2q - c.

Inside the box that is the squared distance itself. Far outside, it keeps the digits that tell
points apart. It grows with |x - c| even after rounding, so no box hides a nearer point.
"""

from typing import Any

import numpy as np

from polyglue.agents.knn.radius import Guess, first_radius, new_guess, update_guess, wider_radius
from polyglue.agents.knn.tree import Tree
from polyglue.agents.simd import (
    LANES,
    Indices,
    Masks,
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
from rlglue_bridge.compiled import Floats, State, kernel

_BATCH = 128  # leaves scanned between chances to shorten the radius
_AHEAD = 8  # leaves between a prefetch and its use
_FARTHEST = 1e15  # coordinates are cut off here, so that float32 cannot overflow


class Search(State):
    """The answer is in `found[:k]`, by rising number. Of points that tie, the lowest are taken.

    Its squared distances are `gap + excess[:k]`. All of it depends on the query alone.
    """

    tree: Tree
    guess: Guess
    k: int
    found: Indices
    excess: Singles
    gap: float = 0.0
    query: Singles
    nearest: Singles  # c
    mirrored: Singles  # m
    listed: Indices  # the nodes or leaves within the radius, on one level
    next_listed: Indices
    scanned: Singles  # the excess of each point in a batch of leaves
    masks: Masks  # which lanes are within the radius
    hits: Indices  # the places of their set bits


def new_search(tree: Tree, k: int) -> Search:
    """`k` must not exceed the number of points."""
    leaves = len(tree.heads) // (tree.head_inputs * LANES)
    room = 2 * k + (_BATCH + 1) * LANES
    return Search(
        tree=tree,
        guess=new_guess(tree, k / (leaves * LANES)),
        k=k,
        found=aligned_zeros(room, np.uint32),
        excess=aligned_zeros(room, np.float32),
        query=np.full(tree.inputs, np.inf, np.float32),
        nearest=np.zeros(tree.inputs, np.float32),
        mirrored=np.zeros(tree.inputs, np.float32),
        listed=np.zeros(leaves + LANES + _AHEAD, np.uint32),
        next_listed=np.zeros(leaves + LANES + _AHEAD, np.uint32),
        scanned=aligned_zeros(_BATCH * LANES, np.float32),
        masks=np.zeros(max(room, leaves) // LANES + _BATCH, np.uint16),
        hits=np.zeros(max(room, leaves) + LANES, np.uint32),
    )


@kernel
def find_neighbours(search: Search, query: Floats) -> None:
    """Fill `search.found` and `search.excess` for a query."""
    if not _set_query(search, query):
        return
    tree, guess, k = search.tree, search.guess, search.k
    radius = first_radius(guess, tree, search.query)
    count, misses = _collect(search, radius), 0
    while count < k:
        misses += 1
        radius = wider_radius(guess, radius, count, k, misses)
        count = _collect(search, radius)
    update_guess(guess, _keep_nearest(search, count, radius))


@kernel
def _set_query(search: Search, query: Floats) -> bool:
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
def _collect(search: Search, radius: float) -> int:
    """Put the points within the radius in `found`, or at least the k nearest, and count them."""
    listed, children = search.listed, search.next_listed
    listed[0], length = 0, 1
    for start in search.tree.level_starts:
        length = _open_nodes(search, start, listed, length, radius, children)
        listed, children = children, listed
    count = 0
    for first in range(0, length, _BATCH):
        if count > 2 * search.k:
            radius, count = _keep_nearest(search, count, radius), search.k
        count = _scan_leaves(search, listed[first:], min(_BATCH, length - first), radius, count)
    return count


@kernel(inline="always")
def _term(search: Search, x: Any, axis: int) -> Any:
    """One axis's part in the excess of 16 places."""
    at = np.uint64(axis)
    return (x - repeat(search.nearest[at])) * (x - repeat(search.mirrored[at]))


@kernel(inline="always")
def _open_nodes(
    search: Search, start: int, nodes: Indices, length: int, radius: float, children: Indices
) -> int:
    """List the children of `nodes[:length]` that are within the radius, and count them."""
    boxes, inputs = search.tree.boxes, len(search.nearest)
    for place in range(length):
        at = (start + nodes[place]) * inputs * 2 * LANES
        excess = repeat(0.0)
        for axis in range(inputs):
            x = clamp(repeat(search.nearest[axis]), load(boxes, at), load(boxes, at + LANES))
            excess = excess + _term(search, x, axis)
            at += 2 * LANES
        search.masks[place] = at_most(excess, radius)
    count = _list_hits(search, length)
    for place in range(count):
        hit = search.hits[place]
        children[place] = nodes[np.uint32(hit // LANES)] * LANES + hit % LANES
    return count


@kernel(inline="always")
def _scan_leaves(search: Search, leaves: Indices, length: int, radius: float, count: int) -> int:
    """Add the points within the radius in `leaves[:length]` to the `count` that are in `found`."""
    tree, scanned, masks = search.tree, search.scanned, search.masks
    head, tail = tree.head_inputs, tree.inputs - tree.head_inputs
    for place in range(length):
        at, soon = leaves[place] * head * LANES, leaves[place + _AHEAD] * head * LANES
        excess = repeat(0.0)
        for axis in range(head):
            prefetch(tree.heads, soon + axis * LANES)
            excess = excess + _term(search, load(tree.heads, at + axis * LANES), axis)
        store(scanned, place * LANES, excess)
        masks[place] = at_most(excess, radius)
    for place in range(length if tail else 0):
        if masks[place]:
            at, excess = leaves[place] * tail * LANES, load(scanned, place * LANES)
            for axis in range(tail):
                excess = excess + _term(search, load(tree.tails, at + axis * LANES), head + axis)
            store(scanned, place * LANES, excess)
            masks[place] = at_most(excess, radius)
    hits = _list_hits(search, length)
    for place in range(hits):
        hit, to = search.hits[place], np.uint64(count + place)
        search.found[to] = leaves[np.uint32(hit // LANES)] * LANES + hit % LANES
        search.excess[to] = scanned[hit]
    return count + hits


@kernel
def _list_hits(search: Search, length: int) -> int:
    for place in range(3):
        search.masks[length + place] = 0
    count = 0
    for first in range(0, length, 4):
        count = append_bits(search.hits, count, search.masks, first)
    return count


@kernel
def _keep_nearest(search: Search, count: int, radius: float) -> float:
    """Cut `found` down to its k nearest points, in order, and return the radius that holds them."""
    found, excess, k = search.found, search.excess, search.k
    store(excess, count, repeat(np.inf))
    groups = (count + LANES - 1) // LANES
    # Bisect until `high` holds exactly k points, or only ties lie between `low` and `high`.
    low, high, held = np.float32(-1e-6 * radius), np.float32(radius), count
    while held > k:
        middle = np.float32(0.5) * (low + high)
        if not low < middle < high:
            break
        within = 0
        for group in range(groups):
            within += count_bits(at_most(load(excess, group * LANES), middle))
        low, high, held = (low, middle, within) if within >= k else (middle, high, held)
    while held > k:  # strike out the last of the ties
        count -= 1
        if excess[count] == high:
            excess[count], held = np.inf, held - 1
    for group in range(groups):
        search.masks[group] = at_most(load(excess, group * LANES), high)
    farthest = np.float32(0)
    for place in range(_list_hits(search, groups)):
        hit = search.hits[place]
        found[place], excess[place] = found[hit], excess[hit]
        farthest = max(farthest, excess[place])
    return float(farthest)
