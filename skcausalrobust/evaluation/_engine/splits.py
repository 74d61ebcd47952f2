"""Splits within environments that keep dependent rows together."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.ndimage import maximum_filter1d
from scipy.sparse.csgraph import reverse_cuthill_mckee

from ..._core.aliases import Indices, Split
from ..._core.folds import leave_each_out

# Two windows overlap if this many consecutive samples are equal in every channel.
_SIGNATURE_LENGTH = 4


def subject_splits(
    subjects: Indices, strata: Indices, max_splits: int, rng: np.random.Generator
) -> list[Split]:
    """Leave each subject out; one with a single class goes with one who has another.

    Left out alone, such a subject has no AUC, and tilts the training rows against its
    own class, so that a useless model scores far below chance.
    """
    _, subjects = np.unique(subjects, return_inverse=True)
    subjects = rng.permutation(subjects.max() + 1)[subjects]
    held = pd.Series(strata).groupby(subjects)
    is_mixed = (held.nunique() > 1) | (np.ptp(strata) == 0)
    only_class = held.first()[~is_mixed]
    # The two commonest classes can each give one subject to this many more folds.
    n_mixed, n_pairs = is_mixed.sum(), only_class.value_counts().iloc[1:2].sum()
    folds = is_mixed.cumsum() - 1
    folds[~is_mixed] = n_mixed + only_class.groupby(only_class).cumcount()
    n_splits = np.clip(n_mixed + n_pairs, 1, max_splits)
    return leave_each_out(folds.to_numpy()[subjects] % n_splits)


def blocked_splits(strata: Indices, n_splits: int, gap: int) -> Iterator[Split]:
    """Test on consecutive rows of each stratum; train on those over ``gap`` away."""
    by_stratum = pd.Series(strata).groupby(strata)
    folds = np.asarray(by_stratum.cumcount() * n_splits // by_stratum.transform("size"))
    for fold in np.unique(folds):
        near_test = maximum_filter1d(folds == fold, 2 * gap + 1, mode="constant")
        yield np.flatnonzero(~near_test), np.flatnonzero(folds == fold)


def recording_order(windows: NDArray) -> tuple[Indices, int]:
    """Order windows so that those which share samples are neighbours.

    ``windows`` has shape (n_windows, n_channels, n_times). Returns the order, and the
    greatest distance in it between two windows that overlap.
    """
    n_windows = len(windows)
    earlier, later = _overlapping_pairs(windows)
    given = np.arange(n_windows)
    if not earlier.size:
        return given, 0
    shape = n_windows, n_windows
    links = sparse.csr_array((np.ones(len(earlier)), (earlier, later)), shape)
    chained = reverse_cuthill_mckee(links).astype(np.intp)

    def reach(order: Indices) -> int:
        position = np.argsort(order)
        return int(np.abs(position[earlier] - position[later]).max())

    order = min(given, chained, key=reach)
    return order, reach(order)


def _overlapping_pairs(windows: NDArray) -> tuple[Indices, Indices]:
    """Find each window's first samples inside the others, by hashing."""
    n_windows, _, n_times = windows.shape
    length = min(_SIGNATURE_LENGTH, n_times)
    last = n_times - length
    # Sums of odd multiples wrap around in uint64, which is all that a hash needs.
    samples = np.zeros((n_windows, n_times), dtype=np.uint64)
    for channel in windows.transpose(1, 0, 2):
        hashed = pd.util.hash_array(channel.ravel(), categorize=False)
        samples = samples * np.uint64(1_000_003) + hashed.reshape(channel.shape)
    signatures = np.zeros((n_windows, last + 1), dtype=np.uint64)
    for step in range(length):
        signatures *= np.uint64(0x9E3779B97F4A7C15)
        signatures += samples[:, step : step + last + 1]

    # A start that several windows share is a flat or repeating stretch, which says
    # nothing about where a window came from.
    starts = pd.Series(signatures[:, 0]).drop_duplicates(keep=False)
    found = pd.Index(starts).get_indexer(signatures.ravel()).reshape(signatures.shape)
    earlier, offset = np.nonzero(found >= 0)
    later = starts.index.to_numpy()[found[earlier, offset]]
    # Coarse sensors repeat short runs by chance, so the overlap's end must agree too.
    ends_agree = signatures[earlier, last] == signatures[later, last - offset]
    real = (earlier != later) & ends_agree
    return earlier[real], later[real]


def draw_evenly(
    sources: list[Indices], strata: Indices, n_rows: int, rng: np.random.Generator
) -> Indices:
    """Draw ``n_rows`` rows, as many from each source, keeping its shares of strata.

    What a small source cannot supply comes from the others.
    """
    shuffled, positions, start = [], [], 0
    for position, rows in enumerate(sorted(sources, key=len)):
        size = min(len(rows), n_rows // (len(sources) - position))
        n_rows -= size
        shuffled.append(rng.permutation(rows))
        if size > 1:
            # Steps from end to end reach the first and the last stratum, however rare.
            steps = np.arange(size) * ((len(rows) - 1) / (size - 1))
            positions.append(start + np.rint(steps).astype(np.intp))
        elif size:
            positions.append(np.array([start + rng.integers(len(rows))]))
        start += len(rows)
    rows = np.concatenate(shuffled)
    if (classes := strata[rows]).any():
        owners = np.repeat(np.arange(len(sources)), sorted(map(len, sources)))
        rows = rows[np.argsort(owners * (classes.max() + 1) + classes, stable=True)]
    return np.sort(rows[np.concatenate(positions)])
