"""Bring each environment's features to a common location and scale."""

from collections.abc import Hashable
from copy import copy
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._core.aliases import Floats, Indices
from .._core.columns import column_positions, explain_bad_columns
from .._core.environments import Environments, has_environments, read_environments
from .._core.sklearn_private import Interval, StrOptions, fit_context
from .._core.wording import listing
from . import _combat as combat


class EnvironmentScaler(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    r"""Remove each environment's own offset and scale from every feature.

    This is ComBat. Feature :math:`j` of a row in environment :math:`e`, with the
    covariates :math:`c`, is taken to be

    .. math:: x_j = \mu_j + c^T \beta_j + \gamma_{ej} + \delta_{ej} \epsilon_j,

    and the result is the same with :math:`\gamma = 0` and :math:`\delta = 1`. An
    environment's offsets and scales are shrunk towards their average over the features,
    which steadies them where it has few rows. The target is never used.

    An environment seen in ``fit`` keeps the estimates made there. A new one is
    estimated from its rows in the call to ``transform``, or once by :meth:`adapt`.

    Parameters
    ----------
    covariates : str, int or list of them, default=None
        Columns of ``X``, such as age, whose linear effects on the other columns are
        real and must stay. They pass through unchanged. Encode categories first.
    reference : label, default=None
        A training environment, such as the master instrument, whose rows stay as they
        are. All others are moved to its location and scale.
    min_rows : int, default=5
        A new environment with fewer rows is refused, since its offset cannot be told
        from the rows' own values.
    unlabelled : {"error", "new"}, default="error"
        What ``transform`` does without ``groups``. "new" takes all the rows of the call
        as one new environment. That is right for a search or ``cross_validate`` that
        holds out one environment at a time, whose scorers pass no labels on.
    n_blocks : int or None, default=None
        Without labels, take this many consecutive blocks of rows as environments.
        ``transform`` then recognises the training rows, and takes any other row as
        following on from the last block.

    Attributes
    ----------
    environments_ : Index of shape (n_environments,)
        The labels of the environments that have estimates.
    offsets_ : ndarray of shape (n_environments, n_features)
        What is subtracted in each, in the features' own units.
    scales_ : ndarray of shape (n_environments, n_features)
        Each one's spread, as a multiple of ``std_``.
    mean_ : ndarray of shape (n_features,)
        The common location, at the covariates' means.
    std_ : ndarray of shape (n_features,)
        The common scale: the standard deviation within environments.
    coef_ : ndarray of shape (n_covariates, n_features)
        The effects of the covariates.
    n_features_in_ : int
        Number of features seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if ``X`` had string column names.

    Notes
    -----
    It helps where an instrument shifts the features, and harms where the populations
    differ: a site with older patients is made to look average. Check it with
    :func:`~skcausalrobust.compare`. Missing values stay missing.

    A value far beyond the others of its environment is taken for a typo, and enters no
    estimate. A feature that has one value in nearly all of an environment is taken to
    be absent there, and stays as it is. One in other units is aligned by its own rows,
    and does not sway the shrinking of the rest. Where far values keep occurring in
    training, as in counts of species, they are real and count in full.

    References
    ----------
    Johnson, Li and Rabinovic (2007), Adjusting batch effects in microarray expression
    data using empirical Bayes methods.

    Examples
    --------
    Two scanners read 10 and 20 on average, and a third, met later, reads 50.

    >>> import numpy as np
    >>> from skcausalrobust import EnvironmentScaler
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(np.repeat([10, 20, 50], 200)[:, None], size=(600, 3))
    >>> scanner = np.repeat(["a", "b", "c"], 200)
    >>> scaler = EnvironmentScaler().fit(X[:400], groups=scanner[:400])
    >>> scaler.transform(X[400:], groups=scanner[400:]).mean(axis=0).round()
    array([15., 15., 15.])

    Once adapted to the third, it takes that scanner's rows one at a time.

    >>> adapted = scaler.adapt(X[400:], groups=scanner[400:])
    >>> adapted.transform([[50, 51, 49]], groups=["c"]).round()
    array([[15., 16., 14.]])
    """

    __metadata_request__fit = {"groups": True}
    __metadata_request__transform = {"groups": True}

    _parameter_constraints = {
        "covariates": [str, Integral, "array-like", None],
        "reference": [Hashable],
        "min_rows": [Interval(Integral, 2, None, closed="left")],
        "unlabelled": [StrOptions({"error", "new"})],
        "n_blocks": [Interval(Integral, 2, None, closed="left"), None],
    }

    def __init__(
        self,
        covariates: Any = None,
        *,
        reference: Any = None,
        min_rows: int = 5,
        unlabelled: str = "error",
        n_blocks: int | None = None,
    ) -> None:
        self.covariates = covariates
        self.reference = reference
        self.min_rows = min_rows
        self.unlabelled = unlabelled
        self.n_blocks = n_blocks

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Estimate the common location and scale, and those of each environment.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training rows.
        y : array-like of shape (n_samples,), default=None
            Read only for environment labels that are attached to it.
        groups : array-like of shape (n_samples,), default=None
            The environment of each row. One is enough: new ones are aligned with it.

        Returns
        -------
        self : object
            The fitted scaler.
        """
        self._fit(X, y, groups)
        return self

    def fit_transform(self, X: Any, y: Any = None, groups: Any = None) -> Floats:
        """Fit, and align the training rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training rows.
        y : array-like of shape (n_samples,), default=None
            Read only for environment labels that are attached to it.
        groups : array-like of shape (n_samples,), default=None
            The environment of each row.

        Returns
        -------
        X_aligned : ndarray of shape (n_samples, n_features)
            The rows, in their own units.
        """
        return self._align(*self._fit(X, y, groups))

    def transform(self, X: Any, groups: Any = None) -> Floats:
        """Align rows from environments seen or new. The scaler does not change.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows. Those of a new environment should be a fair sample of it.
        groups : array-like of shape (n_samples,), default=None
            The environment of each row.

        Returns
        -------
        X_aligned : ndarray of shape (n_samples, n_features)
            The rows, in their own units.
        """
        check_is_fitted(self)
        values = self._validate(X, reset=False)
        if groups is not None:
            environments = self._read_labels(X, groups)
        elif self.unlabelled == "new":
            codes = np.zeros(len(values), dtype=np.intp)
            environments = Environments(codes, pd.Index([object()]))
        elif self._blocks is not None:
            return self._align(values, _blocks_of(_fingerprints(values), *self._blocks))
        else:
            raise ValueError(
                "EnvironmentScaler needs the environment of each row to transform it, "
                "and got none. Pass groups to transform, or to a Pipeline's predict "
                "with sklearn.set_config(enable_metadata_routing=True); compare does "
                "so itself. If the rows of each call are one new environment, as when "
                "a search scores the splits of LeaveDatasetsOut, set unlabelled='new'."
            )
        extended = self._extended(values, environments)
        positions = extended._positions(environments.labels)
        return extended._align(values, positions[environments.codes])

    def adapt(self, X: Any, groups: Any) -> Self:
        """Return a copy that also knows the new environments among these rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            A fair sample of the rows of each new environment.
        groups : array-like of shape (n_samples,)
            The environment of each row. Known ones keep their estimates.

        Returns
        -------
        scaler : EnvironmentScaler
            It aligns with the same location and scale, so later steps need no refit.
        """
        check_is_fitted(self)
        values = self._validate(X, reset=False)
        return self._extended(values, self._read_labels(X, groups))

    @fit_context(prefer_skip_nested_validation=True)
    def _fit(self, X: Any, y: Any, groups: Any) -> tuple[Floats, Indices]:
        values = self._validate(X, reset=True)
        environments = read_environments(
            X,
            y,
            groups,
            owner=type(self).__name__,
            n_blocks=self.n_blocks,
            min_environments=1,
        )
        codes, names = environments.codes, getattr(self, "feature_names_in_", None)
        self._kept = column_positions(
            self.covariates, "covariates", names, self.n_features_in_
        )
        covariates = values[:, self._kept]
        self._centre = combat.pooled(combat.moments(covariates, codes))[0]
        self._refuse_confounded(covariates, codes)
        self.environments_ = environments.labels
        fences = combat.Fences.of(values, environments.rows())
        self._long_tailed = fences.long_tailed()
        usable = fences.informative(values, codes, self._long_tailed, fences.varying)
        self.coef_ = combat.within_slopes(usable, covariates, codes)
        own = combat.moments(self._unexplained(usable, values), codes)
        self.mean_, self.std_ = combat.pooled(own)
        if self.reference is not None:
            at = self._reference_position(environments)
            mean, std = combat.pooled(combat.SiteMoments(*(each[[at]] for each in own)))
            shown = ((std > 0) | (self.std_ == 0)) & (own.counts[at] > 0)
            self.mean_[shown], self.std_[shown] = mean[shown], std[shown]
        self.offsets_, self.scales_ = combat.site_effects(own, self.mean_, self.std_)
        if self.reference is not None:
            self.offsets_[at], self.scales_[at] = 0, 1

        self._blocks = None
        if not has_environments(y, groups):
            in_order = pd.Series(codes, _fingerprints(values))
            self._blocks = in_order, in_order.groupby(level=0).last()
        return values, codes

    def _refuse_confounded(self, covariates: Floats, codes: Indices) -> None:
        found = self._kept[combat.confounded(covariates, codes)]
        if not len(found):
            return
        names = listing(map(repr, self.get_feature_names_out()[found].tolist()))
        subject = "The covariate" if len(found) == 1 else "A blend of the covariates"
        raise ValueError(
            f"{subject} {names} is constant within each environment, so its effect "
            f"cannot be told from theirs. Take {'it' if len(found) == 1 else 'one'} "
            "out of covariates."
        )

    def _reference_position(self, environments: Environments) -> int:
        if (at := self._positions([self.reference])[0]) < 0:
            raise ValueError(
                f"reference={self.reference!r} is none of the training environments, "
                f"which are {listing(map(repr, self.environments_.tolist()), 8)}. In "
                "cross-validation, keep its rows in every training fold."
            )
        if (size := environments.sizes[at]) < self.min_rows:
            raise ValueError(
                f"The reference has {size} row(s), too few to set a location and scale "
                f"(min_rows={self.min_rows}). Choose a larger environment."
            )
        return int(at)

    def _validate(self, X: Any, reset: bool) -> Floats:
        with explain_bad_columns(X, type(self).__name__, allow_nan=True):
            return validate_data(
                self, X, dtype=np.float64, ensure_all_finite="allow-nan", reset=reset
            )

    def _read_labels(self, X: Any, groups: Any) -> Environments:
        return read_environments(
            X,
            None,
            groups,
            owner=type(self).__name__,
            min_environments=1,
            allow_identifiers=True,
        )

    def _positions(self, labels: Any) -> Indices:
        known = {label: at for at, label in enumerate(self.environments_)}
        return np.array([known.get(label, -1) for label in labels], dtype=np.intp)

    def _extended(self, values: Floats, environments: Environments) -> Self:
        rows = (self._positions(environments.labels) < 0)[environments.codes]
        extended = copy(self)
        if not rows.any():
            return extended
        new = environments.take(rows)
        if (size := new.sizes.min()) < self.min_rows:
            label = new.labels.tolist()[new.sizes.argmin()]
            name = "" if type(label) is object else f" {label!r}"
            raise ValueError(
                f"The new environment{name} has {size} row(s), too few to tell its "
                f"offset from their own values (min_rows={self.min_rows}). Pass more "
                "of its rows at once, or call adapt(X, groups) with a sample of them, "
                "whose result takes rows one at a time."
            )
        usable = combat.Fences.of(values[rows], new.rows()).informative(
            values[rows], new.codes, self._long_tailed, self.std_ > 0
        )
        own = combat.moments(self._unexplained(usable, values[rows]), new.codes)
        offsets, scales = combat.site_effects(own, self.mean_, self.std_)
        extended.offsets_ = np.vstack([self.offsets_, offsets])
        extended.scales_ = np.vstack([self.scales_, scales])
        labels = [*self.environments_, *new.labels]
        extended.environments_ = pd.Index(labels, tupleize_cols=False)
        return extended

    def _explained(self, values: Floats) -> Floats:
        return np.nan_to_num(values[:, self._kept] - self._centre) @ self.coef_

    def _unexplained(self, usable: Floats, values: Floats) -> Floats:
        """Return what the estimates rest on: rows with all covariates, less those."""
        rest = usable - self._explained(values)
        rest[np.isnan(values[:, self._kept]).any(axis=1)] = np.nan
        rest[:, self._kept] = np.nan
        return rest

    def _align(self, values: Floats, positions: Indices) -> Floats:
        expected = self.mean_ + self._explained(values)
        noise = values - expected - self.offsets_[positions]
        aligned = expected + noise / self.scales_[positions]
        is_kept = (self.offsets_ == 0) & (self.scales_ == 1)  # to the last digit
        np.copyto(aligned, values, where=is_kept[positions])
        return aligned

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _fingerprints(values: Floats) -> Any:
    return pd.util.hash_pandas_object(pd.DataFrame(values), index=False).to_numpy()


def _blocks_of(fingerprints: Any, blocks: pd.Series, latest: pd.Series) -> Indices:
    """Equal rows may lie in several blocks, which only the whole table tells apart."""
    if np.array_equal(fingerprints, blocks.index):
        return blocks.to_numpy()
    return latest.reindex(fingerprints, fill_value=blocks.iloc[-1]).to_numpy()
