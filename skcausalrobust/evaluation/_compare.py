"""Hold out each environment in turn, for several estimators."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import FitFailedWarning
from sklearn.frozen import FrozenEstimator

from .._core.nesting import with_forward
from .._core.routing import check_takes_weights
from .._core.seeds import RandomStateLike, draw_seeds, seeded
from .._core.sklearn_private import HasMethods, Interval
from .._core.wording import listing, place
from ._engine.characteristics import characteristics_table
from ._engine.choosing import choose_metrics, with_event, with_scorers_event
from ._engine.data import Data, check_data, check_parameters
from ._engine.designs import as_periods, asks_for_forward, choose_design
from ._engine.estimators import (
    choose_baseline,
    describe_estimator,
    for_one_cohort,
    name_estimators,
)
from ._engine.fitting import run_jobs
from ._engine.predicted import calibration_tables
from ._engine.study import Sampling, Study, run_split
from ._report.notes import describe_failures
from ._report.report import RobustnessReport
from ._report.writing import Context
from ._shifts.describe import find_shifts, no_shifts


@check_parameters(
    estimators=[Mapping, HasMethods(["fit"])],
    scoring=[str, callable, list, tuple, Mapping, None],
    title=[str, None],
    n_splits=[Interval(Integral, 2, None, closed="left")],
    shifts=["boolean"],
)
def compare(
    estimators: Any,
    X: Any,
    y: Any,
    groups: Any = None,
    *,
    subjects: Any = None,
    sample_weight: Any = None,
    scoring: Any = None,
    horizon: float | None = None,
    pos_label: Any = None,
    cv: Any = None,
    title: str | None = None,
    baseline: str | None = None,
    n_splits: int = 5,
    confidence_level: float = 0.95,
    shifts: bool = True,
    n_jobs: int | None = None,
    random_state: RandomStateLike = 0,
    verbose: int = 0,
) -> RobustnessReport:
    """Report how estimators fare in environments that they were not trained on.

    Each environment is held out in turn. Every estimator, and a constant predictor,
    is fitted on the other environments and scored on that one. The report sets these
    scores beside what a shuffled split would have claimed, tests each estimator
    against the baseline, checks calibration, and says what differs between the
    environments.

    Parameters
    ----------
    estimators : dict of str to estimator, or one estimator
        Classifiers, regressors or survival models, Pipelines and searches among them.
        They are cloned. Steps that take ``groups`` or ``subjects`` get them, to fit and
        to predict, whether metadata routing is on or off. Models that were fitted
        elsewhere are validated as they are if each is in a ``FrozenEstimator``, or if
        there is only one environment.
    X : array-like, DataFrame or sparse matrix of shape (n_samples, ...)
        The features, in any form that the estimators accept.
    y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The target. Censored times are a structured array of a boolean, which is True if
        the event was seen, and a time.
    groups : array-like of shape (n_samples,) or (n_samples, n_columns), default=None
        The environment of each row, at most 2,000 different ones. Needed unless ``y``
        comes from :func:`~skcausalrobust.with_environments`, or all models are frozen.
    subjects : array-like of shape (n_samples,), default=None
        The person, or other unit, that each row comes from. The shuffled split keeps
        all rows with one label on one side, even across environments, and intervals
        resample whole subjects. Without it, rows count as independent, except that
        the windows of a 3-D ``X`` are split in consecutive stretches.
    sample_weight : array-like of shape (n_samples,), default=None
        The weight of each row in every figure, and in the fits of the estimators that
        take weights.
    scoring : str, callable, list or dict, default=None
        A scikit-learn scorer's name, or ``scorer(estimator, X, y)``. Higher is better.
        Of several, the first drives the verdict.
        The default is ``"roc_auc"`` for two classes, ``"balanced_accuracy"`` for more
        or where an estimator only predicts labels, and
        ``"neg_root_mean_squared_error"`` for regression. It is ``"accuracy"`` for
        several outputs, or if most environments hold one class only. Censored times
        get ``"concordance"`` (Harrell's) and ``"uno_concordance"``, and at a
        ``horizon`` also ``"roc_auc"`` and ``"neg_brier_score"``.
    horizon : float, default=None
        For censored times, the time by which risks are scored and calibrated.
    pos_label : class label, default=None
        Which of two classes is the event, for a score like recall, the calibration and
        the net benefit. By default the scorer's ``pos_label``, else the second one.
    cv : int, splitter or iterable of (train, test), default=None
        Which rows to hold out; a number deals the environments into that many folds.
        By default each environment in turn; but if the labels are dates, periods,
        calendar years or an ordered categorical, or an estimator has ``forward=True``,
        only earlier ones are trained on. Those with ``forward="auto"`` go forward if
        these splits do. Scores are still by environment, and averaged where several
        splits test one.
    title : str, default=None
        The heading of the report.
    baseline : str, default=None
        The estimator that the others are tested against: ordinary training on the
        pooled rows. By default the first with "pooled" or "baseline" in its name, and
        not negated as in "non-pooled", else the first.
    n_splits : int, default=5
        The number of folds of the shuffled split.
    confidence_level : float, default=0.95
        The level of all intervals. Tests use one minus this.
    shifts : bool, default=True
        Whether to say what differs between the environments. False saves that time, and
        leaves the report's ``shifts`` and ``feature_shifts`` empty.
    n_jobs : int, default=None
        The number of fits to run at once, on joblib's active backend. It does not
        change the scores.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the shuffled split, the bootstrap, and every ``random_state`` that is
        None in the estimators.
    verbose : int, default=0
        Whether to show a progress bar.

    Returns
    -------
    report : RobustnessReport
        Print it, plot it, write it as a page, or read its frames.

    Raises
    ------
    ValueError
        If no estimator has a score in any held-out environment.

    Warns
    -----
    FitFailedWarning
        If an estimator fails somewhere. The report marks where, and says why.

    See Also
    --------
    transfer_matrix : Train on each environment and test on every other.
    diversity_curve : Measure what more training environments bring.

    Examples
    --------
    >>> from sklearn.compose import make_column_transformer
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.pipeline import make_pipeline
    >>> from skcausalrobust import compare
    >>> from skcausalrobust.datasets import make_hospitals
    >>> X, y, hospital = make_hospitals(300, random_state=0)
    >>> model = LogisticRegression(solver="newton-cholesky")
    >>> drop = make_column_transformer(("drop", ["ward_a"]), remainder="passthrough")
    >>> estimators = {"pooled": model, "no ward": make_pipeline(drop, model)}
    >>> report = compare(estimators, X, y, groups=hospital)
    >>> report.summary.loc["pooled", "worst_environment"]
    'Westfield'
    >>> report.differences.loc["no ward", ["verdict", "worst_verdict"]].tolist()
    ['no evidence of a difference', 'better']
    """
    named = name_estimators(estimators)
    baseline = choose_baseline(baseline, named)
    named, groups = for_one_cohort(named, X, y, groups)
    frozen = [name for name in named if isinstance(named[name], FrozenEstimator)]
    is_external = len(frozen) == len(named)
    options = {"sample_weight": sample_weight, "horizon": horizon}
    data = check_data(
        named.values(), X, y, groups, subjects, "compare", **options, min_environments=1
    )
    data = with_event(data, pos_label)
    metrics = choose_metrics(scoring, list(named.values()), data)
    data = with_scorers_event(data, metrics)
    if pos_label is not None and data.pos_label != pos_label:
        raise ValueError(
            f"pos_label={pos_label!r} contradicts the scorer's, {data.pos_label!r}."
        )
    notes = _on_weights(named) if sample_weight is not None else []
    descriptions = {name: describe_estimator(each) for name, each in named.items()}
    constant = "constant"
    while constant in named:
        constant += " predictor"
    named[constant] = data.family.constant_model(metrics[0].meaning.wants_median)
    descriptions[constant] = "The same prediction for every row, whatever its features"

    if wants_forward := asks_for_forward(cv, named.values()):
        data = as_periods(data)
    design = choose_design(data, cv, wants_forward, is_external)
    codes = data.environments.codes
    model_seed, split_seed, shift_seed, sampling_seed = draw_seeds(random_state, 4)
    sampling = Sampling.of(data, sampling_seed)
    every_row = np.arange(len(data))
    shuffled = [] if is_external else data.splits(every_row, n_splits, split_seed)
    models = {
        name: seeded(with_forward(estimator, design.runs_forward), model_seed)
        for name, estimator in named.items()
    }
    inputs = dict.fromkeys(named, data)
    bare = replace(data, X=np.empty((len(data), 0)))
    # Copying the features for the constant would take as long as a quick model's fit.
    if not any(metric.custom for metric in metrics):
        inputs[constant] = bare
    splits = [(s, False) for s in design.splits] + [(s, True) for s in shuffled]
    later = design.later_periods(codes) + [()] * len(shuffled)
    jobs = [
        (run_split, models[name], inputs[name], metrics, sampling, number, *split)
        + (later[number],) * (name != constant)
        for number, split in enumerate(splits)
        for name in named
    ]
    outcomes = run_jobs(jobs, "compare", n_jobs, verbose)
    parts, aged = {}, {}
    for position, name in enumerate(named):
        found_parts = [part for own in outcomes[position :: len(named)] for part in own]
        parts[name] = [part for part in found_parts if part.age == 1]
        if len(parts[name]) < len(found_parts):
            aged[name] = [part for part in found_parts if part.age > 1]

    alpha, early = 1 - confidence_level, design.early_periods(codes)
    study = Study(bare, parts, sampling, baseline, constant, alpha, aged, early, frozen)
    if design.runs_forward:
        study = study.after_early_failures()
    predicted = (fold.as_frame() for fold in study.folds(baseline, metrics[0]))
    found = no_shifts()
    if shifts and data.environments.n_environments > 1:
        found = find_shifts(data, predicted, study.alpha, shift_seed)
    frames = {
        "shifts": found.shifts,
        "feature_shifts": found.feature_shifts,
        "shortcut_effects": found.effects,
    }
    notes += _on_design(study, data, design.runs_forward and cv is None)
    frames |= calibration_tables(study)
    frames["characteristics"] = characteristics_table(data).iloc[:, study.tested]
    context = Context(
        title, descriptions, notes, design.is_ordered, frames, found.shortcuts
    )
    kept = [metric.for_keeping() for metric in metrics]
    report = RobustnessReport._write(study, context, metrics, kept)
    _warn_of_failures(report.problems)
    return report


def _on_weights(named: dict[str, Any]) -> list[str]:
    unweighted = []
    for name, estimator in named.items():
        try:
            if not isinstance(estimator, FrozenEstimator):
                check_takes_weights(estimator)
        except ValueError:
            unweighted.append(name)
    text = f"Weights count in all scores, but not in the fit of {listing(unweighted)}."
    return [text] if unweighted else []


def _on_design(study: Study, data: Data, runs_forward: bool) -> list[str]:
    notes, labels = [], data.environments.labels
    if runs_forward:
        notes.append(
            "The environments are times, so each was tested on a model trained only on "
            "earlier ones. To train on all the others, pass cv=LeaveDatasetsOut()."
        )
    if len(early := np.intersect1d(study.early, study.tested)):
        notes.append(
            f"The models tested on {listing(labels[early])} had too short a past to "
            "stand for the final one. Their scores are shown, but do not count."
        )
    if len(untested := labels.delete(study.tested)):
        where = listing(map(place, untested))
        notes.append(f"Not held out, and so not scored: {where}.")
    if study.frozen:
        notes.append(
            f"Fitted beforehand, and not again here: {listing(study.frozen)}. Such "
            "figures hold only if none of these rows helped to build the model."
        )
    if data.is_windows and not study.is_external and data.subjects is None:
        notes.append(
            "The shuffled split used consecutive stretches of windows, so that none "
            "overlaps a training window. Pass subjects to keep people apart as well."
        )
    return notes


def _warn_of_failures(problems: pd.DataFrame) -> None:
    if failures := describe_failures(problems):
        warnings.warn(
            "\n".join([*failures, "The report's `problems` lists every failure."]),
            FitFailedWarning,
            stacklevel=4,  # the user's call, beyond validate_params
        )
