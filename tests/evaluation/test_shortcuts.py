"""The audit finds effects of y that vary, whatever else differs between sites."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline

from skcausalrobust import ICPSelector, RobustRegressor, compare, find_shortcuts
from skcausalrobust._core.data import Dataset
from skcausalrobust._core.environments import encode_labels
from skcausalrobust._core.targets import read_target
from skcausalrobust._invariance.shortcuts import Audit
from skcausalrobust._invariance.shortcuts.relations import Relations
from skcausalrobust._invariance.shortcuts.roles import Role
from skcausalrobust._invariance.sites import Sites
from skcausalrobust.datasets import make_hospitals, make_shifted_child, make_two_bit

SEEDS = range(6)
SITE = np.repeat(np.arange(5), [700, 500, 400, 300, 100])
LEVEL = np.array([0.5, 0, 1, 0.25, 0.75])[SITE]
N = len(SITE)


def untidy_sites(seed):
    """Three related causes; each site has its own case mix, offset, noise and name."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(N, 3)) + 0.4 * rng.normal(size=(N, 1))
    X += rng.normal(0, 0.5, (5, 3))[SITE]
    noise = np.exp(rng.normal(0, 0.3, 5))[SITE] * rng.normal(size=N)
    y = X @ [1, 0.6, -0.6] + rng.normal(0, 0.7, 5)[SITE] + noise
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    return rng, frame.assign(beds=100 + 37 * SITE), (y - y.mean()) / y.std()


def found(X, y, groups=SITE, **options):
    return find_shortcuts(None, X, y, groups, **options).shortcuts


def flag(rng, y):
    return (y > 0) == (rng.random(N) < 0.6 + 0.38 * LEVEL)


PLANTED = {
    "slope": lambda r, y: (0.3 + 1.2 * LEVEL) * y + r.normal(0, 0.5, N),
    "flipping": lambda r, y: (2 * LEVEL - 1) * y + r.normal(0, 0.5, N),
    "level": lambda r, y: y + 2 * LEVEL + r.normal(0, 0.5, N),
    "noise": lambda r, y: y + (0.3 + 1.2 * LEVEL) * r.normal(size=N),
    "category": lambda r, y: np.array(list("pqrs"))[
        2 * flag(r, y) + r.integers(2, size=N)
    ],
    "missingness": lambda r, y: np.where(flag(r, y), np.nan, r.normal(size=N)),
}


def test_faint_echoes_of_a_shortcut_go_with_it_and_do_not_clear_it():
    n_right = 0
    for seed in SEEDS:
        rng, X, y = untidy_sites(seed)
        hum = flag(rng, y)
        X["hum"] = hum + rng.normal(0, 0.1, N)
        X["above"], X["below"] = 0.4 * hum + rng.normal(0, 0.5, (2, N))
        n_right += set(found(X, y)) == {"hum", "above", "below"}
    assert n_right >= len(SEEDS) - 1


@pytest.mark.parametrize("kind", PLANTED)
def test_finds_a_planted_shortcut_and_nothing_else(kind):
    n_right = 0
    for seed in SEEDS:
        rng, X, y = untidy_sites(seed)
        X["planted"] = PLANTED[kind](rng, y)
        X.loc[0, ["a", "beds"]] = 99999  # a typo must hide nothing
        n_right += found(X, y) == ["planted"]
    assert n_right >= len(SEEDS) - 1


def test_untidy_sites_alone_have_no_shortcut():
    assert sum(bool(found(*untidy_sites(seed)[1:])) for seed in range(40)) <= 1


def test_a_steady_effect_of_y_is_no_shortcut():
    for seed in SEEDS:
        rng, X, y = untidy_sites(seed)
        assert "steady" not in found(X.assign(steady=y + rng.normal(size=N)), y)


@pytest.mark.parametrize("shared_noise", [0, 0.5])
def test_thirty_columns_with_one_shortcut_are_one_suspect(shared_noise):
    rng, X, y = untidy_sites(0)
    carried = (0.3 + 1.2 * LEVEL) * y + shared_noise * rng.normal(size=N)
    copies = pd.DataFrame((carried + rng.normal(0, 0.5, (30, N))).T).add_prefix("copy")
    report = find_shortcuts(None, X.join(copies), y, SITE)
    assert report.shortcuts == list(copies)
    assert report.table["shortcut"].sum() == 1


