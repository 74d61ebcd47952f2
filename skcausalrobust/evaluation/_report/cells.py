"""Tables of words and rounded numbers, for both text and HTML."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..._core.wording import Scale, label


@dataclass(frozen=True)
class Cell:
    text: str
    aside: str = ""  # an interval, set back from the figure that it belongs to


@dataclass(frozen=True)
class Table:
    """The first cell of each row is its name."""

    title: str
    header: list[str]
    rows: list[list[Cell]]
    footnote: str = ""
    is_prose: bool = False


def by_columns(
    title: str, names: Any, columns: dict[str, list[Cell]], footnote: str = ""
) -> Table:
    rows = [
        [Cell(label(n)), *cells]
        for n, *cells in zip(names, *columns.values(), strict=False)
    ]
    return Table(title, ["", *columns], rows, footnote)


def estimate(scale: Scale, value: float, low: float, high: float) -> Cell:
    return Cell(scale(value), f"({scale.interval(low, high)})" if low < high else "")


def estimates(scale: Scale, frame: pd.DataFrame, column: str) -> list[Cell]:
    rows = frame[[column, f"{column}_low", f"{column}_high"]].to_numpy(float)
    return [estimate(scale, *row) for row in rows]


def percent(value: float) -> str:
    return "n/a" if np.isnan(value) else f"{value:.0%}"
