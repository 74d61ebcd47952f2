"""Regression on matched rows, with the bias of their selection removed."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, RegressorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._core.aliases import Floats, Indices
from .._core.cross_fitting import fit_rows
from .._core.data import Dataset
from .._core.environments import read_environments
from .._core.nesting import input_tags
from .._core.routing import check_takes_weights, responder
from .._core.sklearn_private import HasMethods, Interval, fit_context
from .._core.targets import read_target
from ..sampling import InvariantExactMatchingSampler
from ..sampling._inputs import as_table
from ._wrapper import PredictMixin, as_metadata


class InvariantMatchingRegressor(
    PredictMixin, MetaEstimatorMixin, RegressorMixin, BaseEstimator
):
    r"""Move a regressor towards its fit on matched rows, as far as the data support.

    Matching keeps rows with extreme targets, which inflates every slope. So the fit is
    recalibrated on all rows, and used only as far as the worst environment gains.

    Parameters
    ----------
    estimator : regressor
        Fitted on the matched rows and on all, with their environments if it asks.
    sampler : InvariantExactMatchingSampler or None, default=None
        Chooses the rows; by default with its default settings. Its
        ``target_type="auto"`` here means a continuous target.
    n_blocks : int or None, default=None
        Without labels, take this many consecutive blocks of rows as environments.
        By default, as many as the sampler's ``n_blocks``.

    Attributes
    ----------
    estimator_ : regressor
        The clone of ``estimator`` that was fitted on the matched rows.
    sampler_ : InvariantExactMatchingSampler
        The fitted sampler. Its positions count the rows of positive weight.
    scale_ : float or ndarray of shape (n_outputs,)
        Multiplies the predictions of ``estimator_``.
    offset_ : float or ndarray of shape (n_outputs,)
        Is then added to them.
    pooled_estimator_ : regressor
        The clone of ``estimator`` that was fitted on all rows.
    matched_share_ : float or ndarray of shape (n_outputs,)
        The weight, from 0 to 1, of the recalibrated predictions of ``estimator_``.
        Those of ``pooled_estimator_`` have the rest.
    n_features_in_ : int
        Number of features seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if ``X`` had string column names.

    Notes
    -----
    Let :math:`g` be the regressor fitted on the matched rows, and :math:`f` the one
    fitted on all rows. Least squares on all rows gives the scale :math:`a` and the
    offset :math:`b` of :math:`g`. The prediction is

    .. math:: h_s = (1 - s) f + s (a g + b),

    where the share :math:`s \in [0, 1]` minimises :math:`\max_e R_e(h_s)`, the largest
    mean squared error of a training environment. Each environment's gain from matching
    is first reduced by one standard error.

    References
    ----------
    Hasthanasombat (2022), A causal perspective on model robustness, chapter 5, gives
    the matching. The recalibration and the mixture are additions.

    Examples
    --------
    The true slope is 1. The matched rows overstate it, and the scale corrects that.

    >>> from sklearn.linear_model import LinearRegression
    >>> from skcausalrobust import InvariantMatchingRegressor
    >>> from skcausalrobust.datasets import make_spurious_features
    >>> X, y, groups = make_spurious_features(1000, random_state=0)
    >>> model = InvariantMatchingRegressor(LinearRegression()).fit(X, y, groups=groups)
    >>> slope = model.estimator_.coef_[0]
    >>> print(f"{slope:.1f} {model.scale_ * slope:.1f}")
    1.4 1.0

    No environment gains by matching here, so the predictions are the pooled ones.

    >>> print(model.matched_share_)
    0.0
    """

    __metadata_request__fit = {"groups": True, "sample_weight": True}

    _parameter_constraints = {
        "estimator": [HasMethods(["fit"])],
        "sampler": [InvariantExactMatchingSampler, None],
        "n_blocks": [Interval(Integral, 2, None, closed="left"), None],
    }

    def __init__(
        self,
        estimator: Any,
        sampler: InvariantExactMatchingSampler | None = None,
        *,
        n_blocks: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.sampler = sampler
        self.n_blocks = n_blocks

    @fit_context(prefer_skip_nested_validation=False)
    def fit(
        self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None
    ) -> Self:
        """Match, fit the regressor, recalibrate it, and choose its share.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Training rows. The regressor gets them in the same container.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Their target.
        groups : array-like of shape (n_samples,) or (n_samples, n_columns)
            The environment of each row.
        sample_weight : array-like of shape (n_samples,), default=None
            Weight of each row in every fit. Rows of weight zero are not matched;
            other weights do not change the matching. In a Pipeline it goes to the last
            step, and to others that request it.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        table = as_table(X)
        validate_data(self, table, y, skip_check_array=True)
        target = read_target(y, "continuous", multi_output=True)
        sampler = clone(self.sampler or InvariantExactMatchingSampler())
        if sampler.target_type == "auto":
            sampler.set_params(target_type="continuous")
        owner, n_blocks = type(self).__name__, self.n_blocks or sampler.n_blocks
        environments = read_environments(X, y, groups, owner=owner, n_blocks=n_blocks)
        data = Dataset.of(
            table, y, target, environments, groups=groups, sample_weight=sample_weight
        )
        if data.weights is not None:
            check_takes_weights(self.estimator)
            data = data.take(np.flatnonzero(data.weights))

        values = data.target.values
        self.sampler_ = sampler.fit(data.X, values, groups=data.environments)
        fitted = fit_rows(self.estimator, data, self.sampler_.sample_indices_)
        self.estimator_ = fitted.model
        if sampler.threshold is None:  # nothing was selected, so nothing is biased
            self.scale_, self.offset_ = 1.0, 0.0
            self.pooled_estimator_, self.matched_share_ = fitted.model, 0.0
            return self

        pooled = fit_rows(self.estimator, data, np.arange(len(data)))
        self.pooled_estimator_ = pooled.model
        matched, plain = (
            each.predict(data.X, data.metadata).reshape(values.shape)
            for each in (fitted, pooled)
        )
        weights = np.ones(len(data)) if data.weights is None else data.weights
        self.scale_, self.offset_ = _scale_and_offset(matched, values, weights)
        step = self.scale_ * matched + self.offset_ - plain
        self.matched_share_ = _safest_share(
            values - plain, step, weights, data.environments.codes
        )
        return self

    def _respond(self, method: str, X: Any, groups: Any) -> Floats:
        check_is_fitted(self)
        table = validate_data(self, as_table(X), skip_check_array=True, reset=False)
        matched, pooled = (
            np.asarray(responder(model, method)(table, as_metadata(groups)), float)
            for model in (self.estimator_, self.pooled_estimator_)
        )
        step = self.scale_ * matched + self.offset_ - pooled
        return pooled + self.matched_share_ * step

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), self.estimator
        tags.input_tags.sparse = input_tags(inner).sparse
        if hasattr(inner, "__sklearn_tags__"):
            tags.target_tags.multi_output = get_tags(inner).target_tags.multi_output
        return tags


