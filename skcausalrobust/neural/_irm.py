"""Invariant risk minimisation."""

from torch import Tensor

from ._docs import classifier_docs, regressor_docs
from ._objective import PenalizedRisk, Step
from ._tasks import NeuralClassifier, NeuralRegressor


class IRM(PenalizedRisk):
    """The penalty is the mean over environments of (dR_e(w f)/dw at w = 1) ** 2."""

    def penalty(self, step: Step) -> Tensor:
        derivatives = step.criterion.scale_derivative(step.output, step.y)
        means, variances = step.layout.means_and_variances(derivatives)
        return (means**2 - variances).sum() / max(len(means), 1)


@classifier_docs
class IRMClassifier(NeuralClassifier):
    """Neural classifier trained by invariant risk minimisation.

    It looks for logits that no environment would want to scale up or down. A
    feature that is more reliable in one environment than in another breaks that,
    so the network learns to do without it. A shortcut that is equally reliable in
    all training environments cannot be seen.

    Parameters
    ----------
    {module}
    penalty_weight : float or "auto", default="auto"
        Weight of the penalty; "auto" is 10,000 and 0 is pooled training.
    {shared}

    See Also
    --------
    refit_invariant : Choose the penalty weight from the training environments.

    Examples
    --------
    >>> from skcausalrobust import IRMClassifier
    >>> from skcausalrobust.datasets import make_two_bit
    >>> X, y, groups = make_two_bit(2000, n_noise=0, random_state=0)
    >>> X_new, y_new, _ = make_two_bit(2000, [0.1], n_noise=0, random_state=1)
    >>> model = IRMClassifier(hidden_layer_sizes=16, random_state=0)
    >>> model.fit(X, y, groups=groups).score(X_new, y_new) > 0.6
    True
    """

    _objective = IRM
    _default_penalty_weight = 1e4


@regressor_docs
class IRMRegressor(NeuralRegressor):
    """Neural regressor trained by invariant risk minimisation.

    It looks for predictions that no environment would want to scale up or down,
    which rules out features whose link to the target differs between them. Targets
    are standardised, so no setting depends on their units.

    Parameters
    ----------
    {module}
    penalty_weight : float or "auto", default="auto"
        Weight of the penalty; "auto" is 10,000 and 0 is pooled training.
    {shared}

    See Also
    --------
    refit_invariant : Choose the penalty weight from the training environments.

    Examples
    --------
    >>> from skcausalrobust import IRMRegressor
    >>> from skcausalrobust.datasets import make_shifted_child
    >>> X, y, groups = make_shifted_child(random_state=0)
    >>> model = IRMRegressor(hidden_layer_sizes=(), random_state=0)
    >>> model.fit(X, y, groups=groups).predict(X).shape
    (2000,)
    """

    _objective = IRM
    _default_penalty_weight = 1e4
