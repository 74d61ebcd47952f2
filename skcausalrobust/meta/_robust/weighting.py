"""Convex weights for several models, from their errors in held-out environments."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.optimize import minimize

from ..._core.aliases import Floats, Indices
from ..._core.targets import Target

_N_DRAWS = 12
# Over the number of environments, the pull towards the prior weights.
_PULL = 0.15

Loss = Callable[[Floats], tuple[float, Floats]]


def convex_weights(
    predictions: list[Floats],
    target: Target,
    row_weights: Floats,
    codes: Indices,
    prior: Floats,
    rng: np.random.Generator,
) -> Floats:
    """Return the weights of the mixture with the greatest likelihood.

    The best weights for these few environments would be overconfident. So they are
    pulled towards the prior, and averaged over Bayesian bootstraps of environments.
    """
    if target.family.has_dispersion:
        errors = np.hstack([target.residuals(each) for each in predictions])
        loss_for = partial(_log_squared_error, errors)
    else:
        losses = np.column_stack([target.losses(each) for each in predictions])
        loss_for = partial(_log_loss, np.exp(-losses))
    pull, solutions = _PULL / len(np.unique(codes)), []
    for draw in rng.exponential(size=(_N_DRAWS, codes.max() + 1)):
        shares = row_weights * draw[codes]
        shares /= shares.sum()
        loss = loss_for(shares)

        def objective(weights: Floats, loss: Loss = loss) -> tuple[float, Floats]:
            value, gradient = loss(weights)
            gap = weights - prior
            return value + float(pull * gap @ gap), gradient + 2 * pull * gap

        total = {"type": "eq", "fun": lambda w: w.sum() - 1, "jac": np.ones_like}
        found = minimize(
            objective,
            prior,
            method="SLSQP",
            jac=True,
            bounds=[(0, 1)] * len(prior),
            constraints=total,
        )
        solutions.append(found.x.clip(0))
    return np.mean(solutions, axis=0)


def _log_loss(chances: Floats, shares: Floats) -> Loss:
    def loss(weights: Floats) -> tuple[float, Floats]:
        mixed = chances @ weights + 1e-4
        return float(-shares @ np.log(mixed)), -(shares / mixed) @ chances

    return loss


def _log_squared_error(errors: Floats, shares: Floats) -> Loss:
    """Half the logarithm, which is the log loss of a normal model and free of units."""
    gram = errors.T @ (errors * shares[:, None])
    gram /= gram.diagonal().max() or 1.0

    def loss(weights: Floats) -> tuple[float, Floats]:
        squared = weights @ gram @ weights + 1e-14
        return float(np.log(squared) / 2), gram @ weights / squared

    return loss