def _scale_and_offset(
    predicted: Floats, target: Floats, weights: Floats
) -> tuple[Any, Any]:
    """Regress each output on its prediction. A constant prediction gets scale 0."""
    centre = np.average(predicted, axis=0, weights=weights)
    mean = np.average(target, axis=0, weights=weights)
    spread = weights @ (predicted - centre) ** 2
    covariance = weights @ ((predicted - centre) * (target - mean))
    scale = covariance / np.where(np.ptp(predicted, axis=0) > 0, spread, np.inf)
    return scale, mean - scale * centre


def _safest_share(
    residuals: Floats, step: Floats, weights: Floats, codes: Indices
) -> Any:
    """Return, for each output, how much of ``step`` minimises the largest error.

    Each environment's gain counts one standard error less than it seems to be.
    """
    if residuals.ndim == 2:
        outputs = zip(residuals.T, step.T, strict=True)
        return np.array([_safest_share(*each, weights, codes) for each in outputs])
    weights = weights / np.bincount(codes, weights)[codes]
    error, gain, cost = (
        np.bincount(codes, weights * product)
        for product in (residuals**2, residuals * step, step**2)
    )
    deviations = weights * (residuals * step - gain[codes])
    gain -= np.sqrt(np.bincount(codes, deviations**2))
    shares = np.linspace(0, 1, 101)[:, None]
    worst = np.max(error - 2 * shares * gain + shares**2 * cost, axis=1)
    return float(shares[worst.argmin(), 0])
