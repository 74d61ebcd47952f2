"""What the adaptive estimators do: fit, rehearse on held-out environments, adapt."""

import warnings
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from ..._core.aliases import Indices, Values
from ..._core.cross_fitting import fit_rows
from ..._core.environments import check_row_order, has_environments, read_subjects
from ..._core.nesting import with_forward
from ..._core.routing import check_takes_weights
from ..._core.scorers import Scoring, own_name, read_scoring
from ..._core.seeds import RandomStateLike, draw_seeds, seeded
from ..._core.sklearn_private import _num_samples, fit_context
from ..._core.targets import Target, of_classes, read_target_for
from .._wrapper import MANY_SITES, NO_SITE, Wrapper
from .coverage import check_coverage
from .deployment import Batch, Deployment
from .estimates import ScoreEstimate
from .fleet import Fleet, Local, key, subject_keys
from .link import weighted_members
from .moves import all_moves, describe
from .rehearsal import comparable, with_choices_made
from .replay import Scorer
from .review import review
from .review_table import COLUMNS, ScoreEstimates
from .rows import code_keys
from .stages import Stages
from .training import rehearse_all


class Adaptive(Wrapper):
    _default_model: type
    _takes_one_site = True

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
            The environment of each row. All may have the same.
        subjects : array-like of shape (n_samples,), default=None
            The person, or other unit, that each row comes from. A subject's rows are
            held out together, and count as fewer. :meth:`adapt` then wants them too.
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
        if isinstance(self.estimator, FrozenEstimator) and self._classes is not None:
            self._classes = self.estimator.classes_  # these rows may lack some
            target = Target.of(data.target.values, of_classes(self._classes))
            data = replace(data, target=target)
        data.target.refuse_one_class()
        model, (model_seed, seed) = self.estimator, draw_seeds(self.random_state, 2)
        if model is None:
            options = {"n_jobs": self.n_jobs, "verbose": self.verbose}
            model = self._default_model(random_state=model_seed, **options)
        model = with_forward(model, self.forward_)
        if sample_weight is not None:
            check_takes_weights(model)
            if self.forward_ and len(weighted_members(data)) < 2:
                raise ValueError(
                    "sample_weight is zero outside one period. Following periods needs "
                    "two whose rows have weight."
                )

        balanced: Any = getattr(self, "balanced", "auto")
        if balanced == "auto":  # None leaves it to the model's predictions
            # Left to itself, the default model means just what it says.
            is_plain = self.estimator is None and sample_weight is None
            balanced = False if is_plain else None
        fitted = fit_rows(*comparable(model, data, np.arange(len(data))))
        self.estimator_ = fitted.model
        training, site, known, tracker = rehearse_all(
            seeded(with_choices_made(self.estimator_, model), seed),
            Stages(fitted),
            data,
            self._calendar,
            balanced,
            seed,
            n_jobs=self.n_jobs,
            verbose=self.verbose,
        )
        names, sites = data.environments.labels.tolist(), {}
        if has_environments(y, groups):
            sites = {key(names[at]): Local(own, code=at) for at, own in known.items()}
        fleet = Fleet(Local(site), sites)
        self._deployment = Deployment(training, fleet, self._calendar, tracker)
        return self

    def adapt(
        self,
        X: Any,
        y: Any = None,
        groups: Any = None,
        *,
        subjects: Any = None,
        align: bool | str = "auto",
    ) -> Self:
        """Return a new estimator for the site, or the sites, of these rows.

        This one stays as it is. Adapting the result again adds to its rows, so pass
        only the new ones. Beyond 20,000 labelled rows of a site a random sample is
        used, and the result keeps their scores, components and labels.

        Without ``y``, the site is aligned, as far as that helped in held-out training
        environments, which may be not at all. The result keeps up to 5,000 of the rows.
        They must be a fair sample: a batch of one class would be made to look mixed.
        To use both kinds of row, give the unlabelled first.

        With ``forward``, labels with their periods in ``groups`` move the estimator on,
        and it then predicts the period after the latest. Any other call serves the
        period at hand as it would a site, until the estimator is moved on.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, ...)
            Rows that were best drawn at random within each site. One is enough.
        y : array-like of shape (n_samples,), default=None
            Their target, which may lack some classes.
        groups : array-like of shape (n_samples,), default=None
            Their sites or periods, or one for all. Each site gets a correction of its
            own, which predictions find by their ``groups``. A training site adds these
            rows to those that it had. By default, all rows are from one new site.
        subjects : array-like of shape (n_samples,), default=None
            The person, or other unit, that each row comes from. If ``fit`` had subjects
            and these are missing, it warns, and takes them to recur as in training.
        align : bool or "auto", default="auto"
            True aligns the measurements by these rows, with labels or without, whatever
            the training environments showed. False aligns nothing by them. One training
            environment shows nothing, so the choice is then yours.

        Returns
        -------
        adapted : estimator
            A fitted estimator of the same class. Its ``adaptation_`` says what moved.
        """
        if not (isinstance(align, bool | np.bool_) or align == "auto"):
            raise ValueError(f"align must be True, False or 'auto', not {align!r}.")
        batch, adapted = Batch(*self._read_batch(X, y, groups)), copy(self)
        if batch.sites is None and (fleet := self._deployment.fleet).is_many:
            raise ValueError(MANY_SITES.format(len(fleet.adapted)))
        labels = None if y is None else self._read_labels(batch.X, y, subjects)
        deployment, is_auto = self._deployment, isinstance(align, str)
        if labels and deployment.tracker and batch.sites and not is_auto and align:
            raise ValueError(
                "align=True serves one period, but labels with groups move on to the "
                "next. Move on first, and then align with the next period's rows."
            )
        if y is None if is_auto else align:
            deployment = deployment.aligned(batch, forced=not is_auto)
        adapted._deployment = (
            deployment.with_labels(batch, *labels) if labels else deployment
        )
        return adapted

    def estimate_score(
        self,
        X: Any,
        scoring: Scoring = None,
        coverage: float = 0.9,
        *,
        groups: Any = None,
    ) -> ScoreEstimate | pd.DataFrame:
        """Estimate the score that these rows will get, before their labels are known.

        The range grows for rows unlike any seen. Only labels given to :meth:`adapt` can
        show that the outcome now follows the features in another way.
        :doc:`/guide/new_site` has the method.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, ...)
            Unlabelled rows.
        scoring : str, callable or None, default=None
            A scorer that needs only the predictions and the labels, such as "f1". By
            default the AUC for two classes, balanced accuracy for more, and
            "neg_root_mean_squared_error" for a quantity.
        coverage : float, default=0.9
            The share of new environments whose score the range should hold.
        groups : array-like of shape (n_samples,), default=None
            Each row's batch, such as its site or month, as in :meth:`predict`.

        Returns
        -------
        score : named tuple or DataFrame
            The ``estimate`` with its ``low`` and ``high`` ends, all with the scorer's
            sign, or NaN if the rows are too few for this score. With ``groups``, a
            frame has them for each batch, with ``n_rows`` and whether those are
            ``unfamiliar``, and its ``plot(ax=None)`` draws them.
        """
        check_coverage(coverage)
        batch, training = self._read_to_predict(X, groups, 3), self._deployment.training
        if not (scoring is None or isinstance(scoring, str) or callable(scoring)):
            raise ValueError("estimate_score takes one scoring. Call it once for each.")
        if scoring is None:
            scoring = training.family.default_scoring([self], np.ones(2, dtype=bool))
        scorer = Scorer(*read_scoring(scoring, training.family), training)
        rows, usual = review(self._deployment, batch, scorer, coverage)
        if batch.sites is None:
            return ScoreEstimate(*rows[0][:3])
        table = ScoreEstimates(rows, batch.sites.labels, COLUMNS)
        name = scorer.name or own_name(scorer.scorer)
        table.attrs = {"scoring": name, "coverage": coverage, "usual": usual}
        return table

    def _read_labels(self, X: Any, y: Any, subjects: Any) -> tuple[Values, Any]:
        values, n_rows = read_target_for([self], y).values, _num_samples(X)
        if len(values) != n_rows or not n_rows:
            raise ValueError(
                f"adapt needs a label for each row, and at least one. X has {n_rows} "
                f"rows, and y has {len(values)}."
            )
        check_row_order(X, None, y, "y")
        values = self._deployment.training.family.encode(values)
        if subjects is not None:
            return values, subject_keys(read_subjects(X, y, subjects))
        if self._deployment.training.had_subjects:
            warnings.warn(
                "fit had subjects, so pass them to adapt too. Without them, each "
                "subject is taken to give as many rows as in training.",
                stacklevel=3,
            )
        return values, None

    def _read_to_predict(self, X: Any, groups: Any, stacklevel: int = 4) -> Batch:
        batch = Batch(*self._read_batch(X, None, groups))
        if batch.sites is None and (fleet := self._deployment.fleet).is_many:
            warnings.warn(NO_SITE.format(len(fleet.adapted)), stacklevel=stacklevel)
        return batch

    def _respond(self, method: str, X: Any, groups: Any) -> Values:
        batch = self._read_to_predict(X, groups)
        return self._deployment.respond(method, batch)

    def _regions(self, X: Any, coverage: float, groups: Any) -> Values:
        check_coverage(coverage)
        batch = self._read_to_predict(X, groups)
        return self._deployment.regions(coverage, batch)

    @property
    def _deployed(self) -> Deployment:
        check_is_fitted(self, "estimator_")
        return self._deployment

    @property
    def is_aligned_(self) -> bool:
        fleet = self._deployed.fleet
        return any(own.alignment for own in (fleet.current, *fleet.in_use.values()))

    @property
    def n_labels_(self) -> int:
        tracker = self._deployed.tracker
        return self._deployed.fleet.n_labels + (tracker.n_labels if tracker else 0)

    @property
    def moves_(self) -> pd.DataFrame:
        return all_moves(self._deployed)

    @property
    def adaptation_(self) -> str:
        return describe(self._deployed)


def adapter_for(
    model: Adaptive, X: Any, y: Values, groups: Any, subjects: Indices | None = None
) -> Callable[[Indices, Indices], tuple[Any, dict[str, Values]]]:
    """Return ``adapt(labelled, tested)``, for many draws from the rows of a new site.

    It gives the model adapted to the first, and what its methods give for the second.
    The wrapped model is asked once, since it takes longer than adapting.
    """
    deployment = model._deployment
    general, family = deployment.fleet.general, deployment.training.family
    seen = deployment.look(general, Batch(X, groups))
    y = family.encode(y)

    def adapt(labelled: Indices, tested: Indices) -> tuple[Any, dict[str, Values]]:
        people = None if subjects is None else code_keys(subjects[labelled])
        own = deployment.taught(
            general, seen.take(labelled), y[labelled], people, len(labelled)
        )
        adapted, prediction = copy(model), own.site.corrected(*seen.take(tested))
        adapted._deployment = replace(deployment, fleet=Fleet(own))
        output, methods = deployment.training.output, {"predict", family.method}
        return adapted, {each: output(each, prediction) for each in methods}

    return adapt
