import base64
import os
import re
import shutil
import subprocess
from html import escape
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import FitFailedWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from skcausalrobust import compare
from skcausalrobust.datasets import load_heart_disease

NAMES = ["<b>x</b> & co", r"$\frac{$ {title}", "_<script>1</script>"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.links = set(), "", []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for key, value in attributes if key in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def report():
    rng = np.random.default_rng(0)
    site = np.arange(300) % 3
    X = pd.DataFrame(rng.normal(site[:, None], size=(300, 3)), columns=NAMES)
    y = X.sum(axis=1) + site**2 + rng.normal(size=300)
    models = dict(zip(NAMES, [Ridge(), Ridge(NAMES[0]), Ridge(500)], strict=True))
    with pytest.warns(FitFailedWarning):
        return compare(models, X, y, groups=np.array([*NAMES[:2], "東京\nB"])[site])


def test_text_shows_a_loss_without_its_sign(report):
    text, row = str(report), report.summary.iloc[0]
    assert text.startswith(
        "RMSE in 3 held-out environments (300 rows)\nLower is better"
    )
    assert (
        f"{-row['worst']:.2f} ({-row['worst_high']:.2f} to {-row['worst_low']:.2f})"
        in text
    )
    assert "failed" in text
    assert "東京 B" in text
    assert max(map(len, text.splitlines())) <= 100


def test_names_stay_text_in_the_page_and_the_notebook(report, tmp_path):
    report.to_html(tmp_path / "report.html")
    for html in ((tmp_path / "report.html").read_text("utf-8"), report._repr_html_()):
        page = Page(html)
        assert not page.tags & {"b", "script"}
        assert all(name in page.text for name in [*NAMES, "東京 B"])
        assert all(link.startswith("data:") for link in page.links)
        svg = base64.b64decode(re.search(r'base64,([^"]+)', html)[1])
        drawn = "".join(ElementTree.fromstring(svg).itertext())
        assert all(name in drawn for name in NAMES)
    assert not plt.get_fignums()


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_page_in_a_browser(report, tmp_path):
    frames = "".join(
        f'<iframe width="{width}" srcdoc="{escape(report.to_html())}"></iframe>'
        for width in (320, 700, 1100)
    )
    probe = """<script>onload = () => document.title = [0, 1, 2].map(at => {
        const page = frames[at].document, root = page.documentElement;
        return page.images.length > 3 && root.scrollWidth <= root.clientWidth &&
            [...page.images].every(image => image.naturalWidth > 0);
    })</script>"""
    page = tmp_path / "report.html"
    page.write_text(frames + probe, encoding="utf-8")
    flags = "headless disable-gpu disable-quic no-first-run disable-sync dump-dom"
    flags += " disable-background-networking disable-component-update"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *(f"--{flag}" for flag in flags.split())]
    command += [f"--user-data-dir={tmp_path / 'profile'}", page.as_uri()]
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    assert "<title>true,true,true</title>" in shown.stdout


@pytest.mark.filterwarnings("ignore:Glyph")
def test_plots_show_the_scores(report):
    _, (top, bottom) = plt.subplots(2)
    assert report.plot(top).ax_ is top
    report.plot(bottom, kind="environments").figure_.canvas.draw()
    losses = -report.scores.loc[NAMES[0], "score"].to_numpy()
    shuffled, held_out = (points.get_offsets()[:, 0] for points in top.collections[:2])
    assert shuffled == -report.summary["shuffled"].iloc[0]
    np.testing.assert_allclose(held_out, losses)
    np.testing.assert_allclose(bottom.lines[1].get_xdata(), np.sort(losses)[::-1])
    legend = [text.get_text() for text in bottom.get_legend().texts]
    assert [name.endswith("(failed)") for name in legend[:3]] == [False, True, False]
    with pytest.raises(ValueError, match="kind must be"):
        report.plot(kind="bars")


def test_every_view_works_when_the_baseline_failed(labels):
    X, y, site = labels
    models = {"m": LogisticRegression(), "tree": DecisionTreeClassifier()}
    with pytest.warns(FitFailedWarning):
        report = compare(models, np.where(X > 2, np.nan, X), y, site)
    assert "no baseline to test it against" in report.verdict
    assert "Input X contains NaN" in " ".join(str(report).split())
    assert "Input X contains NaN" in report.to_html()


def test_heart_disease(shared):
    model = make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression())
    report = compare({"m": model}, *load_heart_disease(shared / "data/heart_disease"))
    row = report.summary.loc["m"]
    assert row[["shuffled", "worst"]].tolist() == pytest.approx([0.88, 0.66], abs=0.015)
    assert row["worst_environment"] == "switzerland"
    assert (report.shifts["finding"] == "differs").all()


def test_sixty_districts(shared):
    table = pd.read_csv(shared / "data/contraception/contraception.csv.gz")
    X = pd.get_dummies(table[["livch", "age", "urban"]])
    model = DecisionTreeClassifier(max_depth=3)
    report = compare(model, X, table["use"], groups=table["district"])
    assert report.summary["n_scored"].tolist() == [57, 57]
    assert "may be bad luck" in report.verdict
    assert len(str(report).splitlines()) < 65
    assert report.to_html().count("undefined</span>") == 6
