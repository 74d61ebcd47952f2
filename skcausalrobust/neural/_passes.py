"""A forward pass, with the means to send a gradient in its outputs back."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from .._core.aliases import Floats
from ._modules import MLP

#: The outputs, and a function that adds to the parameters' gradients.
Pass = tuple[Tensor, Callable[[Tensor], None]]


class DensePasses:
    """The chain rule for a plain `MLP`: autograd can take a third of a step's time."""

    def __init__(self, module: MLP) -> None:
        layers = [each for each in module.modules() if isinstance(each, nn.Linear)]
        self._layers = [(layer.weight, layer.bias) for layer in layers]

    @staticmethod
    def supports(module: nn.Module) -> bool:
        dropouts = (isinstance(each, nn.Dropout) for each in module.modules())
        return type(module) is MLP and not any(dropouts)

    def __call__(self, X: Tensor) -> Pass:
        values = [X.flatten(1)]
        for weight, bias in self._layers:
            if len(values) > 1:
                values[-1].relu_()
            values.append(functional.linear(values[-1], weight.data, bias.data))
        return values.pop(), partial(self._backward, values)

    def _backward(self, inputs: list[Tensor], gradient: Tensor) -> None:
        last_first = zip(self._layers[::-1], inputs[::-1], strict=True)
        for (weight, bias), values in last_first:
            for part, found in (weight, gradient.T @ values), (bias, gradient.sum(0)):
                part.grad = found if part.grad is None else part.grad + found
            if values is not inputs[0]:
                gradient = torch.ops.aten.threshold_backward.default(
                    gradient @ weight.data, values, 0
                )


def as_scores(output: Tensor) -> Floats:
    return output.numpy(force=True).astype(np.float64)


def backpropagate(forward_pass: Pass, gradient: Floats) -> None:
    output, backward = forward_pass
    backward(torch.from_numpy(gradient.astype(np.float32)).to(output.device))
