"""Train on some rows and watch the others, to see when to stop and how sure to be."""

import copy
import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._core.aliases import Floats, Indices
from .._core.progress import progress
from . import _auto, _callbacks
from ._batches import Batches
from ._calibration import Fold, best_scale, fit_scale, unit_losses
from ._folds import Holdout, by_environment, by_runs
from ._net import EnvironmentNet
from ._outputs import Outputs
from ._passes import as_scores
from ._training import Choice, Training

# Holding one out must leave two to learn from. A penalty needs more, since it learns
# only from how they differ, and a few without the odd one out may not differ at all.
_MIN_ENVIRONMENTS, _MIN_ENVIRONMENTS_FOR_PENALTY = 3, 6
_MAX_CELLS = 5_000_000
_SCALES = (1, 0.7, 0.5, 0.35, 0.25)
# Changes of the held-out loss that are worth waiting for, and worth another rehearsal.
_SLIGHT_FALL, _CLEAR_RISE = 0.001, 0.01


@dataclass(frozen=True)
class Rehearsal:
    """Runs with one choice of settings, each with other rows held out."""

    training: Training
    choice: Choice
    holdouts: list[Holdout]
    scores: list[Floats]  # each run's, for all rows
    overfits: bool

    @cached_property
    def folds(self) -> list[Fold]:
        training, rows = self.training, self.training.rows
        weights = training.scoring_weights(self.choice)
        levels = training.level_weights(self.choice)
        folds = []
        for scores, holdout in zip(self.scores, self.holdouts, strict=True):
            train, test, units = holdout
            seen = training.outputs(rows[train], scores[train])
            held_out = training.outputs(rows[test], scores[test])
            folds.append(Fold(seen, levels[train], held_out, weights[test], units))
        return folds

    @cached_property
    def losses(self) -> Floats:
        """Those of the held-out units, before calibration."""
        return np.concatenate([f.sum_by_unit(f.held_out.losses) for f in self.folds])

    @cached_property
    def scale(self) -> float:
        scale = fit_scale(self.folds)
        return scale if self.holds_out_new_rows else min(scale, 1.0)

    @cached_property
    def holds_out_new_rows(self) -> bool:
        """Tell if the held-out rows are surely new, and so can show undue caution.

        Within an environment they may repeat subjects, and a given module may have
        been trained on them.
        """
        train, test, _ = self.holdouts[0]
        codes = self.training.codes
        return self.training.is_new and not np.isin(codes[test], codes[train]).any()

    @cached_property
    def calibrated_losses(self) -> Floats:
        return unit_losses(self.folds, self.scale)

    @cached_property
    def gain(self) -> float:
        """The share of a constant's held-out loss that the calibrated runs save."""
        constant = unit_losses(self.folds, 0).sum()
        return 1 - self.calibrated_losses.sum() / constant if constant else 0.0

    @cached_property
    def tested(self) -> Indices:
        return self.training.rows[np.concatenate([h.test for h in self.holdouts])]

    @cached_property
    def held_out(self) -> Outputs:
        """Each run has its best scale, or their differences would pass for sites'."""
        scores = [fold.calibrated(best_scale([fold])[0]).scores for fold in self.folds]
        return self.training.outputs(self.tested, np.vstack(scores))

    def held_out_table(self) -> Floats | None:
        """Return the inputs of those rows, if they are a table of modest size."""
        inputs = self.training.sample.inputs
        if inputs.X.ndim > 2 or len(self.tested) * inputs.X.shape[1] > _MAX_CELLS:
            return None
        is_tall = inputs.X.shape[1] < len(self.tested)
        return as_scores(inputs.take(self.tested)) if is_tall else None

    def averaged(self) -> Outputs:
        """Return the mean of the runs: one function of X, for all rows."""
        return self.training.outputs(self.training.rows, np.mean(self.scores, axis=0))