def test_missingness_is_a_suspect_apart_from_the_value():
    rng, X, y = untidy_sites(0)
    X["a"] = X["a"].mask(flag(rng, y))
    report = find_shortcuts(HistGradientBoostingRegressor(max_iter=20), X, y, SITE)
    assert report.table.index[report.table["shortcut"]].tolist() == ["missingness of a"]
    assert report.shortcuts == ["a"]


@pytest.mark.parametrize("make", [make_two_bit, make_hospitals])
def test_base_rates_that_differ_hide_nothing(make):
    for seed in range(3):
        X, y, site = make(2000, [0.95, 0.9, 0.85], random_state=seed)
        codes = pd.factorize(site)[0]
        wanted, rate = (
            np.array([0.25, 0.6, 0.4])[codes],
            y.groupby(codes).transform("mean"),
        )
        odds = wanted / (1 - wanted) * (1 - rate) / rate
        kept = np.random.default_rng(seed).random(len(y)) < np.where(y, odds, 1 / odds)
        assert found(X[kept], y[kept], site[kept]) in (["spurious"], ["ward_a"])


def test_several_classes_under_label_shift():
    rng = np.random.default_rng(0)
    y = (rng.random((N, 3)) * np.exp(rng.normal(0, 0.3, (5, 3)))[SITE]).argmax(axis=1)
    steady = np.eye(3)[y] + rng.normal(0, 0.8, (N, 3))
    assert found(steady, y) == []
    copy = np.where(rng.random(N) < 0.4 + 0.5 * LEVEL, y, rng.integers(3, size=N))
    assert found(pd.DataFrame(steady).assign(copy=copy.astype(str)), y) == ["copy"]


# Each condition of the rule has a case that it alone decides.


@pytest.mark.parametrize("is_classes", [False, True])
def test_a_cause_of_varying_strength_is_named_and_kept(is_classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4 * N, 3))
    site = np.tile(SITE, 4)
    y = (
        X @ [0, 1, 1]
        + np.tile(0.3 + 1.2 * LEVEL, 4) * X[:, 0]
        + rng.logistic(size=4 * N)
    )
    report = find_shortcuts(None, X, y > 0 if is_classes else y, site)
    assert report.shortcuts == []
    assert report.table.loc["x0", "role"] == "cause of varying strength"
    # The slope's variance, times that of the probability's gradient for classes.
    expected = (1.2 * LEVEL).var() * (0.19**2 if is_classes else 1)
    assert report.table.loc["x0", "harm"] == pytest.approx(expected, rel=0.35)


@pytest.mark.parametrize("mechanism", ["linear", "nonlinear"])
def test_a_lone_cause_that_shifts_is_not_taken_for_an_effect(mechanism):
    for seed in SEEDS:
        settings = {"n_causes": 1, "mechanism": mechanism, "random_state": seed}
        assert found(*make_shifted_child(cause_shift=[0, 1, 2], **settings)) == []
        both = make_shifted_child(cause_shift=[0, 1], child_shift=[0, 3], **settings)
        assert found(*both) == ["child"]


def test_y_in_other_units_at_each_site_blames_no_column():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=N)
    X = truth[:, None] + rng.normal(size=(N, 3))
    report = find_shortcuts(None, X, truth * (0.5 + LEVEL), SITE)
    assert report.shortcuts == []
    assert set(report.table["verdict"]) == {"all columns weaken together"}


def test_an_effect_of_y_and_of_a_cause_goes_if_the_sites_then_agree():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N, 3))
    y = X.sum(axis=1) + rng.normal(size=N)
    child = y + X[:, 0] + 2 * LEVEL + rng.normal(0, 0.5, N)
    assert found(np.column_stack([X, child]), y) == ["x3"]


def test_causes_whose_shifts_cancel_offsets_by_luck_are_kept():
    site, n_wrong = np.repeat([0, 1], 1000), 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(2000, 5)) + 0.7 * rng.normal(size=(2000, 1))
        X += rng.normal(size=(2, 5))[site]
        y = X @ [2, 1, 0.5, 0, 0] + rng.normal(0, 0.7, 2)[site] + rng.normal(size=2000)
        n_wrong += bool(found(X, y, site))
    assert n_wrong <= 2


