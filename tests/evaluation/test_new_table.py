import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from skcausalrobust import describe_shifts

SITE = np.arange(600) % 4


def flagged(report):
    return report.new_shifts.query("differs")["aspect"].to_dict()


def test_a_shift_that_is_spread_thinly_is_caught_in_the_whole_table():
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(600, 80)), rng.normal(0.25, size=(100, 80))
    report = describe_shifts(X, groups=SITE, X_new=new)
    assert not flagged(report)
    assert report.new_table["finding"] == "differs"
    assert "Taken as a whole" in report.verdict


@pytest.mark.parametrize(("n_sites", "n_new"), [(1, 3), (1, 8), (1, 100), (4, 8)])
def test_ordinary_rows_seldom_raise_an_alarm(n_sites, n_new):
    alarms = []
    for seed in range(30):
        X = np.random.default_rng(seed).lognormal(size=(200 + n_new, 4))
        report = describe_shifts(X[:200], groups=SITE[:200] % n_sites, X_new=X[200:])
        alarms += [[bool(flagged(report)), report.new_table["p_value"] <= 0.05]]
    assert np.sum(alarms, axis=0).max() <= 4


def test_one_training_environment_is_enough():
    X = np.random.default_rng(0).normal(50, 10, size=(400, 3))
    report = describe_shifts(X[:300], groups=["a"] * 300, X_new=X[300:] * [1, 2.2, 1])
    assert flagged(report) == {"x1": "units"}
    assert "the one training environment" in repr(report).replace("\n    ", " ")


def test_values_beyond_all_training_ones_are_flagged_however_the_sites_vary():
    X = np.random.default_rng(0).normal(size=(650, 2))
    X[:, 0] += np.r_[10 * SITE, np.full(50, 36)]
    assert list(flagged(describe_shifts(X[:600], groups=SITE, X_new=X[600:]))) == ["x0"]


def test_a_column_at_odds_with_its_partners_is_blamed_alone():
    rng, site = np.random.default_rng(0), np.arange(900) % 9
    size = 2 * rng.normal(size=9)[site] + rng.normal(size=900)
    X = size[:, None] + 0.3 * rng.normal(size=(900, 4))
    new = X[site == 0] + [0, 0, 1.5, 0]
    report = describe_shifts(X[site > 0], groups=site[site > 0], X_new=new)
    assert flagged(report) == {"x2": "relation"}


def test_fractions_in_a_column_of_whole_numbers_are_flagged():
    counts = np.random.default_rng(0).geometric(0.05, size=(650, 1))
    report = describe_shifts(counts[:600], groups=SITE, X_new=counts[600:] * 1.01)
    assert flagged(report) == {"x0": "fractions"}


def test_columns_are_ranked_by_what_their_shift_does_to_the_model():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1600, 3)), columns=["unused", "weak", "strong"])
    X["ward"] = rng.choice(["a", "b"], 1600)
    y = X["weak"] + 5 * X["strong"] + 2 * (X["ward"] == "a")
    encoder = make_column_transformer(
        (OneHotEncoder(), ["ward"]), remainder="passthrough"
    )
    model = make_pipeline(encoder, LinearRegression()).fit(X[:600], y[:600])
    new = X[600:].assign(ward="a")
    new[["unused", "weak", "strong"]] += [9, 3, 1]
    before = new.copy()
    options = {"groups": SITE, "estimator": model}
    report = describe_shifts(X[:600], X_new=new, **options)
    impact = report.new_shifts["impact"]
    assert impact.index.tolist() == ["strong", "weak", "ward", "unused"]
    assert_allclose(impact, [5, 3, np.sqrt(2), 0], rtol=0.1, atol=1e-9)
    assert "The shift in strong moves" in report.verdict
    pd.testing.assert_frame_equal(new, before)

    lacking = describe_shifts(X[:600], X_new=new.drop(columns="weak"), **options)
    assert lacking.new_shifts["impact"].isna().to_dict() == {
        "weak": True,
        "strong": False,
        "ward": False,
        "unused": False,
    }


def test_a_classifiers_impact_is_in_probability():
    X = np.random.default_rng(0).normal(size=(800, 2))
    model, new = LogisticRegression().fit(X, X[:, 0] > 0), X[600:] + np.array([9, 0])
    report = describe_shifts(X[:600], groups=SITE, X_new=new, estimator=model)
    moved = 1 - model.predict_proba(X[:600])
    expected = np.sqrt(np.mean(moved[:, 1] ** 2))
    assert_allclose(report.new_shifts.loc["x0", "impact"], expected, rtol=0.1)
    with pytest.raises(ValueError, match="pass X_new too"):
        describe_shifts(X[:600], groups=SITE, estimator=model)
    with pytest.raises(NotFittedError):
        describe_shifts(X[:600], groups=SITE, X_new=new, estimator=LinearRegression())


@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas])
def test_a_column_that_the_model_refuses_is_named(container):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"dose": rng.normal(size=700), "ward": rng.choice(["a", "b"], 700)}
    )
    encoder = make_column_transformer(
        (OneHotEncoder(), ["ward"]), remainder="passthrough"
    )
    old, new = container(X[:600]), container(X[600:].assign(ward="c"))
    model = make_pipeline(encoder, LinearRegression()).fit(old, X["dose"][:600])
    report = describe_shifts(old, groups=SITE, X_new=new, estimator=model)
    assert "The model cannot take the new rows' ward." in report.verdict
    assert "moves" not in report.verdict
