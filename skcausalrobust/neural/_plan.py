"""Whether a fit takes its penalty, with which settings, and how sure it may be."""

import math
import warnings
from dataclasses import replace
from typing import NamedTuple

from ._evidence import ALPHA, Slopes, balance_pvalue
from ._rehearsal import Rehearsal, rehearse
from ._training import Choice, Training
from ._tuning import on_same_folds, rehearse_pooled, with_line

# Dropping a strong shortcut can rightly cost four fifths of the gain over a constant.
_MIN_SHARE_OF_GAIN = 0.2
# Pooled training that lowers a constant's loss by less has nothing to lose.
_CLEAR_GAIN = 0.05


class Plan(NamedTuple):
    choice: Choice
    scale: float = 1.0
    pvalue: float = math.nan


def make_plan(training: Training, penalty_weight: float) -> Plan:
    """Rehearse pooled training, and then the penalty if it may be wanted."""
    estimator = training.estimator
    choice = Choice(penalty_weight, training.weight_decay, training.max_epochs)
    if estimator.cv is None or len(training.rows) < 2:
        return Plan(choice)
    pooled = rehearse_pooled(training)
    if not penalty_weight:
        return Plan(pooled.choice, pooled.scale)

    slopes = Slopes(pooled.averaged())
    stay_pooled = Plan(pooled.choice, pooled.scale, slopes.pvalue)
    needs_evidence = estimator.penalty_weight == "auto"
    is_minimax = estimator._objective.weighs_environments_alike
    # Groups that are defined by the class have no slopes to compare.
    has_evidence = slopes.pvalue <= ALPHA or (
        is_minimax and training.classes_define_environments
    )
    if needs_evidence and not has_evidence:
        return stay_pooled

    # A penalty brings its own decay. More in the warm-up would favour the shortcut.
    if not training.is_penalized(choice):
        choice = replace(choice, weight_decay=pooled.choice.weight_decay)
    robust = with_line(rehearse(training, choice))
    if not is_minimax:
        pooled = on_same_folds(pooled, robust)
        if needs_evidence and not _penalty_works(robust, pooled):
            return stay_pooled
        if _has_collapsed(robust, pooled) and pooled.gain > _CLEAR_GAIN:
            warnings.warn(
                f"With penalty_weight={penalty_weight:g}, {type(estimator).__name__} "
                "predicts held-out rows barely better than a constant, where pooled "
                "training does well. The weight is applied as given. Lower it, leave "
                "it at 'auto', or raise max_epochs if that is small.",
                stacklevel=5,
            )
    return Plan(robust.choice, robust.scale, slopes.pvalue)


def _penalty_works(robust: Rehearsal, pooled: Rehearsal) -> bool:
    """It must halve the slopes' variance, still predict, and do more than flatten."""
    before, after = pooled.held_out, robust.held_out
    half = Slopes(before).relative_variance / 2
    return (
        Slopes(after).relative_variance <= half < math.inf
        and not _has_collapsed(robust, pooled)
        and balance_pvalue(before, after, pooled.held_out_table()) <= ALPHA
    )


def _has_collapsed(robust: Rehearsal, pooled: Rehearsal) -> bool:
    return robust.gain < _MIN_SHARE_OF_GAIN * pooled.gain
