"""Every estimator treats each form of input as clean arrays, or names the trouble."""

import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

import skcausalrobust as cr

NETWORK = {"max_epochs": 4, "hidden_layer_sizes": (4,), "random_state": 0}
NAMES = ["dose", "marker", "count"]
ESTIMATORS = {
    type(estimator).__name__: estimator
    for estimator in [
        cr.AdaptiveClassifier(LogisticRegression(), random_state=0),
        cr.AdaptiveRegressor(LinearRegression(), random_state=0),
        cr.AnchorRegressor(),
        cr.DFTFeatures(sampling_rate=3, max_frequency=1, resolution=1),
        cr.EnvironmentScaler(unlabelled="new"),
        cr.GraphSelector([("dose", "y"), ("y", "marker")], "y"),
        cr.GroupDROClassifier(**NETWORK),
        cr.GroupDRORegressor(**NETWORK),
        cr.ICPSelector(select="stable"),
        cr.IRMClassifier(**NETWORK),
        cr.IRMRegressor(**NETWORK),
        cr.InvariantExactMatchingSampler(),
        cr.InvariantMatchingRegressor(LinearRegression()),
        cr.InvariantSubspace(),
        cr.RobustClassifier(LogisticRegression(), random_state=0),
        cr.RobustRegressor(LinearRegression(), random_state=0),
        cr.VRExClassifier(**NETWORK),
        cr.VRExRegressor(**NETWORK),
    ]
}
# They need windows or censored times, and their own tests try the forms of those.
TESTED_APART = {"GaitClassifier", "GaitFeatures", "AdaptiveSurvival"}
each_estimator = pytest.mark.parametrize("name", ESTIMATORS)


def clean(name):
    rng = np.random.default_rng(0)
    site = np.repeat([0, 1, 2], 60)
    dose, count = rng.normal(size=180), rng.integers(5, size=180)
    y = dose + 0.3 * count + rng.normal(size=180)
    X = np.column_stack([dose, y + 2 * site + rng.normal(size=180), count])
    return X, (y > 0.5).astype(int) if is_classifier(ESTIMATORS[name]) else y, site


def fit(name, X, y, groups):
    estimator = clone(ESTIMATORS[name])
    if name == "GraphSelector" and not hasattr(X, "columns"):
        estimator.set_params(graph=[(0, "y"), ("y", 1)])
    labels = {"groups": groups} if has_fit_parameter(estimator, "groups") else {}
    return estimator.fit(X, y, **labels)


def output(estimator, X):
    for method in "predict_proba", "predict", "transform":
        if hasattr(estimator, method):
            result = getattr(estimator, method)(X)
            result = result.toarray() if sparse.issparse(result) else result
            return np.asarray(result, dtype=float)
    return estimator.sample_indices_


@cache
def expected(name):
    X, y, groups = clean(name)
    return output(fit(name, X, y, groups), X)


def as_pandas(X, y, groups, index=None):
    frame = pd.DataFrame(X, index, NAMES)
    return frame, pd.Series(y, index), pd.Series(groups, index)


def with_dtypes(X, y, groups, dtypes, labels):
    frame, y, groups = as_pandas(X, y, groups)
    return (
        frame.astype({"count": int}).astype(dtypes),
        y.convert_dtypes(),
        groups.astype(labels),
    )


def read_only(*arrays):
    for array in arrays:
        array.setflags(write=False)
    return arrays


FORMS = {
    "pandas": as_pandas,
    "shuffled index": lambda *data: as_pandas(*data, np.arange(180) * 7 % 180),
    "duplicated index": lambda *data: as_pandas(*data, np.arange(180) % 3),
    "nullable": lambda *data: with_dtypes(
        *data, {"dose": "Float64", "count": "Int64"}, "Int64"
    ),
    "arrow": lambda *data: with_dtypes(*data, "float64[pyarrow]", "string[pyarrow]"),
    "categorical": lambda *data: with_dtypes(*data, {"count": "category"}, "category"),
    "polars": lambda X, y, g: (
        pl.DataFrame(X, NAMES, orient="row"),
        pl.Series(y),
        pl.Series(g),
    ),
    "read-only": read_only,
    "Fortran": lambda X, y, g: (np.asfortranarray(X), y, g),
    "lists": lambda *data: [array.tolist() for array in data],
    "labels in y": lambda X, y, g: (X, cr.with_environments(y, g), None),
}


def snapshot(data):
    return [
        (
            repr(getattr(part, "dtypes", None)),
            repr(getattr(part, "axes", None)),
            np.array(part, dtype=object).tolist(),
        )
        for part in data
    ]


