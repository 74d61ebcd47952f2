"""The report, when the environments are periods."""

import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import TimeSeriesSplit

from skcausalrobust import (
    AdaptiveRegressor,
    LeaveDatasetsOut,
    adaptation_curve,
    compare,
    find_shortcuts,
)

AGE = np.repeat(np.arange(13), 40)
MONTHS = pd.period_range("2023-01", periods=13, freq="M").strftime("%b %Y")
X = np.random.default_rng(0).normal(size=(520, 2))
Y = AGE + X[:, 0] + np.random.default_rng(1).normal(size=520)


@pytest.fixture(scope="module")
def report():
    return compare({"pooled": LinearRegression()}, X, Y, MONTHS[AGE])


def rmse(last_trained, tested):
    model = LinearRegression().fit(X[last_trained >= AGE], Y[last_trained >= AGE])
    return np.sqrt(np.mean((model.predict(X) - Y)[tested == AGE] ** 2))


def test_the_first_folds_are_shown_but_do_not_count():
    # One period cannot tell the slopes of this many columns.
    wide = np.random.default_rng(2).normal(size=(520, 38))
    estimators = {
        "pooled": LinearRegression(),
        "other": LinearRegression(positive=True),
    }
    report = compare(estimators, wide, Y - AGE, MONTHS[AGE], shifts=False)
    scores, row = report.scores.loc["pooled", "score"], report.summary.loc["pooled"]
    assert scores.index.tolist() == MONTHS[1:].tolist()
    assert row["mean"] == pytest.approx(scores.iloc[3:].mean())
    assert row["worst"] == scores.iloc[3:].min()
    assert scores.iloc[0] < 2 * row["next_low"]
    assert report.differences.loc["other", ["n_better", "n_worse"]].sum() == 9
    assert any("Feb 2023, Mar 2023 and Apr 2023 had too" in n for n in report.notes)


def test_staleness_scores_the_same_periods_at_every_age(report):
    expected = [
        np.mean([rmse(t - age, t) for t in range(8, 13)]) for age in range(1, 6)
    ]
    np.testing.assert_allclose(-report.staleness["pooled"], expected)
    assert "if trained 5 periods before" in report.verdict
    squared = report.rescore("neg_mean_squared_error").staleness["pooled"]
    assert (-squared > np.square(expected)).all()


def test_a_month_is_called_a_period(report):
    page = re.sub(r"<img.*?>", "", report.to_html())
    for text in repr(report), page:
        assert "next period" in text
        assert not re.search(r"\bsites?\b", text)


def test_plots_keep_the_periods_in_order(report):
    ax = report.plot(Figure().add_subplot()).ax_
    assert ax.get_xticklabels()[-1].get_text() == "Jan 2024"
    np.testing.assert_allclose(ax.lines[0].get_ydata()[-1], rmse(11, 12))
    ax = report.plot(Figure().add_subplot(), kind="staleness").ax_
    np.testing.assert_allclose(ax.lines[0].get_ydata(), -report.staleness["pooled"])

    y = Y - AGE
    echo = y * np.where(AGE % 2, 1, -1) + X[:, 1]
    audit = find_shortcuts(None, np.column_stack([X[:, 0], echo]), y, MONTHS[AGE])
    ticks = audit.plot(Figure().add_subplot()).ax_.get_yticklabels()
    assert [tick.get_text() for tick in ticks[:13]] == MONTHS.tolist()


def test_sites_have_no_plots_of_time():
    report = compare(LinearRegression(), X, Y, AGE % 3, shifts=False)
    assert report.staleness.empty
    for kind in "time", "staleness":
        with pytest.raises(ValueError, match="periods"):
            report.plot(Figure().add_subplot(), kind=kind)


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
@pytest.mark.parametrize(
    ("groups", "cv", "expected"),
    [
        (MONTHS[AGE // 3], None, True),
        (MONTHS[AGE // 3], LeaveDatasetsOut(), False),
        (AGE // 3, None, False),
        (AGE, TimeSeriesSplit(3), True),
        (AGE // 3, LeaveDatasetsOut(forward=True), True),
        (np.array(list("abcde"))[AGE // 3], LeaveDatasetsOut(forward=True), True),
        (pd.Categorical.from_codes(AGE // 3, list("edcba"), ordered=True), None, True),
    ],
)
def test_the_model_goes_forward_exactly_if_the_splits_do(groups, cv, expected):
    model = AdaptiveRegressor(LinearRegression())
    options = {"cv": cv, "shifts": False, "n_splits": 2}
    report = compare(model, X, Y, groups, scoring=went_forward, **options)
    assert (report.scores.loc["AdaptiveRegressor", "score"] == expected).all()


def test_a_model_that_goes_forward_is_tested_forward_in_the_order_of_numbers():
    waves = np.char.add("wave ", AGE.astype(str))
    model = AdaptiveRegressor(LinearRegression(), forward=True)
    report = compare(model, X, Y, waves, shifts=False, n_splits=2)
    assert report.environments.index.tolist() == [f"wave {k}" for k in range(2, 13)]
    assert report.summary["mean"].iloc[0] > -1.3


def test_days_that_only_all_the_labels_show_give_the_same_report():
    days = pd.date_range("2024-01-08", periods=13)[AGE]
    model = AdaptiveRegressor(LinearRegression())
    clean, written = (
        compare(model, X, Y, groups, shifts=False, n_splits=2).scores["score"]
        for groups in (days, days.strftime("%d/%m/%Y"))
    )
    np.testing.assert_allclose(written, clean)
    model.fit(X, Y, days.strftime("%d/%m/%Y"))
    np.testing.assert_allclose(
        model.predict(X, "01/02/2024"), model.predict(X, "2024-02-01")
    )


def went_forward(model, X, y):
    return float(getattr(model, "forward_", 0.5))


def test_the_adaptation_curve_holds_periods_out_as_sites():
    by_year, by_site = (
        adaptation_curve(LinearRegression(), X, Y, first + AGE // 4, n_labels=[0, 5])
        for first in (2000, 0)
    )
    np.testing.assert_allclose(by_year, by_site)
