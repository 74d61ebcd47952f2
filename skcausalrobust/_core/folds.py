"""Choosing rows: folds for cross-fitting, and samples."""

from itertools import pairwise

import numpy as np
import pandas as pd
from sklearn.model_selection import PredefinedSplit

from .aliases import Floats, Indices, Split


def deal_folds(
    n_folds: int,
    strata: list[Indices],
    rng: np.random.Generator,
    units: Indices | None = None,
) -> Indices:
    """Return each row's fold. Dealt like cards, each fold gets its share of the strata.

    Rows of one unit stay together. scikit-learn's stratified splitters would refuse,
    or warn of, the strata with a row or two that small environments have.
    """
    first_rows = members = np.arange(len(strata[0]))
    if units is not None:
        _, first_rows, members = np.unique(units, True, True)
    keys = [rng.random(len(first_rows)), *(each[first_rows] for each in strata[::-1])]
    return (np.argsort(np.lexsort(keys)) % n_folds)[members]


def environment_folds(codes: Indices, max_folds: int) -> Indices:
    """Return each row's fold, with whole environments dealt out largest first."""
    largest_first = np.argsort(-np.bincount(codes), kind="stable")
    return (np.argsort(largest_first) % max_folds)[codes]


def leave_each_out(folds: Indices) -> list[Split]:
    return list(PredefinedSplit(folds).split())


def held_out_splits(
    codes: Indices, subjects: Indices | None, max_folds: int
) -> list[Split]:
    """Hold out environments, and half of the subjects too where those recur.

    Otherwise remembering a subject would pass for generalising.
    """
    splits = leave_each_out(environment_folds(codes, max_folds))
    if (
        subjects is None
        or (pd.Series(codes).groupby(subjects).nunique() > 1).mean() <= 0.5
    ):
        return splits
    odd = subjects % 2 == 1
    halves = [
        (train[odd[train] != side], test[odd[test] == side])
        for train, test in splits
        for side in (False, True)
    ]
    return halves if all(len(train) for train, _ in halves) else splits


def forward_splits(times: Floats, n_folds: int, length: int) -> list[Split]:
    """Test on each of the last stretches of ``length`` periods, after all before it."""
    periods, codes = np.unique(times, return_inverse=True)
    edges = np.unique((len(periods) - length * np.arange(n_folds + 1)).clip(1))
    return [
        (
            np.flatnonzero(codes < start),
            np.flatnonzero((codes >= start) & (codes < end)),
        )
        for start, end in pairwise(edges)
    ]


def thinned_rows(n_rows: int, limit: int) -> Indices:
    """Return at most ``limit`` evenly spaced positions."""
    kept = min(n_rows, limit)
    return np.arange(kept) * n_rows // kept
