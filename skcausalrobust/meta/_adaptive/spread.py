"""How far a row's target may lie below its prediction, and how far above."""

from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

from ..._core.aliases import Floats, Indices
from ..._core.columns import snapped
from ..._core.folds import deal_folds, environment_folds, thinned_rows
from .link import Link
from .rows import Rows

_MAX_ROWS, _LEAF_ROWS, _BINS = 5000, 30, 32
# In standard deviations. A row beyond is a miss at any usual level, however far.
_FARTHEST = 4.0
_TRUST = (0.0, 0.25, 0.5, 0.75, 1.0)


@dataclass(frozen=True)
class Spread:
    """Boosted trees for the mean square of the errors on each side, within a site.

    Each pair of ``models`` is fitted on half of the sites, so that it can judge the
    errors of the other half. Those also decide the ``trust`` in their widths and in
    their skew. ``columns`` turns components back into columns.
    """

    models: tuple[tuple[Any, ...], ...]
    columns: Floats
    trust: tuple[float, ...] = (1.0, 1.0)

    @classmethod
    def learn(
        cls, link: Link, rows: Rows, sites: Indices, columns: Floats, seed: int
    ) -> tuple[Self, Floats]:
        """Return it with each row's variances, from the models that did not see it."""
        y, levels = link.levelled(rows.response[:, 0]), link.level(rows.scores)
        totals = np.bincount(sites, rows.counts * (y - levels))
        offsets = (totals / np.bincount(sites, rows.counts))[sites]
        errors = y - levels - offsets
        halves = two_halves(sites, rows, seed)
        variances, spread = np.ones((len(rows), 2)), cls((), columns)
        if min(np.bincount(halves, minlength=2)) < 2 * _LEAF_ROWS or not errors.any():
            return spread, variances
        weights = rows.counts / rows.counts.mean()
        signed = np.c_[-errors, errors] / np.sqrt(np.mean(weights * errors**2))
        sides = signed.clip(0, _FARTHEST) ** 2
        sides = sides / np.mean(weights[:, None] * sides) + 1e-3
        models, fair, moved = [], variances.copy(), levels + offsets
        for half in 0, 1:
            train, test = np.flatnonzero(halves == half), halves != half
            train = train[thinned_rows(len(train), _MAX_ROWS)]
            X = snapped(spread._inputs(moved[train], rows.features[train]), _BINS)
            pair = (_trees().fit(X, each, weights[train]) for each in sides[train].T)
            models.append(tuple(pair))
            own = cls((models[-1],), columns)
            fair[test] = own(moved[test], rows.features[test])
            variances[test] = own(levels[test], rows.features[test])

        trust = min(
            product(_TRUST, repeat=2),
            key=lambda each: weights @ _interval_score(signed, _shrunk(fair, *each)),
        )
        return cls(tuple(models), columns, trust), _shrunk(variances, *trust)

    def __call__(self, levels: Floats, features: Floats) -> Floats:
        """Return the variances below and above, in units of the usual one."""
        if not self.models:
            return np.ones((len(levels), 2))
        X = self._inputs(levels, features)
        found = [[model.predict(X) for model in pair] for pair in self.models]
        return _shrunk(np.mean(found, axis=0).T, *self.trust)

    def _inputs(self, levels: Floats, features: Floats) -> Floats:
        # Rounded, so that a column with a few values comes back with as few.
        return np.c_[levels, (features @ self.columns).round(6)]


def two_halves(sites: Indices, rows: Rows, seed: int) -> Indices:
    """Split the sites in two, or each one's subjects if one site has most rows."""
    halves = environment_folds(sites, 2)
    if min(np.bincount(halves, minlength=2)) < len(rows) / 4:
        return deal_folds(2, [sites], np.random.default_rng(seed), rows.units)
    return halves


def _shrunk(variances: Floats, in_width: float, in_skew: float) -> Floats:
    width = variances.mean(axis=1, keepdims=True)
    return width**in_width * (1 + in_skew * (variances / width - 1))


def _interval_score(errors: Floats, variances: Floats) -> Floats:
    """That of normal 90% intervals (Gneiting and Raftery, 2007)."""
    reach = 1.645 * np.sqrt(variances)
    return np.sum(reach + 20 * (errors - reach).clip(0), axis=1)


def _trees() -> HistGradientBoostingRegressor:
    return HistGradientBoostingRegressor(
        loss="poisson",
        max_iter=30,
        max_leaf_nodes=4,
        min_samples_leaf=_LEAF_ROWS,
        max_bins=_BINS,
        early_stopping=False,
        random_state=0,
    )
