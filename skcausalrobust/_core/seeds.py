"""Random numbers that repeat for a ``random_state`` and touch no global state."""

from typing import Any

import numpy as np
from sklearn.base import clone

RandomStateLike = int | np.random.RandomState | np.random.Generator | None


def as_generator(random_state: RandomStateLike) -> np.random.Generator:
    """Return a generator; ``None`` takes fresh entropy, not NumPy's global state."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31 - 1, size=4))
    return np.random.default_rng(random_state)


def draw_seeds(random_state: RandomStateLike, n_seeds: int) -> list[int]:
    """Return one seed per job. Drawn up front, they do not depend on ``n_jobs``."""
    return as_generator(random_state).integers(2**31 - 1, size=n_seeds).tolist()


def seeded(estimator: Any, seed: int) -> Any:
    """Return a clone whose unset ``random_state`` parameters are ``seed``."""
    estimator = clone(estimator, safe=False)
    parameters = estimator.get_params() if hasattr(estimator, "get_params") else {}
    unset = [
        name
        for name, value in parameters.items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    if unset:
        estimator.set_params(**dict.fromkeys(unset, seed))
    return estimator
