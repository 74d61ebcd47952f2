"""Time ICPSelector against causalicp in one run, and measure its memory.

Usage: python benchmarks/icp_speed.py
"""

import time
import tracemalloc
from collections.abc import Callable
from functools import partial

import causalicp
import numpy as np
import pandas as pd

from skcausalrobust import ICPSelector
from skcausalrobust.datasets import make_shifted_child


def problem(n_features: int, n_rows: int = 3000) -> list[np.ndarray]:
    """Two shifted causes, a shifted effect and noise, in three environments."""
    data = make_shifted_child(
        -(-n_rows // 3),
        cause_shift=[0, 1, -1],
        child_shift=[0, 3, 1],
        n_noise=n_features - 3,
        random_state=0,
    )
    return [np.ascontiguousarray(each) for each in data]


def all_invariant(n_features: int) -> list[np.ndarray]:
    """The worst case: no set is rejected early, and every one has to be recorded."""
    X, y, groups = problem(n_features)
    return [X, np.random.default_rng(0).normal(size=len(y)), groups]


def binary(n_features: int) -> list[np.ndarray]:
    X, y, groups = problem(n_features)
    return [X, y > 0, groups]


def median_seconds(function: Callable[[], object]) -> float:
    """Repeat for a second, or run once if that takes longer."""
    times = []
    while sum(times) < 1:
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def main() -> None:
    X, y, groups = problem(12)
    blocks = [np.column_stack([y, X])[groups == label] for label in range(3)]
    peer = median_seconds(partial(causalicp.fit, blocks, 0, precompute=True))
    rows = [("causalicp, 12 features", 2**12, peer)]
    for name, data, test in [
        ("`normal`, 12 features", problem(12), "normal"),
        ("`normal`, 12 features, all invariant", all_invariant(12), "normal"),
        ("Default, 12 features", problem(12), "robust"),
        ("Default, 12 features, all invariant", all_invariant(12), "robust"),
        ("Default, 20 features", problem(20), "robust"),
        ("Default, 20 features, all invariant", all_invariant(20), "robust"),
        ("Binary target, 12 features", binary(12), "robust"),
        ("Binary target, 36 features, screened", binary(36), "robust"),
        ("Default, 1,000 features, screened", problem(1000), "robust"),
        ("Default, 12 features, a million rows", problem(12, 10**6), "robust"),
    ]:
        icp = ICPSelector(test=test, select="all")
        seconds = median_seconds(partial(icp.fit, *data))
        rows.append((name, icp.n_tested_, seconds))
    table = pd.DataFrame(rows, columns=["Case", "Sets", "Seconds"])
    table["Times faster"] = peer / table["Seconds"]
    print(table.to_markdown(index=False, floatfmt=("", "", ".3f", ".1f"), intfmt=","))

    X, y, groups = problem(12, 10**6)
    for name, target in [("continuous", y), ("binary", y > 0)]:
        tracemalloc.start()
        ICPSelector(select="all", max_sets=None if target is y else 16).fit(
            X, target, groups
        )
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"\nA million rows, {name}: allocates {peak / X.nbytes:.2f} times X.")


if __name__ == "__main__":
    main()
