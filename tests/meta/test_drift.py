"""The forecast of a drifting level."""

import numpy as np
import pytest

from skcausalrobust.meta import _drift
from skcausalrobust.meta._drift import follow


def followed(times, levels, noise):
    levels = np.reshape(levels, (-1, 1, 1))
    return follow(np.asarray(times, float), levels, np.full_like(levels, noise**2))


def test_one_kind_of_drift_agrees_with_its_gaussian_process(monkeypatch):
    monkeypatch.setattr(_drift, "_KINDS", np.array([[0.3, 1.0, 0.2]]))
    monkeypatch.setattr(_drift, "_SIZES", np.array([0.5]))
    times = np.array([0, 1, 2, 4, 5, 8, 9.0])
    levels = np.random.default_rng(0).normal(times[:-1], 1)
    drift = followed(times[:-1], levels, 0.4)

    scale = 0.16 + np.mean(np.diff(levels) ** 2 / np.diff(times[:-1]))
    low, high = np.minimum.outer(times, times), np.maximum.outer(times, times)
    bends = low**2 * (3 * high - low) / 6
    kernel = 1e7 + scale * (0.15 * np.eye(7) + 0.35 * low + low * high + 0.1 * bends)
    gain = np.linalg.solve(kernel[:-1, :-1] + 0.16 * np.eye(6), kernel[:-1, -1])
    variance = kernel[-1, -1] - gain @ kernel[:-1, -1]
    assert drift.at(times[-1:]).item() == pytest.approx(gain @ levels, rel=1e-4)
    assert drift.variance(np.ones(1)).item() == pytest.approx(variance, rel=1e-4)


@pytest.mark.parametrize("kind", ["scatter", "walk", "trend"])
def test_it_comes_close_to_the_forecast_that_knows_the_kind(kind):
    rng, times, errors, held = np.random.default_rng(0), np.arange(21), [], []
    for _ in range(150):
        steps = rng.normal(size=21)
        levels = {"scatter": steps, "walk": steps.cumsum(), "trend": times + steps}[
            kind
        ]
        line = np.polyval(np.polyfit(times[:-1], levels[:-1], 1), 20)
        best = {"scatter": levels[:-1].mean(), "walk": levels[-2], "trend": line}[kind]
        drift = followed(times[:-1], levels[:-1], 0.1)
        errors.append(levels[-1] - [drift.at(times[-1:]).item(), best])
        held.append(errors[-1][0] ** 2 < 1.645**2 * drift.variance(np.ones(1)).item())
    ours, theirs = np.mean(np.square(errors), axis=0)
    assert ours < 1.2 * theirs
    assert 0.8 < np.mean(held) < 0.96


def test_scatter_is_seldom_called_a_drift():
    rng = np.random.default_rng(0)
    drifts = (followed(range(12), rng.normal(size=12), 0.5) for _ in range(200))
    assert np.mean(["drifts" in d.in_words("It", "year", None) for d in drifts]) < 0.06
