"""Gymnasium spaces and their samples, to and from RL-Glue's lists of ints and doubles."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from rlglue_bridge import PolyglueError, Range, Space, Value
from rlglue_bridge.values import MAX_COUNT

_INT32 = np.iinfo(np.int32)
_WHOLE, _REAL, _new = np.dtype(np.int32), np.dtype(np.float64), object.__new__


class _Leaf(NamedTuple):
    """A space that holds no others."""

    path: tuple[Any, ...]  # the keys that lead to it through Tuples and Dicts
    space: spaces.Space[Any]
    whole: bool  # sent as ints
    low: NDArray[np.float64]
    high: NDArray[np.float64]


class Flattener:
    """Arrays are laid out row by row, and the parts of a Tuple or Dict in order."""

    def __init__(self, space: spaces.Space[Any], role: str, is_action: bool = False) -> None:
        """`role` names the space in errors, such as "gym/Taxi-v3's actions"."""
        self._space = space
        leaves = list(_leaves(space, (), role, is_action))
        self._ints = [leaf for leaf in leaves if leaf.whole]
        self._doubles = [leaf for leaf in leaves if not leaf.whole]
        if (size := sum(len(leaf.low) for leaf in leaves)) > MAX_COUNT:
            raise PolyglueError(f"{role} hold {size:,} numbers, and the most is {MAX_COUNT:,}")
        self.flat_space = Space(_ranges(self._ints), _ranges(self._doubles))
        # Nearly every space is a single leaf, which needs no walk at each step.
        self._lone = leaves[0] if leaves and not leaves[0].path else None
        self._is_discrete = isinstance(space, spaces.Discrete) and bool(self._ints)

    def flatten(self, sample: Any) -> Value:
        """A sample as a value with arrays of its own."""
        value = _new(Value)
        if self._lone is None:
            value.intArray = _gather(sample, self._ints, _WHOLE)
            value.doubleArray = _gather(sample, self._doubles, _REAL)
        elif self._ints:
            value.intArray, value.doubleArray = np.array(sample, _WHOLE).ravel(), []
        else:
            value.intArray, value.doubleArray = [], np.array(sample, _REAL).ravel()
        value.charArray = []
        return value

    def unflatten(self, value: Value) -> Any:
        """A value as a sample. Spare numbers at the end are dropped."""
        if self._is_discrete:
            return int(value.intArray[0])
        if leaf := self._lone:
            return _sample(leaf, value.intArray if leaf.whole else value.doubleArray)
        parts = {}
        for leaves, numbers in ((self._ints, value.intArray), (self._doubles, value.doubleArray)):
            for leaf in leaves:
                parts[leaf.path], numbers = _sample(leaf, numbers), numbers[len(leaf.low) :]
        return _assemble(self._space, (), parts)


def observation_space(space: Space) -> spaces.Space[Any]:
    """For a task that has only a task spec: a Discrete for a lone bounded int, or else a Box."""
    return _discrete(space) or spaces.Box(*space.bounds(), dtype=np.float64)


def action_space(space: Space) -> spaces.Space[Any]:
    """Likewise for actions, whose ints must have bounds. Ints beside doubles make a Tuple."""
    ints, doubles = Space(ints=space.ints), Space(doubles=space.doubles)
    parts: list[spaces.Space[Any]] = []
    if ints.size:
        first, last = (end.astype(np.int64) for end in ints.bounds())
        parts.append(_discrete(ints) or spaces.MultiDiscrete(last - first + 1, start=first))
    if doubles.size:
        low, high = (end.astype(np.float32) for end in doubles.bounds())
        parts.append(spaces.Box(low, high))
    return parts[0] if len(parts) == 1 else spaces.Tuple(parts)


def _discrete(space: Space) -> spaces.Space[Any] | None:
    if (space.int_count, space.double_count) != (1, 0) or not space.is_bounded:
        return None
    low, high = map(int, space.ints[0].limits)
    return spaces.Discrete(high - low + 1, start=low)


def _leaves(space: Any, path: tuple[Any, ...], role: str, is_action: bool) -> Iterator[_Leaf]:
    if isinstance(space, spaces.Tuple | spaces.Dict):
        for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from _leaves(part, (*path, key), role, is_action)
        return
    given = _bounds(space, role)
    low, high = (np.ravel(bound).astype(np.float64) for bound in given)
    is_real = space.dtype.kind == "f"
    whole = not is_real and bool((low >= _INT32.min).all() and (high <= _INT32.max).all())
    if isinstance(space, spaces.Box):
        if is_action and is_real and space.dtype.itemsize < 8:
            low, high = _widened(space.low.ravel(), -np.inf), _widened(space.high.ravel(), np.inf)
        # An int Box stores infinity as its type's extreme, and some tasks write that themselves.
        wide = space.dtype if space.dtype.itemsize >= 4 else np.int64
        extreme = float(np.finfo(np.float32).max if is_real else np.iinfo(wide).max)
        low[(low <= -extreme) | ~space.bounded_below.ravel()] = -np.inf
        high[(high >= extreme) | ~space.bounded_above.ravel()] = np.inf
    yield _Leaf(path, space, whole, low, high)


def _widened(bounds: NDArray[Any], outwards: float) -> NDArray[np.float64]:
    """A float32 0.7 is less than 0.7, so such a bound takes in every double that rounds to it."""
    exact = bounds.astype(np.float64)
    with np.errstate(over="ignore"):
        midway = (exact + np.nextafter(bounds, bounds.dtype.type(outwards))) / 2
    was_rounded = bounds.astype(str).astype(np.float64) != exact
    return np.where(was_rounded, np.nextafter(midway, exact), exact)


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


def _gather(sample: Any, leaves: list[_Leaf], dtype: np.dtype[Any]) -> Any:
    arrays: list[NDArray[Any]] = []
    for leaf in leaves:
        part = sample
        for key in leaf.path:
            part = part[key]
        arrays.append(np.array(part, dtype=dtype).ravel())
    return np.concatenate(arrays) if len(arrays) > 1 else arrays[0] if arrays else []


def _sample(leaf: _Leaf, numbers: Any) -> Any:
    space, numbers = leaf.space, numbers[: len(leaf.low)]
    if isinstance(space, spaces.Discrete):
        return int(numbers[0])
    return np.array(numbers, space.dtype).reshape(space.shape or ())


def _assemble(space: spaces.Space[Any], path: tuple[Any, ...], parts: dict[Any, Any]) -> Any:
    if path in parts:
        return parts[path]
    if isinstance(space, spaces.Dict):
        return {key: _assemble(part, (*path, key), parts) for key, part in space.items()}
    assert isinstance(space, spaces.Tuple)
    return tuple(_assemble(part, (*path, key), parts) for key, part in enumerate(space))
