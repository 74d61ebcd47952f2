"""From an estimator's settings to runs of training, on any of its rows."""

import copy
import inspect
import math
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np
import torch
from sklearn.base import is_classifier
from skorch.callbacks import EarlyStopping, LRScheduler
from torch import nn

from .._core.aliases import Floats, Indices
from .._core.seeds import draw_seeds
from . import _auto, _callbacks
from ._auto import or_auto
from ._batches import Batches, Sample
from ._building import build_module, dry_run
from ._folds import hold_out
from ._linear import ridge_path
from ._modules import MLP
from ._net import EnvironmentNet, Loaders
from ._objective import PenalizedRisk
from ._outputs import Outputs
from ._random import PrivateRandomness


@dataclass(frozen=True)
class Choice:
    """The settings that rehearsals may choose."""

    penalty_weight: float
    weight_decay: float
    n_epochs: int  # of the schedule of max_epochs, those that are run
    line_share: float = 0.0
    ridge_index: int = 0  # the line's, in RIDGES


class Training:
    """Every run starts from the same weights, so a rehearsal is like the final one."""

    def __init__(self, estimator: Any, sample: Sample, n_outputs: int) -> None:
        self.estimator, self.sample, self._n_outputs = estimator, sample, n_outputs
        self.is_new = not isinstance(estimator.module, nn.Module)
        self._seed, split_seed = draw_seeds(estimator.random_state, 2)
        callbacks = list(estimator.callbacks or [])
        if estimator.early_stopping:
            # The patience is set below: it depends on batches, and they on callbacks.
            callbacks.append(EarlyStopping(patience=None, load_best=True))
        params = estimator._params_for("callbacks__")
        self.callbacks = _callbacks.prepare(callbacks, params, is_classifier(estimator))
        # The rows of non-zero weight, with their environments and weights.
        self.rows = np.flatnonzero(sample.weights)
        self.codes, self.weights = sample.codes[self.rows], sample.weights[self.rows]
        self._optimizer = estimator.optimizer or torch.optim.Adam
        module, output, self._cost = self._build(PrivateRandomness(self._seed))
        self.family = estimator._family_for(output)
        self.classes = self.family.strata(sample.targets)
        self._final_rows: tuple[Indices, Indices | None] = self.rows, None
        if _callbacks.any_wants_validation(self.callbacks):
            self._final_rows = self._hold_out(np.random.default_rng(split_seed))

        self._width = output[0].numel()
        n_rows, shape = len(self._final_rows[0]), estimator.input_shape_
        size = n_rows if estimator.batch_size == "full" else estimator.batch_size
        size = or_auto(size, _auto.batch_size(self._cost, shape))
        self.batch_size = min(n_rows, size)
        self.n_batches = math.ceil(n_rows / self.batch_size)
        auto_epochs = _auto.max_epochs(self.n_batches)
        self.max_epochs = or_auto(estimator.max_epochs, auto_epochs)
        self.lr = or_auto(estimator.lr, _auto.learning_rate(module))
        auto_decay = _auto.weight_decay(module, n_rows)
        self.weight_decay = or_auto(estimator.weight_decay, auto_decay)
        self.may_choose_decay = (
            estimator.weight_decay == "auto"
            and isinstance(module, MLP)
            and self._takes_decay()
            and not estimator._params_for("optimizer__weight_decay")
        )
        has_auto_sizes = isinstance(estimator.hidden_layer_sizes, str)
        is_default = estimator.module is None and has_auto_sizes
        # A checkpoint would lack whatever is added to the module.
        self._is_saved = _callbacks.any_checkpoints(self.callbacks)
        self.may_add_line = is_default and len(shape) == 1 and not self._is_saved
        for _, each in self.callbacks:
            if isinstance(each, EarlyStopping) and each.patience is None:
                each.patience = _auto.patience(self.n_batches)

    @cached_property
    def classes_define_environments(self) -> bool:
        """Tell if fewer than two environments have several classes."""
        width = self.classes.max() + 1
        pairs = np.unique(width * self.codes + self.classes[self.rows])
        n_classes = np.bincount(pairs // width)
        return width > 1 and (n_classes > 1).sum() < min(2, len(n_classes))

    def pooled_choice(self, weight_decay: float) -> Choice:
        return Choice(0.0, weight_decay, self.max_epochs)

    def is_penalized(self, choice: Choice) -> bool:
        has_penalty = issubclass(self.estimator._objective, PenalizedRisk)
        return has_penalty and choice.penalty_weight > 0

    def add_line(self, net: EnvironmentNet, choice: Choice) -> None:
        """Make the module's output the mixture that the rehearsals chose."""
        weights = self.scoring_weights(choice)
        path = ridge_path(self.family, self.sample, self.rows, weights)
        line = next(islice(path, choice.ridge_index, None))
        weight, bias = line.coefficients.T, line.intercepts - net.base
        limits = self.sample.inputs.limits(self.rows)
        with net.randomness.active():
            net.module_._mix_with_line(weight, bias, choice.line_share, limits)

    def scoring_weights(self, choice: Choice) -> Floats:
        """Return what each of the rows counts for when a run is judged."""
        objective = self.estimator._objective
        if choice.penalty_weight and objective.weighs_environments_alike:
            return self.weights / np.bincount(self.codes, self.weights)[self.codes]
        return self.weights

    def level_weights(self, choice: Choice) -> Floats:
        """Return what each counts for in the mean that the predictions are to have."""
        # If the class defines the groups, the pooled level fails those of a rare class.
        if self.classes_define_environments:
            return self.scoring_weights(choice)
        return self.weights

    def outputs(self, rows: Indices, scores: Floats) -> Outputs:
        response = self.family.response(self.sample.targets[rows])
        return Outputs(scores, response, self.family, self.batches(rows).layout(rows))

    def final_run(self, choice: Choice) -> tuple[EnvironmentNet, Loaders]:
        return self._run(choice, *self._final_rows, self.callbacks, records=True)

    def rehearsal(
        self, choice: Choice, rows: Indices, held_out: Indices
    ) -> tuple[EnvironmentNet, Loaders]:
        """Return a run that only the callbacks that steer training take part in."""
        callbacks = _callbacks.steering(self.callbacks)
        valid = held_out if _callbacks.any_wants_validation(callbacks) else None
        return self._run(choice, rows, valid, callbacks, records=bool(callbacks))

    def batches(self, rows: Indices) -> Batches:
        """Return the rows as one batch, to evaluate a net on."""
        rng = np.random.default_rng(self._seed)
        return Batches(self.sample, rows, batch_size=len(rows), balanced=False, rng=rng)

    def _run(
        self,
        choice: Choice,
        rows: Indices,
        held_out: Indices | None,
        callbacks: _callbacks.Named,
        records: bool,
    ) -> tuple[EnvironmentNet, Loaders]:
        estimator, weight = self.estimator, choice.penalty_weight
        randomness = PrivateRandomness(self._seed)
        module = self._build(randomness)[0]
        is_penalized = self.is_penalized(choice)

        rng = np.random.default_rng(self._seed)
        batches = partial(Batches, self.sample, rows, rng=rng)
        # Fewer rows come in as many batches, so that an epoch has as many steps.
        size = max(math.ceil(len(rows) / self.n_batches), min(self.batch_size, 2))
        train, compared = batches(batch_size=size, balanced=weight > 0), None
        penalty_rows = _auto.penalty_rows(self._cost, estimator.input_shape_)
        n_compared = min(penalty_rows, len(rows))
        if is_penalized and size < n_compared:
            compared = batches(batch_size=n_compared, balanced=True)
        valid = None if held_out is None else self.batches(held_out)

        zeros = self.outputs(rows, np.zeros((len(rows), self._width)))
        n_batches = (compared or train).n_batches
        scheduled = any(isinstance(each, LRScheduler) for _, each in callbacks)
        net = estimator._net_class(
            module,
            family=self.family,
            base=self._base(zeros),
            objective=estimator._objective(weight, n_batches, zeros),
            tests_slopes=not self.classes_define_environments,
            randomness=randomness,
            records=records,
            is_new=self.is_new,
            max_epochs=self.max_epochs,
            warmup_fraction=estimator.warmup_fraction,
            lr=self.lr,
            decay_lr=estimator.lr_schedule == "decay" and not scheduled,
            raise_decay=estimator.weight_decay == "auto",
            callbacks=callbacks,
            device=self.sample.inputs.device,
            verbose=estimator.verbose,
            # skorch's ProgressBar counts an epoch's batches from these two.
            batch_size=math.ceil(len(rows) / train.n_batches),
            iterator_valid__batch_size=len(self.sample.codes),
            **self._optimizer_settings(module, choice, is_penalized),
        )
        return net.initialize(), Loaders(train, valid, compared)

    def _base(self, zeros: Outputs) -> Floats:
        """Start a new network at the best constant, so an early stop is no worse."""
        if self._is_saved or not self.is_new:
            return np.zeros(self._width)
        # One more row with every class keeps a class that is held out possible.
        everything = self.family.mean(zeros.scores[:1])
        weights = np.append(zeros.layout.pooling, 1 / len(zeros.scores))
        return self.family.constant(np.vstack([zeros.response, everything]), weights)[0]

    def _hold_out(self, rng: np.random.Generator) -> tuple[Indices, Indices]:
        strata, windows = self.sample.codes, len(self.estimator.input_shape_) == 2
        if windows:  # a run must not be of one class
            strata = strata * (self.classes.max() + 1) + self.classes
        fraction = self.estimator.validation_fraction
        return hold_out(self.rows, strata, fraction, rng, windows=windows)

    def _build(self, randomness: PrivateRandomness) -> tuple[nn.Module, Any, int]:
        estimator, shape = self.estimator, self.estimator.input_shape_
        hidden = or_auto(estimator.hidden_layer_sizes, _auto.hidden_layer_sizes(shape))
        widths = np.atleast_1d(hidden).tolist()
        if not all(isinstance(width, int) and width > 0 for width in widths):
            raise ValueError(
                f"hidden_layer_sizes must hold positive integers, not {widths}."
            )
        sizes = {
            "input_shape": shape,
            "n_features": math.prod(shape),
            "n_channels": shape[0] if len(shape) > 1 else 1,
            "n_outputs": self._n_outputs,
            "hidden_layer_sizes": tuple(widths),
        }
        params = {
            name.removeprefix("module__"): value
            for name, value in estimator._params_for("module__").items()
        }
        rows = self.sample.inputs.take(self.rows[:3])
        with randomness.active():
            kind = MLP if estimator.module is None else estimator.module
            module = build_module(kind, sizes, params).to(rows.device, torch.float32)
            output, cost = dry_run(module, rows)
        estimator._check_output(output, len(rows))
        return module, output, cost

    def _takes_decay(self) -> bool:
        return "weight_decay" in inspect.signature(self._optimizer).parameters

    def _optimizer_settings(
        self, module: nn.Module, choice: Choice, is_penalized: bool
    ) -> dict[str, Any]:
        estimator, device = self.estimator, self.sample.inputs.device
        settings: dict[str, Any] = {"optimizer": self._optimizer}
        if estimator.optimizer is None:
            settings["optimizer__betas"] = _auto.adam_betas(module, is_penalized)
            settings["optimizer__fused"] = device.type in ("cpu", "cuda")
        if self._takes_decay() or estimator.weight_decay not in ("auto", 0):
            settings["optimizer__weight_decay"] = choice.weight_decay
        return settings | copy.deepcopy(estimator._params_for("optimizer__"))
