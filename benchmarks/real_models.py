"""The default automatic model against peers, or against itself less one member.

Usage: python benchmarks/real_models.py [--source blind] [--ablate] [--methods ...]
"""

import itertools
import time
from dataclasses import replace
from unittest import mock

import adaptation_peers as peers
import numpy as np
import pandas as pd
from harness import make_parser, print_ratios, row_losses, trained
from real_defaults import tuned_linear
from sklearn.model_selection import GroupKFold, KFold

import skcausalrobust as cr
from skcausalrobust.meta._robust.ensemble import _PRIOR, Ensemble
from skcausalrobust.meta._robust.members import FOR_SITES


def default(task):
    return (cr.RobustClassifier if task.is_classes else cr.RobustRegressor)(
        random_state=0
    )


def on_shuffled_folds(task, train, test):
    def splits(self, data):
        return list(KFold(4, shuffle=True, random_state=0).split(data.X))

    with mock.patch.object(Ensemble, "_splits", splits):
        return trained(default)(task, train, test)


def without(member):
    kept = {name: each for name, each in FOR_SITES.items() if name != member}
    prior = {name: weight for name, weight in _PRIOR.items() if name != member}

    def members(self):  # the trials that price columns name their own
        return FOR_SITES if self.weights else kept

    def method(task, train, test):
        with (
            mock.patch.object(Ensemble, "_members", members),
            mock.patch.dict(_PRIOR, prior, clear=True),
        ):
            return trained(default)(task, train, test)

    return method


def as_categories(X):
    """Return a table as CatBoost takes it, and the names of its columns of text."""
    X = pd.DataFrame(X)
    text = list(X.select_dtypes(exclude="number"))
    return X.astype(dict.fromkeys(text, object)).fillna(dict.fromkeys(text, "")), text


def catboost(X, y, is_classes):
    from catboost import CatBoostClassifier, CatBoostRegressor

    kind = CatBoostClassifier if is_classes else CatBoostRegressor
    X, text = as_categories(X)
    return kind(thread_count=1, verbose=0, allow_writing_files=False).fit(X, y, text)


def default_catboost(task, train, test):
    model = catboost(train.X, train.y, task.is_classes)
    return {"loss": row_losses(model, replace(test, X=as_categories(test.X)[0]))}


# A tuned peer starts on no further setting after this time, six of the default's fits.
SECONDS = 2.0
# Each peer trains once for a setting, and predicts at these numbers of rounds.
ROUNDS = [10, 25, 50, 100, 200, 400]


def lightgbm(X, y, groups, is_classes, leaves, min_rows):
    import lightgbm as lgb

    settings = {"num_leaves": leaves, "min_data_in_leaf": min_rows, "verbose": -1}
    settings |= {
        "objective": "binary" if is_classes else "regression",
        "num_threads": 1,
    }
    model = lgb.train(settings | {"learning_rate": 0.05}, lgb.Dataset(X, y), ROUNDS[-1])
    return lambda X, rounds: model.predict(X, num_iteration=rounds)


def anchorboosting(X, y, groups, is_classes, gamma, depth):
    from anchorboosting import AnchorBooster
    from scipy.special import ndtr

    model = AnchorBooster(
        gamma=gamma,
        num_boost_round=ROUNDS[-1],
        objective="binary" if is_classes else "regression",
        learning_rate=0.05,
        max_depth=depth,
        num_threads=1,
        verbose=-1,
    ).fit(X, y, Z=groups)

    def predict(X, rounds):
        scores = model.booster_.predict(X, num_iteration=rounds, raw_score=True)
        return (
            ndtr(scores + model.init_score_)
            if is_classes
            else scores + model.init_score_
        )

    return predict


def gpboost(X, y, groups, is_classes, leaves):
    predict = peers.gpboost(X, y, groups, is_classes, leaves, ROUNDS[-1])
    return lambda X, rounds: predict(X, np.full(len(X), -1), rounds)


def tuned_peer(train_once, grid):
    """Try settings on held-out training environments, until the time is up."""

    def method(task, train, test):
        if task.is_classes and task.y.nunique() > 2:
            return None
        encoder = task.encoder()
        X, groups = encoder.fit_transform(train.X), pd.factorize(train.groups)[0]
        y, y_new = (
            1.0 * (p.y == task.y.max()) if task.is_classes else p.y
            for p in (train, test)
        )
        y, y_new = y.to_numpy(float), y_new.to_numpy(float)

        def loss(y, predicted):
            if not task.is_classes:
                return (y - predicted) ** 2
            return -np.log(np.where(y, predicted, 1 - predicted).clip(1e-6))

        start, tried = time.process_time(), {}
        for setting in itertools.product(*grid):
            losses = np.zeros((len(y), len(ROUNDS)))
            for a, b in GroupKFold(min(3, groups.max() + 1)).split(X, y, groups):
                predict = train_once(
                    X[a], y[a], pd.factorize(groups[a])[0], task.is_classes, *setting
                )
                losses[b] = np.transpose([loss(y[b], predict(X[b], r)) for r in ROUNDS])
            means = pd.DataFrame(losses).groupby(groups).mean().mean()
            tried |= {(setting, r): mean for r, mean in zip(ROUNDS, means, strict=True)}
            if time.process_time() - start > SECONDS:
                break
        setting, rounds = min(tried, key=tried.get)
        predict = train_once(X, y, groups, task.is_classes, *setting)
        return {"loss": loss(y_new, predict(encoder.transform(test.X), rounds))}

    return method


METHODS = {
    "default": trained(default),
    "shuffled folds": on_shuffled_folds,
    "tuned linear": trained(tuned_linear),
    "CatBoost": default_catboost,
    "LightGBM": tuned_peer(lightgbm, [[8, 3, 31], [20, 5]]),
    "anchorboosting": tuned_peer(anchorboosting, [[1, 2, 8], [3, 2]]),
    "GPBoost": tuned_peer(gpboost, [[6, 3, 20]]),
}

if __name__ == "__main__":
    parser = make_parser(__doc__)
    parser.add_argument("--ablate", action="store_true", help="leave out each member")
    args, methods = parser.parse_args(), METHODS
    if args.ablate:
        methods = {f"without {name}": without(name) for name in list(FOR_SITES)[1:]}
    others = [name for name in methods if name != "default"]
    print_ratios(METHODS | methods, dict.fromkeys(others, "default"), args)
