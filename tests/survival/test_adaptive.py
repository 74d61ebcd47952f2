import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks as checks
from sksurv.ensemble import RandomSurvivalForest
from sksurv.linear_model import CoxPHSurvivalAnalysis, IPCRidge

from skcausalrobust import AdaptiveSurvival, LeaveDatasetsOut

MODELS = [
    None,
    CoxPHSurvivalAnalysis(),
    RandomSurvivalForest(20, min_samples_leaf=20),
    IPCRidge(),
]


def true_risk(X, frailty, horizon=0.5):
    return 1 - np.exp(-horizon * np.exp(X[:, 0] - X[:, 1] / 2 + frailty))


@pytest.mark.parametrize("inner", MODELS, ids=lambda model: type(model).__name__)
def test_adapting_brings_the_risks_to_the_sites(cohort, inner):
    model = AdaptiveSurvival(inner, random_state=0).fit(*cohort(900, [0, 0.3, -0.3]))
    X, y, _ = cohort(400, [1.2], seed=1)
    before = model.predict_risk(X, 0.5)
    adapted = pickle.loads(pickle.dumps(model.adapt(X[:100], y[:100])))
    after, truth = adapted.predict_risk(X, 0.5), true_risk(X, 1.2)
    assert np.mean((after - truth) ** 2) < np.mean((before - truth) ** 2) / 3
    assert_allclose(model.predict_risk(X, 0.5), before)
    assert (adapted.n_labels_, model.n_labels_) == (100, 0)
    assert adapted.score(X, y) == pytest.approx(model.score(X, y))
    assert adapted.score(X, y) > 0.68
    curves = adapted.predict_survival_function(X)
    assert_allclose([1 - curve(0.5) for curve in curves], after, atol=1e-12)
    table = adapted.predict_survival_function(X[:5], return_array=True)
    assert table.shape == (5, len(adapted.unique_times_))
    assert (np.diff(table) <= 0).all()


@pytest.mark.parametrize("frozen", [False, True])
def test_unadapted_it_is_the_model_that_it_wraps(cohort, frozen):
    X, y, site = cohort()
    inner = make_pipeline(StandardScaler(), CoxPHSurvivalAnalysis()).fit(X, y)
    model = AdaptiveSurvival(FrozenEstimator(inner) if frozen else inner).fit(
        X, y, site
    )
    expected = [1 - curve(0.7) for curve in inner.predict_survival_function(X)]
    assert_allclose(model.predict_risk(X, 0.7), expected)


def test_batches_add_up_and_sites_are_kept_apart(cohort):
    model = AdaptiveSurvival().fit(*cohort(900, [0, 0.5, -0.5]))
    X, y, site = cohort(200, [1, -1], seed=1)
    names = np.array(["a", "b"])[site]
    both = model.adapt(X[:50], y[:50], names[:50]).adapt(X[50:], y[50:], names[50:])
    alone = model.adapt(X[::2], y[::2])
    assert_allclose(
        both.predict_risk(X, 0.5, names)[::2], alone.predict_risk(X[::2], 0.5)
    )
    assert both.moves_["offset"].round().tolist() == [1, -1]
    known = [model.predict_risk(X, 0.5, groups).mean() for groups in (2, "new", 1)]
    assert known == sorted(known)
    with pytest.warns(UserWarning, match="serves 2 sites"):
        assert_allclose(both.predict(X), model.predict(X))
    with pytest.raises(ValueError, match="serves 2 sites"):
        both.adapt(X, y)


