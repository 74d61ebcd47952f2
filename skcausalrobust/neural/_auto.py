"""What "auto" means for each setting of the neural estimators."""

import math
from typing import Any

from torch import nn

from ._modules import MLP

_STEPS = 500


def or_auto(value: Any, auto: Any) -> Any:
    return auto if isinstance(value, str) and value == "auto" else value


def hidden_layer_sizes(input_shape: tuple[int, ...]) -> tuple[int, int]:
    # Spare units memorise rows, which hides a shortcut from the penalty.
    width = min(max(math.prod(input_shape), 32), 64)
    return width, width


def batch_size(cost: int, input_shape: tuple[int, ...]) -> int:
    """As many rows as some 10 ms of one core allow, at ``cost`` products a row."""
    cheap = min(10**8 // max(cost, 1), 2**21 // math.prod(input_shape))
    return max(cheap, 128)


def penalty_rows(cost: int, input_shape: tuple[int, ...]) -> int:
    """In fewer rows, chance hides the difference between environments."""
    return min(batch_size(cost, input_shape), 1024)


def max_epochs(n_batches: int) -> int:
    return max(math.ceil(_STEPS / n_batches), 5)


def patience(n_batches: int) -> int:
    return max(math.ceil(_STEPS / 10 / n_batches), 3)


def last_epoch_to_try(best_epoch: int, n_batches: int) -> float:
    """Leave time to get past the plateau before a network finds an interaction."""
    return max(2.5 * best_epoch, _STEPS / 5 / n_batches)


def learning_rate(module: nn.Module) -> float:
    """Adam moves each weight by about the rate, so this fixes a step's length."""
    n_weights = sum(part.numel() for part in module.parameters() if part.requires_grad)
    if not n_weights:
        raise ValueError("The module has no parameter to train. Unfreeze a layer.")
    return 0.3 / math.sqrt(n_weights)


def adam_betas(module: nn.Module, penalized: bool) -> tuple[float, float]:
    """Keep a short memory: gradients shrink by orders of magnitude with the penalty.

    A linear model must travel along a narrow valley of the penalty, and stalls unless
    its memory is shorter still.
    """
    n_layers = sum(bool(list(part.parameters(False))) for part in module.modules())
    return 0.9, 0.9 if penalized and n_layers == 1 else 0.99


def weight_decay(module: nn.Module, n_rows: int) -> float:
    # What an MLP needs on few rows would drive a deeper network to zero.
    return min(1e-3 + 20 / n_rows, 0.05) if isinstance(module, MLP) else 1e-3
