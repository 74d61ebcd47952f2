"""A column that arrives in another form is read alike, or refused by its name."""

import io
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

from skcausalrobust import (
    AdaptiveRegressor,
    RobustRegressor,
    describe_shifts,
    find_shortcuts,
)
from skcausalrobust._core.tables import TableReader


def table(seed, n=240):
    rng = np.random.default_rng(seed)
    hours = pd.to_timedelta(rng.integers(0, 20_000, n), "h")
    words = [f"word{k}" for k in range(60)]
    return pd.DataFrame(
        {
            "count": rng.integers(0, 90, n),
            "dose": rng.normal(5, 0.3, n).round(1),
            "flag": rng.random(n) < 0.4,
            "code": pd.Categorical(rng.integers(1, 5, n)),
            "ward": rng.choice(["North", "South", "East"], n),
            "day": (pd.Timestamp("2020") + hours).normalize(),
            "time": pd.Timestamp("2020", tz="Europe/Paris") + hours,
            "stay": hours / 100,
            "note": [" ".join(rng.choice(words, 7)) for _ in range(n)],
        }
    )


def as_type(dtype):
    return lambda column: column.astype(dtype)


def written(pattern):
    return lambda column: column.dt.strftime(pattern)


def in_several_zones(column):
    zones = np.resize(["UTC", "Asia/Tokyo", "America/Lima"], len(column))
    return pd.Series(list(map(pd.Timestamp.tz_convert, column, zones)), dtype=object)


def through_csv(column):
    return pd.read_csv(io.StringIO(column.to_csv(index=False))).iloc[:, 0]


ANY = [as_type(object), as_type(str), as_type("string[pyarrow]")]
NUMBER = [*ANY, through_csv, as_type("Float64"), as_type("float64[pyarrow]")]
FORMS = {
    "count": [*NUMBER, *map(as_type, [float, "Int64", "uint8", "int32[pyarrow]"])],
    "dose": [*NUMBER, as_type("float32"), lambda c: c.astype(str).map(Decimal)],
    "flag": [*NUMBER, *map(as_type, [int, "boolean", "bool[pyarrow]"])],
    "code": [
        lambda c: c.astype(float).astype("category"),
        lambda c: c.astype("float32").astype("category"),
        lambda c: c.astype(str).astype("category"),
        lambda c: c.cat.set_categories([9, 4, 3, 2, 1]),
    ],
    "ward": [*ANY, through_csv, as_type("category"), lambda c: c.map(str.encode)],
    "day": [
        *ANY,
        *map(as_type, ["M8[s]", "category", "timestamp[ms][pyarrow]"]),
        as_type("date32[pyarrow]"),
        *map(written, ["%Y-%m-%dT%H:%M:%S", "%Y/%m/%d", "%d.%m.%Y", "%m/%d/%Y"]),
        *map(written, ["%d %b %Y", "%B %d, %Y", "%d-%b-%Y", "%m/%d/%Y %I:%M %p"]),
        lambda c: c.dt.date,
        lambda c: c.dt.to_period("D"),
        lambda c: c.dt.tz_localize("UTC"),
        lambda c: c.astype(str).mask(c.index % 2 == 0, c.dt.strftime("%d/%m/%Y")),
    ],
    "time": [as_type("timestamp[us, tz=Europe/Paris][pyarrow]")],
    "stay": [*ANY, as_type("duration[us][pyarrow]")],
    "note": [*ANY, as_type("category")],
}
# A model that was fitted on these would differ, but a fitted one must take them.
LATER_FORMS = {
    "count": [as_type("category")],
    "code": [as_type(int), as_type(float), lambda c: c.astype(float).astype(str)],
    "ward": [lambda c: c.str.upper() + " "],
    "time": [as_type(str), in_several_zones, lambda c: c.dt.tz_convert("Asia/Tokyo")],
}
EVERY_FORM = [
    (name, form)
    for forms in (FORMS, LATER_FORMS)
    for name in forms
    for form in forms[name]
]
SITE = np.arange(240) % 4


def outcome(X):
    days = (X["day"] - pd.Timestamp("2020")).dt.days
    y = X["count"] / 30 + 4 * (X["dose"] > 5) + X["flag"] + days / 300
    return y + X["code"].astype(int) % 2 + (X["ward"] == "East") + SITE[: len(X)] / 3


