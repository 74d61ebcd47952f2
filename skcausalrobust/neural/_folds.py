"""Which rows a rehearsal holds out, and which early stopping does."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .._core.aliases import Indices
from .._core.folds import environment_folds, leave_each_out

# Enough for windows that overlap by three quarters.
_WINDOWS_BETWEEN = 3
# One run to a fold would make a model of sorted rows extrapolate.
_RUNS_PER_FOLD = 4
# More held-out rows would not change a choice.
_ENOUGH_ROWS = 10_000


class Holdout(NamedTuple):
    """Positions among the rows, and the unit that each held-out one belongs to."""

    train: Indices
    test: Indices
    units: Indices


def by_environment(
    codes: Indices, classes: Indices, n_folds: int
) -> list[Holdout] | None:
    """Hold out whole environments, unless that leaves under a third of the rows."""
    folds = environment_folds(codes, n_folds)
    if np.bincount(folds).max() > 2 / 3 * len(codes):
        return None
    # No run can be blamed for missing a class that it has never seen.
    splits = [(a, b[np.isin(classes[b], classes[a])]) for a, b in leave_each_out(folds)]
    return _holdouts(splits, codes) if all(len(b) for _, b in splits) else None


def by_runs(codes: Indices, classes: Indices, n_folds: int) -> list[Holdout]:
    """Hold out runs of consecutive rows, from each class in each environment.

    Neighbours often share a subject or samples, so rows at random would be too easy.
    """
    keys = codes * (classes.max() + 1) + classes
    _, strata, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    starts = (np.cumsum(sizes) - sizes)[strata]
    places = np.argsort(np.argsort(strata, kind="stable")) - starts
    n_runs = np.minimum(_RUNS_PER_FOLD * n_folds, sizes)[strata]
    runs = places * n_runs // sizes[strata]
    # Each stratum starts at another fold, so that small ones spread over all.
    splits = leave_each_out((runs + strata) % n_folds)
    holdouts = _holdouts(splits, runs * (codes.max() + 1) + codes)
    n_before = np.cumsum([0, *(len(each.test) for each in holdouts)])
    return holdouts[: np.searchsorted(n_before, _ENOUGH_ROWS)]


def _holdouts(
    splits: Iterable[tuple[Indices, Indices]], units: Indices
) -> list[Holdout]:
    return [
        Holdout(a, b, np.unique(units[b], return_inverse=True)[1]) for a, b in splits
    ]


def hold_out(
    rows: Indices,
    strata: Indices,
    fraction: float,
    rng: np.random.Generator,
    *,
    windows: bool,
) -> tuple[Indices, Indices]:
    """Split ``rows`` into training and validation rows, within each stratum.

    Neighbouring ``windows`` share samples, so they are held out as one run, and
    those on either side of it are left out.
    """
    if not windows:
        rows = rng.permutation(rows)
    rows = rows[np.argsort(strata[rows], kind="stable")]
    _, codes, sizes = np.unique(strata[rows], return_inverse=True, return_counts=True)
    n_held = np.floor(fraction * sizes).astype(np.intp)
    if not n_held.any():
        raise ValueError(
            f"validation_fraction={fraction} holds out no row, since the environments "
            "are too small. Raise it, or train without early stopping."
        )
    gaps = windows * (n_held > 0) * np.minimum(_WINDOWS_BETWEEN, (sizes - n_held) // 4)
    # Each stratum is a ring, on which the run starts anywhere.
    ranks = (np.arange(len(rows)) + rng.integers(sizes)[codes]) % sizes[codes]
    trained = ((n_held + gaps)[codes] <= ranks) & (ranks < (sizes - gaps)[codes])
    return np.sort(rows[trained]), np.sort(rows[ranks < n_held[codes]])
