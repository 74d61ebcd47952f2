"""Environments that are periods: the one rule that tells them, and their time axis."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..aliases import Floats
from ..columns import column_kind
from ..tables.spelling import UnreadableError
from ..wording import label
from .labels import Environments, encode_labels
from .times import as_dates, is_read_in_two_ways

#: In steps. Times that differ by less differ by rounding.
SAME_TIME = 1e-6
_NUMBERED = r"^(\D*)(\d+)(\D*)$"
#: The units of the calendar by their pandas code, with their names and days.
_UNITS = {
    "Y": ("year", 365.25),
    "Q": ("quarter", 91.3),
    "M": ("month", 30.4),
    "W": ("week", 7.0),
    "D": ("day", 1.0),
    "h": ("hour", 1 / 24),
}


def are_periods(environments: Environments) -> bool:
    """Tell times, and the levels of an ordered categorical, from the names of sites."""
    labels = environments.labels
    try:
        if as_dates(labels) is not None:
            return True
    except UnreadableError as error:
        if environments.scale is None:
            warnings.warn(
                f"groups {error}. Until then they count as sites, in no order of time.",
                stacklevel=2,
            )
    # The bins that pandas.cut makes of a measurement are ordered, but are no times.
    return environments.scale is not None and not isinstance(labels[0], pd.Interval)


def in_time_order(environments: Environments) -> Environments:
    """Sort names such as "wave 9" and "wave 10" by their numbers."""
    try:
        calendar = Calendar.of(environments)
    except ValueError:  # mere names, which keep their order
        return environments
    return environments.sorted_by(calendar.place(environments))


@dataclass(frozen=True)
class Moment:
    """Stands for ``groups`` where the time is known, but has no label."""

    time: float


@dataclass(frozen=True)
class Calendar:
    """Measures labels in steps after the last training period.

    A step is the median gap between the training periods. A date counts as the year,
    month or other ``unit`` that it lies in, if the training periods are such.
    """

    kind: str
    example: Any  # the last label
    categories: pd.Index | None = None
    unit: str = "s"
    last: float = 0.0
    step: float = 1.0

    @classmethod
    def of(cls, environments: Environments) -> Self:
        labels, scale = environments.labels, environments.scale
        categories, every = None, environments
        if scale is not None:
            categories = scale.categories
            every = Environments(np.arange(len(categories)), categories, scale)
        for kind in "dates", "numbers", "numbered names", "categories":
            calendar = cls(kind, labels[0], categories)
            try:
                if kind == "dates":
                    calendar = replace(calendar, unit=_unit_of(as_dates(every.labels)))
                times = calendar.place(every)
            except UnreadableError as error:
                if scale is None:
                    raise ValueError(f"groups {error}.") from None
                continue
            # A categorical's own order holds, as for a fiscal year from 7 to 6.
            if times is not None and (scale is None or (np.diff(times) > 0).all()):
                times = times[every.labels.get_indexer(labels)]
                gaps = np.diff(np.unique(times))
                step = float(np.median(gaps)) if len(gaps) else 1.0
                example = labels[times.argmax()]
                return replace(calendar, example=example, last=times.max(), step=step)
        raise ValueError(
            f"forward=True needs the order of the periods, and labels such as "
            f"{label(repr(labels[0]))} do not show it. Pass dates, numbers, or "
            "pandas.Categorical(labels, categories=in_order, ordered=True)."
        )

    @property
    def step_name(self) -> str:
        """Such as "month" or "5 years"."""
        if self.unit not in _UNITS:
            return "period"
        name = _UNITS[self.unit][0]
        return name if self.step == 1 else f"{self.step:g} {name}s"

    def label_at(self, steps: float) -> Any:
        time = self.last + steps * self.step
        if self.kind == "dates":
            return pd.Period(ordinal=round(time), freq=self.unit).start_time
        return Moment(time)

    def steps(self, groups: Any, n_rows: int, default: float = 1.0) -> Floats:
        """Return each row's time. One label may stand for all the rows."""
        if groups is None:
            return np.full(n_rows, default)
        if isinstance(groups, Moment):
            return np.full(n_rows, (groups.time - self.last) / self.step)
        is_one = pd.api.types.is_scalar(groups)
        periods = encode_labels([groups] if is_one else groups)
        if not is_one and len(periods.codes) != n_rows:
            raise ValueError(
                f"groups has {len(periods.codes)} labels for {n_rows} rows. Pass the "
                "period of each row, or one label for all."
            )
        try:
            times = self.place(periods)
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
        return np.broadcast_to(((times - self.last) / self.step)[periods.codes], n_rows)

    def place(self, periods: Environments) -> Floats | None:
        """Return each label's time, or None if the labels are of another kind."""
        labels, kind = periods.labels, column_kind(periods.labels)
        if self.kind == "dates":
            if (
                kind == "text"
                and self.categories is not None
                and is_read_in_two_ways(labels)
            ):
                labels = self.categories.append(labels)  # which show where the day is
            if (dates := as_dates(labels)) is None:
                return None
            return 1.0 * dates[-periods.n_environments :].to_period(self.unit).asi8
        if self.kind == "numbers":
            if kind == "duration":
                return (pd.to_timedelta(labels) / pd.Timedelta(days=1)).to_numpy()
            is_number = kind == "number" and np.isfinite(labels.astype(float)).all()
            return labels.to_numpy(np.float64) if is_number else None
        if self.kind == "numbered names":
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
                    start = self.categories.get_loc(self.example)
                    return start + 1.0 * (places[1:] - places[0])
        return None


def _unit_of(dates: pd.DatetimeIndex | None) -> str:
    """Return the largest unit of which the gaps are whole numbers, or else seconds."""
    if dates is not None and len(dates := dates.unique().sort_values()) > 1:
        gaps = np.diff(dates) / np.timedelta64(1, "D")
        for unit, (_, days) in _UNITS.items():
            counts = np.diff(dates.to_period(unit).asi8)
            if counts.all() and np.allclose(gaps / days, counts, rtol=0.002, atol=0.1):
                return unit
    return "s"
