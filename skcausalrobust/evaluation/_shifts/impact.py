"""What each column's shift does to a model: undo it, and see the predictions move."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from ..._core.aliases import Floats, Indices
from ..._core.frames import column_names, frame_like
from ..._core.routing import responder
from ..._core.tables import Labels, learn_column

_MAX_ROWS, _FEWEST_ROWS, _MAX_CELLS, _CELLS_AT_ONCE = 1000, 30, 20_000_000, 2_000_000

Predict = Callable[[pd.DataFrame], Floats]


def predictor(estimator: Any, X: Any) -> Predict:
    """Return what a fitted model makes of a frame, when given in the form of ``X``."""
    check_is_fitted(estimator)
    methods = ["predict_proba", "decision_function", "predict"]
    respond = responder(estimator, next(m for m in methods if hasattr(estimator, m)))

    def predict(frame: pd.DataFrame) -> Floats:
        table = frame.to_numpy() if column_names(X) is None else frame_like(X, frame)
        table = sparse.csr_array(table) if sparse.issparse(X) else table
        found = np.asarray(respond(table, {}))
        if not hasattr(estimator, "classes_"):
            return found.reshape(len(frame), -1)
        if found.ndim == 1 and not hasattr(estimator, "decision_function"):
            found = 1.0 * (found[:, None] == estimator.classes_)
        # So that a change is the probability that moves from some classes to others.
        return found / np.sqrt(2) if found.ndim > 1 else found[:, None]

    return predict


def impacts(
    predict: Predict, old: pd.DataFrame, new: pd.DataFrame, broken: pd.Index, seed: int
) -> tuple[pd.Series, float]:
    """Return the root mean square of each column's change, and the usual spread.

    The model cannot read the ``broken`` columns, which take training values instead.
    """
    rng, width = np.random.default_rng(seed), old.shape[1]
    n_rows = np.clip(_MAX_CELLS // width**2, _FEWEST_ROWS, _MAX_ROWS)
    rows = rng.permutation(len(new))[:n_rows]
    spare = old.iloc[rng.integers(len(old), size=len(rows))].reset_index(drop=True)

    def readable(names: pd.Index) -> pd.DataFrame:
        given = new[names].iloc[rows].reset_index(drop=True)
        return pd.concat([given, spare.drop(columns=names)], axis=1)[old.columns]

    names = old.columns.difference(broken, sort=False)
    try:
        before = predict(given := readable(names))
    except ValueError:  # it may refuse what training never had
        names = names[[not _has_new_kinds(old[name], new[name]) for name in names]]
        before = predict(given := readable(names))
    found: dict[Any, float] = {}
    step = max(_CELLS_AT_ONCE // given.size, 1)
    for chunk in (names[at : at + step] for at in range(0, len(names), step)):
        table = pd.concat([given] * len(chunk), ignore_index=True).copy()
        for block, name in enumerate(chunk):
            picks = np.tile(len(old) + rows, (len(chunk), 1))
            picks[block] = _unshifted(old[name], new[name], rng)[rows]
            both = pd.concat([old[name], new[name]], ignore_index=True)
            both = both.astype("category") if old[name].dtype == "category" else both
            table[name] = both.array[picks.ravel()]
        changes = predict(table).reshape(len(chunk), *before.shape) - before
        sizes = np.sqrt(np.sum(changes**2, axis=2).mean(axis=1))
        found.update(zip(chunk, sizes, strict=True))
    usual = predict(old.iloc[rng.permutation(len(old))[:_MAX_ROWS]])
    return pd.Series(found, old.columns, float), float(np.sqrt(usual.var(axis=0).sum()))


def _has_new_kinds(old: pd.Series, new: pd.Series) -> bool:
    """Tell gaps, infinities and labels that only the new rows have."""
    if (new.isna().any() and old.notna().all()) or new.isin([np.inf, -np.inf]).any():
        return True
    is_label = isinstance(learn_column(old.dropna(), strict=False), Labels)
    return is_label and not new.dropna().isin(old.unique()).all()


def _unshifted(old: pd.Series, new: pd.Series, rng: np.random.Generator) -> Indices:
    """Return the cells that make the new column like the old with the least change.

    They are positions in the two columns, one after the other. A label or a gap stays
    unless there are too many of it, and a number goes to the old one of the same rank.
    """
    column = learn_column(old.dropna(), strict=False)
    is_label = isinstance(column, Labels) or old.isna().all()
    if is_label:
        kinds = pd.factorize(np.append(old.astype(object), new.astype(object)))[0] + 1
    else:
        values = np.append(column.floats(old), column.floats(new))
        kinds = 1 * ~np.isnan(values)
    before, after = np.split(kinds, [len(old)])
    had = np.bincount(before, minlength=kinds.max() + 1) / len(old)
    has = np.bincount(after, minlength=kinds.max() + 1) / len(new)
    picks = len(old) + np.arange(len(new))
    moved = rng.random(len(new)) * has[after] > had[after]
    if moved.any():
        lacking = (had - has).clip(0)[before] / had[before]
        picks[moved] = rng.choice(len(old), moved.sum(), p=lacking / lacking.sum())
    if not is_label and len(rest := rng.permutation(np.flatnonzero(after * ~moved))):
        ranked = np.argsort(values[: len(old)])[: before.sum()]
        places = (np.arange(len(rest)) + 0.5) / len(rest) * len(ranked)
        order = np.argsort(values[len(old) + rest], kind="stable")
        picks[rest[order]] = ranked[places.astype(np.intp)]
    return picks
