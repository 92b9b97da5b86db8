import numpy as np
import pytest
from scipy.stats import ttest_1samp, ttest_ind, ttest_rel

from tirg.evaluation.statistics import ClusteredQueries, step_down


def correlated_hits(rng, trials, sources, each):
    """Each source has its own hit rate, and their true mean is 0.3."""
    return rng.random((trials, sources * each)) < rng.beta(0.6, 1.4, (trials, sources)).repeat(each, 1)


def test_intervals_cover_the_truth_95_times_in_100_only_if_sources_are_clustered():
    hits = correlated_hits(np.random.default_rng(0), 1000, 200, 5)

    def coverage(sources):
        queries = ClusteredQueries(sources, np.ones(1000))
        low, high = np.transpose([queries.estimate(run[None]).interval() for run in hits])
        return ((low <= 0.3) & (high >= 0.3)).mean()

    assert coverage(np.arange(200).repeat(5)) == pytest.approx(0.95, abs=0.02)
    assert coverage(np.arange(1000)) < 0.88


def test_the_paired_test_matches_scipy_on_per_source_means():
    a, b = correlated_hits(np.random.default_rng(0), 2, 60, 4).astype(float)
    expected = ttest_rel(a.reshape(60, 4).mean(1), b.reshape(60, 4).mean(1)).pvalue
    queries = ClusteredQueries(np.arange(60).repeat(4), np.ones(240))
    assert queries.difference(a[None], b[None]).p_value() == pytest.approx(expected)


def test_where_only_the_seeds_vary_it_is_welchs_test():
    a, b = np.array([30.0, 34, 31]), np.array([25.0, 29, 22, 27])
    queries, runs = ClusteredQueries(np.arange(9), np.ones(9)), [np.outer(m, np.ones(9)) for m in (a, b)]
    assert queries.difference(*runs).p_value() == pytest.approx(ttest_ind(a, b, equal_var=False).pvalue)
    assert queries.estimate(runs[0]).interval() == pytest.approx(ttest_1samp(a, 0).confidence_interval())


def test_the_error_matches_the_mean_squares_of_a_two_way_analysis_of_variance():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(4, 1)) + rng.normal(size=30) + rng.normal(size=(4, 30))
    residuals = values - values.mean(0) - values.mean(1, keepdims=True) + values.mean()
    squares = 30 * values.mean(1).var(ddof=1) + 4 * values.mean(0).var(ddof=1) - (residuals**2).sum() / 87
    error = ClusteredQueries(np.arange(30), np.ones(30)).estimate(values).error
    assert error**2 == pytest.approx(squares / values.size)


def test_equal_methods_are_told_apart_5_times_in_100_only_if_the_seeds_count():
    rng, queries = np.random.default_rng(0), ClusteredQueries(np.arange(300), np.ones(300))
    rates = rng.uniform(0.2, 0.6, (1500, 1, 1, 300)) + rng.normal(0, 0.05, (1500, 2, 3, 1))
    trials = 1.0 * (rng.random(rates.shape) < rates)

    def told_apart(pairs):
        return np.mean([queries.difference(a, b).p_value() < 0.05 for a, b in pairs])

    assert told_apart(trials) == pytest.approx(0.05, abs=0.02)
    assert told_apart(trials.mean(2, keepdims=True)) > 0.25


def test_no_variation_and_a_single_source():
    zeros, ones = np.zeros((2, 4)), np.ones((2, 4))
    queries, single = ClusteredQueries(list("abcd"), np.ones(4)), ClusteredQueries(list("aaaa"), np.ones(4))
    assert (queries.estimate(zeros).interval(), queries.difference(ones, ones).p_value()) == ((0, 0), 1)
    assert queries.difference(ones, zeros).p_value() < 1e-6
    assert single.difference(ones, zeros).p_value() == 1


def test_comparing_equal_methods_with_the_best_keeps_the_false_positive_rate():
    rng, sources = np.random.default_rng(0), ClusteredQueries(np.arange(100).repeat(3), np.ones(300))
    trials = (correlated_hits(rng, 6, 100, 3)[:, None] * 1.0 for _ in range(400))
    alarms = [(sources.against_better(methods) < 0.05).any() for methods in trials]
    assert 0.01 < np.mean(alarms) < 0.07


def test_each_step_is_corrected_for_the_pairs_that_are_left():
    p = np.full((4, 4), np.inf)
    p[np.triu_indices(4, 1)] = 0.02, 0.3, 0.01, 0.004, 0.003, 0.6
    assert step_down(p) == pytest.approx([np.nan, 0.02, 0.018, 0.018], nan_ok=True)


def test_a_leader_whose_seeds_vary_does_not_put_chance_among_the_best():
    rng, queries = np.random.default_rng(0), ClusteredQueries(np.arange(1000), np.ones(1000))
    rates = np.array([[0.07, 0.12, 0.17], [0.1, 0.1, 0.1], *[[0, 0, 0]] * 10])
    p = queries.against_better(1.0 * (rng.random((*rates.shape, 1000)) < rates[..., None]))
    assert p[1] > 0.05 > p[2:].max()


def test_poor_methods_neither_hide_a_real_gap_nor_tell_equal_methods_apart():
    rng, queries = np.random.default_rng(0), ClusteredQueries(np.arange(400), np.ones(400))

    def p_values(*recalls):
        rates = np.array(recalls)[:, None] + 0.03 * rng.standard_normal((len(recalls), 3))
        return queries.against_better(1.0 * (rng.random((*rates.shape, 400)) < rates[..., None]))

    trials = np.array([p_values(0.7, 0.7, 0.7, 0.45, *[0.1] * 8) for _ in range(200)]) < 0.05
    assert trials[:, :3].any(1).mean() <= 0.06
    assert trials[:, 3].mean() > 0.8
