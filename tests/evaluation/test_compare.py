import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from imblearn.under_sampling import RandomUnderSampler
from joblib import parallel_config
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.dummy import DummyRegressor
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import f1_score, make_scorer, r2_score
from sklearn.model_selection import (
    GridSearchCV,
    LeaveOneGroupOut,
    ShuffleSplit,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier, ExtraTreeRegressor

from skcausalrobust import (
    AnchorRegressor,
    ICPSelector,
    LeaveDatasetsOut,
    compare,
    with_environments,
    worst_environment_scorer,
)


def only(*columns, model=None):
    keep = FunctionTransformer(np.take, kw_args={"indices": columns, "axis": 1})
    return make_pipeline(keep, model or LinearRegression())


def assert_same_scores(first, second):
    for frame in ("scores", "summary"):
        ours, theirs = getattr(first, frame), getattr(second, frame)
        assert_frame_equal(
            ours.drop(columns="fit_time"), theirs.drop(columns="fit_time")
        )


def assert_as_scikit_learn(model, X, y, site, scoring=None):
    report = compare({"m": model}, X, y, groups=site, scoring=scoring)
    scoring = scoring or report.scoring
    expected = cross_val_score(
        model, X, y, groups=site, cv=LeaveOneGroupOut(), scoring=scoring
    )
    scores, row = report.scores.loc["m"], report.summary.loc["m"]
    assert_allclose(scores["score"], expected)
    assert_allclose(row[["mean", "worst"]].tolist(), [expected.mean(), expected.min()])
    assert row["worst_environment"] == scores.index[expected.argmin()]
    assert ((scores["low"] < expected) & (expected <= scores["high"])).all()
    return report


@pytest.mark.parametrize(
    "scoring",
    [
        "accuracy",
        "balanced_accuracy",
        "roc_auc",
        "neg_log_loss",
        "neg_brier_score",
        make_scorer(f1_score, pos_label="ill"),
        lambda model, X, y: model.score(X, y),
    ],
)
def test_class_scores_equal_scikit_learns(labels, scoring):
    X, y, site = labels
    y = y if scoring != "neg_brier_score" else (y == "ill")
    assert_as_scikit_learn(LogisticRegression(), X, y, site, scoring)


@pytest.mark.parametrize(
    "scoring", ["r2", "neg_mean_squared_error", "neg_mean_absolute_error"]
)
def test_regression_scores_equal_scikit_learns(numbers, scoring):
    assert_as_scikit_learn(LinearRegression(), *numbers, scoring)


def test_default_score_suits_the_task(numbers, labels):
    X, y, site = numbers
    tree = DecisionTreeClassifier(max_depth=2, random_state=0)
    for model, target, expected in [
        (tree, labels[1], "roc_auc"),
        (tree, np.digitize(y, [-1, 1]), "balanced_accuracy"),
        (tree, np.column_stack([y > 0, y > 1]), "accuracy"),
        (Ridge(), y.round(), "neg_root_mean_squared_error"),
        (Ridge(), np.column_stack([y, -y]), "neg_root_mean_squared_error"),
    ]:
        assert assert_as_scikit_learn(model, X, target, site).scoring == expected


def test_scorer_that_wants_groups(numbers):
    report = compare(Ridge(), *numbers, scoring=worst_environment_scorer("r2"))
    plain = compare(Ridge(), *numbers, scoring="r2")
    assert_allclose(report.scores["score"], plain.scores["score"])
    assert report.summary["shuffled"].iloc[0] < plain.summary["shuffled"].iloc[0]


def test_shuffled_split_hides_a_site_effect(numbers):
    X, y, site = numbers
    level = np.repeat([0, 1, 2], 60)
    X, y = np.column_stack([X, np.eye(3)[level]]), y + 10 * level
    row = compare({"m": Ridge(0.01)}, X, y, site).summary.loc["m"]
    assert row["shuffled"] == pytest.approx(-1, abs=0.15)
    assert row["drop"] == pytest.approx(row["shuffled"] - row["mean"])
    assert row["worst_drop"] > row["drop"] > 8


def test_verdicts(numbers):
    estimators = {
        "unpooled": only(2),
        "pooled": only(0),
        "full": LinearRegression(),
        "same": only(0, model=Ridge(1e-9)),
        "padded": only(0, 2),
    }
    X = np.random.default_rng(0).normal(size=(2000, 3))
    y = X @ [2, 1, 0] + np.random.default_rng(1).normal(size=2000)
    report = compare(estimators, X, y, groups=np.arange(2000) % 5)
    assert report.baseline == "pooled"
    assert report.differences["verdict"].to_dict() == {
        "unpooled": "worse",
        "full": "better",
        "same": "no evidence of a difference",
        "padded": "no evidence of a difference",
        "constant": "worse",
    }
    assert report.differences.loc["full", ["n_better", "n_worse"]].tolist() == [5, 0]
    significant = report.differences["p_value"] < 0.05
    assert significant.tolist() == [True, True, False, False, True]
    assert 'padded: no evidence of a difference from "pooled"' in report.verdict
    assert report.verdict.endswith('The evidence favours "full" over "pooled".')


def test_uneven_wins_in_few_environments_are_told_as_such():
    rng = np.random.default_rng(0)
    site = np.arange(1500) % 3
    X = rng.normal(size=(1500, 2)) * np.array([[1, 1], [1, 2], [1, 8]])[site]
    y = X.sum(axis=1) + rng.normal(size=1500)
    report = compare({"pooled": only(0), "full": LinearRegression()}, X, y, site)
    assert report.differences.loc["full", "verdict"] == "no evidence of a difference"
    assert 'full: better than "pooled" in each of these environments' in report.verdict


def test_says_when_nothing_beats_a_constant(numbers):
    X, _, site = numbers
    y = np.random.default_rng(1).normal(size=180)
    trees = {"a": ExtraTreeRegressor(), "constant": ExtraTreeRegressor(max_depth=9)}
    report = compare(trees, X, y, site)
    assert report.constant == "constant predictor"
    assert report.verdict.endswith("beats a constant prediction on average.")


class NeedsSiteA(DummyRegressor):
    def fit(self, X, y, groups):
        if "a" not in groups:
            raise RuntimeError("no site a")
        return super().fit(X, y)


class PredictsNaN(DummyRegressor):
    def predict(self, X):
        return np.full(len(X), np.nan)


def test_failures_are_reported_and_leave_no_mean(numbers):
    estimators = {"ok": Ridge(), "fit": NeedsSiteA(), "nan": PredictsNaN()}
    with pytest.warns(FitFailedWarning, match='no site a\n"nan" failed') as caught:
        report = compare(estimators, *numbers)
    assert [warning.filename for warning in caught] == [__file__]
    assert report.summary["status"].tolist() == ["ok", "failed", "failed", "ok"]
    assert report.summary["mean"].isna().tolist() == [False, True, True, False]
    assert report.scores.loc["fit", "status"].tolist() == ["failed", "ok", "ok"]
    assert report.problems.iloc[0].tolist() == [
        *("fit", "a", "failed", "fit: RuntimeError: no site a")
    ]
    assert report.differences.loc["fit", "verdict"] == "not compared"
    assert '"fit" failed with 1 of 3' in report.verdict
    assert "predict: it returned NaN" in report.notes[1]


def test_an_interrupt_is_not_taken_for_a_failure(numbers):
    class Interrupted(DummyRegressor):
        def fit(self, X, y):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        compare(Interrupted(), *numbers)


@pytest.mark.parametrize("scoring", ["roc_auc", "balanced_accuracy", "f1_macro"])
def test_a_one_class_environment_is_marked(labels, scoring):
    X, y, site = labels
    y = np.where(site == "c", "ill", y)
    report = compare({"m": LogisticRegression()}, X, y, site, scoring=scoring)
    scores = report.scores.loc["m"]
    assert scores["status"].tolist() == ["ok", "ok", "undefined"]
    assert report.summary.loc["m", "mean"] == pytest.approx(scores["score"][:2].mean())
    assert "in c: the rows hold one class only" in report.notes[0]


def test_only_a_true_constant_has_a_certain_score(labels):
    X, y, site = labels
    X = X * (site != "c")[:, None]  # so the model gives all of c one answer
    scores = compare({"m": LogisticRegression()}, X, y, site).scores
    assert scores.loc[("constant", "c"), ["low", "high"]].tolist() == [0.5, 0.5]
    assert scores.loc[("m", "c"), "low"] < scores.loc[("m", "c"), "score"] == 0.5


def test_a_class_that_training_never_saw(numbers):
    X, y, site = numbers
    y = np.where(np.arange(180) < 5, 0, 1 + (y > 0))
    report = compare({"m": LogisticRegression()}, X, y, site, scoring="neg_log_loss")
    assert report.summary.loc["m", "worst_environment"] == "a"
    assert report.summary.loc["m", "worst"] < 5 / 60 * np.log(1e-15)
    assert "never seen them: 0." in report.notes[0]


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("attached", [False, True])
def test_groups_reach_the_estimators_that_want_them(numbers, routing, attached):
    X, y, site = numbers
    y = y + X[:, 2] * (site == "a")
    anchor = AnchorRegressor(gamma=50)
    estimators = {
        "anchor": anchor,
        "pipeline": make_pipeline(FunctionTransformer(), anchor),
        "search": GridSearchCV(anchor, {"gamma": [50]}, cv=ShuffleSplit(1)),
        "plain search": GridSearchCV(Ridge(), {"alpha": [1]}, cv=LeaveDatasetsOut()),
        "plain": Ridge(),
    }
    given = (with_environments(y, site),) if attached else (y, site)
    with sklearn.config_context(enable_metadata_routing=routing):
        report = compare(estimators, X, *given, scoring="r2", n_splits=2)
        assert sklearn.get_config()["enable_metadata_routing"] == routing
    assert not hasattr(anchor, "coef_")
    assert report.problems.empty
    anchor.fit(X[60:], y[60:], groups=site[60:])
    expected = r2_score(y[:60], anchor.predict(X[:60]))
    scores = report.scores["score"].xs("a", level="environment")
    assert_allclose(scores[["anchor", "pipeline", "search"]], expected)
    assert scores["plain search"] == scores["plain"]


def test_imblearn_pipeline(labels):
    steps = [StandardScaler(), RandomUnderSampler(), LogisticRegression()]
    selector = ICPSelector(select="all")
    report = compare(make_sampling_pipeline(selector, *steps), *labels, n_splits=2)
    assert report.summary.loc["Pipeline", "worst"] > 0.85


def test_an_object_with_only_fit_and_predict(numbers):
    class Plain:
        def fit(self, X, y):
            self.slopes = np.linalg.lstsq(X, y)[0]

        def predict(self, X):
            return X @ self.slopes

    estimators = {"plain": Plain(), "same": LinearRegression(fit_intercept=False)}
    scores = compare(estimators, *numbers).scores["score"]
    assert_allclose(scores["plain"], scores["same"])


def shuffled_index(values):
    index = np.random.default_rng(0).integers(50, size=len(values))
    return (pd.DataFrame if values.ndim == 2 else pd.Series)(values, index=index)


@pytest.mark.parametrize(
    ("as_X", "as_column"),
    [
        (shuffled_index, shuffled_index),
        (np.ndarray.tolist, np.ndarray.tolist),
        (pl.DataFrame, pl.Series),
        (sparse.coo_array, lambda values: pd.Series(values, dtype="category")),
        (np.asfortranarray, lambda values: pd.Series(values).convert_dtypes()),
    ],
)
@pytest.mark.parametrize("kind", [str, int, bool])
def test_containers_do_not_matter(labels, as_X, as_column, kind):
    X, y, site = labels
    y = (y == "ill").astype(kind)
    model = DecisionTreeClassifier(max_depth=2)
    given = compare(model, as_X(X), as_column(y), as_column(site), n_splits=2)
    assert_same_scores(given, compare(model, X, y, site, n_splits=2))


def test_environments_from_two_columns(numbers):
    X, y, site = numbers
    groups = pd.DataFrame({"site": site, "year": np.arange(180) % 2})
    report = compare({"m": Ridge(), "n": Ridge(9)}, X, y, groups)
    assert report.summary.loc["m", "worst_environment"] in report.environments.index
    assert report.environments.index[1] == ("a", 1)


class Memoriser(ClassifierMixin, BaseEstimator):
    """Fails if asked about a value that it was trained on."""

    def fit(self, X, y):
        self.classes_, self.seen_ = np.unique(y), np.unique(X)
        return self

    def predict(self, X):
        assert not np.isin(X, self.seen_).any()
        return np.resize(self.classes_, len(X))


def test_subjects_stay_on_one_side(labels):
    _, y, site = labels
    person = np.arange(180) // 10
    X = person[:, None]
    assert compare(Memoriser(), X, y, site, subjects=person).problems.empty
    with pytest.warns(FitFailedWarning, match="testing on the shuffled split"):
        compare(Memoriser(), X, y, site)


@pytest.mark.parametrize("shuffle", [False, True])
def test_overlapping_windows_stay_on_one_side(windows, shuffle):
    rows = np.random.default_rng(0).permutation(288) if shuffle else np.arange(288)
    report = compare(Memoriser(), *(part[rows] for part in windows))
    assert report.problems.empty
    assert report.summary["shuffled"].notna().all()


@pytest.mark.parametrize("backend", ["threading", "loky", "multiprocessing", "dask"])
@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_backends_give_the_serial_result(numbers, backend):
    def run(**options):
        estimators = {"tree": ExtraTreeRegressor(), "anchor": AnchorRegressor()}
        return compare(estimators, *numbers, scoring="explained_variance", **options)

    filters = list(warnings.filters)
    if backend == "dask":
        from distributed import Client

        local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        cluster = {"n_workers": 2, "processes": False, "protocol": "tcp://", **local}
        with Client(**cluster), parallel_config(backend):
            parallel = run(n_jobs=2)
    else:
        with parallel_config(backend):
            parallel = run(n_jobs=2)
        assert warnings.filters == filters
    assert_same_scores(parallel, run())


def test_progress_and_repeated_warnings(numbers, capsys):
    class Warns(RegressorMixin, BaseEstimator):
        def fit(self, X, y):
            warnings.warn("did not converge", stacklevel=1)

        def predict(self, X):
            return X[:, 0]

    with pytest.warns(UserWarning, match="did not converge") as caught:
        compare(Warns(), *numbers, verbose=1)
    assert len(caught) == 1
    assert "compare" in capsys.readouterr().err


def test_report_pickles_without_the_features(numbers):
    X, y, site = (np.concatenate([part] * 100) for part in numbers)
    report = compare(Ridge(), X, y, site)
    saved = pickle.dumps(report)
    assert X[0].tobytes() not in saved
    assert_same_scores(pickle.loads(saved), report)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"estimators": {}}, "is empty"),
        ({"estimators": {("m", 1): Ridge()}}, "names must be text"),
        ({"estimators": {"m": Ridge}}, "estimator instance"),
        ({"estimators": {"m": Ridge(), "n": LogisticRegression()}}, "mix classifiers"),
        ({"estimators": LogisticRegression()}, "needs a regressor"),
        ({"y": ["u", "v"] * 90}, "needs a classifier"),
        ({"y": np.ones(5)}, "180 rows, but y has 5"),
        ({"y": None}, "target of each row"),
        ({"y": np.r_[np.ones(179), np.nan]}, "first in row 179"),
        ({"groups": None}, "groups=labels"),
        ({"groups": "site"}, "one label per row"),
        ({"groups": np.zeros(180)}, "at least 2 environments"),
        ({"groups": np.arange(180)}, "identifier"),
        ({"subjects": [1, 2]}, "2 entries for 180 rows"),
        ({"baseline": "other"}, "not one of"),
        ({"scoring": "rmse"}, "not the name of a score"),
        ({"scoring": r2_score}, "make_scorer"),
        ({"scoring": "accuracy"}, "undefined in every environment"),
        ({"scoring": "roc_auc"}, "Ridge has none of"),
        ({"X": np.full((180, 1), np.nan)}, "No score .*\n.* Input X contains NaN"),
        ({"estimators": {"m": Ridge(-1), "n": PredictsNaN()}}, "alpha.*\n.*NaN"),
    ],
)
def test_bad_input(numbers, change, message):
    X, y, site = numbers
    arguments = {"estimators": Ridge(), "X": X, "y": y, "groups": site} | change
    with pytest.raises((ValueError, TypeError), match=message):
        compare(**arguments)


def test_a_site_of_two_rows_does_not_drown_the_others_where_sites_differ_much():
    rng = np.random.default_rng(0)
    site = np.repeat(np.arange(13), [60] * 12 + [2])
    X = rng.normal(size=(722, 1))
    y = 10 * X[:, 0] + np.append(np.geomspace(0.5, 5, 12), 2)[site] * rng.normal(
        size=722
    )
    report = compare({"line": LinearRegression()}, X, y, site, random_state=0)
    assert report.summary.loc["line", "worst_low"] > -10
    assert "does not clearly beat" not in report.verdict
