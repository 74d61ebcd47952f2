"""Any dense table as columns of numbers, for the tests of what differs."""

from typing import Any, NamedTuple

import numpy as np

from ..aliases import Floats, Indices, Values
from .columns import Dates, Labels
from .learning import MAX_CODES
from .reader import TableReader

GAPS, VALUES, LEVELS = "missing values", "values", "categories"

# A level or a placeholder with fewer rows shows nothing.
_MIN_ROWS = 5


class Coded(NamedTuple):
    """Each column of ``values`` shows one aspect of its source, with NaN for gaps.

    ``groupings`` numbers the rows in ways that no column shows: by a label with too
    many levels, and by a date's weekday and hour.
    """

    values: Floats
    sources: Indices
    aspects: Values
    groupings: list[Indices]
    is_whole: bool  # False if some labels, as of prose, have no column

    def take(self, columns: Any) -> "Coded":
        kept = self.values[:, columns], self.sources[columns], self.aspects[columns]
        return Coded(*kept, self.groupings, self.is_whole)


def code_table(X: Any, max_levels: int = MAX_CODES) -> Coded:
    """Return what varies among the numbers, the commonest labels and the gaps."""
    reader = TableReader(strict=False).fit(X)
    table = reader.floats(X)
    table = np.where(np.isinf(table), np.nan, table)
    is_label = np.array([isinstance(each, Labels) for each in reader.columns_])
    gaps, groupings = np.isnan(table), []
    numbers, gapped = np.flatnonzero(~is_label), np.flatnonzero(gaps.any(axis=0))
    parts = [(table[:, numbers], numbers, VALUES)]
    for j in np.flatnonzero(is_label):
        counts = np.bincount(table[~gaps[:, j], j].astype(np.intp))
        common = np.flatnonzero(counts[:max_levels] >= _MIN_ROWS)
        flags = np.where(gaps[:, [j]], np.nan, table[:, [j]] == common)
        parts.append((flags, np.full(len(common), j), LEVELS))
        groupings += [table[:, j]] * (len(counts) > max_levels)
    is_whole = not groupings
    for j in np.flatnonzero([isinstance(each, Dates) for each in reader.columns_]):
        groupings += [table[:, j] // 1 % 7, table[:, j] * 24 // 1 % 24]
    values, sources, aspects = zip(*parts, (gaps[:, gapped], gapped, GAPS), strict=True)
    repeated = np.repeat(aspects, list(map(len, sources)))
    codes = [np.unique(each, return_inverse=True)[1] for each in groupings]
    coded = Coded(np.hstack(values), np.concatenate(sources), repeated, codes, is_whole)
    return coded.take(np.fmax.reduce(coded.values) > np.fmin.reduce(coded.values))


def placeholders(values: Floats) -> list[float]:
    """Find repeated values that stand apart at either end, as 0 does for a weight."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) <= MAX_CODES or counts[[0, -1]].max() < _MIN_ROWS:
        return []
    reach = np.ptp(np.quantile(distinct[1:-1], [0.25, 0.75])) / 2
    return [
        distinct[end]
        for end, inner in [(0, 1), (-1, -2)]
        if counts[end] >= _MIN_ROWS and abs(distinct[end] - distinct[inner]) > reach
    ]
