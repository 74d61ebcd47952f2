"""A network's outputs beside their targets, and the offsets that they need."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._core.aliases import Floats
from .._core.families import Family
from ._layout import Layout

_MAX_STEPS, _TOLERANCE = 40, 1e-4


@dataclass(frozen=True)
class Outputs:
    """What a network gives for some rows, with their targets and environments."""

    scores: Floats
    response: Floats
    family: Family
    layout: Layout

    @cached_property
    def mean(self) -> Floats:
        return self.family.mean(self.scores)

    @cached_property
    def losses(self) -> Floats:
        return self.family.loss(self.response, self.scores)

    @cached_property
    def gradient(self) -> Floats:
        return self.family.gradient(self.response, self.mean)

    def with_scores(self, scores: Floats) -> "Outputs":
        return Outputs(scores, self.response, self.family, self.layout)

    def mixed(self, other: "Outputs", share: float) -> "Outputs":
        """Give the other's scores this share."""
        return self.with_scores(self.scores + share * (other.scores - self.scores))

    def shifted(self, offsets: Floats) -> "Outputs":
        """Add each environment's offset."""
        return self.with_scores(self.scores + self.layout.of_rows(offsets))

    @cached_property
    def risk(self) -> float:
        """The mean loss of all rows, pooled."""
        return float(self.layout.pooling @ self.losses)

    def risk_gradient(self) -> Floats:
        return self.layout.pooling[:, None] * self.gradient

    def newton_step(self) -> tuple[Floats, Floats]:
        """Return what to take from each environment's offset, and its scores' centre.

        Scaling about that centre leaves the best offset as it is, to first order.
        """
        totals, curvature = self.layout.totals, self.family.curvature(self.mean)
        information = totals(curvature)
        centres = totals(curvature * self.scores) / np.maximum(information, 1e-12)
        return self.family.offset_step(totals(self.gradient), information), centres

    def best_offsets(self) -> tuple[Floats, Floats]:
        """Return each environment's offset, and the centre of its scores without it."""
        offsets = np.zeros((len(self.layout.counts), self.scores.shape[1]))
        for _ in range(_MAX_STEPS):
            step, centres = self.shifted(offsets).newton_step()
            centres -= offsets
            offsets -= step
            if np.abs(step).max() < _TOLERANCE:
                break
        return offsets, centres

    def best_risks(self) -> Floats:
        return self.layout.means(self.shifted(self.best_offsets()[0]).losses)

    def level(self, scale: float, row_weights: Floats) -> Floats:
        """Return the offset that gives the scaled scores the mean of the response."""
        start = self.family.constant(self.response, row_weights)
        start -= scale * np.average(self.scores, 0, row_weights)
        layout = self.layout.pooled(row_weights)
        pooled = replace(self, scores=scale * self.scores + start, layout=layout)
        return (start + pooled.best_offsets()[0])[0]
