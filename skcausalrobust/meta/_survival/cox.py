"""The default survival model: a penalised Cox model with an offset for each site."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.extmath import randomized_svd

from ..._core.aliases import Floats, Indices
from ..._core.censoring.cox import CoxFit, RiskSets
from ..._core.environments import encode_labels
from ..._core.tables import TableReader
from ..._core.targets import read_censored
from .._robust.encoding import TableEncoder

_MAX_COLUMNS, _MAX_CURVED, _MAX_OFFSETS, _N_QUANTILES = 300, 60, 100, 101
# Where the variances of the slopes, the curves and the offsets start.
_FIRST_VARIANCES = np.array([0.1, 0.05, 0.3]) ** 2
_N_ROUNDS = 8


class SiteCox(BaseEstimator):
    """Reads a raw table. Each number gets a slope, and a gentle curve in its rank.

    Slopes, curves and offsets are each shrunk by a penalty that maximises the marginal
    likelihood, so no fit is held out. The offsets keep what sites differ by out of the
    slopes. They are then set aside: ``predict`` gives a log hazard ratio.
    """

    def __init__(self, random_state: int = 0) -> None:
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any, sample_weight: Any = None) -> Self:
        target = read_censored(y)
        self.reader_ = TableReader().fit(X)
        self.encoder_ = TableEncoder(self.random_state)
        residuals = target.family.to_regress(target.encoded)
        values = self.encoder_.fit_transform(self.reader_.transform(X), residuals)
        self._learn_terms(values)
        terms, sites = self._terms(values), encode_labels(groups)
        largest = np.argsort(-sites.sizes, kind="stable")[:_MAX_OFFSETS]
        design = np.hstack([*terms, sites.codes[:, None] == largest])
        self.centre_ = np.average(design, 0, sample_weight)
        design -= self.centre_
        kinds = np.repeat([0, 1, 2], [*(each.shape[1] for each in terms), len(largest)])
        if sample_weight is not None:
            sample_weight = sample_weight / sample_weight.mean()
        risk_sets = RiskSets(target.encoded, sample_weight)
        self.coef_ = _fit_shrunk(risk_sets, design, kinds).coef[kinds < 2]
        self.centre_ = self.centre_[kinds < 2]
        return self

    def predict(self, X: Any) -> Floats:
        values = self.encoder_.transform(self.reader_.transform(X))
        return (np.hstack(self._terms(values)) - self.centre_) @ self.coef_

    def _learn_terms(self, values: Any) -> None:
        self.axes_: Any = None
        self.ranks_: dict[int, tuple[Floats, Floats]] = {}
        if values.shape[1] > _MAX_COLUMNS:  # a ridge is the same in any rotation
            found = randomized_svd(values, _MAX_COLUMNS, random_state=self.random_state)
            self.axes_ = found[2].T
        if sparse.issparse(values) or values.shape[1] > _MAX_COLUMNS:
            return
        shares = (np.arange(_N_QUANTILES) + 0.5) / _N_QUANTILES
        by_column = np.quantile(values, shares, axis=0, method="nearest").T
        for j, quantiles in enumerate(by_column):
            ranks = pd.Series(shares).groupby(quantiles).mean()
            if len(ranks) > 2 and len(self.ranks_) < _MAX_CURVED:
                self.ranks_[j] = ranks.index.to_numpy(), ranks.to_numpy()

    def _terms(self, values: Any) -> tuple[Floats, Floats]:
        """Return the columns that get slopes, and those that make the curves."""
        lines = values if self.axes_ is None else values @ self.axes_
        lines = lines.toarray() if sparse.issparse(lines) else lines
        ranks = np.empty((len(lines), len(self.ranks_)))
        for at, (j, points) in enumerate(self.ranks_.items()):
            ranks[:, at] = 2 * np.interp(lines[:, j], *points) - 1
        return lines, np.hstack([np.sqrt(3) * ranks, 1.5 * ranks**2])


def _fit_shrunk(risk_sets: RiskSets, design: Floats, kinds: Indices) -> CoxFit:
    """Alternate the fit with MacKay's (1992) update of each kind's variance.

    The first variances count as one more coefficient, so that none falls to zero.
    """
    variances, start = _FIRST_VARIANCES, None
    for _ in range(_N_ROUNDS):
        penalty = 1 / variances[kinds]
        fit = risk_sets.fit(design, penalty, start)
        unsure = np.linalg.inv(fit.information + np.diag(penalty)).diagonal()
        squares = np.bincount(kinds, fit.coef**2, 3)
        effective_df = np.bincount(kinds, 1 - penalty * unsure, 3)
        old, variances = variances, (squares + _FIRST_VARIANCES) / (effective_df + 1)
        if np.allclose(old, variances, rtol=0.1, atol=0):
            break
        start = fit.coef
    return fit
