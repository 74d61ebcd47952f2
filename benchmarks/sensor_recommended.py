"""The recommended pipeline against pooled baselines, holding out one data set."""

import sys
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sensor_data import Task
from sensor_thesis import MODELS, dft_mlp, plus_minus
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from skcausalrobust import DFTFeatures, GaitClassifier, LeaveDatasetsOut

Maker = Callable[[int], Any]


def search(model: Any, grid: dict[str, list]) -> GridSearchCV:
    """Choose settings by holding out each of the training data sets in turn."""
    return GridSearchCV(
        model,
        grid,
        cv=LeaveDatasetsOut(),
        scoring="balanced_accuracy",
        error_score="raise",
    )


def gravity_trees(seed: int) -> Pipeline:
    dft = DFTFeatures(max_frequency=8, axes="gravity")
    trees = ExtraTreesClassifier(
        60, min_samples_leaf=20, class_weight="balanced", random_state=seed
    )
    return Pipeline([("dft", dft), ("trees", trees)])


def tuned_trees(seed: int) -> GridSearchCV:
    grid = {
        "dft__axes": ["separate", "magnitude", "gravity"],
        "dft__max_frequency": [3, 8],
        "trees__min_samples_leaf": [5, 20],
    }
    return search(gravity_trees(seed), grid)


def tuned_gait(seed: int) -> GridSearchCV:
    grid = {"speed_change": [0, 0.15], "gamma": [0.125, 0.5, 2]}
    return search(GaitClassifier(random_state=seed), grid)


BASELINE = "ConvNet"
DEFAULTS: dict[str, Maker] = {
    "Constant": lambda seed: DummyClassifier(),
    "DFT-MLP": dft_mlp,
    BASELINE: MODELS[BASELINE],
    "Gravity DFT to 8 Hz, extra trees": gravity_trees,
    "GaitClassifier, defaults": lambda seed: GaitClassifier(random_state=seed),
}
SEARCHED = DEFAULTS | {
    "DFT and extra trees, nested search": tuned_trees,
    "GaitClassifier, nested search": tuned_gait,
}


def held_out_hits(task: Task, make: Maker, seed: int, chosen: Counter) -> np.ndarray:
    """Tell for each window whether a model of the other data sets gets it right."""
    hits = np.empty(len(task.activity))
    for name in task.names:
        held_out = task.dataset == name
        train, model = task.take(~held_out), make(seed)
        labels = {"groups": train.dataset, "subjects": train.subject}
        wanted = get_routing_for_object(model).consumes("fit", labels)
        if isinstance(model, GridSearchCV):
            wanted |= {"groups"}
        model.fit(train.windows, train.activity, **{key: labels[key] for key in wanted})
        hits[held_out] = (
            model.predict(task.windows[held_out]) == task.activity[held_out]
        )
        if isinstance(model, GridSearchCV):
            chosen[f"{name} held out: {model.best_params_}"] += 1
    return hits


def balanced_accuracies(task: Task, hits: np.ndarray) -> pd.Series:
    recalls = pd.Series(100 * hits).groupby([task.dataset, task.activity]).mean()
    return recalls.groupby(level=0).mean()


def interval(task: Task, hits: np.ndarray, n_draws: int = 2000) -> str:
    """Return a 95% interval of the mean score, resampling each data set's subjects."""
    rng, draws = np.random.default_rng(0), []
    table = pd.DataFrame({"hits": 100 * hits, "windows": 1})
    for _, part in table.groupby(task.dataset):
        keys = [task.subject[part.index], task.activity[part.index]]
        totals = part.groupby(keys).sum().unstack(fill_value=0)
        n = len(totals)
        counts = rng.multinomial(n, np.full(n, 1 / n), size=n_draws)
        # A draw that lacks a class has no balanced accuracy, and is left out.
        recalls = (counts @ totals["hits"]) / (counts @ totals["windows"])
        draws.append(recalls.mean(axis=1, skipna=False))
    low, high = np.nanpercentile(np.mean(draws, axis=0), [2.5, 97.5])
    return f"{low:.1f} to {high:.1f}"


def leave_one_out(task: Task, seeds: range, models: dict[str, Maker]) -> pd.DataFrame:
    """Return each model's held-out scores, and GaitClassifier's gain over BASELINE."""
    rows, mean_hits = {}, {}
    for name, make in models.items():
        chosen: Counter = Counter()
        hits = [held_out_hits(task, make, seed, chosen) for seed in seeds]
        for settings, count in sorted(chosen.items()):
            print(f"{name}, {settings} in {count} seed(s)", file=sys.stderr)
        scores = pd.DataFrame([balanced_accuracies(task, each) for each in hits])
        mean_hits[name] = np.mean(hits, axis=0)
        rows[name] = scores.mean().round(1).to_dict() | {
            "mean": plus_minus(scores.mean(axis=1)),
            "95% interval": interval(task, mean_hits[name]),
        }
        if name.startswith("GaitClassifier"):
            rows[name]["gain"] = interval(task, mean_hits[name] - mean_hits[BASELINE])
    return pd.DataFrame(rows).T.fillna("").reset_index(names="model")
