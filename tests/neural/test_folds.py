"""Which rows a network is judged on."""

import numpy as np
import pytest

from skcausalrobust.neural._folds import by_environment, by_runs, hold_out


def test_environments_are_held_out_whole():
    codes = np.random.default_rng(0).integers(7, size=300)
    holdouts = by_environment(codes, 0 * codes, 3)
    assert sorted(np.concatenate([each.test for each in holdouts])) == list(range(300))
    for train, test, units in holdouts:
        assert not set(codes[train]) & set(codes[test])
        assert len(set(zip(units, codes[test], strict=True))) == len(set(units))


def test_an_environment_with_most_of_the_rows_is_not_held_out():
    codes = np.repeat([0, 1, 2], [500, 50, 50])
    assert by_environment(codes, 0 * codes, 3) is None


def test_a_class_of_one_environment_is_left_out_of_the_scoring():
    codes, classes = np.arange(30) // 10, np.r_[2, np.arange(29) % 2]
    tested = np.concatenate([each.test for each in by_environment(codes, classes, 3)])
    assert sorted(tested) == list(range(1, 30))


def test_runs_are_consecutive_and_every_fold_has_each_class_of_each_environment():
    codes, classes = np.repeat([0, 1], 240), np.tile(np.repeat([0, 1], [228, 12]), 2)
    for train, test, _ in by_runs(codes, classes, 3):
        assert sorted([*train, *test]) == list(range(480))
        assert np.bincount((2 * codes + classes)[test]).tolist() == [76, 4, 76, 4]
        assert np.mean(np.diff(test) == 1) > 0.85


def test_one_fold_of_very_many_rows_is_enough():
    zeros = np.zeros(60_000, dtype=int)
    assert len(by_runs(zeros, zeros, 3)) == 1


@pytest.mark.parametrize("windows", [False, True])
def test_early_stopping_holds_out_each_stratum_alike(windows):
    strata = np.repeat([0, 1, 2], [100, 50, 3])
    rng = np.random.default_rng(0)
    train, held = hold_out(np.arange(153), strata, 0.2, rng, windows=windows)
    assert np.bincount(strata[held]).tolist() == [20, 10]
    assert len(train) == 123 - 12 * windows
    same_stratum = strata[train, None] == strata[held]
    nearest = np.abs(train[:, None] - held)[same_stratum].min()
    assert nearest == (4 if windows else 1)
