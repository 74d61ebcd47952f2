"""The kinds of column. Each reads any later form of itself, or says why it cannot."""

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ..aliases import Floats, Indices
from ..wording import label
from . import spelling
from .spelling import UnreadableError, parse_date, parse_number, spelled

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
    """``marks`` stood among them in training, and count as gaps.

    If training had the numbers as text, so does any bound such as "<5".
    """

    marks: frozenset[str] = frozenset()
    was_text: bool = False
    kind = "numbers"

    def read(self, series: pd.Series) -> Floats:
        if series.dtype.kind in "biuf":
            return series.to_numpy(np.float64, na_value=np.nan)
        codes, values = distinct(series)
        numbers = np.array([*map(parse_number, values), np.nan])
        self._refuse(values, np.isnan(numbers[:-1]))
        return numbers[codes]

    def _refuse(self, values: list[Any], is_unread: Any) -> None:
        for at in np.flatnonzero(is_unread):
            text = spelled(values[at]).strip()
            is_mark = text in self.marks or spelling.NO_MEASUREMENT.fullmatch(text)
            if not (is_mark or (self.was_text and spelling.BOUND.fullmatch(text))):
                raise _mismatch(values[at], self.kind)


class Durations(Numbers):
    """In days."""

    kind = "durations"

    def read(self, series: pd.Series) -> Floats:
        if series.dtype.kind == "m":
            return (series.astype("m8[us]") / _DAY).to_numpy()
        codes, values = distinct(series)
        text = [spelled(v) if np.isnan(parse_number(v)) else None for v in values]
        days = (pd.to_timedelta(text, errors="coerce") / _DAY).to_numpy()
        self._refuse(values, np.isnan(days))
        return np.append(days, np.nan)[codes]


@dataclass(frozen=True)
class Dates(Numbers):
    """Times by the clock of ``zone``. The other fields say how training wrote them."""

    zones: frozenset[str] = frozenset()
    zone: Any = "UTC"
    day_first: bool | None = None
    has_short_years: bool = False
    kind = "dates"

    def read(self, series: pd.Series) -> Any:
        instants, found = self.instants(series)
        if found.has_short_years > self.has_short_years:
            raise UnreadableError(
                "holds years of two digits, whose century is unclear. Convert it with "
                "pandas.to_datetime(..., format=...)"
            )
        for new, old in ("naive", "local"), ("local", "naive"):
            if new in found.zones - self.zones and old in self.zones:
                raise UnreadableError(
                    f"holds times {'without' if new == 'naive' else 'with'} a time "
                    "zone, unlike those in training. Use Series.dt.tz_localize"
                )
        return instants.tz_convert(self.zone).tz_localize(None).to_numpy()

    def floats(self, series: pd.Series) -> Floats:
        return (self.read(series) - np.datetime64(0, "D")) / np.timedelta64(1, "D")

    def instants(self, series: pd.Series) -> tuple[pd.DatetimeIndex, "Dates"]:
        """Return the times in UTC, and how these ones are written."""
        if isinstance(series.dtype, pd.PeriodDtype):
            series = series.dt.to_timestamp()
        if series.dtype.kind == "M":
            is_arrow = isinstance(series.dtype, pd.ArrowDtype)
            times = pd.DatetimeIndex(series.astype(object) if is_arrow else series)
            sort = {"None": "naive", "UTC": "utc"}.get(str(times.tz), "local")
            zones = frozenset([sort] if series.notna().any() else [])
            return pd.to_datetime(times, utc=True), Dates(
                zones=zones, zone=times.tz or "UTC"
            )
        codes, values = distinct(series)
        written = [parse_date(spelled(value).strip()) for value in values]
        dates, day_first = self._in_order(values, written)
        self._refuse(values, dates[:-1].isna())
        known = list(filter(None, written))
        return dates[codes], replace(
            self,
            zones=frozenset(each.zone for each in known),
            day_first=day_first,
            has_short_years=any(each.has_short_year for each in known),
        )

    def _in_order(
        self, values: list[Any], written: list[Any]
    ) -> tuple[pd.DatetimeIndex, bool | None]:
        """Put the day where more dates can be read, or else where training had it."""
        month_first, day_first = (
            pd.to_datetime(
                [each and each[order] for each in [*written, None]],
                format="ISO8601",
                utc=True,
                errors="coerce",
            )
            for order in (0, 1)
        )
        if month_first.equals(day_first):
            return month_first, None
        lead = day_first.notna().sum() - month_first.notna().sum()
        choice = bool(lead > 0) if lead else self.day_first
        if choice is None:
            unclear = values[np.argmax(day_first.notna() & (day_first != month_first))]
            raise UnreadableError(
                f"holds dates such as {unclear!r}, in which the day or the month may "
                "come first. Convert it with pandas.to_datetime(..., format=...)"
            )
        return day_first if choice else month_first, choice


@dataclass(frozen=True)
class Labels(Column):
    """Categories or prose. A label that training lacked is a new category.

    ``are_codes`` tells if all were numbers or none, and is None if some were.
    """

    levels: tuple[str, ...] = ()
    are_codes: bool | None = None
    kind = "text"

    def read(self, series: pd.Series, *, exactly: bool = False) -> pd.Categorical:
        codes, values = distinct(series)
        text = list(map(spelled, values))
        names = {t: t for t in text if t.strip() not in spelling.NO_LABEL}
        if not exactly and (new := names.keys() - self.levels):
            names |= self._respelled(new)
            is_other = self.are_codes is not None and are_codes(new) is (
                not self.are_codes
            )
            if is_other and set(names.values()).isdisjoint(self.levels):
                raise _mismatch(min(new), "codes" if self.are_codes else "names")
        categories = pd.Index(sorted(set(names.values())), dtype=object)
        positions = categories.get_indexer([*map(names.get, text), None])
        return pd.Categorical.from_codes(positions[codes], categories)

    def floats(self, series: pd.Series) -> Floats:
        """Number the labels, the commonest first."""
        codes = self.read(series).codes
        order = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")
        return np.append(np.argsort(order), np.nan)[codes]

    def _respelled(self, new: set[str]) -> dict[str, str]:
        """Take a label for a level if they differ in case, or as 1.0 does from 1."""
        meanings = list(map(_meaning, self.levels))
        counts = Counter(meanings)
        known = dict(zip(meanings, self.levels, strict=True))
        found = {text: _meaning(text) for text in new} if known else {}
        return {text: known[each] for text, each in found.items() if counts[each] == 1}


def are_codes(labels: Any) -> bool | None:
    sorts = {bool(np.isfinite(parse_number(each))) for each in labels}
    return sorts.pop() if len(sorts) == 1 else None


def distinct(series: pd.Series) -> tuple[Indices, list[Any]]:
    """Return each cell's position among the distinct values, or -1 for a gap."""
    try:
        codes, values = pd.factorize(series)
    except (TypeError, NotImplementedError):  # lists have no hash
        codes, values = pd.factorize(series.astype(object).map(str, na_action="ignore"))
    return codes, list(values)


def _meaning(text: str) -> str:
    if time := spelling.TIME_OF_DAY.fullmatch(text.strip()):
        return f"{int(time[1])}:{time[2]}{time[3] or ':00'}"
    number = parse_number(text)
    return spelled(number) if np.isfinite(number) else text.strip().casefold()


def _mismatch(value: Any, kind: str) -> UnreadableError:
    shown = f"'{label(value, 40)}'" if isinstance(value, str) else label(value, 40)
    return UnreadableError(
        f"holds {shown}, where training had {kind}. Convert it, or leave such cells "
        "empty"
    )
