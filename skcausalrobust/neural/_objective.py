"""What a training objective provides, and the rule that penalised ones share."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

from torch import Tensor

from ._batches import Layout
from ._losses import RowLoss

# The share of the steps after the warm-up over which a penalty weight rises.
_RISE = 1 / 3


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

    # What the optimiser must know of the present loss.
    risk_scale = 1.0
    lr_scale = 1.0
    extra_decay = 0.0

    def __init__(self, final_weight: float, n_batches: int) -> None:
        self.final_weight = final_weight
        self.n_batches = n_batches
        self.weight = 0.0

    def advance(self, progress: float) -> None:
        """Prepare a step; ``progress`` runs from 0 to 1 after the warm-up."""
        self.weight = self.final_weight

    @abstractmethod
    def penalty(self, step: Step) -> Tensor:
        """Return how far the batch is from what the objective asks for."""

    @abstractmethod
    def loss(self, step: Step, penalty: Tensor, *, training: bool) -> Tensor: ...


class PenalizedRisk(Objective):
    """Risk plus a weighted penalty whose true value cannot be negative."""

    _recent_penalty: float | None = None

    def advance(self, progress: float) -> None:
        # At its full weight the penalty drowns the risk, and the quickest way to lower
        # it is to predict noise, or nothing. A rising weight and shorter steps keep
        # what the warm-up has learned.
        rising = self.final_weight ** min(progress / _RISE, 1.0)
        self.weight = min(rising, self.final_weight)
        self.risk_scale = 1 / max(self.weight, 1.0)
        self.lr_scale = self.risk_scale**0.25
        # The other way out is to memorise rows and keep the shortcut.
        self.extra_decay = 1e-3 * min(math.sqrt(self.weight), 100.0)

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
        return self.risk_scale * step.risk + self.risk_scale * self.weight * penalty
