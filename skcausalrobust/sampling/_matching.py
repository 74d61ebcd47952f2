"""Keep the rows that differ in y from a close row of another environment."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from imblearn.base import BaseSampler
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.validation import validate_data

from .._core.environments import (
    Environments,
    has_environments,
    read_environments,
    with_environments,
)
from .._core.frames import take_rows
from .._core.sklearn_private import Interval, StrOptions, fit_context
from .._core.targets import TARGET_TYPES
from ._inputs import as_table, read_features, read_outputs
from ._solver.problem import Matching, MatchingProblem
from ._threshold import heavy_rows, restore_classes, restore_shares

AUTO_EXACT_ROWS = 20_000
MAX_EXACT_ROWS = 100_000


class InvariantExactMatchingSampler(BaseSampler):
    r"""Keep pairs of rows that are close in X, far in y, and from two environments.

    A pair weighs ``|y - y'| / (|x - x'| + delta)``, in the L1 norm. For class labels
    the numerator is 1 if they differ. The sampler finds the disjoint pairs of
    greatest total weight, and keeps the rows of the heaviest, in their order. For
    classes it adds other rows, so that each class has its share of the data.

    It needs :class:`imblearn.pipeline.Pipeline`. Rows chosen by their ``y`` inflate
    regression slopes, so for regression use
    :class:`~skcausalrobust.meta.InvariantMatchingRegressor`, which corrects that.

    Parameters
    ----------
    threshold : float or None, default=60
        Keep the pairs whose weight is at or above this percentile of the matched
        weights. None keeps every row and matches nothing.
    standardize : bool, default=True
        Whether distances are measured in standard deviations of each column. The
        rows returned are never scaled.
    delta : float, default=1e-6
        Added to each distance, so that equal rows have a finite weight.
    match_on : str, int, list of str or list of int, default=None
        Names or positions of the columns that distances use; by default all. The
        others may hold anything, and pass through.
    solver : {"auto", "exact", "approximate"}, default="auto"
        "exact" finds the optimum and takes up to 100,000 rows. "approximate" takes
        time nearly linear in the rows. "auto" is exact up to 20,000 rows.
    threshold_type : {"percentile", "weight"}, default="percentile"
        With "weight", ``threshold`` is the least weight that is kept.
    keep_class_shares : bool, default=True
        Whether to add rows at random, with a fixed seed, so that a classifier's
        probabilities stay usable. False keeps the bare pairs, in which two classes are
        balanced; only a class with under a quarter of its share is then topped up.
    target_type : {"auto", "continuous", "classes"}, default="auto"
        How to read ``y``. "auto" takes as classes text, booleans, categoricals, and
        whole numbers with at most 20 repeating values.
    n_blocks : int or None, default=None
        Without labels, take this many consecutive blocks of rows as environments.
    n_jobs : int or None, default=None
        Number of threads that compare rows. The result does not depend on it.
    verbose : int, default=0
        Whether to show progress.

    Attributes
    ----------
    sample_indices_ : ndarray of shape (n_kept,)
        Positions of the kept rows, ascending.
    matching_ : ndarray of shape (n_pairs, 2)
        Positions of all matched pairs, kept or not. No pair has weight zero.
    weights_ : ndarray of shape (n_pairs,)
        The weight of each pair.
    threshold_ : float
        The cutoff as a weight; NaN if ``threshold`` is None.
    upper_bound_ : float
        No matching weighs more than this dual bound. After the exact solver it equals
        ``weights_.sum()`` up to rounding. Otherwise it is NaN.
    solver_ : {"exact", "approximate"} or None
        The solver that ran.
    sampling_strategy_ : str
        Always "auto". imbalanced-learn expects it of every sampler.
    n_features_in_ : int
        Number of features seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if ``X`` had string column names.

    Notes
    -----
    Among all sets :math:`M` of disjoint pairs whose two rows come from different
    environments, the exact solver finds one that maximises

    .. math:: \sum_{(i, j) \in M} \frac{\|y_i - y_j\|_1}{\|x_i - x_j\|_1 + \delta}.

    By default :math:`x` is standardised first, and the pairs are kept whose weight is
    at or above the percentile ``threshold`` of the weights in :math:`M`.

    References
    ----------
    Hasthanasombat (2022), A causal perspective on model robustness, chapter 5.

    Examples
    --------
    Rows 0 and 2 are nearly alike but have different labels, so their pair is kept.

    >>> from skcausalrobust import InvariantExactMatchingSampler
    >>> X = [[0.0], [5.0], [0.1], [4.0]]
    >>> y = ["ill", "well", "well", "ill"]
    >>> sampler = InvariantExactMatchingSampler(threshold=50)
    >>> X_kept, y_kept = sampler.fit_resample(X, y, groups=["a", "a", "b", "b"])
    >>> sampler.matching_.tolist()
    [[0, 2], [1, 3]]
    >>> X_kept, y_kept.tolist()
    ([[0.0], [0.1]], ['ill', 'well'])
    """

    _sampling_type = "bypass"

    __metadata_request__fit = {"groups": True}
    __metadata_request__fit_resample = {"groups": True, "sample_weight": True}

    _parameter_constraints = {
        "threshold": [Interval(Real, 0, None, closed="left"), None],
        "standardize": ["boolean"],
        "delta": [Interval(Real, 0, None, closed="neither")],
        "match_on": ["array-like", str, Integral, None],
        "solver": [StrOptions({"auto", "exact", "approximate"})],
        "threshold_type": [StrOptions({"percentile", "weight"})],
        "keep_class_shares": ["boolean"],
        "target_type": [StrOptions(TARGET_TYPES)],
        "n_blocks": [Interval(Integral, 2, None, closed="left"), None],
        "n_jobs": [Integral, None],
        "verbose": ["verbose"],
    }

    def __init__(
        self,
        threshold: float | None = 60,
        standardize: bool = True,
        delta: float = 1e-6,
        match_on: Any = None,
        solver: str = "auto",
        *,
        threshold_type: str = "percentile",
        keep_class_shares: bool = True,
        target_type: str = "auto",
        n_blocks: int | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.threshold = threshold
        self.standardize = standardize
        self.delta = delta
        self.match_on = match_on
        self.solver = solver
        self.threshold_type = threshold_type
        self.keep_class_shares = keep_class_shares
        self.target_type = target_type
        self.n_blocks = n_blocks
        self.n_jobs = n_jobs
        self.verbose = verbose

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Match the rows, and choose those to keep.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features, ...)
            Training rows. Windows or images are compared value by value.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Quantities or class labels.
        groups : array-like of shape (n_samples,) or (n_samples, n_columns)
            The environment of each row.

        Returns
        -------
        self : object
            The fitted sampler.
        """
        self._fit(X, y, groups)
        return self

    @fit_context(prefer_skip_nested_validation=True)
    def fit_resample(
        self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None
    ) -> tuple[Any, Any]:
        """Match the rows, and return those to keep.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features, ...)
            Training rows. Windows or images are compared value by value.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Quantities or class labels.
        groups : array-like of shape (n_samples,) or (n_samples, n_columns)
            The environment of each row.
        sample_weight : None
            Refused, since a Pipeline would hand later steps the weights of all rows.

        Returns
        -------
        X_resampled : array-like or sparse matrix of shape (n_kept, n_features, ...)
            The kept rows, with the type and dtypes of ``X``. A pandas frame gets the
            index of ``y_resampled``.
        y_resampled : Series or DataFrame
            Their target, with their environments in its index for later steps.
            With ``n_blocks`` in place of labels, a list or 2-D array keeps its type.
        """
        if sample_weight is not None and self.threshold is not None:
            raise ValueError(
                "InvariantExactMatchingSampler drops rows, but a Pipeline cannot drop "
                "their sample_weight. Use InvariantMatchingRegressor or class_weight. "
                "If no later step takes the weights, call the sampler's "
                "set_fit_resample_request(sample_weight=False)."
            )
        return self._fit_resample(X, y, groups)

    def _fit_resample(self, X: Any, y: Any, groups: Any = None) -> tuple[Any, Any]:
        environments = self._fit(X, y, groups)
        rows = self.sample_indices_
        X_kept, y_kept = take_rows(X, rows), take_rows(y, rows)
        keeps_type = isinstance(y, list) or (isinstance(y, np.ndarray) and y.ndim > 1)
        if keeps_type and not has_environments(y, groups):
            return X_kept, y_kept  # as imblearn's contract for samplers demands
        groups_kept = environments.take(rows)
        y_kept = with_environments(y_kept, groups_kept)
        if isinstance(X_kept, pd.DataFrame):  # so that the two align
            y_kept = with_environments(y_kept.set_axis(X_kept.index), groups_kept)
            X_kept = X_kept.set_axis(y_kept.index)
        return X_kept, y_kept

    def _fit(self, X: Any, y: Any, groups: Any) -> Environments:
        if self.threshold_type == "percentile" and (self.threshold or 0) > 100:
            raise ValueError(
                f"threshold={self.threshold} is a percentile, so it must be at most "
                "100. For an absolute weight, pass threshold_type='weight'."
            )
        table = as_table(X)
        validate_data(self, table, y, skip_check_array=True)
        check_consistent_length(table, y)
        n_samples = table.shape[0]
        environments = read_environments(
            X, y, groups, owner=type(self).__name__, n_blocks=self.n_blocks
        )
        self.sampling_strategy_ = "auto"
        if self.threshold is None:
            self.solver_: str | None = None
            self.matching_, self.weights_ = np.empty((0, 2), np.intp), np.empty(0)
            self.upper_bound_ = self.threshold_ = np.nan
            self.sample_indices_ = np.arange(n_samples)
            return environments

        self.solver_ = self._choose_solver(n_samples)
        target, cap = read_outputs(y, self.target_type)
        problem = MatchingProblem(
            read_features(table, self.match_on, self.standardize),
            target,
            environments.codes,
            delta=float(self.delta),
            cap=cap,
        )
        pairs, weights, self.upper_bound_ = self._match(problem)
        self.matching_, self.weights_ = pairs, weights

        self.threshold_ = float(self.threshold)
        if self.threshold_type == "percentile":
            self.threshold_ = float(np.percentile(weights, self.threshold))
        rows = heavy_rows(pairs, weights, self.threshold_)
        indicators = self.target_type == "auto" and np.isin(target, (0, 1)).all()
        are_classes = np.isfinite(cap)
        if self.keep_class_shares and (are_classes or indicators):
            classes = np.unique(problem.Y, axis=0, return_inverse=True)[1]
            rows = restore_shares(rows, classes.ravel())
        elif are_classes and problem.Y.shape[1] == 1:
            rows = restore_classes(rows, pairs, weights, problem.Y[:, 0].astype(int))
        self.sample_indices_ = rows
        return environments

    def _choose_solver(self, n_samples: int) -> str:
        if self.solver == "auto":
            return "exact" if n_samples <= AUTO_EXACT_ROWS else "approximate"
        if self.solver == "exact" and n_samples > MAX_EXACT_ROWS:
            raise ValueError(
                f"solver='exact' compares all pairs, and takes at most "
                f"{MAX_EXACT_ROWS:,} rows, but X has {n_samples:,}. Pass "
                "solver='approximate' or 'auto'."
            )
        return self.solver

    def _match(self, problem: MatchingProblem) -> Matching:
        from ._solver.solvers import match  # loads numba

        if not problem.has_finite_weights():
            raise ValueError(
                f"The range of y divided by delta={self.delta} overflows. Raise delta, "
                "or rescale y."
            )
        exact = self.solver_ == "exact"
        found = match(problem, exact=exact, n_jobs=self.n_jobs, verbose=self.verbose)
        if not len(found.pairs):
            raise ValueError(
                "No pair of positive weight was found: almost no rows differ in both "
                "y and environment. Check the labels, or pass solver='exact'."
            )
        return found

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.sampler_tags.sample_indices = True
        tags.input_tags.three_d_array = True
        tags.target_tags.multi_output = True
        return tags
