import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks.coverage import simulate
from polyglue.experiments import statistics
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


@pytest.mark.parametrize("sample", [[], [[]], [[1], []], [[1, np.nan]]])
def test_empty_samples_and_gaps_are_refused(sample):
    with pytest.raises(ValueError, match="a sample"):
        mean(sample)


@pytest.mark.parametrize("seeds", [2, 3, 10, 400])
def test_a_symmetric_sample_gets_students_interval_and_an_allowance_for_a_tail(seeds):
    row = np.linspace(-1, 1, seeds)
    reach = stats.t.ppf(0.975, seeds - 1) * stats.sem(row) * (1 + 2.2 / seeds)
    assert mean([row]).interval == pytest.approx((-reach, reach), rel=1e-3)


def test_the_interval_reaches_further_on_the_side_of_a_tail():
    value, (low, high) = mean([[0, 0.1, 0.2, 0.3, 5]])
    assert high - value > 1.3 * (value - low)


def test_the_bootstrap_of_a_mean_agrees_with_the_formula():
    sample = np.random.default_rng(0).exponential([[1], [3]], size=(2, 6))
    resampled = statistics.stratified_bootstrap(lambda values, weights: values @ weights, sample)
    assert resampled.interval == pytest.approx(mean(sample).interval, rel=0.05)


def test_resampling_follows_its_own_seed_alone():
    sample = np.random.default_rng(1).normal(size=(3, 7))
    first = interquartile_mean(sample)
    assert first == interquartile_mean(sample[:, ::-1]) != interquartile_mean(sample, seed=1)


def test_a_clean_sweep_gets_wilsons_interval():
    expected = stats.binomtest(5, 5).proportion_ci(method="wilson")
    assert probability_of_improvement([range(5, 10)], [range(5)]).interval == pytest.approx(
        expected
    )


def test_the_luck_of_both_sides_counts():
    mixed, level = [[0, 2] * 20], [[1] * 40]
    expected = stats.binomtest(20, 40).proportion_ci(method="wilson")
    assert probability_of_improvement(mixed, level).interval == pytest.approx(expected)
    assert probability_of_improvement(level, mixed).interval == pytest.approx(expected)


def test_a_curves_points_are_the_estimates_of_their_own_samples():
    sample = np.random.default_rng(0).random((3, 4, 5))  # MDPs x points x seeds
    for curve, estimate in (
        (statistics.mean_curve(sample), mean),
        (statistics.share_curve(sample, [9] * 3), lambda s: statistics.rank_means(s, [9] * 3)[0]),
    ):
        for point in range(4):
            value, ends = estimate(sample[:, point])
            assert np.array([curve.values, *curve.band])[:, point] == pytest.approx([value, *ends])


@pytest.mark.parametrize("runs", [[0, 1, 2, 3, 4, 5], [0, 0, 0, 1, 1, 1], [*range(8)], [0] * 8])
def test_at_most_one_deal_in_twenty_of_the_same_runs_differs(runs):
    runs = np.array(runs)
    hands = map(list, itertools.combinations(range(len(runs)), len(runs) // 2))
    verdicts = [statistics.differ([runs[hand]], [np.delete(runs, hand)]) for hand in hands]
    assert sum(verdicts) == (2 if len(set(runs)) == 8 else 0)  # the two clean sweeps of 70 deals


def test_a_small_edge_on_many_mdps_is_a_lead_with_three_seeds():
    first, second = [[1, 3, 5]] * 13, [[0, 2, 4]] * 13
    assert (statistics.leads(first, second), statistics.leads(second, first)) == (1, -1)
    assert statistics.leads(first[:2], second[:2]) == 0


@pytest.mark.parametrize(("noise", "mdps"), [("exponential", 1), ("normal", 13)])
def test_intervals_hold_the_truth_with_three_seeds(noise, mdps):
    *held, false_leads, width = simulate(noise, mdps, seeds=3, trials=400)
    assert min(held) >= 0.93
    assert false_leads <= 0.05
    assert width < 2
