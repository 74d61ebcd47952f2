"""The automatic estimators: validate, choose a method, refit."""

from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if

from ..._core.aliases import Values
from ..._core.columns import column_positions
from ..._core.cross_fitting import fit_rows
from ..._core.docstrings import fill_docstring
from ..._core.hiding import without_columns
from ..._core.routing import check_takes_weights, responder
from ..._core.seeds import RandomStateLike, draw_seeds, seeded
from ..._core.sklearn_private import Interval, fit_context
from ..._core.tables import TableReader
from ..._core.tabulating import feature_names, tabulate
from ..._invariance.shortcuts import ALPHA, MAX_SHIFT, Audit, HeldOutErrors
from .._wrapper import FORWARD_DOC, PredictMixin, ProbabilityMixin, Wrapper, as_metadata
from .choice import choose, with_members
from .ensemble import Ensemble, EnsembleClassifier, EnsembleRegressor
from .hedge import Hedge

_SHARED_DOC = f"""
    From the training environments alone, it looks for *shortcuts* by the rule of
    :func:`~skcausalrobust.find_shortcuts`. It trains the model without a clear one.
    For a likely one it averages two models, with and without it, at a cost of at most
    5% of the squared error. Otherwise the model is trained on all the columns.

    Parameters
    ----------
    estimator : estimator or None, default=None
        The model to train; a Pipeline works. By default, an ensemble that is weighted
        by its errors in held-out environments, and takes any raw table.
    alpha : float, default=0.001
        Level of the test that a column's relation to y varies between environments.
    max_shift : float, default=10.0
        Give up a shortcut only if that pays in an environment that shifts this many
        times as far as the training environments do. Lower it to keep more.
    keep : list of str or int, default=None
        Columns to keep whatever the evidence, such as known causes.
    drop : list of str or int, default=None
        Columns to leave out whatever the evidence.{FORWARD_DOC}
    n_blocks : int or None, default=None
        Without labels, take this many consecutive blocks of rows as environments.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the folds and the default model. ``estimator`` keeps its own seed.
    n_jobs : int or None, default=None
        Number of folds fitted at once.
    verbose : int, default=0
        Whether to show progress.

    Attributes
    ----------
    choice_ : {{"pooled", "subset", "hedge"}}
        Whether the model sees all the columns, sees fewer, or is such an average.
    reason_ : str
        Why, in words, with the price of doing without a shortcut and the possible harm
        of keeping it. It also names the suspects that were kept. For periods, the
        default model adds whether the level drifts, and how fast.
    report_ : DataFrame
        A row for each set of columns weighed, with its ``share`` of the prediction.
        ``loss`` is the squared error on held-out rows (of probabilities, for classes),
        ``discrepancy`` the part of it that an offset and a slope for each environment
        would save, and ``pvalue`` its test. ``objection`` says why a set was passed
        over. The default model adds a row for each member, with its ``weight`` and its
        ``unseen_loss`` in held-out environments.
    ignored_features_ : ndarray of str
        The features that the model does not see. One whose missingness alone is a
        shortcut is not among them: its gaps are filled, and its values are used.
    forward_ : bool
        Whether the environments were taken for periods.
    estimator_ : estimator
        The fitted model. It takes every column, and holds the ignored ones constant.
        A hedge has its two models in ``estimators_``.
    n_features_in_ : int
        Number of features seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if ``X`` had string column names."""

_NOTES = r"""
    Notes
    -----
    Your own model minimises its own loss, on the columns that are no shortcuts. The
    default model is an average :math:`\sum_k w_k f_k` of members :math:`f_k`, whose
    weights are at least 0, sum to 1, and minimise

    .. math:: L \Big( \sum_k w_k \tilde f_k \Big) + \frac{0.15}{E} \|w - w_0\|^2.

    Here :math:`\tilde f_k` predicts each of the :math:`E` training environments from a
    fit that did not see it, and :math:`w_0` holds the weights preferred without
    evidence. :math:`L` is the log loss for classes, and half the logarithm of the
    squared error for regression. The solutions for several random reweightings of the
    environments are averaged. With ``forward``, :math:`\tilde f_k` predicts the last
    periods from earlier ones, and some members follow a drifting level or forget.

    References
    ----------
    Breiman (1996), Stacked regressions, weights models in this way on held-out rows.
    Rojas-Carulla, Schölkopf, Turner and Peters (2018), Invariant models for causal
    transfer learning, give the reason to predict from invariant sets of columns."""


