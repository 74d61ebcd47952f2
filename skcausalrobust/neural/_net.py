"""The skorch net that trains a module on an objective. It lives for one fit."""

import math
import time
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import torch
from sklearn.base import ClassifierMixin, RegressorMixin
from skorch import NeuralNet
from skorch.callbacks import EarlyStopping, LRScheduler
from skorch.dataset import Dataset
from skorch.history import History
from torch import Tensor, nn

from .._core.aliases import Floats, Indices, Values
from .._core.families import Family
from .._core.progress import progress
from ._batches import Batch, Batches, RowsOnDemand
from ._callbacks import SCORINGS, keeps_best
from ._inference import forward
from ._inputs import chunks
from ._layout import Layout
from ._objective import Loss, Objective
from ._outputs import Outputs
from ._passes import DensePasses, Pass, as_scores, backpropagate
from ._random import PrivateRandomness

# Redirecting random draws slows every operation, so it ends for a module that has
# made none in this many steps, unless a callback could change the module.
_STEPS_WATCHED_FOR_DRAWS = 10
# A risk this many times that of the untrained network is on its way to infinity.
_DIVERGED = 1e3


class _EarlyStop(Exception):
    pass


class Loaders(NamedTuple):
    """The penalty is taken on batches of ``compared``, or else of ``train``."""

    train: Batches
    valid: Batches | None
    compared: Batches | None


@dataclass
class _State:
    """What changes in training; setting attributes of a skorch net is slow."""

    script_device: torch.device | None
    compared: Iterator[Batch] | None = None
    dense: DensePasses | None = None
    n_steps: int = 0
    first_risk: float = 0.0
    last_risk: float = 0.0
    settled: bool = False
    best_losses: dict[str, float] = field(default_factory=dict)


class _Summary:
    """Means over the batches of an epoch."""

    def __init__(self) -> None:
        self.scalars: list[tuple[float, float, float]] = []
        self.risk_sums: Any = 0.0
        self.counts: Any = 0.0

    def add(self, loss: Loss, outputs: Outputs) -> None:
        layout = outputs.layout
        self.scalars.append((loss.value, outputs.risk, loss.penalty))
        self.risk_sums += layout.sums(layout.weigh(outputs.losses))
        self.counts += layout.counts

    def means(self) -> dict[str, Any]:
        columns = zip(*self.scalars, strict=True)
        loss, risk, penalty = (float(sum(each)) / len(each) for each in columns)
        risks = self.risk_sums / np.where(self.counts > 0, self.counts, np.nan)
        return {"loss": loss, "risk": risk, "penalty": penalty, "risks": risks.tolist()}


class Criterion(nn.Module):
    """The family's loss, for skorch's scorers. Training uses its closed form."""

    reduction = "mean"

    def __init__(self, family: Family) -> None:
        super().__init__()
        self.family = family

    def forward(self, output: Tensor, y: Tensor) -> Tensor:
        response = self.family.response(y.numpy(force=True))
        return torch.tensor(self.family.loss(response, as_scores(output)).mean())


