"""From the ``module`` parameter to a network, and what it costs to run."""

import copy
import inspect
import math
from typing import Any

import torch
from torch import Tensor, nn

from ._inference import forward

_RESHAPES = {"Squeeze", "Unsqueeze", "View", "UnsafeView", "Select", "Slice"}
_NEVER_NEGATIVE = {"Sigmoid", "Softmax", "Relu", "Softplus", "Exp"}


def build_module(
    module: Any, sizes: dict[str, Any], params: dict[str, Any]
) -> nn.Module:
    """Return a new network. A class gets those of ``sizes`` that it names."""
    if isinstance(module, nn.Module):
        if not params:
            return copy.deepcopy(module)
        module = type(module)
    named = inspect.signature(module).parameters
    arguments = {name: size for name, size in sizes.items() if name in named}
    try:
        network = module(**arguments | copy.deepcopy(params))
    except TypeError as error:
        raise TypeError(
            f"Could not build the module: {error}. Set its arguments as "
            f"module__name=value. These are filled in from the data: {list(sizes)}."
        ) from error
    if not isinstance(network, nn.Module):
        raise TypeError(f"module must build a torch.nn.Module, but gave {network!r}.")
    return network


def dry_run(module: nn.Module, sample: Tensor) -> tuple[Any, int]:
    """Return the output for a few rows, and roughly the multiplications in one.

    This is also the first call that lazy layers need to find their sizes.
    """
    reuses: list[int] = []

    def count_reuses(layer: Any, inputs: Any, output: Tensor) -> None:
        reuses.append(layer.weight.numel() * math.prod(output.shape[2:]))

    hooks = [
        layer.register_forward_hook(count_reuses)
        for layer in module.modules()
        if isinstance(layer, nn.Conv1d | nn.Conv2d | nn.Conv3d)
    ]
    try:
        with torch.enable_grad():  # The graph tells what the last operation was.
            output = forward(module.eval(), sample)
    except (RuntimeError, IndexError) as error:
        raise ValueError(
            f"The module fails on a float32 batch of shape {tuple(sample.shape)}: "
            f"{error}. Match its first layer to X. If it takes integer codes, set "
            "standardize=False and call X.long() in its forward."
        ) from error
    for hook in hooks:
        hook.remove()
    return output, sum(reuses) + sum(part.numel() for part in module.parameters())


def check_output(output: Any, n_rows: int, widths: set[int]) -> None:
    """Raise unless ``output`` has a row for each sample and an allowed width."""
    shapes: list[tuple[int, ...]] = [(n_rows, width) for width in sorted(widths)]
    if 1 in widths:
        shapes.append((n_rows,))
    found = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
    if found not in shapes:
        raise ValueError(
            f"For {n_rows} rows the module must return a tensor of shape "
            f"{' or '.join(map(str, shapes))}, but it returned {found}. Give its last "
            "layer that many outputs, or give its class an n_outputs argument."
        )


def check_gives_logits(output: Tensor) -> None:
    """Raise if the network ends in probabilities, as skorch's classifiers often do."""
    sums_to_one = (
        output.ndim == 2
        and output.shape[1] > 1
        and bool((output >= 0).all() and ((output.sum(dim=1) - 1).abs() < 1e-5).all())
    )
    if sums_to_one or _last_operation(output) == "Sigmoid":
        raise ValueError(
            "The module returns probabilities, but the loss and the penalty need "
            "logits. Remove its final softmax or sigmoid."
        )


def check_can_be_negative(output: Tensor) -> None:
    """Raise if the network could never predict a target below its mean."""
    if (operation := _last_operation(output)) in _NEVER_NEGATIVE:
        raise ValueError(
            f"The module ends in {operation.lower()}, but it is trained on "
            "standardised targets, which are negative below their mean. End it in a "
            "linear layer."
        )


def _last_operation(output: Tensor) -> str:
    node = output.grad_fn
    while node is not None:
        name = node.name().partition("Backward")[0]
        if name not in _RESHAPES:
            return name
        node = node.next_functions[0][0]
    return ""
