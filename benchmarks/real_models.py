"""The default automatic model against release 0.1's, and against peers.

Run released_robust.py first. Usage:
python benchmarks/real_models.py [--quick] [--data FOLDER] [--methods ...]
"""

import itertools
import time
from unittest import mock

import adaptation_peers as peers
import numpy as np
import pandas as pd
from harness import make_parser, measure, print_ratios, trained
from real_defaults import tuned_linear
from sklearn.model_selection import GroupKFold, KFold

import skcausalrobust as cr
from skcausalrobust.meta._robust.ensemble import Ensemble


def default(task):
    return (cr.RobustClassifier if task.is_classes else cr.RobustRegressor)(
        random_state=0
    )


def on_shuffled_folds(task, train, test):
    def splits(self, data):
        return list(KFold(4, shuffle=True, random_state=0).split(data.X))

    with mock.patch.object(Ensemble, "_splits", splits):
        return trained(default)(task, train, test)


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
    """Try settings on held-out training environments, for the default's time."""

    def method(task, train, test):
        if task.is_classes and task.y.nunique() > 2:
            return None
        seconds = measure(task, "default", trained(default), KEEP)["seconds"]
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
            if time.process_time() - start > seconds:
                break
        setting, rounds = min(tried, key=tried.get)
        predict = train_once(X, y, groups, task.is_classes, *setting)
        return {"loss": loss(y_new, predict(encoder.transform(test.X), rounds))}

    return method


def not_cached(task, train, test):
    return None


METHODS = {
    "0.1 default": not_cached,
    "default": trained(default),
    "shuffled folds": on_shuffled_folds,
    "tuned linear": trained(tuned_linear),
    "LightGBM": tuned_peer(lightgbm, [[8, 3, 31], [20, 5]]),
    "anchorboosting": tuned_peer(anchorboosting, [[1, 2, 8], [3, 2]]),
    "GPBoost": tuned_peer(gpboost, [[6, 3, 20]]),
}

if __name__ == "__main__":
    args = make_parser(__doc__).parse_args()
    KEEP = make_parser("").parse_args(["--cache", str(args.cache)])
    print_ratios(METHODS, dict.fromkeys(METHODS, "0.1 default"), args)
