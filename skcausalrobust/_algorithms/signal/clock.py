"""From the time stamps that devices really write to a strictly increasing clock."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Rows = NDArray[np.intp]

_MANY = 20  # More steps, or alternations, than jitter and stray rows produce.


def trusted_stamps(stamps: Array) -> NDArray[np.bool_]:
    """Mark the stamps that are not missing. Loggers also write zero for "missing".

    A clock may start at zero, so as many zeros count as other stamps have samples.
    """
    trusted = np.isfinite(stamps)
    zeros = np.flatnonzero(stamps == 0)
    if len(zeros) > 1:
        counts = np.unique(stamps[trusted & (stamps != 0)], return_counts=True)[1]
        trusted[zeros[int(np.median(counts)) if len(counts) else 0 :]] = False
    return trusted


def sessions(stamps: Array, values: Array) -> list[Rows]:
    """Return the rows in time order, without repeats, for each run of the clock.

    After a clock restarts, its stamps cover the same times again, and sorting would
    riffle the runs together. Rows that are merely out of place do not alternate so.
    """
    order = _time_order(stamps, values)
    steps = np.diff(stamps)
    restarts = np.flatnonzero(steps < -_MANY * np.median(np.abs(steps))) + 1
    runs = np.searchsorted(restarts, order, side="right")
    n_returns = np.bincount(runs[1:][np.diff(runs) != 0], minlength=1)
    if n_returns.max() <= _MANY:
        return [order]
    return [
        rows[_time_order(stamps[rows], values[rows])]
        for rows in np.split(np.arange(len(stamps)), restarts)
    ]


def _time_order(stamps: Array, values: Array) -> Rows:
    order = np.argsort(stamps, kind="stable")
    tied = np.flatnonzero(np.diff(stamps[order]) == 0) + 1
    repeated = (values[order[tied]] == values[order[tied - 1]]).all(axis=1)
    # Within a packet that shares one stamp, equal neighbours are rare and are real.
    if 2 * repeated.sum() > len(tied):
        return np.delete(order, tied[repeated])
    return order


def spread_ties(stamps: Array) -> tuple[Array, float]:
    """Return distinct times for two or more sorted stamps, and the usual period.

    Samples that share a stamp (a radio packet, a clock in whole seconds) are spaced
    evenly up to the next stamp, but not stretched over a gap.
    """
    firsts = np.flatnonzero(np.diff(stamps, prepend=-np.inf) > 0)
    counts = np.diff(firsts, append=len(stamps))
    spacing = np.diff(stamps[firsts]) / counts[:-1]
    period = float(np.median(spacing))
    spacing = np.append(np.where(spacing > 2 * period, period, spacing), period)
    rank = np.arange(len(stamps)) - np.repeat(firsts, counts)
    return stamps + rank * np.repeat(spacing, counts), period
