"""A k-d tree laid out for vector code: 16 points to a leaf, and 16 bounding boxes to a node."""

import numpy as np
from numpy.typing import NDArray

from polyglue.agents.simd import LANES, Singles, aligned_zeros
from rlglue_bridge.compiled import Ints, State

_MANY_INPUTS = 20


class Tree(State):
    """Points are numbered in tree order, so that neighbours in space are often so in memory.

    Child j of a level's node i is number 16 i + j of the level below. Unused lanes hold infinity.
    """

    inputs: int
    heads: Singles  # (leaves, the first inputs, LANES), flat
    tails: Singles  # (leaves, the other inputs, LANES), flat
    head_inputs: int
    boxes: Singles  # (nodes, inputs, low and high, LANES), flat
    level_starts: Ints  # each level's first node, from the root down
    low: Singles  # the box around all the points
    high: Singles


def build_tree(coordinates: NDArray[np.float32]) -> Tree:
    """`coordinates` has the shape (inputs, points)."""
    inputs, points = coordinates.shape
    counts = [_groups(points)]  # of leaves, then of the nodes on each level above them
    while len(counts) == 1 or counts[-1] > 1:
        counts.append(_groups(counts[-1]))
    starts = np.cumsum([0, *counts[:0:-1]], dtype=np.int64)
    # With many inputs, two thirds of them rule out most leaves, and the rest need no fetching.
    head = inputs if inputs < _MANY_INPUTS else 2 * inputs // 3
    heads, tails = (aligned_zeros(counts[0] * n * LANES, np.float32) for n in (head, inputs - head))
    planes = _planes(heads, tails, head)
    boxes = aligned_zeros(starts[-1] * inputs * 2 * LANES, np.float32)
    nodes = boxes.reshape(-1, inputs, 2, LANES)
    order = _tree_order(coordinates)
    for axis in range(inputs):
        column = coordinates[axis].take(order)
        _fill_lanes(planes[axis], column)
        for side, extreme in enumerate((np.minimum, np.maximum)):
            bounds = column
            for start, stop in zip(starts[-2::-1], starts[:0:-1], strict=True):
                bounds = extreme.reduceat(bounds, np.arange(0, len(bounds), LANES))
                _fill_lanes(nodes[start:stop, axis, side], bounds)
    return Tree(
        inputs=inputs,
        heads=heads,
        tails=tails,
        head_inputs=head,
        boxes=boxes,
        level_starts=starts[:-1],
        low=coordinates.min(axis=1),
        high=coordinates.max(axis=1),
    )


def points_of(tree: Tree) -> NDArray[np.float32]:
    """The points in the tree's numbering, with the shape (points, inputs)."""
    planes = _planes(tree.heads, tree.tails, tree.head_inputs)
    points = np.stack(planes, axis=-1).reshape(-1, tree.inputs)
    return points[: np.isfinite(points[:, 0]).sum()]


def _planes(heads: Singles, tails: Singles, head_inputs: int) -> list[NDArray[np.float32]]:
    """For each input, a view of its coordinates with the shape (leaves, LANES)."""
    leaves = len(heads) // (head_inputs * LANES)
    parts = (part.reshape(leaves, -1, LANES) for part in (heads, tails))
    return [plane for part in parts for plane in part.swapaxes(0, 1)]


def _groups(count: int) -> int:
    return -(-count // LANES)


def _fill_lanes(rows: NDArray[np.float32], values: NDArray[np.float32]) -> None:
    whole = (len(rows) - 1) * LANES
    rows[:-1] = values[:whole].reshape(-1, LANES)
    rows[-1] = np.inf
    rows[-1, : len(values) - whole] = values[whole:]


def _tree_order(coordinates: NDArray[np.float32]) -> NDArray[np.int64]:
    """Halve every block of points along each axis in turn, a whole level at a time."""
    inputs, points = coordinates.shape
    # A key is a coordinate's bits above a point's index. No two are equal, so the outcome does
    # not depend on which of its partition routines NumPy picks for this processor.
    order, keys = np.arange(points, dtype=np.int64), np.empty(points, np.int64)
    lows = coordinates.min(axis=1)
    half, axis = 1 << (points - 1).bit_length() >> 1, 0
    while half >= LANES:
        heights = coordinates[axis].take(order)
        heights -= lows[axis]  # floats that are not negative sort as their bits do
        np.left_shift(heights.view(np.int32), 32, out=keys, dtype=np.int64)
        keys |= order
        whole = points - points % (2 * half)
        keys[:whole].reshape(-1, 2 * half).partition(half)
        if points - whole > half:
            keys[whole:].partition(half)
        np.bitwise_and(keys, 0xFFFFFFFF, out=order)
        half, axis = half // 2, (axis + 1) % inputs
    whole = points - points % LANES
    order[:whole].reshape(-1, LANES).sort()
    order[whole:].sort()
    return order
