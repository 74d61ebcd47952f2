"""What a training objective provides, and the rule that penalised ones share."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from .._core.aliases import Floats
from ._base_rates import BaseRates
from ._evidence import ALPHA, Slopes
from ._outputs import Outputs

# The share of the steps after the warm-up over which a penalty weight rises.
_RISE = 1 / 3
# Offsets follow about this many of an environment's latest rows.
_ROWS_FOR_OFFSETS = 500


class Loss(NamedTuple):
    """A step's loss, with its gradients in the scores."""

    value: float
    penalty: float
    gradient: Floats
    compared_gradient: Floats | None = None  # for the rows of the penalty


class Objective(ABC):
    """The loss to minimise after the warm-up. An instance serves one run.

    It compares environments after giving each its own offset, so that a base rate
    is not taken for a shortcut.
    """

    #: What ``penalty_weight="auto"`` takes, if it takes a penalty.
    usual_weight = 1e4
    #: Whether the aim is to serve every environment alike, however small it is.
    weighs_environments_alike = False

    # What the optimiser must know of the present loss.
    risk_scale = 1.0
    lr_scale = 1.0
    extra_decay = 0.0

    def __init__(self, final_weight: float, n_batches: int, zeros: Outputs) -> None:
        """Get to know the training rows, from outputs that are all 0."""
        self.final_weight = final_weight
        self.n_batches = n_batches
        self.weight = 0.0
        self.pvalue = math.nan
        self.memory = zeros.layout.counts.clip(1, _ROWS_FOR_OFFSETS)
        self.floors = np.zeros_like(self.memory)
        shape = len(self.memory), zeros.scores.shape[1]
        self.offsets = self.centres = np.zeros(shape)
        # Unless the noise has a level of its own, a site's mean decides its risk.
        self.base_rates = None if zeros.family.has_dispersion else BaseRates(zeros)

    def start(self, outputs: Outputs, *, test: bool) -> None:
        """Take over from the warm-up, given its outputs for all training rows."""
        self.offsets, self.centres = outputs.best_offsets()
        if test:
            self.pvalue = Slopes(outputs).pvalue
        if self.pvalue > ALPHA:
            # The output means the same everywhere, so risks differ by noise alone.
            self.floors = self.risks(outputs)

    def follow(self, shifted: Outputs) -> None:
        """Move the offsets along with the network."""
        rates = np.minimum(shifted.layout.counts / self.memory, 1)[:, None]
        step, centres = shifted.newton_step()
        self.centres = self.centres + rates * (centres - self.offsets - self.centres)
        self.offsets = self.offsets - rates * step

    def advance(self, progress: float) -> None:
        """Prepare a step; ``progress`` runs from 0 to 1 after the warm-up."""
        self.weight = self.final_weight

    @abstractmethod
    def risks(self, outputs: Outputs) -> Floats:
        """Return the environments' risks as they are compared, less their floors."""

    @abstractmethod
    def loss(self, outputs: Outputs, compared: Outputs, *, training: bool) -> Loss:
        """Evaluate a batch. The penalty takes ``compared``, which may be the same."""


class PenalizedRisk(Objective):
    """Risk plus a weighted penalty whose true value cannot be negative."""

    _recent_penalty: float | None = None

    @abstractmethod
    def penalty(self, outputs: Outputs, shifted: Outputs) -> tuple[float, Floats]:
        """Return how far a batch is from what is asked for, and the gradient."""

    def risks(self, outputs: Outputs) -> Floats:
        risks = outputs.layout.means(outputs.shifted(self.offsets).losses)
        return risks * self.risk_factors() - self.floors

    def risk_factors(self) -> Floats:
        rates = self.base_rates
        return np.ones_like(self.floors) if rates is None else rates.risk_factors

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

    def loss(self, outputs: Outputs, compared: Outputs, *, training: bool) -> Loss:
        shifted = compared.shifted(self.offsets)
        penalty, gradient = self.penalty(compared, shifted)
        if training and self.final_weight:
            self.follow(shifted)
        if not self.weight:
            return Loss(outputs.risk, penalty, outputs.risk_gradient())

        # An unbiased estimate below zero says that what is left is sampling noise,
        # and pushing it further would only fit that noise. Clipping each mini-batch
        # would bring the bias back, so a running mean over about an epoch decides.
        level = penalty
        if training:
            if self._recent_penalty is not None:
                level += (self._recent_penalty - level) * (1 - 1 / self.n_batches)
            self._recent_penalty = level
        risk, risk_gradient = outputs.risk, self._levelled(outputs).risk_gradient()
        scale = self.risk_scale
        if level <= 0:
            return Loss(scale * risk, penalty, scale * risk_gradient)
        value = scale * (risk + self.weight * penalty)
        penalty_gradient = scale * self.weight * gradient
        return Loss(value, penalty, scale * risk_gradient, penalty_gradient)

    def _levelled(self, outputs: Outputs) -> Outputs:
        if self.base_rates is None:
            return outputs
        # A shortcut that is an effect of y also tells of the base rate, which offsets
        # make needless. They are bounded, since classes may go with environments.
        offsets = self.offsets - outputs.layout.shares @ self.offsets
        return outputs.shifted(np.minimum(np.maximum(offsets, -1), 1))
