import random
from pathlib import Path

import matplotlib
import numpy as np
import pytest
import sklearn
from hypothesis import settings

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup():
    """Make the draws of ``random_state=None`` repeat, so no test fails by chance."""
    # No test's random_state, or code that reseeded NumPy with it would go unseen.
    np.random.seed(987_654_321)  # noqa: NPY002
    np.random.bit_generator.randbits = random.Random(0).getrandbits


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and reference results, beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("needs the real data and reference results in ../shared")
    return SHARED


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield
