import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from sklearn_logdet import Blocks, GaussianDescriptor, Recenter, WithDomains, pairwise_divergences
from sklearn_logdet.datasets import make_epochs, make_spd_classes
from sklearn_logdet.divergences import Euclidean, LogEuclidean
from sklearn_logdet.stats import permutation_test


def wishart(rng, *shape, n=3):
    roots = rng.normal(size=(*shape, n, 12))
    return roots @ roots.mT


def on_numbers(values, y, **options):
    return permutation_test(values[..., None, None], y, divergence=Euclidean(), **options)


def test_on_numbers_the_statistic_is_that_of_the_classic_tests():
    rng = np.random.default_rng(0)
    values, y, ages = rng.uniform(1, 2, 30), rng.integers(3, size=30), rng.uniform(20, 80, 30)
    expected = stats.f_oneway(*(values[y == k] for k in range(3))).statistic
    assert on_numbers(values, y).statistic == pytest.approx(expected)
    assert on_numbers(values, ages).r2 == pytest.approx(stats.pearsonr(values, ages)[0] ** 2)

    subjects, visits = np.divmod(np.arange(30), 2)
    paired = stats.ttest_rel(values[::2], values[1::2]).statistic
    assert on_numbers(values, visits, groups=subjects).statistic == pytest.approx(paired**2)

    subjects = np.repeat(np.arange(10), [2, 2, 3, 4, 4] * 2)
    means = np.array([values[subjects == k][:2].mean() for k in range(10)])
    expected = stats.f_oneway(means[:4], means[4:]).statistic
    assert on_numbers(values, subjects < 4, groups=subjects).statistic == pytest.approx(expected)


def test_the_pvalue_approaches_that_of_all_permutations():
    values, y = np.array([1.0, 2, 2, 5, 2, 6, 7, 8]), np.arange(8) // 4
    gaps = [abs(2 * sum(some) - values.sum()) for some in itertools.combinations(values, 4)]
    found = on_numbers(values, y, n_permutations=20_000, random_state=0)
    assert found.pvalue == pytest.approx(np.mean(np.array(gaps) >= gaps[0]), abs=0.008)


@pytest.mark.parametrize("design", ["classes", "ages", "within", "between", "rescans", "domains"])
def test_pvalues_are_uniform_under_the_null(design):
    rng, subjects, found = np.random.default_rng(0), np.arange(24) // 2, []
    y = {
        "classes": np.repeat(["a", "b", "c"], [4, 8, 12]),
        "ages": rng.exponential(size=24),
        "within": np.arange(24) % 2,
        "between": subjects < 5,
        "rescans": np.arange(24) >= 18,
        "domains": np.arange(24) % 2,
    }[design]
    for seed in range(300):
        X, groups = wishart(rng, 24), None
        if design in ("within", "between"):
            X, groups = X + 5 * wishart(rng, 12)[subjects], subjects
        if design == "rescans":  # Controls have three scans, and patients one.
            groups = np.repeat(np.arange(12), [3] * 6 + [1] * 6)
        if design == "domains":
            X = WithDomains(Recenter().fit_transform(X, domains=subjects), subjects)
        options = {"groups": groups, "n_permutations": 199, "random_state": seed}
        found.append(permutation_test(X, y, **options).pvalue)
    assert stats.kstest(found, "uniform").pvalue > 0.01


def test_the_familywise_error_is_at_its_level():
    rng, y, errors = np.random.default_rng(1), np.arange(16) < 6, 0
    for seed in range(600):
        X = wishart(rng, 16, 20) + wishart(rng, 16, 1)
        found = permutation_test(X, y, by_block=True, n_permutations=99, random_state=seed)
        errors += found.pvalue.min() <= 0.05
    assert stats.binomtest(int(errors), 600, 0.05).pvalue > 0.05


@pytest.mark.parametrize("n_blocks", [3, 40])
def test_blocks_are_tested_each_on_its_own_and_the_planted_one_is_found(n_blocks):
    rng, y = np.random.default_rng(0), np.arange(36) % 3
    X = wishart(rng, 36, n_blocks)
    X[y == 1, 1] *= 3
    X[:, 2] = X[0, 2]
    options = {"groups": np.arange(36) // 6, "random_state": 0, "alpha": 1, "beta": 0}
    found = permutation_test(X, y, by_block=True, **options)
    alone = [permutation_test(X[:, k], y, **options) for k in range(n_blocks)]
    assert_allclose(found.statistic, [one.statistic for one in alone])
    assert_array_equal(found.uncorrected_pvalue, [one.pvalue for one in alone])
    assert_allclose(found.null_distribution, np.max([one.null_distribution for one in alone], 0))
    assert np.flatnonzero(found.pvalue < 0.05).tolist() == [1]
    assert found.pvalue[2] == 1


def test_any_descriptor_and_divergence():
    epochs, y = make_epochs(30, n_channels=3, separation=1, random_state=0)
    assert permutation_test(GaussianDescriptor().fit_transform(epochs), y).pvalue == 0.001
    X, y = make_spd_classes(30, separation=0.1, random_state=0)
    table = pairwise_divergences(X, divergence=LogEuclidean())
    direct = permutation_test(X, y, divergence=LogEuclidean(), random_state=0)
    assert (
        permutation_test(table, y, divergence="precomputed", random_state=0).pvalue == direct.pvalue
    )
    unequal = Blocks({"large": X, "small": X[:, :2, :2]})
    by_block = permutation_test(unequal, y, by_block=True, divergence=LogEuclidean())
    assert by_block.statistic[0] == pytest.approx(direct.statistic)


@pytest.mark.parametrize(
    ("y", "is_continuous"),
    [
        (np.arange(20, 71), True),
        (np.random.default_rng(0).integers(18, 89, 600), True),
        (np.random.default_rng(0).poisson(8, 300), True),
        (np.arange(120) % 40 + 101, False),
        (np.random.default_rng(0).integers(1, 20, 400), False),
        (np.arange(30.0) % 3, False),
        (np.arange(20, 71).astype(object), True),
    ],
)
def test_whole_numbers_are_told_from_classes(y, is_continuous):
    X = wishart(np.random.default_rng(0), len(y))
    assert (permutation_test(X, y, n_permutations=1).classes is None) == is_continuous


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([1] * 6, {}, "same value"),
        ([0.5] * 6, {}, "same value"),
        (list("abcdef"), {}, "no variation"),
        ([0, 1, 0, 1, 0, np.nan], {}, "row 5"),
        ([0, 1] * 2, {}, "6 samples"),
        ([0, 1] * 3, {"groups": [1, 2]}, "groups must"),
        ([0, 1] * 3, {"n_permutations": 0}, "n_permutations"),
    ],
)
def test_bad_designs_are_refused(y, options, message):
    with pytest.raises(ValueError, match=message):
        permutation_test(wishart(np.random.default_rng(0), 6), y, **options)


def test_doubtful_designs_are_pointed_out():
    rng = np.random.default_rng(0)
    X, subjects = wishart(rng, 60), np.arange(60) // 3
    for y in rng.integers(8, 18, 60), np.tile([8.57, 10, 12, 15], 15):
        with pytest.warns(UserWarning, match="target='classes' or target='continuous'"):
            permutation_test(X, y)
    y = subjects % 2
    assert permutation_test(X, y, groups=subjects).permuted == "whole groups"
    y[0] = 1
    with pytest.warns(UserWarning, match="mostly between the groups"):
        assert permutation_test(X, y, groups=subjects).permuted == "within groups"
