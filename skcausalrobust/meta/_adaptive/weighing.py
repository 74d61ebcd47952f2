"""Weigh the ways of using unlabelled rows, by how they fared in held-out sites.

``predictions[table, way]`` is the model's for one of three tables: as it came, aligned,
and aligned for a last step that was trained so. Way 1 adds the site's class structure.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import stdtrit

from ..._core.aliases import Floats, Indices, Masks
from ..._core.data import Dataset
from .alignment import MIN_ROWS
from .meaning import Meaning

PLAIN, ALIGNED, REFITTED = range(3)
_STEPS = 5  # weights are fifths
_CONFIDENCE = 0.8
_SMALLEST_GAIN = 0.02


@dataclass(frozen=True)
class Verdict:
    """The ``weights`` of the predictions, which need ``min_rows`` unlabelled rows.

    They are None where the model is best left as it is.
    """

    reason: str
    weights: Floats | None = None
    min_rows: int = MIN_ROWS


def weigh(
    predictions: Floats, data: Dataset, members: list[Indices], meaning: Meaning
) -> Verdict:
    """Minimise an upper confidence bound on the squared error, over environments.

    Aligning can double the loss where populations differ, so a gain must be steady.
    For classes, a blend can lower that error just by being less sure. So the share of
    wrong classes counts as much, and must fall too.
    """
    family, candidates = data.target.family, np.concatenate(predictions)
    if len(candidates) < 2:
        return Verdict("the model does not accept aligned features")
    errors = np.array(list(map(family.expected, candidates))) - data.target.response
    counts, grid = _row_weights(data, meaning), _simplex(len(errors))
    products = np.array([_mean_products(errors[:, at], counts[at]) for at in members])
    losses = np.vecdot(grid @ products, grid) + np.finfo(float).tiny
    bounds, alone = _bounds(losses), np.flatnonzero(grid.max(axis=1) == 1)[1:]
    best = alone[bounds[alone].argmin()]  # to tell of, should none win
    if family.classes is not None:
        tried = np.r_[0, np.flatnonzero(bounds < 0)]
        classes = [np.tensordot(each, candidates, 1).argmax(1) for each in grid[tried]]
        is_wrong = np.array(classes) != data.target.encoded
        wrong = _bounds(*_error_rates(is_wrong, counts, members))
        bounds[tried] = np.where(wrong < 0, (bounds[tried] + wrong) / 2, 0)
    if wins := bounds.min() < -_SMALLEST_GAIN:
        best = bounds.argmin()
    n_better = np.sum(losses[:, best] < losses[:, 0])
    before, after = losses[:, [0, best]].mean(axis=0)
    record = (
        f"lowered the error in {n_better} of {len(members)} "
        f"held-out training environments, and multiplied its mean square by "
        f"{after / before:.2f}"
    )
    if not wins or after >= before:
        return Verdict(f"aligning did not clearly win: it {record}")
    # Means from n rows are off by chance, which costs about 1/n of what the model
    # explains. That should take at most half of the gain.
    explained = data.target.response.var(axis=0).sum() - after
    needed = max(int(np.ceil(2 * explained / (before - after))), MIN_ROWS)
    return Verdict(f"that {record}", grid[best].reshape(predictions.shape[:2]), needed)


def _bounds(losses: Floats, sampling: Floats | float = 0.0) -> Floats:
    """Bound each column's relative change from the first, with a row for each site.

    A few sites can agree more closely than the variances by ``sampling`` allow.
    """
    # Halfway between sites counting equally, and counting by their loss.
    units = (losses[:, :1] + losses[:, 0].mean()) / 2 + 1e-150
    changes, k = (losses - losses[:, :1]) / units, len(losses)
    variances = np.maximum(changes.var(axis=0, ddof=1), (sampling / units**2).mean(0))
    return changes.mean(axis=0) + stdtrit(k - 1, _CONFIDENCE) * np.sqrt(variances / k)


def _error_rates(
    is_wrong: Masks, counts: Floats, members: list[Indices]
) -> tuple[Floats, Floats]:
    """Return them by site, with the variances of their differences from the first."""
    shares = [(at, counts[at] / counts[at].sum()) for at in members]
    differs = is_wrong != is_wrong[0]
    return (
        np.array([is_wrong[:, at] @ each for at, each in shares]),
        np.array([differs[:, at] @ each**2 for at, each in shares]),
    )


def _mean_products(errors: Floats, counts: Floats) -> Floats:
    errors = errors * np.sqrt(counts / counts.sum())[:, None]
    return np.tensordot(errors, errors, axes=([1, 2], [1, 2]))


def _row_weights(data: Dataset, meaning: Meaning) -> Floats:
    """A rebalanced model is judged at the class shares that it assumes."""
    if meaning.shares is None:
        return np.ones(len(data)) if data.weights is None else data.weights
    y = data.target.encoded
    return data.target.family.prediction(meaning.shares)[0, y] / np.bincount(y)[y]


def _simplex(size: int) -> Floats:
    """Return every way to share out the weight, starting with all on the first."""
    cuts = np.array(list(combinations(range(_STEPS + size - 1), size - 1)))[::-1]
    return (np.diff(cuts, prepend=-1, append=_STEPS + size - 1) - 1) / _STEPS
