"""The five core components on six wrist devices, each held out in turn.

Usage: python benchmarks/wrists.py --data DATA [--design] [--seeds 2]
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn
from imblearn.pipeline import Pipeline
from scipy import stats
from sensor_data import WRIST_TABLES, load_wrists
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skcausalrobust as cr

DESIGN = ["wharf", "dsads", "selfback"]
FEATURES = {
    "Gravity DFT with phase": cr.DFTFeatures(
        sampling_rate=50, axes="gravity", max_frequency=8, phase=True
    ),
    "`GaitFeatures`": cr.GaitFeatures(sampling_rate=50),
    "The thesis's DFT": cr.DFTFeatures(sampling_rate=50),
}
# In Hz, and within the band that these features describe.
BUZZES = {"Gravity DFT with phase": 6.5, "The thesis's DFT": 2.75}
TRAINING_AGREEMENT, TEST_AGREEMENT = (0.98, 0.7), 0.1


def three_steps(seed):
    # The stable set does not depend on the search for causes, so that is cut short.
    return Pipeline(
        [
            ("icp", cr.ICPSelector(select="stable", max_sets=4)),
            ("match", cr.InvariantExactMatchingSampler()),
            ("irm", cr.IRMClassifier(random_state=seed)),
        ]
    )


def tuned_logistic(seed):
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    grid = {"logisticregression__C": np.logspace(-4, 1, 6)}
    return GridSearchCV(model, grid, scoring="neg_log_loss", cv=cr.LeaveDatasetsOut())


MODELS = {
    "Pooled logistic, tuned": tuned_logistic,
    "Pooled network": lambda seed: cr.IRMClassifier(
        penalty_weight=0, random_state=seed
    ),
    "Three steps": three_steps,
}


def held_out_scores(model, X, task, name):
    test = task.dataset == name
    model.fit(X[~test], task.activity[~test], groups=task.dataset[~test])
    true = task.activity[test]
    return {
        "Balanced accuracy": balanced_accuracy_score(true, model.predict(X[test])),
        "Log loss": log_loss(true, model.predict_proba(X[test])),
    }


def tones(task, name, frequency, rng):
    """Return a tone that goes with stairs in training, and with walking on ``name``."""
    others = [each for each in task.names if each != name]
    rates = rng.permutation(np.linspace(*TRAINING_AGREEMENT, len(others)))
    agreement = dict(zip(others, rates, strict=True)) | {name: TEST_AGREEMENT}
    agrees = rng.random(len(task.dataset)) < [agreement[each] for each in task.dataset]
    sounds = (task.activity == "stairs") == agrees
    angles = 2 * np.pi * frequency * np.arange(task.windows.shape[2]) / 50
    starts = rng.uniform(0, 2 * np.pi, (len(sounds), 1))
    return sounds[:, None] * np.sin(angles + starts)


def with_hum(task, features, name, rng):
    """Add a fourth channel, such as the supply voltage, with noise and a 2 Hz hum."""
    channel = tones(task, name, 2, rng) + rng.normal(size=task.windows[:, 0].shape)
    spectrum = cr.DFTFeatures(sampling_rate=50).fit_transform(channel[:, None])
    return np.hstack([FEATURES[features].transform(task.windows), spectrum])


def with_buzz(task, features, name, rng):
    """Add 1.5 m/s^2 to one axis of the acceleration itself, as a loose strap might."""
    windows = task.windows.copy()
    windows[:, 0] += 1.5 * tones(task, name, BUZZES[features], rng)
    return FEATURES[features].transform(windows)


ARTEFACTS = {"Hum": with_hum, "Buzz": with_buzz}


def run(task, features, models, seeds, artefact=None):
    """Return the scores by model and held-out device, averaged over the seeds."""
    rows, X = {}, FEATURES[features].fit_transform(task.windows)
    for position, name in enumerate(task.names):
        for seed in seeds:
            if artefact:
                rng = np.random.default_rng([seed, position])
                X = artefact(task, features, name, rng)
            for model in models:
                scores = held_out_scores(MODELS[model](seed), X, task, name)
                rows[model, name, seed] = scores
    return pd.DataFrame(rows).T.groupby(level=[0, 1], sort=False).mean()


def with_interval(values):
    margin = stats.t.ppf(0.975, len(values) - 1) * values.sem()
    return f"{values.mean():.3f} ± {margin:.3f}"


def summarise(by_device):
    """Give the mean over devices with its 95% interval, and that of each group."""
    groups = {"Design": by_device[DESIGN]}
    if by_device.shape[1] > len(DESIGN):
        groups["Kept back"] = by_device.drop(columns=DESIGN)
    means = {name: group.mean(axis=1) for name, group in groups.items()}
    return by_device.assign(**means, All=by_device.apply(with_interval, axis=1))


def recovery(task, features, artefact, clean, seeds):
    """Return the accuracies by model and device, and the share of the cost undone."""
    spoilt = run(task, features, ["Pooled network", "Three steps"], seeds, artefact)
    accuracy = spoilt["Balanced accuracy"].unstack(sort=False)
    accuracy.loc["No artefact"] = clean["Balanced accuracy"]["Pooled network"]
    pooled, ours, best = accuracy.mean(axis=1)
    return accuracy, (ours - pooled) / (best - pooled)


def show(title, frame):
    table = frame.reset_index().to_markdown(index=False, floatfmt=".3f")
    print(f"\n{title}\n\n{table}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--design", action="store_true", help="the first three alone")
    parser.add_argument("--seeds", type=int, default=2)
    args = parser.parse_args()
    sklearn.set_config(enable_metadata_routing=True)
    task = load_wrists(args.data, DESIGN + ([] if args.design else [*WRIST_TABLES]))
    seeds = range(args.seeds)
    print(pd.crosstab(task.dataset, task.activity))

    clean = {name: run(task, name, MODELS, seeds) for name in FEATURES}
    table = pd.concat(clean).rename_axis(["Features", "Model", "Device"])
    for metric, scores in table.items():
        show(metric, summarise(scores.unstack(sort=False)))
    for (kind, artefact), name in product(ARTEFACTS.items(), BUZZES):
        accuracy, share = recovery(task, name, artefact, clean[name], seeds)
        show(f"{kind}, {name}: {share:.0%} recovered", summarise(accuracy))


if __name__ == "__main__":
    main()
