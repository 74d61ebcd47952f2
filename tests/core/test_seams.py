"""What passes between the library, a user's model and the rest of the process."""

import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sklearn
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import skcausalrobust as cr
from skcausalrobust._core.hiding import without_columns
from skcausalrobust._core.warning_filters import silenced

WRAPPERS = [cr.RobustRegressor, cr.AdaptiveRegressor, cr.InvariantMatchingRegressor]


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X, site = rng.normal(size=(240, 3)), np.arange(240) % 4
    return X, X[:, 0] + 0.3 * rng.normal(size=240), site


class Untagged:
    def get_params(self, deep=True):
        return {}

    def fit(self, X, y):
        self.coef_ = np.linalg.lstsq(X, y)[0]
        return self

    def predict(self, X):
        return X @ self.coef_


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_model_needs_no_tags(wrapper, data):
    X, y, site = data
    shortcut = y * np.array([1, -1, 2, 0.1])[site] + X[:, 2] / 2
    X = np.column_stack([X[:, :2], shortcut])
    assert wrapper(Untagged()).fit(X, y, site).score(X, y) > 0.8
    assert cr.find_shortcuts(Untagged(), X, y, site).loss < 0.2


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_score_passes_the_environments_on(wrapper, data):
    X, y, site = data
    model = wrapper(make_pipeline(cr.EnvironmentScaler(), Ridge()))
    with sklearn.config_context(enable_metadata_routing=True):
        scores = cross_val_score(
            model,
            X,
            y,
            cv=cr.LeaveDatasetsOut(),
            params={"groups": site},
        )
    assert scores.min() > 0.75


def test_weights_after_the_sampler_are_refused_by_its_name(data):
    X, y, site = data
    with sklearn.config_context(enable_metadata_routing=True):
        sampler, model = cr.InvariantExactMatchingSampler(), Ridge()
        pipeline = make_sampling_pipeline(
            sampler, model.set_fit_request(sample_weight=True)
        )
        with pytest.raises(
            ValueError, match="InvariantExactMatchingSampler drops rows"
        ):
            pipeline.fit(X, y, groups=site, sample_weight=np.ones(240))
        # The library's own way of fitting cuts them with the rows.
        report = cr.compare(pipeline, X, y, site, sample_weight=site + 1, shifts=False)
    assert report.problems.empty


def test_a_models_error_is_not_retried(data):
    attempts = []

    def use(model):
        attempts.append(model)
        raise RuntimeError("mine")

    for drop in False, True:
        with pytest.raises(RuntimeError, match="mine"):
            without_columns(Ridge(), [0], use, drop=drop)
    assert len(attempts) == 2


def test_columns_stay_in_place_for_a_model_that_counts_them(data):
    model = HistGradientBoostingRegressor(max_iter=2, monotonic_cst=[1, 0, 0])
    fitted = without_columns(model, [1], lambda m: m.fit(*data[:2]), drop=True)
    assert fitted[-1].n_features_in_ == 3


def test_threads_leave_the_warning_filters_as_they_were(data):
    X, y, site = data
    jobs = [
        lambda: cr.RobustRegressor(random_state=0).fit(X[:80], y[:80], site[:80]),
        lambda: cr.compare(Ridge(), X, y, site),
        lambda: cr.AdaptiveRegressor(Ridge()).fit(X, y, site),
    ]
    before = list(warnings.filters), warnings.showwarning
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda job: job(), jobs * 2))
    assert (warnings.filters, warnings.showwarning) == before


def test_one_thread_is_silenced_and_no_other():
    with warnings.catch_warnings(record=True, action="always") as caught, silenced():
        warnings.warn("ours", stacklevel=1)
        other = threading.Thread(target=warnings.warn, args=["theirs"])
        other.start()
        other.join()
    assert [str(each.message) for each in caught] == ["theirs"]
