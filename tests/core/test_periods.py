"""One rule tells periods from sites, and puts any spelling of them on one time axis."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from skcausalrobust import LeaveDatasetsOut, with_environments
from skcausalrobust._core.environments import (
    Calendar,
    are_periods,
    encode_labels,
    read_environments,
)

MONTHS = pd.period_range("2023-10", periods=6, freq="M")
DAYS = MONTHS.to_timestamp()
SPELLINGS = {
    "periods": MONTHS,
    "dates": DAYS,
    "zoned": DAYS.tz_localize("Asia/Tokyo"),
    "objects": list(DAYS.date),
    "polars": pl.Series(list(DAYS.date)),
    "ends": MONTHS.end_time,
    "month first": DAYS.strftime("%m/%Y"),
    "year first": DAYS.strftime("%Y-%b"),
    "iso": MONTHS.astype(str),
    "named": DAYS.strftime("%b %Y"),
    "slashes": DAYS.strftime("%Y/%m/%d"),
    "number": DAYS.strftime("%Y%m").astype(int),
    "categories": pd.Categorical(MONTHS.astype(str), ordered=True),
}


def calendar(groups):
    return Calendar.of(encode_labels(groups))


def ordered(labels):
    return pd.Categorical(labels, labels, ordered=True)


@pytest.mark.parametrize("fitted", SPELLINGS)
def test_any_spelling_is_placed_by_any_other(fitted):
    environments = encode_labels(SPELLINGS[fitted])
    assert are_periods(environments)
    assert environments.codes.tolist() == list(range(6))
    own = Calendar.of(environments)
    assert own.step_name == "month"
    for asked in SPELLINGS.values():
        assert own.steps(asked, 6).tolist() == list(range(-5, 1))


@pytest.mark.parametrize(
    ("groups", "unit", "later", "steps"),
    [
        ([2000, 2005, 2010, 2020], "5 years", 2030, 2),
        (["2023Q3", "2023Q4", "2024Q1"], "quarter", "2024-Q4", 3),
        (["2023-W51", "2023-W52", "2024-W01"], "week", "2024-W03", 2),
        (["Q4 2020", "Q1 2021"], "quarter", "2021-08-15", 2),
        (["2010/11", "2011/12", "2012/13"], "year", "2014/15", 2),
        (ordered([11, 12, 1, 2])[:2], "period", 1, 1),
        ([3, 5, 7], "period", 13, 3),
        (["wave 9", "wave 10", "wave 11"], "period", "Wave 13", 2),
        (ordered([11, 12, 1, 2])[:3], "period", 2, 1),
        (ordered(["spring", "summer"]), "period", ordered(["summer", "fall"])[1:], 1),
    ],
)
def test_steps_follow_the_spacing(groups, unit, later, steps):
    assert calendar(groups).step_name == unit
    assert calendar(groups).steps(later, 1) == pytest.approx(steps, abs=0.01)


@pytest.mark.parametrize(
    ("groups", "expected"),
    [
        ([1, 2, 3], False),
        ([2001.5, 2002.5], False),
        ([100001, 100002], False),
        (["Oslo", "2020-01"], False),
        (["2020 north", "2021 north"], False),
        ([(2020, 1), (2020, 2)], False),
        (pd.Categorical(["a", "b"]), False),
        (pd.qcut(np.arange(10), 2), False),
        (pd.cut(np.arange(2000, 2010), 2), True),
        (ordered(["before", "after"]), True),
        (["2020", "2021"], True),
    ],
)
def test_what_counts_as_periods(groups, expected):
    assert are_periods(encode_labels(groups)) == expected


def test_an_order_travels_with_y_and_with_some_rows():
    y = with_environments(np.arange(3), ordered(["May", "June", "July"]))[1:]
    environments = read_environments(y, y, None, owner="test")
    assert environments.labels.tolist() == ["June", "July"]
    assert are_periods(encode_labels(environments.for_model(None)))


def test_a_forward_split_takes_written_dates_in_time():
    splits = LeaveDatasetsOut(forward=True).split(DAYS, groups=SPELLINGS["named"])
    assert [test.tolist() for _, test in splits] == [[1], [2], [3], [4], [5]]


def test_labels_without_an_order_are_refused():
    with pytest.raises(ValueError, match="ordered=True"):
        calendar(["Jan", "Feb", "Mar"])
    with pytest.raises(ValueError, match=r"cannot place.*forward=False"):
        calendar(MONTHS).steps(["Oslo"], 1)
    with pytest.raises(ValueError, match="2 labels for 3 rows"):
        calendar(MONTHS).steps(MONTHS[:2], 3)


def test_dates_that_read_two_ways_are_named():
    groups = ["01/02/2024", "01/03/2024"]
    with pytest.warns(UserWarning, match="day or the month"):
        assert not are_periods(encode_labels(groups))
    with pytest.raises(ValueError, match="day or the month"):
        calendar(groups)
