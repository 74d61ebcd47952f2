"""Cross-validation that holds out whole environments."""

from collections.abc import Iterator
from itertools import combinations
from math import comb
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_scalar

from .._core.aliases import Split
from .._core.environments import Environments, in_time_order, read_environments

MAX_SPLITS = 10_000


class LeaveDatasetsOut(BaseCrossValidator):
    """Hold out every choice of ``n_test`` environments in turn.

    The order is fixed: combinations of the sorted labels, first those held out and
    within them those trained on. More than 10,000 splits are refused.

    Parameters
    ----------
    n_test : int, default=1
        Number of environments in each test set.
    n_train : int or None, default=None
        Train on every choice of this many of the other environments, or on all of
        them if None. ``n_train=1`` gives each ordered pair.
    forward : bool, default=False
        Take the sorted labels as times, with "wave 10" after "wave 9", and train on
        earlier environments only: all of them, or the last ``n_train``. Each run of
        ``n_test`` consecutive environments is tested in turn, from the second on.

    References
    ----------
    Hasthanasombat (2022), A causal perspective on model robustness, section 4.3.3.

    Examples
    --------
    >>> from skcausalrobust import LeaveDatasetsOut
    >>> hospital = ["Oslo", "Lima", "Oslo", "Pune"]
    >>> for train, test in LeaveDatasetsOut().split([[0]] * 4, groups=hospital):
    ...     print(train, test)
    [0 2 3] [1]
    [1 3] [0 2]
    [0 1 2] [3]
    >>> LeaveDatasetsOut(n_train=1).get_n_splits(groups=hospital)
    6
    >>> year = [2021, 2022, 2023]
    >>> for train, test in LeaveDatasetsOut(forward=True).split(year, groups=year):
    ...     print(train, test)
    [0] [1]
    [0 1] [2]
    """

    __metadata_request__split = {"groups": True}

    def __init__(
        self, n_test: int = 1, n_train: int | None = None, *, forward: bool = False
    ) -> None:
        self.n_test = n_test
        self.n_train = n_train
        self.forward = forward

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        """Yield the training and test rows of each split.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Only its length is used.
        y : array-like of shape (n_samples,), default=None
            Used only if it comes from :func:`with_environments`.
        groups : array-like of shape (n_samples,), default=None
            The environment of each row.

        Returns
        -------
        splits : iterator of (train, test)
            Row positions, in increasing order.
        """
        environments = self._read(X, y, groups)
        self._count(environments.n_environments)  # refuse before the first split
        codes = (in_time_order(environments) if self.forward else environments).codes
        return (
            (np.isin(codes, train).nonzero()[0], np.isin(codes, test).nonzero()[0])
            for train, test in self._choices(environments.n_environments)
        )

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of splits.

        Parameters
        ----------
        X, y, groups : array-like, default=None
            As in :meth:`split`.

        Returns
        -------
        n_splits : int
            The number of pairs that :meth:`split` yields.
        """
        return self._count(self._read(X, y, groups).n_environments)

    def _read(self, X: Any, y: Any, groups: Any) -> Environments:
        rows: Any = next((each for each in (X, y, groups) if each is not None), [])
        owner = type(self).__name__
        return read_environments(rows, y, groups, owner=owner, allow_identifiers=True)

    def _count(self, n_environments: int) -> int:
        check_scalar(self.n_test, "n_test", Integral, min_val=1)
        if self.n_train is not None:
            check_scalar(self.n_train, "n_train", Integral, min_val=1)
        n_needed = self.n_test + (self.n_train or 1)
        if n_environments < n_needed:
            raise ValueError(
                f"{self!r} needs at least {n_needed} environments, but there are "
                f"{n_environments}. Lower n_test or n_train."
            )
        n_splits = comb(n_environments, self.n_test)
        if self.n_train is not None:
            n_splits *= comb(n_environments - self.n_test, self.n_train)
        if self.forward:
            n_splits = n_environments - n_needed + 1
        if n_splits > MAX_SPLITS:
            shown = f"{n_splits:,}" if n_splits < 10**12 else "over a trillion"
            raise ValueError(
                f"{self!r} on {n_environments} environments gives {shown} splits, "
                f"too many to fit (the limit is {MAX_SPLITS:,}). Use n_test=1 and "
                "n_train=None, or scikit-learn's GroupKFold or GroupShuffleSplit."
            )
        return n_splits

    def _choices(self, n_environments: int) -> Iterator[tuple[Any, Any]]:
        codes = range(n_environments)
        if self.forward:
            for start in codes[self.n_train or 1 : n_environments - self.n_test + 1]:
                earlier = codes[:start][-(self.n_train or start) :]
                yield earlier, codes[start : start + self.n_test]
            return
        for held_out in combinations(codes, self.n_test):
            others = [code for code in codes if code not in held_out]
            for trained_on in combinations(others, self.n_train or len(others)):
                yield trained_on, held_out
