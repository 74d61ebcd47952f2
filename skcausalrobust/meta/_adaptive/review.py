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
from .sites import Site

COLUMNS = ["estimate", "low", "high", "n_rows", "unfamiliar"]
# More rows would narrow a range by under 1% of the score.
_MAX_ROWS, _MAX_TICKS = 10_000, 12
# In squared standard deviations. Less adds little to the range.
_UNFAMILIAR = 0.25


class ScoreEstimates(pd.DataFrame):
    """A frame with a row for each batch, which draws itself."""

    def plot(self, ax: Any = None) -> "ScoreEstimatesDisplay":
        """Draw each batch's estimate and range, by default in a new figure."""
        return ScoreEstimatesDisplay(self).plot(ax)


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
        site, outlook = own.site, deployment.training.outlook_for(own.alignment)
        estimator, rows = estimator_for(outlook), site.link.rows(*seen)
        prediction, miss = site.corrected(*seen), _own_miss(estimator, site)
        law = outlook.law(site, rows, site.posterior, widening[at])
        kept = site.unlearnt(site.posterior)
        for code, own_rows in _members(codes[at]):
            guess = estimator.guess(prediction[own_rows], law.take(own_rows), site.link)
            novelty = outlook.novelty(rows.take(own_rows), site.labelled)
            estimate = estimator.estimate(guess, kept, miss, novelty, coverage)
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


def _own_miss(estimator: Estimator, site: Site) -> Guess | None:
    """Each labelled row is predicted, and given a law, without its own label."""
    if site.labelled is None:
        return None
    link, folds = site.link, site.left_out
    laws = [estimator.outlook.law(site, rows, own) for rows, own in folds]
    law = laws[0]._replace(values=np.concatenate([each.values for each in laws]))
    scores = np.concatenate([own.scores(rows) for rows, own in folds])
    y = np.concatenate([rows.outcomes(link.unit) for rows, _ in folds])
    return estimator.miss(link.prediction(scores), law, link, y)
