"""Any table as standardised numbers: one signal for each column, one for its gaps."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..._core.aliases import Floats, Indices, Masks
from ..._core.columns import clip_outliers
from ..._core.tables import GAPS, LEVELS, code_table
from ..samples import most_related, standardised
from ..sites import Sites

_MAX_LEVELS = 30
_RARE = 0.25


@dataclass(frozen=True)
class Signals:
    """``values`` and ``weights`` have a row for each row; absent cells weigh zero."""

    values: Floats
    weights: Floats
    columns: Indices  # where in the table each signal comes from
    are_gaps: Masks


def read_signals(X: Any, outcome: Floats, sites: Sites) -> Signals:
    """Return the signals, or of very many those most closely related to the outcome."""
    if isinstance(X, pd.DataFrame) and hasattr(X, "sparse"):
        X = X.sparse.to_coo()
    sources = np.arange(X.shape[1])
    if sparse.issparse(X):
        X = sparse.csc_array(X, dtype=np.float64)
        sources = most_related(X, outcome, sites)
        X = X[:, sources].toarray()
    coded = code_table(X, _MAX_LEVELS)
    is_level = coded.aspects == LEVELS
    labelled, first = np.unique(np.where(is_level, coded.sources, -1), True)
    for source, at in zip(labelled[labelled >= 0], first[labelled >= 0], strict=True):
        levels = coded.values[:, is_level & (coded.sources == source)]
        coded.values[:, at] = _score_levels(levels, outcome, sites)
        is_level[at] = False
    coded = coded.take(~is_level)

    values = standardised(clip_outliers(_occurrences(coded.values)))
    kept = np.flatnonzero(values.any(axis=0))
    kept = kept[most_related(values[:, kept], outcome, sites)]
    coded = coded.take(kept)
    weights = ~np.isnan(coded.values) * sites.weights
    are_gaps = coded.aspects == GAPS
    return Signals(values[:, kept], weights, sources[coded.sources], are_gaps)


def _occurrences(values: Floats) -> Floats:
    """Read only whether a word occurs: TF-IDF ties its value to the text's length."""
    is_word = ((values >= 0) & (values <= 1)).all(axis=0)
    is_word &= (values > 0).mean(axis=0) < _RARE
    return np.where(is_word, values > 0, values) if is_word.any() else values


def _score_levels(levels: Floats, outcome: Floats, sites: Sites) -> Floats:
    """Number the categories by what they say of the outcome within sites."""
    within = sites.centre(np.nan_to_num(levels))
    gram = within.T @ within + np.eye(levels.shape[1])
    slopes = np.linalg.solve(gram, within.T @ outcome)
    fitted = within @ slopes
    return levels @ slopes @ np.linalg.eigh(fitted.T @ fitted)[1][:, -1]
