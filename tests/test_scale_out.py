"""Threads, processes and a Dask cluster give the serial results; Ctrl-C stops a fit."""

import os
import signal
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import cloudpickle
import joblib
import numpy as np
import pytest
import sklearn
from distributed import Client, LocalCluster
from imblearn.pipeline import Pipeline
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeRegressor

import skcausalrobust as cr
from skcausalrobust.datasets import make_shifted_child

# Worker processes cannot import a test module.
cloudpickle.register_pickle_by_value(sys.modules[__name__])


def table():
    return make_shifted_child(100, [0.2, 0.6, 1], n_noise=0, random_state=0)


def full_search(n_jobs):
    rng = np.random.default_rng(0)
    y, groups = np.tile([0, 1], 60), np.repeat([0, 1, 2], 40)
    phase = 2 * np.pi * np.outer(1 + y, np.arange(100) / 25)
    windows = np.sin(phase)[:, None] + 3 * rng.normal(size=(120, 1, 100))
    pipe = Pipeline(
        [
            ("dft", cr.DFTFeatures(sampling_rate=25, resolution=0.5)),
            ("icp", cr.ICPSelector(select="stable")),
            ("match", cr.InvariantExactMatchingSampler(threshold=40, n_jobs=n_jobs)),
            ("irm", cr.IRMClassifier(cr.MLP, max_epochs=10, random_state=0)),
        ]
    )
    search = GridSearchCV(
        pipe,
        {"irm__penalty_weight": [0, 1]},
        scoring="neg_log_loss",
        cv=cr.LeaveDatasetsOut(),
        error_score="raise",
        n_jobs=n_jobs,
    )
    with sklearn.config_context(enable_metadata_routing=True):
        return search.fit(windows, y, groups=groups).cv_results_["mean_test_score"]


def report(n_jobs, pooled=None):
    models = {"pooled": pooled or LinearRegression(), "anchor": cr.AnchorRegressor()}
    scores = cr.compare(models, *table(), n_jobs=n_jobs).scores
    assert scores["score"].notna().all()
    return scores[["score", "low", "high"]].to_numpy()


def nonlinear_icp(n_jobs):
    tree = DecisionTreeRegressor(max_depth=3)
    icp = cr.ICPSelector(select="all", estimator=tree, n_jobs=n_jobs, random_state=0)
    return np.r_[icp.fit(*table()).pvalues_, icp.best_pvalue_]


def automatic(n_jobs):
    robust = cr.RobustRegressor(LinearRegression(), n_jobs=n_jobs, random_state=0)
    return robust.fit(*table()).report_["loss"].to_numpy()


def shortcuts(n_jobs):
    X, y, groups = make_shifted_child(300, [0.1, 1, 3], n_noise=1, random_state=0)
    found = cr.find_shortcuts(LinearRegression(), X, y, groups, n_jobs=n_jobs)
    assert found.shortcuts
    frames = (found.table, found.effects)
    return np.concatenate(
        [f.select_dtypes("number").to_numpy().ravel() for f in frames]
    )


def adapted(n_jobs):
    X, y, groups = table()
    options = {"n_jobs": n_jobs, "random_state": 0}
    regressor = cr.AdaptiveRegressor(LinearRegression(), **options).fit(X, y, groups)
    classifier = cr.AdaptiveClassifier(LogisticRegression(), **options)
    classifier.fit(X, y > 0, groups)
    return np.hstack(
        [
            regressor.adapt(X[:20], y[:20] + 1).predict_interval(X),
            classifier.adapt(X[:20], y[:20] > 1).predict_proba(X),
        ]
    )


def default_model(n_jobs):
    X, y, groups = table()
    options = {"n_jobs": n_jobs, "random_state": 0}
    for_sites = cr.RobustRegressor(**options).fit(X, y, groups)
    for_periods = cr.AdaptiveRegressor(**options).fit(X, y, groups + 2020)
    return np.c_[for_sites.predict(X), for_periods.predict_interval(X)]


def survival(n_jobs):
    X, y, groups = table()
    y = np.rec.fromarrays([np.arange(len(y)) % 4 > 0, np.exp(y)], names="event,time")
    model = cr.AdaptiveSurvival(n_jobs=n_jobs, random_state=0).fit(X, y, groups)
    scores = cr.compare(model, X, y, groups, horizon=1, n_jobs=n_jobs).scores["score"]
    return np.r_[model.adapt(X[:30], y[:30]).predict_risk(X, 1), scores]


JOBS = [full_search, report, nonlinear_icp, automatic, shortcuts, adapted]
JOBS += [default_model, survival]


@cache
def serial(job):
    return job(None)


@pytest.mark.parametrize("backend", ["threading", "loky"])
@pytest.mark.parametrize("job", JOBS)
def test_local_backends(job, backend):
    with joblib.parallel_config(backend):
        assert_allclose(job(2), serial(job), rtol=1e-5)


class KillsItsWorkerOnce(LinearRegression):
    def __init__(self, marker=None, client_pid=None):
        super().__init__()
        self.marker, self.client_pid = marker, client_pid

    def fit(self, X, y):
        if os.getpid() != self.client_pid and not Path(self.marker).exists():
            Path(self.marker).touch()
            os._exit(1)
        return super().fit(X, y)


def test_a_dask_cluster_even_when_a_worker_dies(tmp_path):
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        local_directory=tmp_path,
    )
    fatal = KillsItsWorkerOnce(str(tmp_path / "died"), os.getpid())
    expected = [serial(job) for job in JOBS]
    with cluster, Client(cluster), joblib.parallel_config("dask"):
        for job, result in zip(JOBS, expected, strict=True):
            assert_allclose(job(-1), result, rtol=1e-5)
        assert_allclose(report(-1, fatal), serial(report))
    assert (tmp_path / "died").exists()


LONG_FIT = """
import signal
import numpy as np
import skcausalrobust as cr

signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.random.default_rng(0).normal(size=(90_000, 30))
y, groups = X[:, 0] + X[:, -1], np.arange(90_000) % 3
cr.{short}.fit(X[:300, :4], y[:300], groups[:300])
print(flush=True)
cr.{long}.fit(X[:, :-1], y, groups)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
@pytest.mark.parametrize(
    ("short", "long"),
    [
        (
            "InvariantExactMatchingSampler()",
            "InvariantExactMatchingSampler(solver='exact', n_jobs=2)",
        ),
        ("ICPSelector(select='all')", "ICPSelector(select='all', max_sets=2**29)"),
        ("IRMRegressor(max_epochs=1)", "IRMRegressor(max_epochs=10**6)"),
    ],
    ids=["matching", "icp", "irm"],
)
def test_ctrl_c_ends_a_fit_of_minutes(short, long):
    command = [sys.executable, "-c", LONG_FIT.format(short=short, long=long)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as fit:
        try:
            fit.stdout.readline()
            time.sleep(1.5)
            fit.send_signal(signal.SIGINT)
            _, errors = fit.communicate(timeout=30)
        finally:
            fit.kill()
    assert errors.rstrip().endswith(b"KeyboardInterrupt")
