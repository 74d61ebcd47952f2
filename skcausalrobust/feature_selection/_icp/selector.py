"""Invariant causal prediction as a feature selector."""

import warnings
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from ..._core.aliases import Indices, Masks
from ..._core.columns import check_table, explain_bad_columns, refuse_sparse, varies
from ..._core.data import Dataset
from ..._core.environments import read_environments
from ..._core.families import Binomial, Censored, Gaussian, Multinomial
from ..._core.plotting import literal
from ..._core.seeds import RandomStateLike
from ..._core.sklearn_private import (
    HasMethods,
    Interval,
    StrOptions,
    _check_feature_names_in,
    fit_context,
)
from ..._core.tables import TableReader
from ..._core.targets import TARGET_TYPES
from ..._invariance.cox import CoxTester
from ..._invariance.cross_fitted import CrossFittedTester
from ..._invariance.linear import LinearTester
from ..._invariance.logistic import LogisticTester
from ..._invariance.problem import TEST_NAMES, Criterion, Problem, SetTester
from ..._invariance.ranges import as_discrete
from ..._invariance.repeated import RepeatedLinearTester, RepeatedLogisticTester
from ..._invariance.shortcuts import Audit
from .columns import as_tuples, read_candidates
from .defining import defining_sets
from .limit import default_max_sets
from .plot import IntervalsDisplay
from .screening import forward_selection
from .search import Screen, Search
from .tally import Tally
from .target import read_icp_target

_MAX_LISTED_SETS = 2**16
_TESTERS = {
    Gaussian: (LinearTester, RepeatedLinearTester),
    Binomial: (LogisticTester, RepeatedLogisticTester),
    Multinomial: (LogisticTester, RepeatedLogisticTester),
    Censored: (CoxTester, CoxTester),
}


