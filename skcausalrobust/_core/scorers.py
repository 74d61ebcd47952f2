"""What scikit-learn's metrics mean."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import metrics

from .families import Family
from .sklearn_private import scorer_recipe

Scoring = str | Callable[..., float] | None


@dataclass(frozen=True)
class Meaning:
    """Nothing is assumed of a metric that is not in the table below."""

    limits: tuple[float, float] = (-np.inf, np.inf)  # the worst and the best score
    by_class: bool = False  # a stand-in such as 0 is returned for rows of one class
    has_chance_level: bool = False  # every constant scores alike, at any class rates
    needs_spread: bool = False  # relative to the spread of y
    wants_median: bool = False  # the best constant is the median


_SHARE, _LOSS = (0.0, 1.0), (-np.inf, 0.0)
_MEANINGS = {
    getattr(metrics, name): meaning
    for names, meaning in {
        "accuracy_score top_k_accuracy_score": Meaning(_SHARE),
        "roc_auc_score balanced_accuracy_score": Meaning(_SHARE, True, True),
        "average_precision_score precision_score recall_score f1_score fbeta_score "
        "jaccard_score": Meaning(_SHARE, by_class=True),
        "matthews_corrcoef cohen_kappa_score": Meaning((-1.0, 1.0), by_class=True),
        "r2_score explained_variance_score d2_tweedie_score d2_pinball_score "
        "d2_log_loss_score": Meaning((-np.inf, 1.0), needs_spread=True),
        "d2_absolute_error_score": Meaning(
            (-np.inf, 1.0), needs_spread=True, wants_median=True
        ),
        "log_loss brier_score_loss zero_one_loss hamming_loss hinge_loss max_error "
        "mean_squared_error root_mean_squared_error mean_squared_log_error "
        "root_mean_squared_log_error mean_poisson_deviance mean_gamma_deviance "
        "mean_tweedie_deviance mean_pinball_loss": Meaning(_LOSS),
        "mean_absolute_error median_absolute_error "
        "mean_absolute_percentage_error": Meaning(_LOSS, wants_median=True),
    }.items()
    for name in names.split()
}


def meaning_of(scorer: Any) -> Meaning:
    """Look a scorer up by its metric function, never by what that is called."""
    recipe = scorer_recipe(scorer)
    if recipe is None:
        return Meaning()
    function, sign, options, _ = recipe
    if getattr(function, "__module__", "") == "sklearn.metrics._scorer":
        return Meaning(by_class=True)  # the two likelihood ratios
    meaning = next((m for f, m in _MEANINGS.items() if f is function), Meaning())
    rescaled = options.get("adjusted") or not options.get("normalize", True)
    if rescaled or sign != (-1 if meaning.limits == _LOSS else 1):
        return Meaning(by_class=meaning.by_class, needs_spread=meaning.needs_spread)
    return meaning


def read_scoring(scoring: Any, family: Family) -> tuple[Any, str | None]:
    """Return the scorer, with scikit-learn's name for it if it has one."""
    if isinstance(scoring, str) and scoring not in metrics.get_scorer_names():
        raise ValueError(
            f"scoring={scoring!r} is not the name of a score. "
            "sklearn.metrics.get_scorer_names() lists the names."
        )
    scorer = metrics.check_scoring(scoring=scoring)
    stock = scoring if isinstance(scoring, str) else stock_name(scorer)
    if stock == "roc_auc" and family.n_scores > 1:
        raise ValueError(
            f"scoring='roc_auc' needs two classes, and y has {family.n_scores}. "
            "Use 'roc_auc_ovr' or 'balanced_accuracy'."
        )
    return scorer, stock


def own_name(scorer: Any) -> str:
    function, sign, *_ = scorer_recipe(scorer) or (scorer, 1)
    name = getattr(function, "__name__", "score").replace("<lambda>", "score")
    return f"neg_{name}" if sign < 0 else name


def stock_name(scorer: Any) -> str | None:
    """Return the name of scikit-learn's scorer that is made in the same way, if any."""
    recipe = _full_recipe(scorer)
    names = metrics.get_scorer_names() if recipe else []
    return next(
        (n for n in names if _full_recipe(metrics.get_scorer(n)) == recipe), None
    )


def _full_recipe(scorer: Any) -> Any:
    recipe = scorer_recipe(scorer)
    if recipe is None or not getattr(recipe[0], "__module__", "").startswith("sklearn"):
        return None
    function, sign, options, response = recipe
    defaults = inspect.signature(function).parameters
    changed = {
        name: repr(value)
        for name, value in options.items()
        if name not in defaults or repr(value) != repr(defaults[name].default)
    }
    return function, sign, changed, np.ravel(response).tolist()
