import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
import statsmodels.api as sm
from scipy.special import logit
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"


@pytest.fixture
def run(monkeypatch, routing):  # The fixture undoes the examples' set_config.
    def run(name, *arguments):
        monkeypatch.setattr("sys.argv", [name, *map(str, arguments)])
        return runpy.run_path(str(EXAMPLES / name), run_name="__main__")

    return run


def test_walking_or_stairs(run, shared):
    result = run("walking_or_stairs.py", shared / "data", "--quick")
    accuracy, loss = result["accuracy"], result["loss"]
    assert accuracy.shape == loss.shape == (4, 3)
    assert (accuracy.mean(axis=1) > 0.7).all()
    assert (loss.mean(axis=1) < 0.6).all()
    best = result["search"].best_estimator_
    assert best["irm"].environments_.tolist() == ["dsads", "selfback", "wharf"]


def test_heart_disease(run, shared):
    result = run("heart_disease.py", shared / "data/heart_disease", "--quick")
    scores = result["scores"]
    assert scores.shape == (6, 4)
    assert scores.notna().all(axis=None)
    assert (scores.loc[["pooled network", "ICP", "matching"]].mean(axis=1) > 0.65).all()
    assert len(result["kept"]) == 13  # no column is a shortcut here


def test_heart_validation_equals_statsmodels(run, shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = run("heart_validation.py", shared / "data/heart_disease")
    X, y, hospital = result["X"], result["y"], result["hospital"]
    options = {"groups": hospital, "cv": LeaveOneGroupOut(), "method": "predict_proba"}
    with sklearn.config_context(enable_metadata_routing=False):
        risk = cross_val_predict(result["model"], X, y, **options)[:, 1]
    for name, found in result["report"].calibration.loc["logistic"].iterrows():
        ill, odds = y[hospital == name], logit(risk[hospital == name])
        binomial = sm.families.Binomial()
        intercept = sm.GLM(ill, np.ones(len(ill)), binomial, offset=odds).fit().params
        slope = sm.GLM(ill, sm.add_constant(odds), binomial).fit().params
        expected = [
            ill.mean() / risk[hospital == name].mean(),
            *intercept,
            slope.iloc[1],
        ]
        assert found[
            ["observed_expected", "intercept", "slope"]
        ].tolist() == pytest.approx(expected, 1e-5)


def test_light_tunnel(run, shared):
    result = run("light_tunnel.py", shared / "data")
    worst = pd.DataFrame(result["errors"]).max() / result["train"][1].var()
    assert result["report"].shortcuts == ["vis_1", "vis_2", "vis_3", "ir_1", "ir_2"]
    assert worst["default model"] < 0.1 < worst["without shortcuts"] < 0.14


def thin(shared, folder, name, cells):
    """Write 40 rows of each cell where an example will look for the table."""
    (folder / "shifted").mkdir()
    table = pd.read_csv(shared / "data/shifted" / name)
    table.groupby(cells).head(40).to_csv(folder / "shifted" / name, index=False)
    return folder


def test_amazon_reviews(run, shared, tmp_path):
    data = thin(shared, tmp_path, "amazon_reviews.csv.gz", ["domain", "positive"])
    result = run("amazon_reviews.py", data)
    assert result["audit"].shortcuts == []
    accuracy = result["report"].summary["mean"]
    assert accuracy["without shortcuts"] == accuracy["pooled"] > 0.55


def test_adult_groups(run, shared, tmp_path):
    data = thin(shared, tmp_path, "adult_groups.csv.gz", ["group", "high_income"])
    result = run("adult_groups.py", data)
    scores, test = result["scores"], result["test"]
    right = result["pooled"].predict(test[result["features"]]) == test["high_income"]
    worst = right.groupby(test["group"]).mean().min()
    assert scores["worst group's accuracy", "pooled"] == pytest.approx(worst)
    assert scores["accuracy", "pooled"] > 0.7
    assert (scores["accuracy"] > 0.6).all()
    assert (result["errors"]["accuracy"] > 0).all()
