"""New rows of the training sites, against models that are given the site.

Usage: python benchmarks/known_sites.py [--source blind]

A third of each environment's rows is held out, twice over. Every boosted model has its
leaves and rounds chosen in three shuffled folds of the training rows.
"""

from dataclasses import dataclass
from functools import partial

import adaptation_peers as peers
import numpy as np
import pandas as pd
from harness import chosen_tasks, make_parser, measure_all, summarise
from real_tasks import Task

import skcausalrobust as cr


@dataclass(frozen=True)
class WithinSites(Task):
    def splits(self):
        order = np.random.default_rng(0).permutation(len(self.y))
        groups = self.groups.iloc[order]
        thirds = groups.groupby(groups).cumcount().to_numpy()[np.argsort(order)] % 3
        for third in 0, 1:
            yield np.flatnonzero(thirds != third), np.flatnonzero(thirds == third)


def arrays(task, train, test):
    encoder = task.encoder().fit(train.X)
    for part in train, test:
        y = (part.y == task.y.max()).astype(int) if task.is_classes else 1.0 * part.y
        yield encoder.transform(part.X), y.to_numpy(), part.groups.to_numpy()


def peer(train_once, task, train, test):
    known, (X, y, sites) = arrays(task, train, test)
    leaves, rounds = peers.tuned(train_once, *known, task.is_classes)
    predicted = train_once(*known, task.is_classes, leaves)(X, sites, rounds)
    return {"loss": peers.losses(peers.as_columns(predicted, task.is_classes), y)}


def adaptive(is_default, task, train, test):
    known, (X, y, sites) = arrays(task, train, test)
    kind = cr.AdaptiveClassifier if task.is_classes else cr.AdaptiveRegressor
    if is_default:
        model, X = kind(random_state=0).fit(train.X, *known[1:]), test.X
    else:
        settings = peers.tuned(peers.pooled_trees, *known, task.is_classes)
        model = kind(peers.lightgbm(task.is_classes, *settings), random_state=0)
        model.fit(*known)
    regions = model.predict_set if task.is_classes else model.predict_interval
    return {
        "loss": peers.losses(peers.expectation(model, X, groups=sites), y),
        "pooled": peers.losses(peers.expectation(model, X), y),
        "coverage": peers.holds(regions(X, peers.COVERAGE, sites), y),
    }


METHODS = {
    "LightGBM": partial(peer, peers.pooled_trees),
    "LightGBM, site as a category": partial(peer, peers.trees_with_site),
    "GPBoost": partial(peer, peers.gpboost),
    "Adaptive, LightGBM": partial(adaptive, False),
    "Adaptive, default": partial(adaptive, True),
}

if __name__ == "__main__":
    args = make_parser(__doc__).parse_args()
    args.cache /= "known"
    methods = {name: METHODS[name] for name in args.methods or METHODS}
    for tasks in chosen_tasks(args).values():
        tasks = [t for t in tasks if not t.is_classes or t.y.nunique() == 2]
        results = measure_all([WithinSites(**vars(t)) for t in tasks], methods, args)
        loss = results["loss"]
        ratios = loss.drop(columns="LightGBM").div(loss["LightGBM"], axis=0)
        print(f"Over pooled LightGBM\n\n{ratios.to_markdown(floatfmt='.3f')}\n")
        print(summarise(ratios).to_markdown(disable_numparse=True))
        for name in loss.filter(like="Adaptive"):
            others = loss.drop(columns=name).assign(pooled=results["pooled", name])
            table = summarise(others.rdiv(loss[name], axis=0))
            print(f"\n{name} over\n\n{table.to_markdown(disable_numparse=True)}\n")
            print(results["coverage", name].agg(["mean", "min"]).round(3).to_dict())
        print(pd.Series(results["seconds"].mean(), name="seconds").round(2))
