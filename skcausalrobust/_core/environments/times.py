"""Which labels are times, and when they are."""

import re
from functools import lru_cache

import numpy as np
import pandas as pd

from ..aliases import Floats
from ..columns import column_kind
from ..tables.columns import Dates
from ..tables.spelling import parse_date

_YEARS = (1800, 2200)
# Ways to write a period that is no single date: how to rewrite it, and its format then.
_PERIODS = [
    (r"^(\d{4})$", r"\1", "%Y"),
    (r"^(\d{4})M?(\d\d)$", r"\1-\2", "%Y-%m"),
    (r"^(\d\d?)[-/.](\d{4})$", r"\2-\1", "%Y-%m"),
    (r"^(\d{4})[- ]([A-Z]{3})[A-Z]*$", r"\1-\2", "%Y-%b"),
    (r"^(\d{8})$", r"\1", "%Y%m%d"),
    (r"^(\d{4})[- ]?W(\d\d?)$", r"\1-\2-1", "%G-%V-%u"),
    (r"^([\d-]{10})/[\d-]{10}$", r"\1", "%Y-%m-%d"),  # a week, as pandas writes it
]
_QUARTER = r"^(?:(\d{4})[- ]?Q([1-4])|Q([1-4])[-/ ]?(\d{4}))$"


def as_dates(labels: pd.Index) -> pd.DatetimeIndex | None:
    """Return a time within each label, by the local clock, if all labels are times.

    Those are dates and periods, as such or as text; calendar years; numbers such as
    202401; and intervals of any of these. Dates that can be read in two ways raise.
    """
    kind = column_kind(labels)
    if not len(labels) or isinstance(labels[0], tuple):
        return None
    if isinstance(labels[0], pd.Interval):
        middles = pd.IntervalIndex(labels).mid
        return as_dates(middles.round() if middles.dtype.kind == "f" else middles)
    if kind == "number":
        return _of_numbers(labels.to_numpy(np.float64))
    if kind == "text":
        # The first label spares reading a great many names.
        return _of_text(tuple(labels)) if _may_be_time(str(labels[0])) else None
    return _by_the_clock(labels) if kind == "date" else None


def is_read_in_two_ways(labels: pd.Index) -> bool:
    """Tell if in some label, as in "03/04/2021", the day and month could be swapped."""
    written = filter(None, (parse_date(str(each).strip()) for each in labels))
    return any(each.day_first != each.month_first for each in written)


def _of_numbers(numbers: Floats) -> pd.DatetimeIndex | None:
    if not (np.isfinite(numbers) & (numbers >= _YEARS[0])).all() or (numbers % 1).any():
        return None
    return _of_text(tuple(f"{number:.0f}" for number in numbers))


@lru_cache(maxsize=8)  # one call reads its labels several times
def _of_text(labels: tuple[str, ...]) -> pd.DatetimeIndex | None:
    text = pd.Series([str(each).strip().upper() for each in labels], dtype=object)
    dates = pd.Series(pd.NaT, text.index, "datetime64[us]")
    text = text.str.replace(_QUARTER, _first_month, regex=True)
    if all(map(_is_season, text)) and not (len(text) == 1 and text[0] < "2012"):
        text = text.str[:4]
    for pattern, written, form in _PERIODS:
        if (fits := text.str.match(pattern)).any():
            rewritten = text[fits].str.replace(pattern, written, regex=True)
            dates[fits] = pd.to_datetime(rewritten, format=form, errors="coerce")
    if len(rest := text[dates.isna()]):
        if not all(map(parse_date, rest)):
            return None
        dates[rest.index] = _by_the_clock(rest)
    return pd.DatetimeIndex(dates) if dates.dt.year.between(*_YEARS).all() else None


def _may_be_time(text: str) -> bool:
    text = text.strip().upper()
    patterns = [_QUARTER, *(pattern for pattern, *_ in _PERIODS)]
    is_period = any(re.match(pattern, text) for pattern in patterns)
    return is_period or _is_season(text) or parse_date(text) is not None


def _is_season(text: str) -> bool:
    """Such as "2012/13". One alone, up to "2011/12", may as well be a month."""
    found = re.fullmatch(r"(\d{4})/(\d\d|\d{4})", text)
    return bool(found and str(int(found[1]) + 1).endswith(found[2]))


def _first_month(quarter: re.Match[str]) -> str:
    return f"{quarter[1] or quarter[4]}{3 * int(quarter[2] or quarter[3]) - 2:02}"


def _by_the_clock(dates: pd.Index | pd.Series) -> pd.DatetimeIndex:
    instants, found = Dates().instants(pd.Series(dates))
    return instants.tz_convert(found.zone).tz_localize(None).as_unit("us")
