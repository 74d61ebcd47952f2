"""Error rates under censoring that differs by site.

coverage: how often compare's 95% intervals hold the truth in one site. The model is
          fixed, and the truth is its figure on 400,000 more rows of that site.
icp:      how often ICP selects a feature that is no parent of the time.
shifts:   how often sites that differ only in their censoring are called different.
alarms:   how often a correct model is called miscalibrated, censored or not.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression

import skcausalrobust as cr

HORIZON, THRESHOLD = 0.7, 0.4
SCORES = ["concordance", "uno_concordance", "roc_auc", "neg_brier_score"]


def censor(rng, time, site):
    """Light, heavy, staggered entry, and a trial's fixed end with dropping out."""
    n = len(time)
    ends = [
        rng.exponential(10, n),
        rng.exponential(0.8, n),
        rng.uniform(0, 1.4, n),
        np.minimum(rng.exponential(3, n), 0.8),
    ]
    end = np.choose(site % 4, ends)
    return np.rec.fromarrays([time <= end, np.minimum(time, end)], names="event,time")


class Fixed(BaseEstimator):
    def fit(self, X, y):
        self.is_fitted_ = True
        return self

    def predict(self, X):
        return X[:, 0]

    def predict_risk(self, X, horizon):
        return 1 - np.exp(-horizon * np.exp(X[:, 0]))


def validate(rng, n_rows):
    site = np.arange(4 * n_rows) % 4
    X = rng.normal(size=(len(site), 1))
    log_rate = (
        np.array([0, 0.4, -0.4, 0])[site] + np.array([1, 0.7, 1.2, 0.8])[site] * X[:, 0]
    )
    y = censor(rng, rng.exponential(np.exp(-log_rate)), site)
    model = FrozenEstimator(Fixed().fit(X, y))
    report = cr.compare({"m": model}, X, y, site, horizon=HORIZON, shifts=False)
    scores = report.scores.loc["m"].rename(
        columns={
            "score": "concordance",
            "low": "concordance_low",
            "high": "concordance_high",
        }
    )
    benefit = report.net_benefit_by_environment.xs(("m", THRESHOLD), level=[0, 2])
    benefit.columns = ["net_benefit", "net_benefit_low", "net_benefit_high"]
    return pd.concat([scores, report.calibration.loc["m"], benefit], axis=1)


def coverage(rng, n_runs):
    names = [*SCORES, "observed_expected", "intercept", "slope", "net_benefit"]
    truth, table = validate(rng, 400_000), {}
    for n_rows in 60, 300:
        runs = [validate(rng, n_rows) for _ in range(n_runs)]
        table[f"{n_rows} rows"] = {
            name: pd.concat(
                truth[name].between(run[f"{name}_low"], run[f"{name}_high"])[
                    run[name].notna()
                ]
                for run in runs
            ).mean()
            for name in names
        }
    return 100 * pd.DataFrame(table)


def causal_model(rng, n_rows):
    """Two parents, a bystander, and a child of the time. Each shifts by site."""
    site = np.arange(4 * n_rows) % 4
    X = rng.normal(
        rng.normal(0, 0.7, (4, 4))[site], rng.uniform(0.6, 1.5, (4, 4))[site]
    )
    X[:, 2] += rng.normal() * X[:, 0]
    time = (
        rng.exponential(np.exp(-X[:, :2] @ rng.uniform(0.3, 0.8, 2)))
    ) ** rng.uniform(0.6, 1.4)
    X[:, 3] += rng.uniform(0.3, 1) * np.log(time)
    return X, censor(rng, time, site), site


def icp(rng, n_runs):
    table = {}
    for n_rows in 50, 300:
        fits = [cr.ICPSelector().fit(*causal_model(rng, n_rows)) for _ in range(n_runs)]
        table[f"{n_rows} rows"] = {
            "selects a non-parent": np.mean([f.support_[2:].any() for f in fits]),
            "rejects the parents": np.mean(
                [(0, 1) not in f.accepted_sets_ for f in fits]
            ),
            "parents found": np.mean([f.support_[:2] for f in fits]),
        }
    return 100 * pd.DataFrame(table)


def shifts(rng, n_runs):
    table = {}
    for name, ratio in ("only the censoring differs", 1), ("one hazard is doubled", 2):
        found = []
        for _ in range(n_runs):
            X, site = rng.normal(size=(1200, 3)), np.arange(1200) % 4
            rate = np.exp(X[:, 0] - X[:, 1] / 2) * np.where(site == 1, ratio, 1)
            report = cr.describe_shifts(
                X, censor(rng, rng.exponential(1 / rate), site), site
            )
            differs = report.shifts["finding"].str.startswith("differs")
            found.append(differs.to_dict() | {"shortcut": bool(report.shortcuts)})
        table[name] = pd.DataFrame(found).mean()
    return 100 * pd.DataFrame(table)


def alarms(rng, n_runs):
    table = {}
    for n_sites, n_rows in (18, 10), (2, 100), (8, 60), (5, 500):
        site, found = np.arange(n_sites * n_rows) % n_sites, []
        for _ in range(n_runs):
            X = rng.normal(size=(len(site), 2))
            x, draws = X[:, 0], rng.random(len(site))
            timed = censor(rng, rng.exponential(np.exp(-x)), site)
            tasks = {
                "common event": (
                    LogisticRegression(),
                    draws < expit(0.7 + 0.7 * x),
                    None,
                ),
                "rare event": (LogisticRegression(), draws < expit(x - 2.5), None),
                "quantity": (LinearRegression(), x + rng.normal(size=len(x)), None),
                "censored": (cr.AdaptiveSurvival(), timed, HORIZON),
            }
            found.append(
                {
                    name: "miscalibrated"
                    in cr.compare(
                        model, X, y, site, horizon=horizon, shifts=False, n_splits=2
                    ).verdict
                    for name, (model, y, horizon) in tasks.items()
                }
            )
        table[f"{n_sites} sites of {n_rows}"] = pd.DataFrame(found).mean()
    return 100 * pd.DataFrame(table)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["coverage", "icp", "shifts", "alarms"])
    parser.add_argument("--runs", type=int, default=200)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    table = globals()[args.part](np.random.default_rng(0), args.runs)
    print(table.to_markdown(floatfmt=".1f"))
