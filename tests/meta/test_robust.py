from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import root_mean_squared_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC
from xgboost import XGBClassifier

from skcausalrobust import (
    AnchorRegressor,
    RobustClassifier,
    RobustRegressor,
    find_shortcuts,
)
from skcausalrobust.datasets import make_hospitals, make_shifted_child, make_two_bit


def linear(**settings):
    return RobustRegressor(LinearRegression(), random_state=0, **settings)


def logistic():
    return RobustClassifier(LogisticRegression(), random_state=0)


@pytest.mark.parametrize("model", [None, LogisticRegression(), LinearSVC()])
def test_survives_the_reversal_of_a_shortcut(model):
    robust = RobustClassifier(model, random_state=0)
    robust.fit(*make_two_bit(2000, n_noise=2, random_state=0))
    X, y, _ = make_two_bit(agreement=[0.1], n_noise=2, random_state=1)
    assert robust.ignored_features_.tolist() == ["spurious"]
    assert robust.score(X, y) > 0.72
    assert robust.report_["chosen"].sum() == 1
    assert robust.report_["chosen"].idxmax() == "without spurious"
    assert "without spurious" in robust.reason_


@pytest.mark.parametrize("mechanism", ["linear", "nonlinear"])
@pytest.mark.parametrize(
    "shift", [{"child_noise": [0.2, 0.5]}, {"child_shift": [0, 1]}], ids=str
)
def test_nears_the_true_mechanism_despite_a_shifting_child(mechanism, shift):
    train = make_shifted_child(mechanism=mechanism, random_state=0, **shift)
    X, y, _ = make_shifted_child(
        child_noise=[5], child_shift=5, mechanism=mechanism, random_state=1
    )
    robust = RobustRegressor(random_state=0).fit(*train)
    assert root_mean_squared_error(y, robust.predict(X)) < 1.2


def test_finds_several_shortcuts_among_shifted_causes():
    rng = np.random.default_rng(0)
    groups = np.repeat(range(4), 500)
    causes = rng.normal(size=(2000, 3)) + rng.normal(size=(4, 3))[groups]
    y = causes.sum(axis=1) + rng.normal(size=2000)
    children = y[:, None] + rng.normal(size=(2000, 3)) + rng.normal(size=(4, 3))[groups]
    robust = linear().fit(np.c_[causes, children], y, groups)
    assert robust.ignored_features_.tolist() == ["x3", "x4", "x5"]


def test_finds_a_shortcut_in_a_wide_table():
    X, y, groups = make_shifted_child(n_noise=220, random_state=0)
    assert linear().fit(X.to_numpy(), y, groups).ignored_features_.tolist() == ["x2"]


def test_several_classes():
    rng = np.random.default_rng(0)
    groups = np.repeat([0, 1], 3000)

    def copy(labels, rate):
        return np.where(rng.random(6000) < rate, labels, rng.integers(3, size=6000))

    cause = rng.integers(3, size=6000)
    y = copy(cause, 0.6)
    X = pd.DataFrame({"cause": cause, "effect": copy(y, 0.9 - 0.3 * groups)}).astype(
        str
    )
    names = np.array(["low", "mid", "high"])[y]
    robust = RobustClassifier(random_state=0).fit(X, names, groups)
    assert robust.ignored_features_.tolist() == ["effect"]
    assert robust.classes_.tolist() == ["high", "low", "mid"]
    best = robust.classes_[robust.predict_proba(X).argmax(axis=1)]
    assert_array_equal(best, robust.predict(X))


@pytest.mark.parametrize("differs", ["nothing", "causes", "offset", "noise", "slope"])
def test_keeps_strong_causes_whatever_else_differs(differs):
    sign = np.repeat([-1, 1], 800)
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(1600, 4)) + (differs == "causes") * sign[:, None]
        y = (2 + (differs == "slope") * 0.4 * sign) * X[:, 0] + X[:, 1]
        y += (differs == "offset") * 0.12 * sign
        y += (1 + (differs == "noise") * 0.5 * sign) * rng.normal(size=1600)
        robust = linear().fit(X, y, sign)
        assert robust.choice_ == "pooled"
    assert_allclose(robust.predict(X), LinearRegression().fit(X, y).predict(X))


def test_a_cause_of_classes_is_kept_though_its_strength_varies():
    site = np.repeat([0, 1], 4000)
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(8000, 2))
        y = 2 * X[:, 0] + (0.4 + 0.5 * site) * X[:, 1] + rng.logistic(size=8000) > 0
        robust = logistic().fit(X, y, site)
        assert robust.choice_ == "pooled"
        assert "may be a cause" in robust.report_.loc["without x1", "objection"]


def test_noisier_labels_are_not_taken_for_a_shortcut():
    groups = np.repeat([0, 1], 2000)
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(4000, 3))
        y = X @ [2, 1, 0] + (0.7 + 0.7 * groups) * rng.logistic(size=4000) > 0
        robust = logistic().fit(X, y, groups)
        assert robust.choice_ == "pooled"


