"""What the transformers of windows share: validation, and work in small chunks."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, assert_all_finite, gen_batches
from sklearn.utils.validation import check_is_fitted, validate_data

# Values in a chunk: 2 MB, which stay in the cache from one pass to the next.
_CHUNK_SIZE = 2**18
# Fewer windows may well have been recorded in one pose, with every axis pointing up.
_MIN_WINDOWS_FOR_OFFSET = 10
# An offset that all axes share pulls the mean to within 30 degrees of the diagonal,
_DIAGONAL_COSINE = 0.87
# and makes movement look small beside it. Walking has over this share of gravity.
_STILL = 0.1


class WindowTransformer(TransformerMixin, BaseEstimator):
    """Base of transformers that describe each window without regard to the others."""

    n_times_: int

    def _validate_windows(self, X: Any, *, reset: bool) -> NDArray:
        """Return X as (n_windows, n_channels, n_times), without reading an array."""
        if not reset:
            check_is_fitted(self)
        X = validate_data(self, X, reset=reset, allow_nd=True, ensure_all_finite=False)
        if X.ndim > 3 or X.size == 0:
            raise ValueError(
                "X must have shape (n_windows, n_channels, n_times), or (n_windows, "
                f"n_times) for one channel, but has shape {X.shape}."
            )
        if reset:
            self.n_times_ = X.shape[-1]
            self._window_shape = X.shape[1:]
        elif X.shape[1:] != self._window_shape:
            raise ValueError(
                f"X has windows of length {X.shape[-1]} (shape {X.shape[1:]}), but "
                f"{type(self).__name__} was fitted on windows of length "
                f"{self.n_times_} (shape {self._window_shape}). Cut them to the same "
                "duration at the same sampling rate."
            )
        return X if X.ndim == 3 else X[:, None]

    def _map_chunks(
        self,
        describe: Callable[[NDArray], NDArray],
        windows: NDArray,
        chunk_size: int = _CHUNK_SIZE,
    ) -> NDArray:
        dtype = np.float32 if windows.dtype == np.float32 else np.float64
        features = np.empty(0)
        for rows in gen_batches(len(windows), max(1, chunk_size // windows[0].size)):
            with np.errstate(invalid="ignore"):
                found = describe(windows[rows]).reshape(rows.stop - rows.start, -1)
            if not rows.start:
                features = np.empty((len(windows), found.shape[1]), dtype=dtype)
            features[rows] = found
            # NaN and infinity show in the features, which are quicker to search.
            if not np.isfinite(features[rows]).all():
                assert_all_finite(windows[rows], input_name="X")
        return features

    def __sklearn_tags__(self) -> Tags:
        tags: Any = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def check_three_axes(windows: NDArray, owner: str) -> None:
    if windows.shape[1] != 3:
        raise ValueError(
            f"{owner} needs the three axes of one accelerometer, shape (n_windows, 3, "
            f"n_times), but X has {windows.shape[1]} channel(s) of "
            f"{windows.shape[2]} samples. Select those channels; if time comes before "
            "channels, pass X.transpose(0, 2, 1)."
        )


def sample_windows(windows: NDArray, limit: int = 1000) -> NDArray[np.float64]:
    return np.asarray(windows[:: len(windows) // limit + 1], dtype=np.float64)


def refuse_offset(windows: NDArray) -> None:
    """Refuse three-axis codes that put zero acceleration at the middle of a range."""
    if windows.dtype.kind == "u" or _seem_offset(sample_windows(windows)):
        raise ValueError(
            "X is never negative, so it seems to hold a sensor's unsigned codes, whose "
            "offset would be taken for gravity. Subtract the code for zero "
            "acceleration, as in X.astype(float) - 512 for 10 bits."
        )


def _seem_offset(windows: NDArray) -> bool:
    if len(windows) < _MIN_WINDOWS_FOR_OFFSET or not 0 <= windows.min() < np.inf:
        return False
    means = windows.mean(axis=2)
    lengths = np.linalg.norm(means, axis=1)
    if np.mean(means.sum(axis=1) > _DIAGONAL_COSINE * np.sqrt(3) * lengths) < 0.5:
        return False
    movement = np.linalg.norm(windows.std(axis=2), axis=1)
    return bool((movement < _STILL * lengths).all() or not (windows % 1).any())
