"""Gymnasium spaces as JSON data, for files and for processes that do not have the task."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from rlglue_bridge.values import MAX_COUNT


def describe_space(space: Any) -> dict[str, Any]:
    """A record of any space that a `Flattener` takes."""
    if isinstance(space, spaces.Dict):
        keys = [key.item() if isinstance(key, np.generic) else key for key in space]
        return {"kind": "Dict", "keys": keys, "parts": list(map(describe_space, space.values()))}
    if isinstance(space, spaces.Tuple):
        return {"kind": "Tuple", "parts": list(map(describe_space, space))}
    record = {"dtype": space.dtype.name, "shape": list(space.shape)}
    if isinstance(space, spaces.Box):
        parts = ("low", "high", "bounded_below", "bounded_above")
        return record | {"kind": "Box"} | {part: _packed(getattr(space, part)) for part in parts}
    if isinstance(space, spaces.MultiBinary):
        return {"kind": "MultiBinary", "n": np.asarray(space.n).tolist()}
    kind, n = ("Discrete", space.n) if not space.shape else ("MultiDiscrete", space.nvec)
    return record | {"kind": kind, "n": _packed(n), "start": _packed(space.start)}


def rebuild_space(record: dict[str, Any]) -> spaces.Space[Any]:
    """The space of a record. Raises KeyError, TypeError or ValueError for a damaged one."""
    kind = record["kind"]
    if kind == "Dict":
        parts = map(rebuild_space, record["parts"])
        return spaces.Dict(list(zip(record["keys"], parts, strict=True)))
    if kind == "Tuple":
        return spaces.Tuple(map(rebuild_space, record["parts"]))
    if kind == "MultiBinary":
        return spaces.MultiBinary(record["n"])
    shape, dtype = tuple(record["shape"]), np.dtype(record["dtype"])
    if math.prod(shape) > MAX_COUNT:
        raise ValueError(f"a space has the shape {shape}")

    def unpacked(key: str, element: np.dtype[Any] = dtype) -> NDArray[Any]:
        return np.resize(np.array(record[key], element), shape)

    if kind == "Box":
        box = spaces.Box(unpacked("low"), unpacked("high"), shape, dtype.type)
        for flags in ("bounded_below", "bounded_above"):  # which an int's bounds do not show
            setattr(box, flags, unpacked(flags, np.dtype(bool)))
        return box
    n, start = unpacked("n"), unpacked("start")
    if kind == "MultiDiscrete":
        return spaces.MultiDiscrete(n, dtype.type, start=start)
    options: dict[str, Any] = {} if dtype == np.int64 else {"dtype": dtype}  # a newer keyword
    return spaces.Discrete(int(n), start=int(start), **options)


def _packed(numbers: Any) -> list[Any]:
    """One number stands for all where they are equal, as an image's bounds are."""
    flat: list[Any] = np.ravel(numbers).tolist()
    return flat[:1] if len(set(flat)) == 1 else flat
