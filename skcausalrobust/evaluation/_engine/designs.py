"""Which rows a comparison trains on, and which it holds out."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import compress
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold

from ..._core.aliases import Indices, Masks, Split
from ..._core.columns import column_kind
from ..._core.environments import are_periods, in_time_order, without_environments
from ..._core.nesting import parts
from ...model_selection import LeaveDatasetsOut
from .data import Data

MAX_SPLITS = 10_000
_MAX_AGE, _MAX_AGED_PERIODS = 12, 12


@dataclass(frozen=True)
class Design:
    """``origins`` has each split's last training period, if all splits run forward.

    A split is ``early`` if its model had too short a past to stand for the final one:
    one period, or under a third of what the last split has.
    """

    splits: list[tuple[Indices | None, Indices]]
    is_ordered: bool
    origins: Indices | None = None
    early: Masks | None = None

    @property
    def runs_forward(self) -> bool:
        return self.origins is not None

    def early_periods(self, codes: Indices) -> Indices:
        """Return the periods that only early splits test."""
        if self.early is None:
            return np.empty(0, dtype=np.intp)
        tests = [np.unique(codes[test]) for _, test in self.splits]
        counted = np.concatenate(list(compress(tests, ~self.early)))
        return np.setdiff1d(np.concatenate(tests), counted)

    def later_periods(self, codes: Indices) -> list[Indices]:
        """Return the further periods on which each split's model shows how it ages.

        They are the last ones, which models of every age up to some limit can meet.
        """
        later = [np.empty(0, dtype=np.intp)] * len(self.splits)
        if self.origins is None or self.early is None:
            return later
        origins, tests = self.origins, (codes[test] for _, test in self.splits)
        steps = (test - at for test, at in zip(tests, origins, strict=True))
        are_next = all((step == 1).all() for step in steps)
        if not are_next or (np.diff(origins) != 1).any():
            return later
        n_counted = int(np.sum(~self.early))
        oldest = min((n_counted + 1) // 2, _MAX_AGE)
        targets = origins[-min(n_counted - oldest + 1, _MAX_AGED_PERIODS) :] + 1
        return [
            targets[(targets > at + 1) & (targets <= at + oldest)] for at in origins
        ]


def choose_design(
    data: Data, cv: Any, wants_forward: bool, is_external: bool
) -> Design:
    """By default periods are tested on earlier ones, and sites on all the others."""
    is_ordered = wants_forward or are_periods(data.environments)
    if data.environments.n_environments == 1:  # only the constant learns from them
        return Design([(np.arange(len(data)),) * 2], False)
    if cv is None and is_external:
        return Design(splits_of(data, None), is_ordered)
    if cv is None and is_ordered:
        cv = LeaveDatasetsOut(forward=True)
    splits, codes = splits_of(data, cv), data.environments.codes
    # Several splits do not all run up the numbers by chance.
    are_numbers = column_kind(data.environments.labels) == "number"
    if not (is_ordered or (are_numbers and cv is not None and len(splits) > 1)):
        return Design(splits, is_ordered)
    origins, lengths = [], []
    for train, test in splits:
        past = np.unique(np.delete(codes, test) if train is None else codes[train])
        if past[-1] > codes[test].min():
            return Design(splits, is_ordered)
        origins.append(past[-1])
        lengths.append(len(past))
    least = min(max(max(lengths) / 3, 2), max(lengths))
    return Design(splits, True, np.array(origins), np.array(lengths) < least)


def asks_for_forward(cv: Any, estimators: Iterable[Any]) -> bool:
    """Tell if the caller has said that the environments are periods."""
    return any(
        getattr(part, "forward", None) is True for part in parts([cv, *estimators])
    )


def as_periods(data: Data) -> Data:
    """Sort the labels by time, and show the models the order of any mere names."""
    periods = in_time_order(data.environments)
    if periods is not data.environments:
        return replace(data, environments=periods)
    names = list(map(str, periods.labels))
    groups = pd.Categorical.from_codes(periods.codes, names, ordered=True)
    metadata = data.metadata | {"groups": groups}
    return replace(data, y=without_environments(data.y), metadata=metadata)


def splits_of(data: Data, cv: Any) -> list[tuple[Indices | None, Indices]]:
    """Return the splits of ``cv``, by default each environment against the rest.

    Training rows that are simply all the rest are given as None, to save memory.
    """
    if cv is None:
        return [(None, rows) for rows in data.environments.rows()]
    if isinstance(cv, Integral):
        cv = GroupKFold(cv)
    splits: Iterable[Split] = cv
    if hasattr(cv, "split"):
        splits = cv.split(data.X, data.values, data.metadata["groups"])
    every, found = np.arange(len(data)), []
    for given in splits:
        train, test = (every[rows] for rows in given)
        if np.isin(train, test, kind="table").any() or not (len(train) and len(test)):
            raise ValueError(
                "Each split of cv needs rows to train on, and other rows to test on."
            )
        is_rest = np.array_equal(train, np.delete(every, test))
        found.append((None if is_rest else train, test))
        if len(found) > MAX_SPLITS:
            raise ValueError(f"cv gives over {MAX_SPLITS:,} splits, too many to fit.")
    if not found:
        raise ValueError("cv gives no splits. A generator can be used only once.")
    return found
