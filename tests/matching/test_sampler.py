import numpy as np
import pandas as pd
import polars as pl
import pytest
from imblearn.pipeline import make_pipeline
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler

from skcausalrobust import (
    AnchorRegressor,
    LeaveDatasetsOut,
    with_environments,
)
from skcausalrobust import InvariantExactMatchingSampler as Sampler
from skcausalrobust._core.environments.index import ENVIRONMENT_LEVEL
from skcausalrobust.sampling import _matching


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = rng.integers(-500, 500, size=(90, 3)) * [1.0, 10.0, 100.0]
    return X, X[:, 0] + rng.normal(0, 200, 90), rng.choice(["a", "b", "c"], 90)


def kept(X, y, groups, **params):
    return Sampler(**params).fit(X, y, groups=groups).sample_indices_.tolist()


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("threshold", [0, 60, 100])
def test_keeps_the_heavy_pairs_in_row_order(data, standardize, threshold):
    X, y, groups = data
    sampler = Sampler(threshold, standardize, delta=0.5)
    X_kept, y_kept = sampler.fit_resample(X, y, groups=groups)

    i, j = sampler.matching_.T
    Z = X / X.std(axis=0) if standardize else X
    weights = abs(y[i] - y[j]) / (abs(Z[i] - Z[j]).sum(axis=1) + 0.5)
    np.testing.assert_allclose(sampler.weights_, weights)
    assert sampler.upper_bound_ == pytest.approx(weights.sum())
    assert (groups[i] != groups[j]).all()
    rows = np.unique(sampler.matching_[weights >= np.percentile(weights, threshold)])
    np.testing.assert_array_equal(sampler.sample_indices_, rows)
    np.testing.assert_array_equal(X_kept, X[rows])
    np.testing.assert_array_equal(y_kept, y[rows])
    assert list(y_kept.index.get_level_values(ENVIRONMENT_LEVEL)) == list(groups[rows])


def test_absolute_threshold(data):
    sampler = Sampler(500, threshold_type="weight").fit(*data)
    heavy = sampler.matching_[sampler.weights_ >= 500]
    assert 0 < len(heavy) < len(sampler.matching_)
    np.testing.assert_array_equal(sampler.sample_indices_, np.unique(heavy))


def test_neutral_setting_keeps_all_rows_and_passes_labels_on(data):
    X, y, groups = data
    X[0, 0] = np.nan
    sampler = Sampler(threshold=None)
    X_kept, y_kept = sampler.fit_resample(X, y, groups=groups)
    np.testing.assert_array_equal(X_kept, X)
    pd.testing.assert_series_equal(y_kept, with_environments(y, groups))
    assert sampler.solver_ is None


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        lambda X: np.broadcast_to(X, X.shape),
        lambda X: X.astype(np.float32),
        lambda X: X.astype(int),
        lambda X: X.astype(object),
        lambda X: X.reshape(-1, 1, 3),
        lambda X: np.column_stack([X, np.full(len(X), 0.1)]),
        lambda X: np.column_stack([X, np.resize([0.3, 0.1 + 0.2], len(X))]),
        lambda X: X * [1e-200, 1, 1e200],
        sparse.csr_array,
        sparse.coo_matrix,
        pl.DataFrame,
        lambda X: pd.DataFrame(X, index=[7] * len(X)).astype("Int64"),
        lambda X: pd.DataFrame(X).astype({0: "category", 1: "Sparse[float]"}),
        lambda X: pd.DataFrame(X, columns=[2, 0, 1]),
    ],
)
def test_any_container_gives_the_same_rows_and_keeps_its_type(data, convert):
    X, y, groups = data
    sampler, given = Sampler(), convert(X)
    X_kept, _ = sampler.fit_resample(given, y, groups=groups)
    assert sampler.sample_indices_.tolist() == kept(*data)
    assert type(X_kept) is type(given)
    assert np.shape(X_kept)[0] == len(sampler.sample_indices_)
    for attribute in ("dtype", "dtypes"):
        assert str(getattr(X_kept, attribute, "")) == str(getattr(given, attribute, ""))


@pytest.mark.parametrize(
    "convert", [list, tuple, pl.Series, pd.DataFrame, lambda y: pd.array(y, "Float64")]
)
def test_any_target_container(data, convert):
    X, y, groups = data
    _, y_kept = Sampler().fit_resample(X, convert(y), groups=groups)
    np.testing.assert_array_equal(np.ravel(y_kept), y[kept(*data)])


