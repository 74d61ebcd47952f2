"""Risk extrapolation by the variance of the risks (V-REx)."""

from torch import Tensor

from ._docs import classifier_docs, regressor_docs
from ._objective import PenalizedRisk, Step
from ._tasks import NeuralClassifier, NeuralRegressor


class VREx(PenalizedRisk):
    """The penalty is the variance of the environments' risks."""

    def penalty(self, step: Step) -> Tensor:
        risks, variances = step.layout.means_and_variances(step.losses)
        n = max(len(risks), 1)
        spread = (risks - risks.sum() / n).square().sum()
        return (spread - (1 - 1 / n) * variances.sum()) / n


@classifier_docs
class VRExClassifier(NeuralClassifier):
    """Neural classifier whose risk is the same in all environments (V-REx).

    It assumes that the environments are equally hard for a model without
    shortcuts. Where one has noisier labels, it gives up accuracy in the others.

    Parameters
    ----------
    {module}
    penalty_weight : float or "auto", default="auto"
        Weight of the variance of the risks; "auto" is 10,000 and 0 is pooled
        training.
    {shared}

    Examples
    --------
    >>> from skcausalrobust import VRExClassifier
    >>> from skcausalrobust.datasets import make_two_bit
    >>> X, y, groups = make_two_bit(500, random_state=0)
    >>> model = VRExClassifier(max_epochs=50, random_state=0).fit(X, y, groups=groups)
    >>> model.predict_proba(X).shape
    (1000, 2)
    """

    _objective = VREx
    _default_penalty_weight = 1e4


@regressor_docs
class VRExRegressor(NeuralRegressor):
    """Neural regressor whose squared error is the same in all environments (V-REx).

    It assumes that the target's own noise is the same everywhere. Targets are
    standardised, so no setting depends on their units.

    Parameters
    ----------
    {module}
    penalty_weight : float or "auto", default="auto"
        Weight of the variance of the risks; "auto" is 10,000 and 0 is pooled
        training.
    {shared}

    Examples
    --------
    >>> from skcausalrobust import VRExRegressor
    >>> from skcausalrobust.datasets import make_shifted_child
    >>> X, y, groups = make_shifted_child(500, random_state=0)
    >>> model = VRExRegressor(max_epochs=50, random_state=0).fit(X, y, groups=groups)
    >>> model.predict(X).shape
    (1000,)
    """

    _objective = VREx
    _default_penalty_weight = 1e4
