"""Risk extrapolation by the variance of the risks (V-REx)."""

from .._core.aliases import Floats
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


@classifier_docs
class VRExClassifier(NeuralClassifier):
    r"""Neural classifier whose risk is the same in all environments (V-REx).

    A shortcut that is more reliable in one environment than in another makes
    their risks differ, so the network learns to do without it.

    Parameters
    ----------
    {module}
    penalty_weight : float or "auto", default="auto"
        Weight of the variance of the risks; 0 is pooled training. "auto" is 10,000
        if environments need different slopes and the penalty halves their variance,
        and otherwise 0.
    {shared}

    Notes
    -----
    Let :math:`R(f)` be the log loss of the network :math:`f` over all rows, and
    :math:`R_e` that in environment :math:`e`. Training minimises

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

    Examples
    --------
    A shortcut agrees with ``y`` in training, and is reversed in the new environment.
    Pooled training then does worse than a coin.

    >>> from skcausalrobust import VRExClassifier
    >>> from skcausalrobust.datasets import make_two_bit
    >>> X, y, groups = make_two_bit(2000, [0.9, 0.7], n_noise=0, random_state=0)
    >>> X_new, y_new, _ = make_two_bit(2000, [0.1], n_noise=0, random_state=1)
    >>> model = VRExClassifier(hidden_layer_sizes=(), random_state=0)
    >>> model.fit(X, y, groups=groups).score(X_new, y_new) > 0.6
    True
    >>> pooled = model.set_params(penalty_weight=0)
    >>> pooled.fit(X, y, groups=groups).score(X_new, y_new) < 0.5
    True
    """

    _objective = VREx
    _default_penalty_weight = 1e4


@regressor_docs
class VRExRegressor(NeuralRegressor):
    r"""Neural regressor whose squared error is the same in all environments (V-REx).

    A shortcut that is noisier in one environment than in another makes their
    errors differ, so the network learns to do without it. Targets are standardised,
    so no setting depends on their units.

    Parameters
    ----------
    {module}
    penalty_weight : float or "auto", default="auto"
        Weight of the variance of the risks; 0 is pooled training. "auto" is 10,000
        if environments need different slopes and the penalty halves their variance,
        and otherwise 0.
    {shared}

    Notes
    -----
    Let :math:`R(f)` be the squared error of the network :math:`f` over all rows, and
    :math:`R_e` that in environment :math:`e`. Training minimises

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

    Examples
    --------
    An effect of ``y`` is far noisier in the new environment. Pooled training relies on
    it, and does no better there than a constant.

    >>> from skcausalrobust import VRExRegressor
    >>> from skcausalrobust.datasets import make_shifted_child
    >>> X, y, groups = make_shifted_child(child_noise=[0.2, 2], random_state=0)
    >>> X_new, y_new, _ = make_shifted_child(child_noise=[5], random_state=1)
    >>> model = VRExRegressor(hidden_layer_sizes=(), random_state=0)
    >>> model.fit(X, y, groups=groups).score(X_new, y_new) > 0.4
    True
    >>> pooled = model.set_params(penalty_weight=0)
    >>> pooled.fit(X, y, groups=groups).score(X_new, y_new) < 0.1
    True
    """

    _objective = VREx
    _default_penalty_weight = 1e4
