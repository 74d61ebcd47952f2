"""compare, its siblings and the tests of what differs, with censored times."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.ensemble import RandomSurvivalForest
from sksurv.linear_model import CoxnetSurvivalAnalysis, CoxPHSurvivalAnalysis, IPCRidge

import skcausalrobust as cr

COX = CoxPHSurvivalAnalysis()


@pytest.mark.parametrize(
    ("model", "has_risks"),
    [
        (make_pipeline(StandardScaler(), COX), True),
        (GridSearchCV(COX, {"alpha": [1, 9]}, cv=2), True),
        (RandomSurvivalForest(5, random_state=0), True),
        (cr.AdaptiveSurvival(), True),
        (CoxnetSurvivalAnalysis(), False),  # has the method, but no baseline
        (IPCRidge(), False),  # predicts a time
    ],
)
def test_a_model_scores_as_in_cross_validation(cohort, model, has_risks):
    X, y, site = cohort(240)
    y.event[np.argsort(y.time)[-3:]] = False
    report = cr.compare({"m": model}, X, y, site, horizon=0.6, n_splits=2)
    params = {"groups": site} if isinstance(model, cr.AdaptiveSurvival) else {}
    cv = cr.LeaveDatasetsOut().split(X, y, site)
    expected = cross_val_score(model, X, y, cv=cv, params=params)
    assert_allclose(report.scores.loc["m", "score"], expected)
    assert expected.mean() > 0.6
    assert report.scores.loc["m", "roc_auc"].notna().all()
    assert report.calibration.loc["m", "observed_expected"].notna().all() == has_risks
    assert ("gave a risk score but no risk" in report.to_html()) != has_risks


def test_short_follow_up_is_marked_and_not_extrapolated(cohort):
    report = cr.compare({"m": COX}, *cohort(), horizon=1.5)
    assert report.calibration.loc["m", "observed_expected"].isna().tolist() == [1, 0, 0]
    assert report.scores.loc["m", "neg_brier_score"].isna().tolist() == [1, 0, 0]
    assert report.scores.loc["m", "score"].notna().all()
    assert (
        "Follow-up ends before the horizon of 1.5 in environment 0" in report.notes[0]
    )
    brier = pickle.loads(pickle.dumps(report)).rescore("neg_brier_score")
    assert_allclose(brier.scores["score"], report.scores["neg_brier_score"])
    benefit = report.net_benefit_by_environment.loc["treat all"].xs(0.2, level=1)
    assert_allclose(
        benefit["net_benefit"], (report.environments["risk"][1:] - 0.2) / 0.8
    )


def test_a_sites_rate_shows_in_its_calibration(cohort):
    report = cr.compare({"m": COX}, *cohort(2400, [0, 0, 0, 0, 1]), horizon=0.6)
    assert report.calibration.loc[("m", 4), "intercept"] == pytest.approx(1, abs=0.25)
    assert "AdaptiveSurvival" in report.verdict
    assert report.shifts["finding"].tolist()[::2] == ["differs", "differs"]


def test_the_siblings(cohort):
    X, y, site = cohort(900, [0, 0.7, -0.7])
    matrix = cr.transfer_matrix(COX, X, y, site)
    fitted = CoxPHSurvivalAnalysis().fit(X[site == 0], y[site == 0])
    assert matrix.loc[0, 1] == pytest.approx(fitted.score(X[site == 1], y[site == 1]))
    brier = {"scoring": "neg_brier_score", "horizon": 0.5, "n_repeats": 2}
    assert (
        cr.diversity_curve(COX, X, y, site, **brier).stack().between(-0.3, -0.1).all()
    )
    curve = cr.adaptation_curve(
        cr.AdaptiveSurvival(), X, y, site, n_labels=[0, 100], n_repeats=3
    )
    assert curve.loc[100].mean() > curve.loc[0].mean() + 0.005


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda y: np.rec.fromarrays([y.event * (1 + (y.time > 1)), y.time]),
            "Competing risks",
        ),
        (lambda y: np.rec.fromarrays([y.event, 0 * y.time, y.time]), "Late entry"),
        (lambda y: np.rec.fromarrays([y.event, y.time - 1]), "negative"),
        (lambda y: np.rec.fromarrays([y.event, y.time * np.nan]), "NaN"),
        (lambda y: np.rec.fromarrays([y.event & False, y.time]), "no event"),
    ],
)
@pytest.mark.parametrize(
    "use",
    [
        cr.ICPSelector().fit,
        cr.AdaptiveSurvival().fit,
        lambda *data: cr.compare(COX, *data),
    ],
)
def test_other_outcomes_are_refused_by_name(cohort, change, message, use):
    X, y, site = cohort(60)
    with pytest.raises(ValueError, match=message):
        use(X, change(y), site)


def test_a_horizon_must_suit_the_data(cohort):
    X, y, site = cohort(60)
    with pytest.raises(ValueError, match="units of y"):
        cr.compare(COX, X, y, site, horizon=365)
    with pytest.raises(ValueError, match="horizon="):
        cr.compare(COX, X, y, site, scoring="neg_brier_score")
    with pytest.raises(ValueError, match="is for censored times"):
        cr.compare(
            make_pipeline(StandardScaler(), cr.AnchorRegressor()),
            X,
            y.time,
            site,
            horizon=1,
        )


def test_the_parts_may_come_in_any_order_or_as_a_frame(cohort):
    X, y, site = cohort(150)
    frame = pd.DataFrame({"days": y.time, "died": 1 * y.event})
    forms = [y, frame, frame.to_records(index=False), cr.with_environments(y, site)]
    means = [
        cr.compare(COX, X, each, site, shifts=False).summary["mean"] for each in forms
    ]
    assert_allclose(means, [means[0]] * 4)


def test_censoring_alone_is_no_difference(cohort):
    found = pd.concat(
        cr.describe_shifts(*cohort(seed=seed)).shifts["p_value"].iloc[::2]
        for seed in range(40)
    )
    assert (found < 0.05).mean() < 0.1


def with_child(cohort, n, seed, slopes):
    X, _, site = cohort(n, [0] * len(slopes), seed)
    rng = np.random.default_rng(seed + 1)
    X[:, 0] += site / 2
    time = rng.exponential(np.exp(-X[:, 0] + X[:, 1] / 2))
    end = rng.uniform(0, 1.2 + site)
    X[:, 2] += np.array(slopes)[site] * np.log(time)
    return (
        X,
        np.rec.fromarrays([time < end, np.minimum(time, end)], names="event,time"),
        site,
    )


@pytest.mark.filterwarnings("ignore:ICPSelector selected nothing")
@pytest.mark.parametrize("repeats", [1, 3])
def test_icp_keeps_its_level_and_finds_a_parent(cohort, repeats):
    fits, rows = [], np.repeat(np.arange(450), repeats)
    for seed in range(0, 80, 2):
        X, y, site = (
            each[rows] for each in with_child(cohort, 450, seed, [0.2, 1, 0.6])
        )
        fits.append(cr.ICPSelector().fit(X, y, site, subjects=rows))
    assert np.mean([(0, 1) in fit.accepted_sets_ for fit in fits]) >= 0.85
    assert np.mean([fit.support_[2] for fit in fits]) <= 0.05
    assert np.mean([fit.support_[0] for fit in fits]) > 0.6
    low, high = np.array([fit.confidence_intervals_[0] for fit in fits]).T
    assert np.mean((low < 1) & (high > 1)) >= 0.85


@pytest.mark.parametrize(
    "settings", [{"estimator": COX}, {"max_sets": 6}, {"test": "normal"}]
)
def test_icps_other_searches(cohort, settings):
    icp = cr.ICPSelector(select="stable", random_state=0, **settings)
    icp.fit(*with_child(cohort, 1500, 0, [0.2, 1, 0.6]))
    assert icp.causal_set_[:1] == (0,)
    assert 2 not in icp.causal_set_


@pytest.mark.parametrize("follows", ["time", "event"])
def test_a_shortcut_is_found_and_priced(cohort, follows):
    slopes = np.array([2, 1, 0.5, 0.1])
    X, y, site = with_child(cohort, 4000, 0, slopes * (follows == "time"))
    X[:, 2] += 2 * slopes[site] * y.event * (follows == "event")
    report = cr.find_shortcuts(COX, X, y, site)
    assert report.shortcuts == ["x2"]
    assert 0 < report.table.loc["x2", "price"] < report.loss < 0.25
    assert report.effect_unit == {"time": "log time", "event": "log odds"}[follows]
    assert report.plot().ax_.has_data()
