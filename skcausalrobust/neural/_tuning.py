"""Compare rehearsals, to choose the weight decay and a linear model's share."""

from dataclasses import replace

import numpy as np

from ._calibration import Fold, fit_share
from ._linear import ridge_path
from ._rehearsal import Rehearsal, is_better, rehearse
from ._training import Training

_DECAY_FACTOR, _MIN_DECAY, _MAX_DECAY = 4, 0.001, 0.3


def with_line(rehearsal: Rehearsal) -> Rehearsal:
    """Mix in a linear model, with the ridge and the share that suit held-out rows."""
    training, choice = rehearsal.training, rehearsal.choice
    if not training.may_add_line or training.is_penalized(choice):
        return rehearsal
    sample, rows = training.sample, training.rows
    weights = training.scoring_weights(choice)
    paths = [
        ridge_path(training.family, sample, rows[h.train], weights[h.train])
        for h in rehearsal.holdouts
    ]
    tried: list[Rehearsal] = []
    for lines in zip(*paths, strict=True):
        found = replace(rehearsal, scores=[line.scores(sample, rows) for line in lines])
        if any(is_better(each.losses, found.losses) for each in tried):
            break
        tried.append(found)
    best = tried[-1]
    # Judged by the mean, the line would undo what Group DRO did for the hardest.
    judged = _in_hard_environments(rehearsal) if choice.penalty_weight else None
    share = fit_share(judged or rehearsal.folds, best.folds)
    pairs = zip(rehearsal.scores, best.scores, strict=True)
    return replace(
        rehearsal,
        choice=replace(choice, line_share=share, ridge_index=len(tried) - 1),
        scores=[own + share * (line - own) for own, line in pairs],
    )


def _in_hard_environments(rehearsal: Rehearsal) -> list[Fold]:
    """Count only the environments whose held-out loss is at least the median."""
    outputs = rehearsal.held_out
    risks, is_tested = outputs.layout.means(outputs.losses), outputs.layout.counts > 0
    is_hard = risks >= np.median(risks[is_tested])
    return [
        replace(fold, weights=fold.weights * is_hard[fold.held_out.layout.codes])
        for fold in rehearsal.folds
    ]


def rehearse_pooled(training: Training) -> Rehearsal:
    """Raise the weight decay while that helps, or else try a far weaker one."""
    decay = training.weight_decay
    first = best = rehearse(training, training.pooled_choice(decay))
    if training.may_choose_decay:
        while best.overfits and (decay := _DECAY_FACTOR * decay) <= _MAX_DECAY:
            before, best = best, _better_with(decay, best)
            if best is before:
                break
        is_strong = training.weight_decay > _DECAY_FACTOR * _MIN_DECAY
        if best is first and is_strong and first.holds_out_new_rows:
            best = _better_with(_MIN_DECAY, first)
    return with_line(best)


def _better_with(decay: float, best: Rehearsal) -> Rehearsal:
    tried = rehearse(best.training, best.training.pooled_choice(decay))
    return tried if is_better(tried.calibrated_losses, best.calibrated_losses) else best


def on_same_folds(pooled: Rehearsal, other: Rehearsal) -> Rehearsal:
    """Return a pooled rehearsal that can be compared with the other, row by row."""
    if np.array_equal(pooled.holdouts[0].test, other.holdouts[0].test):
        return pooled
    choice = pooled.training.pooled_choice(pooled.choice.weight_decay)
    return with_line(rehearse(pooled.training, choice, other.holdouts))
