"""The drop from a shuffled split is told apart from the cost of a new environment."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, LogisticRegression

from skcausalrobust import compare
from skcausalrobust.datasets import make_hospitals

SITE = np.repeat([-1, 0, 1], 1000)


def one_law():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 2)) + 2 * SITE[:, None] * [1, 0]
    return X, X[:, 0] + rng.logistic(size=3000) > 0, SITE


@pytest.mark.parametrize("scoring", ["roc_auc", "average_precision"])
def test_under_one_law_a_new_site_costs_nothing(scoring):
    report = compare({"pooled": LogisticRegression()}, *one_law(), scoring=scoring)
    assert report.summary.loc["pooled", "drop"] > 0.1
    scores = report.scores.loc["pooled"]
    assert_allclose(scores["seen"], scores["score"], atol=0.01)
    assert "mostly from scoring all rows together" in report.verdict


def test_a_constant_stays_at_chance():
    report = compare(LogisticRegression(), *one_law())
    assert_allclose(report.scores.loc["constant", "seen"], 0.5)


def test_an_offset_is_a_true_cost_of_being_new():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=3000), SITE[:, None] == [-1, 0, 1]]
    y = X[:, 0] + 3 * SITE**2 + rng.normal(size=3000)
    report = compare({"pooled": LinearRegression()}, X, y, SITE)
    assert report.summary.loc["pooled", "seen"] == pytest.approx(-1, abs=0.05)
    assert "all rows together" not in report.verdict


def test_the_same_predictions_differ_by_exactly_nothing():
    model = LogisticRegression(solver="newton-cholesky")
    report = compare(
        {"pooled": model, "twin": model}, *make_hospitals(100, random_state=0)
    )
    bounds = report.scores.loc["twin", ["difference_low", "difference_high"]]
    assert (bounds == 0).all(axis=None)
    assert 'twin: the same score as "pooled" in every environment' in report.verdict
