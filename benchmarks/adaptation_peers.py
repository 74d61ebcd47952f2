"""What the adaptive estimators are compared with."""

import logging
from copy import deepcopy

import numpy as np
import pandas as pd
from anchorboosting import AnchorBooster
from lightgbm import LGBMClassifier, LGBMRegressor
from mapie.classification import SplitConformalClassifier
from mapie.regression import ConformalizedQuantileRegressor, CrossConformalRegressor
from real_defaults import encoded
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.linear_model import (
    LinearRegression,
    LogisticRegression,
    QuantileRegressor,
)
from sklearn.model_selection import GroupKFold, KFold, train_test_split

logging.disable(logging.INFO)  # MAPIE reports each pair of crossing quantiles

COVERAGE = 0.9
ROUNDS, LEAVES = (25, 50, 100, 200, 400), (4, 16)


class Booster(BaseEstimator):
    """anchorboosting's model, so that its ``refit`` starts from the same base."""

    def fit(self, X, y, groups):
        objective = "binary" if isinstance(self, ClassifierMixin) else "regression"
        if objective == "binary":
            self.classes_, y = np.unique(y, return_inverse=True)
        anchors = pd.factorize(np.asarray(groups))[0]
        self.model_ = AnchorBooster(2.0, objective=objective, max_depth=3, verbosity=-1)
        self.model_.fit(X, np.asarray(y, dtype=float), Z=anchors)
        return self

    def predict(self, X):
        return self.model_.predict(X)


class BoostedRegressor(RegressorMixin, Booster):
    pass


class BoostedClassifier(ClassifierMixin, Booster):
    def predict_proba(self, X):
        chance = self.model_.predict(X)
        return np.column_stack([1 - chance, chance])


def boosted(task):
    return encoded(task, BoostedClassifier() if task.is_classes else BoostedRegressor())


def expectation(model, X, **groups):
    if hasattr(model, "classes_"):
        return model.predict_proba(X, **groups)
    return model.predict(X, **groups)[:, None]


def holds(regions, y):
    if regions.dtype == bool:
        return regions[np.arange(len(y)), y]
    return (regions[:, 0] <= y) & (y <= regions[:, 1])


def losses(expected, y):
    if expected.shape[1] == 1:
        return (y - expected[:, 0]) ** 2
    return -np.log(expected[np.arange(len(y)), y].clip(1e-6))


def refit_intercept(expected, y, labelled):
    if expected.shape[1] == 1:
        return expected + np.mean(y[labelled] - expected[labelled, 0])
    # Half a row of each class keeps the intercept of an absent class finite.
    counts = np.bincount(y[labelled], minlength=expected.shape[1]) + 0.5
    logs = np.log(expected.clip(1e-6))
    for _ in range(50):
        logs += np.log(counts / softmax(logs[labelled], axis=1).sum(axis=0))
    return softmax(logs, axis=1)


def recalibrate(expected, y, labelled):
    """Refit an intercept and a slope, or with a class absent, the intercept alone."""
    if expected.shape[1] == 1:
        return (
            LinearRegression()
            .fit(expected[labelled], y[labelled])
            .predict(expected)[:, None]
        )
    if len(np.unique(y[labelled])) < expected.shape[1]:
        return refit_intercept(expected, y, labelled)
    logs = np.log(expected.clip(1e-6))
    logs = logs[:, 1:] - logs[:, :1]
    model = LogisticRegression(C=100, max_iter=1000).fit(logs[labelled], y[labelled])
    return model.predict_proba(logs)


def retrain(model, train, site, labelled):
    added = site.take(labelled)
    X, y, groups = (
        pd.concat([getattr(train, name), getattr(added, name)])
        for name in ("X", "y", "groups")
    )
    model = clone(model)
    given = {f"{model.steps[-1][0]}__groups": groups}
    model.fit(X, y, **(given if isinstance(model[-1], Booster) else {}))
    return expectation(model, site.X)


