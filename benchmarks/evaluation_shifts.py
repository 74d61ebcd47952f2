"""How often ``compare`` finds that the label, the features or y given X differ.

python benchmarks/evaluation_shifts.py --runs 40
"""

import argparse

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression, LogisticRegression

from skcausalrobust import compare

SITE = np.repeat([-1, 0, 1], 300)
PERSON = np.arange(len(SITE)) // 30


def nothing(X, noise, rng):
    return X, X[:, 0] + X[:, 1] + noise


def nothing_but_subjects(X, noise, rng):
    quirks = rng.normal(size=(PERSON.max() + 1, X.shape[1] + 1))[PERSON]
    return nothing(X + quirks[:, 1:], noise + quirks[:, 0], rng)


def features_with_a_linear_law(X, noise, rng):
    X[:, 1] += SITE
    return nothing(X, noise, rng)


def features_with_a_curved_law(X, noise, rng):
    X[:, 1] += SITE
    return X, X[:, 0] * X[:, 1] + 2 * np.sin(2 * X[:, 1]) + noise


def features_with_a_kinked_law(X, noise, rng):
    X[:, 1] += SITE
    return X, X[:, 0] * np.abs(X[:, 1]) + noise / 2


def features_with_growing_noise(X, noise, rng):
    X[:, 1] += SITE
    return X, X[:, 0] + np.exp(X[:, 1] / 2) * noise


def intercept(X, noise, rng):
    return nothing(X, noise + 0.5 * SITE, rng)


def slopes_that_cancel(X, noise, rng):
    return nothing(X, noise + 0.5 * SITE * X[:, 2], rng)


def found(setting, classes, seed):
    rng = np.random.default_rng(seed)
    X, y = setting(rng.normal(size=(len(SITE), 5)), rng.normal(size=len(SITE)), rng)
    report = compare(
        LogisticRegression() if classes else LinearRegression(),
        X,
        y > 0 if classes else y,
        groups=SITE,
        subjects=PERSON if setting is nothing_but_subjects else None,
        random_state=seed,
    )
    return report.shifts["finding"].str.startswith("differs")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=40)
    n_runs = parser.parse_args().runs
    settings = [nothing, nothing_but_subjects, features_with_a_linear_law]
    settings += [features_with_a_curved_law, intercept, slopes_that_cancel]
    settings += [features_with_a_kinked_law, features_with_growing_noise]
    rows = []
    for position, setting in enumerate(settings):
        # Half of the runs are regressions, and half classify the sign of y.
        seeds = range(position * n_runs, (position + 1) * n_runs)
        runs = pd.DataFrame([found(setting, seed % 2, seed) for seed in seeds])
        name = setting.__name__.replace("_", " ")
        rows.append({"what shifts": name, **(100 * runs.mean())})
    print(pd.DataFrame(rows).to_markdown(index=False, floatfmt=".0f"))


if __name__ == "__main__":
    main()
