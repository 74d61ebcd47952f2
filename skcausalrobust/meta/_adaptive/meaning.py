"""What a model means by its predictions, which adapting must not correct away.

A model that was trained on rebalanced classes overstates the rare one on purpose, and
one that predicts a median or a quantile misses the mean on purpose.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..._core.aliases import Floats, Indices, Split
from ..._core.data import Dataset
from .departures import Departure
from .link import Link
from .rows import FEATURES, OFFSET, SLOPE, Rows

# An offset is meant if it is this sure, and this large in log odds or in noise.
_STANDARD_ERRORS, _LEAST_TILT, _LEAST_BIAS = 3.0, np.log(1.5), 0.1
_FLAT = 1e4  # a variance that leaves an effect to the rows
_KEPT_SHARE, _ROWS_TO_THIN = 0.25, 20


@dataclass(frozen=True)
class Meaning:
    """``shares`` are the scores of the class shares that the model assumes everywhere.

    Without them it follows each site, and lies below the mean by ``bias``.
    """

    shares: Floats | None = None
    bias: float = 0.0

    def shown(self, rows: Rows) -> Rows:
        """Let what is meant explain the labels, so that the effects need not."""
        if self.shares is None:
            return replace(rows, scores=rows.scores + self.bias)
        return replace(rows, scores=rows.scores + _class_shares(rows) - self.shares)


def find_meaning(
    rows: Rows, sites: Indices, probe: Callable[[float], bool] | None
) -> Meaning:
    """``rows`` hold predictions for unseen rows of the training environments.

    A model that cannot be trained again has no ``probe``. It was fitted elsewhere, and
    does not mean to be off in these rows, unless it takes the classes as even.
    """
    weighted = replace(rows, counts=rows.weights / rows.weights.mean())
    if rows.family.has_dispersion:
        is_meant = probe and _is_steady(weighted, sites)
        return Meaning(bias=_bias(weighted) if is_meant else 0.0)
    # Weights that make a class rarer restore a population from a sample.
    rows = max(rows, weighted, key=lambda each: _gap(_class_shares(each)))
    shares, family = _class_shares(rows), rows.family
    information = rows.size * family.curvature(family.mean(shares)).min()
    noise = _STANDARD_ERRORS / np.sqrt(information)
    # A model that is only too sure, or too timid, is off either on average or at its
    # threshold. One that was tilted is off in both.
    effects = recalibrated(rows, slope=True).effects
    predicted = replace(rows, response=family.mean(rows.scores))
    on_average = shares - _class_shares(predicted)
    offsets = effects[:, OFFSET]
    is_tilted = (
        _gap(offsets) > max(_LEAST_TILT, noise)
        and _gap(on_average) > max(_LEAST_TILT / 2, noise)
        and on_average[0] @ offsets > 0
        and _is_steady(rows, sites)
    )
    assumed = shares - offsets
    if is_tilted and (probe or _gap(assumed) < max(_LEAST_TILT / 2, noise * 2 / 3)):
        return Meaning(assumed)
    may_be_even = _gap(assumed) < max(_LEAST_TILT, _gap(shares) / 2)
    if may_be_even and probe and probe(1 + effects[0, SLOPE]):
        return Meaning(0 * shares)
    return Meaning()


def _is_steady(rows: Rows, sites: Indices) -> bool:
    """Whether the sites agree that the model is off.

    One that weighs sites equally is off on the pooled rows, without meaning to be.
    """
    errors = pd.DataFrame(rows.response - rows.family.mean(rows.scores))
    totals = pd.Series(rows.counts).groupby(sites).sum()
    means = errors.mul(rows.counts, axis=0).groupby(sites).sum().div(totals, axis=0)
    return bool((means.mean().abs() > 2 * means.sem().fillna(0)).any())


def _bias(rows: Rows) -> float:
    own = recalibrated(rows, slope=False)
    bias = float(own.values[OFFSET])
    noise = np.sqrt(own.covariance[OFFSET, OFFSET] * own.deviance() / len(rows))
    return bias if abs(bias) > max(_LEAST_BIAS, _STANDARD_ERRORS * noise) else 0.0


def ignores_class_shares(
    predict: Callable[[Split], Floats],
    split: Split,
    expected: Floats,
    data: Dataset,
    slope: float,
) -> bool:
    """Thin out a class, train again, and see whether the predictions follow.

    That tells a model which rebalances, where the classes were nearly even anyway.
    ``expected`` has the predictions from all the training rows of ``split``, whose
    scores are too timid by the factor ``slope``.
    """
    (train, test), y, link = split, data.target.encoded, Link(data.target.family)
    counts = np.bincount(y[train], minlength=expected.shape[1])
    if counts.min() < _ROWS_TO_THIN:
        return False
    thinned, kept = counts.argmax(), np.ones(len(counts))
    kept[thinned] = _KEPT_SHARE
    shift = link.scores(kept[None] / kept.sum()) / max(slope, 1)
    followed = link.prediction(link.scores(expected[test]) + shift)
    ranks = pd.Series(train).groupby(y[train]).cumcount().to_numpy()
    found = predict((train[ranks * kept[y[train]] % 1 == 0], test))  # evenly spaced
    due, seen = ((expected[test] - each)[:, thinned] for each in (followed, found))
    margin = _STANDARD_ERRORS * seen.std() / np.sqrt(len(test))
    return bool(seen.mean() < min(due.mean() / 2, due.mean() - margin))


def _class_shares(rows: Rows) -> Floats:
    n_outcomes = max(rows.scores.shape[1], 2)  # each gets one more row
    shares = (rows.counts @ rows.response + 1) / (rows.size + n_outcomes)
    return rows.family.link(shares[None])


def _gap(scores: Floats) -> float:
    """Return the largest difference in log odds between two classes."""
    return float(np.ptp(scores) if scores.size > 1 else np.abs(scores).max())


def recalibrated(rows: Rows, *, slope: bool, variance: float = _FLAT) -> Departure:
    """Fit an offset, and perhaps a slope about the score zero, to all rows."""
    terms = np.stack([np.ones_like(rows.scores), slope * rows.scores], axis=2)
    fit = Departure(replace(rows, terms=terms), 1.0)
    return fit.settle(np.full(FEATURES, variance))