def test_related_causes_whose_slopes_vary_are_kept():
    n_wrong = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(N, 3)) + 0.5 * rng.normal(size=(N, 1))
        y = X @ [0, 1, 1] + (0.6 + 0.5 * LEVEL) * X[:, 0] + rng.normal(size=N)
        n_wrong += bool(found(X, y))
    assert n_wrong <= 1


def test_a_slight_variation_does_not_pay():
    X, y, site = make_two_bit(10_000, [0.9, 0.87], n_noise=0, random_state=0)
    assert found(X, y, site, max_shift=30) == ["spurious"]
    table = find_shortcuts(None, X, y, site, max_shift=3).table
    assert table.loc["spurious", "verdict"] == "dropping it would not pay"


def test_repeated_rows_are_no_evidence_given_subjects():
    person = np.repeat(np.arange(200), 10)
    n_found = {"rows": 0, "subjects": 0}
    for seed in range(15):
        rng = np.random.default_rng(seed)
        cause = rng.normal(size=200)
        y = cause + rng.normal(size=200)
        X = np.column_stack([cause, y + rng.normal(size=200)])[person]
        for name, subjects in ("rows", None), ("subjects", person):
            report = find_shortcuts(None, X, y[person], person // 50, subjects=subjects)
            n_found[name] += len(report.table) > 0
    assert n_found["subjects"] <= 1
    assert n_found["rows"] >= 8


def test_the_intervals_of_the_effects_cover():
    slopes, covered = 0.3 + 1.2 * np.array([0.5, 0, 1, 0.25, 0.75]), []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(N, 2))
        y = slopes[SITE] * X[:, 0] + X[:, 1] + (0.5 + LEVEL) * rng.standard_t(5, N)
        effects = find_shortcuts(None, X, y, SITE).effects.loc["x0"]
        truth = slopes * X[:, 0].std()
        covered += list((effects["low"] < truth) & (truth < effects["high"]))
    assert 0.9 < np.mean(covered) < 0.99


def test_the_price_is_the_models_own():
    X, y, site = make_shifted_child(3000, [0.2, 1], random_state=0)
    report = find_shortcuts(LinearRegression(), X, y, site)
    # The child's mean noise variance v leaves v / (1 + v) of y's noise, which is 1.
    assert report.table.loc["child", "price"] == pytest.approx(1 / 1.52, rel=0.1)
    blind = make_column_transformer(("drop", ["child"]), remainder="passthrough")
    report = find_shortcuts(make_pipeline(blind, LinearRegression()), X, y, site)
    assert report.shortcuts == []
    assert report.table.loc["child", "verdict"] == "the model does not use it"


def test_a_word_is_named():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=N)
    words = np.array([f"w{k}" for k in range(500)])
    mood = np.where(y[:, None], 1, -1) * np.linspace(-0.6, 0.6, 500)
    is_used = rng.random((N, 500)) < 0.04 * np.exp(mood)
    marks = np.where(flag(rng, y), " zebra", "")
    texts = [
        " ".join(words[row]) + mark for row, mark in zip(is_used, marks, strict=True)
    ]
    pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression())
    assert find_shortcuts(pipeline, texts, y, SITE).shortcuts == ["zebra"]
    matrix = pipeline[0].fit_transform(texts)
    names = pipeline[0].get_feature_names_out()
    assert sparse.issparse(matrix)
    assert found(matrix, y, feature_names=names) == ["zebra"]
    assert found(matrix.toarray(), y, feature_names=names) == ["zebra"]


def test_rows_of_weight_zero_are_no_evidence():
    X, y, site = make_shifted_child(child_noise=[1, 1, 3], random_state=0)
    assert found(X, y, site) == ["child"]
    assert found(X, y, site, sample_weight=site < 2) == []


