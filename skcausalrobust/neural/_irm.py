"""Invariant risk minimisation."""

from .._core.aliases import Floats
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


@classifier_docs
class IRMClassifier(NeuralClassifier):
    r"""Neural classifier trained by invariant risk minimisation.

    It looks for logits that no environment would want to scale up or down. A
    feature that is more reliable in one environment than in another breaks that,
    so the network learns to do without it. A shortcut that is equally reliable in
    all training environments cannot be seen.

    Parameters
    ----------
    {module}
    penalty_weight : float or "auto", default="auto"
        Weight of the penalty; 0 is pooled training. "auto" is 10,000 if environments
        need different slopes and the penalty halves their variance, and otherwise 0.
    {shared}

    See Also
    --------
    refit_invariant : Choose the penalty weight from the training environments.

    Notes
    -----
    Let :math:`R(f)` be the log loss of the network :math:`f` over all rows, and
    :math:`R_e` that in environment :math:`e` of :math:`E`. Training minimises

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

    Examples
    --------
    A shortcut agrees with ``y`` in training, and is reversed in the new environment.
    Pooled training then does worse than a coin.

    >>> from skcausalrobust import IRMClassifier
    >>> from skcausalrobust.datasets import make_two_bit
    >>> X, y, groups = make_two_bit(2000, n_noise=0, random_state=0)
    >>> X_new, y_new, _ = make_two_bit(2000, [0.1], n_noise=0, random_state=1)
    >>> model = IRMClassifier(hidden_layer_sizes=16, random_state=0)
    >>> model.fit(X, y, groups=groups).score(X_new, y_new) > 0.6
    True
    >>> pooled = model.set_params(penalty_weight=0)
    >>> pooled.fit(X, y, groups=groups).score(X_new, y_new) < 0.5
    True
    """

    _objective = IRM
    _default_penalty_weight = 1e4


@regressor_docs
class IRMRegressor(NeuralRegressor):
    r"""Neural regressor trained by invariant risk minimisation.

    It looks for predictions that no environment would want to scale up or down,
    which rules out features whose link to the target differs between them. Targets
    are standardised, so no setting depends on their units.

    Parameters
    ----------
    {module}
    penalty_weight : float or "auto", default="auto"
        Weight of the penalty; 0 is pooled training. "auto" is 10,000 if environments
        need different slopes and the penalty halves their variance, and otherwise 0.
    {shared}

    See Also
    --------
    refit_invariant : Choose the penalty weight from the training environments.

    Notes
    -----
    Let :math:`R(f)` be the squared error of the network :math:`f` over all rows, and
    :math:`R_e` that in environment :math:`e` of :math:`E`. Training minimises

    .. math::

        R(f) + \frac{\lambda}{E} \sum_e \left( \left. \frac{d}{dw}
        \min_b R_e(w f + b) \right|_{w=1} \right)^2,

    where :math:`\lambda` is ``penalty_weight``. This is the paper's IRMv1, with an
    offset :math:`b` for each environment's level.

    References
    ----------
    Arjovsky, Bottou, Gulrajani and Lopez-Paz (2019). Invariant risk minimization.

    Examples
    --------
    An effect of ``y`` is far noisier in the new environment. Pooled training relies on
    it, and does no better there than a constant.

    >>> from skcausalrobust import IRMRegressor
    >>> from skcausalrobust.datasets import make_shifted_child
    >>> X, y, groups = make_shifted_child(child_noise=[0.2, 2], random_state=0)
    >>> X_new, y_new, _ = make_shifted_child(child_noise=[5], random_state=1)
    >>> model = IRMRegressor(hidden_layer_sizes=(), random_state=0)
    >>> model.fit(X, y, groups=groups).score(X_new, y_new) > 0.4
    True
    >>> pooled = model.set_params(penalty_weight=0)
    >>> pooled.fit(X, y, groups=groups).score(X_new, y_new) < 0.1
    True
    """

    _objective = IRM
    _default_penalty_weight = 1e4
