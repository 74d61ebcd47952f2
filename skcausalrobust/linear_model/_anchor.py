"""Least squares with a penalty on the residual that the anchors explain."""

from contextlib import nullcontext
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._core.aliases import Floats
from .._core.columns import explain_bad_columns
from .._core.data import read_weights
from .._core.environments import read_environments
from .._core.environments.measured import split_measurements
from .._core.sklearn_private import Interval, StrOptions, fit_context
from .._core.targets import read_target, refuse_records
from ._projections import anchor_basis, anchor_solution


class AnchorRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    r"""Linear regression that guards against shifts like those seen in training.

    It is least squares with extra weight on the part of the error that the *anchors*
    explain. The anchors are the environments, or measured variables, in ``groups``.
    It guards against shifts of the mean, and does nothing about changes of variance.

    Parameters
    ----------
    gamma : float, default=5.0
        1 is least squares, 0 adjusts for the anchors, and large values approach
        two-stage least squares with the anchors as instruments.
    alpha : float, default=0.0
        Ridge penalty, on the scale of :class:`~sklearn.linear_model.Ridge`.
    environment_type : {"auto", "discrete", "continuous"}, default="auto"
        Whether ``groups`` holds labels, or measured anchors that enter linearly.
        "auto" takes fractions as continuous, and so numbers or dates of which most
        occur once, but not a few codes with many rows each. Text and categorical
        columns beside a measured one stay labels.
    n_blocks : int or None, default=None
        Without labels, take this many consecutive blocks of rows as environments.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_outputs, n_features)
        The slopes.
    intercept_ : float or ndarray of shape (n_outputs,)
        The offset, which is not penalised.
    environment_type_ : {"discrete", "continuous"}
        How ``groups`` was read.
    n_features_in_ : int
        Number of features seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if ``X`` had string column names.

    Notes
    -----
    Let :math:`r = y - X \beta - b` be the residuals, and :math:`P` the projection on
    the centred anchors. For labels, :math:`P r` holds each environment's mean residual.
    The fit minimises, in closed form,

    .. math:: \|r - P r\|^2 + \gamma \|P r\|^2 + \alpha \|\beta\|^2.

    In a linear model with :math:`\alpha = 0`, that is the worst squared error under
    shifts of the mean up to :math:`\sqrt\gamma` times those in the training data.

    References
    ----------
    Rothenhäusler, Meinshausen, Bühlmann and Peters (2021), Anchor regression:
    heterogeneous data meet causality.

    Examples
    --------
    The true effect of ``x`` is 1. A hidden cause of both misleads least squares, and
    the shift between the two sites corrects it.

    >>> import numpy as np
    >>> from skcausalrobust import AnchorRegressor
    >>> rng = np.random.default_rng(0)
    >>> site = np.repeat([0, 1], 5000)
    >>> hidden = rng.normal(size=10000)
    >>> x = site + hidden
    >>> y = x + hidden + rng.normal(size=10000)
    >>> AnchorRegressor(gamma=1).fit(x[:, None], y, groups=site).coef_.round(1)
    array([1.8])
    >>> AnchorRegressor(gamma=1000).fit(x[:, None], y, groups=site).coef_.round(1)
    array([1.])
    """

    __metadata_request__fit = {"groups": True}

    _parameter_constraints = {
        "gamma": [Interval(Real, 0, None, closed="left")],
        "alpha": [Interval(Real, 0, None, closed="left")],
        "environment_type": [StrOptions({"auto", "discrete", "continuous"})],
        "n_blocks": [Interval(Integral, 2, None, closed="left"), None],
    }

    def __init__(
        self,
        gamma: float = 5.0,
        *,
        alpha: float = 0.0,
        environment_type: str = "auto",
        n_blocks: int | None = None,
    ) -> None:
        self.gamma = gamma
        self.alpha = alpha
        self.environment_type = environment_type
        self.n_blocks = n_blocks

    @fit_context(prefer_skip_nested_validation=True)
    def fit(
        self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training rows. Sparse ones stay sparse, and are solved for iteratively.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Their target.
        groups : array-like of shape (n_samples,) or (n_samples, n_anchors)
            The anchors: environment labels, or measured variables.
        sample_weight : array-like of shape (n_samples,), default=None
            Weight of each row.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        owner = type(self).__name__
        refuse_records(np.asarray(y))
        with nullcontext() if issparse(X) else explain_bad_columns(X, owner):
            values, _ = validate_data(
                self, X, y, accept_sparse="csr", dtype=np.float64, multi_output=True
            )
        target = read_target(y, "continuous", multi_output=True).values
        target = target.reshape(np.asarray(y).shape)
        environments = read_environments(
            X, y, groups, owner=owner, n_blocks=self.n_blocks, allow_identifiers=True
        )
        weights = read_weights(X, y, sample_weight)

        if parts := split_measurements(environments, self.environment_type):
            self.environment_type_ = "continuous"
            basis = anchor_basis(parts[0].codes, parts[1], weights)
        else:
            self.environment_type_ = "discrete"
            basis = anchor_basis(environments.codes, None, weights)
        outputs = target.reshape(len(target), -1).astype(np.float64)
        slopes, offsets = anchor_solution(
            values, outputs, basis, weights, self.gamma, self.alpha
        )
        self.coef_ = slopes[:, 0] if target.ndim == 1 else slopes.T
        self.intercept_ = offsets[0] if target.ndim == 1 else offsets
        return self

    def predict(self, X: Any) -> Floats:
        """Predict the target. No anchors are needed.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows from any environment.

        Returns
        -------
        y : ndarray of shape (n_samples,) or (n_samples, n_outputs)
            The predictions.
        """
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)
        return X @ self.coef_.T + self.intercept_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
