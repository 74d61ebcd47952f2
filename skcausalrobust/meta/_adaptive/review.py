"""Estimated scores by batch, as a table and as a picture."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..._core.aliases import Indices
from ..._core.plotting import (
    BLUE,
    GREY,
    RED,
    axes,
    axis_title,
    legend_above,
    literal,
    tidy,
)
from ..._core.wording import Scale
from .deployment import Batch, Deployment
from .estimates import Estimator, Guess, Scorer
from .fleet import by_site
from .outlook import Outlook
from .rows import Rows
from .sites import Posterior, Site
from .tracking import Tracker

#: Labelled rows, each with a correction that was fitted without them.
Folds = list[tuple[Rows, Posterior]]

COLUMNS = ["estimate", "low", "high", "n_rows", "unfamiliar"]
# More rows would narrow a range by under 1% of the score.
_MAX_ROWS, _MAX_TICKS = 10_000, 12
# In squared standard deviations. Less adds little to the range.
_UNFAMILIAR = 0.25


class _Plots(pd.plotting.PlotAccessor):
    def __call__(self, *options: Any, **named: Any) -> Any:
        """Draw each batch's estimate and range, on ``ax`` or in a new figure.

        With any other argument, this is pandas' own ``plot``.
        """
        table = self._parent
        is_whole = {*COLUMNS} <= {*table} and "scoring" in table.attrs
        if is_whole and len(options) + len(named) <= 1 and {*named} <= {"ax"}:
            return ScoreEstimatesDisplay(table).plot(*options, **named)
        return super().__call__(*options, **named)


class ScoreEstimates(pd.DataFrame):
    """A frame with a row for each batch, which draws itself."""

    _constructor = property(type)
    plot = property(_Plots)


class ScoreEstimatesDisplay:
    """The picture of a ``table``, with its ``ax_`` and ``figure_``."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table

    def plot(self, ax: Any = None) -> Self:
        table, ax = self.table, axes(ax, (7.5, 4.2))
        scale, usual = (
            Scale(table.attrs["scoring"], table["estimate"]),
            table.attrs["usual"],
        )
        places, odd = np.arange(len(table)), table["unfamiliar"].to_numpy()
        estimate, low, high = scale.sign * table[COLUMNS[:3]].to_numpy().T
        width = float(np.clip(150 / len(table), 1, 7))
        label = f"estimate, with its {100 * table.attrs['coverage']:g}% range"
        for at, colour, marker, name in (
            (~odd, BLUE, "o", label),
            (odd, RED, "D", "rows unlike any seen"),
        ):
            if at.any():
                ax.vlines(places[at], low[at], high[at], colour, lw=width, alpha=0.3)
                style = {"color": colour, "markersize": max(width, 3), "label": name}
                ax.plot(places[at], estimate[at], marker, **style)
        if np.isfinite(usual):
            name = f"usual in held-out training environments: {scale(usual)}"
            ax.axhline(scale.sign * usual, color=GREY, ls="--", lw=1, label=name)
        # One very wide range must not squeeze the others together.
        if np.isfinite(estimate).any():
            reach, (bottom, top) = 3 * np.nanmedian(np.abs(high - low)), ax.get_ylim()
            ends = np.nanquantile([*estimate, scale.sign * usual], [0, 1])
            if reach > 0:
                ax.set_ylim(max(bottom, ends[0] - reach), min(top, ends[1] + reach))
        ticks = places[::-1][:: -(-len(places) // _MAX_TICKS)][::-1]
        names = [literal(each, 16) for each in table.index[ticks]]
        slant = {"rotation": 30, "ha": "right"} if sum(map(len, names)) > 60 else {}
        ax.set_xticks(ticks, names, **slant)
        ax.set(xlim=(-0.6, len(table) - 0.4), ylabel=axis_title(scale))
        tidy(ax, grid="y")
        legend_above(ax, 2)
        self.ax_, self.figure_ = ax, ax.figure
        return self


def review(
    deployment: Deployment, batch: Batch, scorer: Scorer, coverage: float
) -> tuple[list[tuple[Any, ...]], float]:
    """Return the ``COLUMNS`` of each batch, and the usual score in held-out sites."""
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
        miss, labelled = _own_miss(estimator, site, folds), None
        if folds:
            labelled = Rows.join(*(each for each, _ in folds))
        for code, own_rows in _members(codes[at]):
            novelty = outlook.novelty(rows.take(own_rows), labelled)
            batch_law = law.take(own_rows)
            guess, doubt = estimator.doubted(
                prediction[own_rows], batch_law, site.link, novelty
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


def _members(codes: Indices) -> Iterator[tuple[int, Indices]]:
    return iter(pd.Series(codes).groupby(codes).indices.items())


def _labelled(site: Site, tracker: Tracker | None) -> Folds:
    """Return the site's labelled rows, or the latest period's as forecast."""
    if site.labelled is not None:
        return site.left_out
    if not tracker or not tracker.open or not tracker.n_labels:
        return []
    before, rows = tracker.open
    forecast = rows.family.prediction(
        before.scores(rows, np.full(len(rows), tracker.latest))
    )
    link = site.link
    return [
        (
            link.rows(forecast * link.unit, rows.features, rows.outcomes(link.unit)),
            site.start,
        )
    ]


def _own_miss(estimator: Estimator, site: Site, folds: Folds) -> Guess | None:
    if not folds:
        return None
    link = site.link
    laws = [estimator.outlook.law(site, rows, own) for rows, own in folds]
    law = laws[0]._replace(values=np.concatenate([each.values for each in laws]))
    scores = np.concatenate([own.scores(rows) for rows, own in folds])
    y = np.concatenate([rows.outcomes(link.unit) for rows, _ in folds])
    return estimator.miss(link.prediction(scores), law, link, y)