class ICPSelector(SelectorMixin, BaseEstimator):
    r"""Select features whose relation to the target is the same in all environments.

    Invariant causal prediction tests each set of features for "the target given this
    set has one distribution everywhere". If the environments act only on features,
    the direct causes pass. So with probability ``1 - alpha``, whatever is in *every*
    accepted set is a direct cause. That intersection is often empty; to predict, use
    ``select="stable"``.

    Parameters
    ----------
    alpha : float, default=0.05
        The level of each test, and so the chance of a false cause.
    test : {"robust", "chow", "normal", "ks"} or callable, default="robust"
        "robust" compares intercepts and slopes (Chow) and the spread of residuals
        (Brown-Forsythe), and keeps its level under heavy tails. "chow" leaves out the
        spread. For classes and censored times, "chow" is a score test of all
        coefficients, and "robust" combines tests of the intercepts and the slopes.
        "normal" (means and variances) and "ks" (distributions, continuous targets
        only) are those of R's InvariantCausalPrediction. A callable
        ``test(residuals, groups)`` gets environments as the integers 0, 1, ... and
        returns a p-value; past two classes, residuals have a column per class.
    select : {"causal", "stable", "all"}, default="causal"
        Keep ``causal_set_``, ``stable_set_`` or every column. The other attributes
        do not depend on it.
    tolerance : float, default=0.0
        Reject a set only if environments explain significantly more than this share
        of its residual variance or spread. Exact invariance is rare in large real
        data sets; there, try 0.01 to 0.05.
    estimator : estimator or None, default=None
        A regressor, a survival model or a classifier with ``predict_proba``, for
        nonlinear ICP. It is fitted five times for each set. None is least squares,
        logistic regression or a Cox model.
    max_size : int or None, default=None
        The most candidates in a set. The guarantee then needs at most so many causes.
    always_include : list of str or int, default=None
        Columns, such as known confounders, that are in every set and always selected.
    feature_groups : list of lists of str or int, default=None
        Columns that enter and leave together as one candidate, such as one-hot levels.
        Every other column is a candidate by itself.
    max_sets : int or None, default=None
        The most sets to test. If there are more, the candidates are screened and
        ``exhaustive_`` is False. On up to 5,000 rows in up to ten environments, None
        allows all sets of 22 candidates for a continuous target, 16 for a binary one,
        12 for a censored one or with ``subjects``, and 8 with an ``estimator``. The
        guide has the whole rule.
    target_type : {"auto", "continuous", "classes"}, default="auto"
        "auto" follows ``estimator`` if there is one. Else it takes as classes text,
        booleans, categoricals, and whole numbers with at most 20 repeating values.
    environment_type : {"auto", "discrete", "continuous"}, default="auto"
        Whether ``groups`` holds labels or a measured variable, such as time or age.
        The target's conditional independence of such a variable is tested between
        its quantile ranges. "auto" takes fractions as continuous, and so numbers or
        dates of which most occur once, but not a few codes with many rows each.
    n_blocks : int or None, default=None
        Without labels, take this many consecutive blocks of rows as environments.
    n_jobs : int or None, default=None
        How many sets to cross-fit at once, with an ``estimator``.
    verbose : int, default=0
        Show a progress bar.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the folds, and ``estimator`` if it has no seed. Linear ICP is not random.

    Attributes
    ----------
    status_ : {"identified", "empty", "rejected"}
        Whether the accepted sets share a candidate, share none, or do not exist.
    causal_set_ : tuple of int
        The columns in every accepted set. If none is accepted, ``always_include``.
    stable_set_ : tuple of int
        Every column that varies, less the clear shortcuts that
        :func:`~skcausalrobust.find_shortcuts` would name at its default settings. It
        is never empty, need not be causal, and does not depend on the tests of sets.
    pvalues_ : ndarray of shape (n_features,)
        For "this is not a direct cause": the largest p-value of a set without it.
        All 1 if no set is accepted, and NaN for ``always_include``.
    confidence_intervals_ : ndarray of shape (n_features, 2)
        For the causal coefficients, the union over accepted sets, which covers at
        ``1 - 2 * alpha``. For classes they are log odds against the first class, and
        past two the shape is (n_features, n_classes - 1, 2). For censored times they
        are log hazard ratios. NaN if no set is accepted, or with an ``estimator``.
    accepted_sets_ : list of tuple of int
        The columns of each accepted set, smallest first, up to 65,536 sets. Constant
        columns are not candidates.
    defining_sets_ : list of tuple of int
        The minimal sets that meet every accepted set. Each holds a cause, which helps
        when two features, such as duplicates, can stand in for each other. If more
        than 22 candidates occur in accepted sets, only those of one or two.
    best_pvalue_ : float
        The largest p-value of any set.
    n_accepted_ : int
        The number of accepted sets, listed or not.
    n_tested_ : int
        The number of sets tested.
    exhaustive_ : bool
        Whether every set up to ``max_size`` was tested. If not, the guarantee holds
        only if the set of direct causes was among those tested.
    searched_ : ndarray of shape (n_features,)
        False for the columns that were constant or screened out.
    support_ : ndarray of shape (n_features,)
        True for the selected columns.
    classes_ : ndarray of shape (n_classes,) or None
        The class labels, or None for any other target.
    n_features_in_ : int
        Number of features seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if ``X`` had string column names.

    See Also
    --------
    skcausalrobust.metrics.invariance_test : These tests for one fitted model.

    Notes
    -----
    For each set :math:`S` of features, let :math:`p_S` be the p-value of the hypothesis
    that :math:`P_e(y \mid X_S)` is the same in every environment :math:`e`. With
    ``select="causal"`` the result is

    .. math:: \hat S = \bigcap_{S : p_S > \alpha} S.

    If the set :math:`S^*` of direct causes is invariant and is among those tested,
    then :math:`P(\hat S \subseteq S^*) \ge 1 - \alpha`. ``select="stable"`` follows the
    rule of :func:`~skcausalrobust.find_shortcuts` instead, and has no such guarantee.

    References
    ----------
    Peters, Bühlmann and Meinshausen (2016), Causal inference by using invariant
    prediction. Heinze-Deml, Peters and Meinshausen (2018), Invariant causal prediction
    for nonlinear models.

    Examples
    --------
    >>> from skcausalrobust import ICPSelector
    >>> from skcausalrobust.datasets import make_shifted_child
    >>> X, y, groups = make_shifted_child(
    ...     cause_shift=[0, 1], child_shift=[0, 3], random_state=0
    ... )
    >>> icp = ICPSelector().fit(X, y, groups=groups)
    >>> icp.status_, icp.get_feature_names_out().tolist()
    ('identified', ['cause_1', 'cause_2'])
    >>> icp.summary()[["lower", "upper"]].head(3).round(1)
             lower  upper
    feature
    cause_1    1.0    1.1
    cause_2    0.9    1.0
    child      0.0    0.0
    """

    __metadata_request__fit = {"groups": True, "subjects": True}

    _parameter_constraints = {
        "alpha": [Interval(Real, 0, 1, closed="neither")],
        "test": [StrOptions(TEST_NAMES), callable],
        "select": [StrOptions({"causal", "stable", "all"})],
        "tolerance": [Interval(Real, 0, 1, closed="left")],
        "estimator": [HasMethods(["fit"]), None],
        "max_size": [Interval(Integral, 1, None, closed="left"), None],
        "always_include": ["array-like", str, Integral, None],
        "feature_groups": ["array-like", None],
        "max_sets": [Interval(Integral, 4, None, closed="left"), None],
        "target_type": [StrOptions(TARGET_TYPES)],
        "environment_type": [StrOptions({"auto", "discrete", "continuous"})],
        "n_blocks": [Interval(Integral, 2, None, closed="left"), None],
        "n_jobs": [Integral, None],
        "verbose": ["verbose"],
        "random_state": ["random_state", np.random.Generator],
    }

    def __init__(
        self,
        alpha: float = 0.05,
        test: Criterion = "robust",
        select: str = "causal",
        tolerance: float = 0.0,
        estimator: Any = None,
        max_size: int | None = None,
        always_include: Any = None,
        *,
        feature_groups: Any = None,
        max_sets: int | None = None,
        target_type: str = "auto",
        environment_type: str = "auto",
        n_blocks: int | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: RandomStateLike = None,
    ) -> None:
        self.alpha = alpha
        self.test = test
        self.select = select
        self.tolerance = tolerance
        self.estimator = estimator
        self.max_size = max_size
        self.always_include = always_include
        self.feature_groups = feature_groups
        self.max_sets = max_sets
        self.target_type = target_type
        self.environment_type = environment_type
        self.n_blocks = n_blocks
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    @fit_context(prefer_skip_nested_validation=False)
    def fit(self, X: Any, y: Any, groups: Any = None, subjects: Any = None) -> Self:
        """Test sets of features, and select.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training rows. They must be complete numbers, unless ``estimator``
            takes more: it gets the columns of each set with their names and dtypes.
        y : array-like of shape (n_samples,)
            Quantities, class labels, or a structured array of events and times.
        groups : array-like of shape (n_samples,) or (n_samples, n_columns)
            The environment of each row.
        subjects : array-like of shape (n_samples,), default=None
            The person, or other unit, that each row comes from. Subjects are then
            taken as independent, and not rows. One may be in several environments.

        Returns
        -------
        self : object
            The fitted selector.
        """
        problem, data = self._read_problem(X, y, groups, subjects)
        forced, candidates = read_candidates(
            self.always_include,
            self.feature_groups,
            getattr(self, "feature_names_in_", None),
            varies(problem.X),
        )
        has_estimator = self.estimator is not None
        X = data.X if has_estimator else problem.X
        table = replace(data, X=X, y=problem.y, environments=problem.environments)
        self.stable_set_ = _stable_set(table, forced, candidates)
        search = Search(
            *self._tester_and_screen(problem, data),
            candidates,
            forced,
            self.alpha,
            self.max_size,
            self.max_sets or default_max_sets(problem, candidates, has_estimator),
            self.max_sets is None,
            self.verbose,
        )
        tally, self.exhaustive_ = search.run()
        self._store_sets(tally)
        self._store_by_feature(tally)
        if self.select == "causal" and self.status_ != "identified":
            warnings.warn(self._why_nothing(), UserWarning, stacklevel=4)
        return self

    def summary(self) -> pd.DataFrame:
        """Tabulate the results by feature.

        Returns
        -------
        summary : DataFrame
            Indexed by feature name: ``pvalue``, the interval's ``lower`` and ``upper``
            ends (past two classes, ``lower_<class>`` and so on), and whether the
            feature is ``causal``, ``stable``, ``selected`` and ``searched``. If every
            set is rejected, p-values and intervals are NaN.
        """
        check_is_fitted(self)
        # With no invariant set, nothing is known of any feature.
        unknown = self.status_ == "rejected"
        table: dict[str, Any] = {"pvalue": np.where(unknown, np.nan, self.pvalues_)}
        intervals = self.confidence_intervals_.reshape(self.n_features_in_, -1, 2)
        for label, ends in zip(
            self._contrasts(), intervals.swapaxes(0, 1), strict=True
        ):
            suffix = f"_{label}" if intervals.shape[1] > 1 else ""
            table[f"lower{suffix}"], table[f"upper{suffix}"] = ends.T
        table["causal"] = self._mask(self.causal_set_)
        table["stable"] = self._mask(self.stable_set_)
        table["selected"], table["searched"] = self.support_, self.searched_
        names = pd.Index(_check_feature_names_in(self), name="feature")
        return pd.DataFrame(table, index=names)

    def plot_intervals(self, ax: Any = None) -> IntervalsDisplay:
        """Plot the confidence intervals, for at most 40 features.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. By default, a new figure.

        Returns
        -------
        display : object
            The picture, with its ``ax_`` and ``figure_``.
        """
        summary = self.summary()
        if np.isnan(self.confidence_intervals_).all():
            raise ValueError(
                "There are no intervals to plot: they need an accepted set (status_ is "
                f"{self.status_!r}) and linear ICP (estimator=None). See summary()."
            )
        title = (
            f"{100 * max(1 - 2 * self.alpha, 0):g}% intervals for causal coefficients"
        )
        title += "" if self.exhaustive_ else ", after screening"
        unit = "Coefficient"
        if self.classes_ is not None:
            unit += f" (log odds against {literal(self.classes_[0])})"
        intervals = self.confidence_intervals_.reshape(self.n_features_in_, -1, 2)
        return IntervalsDisplay(
            summary, intervals, self._contrasts(), title, unit
        ).plot(ax)

    def _read_problem(
        self, X: Any, y: Any, groups: Any, subjects: Any
    ) -> tuple[Problem, Dataset]:
        owner = type(self).__name__
        if self.estimator is None:
            with explain_bad_columns(X, owner):
                values = validate_data(self, X, dtype=[np.float64, np.float32])
        else:  # the estimator decides about text and missing values
            refuse_sparse(X, owner)
            X = validate_data(self, check_table(X), skip_check_array=True)
            table = pd.DataFrame(TableReader(strict=False).fit(X).floats(X))
            table = table.where(np.isfinite(table))
            values = table.fillna(table.median()).fillna(0).to_numpy()
        environments = read_environments(
            X, y, groups, owner=owner, n_blocks=self.n_blocks, allow_identifiers=True
        )
        target = read_icp_target(y, self.target_type, self.estimator)
        data = Dataset.of(X, y, target, environments, groups=groups, subjects=subjects)
        self.classes_, family = target.family.classes, target.family
        environments = as_discrete(environments, self.environment_type)
        settings = self.test, self.tolerance, data.subjects
        problem = Problem(values, target.encoded, environments, family, *settings)
        return problem, data

    def _tester_and_screen(
        self, problem: Problem, data: Dataset
    ) -> tuple[SetTester, Screen]:
        if self.estimator is not None:
            tester = CrossFittedTester(
                problem, data, self.estimator, self.n_jobs, self.random_state
            )
            return tester, tester.screen
        plain, repeated = problem.family.choose(_TESTERS, type(self).__name__)
        tester = (plain if problem.subjects is None else repeated)(problem)
        return tester, partial(forward_selection, problem)

    def _store_sets(self, tally: Tally) -> None:
        accepted = tally.accepted
        self.n_accepted_, self.n_tested_ = len(accepted), tally.n_tested
        self.best_pvalue_ = tally.best_pvalue
        shared = accepted.intersection()[None]
        self.status_ = "identified" if shared.any() else "empty"
        if not len(accepted):
            self.status_ = "rejected"

        def listed(sets: Masks) -> list[tuple[int, ...]]:
            return as_tuples(tally.column_masks(sets), tally.columns)

        self.accepted_sets_ = listed(accepted.smallest(_MAX_LISTED_SETS))
        (self.causal_set_,) = listed(shared)
        defining = tally.column_masks(defining_sets(accepted))
        defining[:, : len(tally.forced)] = False
        self.defining_sets_ = as_tuples(defining, tally.columns)

    def _store_by_feature(self, tally: Tally) -> None:
        self.pvalues_ = np.full(self.n_features_in_, tally.best_pvalue)
        for columns, pvalue in zip(tally.candidates, tally.pvalues, strict=True):
            self.pvalues_[columns] = pvalue
        if self.status_ == "rejected":
            self.pvalues_[:] = 1
        self.pvalues_[tally.forced] = np.nan

        n_outputs = len(self._contrasts())
        intervals = np.full((self.n_features_in_, n_outputs, 2), np.nan)
        if tally.intervals is not None:
            intervals[:] = 0
            intervals[tally.columns] = np.moveaxis(tally.intervals, 0, -1)
        self.confidence_intervals_ = intervals if n_outputs > 1 else intervals[:, 0]

        self.searched_ = self._mask(tally.columns)
        kept = self.stable_set_ if self.select == "stable" else self.causal_set_
        self.support_ = self._mask(kept) | (self.select == "all")

    def _why_nothing(self) -> str:
        nothing = "nothing" + (" but always_include" if self.causal_set_ else "")
        start = f"ICPSelector selected {nothing}, with status_={self.status_!r}: "
        if self.status_ == "rejected":
            allowance = "" if self.tolerance else "tolerance=0.02, "
            return start + (
                "no set of features is invariant; the best p-value is "
                f"{self.best_pvalue_:.2g}. The environments may act on y itself, a "
                "cause may be missing, or the model may be too simple. Try "
                f"{allowance}estimator= for a nonlinear model, or select='stable' "
                "to predict."
            )
        return start + (
            f"{self.n_accepted_} set(s) are invariant, but they share no feature, so "
            "these environments do not single out a cause. See defining_sets_, add "
            "environments that shift the causes, or use select='stable' to predict."
        )

    def _contrasts(self) -> list[str]:
        """Name the classes with coefficients of their own, if there are several."""
        if self.classes_ is None or len(self.classes_) == 2:
            return [""]
        return [str(label) for label in self.classes_[1:]]

    def _mask(self, columns: Any) -> Masks:
        return np.isin(np.arange(self.n_features_in_), columns)

    def _get_support_mask(self) -> Masks:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = self.estimator is not None
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _stable_set(
    data: Dataset, forced: Indices, candidates: list[Indices]
) -> tuple[int, ...]:
    audit = Audit(data, keep=forced)
    dropped = set(audit.columns(audit.clear))
    kept = [each for each in candidates if dropped.isdisjoint(each)]
    return tuple(sorted(np.concatenate([forced, *(kept or candidates)]).tolist()))
