"""What can be done with unlabelled rows from a new site: align them, and check them.

Usage: python benchmarks/new_site.py {scaler,simulated,real} [--data FOLDER] [--quick]
"""

import numpy as np
import pandas as pd
from harness import chosen_tasks, fit, make_parser, measure_all, summarise
from real_defaults import encoded
from sklearn.linear_model import LogisticRegression, RidgeCV

from skcausalrobust import EnvironmentScaler, describe_shifts

FAULTS = {
    "none": lambda x, rng: x,
    "units, times 2.2": lambda x, rng: 2.2 * x,
    "times 2.2, rounded as before": lambda x, rng: (2.2 * x).round(9 * (x % 1).any()),
    "units, times 18": lambda x, rng: 18 * x,
    "10% coded -999": lambda x, rng: x.mask(rng.random(len(x)) < 0.1, -999),
    "half missing": lambda x, rng: x.mask(rng.random(len(x)) < 0.5),
}


def aligned(*steps):
    def method(task, train, test):
        last = (
            LogisticRegression(C=0.01)
            if task.is_classes
            else RidgeCV(np.logspace(-3, 4, 8))
        )
        model = fit(encoded(task, *steps, last), train)
        X = model[: -1 - len(steps)].transform(test.X)
        X = model[-2].transform(X, test.groups) if steps else X
        if not task.is_classes:
            return {"loss": (test.y.to_numpy() - model[-1].predict(X)) ** 2}
        is_true = test.y.to_numpy()[:, None] == model.classes_
        chances = (model[-1].predict_proba(X) * is_true).sum(axis=1)
        return {"loss": -np.log(chances.clip(1e-6))}

    return method


def scaler(args):
    """The held-out loss of a linear model, without the scaler and with it."""
    methods = {"unaligned": aligned(), "aligned": aligned(EnvironmentScaler())}
    tasks = [task for tasks in chosen_tasks(args).values() for task in tasks]
    loss = measure_all(tasks, methods, args)["loss"][list(methods)]
    loss["ratio"] = loss["aligned"] / loss["unaligned"]
    print(loss.to_markdown(floatfmt=".3f"), end="\n\n")
    print(summarise(loss[["ratio"]]).to_markdown(disable_numparse=True))


def flagged(X, groups, X_new, subjects=None):
    report = describe_shifts(X, groups=groups, X_new=X_new, subjects=subjects)
    return report.new_shifts["differs"]


def untidy_site(spread, rng):
    """Return rows whose levels, scales, shares and gaps are all the site's own."""
    n = rng.integers(50, 400)
    own = rng.normal(size=(3, 8)) * spread * np.tile([1, 0.3, 2, 1], 2)
    z = own[0] + np.exp(own[1] / 3) * rng.normal(size=(n, 8))
    X = pd.DataFrame(
        {
            "weight": 75 + 10 * z[:, 0],
            "age": (50 + 12 * z[:, 1]).round(),
            "score": z[:, 2],
            "marker": np.exp(z[:, 3]),
            "visits": rng.poisson(np.exp(z[:, 4] / 2)),
            "smoker": 1.0 * (z[:, 5] > 1),
            "ward": np.array(list("abcd"))[np.digitize(z[:, 6], [-1, 0, 2])],
            "dose": np.maximum(z[:, 7] - 0.5, 0),
        }
    )
    return X.mask(rng.normal(own[2], size=z.shape) > 1.7)


def simulated(args):
    """Percentages of new sites with any alarm, and with the spoilt column found."""
    rows, rng = {}, np.random.default_rng(0)
    for n_sites in 2, 3, 10:
        for spread in 0, 0.3:
            runs = []
            for run in range(30 if args.quick else 100):
                new, *old = (untidy_site(spread, rng) for _ in range(n_sites + 1))
                X = pd.concat(old, keys=range(n_sites))
                groups = X.index.get_level_values(0)
                name = list(FAULTS)[1 + run % 5]
                spoilt = new.assign(weight=FAULTS[name](new["weight"], rng))
                found = flagged(X, groups, spoilt)["weight"]
                runs.append({"false alarm": flagged(X, groups, new).any(), name: found})
            rows[f"{n_sites} sites, spread {spread}"] = pd.DataFrame(
                runs, dtype=float
            ).mean()
    print((100 * pd.DataFrame(rows).T).to_markdown(floatfmt=".0f"))


def real(args):
    """The same for held-out real environments, and the share of columns flagged."""
    rows, rng = {}, np.random.default_rng(0)
    for task in (task for tasks in chosen_tasks(args).values() for task in tasks):
        fine = [
            c for c, x in task.X.select_dtypes("number").items() if x.nunique() > 20
        ]
        labels, runs, names = np.unique(task.groups), [], list(FAULTS)
        for run, label in enumerate(labels[:4] if len(labels) > 2 else []):
            old, new = (
                task.take(np.flatnonzero((task.groups == label) == i)) for i in (0, 1)
            )
            found = flagged(old.X, old.groups, new.X, old.subjects)
            runs.append({"any alarm": found.any(), "columns flagged": found.mean()})
            for name in (*names[1:3], names[3 + run % 3]) if fine else []:
                column = fine[rng.integers(len(fine))]
                spoilt = new.X.assign(**{column: FAULTS[name](new.X[column], rng)})
                found = flagged(old.X, old.groups, spoilt, old.subjects)
                runs[-1][name] = found[column]
        rows[task.name] = pd.DataFrame(runs, dtype=float).mean()
    table = 100 * pd.DataFrame(rows).T.dropna(how="all")
    table.loc[f"mean of {len(table)}"] = table.mean()
    print(table.to_markdown(floatfmt=".0f"))


if __name__ == "__main__":
    parser = make_parser(__doc__)
    parser.add_argument("part", choices=["scaler", "simulated", "real"])
    args = parser.parse_args()
    {"scaler": scaler, "simulated": simulated, "real": real}[args.part](args)
