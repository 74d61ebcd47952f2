"""
All the steps in one pipeline, on three accelerometers
======================================================

Tell walking from stairs, up or down, on a device that the model has not seen::

    python examples/walking_or_stairs.py DATA

``DATA`` holds the folders ``wharf``, ``dsads`` and ``selfback``, each with its
publisher's archive or files. The search switches on the stable set, the sampler and IRM
one after another, which shows what each adds. It chooses by the scores that it prints,
so the best of them is a little optimistic.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn
from imblearn.pipeline import Pipeline
from sklearn.model_selection import GridSearchCV

from skcausalrobust import (
    DFTFeatures,
    ICPSelector,
    InvariantExactMatchingSampler,
    IRMClassifier,
    LeaveDatasetsOut,
    make_windows,
)
from skcausalrobust.datasets import load_dsads, load_selfback, load_wharf

parser = argparse.ArgumentParser()
parser.add_argument("data", type=Path, help="folder with wharf, dsads and selfback")
parser.add_argument("--quick", action="store_true", help="fewer windows and epochs")
args = parser.parse_args()

readers = {"wharf": load_wharf, "dsads": load_dsads, "selfback": load_selfback}
wanted = ["walking", "ascending_stairs", "descending_stairs"]
samples = pd.concat(
    load(args.data / name, activities=wanted) for name, load in readers.items()
)
windows, labels, _ = make_windows(samples, return_skipped=True)
# Equally many from each device, or selfBACK would outweigh the others.
shuffled = labels.sample(frac=1, random_state=0)
labels = shuffled.groupby("dataset").head(200 if args.quick else 1000).sort_index()
windows, dataset = windows[labels.index], labels["dataset"]
activity = np.where(labels["activity"] == "walking", "walking", "stairs")
print(pd.crosstab(dataset, activity, colnames=["activity"]))

sklearn.set_config(enable_metadata_routing=True)
dft = DFTFeatures(sampling_rate=50, axes="gravity", max_frequency=8, phase=True)
pipe = Pipeline(
    [
        ("dft", dft),
        ("icp", ICPSelector(select="stable")),
        ("match", InvariantExactMatchingSampler()),
        ("irm", IRMClassifier(random_state=0)),
    ]
)
if args.quick:
    pipe.set_params(icp__max_sets=100, irm__max_epochs=30)
no_penalty = {"irm__penalty_weight": [0]}
no_sampler = {"match__threshold": [None]}
stages = {
    "pooled": {"icp": ["passthrough"]} | no_sampler | no_penalty,
    "+ stable set": no_sampler | no_penalty,
    "+ sampler": no_penalty,
    "+ IRM": {},
}
search = GridSearchCV(
    pipe,
    list(stages.values()),
    scoring=["balanced_accuracy", "neg_log_loss"],
    cv=LeaveDatasetsOut(),
    refit="neg_log_loss",
    error_score="raise",
)
search.fit(windows, activity, groups=dataset)

results = pd.DataFrame(search.cv_results_, index=list(stages))
accuracy, loss = (
    sign * results.filter(regex=f"split.*{name}").set_axis(sorted(readers), axis=1)
    for sign, name in [(1, "balanced_accuracy"), (-1, "neg_log_loss")]
)
print("\nBalanced accuracy on the held-out device (a coin has 0.5)")
print(accuracy.assign(mean=accuracy.mean(axis=1)).round(3))
print("\nLog loss (a coin has 0.693)")
print(loss.assign(mean=loss.mean(axis=1)).round(3), end="\n\n")

for stage in list(stages)[1:]:
    points, change = 100 * accuracy.diff().loc[stage], loss.diff().loc[stage]
    if not change.any():
        print(f"{stage} changes nothing.")
        continue
    print(
        f"{stage} changes the accuracy by {points.mean():+.1f} points "
        f"({points.min():+.1f} to {points.max():+.1f} by device), "
        f"and the log loss by {change.mean():+.3f}."
    )
print(f"\nThe search keeps: {results.index[search.best_index_]}")
print("Predicted for the first windows:", *search.predict(windows[:3]))
