"""A new family needs no change elsewhere, and a target with none is refused."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import xlogy
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression, Ridge

import skcausalrobust as cr
from skcausalrobust._core.cross_fitting import cross_fit
from skcausalrobust._core.data import Dataset
from skcausalrobust._core.environments import encode_labels
from skcausalrobust._core.families import Family, Gaussian
from skcausalrobust._core.folds import leave_each_out
from skcausalrobust._core.targets import Target, read_target
from skcausalrobust._invariance.by_site import fit_by_site
from skcausalrobust._invariance.sites import Sites

RECORD = [("event", "?"), ("time", "f8")]


class Censored(Family):
    """The event is Poisson, and its mean the cumulative hazard at the row's time."""

    name, method = "censored times", "predict_cumulative_hazard"
    grid = np.linspace(0, 2, 201)

    def response(self, y):
        return 1.0 * y["event"][:, None]

    def predict(self, model, respond):
        return respond(self.method)

    def expected(self, prediction, y=None):
        at = np.searchsorted(self.grid, y["time"])
        return np.take_along_axis(prediction, at[:, None], axis=1)

    def mean(self, scores):
        return np.exp(scores)

    def link(self, mean, edge=1e-12):
        return np.log(mean.clip(edge))

    def loss(self, response, scores):
        return (np.exp(scores) - xlogy(response, np.exp(scores)) - response)[:, 0]

    def curvature(self, mean):
        return mean

    def linear_model(self, penalty, n_columns):
        return ConstantHazard()


class ConstantHazard(BaseEstimator):
    def fit(self, X, y):
        self.rate_ = y["event"].sum() / y["time"].sum()
        return self

    def predict_cumulative_hazard(self, X):
        return np.tile(self.rate_ * Censored.grid, (len(X), 1))


def censored(rates, n=6000):
    rng, site = np.random.default_rng(0), np.arange(n) % len(rates)
    times = rng.exponential(1 / np.array(rates)[site])
    ends = rng.uniform(0, np.linspace(0.7, 2, len(rates))[site])
    y = np.empty(n, RECORD)
    y["event"], y["time"] = times < ends, np.minimum(times, ends)
    return rng.normal(size=(n, 2)), y, site


@pytest.mark.parametrize("rates", [[1, 1, 1], [0.5, 1, 2]], ids=str)
def test_a_loss_may_need_the_models_own_baseline(rates):
    X, y, site = censored(rates)
    target = Target.of(y, Censored())
    data = Dataset.of(X, y, target, encode_labels(site))
    splits = leave_each_out(np.arange(len(y)) % 2)
    scores = target.scores(cross_fit(ConstantHazard(), data, splits)[1])
    (frailty,) = fit_by_site(
        target.family, target.response, [1.0], Sites.of(data), offset=scores
    )
    found = frailty.estimates[:, 0]
    np.testing.assert_allclose(found - found.mean(), np.log(rates), atol=0.1)
    # Sites that differ only in their censoring are alike.
    assert (frailty.pvalue[0] < 0.01) == (len(set(rates)) > 1)


def test_a_feature_refuses_by_name_a_family_that_it_has_no_code_for():
    with pytest.raises(ValueError, match="ICPSelector does not take censored times"):
        Censored().choose({Gaussian: None}, "ICPSelector")


USES = {
    "RobustClassifier": cr.RobustClassifier().fit,
    "RobustRegressor": cr.RobustRegressor().fit,
    "AdaptiveClassifier": cr.AdaptiveClassifier(LogisticRegression()).fit,
    "ICPSelector": cr.ICPSelector().fit,
    "IRMClassifier": cr.IRMClassifier().fit,
    "IRMRegressor": cr.IRMRegressor().fit,
    "AnchorRegressor": cr.AnchorRegressor().fit,
    "InvariantSubspace": cr.InvariantSubspace().fit,
    "sampler": cr.InvariantExactMatchingSampler().fit_resample,
    "matching": cr.InvariantMatchingRegressor(Ridge()).fit,
    "gait": lambda X, *rest: cr.GaitClassifier().fit(np.ones((60, 3, 200)), *rest),
    "describe_shifts": cr.describe_shifts,
    "find_shortcuts": lambda *data: cr.find_shortcuts(None, *data),
    "compare": lambda *data: cr.compare(LogisticRegression(), *data),
    "invariance_test": lambda X, y, site: cr.invariance_test(y, X[:, 0], site),
}


def as_r_prints(y):
    return [f"{100 * time:.0f}{' ' if event else '+'}" for event, time in y]


@pytest.mark.parametrize("use", ["RobustClassifier", "ICPSelector", "compare"])
def test_censored_times_as_text_are_refused_by_name(use):
    X, y, site = censored([1, 1, 1], 600)
    with pytest.raises(ValueError, match="Censored"):
        USES[use](X, as_r_prints(y), site)


@pytest.mark.parametrize("labels", [["0", "1+", "2+"], [*map(str, range(30)), "30+"]])
def test_grades_and_capped_counts_are_classes(labels):
    assert len(read_target(labels * 3).family.classes) == len(labels)


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("form", [np.asarray, lambda y: pd.Series(y.tolist())])
def test_censored_outcomes_are_refused_by_name(use, form):
    X, y, site = censored([1, 1, 1], 60)
    with pytest.raises(ValueError, match="Censored"):
        USES[use](X, form(y), site)


def test_durations_are_not_fitted_as_classes():
    X, y, site = censored([1, 1, 1], 60)
    with pytest.raises(ValueError, match="durations, which are no classes"):
        cr.RobustClassifier().fit(X, pd.to_timedelta(y["time"], "D"), site)
