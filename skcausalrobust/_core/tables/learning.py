"""Which kind of column some cells are."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..aliases import Masks
from ..columns import NUMERIC, column_kind
from . import spelling
from .columns import (
    Column,
    Dates,
    Durations,
    Empty,
    Labels,
    Numbers,
    are_codes,
    distinct,
)
from .spelling import UnreadableError, parse_date, parse_number, spelled

#: With no more distinct values than this, numbers may be codes, bands or choices.
MAX_CODES = 12
# Of a column's distinct values, this share must be numbers or dates for the rest to be
# typos. Codes of diagnoses, of which a tenth have a letter, stay labels.
_MOSTLY = 0.95
# More are identifiers or prose, which a fitted model should not keep.
_MAX_LEVELS = 1000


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
            return Dates().instants(series)[1]
        found = _measurements_in_text(series)
        if found and not (kind == "category" and type(found) is Numbers):
            return found
    except UnreadableError:
        if strict and kind != "category":
            raise
    levels = tuple(Labels().read(series, exactly=True).categories)
    kept = levels if len(levels) <= _MAX_LEVELS else ()
    return Labels(kept, are_codes(levels)) if levels else Empty()


def is_gap(series: pd.Series) -> Masks:
    """Tell the cells that a column, read by itself, has no value in."""
    return np.asarray(pd.isna(learn_column(series, strict=False).read(series)))


def _measurements_in_text(series: pd.Series) -> Column | None:
    text = [spelled(value).strip() for value in distinct(series)[1]]
    text = [each for each in text if not spelling.NO_MEASUREMENT.fullmatch(each)]
    if len(text) > MAX_CODES:
        text = [each for each in text if not spelling.BOUND.fullmatch(each)]
    if not text:
        return None
    allowed = (1 - _MOSTLY) * len(text)
    unread = [each for each in text if np.isnan(parse_number(each))]
    if len(unread) <= allowed:
        return Numbers(frozenset(unread), was_text=True)
    if len(text) > MAX_CODES and all(map(spelling.WITH_COMMAS.fullmatch, unread)):
        raise UnreadableError(
            f"holds numbers with commas, such as {unread[0]!r}. Pass decimal=',' or "
            "thousands=',' to read_csv, or make it a categorical"
        )
    if all(map(spelling.DURATION.fullmatch, text)):
        return Durations()
    # A few values settle it for most columns of labels.
    if not any(map(parse_date, text[:MAX_CODES])):
        return None
    instants, found = Dates(marks=frozenset(text)).instants(pd.Series(text))
    unread = [text[at] for at in np.flatnonzero(instants.isna())]
    return replace(found, marks=frozenset(unread)) if len(unread) <= allowed else None
