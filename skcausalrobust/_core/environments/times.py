"""Which labels are times, and when they are."""

from functools import lru_cache

import numpy as np
import pandas as pd

from ..aliases import Floats
from ..columns import column_kind
from ..tables.columns import Dates
from ..tables.spelling import parse_date

_YEARS = (1800, 2200)
_DAYS_A_YEAR = 365.2425
_PART_OF_YEAR = r"^(\d{4})(?:[- ]?([QW])(\d\d?))?$"


def as_years(labels: pd.Index) -> Floats | None:
    """Return the time at which each label starts, in years, if all are times.

    Those are dates and periods, as such or as text; calendar years; numbers such as
    202401; and intervals of any of these. Dates that can be read in two ways raise.
    """
    kind = column_kind(labels)
    if not len(labels) or isinstance(labels[0], tuple):
        return None
    if isinstance(labels[0], pd.Interval):
        middles = pd.IntervalIndex(labels).mid
        years = as_years(middles.round() if middles.dtype.kind == "f" else middles)
    elif kind == "number":
        years = _of_numbers(labels.to_numpy(np.float64))
    elif kind == "text":
        years = _of_text(tuple(labels))
    else:
        return _of_dates(labels) if kind == "date" else None
    if years is None or not ((years > _YEARS[0] - 0.1) & (years < _YEARS[1])).all():
        return None
    return years


def _of_numbers(numbers: Floats) -> Floats | None:
    if (numbers % 1).any():
        return None
    if numbers.max() < 10_000:
        return numbers
    text = pd.Index(numbers).map("{:.0f}".format)
    form = {6: "%Y%m", 8: "%Y%m%d"}.get(len(text[0]))
    if form is None or text.str.len().nunique() > 1:
        return None
    return _of_dates(pd.to_datetime(text, format=form, errors="coerce"))


@lru_cache(maxsize=8)  # one call reads its labels several times
def _of_text(labels: tuple[str, ...]) -> Floats | None:
    text = pd.Index([str(each).strip() for each in labels])
    if parse_date(text[0]):
        return _of_dates(text) if all(map(parse_date, text)) else None
    if not text[0][:4].isdecimal():
        return None
    if text.str.fullmatch(r"\d{6}|\d{8}").all():
        return _of_numbers(text.to_numpy(np.float64))
    year, part, count = (
        c for _, c in text.str.upper().str.extract(_PART_OF_YEAR).items()
    )
    if (part == "W").all():
        weeks = year + "-" + count + "-1"
        return _of_dates(pd.to_datetime(weeks, format="%G-%V-%u", errors="coerce"))
    quarters = count.astype(float).fillna(1).where(part != "W")
    return (
        year.astype(float) + (quarters.where(quarters.between(1, 4)) - 1) / 4
    ).to_numpy()


def _of_dates(dates: pd.Index | pd.Series) -> Floats:
    return 1970 + Dates().floats(pd.Series(dates)) / _DAYS_A_YEAR
