"""Aligning a new site's features in location and scale, without labels."""

from copy import copy
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_predict

from ..._core.aliases import Floats, Indices
from ..._core.columns import column_kind
from ..._core.data import Dataset
from ..._core.folds import environment_folds, leave_each_out, thinned_rows
from ..._core.frames import as_pandas, is_frame, take_columns, take_rows
from ..._core.tables import TableReader
from ...preprocessing import EnvironmentScaler
from .stages import Stages

MIN_ROWS = 10
_SCREEN, _SCREENED_ROWS, _SCREENED_SITES = 0.99, 2000, 50
# More would move the common location and scale by under 1% of a standard deviation.
_ROWS_FOR_SCALE, _ROWS_PER_SITE = 20_000, 100
_NEW = -1


def measurement_columns(stages: Stages, X: Any) -> Indices:
    """Return the columns that an instrument could shift: no flags, codes or text.

    Whole numbers with a few values may be codes, which a model must get unchanged.
    """
    if sparse.issparse(X) or not stages.holds_features(X):
        return np.empty(0, dtype=np.intp)
    found = []
    for position, (_, column) in enumerate(pd.DataFrame(as_pandas(X)).items()):
        if column_kind(column) == "number":
            values = column.to_numpy(np.float64, na_value=np.nan)
            values = np.unique(values[np.isfinite(values)])
            if len(values) > (2 if (values % 1).any() else 50):
                found.append(position)
    return np.array(found, dtype=np.intp)


class Aligner:
    """Moves a site's measurements to the training sites' location and scale."""

    def __init__(self, columns: Indices, X: Any, codes: Indices) -> None:
        self.columns = columns
        self._reader = TableReader().fit(take_columns(X, columns))
        scaler = EnvironmentScaler(min_rows=2).set_output(transform="default")
        rows = np.random.default_rng(0).permutation(len(codes))
        rows = np.sort(rows[: max(_ROWS_FOR_SCALE, _ROWS_PER_SITE * (codes.max() + 1))])
        self._scaler = scaler.fit(self.values(take_rows(X, rows)), groups=codes[rows])

    def for_site(self, X: Any) -> Self:
        aligner, values = copy(self), self.values(X)
        aligner._scaler = self._scaler.adapt(values, np.full(len(values), _NEW))
        return aligner

    def __call__(self, X: Any) -> Any:
        values = self.values(X)
        return self._replaced(X, self._scaler.transform(values, [_NEW] * len(values)))

    def each_site(self, X: Any, codes: Indices) -> Any:
        """Align each environment by its own rows, as if it were new."""
        values = self.values(X)
        enough = np.bincount(codes)[codes] >= MIN_ROWS
        if enough.any():
            labels = _NEW - codes[enough]
            values[enough] = self._scaler.transform(values[enough], labels)
        return self._replaced(X, values)

    def values(self, X: Any) -> Floats:
        values = self._reader.floats(take_columns(X, self.columns))
        return np.where(np.isfinite(values), values, np.nan)

    def _replaced(self, X: Any, values: Floats) -> Any:
        if isinstance(X, pd.DataFrame):
            others = np.setdiff1d(np.arange(X.shape[1]), self.columns)
            new = pd.DataFrame(values, X.index, X.columns[self.columns])
            both = pd.concat([X.take(others, axis=1), new], axis=1)
            return both.take(np.argsort(np.r_[others, self.columns]), axis=1)
        if is_frame(X):
            frame = nw.from_native(X, eager_only=True)
            return frame.with_columns(
                nw.new_series(
                    frame.columns[j], column, backend=frame.implementation
                ).fill_nan(None)
                for j, column in zip(self.columns, values.T, strict=True)
            ).to_native()
        X = np.array(X, dtype=np.result_type(np.asarray(X), values))
        X[:, self.columns] = values
        return X


def refit_may_pay(X: Any, columns: Indices, data: Dataset) -> bool:
    """Ask a linear model whether training on aligned rows is worth a proper trial."""
    if not len(columns):
        return False
    sites = thinned_rows(data.environments.n_environments, _SCREENED_SITES)
    rows = np.flatnonzero(np.isin(data.environments.codes, sites))
    rows = rows[thinned_rows(len(rows), _SCREENED_ROWS)]
    codes, y = data.environments.take(rows).codes, data.target.response[rows]
    X, folds = take_rows(X, rows), leave_each_out(environment_folds(codes, 5))
    if len(folds) < 2 or data.environments.take(rows).are_mostly_alone:
        return False
    aligner, errors = Aligner(columns, X, codes), []
    for table in X, aligner.each_site(X, codes):
        values = pd.DataFrame(aligner.values(table))
        values = ((values - values.mean()) / values.std()).fillna(0).to_numpy()
        predicted = cross_val_predict(Ridge(len(columns)), values, y, cv=folds)
        errors.append(np.mean((predicted.reshape(y.shape) - y) ** 2))
    return bool(errors[1] < _SCREEN * errors[0])