@pytest.mark.parametrize(
    ("differs", "words"),
    [
        ("child", "planted"),
        ("mean", "the mean of y differs"),
        ("spread", "the spread of y differs"),
    ],
)
def test_every_tool_says_the_same(differs, words):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(N, 2)), columns=["a", "b"])
    y = X.sum(axis=1) + (differs == "mean") * LEVEL
    y += (1 + (differs == "spread") * LEVEL) * rng.normal(size=N)
    if differs == "child":
        X["planted"] = PLANTED["slope"](rng, y)
    audit = find_shortcuts(LinearRegression(), X, y, SITE)
    robust = RobustRegressor(LinearRegression()).fit(X, y, SITE)
    shift = compare(LinearRegression(), X, y, SITE).shifts.loc["y given X"]
    stable = ICPSelector(select="stable").fit(X, y, SITE).get_feature_names_out()
    assert (
        audit.shortcuts == list(robust.ignored_features_) == list(set(X) - set(stable))
    )
    assert shift["finding"] == "differs"
    for text in audit.verdict, robust.reason_, shift["detail"]:
        assert words in text
        assert ("spread" in text) == (differs == "spread")


@pytest.mark.parametrize("n_sites", [3, 100])
def test_it_prints_plots_and_keeps_names_as_text(n_sites):
    shifts = np.linspace(0, 3, n_sites)
    X, y, site = make_shifted_child(3000 // n_sites, child_shift=shifts, random_state=0)
    name = "<b>$x$</b>"
    report = find_shortcuts(
        LinearRegression(), X.rename(columns={"child": name}), y, site
    )
    assert f"{name} has a level of its own" in str(pickle.loads(pickle.dumps(report)))
    assert "<b>" not in report._repr_html_()
    assert "Mean at an average y" in report.plot().ax_.get_xlabel()
    assert "Change in y" in report.plot(kind="effect").ax_.get_xlabel()


def test_an_empty_report_is_whole(numbers):
    report = find_shortcuts(LinearRegression(), *numbers)
    assert report.table.empty
    assert report.effects.empty
    assert "No shortcut was found" in str(report)
    assert "No shortcut was found" in report._repr_html_()
    report.plot()
    with pytest.raises(ValueError, match="1 names for 3 columns"):
        find_shortcuts(None, *numbers, feature_names=["a"])


def test_the_one_hot_columns_of_a_category_are_one_suspect():
    rng, X, y = untidy_sites(0)
    levels = pd.get_dummies(PLANTED["category"](rng, y), dtype=float)
    report = find_shortcuts(None, X.join(levels), y, SITE)
    assert (
        report.table["columns"].map(sorted).iloc[0] == list("pqrs") == report.shortcuts
    )


def test_two_causes_that_fix_y_between_them_are_no_copies():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N, 2)) * np.column_stack([0.5 + LEVEL, 1.5 - LEVEL])
    y = X.sum(axis=1) * (1 + 0.3 * LEVEL) + 0.1 * rng.normal(size=N)
    effects = y[:, None] + rng.normal(size=(N, 1)) + rng.normal(size=(N, 2))
    assert found(np.column_stack([X, effects]), y) == []


def test_a_u_shaped_cause_that_shifts_is_no_difference():
    rng = np.random.default_rng(0)
    site, X = np.arange(900) // 300, rng.normal(size=(900, 4))
    X[:, 1] += site - 1
    y = X[:, 0] + X[:, 1] ** 2 + rng.normal(size=900)
    report = find_shortcuts(LinearRegression(), X, y, site, random_state=0)
    assert not report.shortcuts
    assert "the mean of y differs" not in str(report)


def test_suspects_with_one_verdict_share_a_sentence():
    rng = np.random.default_rng(0)
    site, X = np.arange(3000) // 500, rng.normal(size=(3000, 3))
    y = (X * rng.uniform(0.5, 2, (6, 3))[site]).sum(axis=1) + rng.normal(size=3000)
    report = find_shortcuts(LinearRegression(), X, y, site, random_state=0)
    assert len(report.table) == 3
    assert str(report).count("is tied to y") < 3
    assert "The same goes for" in " ".join(str(report).split())


def test_a_holiday_is_no_effect_of_y():
    rng = np.random.default_rng(0)
    month, X = np.arange(4800) // 400, rng.normal(size=(4800, 3))
    y = X.sum(axis=1) + rng.normal(size=4800)
    # Prices rise for it, and so do the other columns, as if y had carried them.
    chance = np.where(month == 0, 3, 0.7) * y + rng.logistic(size=4800)
    holiday = (chance > 1) & (month < 2)
    table = find_shortcuts(None, np.column_stack([X, holiday]), y, month).table
    assert not table["shortcut"].any()
    assert "effect of y" not in table["role"].tolist()


