"""Do environments explain residuals, beyond what some shared columns explain?"""

import numpy as np
from scipy import sparse

from .._core.aliases import Floats, Indices


def orthonormal(columns: Floats, weights: Floats) -> Floats:
    """Return a basis of the columns and a constant, orthonormal under the weights."""
    centred = columns - weights @ columns / weights.sum()
    norms = np.sqrt(weights @ centred**2)
    keep = norms > 1e-10 * np.sqrt(weights @ columns**2)
    centred = centred[:, keep] / norms[keep]
    values, vectors = np.linalg.eigh(centred.T * weights @ centred)
    basis = centred @ (vectors[:, values > 1e-8] / np.sqrt(values[values > 1e-8]))
    return np.column_stack([np.full(len(weights), weights.sum() ** -0.5), basis])


def varying_first(varying: Floats, shared: Floats | None) -> tuple[Floats, int]:
    """Return a basis that starts with ones and ``varying``, and how many those are."""
    weights = np.full(len(varying), 1 / len(varying))
    first = orthonormal(varying, weights)
    if shared is None:
        return first, first.shape[1]
    whole = orthonormal(np.column_stack([varying, shared]), weights)
    rest = np.linalg.svd(first.T * weights @ whole)[2][first.shape[1] :]
    return np.column_stack([first, whole @ rest.T]), first.shape[1]


def explained_by_environments(
    scores: Floats,
    weights: Floats,
    shared: Floats,
    varying: Floats,
    codes: Indices,
    prior: float,
) -> tuple[float, float]:
    """Return a score statistic and its mean, for effects that differ by environment.

    Each environment gets an intercept and slopes on ``varying``, shrunk by ``prior``
    units of information. ``scores`` have variances ``weights``. ``shared`` comes from
    :func:`orthonormal`, spans ``varying``, and is adjusted for. Woodbury's identity
    keeps the work linear in the number of environments.
    """
    n_rows = len(scores)
    scores = scores - weights * (shared @ (scores @ shared))
    varying = orthonormal(varying, np.full(n_rows, 1 / n_rows))
    width = varying.shape[1]
    # One row per environment and varying column, zero outside that environment.
    cells = (codes[:, None] * width + np.arange(width)).ravel()
    starts = np.arange(n_rows + 1) * width
    interactions = sparse.csc_array((varying.ravel(), cells, starts))

    def totals(columns: Floats) -> Floats:
        return (interactions @ columns).reshape(-1, width, columns.shape[1])

    score, cross = totals(scores[:, None]), totals(weights[:, None] * shared)
    inverse = np.linalg.inv(totals(weights[:, None] * varying) + prior * np.eye(width))
    slopes = (inverse @ cross).reshape(-1, shared.shape[1])
    schur = np.eye(shared.shape[1]) - cross.reshape(slopes.shape).T @ slopes
    passed_on = score.ravel() @ slopes
    statistic = float(np.sum(score * (inverse @ score)))
    statistic += float(passed_on @ np.linalg.solve(schur, passed_on))
    trace = np.einsum("eii->", inverse)
    trace += np.trace(np.linalg.solve(schur, slopes.T @ slopes))
    return statistic, float(score.size - prior * trace)
