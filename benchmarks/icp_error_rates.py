"""How often ICP selects a false cause, finds a true one, and covers the coefficients.

Usage: python benchmarks/icp_error_rates.py linear robust normal [--models 1000]
"""

import argparse
from itertools import product

import numpy as np
import pandas as pd
from icp_models import Draw, draw
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.neighbors import KNeighborsRegressor
from sklearn.utils.parallel import Parallel, delayed

from skcausalrobust import ICPSelector

ROWS = {3: 300, 10: 100}
NOISES = ["gaussian", "t", "lognormal"]


class AdditiveRegressor(RegressorMixin, BaseEstimator):
    """A broken line in each feature, quick enough for half a million fits."""

    def fit(self, X, y):
        self.knots_ = np.sort(X, axis=0)[len(X) * np.arange(1, 10) // 10]
        basis = self._basis(X)
        gram = basis.T @ basis + 0.1 * np.eye(basis.shape[1])
        self.coef_ = np.linalg.solve(gram, basis.T @ y)
        return self

    def predict(self, X):
        return self._basis(X) @ self.coef_

    def _basis(self, X):
        hinges = np.maximum(np.asarray(X)[:, None] - self.knots_, 0).reshape(len(X), -1)
        return np.column_stack([np.ones(len(X)), X, hinges])


METHODS = {
    "robust": {},
    "normal": {"test": "normal"},
    "additive": {"estimator": AdditiveRegressor()},
    "neighbours": {"estimator": KNeighborsRegressor(20)},
}


def judge(data: Draw, settings: dict) -> dict[str, float]:
    icp = ICPSelector(select="all", random_state=0, **settings)
    icp.fit(data.X, data.y, groups=data.groups)
    parents = tuple(np.flatnonzero(data.coefficients))
    lower, upper = icp.confidence_intervals_.T
    return {
        "Selects a non-parent": not set(icp.causal_set_) <= set(parents),
        "Rejects the true set": parents not in icp.accepted_sets_,
        "Parents found": len(set(icp.causal_set_) & set(parents)) / len(parents),
        # A rejected model has no intervals, and counts as a miss.
        "Covers all": np.all(
            (lower <= data.coefficients) & (data.coefficients <= upper)
        ),
    }


def one_model(
    args: argparse.Namespace, n_environments: int, noise: str, seed: int
) -> list[dict]:
    n_rows = ROWS[n_environments]
    data = draw(seed, n_environments, n_rows, noise, args.mechanism, args.features)
    return [{"Method": name, **judge(data, METHODS[name])} for name in args.methods]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mechanism", choices=["linear", "binary", "nonlinear"])
    parser.add_argument("methods", nargs="+", choices=METHODS)
    parser.add_argument("--models", type=int, default=1000)
    parser.add_argument("--features", type=int, default=5)
    parser.add_argument("--jobs", type=int)
    args = parser.parse_args()

    cells = {}
    for cell, (n_environments, noise) in enumerate(product(ROWS, NOISES), start=1):
        results = Parallel(args.jobs)(
            delayed(one_model)(args, n_environments, noise, cell * 10**6 + k)
            for k in range(args.models)
        )
        table = pd.DataFrame([row for rows in results for row in rows])
        cells[n_environments, noise] = 100 * table.groupby("Method", sort=False).mean()
    table = pd.concat(cells, names=["Environments", "Noise"]).reset_index()
    if args.mechanism == "nonlinear":
        table = table.drop(columns="Covers all")
    print(table.to_markdown(index=False, floatfmt=".1f"))


if __name__ == "__main__":
    main()
