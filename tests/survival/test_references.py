"""The mathematics of censored times, against scikit-survival, lifelines and by hand."""

import json

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter, KaplanMeierFitter
from numpy.testing import assert_allclose
from sklearn.frozen import FrozenEstimator
from sksurv import metrics
from sksurv.linear_model import CoxPHSurvivalAnalysis

import skcausalrobust as cr
from skcausalrobust._core import hazards
from skcausalrobust._core.censoring import scores
from skcausalrobust._core.censoring.cox import RiskSets
from skcausalrobust._core.censoring.kaplan_meier import Timeline

# lifelines calls pandas and datetime in ways that they have deprecated.
pytestmark = pytest.mark.filterwarnings(
    "ignore:Starting with pandas version", "ignore:datetime.datetime.utcnow"
)


def assert_agrees(report, y, site, horizon):
    """Return how many sites could be checked at the horizon."""
    n_checked = 0
    for name, rows in report.predictions.loc["m"].groupby("environment"):
        own, found = y[site == name], report.scores.loc["m", name]
        if own.event.any():
            theirs = metrics.concordance_index_censored(
                own.event, own.time, rows.y_pred
            )
            assert found["score"] == pytest.approx(theirs[0], abs=1e-9)
        if own.time.max() <= horizon or not own.event[own.time < horizon].any():
            continue
        # scikit-survival wants a chance of being uncensored even at the last time.
        cut = own.copy()
        cut.event &= own.time <= horizon
        risk = rows["risk"].to_numpy()
        theirs = [
            metrics.brier_score(own, own, 1 - risk, horizon)[1][0],
            metrics.cumulative_dynamic_auc(own, cut, risk, horizon)[0][0],
            metrics.concordance_index_ipcw(own, own, rows.y_pred, horizon)[0],
        ]
        ours = found[["neg_brier_score", "roc_auc", "uno_concordance"]].astype(float)
        # Its weights should add up to the number of rows, and under heavy ties do not.
        mass = sum(
            metrics.brier_score(own, own, 0 * risk + p, horizon)[1] for p in (0, 1)
        )
        if mass < 1.05:
            assert_allclose(ours.abs(), theirs, atol=1e-6)
            n_checked += 1
        curve = KaplanMeierFitter().fit(own.time, own.event)
        survival = curve.survival_function_.join(curve.confidence_interval_)
        expected = 1 - survival.loc[:horizon].iloc[-1, [0, 2, 1]]
        figures = report.calibration.loc["m", name]
        assert_allclose(
            figures[["observed", "observed_low", "observed_high"]], expected, 1e-6
        )
        assert figures["observed_expected"] == pytest.approx(
            expected.iloc[0] / risk.mean()
        )
    return n_checked


@pytest.mark.parametrize("decimals", [None, 2])
def test_scores_and_kaplan_meier(cohort, decimals):
    X, y, site = cohort(decimals=decimals)
    report = cr.compare({"m": CoxPHSurvivalAnalysis()}, X.round(), y, site, horizon=0.6)
    assert assert_agrees(report, y, site, 0.6) == 3


@pytest.mark.parametrize("number", range(11))
def test_real_cohorts(shared, number):
    folder = shared / "data/survival"
    task = json.loads((folder / "tasks.json").read_text())[number]
    table = pd.read_csv(folder / task["file"])
    X, site = (
        table[table.columns.intersection(task["features"])],
        table[task["environment"]],
    )
    y = np.rec.fromarrays([table.event == 1, table.time], names="event,time")
    horizon = float(np.median(y.time[y.event]))
    model = FrozenEstimator(cr.AdaptiveSurvival().fit(X, y, np.zeros(len(y))))
    report = cr.compare({"m": model}, X, y, site, horizon=horizon, shifts=False)
    assert assert_agrees(report, y, site.to_numpy(), horizon) > site.nunique() / 2


