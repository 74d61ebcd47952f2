import numpy as np
import pandas as pd
import polars as pl
import pytest
from pandas.testing import assert_frame_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from skcausalrobust import compare, describe_shifts, find_shortcuts
from skcausalrobust.datasets import load_heart_disease, make_hospitals


def clinic(rng, n=200, spread=0.3):
    z = rng.normal(rng.normal(0, spread, 5), 1, (n, 5))
    return pd.DataFrame(
        {
            "weight": 75 + 10 * z[:, 0],
            "change": pd.Series(z[:, 1]).mask(rng.random(n) < rng.uniform(0, 0.1)),
            "smoker": 1 * (z[:, 2] > 0.5),
            "ward": np.where(z[:, 3] > 0, "a", "b"),
            "day": pd.Timestamp("2020") + pd.to_timedelta(30 * z[:, 4], "D"),
            "name": [f"patient {number}" for number in rng.integers(10**9, size=n)],
            "clinic": f"clinic {rng.integers(10**9)}",
            "altitude": rng.normal(500, 100),
        }
    )


def clinics(seed=0, n_sites=4, **options):
    rng = np.random.default_rng(seed)
    new, *old = (clinic(rng, **options) for _ in range(n_sites + 1))
    X = pd.concat(old, ignore_index=True)
    return X, X["clinic"], new


def found(X, groups, X_new, **options):
    table = describe_shifts(X, groups=groups, X_new=X_new, **options).new_shifts
    return table.query("differs")["aspect"].to_dict()


def every(step, column):
    return np.arange(len(column)) % step == 0


@pytest.mark.parametrize(
    ("name", "spoil", "aspect"),
    [
        ("weight", lambda x: 2.2 * x, "units"),
        ("change", lambda x: 10 * x, "units"),
        ("weight", lambda x: x + 45, "level"),
        ("weight", lambda x: x.mask(every(20, x), -999), "codes"),
        ("weight", lambda x: x.mask(every(10, x), 0), "codes"),
        ("weight", lambda x: x.mask(every(5, x), 35), "codes"),
        ("weight", lambda x: 0 * x + 75, "codes"),
        ("weight", lambda x: x.mask(every(15, x), 100 * x), "range"),
        ("weight", lambda x: x.mask(every(2, x)), "missing values"),
        ("change", lambda x: x * np.nan, "missing values"),
        ("weight", lambda x: x.astype(object).mask(every(50, x), "?"), "type"),
        ("smoker", lambda x: x + 1, "codes"),
        ("ward", lambda x: x.str.upper(), "codes"),
        ("day", lambda x: x - pd.Timedelta(days=9000), "range"),
    ],
)
def test_a_spoilt_column_is_found_and_no_other(name, spoil, aspect):
    X, groups, new = clinics()
    assert found(X, groups, new.assign(**{name: spoil(new[name])})) == {name: aspect}


@pytest.mark.parametrize(("n_sites", "spread"), [(2, 0), (3, 0.3), (8, 0.7)])
def test_a_site_like_the_others_seldom_raises_an_alarm(n_sites, spread):
    sites = (clinics(seed, n_sites, n=60, spread=spread) for seed in range(30))
    assert sum(bool(found(*each)) for each in sites) <= 3


def test_a_huge_new_site_raises_no_alarm_on_names_or_empty_columns():
    X, groups, _ = clinics(n=30)
    new = clinic(np.random.default_rng(1), n=20_000)
    assert found(X.assign(none=np.nan), groups, new.assign(none=np.nan)) == {}


def test_a_shift_counts_only_beyond_those_in_training():
    for spread, expected in [(0, {"weight": "level"}), (1, {})]:
        X, groups, new = clinics(n_sites=8, spread=spread)
        new["weight"] += 85 - new["weight"].mean()
        assert found(X, groups, new) == expected


def test_a_placeholder_in_training_hides_no_change_of_units():
    X, groups, new = clinics()
    X.loc[:120, "weight"] = 0
    assert found(X, groups, new.assign(weight=2.2 * new["weight"])) == {
        "weight": "units"
    }


