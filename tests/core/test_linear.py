import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import false_discovery_control

from pybrainmix._stats.model.factors import _components
from pybrainmix._stats.model.linear import LeastSquares, split
from pybrainmix._stats.model.multiple import benjamini_hochberg


def problem(seed, missing):
    rng = np.random.default_rng(seed)
    design = np.column_stack([np.ones(14), np.arange(14) < 3, rng.normal(size=(14, 2))])
    values = rng.random((14, 30))
    values[rng.random(values.shape) < missing] = np.nan
    return design, values


@given(st.integers(0, 1000), st.sampled_from([0, 0.1, 0.4, 0.8]))
def test_each_probe_is_fitted_on_its_own_samples(seed, missing):
    design, values = problem(seed, missing)
    fit = LeastSquares(design, np.eye(4)[1:3]).fit(values)
    explained, _ = fit.explained(np.arange(2))
    for j, y in enumerate(values.T):
        x, y = design[~np.isnan(y)], y[~np.isnan(y)]
        inverse = np.linalg.pinv(x)
        estimable = np.isclose(np.diag(inverse @ x), 1, rtol=0, atol=1e-9)[1:3]
        assert (fit.n[j], fit.df[j]) == (len(y), len(y) - round(np.trace(inverse @ x)))
        np.testing.assert_allclose(fit.rss[j], np.sum((y - x @ inverse @ y) ** 2), atol=1e-7)
        expected = np.where(estimable, (inverse @ y)[1:3], np.nan)
        np.testing.assert_allclose(fit.estimate[:, j], expected, rtol=1e-5, atol=1e-9)
        if estimable.all():
            covariance = (inverse @ inverse.T)[1:3, 1:3]
            np.testing.assert_allclose(fit.covariance[..., j], covariance, rtol=1e-5, atol=1e-9)
            joint = expected @ np.linalg.solve(covariance, expected)
            np.testing.assert_allclose(explained[j], joint, rtol=1e-5)


@given(st.integers(0, 1000), st.sampled_from([0, 0.2]))
def test_split_gives_least_squares_residuals(seed, missing):
    design, values = problem(seed, missing)
    basis = np.linalg.qr(design)[0]
    coefficients, rest = split(basis, values)
    np.testing.assert_allclose(rest, np.nan_to_num(values - basis @ coefficients), atol=1e-9)
    np.testing.assert_allclose(basis.T @ rest, 0, atol=1e-4)


def test_random_effects_give_generalised_least_squares():
    design, values = problem(0, 0.1)
    donors = np.repeat(np.eye(7), 2, axis=0)
    fit = LeastSquares(design, np.eye(4)[2:3], 2 * donors).fit(values)
    for j, y in enumerate(values.T):
        seen = ~np.isnan(y)
        root = np.linalg.cholesky(np.eye(seen.sum()) + 4 * donors[seen] @ donors[seen].T)
        expected, rss, *_ = np.linalg.lstsq(*(np.linalg.solve(root, a[seen]) for a in (design, y)))
        np.testing.assert_allclose([fit.estimate[0, j], fit.rss[j]], [expected[2], rss[0]])


@given(st.lists(st.floats(0, 1), min_size=1))
def test_fdr_equals_scipy_and_skips_missing_values(p):
    fdr = benjamini_hochberg(np.array([np.nan, *p]))
    np.testing.assert_allclose(fdr, [np.nan, *false_discovery_control(p)], atol=1e-300)


def test_leading_components_of_a_large_matrix_equal_the_exact_ones():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(400, 1500)) + rng.normal(size=(400, 3)) * [0.5, 0.2, 0.1] @ rng.normal(
        size=(3, 1500)
    )
    sizes, vectors = _components(z, 11)
    left, singular, _ = np.linalg.svd(z, full_matrices=False)
    np.testing.assert_allclose(sizes[:3], singular[:3] ** 2, rtol=1e-4)
    np.testing.assert_allclose(np.abs(np.sum(vectors[:, :3] * left[:, :3], axis=0)), 1, atol=1e-4)
