"""A table that has been read, as standardised numbers for the default model."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

from ..._core.aliases import Floats
from ..._core.warning_filters import silenced
from .typos import TypoGuard

_MAX_CATEGORIES, _N_COMPONENTS = 40, 30
_WORDS_IN_PROSE, _N_TOPICS = 5, 100
_LEAST_ROWS_FOR_TOPICS = 2000

#: The endings of the new columns' names, and the function that makes them.
_Encoding = tuple[list[str], Callable[[pd.Series], Any]]


class TableEncoder(BaseEstimator):
    """Takes the output of a TableReader. Gaps are filled, and typos cut.

    ``y`` is the response, with a column for each output.
    """

    def __init__(self, random_state: int = 0) -> None:
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_transform(X, y)
        return self

    @config_context(transform_output="default")
    def fit_transform(self, X: Any, y: Any = None) -> Any:
        if sparse.issparse(X):
            self.scaler_ = MaxAbsScaler().fit(_without_gaps(X))
            return self.scaler_.transform(X.tocsr())
        self.encodings_ = {
            j: _encoding(X.iloc[:, j], self.random_state)
            for j, dtype in enumerate(X.dtypes)
            if dtype.kind != "f"
        }
        self.numbers_ = np.setdiff1d(np.arange(X.shape[1]), list(self.encodings_))
        values = self._encoded(X)
        self.gapped_ = np.flatnonzero(np.isnan(values).any(axis=0))
        self.medians_ = np.nan_to_num(
            [pd.Series(each).dropna().median() for each in values.T]
        )
        self.guard_ = TypoGuard()
        values = self.guard_.fit_transform(self._filled(values), y)
        # A table saved as float32 must predict the same, on the same side of every cut.
        # So all values are taken as float32, where that loses nothing.
        size = np.abs(self.guard_.range).max(axis=0)
        is_wide = size < 250 * np.ptp(self.guard_.range, axis=0)
        self.is_coarse_ = is_wide & (size > 1e-30) & (size < 1e30)
        self.scaler_ = StandardScaler(copy=False)
        return self.scaler_.fit_transform(self._rounded(values))

    @config_context(transform_output="default")
    def transform(self, X: Any) -> Any:
        if isinstance(self.scaler_, MaxAbsScaler):
            return self.scaler_.transform(_without_gaps(X))
        X = pd.DataFrame(X.toarray()) if sparse.issparse(X) else X
        values = self.guard_.transform(self._filled(self._encoded(X)))
        values = self._rounded(values) - self.scaler_.mean_
        return np.divide(values, self.scaler_.scale_, out=values)

    def output_names(self, names: list[str]) -> list[str]:
        if isinstance(self.scaler_, MaxAbsScaler):
            return names
        outputs = [names[j] for j in self.numbers_]
        for j, (endings, _) in self.encodings_.items():
            outputs += [f"{names[j]}_{ending}" for ending in endings]
        return outputs + [f"{outputs[j]} is missing" for j in self.gapped_]

    def _encoded(self, X: pd.DataFrame) -> Floats:
        numbers = X.iloc[:, self.numbers_] if self.encodings_ else X
        values = numbers.to_numpy(np.float64)
        for name in numbers.columns[np.isinf(values).any(axis=0)]:
            raise ValueError(f"The column {name!r} of X holds infinity. Make it NaN.")
        others = [encode(X.iloc[:, j]) for j, (_, encode) in self.encodings_.items()]
        return np.hstack([values, *others]) if others else values

    def _filled(self, values: Floats) -> Floats:
        gaps = np.isnan(values)
        return np.hstack([np.where(gaps, self.medians_, values), gaps[:, self.gapped_]])

    def _rounded(self, values: Floats) -> Floats:
        values[:, self.is_coarse_] = values[:, self.is_coarse_].astype(np.float32)
        return values


def _without_gaps(X: Any) -> Any:
    X = sparse.csr_array(X)
    if len(columns := X.indices[np.isnan(X.data)]):
        raise ValueError(
            f"Column {columns[0]} of X holds NaN, which a model for sparse tables "
            "cannot fill. Impute it first, or fit on a dense table."
        )
    return X


def _encoding(series: pd.Series, seed: int) -> _Encoding:
    if series.dtype.kind == "M":
        return ["month", "hour", "total_seconds", "weekday"], _parts_of_dates
    text = _as_text(series)
    levels = pd.Index(text.unique()).sort_values()
    if series.nunique() < _MAX_CATEGORIES:
        return [level or "nan" for level in levels], partial(_one_hot, levels)
    from skrub import StringEncoder  # slow to import

    encoder = StringEncoder(_N_COMPONENTS, random_state=seed)
    n_words = text[text != ""].str.count(r"\w\w+").mean()
    if len(levels) > _N_TOPICS and n_words > _WORDS_IN_PROSE:
        encoder.set_params(n_components=_N_TOPICS, analyzer="word", ngram_range=(1, 1))
    # Labels recur, so a sample holds all those that are common enough to learn from.
    n_rows = max(_LEAST_ROWS_FOR_TOPICS, 10 * len(levels))
    rows = np.sort(np.random.default_rng(seed).permutation(len(text))[:n_rows])
    with silenced():  # about having fewer words than components
        width = encoder.fit_transform(text.iloc[rows]).shape[1]
    return list(map(str, range(width))), partial(_topics, encoder)


def _parts_of_dates(series: pd.Series) -> Floats:
    # With year and day, these would nearly add up to the total seconds. A weak ridge
    # then takes huge slopes, which stop cancelling on later dates.
    dates = pd.DatetimeIndex(series)
    seconds = (dates.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    return np.column_stack([dates.month, dates.hour, seconds, dates.day_of_week])


def _one_hot(levels: pd.Index, series: pd.Series) -> Any:
    return levels.get_indexer(_as_text(series))[:, None] == np.arange(len(levels))


def _topics(encoder: Any, series: pd.Series) -> Floats:
    codes, distinct = pd.factorize(_as_text(series))
    return encoder.transform(pd.Series(distinct, name="text")).to_numpy(np.float64)[
        codes
    ]


def _as_text(series: pd.Series) -> pd.Series:
    return pd.Series(series.to_numpy(object, na_value=""), dtype=str, name="text")
