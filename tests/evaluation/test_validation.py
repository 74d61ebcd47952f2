"""compare as an external validation: predictions, calibration, pooling and time."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.special import expit, logit
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import f1_score, make_scorer, mean_absolute_error, roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_predict, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import LinearSVC

import skcausalrobust as cr
from skcausalrobust._invariance.pooling import pool
from skcausalrobust.evaluation._engine.pooling import pool_differences


def compare(*arguments, **options):
    return cr.compare(*arguments, **{"shifts": False, "n_splits": 2} | options)


def risks(offsets=(-1.5, 0, 1), sizes=400, seed=0):
    rng = np.random.default_rng(seed)
    site = np.repeat(np.arange(len(offsets)), sizes)
    X = rng.normal(size=(len(site), 2))
    y = rng.random(len(site)) < expit(1.5 * X[:, 0] + np.array(offsets)[site])
    return X, pd.Series(y.astype(int), name="death"), site


@pytest.fixture(scope="module")
def report():
    return compare({"m": LogisticRegression()}, *risks(), title="Deaths <here>")


def test_the_predictions_are_those_of_cross_validation(report):
    X, y, site = risks()
    cv = cr.LeaveDatasetsOut()
    expected = cross_val_predict(
        LogisticRegression(), X, y, groups=site, cv=cv, method="predict_proba"
    )
    kept = report.predictions.loc["m"]
    assert_allclose(kept["probability"], expected[:, 1])
    assert (kept["environment"] == site).all()
    assert (kept["y_true"] == y).all()


@pytest.mark.parametrize(
    "scoring", ["neg_log_loss", "f1", make_scorer(f1_score, pos_label=0)]
)
def test_rescoring_equals_a_fresh_run(report, scoring):
    again = pickle.loads(pickle.dumps(report)).rescore(scoring)
    fresh = compare({"m": LogisticRegression()}, *risks(), scoring=scoring)
    for name in "summary", "scores":
        assert_frame_equal(
            *(getattr(r, name).drop(columns="fit_time") for r in (again, fresh))
        )
    assert report.scoring == "roc_auc"


def test_several_scores(numbers):
    scoring = {"r2": "r2", "own": lambda model, X, y: model.score(X, y)}
    report = compare({"m": Ridge()}, *numbers, scoring=scoring)
    assert report.scoring == "r2"
    assert_allclose(report.scores["own"], report.scores["score"])
    assert_allclose(report.summary["own"], report.summary["mean"])
    assert_allclose(
        pickle.loads(pickle.dumps(report)).rescore("own").summary["mean"],
        report.summary["mean"],
    )
    with pytest.raises(ValueError, match="needs the fitted models"):
        report.rescore(scoring["own"])


def test_calibration_equals_statsmodels(report):
    for site, rows in report.predictions.loc["m"].groupby("environment"):
        y, p, found = (
            rows["y_true"],
            rows["probability"],
            report.calibration.loc["m", site],
        )
        family = sm.families.Binomial()
        fits = {
            "intercept": sm.GLM(y, np.ones(len(y)), family, offset=logit(p)).fit(),
            "slope": sm.GLM(y, sm.add_constant(logit(p)), family).fit(),
        }
        for name, fit in fits.items():
            expected = [fit.params.iloc[-1], *fit.conf_int().iloc[-1]]
            assert_allclose(
                found[[name, f"{name}_low", f"{name}_high"]], expected, 1e-4
            )
        assert found["observed_expected"] == pytest.approx(y.sum() / p.sum())
        error = np.sqrt((1 - y.mean()) / y.sum())
        assert found["observed_expected_high"] == pytest.approx(
            y.sum() / p.sum() * np.exp(1.959964 * error)
        )


@pytest.mark.parametrize("clustered", [False, True])
def test_bias_and_slope_equal_statsmodels(numbers, clustered):
    person = np.arange(180) // 3
    report = compare({"m": Ridge()}, *numbers, subjects=person if clustered else None)
    rows, found = report.predictions.loc["m"][:60], report.calibration.loc["m", "a"]
    how = (
        {"cov_type": "cluster", "cov_kwds": {"groups": person[:60]}, "use_t": True}
        if clustered
        else {}
    )
    fit = sm.OLS(rows["y_true"], sm.add_constant(rows["y_pred"])).fit(**how)
    expected = [fit.params.iloc[1], *fit.conf_int().iloc[1]]
    assert_allclose(
        found[["slope", "slope_low", "slope_high"]],
        expected,
        5e-3 if clustered else 1e-6,
    )
    assert found["bias"] == pytest.approx((rows["y_true"] - rows["y_pred"]).mean())


def test_net_benefit_by_its_definition(report):
    rows = report.predictions.loc["m"]
    for threshold in 0.1, 0.5:
        treated = rows[rows["probability"] >= threshold]["y_true"]
        gain = treated.sum() - (1 - treated).sum() * threshold / (1 - threshold)
        assert report.net_benefit.loc[threshold, "m"] == pytest.approx(gain / len(rows))


def test_the_verdict_names_miscalibration_only_where_there_is_some(report):
    assert "ranks well, but is miscalibrated" in report.verdict
    assert "AdaptiveClassifier" in report.verdict
    verdicts = [
        compare(LogisticRegression(), *risks([0] * 4, 150, seed)).verdict
        for seed in range(20)
    ]
    assert sum("miscalibrated" in verdict for verdict in verdicts) <= 3


def test_no_probabilities_leave_no_calibration():
    report = compare({"m": LinearSVC()}, *risks())
    assert report.calibration.loc["m"].isna().all(axis=None)
    assert "Calibration" not in report.to_html().split("How to read")[0]
    with pytest.raises(ValueError, match="predict_proba"):
        report.plot(kind="calibration")


@pytest.mark.filterwarnings("ignore::ResourceWarning")  # PyMARE leaves a file open
def test_reml_and_hartung_knapp_equal_the_references():
    from pymare.estimators import VarianceBasedLikelihoodEstimator

    rng = np.random.default_rng(0)
    for k in 3, 6, 30:
        variances = rng.uniform(0.01, 0.3, k)
        values = rng.normal(0, np.sqrt(0.4 + variances))
        ours = pool(values, variances)
        theirs = VarianceBasedLikelihoodEstimator("reml").fit(
            values[:, None], variances[:, None], np.ones((k, 1))
        )
        assert ours.between == pytest.approx(
            np.ravel(theirs.params_["tau2"])[0], abs=1e-3
        )
        weighted = sm.WLS(values, np.ones(k), 1 / (variances + ours.between)).fit()
        assert ours.mean == pytest.approx(weighted.params[0])
        margin = max(np.ptp(weighted.conf_int()) / 2, 1.959964 * ours.error)
        assert ours.margin(0.05) == pytest.approx(margin)


def test_differences_keep_their_level_with_very_unequal_sizes():
    rng, sizes, rejected = (
        np.random.default_rng(0),
        np.array([2000, 500, 100, 20, 6]),
        [],
    )
    for _ in range(400):
        noise = rng.normal(size=(5, 200)) / np.sqrt(sizes)[:, None]
        estimate, p_value = pool_differences(
            noise[:, 0] + rng.normal(0, 0.03, 5), noise, sizes, 0.05
        )
        assert (p_value < 0.05) == (not estimate.low <= 0 <= estimate.high)
        rejected.append(p_value < 0.05)
    assert np.mean(rejected) < 0.09


def test_a_tiny_site_sets_neither_the_headline_nor_the_range():
    X, y, site = risks([0] * 5, [500, 500, 500, 500, 6])
    y[-6:], X[-6:, 0] = [1, 1, 1, 0, 0, 0], [-1, -1, -1, 1, 1, 1]
    report = compare({"m": LogisticRegression()}, X, y, site)
    row = report.summary.loc["m"]
    assert report.scores.loc[("m", 4), "score"] == 0
    assert min(row[["mean", "worst", "pooled"]]) > 0.75
    assert "0.000" not in report.verdict
    assert "environment 4 is mostly chance" in " ".join(report.notes)


def test_weights_count_in_fits_and_scores(numbers):
    X, y, site = numbers
    weights = np.random.default_rng(0).random(180) ** 3
    models = {"m": Ridge(), "k": KNeighborsRegressor()}
    report = compare(
        models,
        X,
        y,
        site,
        sample_weight=weights,
        scoring=["neg_mean_absolute_error", "explained_variance"],
    )
    predicted = Ridge().fit(X[60:], y[60:], weights[60:]).predict(X[:60])
    expected = mean_absolute_error(y[:60], predicted, sample_weight=weights[:60])
    assert report.scores.loc[("m", "a"), "score"] == pytest.approx(-expected)
    assert "not in the fit of k" in " ".join(report.notes)
    with pytest.raises(ValueError, match="does not take it"):
        compare(Ridge(), X, y, site, sample_weight=weights, scoring=lambda m, X, y: 0)


def test_any_splits_are_scored_by_environment():
    X, y, site = risks([0] * 6, 100)
    cv, model = GroupKFold(2), LogisticRegression()
    scores = compare({"m": model}, X, y, site, cv=cv).scores.loc["m", "score"]
    decision = cross_val_predict(
        model, X, y, groups=site, cv=cv, method="decision_function"
    )
    assert_allclose(
        scores, [roc_auc_score(y[site == s], decision[site == s]) for s in range(6)]
    )
    pairs = compare({"m": model}, X, y, site, cv=cr.LeaveDatasetsOut(n_test=2))
    assert len(pairs.predictions.loc["m"]) == 5 * len(y)
    once = compare({"m": model}, X, y, site, cv=[(site < 4, site >= 4)])
    assert once.environments.index.tolist() == [4, 5]
    with pytest.raises(ValueError, match="other rows to test on"):
        compare(model, X, y, site, cv=[(site < 5, site >= 4)])


@pytest.mark.parametrize(
    "as_time",
    [
        lambda k: 2010 + k,
        lambda k: (2010 + k).astype(str),
        lambda k: pd.to_datetime(k, unit="D"),
        lambda k: pd.period_range("2020", periods=5, freq="M")[k],
    ],
)
def test_time_runs_forward(as_time):
    rng = np.random.default_rng(0)
    step = rng.permutation(200) % 5
    X = rng.normal(size=(200, 1))
    y, times = X[:, 0] - step**2 + rng.normal(size=200), as_time(step)
    report = compare({"m": LinearRegression()}, X, y, times, scoring="r2")
    cv = cr.LeaveDatasetsOut(forward=True)
    assert_allclose(
        report.scores.loc["m", "score"],
        cross_val_score(LinearRegression(), X, y, groups=times, cv=cv),
    )
    assert "trained only on earlier ones" in " ".join(report.notes)
    assert "in order of time" in str(report)
    assert (
        len(compare(Ridge(), X, y, times, cv=cr.LeaveDatasetsOut()).environments) == 5
    )
    # A method that compares environments starts once it has two.
    later = compare({"m": Ridge(), "anchor": cr.AnchorRegressor()}, X, y, times)
    assert later.problems.empty
    assert len(later.environments) == 3


def test_the_forward_splitter():
    year = np.arange(5)

    def splits(**settings):
        cv = cr.LeaveDatasetsOut(forward=True, **settings)
        found = [(a.tolist(), b.tolist()) for a, b in cv.split(year, groups=year)]
        assert len(found) == cv.get_n_splits(groups=year)
        return found

    assert splits()[::3] == [([0], [1]), ([0, 1, 2, 3], [4])]
    assert splits(n_test=2, n_train=2) == [([0, 1], [2, 3]), ([1, 2], [3, 4])]


def test_the_page_speaks_plainly():
    report = cr.compare({"m": LogisticRegression(C=3)}, *risks(), title="Deaths <here>")
    page = report.to_html()
    for words in (
        "Deaths &lt;here&gt;",
        "LogisticRegression(C=3)",
        "share: death",
        "next site",
    ):
        assert words in page
    top, rest = page.split("<body>")[1].split("</style>")[1].split("The evidence")
    assert all(question in top for question in report.answers)
    assert not re.search("pooled|Classifier|Regression|shuffled", top)
    assert rest.rindex("<h3>") == rest.index("<h3>The models")
    for text in page, str(report):
        assert "y given X" not in text
        assert "share of 1" not in text


def test_displays_from_estimator(numbers):
    matrix = cr.TransferMatrixDisplay.from_estimator(Ridge(), *numbers, scoring="r2")
    assert_frame_equal(
        matrix.matrix, cr.transfer_matrix(Ridge(), *numbers, scoring="r2")
    )
    curve = cr.DiversityCurveDisplay.from_estimator(Ridge(), *numbers, n_repeats=1)
    assert "Training environments" in curve.ax_.get_xlabel()