class EnvironmentNet(NeuralNet):
    """Warm up on the pooled risk, then minimise ``objective``.

    Its outputs are the module's plus ``base``. It keeps losses only if it ``records``.
    """

    def __init__(
        self,
        module: nn.Module,
        *,
        family: Family,
        base: Floats,
        objective: Objective,
        tests_slopes: bool,
        warmup_fraction: float,
        decay_lr: bool,
        raise_decay: bool,
        randomness: PrivateRandomness,
        records: bool,
        is_new: bool,
        **kwargs: Any,
    ) -> None:
        super().__init__(module, Criterion(family), **kwargs)
        self.family = family
        self.base = base
        self.objective = objective
        self.tests_slopes = tests_slopes
        self.warmup_fraction = warmup_fraction
        self.decay_lr = decay_lr
        self.raise_decay = raise_decay
        self.randomness = randomness
        self.records = records
        self.is_new = is_new

    def initialize_callbacks(self) -> "EnvironmentNet":
        self.callbacks_ = self.callbacks  # they come named and initialised
        return self

    def run(self, loaders: Loaders, n_epochs: int, description: str) -> None:
        """Train. Unlike skorch's ``fit``, this lets Ctrl-C through."""
        epochs = islice(self.epochs(loaders), n_epochs)
        with progress(
            epochs, description=description, verbose=self.verbose, total=n_epochs
        ) as bar:
            for _ in bar:
                pass
        sample = loaders.train.sample
        self.notify("on_train_end", X=sample.inputs.X, y=sample.targets)
        self.check_converged()

    def epochs(self, loaders: Loaders) -> Iterator[int]:
        """Train, and yield the number of epochs done after each."""
        train, valid, compared = loaders
        sample, modules = train.sample, self.module_.modules()
        self.scaling_ = sample.inputs.scaling
        has_script = any(isinstance(each, torch.jit.ScriptModule) for each in modules)
        self.state_ = state = _State(script_device=self.device if has_script else None)
        state.compared = compared.cycle() if compared else None
        # A callback or the user may have frozen layers, or added hooks.
        if self.is_new and not self.callbacks_ and DensePasses.supports(self.module_):
            state.dense = DensePasses(self.module_)
        self.randomness.has_drawn = False
        held_out = valid and valid.dataset
        datasets = {"dataset_train": train.dataset, "dataset_valid": held_out}
        self.notify("on_train_begin", X=sample.inputs.X, y=sample.targets)
        for epoch in range(1, self.max_epochs + 1):
            at_full_weight = self.objective.weight == self.objective.final_weight
            if not state.settled and (at_full_weight or epoch == self.max_epochs):
                self._settle()
            start = time.perf_counter()
            self.notify("on_epoch_begin", **datasets)
            self._train_epoch(train)
            if valid is not None:
                self._validate(valid)
            self.history.record("dur", time.perf_counter() - start)
            try:
                self.notify("on_epoch_end", **datasets)
            except _EarlyStop:
                return
            yield epoch

    def notify(self, method_name: str, **kwargs: Any) -> None:
        getattr(self, method_name)(self, **kwargs)
        ends_epoch = method_name == "on_epoch_end"
        judges = ends_epoch or method_name == "on_batch_end"
        for _, callback in self.callbacks_:
            # Until the penalty has its full weight, the best epoch is a pooled one.
            if judges and not self.state_.settled and keeps_best(callback):
                if ends_epoch and (event := getattr(callback, "event_name", None)):
                    rate = self.optimizer_.param_groups[0]["lr"]
                    is_rate = isinstance(callback, LRScheduler)
                    self.history.record(event, rate if is_rate else False)
                continue
            try:
                with self.randomness.active():
                    getattr(callback, method_name)(self, **kwargs)
            except KeyboardInterrupt:
                # skorch's signal to stop early is the same exception as Ctrl-C.
                if isinstance(callback, EarlyStopping) and (
                    callback.misses_ == callback.patience
                ):
                    raise _EarlyStop from None
                raise

    def _forward(self, X: Tensor) -> Tensor:
        state = self.state_
        redirect = (
            state.n_steps < _STEPS_WATCHED_FOR_DRAWS
            or self.randomness.has_drawn
            or self.callbacks_
        )
        with self.randomness.active(state.script_device) if redirect else nullcontext():
            output = forward(self.module_, X)
        return output if output.ndim == 2 else output.reshape(len(X), -1)

    def _pass(self, batch: Batch) -> tuple[Pass, Outputs]:
        X, y = batch
        if dense := self.state_.dense:
            output, backward = dense(X)
        else:
            output = self._forward(X)
            backward = output.backward
        scores = as_scores(output) + self.base
        return (output, backward), self._outputs(scores, y, batch.layout)

    def infer(self, x: Tensor, **fit_params: Any) -> Tensor:
        output = self._forward(x.to(self.device))
        return output + output.new_tensor(self.base)

    def _outputs(self, scores: Floats, y: Tensor, layout: Layout) -> Outputs:
        if not np.isfinite(scores).all():
            raise self._divergence()
        return Outputs(scores, self.family.response(y.numpy()), self.family, layout)

    def train_step(self, batch: Batch, **fit_params: Any) -> tuple[Outputs, Loss]:
        """Take skorch's step, less the bookkeeping that a small network would feel."""
        results = []
        if not self.module_.training:
            self.module_.train()

        def closure() -> Tensor:
            for group in self.optimizer_.param_groups:
                for part in group["params"]:
                    part.grad = None
            results.append(self._backward(batch))
            if self.callbacks_:
                named = list(self.module_.named_parameters())
                self.notify(
                    "on_grad_computed",
                    named_parameters=named,
                    batch=batch,
                    training=True,
                )
            return torch.scalar_tensor(results[-1][1].value, dtype=torch.float64)

        self.optimizer_.step(closure)
        return results[0]

    def _backward(self, batch: Batch) -> tuple[Outputs, Loss]:
        objective, others = self.objective, self.state_.compared
        own_pass, outputs = self._pass(batch)
        compared_pass, compared = own_pass, outputs
        if objective.weight and others:
            compared_pass, compared = self._pass(next(others))
        if objective.weight or self.records:
            loss = objective.loss(outputs, compared, training=True)
        else:  # the penalty would serve only the history
            loss = Loss(outputs.risk, math.nan, outputs.risk_gradient())

        gradient = loss.gradient
        if loss.compared_gradient is not None:
            if compared is outputs:
                gradient = gradient + loss.compared_gradient
            else:
                backpropagate(compared_pass, loss.compared_gradient)
        backpropagate(own_pass, gradient)
        return outputs, loss

    def _train_epoch(self, batches: Batches) -> None:
        state, objective, summary = self.state_, self.objective, _Summary()
        n_steps = self.max_epochs * batches.n_batches
        warmup = int(self.warmup_fraction * n_steps)
        for batch in batches:
            if state.n_steps == warmup and objective.final_weight:
                test = warmup > 0 and self.tests_slopes
                objective.start(self.outputs_of(batches), test=test)
            if state.n_steps >= warmup:
                objective.advance((state.n_steps + 1 - warmup) / (n_steps - warmup))
            self.notify("on_batch_begin", batch=batch, training=True)
            outputs, loss = self._scaled_step(batch, left=1 - state.n_steps / n_steps)
            state.last_risk = outputs.risk
            if state.n_steps == 0:
                state.first_risk = state.last_risk
            state.n_steps += 1
            if self.records:
                self._end_batch("train", batch, outputs, loss, summary)
        if self.records:
            self.history.record("penalty_weight", objective.weight)
            self._record("train", summary)

    def _scaled_step(self, batch: Batch, left: float) -> tuple[Outputs, Loss]:
        """Adjust the optimiser for one step only, so schedulers see what they set."""
        objective, groups = self.objective, self.optimizer_.param_groups
        saved = [group.copy() for group in groups]
        lr_scale = objective.lr_scale * (min(1, 2 * left) if self.decay_lr else 1)
        for group in groups:
            group["lr"] = group["lr"] * lr_scale
            # Decay that joins the gradient is part of the risk, and shrinks with it.
            if "weight_decay" in group and not group.get("decoupled_weight_decay"):
                decay = group["weight_decay"] + self.raise_decay * objective.extra_decay
                group["weight_decay"] = decay * objective.risk_scale
        result = self.train_step(batch)
        for group, before in zip(groups, saved, strict=True):
            group.update(before)
        return result

    def _validate(self, valid: Batches) -> None:
        # One batch, since the penalty is no sum over rows; only inputs come in chunks.
        rows, inputs = valid.dataset, valid.sample.inputs
        X = inputs.take(valid.rows) if inputs.fits_memory else rows
        batch = Batch.of(X, rows.y, valid.layout(valid.rows))
        self.notify("on_batch_begin", batch=batch, training=False)
        outputs, summary = self.outputs_of(valid), _Summary()
        loss = self.objective.loss(outputs, outputs, training=False)
        self._end_batch("valid", batch, outputs, loss, summary)
        self._record("valid", summary)

    def _end_batch(
        self, prefix: str, batch: Batch, outputs: Outputs, loss: Loss, summary: _Summary
    ) -> None:
        summary.add(loss, outputs)
        self.history.record_batch(f"{prefix}_loss", float(loss.value))
        self.history.record_batch(f"{prefix}_batch_size", len(outputs.scores))
        if self.callbacks_:
            self.notify(
                "on_batch_end",
                batch=batch,
                training=prefix == "train",
                loss=torch.scalar_tensor(loss.value, dtype=torch.float64),
                y_pred=torch.from_numpy(outputs.scores).float(),
            )

    def _record(self, prefix: str, summary: _Summary) -> None:
        record = summary.means()
        # Loggers take every entry of an epoch for a number, so the list waits here.
        self.history.record_batch(f"{prefix}_risks", record.pop("risks"))
        record["batch_count"] = len(summary.scalars)
        best = self.state_.best_losses
        record["loss_best"] = record["loss"] < best.get(prefix, math.inf)
        if record["loss_best"]:
            best[prefix] = record["loss"]
        for name, value in record.items():
            self.history.record(f"{prefix}_{name}", value)

    def _settle(self) -> None:
        """Forget the best scores so far, which belong to another loss."""
        self.state_.settled = True
        self.state_.best_losses.clear()
        for _, callback in self.callbacks_:
            if isinstance(callback, SCORINGS):
                callback.initialize()

    def check_converged(self) -> None:
        first = max(self.state_.first_risk, 1.0)
        finite = all(part.isfinite().all() for part in self.module_.parameters())
        if not finite or self.state_.last_risk > _DIVERGED * first:
            raise self._divergence()

    def _divergence(self) -> ValueError:
        return ValueError(
            f"Training diverged by epoch {len(self.history)}: the loss is huge, "
            f"infinite or NaN. Lower lr (now {self.lr:g}), keep standardize=True, or "
            "add skorch's GradientNormClipping to callbacks."
        )

    def forward_iter(self, X: Any, training: bool = False, device: Any = "cpu") -> Any:
        """Yield outputs for a dataset, a standardised batch, or an array like X."""
        self.module_.train(training)
        if isinstance(X, RowsOnDemand):
            parts = X.inputs.take_in_chunks(X.rows)
        elif isinstance(X, Tensor):
            parts = (X[part] for part in chunks(X))
        else:
            X = np.asarray(X)
            parts = (self.scaling_.apply(X[part]) for part in chunks(X))
        for part in parts:
            with torch.no_grad():
                output = self.infer(part)
            yield output.to(device)

    def get_dataset(self, X: Any, y: Any = None) -> Dataset:
        """Standardise the rows that a scorer, such as ``loss_scoring``, iterates on."""
        if isinstance(X, RowsOnDemand):
            return X
        return Dataset(self.scaling_.apply(np.asarray(X)), y)

    def scores(self, X: Any) -> Floats:
        return as_scores(torch.cat(list(self.forward_iter(X))))

    def outputs_of(self, batches: Batches) -> Outputs:
        dataset, layout = batches.dataset, batches.layout(batches.rows)
        return self._outputs(self.scores(dataset), dataset.y, layout)

    def label_risks(self, environments: Values) -> History:
        """Return the history, with each environment's risk among an epoch's entries."""
        for epoch in self.history:
            for batch in epoch["batches"]:
                for key in {"train_risks", "valid_risks"} & set(batch):
                    epoch[key] = dict(zip(environments, batch.pop(key), strict=False))
        return self.history


class ClassifierNet(ClassifierMixin, EnvironmentNet):
    """Predicts class codes, for callbacks that score."""

    @property
    def classes_(self) -> Indices:
        return np.arange(max(len(self.base), 2))  # one logit stands for two classes

    def predict_proba(self, X: Any) -> Floats:
        return self.family.prediction(self.scores(X))

    def predict(self, X: Any) -> Indices:
        return self.predict_proba(X).argmax(axis=1)


class RegressorNet(RegressorMixin, EnvironmentNet):
    """Predicts standardised targets, for callbacks that score."""

    def predict(self, X: Any) -> Floats:
        return self.scores(X)