def test_leaves_the_callers_data_alone(data):
    copies = [array.copy() for array in data]
    Sampler().fit_resample(*data)
    for array, copy in zip(data, copies, strict=True):
        np.testing.assert_array_equal(array, copy)


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize(
    "match_on", [["u", "w"], [3, 1], np.array([1, -1]), {"u", "w"}]
)
def test_match_on_lets_other_columns_through(data, library, match_on):
    X, y, groups = data
    frame = library.DataFrame(
        {"note": groups, "u": X[:, 0], "gaps": np.full(90, np.nan), "w": X[:, 2]}
    )
    X_kept, _ = Sampler(match_on=match_on).fit_resample(frame, y, groups=groups)
    rows = kept(X[:, [0, 2]], y, groups)
    assert list(X_kept["note"]) == list(groups[rows])
    assert list(X_kept["u"]) == list(X[rows, 0])


@pytest.mark.parametrize("convert", [sparse.csr_array, lambda X: X[:, :, None]])
def test_match_on_sparse_columns_and_channels(data, convert):
    X, y, groups = data
    assert kept(convert(X), y, groups, match_on=[0, 2]) == kept(X[:, ::2], y, groups)


def test_match_on_one_column_of_a_list_with_text(data):
    X, y, groups = data
    table = [["text", value] for value in X[:, 0]]
    assert kept(table, y, groups, match_on=1) == kept(X[:, :1], y, groups)


@pytest.mark.parametrize(
    "encode",
    [
        lambda codes: np.array([0, 1, 1000])[codes],
        lambda codes: np.array(["z", "y", "x"])[codes],
        lambda codes: pd.Series(codes / 7, dtype="category"),
        lambda codes: pl.Series(np.array(["z", "y", "x"])[codes], dtype=pl.Categorical),
    ],
)
def test_classes_are_only_equal_or_different(data, encode):
    X, _, groups = data
    codes = np.arange(90) % 3
    sampler = Sampler(standardize=False)
    _, y_kept = sampler.fit_resample(X, encode(codes), groups=groups)
    i, j = sampler.matching_.T
    assert (codes[i] != codes[j]).all()
    np.testing.assert_allclose(sampler.weights_, 1 / (abs(X[i] - X[j]).sum(1) + 1e-6))
    assert list(y_kept) == list(np.asarray(encode(codes))[sampler.sample_indices_])


def test_small_counts_can_be_continuous(data):
    X, _, groups = data
    counts = np.arange(90) % 5
    as_numbers = kept(X, counts, groups, target_type="continuous")
    assert as_numbers == kept(X, counts + 0.5, groups) != kept(X, counts, groups)


def test_weights_that_tie_are_all_kept():
    x = np.repeat(np.arange(40) * 0.7, 2) + np.tile([0, 0.1], 40)
    assert len(kept(x[:, None], [0, 1] * 40, [0, 1] * 40)) == 80


@pytest.mark.parametrize("sizes", [(120, 120, 40), (140, 100, 40), (140, 139, 1)])
def test_a_distant_class_keeps_its_share(sizes):
    y, groups = np.repeat([0, 1, 2], sizes), np.arange(280) % 3
    X = np.random.default_rng(0).normal(size=(280, 2)) + 20 * (y == 2)[:, None]
    sampler = Sampler(keep_class_shares=False).fit(X, y, groups=groups)
    heavy = sampler.matching_[sampler.weights_ >= sampler.threshold_]
    added = np.setdiff1d(sampler.sample_indices_, heavy)
    assert 2 not in y[heavy]
    assert y[added].tolist() == [2] * int(np.ceil(sizes[2] * heavy.size / 280))
    assert len(sampler.sample_indices_) == heavy.size + len(added)


def test_bare_pairs_of_two_classes_are_balanced(data):
    X, _, groups = data
    sampler = Sampler(keep_class_shares=False)
    _, y_kept = sampler.fit_resample(X, np.arange(90) < 10, groups=groups)
    assert y_kept.value_counts().tolist() == [4, 4]


@pytest.mark.parametrize("sizes", [(900, 100), (500, 500), (700, 250, 49, 1)])
@pytest.mark.parametrize("threshold", [60, 90])
def test_the_heavy_pairs_are_kept_among_the_datas_class_shares(sizes, threshold):
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = np.random.default_rng(0).normal(size=(1000, 2)) + y[:, None]
    sampler = Sampler(threshold).fit(X, y, groups=np.arange(1000) % 3)
    rows = sampler.sample_indices_
    assert np.isin(
        sampler.matching_[sampler.weights_ >= sampler.threshold_], rows
    ).all()
    assert len(set(rows)) == len(rows) < 900
    assert set(y[rows]) == set(y)
    np.testing.assert_allclose(
        np.bincount(y[rows]), np.array(sizes) * len(rows) / 1000, atol=1.5
    )


