"""What a training objective provides, and the rule that penalised ones share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from torch import Tensor

from ._batches import Layout
from ._losses import RowLoss


@dataclass(frozen=True)
class Step:
    """One batch after the forward pass."""

    output: Tensor
    y: Tensor
    criterion: RowLoss
    losses: Tensor  # of each row
    risk: Tensor  # over all rows, pooled
    layout: Layout


class Objective(ABC):
    """The loss to minimise after the warm-up. An instance serves one fit."""

    def __init__(self, weight: float, n_batches: int) -> None:
        self.weight = weight
        self.n_batches = n_batches

    @property
    def risk_scale(self) -> float:
        """The factor by which `loss` shrinks the risk, and so weight decay too."""
        return 1.0

    @abstractmethod
    def penalty(self, step: Step) -> Tensor:
        """Return how far the batch is from what the objective asks for."""

    @abstractmethod
    def loss(self, step: Step, penalty: Tensor, *, training: bool) -> Tensor: ...


class PenalizedRisk(Objective):
    """Risk plus a weighted penalty whose true value cannot be negative."""

    _recent_penalty: float | None = None

    @property
    def risk_scale(self) -> float:
        return 1 / max(self.weight, 1.0)

    def loss(self, step: Step, penalty: Tensor, *, training: bool) -> Tensor:
        # An unbiased estimate below zero says that what is left is sampling noise,
        # and pushing it further would only fit that noise. Clipping each mini-batch
        # would bring the bias back, so a running mean over about an epoch decides.
        level = penalty.item()
        if training:
            if self._recent_penalty is not None:
                level += (self._recent_penalty - level) * (1 - 1 / self.n_batches)
            self._recent_penalty = level
        if level <= 0:
            return self.risk_scale * step.risk
        return self.risk_scale * (step.risk + self.weight * penalty)
