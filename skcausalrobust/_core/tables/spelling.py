"""How gaps, numbers and dates are written as text."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

# As read_csv reads them, so that a label is the same before and after being saved.
NO_LABEL = ["", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT"]
NO_LABEL += ["None", "NULL", "null"]
_NO_MEASUREMENT = r"[-.?*\s]*|#?<?n[/.]?a[nt.>]?|null|none|missing|unknown"

_TIME = r"([T\s,]+\d\d?[:\d.\s]*([ap]m)?\s*(Z|UTC|GMT|[+-][\d:]+)?)?"
_ZONE = r":\d\d[.\d]*\s*(?:[ap]m)?\s*(?:Z|UTC|GMT|[+-][\d:]+)$"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(st|nd|rd|th)?"
_DATE = (
    r"\d{4}[-/.]\d\d?([-/.]\d\d?)?"
    rf"|([a-z]+,? )?({_DAY}[- ]?{_MONTH}|{_MONTH} {_DAY}),?[- ]?\d\d(\d\d)?"
    rf"|{_MONTH}[- ]\d{{4}}"
)
# With a year of two digits, only slashes tell a date from a version or a code.
_YEAR_LAST = r"^(\d\d?)[-/.](\d\d?)([-.]\d{4}|/\d{4}|/\d\d)\b(.*)"


class UnreadableError(ValueError):
    """Says what a column holds that it should not, and the fix."""


def spelled(value: Any) -> str:
    """Write 1, 1.0 and a float32 of it alike."""
    if isinstance(value, bool) or not isinstance(value, Real):
        return str(value)
    return str(int(value)) if value % 1 == 0 else f"{value:.6g}"  # type: ignore[call-overload]


def is_mark(values: pd.Series) -> pd.Series:
    """Tell what is written in place of a number or a date."""
    text = values.astype(str).str.strip()
    return values.isna() | text.str.fullmatch(_NO_MEASUREMENT, case=False)


def parse_numbers(values: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(values, errors="coerce").astype(np.float64)
    words = values[numbers.isna()].astype(str).str.strip().str.lower()
    return numbers.fillna(words.map({"false": 0.0, "true": 1.0}).astype(np.float64))


def parse_dates(text: pd.Series, day_first: bool) -> pd.Series:
    """Return instants in UTC, taking a time without a zone as one in UTC."""
    parts = text.str.extract(_YEAR_LAST).dropna()
    if len(parts):
        day, month = (parts[0], parts[1]) if day_first else (parts[1], parts[0])
        year = parts[2].str[1:].astype(int)
        year += (year < 100) * np.where(year < 69, 2000, 1900)  # as POSIX has it
        iso = year.astype(str) + "-" + month.str.zfill(2) + "-" + day.str.zfill(2)
        text = (iso + parts[3]).where(month.astype(int) <= 12, "").combine_first(text)
    dates = text.where(text.str.fullmatch(f"(?:{_DATE}){_TIME}", case=False))
    return pd.to_datetime(dates, format="mixed", utc=True, errors="coerce")


def zones(text: pd.Series) -> set[str]:
    """Tell which of "naive", "utc" and "local" times are among some dates."""
    has_zone = text.str.contains(_ZONE, case=False)
    is_utc = text.str.contains(r"(?:Z|UTC|GMT|[+-][0:]+)$")
    return set(np.where(has_zone, np.where(is_utc, "utc", "local"), "naive"))
