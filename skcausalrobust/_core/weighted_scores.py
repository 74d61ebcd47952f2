"""Common scores under many sets of row weights at once.

A bootstrap resample is a set of integer weights. One call of a scikit-learn metric
costs about a millisecond in validation alone, which hundreds of resamples of hundreds
of environments cannot afford.

Each function takes the target (class codes, or numbers), one prediction per row and
weights of shape (n_resamples, n_rows), and returns one score per resample: NaN where
it is undefined, and signed so that higher is better.
"""

import numpy as np
from numpy.typing import NDArray

from .aliases import Floats

#: What a score needs of the model, where that is not ``predict``.
METHODS = dict.fromkeys(["neg_log_loss", "neg_brier_score"], "predict_proba")
METHODS["roc_auc"] = "decision_function"


def _ratio(numerator: Floats, denominator: Floats) -> Floats:
    return numerator / np.where(denominator > 0, denominator, np.nan)


def _mean(values: NDArray, weights: Floats) -> Floats:
    return _ratio(weights @ values, weights.sum(axis=1))


def accuracy(y: NDArray, predicted: NDArray, weights: Floats) -> Floats:
    return _mean(y == predicted, weights)


def balanced_accuracy(y: NDArray, predicted: NDArray, weights: Floats) -> Floats:
    order = np.argsort(y, kind="stable")
    _, starts = np.unique(y[order], return_index=True)
    weights = weights[:, order]
    recalls = _ratio(
        np.add.reduceat(weights * (y == predicted)[order], starts, axis=1),
        np.add.reduceat(weights, starts, axis=1),
    )
    return np.nanmean(recalls, axis=1)


def roc_auc(y: NDArray, decision: Floats, weights: Floats) -> Floats:
    order = np.argsort(decision, kind="stable")
    ranked, weights = decision[order], weights.take(order, axis=1)
    positives = weights * y[order]
    negatives = weights - positives
    if (is_tied := ranked[1:] == ranked[:-1]).any():
        starts = np.flatnonzero(np.append(True, ~is_tied))
        positives = np.add.reduceat(positives, starts, axis=1)
        negatives = np.add.reduceat(negatives, starts, axis=1)
    outranked = negatives.cumsum(axis=1) - negatives / 2  # a tie counts half
    return _ratio(
        (positives * outranked).sum(axis=1),
        positives.sum(axis=1) * negatives.sum(axis=1),
    )


def neg_log_loss(y: NDArray, probabilities: Floats, weights: Floats) -> Floats:
    tiny = np.finfo(probabilities.dtype).eps
    of_truth = probabilities[np.arange(len(y)), y]
    return _mean(np.log(of_truth.clip(tiny, 1 - tiny)), weights)


def neg_brier_score(y: NDArray, probabilities: Floats, weights: Floats) -> Floats:
    n_classes = probabilities.shape[1]
    errors = ((probabilities - (y[:, None] == np.arange(n_classes))) ** 2).sum(axis=1)
    return -_mean(errors / 2 if n_classes == 2 else errors, weights)


def neg_mean_squared_error(y: Floats, predicted: Floats, weights: Floats) -> Floats:
    return -_mean((y - predicted) ** 2, weights)


def neg_root_mean_squared_error(
    y: Floats, predicted: Floats, weights: Floats
) -> Floats:
    return -np.sqrt(_mean((y - predicted) ** 2, weights))


def neg_mean_absolute_error(y: Floats, predicted: Floats, weights: Floats) -> Floats:
    return -_mean(np.abs(y - predicted), weights)


def r2(y: Floats, predicted: Floats, weights: Floats) -> Floats:
    centred = y - y.mean()
    second_moment = _mean(centred**2, weights)
    variance = second_moment - _mean(centred, weights) ** 2
    # A resample of one repeated value leaves only rounding error here.
    variance[variance < 1e-12 * second_moment] = 0
    return 1 - _ratio(_mean((y - predicted) ** 2, weights), variance)
