"""
Heart disease at the next hospital
==================================

Train on three hospitals and score on the fourth::

    python examples/heart_disease.py FOLDER

``FOLDER`` holds the UCI archive or its ``processed.<hospital>.data`` files. Many values
are missing, so an imputer comes first. The share of patients with disease runs from 36%
to 93%, so the score is ROC AUC. Every setting is fixed in advance.
"""

import argparse

import pandas as pd
import sklearn
from imblearn.pipeline import Pipeline, make_pipeline
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import StandardScaler

from skcausalrobust import (
    ICPSelector,
    InvariantExactMatchingSampler,
    IRMClassifier,
    LeaveDatasetsOut,
)
from skcausalrobust.datasets import load_heart_disease

parser = argparse.ArgumentParser()
parser.add_argument(
    "folder", help="the heart disease archive, or a folder of its files"
)
parser.add_argument("--quick", action="store_true", help="fewer sets and epochs")
args = parser.parse_args()

X, disease, hospital = load_heart_disease(args.folder)
print(pd.crosstab(hospital, disease))

sklearn.set_config(enable_metadata_routing=True)
impute = SimpleImputer(strategy="median").set_output(transform="pandas")
pipe = Pipeline(
    [
        ("impute", impute),
        ("icp", ICPSelector(select="stable")),
        ("match", InvariantExactMatchingSampler(threshold=40)),
        ("irm", IRMClassifier(random_state=0)),
    ]
)
if args.quick:
    pipe.set_params(icp__max_size=2, irm__max_epochs=30)


def only(*steps: str) -> Pipeline:
    """Return the pipeline with all other steps at their neutral setting."""
    neutral = {"icp__select": "all", "match__threshold": None, "irm__penalty_weight": 0}
    off = {key: value for key, value in neutral.items() if not key.startswith(steps)}
    return sklearn.clone(pipe).set_params(**off)


models = {
    "pooled network": only(),
    "ICP": only("icp"),
    "matching": only("match"),
    "IRM": only("irm"),
    "all three": pipe,
    "pooled logistic": make_pipeline(impute, StandardScaler(), LogisticRegression()),
}
scores = pd.DataFrame(columns=sorted(hospital.unique()), dtype=float)
for name, model in models.items():
    scores.loc[name] = cross_val_score(
        model,
        X,
        disease,
        cv=LeaveDatasetsOut(),
        scoring="roc_auc",
        params={"groups": hospital},
        error_score="raise",
    )
print("\nROC AUC at the held-out hospital (chance is 0.5)")
print(scores.assign(mean=scores.mean(axis=1)).round(3))

pipe.fit(X, disease, groups=hospital)
kept = pipe[:2].get_feature_names_out()
print(f"\nICP on all four: {pipe['icp'].status_}; it keeps {', '.join(kept)}")
