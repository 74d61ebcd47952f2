"""What the calibration of a model's held-out predictions comes to, in plain words."""

from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._core.weighted_scores import roc_auc
from ..._core.wording import Scale, place, quoted
from .._engine.calibration import COLUMNS, calibrate
from .._engine.intervals import Estimate
from .._engine.outcomes import Outcomes, held_out_outcomes
from .._engine.pooling import TINY_UNITS, pool_calibration
from .._engine.study import Study
from .findings import at_new

# Smaller errors, even if beyond chance, would hardly change a decision.
_RATIO, _SLOPE, _BIAS_IN_ERRORS = 1.25, 1.4, 0.3
_RANKS_WELL, _FOLLOWS_WELL = 0.65, 0.3
_ROWS_FOR_SLOPE = 50  # the estimates of smaller sites are biased
_TOGETHER = "all together"


class Faults(NamedTuple):
    """For the statistician, and for anyone. The first is empty if there are none."""

    technical: str = ""
    plain: str = ""
    is_checked: bool = True


def on_calibration(
    study: Study, name: Any, figures: pd.DataFrame, where: str
) -> Faults:
    """Say if the level or the slope is clearly off, in one place or in all together."""
    every = held_out_outcomes(study, name)
    counted = np.array(list(map(bool, every))) & ~study.is_early
    if not counted.any():
        return Faults("", "Its predictions were not checked at face value.", False)
    found: list[Any] = list(compress(every, counted))
    figures = figures[counted].set_axis(list(map(place, figures.index[counted])))
    is_risk = not found[0].family.has_dispersion
    ranks_well = _ranks_well(found, is_risk)
    if len(found) > 1:  # many small sites may show together what none does alone
        found.append(Outcomes.joined(found))
        inflation = study.inflation(name, len(found[-1].units) // (len(found) - 1))
        overall = calibrate(found[-1], None, study.alpha, inflation)
        together = pd.DataFrame([overall], [_TOGETHER], COLUMNS)
        large = [len(each.units) >= _ROWS_FOR_SLOPE for each in found[:-1]]
        # Pooled within sites. One line through them all would follow their levels.
        slope = Estimate(*pool_calibration(figures[large], "slope", study.alpha)[:3])
        together[["slope", "slope_p_value"]] = slope.value, slope.pvalue(1, study.alpha)
        figures = pd.concat([figures, together])
    figures["n_rows"] = [len(each.units) for each in found]

    # Bonferroni's correction, for two tests in each place.
    threshold = study.alpha / 2 / len(found)
    is_clear = figures[["level_p_value", "slope_p_value"]] < threshold
    level = "observed_expected" if is_risk else "bias"
    if is_risk:
        is_large = ~figures[level].between(1 / _RATIO, _RATIO)
        is_large |= ~(figures["intercept"].abs() <= 2 * np.log(_RATIO))
        is_large &= figures[level].notna()
    else:
        squares = []
        for each in found:
            errors = each.observed - each.expected
            squares.append(each.mean((errors - each.mean(errors)) ** 2))
        is_large = figures[level].abs() > _BIAS_IN_ERRORS * np.sqrt(squares)
    wrong_level = is_clear["level_p_value"] & is_large
    is_near_one = figures["slope"].between(1 / _SLOPE, _SLOPE)
    wrong_slope = is_clear["slope_p_value"] & ~is_near_one

    what = "predicted risks" if is_risk else "predictions"
    technical, plain = [], []
    if wrong_level.any():
        span = _span(figures, level, wrong_level)
        if is_risk:
            events = "right answers" if study.data.family.n_scores > 1 else "events"
            technical.append(f"observed over expected {span}")
            multiple = f"the number of {events}, as a multiple of that predicted,"
            plain.append(f"{multiple} {span}")
        else:
            technical.append(f"the mean of observed less predicted {span}")
            plain.append(f"the amount by which outcomes exceed them {span}")
    if wrong_slope.any():
        span = _span(figures, "slope", wrong_slope)
        technical.append(f"the calibration slope, ideally 1, {span}")
        ways = np.where(figures["slope"][wrong_slope] < 1, "exaggerate", "understate")
        somewhere = "" if wrong_slope.iloc[-1] else "in some places "
        verbs = " or ".join(sorted(set(ways)))
        plain.append(f"{somewhere}they {verbs} how much cases differ")
    if not technical:
        low, high = figures[["observed_low", "observed_high"]].iloc[-1]
        if is_risk and not high < _RATIO**4 * low:
            return Faults("", f"There were too few events to check its {what}.")
        scope = "" if all(every) else ", where they could be checked"
        return Faults("", f"No clear error was found in its {what}{scope}.")
    opening = "ranks well, but is" if ranks_well else "is"
    return Faults(
        f"{quoted(name)} {opening} miscalibrated: {', and '.join(technical)}. Its "
        f"{what} need correcting {at_new(where)}, which "
        f"Adaptive{study.data.family.task} does from a few labelled rows.",
        f"Its {what} cannot be taken at face value: {', and '.join(plain)}.",
    )


def _span(figures: pd.DataFrame, measure: str, off: pd.Series) -> str:
    """Give the extremes. Those of a few rows come last, and only if beyond chance."""
    write = Scale("", figures[measure]) if measure == "bias" else "{:z.2f}".format
    if len(figures) > 1:
        if not off.iloc[:-1].any():
            return f"is {write(figures[measure].iloc[-1])} over all the rows"
        figures, off = figures.iloc[:-1], off.iloc[:-1]
    values, low, high = (figures[measure + end] for end in ("", "_low", "_high"))
    ideal, is_large = float(measure != "bias"), figures["n_rows"] >= TINY_UNITS
    is_precise = high - low <= 2 * (high - low).median()
    is_telling = (low > ideal) | (high < ideal) | is_precise
    shown = values[is_large & (off | is_telling)].dropna()
    shown = shown if len(shown) else values[off]
    ends = dict.fromkeys(
        f"{write(shown.iloc[end])} ({shown.index[end]})"
        for end in (shown.argmin(), shown.argmax())
    )
    text = f"{'runs from' if len(ends) > 1 else 'is'} {' to '.join(ends)}"
    if len(beyond := figures[off & ~values.between(shown.min(), shown.max())]):
        row = beyond.iloc[(beyond[measure] - ideal).abs().argmax()]
        figure = write(row[measure])
        text += f", or {figure} in the {row['n_rows']:.0f} rows of {row.name}"
    return text


def _ranks_well(found: list[Outcomes], is_risk: bool) -> bool:
    found = [each.take(each.weights > 0) for each in found]
    usable = [each for each in found if np.ptp(each.observed) and np.ptp(each.expected)]
    if not usable:
        return False

    def skill(each: Outcomes) -> float:
        if is_risk:
            return roc_auc(each.observed, each.expected, each.weights[None])[0]
        covariance = np.cov(each.observed, each.expected, aweights=each.weights, ddof=0)
        return covariance[0, 1] / np.sqrt(covariance.diagonal()).prod()

    sizes = [each.weights.sum() for each in usable]
    mean = np.average(list(map(skill, usable)), weights=sizes)
    return bool(mean > (_RANKS_WELL if is_risk else _FOLLOWS_WELL))
