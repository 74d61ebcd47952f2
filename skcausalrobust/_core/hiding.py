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

from .aliases import Indices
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
        self.constants_, self.fillers_ = (
            _picked(X, each, _typical_row) for each in (constant, self.gaps)
        )
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fill the gaps with drawn values: a tree would notice a single one."""
        rng = np.random.default_rng(0)

        def drawn_rows(values: pd.Series) -> Indices:
            missing, rows = is_gap(values), np.arange(len(values))
            if not missing.all():
                rows[missing] = rng.choice(rows[~missing], missing.sum())
            return rows

        drawn = _picked(X, self.gaps, drawn_rows)
        return self.fit(X).transform(_with_columns(X, self.gaps, drawn))

    def transform(self, X: Any) -> Any:
        X = X if hasattr(X, "shape") else np.asarray(X)
        hidden = np.isin(np.arange(X.shape[1]), self.columns)
        if sparse.issparse(X) and not self.drop:
            X = X.tocsr(copy=True)
            X.data[hidden[X.indices]] = 0
            X.eliminate_zeros()
            return X
        repeat = np.zeros(X.shape[0], dtype=np.intp)
        if self.constants_ is not None:
            X = _with_columns(X, self.columns, take_rows(self.constants_, repeat))
        for at, j in enumerate(self.gaps):
            filler = take_rows(take_columns(self.fillers_, [at]), repeat)
            X = _with_columns(X, [j], _filled(take_columns(X, [j]), filler))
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


def _series(table: Any) -> list[pd.Series]:
    return [each for _, each in pd.DataFrame(as_pandas(table)).items()]


def _picked(
    X: Any, positions: Sequence[int], pick: Callable[[pd.Series], Indices]
) -> Any:
    """Return a table like ``X`` of some columns, each with the rows picked for it."""
    if not len(positions):
        return None
    table = take_columns(X, positions)
    pairs = [(each, pick(each)) for each in _series(table)]
    if isinstance(table, pd.DataFrame):
        return pd.DataFrame(
            {
                j: pd.Series(s.array[rows], dtype=s.dtype)
                for j, (s, rows) in enumerate(pairs)
            }
        )
    if not is_frame(table):
        return np.take_along_axis(table, np.transpose([rows for _, rows in pairs]), 0)
    frame = nw.from_native(table)
    columns = (frame[rows, [j]] for j, (_, rows) in enumerate(pairs))
    return nw.concat(columns, how="horizontal").to_native()


def _filled(column: Any, typical: Any) -> Any:
    """Fill a table of one column from another."""
    missing = is_gap(_series(column)[0])
    rows = np.arange(len(missing)) + len(missing) * missing
    if not is_frame(column) or type(column) is not type(typical):
        return np.vstack([column, typical])[rows]
    if isinstance(column, pd.DataFrame):
        return pd.concat([column, typical.set_axis(column.columns, axis=1)]).take(rows)
    both = nw.concat([nw.from_native(column), nw.from_native(typical)])
    return both[rows].to_native()


def _with_columns(X: Any, positions: Sequence[int], new: Any) -> Any:
    """Return a copy with some columns replaced by those of another table."""
    if new is None:
        return X
    if isinstance(X, pd.DataFrame):
        order = np.arange(X.shape[1])
        order[list(positions)] = X.shape[1] + np.arange(len(positions))
        parts = (
            X.reset_index(drop=True),
            pd.DataFrame(as_pandas(new)).reset_index(drop=True),
        )
        both = pd.concat(parts, axis=1, ignore_index=True).take(order, axis=1)
        return both.set_axis(X.index).set_axis(X.columns, axis=1)
    if is_frame(X) and type(new) is type(X):
        series = nw.from_native(new).iter_columns()
        return nw.from_native(X).with_columns(*series).to_native()
    # An integer array at predict time must not round a value seen in fit.
    X, new = np.asarray(X), np.asarray(new)
    X = X.astype(np.result_type(X, new))
    X[:, positions] = new
    return X


def _typical_row(values: pd.Series) -> Indices:
    """Return a row that holds the median, or the commonest value."""
    if values.dtype.kind in "iuf":
        numbers = values.to_numpy(np.float64, na_value=np.nan)
        return np.argsort(numbers)[[np.count_nonzero(~np.isnan(numbers)) // 2]]
    present = values.reset_index(drop=True)[~is_gap(values)]
    if present.empty:
        return np.array([0])
    if column_kind(present) in NUMERIC:
        return present.sort_values().index[[len(present) // 2]].to_numpy()
    return np.array([present.eq(present.value_counts().idxmax()).idxmax()])