@pytest.mark.parametrize("n_sites", [2, 3])
def test_causes_are_not_traded_for_the_names_of_regions(n_sites):
    rng = np.random.default_rng(0)
    region = np.arange(3000) % (3 * n_sites)
    site = region // 3
    slope = np.linspace(0, 2, n_sites)[site]
    # Equal spread of y, so that the regions alone pass every test of invariance.
    cause, noise = rng.normal(size=(2, 3000))
    y = 2 * site + slope * cause + np.sqrt(5 - slope**2) * noise
    cause += 2 * site
    X = pd.get_dummies(region, prefix="region", dtype=float).assign(cause=cause)
    robust = RobustRegressor(Ridge(), random_state=0).fit(X, y, site)
    assert "cause" not in robust.ignored_features_


@pytest.mark.parametrize("mechanism", ["linear", "nonlinear"])
def test_strongly_shifted_causes_are_not_taken_for_names_of_sites(mechanism):
    train = make_shifted_child(
        child_noise=[0.2, 1], cause_shift=[0, 2], mechanism=mechanism, random_state=0
    )
    robust = RobustRegressor(random_state=0).fit(*train)
    assert robust.ignored_features_.tolist() == ["child"]


def test_a_pipeline_that_picks_columns_by_name_still_gets_them():
    X, y, groups = make_hospitals(600, random_state=0)
    X["ward_a"] = X["ward_a"].map({0: "B", 1: "A"}).astype("category")
    encode = make_column_transformer(
        (OneHotEncoder(), ["ward_a"]), remainder=StandardScaler()
    )
    model = make_pipeline(encode, LogisticRegression())
    robust = RobustClassifier(model, random_state=0).fit(X, y, groups)
    assert robust.ignored_features_.tolist() == ["ward_a"]
    unseen = X.assign(ward_a=pd.Categorical(["C"] * len(X)))
    assert_array_equal(robust.predict_proba(unseen), robust.predict_proba(X))
    assert_array_equal(robust.estimator_.predict(X), robust.predict(X))


def test_the_wrapped_model_gets_the_environments():
    X, y, groups = make_shifted_child(100, [1, 1], random_state=0)
    robust = RobustRegressor(AnchorRegressor(), random_state=0).fit(X, y, groups)
    assert_allclose(robust.estimator_.coef_, AnchorRegressor().fit(X, y, groups).coef_)


def test_max_shift_sets_the_price_of_robustness():
    train = make_shifted_child(child_shift=[0, 1], random_state=0)
    assert linear(max_shift=1).fit(*train).choice_ == "pooled"
    assert linear(max_shift=10).fit(*train).choice_ == "subset"


def test_few_rows_give_pooled_training_and_say_so():
    robust = linear().fit(*make_shifted_child(10, random_state=0))
    assert robust.choice_ == "pooled"
    assert "too few rows" in robust.reason_


def test_the_default_model_takes_text_and_gaps():
    X, y, groups = make_hospitals(300, random_state=0)
    X["smoker"] = X["smoker"].map({0: "no", 1: "yes"}).mask(X.index % 7 == 0)
    X["age"] = X["age"].round().astype("Int64").mask(X.index % 5 == 0)
    robust = RobustClassifier(random_state=0).fit(X, y, groups)
    assert robust.ignored_features_.tolist() == ["ward_a"]
    assert robust.score(X, y) > 0.6


def test_errors_name_the_fix():
    X, y, groups = make_two_bit(50, random_state=0)
    with pytest.raises(ValueError, match="Use RobustRegressor"):
        RobustClassifier(LinearRegression()).fit(X, y, groups)
    with pytest.raises(ValueError, match="such as DFTFeatures"):
        logistic().fit(np.zeros((100, 3, 50)), y, groups)
    with pytest.raises(ValueError, match="coarser labels"):
        logistic().fit(X, y, np.arange(100))
    with pytest.raises(ValueError, match="missing labels"):
        logistic().fit(X, y.mask(y.index == 3), groups)
    with pytest.raises(ValueError, match="drop holds 'other'"):
        RobustClassifier(drop=["other"]).fit(X, y, groups)
    with pytest.raises(ValueError, match="both keep and drop"):
        RobustClassifier(keep="stable", drop=[0]).fit(X, y, groups)
    with pytest.raises(ValueError, match="precomputed kernel"):
        RobustClassifier(SVC(kernel="precomputed")).fit(X @ X.T, y, groups)


def test_a_curve_that_the_model_misses_is_not_taken_for_a_shortcut():
    groups = np.repeat([0, 1], 2000)
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(4000, 2)) + np.outer(groups - 0.5, [0, 1.5])
        y = 2 * X[:, 0] + 0.3 * X[:, 1] + 0.3 * X[:, 1] ** 2 + rng.normal(size=4000)
        assert linear().fit(X, y, groups).choice_ == "pooled"


