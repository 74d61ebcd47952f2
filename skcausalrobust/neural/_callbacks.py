"""skorch's callbacks: their copies for one fit, and what they need from it."""

import copy
from typing import Any

from skorch import NeuralNet
from skorch.callbacks import (
    Callback,
    Checkpoint,
    EarlyStopping,
    EpochScoring,
    GradientNormClipping,
    LoadInitState,
    LRScheduler,
    ParamMapper,
    PassthroughScoring,
    TrainEndCheckpoint,
)
from skorch.callbacks.scoring import ScoringBase
from torch.optim.lr_scheduler import ReduceLROnPlateau

Named = list[tuple[str, Callback]]
SCORINGS = (ScoringBase, PassthroughScoring)


class _NoDefaults(NeuralNet):
    def get_default_callbacks(self) -> list[Any]:
        return []


def prepare(callbacks: list[Any], params: dict[str, Any], classifier: bool) -> Named:
    """Return initialised copies, named and given ``callbacks__`` values by skorch."""
    params = {name: _copy(value) for name, value in params.items()}
    net = _NoDefaults(None, None, callbacks=list(map(_copy, callbacks)), **params)
    named = net.initialize_callbacks().callbacks_
    monitors = [monitor for _, each in named for monitor in _monitors(each)]
    read = any(callable(m) or m in ("valid_acc", "valid_acc_best") for m in monitors)
    recorded = any(getattr(each, "name_", None) == "valid_acc" for _, each in named)
    if classifier and read and not recorded:  # skorch's classifier always records it
        accuracy = EpochScoring("accuracy", name="valid_acc", lower_is_better=False)
        named.insert(0, ("valid_acc", accuracy.initialize()))
    return named


def _copy(item: Any) -> Any:
    # Shallow: a fit's state stays in the copy, and a writer, trial or list is shared.
    if isinstance(item, tuple | list) and len(item) == 2:
        if isinstance(item[1], Callback):
            return item[0], _copy(item[1])
    elif isinstance(item, Callback):
        item = copy.copy(item)
        if isinstance(item, LoadInitState):
            item.checkpoint = _copy(item.checkpoint).initialize()
    return item


def _monitors(callback: Callback) -> list[Any]:
    # Pruners of other libraries keep theirs under names such as "_monitor".
    return [
        value
        for name, value in vars(callback).items()
        if name.strip("_") == "monitor" and value is not None
    ]


def steering(callbacks: Named) -> Named:
    """Return fresh copies of those that change the training, and report nothing."""
    kinds = LRScheduler, GradientNormClipping, ParamMapper
    steer = [(name, each) for name, each in callbacks if isinstance(each, kinds)]
    monitors = [monitor for _, each in steer for monitor in _monitors(each)]
    if any(monitor not in ("train_loss", "valid_loss") for monitor in monitors):
        scores = [pair for pair in callbacks if isinstance(pair[1], SCORINGS)]
        steer = scores + steer
    return [(name, copy.copy(each).initialize()) for name, each in steer]


def any_stops(callbacks: Named) -> bool:
    """Tell whether a callback chooses the epoch that the fit ends with."""
    return any(
        isinstance(each, EarlyStopping) or getattr(each, "load_best", False)
        for _, each in callbacks
    )


def any_checkpoints(callbacks: Named) -> bool:
    kinds = Checkpoint, TrainEndCheckpoint, LoadInitState
    return any(isinstance(each, kinds) for _, each in callbacks)


def any_wants_validation(callbacks: Named) -> bool:
    return any(_wants_validation(each) for _, each in callbacks)


def _wants_validation(callback: Callback) -> bool:
    """Tell whether a callback may read held-out rows."""
    if isinstance(callback, SCORINGS):
        return not callback.on_train
    return any(callable(m) or str(m).startswith("valid") for m in _monitors(callback))


def keeps_best(callback: Callback) -> bool:
    """Tell whether a callback compares each epoch with the best so far."""
    if isinstance(callback, LRScheduler):
        return callback.policy_ is ReduceLROnPlateau
    return isinstance(callback, Checkpoint | EarlyStopping) and bool(callback.monitor)
