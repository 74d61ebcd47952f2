"""What the adaptive estimators do: fit, rehearse on held-out environments, adapt."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from ..._core.aliases import Floats, Indices, Values
from ..._core.cross_fitting import fit_rows
from ..._core.data import Dataset
from ..._core.environments import (
    check_row_order,
    encode_labels,
    has_environments,
    read_environments,
)
from ..._core.frames import take_rows
from ..._core.nesting import with_forward
from ..._core.routing import check_takes_weights
from ..._core.seeds import RandomStateLike, draw_seeds, seeded
from ..._core.sklearn_private import _num_samples, fit_context
from ..._core.targets import read_target_for
from .._robust import follows_time
from .._wrapper import Wrapper, as_metadata
from .alignment import Aligner, Verdict, judge, measurement_columns, refit_may_pay
from .departures import Rows
from .features import SiteFeatures
from .forward import rehearse_forward
from .moves import describe_moves, describe_tracking, moves_table
from .rehearsal import held_out_expectations, refit_last, with_choices_made
from .sites import MAX_LABELS, Link, Site, weighted_members
from .stages import Stages
from .tracking import Tracker


class Adaptive(Wrapper):
    _default_model: type

    def __init__(
        self,
        estimator: Any = None,
        *,
        forward: bool | str = "auto",
        n_blocks: int | None = None,
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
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
        """Fit the model, and learn how environments depart from it.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, ...)
            Training rows, in any form that the model takes.
        y : array-like of shape (n_samples,)
            Their target.
        groups : array-like of shape (n_samples,)
            The environment of each row, at least two different ones.
        subjects : array-like of shape (n_samples,), default=None
            The person, or other unit, that each row comes from. Those that recur in
            several environments are held out together with an environment.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row, in the model and in its environment's errors.

        Returns
        -------
        self : object
            The fitted estimator, not yet adapted.
        """
        data = self._read_training(
            X, y, groups, subjects=subjects, sample_weight=sample_weight
        )
        data.target.refuse_one_class()
        model, (model_seed, seed) = self.estimator, draw_seeds(self.random_state, 2)
        if model is None:
            options = {"n_jobs": self.n_jobs, "verbose": self.verbose}
            model = self._default_model(random_state=model_seed, **options)
        model = with_forward(model, self.forward_)
        if sample_weight is not None:
            check_takes_weights(model)
            if len(weighted_members(data)) < 2:
                raise ValueError(
                    "sample_weight is zero outside one environment. Adapting needs two "
                    "environments whose rows have weight."
                )

        fitted = fit_rows(model, data)
        self.estimator_, self._stages = fitted.model, Stages(fitted)
        self._rehearse(
            seeded(with_choices_made(self.estimator_, model), seed), data, seed
        )
        return self

    def _rehearse(self, model: Any, data: Dataset, seed: int) -> None:
        """Learn how held-out environments depart, and whether aligning them wins."""
        table = self._stages.table(data.X, data.metadata)
        columns = measurement_columns(self._stages, table)
        refit = refit_may_pay(table, columns, data)
        n_scores = data.target.family.n_scores
        self._features = SiteFeatures(self._stages, table, n_scores, seed)
        features, balanced = self._features(table), self._is_balanced()
        options: dict[str, Any] = {"n_jobs": self.n_jobs, "verbose": self.verbose}
        self._tracker: Tracker | None = None
        if self._calendar is None:
            tested, rows = data, np.arange(len(data))
            plain, *aligned = held_out_expectations(model, data, refit, **options)
            link = Link.learn(plain, data)
        else:
            steps = self._calendar.steps(data.environments, len(data))
            options |= {"balanced": balanced, "keeps_offset": self._keeps_offset()}
            self._tracker, rows, (plain, *aligned) = rehearse_forward(
                model, data, steps, features, seed, refit=refit, **options
            )
            tested, link = data.take(rows), self._tracker.link
        learn = partial(Site.learn, data=tested, balanced=balanced, seed=seed)
        self._site, self.is_aligned_ = learn(plain, features[rows], link=link), False
        self._unadapted, self._note = (self._stages, self._site), ""
        self._look_at_model(table, data)

        verdicts = [judge(plain, each, tested) for each in aligned]
        if not len(columns):
            verdicts = [Verdict("the model gets no columns of measurements to align")]
        self._verdict = min(verdicts, key=lambda each: (not each.min_rows, each.ratio))
        if not self._verdict.min_rows:
            return
        best, codes = verdicts.index(self._verdict), data.environments.codes
        self._aligner = Aligner(columns, table, codes)
        table, stages = self._aligner.each_site(table, codes), copy(self._stages)
        if best:
            stages.last = refit_last(stages, table, data)
        link = Link.learn(aligned[best], tested)
        site = learn(aligned[best], self._features(table)[rows], link=link)
        self._once_aligned = stages, site

    def adapt(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Return a new estimator for the site that these rows come from.

        This one stays as it is. Adapting the result again adds to its rows, so pass
        only the new ones. Beyond 20,000 labelled rows a random sample is used, and the
        result keeps their scores, components and labels.

        Without ``y``, the site's measurements are moved to the location and scale of
        the training ones, if that clearly won in held-out training environments.
        Otherwise nothing changes. To use both kinds of row, give the unlabelled first.

        With ``forward``, labels with their periods in ``groups`` move the estimator on,
        and it then predicts the period after the latest. Any other call serves the
        period at hand as it would a site, until the estimator is moved on.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, ...)
            Rows from one new site, best drawn at random. One is enough.
        y : array-like of shape (n_samples,), default=None
            Their target, which may lack some classes.
        groups : array-like of shape (n_samples,), default=None
            Their environment, for a model that asks for it. With ``forward``, their
            periods or one for all.

        Returns
        -------
        adapted : estimator
            A fitted estimator of the same class. Its ``adaptation_`` says what moved.
        """
        X = self._read_new(X)
        groups = self._per_row(groups, X)
        moves_on = self.forward_ and y is not None and has_environments(y, groups)
        if moves_on:
            options: dict[str, Any] = {"min_environments": 1, "allow_identifiers": True}
            periods = read_environments(X, y, groups, owner="adapt", **options)
            groups = periods.for_model(groups)
        elif groups is not None and (count := encode_labels(groups).n_environments) > 1:
            raise ValueError(
                f"adapt serves one site, but groups names {count}. Call it once for "
                "each, with that site's rows."
            )
        if y is None:
            adapted = copy(self)
            adapted._align(X, groups)
            return adapted
        target, n_rows = read_target_for([self], y), _num_samples(X)
        if len(target.values) != n_rows or not n_rows:
            raise ValueError(
                f"adapt needs a label for each row, and at least one. X has {n_rows} "
                f"rows, and y has {len(target.values)}."
            )
        check_row_order(X, None, y, "y")
        values = target.values
        if n_rows > MAX_LABELS:
            kept = np.random.default_rng(0).choice(n_rows, MAX_LABELS, replace=False)
            X, values = take_rows(X, kept), values[kept]
            groups = None if groups is None else take_rows(groups, kept)
        if moves_on:
            return self._moved_on(X, groups, values, n_rows)
        return self._with_labels(self._rows(X, groups, values), n_rows)

    def _moved_on(self, X: Any, groups: Any, y: Values, n_rows: int) -> Self:
        assert self._tracker is not None
        adapted = copy(self)
        (adapted._stages, site), adapted.is_aligned_ = self._unadapted, False
        link, steps = site.link, self._steps(groups, len(y))
        if self._calendar and self._calendar.kind == "categories" and steps.min() < 0:
            raise ValueError(
                "groups names a period from within training. If the labels come round "
                "again, as the names of months do, use dates in fit and adapt."
            )
        rows = link.rows(*adapted._untracked(X, groups), link.family.encode(y))
        adapted._tracker = self._tracker.updated(rows, steps, n_rows)
        adapted._site = replace(site, unseen=adapted._tracker.unseen_errors())
        adapted._note = ""
        return adapted

    def _align(self, X: Any, groups: Any) -> None:
        reason, needed = self._verdict.reason, self._verdict.min_rows
        n_rows = _num_samples(X)
        if needed and self._site.n_labels:
            reason = "aligning would undo what the labels taught. Align first"
        elif needed and n_rows < needed:
            reason = f"aligning needs {needed} rows, and X has {n_rows}"
        elif needed:
            table = self._stages.table(X, as_metadata(groups))
            self._site_aligner, self.is_aligned_ = self._aligner.for_site(table), True
            self._stages, self._site = self._once_aligned
            self._note = (
                f"From {n_rows:,} unlabelled rows, {len(self._aligner.columns)} "
                f"features were aligned in location and scale, since {reason}."
            )
            return
        self._note = f"Nothing changed, since {reason}."

    def _with_labels(self, rows: Rows, n_rows: int | None = None) -> Self:
        """``rows`` are a sample of ``n_rows``. Without that, skip the error bounds."""
        adapted = copy(self)
        adapted._site = self._site.updated(
            rows, n_rows or len(rows), with_errors=n_rows is not None
        )
        adapted._note = ""
        return adapted

    @property
    def n_labels_(self) -> int:
        check_is_fitted(self, "estimator_")
        return self._site.n_labels + (self._tracker.n_labels if self._tracker else 0)

    @property
    def moves_(self) -> pd.DataFrame:
        check_is_fitted(self, "estimator_")
        return moves_table(self._site, self._features, self._tracking)

    @property
    def adaptation_(self) -> str:
        check_is_fitted(self, "estimator_")
        said = [self._note]
        if self._tracking and self._calendar:
            said += [
                describe_tracking(
                    self._tracking, self._site, self._features, self._calendar
                )
            ]
        if self._site.n_labels and not self._note:
            said += [describe_moves(self._site, self._features)]
        return (
            " ".join(filter(None, said))
            or "Not adapted: it predicts as the model does."
        )

    @property
    def _tracking(self) -> Tracker | None:
        """Aligning has already taken out what the tracker would."""
        return None if self.is_aligned_ else self._tracker

    def _per_row(self, groups: Any, X: Any) -> Any:
        if self.forward_ and groups is not None and pd.api.types.is_scalar(groups):
            return pd.Series([groups]).repeat(_num_samples(X)).array
        return groups

    def _steps(self, groups: Any, n_rows: int) -> Floats:
        assert self._calendar is not None
        assert self._tracker is not None
        return self._calendar.steps(groups, n_rows, self._tracker.latest + 1)

    def _rows(self, X: Any, groups: Any, y: Values) -> Rows:
        link = self._site.link
        return link.rows(*self._describe(X, groups), link.family.encode(y))

    def _describe(self, X: Any, groups: Any) -> tuple[Floats, Floats]:
        """Return the model's predictions, and the features that a site may weigh."""
        prediction, features = self._untracked(X, groups)
        if self._tracking:
            steps = self._steps(groups, len(prediction))
            prediction = self._tracking.corrected(prediction, features, steps)
        return prediction, features

    def _untracked(self, X: Any, groups: Any) -> tuple[Floats, Floats]:
        table, last = self._table(X, groups), self._stages.last
        if (
            groups is None
            and self._calendar
            and self._tracker
            and follows_time(last.model)
        ):
            groups = self._calendar.label_at(self._tracker.latest + 1)
        prediction = last.predict(table, as_metadata(groups))
        if not np.isfinite(prediction).all():
            raise ValueError("The model predicts NaN or infinity for some rows of X.")
        return prediction, self._features(table)

    def _table(self, X: Any, groups: Any) -> Any:
        table = self._stages.table(X, as_metadata(groups))
        return self._site_aligner(table) if self.is_aligned_ else table

    def _prediction(self, X: Any, groups: Any) -> Floats:
        X = self._read_new(X)
        groups = self._per_row(groups, X)
        if self._site.n_labels:
            return self._site.corrected(*self._describe(X, groups))
        if self.forward_:
            return self._describe(X, groups)[0]
        return self._stages.last.predict(self._table(X, groups), as_metadata(groups))

    def _bound(self, coverage: float, groups: Any, n_rows: int) -> Floats:
        bounds = np.full((n_rows, 1), self._site.bound(coverage))
        if self._tracker:
            bounds *= self._tracker.widening(self._steps(groups, n_rows))[:, None]
        return bounds

    def _respond(self, method: str, X: Any, groups: Any) -> Values:
        prediction = self._prediction(X, groups)
        return self._site.link.family.outputs(prediction)[method]

    def _is_balanced(self) -> bool:
        return False

    def _keeps_offset(self) -> bool:
        """A model that was fitted elsewhere does not mean to be off in these rows."""
        return not isinstance(self._stages.last.model, FrozenEstimator)

    def _look_at_model(self, table: Any, data: Dataset) -> None:
        """Note what the fitted model does beyond its predictions."""


def adapter_for(
    model: Adaptive, X: Any, y: Values, groups: Any
) -> Callable[[Indices, Indices], tuple[Any, Floats]]:
    """Return ``adapt(labelled, tested)``, for many draws from the same rows.

    It gives the model adapted to the first, without intervals, and its prediction for
    the second. The wrapped model is asked once, since it takes longer than adapting.
    """
    rows = model._rows(X, groups, y)

    def adapt(labelled: Indices, tested: Indices) -> tuple[Any, Floats]:
        adapted = model._with_labels(rows.take(labelled))
        return adapted, adapted._site.expected(rows.take(tested))

    return adapt
