"""Compare a classifier in environments whose class shares differ."""

import numpy as np

from .._core.aliases import Floats
from .._core.families import row_sums
from ._outputs import Outputs

# Each environment is given this many average rows, which keep its variety of classes
# from 0 where it has only one.
_PRIOR_ROWS = 10


class BaseRates:
    """The class shares of the training environments, read from outputs of 0."""

    def __init__(self, zeros: Outputs) -> None:
        layout = zeros.layout
        self._shares = layout.totals(zeros.response) * layout.reciprocals[:, None]
        variances = layout.means(row_sums(self._indicators(zeros) ** 2))
        self._variances = np.maximum(variances, 1e-12)
        mixed = layout.counts * variances
        self._shrinkage = mixed / (mixed + 1) / 4

        # Where a class is rare, every model has a lower risk. So a risk counts
        # relative to that of a constant.
        entropies = zeros.best_risks()
        mean = max(float(layout.shares @ entropies), 1e-6)
        prior = _PRIOR_ROWS / (layout.counts + _PRIOR_ROWS)
        self.risk_factors = mean / (entropies + prior * (mean - entropies))

    def _indicators(self, outputs: Outputs) -> Floats:
        """Return each row's class indicators, less their means in its environment."""
        return outputs.response - outputs.layout.of_rows(self._shares)

    def gap_variance(self, outputs: Outputs) -> tuple[float, Floats]:
        """Return how a quarter of the gap varies over environments, and a gradient.

        The gap is the slope of the outputs on the class indicators: for two classes,
        the difference of their mean logits. A quarter of it is in the units of the
        risk's derivative. Where an environment has next to one class, it is unknown,
        and shrinks to that of the others.
        """
        layout, indicators = outputs.layout, self._indicators(outputs)
        means = layout.totals(outputs.scores) * layout.reciprocals[:, None]
        products = row_sums((outputs.scores - layout.of_rows(means)) * indicators)
        total = layout.counts @ self._variances
        shrinkage = layout.of_rows(self._shrinkage)
        variances = layout.of_rows(self._variances)
        gaps = products / variances - layout.weigh(products).sum() / total
        value, gradient = layout.spread(gaps * shrinkage, about_mean=True)
        gradient *= shrinkage
        gradient = gradient / variances - layout.weigh(gradient.sum() / total)
        return value, gradient[:, None] * indicators
