"""Say what differs between environments, and in the rows of a new one."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._core.environments import has_environments, read_environments
from .._core.frames import column_names, take_rows
from .._core.seeds import RandomStateLike, draw_seeds
from .._core.sklearn_private import HasMethods, Interval, StrOptions, _num_samples
from .._core.tabulating import is_table
from .._core.targets import TARGET_TYPES, read_target
from ._engine.data import Data, check_parameters
from ._report.shifts import ShiftReport, write_verdict
from ._shifts.describe import draw_sample, find_shifts, no_shifts
from ._shifts.features import as_frame
from ._shifts.impact import impacts, predictor
from ._shifts.new_rows import check_new_rows
from ._shifts.whole_table import check_whole_table

_MAX_COLUMNS, _MAX_CELLS = 2000, 10_000_000


@check_parameters(
    estimator=[HasMethods(["predict"]), None],
    target_type=[StrOptions(TARGET_TYPES)],
    alpha=[Interval(Real, 0, 1, closed="neither")],
)
def describe_shifts(
    X: Any,
    y: Any = None,
    groups: Any = None,
    *,
    X_new: Any = None,
    estimator: Any = None,
    subjects: Any = None,
    target_type: str = "auto",
    alpha: float = 0.05,
    random_state: RandomStateLike = 0,
) -> ShiftReport:
    """Say what differs between environments, and check the rows of a new one.

    It tests the outcome, the features, and the outcome given the features, as
    :func:`compare` does, and names shortcuts. With ``X_new``, it also finds the columns
    whose units, codes, missing values or range differ by more than those of the
    training environments do among themselves, and tests all the columns together.

    Parameters
    ----------
    X : array-like, DataFrame or sparse matrix of shape (n_samples, ...)
        The features as they came: text, dates and missing values are fine.
    y : array-like of shape (n_samples,), default=None
        The target, which may be censored. Without it, only the features are compared.
    groups : array-like of shape (n_samples,), default=None
        The environment of each row, unless ``y`` comes from
        :func:`~skcausalrobust.with_environments`. With ``X_new``, one is enough.
    X_new : array-like, DataFrame or sparse matrix, default=None
        Unlabelled rows of one new environment. The columns of two frames are paired by
        name, and others by position.
    estimator : fitted estimator, default=None
        A model that takes ``X``. The columns of ``X_new`` are then ranked by how far
        its predictions move when each one's shift is undone.
    subjects : array-like of shape (n_samples,), default=None
        The person, or other unit, that each row of ``X`` comes from. Those of ``X_new``
        are taken to give as many rows each.
    target_type : {"auto", "continuous", "classes"}, default="auto"
        "auto" takes text, and whole numbers with at most 20 values, as classes.
    alpha : float, default=0.05
        The level of each of the three tests, and of all the checks of ``X_new``
        together.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the permutations, and the choice of rows from a large table.

    Returns
    -------
    report : ShiftReport
        Print it, or read ``shifts``, ``feature_shifts``, ``new_shifts`` and
        ``new_table``.

    See Also
    --------
    find_shortcuts : Price each shortcut for a given model.

    Examples
    --------
    A fourth clinic weighs its patients in pounds.

    >>> import numpy as np
    >>> import pandas as pd
    >>> from skcausalrobust import describe_shifts
    >>> values = np.random.default_rng(0).normal([50, 75], 10, size=(400, 2))
    >>> table = pd.DataFrame(values, columns=["age", "weight"])
    >>> X, X_new = table[:300], table[300:] * [1, 2.2]
    >>> report = describe_shifts(X, groups=np.arange(300) % 3, X_new=X_new)
    >>> report.new_shifts.query("differs")["aspect"].to_dict()
    {'weight': 'units'}
    """
    if not has_environments(y, groups):
        raise ValueError(
            "describe_shifts needs the environment of each row of X, such as its "
            "hospital or device. Pass them by name: describe_shifts(X, groups=labels)."
        )
    if estimator is not None and X_new is None:
        raise ValueError("estimator ranks the shifts of new rows, so pass X_new too.")
    environments = read_environments(
        X, y, groups, owner="describe_shifts", min_environments=1 + (X_new is None)
    )
    values = np.zeros(_num_samples(X)) if y is None else y
    target = read_target(values, target_type, multi_output=True, censored=True)
    data = Data.of(X, y, target, environments, groups=groups, subjects=subjects)
    seed = draw_seeds(random_state, 3)[-1]  # as in compare, so that the two agree
    new: tuple[Any, Any, str] = None, None, ""
    if X_new is not None:
        new = _check_new(data, X_new, estimator, alpha, seed)
    if environments.n_environments == 1:
        return ShiftReport(*no_shifts(), *new)
    return ShiftReport(*find_shifts(data, [], alpha, seed), *new)


def _check_new(
    data: Data, X_new: Any, estimator: Any, alpha: float, seed: int
) -> tuple[pd.DataFrame, pd.Series, str]:
    if not (n_new := _num_samples(X_new)):
        raise ValueError("X_new has no rows.")
    width = min(as_frame(take_rows(data.X, np.arange(1)))[1], _MAX_COLUMNS)
    n_rows = _MAX_CELLS // width
    sample = draw_sample(data, n_rows, alpha, seed)
    rows = np.random.default_rng(seed).permutation(n_new)[:n_rows]
    X, X_new = take_rows(data.X, sample.rows), take_rows(X_new, np.sort(rows))
    old, new, n_left = _paired(X, X_new)
    rows_per_unit = len(old) / len(np.unique(sample.units))
    table = check_new_rows(old, new, sample.environments, rows_per_unit, alpha)
    broken = table.index[table["aspect"].isin(["presence", "type"])]
    readable = new.drop(columns=broken, errors="ignore")
    whole = check_whole_table(
        old, readable, sample.environments, sample.units, alpha, seed
    )
    spread = None
    if estimator is not None:
        if n_left or not (is_table(X) or sparse.issparse(X)):
            raise ValueError(
                f"estimator needs X as a table of at most {_MAX_COLUMNS:,} columns. "
                "Pass the features that its last step gets, with that step."
            )
        table["impact"] = 0.0  # of a column that only the new rows have
        table.loc[old.columns, "impact"], spread = impacts(
            predictor(estimator, X), old, new, broken, seed
        )
        table = table.sort_values(
            "impact", ascending=False, na_position="first", kind="stable"
        )
    n_sites, found = data.environments.n_environments, pd.Series(whole._asdict())
    return table, found, write_verdict(table, whole, spread, n_new, n_sites, n_left)


def _paired(X: Any, X_new: Any) -> tuple[pd.DataFrame, pd.DataFrame, int]:
    """Return two frames whose columns pair by name, and how many were left out."""
    if column_names(X) is not None and column_names(X_new) is not None:
        old, new = (as_frame(each, None)[0] for each in (X, X_new))
        if old.columns.has_duplicates or new.columns.has_duplicates:
            raise ValueError("Some columns share a name. Rename them, to pair them.")
        left = old.columns[_MAX_COLUMNS:].intersection(new.columns)
        return old.drop(columns=left), new.drop(columns=left), len(left)
    (old, width), (new, new_width) = (as_frame(x, _MAX_COLUMNS) for x in (X, X_new))
    if width != new_width:
        raise ValueError(
            f"X has {width} features, but X_new has {new_width}. Pass the same "
            "columns, or two frames, whose columns are paired by name."
        )
    if sparse.issparse(X) or sparse.issparse(X_new):  # keep the fullest of both
        stacked = sparse.vstack([sparse.csr_array(x) for x in (X, X_new)], format="csr")
        both = as_frame(stacked, _MAX_COLUMNS)[0]
        old, new = both[: len(old)], both[len(old) :]
    return old, new.set_axis(old.columns, axis=1), width - old.shape[1]
