import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_array_equal

from skcausalrobust import with_environments
from skcausalrobust._core.environments import (
    encode_labels,
    read_environments,
    without_environments,
)
from skcausalrobust._core.environments.measured import split_measurements

CODES = [1, 0, 1, 2, 0]
NAMES = ["b", "a", "b", "c", "a"]
DATES = [dt.date(2020, 1, 1 + code) for code in CODES]
PAIRS = {"site": ["a", "a", "a", "b", "a"], "year": [2021, 2020, 2021, 2020, 2020]}

LABELS = {
    "strings": NAMES,
    "string array": np.array(NAMES),
    "negative integers": [0, -7, 0, 99, -7],
    "huge integers": np.array([2**63 + code for code in CODES], dtype=np.uint64),
    "dates": DATES,
    "timestamps": pd.to_datetime(DATES).tz_localize("Europe/Oslo"),
    "periods": pd.to_datetime(DATES).to_period("D"),
    "intervals": pd.cut(CODES, 3),
    "categorical": pd.Categorical(NAMES, categories=["unused", "a", "b", "c"]),
    "nullable": pd.Series(CODES, dtype="Int64", index=[9, 9, 3, 1, 0]),
    "polars": pl.Series(NAMES),
    "polars dates": pl.Series(DATES),
    "polars categorical": pl.Series(NAMES, dtype=pl.Categorical),
    "one column": np.array(CODES)[:, None],
    "frame": pd.DataFrame(PAIRS),
    "polars frame": pl.DataFrame(PAIRS),
    "multi-index": pd.MultiIndex.from_frame(pd.DataFrame(PAIRS)),
    "tuples": list(zip(*PAIRS.values(), strict=True)),
}


def read(y=None, groups=None, n_samples=5, **options):
    return read_environments(range(n_samples), y, groups, owner="It", **options)


@pytest.mark.parametrize("groups", LABELS.values(), ids=LABELS)
def test_every_kind_of_label_reads_alike_directly_and_through_y(groups):
    direct = read(groups=groups)
    carried = read(with_environments(np.zeros(5), groups))
    assert_array_equal(direct.codes, CODES)
    assert_array_equal(carried.codes, CODES)
    assert carried.labels.tolist() == direct.labels.tolist()
    assert direct.n_environments == 3


@pytest.mark.parametrize(
    "groups",
    [
        ["a", None, "b"],
        [1.0, np.nan, 2.0],
        pd.array([1, None, 2], dtype="Int64"),
        pd.to_datetime(["2020", None, "2021"]),
        pl.Series(["a", None, "b"]),
        pd.DataFrame({"site": ["a", "a", "b"], "year": [1, None, 2]}),
    ],
)
def test_missing_labels_are_located(groups):
    with pytest.raises(ValueError, match=r"1 missing label.*row 1\. Drop"):
        read(groups=groups, n_samples=3)


def test_other_bad_labels_say_what_to_do():
    with pytest.raises(ValueError, match="4 environment labels for 5 rows"):
        read(groups=[0, 0, 1, 1])
    with pytest.raises(ValueError, match=r"at least 2 environments.*\['a'\]"):
        read(groups=["a"] * 5)
    with pytest.raises(ValueError, match=r"groups=frame\['site'\]"):
        read(groups="site")


@pytest.mark.parametrize(
    ("enabled", "advice"), [(False, "enable_metadata_routing=True"), (True, "is on")]
)
def test_no_labels_advice_follows_the_routing_setting(enabled, advice):
    with (
        sklearn.config_context(enable_metadata_routing=enabled),
        pytest.raises(ValueError, match=advice),
    ):
        read()


def test_labels_beat_blocks():
    y = with_environments(np.zeros(5), CODES)
    assert_array_equal(read(y, [0, 1, 2] * 3, n_blocks=2).codes, CODES)
    assert_array_equal(read(None, CODES, n_blocks=2).codes, CODES)
    assert_array_equal(read(n_blocks=2).codes, [0, 0, 0, 1, 1])
    with pytest.raises(ValueError, match="Lower n_blocks"):
        read(n_blocks=6)


def test_with_environments_keeps_the_target_and_can_be_undone():
    y = pd.Series(NAMES, index=[5, 5, 2, 1, 0], name="outcome", dtype="category")
    before = y.copy()
    twice = with_environments(with_environments(y, range(5)), CODES)
    assert_array_equal(read(twice).codes, CODES)
    pd.testing.assert_series_equal(without_environments(twice), before)
    pd.testing.assert_series_equal(y, before)


def test_take_drops_emptied_environments():
    taken = encode_labels(NAMES).take([3, 0, 2])
    assert taken.labels.tolist() == ["b", "c"]
    assert [rows.tolist() for rows in taken.rows()] == [[1, 2], [0]]


def test_continuous_labels():
    def measured(groups, environment_type="auto"):
        parts = split_measurements(encode_labels(groups), environment_type)
        return parts and parts[1][:, 0].tolist()

    assert_array_equal(measured(DATES, "continuous"), CODES)
    assert measured(pd.period_range("2020", periods=9, freq="D")) == list(range(9))
    assert measured([0.5, 0.5, 1.5, 1.5])
    assert measured(range(9))
    assert not measured([1.0, 1.0, 2.0, 2.0])
    with pytest.raises(ValueError, match="identifier"):
        measured(list("abcdefghijkl"))
    with pytest.raises(ValueError, match="numbers or dates"):
        measured(NAMES, "continuous")
