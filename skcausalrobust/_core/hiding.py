"""Keep some columns from a model that expects its own table."""

import re
from collections.abc import Callable, Collection, Sequence
from typing import Any, Self, TypeVar

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from .columns import NUMERIC, column_kind
from .frames import as_pandas, is_frame, take_columns, take_rows
from .nesting import parts
from .tables import is_gap

Result = TypeVar("Result")


class HideColumns(BaseEstimator):
    """Hold ``columns`` at a typical value, or drop them, and keep names and dtypes.

    Constants suit a model that picks its columns by name or position. Dropping suits
    one that refuses a constant, as quadratic discriminant analysis does. The columns
    in ``gaps`` keep their values, and only which of those are missing is hidden.
    """

    def __init__(
        self, columns: Sequence[int] = (), drop: bool = False, gaps: Sequence[int] = ()
    ) -> None:
        self.columns = columns
        self.drop = drop
        self.gaps = gaps

    def fit(self, X: Any, y: Any = None) -> Self:
        constant = [] if self.drop or sparse.issparse(X) else self.columns
        self.typical_ = {
            j: take_rows(take_columns(X, [j]), np.array([_typical_row(_column(X, j))]))
            for j in [*constant, *self.gaps]
        }
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fill the gaps with drawn values: a tree would notice a single one."""
        self.fit(X)
        rng, drawn = np.random.default_rng(0), {}
        for j in self.gaps:
            missing = is_gap(_column(X, j))
            rows = np.arange(len(missing))
            if not missing.all():
                rows[missing] = rng.choice(rows[~missing], missing.sum())
            drawn[j] = take_rows(take_columns(X, [j]), rows)
        return self.transform(_with_columns(X, drawn))

    def transform(self, X: Any) -> Any:
        X = X if hasattr(X, "shape") else np.asarray(X)
        hidden = np.isin(np.arange(X.shape[1]), self.columns)
        if sparse.issparse(X) and not self.drop:
            X = X.tocsr(copy=True)
            X.data[hidden[X.indices]] = 0
            X.eliminate_zeros()
            return X
        repeat = np.zeros(X.shape[0], dtype=np.intp)
        new = {j: take_rows(cell, repeat) for j, cell in self.typical_.items()}
        for j in self.gaps:
            new[j] = _filled(take_columns(X, [j]), new[j])
        X = _with_columns(X, new)
        return take_columns(X, np.flatnonzero(~hidden)) if self.drop else X


def without_columns(
    estimator: Any,
    hidden: Any,
    use: Callable[[Any], Result],
    gaps: Any = (),
    *,
    drop: bool = False,
) -> Result:
    """Return ``use(model)``, for a model that does not see the ``hidden`` columns.

    The other way of hiding is taken only on the error that the first one causes: a
    constant makes a covariance singular, and a dropped column cannot be looked up.
    """
    if not len(hidden) + len(gaps):
        return use(estimator)

    def attempt(drop: bool) -> Result:
        hide = HideColumns(list(hidden), drop, list(gaps))
        return use(Pipeline([("hide", hide), ("model", estimator)]))

    if any(map(_may_name_columns, parts(estimator))):
        return attempt(False)
    caused = LookupError if drop else np.linalg.LinAlgError
    try:
        return attempt(drop)
    except caused:
        return attempt(not drop)


def _may_name_columns(part: Any) -> bool:
    """Tell a step that might, by position, take the wrong columns in silence."""
    settings = part.get_params(deep=False) if hasattr(part, "get_params") else {}
    return isinstance(part, ColumnTransformer) or any(
        isinstance(value, Collection) and not isinstance(value, str)
        for name, value in settings.items()
        if re.search("feature|col|categor|covariat|_cst|constraint|^keep|^drop", name)
    )


def _column(X: Any, position: int) -> pd.Series:
    return pd.DataFrame(as_pandas(take_columns(X, [position]))).iloc[:, 0]


def _filled(column: Any, typical: Any) -> Any:
    """Fill a table of one column from another."""
    missing = is_gap(_column(column, 0))
    rows = np.arange(len(missing)) + len(missing) * missing
    if not is_frame(column) or type(column) is not type(typical):
        return np.vstack([column, typical])[rows]
    if isinstance(column, pd.DataFrame):
        return pd.concat([column, typical.set_axis(column.columns, axis=1)]).take(rows)
    both = nw.concat([nw.from_native(column), nw.from_native(typical)])
    return both[rows].to_native()


def _with_columns(X: Any, columns: dict[int, Any]) -> Any:
    """Return a copy with some columns replaced, each by a table of one column."""
    if not columns:
        return X
    if isinstance(X, pd.DataFrame):
        X = X.copy(deep=False)
        for j, column in columns.items():
            X.isetitem(j, _column(column, 0).array)
        return X
    if is_frame(X) and all(type(each) is type(X) for each in columns.values()):
        series = (nw.from_native(each)[:, 0] for each in columns.values())
        return nw.from_native(X).with_columns(*series).to_native()
    # An integer array at predict time must not round a value seen in fit.
    arrays = {j: np.asarray(column)[:, 0] for j, column in columns.items()}
    X = np.array(X, dtype=np.result_type(np.asarray(X), *arrays.values()))
    for j, column in arrays.items():
        X[:, j] = column
    return X


def _typical_row(values: pd.Series) -> int:
    """Return a row that holds the median, or the commonest value."""
    present = values.reset_index(drop=True)[~is_gap(values)]
    if present.empty:
        return 0
    if column_kind(present) in NUMERIC:
        return int(present.sort_values().index[len(present) // 2])
    return int(present.eq(present.value_counts().idxmax()).idxmax())
