"""What pandas indexes say: the labels that ride in ``y``, and the order of the rows."""

from typing import Any

import numpy as np
import pandas as pd

from ..sklearn_private import _num_samples

# imblearn's Pipeline resamples y but not metadata, and transformers never touch y,
# so the index of y is the one place where labels stay aligned with their rows.
ENVIRONMENT_LEVEL = "__skcausalrobust_environment__"

_PANDAS = pd.Series | pd.DataFrame


def has_environments(y: Any, groups: Any) -> bool:
    """Tell whether labels were given, in ``groups`` or in the index of ``y``."""
    return groups is not None or carries_environments(y)


def carries_environments(y: Any) -> bool:
    return isinstance(y, _PANDAS) and ENVIRONMENT_LEVEL in y.index.names


def without_environments(y: Any) -> Any:
    """Undo :func:`with_environments`, for code that expects the index of ``X``."""
    return y.droplevel(ENVIRONMENT_LEVEL) if carries_environments(y) else y


def check_one_per_row(X: Any, y: Any, values: Any, name: str) -> None:
    """Refuse metadata of the wrong length, and say so if a sampler is the cause."""
    n_given, n_rows = _num_samples(values), _num_samples(X)
    if n_given == n_rows:
        return
    advice = "Pass one per row."
    if carries_environments(y) and n_given > n_rows:
        advice += (
            " After a sampler such as InvariantExactMatchingSampler, a Pipeline still "
            "hands on those of all the rows. Put this step before the sampler, or use "
            "InvariantMatchingRegressor or class_weight for weights."
        )
    raise ValueError(f"{name} has {n_given} entries for {n_rows} rows. {advice}")


def check_row_order(X: Any, y: Any, labels: Any, name: str) -> None:
    """Refuse a pandas column whose index has the rows of ``X`` in another order.

    Aligning would be a guess: an index may as well have been reset or made up.
    """
    own, *indexes = (
        without_environments(part).index if isinstance(part, _PANDAS) else None
        for part in (labels, X, y)
    )
    others = [index for index in indexes if index is not None]
    if own is None or any(own.equals(index) for index in others):
        return
    for index in others:
        if len(index) != len(own) or index.nlevels != own.nlevels:
            continue
        first, second = own.unique(), index.unique()
        places = second.get_indexer(first)
        if (np.diff(places[places >= 0]) < 0).any():
            raise ValueError(
                f"The index of {name} has the rows in another order than that of X or "
                f"y. Align them, as with {name}.loc[X.index], or pass "
                f"{name}.to_numpy() to pair them by position. If a sampler has "
                "reordered the rows, put it after the last step that needs them."
            )
