"""The neighbour search, against brute force."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from polyglue.agents.knn.learner import place_points
from polyglue.agents.knn.search import find_neighbours, new_search
from polyglue.agents.knn.tree import build_tree, points_of

pytestmark = pytest.mark.kernels
QUICK = settings(max_examples=150, deadline=None, derandomize=True, database=None)


def queries_for(points, rng):
    inputs = points.shape[1]
    inside, corner = rng.uniform(-1, 1, inputs), rng.choice([-1.0, 1.0], inputs)
    one_outside = np.where(np.arange(inputs) == rng.integers(inputs), 7.0, inside)
    on_point, other = points[rng.integers(len(points), size=2)].astype(float)
    special = [np.zeros(inputs), on_point, (on_point + other) / 2, one_outside]
    return [inside, inside, corner, 1.5 * corner, 3 * inside, 1e4 * inside, *special]


def answer(search, query):
    find_neighbours(search, query)
    return search.found[: search.k].tolist(), search.excess[: search.k].tolist()


def check_against_brute_force(coordinates, k, rng):
    tree = build_tree(coordinates)
    points, search = points_of(tree), new_search(tree, k)
    assert sorted(points.tolist()) == sorted(coordinates.T.tolist())
    for query in queries_for(points, rng):
        found, excess = answer(search, query)
        squared = ((points - query.astype(np.float32).astype(float)) ** 2).sum(axis=1)
        assert found == sorted(set(found))
        np.testing.assert_allclose(np.sort(squared[found]), np.sort(squared)[:k], rtol=2e-6)
        np.testing.assert_allclose(search.gap + np.array(excess), squared[found], rtol=2e-6)


def some_k(points):
    return st.one_of(st.integers(1, min(points, 70)), st.integers(1, points), st.just(points))


@QUICK
@given(
    st.integers(1, 12) | st.integers(19, 33), st.integers(1, 40) | st.integers(1, 6000), st.data()
)
def test_random_points(inputs, points, data):
    rng = np.random.default_rng(data.draw(st.integers(0, 999)))
    check_against_brute_force(place_points(points, inputs, rng), data.draw(some_k(points)), rng)


@QUICK
@given(st.integers(1, 12), st.data())
def test_grids_with_ties_and_constant_inputs(inputs, data):
    side = int(5000 ** (1 / inputs))
    shape = data.draw(st.tuples(*[st.integers(1, side) | st.just(side)] * inputs))
    rng = np.random.default_rng(data.draw(st.integers(0, 999)))
    coordinates = place_points(shape, inputs, rng)
    check_against_brute_force(coordinates, data.draw(some_k(coordinates.shape[1])), rng)


@pytest.mark.parametrize("k", [1, 5, 64, 2999])
def test_clusters_and_duplicates(k):
    rng = np.random.default_rng(k)
    centres = rng.uniform(-1, 1, (4, 3)).repeat(1000, axis=1)
    for spread in (0, 1e-4):
        coordinates = centres + spread * rng.standard_normal(centres.shape)
        check_against_brute_force(coordinates.astype(np.float32), k, rng)


def test_a_tree_of_four_levels():
    rng = np.random.default_rng(0)
    check_against_brute_force(place_points(70_001, 6, rng), 64, rng)


@pytest.mark.parametrize("k", [1, 7, 64, 300])
def test_the_lowest_numbers_win_a_tie_whatever_was_asked_before(k):
    rng = np.random.default_rng(k)
    tree = build_tree(place_points((5,) * 6, 6, rng))
    points, search = points_of(tree), new_search(tree, k)
    for _ in range(40):
        query = rng.integers(-6, 7, 6) / 4  # quarters, so that float32 is exact
        search.guess.log_volume = rng.uniform(-40, 10)
        ranking = np.argsort(((points - query) ** 2).sum(axis=1), kind="stable")
        assert answer(search, query)[0] == sorted(ranking[:k])


def test_far_away_it_still_tells_points_apart():
    tree = build_tree(place_points(3000, 2, np.random.default_rng(0)))
    rightmost = sorted(np.argsort(-points_of(tree)[:, 0])[:9])
    for far in (1e9, 1e300, np.inf):
        assert answer(new_search(tree, 9), np.array([far, 0.0]))[0] == rightmost
