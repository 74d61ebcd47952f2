"""The step that gives a model every later table in the form of the first."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import BaseEstimator

from ..frames import as_pandas, column_names
from .columns import Column, Empty, Numbers
from .learning import learn_column
from .spelling import UnreadableError


class TableReader(BaseEstimator):
    """Learns each column's kind, and reads by it or names the column that it cannot.

    A dense table comes out as a frame of floats, times and categories. What a column is
    does not depend on the rows that a model is fitted on, so a fitted reader stays as
    it is in a Pipeline that is cloned and fitted anew.
    """

    def __init__(self, strict: bool = True) -> None:
        self.strict = strict

    def __sklearn_clone__(self) -> "TableReader":
        return self if hasattr(self, "columns_") else TableReader(self.strict)

    def fit(self, X: Any, y: Any = None) -> Self:
        if hasattr(self, "columns_"):
            return self
        self.names_ = column_names(X) or [f"x{j}" for j in range(np.shape(X)[1])]
        self.columns_: list[Column] = [Numbers()] * len(self.names_)
        if not issparse(X) and (matrix := _as_matrix(X)) is not None:
            for position in np.flatnonzero(np.isnan(matrix).all(axis=0)):
                self.columns_[position] = Empty()
        elif not issparse(X):
            self.columns_ = self._each(
                X, lambda _, series: learn_column(series, strict=self.strict)
            )
        self._is_numeric = all(type(c) in (Numbers, Empty) for c in self.columns_)
        return self

    def transform(self, X: Any) -> Any:
        if self._is_numeric and issparse(X):
            return X
        if self._is_numeric:
            return pd.DataFrame(self.floats(X), columns=self.names_, copy=False)
        X = X.toarray() if issparse(X) else X
        arrays = self._each(X, lambda column, series: column.read(series))
        return pd.DataFrame(dict(enumerate(arrays))).set_axis(self.names_, axis=1)

    def floats(self, X: Any) -> Any:
        """Return a dense table as a matrix, with dates in days and labels numbered."""
        if self._is_numeric and (matrix := _as_matrix(X)) is not None:
            return matrix
        return np.column_stack(self._each(X, lambda c, series: c.floats(series)))

    def _each(self, X: Any, apply: Callable[[Column, pd.Series], Any]) -> list[Any]:
        results, series = [], (each for _, each in pd.DataFrame(as_pandas(X)).items())
        for name, column, each in zip(self.names_, self.columns_, series, strict=True):
            try:
                results.append(apply(column, each))
            except UnreadableError as error:
                raise ValueError(f"The column {name!r} of X {error}.") from None
        return results


def _as_matrix(X: Any) -> Any:
    """Return a table whose dtypes are all numeric at once, and else None."""
    if isinstance(X, np.ndarray):
        return X.astype(np.float64, copy=False) if X.dtype.kind in "biuf" else None
    frame = pd.DataFrame(as_pandas(X))
    if all(dtype.kind in "biuf" for dtype in frame.dtypes):
        return frame.to_numpy(np.float64, na_value=np.nan)
    return None
