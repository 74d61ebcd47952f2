"""Reading a censored target, and refusing the kinds that are not supported."""

from typing import Any

import numpy as np
import pandas as pd

from ..aliases import Values

RECORD = np.dtype([("event", "?"), ("time", "f8")])
HOW_TO_BUILD = 'numpy.rec.fromarrays([event == 1, time], names="event,time")'


def looks_censored(y: Any) -> bool:
    """Tell a structured array, or a frame of one boolean and one number."""
    if isinstance(y, pd.DataFrame):
        kinds = "".join(sorted(dtype.kind for dtype in y.dtypes))
        return kinds in ("bf", "bi", "bu")
    return bool(getattr(getattr(y, "dtype", None), "names", None))


def read_records(y: Any) -> Values:
    """Return ``y`` as scikit-survival's models take it: an event, and then a time."""
    parts = _parts(y)
    is_flag = [part.dtype.kind == "b" for part in parts]
    if sum(is_flag) != 1:
        is_flag = [bool(part.isin([0, 1]).all()) for part in parts]
    event, time = parts[::-1] if is_flag == [False, True] else parts
    if not any(is_flag):
        event = min(parts, key=lambda part: part.nunique())
        raise ValueError(
            f"The event of y must be True or False, but {event.name!r} holds "
            f"{event.unique()[:5].tolist()}. Competing risks are not supported. For "
            "codes of one kind of event, pass a comparison, such as status == 2."
        )
    if time.dtype.kind not in "iuf":
        raise ValueError(
            f"The times of y must be numbers, but {time.name!r} holds "
            f"{time.dtype}. Divide durations by a unit, such as Timedelta(days=1)."
        )
    if (wrong := np.flatnonzero(~time.between(0, np.inf, "left"))).size:
        raise ValueError(
            f"y has {wrong.size} negative or infinite time(s), the first in row "
            f"{wrong[0]}. Count each time from the start of the row's follow-up."
        )
    records = np.empty(len(time), [(str(event.name), "?"), (str(time.name), "f8")])
    records[str(event.name)], records[str(time.name)] = event, time
    return records


def _parts(y: Any) -> list[pd.Series]:
    if not isinstance(y, pd.DataFrame) and not looks_censored(y):
        y = y.tolist() if hasattr(y, "tolist") else y
    table = pd.DataFrame(y).infer_objects()
    if table.shape[1] == 3:
        raise ValueError(
            f"y has three parts, {table.columns.tolist()}. Late entry (left "
            "truncation), start and stop times and competing risks are not supported. "
            "Pass one event and one time, counted from the start of follow-up."
        )
    if table.shape[1] != 2:
        raise ValueError(
            f"y must hold an event and a time for each row. Build it with "
            f"{HOW_TO_BUILD}."
        )
    if (gaps := np.flatnonzero(table.isna().any(axis=1))).size:
        raise ValueError(
            f"Input y contains NaN: {gaps.size} row(s) lack an event or a time, "
            f"the first being row {gaps[0]}. Drop those rows."
        )
    return [part for _, part in table.items()]


def encode_records(y: Values) -> Values:
    return np.asarray(y).astype(RECORD)  # fields are paired by position


def cut_at(y: Values, horizon: float) -> Values:
    """Return the records as if follow-up had stopped at the horizon."""
    cut = y.copy()
    cut["event"] &= y["time"] <= horizon
    cut["time"] = np.minimum(y["time"], horizon)
    return cut


def reaches(y: Values, horizon: float) -> bool:
    """Tell if some row was followed up to the horizon, or every outcome is known."""
    return bool(y["time"].max(initial=0) >= horizon or y["event"].all())
