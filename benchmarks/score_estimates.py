"""How far estimate_score misses at held-out sites, and whether its ranges hold.

Usage: python benchmarks/score_estimates.py --data DATA [--nannyml PYTHON] [--base ...]

PYTHON is that of an environment with nannyml and statsmodels. Its reference rows are
the training ones, as compare predicted them while their environment was held out.
"""

import json
import os
import pickle
import subprocess
import tempfile
from collections import defaultdict
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from adaptation_peers import expectation
from harness import chosen_tasks, make_parser, measure_all, summarise
from real_adaptation import members
from real_defaults import boosting, encoded, linear
from sklearn.base import clone
from sklearn.metrics import get_scorer

import skcausalrobust as cr

BASES = {"linear": linear, "boosting": boosting}
NANNYML = {
    "accuracy": "accuracy",
    "roc_auc": "roc_auc",
    "f1": "f1",
    "neg_root_mean_squared_error": "rmse",
    "neg_mean_absolute_error": "mae",
}
N_LABELS = 30


def prepared(base, task, train, test):
    """Return the model, the scores that suit the task, and y with numbered classes."""
    scores, classes = list(NANNYML), np.unique(task.y)
    if not task.is_classes:
        return encoded(task, BASES[base](task)), scores[3:], 1.0 * train.y, 1.0 * test.y
    y = (pd.Series(np.searchsorted(classes, p.y), p.y.index) for p in (train, test))
    return encoded(task, BASES[base](task)), scores[: 3 if len(classes) == 2 else 1], *y


def true_score(scoring, model, X, y):
    if scoring in ("roc_auc", "f1") and y.nunique() < 2:
        return np.nan
    return get_scorer(scoring)(model, X, y)


def judged(true, estimate, low=np.nan, high=np.nan):
    is_held = np.where(np.isnan(true + low), np.nan, low <= true <= high)
    return {
        "error": abs(estimate - true),
        "held": is_held,
        "width": high - low + 0 * true,
    }


def by_row(test, figures):
    """Spread ``(rows, name, figures)`` over the rows, as the harness wants them."""
    found = defaultdict(lambda: np.full(len(test.y), np.nan))
    for rows, name, values in figures:
        for kind, value in values.items():
            found[f"{kind} {name}"][rows] = value
    return dict(found) or {"none": np.zeros(len(test.y))}


def own(base, task, train, test):
    model, scores, y, y_test = prepared(base, task, train, test)
    kind = cr.AdaptiveClassifier if task.is_classes else cr.AdaptiveRegressor
    model = kind(model, random_state=0).fit(train.X, y, train.groups, train.subjects)
    figures, rng = [], np.random.default_rng(0)
    for scoring in scores:
        table = model.estimate_score(test.X, scoring, groups=-test.groups)
        for rows, found in zip(members(test), table.to_numpy()[::-1], strict=True):
            true = true_score(scoring, model, test.X.iloc[rows], y_test.iloc[rows])
            figures += [(rows, scoring, judged(true, *found[:3]))]
    for rows in (each for each in members(test) if len(each) >= 2 * N_LABELS):
        known, rest = np.split(rng.permutation(rows), [N_LABELS])
        X, y = test.X.iloc[known], y_test.iloc[known]
        adapted = model.adapt(X, y)
        true = true_score(scores[0], adapted, test.X.iloc[rest], y_test.iloc[rest])
        found = adapted.estimate_score(test.X.iloc[rest], scores[0])
        figures += [(rows, "labelled", judged(true, *found))]
        figures += [
            (rows, "labels alone", judged(true, true_score(scores[0], adapted, X, y)))
        ]
    return by_row(test, figures)


