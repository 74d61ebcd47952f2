"""Meet each training environment as if it were new."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from ..._core.aliases import Floats, Indices, Split
from ..._core.cross_fitting import Fitted, fit_rows
from ..._core.data import Dataset
from ..._core.environments import without_environments
from ..._core.folds import deal_folds, held_out_splits, leave_each_out
from ..._core.nesting import with_forward
from ..._core.progress import parallel_map
from ..._core.warning_filters import silenced
from .._robust import (
    Hedge,
    RobustClassifier,
    RobustRegressor,
    follows_time,
    is_fittable,
)
from .alignment import Aligner, measurement_columns
from .stages import Stages

_MAX_FOLDS, _FOLDS_WITHIN = 5, 3


def rehearsal_splits(data: Dataset) -> list[Split]:
    return held_out_splits(data.environments.codes, data.subjects, _MAX_FOLDS)


def subjects_by_period(data: Dataset) -> Indices | None:
    """The next period has the same subjects, so only a period's rows stay together."""
    if data.subjects is None:
        return None
    return data.subjects * data.environments.n_environments + data.environments.codes


def splits_within(data: Dataset, forward: bool, seed: int) -> list[Split]:
    """Hold out a third of each environment's subjects, or else of its rows."""
    units = subjects_by_period(data) if forward else data.subjects
    if units is not None and (units == units[0]).all():
        units = None
    strata = [data.environments.codes, data.target.strata]
    rng = np.random.default_rng(seed)
    return leave_each_out(deal_folds(_FOLDS_WITHIN, strata, rng, units))


def cross_fitted(
    model: Any, data: Dataset, splits: list[Split], **options: Any
) -> Floats:
    """Predict each row by a copy of ``model`` that has not met it."""
    jobs = [(model, data, split) for split in splits]
    parts = parallel_map(predict_split, jobs, description="Holding out rows", **options)
    order = np.argsort(np.concatenate([test for _, test in splits]))
    return np.concatenate(parts)[order]


def predict_split(model: Any, data: Dataset, split: Split) -> Floats:
    fitted = fit_some(model, data, split[0])
    with _accepting_new_rows():
        return _finite(fitted.predict(*fitted.inputs(data, split[1])))


@contextmanager
def _accepting_new_rows() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        error.add_note(
            "The model is tried on rows that it was not fitted on, so it must accept "
            "new categories: see its encoder's handle_unknown."
        )
        raise


def _finite(predicted: Floats) -> Floats:
    if not np.isfinite(predicted).all():
        raise ValueError("The model predicts NaN or infinity for some held-out rows.")
    return predicted


def held_out_expectations(
    model: Any, data: Dataset, refit: bool, **options: Any
) -> Floats:
    """Predict each row by a copy of ``model`` that has not met its environment.

    The first axis holds the predictions as they are, then with the held-out features
    aligned, and under ``refit``, by a last step that was trained on aligned ones too.
    """
    splits = [split for split in rehearsal_splits(data) if len(split[1])]
    parts = rehearse(model, data, refit, splits, **options)
    order = np.argsort(np.concatenate([test for _, test in splits]))
    return np.concatenate(parts, axis=1)[:, order]


def rehearse(
    model: Any, data: Dataset, refit: bool, splits: list[Split], **options: Any
) -> list[Floats]:
    """Return those predictions for each split's test rows."""
    jobs = [(model, data, refit, *split) for split in splits]
    return parallel_map(
        _fit_and_predict, jobs, description="Holding out environments", **options
    )


def _fit_and_predict(
    model: Any, data: Dataset, refit: bool, train: Indices, test: Indices
) -> Floats:
    fitted, codes = fit_some(model, data, train), data.environments.codes
    stages, (X, metadata) = Stages(fitted), fitted.inputs(data, test)
    with _accepting_new_rows():
        table = stages.table(X, metadata)
        plain = _finite(stages.last.predict(table, metadata))
    known = stages.table(*fitted.inputs(data, train))
    if not len(columns := measurement_columns(stages, known)):
        return np.stack([plain] * (2 + refit))
    aligner = Aligner(columns, known, codes[train])
    table = aligner.each_site(table, codes[test])
    results = np.full((2 + refit, *plain.shape), np.nan)
    results[0] = plain
    # A model of counts may refuse aligned values. They then lose.
    with silenced(), suppress(ValueError):
        results[1] = stages.last.predict(table, metadata)
        if refit:
            known = aligner.each_site(known, codes[train])
            last = refit_last(stages.last, known, data.take(train))
            results[2] = last.predict(table, metadata)
    return results


def refit_last(last: Fitted, table: Any, data: Dataset) -> Fitted:
    """Train a model's last step anew, on another table."""
    model = _with_weights_kept(last.model)
    return fit_some(model, replace(data, X=table), np.arange(len(data)))


def fit_some(model: Any, data: Dataset, train: Indices) -> Fitted:
    if not isinstance(model, FrozenEstimator) and not is_fittable(data.target, train):
        model = data.target.family.constant_model()
    return fit_rows(*comparable(model, data, train), train)


def comparable(model: Any, data: Dataset, train: Indices) -> tuple[Any, Dataset]:
    """A model may compare environments, so one becomes two that differ by chance."""
    codes = data.environments.codes[train]
    if (codes == codes[0]).all() and not follows_time(model):
        model = with_forward(model, False, overrule=True)
        units = np.arange(len(data)) if data.subjects is None else data.subjects
        ranks = np.unique(units[train], return_inverse=True)[1]
        halves = np.zeros(len(data), dtype=np.intp)
        halves[train] = (ranks if ranks.any() else np.arange(len(train))) % 2
        metadata = data.metadata | {"groups": halves}
        data = replace(data, y=without_environments(data.y), metadata=metadata)
    return model, data


def with_choices_made(fitted: Any, estimator: Any) -> Any:
    """Return what to refit for each fold: ``estimator``, or less for ``Robust*``.

    That keeps its choice of columns and of members' weights. Both rest on all the
    environments, and making them again would take most of the time.
    """
    if not isinstance(fitted, RobustClassifier | RobustRegressor):
        return estimator
    return _with_weights_kept(fitted.estimator_)


def _with_weights_kept(model: Any) -> Any:
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        return clone(model).set_params(**{name: _with_weights_kept(last)})
    if isinstance(model, Hedge):
        inner = _with_weights_kept(model.estimators_[0])
        return clone(model).set_params(estimator=inner)
    if hasattr(model, "with_weights_kept"):
        return model.with_weights_kept()
    return clone(model, safe=False)
