"""Adapting to a held-out environment from a few labels, and intervals there.

Usage: python benchmarks/real_adaptation.py [--base default linear boosted] [--data ...]

An environment takes part at a number of labels if ten rows are then left to score.
Every method gets the same labelled rows, and is scored on the same other rows.
"""

from collections import defaultdict
from copy import deepcopy
from functools import partial

import numpy as np
import pandas as pd
from anchorboosting import AnchorBooster
from harness import chosen_tasks, make_parser, measure_all, summarise
from mapie.classification import SplitConformalClassifier
from mapie.regression import SplitConformalRegressor
from real_defaults import encoded, linear
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import train_test_split

import skcausalrobust as cr

N_LABELS, PEERS_AT, DRAWS_PER_TASK = (1, 3, 10, 30, 100), 30, 60
COVERAGE = 0.9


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


BASES = {
    "default": lambda task: None,
    "linear": lambda task: encoded(task, linear(task)),
    "boosted": boosted,
}


def expectation(model, X):
    if hasattr(model, "classes_"):
        return model.predict_proba(X)
    return model.predict(X)[:, None]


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


def covered(regions, y):
    """Return whether each interval or set holds y, and its width or size."""
    if regions.dtype == bool:
        return regions[np.arange(len(y)), y], regions.sum(axis=1)
    return (regions[:, 0] <= y) & (y <= regions[:, 1]), np.ptp(regions, axis=1)


def mapie_regions(model, train, test):
    """Split conformal prediction, calibrated on a random quarter of the rows."""
    X, X_held, y, y_held = train_test_split(
        train.X, train.y, random_state=0, stratify=train.y if train.is_classes else None
    )
    model = clone(model).fit(X, y)
    if train.is_classes:
        peer = SplitConformalClassifier(model, COVERAGE).conformalize(X_held, y_held)
        return peer.predict_set(test.X)[1][:, :, 0]
    peer = SplitConformalRegressor(model, COVERAGE).conformalize(X_held, y_held)
    return peer.predict_interval(test.X)[1][:, :, 0]


def at_one_site(base, model, train, site, y, rows, n_draws, rng):
    """Yield the name of a figure and its value by row, NaN for the labelled ones."""
    belief = model._site
    regions = type(belief).sets if train.is_classes else type(belief).intervals
    before = expectation(model, site.X)
    for n in (n for n in N_LABELS if n + 10 <= len(y)):
        for draw in range(n_draws):
            labelled = rng.choice(len(y), n, replace=False)
            # This is adapt, without predicting the same rows again for every draw.
            adapted = belief.updated(rows.take(labelled), n)
            after = adapted.expected(rows)
            predictions = {"none": before, "adapt": after}
            if n == PEERS_AT:
                predictions["intercept"] = refit_intercept(before, y, labelled)
                predictions["recalibrate"] = recalibrate(before, y, labelled)
            figures = {f"{k} {n}": losses(v, y) for k, v in predictions.items()}
            if n == PEERS_AT and draw == 0 and base != "default":
                # These two are slow, so they get one draw, and the others that one too.
                inner = model.estimator_
                if base == "linear":
                    predictions["retrain"] = retrain(inner, train, site, labelled)
                else:
                    predictions["refit"] = anchor_refit(inner, site, y, labelled)
                figures |= {f"{k} once": losses(v, y) for k, v in predictions.items()}
            hits, widths = covered(regions(adapted, after, COVERAGE), y)
            figures |= {f"coverage {n}": hits, f"width {n}": widths}
            figures[f"width before {n}"] = covered(
                regions(belief, before, COVERAGE), y
            )[1]
            for name, values in figures.items():
                yield (
                    name,
                    np.where(np.isin(np.arange(len(y)), labelled), np.nan, values),
                )


def method(base, task, train, test):
    if base == "boosted" and task.is_classes and task.y.nunique() > 2:
        return None
    kind = cr.AdaptiveClassifier if task.is_classes else cr.AdaptiveRegressor
    model = kind(BASES[base](task), random_state=0)
    model.fit(train.X, train.y, groups=train.groups, subjects=train.subjects)
    y = test.y.to_numpy()
    y = np.searchsorted(model.classes_, y) if task.is_classes else y.astype(float)
    figures = defaultdict(lambda: np.full(len(y), np.nan))
    figures["loss"] = losses(expectation(model, test.X), y)
    regions = model.predict_set if task.is_classes else model.predict_interval
    figures["coverage"], figures["width"] = covered(regions(test.X, COVERAGE), y)
    if base == "linear":
        peer = mapie_regions(model.estimator, train, test)
        figures["MAPIE coverage"], figures["MAPIE width"] = covered(peer, y)
    rows, rng = model._rows(test.X, None, test.y.to_numpy()), np.random.default_rng(0)
    n_draws = DRAWS_PER_TASK // task.groups.nunique()
    for members in (
        test.groups.reset_index(drop=True)
        .groupby(test.groups.to_numpy())
        .indices.values()
    ):
        site, draws = test.take(members), defaultdict(list)
        unlabelled = model.adapt(site.X)
        figures["no labels"][members] = losses(
            expectation(unlabelled, site.X), y[members]
        )
        for name, values in at_one_site(
            base, model, train, site, y[members], rows.take(members), n_draws, rng
        ):
            draws[name].append(values)
        for name, values in draws.items():
            figures[name][members] = np.nanmean(values)
    return dict(figures)


def report(results, is_classes):
    ratios = {
        f"{n} labels": results[f"adapt {n}"] / results[f"none {n}"]
        for n in N_LABELS
        if f"none {n}" in results
    }
    ratios = {"no labels": results["no labels"] / results["loss"]} | ratios
    for suffix in PEERS_AT, "once":
        for name in "adapt", "intercept", "recalibrate", "retrain", "refit":
            if f"{name} {suffix}" in results and (name, suffix) != ("adapt", PEERS_AT):
                label = f"{name}, {PEERS_AT} labels" + ", one draw" * (suffix == "once")
                ratios[label] = results[f"{name} {suffix}"] / results[f"none {suffix}"]
    ratios = pd.DataFrame(ratios)
    coverage = results.filter(like="coverage")
    widths = pd.DataFrame(
        {"width 30 / before": results["width 30"] / results["width before 30"]}
    )
    if "MAPIE width" in results:
        widths["width / MAPIE's"] = results["width"] / results["MAPIE width"]
    by_task = pd.concat(
        [ratios.iloc[:, : 1 + len(N_LABELS)], coverage["coverage"], widths], axis=1
    )
    print(by_task.to_markdown(floatfmt=".3f"))
    for kind, tasks in ("Regression", ~is_classes), ("Classes", is_classes):
        if tasks.any():
            table = summarise(pd.concat([ratios, widths], axis=1)[tasks])
            print(f"\n{kind}\n\n{table.to_markdown(disable_numparse=True)}\n")
            table = coverage[tasks].agg(["mean", "min", "max"])
            print(table.to_markdown(floatfmt=".3f"))


if __name__ == "__main__":
    parser = make_parser(__doc__)
    parser.add_argument("--base", choices=BASES, nargs="+", default=["default"])
    args = parser.parse_args()
    for source, tasks in chosen_tasks(args).items():
        for base in args.base if tasks else []:
            name = f"adaptive {base}"
            results = measure_all(tasks, {name: partial(method, base)}, args)
            print(f"\n{source}, {base} model\n")
            report(
                results.droplevel(1, axis=1), np.array([t.is_classes for t in tasks])
            )
