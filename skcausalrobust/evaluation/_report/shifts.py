"""The result of describing what differs between environments, and in new rows."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..._core.wording import label, listing
from .._shifts.describe import DIFFERS, Shift
from .cells import Cell, Table
from .html import fragment
from .text import bullets, paragraphs, section

_MAX_SHOWN = 20
_PLAIN = {"label": "outcome", "y given X": "outcome, given the features"}


@dataclass(frozen=True, repr=False, eq=False)
class ShiftReport:
    """What differs, as :func:`describe_shifts` returns it.

    Print it, show it in a notebook, or read its frames.

    Attributes
    ----------
    shifts : DataFrame
        For "label", "features" and "y given X": a ``p_value`` of no difference between
        environments, an ``effect_size``, a ``finding`` and its ``detail``.
    feature_shifts : DataFrame
        For each feature, most shifted first: the ``aspect`` that differs most, the
        share of its variance that lies between environments (``effect_size``), and a
        ``p_value`` corrected for the number of features.
    shortcuts : list
        The columns that :func:`find_shortcuts` names when it is given no estimator.
    effects : DataFrame
        Their effects in each environment, as in :class:`ShortcutReport`.
    new_shifts : DataFrame or None
        For each feature of ``X_new``, whether it ``differs`` by more than the training
        environments do, in which ``aspect``, a ``p_value`` corrected for the number of
        checks, and the figures in words (``detail``). With an ``estimator``, they are
        ranked by ``impact``: the root mean square by which its predictions or
        probabilities move when that column is made like the training one. That is NaN
        for a column that the model cannot take. None without ``X_new``.
    new_table : Series or None
        The test of all columns of ``X_new`` together: its ``finding``, ``p_value`` and
        ``detail``, and a classifier's AUC as the ``effect_size``.
    verdict : str
        The finding on the new rows in plain words; empty without them.

    Examples
    --------
    >>> from skcausalrobust import describe_shifts
    >>> from skcausalrobust.datasets import make_hospitals
    >>> X, y, hospital = make_hospitals(agreement=[0.95, 0.9, 0.8, 0.7], random_state=0)
    >>> describe_shifts(X, y, hospital).shortcuts
    ['ward_a']
    """

    shifts: pd.DataFrame
    feature_shifts: pd.DataFrame
    shortcuts: list[Any]
    effects: pd.DataFrame
    new_shifts: pd.DataFrame | None
    new_table: pd.Series | None
    verdict: str

    def __repr__(self) -> str:
        verdict = bullets(self.verdict.splitlines())
        return paragraphs(verdict, *map(section, self._tables()))

    def _repr_html_(self) -> str:
        return fragment("What differs", self.verdict, *self._tables())

    def _tables(self) -> list[Table]:
        shifts = self.shifts.rename(_PLAIN)
        if self.new_shifts is None:
            return [_prose("Between environments", shifts, "finding")]
        title = "Between the training environments"
        tables = [_prose(title, shifts, "finding")] if len(shifts) else []
        if len(found := self.new_shifts.query("differs")):
            rest = "new_shifts lists them all." if len(found) > _MAX_SHOWN else ""
            shown = found.head(_MAX_SHOWN)
            if "impact" in shown:
                write = "; it moves predictions by {:.3g}".format
                moves = shown["impact"].map(write, "ignore").astype(object).fillna("")
                shown = shown.assign(detail=shown["detail"] + moves)
            tables.insert(0, _prose("In the new rows", shown, "aspect", rest))
        return tables


def _prose(title: str, frame: pd.DataFrame, finding: str, footnote: str = "") -> Table:
    rows = [
        [Cell(label(name, 30)), Cell(row[finding]), Cell(row["detail"])]
        for name, row in frame.iterrows()
    ]
    return Table(title, [], rows, footnote, is_prose=True)


def write_verdict(
    table: pd.DataFrame,
    whole: Shift,
    spread: float | None,
    n_rows: int,
    n_sites: int,
    n_left: int,
) -> str:
    """``spread`` is that of a model's predictions, and ``n_left`` counts columns."""
    names = table.index[table["differs"]]
    rows = f"the {n_rows:,} new rows" if n_rows > 1 else "the new row"
    scope = f"by more than the {n_sites} training environments do among themselves"
    scope = scope if n_sites > 1 else "markedly from the one training environment"
    lines = [f"In {rows}, no column is found to differ {scope}."]
    if len(names):
        verb = "differs" if len(names) == 1 else "differ"
        lines = [
            f"In {rows}, {len(names):,} of {len(table):,} columns {verb} {scope}: "
            f"{listing(names)}."
        ]
    if whole.finding == DIFFERS:
        lines.append(f"Taken as a whole, the rows differ: {whole.detail}.")
    is_odd = len(names) > 0 or whole.finding == DIFFERS
    if spread is not None:
        moves = table["impact"].dropna()
        if len(unread := table.index.difference(moves.index, sort=False)):
            lines.append(f"The model cannot take the new rows' {listing(unread)}.")
        # The ranks of n rows are off by chance, by about 1 / sqrt(n) of the spread.
        if len(moves) and moves.iloc[0] > 3 * spread / n_rows**0.5:
            is_odd |= moves.iloc[0] > spread
            lines.append(
                f"The shift in {label(moves.index[0])} moves the model's predictions "
                f"most: by {moves.iloc[0]:.3g}, where their spread in training is "
                f"{spread:.3g}."
            )
    lines.append(
        "Check how they were measured and coded before you trust a model there."
        if is_odd
        else "Only labels can show whether the outcome follows the features there too."
    )
    if n_rows < 30:
        lines.append("So few rows show gross differences only.")
    if n_left:
        lines.append(f"{n_left:,} further columns were not checked.")
    return "\n".join(lines)
