"""Environments that are periods: the one rule that tells them, and their time axis."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from ..aliases import Floats
from ..columns import column_kind
from ..tables.spelling import UnreadableError
from ..wording import label
from .labels import Environments, encode_labels
from .times import as_years

#: In steps. Spellings of one period, such as 2024 and "2024-01-01", are closer.
SAME_TIME = 0.05
_NUMBERED = r"^(\D*)(\d+)(\D*)$"
_PRECISION = 6
_UNITS = {"hour": 1 / 8766, "day": 1 / 365.25, "week": 7 / 365.25, "month": 1 / 12}
_UNITS |= {"quarter": 1 / 4, "year": 1.0}


def are_periods(environments: Environments) -> bool:
    """Tell times, and the levels of an ordered categorical, from the names of sites."""
    labels = environments.labels
    try:
        if as_years(labels) is not None:
            return True
    except UnreadableError as error:
        if environments.scale is None:
            warnings.warn(
                f"groups {error}. Until then they count as sites, in no order of time.",
                stacklevel=2,
            )
    # The bins that pandas.cut makes of a measurement are ordered, but are no times.
    return environments.scale is not None and not isinstance(labels[0], pd.Interval)


@dataclass(frozen=True)
class Moment:
    """Stands for ``groups`` where the time is known, but has no label."""

    time: float


@dataclass(frozen=True)
class Calendar:
    """Measures labels in steps after the last training period.

    A step is the median gap between the training periods.
    """

    kind: str
    example: Any  # the last label
    categories: pd.Index | None
    last: float = 0.0
    step: float = 1.0

    @classmethod
    def of(cls, environments: Environments) -> Self:
        labels, scale = environments.labels, environments.scale
        categories = None if scale is None else scale.categories
        for kind in "times", "numbers", "numbered names", "categories":
            try:
                times = cls(kind, labels[0], categories)._place(environments)
            except UnreadableError as error:
                if scale is None:
                    raise ValueError(f"groups {error}.") from None
                continue
            # A categorical's own order holds, as for a fiscal year from 7 to 6.
            if times is not None and (scale is None or (np.diff(times) > 0).all()):
                gaps = np.diff(np.unique(times))
                step = float(np.median(gaps)) if len(gaps) else 1.0
                return cls(kind, labels[times.argmax()], categories, times.max(), step)
        raise ValueError(
            f"forward=True needs the order of the periods, and labels such as "
            f"{label(repr(labels[0]))} do not show it. Pass dates, numbers, or "
            "pandas.Categorical(labels, categories=in_order, ordered=True)."
        )

    @property
    def unit(self) -> str:
        """The word for a step, such as "month" or "5 years"."""
        for name, years in reversed(_UNITS.items()) if self.kind == "times" else ():
            count = round(self.step / years)
            if count and abs(self.step / years / count - 1) < 0.05:
                return name if count == 1 else f"{count} {name}s"
        return "period"

    def moment(self, steps: float) -> Moment:
        return Moment(self.last + steps * self.step)

    def steps(self, groups: Any, n_rows: int, default: float = 1.0) -> Floats:
        """Return each row's time. One label may stand for all the rows."""
        if groups is None:
            return np.full(n_rows, default)
        if isinstance(groups, Moment):
            return np.full(n_rows, (groups.time - self.last) / self.step)
        is_one = not isinstance(groups, Environments) and pd.api.types.is_scalar(groups)
        periods = encode_labels([groups] if is_one else groups)
        if not is_one and len(periods.codes) != n_rows:
            raise ValueError(
                f"groups has {len(periods.codes)} labels for {n_rows} rows. Pass the "
                "period of each row, or one label for all."
            )
        try:
            times = self._place(periods)
        except UnreadableError as error:
            raise ValueError(f"groups {error}.") from None
        if times is None:
            fix = "Write them in the same way"
            if self.kind == "categories":
                fix = "Pass an ordered categorical that has both the old and the new"
            raise ValueError(
                f"The model was fitted on periods up to {label(self.example)}, and "
                f"cannot place labels such as {label(periods.labels[-1])} in time. "
                f"{fix}, or if the environments are sites, fit with forward=False."
            )
        steps = ((times - self.last) / self.step).round(_PRECISION)
        return np.broadcast_to(steps[periods.codes], n_rows)

    def _place(self, periods: Environments) -> Floats | None:
        labels, kind = periods.labels, column_kind(periods.labels)
        if self.kind == "times":
            return as_years(labels)
        if self.kind == "numbers":
            if kind == "duration":
                return (pd.to_timedelta(labels) / pd.Timedelta(days=1)).to_numpy()
            is_number = kind == "number" and np.isfinite(labels.astype(float)).all()
            return labels.to_numpy(np.float64) if is_number else None
        if self.kind == "numbered names":  # such as "wave 9" and "wave 10"
            names = pd.Index([str(self.example), *map(str, labels)])
            parts = names.str.casefold().str.extract(_NUMBERED)
            is_alike = (
                parts.notna().all(axis=None) and parts[[0, 2]].nunique().max() == 1
            )
            return parts[1].to_numpy(np.float64)[1:] if is_alike else None
        for known in self.categories, getattr(periods.scale, "categories", None):
            if self.categories is not None and known is not None:
                places = known.get_indexer([self.example, *labels])
                if (places >= 0).all():
                    return self.categories.get_loc(self.example) + 1.0 * (
                        places[1:] - places[0]
                    )
        return None
