"""The skorch net that trains a module on an objective. It lives for one fit."""

import math
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from skorch import NeuralNet
from skorch.callbacks import Checkpoint, EarlyStopping
from skorch.callbacks.scoring import ScoringBase
from torch import Tensor

from .._core.progress import progress
from ._batches import Batch, Batches, Layout
from ._inputs import chunks
from ._losses import probabilities
from ._objective import Objective, Step
from ._random import PrivateRandomness

# Redirecting random draws slows every operation, so it ends for a module that has
# made none in this many steps, unless a callback could change the module.
_STEPS_WATCHED_FOR_DRAWS = 10
# A risk this many times that of the untrained network is on its way to infinity.
_DIVERGED = 1e3


class _EarlyStop(Exception):
    pass


class EnvironmentNet(NeuralNet):
    """Warm up on the pooled risk, then minimise ``objective``."""

    def __init__(
        self,
        *args: Any,
        objective: Objective,
        warmup_epochs: int,
        decay_lr: bool,
        randomness: PrivateRandomness,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        self.objective = objective
        self.warmup_epochs = warmup_epochs
        self.decay_lr = decay_lr
        self.randomness = randomness

    def get_default_callbacks(self) -> list[Any]:
        return []

    def run(self, train: Batches, valid: Batches | None, description: str) -> None:
        """Train. Unlike skorch's ``fit``, this lets Ctrl-C through."""
        self.inputs_ = train.inputs
        self.state_ = _State(draws_before=self.randomness.n_draws)
        datasets = {"dataset_train": train, "dataset_valid": valid}
        self.notify("on_train_begin", X=None, y=None)
        epochs = range(self.max_epochs)
        with progress(epochs, description=description, verbose=self.verbose) as bar:
            for epoch in bar:
                if epoch == self.warmup_epochs and self.objective.weight:
                    self._end_warmup()
                self.notify("on_epoch_begin", **datasets)
                self._train_epoch(train)
                if valid is not None:
                    self._validate(valid)
                try:
                    self.notify("on_epoch_end", **datasets)
                except _EarlyStop:
                    break
        self.notify("on_train_end", X=None, y=None)
        self._check_converged()

    def notify(self, method_name: str, **kwargs: Any) -> None:
        getattr(self, method_name)(self, **kwargs)
        warming_up = self.objective.weight and not self.state_.penalized
        for _, callback in self.callbacks_:
            # Warm-up weights are those of pooled training: never the ones to keep.
            if warming_up and method_name == "on_epoch_end" and _keeps_best(callback):
                continue
            try:
                with self.randomness:
                    getattr(callback, method_name)(self, **kwargs)
            except KeyboardInterrupt:
                # skorch's signal to stop early is the same exception as Ctrl-C.
                if isinstance(callback, EarlyStopping) and (
                    callback.misses_ == callback.patience
                ):
                    raise _EarlyStop from None
                raise

    def infer(self, x: Tensor, **fit_params: Any) -> Tensor:
        state = self.state_
        redirect = (
            state.n_steps < _STEPS_WATCHED_FOR_DRAWS
            or self.randomness.n_draws > state.draws_before
            or self.callbacks_
        )
        with self.randomness if redirect else nullcontext():
            output = self.module_(x)
        return output if output.ndim == 2 else output.reshape(len(x), -1)

    def train_step_single(self, batch: Batch, **fit_params: Any) -> dict[str, Any]:
        X, y = batch
        if not self.module_.training:
            self.module_.train()
        # A full batch is used again, and a module may work in place.
        output = self.infer(X.clone() if self.state_.reuses_batch else X)
        result = self._evaluate(output, y, batch.layout, training=True)
        result["loss"].backward()
        return result

    def _evaluate(
        self, output: Tensor, y: Tensor, layout: Layout, *, training: bool
    ) -> dict[str, Any]:
        losses = self.criterion_(output, y)
        step = Step(output, y, self.criterion_, losses, layout.pooling @ losses, layout)
        with torch.set_grad_enabled(training and self.state_.penalized):
            penalty = self.objective.penalty(step)
        loss = step.risk
        if self.state_.penalized:
            loss = self.objective.loss(step, penalty, training=training)
        return {
            "loss": loss,
            "y_pred": output,
            "risk": step.risk.item(),
            "penalty": penalty.item(),
            "risk_sums": layout.sums(layout.weights * losses.detach()),
        }

    def _train_epoch(self, batches: Batches) -> None:
        self.state_.reuses_batch = batches.n_batches == 1
        summary = _Summary()
        for batch in batches:
            if self.decay_lr:
                self._set_lr(batches.n_batches)
            self.notify("on_batch_begin", batch=batch, training=True)
            result = self.train_step(batch)
            if self.state_.n_steps == 0:
                self.state_.first_risk = result["risk"]
            self.state_.n_steps += 1
            self._end_batch("train", batch, result, summary)
        self.history.record(
            "penalty_weight", self.objective.weight * self.state_.penalized
        )
        self._record("train", summary)

    def _validate(self, valid: Batches) -> None:
        # One batch, since the penalty is no sum over rows; only inputs come in chunks.
        batch = Batch((torch.from_numpy(valid.rows), valid.targets_of(valid.rows)))
        batch.layout = valid.layout(valid.rows)
        self.notify("on_batch_begin", batch=batch, training=False)
        output = torch.cat(list(self.forward_iter(valid, device=self.device)))
        result = self._evaluate(output, batch[1], batch.layout, training=False)
        summary = _Summary()
        self._end_batch("valid", batch, result, summary)
        self._record("valid", summary)

    def _end_batch(
        self, prefix: str, batch: Batch, result: dict[str, Any], summary: "_Summary"
    ) -> None:
        loss = result["loss"].item()
        if not math.isfinite(loss):
            raise self._divergence()
        summary.add(loss, result, batch.layout)
        self.history.record_batch(f"{prefix}_loss", loss)
        self.history.record_batch(f"{prefix}_batch_size", len(batch[1]))
        self.notify(
            "on_batch_end",
            batch=batch,
            training=prefix == "train",
            loss=result["loss"],
            y_pred=result["y_pred"],
        )

    def _record(self, prefix: str, summary: "_Summary") -> None:
        record = summary.means()
        best = self.state_.best_losses
        record["loss_best"] = record["loss"] < best.get(prefix, math.inf)
        if record["loss_best"]:
            best[prefix] = record["loss"]
        for name, value in record.items():
            self.history.record(f"{prefix}_{name}", value)

    def _set_lr(self, n_batches: int) -> None:
        """Hold the rate for the first half of training, then lower it to zero."""
        left = 1 - self.state_.n_steps / (self.max_epochs * n_batches)
        for group in self.optimizer_.param_groups:
            group["lr"] = group.setdefault("initial_lr", group["lr"]) * min(1, 2 * left)

    def _end_warmup(self) -> None:
        self.state_.penalized = True
        self.state_.best_losses.clear()
        for _, callback in self.callbacks_:
            if isinstance(callback, ScoringBase):
                callback.initialize()
        # The optimiser's moments describe gradients of another size altogether.
        if self.warmup_epochs:
            self.optimizer_.state.clear()
        for group in self.optimizer_.param_groups:
            if "weight_decay" in group and not group.get("decoupled_weight_decay"):
                group["weight_decay"] *= self.objective.risk_scale

    def _check_converged(self) -> None:
        first = max(self.state_.first_risk, 1.0)
        finite = all(part.isfinite().all() for part in self.module_.parameters())
        if not finite or self.history[-1]["train_risk"] > _DIVERGED * first:
            raise self._divergence()

    def _divergence(self) -> ValueError:
        return ValueError(
            f"Training diverged by epoch {len(self.history)}: the loss is huge, "
            f"infinite or NaN. Lower lr (now {self.lr}), keep standardize=True, or "
            "add skorch's GradientNormClipping to callbacks."
        )

    def forward_iter(self, X: Any, training: bool = False, device: Any = "cpu") -> Any:
        """Yield outputs for rows of the training data, or for a new array."""
        self.module_.train(training)
        if isinstance(X, Batches):
            parts = (X.inputs.take(X.rows[part]) for part in chunks(X.inputs.X, len(X)))
        else:
            X = np.asarray(X)
            parts = (self.inputs_.scaling.apply(X[part]) for part in chunks(X))
        for part in parts:
            with torch.no_grad():
                output = self.infer(part.to(self.device))
            yield output.to(device)


class ClassifierNet(ClassifierMixin, EnvironmentNet):
    """Predicts class codes, for callbacks that score."""

    classes_: NDArray[np.intp]

    def predict_proba(self, X: Any) -> NDArray[np.float32]:
        return probabilities(torch.cat(list(self.forward_iter(X)))).detach().numpy()

    def predict(self, X: Any) -> NDArray[np.intp]:
        return self.predict_proba(X).argmax(axis=1)


class RegressorNet(RegressorMixin, EnvironmentNet):
    """Predicts standardised targets, for callbacks that score."""

    def predict(self, X: Any) -> NDArray[np.float32]:
        return torch.cat(list(self.forward_iter(X))).detach().numpy()


def wants_validation(callback: Any) -> bool:
    """Tell whether a callback, named or not, reads held-out rows."""
    if isinstance(callback, tuple | list):
        callback = callback[1]
    if callback in (EarlyStopping, Checkpoint):
        return True
    if isinstance(callback, ScoringBase):
        return not callback.on_train
    return str(getattr(callback, "monitor", "")).startswith("valid")


def _keeps_best(callback: Any) -> bool:
    if isinstance(callback, Checkpoint):
        return callback.monitor is not None
    return isinstance(callback, EarlyStopping)


class _State:
    """What changes in training; setting attributes of a skorch net is slow."""

    def __init__(self, draws_before: int) -> None:
        self.draws_before = draws_before
        self.n_steps = 0
        self.first_risk = 0.0
        self.penalized = False
        self.reuses_batch = False
        self.best_losses: dict[str, float] = {}


class _Summary:
    """Means over the batches of an epoch."""

    def __init__(self) -> None:
        self.scalars: list[tuple[float, float, float]] = []
        self.risk_sums: Any = 0.0
        self.counts: Any = 0.0

    def add(self, loss: float, result: dict[str, Any], layout: Layout) -> None:
        self.scalars.append((loss, result["risk"], result["penalty"]))
        self.risk_sums = result["risk_sums"] + self.risk_sums
        self.counts = layout.counts + self.counts

    def means(self) -> dict[str, Any]:
        loss, risk, penalty = np.mean(self.scalars, axis=0).tolist()
        risks = (self.risk_sums / self.counts).tolist()
        return {"loss": loss, "risk": risk, "penalty": penalty, "risks": risks}
