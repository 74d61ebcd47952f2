"""The result of an audit for shortcuts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..._core.wording import Scale, label, place
from ..._invariance.shortcuts.audit import CLEAR, LIKELY, POSSIBLE
from .cells import Cell, Table
from .html import fragment, picture
from .plot_shortcuts import ShortcutDisplay
from .text import bullets, paragraphs, section

_ANSWERS = {CLEAR: "yes", LIKELY: "likely", POSSIBLE: "possibly"}
_HEADER = ["", "shortcut", "looks like", "its", "runs from", "to", "harm", "price"]


@dataclass(frozen=True, repr=False, eq=False)
class ShortcutReport:
    """The suspects among a model's columns, as :func:`find_shortcuts` returns them.

    Print it, show it in a notebook or plot it. It holds no rows of data.

    Attributes
    ----------
    shortcuts : list of str
        The columns that carry a shortcut, in their values or in which are missing.
    table : DataFrame
        A row for each shortcut, and for up to five suspects that were cleared. Columns
        that carry one shortcut share a row, and ``columns`` lists them. ``varies`` is
        "slope", "noise" or "level", and ``p_value`` is its test, corrected for the
        number of columns. ``role`` is "effect of y", "cause of varying strength" or
        "unclear". ``harm`` is the squared error that one standard deviation of its
        variation adds to a linear model. ``price`` is what dropping it adds to the
        given model in environments like these, with the other shortcuts gone; NaN if
        the model refused the trial. ``verdict`` is "shortcut" for a clear case, "likely
        shortcut", "possible shortcut", or the reason why it is none.
    effects : DataFrame
        By suspect and environment. ``effect``, with ``low`` and ``high``, is the change
        in y, or in its log odds, for one standard deviation of the suspect, with the
        other columns' prediction held fixed. ``level``, with its interval, is the
        suspect's mean at an average y, in standard deviations.
    verdict : str
        The findings in plain words, one to a line.
    loss : float
        The model's cross-validated squared error with all columns, to set prices
        against; for classes it is that of the probabilities. NaN with no suspects.
    effect_unit : {"y", "log odds", "log time"}
        What the effects are measured in.
    confidence_level : float
        The level of the intervals.
    is_ordered : bool
        Whether the environments are periods. A trend in level is then no shortcut.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> from skcausalrobust import find_shortcuts
    >>> from skcausalrobust.datasets import make_shifted_child
    >>> X, y, site = make_shifted_child(child_noise=[0.2, 2], random_state=0)
    >>> report = find_shortcuts(LinearRegression(), X, y, groups=site)
    >>> effects = report.effects.loc["child", "effect"]
    >>> bool(effects[0] > 3 * effects[1])
    True
    """

    shortcuts: list[Any]
    table: pd.DataFrame
    effects: pd.DataFrame
    verdict: str
    loss: float
    effect_unit: str
    confidence_level: float
    is_ordered: bool

    def plot(self, ax: Any = None, *, kind: str | None = None) -> ShortcutDisplay:
        """Draw each suspect's effect in every environment.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default in a new figure.
        kind : {"effect", "level"}, default=None
            What to draw. By default the level if that is what varies in the first
            suspect, and else the effect.

        Returns
        -------
        display : ShortcutDisplay
            With ``ax_`` and ``figure_``.
        """
        return self._display().plot(ax, kind=kind)

    def _display(self) -> ShortcutDisplay:
        return ShortcutDisplay(
            self.table,
            self.effects,
            self.effect_unit,
            self.confidence_level,
            self.is_ordered,
        )

    def __repr__(self) -> str:
        suspects = section(self._suspects()) if len(self.table) else []
        return paragraphs(bullets(self.verdict.splitlines()), suspects)

    def _repr_html_(self) -> str:
        if self.table.empty:
            return fragment("Shortcuts", self.verdict)
        display = self._display()
        size = display.figure_size()
        drawn = picture(display.plot, size, "Each suspect in each environment")
        return fragment("Shortcuts", self.verdict, drawn, self._suspects())

    def _suspects(self) -> Table:
        rows = []
        for name, row in self.table.iterrows():
            part = "level" if row["varies"] == "level" else "effect"
            ends = _extremes(self.effects.xs(name)[part].dropna())
            shares = row[["harm", "price"]].astype(float) / (self.loss or np.nan)
            costs = [Cell(f"{x:+z.0%}" if np.isfinite(x) else "n/a") for x in shares]
            answer = _ANSWERS.get(row["verdict"], "no")
            words = map(Cell, [label(name), answer, row["role"], part])
            rows.append([*words, *ends, *costs])
        footnote = (
            "The harm is the squared error that its variation adds in a typical "
            "environment, and the price is what dropping it adds."
        )
        return Table("Suspects", _HEADER, rows, footnote)


def _extremes(values: pd.Series) -> list[Cell]:
    """Return the least and the greatest value, each with its environment."""
    if values.empty:
        return [Cell("n/a")] * 2
    write = Scale("", values)
    return [
        Cell(write(values.iloc[end]), f"({label(place(values.index[end]), 20)})")
        for end in (values.argmin(), values.argmax())
    ]
