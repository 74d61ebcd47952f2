"""GaitClassifier from three wrist data sets to a phone in a pocket, with a few labels.

Usage: python benchmarks/sensor_adaptation.py --data DATA

DATA holds the folders that sensor.py reads, and motionsense/motionsense_pocket.csv.gz.
Each draw labels windows of half of the subjects, and tests on the other half.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sensor import TWO_WAYS
from sensor_data import NAMES, load_task
from sklearn.metrics import balanced_accuracy_score

from skcausalrobust import AdaptiveClassifier, GaitClassifier, make_windows
from skcausalrobust.meta._adaptive.deployment import Batch
from skcausalrobust.meta._adaptive.rows import code_keys

N_LABELS, N_DRAWS = (10, 30, 100), 20


def load_pocket(data):
    samples = pd.read_csv(data / "motionsense" / "motionsense_pocket.csv.gz")
    samples = samples.replace({"activity": {"walking_upstairs": "ascending_stairs"}})
    windows, labels = make_windows(
        samples[samples["activity"].isin(TWO_WAYS)], source_rate=50
    )
    return windows, labels["activity"].to_numpy(str), labels["subject"].to_numpy()


def scores(model, windows, activity, subject):
    # Describing the windows takes most of the time, so it is done once for all draws.
    y = np.searchsorted(model.classes_, activity)
    general = model._deployment.fleet.general
    seen = model._deployment.look(general, Batch(windows))
    person = np.unique(subject, return_inverse=True)[1]
    rows = general.site.link.rows(*seen, y, code_keys(person))
    rng, people = np.random.default_rng(0), np.unique(subject)
    for _ in range(N_DRAWS):
        is_tested = np.isin(subject, rng.permutation(people)[::2])
        pool = rng.permutation(np.flatnonzero(~is_tested))
        test = seen.take(np.flatnonzero(is_tested))
        for n in 0, *N_LABELS:
            site = general.site.updated(rows.take(pool[:n]), n) if n else general.site
            chances = site.corrected(*test)
            sets = site.sets(*test, 0.9, np.ones(len(chances)))
            yield {
                "labels": n,
                "balanced accuracy": balanced_accuracy_score(
                    y[is_tested], chances.argmax(1)
                ),
                "coverage of 90% sets": sets[np.arange(len(sets)), y[is_tested]].mean(),
            }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    data = parser.parse_args().data
    wrists = load_task(data, NAMES[:3], TWO_WAYS)
    model = AdaptiveClassifier(GaitClassifier(random_state=0), random_state=0)
    model.fit(wrists.windows, wrists.activity, wrists.dataset, wrists.subject)
    table = 100 * pd.DataFrame(scores(model, *load_pocket(data))).set_index("labels")
    table = table.groupby("labels").agg(["mean", "std"])
    print(table.set_axis(map(", ".join, table), axis=1).to_markdown(floatfmt=".1f"))
