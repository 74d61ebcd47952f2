"""DFTFeatures against scipy.signal.periodogram, and its memory on a million windows.

python benchmarks/sensor_speed.py
"""

import time
import tracemalloc
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import periodogram
from threadpoolctl import threadpool_limits

from skcausalrobust import DFTFeatures


def best_time(function: Callable[[], object]) -> float:
    times = []
    for _ in range(5):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return min(times)


def working_megabytes(dft: DFTFeatures, window: np.ndarray) -> float:
    """Return the peak beyond the output. The input is a view, so any copy shows."""
    tracemalloc.start()
    features = dft.fit_transform(np.broadcast_to(window, (10**6, *window.shape)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return (peak - features.nbytes) / 1e6


def main() -> None:
    windows = np.random.default_rng(0).normal(5, 2, size=(10_000, 3, 250))
    peer = best_time(partial(periodogram, windows, 50))
    rows = []
    for axes in ("separate", "magnitude", "gravity"):
        dft = DFTFeatures(axes=axes)
        ours = best_time(partial(dft.fit_transform, windows))
        rows.append(
            {
                "axes": axes,
                "fit_transform (ms)": 1000 * ours,
                "periodogram (ms)": 1000 * peer,
                "times faster": peer / ours,
                "working memory (MB)": working_megabytes(dft, windows[0]),
            }
        )
    print(pd.DataFrame(rows).to_markdown(index=False, floatfmt=".1f"))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
