"""What a fitted survival model says, by the methods of scikit-survival's models."""

from typing import Any

import numpy as np

from .aliases import Floats, Indices
from .censoring.cox import as_ratio
from .data import Metadata, take_metadata
from .folds import thinned_rows
from .frames import take_rows
from .nesting import final_model
from .routing import responder
from .sklearn_private import _num_samples

CURVES = "predict_survival_function"
# A curve has a point for each training time, so all rows' may not fit in memory.
_MAX_POINTS, _FEWEST_ROWS = 5_000_000, 100
_LEAST_SURVIVAL = 1e-300


def gives_risks(model: Any) -> bool:
    return any(hasattr(final_model(model), each) for each in (CURVES, "predict_risk"))


def risk_sign(model: Any) -> float:
    """Return -1 for those of scikit-survival's models that predict a time."""
    return 1.0 if getattr(final_model(model), "_predict_risk_score", True) else -1.0


def risk_scores(model: Any, X: Any, metadata: Metadata) -> Floats:
    return risk_sign(model) * np.ravel(responder(model, "predict")(X, metadata))


def risks_by(model: Any, X: Any, metadata: Metadata, horizon: float) -> Floats:
    if hasattr(final_model(model), "predict_risk"):
        return np.asarray(responder(model, "predict_risk")(X, metadata, horizon))
    times = np.array([[horizon]])
    return -np.expm1(-cumulative_hazards(model, X, metadata, times, strict=True)[:, 0])


def curve_times(
    model: Any, X: Any, metadata: Metadata, default: Floats
) -> Floats | None:
    """Return the times at which the model's curves step, or None if it has none."""
    if not hasattr(final_model(model), CURVES):
        return None
    first = np.arange(1)
    try:
        curves = responder(model, CURVES)(
            take_rows(X, first), take_metadata(metadata, first)
        )
    except ValueError:  # as from a model that was not asked to fit its baseline
        return None
    return getattr(curves[0], "x", default)


def cumulative_hazards(
    model: Any, X: Any, metadata: Metadata, times: Floats, *, strict: bool = False
) -> Floats:
    """Read the model's curves at ``times``, of shape (n_rows or 1, n_times).

    Past its end a curve stays level, or if ``strict`` is refused. Curves are asked for
    a batch at a time. If those of a first batch, spread over all the rows, are exactly
    proportional in the risk score, the others follow from their scores.
    """
    n_rows, respond = _num_samples(X), responder(model, CURVES)
    times = np.broadcast_to(times, (n_rows, times.shape[1]))

    def curves(rows: Indices) -> Any:
        return respond(take_rows(X, rows), take_metadata(metadata, rows))

    def hazards(rows: Indices) -> Floats:
        return np.array(list(map(_hazard, curves(rows), times[rows])))

    steps = getattr(curves(np.arange(1))[0], "x", [np.inf])
    if strict and times.max() > steps[-1]:
        raise ValueError(
            f"The model's training rows were followed only up to {steps[-1]:g}."
        )
    size = max(_MAX_POINTS // len(steps), _FEWEST_ROWS)
    if n_rows > size:
        scores, probe = risk_scores(model, X, metadata), thinned_rows(n_rows, size)
        middle = np.argsort(scores)[[n_rows // 2]]
        baseline = _hazard(curves(middle)[0], times.ravel()).reshape(times.shape)
        found = baseline * as_ratio(scores - scores[middle])[:, None]
        if np.allclose(np.exp(-found[probe]), np.exp(-hazards(probe)), 0, 1e-9):
            return found
    return np.vstack(
        list(map(hazards, np.split(np.arange(n_rows), range(size, n_rows, size))))
    )


def _hazard(curve: Any, times: Floats) -> Floats:
    first, last = curve.x[[0, -1]] if hasattr(curve, "x") else (0, np.inf)
    survival = np.where(times < first, 1, curve(times.clip(first, last)))
    return -np.log(survival.clip(_LEAST_SURVIVAL, 1))
