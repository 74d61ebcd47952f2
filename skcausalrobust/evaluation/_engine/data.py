"""The checked input of an evaluation, and the ways to split it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from ..._core.aliases import Indices, Masks, Split, Values
from ..._core.censoring.records import HOW_TO_BUILD
from ..._core.data import Dataset
from ..._core.environments import has_environments, read_environments
from ..._core.families import Censored, Family
from ..._core.folds import deal_folds, leave_each_out
from ..._core.sklearn_private import HasMethods, Interval, validate_params
from ..._core.targets import Target, read_target_for
from ..._core.wording import label
from .splits import blocked_splits, recording_order

MAX_ENVIRONMENTS = 2000
# Clears windows that overlap by up to 90%, where their samples are not there to check.
_GAP = 10
_BOOTSTRAP_BLOCKS = 20
_ONE_COHORT = (
    " To validate a fitted model on one outside cohort, pass "
    "sklearn.frozen.FrozenEstimator(model)."
)
_CONSTRAINTS = {
    "estimator": [HasMethods(["fit"])],
    "scoring": [str, callable, None],
    "n_repeats": [Interval(Integral, 1, None, closed="left"), None],
    "confidence_level": [Interval(Real, 0, 1, closed="neither")],
    "horizon": [Interval(Real, 0, np.inf, closed="neither"), None],
    "n_jobs": [Integral, None],
    "random_state": ["random_state", np.random.Generator],
    "verbose": ["verbose"],
}


@dataclass(frozen=True)
class Data(Dataset):
    pos_label: Any = None  # the class that the caller has named as the event

    @property
    def event_code(self) -> int:
        if self.pos_label is None or self.family.classes is None:
            return 1
        return self.family.classes.tolist().index(self.pos_label)

    @property
    def values(self) -> Values:
        return self.target.values

    @property
    def family(self) -> Family:
        return self.target.family

    @property
    def strata(self) -> Indices:
        return self.target.strata

    @property
    def outcome_name(self) -> str:
        name = getattr(self.y, "name", None)
        if self.target.is_censored:
            name = self.y.dtype.names[0]
            if re.fullmatch(r"event|status|f?\d", name, re.I):
                return "the event"
        return label(name, 60) if isinstance(name, str) and name else "y"

    @property
    def is_windows(self) -> bool:
        return getattr(self.X, "ndim", None) == 3

    @property
    def varies(self) -> Masks:
        """Tell the environments that hold more than one outcome."""
        return np.array(list(map(self.target.varies, self.environments.rows())))

    def independent_units(self, rows: Indices) -> Indices:
        """Number the subjects, or else the stretches of windows, or else the rows."""
        if self.subjects is not None:
            _, units = np.unique(self.subjects[rows], return_inverse=True)
            if units.any():
                return units
        if self.is_windows:
            order, reach = recording_order(np.asarray(self.X[rows]))
            if reach:
                n_blocks = np.clip(len(rows) // (5 * reach), 2, _BOOTSTRAP_BLOCKS)
                return np.argsort(order) * n_blocks // len(rows)
        return np.arange(len(rows))

    def splits(self, rows: Indices, n_splits: int, seed: int) -> list[Split]:
        """Return folds that ignore environments, but keep dependent rows together."""
        if self.is_windows and self.subjects is None:
            order, reach = recording_order(np.asarray(self.X[rows]))
            rows = rows[order]
            rows = rows[np.argsort(self.environments.codes[rows], stable=True)]
            codes = self.environments.codes[rows]
            gap = min(_GAP, len(rows) // (4 * n_splits * len(np.unique(codes))))
            strata = codes * (self.strata.max() + 1) + self.strata[rows]
            splits = list(blocked_splits(strata, n_splits, max(gap, reach)))
        else:
            units = None if self.subjects is None else self.subjects[rows]
            rng = np.random.default_rng(seed)
            folds = deal_folds(n_splits, [self.strata[rows]], rng, units)
            splits = leave_each_out(folds)
        return [
            (np.sort(rows[train]), np.sort(rows[test]))
            for train, test in splits
            if train.size
        ]


def check_parameters(**own: list[Any]) -> Any:
    """Decorate a function: validate its ``own`` parameters, and the usual ones."""
    return validate_params(_CONSTRAINTS | own, prefer_skip_nested_validation=False)


def _with_horizon(target: Target, horizon: float) -> Target:
    if not target.is_censored:
        raise ValueError(
            f"horizon is for censored times, and y holds {target.family.name}. Leave "
            f"it out, or build y with {HOW_TO_BUILD}."
        )
    target.refuse_one_class()
    y = target.encoded
    first, last = y["time"][y["event"]].min(), y["time"].max()
    if not first <= horizon <= last:
        raise ValueError(
            f"horizon={horizon:g} must lie between the first event, at {first:g}, and "
            f"the end of follow-up, at {last:g}. Give it in the units of y."
        )
    return replace(target, family=Censored(float(horizon)))


def check_data(
    estimators: Iterable[Any],
    X: Any,
    y: Any,
    groups: Any,
    subjects: Any,
    owner: str,
    horizon: float | None,
    max_environments: int = MAX_ENVIRONMENTS,
    sample_weight: Any = None,
    min_environments: int = 2,
) -> Data:
    target = read_target_for(estimators, y, multi_output=True, censored=True)
    if horizon is not None:
        target = _with_horizon(target, horizon)
    if not has_environments(y, groups):
        hint = _ONE_COHORT if owner == "compare" else ""
        raise ValueError(
            f"{owner} needs the environment of each row, such as its hospital or "
            f"device. Pass the labels: {owner}(..., groups=labels).{hint}"
        )
    environments = read_environments(
        X, y, groups, owner=owner, min_environments=min_environments
    )
    if environments.n_environments > max_environments:
        raise ValueError(
            f"groups has {environments.n_environments} different labels, and {owner} "
            f"takes at most {max_environments}, since it fits models for each. Merge "
            "them into coarser ones, such as months for days."
        )
    target.refuse_one_class()
    labels = {"groups": groups, "subjects": subjects, "sample_weight": sample_weight}
    return Data.of(X, y, target, environments, **labels)
