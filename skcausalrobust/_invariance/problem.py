"""What every test of feature sets takes, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from .._core.aliases import Floats, Indices, Masks, Values
from .._core.environments import Environments
from .._core.families import Family

Criterion = str | Callable[[Floats, Indices], float]

TEST_NAMES = {"robust", "chow", "normal", "ks"}


@dataclass(frozen=True)
class Problem:
    """The data and the test. ``y`` is as the family encodes it.

    ``subjects`` holds the codes 0, 1, ..., or is None if the rows are independent.
    """

    X: Values
    y: Values
    environments: Environments
    family: Family
    test: Criterion = "robust"
    tolerance: float = 0.0
    subjects: Indices | None = None

    def __post_init__(self) -> None:
        if self.subjects is not None and not self._subjects_matter(self.subjects):
            object.__setattr__(self, "subjects", None)
        if self.test == "ks" and not self.family.has_dispersion:
            raise ValueError(
                "test='ks' needs a continuous target: for classes and censored times, "
                "the distribution of the residuals moves with the features even when "
                "the model is invariant. Use test='robust'."
            )
        sizes = self.environments.sizes
        if self.test == "normal" and sizes.min() < 3:
            label = self.environments.labels.tolist()[sizes.argmin()]
            raise ValueError(
                f"test='normal' needs 3 rows in every environment, but {label!r} has "
                f"{sizes.min()}. Use test='robust', or merge the small environments."
            )

    def _subjects_matter(self, subjects: Indices) -> bool:
        """Not if rows are alone, nor if each environment is one subject: a difference
        between subjects is then the very thing to test.
        """
        n_environments = self.environments.n_environments
        pairs = np.unique(subjects * n_environments + self.environments.codes)
        return bool(np.bincount(subjects).max() > 1 and len(pairs) > n_environments)

    @property
    def n_independent(self) -> int:
        """The number of subjects, or else of rows."""
        return len(self.y) if self.subjects is None else int(self.subjects.max()) + 1

    def one_row_per_subject(self) -> tuple["Problem", Indices]:
        """Return a problem of independent rows, and their positions."""
        assert self.subjects is not None
        # Shuffled, since first visits may all be in one environment.
        order = np.random.default_rng(0).permutation(len(self.y))
        rows = np.sort(order[np.unique(self.subjects[order], return_index=True)[1]])
        environments = self.environments.take(rows)
        X, y = self.X[rows, :0], self.y[rows]
        return replace(self, X=X, y=y, environments=environments, subjects=None), rows

    @property
    def compares_residuals(self) -> bool:
        """Whether the test looks at residuals alone, and not at coefficients."""
        return self.test not in ("robust", "chow")


@dataclass
class Verdicts:
    """The results for a batch of sets, along the last axis of each array.

    ``deviance`` is -2 log-likelihood up to a constant. ``coef`` and ``error``, its
    standard error, have the shape (n_columns, n_outputs, n_sets).
    """

    pvalue: Floats
    effect: Floats
    deviance: Floats
    n_parameters: Values
    coef: Floats | None = None
    error: Floats | None = None


class SetTester(ABC):
    """Tests sets of columns for invariance."""

    problem: Problem

    @abstractmethod
    def prepare(self, columns: Indices) -> None:
        """Fix the columns of ``X`` that the masks refer to."""

    def bounds(self, masks: Masks) -> Floats:
        """Bound the p-values from above, at much less than the cost of the tests."""
        return np.ones(len(masks))

    @abstractmethod
    def __call__(self, masks: Masks) -> Verdicts:
        """Test each row of ``masks``, shape (n_sets, n_columns)."""
