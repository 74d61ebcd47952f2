"""The factors that held-out rows ask for: on a network's outputs, and on a mixture."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import stdtrit

from .._core.aliases import Floats, Indices, Values
from ._outputs import Outputs

# A network that was stopped in time needs a scale near 1.
_SCALE_VARIANCE, _MAX_SCALE = 0.25**2, 4.0
_STEP = 0.01  # of the finite differences


@dataclass(frozen=True)
class Fold:
    """One run's outputs, for the rows that it trained on and for the others."""

    seen: Outputs
    seen_weights: Floats
    held_out: Outputs
    weights: Floats
    units: Indices  # held-out rows that err together: an environment, or a run of rows

    def sum_by_unit(self, losses: Floats) -> Values:
        return np.bincount(self.units, self.weights * losses)

    def calibrated(self, scale: float) -> Outputs:
        """Return the held-out outputs, scaled, at the level of the training rows."""
        offset = self.seen.level(scale, self.seen_weights)
        return self.held_out.with_scores(scale * self.held_out.scores + offset)

    def mixed(self, other: "Fold", share: float) -> "Fold":
        """Give the other's outputs this share."""
        seen = self.seen.mixed(other.seen, share)
        held_out = self.held_out.mixed(other.held_out, share)
        return replace(self, seen=seen, held_out=held_out)


def unit_losses(folds: list[Fold], scale: float) -> Floats:
    """Return each unit's part of the mean held-out loss."""
    losses = [fold.sum_by_unit(fold.calibrated(scale).losses) for fold in folds]
    return np.concatenate(losses) / sum(fold.weights.sum() for fold in folds)


def best_scale(folds: list[Fold]) -> tuple[float, float]:
    """Return the factor with the least held-out loss, and its variance."""
    return _minimum(lambda scale: unit_losses(folds, scale), _MAX_SCALE)


def fit_scale(folds: list[Fold]) -> float:
    """Return the factor on the outputs. It does no worse than 0, the best constant."""
    best, variance = best_scale(folds)
    if best > 1:
        # Too much confidence costs more than too little: take the lower 95% bound.
        df = max(sum(fold.units.max() + 1 for fold in folds) - 1, 1)
        return max(best - float(stdtrit(df, 0.95)) * variance**0.5, 1.0)
    scale = 1 + (best - 1) * _SCALE_VARIANCE / (_SCALE_VARIANCE + variance)
    # The loss is about a parabola, which is back at the constant's at twice the best.
    return min(scale, 2 * best)


def fit_share(folds: list[Fold], others: list[Fold]) -> float:
    """Return the others' share of a mixture. Without evidence it is a half."""

    def losses(share: float) -> Floats:
        pairs = zip(folds, others, strict=True)
        return unit_losses([own.mixed(theirs, share) for own, theirs in pairs], 1.0)

    best, variance = _minimum(losses, 1.0)
    return 0.5 + (best - 0.5) / (1 + 12 * variance)  # a uniform share has variance 1/12


def _minimum(losses: Callable[[float], Floats], limit: float) -> tuple[float, float]:
    """Return where the units' total loss is least, and that estimate's variance."""

    def total(x: float) -> float:
        return losses(x).sum()

    best = minimize_scalar(total, bounds=(0, limit), options={"xatol": _STEP}).x
    if total(1.0) <= total(best):  # so also where the loss is flat
        best = 1.0
    below, at, above = (losses(best + k * _STEP) for k in (-1, 0, 1))
    curvature = max((below - 2 * at + above).sum() / _STEP**2, 1e-12)
    gradients = (above - below) / (2 * _STEP)
    spread = len(gradients) * gradients.var(ddof=len(gradients) > 1)
    return float(best), float(spread / curvature**2)
