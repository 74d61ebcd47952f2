import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats
from sklearn.dummy import DummyClassifier, DummyRegressor

from skcausalrobust import compare
from skcausalrobust.evaluation._shifts.permutation import (
    between_share,
    permutation_pvalues,
)

SITE = np.repeat([-1, 0, 1], 300)


def differs(X, y, **options):
    model = DummyRegressor() if np.asarray(y).dtype.kind == "f" else DummyClassifier()
    report = compare(model, X, y, SITE, n_splits=2, **options)
    return set(report.shifts.query("finding == 'differs'").index), report


@pytest.fixture
def noise():
    rng = np.random.default_rng(0)
    return rng.normal(size=(900, 3)), rng.normal(size=900)


def test_nothing_differs(noise):
    X, e = noise
    assert differs(X, X[:, 0] + e)[0] == set()


def test_compare_can_leave_the_shifts_out(noise):
    _, full = differs(*noise)
    _, report = differs(*noise, shifts=False)
    assert report.shifts.empty
    assert report.feature_shifts.empty
    assert report.verdict == full.verdict
    for write in repr, type(report)._repr_html_:
        assert "What differs" in write(full)
        assert "What differs" not in write(report)


def test_shifted_features_under_a_curved_law(noise):
    X, e = noise
    X[:, 1] += SITE
    found, report = differs(X, X[:, 0] + X[:, 1] ** 2 + e)
    assert found == {"label", "features"}
    assert report.shifts.loc["features", "detail"] == "in x1"


def test_slopes_that_cancel(noise):
    X, e = noise
    found, report = differs(X, X[:, 0] + SITE * X[:, 2] + e > 0)
    assert found == {"y given X"}
    assert report.shifts.loc["y given X", "detail"].endswith("depends on x2")


def test_shifted_noise(noise):
    X, e = noise
    assert "y given X" in differs(X, X[:, 0] + e * 1.5**SITE)[0]


def test_a_column_that_names_the_site_leaves_the_question_open(noise):
    X, e = noise
    _, report = differs(np.c_[X, SITE], X[:, 0] + SITE + e)
    assert report.shifts.loc["y given X", "finding"] == "cannot tell"


def test_a_feature_that_one_site_never_records_hides_no_offset(noise):
    X, e = noise
    X[SITE == 1, 1] = np.nan
    X[:, 1] = np.sign(X[:, 1]) * (abs(X[:, 1]) > 1.5)  # zero is its usual value
    assert "y given X" in differs(X, X[:, 0] + (SITE == 1) + e)[0]


def test_shifted_correlation(noise):
    X, e = noise
    X[:, 1] = 0.6 * SITE * X[:, 0] + np.sqrt(1 - (0.6 * SITE) ** 2) * X[:, 1]
    found, report = differs(X, e)
    assert found == {"features"}
    assert "vary together" in report.shifts.loc["features", "detail"]


def test_differences_between_subjects_are_not_shifts(noise):
    X, e = noise
    person = np.arange(900) // 50
    quirks = np.random.default_rng(1).normal(size=(18, 4))[person]
    X, y = X + quirks[:, :3], e + quirks[:, 3]
    assert differs(X, y)[0] >= {"features", "y given X"}
    assert differs(X, y, subjects=person)[0] == set()


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.from_pandas])
def test_text_dates_and_missing_values(noise, frame):
    X, e = noise
    table = pd.DataFrame(
        {
            "ward": np.where(X[:, 0] > SITE, "A", "B"),
            "chol": pd.Series(X[:, 1], dtype="Float64").mask((SITE == 1) & (e > 0)),
            "day": pd.Timestamp("2020")
            + pd.to_timedelta(X[:, 2] * 3 ** (SITE + 1), "D"),
            "name": [f"patient {row}" for row in range(900)],
            "empty": np.nan,
            "kind": pd.Categorical(["u", "v", None] * 300),
        }
    )
    table = differs(frame(table), e)[1].feature_shifts
    assert table.query("p_value < 0.05")["aspect"].to_dict() == {
        "ward": "categories",
        "chol": "missing values",
        "day": "spread",
    }


def test_windows_sparse_matrices_and_documents(noise):
    rng, y = np.random.default_rng(0), noise[1] > 0
    windows = rng.normal(size=(900, 2, 30))
    windows[:, 1] += SITE[:, None]
    assert differs(windows, y)[1].feature_shifts.index[0] == "channel 1 mean"

    counts = rng.random((900, 1000)) < 0.002
    counts[:, 777] = SITE == 1
    detail = differs(sparse.csr_array(counts), y)[1].shifts.loc["features", "detail"]
    assert detail == "in x777; tested 200 of 1,000 features"

    documents = [f"note {row}" for row in range(900)]
    assert differs(documents, y)[1].shifts.loc["features", "finding"] == "not tested"


def test_permutation_test_holds_its_level_for_rare_values_in_tiny_environments():
    rng = np.random.default_rng(0)
    site = np.repeat(np.arange(10), [2] * 8 + [40] * 2)
    rejected = [
        permutation_pvalues(
            rng.random((96, 8)) < 0.05, site, np.arange(96), 19, rng
        ).min()
        <= 0.1
        for _ in range(300)
    ]
    assert 0.04 < np.mean(rejected) < 0.14


def test_between_share_is_kelleys(noise):
    values = noise[1] + SITE / 2
    f = stats.f_oneway(*values.reshape(3, -1)).statistic
    expected = (f - 1) / (f + 897 / 2)
    assert between_share(values[:, None], SITE + 1) == pytest.approx(expected)
