"""States, which Python and kernels share."""

import copy

import numpy as np
import pytest

from rlglue_bridge.compiled import Floats2, State, kernel


class Inner(State):
    total: float = 0.0


class Outer(State):
    grid: Floats2
    inner: Inner
    rng: np.random.Generator
    calls: int = 0
    touched: bool = False


@kernel
def touch(state):
    state.calls += 1
    state.touched = True
    state.grid[1, 2] = state.rng.standard_normal()
    state.inner.total += state.grid[1, 2]


def test_python_and_kernels_share_a_state_and_copies_do_not():
    state = Outer(grid=np.zeros((2, 3)), inner=Inner(), rng=np.random.default_rng(1), calls=5)
    twin = copy.deepcopy(state)
    touch(state)
    drawn = np.random.default_rng(1).standard_normal()
    assert (state.calls, state.touched, state.inner.total) == (6, True, drawn)
    assert state.grid.tolist() == [[0, 0, 0], [0, 0, drawn]]
    assert (twin.calls, twin.inner.total, twin.grid.any()) == (5, 0, False)


def test_an_array_cannot_be_swapped_or_mistyped():
    rest = {"inner": Inner(), "rng": np.random.default_rng(0)}
    with pytest.raises(AttributeError, match="bound once"):
        Outer(grid=np.zeros((2, 3)), **rest).grid = np.zeros((9, 9))
    for grid in (np.zeros(6), np.zeros((2, 3), np.float32), np.zeros((3, 2)).T):
        with pytest.raises(TypeError, match="grid must be"):
            Outer(grid=grid, **rest)