def test_a_month_that_predicts_the_other_columns_is_no_effect_of_y():
    rng = np.random.default_rng(0)
    month = rng.integers(12, size=N) - 5.5
    y = (0.1 + 0.5 * LEVEL) * month / 3.5 + rng.normal(size=N)
    listings = 0.1 * y + 0.015 * month + rng.normal(size=N)
    table = find_shortcuts(None, np.column_stack([month, listings]), y, SITE).table
    assert table.loc["x0", "role"] == "unclear"


def test_a_lone_cause_whose_spread_varies_is_no_shortcut():
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        cause = (0.5 + 1.5 * LEVEL) * rng.normal(size=N)
        y = cause + rng.normal(size=N)
        assert found(np.column_stack([cause, y + rng.normal(size=N)]), y) == []


def test_a_lone_cause_that_shifts_stays_though_y_has_offsets():
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        cause = 3 * LEVEL + rng.normal(size=N)
        y = cause + 0.4 * (SITE % 2) + rng.normal(size=N)
        assert found(np.column_stack([cause, y + 2 * rng.normal(size=N)]), y) == []


def test_a_level_that_follows_that_of_y_is_harmless():
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(N, 2))
        within = X.sum(axis=1) + rng.normal(size=N)
        # It follows y more steeply between the sites than within them.
        effect = 0.6 * within + 30 * LEVEL + rng.normal(0, 0.5, N)
        assert found(np.column_stack([X, effect]), within + 30 * LEVEL) == []


def test_a_column_that_shifts_and_says_nothing_of_y_is_no_suspect():
    rng, X, y = untidy_sites(0)
    X["idle"] = 3 * LEVEL + (0.3 + LEVEL) * rng.normal(size=N)
    data = Dataset.of(X, y, read_target(y, "continuous"), encode_labels(SITE))
    audit = Audit(data)
    assert X.shape[1] - 1 not in audit.columns(audit.shortcuts + audit.cleared)


def test_sites_that_agree_only_on_a_constant_make_no_clear_case():
    rng = np.random.default_rng(0)
    year = np.tile(np.arange(20.0), N // 20)
    index = year + 20 * LEVEL + rng.normal(size=N)
    table = find_shortcuts(None, index[:, None], year + rng.random(N), SITE).table
    assert table["verdict"].tolist() == ["possible shortcut"]


def test_a_sure_effect_need_not_vary_from_the_side_of_y():
    # Its slope and noise vary so that y's slope on it is 1/2 at every site.
    slope = 0.3 + 1.4 * LEVEL
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(N, 3))
        y = (X.sum(axis=1) + rng.normal(size=N)) / 2
        effect = slope * y + np.sqrt(2 * slope - slope**2) * rng.normal(size=N)
        assert found(np.column_stack([X, effect]), y + 0.5 * (SITE % 2)) == ["x3"]


@pytest.mark.parametrize(
    ("carried", "error", "name"),
    [
        (1.0, 0.05, "effect of y"),
        (1.0, 0.3, "unclear"),
        (2.0, 0.1, "unclear"),
        (0.0, 0.1, "cause of varying strength"),
    ],
)
def test_a_role_is_named_only_on_evidence(carried, error, name):
    assert Role(carried, error, False, True, True, np.zeros(1)).name == name


def test_columns_whose_ties_cancel_in_their_mean_are_no_clear_case():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N, 3))
    y = (X.sum(axis=1) + rng.normal(size=N)) / 2
    shared = (0.3 + 1.2 * LEVEL) * y + rng.normal(0, 0.5, N)
    twins = shared[:, None] + 0.1 * np.outer(X[:, 0] - X[:, 1], [1, -1])
    table = find_shortcuts(None, np.hstack([X, twins]), y + SITE % 2, SITE).table
    assert table["verdict"][table["shortcut"]].tolist() == ["possible shortcut"]


def test_the_noise_of_a_steady_flag_is_tested_at_its_level():
    rng = np.random.default_rng(0)
    y = rng.choice([-1.0, 1.0], (N, 1))
    flags = np.where(rng.random((N, 1000)) < 0.8, y, -y) + rng.normal(0, 0.3, (N, 1000))
    sites = Sites(SITE, None, None)
    pvalues = Relations(flags, np.ones_like(flags), y, sites).noise.pvalue
    assert 0.02 < np.mean(pvalues < 0.05) < 0.08