def test_no_estimator_is_left_out():
    public = {name: getattr(cr, name) for name in cr.__all__}
    estimators = {
        name
        for name, value in public.items()
        if isinstance(value, type) and issubclass(value, BaseEstimator)
    }
    assert estimators == set(ESTIMATORS) | TESTED_APART


@each_estimator
@pytest.mark.parametrize("form", FORMS)
def test_same_result_as_clean_arrays_and_inputs_unchanged(name, form):
    data = FORMS[form](*clean(name))
    before = snapshot(data)
    assert_allclose(output(fit(name, *data), data[0]), expected(name), 1e-5, 1e-6)
    assert snapshot(data) == before


@each_estimator
def test_sparse_input_works_or_is_named(name):
    X, y, groups = clean(name)
    X = sparse.csr_array(X)
    if get_tags(ESTIMATORS[name]).input_tags.sparse:
        assert_allclose(output(fit(name, X, y, groups), X), expected(name), atol=1e-4)
    else:
        with pytest.raises(TypeError, match=r"[Ss]parse"):
            fit(name, X, y, groups)


@each_estimator
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_values_that_are_not_finite_are_named(name, value, word):
    X, y, groups = clean(name)
    X[5, 0] = value
    if name == "GraphSelector":  # it reads only the names
        assert_array_equal(output(fit(name, X, y, groups), X), X[:, :1])
    elif name == "EnvironmentScaler" and word == "NaN":
        assert_array_equal(np.isnan(output(fit(name, X, y, groups), X)), np.isnan(X))
    else:
        with pytest.raises(ValueError, match=word):
            fit(name, X, y, groups)


@pytest.mark.parametrize(
    "name",
    ["AnchorRegressor", "ICPSelector", "IRMClassifier", "InvariantMatchingRegressor"],
)
def test_a_question_mark_among_numbers_is_named(name):
    X, y, groups = as_pandas(*clean(name))
    X["marker"] = ["?", *X["marker"][1:].astype(str)]
    with pytest.raises(ValueError, match=r"'marker'.*to_numeric"):
        fit(name, X, y, groups)


@pytest.mark.parametrize(
    "name",
    sorted(set(ESTIMATORS) - {"GraphSelector", "DFTFeatures", "EnvironmentScaler"}),
)
def test_bad_targets_and_labels_are_named(name):
    X, y, groups = clean(name)
    with pytest.raises(ValueError, match=r"NaN|missing"):
        fit(name, X, np.where(np.arange(180) == 5, np.nan, y), groups)
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        fit(name, X, y, None)
    with pytest.raises(ValueError, match="179 environment labels for 180 rows"):
        fit(name, X, y, groups[1:])
    if not name.startswith("Adaptive"):  # those take one training site
        with pytest.raises(ValueError, match="at least 2 environments"):
            fit(name, X, y, 0 * groups)
    with pytest.raises(ValueError, match="missing label"):
        fit(name, X, y, [None, *groups[1:]])


@pytest.mark.parametrize("name", sorted(set(ESTIMATORS) - {"GraphSelector"}))
@pytest.mark.parametrize("form", ["pandas", "read-only"])
def test_no_rows_is_named(name, form):
    with pytest.raises(ValueError, match=r"0 sample"):
        fit(name, *FORMS[form](*(part[:0] for part in clean(name))))


@pytest.mark.parametrize(
    "name", sorted(set(ESTIMATORS) - {"InvariantExactMatchingSampler"})
)
@pytest.mark.parametrize("form", ["pandas", "polars"])
def test_reordered_columns_are_named(name, form):
    X, y, groups = FORMS[form](*clean(name))
    with pytest.raises(ValueError, match="same order"):
        output(fit(name, X, y, groups), X[NAMES[::-1]])


@each_estimator
def test_pickles_and_leaves_the_global_generator_alone(name):
    X, y, groups = clean(name)
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    fitted = pickle.loads(pickle.dumps(fit(name, X, y, groups)))
    assert_array_equal(output(fitted, X), expected(name))
    assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


@each_estimator
def test_fits_in_threads_agree(name):
    X, y, groups = clean(name)
    # scikit-learn's own use of catch_warnings is not thread-safe.
    with warnings.catch_warnings(), ThreadPoolExecutor(3) as pool:
        fitted = list(pool.map(lambda _: fit(name, X, y, groups), range(3)))
    for estimator in fitted:
        assert_array_equal(output(estimator, X), expected(name))
