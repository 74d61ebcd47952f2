"""Read the environment of each row, or attach it to ``y``."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn import get_config

from ..frames import as_pandas
from ..sklearn_private import _num_samples
from . import index as indexes
from .index import ENVIRONMENT_LEVEL, check_row_order
from .labels import Environments, encode_labels


def read_environments(
    X: Any,
    y: Any,
    groups: Any,
    *,
    owner: str,
    n_blocks: int | None = None,
    min_environments: int = 2,
    allow_identifiers: bool = False,
) -> Environments:
    """Return the rows' environments: from ``y`` or ``groups``, else ``n_blocks``.

    Pass ``X`` and ``y`` as the caller gave them, since validation drops their indexes.
    ``owner`` names the class or function in error messages.
    """
    n_samples = _num_samples(X)
    if indexes.carries_environments(y):
        environments = encode_labels(y.index.get_level_values(ENVIRONMENT_LEVEL))
        if groups is not None:
            _check_agreement(environments, encode_labels(groups))
    elif groups is not None:
        environments = encode_labels(groups)
        check_row_order(X, y, groups, "groups")
    elif n_blocks is not None:
        environments = _consecutive_blocks(n_samples, n_blocks)
    else:
        raise ValueError(_no_labels_message(owner))

    if len(environments.codes) != n_samples:
        raise ValueError(
            f"{owner} got {len(environments.codes)} environment labels for "
            f"{n_samples} rows. Pass one label per row in groups. If an earlier step "
            "adds or drops rows, it must pass their labels on: have it return "
            "with_environments(y, groups) as y."
        )
    if not allow_identifiers:
        environments.refuse_identifiers()
    if environments.n_environments < min_environments:
        raise ValueError(
            f"{owner} needs at least {min_environments} environments, but its "
            f"{n_samples} sample(s) come from {environments.n_environments}: "
            f"{environments.labels.tolist()}. Add data from another environment, or "
            "use finer labels, such as wards or years. Holding one out, as compare "
            f"and LeaveDatasetsOut do, takes {min_environments + 1} in all."
        )
    return environments


def read_subjects(X: Any, y: Any, subjects: Any) -> Environments:
    """Return the person, or other unit, that each row comes from."""
    people = encode_labels(subjects, name="subjects")
    indexes.check_one_per_row(X, y, people.codes, "subjects")
    check_row_order(X, y, subjects, "subjects")
    return people


def _check_agreement(attached: Environments, given: Environments) -> None:
    if len(given.codes) == len(attached.codes):
        n_pairs = len(np.unique(attached.codes * given.n_environments + given.codes))
        agree = n_pairs == attached.n_environments == given.n_environments
    else:  # a sampler has dropped rows of y, and a Pipeline leaves groups whole
        agree = bool(attached.labels.isin(given.labels).all())
    if not agree:
        raise ValueError(
            "groups contradicts the environments that with_environments, or the "
            "sampler, attached to y. Pass one of the two: leave groups out, or take "
            "the labels off y with y.droplevel(-1)."
        )


def _consecutive_blocks(n_samples: int, n_blocks: int) -> Environments:
    if n_blocks > n_samples:
        raise ValueError(
            f"n_blocks={n_blocks} needs a row for each block, but there are only "
            f"{n_samples} sample(s). Lower n_blocks."
        )
    codes = np.arange(n_samples) * n_blocks // n_samples
    return Environments(codes, pd.RangeIndex(n_blocks))


def _no_labels_message(owner: str) -> str:
    if get_config()["enable_metadata_routing"]:
        route = "is on, so give groups to the outermost call"
    else:
        route = "is off: call sklearn.set_config(enable_metadata_routing=True)"
    return (
        f"{owner} needs the environment of each row, such as its site or month: pass "
        "groups=labels.\n"
        f"- A Pipeline or a search needs metadata routing, which {route}. Labels "
        "attached to y do not survive a step that rebuilds y, as "
        "TransformedTargetRegressor does.\n"
        "- For time-ordered rows with no labels, and for scikit-learn's checks, "
        "estimators take n_blocks: check_estimator(Estimator(n_blocks=2))."
    )


def with_environments(y: Any, groups: Any) -> pd.Series | pd.DataFrame:
    """Attach environment labels to a target, so that they travel with its rows.

    Every estimator, splitter and scorer of this package reads labels attached to
    ``y``. They need no metadata routing. If ``groups`` is given too, it must agree.

    Parameters
    ----------
    y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The target. It is not changed.
    groups : array-like of shape (n_samples,) or (n_samples, n_columns)
        The environment of each row, paired with ``y`` by position.

    Returns
    -------
    y : Series or DataFrame
        The same values, with one more index level that holds the labels.

    Examples
    --------
    >>> from skcausalrobust import LeaveDatasetsOut, with_environments
    >>> y = with_environments([0, 1, 1, 0], ["Oslo", "Oslo", "Lima", "Lima"])
    >>> [test.tolist() for _, test in LeaveDatasetsOut().split([[0]] * 4, y)]
    [[2, 3], [0, 1]]
    """
    environments = read_environments(
        indexes.without_environments(y),
        None,
        groups,
        owner="with_environments",
        min_environments=0,
        allow_identifiers=True,
    )
    target = _as_target(y)
    index = target.index
    levels = [
        index.get_level_values(position)
        for position, level_name in enumerate(index.names)
        if level_name != ENVIRONMENT_LEVEL
    ]
    levels.append(environments.by_row().rename(ENVIRONMENT_LEVEL))
    return target.set_axis(pd.MultiIndex.from_arrays(levels))


def _as_target(y: Any) -> pd.Series | pd.DataFrame:
    y = as_pandas(y)
    if isinstance(y, pd.Series | pd.DataFrame):
        return y
    values = y if isinstance(y, pd.Categorical) else np.asarray(y)
    if values.ndim == 1 and not getattr(values.dtype, "names", None):
        return pd.Series(values, name=getattr(y, "name", None), copy=True)
    return pd.DataFrame(values, copy=True)
