"""AdaptiveSurvival on the censored cohorts, with sites held out in up to five folds.

models:   the default model against scikit-survival's ridge Cox model, whose penalty is
          chosen from five by three folds of training sites.
adapting: the Brier score after 50 rows of the held-out site, on its other rows.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.model_selection import GridSearchCV, GroupKFold
from survival_cohorts import load_cohorts, ridge_cox

from skcausalrobust import AdaptiveSurvival
from skcausalrobust._core.censoring import scores
from skcausalrobust._core.censoring.records import reaches

N_LABELS, FEWEST_TESTED, N_DRAWS = 50, 20, 20
PENALTIES = {"coxphsurvivalanalysis__alpha": [1, 10, 100, 1000, 10000]}


def folds(cohort):
    cv = GroupKFold(min(5, len(np.unique(cohort.site))))
    for train, test in cv.split(cohort.X, groups=cohort.site):
        sites = [test[cohort.site[test] == s] for s in np.unique(cohort.site[test])]
        yield (cohort.X.iloc[train], cohort.y[train], cohort.site[train]), sites


def concordance(model, X, y):
    """Ours, which equals scikit-survival's, so that its slowness does not count."""
    return scores.concordance(y, model.predict(X), np.ones((1, len(y))))[0]


def models(cohort):
    search = GridSearchCV(ridge_cox(), PENALTIES, scoring=concordance, cv=GroupKFold(3))
    found, seconds = {"ours": [], "tuned": []}, {"ours": 0, "tuned": 0}
    for (X, y, site), sites in folds(cohort):
        for name, model in ("ours", AdaptiveSurvival()), ("tuned", search):
            start = time.perf_counter()
            model.fit(X, y, groups=site)
            seconds[name] += time.perf_counter() - start
            found[name] += [
                concordance(model, cohort.X.iloc[s], cohort.y[s]) for s in sites
            ]
    found = pd.DataFrame(found).dropna()
    gain = found["ours"] - found["tuned"]
    return found.mean().to_dict() | {
        "gain": gain.mean(),
        "its error": gain.sem(),
        "time ratio": seconds["ours"] / seconds["tuned"],
    }


def adapting(cohort):
    rng, found = np.random.default_rng(0), []
    for (X, y, site), sites in folds(cohort):
        fitted = {
            name: AdaptiveSurvival(inner, random_state=0).fit(X, y, groups=site)
            for name, inner in {"default": None, "ridge": ridge_cox(10)}.items()
        }
        for own in sites:
            for _ in range(N_DRAWS * (len(own) >= N_LABELS + FEWEST_TESTED)):
                labelled, tested = np.split(rng.permutation(own), [N_LABELS])
                if reaches(cohort.y[tested[:500]], cohort.horizon):
                    found.append(briers(fitted, cohort, labelled, tested[:500]))
    means = pd.DataFrame(found).mean()
    return {
        "unadapted": means["default"],
        "default": means["default, adapted"] / means["default"],
        "ridge": means["ridge, adapted"] / means["ridge"],
        "default over ridge": means["default, adapted"] / means["ridge"],
    }


def briers(fitted, cohort, labelled, tested):
    X, y, horizon = cohort.X, cohort.y, cohort.horizon
    adapted = {
        f"{name}, adapted": model.adapt(X.iloc[labelled], y[labelled])
        for name, model in fitted.items()
    }
    ones = np.ones((1, len(tested)))
    return {
        name: -scores.neg_brier_score(
            y[tested], model.predict_risk(X.iloc[tested], horizon), ones, horizon
        )[0]
        for name, model in (fitted | adapted).items()
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["models", "adapting"])
    parser.add_argument("--data", type=Path, required=True, help="holds survival/")
    parser.add_argument("--half", choices=["develop", "confirm", "all"], default="all")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    run = {"models": models, "adapting": adapting}[args.part]
    table = pd.DataFrame({c.name: run(c) for c in load_cohorts(args.data, args.half)}).T
    margin = stats.t.ppf(0.975, len(table) - 1) * table.sem()
    table.loc["mean"], table.loc["95% margin"] = table.mean(), margin
    print(table.to_markdown(floatfmt=".3f"))
