"""The adaptive regressor and classifier, with their intervals and sets."""

from typing import Any

from sklearn.base import ClassifierMixin, RegressorMixin

from ..._core.aliases import Floats, Masks
from ..._core.docstrings import fill_docstring
from ..._core.seeds import RandomStateLike
from ..._core.sklearn_private import StrOptions
from .._robust import RobustClassifier, RobustRegressor
from .._wrapper import FORWARD_DOC, PredictMixin, ProbabilityMixin
from .base import Adaptive

_INTRODUCTION = """
    ``fit`` trains the model, and then meets each training environment as if it were
    new. That shows how far sites depart from the model, and so how far to trust a few
    labelled rows in :meth:`adapt`. Until adapted, it predicts as the model does, unless
    ``groups`` names a training site, which has a correction of its own.

    If the environments are periods, it tracks the departures from one to the next
    instead. It starts from where training ended, and :meth:`adapt` moves it on.

    Parameters
    ----------
    estimator : estimator or None, default=None
        The model to train, on any input that it takes; a Pipeline works. By default,
        :class:`RobustClassifier` or :class:`RobustRegressor`. It is fitted on all rows,
        on three folds of rows, and on up to five folds of environments. One that is
        fitted already goes in a ``FrozenEstimator``, with rows that it has not seen."""

_SHARED = f"""{FORWARD_DOC}
    n_blocks : int or None, default=None
        Without labels, take this many consecutive blocks of rows as environments.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the samples of rows, and the default model. ``estimator`` keeps its own.
    n_jobs : int or None, default=None
        Number of folds fitted at once.
    verbose : int, default=0
        Whether to show progress.

    Attributes
    ----------
    estimator_ : estimator
        The fitted model. Adapting never changes it.
    adaptation_ : str
        What :meth:`adapt` changed, in words and by the columns of ``X``.
    moves_ : DataFrame
        The ``change`` in the offset, in the slope on the model's score, and in the
        slope on each standardised feature, in units of y, of its logarithm or of log
        odds. ``usual`` is the standard deviation of that change among the training
        environments. If several sites were adapted, the index starts with the site.
    forward_ : bool
        Whether the environments were taken for periods.
    is_aligned_ : bool
        Whether unlabelled rows have aligned it, in its features or by class structure.
    n_labels_ : int
        Number of labelled rows that it has been adapted to.
    n_features_in_ : int
        Number of features seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if ``X`` had string column names."""

_NOTES = r"""
    Notes
    -----
    A site turns the model's score :math:`f`, a prediction, its logarithm or its log
    odds, into

    .. math:: f + a + b (f - \bar f) + c^\top z,

    where :math:`z` holds the leading components of the model's features. The effects
    :math:`a`, :math:`b` and :math:`c` are normal around zero, with three variances that
    are estimated in the held-out environments. :meth:`adapt` takes the posterior mode,
    and lets the variances grow if the new rows insist.

    With ``forward``, :math:`a` is forecast from its past values, and :math:`b` and
    :math:`c` are fitted with weights that fade.

    The coverage of intervals and sets is approximate. Before adapting, it is an average
    over sites that are drawn like the training ones, or over periods that surprise no
    more than the last ones did. With ``coverage / (1 - coverage)`` labelled rows drawn
    at random, nine for 90%, it holds at this site, on average over such samples. Sets
    need as many of each class. :doc:`/guide/adapting` has the bounds in full.

    References
    ----------
    Laird and Ware (1982), Random-effects models for longitudinal data. Dunn, Wasserman
    and Ramdas (2023), Distribution-free prediction sets for two-layer hierarchical
    models, treat coverage in a new environment."""


