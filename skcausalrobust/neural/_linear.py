"""The linear model that the default network is averaged with.

A network extrapolates wildly, and finds a plain line only roughly. So on a new site a
mixture of the two is safer than the network, and seldom much worse.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from .._core.aliases import Floats, Indices
from .._core.families import Family
from .._core.folds import thinned_rows
from ._batches import Sample

#: Ridge penalties, in rows' worth of information, strongest first.
RIDGES = tuple(5.0**k for k in range(5, -1, -1))
# With more cells than this the network needs no help, and the line gets a sample.
_MAX_CELLS, _MIN_ROWS = 2_000_000, 1000


@dataclass(frozen=True)
class Line:
    coefficients: Floats
    intercepts: Floats

    def scores(self, sample: Sample, rows: Indices) -> Floats:
        tables = (X.numpy(force=True) for X in sample.inputs.take_in_chunks(rows))
        return np.vstack([X @ self.coefficients for X in tables]) + self.intercepts


def ridge_path(
    family: Family, sample: Sample, rows: Indices, weights: Floats
) -> Iterator[Line]:
    """Yield the fit for each of `RIDGES`, which starts from the one before."""
    n_features = sample.inputs.X.shape[1]
    kept = thinned_rows(len(rows), max(_MAX_CELLS // n_features, _MIN_ROWS))
    X = sample.inputs.take(rows[kept]).numpy(force=True).astype(np.float64)
    response, shares = family.response(sample.targets[rows[kept]]), weights[kept]
    shares = shares / shares.sum()

    def objective(flat: Floats, ridge: float) -> tuple[float, Floats]:
        table = flat.reshape(n_features + 1, -1)
        scores, pull = X @ table[1:] + table[0], ridge / len(X) * table[1:]
        gradient = shares[:, None] * family.gradient(response, family.mean(scores))
        value = shares @ family.loss(response, scores) + np.sum(pull * table[1:]) / 2
        return value, np.vstack([gradient.sum(axis=0), X.T @ gradient + pull]).ravel()

    flat = np.zeros((n_features + 1) * response.shape[1])
    options = {"maxiter": 100, "ftol": 1e-7}
    for ridge in RIDGES:
        fit = minimize(objective, flat, (ridge,), "L-BFGS-B", jac=True, options=options)
        flat = fit.x
        table = flat.reshape(n_features + 1, -1)
        yield Line(table[1:], table[0])
