"""Which of the user's columns lie behind the features that a site may weigh."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy.sparse import issparse

from ..._core.aliases import Floats, Indices
from ..._core.frames import is_frame
from ..._core.tabulating import feature_names, is_table
from ..._core.warning_filters import silenced

_ROWS, _FEWEST_ROWS, _MAX_CELLS, _MAX_COLUMNS = 200, 8, 1_000_000, 500
_DIRECTIONS = 3


@dataclass(frozen=True)
class Sources:
    """``shifts[column]`` holds the main ways in which that column moves the features.

    They are found by exchanging its values between rows, which works through any
    encoder, and shows that a dropped column moves nothing.
    """

    names: tuple[Any, ...] = ()
    shifts: Floats | None = None

    @classmethod
    def learn(
        cls, X: Any, describe: Callable[[Any, Indices], Floats], seed: int
    ) -> Self:
        """``describe(X, rows)`` gives the features of a table made from those rows."""
        if issparse(X) or not is_table(X):
            return cls()
        X = np.asarray(X) if isinstance(X, list | tuple) else X
        n_rows, n_columns = X.shape
        if n_columns > _MAX_COLUMNS:
            return cls()
        count = int(np.clip(_MAX_CELLS // n_columns**2, _FEWEST_ROWS, _ROWS))
        own, other = np.random.default_rng(seed).integers(n_rows, size=(2, count))
        # One block of rows for each column, and a last one that is unchanged.
        blocks = np.eye(n_columns, n_columns + 1, dtype=bool)[..., None]
        picks = np.where(blocks, other, own).reshape(n_columns, -1)
        try:
            with silenced():
                features = describe(_mixed(X, picks), np.tile(own, n_columns + 1))
        except ValueError:  # the model checks that a row's columns agree
            return cls()
        if not features.size:
            return cls()
        features = features.reshape(n_columns + 1, count, -1)
        changes = np.nan_to_num(features[:-1] - features[-1]) / np.sqrt(2 * count)
        _, sizes, ways = np.linalg.svd(changes, full_matrices=False)
        shifts = (sizes[..., None] * ways)[:, :_DIRECTIONS]
        return cls(tuple(feature_names([], X)), shifts.round(9))

    def most_moved(self, slopes: Floats) -> list[Any]:
        """Order the columns by how far they move a score through these slopes."""
        if self.shifts is None:
            return []
        sizes = np.linalg.norm(self.shifts @ slopes.T, axis=1).max(axis=1)
        return [self.names[at] for at in np.argsort(-sizes) if sizes[at] > 0]


def _mixed(X: Any, picks: Indices) -> Any:
    """Return a table like ``X`` whose column ``j`` holds its rows ``picks[j]``."""
    if isinstance(X, pd.DataFrame):
        columns = [X.iloc[at, j].reset_index(drop=True) for j, at in enumerate(picks)]
        return pd.concat(columns, axis=1).set_axis(X.columns, axis=1)
    if is_frame(X):
        frame = nw.from_native(X, eager_only=True)
        pairs = zip(frame.iter_columns(), picks, strict=True)
        return frame[picks[0]].with_columns(c[at] for c, at in pairs).to_native()
    return np.take_along_axis(np.asarray(X), picks.T, axis=0)