@fill_docstring(introduction=_INTRODUCTION, shared=_SHARED, notes=_NOTES)
class AdaptiveRegressor(PredictMixin, RegressorMixin, Adaptive):
    """A regressor that adapts to a new site from a few labels, and gives intervals.

    {introduction}
    {shared}

    {notes}

    Examples
    --------
    Each site adds an offset of its own. Ten labelled rows reveal that of a new one.

    >>> import numpy as np
    >>> from sklearn.linear_model import LinearRegression
    >>> from skcausalrobust import AdaptiveRegressor
    >>> rng = np.random.default_rng(0)
    >>> X, site = rng.normal(size=(600, 2)), np.arange(600) // 100
    >>> y = X[:, 0] + np.array([-2, -1, 0, 1, 2, 3])[site] + rng.normal(0, 0.5, 600)
    >>> model = AdaptiveRegressor(LinearRegression(), random_state=0)
    >>> model = model.fit(X[:500], y[:500], groups=site[:500])
    >>> adapted = model.adapt(X[500:510], y[500:510])
    >>> round(adapted.moves_.loc["offset", "change"])
    3
    >>> model.score(X[510:], y[510:]) < 0 < 0.7 < adapted.score(X[510:], y[510:])
    True
    """

    _default_model = RobustRegressor

    def predict_interval(
        self, X: Any, coverage: float = 0.9, groups: Any = None
    ) -> Floats:
        """Return intervals that hold the target of a share ``coverage`` of rows.

        The Notes of the class state the guarantee and its assumptions.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Rows to predict.
        coverage : float, default=0.9
            The share of rows whose interval should hold their target.
        groups : array-like of shape (n_samples,), default=None
            Their environments or periods, as in :meth:`predict`.

        Returns
        -------
        intervals : ndarray of shape (n_samples, 2)
            The lower and upper ends. They are further apart where the model errs more,
            and within the range of the target. If too few rows have shown errors for
            this ``coverage``, they are the ends of that range, which may be infinite.
        """
        return self._regions(X, coverage, groups)


@fill_docstring(introduction=_INTRODUCTION, shared=_SHARED, notes=_NOTES)
class AdaptiveClassifier(ProbabilityMixin, ClassifierMixin, Adaptive):
    """A classifier that adapts to a new site from a few labels, and gives sets.

    {introduction}
    balanced : bool or "auto", default="auto"
        If False, adapted probabilities follow the site's class shares, which suits log
        loss and accuracy. If True they treat the classes as equally common, which suits
        balanced accuracy. "auto" finds out from its predictions whether the model was
        rebalanced, and then keeps the class weights that it was given. A model without
        probabilities starts from its decision values.
    {shared}
    classes_ : ndarray of shape (n_classes,)
        The class labels.

    {notes}

    Examples
    --------
    The disease is more common at some sites. Thirty labelled rows tell of a new one.

    >>> import numpy as np
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skcausalrobust import AdaptiveClassifier
    >>> rng = np.random.default_rng(0)
    >>> X, site = rng.normal(size=(1200, 2)), np.arange(1200) // 200
    >>> y = 2 * X[:, 0] + np.array([-2, -1, 0, 1, 2, 3])[site] > rng.logistic(size=1200)
    >>> model = AdaptiveClassifier(LogisticRegression(), random_state=0)
    >>> model = model.fit(X[:1000], y[:1000], groups=site[:1000])
    >>> adapted = model.adapt(X[1000:1030], y[1000:1030])
    >>> adapted.score(X[1030:], y[1030:]) - model.score(X[1030:], y[1030:]) > 0.2
    True
    >>> adapted.predict_set([[2.0, 0.0]])
    array([[False,  True]])
    """

    _default_model = RobustClassifier
    _parameter_constraints = Adaptive._parameter_constraints | {
        "balanced": [StrOptions({"auto"}), "boolean"]
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        balanced: bool | str = "auto",
        forward: bool | str = "auto",
        n_blocks: int | None = None,
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(
            estimator,
            forward=forward,
            n_blocks=n_blocks,
            random_state=random_state,
            n_jobs=n_jobs,
            verbose=verbose,
        )
        self.balanced = balanced

    def predict_set(self, X: Any, coverage: float = 0.9, groups: Any = None) -> Masks:
        """Return sets that hold each class for a share ``coverage`` of its rows.

        The Notes of the class state the guarantee and its assumptions.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Rows to predict.
        coverage : float, default=0.9
            The share of each class's rows whose set should hold it.
        groups : array-like of shape (n_samples,), default=None
            Their environments or periods, as in :meth:`predict`.

        Returns
        -------
        sets : ndarray of bool, of shape (n_samples, n_classes)
            Whether each of ``classes_`` is in the row's set. The most probable class
            always is, so a common class is held more often than is asked.
        """
        return self._regions(X, coverage, groups)