def peers(base, python, task, train, test):
    model, scores, y, y_test = prepared(base, task, train, test)
    options = {"subjects": train.subjects, "confidence_level": 0.9, "shifts": False}
    reports = [
        cr.compare({"model": model}, train.X, y, train.groups, scoring=each, **options)
        for each in scores
    ]
    model, figures = clone(model).fit(train.X, y), []
    answers = python and nannyml(python, model, reports[0], train, test, scores)
    for scoring, report in zip(scores, reports, strict=True):
        summary = report.summary.loc["model"]
        for at, rows in enumerate(members(test)):
            true = true_score(scoring, model, test.X.iloc[rows], y_test.iloc[rows])
            quoted = summary[["mean", "next_low", "next_high"]]
            figures += [(rows, scoring, judged(true, *quoted))]
            if answers:
                found = answers[NANNYML[scoring]][at] * (1 if task.is_classes else -1)
                figures += [(rows, f"{scoring}, NannyML", judged(true, found))]
    return by_row(test, figures)


@cache
def peer_process(python):
    script, pipe = Path(__file__).parent / "nannyml_peer.py", subprocess.PIPE
    env = os.environ | {"NML_DISABLE_USAGE_LOGGING": "1"}
    return subprocess.Popen(
        [python, script], stdin=pipe, stdout=pipe, text=True, env=env
    )


def nannyml(python, model, report, train, test, scores):
    held = report.predictions.loc["model"]
    expected = held.filter(regex="^probability").fillna(0).to_numpy()
    if not expected.size:
        expected = held[["y_pred"]].to_numpy()
    elif expected.shape[1] == 1:
        expected = np.c_[1 - expected, expected]
    X = model[:-1].transform(train.X)[held.index]
    reference = X, expected, held["y_true"].to_numpy()
    X, expected = model[:-1].transform(test.X), expectation(model, test.X)
    chunks = [(X[rows], expected[rows]) for rows in members(test)]
    with tempfile.NamedTemporaryFile() as file:
        pickle.dump((reference, chunks, [NANNYML[each] for each in scores]), file)
        file.flush()
        print(file.name, file=peer_process(python).stdin, flush=True)
        return json.loads(peer_process(python).stdout.readline())


def report(found, quoted):
    ratios, ranges = {}, {}
    main = {
        part: [f"{part} {each}" for each in ("accuracy", "neg_root_mean_squared_error")]
        for part in ("error", "held", "width")
    }
    for table in found, quoted:
        for part, names in main.items():
            table[f"{part} main"] = table.reindex(columns=names).mean(axis=1)
        names = [f"{each}, NannyML" for each in main["error"]]
        table["error main, NannyML"] = table.reindex(columns=names).mean(axis=1)
    for name in (each for each in ("main", *NANNYML) if f"error {each}" in found):
        error, peer = (
            found[f"error {name}"],
            quoted.get(f"error {name}, NannyML", np.nan),
        )
        ratios[f"{name}, over the mean"] = error / quoted[f"error {name}"]
        ratios[f"{name}, over NannyML"] = error / peer
        widths = found[f"width {name}"] / quoted[f"width {name}"]
        ranges[name] = {
            "held": found[f"held {name}"].mean(),
            "held by compare's": quoted[f"held {name}"].mean(),
            "width over compare's": np.exp(np.log(widths[widths > 0]).mean()),
            "median of that": widths.median(),
        }
    ratios["30 labels, over their own score"] = (
        found["error labelled"] / found["error labels alone"]
    )
    ratios["30 labels, over none"] = found["error labelled"] / found["error main"]
    ranges["30 labels"] = {"held": found["held labelled"].mean()}
    print(pd.DataFrame(ratios).filter(like="main").to_markdown(floatfmt=".2f"), "\n")
    print(summarise(pd.DataFrame(ratios)).to_markdown(disable_numparse=True), "\n")
    print(pd.DataFrame(ranges).T.to_markdown(floatfmt=".3f"))


if __name__ == "__main__":
    parser = make_parser(__doc__)
    parser.add_argument("--base", choices=BASES, default="linear")
    parser.add_argument("--nannyml", metavar="PYTHON")
    args = parser.parse_args()
    args.cache /= f"estimates, {args.base}"
    methods = {
        "own": partial(own, args.base),
        "peers": partial(peers, args.base, args.nannyml),
    }
    methods = {name: methods[name] for name in args.methods or methods}
    tasks = [task for tasks in chosen_tasks(args).values() for task in tasks]
    results = measure_all(tasks, methods, args)
    if not args.methods:
        report(*(results.xs(name, axis=1, level=1).copy() for name in methods))
