import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@pytest.fixture
def run(monkeypatch, routing):  # The fixture undoes the examples' set_config.
    def run(name, *arguments):
        monkeypatch.setattr("sys.argv", [name, *map(str, arguments)])
        return runpy.run_path(str(EXAMPLES / name), run_name="__main__")

    return run


def test_walking_or_stairs(run, shared):
    result = run("walking_or_stairs.py", shared / "data", "--quick")
    scores, best = result["scores"], result["best"]
    assert scores.shape == (4, 3)
    assert scores.notna().all(axis=None)
    assert scores.loc["GaitClassifier"].mean() > 0.7
    assert best["irm"].environments_.tolist() == ["dsads", "selfback", "wharf"]
    assert 0 < len(best["match"].sample_indices_) < len(result["windows"])


def test_heart_disease(run, shared):
    result = run("heart_disease.py", shared / "data/heart_disease", "--quick")
    scores = result["scores"]
    assert scores.shape == (6, 4)
    assert scores.notna().all(axis=None)
    assert (scores.loc[["pooled network", "ICP", "matching"]].mean(axis=1) > 0.65).all()
    assert 0 < len(result["kept"]) < 13
