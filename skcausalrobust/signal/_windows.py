"""From a long table of samples to windows of equal length."""

import warnings
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .._core.sklearn_private import Interval, validate_params
from ._resampling import frames, n_resampled, resample
from ._stretches import Stretch, find_stretches
from ._table import Columns, SampleTable, check_table

_MAX_UPSAMPLING = 25
_POSITIVE = Interval(Real, 0, None, closed="neither")


@validate_params(
    {
        "channels": [str, "array-like"],
        "labels": [str, "array-like", None],
        "recording": [str, "array-like", None],
        "time": [str, None],
        "source_rate": [_POSITIVE, str, None],
        "sampling_rate": [_POSITIVE],
        "duration": [_POSITIVE],
        "step": [_POSITIVE, None],
        "max_gap": [_POSITIVE, None],
        "return_skipped": ["boolean"],
    },
    prefer_skip_nested_validation=True,
)
def make_windows(
    samples: Any,
    *,
    channels: Columns = ("x", "y", "z"),
    labels: Columns | None = None,
    recording: Columns | None = None,
    time: str | None = None,
    source_rate: float | str | None = None,
    sampling_rate: float = 50,
    duration: float = 5.0,
    step: float | None = None,
    max_gap: float | None = None,
    return_skipped: bool = False,
) -> tuple[Any, ...]:
    """Cut a long table of samples into windows at one sampling rate.

    A window never crosses a recording, a change of any label, or a gap. Each unbroken
    stretch is resampled on its own, with an anti-aliasing filter. Neighbouring
    windows overlap, so split them by subject or data set, never at random.

    Time stamps may be irregular and in any order. Repeated rows count once, samples
    that share a stamp or arrive in a burst are spaced evenly up to the next, and a
    clock that restarts begins a new stretch. Rows with a missing value, a missing
    stamp or a stray stamp of zero leave a gap.

    Parameters
    ----------
    samples : DataFrame
        One row for each sample, in pandas, polars or pyarrow. The tables of the
        ``load_*`` sensor readers need no other argument. The outer levels of the index
        count as columns, and so does the last one if its name is asked for.
    channels : str or list of str, default=("x", "y", "z")
        The columns of measurements.
    labels : str or list of str, default=None
        The columns that describe a window. By default, every column that is not a
        channel, the time or the rate.
    recording : str or list of str, default=None
        The columns that together identify a recording; they are labels too. By
        default, those of ``dataset``, ``subject`` and ``recording`` that exist.
    time : str, default=None
        The column of time stamps: seconds, dates, time spans or ISO 8601 text. By
        default ``time`` if it exists, else an index of dates or time spans.
    source_rate : float or str, default=None
        The rate of the samples in Hz, or the column that holds it. By default
        ``sampling_rate``, if it exists. Recordings without time stamps are taken to
        be in order at this rate.
    sampling_rate : float, default=50
        The rate of the windows in Hz.
    duration : float, default=5.0
        The length of a window in seconds.
    step : float, default=None
        Seconds between the starts of windows. By default half of ``duration``.
    max_gap : float, default=None
        The longest time between two samples, in seconds, that is bridged by
        interpolation. By default 0.1, or 3.5 sample periods if that is longer.
    return_skipped : bool, default=False
        Return the stretches that are shorter than a window, or have no stamps or
        values, instead of counting them in a warning.

    Returns
    -------
    windows : ndarray of shape (n_windows, n_channels, n_times)
        The windows, by recording and then by time.
    labels : DataFrame of shape (n_windows, n_labels + 1)
        Each window's labels, and ``window_start`` in seconds on the recording's clock
        (since 1970 for dates).
    skipped : DataFrame
        The labels and ``seconds`` of each stretch that gave no window. Only with
        ``return_skipped``.

    See Also
    --------
    GaitClassifier : The recommended model for windows of walking and stairs.
    DFTFeatures : Spectra of windows.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from skcausalrobust import make_windows
    >>> time = np.arange(1500) / 100
    >>> samples = pd.DataFrame({"time": time, "x": np.sin(time), "subject": "a"})
    >>> samples["activity"] = np.where(time < 8, "walking", "running")
    >>> windows, labels = make_windows(samples, channels="x")
    >>> windows.shape
    (3, 1, 250)
    >>> labels
      subject activity  window_start
    0       a  walking           0.0
    1       a  walking           2.5
    2       a  running           8.0
    """
    step = duration / 2 if step is None else step
    n_times, stride = round(duration * sampling_rate), round(step * sampling_rate)
    if n_times < 2 or stride < 1:
        raise ValueError(
            f"At sampling_rate={sampling_rate}, duration={duration} and step={step} "
            f"are {n_times} and {stride} sample(s). Raise them: both are in seconds."
        )
    table = check_table(samples, channels, labels, recording, time, source_rate)

    stretches, counts, too_short = [], [], []
    for stretch in find_stretches(table, max_gap):
        n_samples = n_resampled(stretch.times, stretch.period, sampling_rate)
        if n_samples < n_times or len(stretch.rows) < 2:
            too_short.append((stretch.rows[0], stretch.seconds))
            continue
        _check_upsampling(table, stretch, sampling_rate)
        stretches.append(stretch)
        counts.append((n_samples - n_times) // stride + 1)
    skipped = _labels_of(table, [row for row, _ in too_short])
    skipped["seconds"] = np.array([seconds for _, seconds in too_short], dtype=float)
    if not stretches:
        raise ValueError(_no_windows_message(skipped, duration))

    windows = np.empty((sum(counts), table.values.shape[1], n_times))
    starts = np.empty(len(windows))
    ends = np.cumsum(counts)
    for (rows, times, period), count, end in zip(stretches, counts, ends, strict=True):
        signal = resample(times, table.values.take(rows, 0), period, sampling_rate)
        windows[end - count : end] = frames(signal.T, n_times, stride).swapaxes(0, 1)
        starts[end - count : end] = times[0] + np.arange(count) * stride / sampling_rate
    window_labels = _labels_of(table, np.repeat([s.rows[0] for s in stretches], counts))
    window_labels["window_start"] = starts

    if return_skipped:
        return windows, window_labels, skipped
    if too_short:
        warnings.warn(
            f"{len(skipped)} recording(s), or parts between gaps and label changes, "
            f"gave no window: they are shorter than {duration:g} s, or lack stamps or "
            f"values ({skipped['seconds'].sum():.1f} s in all). The first is in "
            f"{table.describe(too_short[0][0])}. return_skipped=True lists them.",
            stacklevel=3,
        )
    return windows, window_labels


def _labels_of(table: SampleTable, rows: Any) -> pd.DataFrame:
    labels = table.labels.iloc[rows].reset_index(drop=True)
    for name in labels.select_dtypes("category"):
        labels[name] = labels[name].cat.remove_unused_categories()
    return labels


def _check_upsampling(table: SampleTable, stretch: Stretch, rate: float) -> None:
    if stretch.period * rate > _MAX_UPSAMPLING:
        raise ValueError(
            f"The samples of {table.describe(stretch.rows[0])} come at "
            f"{1 / stretch.period:.3g} Hz, over {_MAX_UPSAMPLING} times slower than "
            f"sampling_rate={rate}. Numeric time stamps must be in seconds: divide "
            "milliseconds by 1000. If they truly are that slow, lower sampling_rate."
        )


def _no_windows_message(skipped: pd.DataFrame, duration: float) -> str:
    message = (
        f"None of the {len(skipped)} unbroken stretch(es) of samples lasts "
        f"duration={duration:g} s; the longest has {skipped['seconds'].max():.3g} s. "
        "Lower duration, or raise max_gap."
    )
    labels = skipped.drop(columns="seconds")
    n_changes = (labels != labels.shift()).sum()
    if len(skipped) > 1 and len(n_changes) and n_changes.max() > len(skipped) / 2:
        message += (
            f" The column {n_changes.idxmax()!r} changes most often. If it is no "
            "label, list those that are as labels=; if it tells apart recordings made "
            "at the same time, add it to recording=."
        )
    return message
