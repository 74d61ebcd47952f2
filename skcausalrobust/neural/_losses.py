"""The loss of each row, and its derivative when the output is scaled."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn
from torch.nn import functional


class RowLoss(nn.Module, ABC):
    """A loss without reduction, on outputs of shape (n_rows, width)."""

    @abstractmethod
    def forward(self, output: Tensor, y: Tensor) -> Tensor: ...

    @abstractmethod
    def scale_derivative(self, output: Tensor, y: Tensor) -> Tensor:
        """Return d loss(w * output, y) / dw at w = 1, for each row."""


class CrossEntropy(RowLoss):
    """For class codes, and a logit for each class or a single one for two."""

    def forward(self, output: Tensor, y: Tensor) -> Tensor:
        if output.shape[1] == 1:
            return functional.binary_cross_entropy_with_logits(
                output.squeeze(1), y.to(output.dtype), reduction="none"
            )
        return functional.cross_entropy(output, y, reduction="none")

    def scale_derivative(self, output: Tensor, y: Tensor) -> Tensor:
        if output.shape[1] == 1:
            logit = output.squeeze(1)
            return (logit.sigmoid() - y) * logit
        expected = (output.softmax(dim=1) * output).sum(dim=1)
        return expected - output.gather(1, y.unsqueeze(1)).squeeze(1)


class SquaredError(RowLoss):
    """Averaged over the targets."""

    def forward(self, output: Tensor, y: Tensor) -> Tensor:
        return (output - y).square().mean(dim=1)

    def scale_derivative(self, output: Tensor, y: Tensor) -> Tensor:
        return 2 * ((output - y) * output).mean(dim=1)


def probabilities(logits: Tensor) -> Tensor:
    """Return a column for each class, from logits as `CrossEntropy` takes them."""
    if logits.shape[1] == 1:
        logits = torch.cat([torch.zeros_like(logits), logits], dim=1)
    return logits.softmax(dim=1)
