"""Which of the matched pairs are kept."""

import numpy as np
from numpy.typing import NDArray

# A class is starved if it keeps under this share of what the average class keeps.
_STARVED = 0.25


def at_least(weights: NDArray[np.float64], cutoff: float) -> NDArray[np.bool_]:
    """Compare with a cutoff, so that rounding does not part weights that tie."""
    return weights >= cutoff * (1 - 1e-12)


def protect_classes(
    kept: NDArray[np.bool_],
    weights: NDArray[np.float64],
    classes: NDArray[np.intp],
    percentile: float,
) -> NDArray[np.bool_]:
    """Apply the percentile within the pairs of each class that it would starve.

    A class far from the others has only light pairs. A common cutoff would remove
    it, and the next step could never predict it. ``classes`` has one row per pair.
    """
    n_matched = np.bincount(classes.ravel())
    n_kept = np.bincount(classes[kept].ravel(), minlength=len(n_matched))
    for code in np.flatnonzero(n_kept < _STARVED * kept.mean() * n_matched):
        own = (classes == code).any(axis=1)
        kept = kept | (own & at_least(weights, np.percentile(weights[own], percentile)))
    return kept