@pytest.fixture(scope="module")
def models():
    X = table(0)
    model = AdaptiveRegressor(random_state=0).fit(X, outcome(X), SITE)
    return model.estimator_, model.adapt(X[:30], outcome(X)[:30])


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    st.integers(0, 1000),
    st.fixed_dictionaries({n: st.sampled_from(forms) for n, forms in FORMS.items()}),
    st.fixed_dictionaries({n: st.sampled_from(forms) for n, forms in FORMS.items()}),
)
def test_any_form_in_training_and_any_later_one_are_read_alike(seed, first, second):
    old, new = table(seed, 80), table(seed + 1, 60)
    expected = TableReader().fit(old).floats(new)
    old, new = (
        X.assign(**{name: form(X[name]) for name, form in forms.items()})
        for X, forms in [(old, first), (new, second)]
    )
    assert_allclose(TableReader().fit(old).floats(new), expected, rtol=1e-6)


@pytest.mark.parametrize(("name", "form"), EVERY_FORM)
def test_every_form_gives_the_same_predictions(models, name, form):
    X = table(1, 60)
    for model in models:
        found = model.predict(X.assign(**{name: form(X[name])}))
        assert_allclose(found, model.predict(X), rtol=1e-9)


@pytest.mark.parametrize("name", FORMS)
def test_gaps_change_no_other_row_however_they_are_written(models, name):
    X, model = table(1, 40), models[1]
    is_gap = X.index % 7 == 0
    masked = X.assign(**{name: X[name].mask(is_gap)})
    expected = model.predict(masked)
    assert_allclose(expected[~is_gap], model.predict(X)[~is_gap], rtol=1e-9)
    for mark in "?", "", "NA", None:
        marked = X.assign(**{name: X[name].astype(object).mask(is_gap, mark)})
        assert_allclose(model.predict(marked), expected, rtol=1e-9)
    for empty in np.nan, None, pd.NaT:
        batch = X[is_gap].assign(**{name: empty})
        assert_allclose(model.predict(batch), expected[is_gap], rtol=1e-9)


