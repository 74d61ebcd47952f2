"""What a report says must be right, and must agree with its tables."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer, recall_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import skcausalrobust as cr


class Formula(ClassifierMixin, BaseEstimator):
    """A published score: the first column is the log odds."""

    classes_ = np.array([False, True])

    def fit(self, X, y):
        self.is_fitted_ = True
        return self

    def predict_proba(self, X):
        return expit(X[:, :1] * [-1, 1])

    def predict(self, X):
        return X[:, 0] > 0


FORMULA = {"m": FrozenEstimator(Formula().fit(0, 0))}


def patients(sizes, offsets=0, seed=0):
    rng, site = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    X = rng.normal(-1, 1.2, size=(len(site), 2))
    shift = np.broadcast_to(offsets, len(sizes))[site]
    return X, rng.random(len(site)) < expit(X[:, 0] + shift), site


def compare(*given, **options):
    return cr.compare(*given, **{"shifts": False, "n_splits": 2} | options)


def test_the_event_is_the_class_that_is_named():
    X, y, site = patients([300] * 3, [1.5, 0, 0])
    model, text = {"m": LogisticRegression()}, np.where(y, "died", "survived")
    right, scorer = (
        compare(model, X, y, site),
        make_scorer(recall_score, pos_label="died"),
    )
    unnamed = compare(model, X, text, site)
    assert "Predicting: survived" in unnamed.to_html()
    for report in (
        compare(model, X, text, site, pos_label="died"),
        compare(model, X, text, site, scoring=scorer),
        unnamed.rescore(scorer),
    ):
        assert "Predicting: died" in str(report)
        assert_frame_equal(report.calibration, right.calibration, atol=1e-3)
        assert_allclose(report.net_benefit, right.net_benefit, atol=0.01)
        assert_allclose(
            report.environments["share of died"], right.environments.iloc[:, 1]
        )
    with pytest.raises(ValueError, match="must be one of two classes"):
        compare(model, X, text, site, pos_label="dead")
    with pytest.raises(ValueError, match="contradicts"):
        compare(model, X, text, site, pos_label="survived", scoring=scorer)


def test_certain_risks_do_not_decide_the_slope():
    X, y, site = patients([2000])
    X[np.flatnonzero(y)[:5], 0] = -1000
    assert compare(FORMULA, X, y, site).calibration["slope"].iloc[0] == pytest.approx(
        1, abs=0.15
    )


def test_weights_undo_a_biased_sample_in_every_table():
    X, y, site = patients([3000] * 3)
    thinned = (site == 2) & ~y
    kept = ~thinned | (np.arange(len(y)) % 4 == 0)
    weights = np.where(thinned, 4.0, 1)[kept]
    report = cr.compare(FORMULA, X[kept], y[kept], site[kept], sample_weight=weights)
    assert_allclose(report.environments.iloc[:, 1], y.mean(), atol=0.03)
    assert_allclose(report.characteristics.loc["x0", "mean"], -1, atol=0.08)
    assert "differs" not in report.shifts["finding"].tolist()
    assert "miscalibrated" not in report.verdict


def test_a_correct_model_is_seldom_called_miscalibrated():
    verdicts = [
        compare(FORMULA, *patients([12] * 8, seed=s)).verdict for s in range(40)
    ]
    assert sum("miscalibrated" in each for each in verdicts) <= 4
    assert "over all the rows" in compare(FORMULA, *patients([10] * 40, 0.9)).verdict


def test_a_few_patients_do_not_lead_but_are_not_hidden():
    X, y, site = patients([200, 200, 200, 11], [0.8, 0, 0, 0])
    y[-11:], X[-11:, 0] = np.arange(11) > 1, -3
    verdict = compare(FORMULA, X, y, site).verdict
    assert "(environment 0), or 17.25 in the 11 rows of environment 3" in verdict
    X, y, site = patients([22] * 5 + [11], seed=1)
    X[-11:, 0] = -y[-11:].astype(float) + np.arange(11) / 5
    report = compare(FORMULA, X, y, site)
    assert report.summary.loc["m", "worst_environment"] == 5
    assert "worst (environment 5)" not in report.verdict
    assert "environment 5 rests on only 11 rows" in report.verdict


@pytest.mark.parametrize("sizes", [[400, 150, 25], [60] * 6, [500] * 3])
def test_the_intervals_lie_within_one_another(sizes):
    report = compare(FORMULA, *patients(sizes))
    row = report.summary.loc["m"]
    for name in "mean", "pooled":
        ends = row[["next_low", f"{name}_low", name, f"{name}_high", "next_high"]]
        assert ends.astype(float).is_monotonic_increasing
    low, high = report.plot(kind="environments").ax_.get_xlim()
    assert len(sizes) == 3 or low < row["next_low"] < row["next_high"] < high


def test_two_sites_give_no_range():
    report = compare({"m": LogisticRegression()}, *patients([200, 200]))
    assert report.summary.loc["m", ["next_low", "next_high"]].isna().all()
    assert report.pooled_calibration["next_low"].isna().all()
    assert "plan for" not in report.to_html()


def test_pooled_calibration_equals_a_meta_analysis():
    offsets = np.random.default_rng(0).normal(0.3, 0.5, 12)
    report = compare(FORMULA, *patients([400] * 12, offsets))
    own, found = (
        report.calibration.loc["m"],
        report.pooled_calibration.loc["m", "intercept"],
    )
    variances = ((own["intercept_high"] - own["intercept"]) / 1.959964) ** 2
    given = own["intercept"].to_numpy(), variances.to_numpy()
    theirs = sm.stats.combine_effects(*given, method_re="iterated")
    assert found["pooled"] == pytest.approx(theirs.mean_effect_re, abs=0.005)
    assert found["tau"] == pytest.approx(theirs.tau2**0.5, rel=0.03)
    assert found["i_squared"] == pytest.approx(theirs.i2, abs=0.02)


def test_the_bands_hold_the_true_curve_and_each_site_has_a_panel():
    report = compare(FORMULA, *patients([300] * 40, 0.5))
    curves = report.calibration_curves
    truth = expit(logit(curves["expected"]) + 0.5)
    assert 0.92 < truth.between(curves["low"], curves["high"]).mean() < 0.995
    assert len(report.plot(kind="calibration").axes_) == 36


def test_characteristics_give_no_one_away():
    X, y, site = patients([100, 100, 3])
    table = pd.DataFrame(
        {"score": X[:, 0], "age": X[:, 1], "sex": ["f", "m"] * 101 + [None]}
    )
    table["name"] = [f"Name {row}" for row in range(203)]
    table.loc[:24, "age"] = np.nan
    model = make_pipeline(
        FunctionTransformer(lambda t: t[["score"]]), LogisticRegression()
    )
    report = compare(model, table, y, site)
    found = report.characteristics
    assert found.loc["age"].loc["missing"].tolist() == [0.25, 0, 0]
    ages = table["age"].groupby(site).agg(["mean", "std"]).T
    assert_allclose(found.loc["age"].iloc[:2, :2], ages.iloc[:, :2])
    assert found.loc["sex"].iloc[0, :2].tolist() == [0.5, 0.5]
    assert found.loc["age"].iloc[:2, 2].isna().all()
    assert "Name " not in report.to_html()


@pytest.mark.parametrize("frozen", [True, False])
def test_a_fitted_model_and_one_outside_cohort(frozen):
    X, y, _ = patients([500], seed=1)
    models = {
        "good": LogisticRegression().fit(X, y),
        "poor": LogisticRegression().fit(X[:, ::-1], y),
    }
    X, y, site = patients([400], 1)
    before = models["good"].coef_.copy()
    given = {n: FrozenEstimator(m) for n, m in models.items()} if frozen else models
    report = cr.compare(given, X, y, None if frozen else site)
    row = report.summary.loc["good"]
    assert row["mean"] == pytest.approx(
        roc_auc_score(y, models["good"].decision_function(X))
    )
    assert 0.05 < row["mean_high"] - row["mean_low"] < 0.12
    assert report.differences.loc["poor", "verdict"] == "worse"
    assert report.differences.loc["poor", "p_value"] < 0.001
    assert "miscalibrated" in report.verdict
    assert report.problems.empty
    for text in str(report), report.to_html(), report._repr_html_():
        assert "shuffled" not in text.lower()
    assert_allclose(models["good"].coef_, before)


def test_one_cohort_needs_a_fitted_model_and_no_labels_a_frozen_one():
    X, y, site = patients([100])
    with pytest.raises(ValueError, match="pass it already fitted"):
        cr.compare(LogisticRegression(), X, y, site)
    with pytest.raises(ValueError, match="groups="):
        cr.compare(LogisticRegression().fit(X, y), X, y)


def test_base_rates_that_differ_are_no_fault_of_the_slope():
    report = compare(
        LogisticRegression(), *patients([600] * 5, np.linspace(-1.5, 1.5, 5))
    )
    assert "observed over expected" in report.verdict
    assert "slope" not in report.verdict


def test_the_named_event_reaches_the_score():
    X, y, site = patients([200] * 3)
    text, model = np.where(y, "died", "survived"), LogisticRegression()
    named = compare(model, X, text, site, pos_label="died", scoring="recall")
    for scoring, report in (
        ("recall", named),
        ("average_precision", named.rescore("average_precision")),
    ):
        right = compare(model, X, y, site, scoring=scoring)
        assert_allclose(report.scores["score"], right.scores["score"], atol=1e-3)


def test_better_risks_decide_between_models_that_rank_alike():
    X, y, site = patients([600], 1.5)
    models = FORMULA | {
        "mended": FrozenEstimator(
            LogisticRegression().fit(X[:200, :1] * [1, 0], y[:200])
        )
    }
    report = compare(models, X[200:], y[200:], site[200:])
    assert report.answers["Which model should we use?"].startswith('Use "mended"')


def test_noise_is_not_endorsed():
    endorsed = []
    for seed in range(12):
        X, y, site = patients([100] * 4, seed=seed)
        answers = compare(FORMULA, X[:, ::-1], y, site).answers
        endorsed.append("None as yet" not in answers["Which model should we use?"])
    assert sum(endorsed) <= 1
