"""Multinomial logistic regression for many sets of columns at once.

Coefficients have the shape (n_sets, n_outputs, n_columns), with an output for every
class but the first.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .._core.aliases import Floats, Indices, Masks

# Keeps separated classes finite, and moves other standardised fits by about 1e-8.
RIDGE = 1e-6
_MAX_LOGIT = 300
_MAX_STEPS = 60
_CACHE_CELLS = 2**15


class Design(NamedTuple):
    """Some ``columns`` of a design that starts with ones, and class indicators.

    Both arrays have rows of data along their last axis.
    """

    design: Floats
    columns: Indices
    targets: Floats

    def take(self, rows: slice) -> "Design":
        return Design(self.design[:, rows], self.columns, self.targets[:, rows])


def fit(
    sample: Design, masks: Masks, ridge: float = RIDGE, guess: Floats | None = None
) -> Floats:
    """Run Newton's method for each row of ``masks``, halving steps that overshoot."""
    targets = sample.targets
    n_sets, n_outputs = len(masks), len(targets)
    free = np.tile(masks, n_outputs)
    shares = np.append(1 - targets.mean(axis=1).sum(), targets.mean(axis=1))
    coef = np.zeros((n_sets, n_outputs, len(sample.columns)))
    coef[:, :, 0] = np.log(shares[1:] / shares[0])
    step, best = np.zeros_like(coef), np.full(n_sets, np.inf)
    if guess is not None:
        step = guess - coef
        best[:] = -2 * targets.shape[1] * shares @ np.log(shares) + 1
    active = np.arange(n_sets)
    for iteration in range(_MAX_STEPS):
        trial = coef[active] + step[active]
        deviance, score, information = derivatives(sample, trial)
        flat = trial.reshape(len(active), -1)
        loss = deviance + ridge * np.vecdot(flat, flat)
        score = (score - ridge * flat) * free[active]
        information = restrict(information, free[active], ridge)
        newton = np.linalg.solve(information, score[..., None])[..., 0]

        improved = loss <= best[active] + 1e-8
        # A first guess that is worse than the class frequencies is dropped.
        step[active[~improved]] *= 0.5 if iteration else 0
        moved = active[improved]
        coef[moved], best[moved] = trial[improved], loss[improved]
        step[moved] = newton[improved].reshape(-1, *coef.shape[1:])
        # Convergence is quadratic, so one more small step needs no check.
        done = improved & (np.vecdot(score, newton) < 1e-6)
        coef[active[done]] += step[active[done]]
        active = active[~done]
        if not len(active):
            break
    return coef


def restrict(information: Floats, free: Masks, ridge: float) -> Floats:
    """Zero the rows and columns of parameters that are not free, and add a ridge."""
    kept = free.astype(float)
    restricted = information * (kept[:, :, None] @ kept[:, None, :])
    np.einsum("nii->ni", restricted)[:] += ridge
    return restricted


def probabilities(sample: Design, coef: Floats) -> Floats:
    odds = np.exp(_logits(sample.design[sample.columns], coef))
    return odds / (1 + odds.sum(axis=1, keepdims=True))


def derivatives(sample: Design, coef: Floats) -> tuple[Floats, Floats, Floats]:
    """Return each set's deviance, score and information, over all the columns."""
    n_sets, n_outputs, n_columns = coef.shape
    first, second, outputs = pairs(n_outputs)
    left, right, columns = pairs(n_columns)
    likelihood, score = np.zeros(n_sets), np.zeros(coef.shape)
    packed = np.zeros((n_sets * len(first), len(left)))
    for rows in chunks(sample.targets.shape[1], len(packed)):
        x, y = sample.design[sample.columns, rows], sample.targets[:, rows]
        logits = _logits(x, coef)
        likelihood += logits.reshape(n_sets, -1) @ y.ravel()
        fitted = np.exp(logits, out=logits)
        total = 1 + (fitted if n_outputs == 1 else fitted.sum(axis=1, keepdims=True))
        fitted /= total
        likelihood -= np.log(total, out=total).sum(axis=(1, 2))
        score += ((y - fitted).reshape(-1, x.shape[1]) @ x.T).reshape(coef.shape)

        if n_outputs == 1:
            weights = fitted * (1 - fitted)
        else:
            same_class = (first == second)[:, None]
            weights = fitted[:, first] * (same_class - fitted[:, second])
        weights = weights.reshape(len(packed), -1)
        # With many sets, the products of columns are worth forming once for all.
        if len(packed) > n_columns // 4:
            packed += weights @ (x[left] * x[right]).T
        else:
            packed += ((x * weights[:, None]) @ x.T)[:, left, right]

    index = outputs[:, None, :, None] * len(left) + columns[None, :, None, :]
    size = n_outputs * n_columns
    information = packed.reshape(n_sets, -1).take(index.reshape(size, size), axis=1)
    return -2 * likelihood, score.reshape(n_sets, size), information


def _logits(design: Floats, coef: Floats) -> Floats:
    logits = coef.reshape(-1, len(design)) @ design
    return logits.clip(-_MAX_LOGIT, _MAX_LOGIT, out=logits).reshape(*coef.shape[:2], -1)


def chunks(n_rows: int, n_weights: int) -> Iterator[slice]:
    step = min(max(_CACHE_CELLS // n_weights, 128), 4096)
    return (slice(start, start + step) for start in range(0, n_rows, step))


@lru_cache(maxsize=32)
def pairs(size: int) -> tuple[Indices, Indices, Indices]:
    """Return a packed triangle's rows and columns, and each entry's place in it."""
    numbers = np.zeros((size, size), dtype=np.intp)
    upper = np.triu_indices(size)
    numbers[upper] = numbers.T[upper] = np.arange(len(upper[0]))
    return upper[0], upper[1], numbers
