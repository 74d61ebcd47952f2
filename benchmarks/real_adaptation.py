"""Adapting to a held-out environment from a few labels, and intervals there.

Usage: python benchmarks/real_adaptation.py [--base default linear boosted] [--data ...]

An environment takes part at a number of labels if ten rows are then left to score.
Every method gets the same labelled rows, and is scored on the same other rows.
With --one-site, the model is trained on a single environment of each split.
"""

from collections import defaultdict
from functools import partial

import adaptation_peers as peers
import numpy as np
import pandas as pd
from adaptation_peers import COVERAGE, expectation, holds, losses
from harness import chosen_tasks, make_parser, measure_all, summarise
from real_defaults import encoded, linear

import skcausalrobust as cr
from skcausalrobust.meta._adaptive.deployment import Batch, regions_of

DRAWS_PER_TASK, PEERS_AT = {1: 60, 3: 60, 10: 100, 30: 200, 100: 60}, 30
REGIONS_AT = 10, 30

BASES = {
    "default": lambda task: None,
    "linear": lambda task: encoded(task, linear(task)),
    "boosted": peers.boosted,
}


def labels(task, part):
    if task.is_classes:
        return np.searchsorted(np.unique(task.y), part.y)
    return part.y.to_numpy(float)


def adapter(model, X, y):
    """Return ``adapt`` and the two predictions, which ask the model only once."""
    deployment, same = model._deployment, np.ones(len(y))
    general = deployment.fleet.general
    seen = deployment.look(general, Batch(X))

    def adapt(labelled):
        own = seen.take(labelled), y[labelled], None, len(labelled)
        site = deployment.taught(general, *own).site
        return site.corrected(*seen), lambda: regions_of(
            [site], [seen], [same], COVERAGE
        )[0]

    return adapt


def judged(regions, expected, y):
    """Return figures by row. Those for a fifth, or a class, are NaN outside it."""
    is_held = holds(regions, y)
    fifths = (pd.Series(expected[:, -1]).rank(method="first") - 1) * 5 // len(y)
    figures = {"coverage": 1.0 * is_held}
    if regions.dtype == bool:
        figures["size"] = regions.sum(axis=1)
        for label in range(regions.shape[1]):
            figures[f"class {label}"] = np.where(y == label, is_held, np.nan)
    else:
        miss = np.maximum(regions[:, 0] - y, y - regions[:, 1]).clip(0)
        figures["size"] = np.ptp(regions, axis=1)
        figures["score"] = figures["size"] + 2 / (1 - COVERAGE) * miss
    return figures | {
        f"fifth {k}": np.where(fifths == k, is_held, np.nan) for k in range(5)
    }


