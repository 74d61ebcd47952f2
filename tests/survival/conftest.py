import numpy as np
import pytest


def make_cohort(n=600, frailties=(0, 0, 0), seed=0, decimals=None):
    """The first two of three columns matter, and follow-up is longer at later sites."""
    rng, site = np.random.default_rng(seed), np.arange(n) % len(frailties)
    X = rng.normal(size=(n, 3))
    time = rng.exponential(np.exp(-X[:, 0] + X[:, 1] / 2 - np.array(frailties)[site]))
    end = rng.uniform(0, 1.2 + site)
    seen = np.minimum(time, end)
    seen = seen if decimals is None else seen.round(decimals)
    return X, np.rec.fromarrays([time < end, seen], names="event,time"), site


@pytest.fixture(scope="session")
def cohort():
    return make_cohort