@pytest.mark.parametrize(
    "name", ["concordance", "uno_concordance", "roc_auc", "neg_brier_score"]
)
def test_a_weight_repeats_a_row(cohort, name):
    X, y, _ = cohort(200, decimals=2)
    risk, counts = 1 / (1 + np.exp(-X[:, 0].round())), np.arange(200) % 3
    rows, score = np.repeat(np.arange(200), counts), getattr(scores, name)
    weighted = score(y, risk, np.array([counts, 0.1 * counts]), 0.6)
    assert_allclose(
        weighted, score(y[rows], risk[rows], np.ones((1, len(rows))), 0.6)[0]
    )


def test_coarse_times_and_a_common_end_do_not_bias_the_brier_score():
    rng = np.random.default_rng(0)
    time, end = rng.geometric(0.2, 40_000), rng.geometric(0.25, 40_000).clip(max=3)
    y = np.rec.fromarrays(
        [time <= end, 1.0 * np.minimum(time, end)], names="event,time"
    )
    risk, ones = np.full(len(y), 0.1), np.ones((1, len(y)))
    for horizon in 2, 3:
        truth = np.mean(((time <= horizon) - 0.1) ** 2)
        assert -scores.neg_brier_score(y, risk, ones, horizon) == pytest.approx(
            truth, rel=0.03
        )
        is_case, known = Timeline(y).known_by(horizon, ones[0])
        assert known.mean() == pytest.approx(1)
        assert np.mean(known * is_case) == pytest.approx(1 - 0.8**horizon, abs=0.01)


@pytest.mark.filterwarnings("ignore:It appears your weights")
def test_cox_equals_lifelines(cohort):
    X, y, _ = cohort(decimals=1)
    table = pd.DataFrame(X).assign(
        event=y.event, time=y.time, weight=1 + np.arange(600) % 3
    )
    theirs = CoxPHFitter().fit(table, "time", "event", weights_col="weight")
    ours = RiskSets(y, table["weight"].to_numpy(float)).fit(X)
    assert_allclose(ours.coef, theirs.params_, atol=1e-4)
    assert_allclose(
        np.linalg.inv(ours.information), theirs.variance_matrix_, rtol=1e-3, atol=1e-7
    )


@pytest.mark.parametrize("clustered", [False, True])
def test_the_calibration_slope_is_a_cox_coefficient(cohort, clustered):
    X, y, site = cohort()
    person = np.arange(600) // 6
    report = cr.compare(
        {"m": CoxPHSurvivalAnalysis()},
        X,
        y,
        site,
        horizon=0.6,
        subjects=person if clustered else None,
    )
    rows = report.predictions.loc["m"].query("environment == 2")
    table = pd.DataFrame(
        {
            "x": np.log(-np.log1p(-rows.risk)),
            "time": rows.time.clip(upper=0.6),
            "event": rows.event & (rows.time <= 0.6),
            "person": person[rows.index],
        }
    )
    how = {"cluster_col": "person"} if clustered else {}
    fit = CoxPHFitter().fit(table, "time", "event", formula="x", **how)
    expected = [fit.params_.item(), *fit.confidence_intervals_.iloc[0]]
    found = report.calibration.loc["m", 2][["slope", "slope_low", "slope_high"]]
    assert_allclose(found, expected, 1e-2 if clustered else 1e-4)


@pytest.mark.parametrize("squared", [False, True])
def test_curves_in_batches_equal_the_models_own(cohort, monkeypatch, squared):
    class Model(CoxPHSurvivalAnalysis):
        def predict(self, X):
            return super().predict(X) ** (1 + squared)

        def predict_survival_function(self, X):
            return self._baseline_model.get_survival_function(super().predict(X))

    X, y, _ = cohort()
    model = Model().fit(X, y)
    expected = [1 - curve(0.6) for curve in model.predict_survival_function(X)]
    monkeypatch.setattr(hazards, "_MAX_POINTS", 1)
    assert_allclose(hazards.risks_by(model, X, {}, 0.6), expected)
