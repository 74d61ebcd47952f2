"""Time ICPSelector against causalicp in one run, and measure its memory.

Usage: python benchmarks/icp_speed.py

The last cases press on the limit of sets, and take a few minutes together.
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


def all_invariant(n_features: int, n_rows: int = 3000) -> list[np.ndarray]:
    """The worst case: no set is rejected early, and every one has to be recorded."""
    X, y, groups = problem(n_features, n_rows)
    return [X, np.random.default_rng(0).normal(size=len(y)), groups]


def binary(n_features: int, n_rows: int = 3000) -> list[np.ndarray]:
    X, y, groups = problem(n_features, n_rows)
    return [X, y > 0, groups]


def all_matter(n_features: int) -> list[np.ndarray]:
    """Two classes that depend on every feature, so that no two sets' fits are alike."""
    X, _, groups = problem(n_features)
    noise = np.random.default_rng(0).logistic(size=len(X))
    return [X, X.sum(axis=1) / 2 + noise > 0, groups]


def median_seconds(function: Callable[[], object]) -> float:
    """Repeat for a second, or run once if that takes longer."""
    times = []
    while sum(times) < 1:
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return float(np.median(times))


def main() -> None:
    X, y, groups = problem(12)
    blocks = [np.column_stack([y, X])[groups == label] for label in range(3)]
    peer = median_seconds(partial(causalicp.fit, blocks, 0, precompute=True))
    rows = [("causalicp, 12 features", 2**12, "yes", peer)]
    for name, make, size, test in [
        ('`"normal"`, 12 features', problem, [12], "normal"),
        ("Default, 12 features", problem, [12], "robust"),
        ("Default, 12 features, all invariant", all_invariant, [12], "robust"),
        ("Two classes, 12 features", binary, [12], "robust"),
        ("Two classes, 12 features, all matter", all_matter, [12], "robust"),
        ("Two classes, 36 features", binary, [36], "robust"),
        ("Default, 1,000 features", problem, [1000], "robust"),
        ("Default, 12 features, a million rows", problem, [12, 10**6], "robust"),
        ("Default, 20 features", problem, [20], "robust"),
        ("Default, 20 features, all invariant", all_invariant, [20], "robust"),
        ("The same on 100,000 rows", all_invariant, [20, 10**5], "robust"),
        ("Default, 22 features", problem, [22], "robust"),
        ("Default, 22 features, all invariant", all_invariant, [22], "robust"),
        ("Two classes, 16 features", binary, [16], "robust"),
        ("Two classes, 16 features, all matter", all_matter, [16], "robust"),
        ("Two classes, 12 features, a million rows", binary, [12, 10**6], "robust"),
    ]:
        icp = ICPSelector(test=test, select="all")
        seconds = median_seconds(partial(icp.fit, *make(*size)))
        rows.append((name, icp.n_tested_, "yes" if icp.exhaustive_ else "no", seconds))
    table = pd.DataFrame(rows, columns=["Case", "Sets", "Exhaustive", "Seconds"])
    ours = table.set_index("Case").loc["Default, 12 features", "Seconds"]
    print(f"On the same problem, the default is {peer / ours:,.0f} times faster.\n")
    formats = ("", "", "", ".3f")
    print(table.to_markdown(index=False, floatfmt=formats, intfmt=","), flush=True)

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
