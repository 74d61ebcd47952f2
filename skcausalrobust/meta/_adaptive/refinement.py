"""What a pooled model misses at the sites that it knows, besides their own effects.

It takes its slopes from differences between sites as well as within them, and cannot
bend to one site. So the known sites share a change of slopes, and if held-out rows
bear it out, boosted trees that see the site.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.stats import sem
from sklearn.ensemble import HistGradientBoostingRegressor

from ..._core.aliases import Floats, Indices
from ..._core.columns import clip_outliers, snapped
from ..._core.folds import deal_folds
from .link import Link
from .rows import Rows

_FOLDS, _FEWEST_ROWS, _STANDARD_ERRORS = 3, 150, 2.0
_LEAST_CURVATURE, _BINS = 1e-2, 127


@dataclass(frozen=True)
class Refinement:
    """The ``trees`` serve the ``sites`` with these codes, and each lacked a fold."""

    common: Floats
    columns: Floats
    sites: tuple[int, ...] = ()
    trees: tuple[Any, ...] = ()

    def expected(
        self, link: Link, expected: Floats, features: Floats, codes: Indices
    ) -> Floats:
        batches = link.batches(expected, features)
        scores = [self._scores(rows, codes[at]) for at, rows in batches]
        return link.prediction(np.concatenate(scores))

    def _scores(self, rows: Rows, codes: Indices) -> Floats:
        scores = rows.moved(self.common)
        if len(at := np.flatnonzero(np.isin(codes, self.sites))):
            X = self._inputs(rows.scores[at], rows.features[at], codes[at])
            scores[at, 0] += np.mean([each.predict(X) for each in self.trees], axis=0)
        return scores

    def with_trees(
        self, rows: Rows, codes: Indices, corrected: Floats, seed: int
    ) -> tuple[Self, Floats]:
        """Return it with these rows' scores, each by trees that did not see the row.

        ``corrected`` has the scores with all other corrections. The trees take one
        Newton step from there.
        """
        scores, family, units = rows.moved(self.common), rows.family, rows.units
        if family.n_scores > 1 or units.max() < _FEWEST_ROWS:
            return self, scores
        grown = replace(self, sites=tuple(np.unique(codes).tolist()))
        X = grown._inputs(rows.scores, rows.features, codes)
        mean = family.mean(corrected)
        curvature = family.curvature(mean).clip(_LEAST_CURVATURE)
        steps = (rows.response - mean) / curvature
        steps = clip_outliers(steps) if family.is_quadratic else steps
        weights = curvature[:, 0] * rows.counts
        folds = deal_folds(_FOLDS, [codes], np.random.default_rng(seed), units)
        trees, shifts, binned = [], np.zeros_like(scores), snapped(X, _BINS)
        for train in folds != np.arange(_FOLDS)[:, None]:
            trees.append(_trees().fit(binned[train], steps[train, 0], weights[train]))
            shifts[~train, 0] = trees[-1].predict(X[~train])
        gains = rows.deviances(corrected) - rows.deviances(corrected + shifts)
        by_unit = np.bincount(units, gains * rows.counts)
        if not by_unit.mean() > _STANDARD_ERRORS * sem(by_unit):
            return self, scores
        return replace(grown, trees=tuple(trees)), scores + shifts

    def _inputs(self, scores: Floats, features: Floats, codes: Indices) -> Floats:
        site = pd.Index(self.sites).get_indexer(codes)
        return np.c_[site, scores, (features @ self.columns).round(6)]


def _trees() -> HistGradientBoostingRegressor:
    return HistGradientBoostingRegressor(
        max_iter=100,
        learning_rate=0.15,
        max_leaf_nodes=16,
        min_samples_leaf=10,
        l2_regularization=5,
        max_bins=_BINS,
        categorical_features=[0],
        early_stopping=True,
        validation_fraction=0.2,
        n_iter_no_change=4,
        tol=1e-3,
        random_state=0,
    )
