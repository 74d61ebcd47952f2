"""Data that breaks naive least squares gets the right answer or a clear error."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from skcausalrobust import ICPSelector, with_environments

KINDS = ["continuous", "binary", "multiclass"]


def simulate(kind="continuous", sizes=(600, 600, 600), seed=0):
    """Return a cause, an effect and a bystander, the first two shifted."""
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(len(sizes)), sizes)
    cause = rng.normal(size=len(groups)) + np.array([0, 1.5, -1])[groups % 3]
    if kind == "continuous":
        y = cause + rng.normal(size=len(groups))
    else:
        logits = np.outer(cause, [0, 1.5, -1][: 2 if kind == "binary" else 3])
        y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    effect = y + rng.normal(size=len(y)) + np.array([0, -2, 3])[groups % 3]
    return np.column_stack([cause, effect, rng.normal(size=len(y))]), y, groups


def fit(X, y, groups, **settings):
    return ICPSelector(alpha=0.01, select="stable", **settings).fit(X, y, groups=groups)


@pytest.fixture(params=KINDS)
def data(request):
    return simulate(request.param)


@pytest.fixture(params=["robust", "normal"])
def test(request):
    return request.param


def test_constant_column(data, test):
    X, y, groups = data
    icp = fit(np.column_stack([X, np.full(len(X), 0.1)]), y, groups, test=test)
    assert icp.causal_set_ == (0,)
    assert icp.searched_.tolist() == [True, True, True, False]
    assert not icp.confidence_intervals_[3].any()


def test_duplicated_parent(data, test):
    X, y, groups = data
    icp = fit(np.column_stack([X, 3 * X[:, 0]]), y, groups, test=test)
    assert icp.status_ == "empty"
    assert icp.defining_sets_ == [(0, 3)]
    assert np.abs(icp.confidence_intervals_).max() < 5


def test_full_one_hot_coding():
    X, y, groups = simulate()
    level = np.random.default_rng(1).binomial(2, np.array([0.2, 0.5, 0.8])[groups])
    y = y + np.array([0, 3, -3])[level]
    X = np.column_stack([X, np.eye(3)[level]])
    # Any two levels give the third, so none is needed, but one of each pair is.
    assert fit(X, y, groups).defining_sets_ == [(0,), (3, 4), (3, 5), (4, 5)]
    assert fit(X, y, groups, feature_groups=[[3, 4, 5]]).causal_set_ == (0, 3, 4, 5)


def test_bystander_constant_within_environments(data):
    X, y, groups = data
    icp = fit(np.column_stack([X, np.array([0.1, 0.7, 0.3])[groups]]), y, groups)
    assert icp.causal_set_ == (0,)
    assert (0, 3) in icp.accepted_sets_


def test_cause_constant_within_environments():
    X, y, groups = simulate()
    altitude = np.array([0.1, 2.7, 1.3])[groups]
    assert fit(np.column_stack([X, altitude]), y + altitude, groups).causal_set_ == (
        0,
        3,
    )


@pytest.mark.parametrize(("scale", "offset"), [(1e-8, 0), (1, 1e9), (1e150, 0)])
def test_units_do_not_matter(data, test, scale, offset):
    X, y, groups = data
    plain = fit(X, y, groups, test=test)
    moved = fit(X * scale + offset, y, groups, test=test)
    assert moved.accepted_sets_ == plain.accepted_sets_
    assert_allclose(moved.pvalues_, plain.pvalues_, rtol=1e-3, atol=1e-12)
    intervals = moved.confidence_intervals_ * scale
    assert_allclose(intervals, plain.confidence_intervals_, atol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_tiny_environments(kind):
    X, y, groups = simulate(kind, (600, 600, 600, 1, 2))
    assert fit(X, y, groups).causal_set_ == (0,)
    with pytest.raises(ValueError, match="3 rows in every environment, but 3 has 1"):
        fit(X, y, groups, test="normal")


@pytest.mark.parametrize("kind", KINDS)
def test_fifty_environments(kind):
    assert fit(*simulate(kind, [30] * 50)).causal_set_ == (0,)


@pytest.mark.parametrize("kind", KINDS[:2])
def test_more_features_than_rows(kind):
    X, y, groups = simulate(kind, (40, 40, 40))
    X = np.column_stack([X, np.random.default_rng(1).normal(size=(len(X), 300))])
    icp = fit(X, y, groups, max_sets=500)
    assert not icp.exhaustive_
    assert set(icp.causal_set_) <= {0}
    assert 0 in icp.stable_set_


def test_sets_larger_than_the_data():
    X, y, groups = simulate(sizes=(4, 4))
    X = np.column_stack([X, np.random.default_rng(1).normal(size=(8, 7))])
    icp = fit(X, y, groups)
    assert (icp.status_, icp.exhaustive_) == ("empty", True)


@pytest.mark.parametrize("test", ["robust", "chow", "normal", "ks"])
def test_noiseless_target(test):
    X, _, groups = simulate()
    icp = fit(X, 2 * X[:, 0] + 1, groups, test=test)
    assert icp.causal_set_ == (0,)
    assert_allclose(icp.confidence_intervals_[0], 2, atol=1e-5)
    assert fit(X, X[:, 0] * (1 + groups), groups, test=test).status_ == "rejected"


def test_constant_target(test):
    X, y, groups = simulate()
    assert fit(X, np.full(len(y), 0.5), groups, test=test).n_accepted_ == 8


@pytest.mark.parametrize("edges", [[0.3], [-0.5, 0.8]])
def test_separated_classes(test, edges):
    X, _, groups = simulate()
    icp = fit(X, np.digitize(X[:, 0], edges), groups, test=test)
    assert icp.causal_set_ == (0,)


def test_environment_with_one_class():
    X, y, groups = simulate("binary")
    by_cause = X.copy()
    by_cause[groups == 2, 0] -= 9
    y[groups == 2] = 0
    assert fit(by_cause, y, groups).causal_set_ == (0,)
    # With the cause unchanged, the environment has acted on y itself.
    assert (0,) not in fit(X, y, groups).accepted_sets_


def test_containers_give_the_same_result(data):
    X, y, groups = data
    expected = fit(X, y, groups).pvalues_
    index = np.arange(len(X))[::-1] // 2
    frozen = np.asfortranarray(X)
    frozen.flags.writeable = False
    names = np.array(["b", "c", "a"])[groups]
    shuffled = np.random.default_rng(0).permutation(len(X))
    for arguments in [
        (X.tolist(), y.tolist(), groups.tolist()),
        (frozen, y, pd.Categorical(names)),
        (pd.DataFrame(X, index).convert_dtypes(), pd.Series(y).convert_dtypes(), names),
        (pl.DataFrame(X), pl.Series(y), pl.Series(names)),
        (X, with_environments(y, groups), None),
        (X[shuffled], y[shuffled], groups[shuffled]),
    ]:
        assert_allclose(fit(*arguments).pvalues_, expected, rtol=1e-6)


def test_text_labels():
    X, y, groups = simulate("multiclass")
    icp = fit(X, pd.Series(y).map({0: "a", 1: "b", 2: "c"}), groups)
    assert icp.classes_.tolist() == ["a", "b", "c"]
    assert_allclose(icp.pvalues_, fit(X, y, groups).pvalues_)


def with_one(values, value):
    values = values.astype(object if value is None else float)
    values.flat[5] = value
    return values


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X, y, g: (with_one(X, np.nan), y, g), "X contains NaN"),
        (lambda X, y, g: (with_one(X, np.inf), y, g), "infinity"),
        (lambda X, y, g: (X, with_one(y, np.nan), g), "y contains NaN"),
        (lambda X, y, g: (X, with_one(y, None), g), "NaN|missing"),
        (lambda X, y, g: (X, y, with_one(g, np.nan)), "missing label"),
        (lambda X, y, g: (X, y, None), "needs the environment"),
        (lambda X, y, g: (X, y, 0 * g), "at least 2 environments"),
        (lambda X, y, g: (X[:0], y[:0], g[:0]), "0 sample"),
        (lambda X, y, g: (0 * X, y, g), "Every column of X is constant"),
        (lambda X, y, g: (X, y.astype(str), g), "2 to 50 classes|look like a quantity"),
        (lambda X, y, g: (X, y > 99, g), "one class"),
        (lambda X, y, g: (sparse.csr_array(X), y, g), "sparse_threshold=0"),
    ],
)
def test_bad_data_is_named(spoil, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit(*spoil(*simulate()))


@pytest.mark.parametrize(
    ("library", "values", "message"),
    [
        (pd, ["a", "b"], "'odd' of X holds text"),
        (pl, ["a", "b"], "'odd' of X holds text"),
        (pd, pd.Categorical(["a", "b"]), "'odd' of X holds text"),
        (pd, pd.date_range("2020", periods=2), "'odd' of X holds date"),
        (pd, pd.array([1, None]), "NaN, first in the column 'odd'"),
        (pl, [1, None], "NaN, first in the column 'odd'"),
    ],
)
def test_unusable_column_is_named(library, values, message):
    X = library.DataFrame({"flag": [True, False], "age": [0.5, 1.5], "odd": values})
    with pytest.raises(ValueError, match=message):
        fit(X, [0.1, 0.2], [0, 1])
