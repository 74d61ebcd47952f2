"""How the time of each component grows with ten times the rows, columns or sites.

Usage: python benchmarks/growth.py [NAME ...]    (Linux, since it reads /proc)

Each component runs in a new process, after a warm-up at its usual size. Times are
processor seconds, and memory is the highest peak beyond the input.
"""

import re
import sys
import time
import warnings
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression, LogisticRegression

import skcausalrobust as cr

LINEAR = LinearRegression()
SCALES = [(1, 1, 1), (10, 1, 1), (1, 10, 1), (1, 1, 10)]


def table(n_rows, n_columns, n_sites, classes=False):
    """Two causes, a child of y whose strength differs by site, and noise."""
    rng, site = np.random.default_rng(0), np.arange(n_rows) % n_sites
    X = rng.normal(size=(n_rows, n_columns))
    X[:, 0] += rng.normal(size=n_sites)[site]
    y = X[:, 0] - X[:, 1] + rng.normal(size=n_rows)
    X[:, 2] += y * np.linspace(-0.5, 2, n_sites)[site]
    return X, y > 0 if classes else y, site


def on_table(function, *first, n_rows=1000, classes=False):
    def prepare(*size):
        return partial(function, *first, *table(*size, classes))

    return (n_rows, 10, 4), prepare


def adapting(estimator, X, y, site):
    return estimator.fit(X, y, site).adapt(X[:30], y[:30]).predict(X)


def deployed(call, classes=False, forward=False):
    """Time a call on a fitted adaptive estimator, with as many rows of new sites."""

    def prepare(n_rows, n_columns, n_sites):
        X, y, site = table(n_rows, n_columns, n_sites, classes)
        kind = cr.AdaptiveClassifier if classes else cr.AdaptiveRegressor
        model = kind(LogisticRegression() if classes else LINEAR, forward=forward)
        return partial(call, model.fit(X, y, site), X + 0.3, y, site + n_sites)

    return (1000, 10, 4), prepare


def censoring(function):
    def run(X, y, site):
        outcome = np.rec.fromarrays([X[:, 3] < 1, np.exp(y / 3)], names="event,time")
        return function(X, outcome, site)

    return on_table(run)


def checking(X, y, site):
    return cr.describe_shifts(X, y, site, X_new=X + 0.3, estimator=LINEAR.fit(X, y))


def paging(*size):
    return cr.compare(LINEAR, *table(*size)).to_html


def scoring(X, y, site):
    return cr.environment_scores(LINEAR.fit(X, y), X, y, site)


def testing(X, y, site):
    return cr.invariance_test(y, X[:, 0] - X[:, 1], site)


def splitting(X, y, site):
    return list(cr.LeaveDatasetsOut().split(X, y, site))


def on_windows(function, n_windows):
    def prepare(n_windows, n_times, _):
        signal = np.random.default_rng(0).normal(size=(n_windows, 3, n_times))
        signal[:, 0] += 9.8
        return partial(function, signal, np.arange(n_windows) % 2)

    return (n_windows, 250, None), prepare


def cutting(n_samples, n_channels, n_recordings):
    samples = pd.DataFrame(
        np.random.default_rng(0).normal(size=(n_samples, n_channels))
    )
    channels = list(samples)
    samples["recording"] = np.arange(n_samples) * n_recordings // n_samples
    return partial(cr.make_windows, samples, channels=channels, source_rate=100)


def on_graph(prepare):
    return (None, 500, None), lambda _, n, __: prepare(nx.gn_graph(n, seed=0), n - 1)


def reading(graph, _):
    return partial(cr.read_graph, "\n".join(nx.generate_gml(graph)))


def selecting(graph, last):
    selector = cr.GraphSelector(graph, last, mutable=range(0, last, 2))
    return partial(selector.fit, np.zeros((10, last)))


def adjusting(graph, last):
    return partial(cr.adjustment_set, graph.reverse(), last - 1, last)


def model_of(n_variables):
    share = 3 / n_variables
    return cr.SCM.random_linear(n_variables, edge_probability=share, random_state=0)


