"""The derivatives of a binary logistic likelihood near one point, without the rows.

Sets that differ in weak columns have nearly the same logits. A Taylor series of the
likelihood, to the fourth order, then stands in for the rows of all of them. Sets lie
along the last axis.
"""

import numpy as np
from scipy import linalg, special

from ..._core.aliases import Floats, Masks
from .. import multinomial
from ..multinomial import Design
from .cholesky import Cholesky

# The farthest that any row's logit may be from the centre's.
MAX_REACH = 1.0
_CHUNK_CELLS = 2**16


def is_within_reach(sample: Design, radius: Floats) -> bool:
    return all(
        np.max(radius @ np.abs(sample.design[sample.columns, rows])) <= MAX_REACH
        for rows in multinomial.chunks(sample.targets.shape[1], 1)
    )


class Expansion:
    """Holds a series for each environment's sample, over a box of coefficients.

    ``error`` bounds the relative error of the information, in any direction.
    """

    def __init__(self, samples: list[Design], centre: Floats, radius: Floats) -> None:
        self._centre, self._radius = centre, radius
        self._left, self._right, self._pair = multinomial.pairs(len(centre))
        self._halves = np.where(self._left == self._right, 0.5, 1)[:, None]
        scores, series, errors = zip(*map(self._summarise, samples), strict=True)
        self._each = np.array(scores), np.array(series)
        self._pooled = tuple(each.sum(axis=0, keepdims=True) for each in self._each)
        self.error = max(errors)

    def improve(self, coef: Floats, free: Masks) -> tuple[Floats, Floats]:
        """Take a step of Newton's method, and return the deviance that it gains too."""
        score, information = self._evaluate(coef, *self._pooled)
        system = Cholesky(information[:, :, 0], score[:, 0], free)
        return coef + system.solution(), system.quadratic_form()

    def derivatives(self, coef: Floats) -> tuple[Floats, Floats]:
        """Return the scores and information, with environments before the last axis."""
        return self._evaluate(coef, *self._each)

    def _summarise(self, sample: Design) -> tuple[Floats, Floats, float]:
        """Return the score, the series of the packed information, and its error."""
        size, n_pairs = len(self._centre), len(self._left)
        score, sums = np.zeros(size), np.zeros((n_pairs, 2 + size + n_pairs))
        step = max(_CHUNK_CELLS // n_pairs, 256)
        for start in range(0, sample.targets.shape[1], step):
            rows = slice(start, start + step)
            x = sample.design[sample.columns, rows]
            fitted, reach = special.expit(self._centre @ x), self._radius @ np.abs(x)
            score += x @ (sample.targets[0, rows] - fitted)
            weights, products = fitted * (1 - fitted), x[self._left] * x[self._right]
            factors = np.empty((sums.shape[1], len(weights)))
            # The first term left out, and Lagrange's remainder after it.
            third = np.abs((1 - 2 * fitted) * (1 - 12 * weights))
            factors[0] = weights * reach**3 / 6 * (third + reach / 4 * np.exp(reach))
            factors[1] = weights
            np.multiply(x, weights * (1 - 2 * fitted), out=factors[2 : 2 + size])
            np.multiply(products, weights * (1 - 6 * weights), out=factors[2 + size :])
            sums += products @ factors.T
        information = sums[self._pair, 1] + multinomial.RIDGE * np.eye(size)
        error = linalg.eigvalsh(sums[self._pair, 0], information, check_finite=False)
        return score, sums[:, 1:], error[-1]

    def _evaluate(
        self, coef: Floats, score: Floats, series: Floats
    ) -> tuple[Floats, Floats]:
        size, step = len(coef), coef - self._centre[:, None]
        squares = step[self._left] * step[self._right] * self._halves
        terms = np.vstack([np.ones(step.shape[1]), step, squares])
        information = (series @ terms).swapaxes(0, 1)[self._pair]
        # The score falls by the integral of the information along the step.
        fall = 2 * series[:, self._pair, 0] @ step
        fall += series[..., 1 : 1 + size].mT @ squares
        fall = fall.swapaxes(0, 1) + np.einsum("ijen,jn->ien", information, step)
        return score.T[..., None] - fall / 3, information