def test_containers_and_pairing_of_columns():
    X, groups, new = clinics()
    new["weight"] *= 2.2
    assert found(pl.from_pandas(X), groups, new.iloc[:, ::-1]) == {"weight": "units"}
    renamed = new.rename(columns={"weight": "kg"})
    assert found(X, groups, renamed) == {"weight": "presence", "kg": "presence"}
    X, new = (each[["smoker", "weight"]].to_numpy() for each in (X, new))
    for form in np.asarray, sparse.csr_array, np.ndarray.tolist:
        assert found(form(X), groups, form(new)) == {"x1": "units"}
    with pytest.raises(ValueError, match="X has 2 features, but X_new has 1"):
        found(X, groups, new[:, :1])
    with pytest.raises(ValueError, match="no rows"):
        found(X, groups, new[:0])


def test_one_ordinary_row_is_no_alarm_and_the_report_warns():
    X, groups, new = clinics()
    report = describe_shifts(X, groups=groups, X_new=new[:1])
    assert not report.new_shifts["differs"].any()
    assert "gross differences only" in repr(report)


def test_text_stays_text_in_a_notebook():
    X, groups, new = clinics()
    page = describe_shifts(X, groups=groups, X_new=new.assign(ward="<b>"))._repr_html_()
    assert "&lt;b&gt;" in page
    assert "<b>" not in page


def test_it_agrees_with_compare_and_find_shortcuts():
    X, y, site = make_hospitals(400, agreement=[0.95, 0.9, 0.7, 0.6], random_state=0)
    report = describe_shifts(X, y, site)
    whole = compare(LogisticRegression(solver="newton-cholesky"), X, y, site)
    assert_frame_equal(report.shifts, whole.shifts)
    assert_frame_equal(report.feature_shifts, whole.feature_shifts)
    assert report.shortcuts == ["ward_a"]
    audit = find_shortcuts(None, X, y, site)
    assert_frame_equal(report.effects, audit.effects.loc[["ward_a"]])


@pytest.mark.parametrize("gap", [np.nan, 0, "?"])
def test_gaps_that_name_a_site_hide_no_modest_offset(gap):
    rng, site = np.random.default_rng(0), np.arange(1200) % 4
    X = pd.DataFrame(rng.normal(9, 1, (1200, 3)))
    y = X[0] + 0.5 * (site == 3) + rng.normal(size=1200)
    X[2] = X[2].astype(object).mask(site == 3, gap)
    assert describe_shifts(X, y, site).shifts.loc["y given X", "finding"] == "differs"


def test_a_column_that_names_one_site_of_several_leaves_the_question_open():
    rng, site = np.random.default_rng(0), np.arange(800) % 4
    X = np.column_stack([rng.normal(size=800), site == 3])
    shifts = describe_shifts(X, X.sum(axis=1) + rng.normal(size=800), site).shifts
    assert shifts.loc["y given X", "finding"] == "cannot tell"


def test_heart_disease_with_zeros_for_cholesterol(shared):
    X, y, hospital = load_heart_disease(shared / "data/heart_disease")
    X, new = X.fillna({"chol": 0}), hospital == "switzerland"
    assert describe_shifts(X, y, hospital).shifts.loc["y given X", "p_value"] < 0.001
    assert found(X[~new], hospital[~new], X[new]) == {"chol": "codes"}


def test_a_cause_that_interacts_with_a_shifted_one_is_no_difference_in_y_given_x():
    site, alarms = np.repeat([-1, 0, 1], 300), 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(900, 5)) + np.outer(site, [0, 1, 0, 0, 0])
        y = X[:, 0] * X[:, 1] + 2 * np.sin(2 * X[:, 1]) + rng.normal(size=900)
        found = describe_shifts(X, y, site, random_state=seed).shifts["finding"]
        alarms += found["y given X"].startswith("differs")
    assert alarms <= 4