def sampling(n_rows, n_variables, n_sites):
    return partial(model_of(n_variables).sample, n_rows // n_sites, [{}] * n_sites)


def stressing(n_rows, n_variables, _):
    scm = model_of(n_variables)
    model = LinearRegression().fit(*scm.sample(random_state=0)[:2])
    return partial(cr.stress_test, model, scm, n_samples=n_rows, n_repeats=2)


def cases():
    sampler, logistic = cr.InvariantExactMatchingSampler, LogisticRegression()
    icp = cr.ICPSelector(select="all", max_size=2)
    return {
        "compare": on_table(cr.compare, {"pooled": LINEAR}),
        "transfer_matrix": on_table(cr.transfer_matrix, LINEAR),
        "diversity_curve": on_table(cr.diversity_curve, LINEAR),
        "adaptation_curve": on_table(cr.adaptation_curve, LINEAR),
        "describe_shifts": on_table(cr.describe_shifts),
        "find_shortcuts": on_table(cr.find_shortcuts, LINEAR),
        "environment_scores": on_table(scoring, n_rows=20_000),
        "invariance_test": on_table(testing, n_rows=20_000),
        "LeaveDatasetsOut": on_table(splitting, n_rows=20_000),
        "ICPSelector(max_size=2)": on_table(icp.fit),
        "ICPSelector(max_size=2), classes": on_table(icp.fit, classes=True),
        "RobustRegressor, linear": on_table(cr.RobustRegressor(LINEAR).fit),
        "RobustClassifier, logistic": on_table(
            cr.RobustClassifier(logistic).fit, classes=True
        ),
        "AdaptiveRegressor, linear": on_table(adapting, cr.AdaptiveRegressor(LINEAR)),
        "AdaptiveClassifier, logistic": on_table(
            adapting, cr.AdaptiveClassifier(logistic), classes=True
        ),
        "adapt, many sites": deployed(
            lambda m, X, y, g: m.adapt(X, y, groups=g).predict(X, g)
        ),
        "adapt, no labels": deployed(lambda m, X, *_: m.adapt(X).predict(X), True),
        "adapt, periods": deployed(
            lambda m, X, y, g: m.adapt(X, y, groups=g).predict(X), forward=True
        ),
        "estimate_score": deployed(lambda m, X, *_: m.estimate_score(X), True),
        "predict_interval": deployed(lambda m, X, *_: m.predict_interval(X)),
        "AdaptiveSurvival": censoring(partial(adapting, cr.AdaptiveSurvival())),
        "compare, censored": censoring(
            partial(cr.compare, cr.AdaptiveSurvival(), horizon=1)
        ),
        "compare, periods": on_table(
            lambda X, y, g: cr.compare(LINEAR, X, y, g + 1990)
        ),
        "ICPSelector(max_size=2), censored": censoring(icp.fit),
        "describe_shifts, new rows": on_table(checking),
        "to_html": ((1000, 10, 4), paging),
        "AnchorRegressor": on_table(cr.AnchorRegressor().fit, n_rows=20_000),
        "InvariantSubspace": on_table(cr.InvariantSubspace().fit),
        "EnvironmentScaler": on_table(cr.EnvironmentScaler().fit, n_rows=20_000),
        "Matching, exact": on_table(sampler(solver="exact").fit),
        "Matching, approximate": on_table(
            sampler(solver="approximate").fit, n_rows=5000
        ),
        "InvariantMatchingRegressor": on_table(
            cr.InvariantMatchingRegressor(LINEAR).fit
        ),
        "SCM.sample": ((20_000, 10, 4), sampling),
        "stress_test": ((1000, 5, None), stressing),
        "make_windows": ((200_000, 3, 20), cutting),
        "DFTFeatures": on_windows(cr.DFTFeatures().fit_transform, 2000),
        "DFTFeatures, phase": on_windows(
            cr.DFTFeatures(phase=True).fit_transform, 2000
        ),
        "GaitClassifier": on_windows(cr.GaitClassifier().fit, 200),
        "read_graph, GML": on_graph(reading),
        "GraphSelector": on_graph(selecting),
        "adjustment_set": on_graph(adjusting),
        "RobustRegressor, default": on_table(cr.RobustRegressor().fit),
        "RobustClassifier, default": on_table(cr.RobustClassifier().fit, classes=True),
        "RobustRegressor, periods": on_table(cr.RobustRegressor(forward=True).fit),
        **{
            f"{name}, 10 epochs": on_table(
                getattr(cr, name)(max_epochs=10).fit, classes="Classifier" in name
            )
            for name in ("IRMClassifier", "VRExRegressor", "GroupDROClassifier")
        },
    }


def megabytes(field):
    status = Path("/proc/self/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+)", status)[1]) / 1024


def cost(run):
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before, start = megabytes("VmRSS"), time.process_time()
    n_calls = 0
    while (spent := time.process_time() - start) < 0.1:  # the clock may tick slowly
        run()
        n_calls += 1
    return spent / n_calls, megabytes("VmHWM") - before


def measure(name):
    warnings.simplefilter("ignore")
    usual, prepare = cases()[name]
    prepare(*usual)()
    costs = []
    for scales in SCALES:
        size = [n and n * scale for n, scale in zip(usual, scales, strict=True)]
        applies = not costs or tuple(size) != usual
        costs.append(cost(prepare(*size)) if applies else (np.nan, 0))
    seconds, peaks = np.transpose(costs)
    ratios = ["" if np.isnan(r) else f"{r:.1f}" for r in seconds[1:] / seconds[0]]
    shape = " × ".join(f"{n:,}" for n in usual if n)  # noqa: RUF001
    return name, shape, f"{seconds[0]:.3f}", *ratios, f"{peaks.max():.0f}"


if __name__ == "__main__":
    print("| Component | Usual size | Seconds | Rows | Columns | Environments | MB |")
    print("| --- | --- |" + " ---: |" * 5, flush=True)
    wanted = [name for name in cases() if name.startswith(tuple(sys.argv[1:]) or "")]
    with get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        for row in pool.imap(measure, wanted):
            print("|", " | ".join(row), "|", flush=True)
