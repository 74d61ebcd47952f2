"""How ICPSelector reads its target."""

from typing import Any

from sklearn.base import is_classifier

from ..._core.censoring.records import looks_censored
from ..._core.columns import NUMERIC, column_kind
from ..._core.frames import as_pandas
from ..._core.targets import Target, read_target, read_target_for

_MAX_CLASSES = 50


def read_icp_target(y: Any, target_type: str, estimator: Any) -> Target:
    """Follow the estimator if there is one, and refuse one that cannot model ``y``."""
    if target_type == "auto" and looks_censored(as_pandas(y)):
        target = read_target_for([estimator], y, censored=True)
        target.refuse_one_class()
        return target
    if estimator is not None:
        is_tagged = hasattr(estimator, "__sklearn_tags__")
        has_proba = hasattr(estimator, "predict_proba")
        classifies = is_classifier(estimator) if is_tagged else has_proba
        if classifies:
            suits = target_type != "continuous" and has_proba
        elif target_type == "auto":
            values = read_target(y, "classes")
            suits = column_kind(values.values) in NUMERIC and values.strata.max() != 1
        else:
            suits = target_type == "continuous"
        if not suits:
            raise ValueError(
                f"estimator={type(estimator).__name__} does not suit y. Pass a "
                "regressor for quantities, or a classifier with predict_proba for "
                "class labels."
            )
        target_type = "classes" if classifies else "continuous"
    target = read_target(y, target_type)
    target.refuse_one_class()
    if target.family.n_scores > _MAX_CLASSES:
        raise ValueError(
            f"ICPSelector takes 2 to {_MAX_CLASSES} classes, but y has "
            f"{target.family.n_scores}. If y is a quantity, pass it as numbers "
            "with target_type='continuous'."
        )
    return target
