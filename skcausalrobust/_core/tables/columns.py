"""The kinds of column. Each reads any later form of itself, or says why it cannot."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ..aliases import Floats, Indices, Masks
from ..columns import NUMERIC, column_kind
from ..wording import label
from . import spelling
from .spelling import UnreadableError, is_mark, parse_dates, parse_numbers, spelled

# Of a column's distinct values, this share must be numbers or dates for the rest to be
# marks such as "<5". Codes of diagnoses, of which a tenth have a letter, stay labels.
_MOSTLY = 0.95
# More are identifiers or prose, which a fitted model should not keep.
_MAX_LEVELS = 1000
# So few values such as "1,3" may be answers with several choices.
_MAX_CHOICES = 20
_DAY = pd.Timedelta(days=1)


class Column(ABC):
    kind: ClassVar[str]

    @abstractmethod
    def read(self, series: pd.Series) -> Any:
        """Return an array of floats, of naive times, or of categories named by text."""

    def floats(self, series: pd.Series) -> Floats:
        return self.read(series)


class Empty(Column):
    """Nothing was learnt from it, so whatever it holds later is of no use."""

    kind = "nothing"

    def read(self, series: pd.Series) -> Floats:
        return np.full(len(series), np.nan)


@dataclass(frozen=True)
class Numbers(Column):
    """``marks`` stood among the numbers in training, and count as gaps."""

    marks: tuple[Any, ...] = ()
    kind = "numbers"

    def read(self, series: pd.Series) -> Floats:
        if series.dtype.kind in "biuf":
            return series.to_numpy(np.float64, na_value=np.nan)
        codes, values = _distinct(series)
        numbers = self._parse(values)
        self._refuse(values[numbers.isna()])
        return numbers.reindex(codes).to_numpy(np.float64)

    def _parse(self, values: pd.Series) -> pd.Series:
        return parse_numbers(values)

    def _refuse(self, unread: pd.Series) -> None:
        if len(stray := unread[~is_mark(unread) & ~unread.isin(self.marks)]):
            raise _mismatch(stray.iloc[0], self.kind)


class Durations(Numbers):
    """In days."""

    kind = "durations"

    def read(self, series: pd.Series) -> Floats:
        if series.dtype.kind == "m":
            return (series.astype("m8[us]") / _DAY).to_numpy()
        return super().read(series.astype(object))

    def _parse(self, values: pd.Series) -> pd.Series:
        has_unit = parse_numbers(values.astype(str)).isna()
        return pd.to_timedelta(values.where(has_unit), errors="coerce") / _DAY


@dataclass(frozen=True)
class Dates(Numbers):
    """Times by the clock of ``zone``. ``zones`` has the sorts that training had."""

    zones: frozenset[str] = frozenset()
    zone: Any = "UTC"
    day_first: bool | None = None
    kind = "dates"

    def read(self, series: pd.Series) -> Any:
        instants, found = self._instants(series)
        for new, old in ("naive", "local"), ("local", "naive"):
            if new in found.zones - self.zones and old in self.zones:
                raise UnreadableError(
                    f"holds times {'without' if new == 'naive' else 'with'} a time "
                    "zone, unlike those in training. Use Series.dt.tz_localize"
                )
        return instants.dt.tz_convert(self.zone).dt.tz_localize(None).to_numpy()

    def floats(self, series: pd.Series) -> Floats:
        return (self.read(series) - np.datetime64(0, "D")) / np.timedelta64(1, "D")

    def _instants(self, series: pd.Series) -> tuple[pd.Series, "Dates"]:
        """Return the times in UTC, and how these ones are written."""
        if isinstance(series.dtype, pd.PeriodDtype):
            series = series.dt.to_timestamp()
        if series.dtype.kind == "M":
            if isinstance(series.dtype, pd.ArrowDtype):
                series = pd.to_datetime(series.astype(object))
            zone = series.dt.tz
            sort = "naive" if zone is None else "utc" if str(zone) == "UTC" else "local"
            zones = {sort} if series.notna().any() else set()
            found = Dates(zones=frozenset(zones), zone=zone or "UTC")
            return pd.to_datetime(series, utc=True), found
        codes, values = _distinct(series)
        text = values.map(str).astype(str).str.strip()
        dates, day_first = self._in_order(text)
        self._refuse(values[dates.isna()])
        zones = spelling.zones(text[dates.notna()])
        found = replace(self, zones=frozenset(zones), day_first=day_first)
        return dates.reindex(codes), found

    def _in_order(self, text: pd.Series) -> tuple[pd.Series, bool | None]:
        """Put the day where more dates can be read, or else where training had it."""
        dates = {first: parse_dates(text, first) for first in (True, False)}
        if dates[True].equals(dates[False]):
            return dates[True], None
        lead = dates[True].count() - dates[False].count()
        day_first = bool(lead > 0) if lead else self.day_first
        if day_first is None:
            unclear = text[dates[True].notna() & (dates[True] != dates[False])].iloc[0]
            raise UnreadableError(
                f"holds dates such as {unclear!r}, in which the day or the month may "
                "come first. Convert it with pandas.to_datetime(..., format=...)"
            )
        return dates[day_first], day_first


@dataclass(frozen=True)
class Labels(Column):
    """Categories or prose. A label that training lacked is a new category."""

    levels: tuple[str, ...] = ()
    are_codes: bool = False
    kind = "text"

    def read(self, series: pd.Series, *, exactly: bool = False) -> pd.Categorical:
        codes, values = _distinct(series)
        text = values.map(spelled).astype(object)
        text = text.mask(text.map(str.strip).isin(spelling.NO_LABEL))
        is_new = text.notna() & ~text.isin(self.levels)
        if self.levels and is_new.any() and not exactly:
            text[is_new] = self._respelled(text[is_new])
            if not text.isin(self.levels).any():
                self._refuse_other_coding(values[is_new])
        positions, names = pd.factorize(text, sort=True)
        return pd.Categorical.from_codes(np.append(positions, -1)[codes], names)

    def floats(self, series: pd.Series) -> Floats:
        """Number the labels, the commonest first."""
        labels = self.read(series)
        order = np.argsort(-labels.value_counts().to_numpy(), kind="stable")
        return np.append(np.argsort(order), np.nan)[labels.codes]

    def _respelled(self, text: pd.Series) -> pd.Series:
        """Take a label for a level if they differ in case, or as 1.0 does from 1."""
        levels = pd.Series(self.levels, dtype=object)
        levels.index = _meanings(levels)
        known = levels[~levels.index.duplicated(keep=False)]
        return _meanings(text).map(known).astype(object).combine_first(text)

    def _refuse_other_coding(self, values: pd.Series) -> None:
        if self.are_codes and parse_numbers(values).isna().all():
            raise _mismatch(values.iloc[0], "numbered categories")
        is_text = parse_numbers(pd.Series(self.levels, dtype=object)).isna().all()
        if is_text and column_kind(values) != "text":
            raise _mismatch(values.iloc[0], self.kind)


def learn_column(series: pd.Series, *, strict: bool = True) -> Column:
    """Unless ``strict``, text that might be read in two ways is taken as labels."""
    if series.isna().all():
        return Empty()
    kind = column_kind(series)
    if kind in NUMERIC:
        return Numbers()
    if kind == "duration":
        return Durations()
    try:
        if kind == "date":
            return Dates()._instants(series)[1]
        return _learn_from_text(series, is_category=kind == "category")
    except UnreadableError:
        if strict and kind != "category":
            raise
    return _labels(series)


def _learn_from_text(series: pd.Series, is_category: bool) -> Column:
    values = _distinct(series)[1]
    values = values[~is_mark(values)]
    is_read = parse_numbers(values).notna()
    if is_read.mean() >= _MOSTLY:
        return _labels(series) if is_category else Numbers(tuple(values[~is_read]))
    text = values.map(str).astype(str).str.strip()
    is_read = parse_dates(text, True).notna() | parse_dates(text, False).notna()
    if is_read.mean() >= _MOSTLY:
        return Dates(tuple(values[~is_read]))._instants(series)[1]
    with_commas = text[text.str.fullmatch(r"-?\d[\d.]*(,\d[\d.]*)+")]
    n_numbers = len(with_commas) + parse_numbers(values).count()
    if len(with_commas) and n_numbers == len(text) > _MAX_CHOICES:
        raise UnreadableError(
            f"holds numbers with commas, such as {with_commas.iloc[0]!r}. Pass "
            "decimal=',' or thousands=',' to read_csv, or make it a categorical"
        )
    return _labels(series)


def _labels(series: pd.Series) -> Column:
    levels = Labels().read(series).categories
    are_codes = column_kind(_distinct(series)[1]) in NUMERIC
    kept = tuple(levels) if len(levels) <= _MAX_LEVELS else ()
    return Labels(kept, are_codes) if len(levels) else Empty()


def is_gap(series: pd.Series) -> Masks:
    """Tell the cells that a column, read by itself, has no value in."""
    return np.asarray(pd.isna(learn_column(series, strict=False).read(series)))


def _distinct(series: pd.Series) -> tuple[Indices, pd.Series]:
    """Return each cell's position among the distinct values, or -1 for a gap."""
    if series.dtype == object and column_kind(series) == "other":  # such as lists
        series = series.map(str, na_action="ignore")
    codes, values = pd.factorize(series)
    return codes, pd.Series(values.astype(object), dtype=object)


def _meanings(text: pd.Series) -> pd.Series:
    numbers = parse_numbers(text).dropna().map(spelled).astype(object)
    return numbers.combine_first(text.str.strip().str.casefold())


def _mismatch(value: Any, kind: str) -> UnreadableError:
    shown = f"'{label(value, 40)}'" if isinstance(value, str) else label(value, 40)
    return UnreadableError(
        f"holds {shown}, where training had {kind}. Convert it, or leave such cells "
        "empty"
    )
