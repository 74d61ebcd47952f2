"""One test says whether y given X differs, and it holds its level under any law."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge

from skcausalrobust import RobustRegressor, compare, describe_shifts, find_shortcuts
from skcausalrobust._core.data import Dataset
from skcausalrobust._core.environments import encode_labels
from skcausalrobust._core.targets import read_target
from skcausalrobust._invariance.mechanism import compare_mechanisms

SITE = np.arange(900) % 3
LAWS = {
    "kink": lambda X, e: np.abs(X[:, 0]) * X[:, 1] + e / 2,
    "three-way": lambda X, e: X[:, 0] * X[:, 1] * X[:, 2] + e / 2,
    "growth": lambda X, e: np.exp(X[:, 0]) + e / 2,
    "growing noise": lambda X, e: X[:, 1] + np.exp(X[:, 0] / 2) * e,
    "classes": lambda X, e: X[:, 0] * X[:, 1] + np.sin(2 * X[:, 0]) + e > 0,
}


def pvalue(X, y, site=SITE, subjects=None):
    data = Dataset.of(X, y, read_target(y), encode_labels(site), subjects=subjects)
    return compare_mechanisms(data).pvalue


def shifted(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(900, 4)) * rng.uniform(0.7, 1.3, (3, 4))[SITE]
    return X + rng.normal(0, 0.6, (3, 4))[SITE], rng.normal(size=900)


@pytest.mark.parametrize("law", LAWS)
def test_its_level_under_shifted_features(law):
    pvalues = [pvalue(X, LAWS[law](X, e)) for X, e in map(shifted, range(100))]
    assert np.mean(np.less(pvalues, 0.05)) <= 0.1


@pytest.mark.parametrize(
    "change",
    [
        lambda X, e: e + SITE / 3,
        lambda X, e: e + SITE * X[:, 3] / 2,
        lambda X, e: e * 1.4**SITE,
    ],
    ids=["offset", "slope", "spread"],
)
def test_its_power_under_the_same_shifts(change):
    draws = map(shifted, range(20))
    pvalues = [pvalue(X, X[:, 0] * X[:, 1] + change(X, e)) for X, e in draws]
    assert np.mean(np.less(pvalues, 0.05)) >= 0.8


@pytest.mark.parametrize("n_levels", [30, 150, "weekdays"])
def test_its_level_where_sites_differ_in_their_mix_of_categories(n_levels):
    pvalues, site = [], np.arange(3000) % 3
    for seed in range(20):
        rng, k = np.random.default_rng(seed), 7 if n_levels == "weekdays" else n_levels
        shares = rng.dirichlet(np.full(k, 2), 3).cumsum(axis=1)[site]
        codes = (rng.random((3000, 1)) > shares).sum(axis=1)
        X = pd.DataFrame({"x": rng.normal(size=3000), "c": pd.Categorical(codes)})
        if k == 7:
            X["c"] = pd.to_datetime(codes + 7 * rng.integers(99, size=3000), unit="D")
        y = X["x"] + 2 * rng.normal(size=k)[codes] + rng.normal(size=3000)
        pvalues.append(pvalue(X, y, site))
    assert np.mean(np.less(pvalues, 0.05)) <= 0.15


def test_an_interaction_that_flips_is_found():
    for X, e in map(shifted, range(5)):
        assert pvalue(X, (SITE - 1) * X[:, 0] * X[:, 1] + e) < 0.001


def test_a_site_of_one_subject_is_judged_by_its_rows():
    pvalues = [pvalue(X, e, subjects=SITE) for X, e in map(shifted, range(20))]
    assert np.median(pvalues) > 0.2


@pytest.mark.parametrize("offset", [0, 1])
def test_every_tool_makes_the_same_statement(offset):
    X, e = shifted(0)
    y = LAWS["kink"](X, e) + offset * SITE
    shifts = describe_shifts(X, y, SITE).shifts.loc["y given X"]
    assert shifts["p_value"] == pvalue(X, y)
    assert compare(Ridge(), X, y, SITE).shifts.loc["y given X"].equals(shifts)
    reason = RobustRegressor(Ridge()).fit(X, y, SITE).reason_
    for text in shifts["detail"], find_shortcuts(None, X, y, SITE).verdict, reason:
        assert ("the mean of y differs" in text) == bool(offset)


@pytest.mark.parametrize("container", [pd.DataFrame, sparse.csr_array])
def test_irrelevant_columns_change_no_verdict_on_the_others(container):
    rng, site = np.random.default_rng(0), np.arange(3000) % 3
    cause = rng.normal(size=3000)
    y = cause + rng.normal(size=3000)
    lab = (0.5 + site) * y + rng.normal(size=3000)
    dummies = np.eye(30)[rng.integers(30, size=3000)]
    X = container(np.column_stack([50 + cause, 50 + lab, dummies]))
    names = list(range(32))
    assert find_shortcuts(None, X, y, site, feature_names=names).shortcuts == [1]
