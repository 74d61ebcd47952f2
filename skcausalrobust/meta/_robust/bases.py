"""The forms of an encoded table that the default model's members share."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ..._core.aliases import Floats, Indices, Values
from .trees import MAX_COLUMNS

_MAX_CURVED, _MAX_IN_KERNEL, _N_RAMPS, _N_CENTRES = 40, 100, 6, 150
_ROWS_IN_CENTRE = 5
# Two typical rows then have a similarity of exp(-0.6).
_KERNEL_SHARPNESS = 0.3
# This gives a standardised column about the spread of a basis function beside it.
_LINE_IN_KERNEL = 0.25


class Bases:
    """Learns each form from training rows. Curves take the columns most tied to y."""

    def __init__(
        self, X: Any, response: Floats, weights: Floats, rng: np.random.Generator
    ) -> None:
        self.best: Indices | slice = slice(None)
        self.scale: Floats | float = 1.0
        if X.shape[1] > _MAX_CURVED or sparse.issparse(X):
            order, spread = _by_correlation(X, response, weights)
            self.best = order[:MAX_COLUMNS]
            self.scale = spread[self.best] if sparse.issparse(X) else 1.0
        values = self.narrowed(X)
        ordered = np.sort(values, axis=0)
        knots = ordered[np.linspace(0, len(values) - 1, _N_RAMPS + 1).astype(np.intp)]
        self.starts, widths = knots[:-1], np.diff(knots, axis=0)
        self.slopes = (widths > 1e-9) / np.maximum(widths, 1e-9)

        pool = rng.permutation(len(values))[: _N_CENTRES * _ROWS_IN_CENTRE]
        self.centres = _local_means(values[pool, :_MAX_IN_KERNEL])
        variances, axes = np.linalg.eigh(self.similarities(self.centres))
        kept = variances > 1e-6 * variances[-1]
        self.whitening = axes[:, kept] / np.sqrt(variances[kept])

    def narrowed(self, X: Any) -> Floats:
        best = X[:, self.best]
        return best.toarray() / self.scale if sparse.issparse(X) else best

    def ramp(self, values: Floats, step: int | slice) -> Floats:
        """Return what rises from 0 to 1 between two quantiles of each column."""
        at = step, slice(values.shape[-1])
        rise = (values - self.starts[at]) * self.slopes[at]
        return np.minimum(np.maximum(rise, 0, out=rise), 1, out=rise)

    def similarities(self, values: Floats) -> Floats:
        closeness = values @ (2 * self.centres.T) - (self.centres**2).sum(axis=1)
        closeness -= (values**2).sum(axis=1, keepdims=True)
        closeness *= _KERNEL_SHARPNESS / values.shape[1]
        return np.exp(np.minimum(closeness, 0, out=closeness), out=closeness)


class Features:
    """Some rows in each form, made when first asked for. ``times`` are in steps."""

    def __init__(self, bases: Bases, X: Any, times: Floats | None) -> None:
        self._bases, self.columns, self.times = bases, X, times

    @cached_property
    def _best(self) -> Floats:
        return self._bases.narrowed(self.columns)

    @cached_property
    def splines(self) -> Floats:
        """A ridge on these ramps is a broken line, whose steps are shrunk alike."""
        is_used = self._bases.slopes[:, :_MAX_CURVED] > 0
        is_used[0, 0] = True  # or constant columns would leave nothing to fit
        return self._bases.ramp(self._best[:, None, :_MAX_CURVED], slice(None))[
            :, is_used
        ]

    @cached_property
    def kernel(self) -> Floats:
        """Nyström's features for a Gaussian kernel (Williams and Seeger, 2001).

        Those alone fall back to the mean wherever a trend takes the columns.
        """
        values = self._best[:, :_MAX_IN_KERNEL]
        bumps = self._bases.similarities(values) @ self._bases.whitening
        return np.hstack([bumps, _LINE_IN_KERNEL * values])

    @cached_property
    def ranks(self) -> Values:
        """Half rank and half value, so that random cuts reach the bulk and tails."""
        ranks = (self._best / 2).astype(np.float32, order="C")
        for step in range(_N_RAMPS):
            ranks += self._bases.ramp(self._best, step)
        if self.times is None:
            return ranks
        return np.column_stack([ranks, self.times.astype(np.float32)])


def beside(X: Any, columns: Floats) -> Any:
    if sparse.issparse(X):
        return sparse.hstack([X, sparse.csr_array(columns)], format="csr")
    return np.hstack([X, columns])


def _local_means(rows: Floats) -> Floats:
    """Average the first rows with their nearest, so that a saved model holds no row."""
    distances = (rows**2).sum(axis=1) - 2 * rows[:_N_CENTRES] @ rows.T
    distances = distances.round(6)  # or rounding error would break the ties
    count = min(_ROWS_IN_CENTRE, len(rows))
    return rows[np.argpartition(distances, count - 1)[:, :count]].mean(axis=1)


def _by_correlation(
    X: Any, response: Floats, weights: Floats
) -> tuple[Indices, Floats]:
    """Return the columns in order of what they explain alone, and their spreads."""
    shares = weights / weights.sum()
    squares = X.multiply(X) if sparse.issparse(X) else X * X
    spread = np.sqrt(np.maximum(shares @ squares - (shares @ X) ** 2, 0))
    spread[spread < 1e-6] = np.inf  # so that a word never seen in training is ignored
    centred = response - shares @ response
    centred /= np.sqrt(shares @ centred**2) + 1e-300
    explained = np.sum((X.T @ (shares[:, None] * centred)) ** 2, axis=1) / spread**2
    return np.argsort(-explained, kind="stable"), spread