def rehearse(
    training: Training, choice: Choice, holdouts: list[Holdout] | None = None
) -> Rehearsal:
    """Run every fold. Pooled training may stop where their held-out loss is least."""
    holdouts = holdouts or _holdouts(training, choice)
    stops_itself = _callbacks.any_stops(training.callbacks)
    may_stop = not choice.penalty_weight and (
        training.estimator.max_epochs == "auto" or stops_itself
    )
    nets, n_epochs, overfits = _train_in_step(training, choice, holdouts, may_stop)
    if may_stop and not stops_itself:
        choice = replace(choice, n_epochs=n_epochs)
    everything = training.batches(training.rows)
    scores = [net.outputs_of(everything).scores for net in nets]
    return Rehearsal(training, choice, holdouts, scores, overfits)


def is_better(losses: Floats, others: Floats) -> bool:
    """Tell if the units' losses are lower by more than a standard error.

    A rehearsal has fewer rows and environments than the final run, and so only a clear
    win is a reason to leave the usual settings.
    """
    gains = others - losses
    return bool(gains.sum() > np.sqrt(len(gains)) * gains.std(ddof=len(gains) > 1))


def _train_in_step(
    training: Training, choice: Choice, holdouts: list[Holdout], may_stop: bool
) -> tuple[list[EnvironmentNet], int, bool]:
    """Return the nets, the last epoch that is as good as any, and if they overfit.

    Nets that may stop come with the weights of that epoch.
    """
    rows, weights = training.rows, training.scoring_weights(choice)
    runs = [training.rehearsal(choice, rows[h.train], rows[h.test]) for h in holdouts]
    tests = [training.batches(rows[each.test]) for each in holdouts]
    nets, scored_epochs = [net for net, _ in runs], _epochs_to_score(choice)
    seen: list[Floats] = []
    chosen, last_fall, states = 0, 0, []
    with progress(
        zip(*(net.epochs(loaders) for net, loaders in runs), strict=True),
        description=f"{type(training.estimator).__name__}, rehearsal",
        verbose=training.estimator.verbose,
        total=choice.n_epochs,
    ) as epochs:
        for epoch, *_ in epochs:
            if epoch not in scored_epochs:
                continue
            losses = _tempered_losses(nets, tests, holdouts, weights)
            best = min(seen, key=np.sum, default=None)
            seen.append(losses)
            if best is None or losses.sum() < (1 - _SLIGHT_FALL) * best.sum():
                last_fall = epoch
            if best is None or not is_better(best, losses):
                chosen = epoch
                if may_stop:
                    states = [copy.deepcopy(net.module_.state_dict()) for net in nets]
            last_epoch = _auto.last_epoch_to_try(last_fall, training.n_batches)
            if may_stop and epoch >= last_epoch:
                break
    for net in nets:
        net.check_converged()
    for net, state in zip(nets, states, strict=False):
        net.module_.load_state_dict(state)
    return nets, chosen, seen[-1].sum() > (1 + _CLEAR_RISE) * min(map(np.sum, seen))


def _tempered_losses(
    nets: list[EnvironmentNet],
    tests: list[Batches],
    holdouts: list[Holdout],
    weights: Floats,
) -> Floats:
    """Return the units' losses at the best of a few scales.

    Calibration will mend growing confidence, so that is no reason to stop.
    """
    parts = []
    for net, test, (_, rows, units) in zip(nets, tests, holdouts, strict=True):
        outputs = net.outputs_of(test)
        learned = outputs.scores - net.base
        scaled = (outputs.with_scores(net.base + scale * learned) for scale in _SCALES)
        parts.append([np.bincount(units, weights[rows] * s.losses) for s in scaled])
    return min(np.hstack(parts), key=np.sum)


def _holdouts(training: Training, choice: Choice) -> list[Holdout]:
    codes, classes = training.codes, training.classes[training.rows]
    n_folds, holdouts = training.estimator.cv, None
    is_penalized = training.is_penalized(choice)
    enough = _MIN_ENVIRONMENTS_FOR_PENALTY if is_penalized else _MIN_ENVIRONMENTS
    if codes.max() + 1 >= enough and not training.classes_define_environments:
        holdouts = by_environment(codes, classes, n_folds)
    return holdouts or by_runs(codes, classes, n_folds)


def _epochs_to_score(choice: Choice) -> set[int]:
    """Two for each doubling of the time; with a penalty, only the last one counts."""
    n_scored = 1 if choice.penalty_weight else int(2 * math.log2(choice.n_epochs)) + 1
    return {round(choice.n_epochs / 2 ** (k / 2)) for k in range(n_scored)}
