"""Risk extrapolation by the variance of the risks (V-REx)."""

from .._core.aliases import Floats
from .._core.docstrings import fill_docstring
from ._docs import classifier_docs, regressor_docs
from ._objective import PenalizedRisk
from ._outputs import Outputs
from ._tasks import NeuralClassifier, NeuralRegressor


class VREx(PenalizedRisk):
    """The penalty is the variance of the environments' risks."""

    def penalty(self, outputs: Outputs, shifted: Outputs) -> tuple[float, Floats]:
        layout = outputs.layout
        factors = layout.of_rows(self.risk_factors())
        excess = factors * shifted.losses - layout.of_rows(self.floors)
        value, by_row = layout.spread(excess, about_mean=True)
        return value, (factors * by_row)[:, None] * shifted.gradient


@fill_docstring(name="VRExClassifier")
@classifier_docs
class VRExClassifier(NeuralClassifier):
    r"""Neural classifier whose risk is the same in all environments (V-REx).

    A shortcut that is more reliable in one environment than in another makes
    their risks differ, so the network learns to do without it.

    {penalized}

    .. math::

        R(f) + \lambda \operatorname{Var}_e \left( \frac{\bar H}{H_e}
        \min_b R_e(f + b) - c_e \right),

    where :math:`\lambda` is ``penalty_weight``. The offset :math:`b`, and the entropy
    :math:`H_e` of the environment's classes over the mean :math:`\bar H`, allow for
    its base rate. The floor :math:`c_e` is 0, unless the network
    needs the same slope in all environments after the warm-up. Their risks then
    differ by noise alone, and are taken as the floors.

    References
    ----------
    Krueger et al. (2021). Out-of-distribution generalization via risk
    extrapolation (REx).

    {example}
    """

    _objective = VREx


@fill_docstring(name="VRExRegressor")
@regressor_docs
class VRExRegressor(NeuralRegressor):
    r"""Neural regressor whose squared error is the same in all environments (V-REx).

    A shortcut that is noisier in one environment than in another makes their
    errors differ, so the network learns to do without it. Targets are standardised,
    so no setting depends on their units.

    {penalized}

    .. math::

        R(f) + \lambda \operatorname{Var}_e \left( \min_b R_e(f + b) - c_e \right),

    where :math:`\lambda` is ``penalty_weight``, and the offset :math:`b` allows for
    the environment's level. The floor :math:`c_e` is 0, unless the network
    needs the same slope in all environments after the warm-up. Their risks then
    differ by noise alone, and are taken as the floors.

    References
    ----------
    Krueger et al. (2021). Out-of-distribution generalization via risk
    extrapolation (REx).

    {example}
    """

    _objective = VREx