def anchor_refit(model, site, y, labelled):
    X, last = model[:-1].transform(site.X), deepcopy(model[-1])  # refit works in place
    last.model_ = last.model_.refit(X[labelled], y[labelled].astype(float))
    return expectation(last, X)


def mapie_sets(model, train, test):
    """Split conformal prediction, calibrated on a random quarter of the rows."""
    X, X_held, y, y_held = train_test_split(
        train.X, train.y, random_state=0, stratify=train.y
    )
    peer = SplitConformalClassifier(clone(model).fit(X, y), COVERAGE)
    return peer.conformalize(X_held, y_held).predict_set(test.X)[1][:, :, 0]


def mapie_cross(model, X, y, X_new, groups=None):
    """CV+, on five shuffled folds or on folds of environments."""
    folds = KFold(5, shuffle=True, random_state=0)
    if groups is not None:
        folds = GroupKFold(min(5, groups.nunique()))
    peer = CrossConformalRegressor(model, COVERAGE, cv=folds)
    return peer.fit_conformalize(X, y, groups).predict_interval(X_new)[1][:, :, 0]


def mapie_quantile(is_linear, X, y, X_new):
    """Conformalised quantile regression, calibrated on a random quarter of the rows."""
    model = QuantileRegressor(alpha=1e-4)
    if not is_linear:
        model = LGBMRegressor(
            objective="quantile", alpha=0.5, num_leaves=8, verbose=-1, n_jobs=1
        )
    X, X_held, y, y_held = train_test_split(X, y, random_state=0)
    peer = ConformalizedQuantileRegressor(model, COVERAGE).fit(X, y)
    ends = peer.conformalize(X_held, y_held).predict_interval(X_new)[1][:, :, 0]
    return np.sort(ends, axis=1)


def lightgbm(is_classes, leaves, rounds=ROUNDS[-1]):
    kind = LGBMClassifier if is_classes else LGBMRegressor
    return kind(
        num_leaves=leaves, n_estimators=rounds, learning_rate=0.05, verbose=-1, n_jobs=1
    )


def pooled_trees(X, y, sites, is_classes, leaves):
    model = lightgbm(is_classes, leaves).fit(X, y).booster_
    return lambda X, sites, rounds: model.predict(X, num_iteration=rounds)


def trees_with_site(X, y, sites, is_classes, leaves):
    model = lightgbm(is_classes, leaves)
    model.fit(np.c_[sites, X], y, categorical_feature=[0])
    return lambda X, sites, rounds: model.booster_.predict(
        np.c_[sites, X], num_iteration=rounds
    )


def gpboost(X, y, sites, is_classes, leaves, rounds=ROUNDS[-1]):
    import gpboost as gpb

    likelihood = "bernoulli_logit" if is_classes else "gaussian"
    effects = gpb.GPModel(group_data=sites, likelihood=likelihood)
    settings = {
        "num_leaves": leaves,
        "learning_rate": 0.05,
        "line_search_step_length": True,  # or the rate depends on the units of y
        "verbose": -1,
        "num_threads": 1,
    }
    model = gpb.train(settings, gpb.Dataset(X, y), rounds, gp_model=effects)
    return lambda X, sites, rounds: model.predict(
        X, group_data_pred=sites, num_iteration=rounds, pred_latent=False
    )["response_mean"]


def as_columns(predicted, is_classes):
    return np.c_[1 - predicted, predicted] if is_classes else predicted[:, None]


def tuned(train_once, X, y, sites, is_classes):
    """Return the leaves and rounds that do best in three shuffled folds."""
    total = dict.fromkeys([(n, rounds) for n in LEAVES for rounds in ROUNDS], 0.0)
    for a, b in KFold(3, shuffle=True, random_state=0).split(X):
        for leaves in LEAVES:
            predict = train_once(X[a], y[a], sites[a], is_classes, leaves)
            for rounds in ROUNDS:
                expected = as_columns(predict(X[b], sites[b], rounds), is_classes)
                total[leaves, rounds] += losses(expected, y[b]).sum()
    return min(total, key=total.get)
