"""DFTFeatures against scipy.signal.periodogram, and its memory on many windows.

python benchmarks/sensor_speed.py
"""

import time
import timeit
import tracemalloc
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import periodogram
from threadpoolctl import threadpool_limits

from skcausalrobust import DFTFeatures

SHAPES = [(10_000, 3, 250), (100, 3, 250), (1000, 3, 3000)]
SETTINGS = [(False, 3), (False, 8), (True, 3), (True, 8), (True, 25)]


def best_time(function: Callable[[], object]) -> float:
    return min(timeit.repeat(function, timer=time.process_time, number=1, repeat=7))


def working_megabytes(dft: DFTFeatures, window: np.ndarray) -> float:
    """Return the peak beyond the output. The input is a view, so any copy shows."""
    tracemalloc.start()
    features = dft.fit_transform(np.broadcast_to(window, (10**5, *window.shape)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return (peak - features.nbytes) / 1e6


def main() -> None:
    inputs = [np.random.default_rng(0).normal(5, 2, size=shape) for shape in SHAPES]
    peers = [best_time(partial(periodogram, windows, 50)) for windows in inputs]
    print("periodogram, ms:", np.round(1000 * np.array(peers), 1))
    rows = []
    for phase, top in SETTINGS:
        for axes in ("separate", "magnitude", "gravity"):
            dft = DFTFeatures(max_frequency=top, axes=axes, phase=phase)
            row = {"phase": phase, "max_frequency": top, "axes": axes}
            for windows, peer in zip(inputs, peers, strict=True):
                ours = best_time(partial(dft.fit_transform, windows))
                row[f"{len(windows)} x {windows.shape[2]}"] = ours / peer
            rows.append(row | {"memory, MB": working_megabytes(dft, inputs[0][0])})
    print(pd.DataFrame(rows).to_markdown(index=False, floatfmt=".2f"))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