@pytest.mark.parametrize("offset", [0, -3])
def test_probabilities_stay_usable(offset):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 3))
    y = offset + 1.5 * X[:, 0] + rng.logistic(size=2000) > 0
    rows = kept(X, y, np.arange(2000) % 4)
    predicted, pooled = (
        LogisticRegression().fit(X[each], y[each]).predict_proba(X)[:, 1]
        for each in (rows, slice(None))
    )
    assert predicted.mean() == pytest.approx(y.mean(), abs=0.02)
    assert log_loss(y, predicted) < 1.05 * log_loss(y, pooled)


def test_auto_changes_solver_with_size(data, monkeypatch):
    assert Sampler().fit(*data).solver_ == "exact"
    monkeypatch.setattr(_matching, "AUTO_EXACT_ROWS", 89)
    sampler = Sampler().fit(*data)
    assert sampler.solver_ == "approximate"
    assert np.isnan(sampler.upper_bound_)


def test_refuses_a_huge_exact_problem():
    rows = np.arange(100_001)
    with pytest.raises(ValueError, match="at most 100,000 rows"):
        Sampler(solver="exact").fit(rows[:, None], rows, groups=rows % 2)


def test_progress(data, capsys):
    Sampler().fit(*data)
    assert not capsys.readouterr().err
    Sampler(verbose=1).fit(*data)
    assert capsys.readouterr().err


def frame(**columns):
    return pd.DataFrame({"u": np.arange(90.0), **columns})


@pytest.mark.parametrize(
    ("params", "replaced", "message"),
    [
        ({"threshold": 101}, {}, "percentile"),
        ({"threshold": 1e9, "threshold_type": "weight"}, {}, "No pair reaches"),
        ({"delta": 0}, {}, "delta"),
        ({"delta": 1e-308}, {}, "overflows"),
        ({"match_on": "u"}, {}, "no names"),
        ({"match_on": [3]}, {}, "3 columns"),
        ({"match_on": []}, {}, "no column"),
        ({"match_on": ["v"]}, {"X": frame()}, r"columns are \['u'\]"),
        ({"match_on": ["u", 0]}, {"X": frame()}, "either names or positions"),
        ({}, {"X": frame(ward="A")}, "'ward' holds strings"),
        ({}, {"X": frame(day=pd.Timestamp("2020"))}, "'day' holds strings or dates"),
        ({}, {"X": frame(band=pd.cut(range(90), 3))}, "'band' holds"),
        ({}, {"X": frame(age=np.inf)}, "infinity.*'age'"),
        ({}, {"X": frame(age=pd.array([None] * 90, "Int64"))}, "NaN.*'age'"),
        ({}, {"X": frame(age=[1, pd.NA] * 45)}, "NaN.*'age'"),
        ({}, {"X": pl.DataFrame({"age": [1, None] * 45})}, "NaN.*'age'"),
        ({}, {"X": sparse.csr_array((90, 10**7))}, "too large"),
        ({}, {"X": np.arange(90)}, "2D"),
        ({}, {"X": np.empty((0, 3)), "y": [], "groups": []}, "0 sample"),
        ({}, {"y": np.full(90, 0.5)}, "constant"),
        ({}, {"y": ["a", None] * 45}, "missing"),
        ({}, {"y": [0.5, np.inf] * 45}, "infinity"),
        ({}, {"y": pd.to_timedelta(np.arange(90) % 30, "D")}, "look like a quantity"),
        ({}, {"y": np.linspace(0, 1, 90).astype(str)}, "look like a quantity"),
        ({}, {"y": frame(ward="A")}, "y holds text"),
        ({}, {"y": np.arange(89)}, "inconsistent"),
        ({"target_type": "continuous"}, {"y": ["a", "b"] * 45}, "holds (strings|text)"),
        ({}, {"groups": None}, "needs the environment"),
        ({}, {"groups": ["a"] * 90}, "at least 2 environments"),
    ],
)
def test_bad_input(data, params, replaced, message):
    arguments = dict(zip(["X", "y", "groups"], data, strict=True)) | replaced
    with pytest.raises(ValueError, match=message):
        Sampler(**params).fit_resample(**arguments)


def test_later_steps_get_the_kept_rows_environments(data, routing):
    X, y, groups = data
    pipe = make_pipeline(Sampler(), StandardScaler(), AnchorRegressor())
    rows = kept(*data)
    scaled = StandardScaler().fit_transform(X[rows])
    expected = AnchorRegressor().fit(scaled, y[rows], groups=groups[rows])
    np.testing.assert_allclose(pipe.fit(X, y, groups=groups)[-1].coef_, expected.coef_)

    grid = {"invariantexactmatchingsampler__threshold": [None, 60]}
    search = GridSearchCV(pipe, grid, cv=LeaveDatasetsOut(), error_score="raise")
    scores = search.fit(X, y, groups=groups).cv_results_["mean_test_score"]
    assert scores[0] != scores[1]
