"""One row's survival function."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._core.aliases import Floats, Indices


@dataclass(frozen=True, repr=False, eq=False)
class SurvivalCurve:
    """A step function with the ``x``, ``y`` and ``domain`` of scikit-survival's.

    Rows can share all but their ratios, so ``y`` is worked out when it is wanted.
    """

    x: Floats
    _hazard: Floats
    _stages: Indices
    _ratios: Floats

    @property
    def y(self) -> Floats:
        steps = np.diff(self._hazard, prepend=0) * self._ratios[self._stages]
        return np.exp(-steps.cumsum())

    @property
    def domain(self) -> tuple[float, float]:
        return 0.0, float(self.x[-1])

    def __call__(self, times: Any) -> Any:
        check_within(times, self.x[-1], "The times")
        return np.append(1, self.y)[np.searchsorted(self.x, times, side="right")]

    def __repr__(self) -> str:
        return f"SurvivalCurve(from 1 to {self.y[-1]:.3g} at time {self.x[-1]:g})"


def check_within(times: Any, last: float, name: str) -> None:
    if not (np.min(times) >= 0 and np.max(times) <= last):
        raise ValueError(
            f"{name} must lie between 0 and {last:g}, where the training rows' "
            f"follow-up ends, in the units of y. Got {np.max(times):g}."
        )