def test_coarse_times_do_not_move_a_site_that_is_like_the_others():
    rng, n = np.random.default_rng(0), 12_000
    time, end = rng.geometric(0.4, n) - 1, rng.integers(5, size=n)
    y = np.rec.fromarrays([time <= end, np.minimum(time, end)], names="event,time")
    X = rng.normal(size=(n, 1))
    model = AdaptiveSurvival().fit(X[::2], y[::2], np.zeros(n // 2))
    adapted = model.adapt(X[1::2], y[1::2])
    for horizon in 0, 2:
        for each in model, adapted:
            assert each.predict_risk(X, horizon).mean() == pytest.approx(
                1 - 0.6 ** (horizon + 1), abs=0.02
            )


def test_a_few_censored_rows_move_it_a_little(cohort):
    X, y, site = cohort()
    model, rows = AdaptiveSurvival().fit(X, y, site), np.flatnonzero(~y.event)[:2]
    assert -0.2 < model.adapt(X[rows], y[rows]).moves_["offset"].item() < 0
    with pytest.raises(ValueError, match="follow-up ends"):
        model.predict_risk(X, 365)


def test_offsets_keep_a_sites_marker_out_of_the_slopes(cohort):
    X, y, site = cohort(3000, np.linspace(-1, 1, 6))
    X[:, 2] += site
    model = AdaptiveSurvival().fit(X, y, site)
    slopes = np.linalg.lstsq(np.c_[X, np.ones(len(X))], model.predict(X))[0][:3]
    assert_allclose(slopes, [1, -0.5, 0], atol=0.08)


def test_raw_wide_and_sparse_tables(cohort):
    X, y, site = cohort()
    raw = pd.DataFrame(
        {
            "marker": np.where(np.arange(600) % 9, np.exp(3 * X[:, 0]), np.nan),
            "stage": pd.cut(X[:, 1], [-9, 0, 1, 9], labels=["I", "II", "III"]).astype(
                str
            ),
            "seen": pd.date_range("2020", periods=600),
            "empty": np.nan,
        }
    )
    rng = np.random.default_rng(1)
    wide = X @ rng.normal(size=(3, 700)) + rng.normal(size=(600, 700))
    for table in raw, wide, sparse.csr_array(X):
        model = AdaptiveSurvival().fit(table[:400], y[:400], site[:400])
        assert model.score(table[400:], y[400:]) > 0.68


def test_weights_count(cohort):
    X, y, site = cohort(1500, [0, 0, 2])
    model = AdaptiveSurvival().fit(X, y, site, sample_weight=100.0 * (site < 2))
    assert model.predict_risk(X, 0.5).mean() == pytest.approx(
        true_risk(X, 0).mean(), abs=0.03
    )


def test_in_a_search_and_by_scikit_learns_rules(cohort, routing):
    X, y, site = cohort(300)
    model = make_pipeline(StandardScaler(), AdaptiveSurvival(CoxPHSurvivalAnalysis()))
    grid = {"adaptivesurvival__estimator__alpha": [1, 10]}
    assert (
        GridSearchCV(model, grid, cv=LeaveDatasetsOut())
        .fit(X, y, groups=site)
        .best_score_
        > 0.7
    )
    for check in (
        checks.check_no_attributes_set_in_init,
        checks.check_parameters_default_constructible,
        checks.check_get_params_invariance,
        checks.check_set_params,
        checks.check_estimators_unfitted,
    ):
        check("AdaptiveSurvival", AdaptiveSurvival())
    inner = AdaptiveSurvival(RandomSurvivalForest(3), random_state=0)
    fits = [clone(inner).set_params(n_jobs=n).fit(X, y, site) for n in (1, 2)]
    assert_allclose(*(fit.adapt(X, y).predict(X) for fit in fits))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_equal_read_only_arrays(cohort, frame):
    X, y, site = cohort(150)
    for each in X, y, site:
        each.setflags(write=False)
    expected = AdaptiveSurvival().fit(X, y, site).adapt(X, y).predict_risk(X, 0.5)
    table = frame(dict(zip("abc", X.T, strict=True)))
    outcome = frame({"days": y.time.copy(), "died": 1 * y.event})
    model = AdaptiveSurvival().fit(table, outcome, list(site)).adapt(table, outcome)
    assert_allclose(model.predict_risk(table, 0.5), expected)


def test_a_subjects_rows_count_once(cohort):
    X, y, site = cohort()
    model, rows = AdaptiveSurvival().fit(X, y, site), np.repeat(np.arange(20), 5)
    repeated = model.adapt(X[rows], y[rows], subjects=rows)
    assert_allclose(repeated.predict(X), model.adapt(X[:20], y[:20]).predict(X))
