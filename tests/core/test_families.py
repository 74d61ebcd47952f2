"""A target that a feature has no code for is refused by name."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

import skcausalrobust as cr
from skcausalrobust._core.targets import read_target


def censored(n):
    rng = np.random.default_rng(0)
    times, ends = rng.exponential(size=(2, n))
    y = np.rec.fromarrays([times < ends, np.minimum(times, ends)], names="event,time")
    return rng.normal(size=(n, 2)), y, np.arange(n) % 3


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


TAKE_CENSORED = "ICPSelector", "describe_shifts", "find_shortcuts"


def as_r_prints(y):
    return [f"{100 * time:.0f}{' ' if event else '+'}" for event, time in y]


@pytest.mark.parametrize("use", ["RobustClassifier", "ICPSelector", "compare"])
def test_censored_times_as_text_are_refused_by_name(use):
    X, y, site = censored(600)
    with pytest.raises(ValueError, match="Censored"):
        USES[use](X, as_r_prints(y), site)


@pytest.mark.parametrize("labels", [["0", "1+", "2+"], [*map(str, range(30)), "30+"]])
def test_grades_and_capped_counts_are_classes(labels):
    assert len(read_target(labels * 3).family.classes) == len(labels)


@pytest.mark.parametrize("use", [use for use in USES if use not in TAKE_CENSORED])
@pytest.mark.parametrize("form", [np.asarray, lambda y: pd.Series(y.tolist())])
def test_censored_outcomes_are_refused_by_name(use, form):
    X, y, site = censored(60)
    with pytest.raises(ValueError, match="Censored"):
        USES[use](X, form(y), site)


def test_durations_are_not_fitted_as_classes():
    X, y, site = censored(60)
    with pytest.raises(ValueError, match="durations, which are no classes"):
        cr.RobustClassifier().fit(X, pd.to_timedelta(y["time"], "D"), site)
