"""compare and the concordance on 100,000 censored rows, against scikit-survival."""

import numpy as np
from evaluation_speed import seconds
from sklearn import config_context
from sklearn.model_selection import cross_validate
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.metrics import concordance_index_censored

from skcausalrobust import AdaptiveSurvival, LeaveDatasetsOut, compare
from skcausalrobust._core.censoring.scores import concordance


def show(what, ours, theirs):
    print(
        f"{what}: {ours:.3g} s against {theirs:.3g} s, {ours / theirs:.3g}", flush=True
    )


if __name__ == "__main__":
    rng, n = np.random.default_rng(0), 100_000
    X, site = rng.normal(size=(n, 10)), rng.integers(10, size=n)
    score = X[:, :3].sum(axis=1) / 2
    time = rng.exponential(np.exp(-score - rng.normal(0, 0.3, 10)[site]))
    end = rng.uniform(0, 2 + site / 3)
    y = np.rec.fromarrays([time < end, np.minimum(time, end)], names="event,time")

    concordance(y[:10], score[:10], np.ones((1, 10)))  # loads the compiled code
    for rows in 1000, n:
        own = y[:rows], score[:rows]
        ours = seconds(concordance, *own, np.ones((1, rows)))
        theirs = seconds(concordance_index_censored, own[0].event, own[0].time, own[1])
        show(f"concordance of {rows:,} rows", ours, theirs)
    for model in AdaptiveSurvival(), CoxPHSurvivalAnalysis():
        with config_context(enable_metadata_routing=True):
            theirs = seconds(
                cross_validate,
                model,
                X,
                y,
                cv=LeaveDatasetsOut(),
                params={"groups": site},
            )
        for horizon in None, 1.0:
            ours = seconds(compare, model, X, y, site, horizon=horizon)
            show(f"compare {type(model).__name__}, horizon={horizon}", ours, theirs)
