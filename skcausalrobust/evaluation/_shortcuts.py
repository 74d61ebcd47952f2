"""Audit a model's columns for shortcuts."""

from numbers import Real
from typing import Any

import numpy as np

from .._core.cross_fitting import fit_rows
from .._core.data import Dataset
from .._core.environments import read_environments
from .._core.routing import check_takes_weights
from .._core.seeds import RandomStateLike, draw_seeds, seeded
from .._core.sklearn_private import HasMethods, Interval
from .._core.tabulating import feature_names as names_of
from .._core.tabulating import tabulate
from .._core.targets import read_target_for
from .._invariance.shortcuts import ALPHA, MAX_SHIFT, Audit, AuditSummary, HeldOutErrors
from ._engine.data import check_parameters
from ._report.shortcuts import ShortcutReport

_MAX_CLEARED = 5


@check_parameters(
    estimator=[HasMethods(["fit"]), None],
    feature_names=["array-like", None],
    alpha=[Interval(Real, 0, 1, closed="neither")],
    max_shift=[Interval(Real, 0, None, closed="left")],
)
def find_shortcuts(
    estimator: Any,
    X: Any,
    y: Any,
    groups: Any = None,
    *,
    subjects: Any = None,
    sample_weight: Any = None,
    feature_names: Any = None,
    alpha: float = ALPHA,
    max_shift: float = MAX_SHIFT,
    confidence_level: float = 0.95,
    n_jobs: int | None = None,
    random_state: RandomStateLike = 0,
    verbose: int = 0,
) -> ShortcutReport:
    """Find the columns that help a model here, and may fail it at the next site.

    A column is a *shortcut* if three things hold. Its relation to ``y`` varies between
    environments. The column is to blame: it behaves like an effect of ``y``, or without
    it ``y`` given the other columns is the same everywhere. And dropping it would pay
    in an environment that differs ``max_shift`` times as much as these do. Each
    environment may have its own offset, noise and overall strength. A real effect of
    ``y`` may yet go on working, so the report says how clear each case is.

    Parameters
    ----------
    estimator : estimator or None
        Any classifier, regressor, survival model or Pipeline. It is cloned and
        cross-validated, to price each suspect. With None there are no prices.
    X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
        The features; categories and missing values are fine. Texts or windows need a
        Pipeline, and the columns that its first steps make are then audited.
    y : array-like of shape (n_samples,)
        The target. Of a censored one, a shortcut may follow the event or its time.
    groups : array-like of shape (n_samples,), default=None
        The environment of each row, unless ``y`` comes from
        :func:`~skcausalrobust.with_environments`.
    subjects : array-like of shape (n_samples,), default=None
        The person, or other unit, that each row comes from, if some give several.
    sample_weight : array-like of shape (n_samples,), default=None
        The weight of each row.
    feature_names : list of str, default=None
        Names for the columns, such as a vectoriser's ``get_feature_names_out()``.
    alpha : float, default=0.001
        The level of the test that a relation varies, shared among the columns.
    max_shift : float, default=10.0
        How many times the differences seen here a new environment may show.
    confidence_level : float, default=0.95
        The level of the intervals.
    n_jobs : int, default=None
        The number of fits to run at once. It does not change the result.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the folds behind the prices, and the estimator if it has no seed.
    verbose : int, default=0
        Whether to show progress.

    Returns
    -------
    report : ShortcutReport
        Print it, plot it, or read ``shortcuts``, ``table`` and ``effects``.

    See Also
    --------
    skcausalrobust.meta.RobustClassifier : Drop, hedge or keep the shortcuts.

    Examples
    --------
    Four hospitals send most, but not equally many, of their ill patients to ward A.

    >>> from sklearn.linear_model import LogisticRegression
    >>> from skcausalrobust import find_shortcuts
    >>> from skcausalrobust.datasets import make_hospitals
    >>> X, y, hospital = make_hospitals(agreement=[0.95, 0.9, 0.8, 0.7], random_state=0)
    >>> model = LogisticRegression(solver="newton-cholesky")
    >>> report = find_shortcuts(model, X, y, groups=hospital)
    >>> report.shortcuts
    ['ward_a']
    >>> report.table.loc["ward_a", ["varies", "role"]].tolist()
    ['slope', 'effect of y']
    """
    target = read_target_for([estimator], y, censored=True)
    environments = read_environments(X, y, groups, owner="find_shortcuts")
    labels = {"groups": groups, "subjects": subjects, "sample_weight": sample_weight}
    data = Dataset.of(X, y, target, environments, **labels)
    model_seed, fold_seed = draw_seeds(random_state, 2)
    front, model, data = tabulate(seeded(estimator, model_seed), data, "find_shortcuts")
    names = names_of(front, data.X) if feature_names is None else list(feature_names)
    if len(names) != data.X.shape[1]:
        raise ValueError(
            f"feature_names has {len(names)} names for {data.X.shape[1]} columns."
        )

    audit = Audit(data, alpha, max_shift)
    errors = None
    if model is not None:
        if sample_weight is not None:
            check_takes_weights(model)
        errors = HeldOutErrors(
            model, audit.data, fold_seed, n_jobs=n_jobs, verbose=verbose
        )
    summary = AuditSummary(audit, names, errors, _MAX_CLEARED)
    loss = errors.loss() if errors and summary.suspects else np.nan
    notes = [errors.note] if errors and errors.note else []
    if notes:  # a fault of the model itself, and not of the trials, is raised here
        fit_rows(model, audit.data).predict(audit.data.X, audit.data.metadata)
    return ShortcutReport(
        shortcuts=summary.column_names(summary.shortcuts),
        table=summary.table,
        effects=summary.effects(confidence_level),
        verdict="\n".join(summary.sentences() + notes),
        loss=loss,
        effect_unit=audit.view.effect_unit,
        confidence_level=confidence_level,
        is_ordered=audit.forward,
    )
