"""The estimator for censored times."""

import warnings
from copy import copy
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..._core.aliases import Floats, Indices, Values
from ..._core.censoring.cox import as_ratio
from ..._core.censoring.scores import concordance
from ..._core.cross_fitting import fit_rows
from ..._core.data import Metadata, read_weights
from ..._core.environments import check_row_order, has_environments, read_subjects
from ..._core.routing import check_takes_weights
from ..._core.seeds import RandomStateLike, draw_seeds, seeded
from ..._core.sklearn_private import _num_samples, fit_context
from ..._core.targets import Target, read_censored
from ..._core.wording import label
from .._adaptive.fleet import key
from .._wrapper import MANY_SITES, NO_SITE, UNNAMED_SITE, Wrapper, as_metadata
from .cox import SiteCox
from .curves import SurvivalCurve, check_within
from .departures import ASSUMED, TERMS, fit_moves, hazard_ratios
from .general import learn_general

_UNNAMED = None  # the key of the one new site that adapt was given no name for


class AdaptiveSurvival(Wrapper):
    r"""A model of the time to an event, which a site's first patients recalibrate.

    Sites differ in their event rates far more than in who is at risk. ``fit`` learns
    by how much, and :meth:`adapt` then moves a new site's risks as far as its own rows
    support. Censored rows count for as long as they were followed.

    Parameters
    ----------
    estimator : estimator or None, default=None
        A model with scikit-survival's interface, or a Pipeline or search that ends in
        one. It is fitted six times, unless it is in a ``FrozenEstimator``. One that
        gives only a risk score gets a baseline hazard. None is a penalised Cox model
        with an offset for each site and a gentle curve for each number. It takes raw
        tables, with text, dates and missing values, and sets its own penalties.
    n_blocks : int or None, default=None
        Without labels, take this many consecutive blocks of rows as environments.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the folds, and ``estimator`` if it has no seed.
    n_jobs : int or None, default=None
        The number of fits to run at once. It does not change the result.
    verbose : int, default=0
        Whether to show progress.

    Attributes
    ----------
    estimator_ : estimator
        The model, fitted on all the rows.
    unique_times_ : ndarray of shape (n_times,)
        The times at which the survival functions are given.
    moves_ : DataFrame
        For each adapted site, its ``n_labels`` and how its log hazard moved: the
        ``offset``, the ``slope`` on the model's log hazard ratio, and the ``timing``,
        which is added late in follow-up and taken off early.
    adaptation_ : str
        The same in words.
    n_labels_ : int
        The number of rows given to :meth:`adapt` so far.
    n_features_in_ : int
        Number of features seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if ``X`` had string column names.

    See Also
    --------
    skcausalrobust.compare : Validate it, or any survival model, site by site.

    Notes
    -----
    With the model's hazard :math:`h(t \mid x)` and log hazard ratio :math:`\eta(x)`,
    a site's hazard is :math:`h(t \mid x) \exp(a + b\,\eta(x) + c\,s(t))`, where
    :math:`s` rises from -1 to 1 over four stages of follow-up. Each of :math:`a, b, c`
    has a Student's t prior, whose scale comes from the training sites.

    References
    ----------
    Crowson, Atkinson and Therneau (2016), Assessing calibration of prognostic risk
    scores.

    Examples
    --------
    Events come three times as fast at the last of five sites.

    >>> import numpy as np
    >>> from skcausalrobust import AdaptiveSurvival
    >>> rng = np.random.default_rng(0)
    >>> X, site = rng.normal(size=(2000, 2)), np.arange(2000) // 400
    >>> time = rng.exponential(np.exp(-X[:, 0]) / np.where(site == 4, 3, 1))
    >>> y = np.rec.fromarrays([time < 2, time.clip(max=2)], names="event,time")
    >>> model = AdaptiveSurvival().fit(X[:1600], y[:1600], groups=site[:1600])
    >>> adapted = model.adapt(X[1600:1650], y[1600:1650])
    >>> for each in model, adapted:
    ...     print(each.predict_risk(X[1650:], horizon=0.5).mean().round(1))
    0.4
    0.7
    """

    __metadata_request__predict = {"groups": True}
    __metadata_request__score = {"groups": True}

    _takes_one_site, forward = True, False

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_blocks: int | None = None,
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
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
        """Fit the model, and learn how far sites depart from it.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, ...)
            Training rows, in any form that the model takes.
        y : structured array or DataFrame
            For each row, whether the event was seen, and the time of the event or of
            the end of follow-up.
        groups : array-like of shape (n_samples,)
            The environment of each row. All may have the same.
        subjects : array-like of shape (n_samples,), default=None
            The person, or other unit, that each row comes from. A subject's rows are
            held out together, and count as one in what sites are seen to differ by.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row.

        Returns
        -------
        self : object
            The fitted estimator, not yet adapted.
        """
        data = self._read_training(
            X, y, groups, subjects=subjects, sample_weight=sample_weight
        )
        data.target.refuse_one_class()
        model_seed, seed = draw_seeds(self.random_state, 2)
        is_default = self.estimator is None
        model = SiteCox() if is_default else seeded(self.estimator, model_seed)
        if sample_weight is not None and not isinstance(model, FrozenEstimator):
            check_takes_weights(model)
        self.estimator_ = fit_rows(model, data).model
        self._general, rows = learn_general(
            self.estimator_,
            None if is_default else model,
            data,
            seed,
            n_jobs=self.n_jobs,
            verbose=self.verbose,
        )
        self.unique_times_ = self._general.times
        tables = rows.tables(data.environments.codes, data.subjects)
        moves, self._variances = fit_moves(tables, ASSUMED, learn=len(tables) > 1)
        names = data.environments.labels.tolist() if has_environments(y, groups) else []
        self._sites: dict[Any, Any] = {
            key(name): (tables[at], moves[at]) for at, name in enumerate(names)
        }
        self._n_labels: dict[Any, int] = {}
        return self

    def adapt(
        self, X: Any, y: Any, groups: Any = None, *, subjects: Any = None
    ) -> Self:
        """Return a new estimator for the site, or the sites, of these rows.

        This one stays as it is. Adapting the result again adds to its rows, so pass
        only new ones. When follow-up has grown longer, adapt the first one anew.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, ...)
            Rows that were not chosen by their outcome. One is enough.
        y : structured array or DataFrame
            Their events and times. All may be censored.
        groups : array-like of shape (n_samples,), default=None
            Their sites, or one for all. Predictions find each site's correction by
            their own ``groups``. A training site adds these rows to those that it had.
            By default, all rows are from one new site.
        subjects : array-like of shape (n_samples,), default=None
            The person, or other unit, that each row comes from. Each counts as one row.

        Returns
        -------
        adapted : estimator
            A fitted estimator of the same class.
        """
        X, names, codes, metadata = self._read_rows(X, y, groups)
        if _UNNAMED in names and len(self._n_labels) > 1:
            raise ValueError(MANY_SITES.format(len(self._n_labels)))
        if _UNNAMED in self._n_labels and _UNNAMED not in names:
            raise ValueError(UNNAMED_SITE)
        records = self._read_outcomes(X, y)
        people = None if subjects is None else read_subjects(X, y, subjects).codes
        tables = self._general.rows(X, metadata, records).tables(codes, people)
        for table, name in zip(tables, names, strict=True):
            table += self._sites.get(name, (0,))[0]
        moves = fit_moves(tables, self._variances)[0]
        adapted = copy(self)
        adapted._sites, adapted._n_labels = dict(self._sites), dict(self._n_labels)
        for at, (name, count) in enumerate(zip(names, np.bincount(codes), strict=True)):
            adapted._sites[name] = tables[at], moves[at]
            adapted._n_labels[name] = self._n_labels.get(name, 0) + int(count)
        return adapted

    def predict(self, X: Any, groups: Any = None) -> Floats:
        """Predict a risk score: the higher it is, the sooner the event.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Rows from any environment, or once adapted to one, from that.
        groups : array-like of shape (n_samples,), default=None
            Their sites. Known and adapted sites get their own corrections.

        Returns
        -------
        scores : ndarray of shape (n_samples,)
            Log hazard ratios against a typical training row.
        """
        X, moves, metadata = self._read_to_predict(X, groups)
        return moves[:, 0] + (1 + moves[:, 1]) * self._general.index(X, metadata)

    def predict_risk(self, X: Any, horizon: float, groups: Any = None) -> Floats:
        """Predict the probability of the event by a given time.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Rows from any environment, or once adapted to one, from that.
        horizon : float
            The time, in the units of ``y``, and within the training rows' follow-up.
        groups : array-like of shape (n_samples,), default=None
            Their sites. Known and adapted sites get their own corrections.

        Returns
        -------
        risks : ndarray of shape (n_samples,)
            One less the survival function at ``horizon``.
        """
        X, moves, metadata = self._read_to_predict(X, groups)
        if not isinstance(horizon, Real):
            raise ValueError(
                f"horizon must be one number in the units of y, not {horizon!r}. "
                "predict_survival_function gives many times at once."
            )
        check_within(horizon, self.unique_times_[-1], "horizon")
        ends = np.append(self._general.edges, np.inf).clip(max=float(horizon))
        index, hazards = self._general.read(X, metadata, ends[None])
        steps = np.diff(hazards, prepend=0) * hazard_ratios(moves, index)
        return -np.expm1(-steps.sum(axis=1))

    def predict_survival_function(
        self, X: Any, return_array: bool = False, groups: Any = None
    ) -> Values:
        """Predict the probability of being without the event, at each time.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Rows from any environment, or once adapted to one, from that.
        return_array : bool, default=False
            Whether to return the values at ``unique_times_``, and not functions.
        groups : array-like of shape (n_samples,), default=None
            Their sites. Known and adapted sites get their own corrections.

        Returns
        -------
        survival : ndarray of shape (n_samples,) or (n_samples, n_times)
            For each row a step function of time, with its points in ``x`` and ``y``.
        """
        X, moves, metadata = self._read_to_predict(X, groups)
        general, times = self._general, self.unique_times_
        if general.baseline is None:
            index, hazards = general.read(X, metadata, times[None])
            ratios = hazard_ratios(moves, index)
        else:
            index = general.index(X, metadata)
            hazards = np.broadcast_to(general.baseline, (len(index), len(times)))
            ratios = hazard_ratios(moves, index) * as_ratio(index)[:, None]
        stages = np.searchsorted(general.edges, times)
        curves = [
            SurvivalCurve(times, hazard, stages, ratio)
            for hazard, ratio in zip(hazards, ratios, strict=True)
        ]
        return np.array([each.y for each in curves] if return_array else curves)

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> float:
        """Return Harrell's concordance.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Rows to predict.
        y : structured array or DataFrame
            Their events and times.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row.
        groups : array-like of shape (n_samples,), default=None
            Their sites. Known and adapted sites get their own corrections.

        Returns
        -------
        score : float
            The share of comparable pairs in which the higher score had the event first.
        """
        scores, weights = self.predict(X, groups), read_weights(X, y, sample_weight)
        return float(concordance(self._read_outcomes(X, y), scores, weights[None])[0])

    @property
    def n_labels_(self) -> int:
        check_is_fitted(self, "estimator_")
        return sum(self._n_labels.values())

    @property
    def moves_(self) -> pd.DataFrame:
        check_is_fitted(self, "estimator_")
        rows = [(n, *self._sites[name][1]) for name, n in self._n_labels.items()]
        names = ["new site" if name is _UNNAMED else name for name in self._n_labels]
        return pd.DataFrame(rows, pd.Index(names, name="site"), ["n_labels", *TERMS])

    @property
    def adaptation_(self) -> str:
        if (moves := self.moves_).empty:
            return "It has not been adapted."
        most = moves.iloc[moves["offset"].abs().argmax()]
        where = f" most at {label(most.name)}," * (len(moves) > 1)
        return (
            f"From {self.n_labels_:,} labelled row(s), the hazard moved{where} by a "
            f"factor of {np.exp(most['offset']):.3g}, and the slope on the model's "
            f"score from 1 to {1 + most['slope']:.2f}."
        )

    def _read_target(self, y: Any) -> Target:
        return read_censored(y)

    def _read_outcomes(self, X: Any, y: Any) -> Values:
        records, n_rows = read_censored(y).encoded, _num_samples(X)
        if len(records) != n_rows:
            raise ValueError(f"X has {n_rows} rows, but y has {len(records)}.")
        check_row_order(X, None, y, "y")
        return records

    def _read_rows(
        self, X: Any, y: Any, groups: Any
    ) -> tuple[Any, list[Any], Indices, Metadata]:
        """Return the rows, their sites' keys and codes, and what the model may want."""
        X, groups, sites = self._read_batch(X, y, groups)
        if sites is not None:
            return X, list(map(key, sites.labels)), sites.codes, as_metadata(groups)
        names = list(self._n_labels) if len(self._n_labels) == 1 else [_UNNAMED]
        return X, names, np.zeros(_num_samples(X), np.intp), {}

    def _read_to_predict(self, X: Any, groups: Any) -> tuple[Any, Floats, Metadata]:
        X, names, codes, metadata = self._read_rows(X, None, groups)
        if _UNNAMED in names and len(self._n_labels) > 1:
            warnings.warn(NO_SITE.format(len(self._n_labels)), stacklevel=3)
        other = self._sites.get(_UNNAMED, (None, np.zeros(len(TERMS))))
        moves = np.array([self._sites.get(name, other)[1] for name in names])
        return X, moves[codes], metadata

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
