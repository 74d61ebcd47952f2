"""Shortcuts planted in the real tasks, the same tasks unplanted, and a real shortcut.

Usage:
python benchmarks/real_shortcuts.py {planted,unplanted,sweep,chamber} [--data FOLDER]
"""

import warnings
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd
from harness import (
    CLEAR,
    chosen_tasks,
    fit,
    make_parser,
    measure_all,
    print_ratios,
    row_losses,
    trained,
)
from joblib import Parallel, delayed
from planting import KINDS, plant
from real_defaults import boosting, encoded, linear
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression

import skcausalrobust as cr

MODELS = {"linear": linear, "boosting": boosting}


def pooled(task, model):
    return encoded(task, MODELS[model](task))


def robust(task, model):
    kind = cr.RobustClassifier if task.is_classes else cr.RobustRegressor
    if list(task.X) == ["text"]:  # a column of prose is audited by what is made of it
        return encoded(task, kind(MODELS[model](task), random_state=0))
    return kind(pooled(task, model), random_state=0)


def labelled(task):
    y = task.y.astype("category" if task.is_classes else float)
    return cr.with_environments(y, task.groups)


def with_shortcut(kind, model, task, train, test):
    train, test = plant(kind, train, test)
    fitted = fit(robust(task, model), train)
    hidden = fitted.report_["chosen"].idxmax()
    named = cr.find_shortcuts(None, train.X, labelled(train)).shortcuts
    others = [name for name in fitted.ignored_features_ if "planted" not in name]
    return {
        "loss": row_losses(fitted, test),
        "pooled": row_losses(fit(pooled(task, model), train), test),
        "named": all(name in named for name in train.X.filter(like="planted")),
        "dropped": all(name in hidden for name in train.X.filter(like="planted")),
        "others": bool(others),
    }


def planted(args):
    cases = [("slope", "boosting")] + [(kind, "linear") for kind in KINDS]
    cases = [case for case in cases if not args.methods or case[0] in args.methods]
    tasks, rows = chosen_tasks(args)["rdatasets"], {}
    is_classes = np.array([task.is_classes for task in tasks])
    for kind, model in cases:
        name = f"planted {kind}, {model}"
        methods = {name: partial(with_shortcut, kind, model)}
        found = measure_all(tasks, methods, args).xs(name, axis=1, level=1)
        clean = measure_all(tasks, {model: trained(partial(pooled, model=model))}, args)
        ratios = np.log(found[["pooled", "loss"]].div(clean["loss", model], axis=0))
        for label, own in ("classes", is_classes), ("regression", ~is_classes):
            before, after = ratios[own].mean()
            dropped = found["dropped"][own] > 0.5
            rows[kind, model, label] = {
                "named in": f"{(found['named'][own] > 0.5).sum()} of {own.sum()}",
                "dropped in": f"{dropped.sum()} of {own.sum()}",
                "with another column": (found["others"][own] > 0.5).sum(),
                "pooled": f"{np.exp(before):.2f}",
                "robust": f"{np.exp(after):.2f}",
                "gap closed": f"{1 - after / before:.0%}"
                if before > CLEAR
                else "no gap",
                "missed": ", ".join(dropped.index[~dropped]),
            }
    print(
        pd.DataFrame(rows)
        .T.reset_index(names=["planted", "model", "target"])
        .to_markdown(index=False, disable_numparse=True)
    )


def unplanted(args):
    methods = {name: trained(partial(pooled, model=name)) for name in MODELS}
    methods |= {
        f"robust {name}": trained(partial(robust, model=name)) for name in MODELS
    }
    print_ratios(methods, {f"robust {name}": name for name in MODELS}, args)


def by_split(model, task, train, test):
    """Return the loss with Robust* over that without, in one set of held-out sites."""
    fitted = fit(robust(task, model), train)
    if fitted.choice_ == "pooled":
        return fitted.choice_, 1.0  # it is the same model
    losses = (
        pd.Series(row_losses(each, test)).groupby(test.groups.to_numpy()).mean().mean()
        for each in (fitted, fit(pooled(task, model), train))
    )
    return fitted.choice_, next(losses) / next(losses)


def swept(model, task):
    with warnings.catch_warnings(action="ignore"):
        parts = [(task.take(a), task.take(b)) for a, b in task.splits()]
        usable = [(a, b) for a, b in parts if a.groups.nunique() > 1]
        return [(task.name, *by_split(model, task, *part)) for part in usable]


def sweep(args):
    """Take each numeric column as the target in turn. Every split counts as a fit."""
    for source, tables in chosen_tasks(args).items():
        tasks = [task for table in tables for task in table.sweep()]
        for model in args.methods or MODELS:
            found = Parallel(-1)(delayed(swept)(model, task) for task in tasks)
            fits = pd.DataFrame(chain(*found), columns=["task", "choice", "ratio"])
            ratios, worst = fits["ratio"], fits.loc[fits["ratio"].idxmax()]
            print(
                f"{source}, {model}: {len(fits)} fits of {len(tasks)} targets, "
                f"{fits['choice'].value_counts().to_dict()}. "
                f"Over 5% worse: {(ratios > 1.05).sum()}; "
                f"over 5% better: {(ratios < 0.95).sum()}; "
                f"worst {worst['ratio']:.2f} ({worst['task']}); "
                f"geometric mean {np.exp(np.log(ratios).mean()):.4f}."
            )


def chamber(args):
    """Train on the reference and the weak interventions; test on the strong ones."""
    table = pd.read_csv(args.data / "shifted/chamber_ir3.csv.gz")
    causes = ["red", "green", "blue", "pol_1", "pol_2"]
    features = [*causes, "vis_1", "vis_2", "vis_3", "ir_1", "ir_2", "current"]
    is_test = table["experiment"].str.contains("strong")
    train, test = table[~is_test], table[is_test]
    y = cr.with_environments(train["ir_3"], train["experiment"])
    line, trees = LinearRegression(), HistGradientBoostingRegressor(random_state=0)
    stable = (
        cr.ICPSelector(select="stable").fit(train[features], y).get_feature_names_out()
    )
    for name, model, columns in [
        ("Least squares", line, features),
        ("Least squares on the true causes", line, causes),
        ("Least squares on the stable set", line, stable),
        ("RobustRegressor(LinearRegression())", cr.RobustRegressor(line), features),
        ("Boosting", trees, features),
        ("Boosting on the true causes", trees, causes),
        ("RobustRegressor()", cr.RobustRegressor(random_state=0), features),
    ]:
        errors = (
            model.fit(train[columns], y).predict(test[columns]) - test["ir_3"]
        ) ** 2
        worst = errors.groupby(test["experiment"]).mean().max() / y.var()
        print(f"| {name} | {worst:.3f} |")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (planted, unplanted, sweep, chamber)}
    parser = make_parser(__doc__)
    parser.add_argument("part", choices=parts)
    args = parser.parse_args()
    parts[args.part](args)
