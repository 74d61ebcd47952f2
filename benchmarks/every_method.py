"""Every method on every real table, each environment held out in turn.

Usage: python benchmarks/every_method.py {methods,automatic,proteins} --data FOLDER
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from imblearn.pipeline import make_pipeline
from real_tables import CLASSIFICATION, REGRESSION, sachs
from robust_simulated import fit_both
from sklearn.base import clone
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.preprocessing import StandardScaler

import skcausalrobust as cr

MARKS = {"better": " ▲", "worse": " ▼"}


def scoring(table):
    return "neg_log_loss" if table in CLASSIFICATION else "neg_root_mean_squared_error"


def prepared(*steps):
    imputer = SimpleImputer(strategy="median", keep_empty_features=True)
    return make_pipeline(imputer, StandardScaler(), *steps)


def estimators(table):
    def tuned(model, **grid):
        search = GridSearchCV(model, grid, scoring=scoring(table), cv=GroupKFold(3))
        return prepared(search)

    if table in CLASSIFICATION:
        task, boosting = "Classifier", HistGradientBoostingClassifier()
        linear = LogisticRegression(max_iter=1000)
        pooled = tuned(linear, C=np.logspace(-3, 2, 6))
        own = {"Matching, linear": prepared(cr.InvariantExactMatchingSampler(), linear)}
    else:
        task, boosting = "Regressor", HistGradientBoostingRegressor()
        linear = Ridge()
        pooled = tuned(linear, alpha=np.logspace(-1, 4, 6))
        own = {
            "Matching, linear": prepared(cr.InvariantMatchingRegressor(linear)),
            "Anchor regression": prepared(cr.AnchorRegressor(alpha=1)),
        }
    irm, vrex, dro, robust = (
        getattr(cr, name + task) for name in ["IRM", "VREx", "GroupDRO", "Robust"]
    )
    return {
        "Pooled linear, tuned": pooled,
        "Pooled boosting, tuned": tuned(boosting, max_leaf_nodes=[2, 6, 20]),
        "Pooled network": prepared(irm(penalty_weight=0)),
        "ICP stable set, linear": prepared(cr.ICPSelector(select="stable"), linear),
        **own,
        "IRM": prepared(irm()),
        "V-REx": prepared(vrex()),
        "Group DRO": prepared(dro()),
        "Automatic, linear": robust(prepared(linear)),
    }


def methods(table, data):
    report = cr.compare(
        estimators(table), *table(data), scoring=scoring(table), n_splits=2
    )
    summary, differences = report.summary, report.differences
    assert (summary["status"] != "failed").all(), report.problems
    baseline = summary.iloc[0]
    half_width = (baseline["mean_high"] - baseline["mean_low"]) / 2
    cells = {summary.index[0]: f"{-baseline['mean']:.4g} ± {half_width:.2g}"}
    for name, row in differences.iterrows():
        half_width = (row["mean_high"] - row["mean_low"]) / 2
        change, margin = 100 * np.array([row["mean"], -half_width]) / baseline["mean"]
        cells[name] = f"{change:+.0f} ± {margin:.0f}{MARKS.get(row['verdict'], '')}"
    return cells


def against_pooling(robust, scoring, X, y, groups):
    score = get_scorer(scoring)
    losses, n_left = [], 0
    for train, test in cr.LeaveDatasetsOut().split(X, y, groups):
        fitted = fit_both(
            clone(robust), X.iloc[train], y.iloc[train], groups.iloc[train]
        )
        losses.append([-score(each, X.iloc[test], y.iloc[test]) for each in fitted])
        n_left += fitted[0].choice_ != "pooled"
    ours, pooled = np.mean(losses, axis=0)
    return {
        "left pooling": f"{n_left} of {len(losses)}",
        "extra loss": f"{ours / pooled - 1:+.1%}",
    }


def automatic(table, data):
    X, y, groups = table(data)
    is_classes = table in CLASSIFICATION
    robust = cr.RobustClassifier if is_classes else cr.RobustRegressor
    linear = prepared(LogisticRegression(max_iter=1000) if is_classes else Ridge())
    loss = "neg_brier_score" if is_classes else scoring(table)
    cells = {}
    for name, model in {"Linear": linear, "Default": None}.items():
        row = against_pooling(robust(model, random_state=0), loss, X, y, groups)
        cells |= {f"{name}: {column}": cell for column, cell in row.items()}
    return cells


def proteins(data):
    """Each protein of the Sachs table as the target, in logarithms and as measured."""
    X, y, condition = sachs(data)
    logarithms = X.join(y)
    robust = cr.RobustRegressor(prepared(Ridge()), random_state=0)
    tables = {"log": logarithms, "raw": np.exp(logarithms)}
    tables |= {
        f"{scale}, 3,000 rows": levels.sample(3000, random_state=0)
        for scale, levels in tables.items()
    }
    return {
        f"{protein}, {name}": against_pooling(
            robust,
            scoring(sachs),
            levels.drop(columns=protein),
            levels[protein],
            condition[levels.index],
        )
        for name, levels in tables.items()
        for protein in levels
    }


if __name__ == "__main__":
    tables = {table.__name__: table for table in CLASSIFICATION + REGRESSION}
    parts = {"methods": methods, "automatic": automatic}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=[*parts, "proteins"])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--tables", nargs="+", choices=tables, default=list(tables))
    args = parser.parse_args()
    if args.part == "proteins":
        results = proteins(args.data)
    else:
        part = parts[args.part]
        results = {name: part(tables[name], args.data) for name in args.tables}
    frame = pd.DataFrame(results).fillna("")
    print(
        (frame if args.part == "methods" else frame.T).to_markdown(
            disable_numparse=True
        )
    )
