"""Group distributionally robust optimisation."""

import torch
from torch import Tensor

from ._docs import classifier_docs, regressor_docs
from ._objective import Objective, Step
from ._tasks import NeuralClassifier, NeuralRegressor


class GroupDRO(Objective):
    """Weigh the risks by exponential weights, which drift to the largest risk.

    They start at the environments' shares, which is pooled training, and ``weight``
    is their step size. The penalty is the largest risk less the pooled one.
    """

    _log_weights: Tensor | None = None

    def penalty(self, step: Step) -> Tensor:
        return step.layout.means(step.losses).max() - step.risk

    def loss(self, step: Step, penalty: Tensor, *, training: bool) -> Tensor:
        if not training:
            return step.risk + penalty
        risks = step.layout.means(step.losses)
        if self._log_weights is None:
            self._log_weights = step.layout.shares.log()
        moved = self._log_weights + self.weight * risks.detach()
        self._log_weights = torch.log_softmax(moved, dim=0)
        return self._log_weights.exp() @ risks


@classifier_docs
class GroupDROClassifier(NeuralClassifier):
    """Neural classifier that minimises the risk of the worst environment.

    It protects small or hard environments, and mixtures of those seen in training.
    It keeps any shortcut that helps in all of them.

    Parameters
    ----------
    {module}
    penalty_weight : float or "auto", default="auto"
        Step size with which weight moves to the environments of highest risk;
        "auto" is 0.1 and 0 is pooled training.
    {shared}

    Examples
    --------
    >>> from skcausalrobust import GroupDROClassifier
    >>> from skcausalrobust.datasets import make_two_bit
    >>> X, y, groups = make_two_bit([900, 100], (0.9, 0.1), random_state=0)
    >>> model = GroupDROClassifier(hidden_layer_sizes=(), random_state=0)
    >>> model.fit(X, y, groups=groups).score(X[900:], y[900:]) > 0.6
    True
    """

    _objective = GroupDRO
    _default_penalty_weight = 0.1


@regressor_docs
class GroupDRORegressor(NeuralRegressor):
    """Neural regressor that minimises the squared error of the worst environment.

    It protects small or hard environments, and mixtures of those seen in training.
    Targets are standardised, so no setting depends on their units.

    Parameters
    ----------
    {module}
    penalty_weight : float or "auto", default="auto"
        Step size with which weight moves to the environments of highest risk;
        "auto" is 0.1 and 0 is pooled training.
    {shared}

    Examples
    --------
    >>> from skcausalrobust import GroupDRORegressor
    >>> from skcausalrobust.datasets import make_shifted_child
    >>> X, y, groups = make_shifted_child(500, random_state=0)
    >>> model = GroupDRORegressor(max_epochs=50, random_state=0)
    >>> model.fit(X, y, groups=groups).predict(X).shape
    (1000,)
    """

    _objective = GroupDRO
    _default_penalty_weight = 0.1
