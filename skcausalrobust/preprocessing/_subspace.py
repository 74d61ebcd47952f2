"""A projection away from the directions in which X given y differs."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from .._core.aliases import Floats
from .._core.columns import explain_bad_columns
from .._core.data import Dataset
from .._core.environments import read_environments
from .._core.seeds import RandomStateLike, as_generator
from .._core.sklearn_private import Interval, StrOptions, fit_context
from .._core.targets import TARGET_TYPES, read_target
from .._invariance.sites import Sites
from ._directions import Differences
from ._removal import choose_removal


class InvariantSubspace(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    r"""Remove the directions in which X given y differs between environments.

    It is for embeddings, spectra and pixels, where a shortcut is spread over many
    columns. The output has the columns and units of the input, and equals it when
    nothing is removed. New rows need no labels.

    With the columns standardised, let :math:`W` be the scatter of ``X`` about one
    regression on ``y``, and :math:`B` the part of it that a regression for each
    environment explains. For classes, those regressions are the class means. A
    sign-flip test counts the roots of

    .. math:: B v = \lambda W v

    that exceed chance. With :math:`D` an orthonormal basis of the directions
    :math:`W v`, refined by any differences in spread, a row becomes

    .. math:: x - D^\top D x.

    Parameters
    ----------
    n_directions : {"auto", "significant"} or int, default="auto"
        How many directions to remove. "significant" takes all that the test finds,
        causes that merely shift among them. "auto" takes them only if that costs a
        linear model next to nothing, or if it removes the difference in ``y`` given
        ``X`` and costs less than they could in a new environment. It may take just
        those whose slope on ``y`` differs. A number takes the strongest without a
        test, and 0 leaves ``X`` as it is.
    alpha : float, default=0.05
        The chance of removing something when nothing differs. From 0.001 to 0.5.
    target_type : {"auto", "continuous", "classes"}, default="auto"
        How to read ``y``. "auto" takes text, booleans, categoricals and up to 20
        repeated whole numbers as classes.
    n_blocks : int or None, default=None
        Without labels, take this many consecutive blocks of rows as environments.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the test's signs and the folds of "auto".

    Attributes
    ----------
    n_directions_ : int
        The number of directions removed.
    n_significant_ : int
        The number in which ``X`` given ``y`` differs by the test, removed or not.
    directions_ : ndarray of shape (n_directions, n_features)
        Those removed, as orthonormal rows on the standardised columns.
    mean_ : ndarray of shape (n_features,)
        The columns' means.
    scale_ : ndarray of shape (n_features,)
        Their standard deviations, or 1 for a constant column.
    n_features_in_ : int
        Number of features seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if ``X`` had string column names.

    Notes
    -----
    Only directions in which a mean differs are found. A shortcut of :math:`k`
    dimensions needs more than :math:`k` environments.

    References
    ----------
    Wang, Si, Li and Zhao (2022), Provable domain generalization via invariant-feature
    subspace recovery.

    Examples
    --------
    A shortcut agrees with ``y`` in training and is reversed afterwards. A rotation
    hides it among all ten columns.

    >>> from scipy.stats import ortho_group
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skcausalrobust import InvariantSubspace
    >>> from skcausalrobust.datasets import make_two_bit
    >>> rotation = ortho_group.rvs(10, random_state=0)
    >>> X, y, site = make_two_bit(random_state=0)
    >>> subspace = InvariantSubspace().fit(X @ rotation, y, groups=site)
    >>> subspace.n_directions_
    1
    >>> X_new, y_new, _ = make_two_bit(agreement=[0.1], random_state=1)
    >>> for view in (lambda X: X), subspace.transform:
    ...     model = LogisticRegression().fit(view(X @ rotation), y)
    ...     print(round(model.score(view(X_new @ rotation), y_new), 1))
    0.2
    0.7
    """

    __metadata_request__fit = {"groups": True, "subjects": True}

    _parameter_constraints = {
        "n_directions": [
            StrOptions({"auto", "significant"}),
            Interval(Integral, 0, None, closed="left"),
        ],
        "alpha": [Interval(Real, 0.001, 0.5, closed="both")],
        "target_type": [StrOptions(TARGET_TYPES)],
        "n_blocks": [Interval(Integral, 2, None, closed="left"), None],
        "random_state": ["random_state", np.random.Generator],
    }

    def __init__(
        self,
        n_directions: int | str = "auto",
        *,
        alpha: float = 0.05,
        target_type: str = "auto",
        n_blocks: int | None = None,
        random_state: RandomStateLike = 0,
    ) -> None:
        self.n_directions = n_directions
        self.alpha = alpha
        self.target_type = target_type
        self.n_blocks = n_blocks
        self.random_state = random_state

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any, groups: Any = None, subjects: Any = None) -> Self:
        """Find the directions.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training rows.
        y : array-like of shape (n_samples,)
            Their class or quantity.
        groups : array-like of shape (n_samples,)
            The environment of each row.
        subjects : array-like of shape (n_samples,), default=None
            The person, or other unit, that each row comes from, if some give several.

        Returns
        -------
        self : object
            The fitted transformer.
        """
        owner = type(self).__name__
        with explain_bad_columns(X, owner):
            values = validate_data(self, X, dtype=np.float64)
        if y is None:
            raise ValueError(
                f"{owner} requires y to be passed, but the target y is None."
            )
        target = read_target(y, self.target_type)
        check_consistent_length(values, target.values)
        labels = read_environments(X, y, groups, owner=owner, n_blocks=self.n_blocks)
        sites = Sites.of(Dataset.of(X, y, target, labels, subjects=subjects))
        scaler = StandardScaler().set_output(transform="default")
        # One scale for all columns, or the rarest class would count the most.
        Y = target.response - target.response.mean(axis=0)
        Y /= Y.std(axis=0).max() or 1
        values = scaler.fit_transform(values)
        self.mean_, self.scale_ = scaler.mean_, scaler.scale_

        # Slopes are also tested alone, so that sites' offsets cannot hide a shortcut.
        rng = as_generator(self.random_state)
        kinds = "all", "slopes"
        found = {name: Differences(values, Y, sites, name) for name in kinds}
        counts = {name: each.count(self.alpha / 2, rng) for name, each in found.items()}
        choice = max(counts, key=counts.__getitem__)
        self.n_significant_ = count = counts[choice]
        if self.n_directions == "auto":
            choice, count = choose_removal(values, Y, sites, counts, self.alpha, rng)
        elif not isinstance(self.n_directions, str):
            choice, count = "all", self.n_directions
            if count > len(found["all"].roots):
                raise ValueError(
                    f"n_directions={count}, but these columns and environments can "
                    f"show at most {len(found['all'].roots)}. Lower n_directions, or "
                    "add environments."
                )
        self.directions_ = (
            found[choice].directions(count) if count else values[:0].copy()
        )
        self.n_directions_ = len(self.directions_)
        return self

    def transform(self, X: Any) -> Floats:
        """Remove the directions.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows from any environment.

        Returns
        -------
        X_new : ndarray of shape (n_samples, n_features)
            The rows, all at the training mean along the removed directions.
        """
        check_is_fitted(self)
        X = validate_data(self, X, dtype=[np.float64, np.float32], reset=False)
        along = (X - self.mean_) @ (self.directions_ / self.scale_).T
        return (X - along @ (self.directions_ * self.scale_)).astype(X.dtype)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
