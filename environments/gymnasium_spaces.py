"""Gymnasium spaces and their samples, as RL-Glue's flat lists of ints and doubles."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from rlglue_bridge import PolyglueError, Range, Space, Value
from rlglue_bridge.values import MAX_COUNT

_INT32 = np.iinfo(np.int32)
_UNBOUNDED = float(np.finfo(np.float32).max)  # which some tasks write for infinity


class _Leaf(NamedTuple):
    """A space that holds no others."""

    path: tuple[Any, ...]  # the keys that lead to it through Tuples and Dicts
    space: spaces.Space[Any]
    whole: bool  # sent as ints
    low: NDArray[np.float64]
    high: NDArray[np.float64]


class Flattener:
    """Arrays are laid out row by row, and the parts of a Tuple or Dict in order."""

    def __init__(self, space: spaces.Space[Any], role: str) -> None:
        self._space = space
        self._leaves = list(_leaves(space, (), role))
        self._ints = [leaf for leaf in self._leaves if leaf.whole]
        self._doubles = [leaf for leaf in self._leaves if not leaf.whole]
        if (size := sum(len(leaf.low) for leaf in self._leaves)) > MAX_COUNT:
            raise PolyglueError(f"{role} hold {size:,} numbers, and the most is {MAX_COUNT:,}")
        self.flat_space = Space(_ranges(self._ints), _ranges(self._doubles))

    def flatten(self, sample: Any) -> Value:
        return Value(_gather(sample, self._ints, np.int32), _gather(sample, self._doubles, float))

    def unflatten(self, value: Value) -> Any:
        parts = {}
        for leaves, numbers in ((self._ints, value.intArray), (self._doubles, value.doubleArray)):
            first = 0
            for leaf in leaves:
                parts[leaf.path] = _sample(leaf.space, numbers[first : first + len(leaf.low)])
                first += len(leaf.low)
        return _assemble(self._space, (), parts)


def _leaves(space: spaces.Space[Any], path: tuple[Any, ...], role: str) -> Iterator[_Leaf]:
    if isinstance(space, spaces.Tuple | spaces.Dict):
        for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from _leaves(part, (*path, key), role)
        return
    low, high = (np.ravel(bound).astype(np.float64) for bound in _bounds(space, role))
    fits = bool((low >= _INT32.min).all() and (high <= _INT32.max).all())
    low[low <= -_UNBOUNDED], high[high >= _UNBOUNDED] = -np.inf, np.inf
    yield _Leaf(path, space, fits and np.dtype(space.dtype).kind != "f", low, high)


def _bounds(space: spaces.Space[Any], role: str) -> tuple[Any, Any]:
    if isinstance(space, spaces.Box):
        return space.low, space.high
    if isinstance(space, spaces.Discrete):
        return space.start, space.start + (space.n - 1)
    if isinstance(space, spaces.MultiDiscrete):
        return space.start, space.start + (space.nvec - 1)
    if isinstance(space, spaces.MultiBinary):
        return np.zeros(space.shape), np.ones(space.shape)
    raise PolyglueError(
        f"{role} use a {type(space).__name__} space; polyglue handles Box, Discrete, "
        "MultiDiscrete and MultiBinary, alone or in a Tuple or Dict"
    )


def _ranges(leaves: list[_Leaf]) -> tuple[Range, ...]:
    pairs = (pair for leaf in leaves for pair in zip(leaf.low, leaf.high, strict=True))
    runs = itertools.groupby(pairs)
    return tuple(Range(float(low), float(high), len(list(run))) for (low, high), run in runs)


def _gather(sample: Any, leaves: list[_Leaf], dtype: type) -> Any:
    arrays: list[NDArray[Any]] = []
    for leaf in leaves:
        part = sample
        for key in leaf.path:
            part = part[key]
        arrays.append(np.array(part, dtype=dtype).ravel())
    return np.concatenate(arrays) if len(arrays) > 1 else arrays[0] if arrays else []


def _sample(space: spaces.Space[Any], numbers: Any) -> Any:
    if isinstance(space, spaces.Discrete):
        return int(numbers[0])
    return np.array(numbers, dtype=space.dtype).reshape(space.shape or ())


def _assemble(space: spaces.Space[Any], path: tuple[Any, ...], parts: dict[Any, Any]) -> Any:
    if path in parts:
        return parts[path]
    if isinstance(space, spaces.Dict):
        return {key: _assemble(part, (*path, key), parts) for key, part in space.items()}
    assert isinstance(space, spaces.Tuple)
    return tuple(_assemble(part, (*path, key), parts) for key, part in enumerate(space))
