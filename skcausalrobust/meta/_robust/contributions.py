"""What each feature adds to a model's out-of-fold predictions.

Contributions are numbers on the model's own scale, whatever the column holds and
however the model bends it, so linear tests apply to them.
"""

import numpy as np
import pandas as pd
from scipy.special import logit

from ..._core.sklearn_private import _safe_indexing
from .columns import Table, column, hold_constant, typical_values
from .problem import Array, Problem, Rows, Trial

_MAX_PROBED = 200
_PROBE_ROWS = 500
_MAX_CONTRIBUTORS = 15
_MIN_SHARE = 0.005
# The search for a stable subset holds 2 ** features fits for each environment.
_MAX_FITS = 2**22


def main_contributions(
    problem: Problem, trial: Trial, folds: list[Rows]
) -> dict[int, Array]:
    """Return the contributions of the features that matter most, largest first."""
    probe = folds[0][:: max(1, len(folds[0]) // _PROBE_ROWS)]
    typical = typical_values(problem.X, _worth_probing(problem, trial, probe))
    probed = _contributions(problem, trial.fitted[0], probe, typical)
    sizes = pd.Series({j: part.var(axis=0).sum() for j, part in probed.items()})
    main = sizes[sizes > _MIN_SHARE * sizes.sum()].astype(float)
    affordable = int(np.log2(_MAX_FITS / problem.environments.n_environments))
    largest = main.nlargest(min(_MAX_CONTRIBUTORS, affordable))
    typical = {j: typical[j] for j in largest.index}

    result = {j: np.empty_like(trial.predictions) for j in typical}
    for model, fold in zip(trial.fitted, folds, strict=True):
        for j, part in _contributions(problem, model, fold, typical).items():
            result[j][fold] = part
    return result


def _worth_probing(problem: Problem, trial: Trial, rows: Rows) -> list[int]:
    """Probing every column of a wide table would take time in its square."""
    ignored = trial.candidate.ignored
    visible = [j for j in range(problem.X.shape[1]) if j not in ignored]
    if len(visible) <= _MAX_PROBED:
        return visible
    X = _safe_indexing(problem.X, rows)
    predictions = trial.predictions[rows] - trial.predictions[rows].mean(axis=0)

    def association(position: int) -> float:
        ranks = pd.factorize(column(X, position), sort=True)[0]
        return np.linalg.norm(ranks @ predictions) / (ranks.std() or 1.0)

    return sorted(visible, key=association, reverse=True)[:_MAX_PROBED]


def _contributions(
    problem: Problem, model: object, rows: Rows, typical: dict[int, object]
) -> dict[int, Array]:
    def additive_scale(X: Table) -> Array:
        predictions = problem.predict(model, X)
        if problem.classes is None:
            return predictions
        return logit(predictions.clip(0.001, 0.999))

    X = _safe_indexing(problem.X, rows)
    whole = additive_scale(X)
    return {
        j: whole - additive_scale(hold_constant(X, {j: value}))
        for j, value in typical.items()
    }
