"""InvariantSubspace removes shortcuts, keeps causes, and its test holds its level."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg
from scipy.stats import ortho_group
from sklearn import config_context
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline

from skcausalrobust import InvariantSubspace
from skcausalrobust._invariance.sites import Sites
from skcausalrobust.datasets import make_two_bit
from skcausalrobust.preprocessing._directions import Differences

each_target = pytest.mark.parametrize("is_classes", [True, False])


def planted(strengths, n_rows=500, n_columns=10, rates=(0.5,), offset=0, seed=0):
    """y shows steadily in one direction, by ``strengths`` in another; sites in a third.

    With ``rates=None`` it is a quantity.
    """
    axes = np.linalg.qr(np.random.default_rng(0).normal(size=(n_columns, 3)))[0].T
    rng = np.random.default_rng([1, seed])
    site = np.repeat(np.arange(len(strengths)), n_rows)
    if rates is None:
        y = rng.normal(size=len(site))
    else:
        y = np.where(
            rng.random(len(site)) < np.resize(rates, site[-1] + 1)[site], 1, -1
        )
    latent = np.column_stack([2 * y, np.take(strengths, site) * y, offset * (site % 2)])
    return latent @ axes + rng.normal(size=(len(y), n_columns)), y, site


def score_after(subspace, train, test):
    model = LogisticRegression() if train[1].dtype == int else LinearRegression()
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(subspace, model).fit(*train[:2], groups=train[2])
        return pipeline.score(*test[:2])


def test_the_roots_solve_the_generalised_eigenproblem():
    X, y, site = planted([1, 1.2, 1.5], n_rows=2000, n_columns=4, offset=0.3)
    cells = 2 * site + (y > 0)
    by_class, by_cell = (
        np.array([X[labels == k].mean(axis=0) for k in range(labels.max() + 1)])[labels]
        for labels in (cells % 2, cells)
    )
    between, residuals = by_cell - by_class, X - by_class
    expected = linalg.eigvalsh(between.T @ between, residuals.T @ residuals)[::-1]
    roots = Differences(X, y[:, None] * 1.0, Sites(site, None, None), "all").roots
    assert_allclose(roots[:2] ** 2, expected[:2], rtol=0.1)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"rates": None},
        {"rates": (0.5, 0.2, 0.7), "offset": 3, "n_rows": 1500},
        {"rates": (0, 0.5, 0.5, 0.5), "strengths": (1, 1, 3, 5), "n_rows": 1500},
        {"strengths": (-2, 3, 6), "n_rows": 60, "n_columns": 300},
    ],
    ids=["classes", "quantity", "base rates and offsets", "missing class", "wide"],
)
def test_a_spread_shortcut_is_removed(settings):
    train = planted(**{"strengths": (1, 3, 5)} | settings)
    rates = (0.5,) if train[1].dtype == int else None
    test = planted([-6], 1000, train[0].shape[1], rates, seed=1)
    assert score_after(InvariantSubspace(0), train, test) < 0.65
    assert score_after(InvariantSubspace(), train, test) > 0.72


def test_a_rotated_two_bit_task_is_solved_though_the_shortcut_pays_in_training():
    rotation = ortho_group.rvs(10, random_state=0)
    train, test = (
        (np.asarray(X) @ rotation, np.asarray(y, dtype=int), np.asarray(site))
        for X, y, site in [
            make_two_bit(random_state=0),
            make_two_bit(agreement=[0.1], random_state=1),
        ]
    )
    assert score_after(InvariantSubspace(), train, test) > 0.7


def test_a_faint_shortcut_is_placed_by_its_spread():
    rng = np.random.default_rng(0)
    site, y = np.repeat([0, 1, 2], 3000), rng.choice([-1, 1], 9000)
    flag = np.where(rng.random(9000) < 0.94 + 0.025 * site, y, -y)
    X = rng.normal(0, 0.3, (9000, 10)) + flag[:, None]
    directions = InvariantSubspace(1).fit(X, y, site).directions_
    assert abs(directions.sum()) / np.sqrt(10) > 0.9995


def test_a_shortcut_whose_effects_cancel_in_the_pool_is_removed():
    X, y, site = planted([-3, 0, 3])
    assert InvariantSubspace().fit(X, y, site).n_directions_ == 1


def test_an_effect_of_y_that_sites_shift_is_removed():
    rng = np.random.default_rng(0)
    site, cause = np.repeat([0, 1, 2], 1000), rng.normal(size=3000)
    y = cause + rng.normal(size=3000)
    X = np.column_stack([cause, y + site + rng.normal(0, 0.5, 3000)])
    directions = InvariantSubspace().fit(X, y, site).directions_
    assert_allclose(abs(directions), [[0, 1]], atol=0.1)


@each_target
@pytest.mark.parametrize("change", ["mean", "spread", "both, with site intercepts"])
@pytest.mark.parametrize("seed", range(3))
def test_causes_that_shift_are_kept(is_classes, change, seed):
    rng = np.random.default_rng(seed)
    site, X = np.repeat([0, 1, 2], 600), rng.normal(size=(1800, 5))
    X[:, 0] *= 1 + site * (change != "mean")
    X[:, 0] += (site - 1) * (change != "spread")
    y = X[:, :3].sum(axis=1) + rng.logistic(size=1800)
    y += 0.5 * (site % 2) * ("site" in change)
    subspace = InvariantSubspace().fit(X, y > 0 if is_classes else y, site)
    assert subspace.n_significant_ > 0
    assert_array_equal(subspace.transform(X), X)


@pytest.mark.parametrize("seed", range(3))
def test_the_only_signal_is_kept_though_its_gain_differs(seed):
    rng = np.random.default_rng(seed)
    site, y = np.repeat([0, 1, 2], 500), rng.normal(size=1500)
    X = rng.normal(size=(1500, 100)) + (np.take([0.3, 0.4, 0.6], site) * y)[:, None]
    subspace = InvariantSubspace().fit(X, y, site)
    assert subspace.n_significant_ > 0
    assert subspace.n_directions_ == 0


def test_an_offset_that_tells_nothing_about_y_is_removed():
    X, y, site = planted([0, 0], offset=5)
    cleaned = InvariantSubspace().fit(X, y, site).transform(X)
    assert_allclose(cleaned[site == 0].mean(0), cleaned[site == 1].mean(0), atol=0.2)


@pytest.mark.parametrize(
    ("sizes", "n_columns", "rates", "noise", "spread"),
    [
        ((40, 40, 40), 5, (0, 0.2, 0.7), "standard_normal", 0),
        ((1, 3, 5, 60), 5, (0.5,), "standard_cauchy", 0),
        ((30, 15, 10), 200, (0.5,), "standard_normal", 1),
    ],
    ids=["base rates", "tiny and heavy-tailed", "wide with unequal noise"],
)
def test_the_level_holds(sizes, n_columns, rates, noise, spread):
    rng = np.random.default_rng(0)
    site, n_false = np.repeat(np.arange(len(sizes)), sizes), 0
    for _ in range(100):
        y = rng.random(len(site)) < np.resize(rates, len(sizes))[site]
        X = getattr(rng, noise)((len(y), n_columns)) * (1 + spread * site[:, None])
        subspace = InvariantSubspace("significant", random_state=rng)
        n_false += subspace.fit(X + y[:, None], y, site).n_directions_ > 0
    assert n_false <= 10


def test_several_directions_are_counted_with_three_classes():
    rng = np.random.default_rng(0)
    site, y = np.repeat(np.arange(4), 200), rng.integers(3, size=800)
    X = rng.normal(size=(800, 12)) + 3 * np.eye(12)[y]
    X[:, -3:] += rng.normal(size=(4, 3, 3))[site, y]
    subspace = InvariantSubspace().fit(X, np.array(list("abc"))[y], site)
    assert subspace.n_directions_ == 3
    assert np.sum(subspace.directions_[:, -3:] ** 2) > 2.8


def test_units_constant_columns_and_repeats_change_nothing():
    X, y, site = planted([1, 3, 5])
    subspace, units = InvariantSubspace(), np.logspace(-6, 6, 10)
    cleaned = subspace.fit(X, y, site).transform(X)
    assert_allclose(subspace.transform(cleaned), cleaned, atol=1e-9)
    other = np.column_stack([(X + 7) * units, np.ones(len(X))])
    result = subspace.fit(other, y, site).transform(other)
    assert_allclose(result[:, :-1] / units - 7, cleaned, atol=1e-2)
    assert_allclose(result[:, -1], 1)


def test_zero_directions_is_neutral_and_too_many_are_refused():
    X, y, site = planted([1, 5])
    assert_array_equal(InvariantSubspace(0).fit(X, y, site).transform(X), X)
    with pytest.raises(ValueError, match="at most 2"):
        InvariantSubspace(3).fit(X, y, site)


@pytest.mark.parametrize("flat", ["X", "y", "y within sites"])
def test_degenerate_data_pass_through(flat):
    X, y, site = planted([0, 0], n_rows=30)
    X, y = {"X": (0 * X, y), "y": (X, 0 * y), "y within sites": (X, site)}[flat]
    cleaned = InvariantSubspace().fit(X, y, site).transform(X)
    assert np.isfinite(cleaned).all()
    assert flat == "y" or np.array_equal(cleaned, X)


@pytest.mark.parametrize("n_columns", [5, 100])
def test_the_level_holds_for_repeated_rows_given_subjects(n_columns):
    rng, person = np.random.default_rng(0), np.repeat(np.arange(45), 6)
    n_false = {"rows": 0, "subjects": 0}
    for _ in range(60):
        y = rng.normal(size=45)[person] + 0.5 * rng.normal(size=270)
        X = rng.normal(size=(45, n_columns))[person] + y[:, None]
        X += 0.5 * rng.normal(size=X.shape)
        for name, subjects in ("rows", None), ("subjects", person):
            step = InvariantSubspace("significant", random_state=rng)
            n_false[name] += step.fit(X, y, person % 3, subjects).n_directions_ > 0
    assert n_false["rows"] > 40
    assert n_false["subjects"] <= 7


def test_a_shortcut_is_removed_given_subjects():
    X, y, site = planted([1, 3, 5])
    assert InvariantSubspace().fit(X, y, site, np.arange(1500) // 5).n_directions_ == 1


@pytest.mark.parametrize(("spread", "n_removed"), [(0.15, 0), (1, 1)])
def test_a_direction_goes_only_if_its_harm_exceeds_its_price(spread, n_removed):
    rng = np.random.default_rng(0)
    site, cause = np.repeat(np.arange(8), 500), rng.normal(size=4000)
    y = cause + rng.normal(size=4000)
    effect = y + spread * np.linspace(-1.5, 1.5, 8)[site] + rng.normal(0, 0.3, 4000)
    subspace = InvariantSubspace().fit(np.column_stack([cause, effect]), y, site)
    assert (subspace.n_significant_, subspace.n_directions_) == (1, n_removed)


@pytest.mark.parametrize(("related", "offset"), [(0, 1.0), (1, 0.15)])
def test_a_cause_that_is_read_with_an_offset_stays(related, offset):
    site = np.repeat([0, 1, 2], 500)
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(1500, 3)) + related * rng.normal(size=(1500, 1))
        y = X @ [2, 1, 0.5] + 0.5 * rng.normal(size=1500)
        X[:, 0] += offset * (site - 1)
        assert InvariantSubspace().fit(X, y, site).n_directions_ == 0
