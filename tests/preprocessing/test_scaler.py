import numpy as np
import pandas as pd
import pytest
import sklearn
from neuroCombat import neuroCombat
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

from skcausalrobust import (
    EnvironmentScaler,
    LeaveDatasetsOut,
    compare,
    with_environments,
)


def scanners(sizes=(8, 40, 90, 150), n_features=12, age_gap=0):
    """Return readings, the same without the scanners' effects, and their labels."""
    rng = np.random.default_rng(0)
    site = np.repeat(np.arange(len(sizes)), sizes)
    age = rng.normal(50 + age_gap * site, 8)
    noise = rng.normal(size=(len(site), n_features))
    offset = rng.normal(0, 3, (len(sizes), n_features))
    gain = rng.uniform(0.6, 1.6, (len(sizes), 1))
    X, clean = (
        pd.DataFrame(0.1 * age[:, None] + rest).add_prefix("x").assign(age=age)
        for rest in (offset[site] + gain[site] * noise, noise)
    )
    return X, clean, site


@pytest.mark.parametrize("covariates", [[], ["age"], ["age", "sex"]])
def test_seen_environments_agree_with_neurocombat(covariates):
    X, _, site = scanners(age_gap=5)
    X["sex"] = np.arange(len(X)) % 2
    readings = X.filter(regex="^x")
    expected = neuroCombat(
        readings.to_numpy().T,
        X[covariates].assign(site=site),
        "site",
        categorical_cols=covariates[1:],
        continuous_cols=covariates[:1],
    )["data"].T
    table = readings.join(X[covariates])
    scaler = EnvironmentScaler(covariates).fit(table, groups=site)
    aligned = scaler.transform(table, groups=site)
    assert_allclose(aligned[:, :12], expected, atol=1e-4)
    assert_array_equal(aligned[:, 12:], X[covariates])


def test_a_covariate_keeps_a_real_difference_at_a_new_site():
    X, _, site = scanners((200, 200, 200), age_gap=20)
    seen, new = site < 2, site == 2

    def gap(scaler):
        before = scaler.fit_transform(X[seen], groups=site[seen])
        return (scaler.transform(X[new], site[new]).mean(0) - before.mean(0))[:12]

    assert_allclose(gap(EnvironmentScaler("age")), 0.1 * 30, atol=0.5)
    assert_allclose(gap(EnvironmentScaler()), 0, atol=0.1)


def test_new_environments_are_estimated_apart_and_leave_the_scaler_alone():
    X, _, site = scanners()
    scaler = EnvironmentScaler().fit(X[site > 1], groups=site[site > 1])
    together = scaler.transform(X, site)
    for label in range(4):
        own = site == label
        assert_allclose(scaler.transform(X[own], site[own]), together[own])
    assert scaler.environments_.tolist() == [2, 3]
    assert_allclose(scaler.transform(X[-1:], [3]), together[-1:])
    assert_allclose(scaler.adapt(X, site).transform(X[:1], [0]), together[:1])


def test_what_cannot_be_aligned_is_refused():
    X, _, site = scanners()
    scaler = EnvironmentScaler().fit(X, groups=site)
    with pytest.raises(ValueError, match="unlabelled='new'"):
        scaler.transform(X)
    with pytest.raises(ValueError, match=r"environment 'Oslo' has 1 row.*adapt"):
        scaler.transform(X[:1], ["Oslo"])
    with pytest.raises(ValueError, match="new environment has 1 row"):
        scaler.set_params(unlabelled="new").transform(X[:1])
    with pytest.raises(ValueError, match="'tesla' is constant within each"):
        EnvironmentScaler("tesla").fit(X.assign(tesla=0.1 * site), groups=site)


def test_missing_values_stay_missing_and_barely_move_the_rest():
    X, _, site = scanners((300, 300, 300))
    holed = X.mask(np.random.default_rng(1).random(X.shape) < 0.05)
    holed.loc[site == 0, "x0"] = np.nan
    full, aligned = (
        EnvironmentScaler("age").fit_transform(table.assign(none=np.nan), groups=site)
        for table in (X, holed)
    )
    assert_array_equal(np.isnan(aligned[:, :13]), holed.isna())
    assert np.nanmean(np.abs(aligned - full)[:, 1:12]) < 0.05


def test_constant_columns_end_constant_and_do_not_move_the_rest():
    X, _, site = scanners()
    wide = X.assign(same=0.1, by_site=0.1 * site)
    aligned = EnvironmentScaler().fit_transform(wide, groups=site)
    assert_allclose(aligned[:, :-2], EnvironmentScaler().fit_transform(X, groups=site))
    assert_allclose(aligned[:, -2:], np.tile([0.1, 0.1 * site.mean()], (len(X), 1)))


def test_one_feature_is_standardised_by_each_environment():
    X, _, site = scanners()
    scaler = EnvironmentScaler().set_output(transform="pandas")
    aligned = scaler.fit_transform(X[["x0"]], groups=site)["x0"].groupby(site)
    assert_allclose(aligned.mean(), X["x0"].mean())
    assert_allclose(aligned.std(), scaler.std_[0])


def test_later_rows_follow_on_from_the_last_block():
    X, _, site = scanners((50, 60))
    by_blocks = EnvironmentScaler(n_blocks=2).fit(X[:100])
    by_labels = EnvironmentScaler().fit(X[:100], groups=site[:100])
    assert_allclose(by_blocks.transform(X), by_labels.transform(X, site))


