from pathlib import Path

import matplotlib
import pytest
import sklearn
from hypothesis import settings

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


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
