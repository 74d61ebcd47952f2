"""Order features by how much they are needed, when not every set can be tested."""

import numpy as np

from ..._core.aliases import Floats, Indices
from ..._core.columns import ranges
from ..._core.folds import thinned_rows
from ..._invariance.problem import Problem

_MAX_CELLS = 2**22
_STAND_IN_CORRELATION = 0.5


def size_penalty(n_rows: int, n_features: int) -> float:
    """The price of a parameter in deviance: BIC's, or more than the best of many noise
    columns would gain.
    """
    return max(np.log(n_rows), 2 * np.log(n_features) + 2)


def forward_selection(
    problem: Problem, forced: Indices, n_steps: int
) -> tuple[Indices, int]:
    """Order columns by forward least squares, and count those that earn their price.

    Each useful column's closest correlate comes right after the useful ones: it adds
    nothing to the prediction, but either of the two may be the cause.
    """
    n_columns = problem.X.shape[1]
    rows = thinned_rows(len(problem.y), max(_MAX_CELLS // n_columns, 10_000))
    X = _unit_columns(problem.X[rows])
    residuals = _unit_columns(problem.family.to_regress(problem.y[rows]))
    price = size_penalty(len(rows), n_columns)

    basis = np.empty((0, len(rows)))
    unexplained = np.einsum("ij,ij->j", X, X)
    covariance = X.T @ residuals
    order: list[int] = []
    n_useful = 0
    for step in range(len(forced) + n_steps):
        gains = (covariance**2).sum(axis=1) / unexplained.clip(1e-9)
        gains[unexplained < 1e-9] = -1
        column = forced[step] if step < len(forced) else gains.argmax()
        if gains[column] < 0:
            continue
        if step >= len(forced):
            share = gains[column] / max(np.sum(residuals**2), 1e-12)
            n_useful += bool(n_useful == len(order) and len(rows) * share > price)
            order.append(int(column))
        direction = X[:, column] - basis.T @ (basis @ X[:, column])
        direction /= np.linalg.norm(direction)
        basis = np.vstack([basis, direction])
        loadings, slopes = direction @ X, direction @ residuals
        unexplained -= loadings**2
        covariance -= np.outer(loadings, slopes)
        residuals -= np.outer(direction, slopes)

    useful = order[:n_useful]
    likeness = np.abs(X[:, useful].T @ X)
    likeness[:, [*useful, *forced]] = 0
    closeness = likeness.max(axis=1)
    closest_first = np.argsort(-closeness)[: np.sum(closeness > _STAND_IN_CORRELATION)]
    stand_ins = likeness.argmax(axis=1)[closest_first].tolist()
    return np.array([*useful, *stand_ins, *order[n_useful:]], dtype=np.intp), n_useful


def _unit_columns(X: np.ndarray) -> Floats:
    X = X.astype(float)
    spans = ranges(X)
    X -= X.mean(axis=0)
    X /= np.where(spans > 0, spans, np.inf)
    X /= np.sqrt(np.einsum("ij,ij->j", X, X)).clip(1e-300)
    return X
