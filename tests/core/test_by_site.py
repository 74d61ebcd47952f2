"""Families, regressions by site and their pooling, against references."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.optimize import approx_fprime, minimize_scalar
from statsmodels.stats.meta_analysis import combine_effects

from skcausalrobust._core.families import Binomial, Gaussian, Multinomial
from skcausalrobust._invariance.by_site import fit_by_site
from skcausalrobust._invariance.pooling import pool
from skcausalrobust._invariance.sites import Sites


@pytest.mark.parametrize(
    ("family", "y", "width"),
    [
        (Gaussian(2.0), [[0.3, -1]], 2),
        (Binomial(), [1], 1),
        (Multinomial(range(3)), [2], 3),
    ],
)
def test_a_familys_derivatives_are_those_of_its_loss(family, y, width):
    response = family.response(np.array(y))
    scores, direction = np.random.default_rng(0).normal(size=(2, 1, width))

    def gradient(at):
        return family.gradient(response, family.mean(at[None]))[0]

    slopes = approx_fprime(scores[0], lambda at: family.loss(response, at[None])[0])
    np.testing.assert_allclose(gradient(scores[0]), slopes, atol=1e-6)
    hessian, mean = (
        np.atleast_2d(approx_fprime(scores[0], gradient)),
        family.mean(scores),
    )
    np.testing.assert_allclose(family.curvature(mean)[0], hessian.diagonal(), atol=1e-6)
    np.testing.assert_allclose(
        family.curvature_times(mean, direction), direction @ hessian, atol=1e-6
    )
    information = family.information(mean, np.ones((1, width, 1)))
    np.testing.assert_allclose(information, hessian, atol=1e-6)
    np.testing.assert_allclose(family.mean(family.link(mean)), mean)


@pytest.mark.parametrize("classes", [False, True])
def test_fits_by_site_equal_statsmodels(classes):
    rng = np.random.default_rng(0)
    codes, terms = np.arange(900) % 3, sm.add_constant(rng.normal(size=900))
    y = codes * terms[:, 1] + rng.logistic(size=900)
    y = 1.0 * (y > 0) if classes else y
    family = Binomial() if classes else Gaussian()
    fits = fit_by_site(
        family, y[:, None], np.hsplit(terms, 2), Sites(codes, None, None)
    )[1]
    for site, (slope, variance) in enumerate(
        zip(fits.estimates, fits.variances, strict=True)
    ):
        kind = sm.families.Binomial() if classes else sm.families.Gaussian()
        own = sm.GLM(y[codes == site], terms[codes == site], kind).fit(cov_type="HC0")
        assert slope[0] == pytest.approx(own.params[1], abs=1e-6)
        assert 0.999 < variance[0] / own.bse[1] ** 2 < 1.3  # it has a floor


def test_pooling_equals_cochrans_q_and_restricted_maximum_likelihood():
    estimates, variances = np.array([0.1, 0.9, 0.4, -0.3]), np.array([2, 5, 1, 9]) / 100

    def deviance(between):
        weights = 1 / (variances + between)
        gaps = estimates - np.average(estimates, weights=weights)
        return np.log(weights.sum()) + np.sum(weights * gaps**2 - np.log(weights))

    # A site that says nothing changes nothing.
    found = pool(np.append(estimates, np.nan), np.append(variances, np.inf))
    reference = combine_effects(estimates, variances).test_homogeneity()
    assert (found.q, found.pvalue) == pytest.approx(
        (reference.statistic, reference.pvalue)
    )
    best = minimize_scalar(deviance, bounds=(0, 5)).x
    assert found.between == pytest.approx(best, abs=1e-4)