def test_one_row_and_other_containers(models):
    X, model = table(1, 12), models[1]
    expected = model.predict(X)
    saved = pd.read_csv(io.StringIO(X.to_csv(index=False)))
    for row in 0, 5:
        assert_allclose(model.predict(saved[row : row + 1]), expected[row], rtol=1e-6)
    plain = X.assign(code=X["code"].astype(int))
    for frame in saved, pl.from_pandas(plain), pa.Table.from_pandas(plain):
        assert_allclose(model.predict(frame), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("dose", lambda c: c.astype(str).str.replace(".", ",")),
        ("dose", lambda c: c.astype(object).mask(c.index == 3, "high")),
        ("dose", lambda c: c.mask(c.index == 3, np.inf)),
        ("count", lambda c: pd.to_datetime(c, unit="D")),
        ("flag", lambda c: c.map({True: "a", False: "b"})),
        ("code", lambda c: c.cat.rename_categories(list("abcd"))),
        ("ward", lambda c: pd.factorize(c)[0]),
        ("day", lambda c: c.dt.year),
        ("day", written("%m/%d/%y")),
        ("ward", lambda c: pd.factorize(c)[0].astype(str)),
        ("stay", lambda c: pd.Timestamp("2020") + c),
        ("dose", lambda c: c.astype(object).mask(c.index == 3, "<5")),
        ("day", lambda c: "03/04/2021"),
        ("day", lambda c: c.astype(str).mask(c.index == 3, "soon")),
        ("day", lambda c: c.dt.tz_localize("Asia/Tokyo")),
        ("time", lambda c: c.dt.tz_localize(None)),
        ("stay", lambda c: c.dt.total_seconds()),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(models, name, form):
    X = table(1, 20)
    for model in models:
        with pytest.raises(ValueError, match=f"column '{name}'"):
            model.predict(X.assign(**{name: form(X[name])}))


def test_training_settles_the_order_of_day_and_month_and_its_own_marks():
    old = pd.DataFrame(
        {"day": ["25/03/2021"] * 30, "lab": [*map(str, range(29)), "<5"]}
    )
    new = pd.DataFrame({"day": ["03/04/2021"], "lab": [">90"]})
    read = TableReader().fit(old).transform(new)
    assert read["day"][0] == pd.Timestamp("2021-04-03")
    assert np.isnan(read["lab"][0])


@pytest.mark.parametrize("values", [["01/02/2024", "01/03/2024"], ["1,5", "2,25"]])
def test_ambiguous_text_stops_the_default_model_but_no_check(values):
    column = [
        f"{row}{values[0]}" if "," in values[0] else values[row % 2]
        for row in range(60)
    ]
    X, y = pd.DataFrame({"odd": column, "x": range(60)}), np.arange(60.0) % 7 + 0.5
    with pytest.raises(ValueError, match="column 'odd'"):
        RobustRegressor().fit(X, y, SITE[:60])
    assert not describe_shifts(X, y, SITE[:60]).shortcuts


def test_other_unicode_for_the_same_text():
    reader = TableReader().fit(pd.DataFrame({"place": ["caf\xe9"], "level": [1.0]}))
    new = pd.DataFrame({"place": ["cafe\u0301"], "level": ["\u2212\uff11.5"]})
    assert reader.transform(new).iloc[0].tolist() == ["caf\xe9", -1.5]


def test_labels_that_differ_only_in_case_stay_apart():
    X = pd.DataFrame({"genotype": ["AA", "Aa", "aa"]})
    assert_array_equal(TableReader().fit(X).transform(X)["genotype"], X["genotype"])


def test_times_of_day_are_the_same_labels_with_or_without_seconds():
    typed = pd.DataFrame({"round": ["8:00", "14:30", "08:00"]})
    times = typed.map(lambda text: pd.Timestamp(text).time())
    reader = TableReader().fit(times)
    assert_frame_equal(reader.transform(typed), reader.transform(times))


def test_the_audit_and_the_shift_checks_read_every_form_alike():
    X = table(0).drop(columns="note")
    X["time"] = X["time"].dt.tz_convert("UTC")
    y = outcome(X)
    X["dose"] = (5 + (0.1 + SITE / 5) * (y - y.mean()) + X["count"] % 5 / 10).round(1)
    other = X.assign(
        dose=X["dose"].astype(str),
        day=X["day"].dt.strftime("%d.%m.%Y"),
        code=X["code"].astype(float).astype("category"),
        time=in_several_zones(X["time"]),
    )
    first, second = (describe_shifts(each, y, SITE) for each in (X, other))
    assert_frame_equal(first.shifts, second.shifts, atol=1e-3)
    tables = [find_shortcuts(None, each, y, SITE).table for each in (X, other)]
    assert len(tables[0])
    assert_frame_equal(*tables, atol=1e-3)
    checks = describe_shifts(X, groups=SITE, X_new=other).new_shifts
    assert not checks["differs"].any()


def test_adapting_names_the_columns_of_a_raw_table(models):
    named = {name.split()[1].split("_")[0] for name in models[1].moves_.index[2:]}
    assert named == set(FORMS)


def test_a_mark_counts_as_a_gap_in_a_shortcut_of_the_gaps():
    rng, site = np.random.default_rng(0), np.arange(3000) % 3
    X = pd.DataFrame(rng.normal(size=(3000, 3)), columns=list("abc"))
    y = X.sum(axis=1) + rng.normal(size=3000)
    is_gap = (y > 0) == (rng.random(3000) < 0.65 + 0.15 * site)
    X["a"] = X["a"].astype(object).mask(is_gap, "?")
    model = RobustRegressor(random_state=0).fit(X, y, site)
    assert model.choice_ == "subset"
    assert "missingness of a" in model.reason_


@pytest.mark.parametrize(
    "cells",
    [
        ["2020-01-01", "9999-12-31"],
        ["1/25/99", "2/3/01"],
        [[1, 2], "?"],
        [b"caf\xe9", b"tea"],
        pd.array([[1], [2]], pd.ArrowDtype(pa.list_(pa.int64()))),
    ],
    ids=["far date", "short years", "lists", "bytes", "Arrow lists"],
)
def test_odd_cells_are_read(cells):
    X = pd.DataFrame({"odd": pd.Series(cells).take(np.arange(60) % 2), "x": range(60)})
    y = np.arange(60) % 7 + 0.5
    assert np.isfinite(RobustRegressor().fit(X, y, np.arange(60) % 3).predict(X)).all()
    assert not describe_shifts(X, y, np.arange(60) % 3, X_new=X).shortcuts


def test_text_without_words_is_encoded():
    rng = np.random.default_rng(0)
    answers = [" ".join(rng.choice(list("ABCD"), 8)) for _ in range(240)]
    X, y = (
        pd.DataFrame({"answers": answers}),
        [each.count("A") + 0.5 for each in answers],
    )
    assert RobustRegressor(random_state=0).fit(X, y, SITE).score(X, y) > 0.8
