import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import metrics

from skcausalrobust._core import weighted_scores
from skcausalrobust.evaluation._engine.intervals import (
    BootstrappedScores,
    bootstrap_weights,
    mean_difference,
    worst_score,
)
from skcausalrobust.evaluation._engine.pooling import pool_differences


@pytest.fixture(scope="module")
def simulation():
    return runpy.run_path(
        Path(__file__).parents[2] / "benchmarks/evaluation_coverage.py"
    )


@pytest.mark.parametrize(
    "settings", [{"score": "AUC"}, {"score": "RMSE", "subject_effect": 1}]
)
def test_coverage_with_three_environments(simulation, settings):
    world = simulation["World"](n_rows=80, **settings)
    coverage = simulation["coverage"](world, n_runs=50)
    assert coverage.pop("called better") <= 0.04
    assert coverage.min() >= 0.88
    assert coverage["one environment"] < 1


def accuracies(correct):
    n = correct.shape[1]
    weights = next(bootstrap_weights(np.arange(n), 200, seed=0))
    return BootstrappedScores(
        correct.mean(axis=1),
        correct @ weights.T / n,
        np.full(len(correct), n),
        np.zeros(len(correct), dtype=bool),
        (0.0, 1.0),
    )


def test_accuracy_gets_about_wilsons_interval_even_when_perfect():
    hits = np.array([50, 85, 100])
    low, high = accuracies(np.arange(100) < hits[:, None]).bounds(0.05)
    expected = [stats.binomtest(n, 100).proportion_ci(method="wilson") for n in hits]
    assert_allclose(np.column_stack([low, high]), expected, atol=0.012)


def test_worst_of_many_equal_environments_allows_for_bad_luck():
    rng = np.random.default_rng(0)
    draws = [accuracies(rng.random((40, 30)) < 0.7) for _ in range(200)]
    assert np.mean([worst_score(scores, 0.05).high >= 0.7 for scores in draws]) > 0.92
    assert np.mean([scores.bounds(0.05)[1].min() >= 0.7 for scores in draws]) < 0.6


def test_the_interval_of_a_difference_allows_for_shared_training_rows():
    differences = np.array([0.1, 0.3, 0.25, 0.2])
    error = differences.std(ddof=1) * np.sqrt(1 / 4 + 1 / 3)
    expected = stats.t.interval(0.95, 3, differences.mean(), error)
    assert_allclose(mean_difference(differences, 0.05)[1:], expected)


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("roc_auc", metrics.roc_auc_score),
        ("balanced_accuracy", metrics.balanced_accuracy_score),
        ("r2", metrics.r2_score),
    ],
)
def test_weighted_scores_equal_scikit_learns_with_ties(name, reference):
    rng = np.random.default_rng(0)
    y, predicted = rng.integers(2, size=(2, 60))
    weights = next(bootstrap_weights(np.arange(60) // 3, 5, seed=0))
    assert (weights[:, ::3] == weights[:, 2::3]).all()
    expected = [reference(y, predicted, sample_weight=each) for each in weights]
    assert_allclose(getattr(weighted_scores, name)(y, predicted, weights), expected)


def test_differences_cover_when_one_site_dwarfs_the_others():
    rng, sizes = np.random.default_rng(0), np.array([1000, 200, 40])
    noise, held = sizes**-0.5, []
    for _ in range(300):
        seen = rng.normal(0, 0.1, 3) + rng.normal(0, noise)
        resampled = seen[:, None] + rng.normal(0, noise[:, None], (3, 100))
        found, p_value = pool_differences(seen, resampled, sizes, 0.05)
        held.append(found.low <= 0 <= found.high)
        assert held[-1] == (p_value >= 0.05)
    assert np.mean(held) > 0.93
