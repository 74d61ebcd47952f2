"""Labels of one column or several, as codes."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..aliases import Indices
from ..columns import column_kind
from ..frames import as_pandas
from ..tables.spelling import UnreadableError
from .times import as_dates, is_read_in_two_ways

# Fewer labels than this are not taken for identifiers, however few rows each has.
_MIN_IDENTIFIERS = 10


class _Combination(tuple[Any, ...]):
    """A label from several columns, which remembers those that were categorical."""

    categorical: list[int]


@dataclass(frozen=True)
class Environments:
    """Row ``i`` belongs to the environment ``labels[codes[i]]``.

    The labels are sorted, and each has at least one row. Labels from several
    columns are tuples. ``scale`` is their dtype, if they were an ordered categorical.
    """

    codes: Indices
    labels: pd.Index
    scale: pd.CategoricalDtype | None = None

    @property
    def n_environments(self) -> int:
        return len(self.labels)

    @property
    def sizes(self) -> Indices:
        return np.bincount(self.codes, minlength=self.n_environments)

    def rows(self) -> list[Indices]:
        """Return the row positions of each environment, in order."""
        order = np.argsort(self.codes, kind="stable")
        return np.split(order, np.cumsum(self.sizes)[:-1])

    def take(self, rows: Any) -> "Environments":
        """Return the environments of some rows, less those left empty."""
        codes = self.codes[rows]
        present = np.bincount(codes, minlength=self.n_environments) > 0
        codes = (np.cumsum(present) - 1)[codes]
        return Environments(codes, self.labels[present], self.scale)

    def sorted_by(self, keys: Any) -> "Environments":
        order = np.argsort(keys, kind="stable")
        return Environments(
            np.argsort(order)[self.codes], self.labels[order], self.scale
        )

    def by_row(self) -> pd.Index:
        labels = self.labels if self.scale is None else self.labels.astype(self.scale)
        return labels[self.codes]

    def for_model(self, given: Any) -> Any:
        """Return one column of labels: ``given``, if they were read from that."""
        keeps_order = self.scale is None or self.scale == getattr(given, "dtype", None)
        if given is None or isinstance(given, Environments) or not keeps_order:
            given = ()
        if len(given) == len(self.codes) and len(getattr(given, "shape", [0])) == 1:
            return given
        return self.by_row().to_numpy() if self.scale is None else self.by_row().array

    @property
    def are_mostly_alone(self) -> bool:
        return 2 * int(np.sum(self.sizes == 1)) > len(self.codes)

    def refuse_identifiers(self) -> None:
        if self.are_mostly_alone and self.n_environments >= _MIN_IDENTIFIERS:
            raise ValueError(
                "Most rows are alone in their environment, so groups looks like an "
                "identifier or a measurement. Pass coarser labels; "
                "pandas.qcut(values, 5) makes them from a measured variable."
            )


def encode_labels(groups: Any, *, name: str = "groups") -> Environments:
    """Encode one column of labels, or several. ``name`` is for error messages."""
    if isinstance(groups, Environments):
        return groups
    if np.isscalar(groups):
        raise ValueError(
            f"{name} must hold one label per row, but it is {groups!r}. Pass the "
            f"column itself, as in {name}=frame[{groups!r}]."
        )
    columns = label_columns(groups)
    encoded = [pd.factorize(column, sort=True) for column in columns]
    codes = np.column_stack([column_codes for column_codes, _ in encoded])
    missing = np.flatnonzero((codes < 0).any(axis=1))
    if missing.size:
        raise ValueError(
            f"{name} has {missing.size} missing label(s), the first in row "
            f"{missing[0]}. Drop those rows, or give them a label such as 'unknown'."
        )
    # A plain index, since a categorical one would keep labels that no row has.
    levels = [pd.Index(np.asarray(level), tupleize_cols=False) for _, level in encoded]
    if len(levels) == 1:
        if getattr(columns[0].dtype, "ordered", False):
            return Environments(codes[:, 0], levels[0], columns[0].dtype)
        return _with_dates_sorted(Environments(codes[:, 0], levels[0]))
    combinations, joint_codes = np.unique(codes, axis=0, return_inverse=True)
    labels = pd.MultiIndex(levels=levels, codes=combinations.T).to_flat_index()
    categorical = [
        position
        for position, (column, level) in enumerate(zip(columns, levels, strict=True))
        if column_kind(column) == "category" and column_kind(level) != "text"
    ]
    if categorical:
        labels = pd.Index(list(map(_Combination, labels)), tupleize_cols=False)
        for label in labels:
            label.categorical = categorical
    return Environments(joint_codes.ravel(), labels)


def _with_dates_sorted(environments: Environments) -> Environments:
    """Sort dates that are written as text by time, and not by their letters."""
    labels, dates = environments.labels, None
    if len(labels) and isinstance(labels[0], str):
        with suppress(UnreadableError):
            dates = as_dates(labels)
    if dates is None:
        return environments
    environments = environments.sorted_by(dates)
    if not is_read_in_two_ways(labels):
        return environments
    # Only all the labels together show which is the day, so some rows must keep them.
    return replace(environments, scale=pd.CategoricalDtype(environments.labels, True))


def label_columns(groups: Any) -> list[pd.Series]:
    groups = as_pandas(groups)
    if isinstance(groups, pd.DataFrame):
        return [column for _, column in groups.items()]
    if isinstance(groups, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        column = pd.Series(groups.to_numpy() if groups.dtype == object else groups)
    elif isinstance(groups, list | tuple):
        column = pd.Series(groups)
    else:
        array = np.asarray(groups)
        if array.ndim > 1:
            return label_columns(pd.DataFrame(array))
        column = pd.Series(array)
    if len(column) and isinstance(column.iloc[0], tuple | list):
        categorical = getattr(column.iloc[0], "categorical", [])
        table = pd.DataFrame(column.tolist())
        return label_columns(table.astype(dict.fromkeys(categorical, "category")))
    return [column]
