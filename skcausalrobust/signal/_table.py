"""The columns of a long table of samples, as checked arrays."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._core.aliases import Floats, Indices
from .._core.columns import NUMERIC, TEMPORAL, column_kind
from .._core.frames import as_pandas

Columns = str | Sequence[str]

_RECORDING_COLUMNS = ("dataset", "subject", "recording")


@dataclass(frozen=True)
class SampleTable:
    """One row for each sample. Unknown stamps (seconds) and rates (Hz) are NaN."""

    values: Floats
    stamps: Floats
    rates: Floats
    labels: pd.DataFrame
    label_codes: Indices
    recording_codes: Indices

    def recordings(self) -> list[Indices]:
        """Return the rows of each recording, in the table's order."""
        order = np.argsort(self.recording_codes, kind="stable")
        return np.split(order, np.cumsum(np.bincount(self.recording_codes))[:-1])

    def describe(self, row: int) -> str:
        """Name the recording that holds a row, for messages."""
        pairs = [f"{name}={column.iloc[row]}" for name, column in self.labels.items()]
        return f"the recording with {', '.join(pairs)}" if pairs else "the recording"


def check_table(
    samples: Any,
    channels: Columns,
    labels: Columns | None,
    recording: Columns | None,
    time: str | None,
    source_rate: float | str | None,
) -> SampleTable:
    """Resolve the column arguments of ``make_windows``."""
    if isinstance(samples, str | os.PathLike):
        raise TypeError("samples must be a table, not a path. Read the file first.")
    frame = pd.DataFrame(as_pandas(samples), copy=False)
    if frame.columns.has_duplicates:
        name = frame.columns[frame.columns.duplicated()][0]
        raise ValueError(f"samples has several columns named {name!r}. Rename them.")
    if frame.empty:
        raise ValueError("samples has no rows. Check the filter that selected them.")
    if time is None and "time" not in frame and column_kind(frame.index) in TEMPORAL:
        frame = frame.assign(time=frame.index)
    frame = _with_index(frame, time or "time", labels, recording, _RECORDING_COLUMNS)
    if time is None and "time" in frame:
        time = "time"
    if source_rate is None and "sampling_rate" in frame:
        source_rate = "sampling_rate"
    if time is None and source_rate is None:
        raise ValueError(
            "samples has neither a 'time' nor a 'sampling_rate' column. Name the "
            "column of time stamps as time=, or give the rate in Hz as source_rate=."
        )

    channels = _columns(frame, channels, "channels")
    if not channels:
        raise ValueError("channels is empty. Name the columns of measurements.")
    if recording is None:
        recording = [name for name in _RECORDING_COLUMNS if name in frame]
    recording = _columns(frame, recording, "recording")
    if labels is None:
        labels = [name for name in frame if name not in (*channels, time, source_rate)]
    labels = _columns(frame, labels, "labels")
    labels = [name for name in recording if name not in labels] + labels

    rates = np.broadcast_to(_rates(frame, source_rate), len(frame))
    keys = [frame[name] for name in recording]
    if isinstance(source_rate, str):
        keys.append(rates)
    recording_codes = _joint_codes(keys, len(frame))
    others = [frame[name] for name in labels if name not in recording]
    label_codes = _joint_codes(others, len(frame))
    if label_codes.max() > len(frame) / 2:
        name = max(others, key=pd.Series.nunique).name
        raise ValueError(
            f"The column {name!r} differs in most rows, so it is no label of a window. "
            "List the columns that are as labels=, or name it in channels= or time=."
        )
    stamps = np.broadcast_to(_seconds(frame, time), len(frame))
    unused = frame.drop(columns=[*channels, *labels, time], errors="ignore")
    texts = [each for _, each in unused.items() if column_kind(each) not in NUMERIC]
    for column in [*others, *texts]:
        _refuse_interleaved(column, recording_codes, stamps)
    return SampleTable(
        values=np.column_stack([_numbers(frame[name]) for name in channels]),
        stamps=stamps,
        rates=rates,
        labels=frame[labels],
        label_codes=label_codes,
        recording_codes=recording_codes,
    )


def _refuse_interleaved(column: pd.Series, recordings: Indices, stamps: Floats) -> None:
    """Two people or sensors logged at once would be blended, or cut to shreds."""
    codes, levels = pd.factorize(column)

    def alternates(order: Any) -> bool:
        is_change = (np.diff(codes[order]) != 0) & (np.diff(recordings[order]) == 0)
        return bool(is_change.sum() > max(len(codes) / 10, 20 * len(levels)))

    # Shuffled rows alternate in the table only, and restarted clocks in time only.
    if alternates(slice(None)) and alternates(np.lexsort((stamps, recordings))):
        raise ValueError(
            f"The column {column.name!r} alternates from row to row. If it tells apart "
            "recordings made at the same time, add it to recording=. If not, drop it."
        )


def _with_index(frame: pd.DataFrame, *asked: Columns | None) -> pd.DataFrame:
    """Make columns of the index's levels. The last may only number the rows."""
    names = frame.index.names
    wanted = {name for each in asked if each is not None for name in _listed(each)}
    levels = [
        level
        for level, name in enumerate(names)
        if name not in frame and (level < len(names) - 1 or name in wanted)
    ]
    return frame.reset_index(levels) if levels else frame


def _listed(names: Columns) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _columns(frame: pd.DataFrame, names: Columns, argument: str) -> list[str]:
    names = _listed(names)
    missing = [name for name in names if name not in frame]
    if missing:
        raise ValueError(
            f"samples has no column {missing[0]!r}. Set {argument}= to some of "
            f"{frame.columns.tolist()}."
        )
    return names


def _numbers(column: pd.Series) -> Floats:
    try:
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"The column {column.name!r} must hold numbers: {error}. Convert it with "
            "pandas.to_numeric."
        ) from None


def _rates(frame: pd.DataFrame, source_rate: float | str | None) -> Any:
    if not isinstance(source_rate, str):
        return np.nan if source_rate is None else float(source_rate)
    rates = _numbers(frame[_columns(frame, source_rate, "source_rate")[0]])
    if (rates <= 0).any() or np.isinf(rates).any():
        raise ValueError(f"The column {source_rate!r} must hold positive rates in Hz.")
    return rates


def _seconds(frame: pd.DataFrame, time: str | None) -> Any:
    if time is None:
        return np.nan
    column = frame[_columns(frame, time, "time")[0]].infer_objects()
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.start_time
    if (kind := column_kind(column)) in NUMERIC:
        return _numbers(column)
    if kind != "duration":
        dates = pd.to_datetime(column, format="ISO8601", utc=True, errors="coerce")
        unread = column[dates.isna().to_numpy() & column.notna().to_numpy()]
        if len(unread):
            raise ValueError(
                f"The column {time!r} must hold seconds, dates or ISO 8601 text, but "
                f"holds {unread.iloc[0]!r}. Convert it with pandas.to_datetime."
            )
        column = dates - pd.Timestamp(0, tz="UTC")
    return _numbers(column.dt.total_seconds())


def _joint_codes(columns: list[Any], n_rows: int) -> Indices:
    """Number the combinations in order of appearance; missing is a value too."""
    each = [pd.factorize(column, use_na_sentinel=False)[0] for column in columns]
    joint = each[0] if each else np.zeros(n_rows, dtype=np.intp)
    for codes in each[1:]:
        joint = pd.factorize(joint * (codes.max() + 1) + codes)[0]
    return joint