class _Robust(Wrapper):
    _default_model: type[Ensemble]
    _parameter_constraints = Wrapper._parameter_constraints | {
        "alpha": [Interval(Real, 0, 1, closed="neither")],
        "max_shift": [Interval(Real, 0, None, closed="left")],
        "keep": ["array-like", str, Integral, None],
        "drop": ["array-like", str, Integral, None],
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        alpha: float = ALPHA,
        max_shift: float = MAX_SHIFT,
        keep: Any = None,
        drop: Any = None,
        forward: bool | str = "auto",
        n_blocks: int | None = None,
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.alpha = alpha
        self.max_shift = max_shift
        self.keep = keep
        self.drop = drop
        self.forward = forward
        self.n_blocks = n_blocks
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @fit_context(prefer_skip_nested_validation=False)
    def fit(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        subjects: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Look for shortcuts, weigh them, and fit the model.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
            Training rows. Texts or windows need a Pipeline as ``estimator``, and the
            columns that its first steps make are then weighed.
        y : array-like of shape (n_samples,)
            Their target.
        groups : array-like of shape (n_samples,)
            The environment of each row.
        subjects : array-like of shape (n_samples,), default=None
            The person, or other unit, that each row comes from, if some give several.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row, in the evidence and in the fit.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        data = self._read_training(
            X, y, groups, subjects=subjects, sample_weight=sample_weight
        )
        model_seed, fold_seed = draw_seeds(self.random_state, 2)
        front, model, data = tabulate(self.estimator, data, type(self).__name__)
        names = list(map(str, feature_names(front, data.X)))
        keep, drop = self._kept_and_dropped(names)
        priced = seeded(model, model_seed)
        if model is None:
            front = [("read", TableReader().fit(data.X))]
            data = replace(data, X=front[0][1].transform(data.X))
            model = self._default_model(
                model_seed, self.n_jobs, self.verbose, forward=self.forward_
            )
        elif sample_weight is not None:
            check_takes_weights(model)

        audit = Audit(data, self.alpha, self.max_shift, keep, drop, self.forward_)
        if self.estimator is None:
            priced = self._quick_model(model_seed, audit)
        errors = HeldOutErrors(
            priced, audit.data, fold_seed, n_jobs=self.n_jobs, verbose=self.verbose
        )
        choice = choose(audit, errors, names, drop)
        hidden, doubted = choice.hidden, choice.doubted
        if choice.weight:
            columns = sorted({*doubted.columns} - {*hidden.columns})
            gaps = sorted({*doubted.gaps} - {*hidden.gaps})
            model = Hedge(model, columns, gaps, choice.weight)
        fit = partial(fit_rows, data=data)
        fitted = without_columns(model, hidden.columns, fit, hidden.gaps).model

        self.estimator_ = Pipeline([*front, ("robust", fitted)]) if front else fitted
        self.choice_ = "subset" if hidden.columns + hidden.gaps else "pooled"
        self.choice_ = "hedge" if choice.weight else self.choice_
        self.reason_, self.report_ = choice.reason, choice.report
        if self.estimator is None:
            ensemble = fitted[-1] if isinstance(fitted, Pipeline) else fitted
            ensemble = ensemble.estimators_[0] if choice.weight else ensemble
            self.report_ = with_members(self.report_, ensemble.members_)
            self.reason_ = f"{self.reason_} {ensemble.describe_drift()}".strip()
        self.ignored_features_ = np.array(names, dtype=object)[list(hidden.columns)]
        return self

    def _quick_model(self, seed: int, audit: Audit) -> Any:
        """Return what prices columns for the default model: a few of its members."""
        members = ["weak ridge", "boosting"][: 2 if audit.shortcuts else 1]
        return self._default_model(seed, weights=dict.fromkeys(members, 1.0))

    def _kept_and_dropped(self, names: list[str]) -> list[Values]:
        keep, drop = (
            column_positions(getattr(self, name), name, names, len(names))
            for name in ("keep", "drop")
        )
        if both := [names[j] for j in np.intersect1d(keep, drop)]:
            raise ValueError(f"{both} are in both keep and drop. Take them out of one.")
        if len(drop) == len(names):
            raise ValueError("drop names every column, which leaves nothing to fit.")
        return [keep, drop]

    def _respond(self, method: str, X: Any, groups: Any) -> Values:
        X = self._read_new(X)
        return responder(self.estimator_, method)(X, as_metadata(groups))


@fill_docstring(shared=_SHARED_DOC, notes=_NOTES)
class RobustClassifier(ProbabilityMixin, ClassifierMixin, _Robust):
    """A classifier that drops shortcuts when the environments give them away.

    {shared}
    classes_ : ndarray of shape (n_classes,)
        The class labels.

    {notes}

    Examples
    --------
    One column agrees with ``y`` in training, and is reversed in the new environment.

    >>> from sklearn.linear_model import LogisticRegression
    >>> from skcausalrobust import RobustClassifier
    >>> from skcausalrobust.datasets import make_two_bit
    >>> X, y, groups = make_two_bit(random_state=0)
    >>> model = RobustClassifier(LogisticRegression(), random_state=0)
    >>> model.fit(X, y, groups=groups).choice_, model.ignored_features_.tolist()
    ('subset', ['spurious'])
    >>> X_new, y_new, _ = make_two_bit(agreement=[0.1], random_state=1)
    >>> pooled = LogisticRegression().fit(X, y)
    >>> pooled.score(X_new, y_new) < 0.3 < 0.65 < model.score(X_new, y_new)
    True
    """

    __metadata_request__decision_function = {"groups": True}

    _default_model = EnsembleClassifier

    def _answers(self, method: str) -> bool:
        model = getattr(self, "estimator_", self.estimator)
        return model is None or hasattr(model, method)

    @available_if(lambda self: self._answers("decision_function"))
    def decision_function(self, X: Any, groups: Any = None) -> np.ndarray:
        """Return the model's decision values.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows from any environment.
        groups : array-like of shape (n_samples,), default=None
            Their environments or periods, as in :meth:`predict`.

        Returns
        -------
        values : ndarray of shape (n_samples,) or (n_samples, n_classes)
            As the wrapped model gives them.
        """
        return self._respond("decision_function", X, groups)


@fill_docstring(shared=_SHARED_DOC, notes=_NOTES)
class RobustRegressor(PredictMixin, RegressorMixin, _Robust):
    """A regressor that drops shortcuts when the environments give them away.

    {shared}

    {notes}

    Examples
    --------
    The column "child" is an effect of ``y``, and is far noisier in the new environment.

    >>> from sklearn.linear_model import LinearRegression
    >>> from skcausalrobust import RobustRegressor
    >>> from skcausalrobust.datasets import make_shifted_child
    >>> X, y, groups = make_shifted_child(random_state=0)
    >>> model = RobustRegressor(LinearRegression(), random_state=0)
    >>> model.fit(X, y, groups=groups).choice_, model.ignored_features_.tolist()
    ('subset', ['child'])
    >>> X_new, y_new, _ = make_shifted_child(child_noise=[5], random_state=1)
    >>> pooled = LinearRegression().fit(X, y)
    >>> pooled.score(X_new, y_new) < 0 < 0.6 < model.score(X_new, y_new)
    True
    """

    _default_model = EnsembleRegressor
