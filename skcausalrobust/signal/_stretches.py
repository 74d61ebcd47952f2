"""Unbroken stretches of a table: one recording, one set of labels, no gap."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._algorithms.signal import clock
from ._table import SampleTable


class Stretch(NamedTuple):
    """Table rows in time order, their times, and the usual step between those."""

    rows: NDArray[np.intp]
    times: NDArray[np.float64]
    period: float


def find_stretches(table: SampleTable, max_gap: float | None) -> Iterator[Stretch]:
    """Yield the stretches, which hold finite values only."""
    is_finite = np.isfinite(table.values).all(axis=1)
    for recording in table.recordings():
        for rows, times, period in _timed_sessions(table, recording):
            # Counted before bad rows go, since those may be where the label changed.
            n_changes = np.cumsum(np.diff(table.label_codes[rows], prepend=0) != 0)
            kept = np.flatnonzero(is_finite[rows])
            if not len(kept):
                yield Stretch(rows[:1], times[:1], 0.0)
                continue
            limit = max(0.1, 3.5 * period) if max_gap is None else max_gap
            is_gap = np.diff(times[kept]) > limit + 1e-3 * period
            breaks = np.flatnonzero(is_gap | (np.diff(n_changes[kept]) != 0)) + 1
            for part in np.split(kept, breaks):
                yield Stretch(rows[part], times[part], period)


def _timed_sessions(table: SampleTable, rows: NDArray[np.intp]) -> Iterator[Stretch]:
    """Give a recording's rows times: from their stamps, else from their order."""
    rate = table.rates[rows[0]]
    stamped = rows[clock.trusted_stamps(table.stamps[rows])]
    stamps = table.stamps[stamped]
    if len(stamps) and stamps.min() < stamps.max():
        for order in clock.sessions(stamps, table.values[stamped]):
            if stamps[order[0]] == stamps[order[-1]]:
                yield Stretch(stamped[order[:1]], stamps[order[:1]], 0.0)
                continue
            times, period = clock.spread_ties(stamps[order])
            if len(order) > 10 and abs(np.log10(period * rate)) > 0.5:
                raise ValueError(
                    f"The time stamps of {table.describe(rows[0])} imply "
                    f"{1 / period:.3g} Hz, but its rate is given as {rate:g} Hz. "
                    "Numeric stamps must be in seconds: convert them, or correct the "
                    "rate."
                )
            yield Stretch(stamped[order], times, period)
    elif np.isfinite(rate):
        # With no clock, nothing says that rows apart in the table join up.
        for block in np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1):
            yield Stretch(block, (block - rows[0]) / rate, 1 / rate)
    elif len(rows) == 1:
        yield Stretch(rows, np.zeros(1), 0.0)
    else:
        raise ValueError(
            f"The time stamps of {table.describe(rows[0])} are missing or all equal. "
            "Give its rate in Hz as source_rate=, or drop it."
        )
