import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.dummy import DummyRegressor
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LinearRegression, LogisticRegression

from skcausalrobust import (
    AnchorRegressor,
    DiversityCurveDisplay,
    diversity_curve,
)
from skcausalrobust.datasets import make_shifted_child


class Recorder(DummyRegressor):
    def fit(self, X, y, groups):
        self.rows_, self.groups_ = X[:, 0], groups
        return super().fit(X, y)


def test_rows_are_fixed_and_drawn_evenly_from_other_environments():
    site = np.repeat(np.arange(5), [3, 60, 70, 80, 200])
    X = np.arange(len(site))[:, None]

    def count_sources(model, X, y):
        counts = np.unique(model.groups_, return_counts=True)[1]
        assert len(set(model.rows_)) == 60
        assert np.ptp(counts) <= 1
        assert site[X[0, 0]] not in model.groups_
        return len(counts)

    curve = diversity_curve(Recorder(), X, X[:, 0], site, scoring=count_sources)
    assert curve.to_numpy().tolist() == [[1] * 5, [2] * 5, [3] * 5]
    assert curve.attrs["trained_on"] == [1, 2, 3, 4]


def test_rises_only_where_environments_differ():
    def gain(shifts):
        data = make_shifted_child(
            300, child_noise=1, child_shift=shifts, random_state=0
        )
        curve = diversity_curve(LinearRegression(), *data, n_environments=[1, 4])
        line = DiversityCurveDisplay(curve).plot().ax_.containers[0].lines[0]
        assert_allclose(line.get_ydata().astype(float), -curve.mean(axis=1))
        return curve.mean(axis=1).diff().iloc[-1]

    assert gain([-6, -3, 0, 3, 6]) > 1
    assert abs(gain([0] * 5)) < 0.02


def test_rare_classes_are_always_drawn(numbers):
    X, _, site = numbers
    y = np.arange(180) % 30 == 0
    curve = diversity_curve(LogisticRegression(), X, y, site, n_samples=6, n_repeats=2)
    assert curve.notna().all(axis=None)


def test_a_method_that_needs_two_environments(numbers):
    with pytest.warns(FitFailedWarning, match="at least 2 environments"):
        curve = diversity_curve(AnchorRegressor(), *numbers, n_repeats=1)
    assert curve.isna().all(axis=1).to_dict() == {1: True, 2: False}
    DiversityCurveDisplay(curve).plot()
    curve = diversity_curve(
        AnchorRegressor(), *numbers, n_environments=[2], n_repeats=1
    )
    assert curve.attrs["n_samples"] == 120


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_environments": [1, 3]}, "needs 4 environments"),
        ({"n_environments": [0.5]}, "positive integers"),
        ({"n_samples": 61}, "between 2 and 60"),
    ],
)
def test_bad_input(numbers, options, message):
    with pytest.raises(ValueError, match=message):
        diversity_curve(LinearRegression(), *numbers, **options)
