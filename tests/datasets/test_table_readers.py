import hashlib
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skcausalrobust.datasets import (
    _heart_disease,
    _ihdp,
    _mhealth,
    load_heart_disease,
    load_ihdp,
    load_mhealth,
)

VA = "63,1,4,0,0,?,1,112,1,3,2,?,?,2\n" + "44,1,4,130,209,0,1,127,0,0,?,?,?,0\n" * 199
IHDP = (",".join(["1"] * 23 + ["0"] * 7) + "\n") * 747
MHEALTH = "\t".join(["4"] * 24) + "\n"


def test_zero_cholesterol_and_pressure_are_missing(tmp_path):
    (tmp_path / "processed.va.data").write_text(VA)
    X, y, hospital = load_heart_disease(tmp_path)
    assert X.columns[X.iloc[0].isna()].tolist() == [
        "trestbps",
        "chol",
        "fbs",
        "ca",
        "thal",
    ]
    assert X.loc[1, ["chol", "oldpeak"]].tolist() == [209, 0]
    assert (y[0], y[1], hospital[0]) == (1, 0, "va")


def test_a_file_that_lost_whole_rows_is_named(tmp_path):
    (tmp_path / "processed.va.data").write_text(VA.split("\n", 1)[1])
    with pytest.raises(ValueError, match=r"va\.data has 199 rows instead of 200"):
        load_heart_disease(tmp_path)


def test_real_heart_disease(shared):
    X, y, hospital = load_heart_disease(shared / "data/heart_disease")
    assert X.shape == (920, 13)
    assert y.groupby(hospital).sum().tolist() == [139, 106, 115, 149]
    assert X.loc[hospital == "switzerland", "chol"].isna().all()


def test_real_ihdp(shared):
    folder = shared / "data/ihdp"
    X, y, site, outcomes = load_ihdp(folder, replication=10, return_outcomes=True)
    assert (X.shape, X["treatment"].sum(), site.nunique()) == ((747, 26), 139, 8)
    assert X.iloc[:, 7:].isin([0, 1]).all(axis=None)
    mean = np.where(X["treatment"], outcomes["mu1"], outcomes["mu0"])
    assert np.std(y - mean) == pytest.approx(1, abs=0.1)
    assert_allclose(load_ihdp(folder / "ihdp_npci_10.csv.gz")[1], y)
    assert not np.allclose(load_ihdp(folder)[1], y)


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serve stand-ins for the three downloads, and point the readers at them."""
    source, root, requests = tmp_path / "source", tmp_path / "served", []
    source.mkdir()
    (source / "processed.va.data").write_text(VA)
    (source / "mHealth_subject1.log").write_text(MHEALTH)
    archive = Path(shutil.make_archive(root / "data", "zip", source))
    (root / "ihdp_npci_1.csv").write_bytes(IHDP.encode())

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *args):
            requests.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=root)) as httpd:
        url = f"http://127.0.0.1:{httpd.server_port}"
        for module in (_heart_disease, _mhealth):
            monkeypatch.setattr(module, "_URL", f"{url}/data.zip")
            monkeypatch.setattr(module, "_SHA256", sha256(archive.read_bytes()))
        monkeypatch.setattr(_ihdp, "_URL", url + "/ihdp_npci_{}.csv")
        monkeypatch.setattr(_ihdp, "_SHA256", {1: sha256(IHDP.encode())})
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("SKCAUSALROBUST_DATA", str(tmp_path / "cache"))
        threading.Thread(target=httpd.serve_forever, args=(0.01,)).start()
        yield SimpleNamespace(archive=archive, requests=requests)
        httpd.shutdown()


def sha256(content):
    return hashlib.sha256(content).hexdigest()


@pytest.mark.parametrize(
    ("load", "n_rows"), [(load_heart_disease, 200), (load_ihdp, 747), (load_mhealth, 1)]
)
def test_downloads_once_and_repairs_a_damaged_cache(server, tmp_path, load, n_rows):
    for _ in range(2):
        result = load()
    assert len(result[0] if isinstance(result, tuple) else result) == n_rows
    assert len(server.requests) == 1
    (cached,) = (tmp_path / "cache").iterdir()
    cached.write_text("damaged")
    load()
    assert len(server.requests) == 2


def test_a_wrong_download_is_refused_and_not_kept(server, tmp_path):
    server.archive.write_text("<html>Moved</html>")
    with pytest.raises(OSError, match=r"(?s)data\.zip.*SHA256.*pass its path"):
        load_heart_disease(data_home=tmp_path / "elsewhere")
    assert not list((tmp_path / "elsewhere").iterdir())


def test_a_failed_download_says_what_to_do(server):
    server.archive.unlink()
    with pytest.raises(OSError, match=r"(?s)404.*pass its path"):
        load_mhealth()
