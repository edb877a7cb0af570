from functools import partial

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats.diagnostic import lilliefors

import wayfare as wf
from wayfare.compare import normality_map
from wayfare.compare.design import make_design

SCIPY = {
    "t": stats.ttest_ind,
    "welch": partial(stats.ttest_ind, equal_var=False),
    "ranksum": stats.ranksums,
    "anova": stats.f_oneway,
    "kruskal": stats.kruskal,
}
TWO, THREE = (np.arange(30) >= 11) * 1, np.arange(30) % 3


def noise(shape=(4, 5), missing=0.0):
    random = np.random.default_rng(0)
    return np.where(random.random((30, *shape)) < missing, np.nan, random.standard_normal((30, *shape)))


def pixelwise(images, groups, correction="none", **options):
    return wf.compare_groups(images, groups, method="pixelwise", correction=correction, **options)


def by_group(values, groups):
    return [values[groups == group] for group in np.unique(groups)]


@pytest.mark.parametrize("missing", [0, 0.15])
@pytest.mark.parametrize("test", SCIPY)
def test_pixel_statistics_are_scipys(test, missing):
    images, groups = noise(missing=missing) + 1000, THREE if test in ("anova", "kruskal") else TWO
    result, expected = pixelwise(images, groups, test=test), SCIPY[test](*by_group(images, groups), nan_policy="omit")
    np.testing.assert_allclose(result.statistic, expected.statistic, rtol=1e-7, atol=1e-9)
    np.testing.assert_allclose(result.p_values, expected.pvalue, rtol=1e-7)
    assert result.n_tests == 20


def test_rank_sum_allows_for_ties():
    images = noise().round()
    expected = stats.mannwhitneyu(*by_group(images, TWO), method="asymptotic", use_continuity=False)
    np.testing.assert_allclose(pixelwise(images, TWO, test="ranksum").p_values, expected.pvalue)


@pytest.mark.parametrize("missing", [0, 0.1])
def test_pairs_and_covariates_are_the_linear_models(missing):
    images, age = noise(missing=missing), np.arange(30.0) ** 2 % 17
    paired = pixelwise(images, np.arange(30) // 15, pairs=np.arange(30) % 15)
    np.testing.assert_allclose(paired.statistic, stats.ttest_rel(images[:15], images[15:], nan_policy="omit").statistic)
    model = sm.OLS(images[:, 1, 2], np.column_stack([1 - TWO, age, np.ones(30)]), missing="drop").fit()
    adjusted = pixelwise(images, TWO, covariates=age)
    assert (adjusted.statistic[1, 2], adjusted.p_values[1, 2]) == pytest.approx((model.tvalues[0], model.pvalues[0]))


def test_corrections_count_only_the_pixels_tested():
    images = noise() + TWO[:, None, None] * np.linspace(0, 2, 5)
    images[:, 0] = 1
    raw = pixelwise(images, TWO).p_values[1:]
    np.testing.assert_allclose(pixelwise(images, TWO, "bonferroni").p_values[1:], np.minimum(15 * raw, 1))
    np.testing.assert_allclose(
        pixelwise(images, TWO, "fdr").p_values[1:].ravel(), stats.false_discovery_control(raw.ravel())
    )


@pytest.mark.parametrize("test", SCIPY)
def test_max_t_is_the_slow_permutation_test(test):
    groups = THREE if test in ("anova", "kruskal") else TWO
    images = noise() + groups[:, None, None] * np.linspace(0, 1.5, 5)
    labellings = make_design(groups, count=30).labellings(39, 0)
    sizes = np.abs([SCIPY[test](*by_group(images, labels)).statistic for labels in labellings])
    expected = (sizes.max(axis=(1, 2))[:, None, None] >= sizes[0] - 1e-9).mean(axis=0)
    result = pixelwise(images, groups, "max-t", test=test, permutations=39)
    np.testing.assert_allclose(result.p_values, expected)
    assert np.array_equal(result.significant, expected <= 0.05)


def slow_drp(images, summary, test, depth, corrected):
    found, made, boxes = np.zeros(images.shape[1:], bool), 0, [(0, images.shape[1], 0, images.shape[2])]
    for level in range(depth + 1):
        p = np.array([test(*by_group(summary(images[:, a:b, c:d], axis=(1, 2)), TWO)).pvalue for a, b, c, d in boxes])
        if corrected:
            p = p * len(p) if level <= 3 else stats.false_discovery_control(p)
        made, parts = made + len(boxes), []
        for (a, b, c, d), chance in zip(boxes, p, strict=True):
            found[a:b, c:d] = chance <= 0.05
            if chance > 0.05:
                rows, columns = (
                    [(low, (low + high) // 2), ((low + high) // 2, high)] for low, high in ((a, b), (c, d))
                )
                parts += [(*row, *column) for row in rows for column in columns]
        boxes = parts
    return found, made


@pytest.mark.parametrize(
    ("summary", "test", "correction"),
    [("median", "t", "by-level"), ("mean", "ranksum", "none"), ("sum", "welch", "none")],
)
def test_drp_is_the_published_recursion(summary, test, correction):
    images = noise((17, 19))
    images[TWO == 1, 2, 3] += 4
    images[TWO == 1, 10:12, 12:14] -= 2
    expected, made = slow_drp(images, getattr(np, summary), SCIPY[test], 4, correction != "none")
    result = wf.compare_groups(images, TWO, method="drp", summary=summary, test=test, depth=4, correction=correction)
    assert 0 < expected.mean() < 1
    assert np.array_equal(result.significant, expected)
    assert result.n_tests == made == result.tests.height


def test_drp_stops_at_the_root_and_leaves_out_the_background():
    images = np.pad(noise((3, 3, 3)) + 2 * TWO[:, None, None, None], [(0, 0), *[(3, 3)] * 3])
    result = wf.compare_groups(images, TWO, method="drp")
    assert (result.n_tests, result.significant.sum()) == (1, 27)
    medians = np.median(images[:, 3:6, 3:6, 3:6], axis=(1, 2, 3))
    assert result.tests["statistic"][0] == pytest.approx(stats.ttest_ind(*by_group(medians, TWO)).statistic)


def test_the_normality_map_is_lilliefors():
    images = noise()
    images[:, 0, 0], images[:, 0, 1], images[:5, 0, 2] = 1, np.exp(2 * images[:, 0, 1]), np.nan
    statistic, p_values = normality_map(images)
    assert np.isnan(p_values[0, 0])
    assert p_values[0, 1] < 0.01
    for at in ((0, 2), (2, 2), (3, 4)):
        values = images[:, at[0], at[1]]
        distance, p = lilliefors(values[~np.isnan(values)])
        assert (statistic[at], p_values[at]) == (pytest.approx(distance), pytest.approx(p, abs=0.04))


def test_a_difference_between_groups_is_not_taken_for_abnormality():
    images = noise() + 20 * TWO[:, None, None]
    assert (normality_map(images).p_values < 0.05).all()
    assert (normality_map(images, TWO).p_values < 0.05).mean() < 0.2