def test_a_model_that_refuses_a_held_out_environment_is_still_fitted():
    rng = np.random.default_rng(0)
    groups = np.repeat(range(4), 200)
    X = pd.DataFrame({"cause": rng.normal(size=800), "scanner": groups})
    y = X["cause"] + 2 * groups + rng.normal(size=800)
    encode = make_column_transformer(
        (OneHotEncoder(), ["scanner"]), remainder="passthrough"
    )
    model = make_pipeline(encode, LinearRegression())
    robust = RobustRegressor(model, random_state=0).fit(X, y, groups)
    assert robust.choice_ == "pooled"


def test_the_default_model_reads_numbers_in_object_columns():
    X, y, groups = make_shifted_child(80, [1, 1], random_state=0)
    robust = RobustRegressor(random_state=0)
    expected = robust.fit(X, y, groups).predict(X)
    decimals = X.map(Decimal)
    assert_allclose(robust.fit(decimals, y, groups).predict(decimals), expected)


@pytest.mark.parametrize(
    "model",
    [
        LGBMClassifier(n_estimators=20, verbose=-1, n_jobs=1),
        XGBClassifier(n_estimators=20, n_jobs=1),
        HistGradientBoostingClassifier(max_iter=20),
        QuadraticDiscriminantAnalysis(),  # which refuses a constant column
    ],
    ids=lambda model: type(model).__name__,
)
def test_any_model_is_rid_of_the_shortcut(model):
    X, y, groups = make_hospitals(400, random_state=0)
    robust = RobustClassifier(model, random_state=0).fit(X, y, groups)
    assert robust.ignored_features_.tolist() == ["ward_a"]
    flipped = X.assign(ward_a=1 - X["ward_a"])
    assert_array_equal(robust.predict_proba(flipped), robust.predict_proba(X))


def test_the_user_overrules():
    X, y, groups = make_shifted_child(random_state=0)
    kept = linear(keep=["child"]).fit(X, y, groups)
    assert kept.choice_ == "pooled"
    assert "kept on request" in kept.reason_
    dropped = linear(drop=["cause_2"]).fit(X, y, groups)
    assert dropped.ignored_features_.tolist() == ["cause_2", "child"]


class Picky(LinearRegression):
    error = ValueError

    def fit(self, X, y):
        if len(X) < 2000:
            raise self.error("too few rows")
        return super().fit(X, y)


def test_a_model_that_refuses_only_the_folds_is_fitted_and_says_so():
    robust = RobustRegressor(Picky()).fit(*make_shifted_child(random_state=0))
    assert robust.ignored_features_.tolist() == ["child"]
    assert robust.report_["loss"].isna().all()
    assert "too few rows" in robust.reason_


def test_any_other_error_of_the_model_reaches_the_user(monkeypatch):
    data = make_shifted_child(random_state=0)
    with pytest.raises(ValueError, match="fit_intercept"):
        find_shortcuts(LinearRegression(fit_intercept="yes"), *data)
    monkeypatch.setattr(Picky, "error", ZeroDivisionError)
    with pytest.raises(ZeroDivisionError):
        RobustRegressor(Picky()).fit(*data)


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, np.array])
def test_a_shortcut_in_the_gaps_leaves_the_values_in_use(table):
    def draw(agreement, seed):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(len(agreement), 3))
        y = X @ [2, 1, 1] + rng.normal(size=len(X))
        X[(y > 0) == (rng.random(len(X)) < agreement), 0] = np.nan
        return table(X), y

    site = np.repeat([0, 1, 2], 1000)
    X, y = draw(np.array([0.65, 0.8, 0.95])[site], 0)
    new = draw(np.full(2000, 0.2), 1)
    model = HistGradientBoostingRegressor(max_iter=40, max_depth=3)
    robust = RobustRegressor(model).fit(X, y, site)
    assert (robust.choice_, len(robust.ignored_features_)) == ("subset", 0)
    blind = RobustRegressor(model, drop=[0]).fit(X, y, site)
    assert robust.score(*new) > max(blind.score(*new), model.fit(X, y).score(*new))


def test_sparse_input_and_weights():
    X, y, groups = make_shifted_child(random_state=0)
    weights = np.random.default_rng(0).random(len(y))
    robust = linear().fit(sparse.csr_array(X), y, groups, sample_weight=weights)
    rest = X.drop(columns="child")
    expected = LinearRegression().fit(rest, y, weights).predict(rest)
    assert_allclose(robust.predict(sparse.csr_array(X)), expected, atol=1e-3)


def test_a_pipeline_of_texts_loses_the_word():
    X, y, groups = make_two_bit(2000, [0.95, 0.75], n_noise=0, random_state=0)
    texts = np.where(X["stable"] > 0, "fine", "dull") + np.where(
        X["spurious"] > 0, " zebra", ""
    )
    model = make_pipeline(CountVectorizer(), LogisticRegression())
    robust = RobustClassifier(model).fit(list(texts), y, groups)
    assert robust.ignored_features_.tolist() == ["zebra"]
    assert robust.predict(["dull zebra", "fine"]).tolist() == [0, 1]
