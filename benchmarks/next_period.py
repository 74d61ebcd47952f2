"""The next period: the default model, its intervals, and adapting as labels come.

Usage: python benchmarks/next_period.py {models,coverage,rolling} --data FOLDER
"""

import itertools
import time
import warnings

import numpy as np
import pandas as pd
from harness import (
    chosen_tasks,
    make_parser,
    measure_all,
    print_ratios,
    row_losses,
    summarise,
)
from real_defaults import encoded, linear
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)

import skcausalrobust as cr

ROUNDS = [10, 25, 50, 100, 200, 400]


def robust(task, **settings):
    kind = cr.RobustClassifier if task.is_classes else cr.RobustRegressor
    return kind(random_state=0, **settings)


def fitted(model, train):
    return model.fit(train.X, train.y, groups=train.groups)


def losses_in_period(model, test):
    """Tell a model that takes periods which one it is, since they may have gaps."""
    from skcausalrobust._core.routing import for_scorer

    return row_losses(for_scorer(model, {"groups": test.groups}), test)


def default(**settings):
    def method(task, train, test):
        return {"loss": losses_in_period(fitted(robust(task, **settings), train), test)}

    return method


def lightgbm(task, train, test):
    """Choose the window, the trees and the rounds on the last three periods."""
    import lightgbm as lgb

    encoder, periods = task.encoder(), np.sort(task.groups.unique())
    codes, new = (np.searchsorted(periods, part.groups) for part in (train, test))
    X = np.column_stack([encoder.fit_transform(train.X), codes])
    X_new = np.column_stack([encoder.transform(test.X), new])
    y, y_new, fixed = train.y.to_numpy(), test.y.to_numpy(), {"objective": "l2"}
    if task.is_classes:
        classes = np.unique(task.y)
        y, y_new = np.searchsorted(classes, y), np.searchsorted(classes, y_new)
        fixed = {"objective": "multiclass", "num_class": len(classes)}
    fixed |= {"learning_rate": 0.05, "verbose": -1, "num_threads": 1, "max_bin": 63}

    def losses(period, X_test, y_test, window, leaves, min_rows):
        rows = (codes < period) & (codes >= period - window)
        settings = fixed | {"num_leaves": leaves, "min_data_in_leaf": min_rows}
        model = lgb.train(settings, lgb.Dataset(X[rows], y[rows]), ROUNDS[-1])
        found = np.array([model.predict(X_test, num_iteration=r) for r in ROUNDS])
        if task.is_classes:
            return -np.log(found[:, np.arange(len(y_test)), y_test].clip(1e-6))
        return (found - y_test) ** 2

    tried, last = {}, range(max(new[0] - 3, 1), new[0])
    for setting in itertools.product([100, 6, 2], [4, 16], [20, 5]):
        each = [losses(k, X[codes == k], y[codes == k], *setting).mean(1) for k in last]
        tried |= {(setting, at): loss for at, loss in enumerate(np.mean(each, axis=0))}
    setting, at = min(tried, key=tried.get)
    return {"loss": losses(new[0], X_new, y_new, *setting)[at]}


def models(args):
    forward = default(forward=True)
    methods = {"forward=False": default(forward=False)}
    methods |= {"LightGBM": lightgbm, "forward=True": forward}
    print_ratios(methods, dict.fromkeys(list(methods)[1:], "forward=False"), args)
    args.methods, args.refit = None, None
    print_ratios(methods, {"forward=True": "LightGBM"}, args)


def base_model(task, name):
    boosting = HistGradientBoostingRegressor
    if task.is_classes:
        boosting = HistGradientBoostingClassifier
    if name == "default":
        return robust(task, forward=True)
    return encoded(task, linear(task) if name == "linear" else boosting(random_state=0))


def adaptive(task, base, forward=True):
    kind = cr.AdaptiveClassifier if task.is_classes else cr.AdaptiveRegressor
    return kind(base_model(task, base), forward=forward, random_state=0)


def covered(model, test):
    y = test.y.to_numpy()
    if test.is_classes:
        sets = model.predict_set(test.X, groups=test.groups)
        return (sets & (y[:, None] == model.classes_)).any(axis=1)
    low, high = model.predict_interval(test.X, groups=test.groups).T
    return (low <= y) & (y <= high)


def coverage(args):
    def method_for(base, forward):
        def method(task, train, test):
            return {"held": covered(fitted(adaptive(task, base, forward), train), test)}

        return method

    methods = {base: method_for(base, True) for base in ("default", "linear")}
    methods["linear, forward=False"] = method_for("linear", False)
    methods = {f"coverage of {name}": methods[name] for name in args.methods or methods}
    held = measure_all(chosen_tasks(args)["forward"], methods, args)["held"]
    print(pd.concat([held, held.agg(["mean", "min"])]).to_markdown(floatfmt=".3f"))


def rolled(task, base):
    """Train on the first half, and meet the periods of the second one by one."""
    codes = pd.factorize(task.groups, sort=True)[0]
    start = (codes.max() + 1) // 2
    model = fitted(adaptive(task, base), task.take(np.flatnonzero(codes < start)))
    figures = []
    for period in range(start, codes.max() + 1):
        test = task.take(np.flatnonzero(codes == period))
        frozen, own = (
            losses_in_period(m, test).mean() for m in (model.estimator_, model)
        )
        held, clock = covered(model, test).mean(), time.perf_counter()
        model = model.adapt(test.X, test.y, groups=test.groups)
        assert len(model.moves_)  # the forecast is made at first use, and must count
        figures.append([frozen, own, held, time.perf_counter() - clock])
    frozen, own, held, seconds = np.mean(figures, axis=0)
    # A retraining in the middle of the second half takes about the average time.
    middle = task.take(np.flatnonzero(codes <= (start + codes.max()) // 2))
    again, clock = base_model(task, base), time.perf_counter()
    fitted(again, middle) if base == "default" else again.fit(middle.X, middle.y)
    share = seconds / (time.perf_counter() - clock)
    return {"loss": own / frozen, "time": share, "held": held, "ms": 1000 * seconds}


def rolling(args):
    tasks = chosen_tasks(args)["forward"]
    for base in args.methods or ["linear", "boosting", "default"]:
        with warnings.catch_warnings(action="ignore"):
            table = pd.DataFrame({task.name: rolled(task, base) for task in tasks}).T
        print(f"\n{base}\n\n{table.to_markdown(floatfmt='.3f')}\n")
        print(summarise(table[["loss", "time"]]).to_markdown(disable_numparse=True))
        print(f"Coverage: {table['held'].mean():.3f}, least {table['held'].min():.3f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (models, coverage, rolling)}
    parser = make_parser(__doc__)
    parser.add_argument("part", choices=parts)
    parser.set_defaults(forward=True)
    arguments = parser.parse_args()
    parts[arguments.part](arguments)
