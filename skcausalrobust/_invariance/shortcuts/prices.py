"""What it costs a given model to do without some columns."""

from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from ..._core.aliases import Floats
from ..._core.cross_fitting import cross_fit
from ..._core.data import Dataset
from ..._core.families import Gaussian
from ..._core.folds import deal_folds, leave_each_out
from ..._core.hiding import without_columns
from ..._core.warning_filters import silenced
from ..._core.wording import label
from ..by_site import fit_by_site
from ..horizon import as_known
from ..sites import TINY, Sites

_N_FOLDS = 3


@dataclass(frozen=True)
class Hidden:
    """Columns that a model may not see, and those of which it may not see the gaps."""

    columns: tuple[int, ...] = ()
    gaps: tuple[int, ...] = ()


class HeldOutErrors:
    """The out-of-fold errors of a model with columns hidden.

    A model may refuse these trials and yet work, as when a fold lacks a category. The
    figures are then NaN, and ``note`` says why. The caller must then try the model on
    all rows, so that a fault of its own is raised.
    """

    def __init__(
        self, estimator: Any, data: Dataset, seed: int, **options: Any
    ) -> None:
        strata = [data.target.strata, data.environments.codes]
        folds = deal_folds(_N_FOLDS, strata, np.random.default_rng(seed), data.subjects)
        self._splits = leave_each_out(folds)
        self._estimator, self._data, self._options = estimator, data, options
        self._known = as_known(data)
        self._residuals, self.note = cache(self._cross_fit), ""

    def loss(self, hidden: Hidden | None = None) -> float:
        """Return the squared error, of the probabilities for classes."""
        squares = (self._residuals(hidden or Hidden()) ** 2).sum(axis=1)
        return float(np.average(squares, weights=self._known.data.weights))

    def discrepancy(self, hidden: Hidden) -> tuple[float, float]:
        """Return what an offset and a slope for each site would save, and its test."""
        residuals, sites = self._residuals(hidden), Sites.of(self._data)
        if not np.isfinite(residuals).all():
            return np.nan, np.nan
        scale = max(residuals.std(), TINY)
        predicted = sites.centre(self._data.target.response - residuals) / scale
        found = fit_by_site(Gaussian(), residuals / scale, [1.0, predicted], sites)
        pvalues = np.concatenate([each.pvalue for each in found])
        saving = scale**2 * sum(each.excess.sum() for each in found)
        return saving, min(len(pvalues) * pvalues.min(), 1.0)

    @silenced()  # the real fit gives the warnings
    def _cross_fit(self, hidden: Hidden) -> Floats:
        fit = partial(cross_fit, data=self._data, splits=self._splits, **self._options)
        try:
            found = without_columns(self._estimator, hidden.columns, fit, hidden.gaps)
        except ValueError as error:
            self.note = f"The model refused a trial that prices columns: {label(error)}"
            return np.full((len(self._data), 1), np.nan)
        prediction = self._known.predicted(self._data.target, found[1])
        return self._known.data.target.residuals(prediction)