def at_one_site(base, model, train, site, y, n_sites, rng):
    """Yield the name of a figure and its mean over the unlabelled rows, by draw."""
    before, adapt = expectation(model, site.X), adapter(model, site.X, y)
    for n, n_draws in DRAWS_PER_TASK.items():
        for draw in range(n_draws // n_sites if n + 10 <= len(y) else 0):
            labelled = rng.choice(len(y), n, replace=False)
            tested = np.setdiff1d(np.arange(len(y)), labelled)
            after, regions = adapt(labelled)
            predictions = {"none": before, "adapt": after}
            if n == PEERS_AT:
                predictions["intercept"] = peers.refit_intercept(before, y, labelled)
                predictions["recalibrate"] = peers.recalibrate(before, y, labelled)
            figures = {f"{k} {n}": losses(v, y) for k, v in predictions.items()}
            if n == PEERS_AT and draw == 0 and base != "default":
                # These two are slow, so they get one draw, and the others that one too.
                inner = model.estimator_
                if base == "linear":
                    predictions["retrain"] = peers.retrain(inner, train, site, labelled)
                else:
                    predictions["refit"] = peers.anchor_refit(inner, site, y, labelled)
                figures |= {f"{k} once": losses(v, y) for k, v in predictions.items()}
            yield from ((name, v[tested].mean()) for name, v in figures.items())
            if n in REGIONS_AT:
                found = judged(regions()[tested], after[tested], y[tested])
                yield from ((f"{name} {n}", np.nanmean(v)) for name, v in found.items())


def members(test):
    return pd.Series(0, test.groups).groupby(level=0).indices.values()


def by_site(regions, expected, y, test):
    figures = defaultdict(lambda: np.full(len(y), np.nan))
    for rows in members(test):
        for name, values in judged(regions[rows], expected[rows], y[rows]).items():
            figures[f"{name} 0"][rows] = values
    return figures


def one_site(train, test):
    """Take the training environment that follows the first of those held out."""
    later = train.groups[train.groups > test.groups.min()]
    chosen = later.min() if len(later) else train.groups.min()
    return train.take(np.flatnonzero(train.groups == chosen))


def method(base, is_alone, task, train, test):
    if base == "boosted" and task.is_classes and task.y.nunique() > 2:
        return None
    train, y = one_site(train, test) if is_alone else train, labels(task, test)
    if task.is_classes and train.y.nunique() < task.y.nunique():
        return {"loss": np.full(len(y), np.nan)}
    kind = cr.AdaptiveClassifier if task.is_classes else cr.AdaptiveRegressor
    model = kind(BASES[base](task), random_state=0)
    model.fit(train.X, train.y, groups=train.groups, subjects=train.subjects)
    expected, rng = expectation(model, test.X), np.random.default_rng(0)
    regions = model.predict_set if task.is_classes else model.predict_interval
    figures = by_site(regions(test.X, COVERAGE), expected, y, test)
    figures["loss"] = losses(expected, y)
    for rows in members(test):
        site, draws = test.take(rows), defaultdict(list)
        unlabelled = expectation(model.adapt(site.X), site.X)
        figures["no labels"][rows] = losses(unlabelled, y[rows])
        for name, value in at_one_site(
            base, model, train, site, y[rows], task.groups.nunique(), rng
        ):
            draws[name].append(value)
        for name, values in draws.items():
            figures[name][rows] = np.nanmean(values)
    return dict(figures)


def mapie(kind, base, task, train, test):
    """The default model's peers are boosted trees, and the linear model's linear."""
    if task.is_classes != (kind == "sets"):
        return None
    encoder, y = task.encoder().fit(train.X), labels(task, test)
    X, X_new = encoder.transform(train.X), encoder.transform(test.X)
    model = (
        linear(task) if base == "linear" else peers.lightgbm(task.is_classes, 8, 200)
    )
    if kind == "sets":
        regions = peers.mapie_sets(encoded(task, model), train, test)
    elif kind == "quantile":
        regions = peers.mapie_quantile(base == "linear", X, train.y, X_new)
    else:
        groups = train.groups if kind == "cross by site" else None
        regions = peers.mapie_cross(model, X, train.y, X_new, groups)
    expected = expectation(model.fit(X, train.y), X_new)
    return dict(by_site(regions, expected, y, test))


def show(title, table, **options):
    print(f"\n{title}\n\n{table.to_markdown(**options)}")


def report_losses(own, is_classes):
    ratios = {"no labels": own["no labels"] / own["loss"]}
    for n in (n for n in DRAWS_PER_TASK if f"none {n}" in own):
        ratios[f"{n} labels"] = own[f"adapt {n}"] / own[f"none {n}"]
    ratios["30 labels, over intercept"] = own["adapt 30"] / own["intercept 30"]
    show("By task", pd.DataFrame(ratios), floatfmt=".3f")
    for suffix in PEERS_AT, "once":
        for name in "adapt", "intercept", "recalibrate", "retrain", "refit":
            if (key := f"{name} {suffix}") in own and key != f"adapt {PEERS_AT}":
                ratios[key] = own[key] / own[f"none {suffix}"]
    ratios = pd.DataFrame(ratios)
    show("All tasks", summarise(ratios.filter(like="30")), disable_numparse=True)
    for kind, tasks in ("Regression", ~is_classes), ("Classes", is_classes):
        if tasks.any():
            show(kind, summarise(ratios[tasks]), disable_numparse=True)


def report_regions(results, own_name):
    """The lowest fifth or class is taken in each task, and then averaged."""
    rows, own, ratios = {}, results[own_name], {}
    for (name, found), n in ((m, n) for m in results.items() for n in (0, *REGIONS_AT)):
        if f"coverage {n}" not in found or found[f"coverage {n}"].isna().all():
            continue
        fifths, classes = (
            found.filter(regex=rf"^{part} \d+ {n}$") for part in ("fifth", "class")
        )
        rows[name, n] = {
            "coverage": found[f"coverage {n}"].mean(),
            "lowest task": found[f"coverage {n}"].min(),
            "lowest mean of a fifth": fifths.mean().min(),
            "mean lowest fifth": fifths.min(axis=1).mean(),
            "mean lowest class": classes.min(axis=1).mean(),
            "size": found[f"size {n}"].mean() if classes.shape[1] else np.nan,
        }
        for mine in {n, PEERS_AT} if name.startswith("MAPIE") else {n}:
            if name != own_name and f"score {n}" in found:
                ratios[f"{mine} labels, over {name}"] = (
                    own[f"score {mine}"] / found[f"score {n}"]
                )
    show("Coverage", pd.DataFrame(rows).T, floatfmt=".3f")
    if ratios:
        show("Interval score", summarise(pd.DataFrame(ratios)), disable_numparse=True)


if __name__ == "__main__":
    parser = make_parser(__doc__)
    parser.add_argument("--base", choices=BASES, nargs="+", default=["default"])
    parser.add_argument("--one-site", action="store_true")
    args = parser.parse_args()
    for source, tasks in chosen_tasks(args).items():
        for base in args.base if tasks else []:
            own = f"adaptive {base}" + ", one site" * args.one_site
            methods = {own: partial(method, base, args.one_site)}
            if not args.one_site and base != "boosted":
                for kind in "sets", "quantile", "cross", "cross by site":
                    methods[f"MAPIE {kind}, {base}"] = partial(mapie, kind, base)
            results = measure_all(tasks, methods, args)
            results = {
                name: results.xs(name, axis=1, level=1).dropna(axis=1, how="all")
                for name in results.columns.unique(1)
            }
            is_classes = np.array([task.is_classes for task in tasks])
            print(f"\n## {source}, {base} model")
            report_losses(results[own], is_classes)
            overall = results[own].filter(like="coverage").mean().to_frame("all tasks")
            show("Intervals and sets together", overall, floatfmt=".3f")
            for kind, chosen in ("Intervals", ~is_classes), ("Sets", is_classes):
                print(f"\n### {kind}")
                own_kind = {
                    name: found[chosen].dropna(axis=1, how="all")
                    for name, found in results.items()
                }
                report_regions(own_kind, own)
