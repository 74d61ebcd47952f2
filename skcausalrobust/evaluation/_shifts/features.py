"""Features of any kind as a frame of limited width, for the tests of what differs."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..._core.frames import as_pandas

_MAX_FEATURES = 200


def as_frame(X: Any, limit: int | None = _MAX_FEATURES) -> tuple[pd.DataFrame, int]:
    """Return the features, at most ``limit``, and how many there are in all."""
    if sparse.issparse(X):
        n_filled = np.asarray((X != 0).sum(axis=0)).ravel()
        kept = np.sort(np.argsort(-n_filled, kind="stable")[:limit])
        names = [f"x{position}" for position in kept]
        return pd.DataFrame(X[:, kept].toarray(), columns=names), X.shape[1]
    X = as_pandas(X)
    if not isinstance(X, pd.DataFrame):
        if np.ndim(X[:1]) > 2:
            X = _channel_summaries(X)
        else:
            table = pd.DataFrame(X if isinstance(X, list) else np.asarray(X))
            X = table.rename(columns=lambda j: f"x{j}" if isinstance(j, int) else j)
    n_kept = X.shape[1] if limit is None else min(X.shape[1], limit)
    kept = np.linspace(0, X.shape[1] - 1, n_kept).astype(int)
    return X.iloc[:, kept].infer_objects(), X.shape[1]


def _channel_summaries(windows: Any) -> pd.DataFrame:
    """Describe each window, of any length, by three numbers a channel."""
    rows = []
    for window in windows:
        samples = np.asarray(window, dtype=np.float64).reshape(len(window), -1)
        steps = np.abs(np.diff(samples, prepend=samples[:, :1]))
        summaries = [samples.mean(axis=1), samples.std(axis=1), steps.mean(axis=1)]
        rows.append(np.column_stack(summaries).ravel())
    aspects = ("mean", "amplitude", "roughness")
    table = pd.DataFrame(rows)
    return table.rename(columns=lambda i: f"channel {i // 3} {aspects[i % 3]}")
