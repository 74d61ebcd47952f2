"""What the Display classes share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import pandas as pd

from ..._core.aliases import Values
from ..._core.docstrings import fill_docstring
from ..._core.plotting import COLOURS, GREY, axes, axis_title, literal, tidy
from ..._core.wording import Scale, place

display_docs = fill_docstring(
    attributes="""
    Attributes
    ----------
    ax_ : matplotlib Axes
        What was drawn on.
    figure_ : matplotlib Figure
        The figure that holds ``ax_``.
    """
)


class ScoresDisplay(ABC):
    """A picture of the frame that ``_compute`` returns."""

    _compute: Callable[..., pd.DataFrame]

    @abstractmethod
    def __init__(self, scores: pd.DataFrame, /) -> None: ...

    @abstractmethod
    def plot(self, ax: Any = None) -> Self: ...

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        groups: Any = None,
        *,
        ax: Any = None,
        **options: Any,
    ) -> Self:
        """Run the function that this class is named after, and draw the result.

        Parameters
        ----------
        estimator, X, y, groups
            As in that function: :func:`adaptation_curve`, :func:`diversity_curve` or
            :func:`transfer_matrix`.
        ax : matplotlib Axes, default=None
            Where to draw; by default in a new figure.
        **options
            Further arguments of the function.

        Returns
        -------
        display : object
            An instance of this class, with ``ax_`` and ``figure_``.
        """
        return cls(cls._compute(estimator, X, y, groups, **options)).plot(ax)


class CurveDisplay(ScoresDisplay):
    """A thin line for each held-out environment, and a thick one for their mean."""

    def __init__(self, curve: pd.DataFrame) -> None:
        self.curve = curve

    def plot(self, ax: Any = None) -> Self:
        """Draw the curve.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default in a new figure.

        Returns
        -------
        display : object
            This display.
        """
        curve = self.curve.dropna(how="all", axis=1)
        scale = Scale(curve.attrs.get("scoring", "score"), curve)
        ax = axes(ax, (7, 4.4))
        self._draw(ax, scale.sign * curve)
        ax.set_ylabel(axis_title(scale))
        tidy(ax, grid="y")
        self.ax_, self.figure_ = ax, ax.figure
        return self

    @abstractmethod
    def _draw(self, ax: Any, shown: pd.DataFrame) -> None:
        """Draw the lines, the x axis and the legend."""


def draw_environments(
    ax: Any, x: Values, shown: pd.DataFrame, crowded_alpha: float
) -> None:
    """Name and colour each column's line, or grey them all if colours run out."""
    for position, (name, scores) in enumerate(shown.items()):
        style = {"color": GREY, "alpha": crowded_alpha, "label": "held-out environment"}
        if shown.shape[1] <= len(COLOURS):
            style = {"color": COLOURS[position], "label": literal(place(name), 18)}
        ax.plot(x, scores, ".-", linewidth=1, markersize=4, **style)
