"""Time and peak memory of each component, at a usual size and at ten times that.

Usage: python benchmarks/growth.py    (Linux, since it reads /proc)

Each size runs in a new process, after a small warm-up. Times are processor seconds,
and memory is the peak beyond the input.
"""

import re
import time
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression, LogisticRegression

import skcausalrobust as cr
from skcausalrobust.datasets import make_shifted_child


def table(n_rows, classes=False):
    sizes = [n_rows // 4] * 4
    X, y, groups = make_shifted_child(
        sizes, [0.2, 0.5, 1, 2], n_noise=7, random_state=0
    )
    return X, y > 0 if classes else y, groups


def fit(estimator, classes=False):
    return lambda n_rows: partial(estimator.fit, *table(n_rows, classes))


def tool(function, first):
    return lambda n_rows: partial(function, first, *table(n_rows))


def windows(n_windows):
    signal = np.random.default_rng(0).normal(size=(n_windows, 3, 250))
    signal[:, 0] += 9.8
    return signal


def cutting(n_samples):
    samples = pd.DataFrame(np.random.default_rng(0).normal(size=(n_samples, 3)))
    samples = samples.set_axis(["x", "y", "z"], axis=1)
    samples["recording"] = np.arange(n_samples) // 10_000
    return partial(cr.make_windows, samples, source_rate=100)


def graph_reading(n_nodes):
    graph = nx.gn_graph(n_nodes, seed=0)
    return partial(cr.read_graph, "\n".join(nx.generate_gml(graph)))


def graph_selecting(n_nodes):
    graph = nx.gn_graph(n_nodes, seed=0)
    selector = cr.GraphSelector(graph, n_nodes - 1, mutable=range(0, n_nodes - 1, 2))
    return partial(selector.fit, np.zeros((10, n_nodes - 1)))


def stressing(n_rows):
    *data, scm = make_shifted_child(n_noise=7, return_scm=True, random_state=0)
    model = LinearRegression().fit(*data[:2])
    return partial(cr.stress_test, model, scm, n_samples=n_rows, random_state=0)


def cases():
    sampler, linear = cr.InvariantExactMatchingSampler, LinearRegression()
    stable = cr.ICPSelector(select="stable")
    return {
        "Matching, exact": (2_000, "rows", fit(sampler(solver="exact"))),
        "Matching, approximate": (50_000, "rows", fit(sampler(solver="approximate"))),
        "ICPSelector, regression": (20_000, "rows", fit(stable)),
        "ICPSelector, two classes": (20_000, "rows", fit(stable, classes=True)),
        "AnchorRegressor": (100_000, "rows", fit(cr.AnchorRegressor())),
        "IRMClassifier": (10_000, "rows", fit(cr.IRMClassifier(), classes=True)),
        "RobustRegressor, linear": (10_000, "rows", fit(cr.RobustRegressor(linear))),
        "RobustClassifier, logistic": (
            10_000,
            "rows",
            fit(cr.RobustClassifier(LogisticRegression()), classes=True),
        ),
        "compare, linear": (10_000, "rows", tool(cr.compare, {"pooled": linear})),
        "transfer_matrix": (10_000, "rows", tool(cr.transfer_matrix, linear)),
        "diversity_curve": (10_000, "rows", tool(cr.diversity_curve, linear)),
        "stress_test": (2_000, "rows", stressing),
        "make_windows": (1_000_000, "samples", cutting),
        "DFTFeatures": (
            10_000,
            "windows",
            lambda n: partial(cr.DFTFeatures().fit_transform, windows(n)),
        ),
        "GaitClassifier": (
            2_000,
            "windows",
            lambda n: partial(cr.GaitClassifier().fit, windows(n), np.arange(n) % 2),
        ),
        "read_graph, GML": (500, "nodes", graph_reading),
        "GraphSelector": (500, "nodes", graph_selecting),
    }


def megabytes(field):
    status = Path("/proc/self/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+)", status)[1]) / 1024


def measure(name, scale):
    usual, _, prepare = cases()[name]
    prepare(usual // 10)()
    run = prepare(usual * scale)
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before, start = megabytes("VmRSS"), time.process_time()
    run()
    return time.process_time() - start, megabytes("VmHWM") - before


if __name__ == "__main__":
    rows = []
    with get_context("forkserver").Pool(1, maxtasksperchild=1) as pool:
        for name, (usual, unit, _) in cases().items():
            small, large = (pool.apply(measure, (name, scale)) for scale in (1, 10))
            rows.append(
                {
                    "Component": name,
                    "Usual size": f"{usual:,} {unit}",
                    "Seconds": f"{small[0]:.2f}",
                    "At ten times": f"{large[0]:.2f}",
                    "Ratio": f"{large[0] / small[0]:.1f}",
                    "MB": f"{small[1]:.0f}",
                    "MB at ten times": f"{large[1]:.0f}",
                }
            )
    print(pd.DataFrame(rows).to_markdown(index=False, disable_numparse=True))
