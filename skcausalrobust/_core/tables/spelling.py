"""How gaps, numbers and dates are written as text."""

import re
from numbers import Real
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np

# As read_csv reads them, so that a label is the same before and after being saved.
NO_LABEL = {"", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT"}
NO_LABEL |= {"None", "NULL", "null"}
NO_MEASUREMENT = re.compile(
    r"[-.?*]*|#?<?n[/.]?a[nt.>]?|null|none|missing|unknown", re.I
)
BOUND = re.compile(r"[<>≤≥]=?\s*-?[\d.]+")
WITH_COMMAS = re.compile(r"-?\d[\d.]*(,\d[\d.]*)+")
TIME_OF_DAY = re.compile(r"(\d\d?):(\d\d)(:\d\d)?")
DURATION = re.compile(r"-?\d+ days?(,? \+?[\d:.]+)?")

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_MONTH = rf"(?P<name>{_MONTHS.replace(' ', '|')})[a-z]*\.?"
_WEEKDAY, _DAY = r"([a-z]+,? )?", r"(?P<day>\d\d?)(st|nd|rd|th)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_TIME = (
    r"([T\s,]+(?P<hour>\d\d?)(?P<rest>(:\d\d){1,2}(\.\d+)?)\s*(?P<half>[ap]m)?"
    r"\s*(?P<zone>Z|UTC|GMT|[+-][\d:]+)?)?"
)
_DATES = [
    re.compile(date + _TIME, re.I)
    for date in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)([-/.](?P<day>\d\d?))?",
        # With a year of two digits, only slashes tell a date from a version or a code.
        rf"(?P<month>\d\d?)[-/.](?P<day>\d\d?)(?P<unclear>/|[-.](?=\d{{4}})){_YEAR}",
        rf"{_WEEKDAY}{_DAY}[- ]?{_MONTH},?[- ]?{_YEAR}",
        rf"{_WEEKDAY}{_MONTH}[- ]({_DAY},? )?(?P<year>\d{{4}})",
    )
]


class UnreadableError(ValueError):
    """Says what a column holds that it should not, and the fix."""


class WrittenDate(NamedTuple):
    """Both readings in ISO 8601. ``zone`` is "naive", "utc" or "local"."""

    month_first: str
    day_first: str
    zone: str
    has_short_year: bool


def spelled(value: Any) -> str:
    """Write 1, 1.0 and a float32 of it alike."""
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if isinstance(value, str | bool) or not isinstance(value, Real):
        return normalize("NFC", str(value))
    return str(int(value)) if value % 1 == 0 else f"{value:.6g}"  # type: ignore[call-overload]


def parse_number(value: Any) -> float:
    text = str(value) if isinstance(value, Real) else spelled(value)
    text = normalize("NFKC", text).replace("\N{MINUS SIGN}", "-").strip().lower()
    if text in ("true", "false"):
        return float(text == "true")
    try:
        return np.nan if "_" in text else float(text)
    except ValueError:
        return np.nan


def parse_date(text: str) -> WrittenDate | None:
    """A time without a zone is written as one in UTC."""
    if not (match := next(filter(None, (f.fullmatch(text) for f in _DATES)), None)):
        return None
    parts = {name: part for name, part in match.groupdict().items() if part}
    year, day, hour = (
        int(parts["year"]),
        int(parts.get("day", 1)),
        int(parts.get("hour", 0)),
    )
    month = int(parts.get("month") or _MONTHS.index(parts["name"].lower()) // 4 + 1)
    if has_short_year := len(parts["year"]) == 2:
        year += 2000 if year < 69 else 1900  # as POSIX has it
    if "half" in parts:
        hour = hour % 12 + 12 * (parts["half"].lower() == "pm")
    offset = parts.get("zone", "")
    zone = "local" if re.search("[1-9]", offset) else "utc" if offset else "naive"
    time = f"T{hour:02}{parts.get('rest', ':00')}{offset if zone == 'local' else 'Z'}"
    first, second = (
        f"{year:04}-{a:02}-{b:02}{time}" for a, b in [(month, day), (day, month)]
    )
    return WrittenDate(
        first, second if "unclear" in parts else first, zone, has_short_year
    )
