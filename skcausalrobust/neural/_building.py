"""From the ``module`` parameter to a network, and what it costs to run."""

import copy
import inspect
import math
from typing import Any

import torch
from torch import Tensor, nn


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


def try_out(module: nn.Module, sample: Tensor) -> tuple[Any, int]:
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
    with torch.no_grad():
        output = module.eval()(sample)
    for hook in hooks:
        hook.remove()
    return output, sum(reuses) + sum(part.numel() for part in module.parameters())


def check_output(output: Any, n_rows: int, widths: set[int]) -> None:
    """Raise unless ``output`` has a row for each sample and an allowed width."""
    shapes = [(n_rows, width) for width in sorted(widths)]
    if 1 in widths:
        shapes.append((n_rows,))
    found = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
    if found not in shapes:
        raise ValueError(
            f"For {n_rows} rows the module must return a tensor of shape "
            f"{' or '.join(map(str, shapes))}, but it returned {found}. Give its last "
            "layer that many outputs, or give its class an n_outputs argument."
        )


def check_gives_logits(module: nn.Module, output: Tensor) -> None:
    """Raise if the network ends in probabilities, as skorch's classifiers often do."""
    while isinstance(module, nn.Sequential):
        module = module[-1]
    sums_to_one = (
        output.ndim == 2
        and output.shape[1] > 1
        and bool((output >= 0).all() and ((output.sum(dim=1) - 1).abs() < 1e-5).all())
    )
    if sums_to_one or isinstance(module, nn.Sigmoid):
        raise ValueError(
            "The module returns probabilities, but the loss and the penalty need "
            "logits. Remove its final softmax or sigmoid."
        )
