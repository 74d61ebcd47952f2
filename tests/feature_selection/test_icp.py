"""ICPSelector's options, results and search budget."""

import tracemalloc

import joblib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.svm import LinearSVC
from sklearn.tree import ExtraTreeRegressor

from skcausalrobust import ICPSelector
from skcausalrobust.datasets import make_hospitals, make_shifted_child


def shifted(n_samples=400, n_noise=2, **settings):
    """The columns are cause_1, cause_2, child, and noise."""
    return make_shifted_child(
        n_samples,
        cause_shift=[0, 1, -1],
        child_shift=[0, 3, 1],
        n_noise=n_noise,
        random_state=0,
        **settings,
    )


def fit(X, y, groups, select="stable", **settings):
    return ICPSelector(select=select, **settings).fit(X, y, groups=groups)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_selection_modes():
    X, y, groups = shifted()
    X["steady"] = np.random.default_rng(0).normal(size=len(X))
    y = y + X["steady"]
    X["child"] += X["steady"]
    kept = {
        select: fit(X, y, groups, select).get_feature_names_out().tolist()
        for select in ("causal", "stable", "all")
    }
    # No environment shifts the third cause, so it helps but cannot be identified.
    assert kept["causal"] == ["cause_1", "cause_2"]
    assert set(kept["all"]) - set(kept["stable"]) == {"child"}
    assert kept["all"] == X.columns.tolist()


@pytest.mark.parametrize(
    ("shift_of_y", "status", "advice"),
    [(0, "empty", "defining_sets_"), (3, "rejected", "tolerance")],
)
def test_warning_says_why_nothing_was_selected(shift_of_y, status, advice):
    X, y, groups = make_shifted_child(500, random_state=0)
    y = y + shift_of_y * groups
    with pytest.warns(UserWarning, match=f"status_='{status}'.*{advice}") as caught:
        icp = fit(X, y, groups, "causal")
    assert caught[0].filename == __file__
    assert not icp.get_support().any()
    assert fit(X, y, groups).get_support().any()


def test_least_rejected_set_when_pvalues_underflow():
    rng = np.random.default_rng(0)
    groups = np.arange(40_000) % 2
    X = rng.normal(size=(40_000, 2)) + np.outer(groups, [0, 1])
    y = 2 * X[:, 1] + groups + rng.normal(size=40_000)
    icp = fit(X, y, groups)
    assert icp.best_pvalue_ == 0
    assert 1 in icp.stable_set_


@pytest.mark.parametrize(
    "columns",
    [["noise_1"], "noise_1", [3], [-2], np.arange(5) == 3, pd.Index(["noise_1"])],
)
def test_always_include(columns):
    icp = fit(*shifted(), "causal", always_include=columns)
    assert icp.get_support(indices=True).tolist() == [0, 1, 3]
    assert icp.accepted_sets_ == [(0, 1, 3), (0, 1, 3, 4)]
    assert icp.defining_sets_ == [(0,), (1,)]
    assert np.isnan(icp.pvalues_).tolist() == [False, False, False, True, False]


