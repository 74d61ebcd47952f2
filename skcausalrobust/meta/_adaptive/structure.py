"""The classes of a site as its own rows show them, with the model to name them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import log_softmax, softmax
from sklearn.utils.extmath import randomized_svd

from ..._core.aliases import Floats, Indices
from ..._core.targets import EDGE

_MAX_COMPONENTS, _ROUNDS = 80, 8
# The model and the discriminant read the same features, so the model counts half.
_MODEL_WEIGHT = 0.5
_SHRINKAGE = 0.1  # of the covariance, towards a sphere
_TAIL = 0.05
_TRUST = 2 ** -np.arange(0, 4.5, 0.5)


@dataclass(frozen=True)
class Axes:
    """A site's own leading components. Far values are clipped, to decide nothing."""

    ends: Floats
    centre: Floats
    loadings: Floats

    @classmethod
    def of(cls, values: Floats) -> Self:
        ends = np.quantile(values, [_TAIL, 1 - _TAIL], axis=0)
        reach = np.where(ends[1] > ends[0], (ends[1] - ends[0]) / 2, np.inf)
        ends = ends + [[-1], [1]] * reach
        values = values.clip(*ends)
        centre, scale = values.mean(axis=0), values.std(axis=0)
        scale = np.where(scale > 1e-9, scale, np.inf)
        if values.shape[1] <= _MAX_COMPONENTS:
            return cls(ends, centre, np.diag(1 / scale)[:, np.isfinite(scale)])
        values = (values - centre) / scale
        ways = randomized_svd(values, _MAX_COMPONENTS, n_iter=2, random_state=0)
        return cls(ends, centre, (ways[2] / scale).T)

    def __call__(self, values: Floats) -> Floats:
        return (values.clip(*self.ends) - self.centre) @ self.loadings


@dataclass(frozen=True)
class Discriminant:
    """Linear discriminant analysis, with the model's probabilities in place of labels.

    ``shares`` are the class shares that the model predicts in training.
    """

    shares: Floats
    slopes: Floats
    offsets: Floats

    @classmethod
    def of(cls, points: Floats, chances: Floats, shares: Floats) -> Self:
        """Alternate between the classes' means and the rows' classes, as EM does."""
        (n_rows, width), start = points.shape, _from_model(chances, shares)
        total = points.T @ points / n_rows
        for _ in range(_ROUNDS):
            counts = chances.sum(axis=0) + 1  # one row at the centre steadies a mean
            means = chances.T @ points / counts[:, None]
            within = total - (means.T * counts) @ means / n_rows
            sphere = np.eye(width) * (within.trace() / max(width, 1) + 1e-12)
            within += _SHRINKAGE * (sphere - within)
            slopes = np.linalg.solve(within, means.T)
            offsets = -np.vecdot(means, slopes.T) / 2
            chances = softmax(start + points @ slopes + offsets, axis=1)
        return cls(shares, slopes, offsets)

    def __call__(self, points: Floats, chances: Floats) -> Floats:
        """Return logarithms of probabilities, which are too sure of themselves."""
        own = points @ self.slopes + self.offsets
        return log_softmax(_from_model(chances, self.shares) + own, axis=1)


def best_trust(logs: Floats, y: Indices) -> float:
    """Return the factor on these logarithms that gives the least squared error."""
    is_true = y[:, None] == np.arange(logs.shape[-1])
    errors = [np.sum((softmax(each * logs, axis=-1) - is_true) ** 2) for each in _TRUST]
    return float(_TRUST[np.argmin(errors)])


def _from_model(chances: Floats, shares: Floats) -> Floats:
    logs, usual = (np.log(each.clip(EDGE)) for each in (chances, shares))
    return usual + _MODEL_WEIGHT * (logs - usual)
