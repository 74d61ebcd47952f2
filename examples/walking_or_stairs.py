"""
All the steps in one pipeline, on three accelerometers
======================================================

Tell walking from climbing stairs on a device that the model has not seen::

    python examples/walking_or_stairs.py DATA

``DATA`` holds the folders ``wharf``, ``dsads`` and ``selfback``, each with its
publisher's archive or files. The search picks IRM's penalty by the scores printed, so
the better one is a little optimistic. ``GaitClassifier`` is shown for comparison.
"""

import argparse
from pathlib import Path

import pandas as pd
import sklearn
from imblearn.pipeline import Pipeline
from sklearn.model_selection import GridSearchCV, cross_val_score

from skcausalrobust import (
    DFTFeatures,
    GaitClassifier,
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
samples = pd.concat(
    load(args.data / name, activities=["walking", "ascending_stairs"])
    for name, load in readers.items()
)
windows, labels = make_windows(samples)
if args.quick:
    windows, labels = windows[::12], labels[::12]
activity, dataset = labels["activity"], labels["dataset"]
print(pd.crosstab(dataset, activity))

sklearn.set_config(enable_metadata_routing=True)
pipe = Pipeline(
    [
        ("dft", DFTFeatures(sampling_rate=50)),
        ("icp", ICPSelector(select="stable")),
        ("match", InvariantExactMatchingSampler(threshold=40)),
        ("irm", IRMClassifier(random_state=0)),
    ]
)
if args.quick:
    pipe.set_params(icp__max_sets=100, irm__max_epochs=30)
held_out = {"cv": LeaveDatasetsOut(), "scoring": "balanced_accuracy"}
grid = {"irm__penalty_weight": [0, 100]}
search = GridSearchCV(pipe, grid, error_score="raise", **held_out)
search.fit(windows, activity, groups=dataset)

# The same network with every step at its neutral setting is pooled training.
pooled = sklearn.clone(pipe).set_params(
    icp__select="all", match__threshold=None, irm__penalty_weight=0
)
models = {"pooled": pooled, "GaitClassifier": GaitClassifier(random_state=0)}
scores = pd.DataFrame(
    {
        name: search.cv_results_[f"split{split}_test_score"]
        for split, name in enumerate(sorted(readers))
    },
    index=[f"all steps, penalty {weight}" for weight in grid["irm__penalty_weight"]],
)
for name, model in models.items():
    scores.loc[name] = cross_val_score(
        model, windows, activity, params={"groups": dataset}, **held_out
    )
print("\nBalanced accuracy on the held-out data set (chance is 0.5)")
print(scores.assign(mean=scores.mean(axis=1)).round(3))

best = search.best_estimator_
kept = best[:2].get_feature_names_out()
print(f"\nICP: {best['icp'].status_}; it keeps {', '.join(kept)}")
print(f"Matching keeps {len(best['match'].sample_indices_)} of {len(windows)} windows")
print("Predicted for the first windows:", *search.predict(windows[:3]))
