import numpy as np
import pandas as pd
import pytest

from skcausalrobust.datasets import make_ihdp_outcomes


@pytest.fixture
def covariates():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {"grams": rng.normal(2000, 400, 500), "twin": rng.integers(2, size=500)}
    )


@pytest.mark.parametrize("seed", range(5))
def test_each_environment_multiplies_one_column(covariates, seed):
    X, _, groups = make_ihdp_outcomes(covariates, 2, random_state=seed)
    grams = covariates["grams"]
    base = covariates.assign(grams=(grams - grams.mean()) / grams.std(ddof=0))
    for _, part in X.groupby(groups):
        factors = (part.to_numpy() * base).sum() / (base**2).sum()
        np.testing.assert_allclose(part, base * factors.round())
        assert (factors.round() != 1).sum() <= 1
        assert factors.round().abs().max() <= 2


def test_one_mechanism_holds_in_all_environments(covariates):
    coefficients = []
    for seed in range(100):
        X, y, _, mean = make_ihdp_outcomes(
            covariates, 2, return_mean=True, random_state=seed
        )
        beta = np.linalg.lstsq(X, np.log(mean))[0]
        np.testing.assert_allclose(np.exp(X @ beta), mean)
        assert (y - mean).std() == pytest.approx(1, abs=0.07)
        coefficients.extend(beta.round(6))
    assert set(coefficients) == {0, 0.1, 0.2, 0.3, 0.4}
    assert coefficients.count(0) / 200 == pytest.approx(0.6, abs=0.1)


def test_too_few_columns(covariates):
    with pytest.raises(ValueError, match="only 2 columns"):
        make_ihdp_outcomes(covariates)
