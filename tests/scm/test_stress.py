import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from skcausalrobust.scm import SCM, stress_test

MODEL = SCM(
    {
        "cause": lambda noise: noise,
        "y": lambda cause, noise: cause + noise,
        "child": lambda y, noise: y + noise,
        "idle": lambda noise: noise,
    }
)
X, Y, _ = MODEL.sample(20_000, random_state=0)
POOLED = LinearRegression().fit(X[["child", "cause"]], Y)


@pytest.mark.parametrize("kind", ["shift", "noise"])
def test_scores_follow_the_closed_form(kind):
    result = stress_test(POOLED, MODEL, strengths=[4, 1], kind=kind, random_state=0)
    # The model is (cause + child) / 2, and the child's variance is 3.
    expected = -np.sqrt(0.5 + 3 / 4 * np.array([0, 1, 4]) ** 2)
    np.testing.assert_allclose(result.table.loc["child"], expected, rtol=0.04)
    summary = result.summary()
    assert summary.index[0] == "child"
    assert summary.loc["child", "strength"] == 4
    assert summary.loc["idle", "drop"] == 0
    assert abs(summary.loc["cause", "drop"]) < 0.02


def test_the_standard_error_matches_the_spread_over_repeats():
    result = stress_test(
        POOLED, MODEL, variables="child", strengths=[1], kind="noise", random_state=0
    )
    scores = result.scores.pivot(index="repeat", columns="strength", values="score")
    drops = scores[0] - scores[1]
    found = result.summary().loc["child", ["drop", "drop_se"]].tolist()
    assert found == pytest.approx([drops.mean(), drops.std() / np.sqrt(5)])


def test_the_worse_direction_is_reported():
    too_high = DummyRegressor(strategy="constant", constant=3).fit(X, Y)
    result = stress_test(too_high, MODEL, variables=["cause"], random_state=0)
    assert result.summary().loc["cause", "intervention"] == "shift down"


def test_arrays_get_the_features_in_order_and_seeds_repeat():
    tables = [
        stress_test(
            LinearRegression().fit(data, Y), MODEL, n_repeats=1, random_state=0
        ).table
        for data in [X, X.to_numpy()]
    ]
    pd.testing.assert_frame_equal(*tables)


def test_classes_are_redrawn_and_hidden_variables_are_tested():
    scm = SCM(
        {
            "y": lambda noise: noise > 0,
            "sent": lambda y: y,
            "ward": lambda sent: np.where(sent, "A", "Bb"),
        },
        hidden=["sent"],
    )
    encoder = make_column_transformer((OneHotEncoder(), ["ward"]))
    model = make_pipeline(encoder, LogisticRegression())
    model.fit(*scm.sample(200, random_state=0)[:2])
    table = stress_test(model, scm, strengths=[1, 2], random_state=0).table
    assert set(table.index) == {"sent", "ward"}
    np.testing.assert_allclose(table, [[1, 0.75, 0.625]] * 2, atol=0.025)


def test_the_plot_draws_the_table_and_keeps_names_as_text():
    names = ["_first", r"$\oops$", *(f"x{k}" for k in range(8))]
    causes = dict.fromkeys(names, lambda noise: noise)
    scm = SCM({**causes, "y": (names[:2], lambda a, b: 2 * a + b)})
    model = DummyRegressor().fit(*scm.sample(50, random_state=0)[:2])
    result = stress_test(model, scm, strengths=[3], n_repeats=2, random_state=0)
    figure = Figure()
    ax = result.plot(figure.subplots()).ax_
    figure.draw_without_rendering()
    np.testing.assert_allclose([line.get_ydata() for line in ax.lines], -result.table)
    legend = [text.get_text() for text in ax.get_legend().get_texts()]
    assert legend[:2] == [" _first", r"\$\oops\$"]
    assert ax.get_ylabel() == "RMSE (lower is better)"
    assert len(legend) == 8
    assert "_first" in repr(result)
    assert "-" not in repr(result)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"variables": ["y"]}, "not the target"),
        ({"variables": ["chield"]}, "Did you mean 'child'"),
        ({"target": "child"}, "feature 'child' is not in"),
        ({"strengths": [-1, 1]}, "not negative"),
        ({"strengths": [0]}, "above 0"),
        ({"scm": MODEL.graph}, "'scm' parameter"),
    ],
)
def test_errors(settings, message):
    with pytest.raises(ValueError, match=message):
        stress_test(**{"estimator": POOLED, "scm": MODEL, **settings})


def test_an_unfitted_estimator_is_refused():
    with pytest.raises(NotFittedError):
        stress_test(LinearRegression(), MODEL)


def test_a_simulator_that_draws_impossible_classes_is_refused():
    counts = SCM({"x": lambda noise: noise, "y": lambda x: np.round(x).astype(int)})
    X, y, _ = counts.sample(100, random_state=0)
    with pytest.raises(ValueError, match="none of the estimator's classes"):
        stress_test(LogisticRegression().fit(X, y.clip(0, 1)), counts, random_state=0)


def test_only_what_an_intervention_reaches_is_computed_again():
    calls = []

    def aside(noise):
        calls.append("aside")
        return noise

    def y(cause, noise):
        noise += cause  # in place, which must not carry over to the next run
        return noise

    scm = SCM({"aside": aside, "cause": lambda noise: noise, "y": y})
    X, _, _ = scm.sample(50, random_state=0)
    model = LinearRegression().fit(X[["cause"]], X["cause"])
    calls.clear()
    result = stress_test(model, scm, n_repeats=1, random_state=0)
    assert len(calls) == 2  # the reference rows, and the one repeat
    assert np.ptp(result.scores["score"]) < 1e-9
