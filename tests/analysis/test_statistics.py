import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from polyglue.experiments.statistics import interquartile_mean, mean, probability_of_improvement

rows = st.lists(st.integers(-5, 5), min_size=1, max_size=6)


def test_each_mdp_counts_equally_in_the_mean():
    assert mean([[1, 2, 3], [10]]).value == pytest.approx((2 + 10) / 2)


@pytest.mark.parametrize(
    ("sample", "expected"),
    [
        ([[100, 1, 4, 2], [3, -50, 5, 6]], (2 + 3 + 4 + 5) / 4),
        ([[1, 2, 4, 9, 100]], (2 + 4 + 9) / 3),
        ([[1, 2, 9]], 4),
        ([[7]], 7),
        # 1, 2 and 3 weigh 1/6 each and 10 weighs 1/2; a quarter is cut from each end.
        ([[1, 2, 3], [10]], (2 / 12 + 3 / 6 + 10 / 4) * 2),
    ],
)
def test_interquartile_mean_by_hand(sample, expected):
    assert interquartile_mean(sample).value == pytest.approx(expected)


@given(st.integers(1, 6), st.integers(1, 6), st.integers(0, 99))
def test_interquartile_mean_is_scipys_trimmed_mean(mdps, seeds, seed):
    sample = np.random.default_rng(seed).normal(size=(mdps, seeds))
    assert interquartile_mean(sample).value == pytest.approx(stats.trim_mean(sample.ravel(), 0.25))


def test_interval_by_hand():
    # Six draws from {0, 1} average 0 with chance 1/64, under 2.5%, and at most 1/6 with 7/64.
    assert mean([[0, 0, 0, 1, 1, 1]]).interval == pytest.approx((1 / 6, 5 / 6))


def test_seeds_are_redrawn_within_their_own_mdp():
    for statistic in (mean, interquartile_mean):
        assert statistic([[0, 0, 0], [10, 10]]).interval == pytest.approx((5, 5))


def test_interval_has_the_width_that_theory_gives():
    sample = np.random.default_rng(0).normal([[0], [100]], [[1], [3]], size=(2, 400))
    value, (low, high) = mean(sample)
    error = np.sqrt((sample.var(1) / 400).sum()) / 2
    assert (value - low, high - value) == pytest.approx((1.96 * error, 1.96 * error), rel=0.08)


def test_one_seed_anywhere_gives_no_interval():
    assert mean([[1], [2], [3]]).interval is None
    assert interquartile_mean([[1, 2], [3]]).interval is None
    assert probability_of_improvement([[1, 2]], [[3]]).interval is None


def test_resampling_follows_its_own_seed_alone():
    sample = np.random.default_rng(1).normal(size=(3, 7))
    assert mean(sample) == mean(sample[:, ::-1]) != mean(sample, seed=1)


def test_probability_of_improvement_by_hand():
    # First MDP: 1 ties one of two, 3 beats one and 5 beats both: 3.5 of 6. Second: 0 of 1.
    chance = probability_of_improvement([[1, 3, 5], [0]], [[1, 4], [2]])
    assert chance.value == pytest.approx(3.5 / 6 / 2)


@given(st.lists(st.tuples(rows, rows), min_size=1, max_size=4))
def test_probability_of_improvement_counts_every_pair(pairs):
    first, second = zip(*pairs, strict=True)
    shares = [
        np.mean([(x > y) + (x == y) / 2 for x, y in itertools.product(*pair)]) for pair in pairs
    ]
    assert probability_of_improvement(first, second).value == pytest.approx(np.mean(shares))


def test_probability_of_improvement_redraws_both_sides():
    mixed, level = [[0, 0, 0, 2, 2, 2]], [[1, 1]]
    assert probability_of_improvement(mixed, level).interval == pytest.approx((1 / 6, 5 / 6))
    assert probability_of_improvement(level, mixed).interval == pytest.approx((1 / 6, 5 / 6))
    # A second MDP, always won, takes both ends halfway to 1.
    chance = probability_of_improvement([[9, 9], *level], [[3, 4, 5], *mixed])
    assert chance.interval == pytest.approx((7 / 12, 11 / 12))


@pytest.mark.parametrize("sample", [[], [[]], [[1], []], [[1, np.nan]]])
def test_empty_samples_and_gaps_are_refused(sample):
    with pytest.raises(ValueError, match="a sample"):
        mean(sample)
