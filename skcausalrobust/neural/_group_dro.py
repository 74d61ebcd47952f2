"""Group distributionally robust optimisation."""

import numpy as np

from .._core.aliases import Floats
from .._core.docstrings import fill_docstring
from ._docs import classifier_docs, regressor_docs
from ._objective import Loss, Objective
from ._outputs import Outputs
from ._tasks import NeuralClassifier, NeuralRegressor

_SECTIONS = r"""
    Parameters
    ----------
    {module}
    penalty_weight : float or "auto", default="auto"
        Step size with which weight moves to the environments of highest risk;
        0 is pooled training. "auto" is 0.1 if the network needs other slopes in
        some environments, and otherwise 0.
    {shared}

    Notes
    -----
    Let :math:`R_e(f)` be the {loss} of the network :math:`f` in environment
    :math:`e`. Training minimises :math:`\max_e (R_e(f) - c_e)`, by steps on

    .. math::

        \sum_e q_e R_e(f), \qquad q_e \leftarrow \frac{q_e \exp \eta (R_e(f) - c_e)}
        {\sum_k q_k \exp \eta (R_k(f) - c_k)},

    where :math:`\eta` is ``penalty_weight``.
    The floor :math:`c_e` is 0, unless the network needs the same slope in all
    environments after the warm-up. Their risks then differ by noise alone, and are
    taken as the floors.

    References
    ----------
    Sagawa, Koh, Hashimoto and Liang (2020). Distributionally robust neural
    networks for group shifts.
"""


class GroupDRO(Objective):
    """Weigh the risks by exponential weights, which drift to the largest risk.

    They start at the environments' shares, which is pooled training, and ``weight``
    is their step size. The penalty is the largest risk less the pooled one.
    """

    usual_weight = 0.1
    weighs_environments_alike = True
    _log_weights: Floats | None = None

    def risks(self, outputs: Outputs) -> Floats:
        return outputs.layout.means(outputs.losses) - self.floors

    def loss(self, outputs: Outputs, compared: Outputs, *, training: bool) -> Loss:
        layout, risks = outputs.layout, self.risks(outputs)
        penalty = risks[layout.shares > 0].max() - layout.shares @ risks
        if not (training and self.weight):
            value = outputs.risk + penalty * bool(self.weight)
            return Loss(value, penalty, outputs.risk_gradient())
        if self._log_weights is None:
            with np.errstate(divide="ignore"):  # an environment that is held out
                self._log_weights = np.log(layout.shares)
        moved = self._log_weights + self.weight * risks
        self._log_weights = moved - np.logaddexp.reduce(moved)
        weights = np.exp(self._log_weights)
        by_row = layout.weigh(layout.of_rows(weights * layout.reciprocals))
        value = weights @ (risks + self.floors)
        return Loss(value, penalty, by_row[:, None] * outputs.gradient)


@classifier_docs
@fill_docstring(sections=_SECTIONS)
class GroupDROClassifier(NeuralClassifier):
    """Neural classifier that minimises the risk of the worst environment.

    It protects small or hard environments, and mixtures of those seen in training.
    It keeps any shortcut that helps in all of them. If each group holds one class,
    a rare class is served as well as a common one, so its probability is overstated.

    {sections}

    Examples
    --------
    A column agrees with ``y`` in a large environment and disagrees in a small one.
    Pooled training gives up the small one, and Group DRO does not.

    >>> from skcausalrobust import GroupDROClassifier
    >>> from skcausalrobust.datasets import make_two_bit
    >>> X, y, groups = make_two_bit([900, 100], (0.9, 0.1), random_state=0)
    >>> model = GroupDROClassifier(hidden_layer_sizes=(), random_state=0)
    >>> model.fit(X, y, groups=groups).score(X[900:], y[900:]) > 0.6
    True
    >>> pooled = model.set_params(penalty_weight=0)
    >>> pooled.fit(X, y, groups=groups).score(X[900:], y[900:]) < 0.5
    True
    """

    _objective = GroupDRO


@regressor_docs
@fill_docstring(sections=_SECTIONS)
class GroupDRORegressor(NeuralRegressor):
    """Neural regressor that minimises the squared error of the worst environment.

    It protects small or hard environments, and mixtures of those seen in training.
    Targets are standardised, so no setting depends on their units.

    {sections}

    Examples
    --------
    An effect of ``y`` is clean in a large environment and noisy in a small one. Group
    DRO relies on it less, and so predicts the small one better.

    >>> from skcausalrobust import GroupDRORegressor
    >>> from skcausalrobust.datasets import make_shifted_child
    >>> X, y, groups = make_shifted_child([1900, 100], [0.2, 3], random_state=0)
    >>> model = GroupDRORegressor(hidden_layer_sizes=(), random_state=0)
    >>> model.fit(X, y, groups=groups).score(X[1900:], y[1900:]) > 0.5
    True
    >>> pooled = model.set_params(penalty_weight=0)
    >>> pooled.fit(X, y, groups=groups).score(X[1900:], y[1900:]) < 0.2
    True
    """

    _objective = GroupDRO
