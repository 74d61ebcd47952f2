"""Invariant risk minimisation."""

from .._core.aliases import Floats
from .._core.docstrings import fill_docstring
from .._core.families import row_sums
from ._docs import classifier_docs, regressor_docs
from ._objective import PenalizedRisk
from ._outputs import Outputs
from ._tasks import NeuralClassifier, NeuralRegressor


class IRM(PenalizedRisk):
    """The penalty is the mean over environments of (dR_e(w f)/dw at w = 1) ** 2.

    For classes it adds the variance of the gap between the classes' mean outputs.
    The slope is about that gap over the outputs' variance, so without this term a
    network can keep a shortcut and level the slopes by adding noise.
    """

    def penalty(self, outputs: Outputs, shifted: Outputs) -> tuple[float, Floats]:
        layout = outputs.layout
        centred = outputs.scores - layout.of_rows(self.centres)
        derivatives = row_sums(shifted.gradient * centred)
        value, by_row = layout.spread(derivatives, about_mean=False)
        change = outputs.family.curvature_times(shifted.mean, centred)
        gradient = by_row[:, None] * (change + shifted.gradient)
        if self.base_rates is None:
            return value, gradient
        gaps, gaps_gradient = self.base_rates.gap_variance(outputs)
        return value + gaps, gradient + gaps_gradient


@fill_docstring(name="IRMClassifier")
@classifier_docs
class IRMClassifier(NeuralClassifier):
    r"""Neural classifier trained by invariant risk minimisation.

    It looks for logits that no environment would want to scale up or down. A
    feature that is more reliable in one environment than in another breaks that,
    so the network learns to do without it. A shortcut that is equally reliable in
    all training environments cannot be seen.

    {penalized}

    .. math::

        R(f) + \lambda \left[ \frac{1}{E} \sum_e \left( \left. \frac{d}{dw}
        \min_b R_e(w f + b) \right|_{w=1} \right)^2
        + \operatorname{Var}_e \frac{\Delta_e}{4} \right],

    where :math:`\lambda` is ``penalty_weight`` and :math:`\Delta_e` is the gap between
    the classes' mean logits. The first term is the paper's IRMv1, with an offset
    :math:`b` for each environment's base rate. The second is an addition: without
    it, a network can keep a shortcut and meet the first by adding noise.

    References
    ----------
    Arjovsky, Bottou, Gulrajani and Lopez-Paz (2019). Invariant risk minimization.

    {example}
    """

    _objective = IRM


@fill_docstring(name="IRMRegressor")
@regressor_docs
class IRMRegressor(NeuralRegressor):
    r"""Neural regressor trained by invariant risk minimisation.

    It looks for predictions that no environment would want to scale up or down,
    which rules out features whose link to the target differs between them. Targets
    are standardised, so no setting depends on their units.

    {penalized}

    .. math::

        R(f) + \frac{\lambda}{E} \sum_e \left( \left. \frac{d}{dw}
        \min_b R_e(w f + b) \right|_{w=1} \right)^2,

    where :math:`\lambda` is ``penalty_weight``. This is the paper's IRMv1, with an
    offset :math:`b` for each environment's level.

    References
    ----------
    Arjovsky, Bottou, Gulrajani and Lopez-Paz (2019). Invariant risk minimization.

    {example}
    """

    _objective = IRM
