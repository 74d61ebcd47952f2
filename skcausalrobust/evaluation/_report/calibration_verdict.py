"""What the calibration of a model's held-out predictions comes to, in plain words."""

from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..._core.aliases import Masks
from ..._core.weighted_scores import roc_auc
from ..._core.wording import Scale, label, place
from .._engine.predicted import outcomes_and_expectations
from .._engine.study import Study
from .findings import at_new

# Smaller errors, even if beyond chance, would hardly change a decision.
_RATIO, _SLOPE, _BIAS_IN_ERRORS = 1.25, 1.4, 0.3
_RANKS_WELL, _FOLLOWS_WELL = 0.65, 0.3


def on_calibration(
    study: Study, name: Any, figures: pd.DataFrame, counted: Masks, where: str
) -> str:
    """Return a sentence if some environment's level or slope is clearly off."""
    found = list(compress(outcomes_and_expectations(study, name), counted))
    figures = figures[counted]
    pairs = [each[1:] for each in found if each is not None]
    if len(pairs) < len(found):
        return ""
    is_classes = study.data.family.classes is not None
    widen = ndtri(1 - study.alpha / (4 * len(figures))) / ndtri(1 - study.alpha / 2)

    def is_off(measure: str, right: float, low: Any, high: Any) -> pd.Series:
        value, lower, upper = (figures[measure + end] for end in ("", "_low", "_high"))
        too_low = (value < low) & (value + widen * (upper - value) < right)
        return too_low | (value > high) & (value - widen * (value - lower) > right)

    def span(measure: str, off: pd.Series) -> str:
        # The extremes of tiny environments are noise, unless they are clear or precise.
        width = figures[f"{measure}_high"] - figures[f"{measure}_low"]
        values = figures[measure][off | (width <= 2 * width.median())].dropna()
        write = Scale("", values) if measure == "bias" else "{:.2f}".format
        low, high = (
            f"{write(values.iloc[end])} ({place(values.index[end])})"
            for end in (values.argmin(), values.argmax())
        )
        return f"is {low}" if low == high else f"runs from {low} to {high}"

    faults = []
    if is_classes:
        off = is_off("observed_expected", 1, 1 / _RATIO, _RATIO)
        off |= is_off("intercept", 0, -2 * np.log(_RATIO), 2 * np.log(_RATIO))
        if off.any():
            faults.append(f"observed over expected {span('observed_expected', off)}")
    else:
        errors = _BIAS_IN_ERRORS * np.array([np.std(y - f) for y, f in pairs])
        if (off := is_off("bias", 0, -errors, errors)).any():
            faults.append(f"the mean of observed less predicted {span('bias', off)}")
    if (off := is_off("slope", 1, 1 / _SLOPE, _SLOPE)).any():
        faults.append(f"the calibration slope, ideally 1, {span('slope', off)}")
    if not faults:
        return ""
    opening = "ranks well, but is" if _ranks_well(pairs, is_classes) else "is"
    what = "predicted risks" if is_classes else "predictions"
    tool = f"Adaptive{study.data.family.task}"
    return (
        f'"{label(name)}" {opening} miscalibrated: {", and ".join(faults)}. Its {what} '
        f"need correcting {at_new(where)}, which {tool} does from a few labelled rows."
    )


def _ranks_well(pairs: list[Any], is_classes: bool) -> bool:
    usable = [(y, f) for y, f in pairs if np.ptp(y) and np.ptp(f)]
    if not usable:
        return False
    if is_classes:
        skills = [roc_auc(y, f, np.ones((1, len(y))))[0] for y, f in usable]
    else:
        skills = [np.corrcoef(y, f)[0, 1] for y, f in usable]
    skill = np.average(skills, weights=[len(y) for y, _ in usable])
    return bool(skill > (_RANKS_WELL if is_classes else _FOLLOWS_WELL))