def test_feature_groups_move_together():
    X, y, groups = shifted()
    icp = fit(X, y, groups, feature_groups=[["noise_2", "cause_1"]])
    assert icp.n_tested_ == 16
    assert icp.accepted_sets_ == [(0, 1, 4), (0, 1, 3, 4)]
    assert icp.defining_sets_ == [(1,), (0, 4)]
    assert icp.pvalues_[0] == icp.pvalues_[4]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"always_include": ["age"]}, "'age', which is not a column"),
        ({"always_include": [5]}, "positions from 0 to 4"),
        ({"always_include": [True]}, "mask of 1 entries"),
        ({"feature_groups": ["child", "cause_1"]}, "list of lists"),
        ({"feature_groups": [[0, 1], [1, 2]]}, "'cause_2' is named twice"),
        ({"test": lambda residuals, groups: 3}, "p-value in"),
        ({"estimator": LinearSVC()}, "classifier with predict_proba"),
        ({"estimator": LinearRegression(), "target_type": "classes"}, "does not suit"),
        ({"estimator": LogisticRegression()}, "2 to 50 classes"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        fit(*shifted(), **settings)


def test_ks_refuses_classes():
    with pytest.raises(ValueError, match="continuous target"):
        fit(*make_hospitals(50, random_state=0), test="ks")


def test_callable_gets_residuals_in_row_order():
    X, y, groups = shifted(n_noise=0)
    order = np.random.default_rng(0).permutation(len(X))
    X, y, groups = X.iloc[order], y.iloc[order], groups.iloc[order]
    seen = []

    def kruskal(residuals, codes):
        assert_array_equal(codes, groups)
        seen.append(residuals.copy())
        return stats.kruskal(*(residuals[codes == code] for code in range(3))).pvalue

    assert (0, 1) in fit(X, y, groups, test=kruskal).accepted_sets_
    assert_allclose(seen[-1], y - LinearRegression().fit(X, y).predict(X), atol=1e-9)


@pytest.mark.parametrize("binary", [False, True])
def test_max_size_is_a_part_of_the_full_search(binary):
    X, y, groups = shifted(n_noise=5)
    y = y > 0 if binary else y
    whole, capped = fit(X, y, groups), fit(X, y, groups, max_size=3)
    assert (capped.exhaustive_, capped.n_tested_) == (True, 1 + 8 + 28 + 56)
    assert capped.accepted_sets_
    assert capped.accepted_sets_ == [s for s in whole.accepted_sets_ if len(s) <= 3]


def test_twenty_features_are_exhaustive_and_the_list_is_capped():
    icp = fit(*shifted(40, n_noise=17), test="chow", alpha=1e-6)
    assert (icp.exhaustive_, icp.n_tested_) == (True, 2**20)
    assert icp.n_accepted_ > len(icp.accepted_sets_) == 2**16


def test_thousand_features_are_screened():
    X, y, groups = shifted(n_noise=997)
    icp = fit(X.iloc[:, ::-1], y, groups)
    assert not icp.exhaustive_
    assert icp.causal_set_ == (998, 999)
    assert icp.searched_.sum() == 64
    assert np.all(icp.pvalues_[~icp.searched_] == icp.best_pvalue_)


def test_screening_keeps_a_duplicate_in_doubt():
    X, y, groups = shifted(n_noise=200)
    X["copy"] = X["cause_1"]
    icp = fit(X, y, groups, max_sets=400)
    assert icp.n_tested_ <= 400
    assert icp.n_accepted_ == len(set(icp.accepted_sets_))
    assert icp.causal_set_ == (1,)
    assert (0, 203) in icp.defining_sets_


def test_stable_set_does_not_depend_on_the_search():
    X, y, groups = shifted(n_noise=15, n_causes=24)
    assert set(range(40)) - set(fit(X, y, groups, max_sets=4).stable_set_) == {24}


def test_memory_stays_below_the_size_of_the_data():
    X, y, groups = map(np.asarray, shifted(150_000, n_noise=9))
    tracemalloc.start()
    icp = fit(X, y, groups, select="causal")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert icp.causal_set_ == (0, 1)
    assert peak < 1.5 * X.nbytes


def test_nonlinear_repeats_at_any_n_jobs_and_leaves_the_model_alone():
    data, tree = shifted(100, n_noise=0), ExtraTreeRegressor(min_samples_leaf=10)
    serial = fit(*data, estimator=tree, random_state=0)
    with joblib.parallel_config(backend="threading"):
        threaded = fit(*data, estimator=tree, random_state=0, n_jobs=2)
    assert threaded.best_pvalue_ == serial.best_pvalue_
    assert (
        fit(*data, estimator=tree, random_state=1).best_pvalue_ != serial.best_pvalue_
    )
    assert tree.random_state is None
    assert np.isnan(serial.confidence_intervals_).all()


@pytest.mark.parametrize("labels", [("no", "yes"), (1, 2), (1.0, 2.0)])
def test_classifier_settings_refer_to_the_users_labels(labels):
    X, y, groups = shifted(100, n_noise=0)

    def pvalues(y, class_weight):
        model = LogisticRegression(class_weight=class_weight)
        return fit(X, y, groups, estimator=model, random_state=0).pvalues_

    named = np.array(labels)[(y > 0).astype(int)]
    assert_allclose(pvalues(named, {labels[0]: 9}), pvalues(1 * (y > 0), {0: 9}))


def test_classifier_takes_intervals_as_labels():
    X, y, groups = shifted(100, n_noise=0)
    settings = {"estimator": LogisticRegression(), "random_state": 0}
    assert_allclose(
        fit(X, pd.cut(y, [-np.inf, 0, np.inf]), groups, **settings).pvalues_,
        fit(X, y > 0, groups, **settings).pvalues_,
    )


def test_budget_counts_the_slow_exact_ks_test():
    # All sets would take ten minutes.
    assert not fit(*shifted(50, n_noise=19), test="ks").exhaustive_


def test_nonlinear_screening():
    icp = fit(
        *shifted(200, n_noise=12),
        estimator=LinearRegression(),
        max_sets=32,
        random_state=0,
    )
    assert not icp.exhaustive_
    assert (0, 1) in icp.accepted_sets_


def test_dates_as_environment():
    X, y, _ = shifted()
    days = pd.date_range("2020-01-01", periods=len(X))
    assert fit(X, y, days).causal_set_ == (0, 1)
    assert fit(X, y, pd.DataFrame({"day": days, "age": X["noise_1"]})).causal_set_ == (
        0,
        1,
    )


def test_progress(capsys):
    fit(*shifted(), verbose=1)
    assert "Testing sets" in capsys.readouterr().err


def test_summary_and_plot():
    X, y, groups = shifted()
    icp = fit(X.rename(columns={"child": r"$\cost$"}), y, groups, "causal")
    summary = icp.summary()
    assert summary.index[summary["selected"]].tolist() == ["cause_1", "cause_2"]
    assert_array_equal(summary[["lower", "upper"]], icp.confidence_intervals_)

    ax = icp.plot_intervals().ax_
    ax.figure.canvas.draw()
    names = [label.get_text().replace(r"\$", "$") for label in ax.get_yticklabels()]
    assert names == list(summary.index)
    ends = np.array(ax.collections[0].get_segments())[:, :, 0]
    assert_allclose(ends, icp.confidence_intervals_[:2])
    with pytest.raises(ValueError, match="no intervals"):
        fit(X, y + 5 * (groups == 1), groups).plot_intervals()


def test_summary_and_plot_for_three_classes():
    X, y, groups = shifted()
    grade = pd.cut(y, [-np.inf, -1, 1, np.inf], labels=["a", "b", "c"])
    icp = fit(X, grade, groups, alpha=0.001)
    assert icp.confidence_intervals_.shape == (5, 2, 2)
    assert_array_equal(icp.summary()["upper_c"], icp.confidence_intervals_[:, 1, 1])
    legend = icp.plot_intervals().ax_.get_legend()
    entries = [text.get_text() for text in legend.get_texts()]
    assert entries == ["b", "c", "pale: not identified"]


def test_plot_has_room_for_long_names_and_the_legend():
    X, y, groups = shifted()
    ax = (
        fit(X.add_prefix("a long survey question " * 6), y, groups).plot_intervals().ax_
    )
    ax.figure.canvas.draw()
    assert all(name.get_window_extent().x0 >= 0 for name in ax.get_yticklabels())
    assert not ax.get_legend().get_window_extent().overlaps(ax.bbox)