def test_compare_searches_and_cross_validation_agree():
    X, clean, site = scanners((60, 60, 60, 60))
    y, cv = clean["x0"] + clean["x1"], LeaveDatasetsOut()
    model = make_pipeline(EnvironmentScaler(), Ridge())
    report = compare({"pooled": Ridge(), "aligned": model}, X, y, site, scoring="r2")
    pooled, aligned = report.summary.loc[["pooled", "aligned"], "mean"]
    assert aligned > max(pooled, 0.8)

    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(model, {"ridge__alpha": [1]}, cv=cv)
        assert search.fit(X, y, groups=site).best_score_ == pytest.approx(aligned)
    model.set_params(environmentscaler__unlabelled="new")
    scores = cross_val_score(model, X, with_environments(y, site), cv=cv, scoring="r2")
    assert scores.mean() == pytest.approx(aligned)


def test_a_column_transformer_aligns_some_columns():
    X, clean, site = scanners((60, 60, 60, 60))
    y, seen = clean["x0"] + clean["x1"], site < 3
    columns = make_column_transformer(
        (EnvironmentScaler(), ["x0", "x1"]), remainder="passthrough"
    )
    model, X = make_pipeline(columns, Ridge()), X[["x0", "x1", "age"]]
    assert compare(model, X, y, site, scoring="r2").summary["mean"].iloc[0] > 0.8
    with sklearn.config_context(enable_metadata_routing=True):
        model.fit(X[seen], y[seen], groups=site[seen])
        assert model.score(X[~seen], y[~seen], groups=site[~seen]) > 0.7


def test_a_reference_stays_as_it_is_and_agrees_with_neurocombat(monkeypatch):
    monkeypatch.setattr(np, "int", int, raising=False)  # which its ref_batch needs
    X, _, site = scanners(age_gap=5)
    expected = neuroCombat(
        X.filter(regex="^x").to_numpy().T,
        X[["age"]].assign(site=site),
        "site",
        continuous_cols=["age"],
        ref_batch=2,
    )["data"].T
    aligned = EnvironmentScaler("age", reference=2).fit_transform(X, groups=site)
    assert_array_equal(aligned[site == 2], X[site == 2])
    assert_allclose(aligned[:, :12], expected, atol=1e-4)
    with pytest.raises(ValueError, match="reference='2' is none of the training"):
        EnvironmentScaler(reference="2").fit(X, groups=site)


@pytest.mark.parametrize("spoilt", [1, 3], ids=["in training", "at a new site"])
@pytest.mark.parametrize("fault", ["typo", "larger units", "smaller units"])
def test_a_fault_in_one_column_leaves_the_others_aligned(spoilt, fault):
    X, _, site = scanners((40, 40, 40, 40), n_features=5)
    X, rows = X.to_numpy()[:, :5], np.flatnonzero(site == spoilt)
    faulty = X.copy()
    if fault == "typo":
        faulty[rows[0], 0] = 999
    else:
        faulty[rows, 0] *= 100 if fault == "larger units" else 0.01
    clean, found = (
        EnvironmentScaler().fit(each[:120], groups=site[:120]).transform(each, site)
        for each in (X, faulty)
    )
    first = 0 if fault == "typo" or spoilt == 3 else 1
    assert np.std((found - clean)[rows[1:], first:], axis=0).max() < 0.2


def test_a_feature_that_a_batch_lacks_stays_absent():
    X, _, site = scanners((50, 50, 50, 50))
    X["x0"] = np.where(site % 2, 0, X["x0"] + 20)
    scaler = EnvironmentScaler("age").fit(X[site < 3], groups=site[site < 3])
    aligned = scaler.transform(X, site)[:, 0]
    assert not aligned[site % 2 == 1].any()
    assert_allclose(aligned[site == 0].mean(), X["x0"][site % 2 == 0].mean(), atol=0.5)


def test_covariates_that_are_jointly_confounded_are_refused_by_name():
    X, _, site = scanners()
    diagnosis = np.where(site == 2, 2, np.arange(len(X)) % 2)
    X = X.assign(a=1.0 * (diagnosis == 0), b=1.0 * (diagnosis == 1))
    with pytest.raises(ValueError, match="blend of the covariates 'a' and 'b' is"):
        EnvironmentScaler(["age", "a", "b"]).fit(X, groups=site)
    # Dummies that add up to one say nothing of the sites.
    EnvironmentScaler(["a", "b"]).fit(X.assign(b=1 - X["a"]), groups=site)


def test_blocks_keep_rows_that_recur_in_another_block():
    X = (
        np.random.default_rng(0).integers(3, size=(60, 2))
        + np.arange(60)[:, None] // 30
    )
    scaler = EnvironmentScaler(n_blocks=2)
    assert_array_equal(scaler.fit_transform(X), scaler.transform(X))


def test_a_stray_value_does_not_make_a_feature_present():
    X, _, site = scanners((50, 50, 50))
    X["x0"] = np.where(site == 2, 0, X["x0"] + 20)
    X.loc[149, "x0"] = 0.5
    aligned = EnvironmentScaler().fit_transform(X, groups=site)
    assert_array_equal(aligned[100:, 0], X["x0"][100:])


def test_far_values_that_keep_occurring_are_no_typos():
    X = np.random.default_rng(0).lognormal(0, 3, size=(400, 12))
    site = np.arange(400) % 4
    expected = neuroCombat(X.T, pd.DataFrame({"site": site}), "site")["data"].T
    aligned = EnvironmentScaler().fit_transform(X, groups=site)
    is_alike = np.isclose(aligned, expected, rtol=0.2, atol=0.1 * X.std(axis=0))
    assert is_alike.mean() > 0.95
