"""The rows, columns and outcome that tests without a model read."""

from typing import Any

import numpy as np
from scipy import sparse

from .._core.aliases import Floats, Indices
from .._core.columns import clip_outliers
from .._core.data import Dataset
from .._core.targets import Target
from .sites import TINY, Sites

# More would only reveal differences too small to act on.
_MAX_ROWS, _MAX_CELLS = 20_000, 20_000_000
_MAX_RESPONSES, _MAX_COLUMNS = 20, 300


def evidence_rows(data: Dataset, limit: int = _MAX_ROWS) -> Dataset:
    """Return rows enough for a test, which are fewer in a very wide table."""
    if not sparse.issparse(data.X):
        limit = min(limit, max(_MAX_CELLS // data.X.shape[1], 2000))
    return sampled_rows(data, limit)


def sampled_rows(data: Dataset, limit: int) -> Dataset:
    """Return the rows that have weight: of very many, a fixed sample."""
    rows = np.flatnonzero(np.ones(len(data)) if data.weights is None else data.weights)
    if len(rows) > limit:
        # Small sites and rare classes keep about 100 rows.
        classes = data.target.strata[rows]
        in_sites = data.environments.codes[rows] * (classes.max() + 1) + classes
        share = np.full(len(rows), limit / len(rows))
        for strata in classes, in_sites:
            sizes = np.bincount(strata)
            floor = min(100, limit / np.count_nonzero(sizes))
            share = np.maximum(share, floor / sizes[strata])
        rows = rows[np.random.default_rng(0).random(len(rows)) < share]
    return data if len(rows) == len(data) else data.take(rows)


def read_outcome(target: Target) -> tuple[Floats, float]:
    """Return the standardised response, of many classes the commonest; and its unit."""
    response = target.response
    widest = np.argsort(-response.var(axis=0), kind="stable")[:_MAX_RESPONSES]
    outcome = clip_outliers(response[:, widest])
    unit = float(outcome.std(axis=0).max()) if np.ptp(outcome, axis=0).any() else np.inf
    outcome = outcome[:, : max(np.count_nonzero(np.ptp(outcome, axis=0)), 1)]
    return (outcome - outcome.mean(axis=0)) / unit, unit


def standardised(values: Floats) -> Floats:
    """Gaps, and columns that vary by rounding alone, come out as zero."""
    present = ~np.isnan(values)
    counts = np.maximum(present.sum(axis=0), 1)
    values = np.where(present, values, 0)
    values /= np.maximum(np.abs(values).max(axis=0), 1e-300)  # or squares may overflow
    values = (values - values.sum(axis=0) / counts) * present
    scale = np.sqrt((values**2).sum(axis=0) / counts)
    return values / np.where(scale > TINY, scale, np.inf)


def most_related(X: Any, outcome: Floats, sites: Sites) -> Indices:
    """Rank by the covariance in each site, which an effect that flips also shows."""
    if X.shape[1] <= _MAX_COLUMNS:
        return np.arange(X.shape[1])
    rows, sizes = np.arange(sites.n_rows), np.bincount(sites.codes)
    related = np.zeros(X.shape[1])
    for output in sites.centre(outcome).T:
        scaled = output / np.sqrt(sizes)[sites.codes]
        sums = sparse.csr_array((scaled, (sites.codes, rows))) @ X
        related += (sums * sums).sum(axis=0)
    variance = (X * X).mean(axis=0) - X.mean(axis=0) ** 2
    related /= np.maximum(variance, TINY**2)
    return np.sort(np.argsort(-related, kind="stable")[:_MAX_COLUMNS])
