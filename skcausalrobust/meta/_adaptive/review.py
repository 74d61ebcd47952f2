"""Estimate each batch's score, by the belief that serves its site."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .deployment import Batch, Deployment
from .estimates import Estimator, Guess
from .fleet import by_site
from .outlook import Outlook
from .replay import Scorer
from .rows import Rows
from .sites import Posterior, Site
from .tracking import Tracker

#: Labelled rows, each with a correction that was fitted without them.
Folds = list[tuple[Rows, Posterior]]

# More rows would narrow a range by under 1% of the score.
_MAX_ROWS = 10_000
# In squared standard deviations. Less adds little to the range.
_UNFAMILIAR = 0.25


def review(
    deployment: Deployment, batch: Batch, scorer: Scorer, coverage: float
) -> tuple[list[tuple[Any, ...]], float]:
    """Return each batch's row of the table, and the usual score in held-out sites."""
    batch, n_rows = _sampled(batch)
    codes = batch.sites.codes if batch.sites else np.zeros(len(batch), dtype=np.intp)
    estimators: dict[int, Estimator] = {}

    def estimator_for(outlook: Outlook) -> Estimator:
        if id(outlook) not in estimators:
            estimators[id(outlook)] = Estimator.of(scorer, outlook)
        return estimators[id(outlook)]

    found, widening = {}, deployment.widening(batch)
    for (own, at), seen in deployment.by_belief(batch):
        site, outlook = own.site, deployment.outlook(own)
        estimator, rows = estimator_for(outlook), site.link.rows(*seen)
        prediction, kept = site.corrected(*seen), site.unlearnt(site.posterior)
        law = outlook.law(site, rows, site.posterior, widening[at])
        folds = _labelled(site, None if own.alignment else deployment.tracker)
        miss = labelled = None
        if folds:
            miss = _own_miss(estimator, site, folds)
            labelled = Rows.join(*(each for each, _ in folds))
        for code, own_rows in pd.Series(at).groupby(codes[at]).indices.items():
            novelty = outlook.novelty(rows.take(own_rows), labelled)
            guess, doubt = estimator.doubted(
                prediction[own_rows], law.take(own_rows), site.link, novelty
            )
            estimate = estimator.estimate(
                guess, kept, miss, doubt, coverage, site.labelled is None
            )
            found[code] = (*estimate, n_rows[code], novelty > _UNFAMILIAR)
    usual = estimator_for(deployment.training.outlook).usual
    return [found[code] for code in sorted(found)], usual


def _sampled(batch: Batch) -> tuple[Batch, list[int]]:
    rng, members = np.random.default_rng(0), by_site(batch.sites, len(batch))
    kept = [rng.permutation(rows)[:_MAX_ROWS] for _, rows in members]
    rows = np.sort(np.concatenate(kept))
    sites = batch.sites and batch.sites.take(rows)
    return replace(batch.take(rows), sites=sites), [len(each) for _, each in members]


def _labelled(site: Site, tracker: Tracker | None) -> Folds:
    """Return the site's labelled rows, or the latest period's as forecast."""
    if site.labelled is not None:
        return site.left_out
    if not tracker or not tracker.open or not tracker.n_labels:
        return []
    before, rows = tracker.open
    link, times = site.link, np.full(len(rows), tracker.latest)
    forecast = link.prediction(before.scores(rows, times))
    return [(link.rows(forecast, rows.features, rows.outcomes(link.unit)), site.start)]


def _own_miss(estimator: Estimator, site: Site, folds: Folds) -> Guess:
    link = site.link
    laws = [estimator.outlook.law(site, rows, own) for rows, own in folds]
    law = laws[0]._replace(values=np.concatenate([each.values for each in laws]))
    scores = np.concatenate([own.scores(rows) for rows, own in folds])
    y = np.concatenate([rows.outcomes(link.unit) for rows, _ in folds])
    return estimator.miss(link.prediction(scores), law, link, y)
