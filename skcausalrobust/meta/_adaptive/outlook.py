"""What the labels of unlabelled rows may be, and how that held in held-out sites."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

from ..._core.aliases import Floats, Indices, Values
from ..._core.columns import clip_outliers
from ..._core.folds import thinned_rows
from .alignment import MIN_ROWS
from .lessons import Tested, runs
from .link import Link
from .meaning import recalibrated
from .rows import Rows
from .sites import Posterior, Site
from .spread import two_halves

# More would add time, and little to what so few sites can tell.
_MAX_SITES, _MAX_ROWS, _ROWS_FOR_TREES = 40, 3200, 2000
_ROWS_IN_BRIEF = 800
# In widths of the range that was seen. No outcome follows a prediction further out.
_REACH = 3.0
_LEVELS = (np.arange(200) + 0.5) / 200


class Law(NamedTuple):
    """Each row's probabilities, or two levelled means and the noise about either."""

    values: Floats
    trust: float  # the chance that the second mean is the right one

    def take(self, rows: Indices) -> "Law":
        return Law(self.values[rows], self.trust)


class Look(NamedTuple):
    """Where some rows lie, with the variance that sampling gives to each figure."""

    figures: Floats
    variances: Floats

    @classmethod
    def of(cls, rows: Rows, unit: float) -> Self:
        """The scores count as much as all the features, and so do both their sizes."""
        parts = rows.terms[:, :, 1] / unit, rows.features
        values = np.column_stack([*parts, *(np.linalg.norm(p, axis=1) for p in parts)])
        values, usual = clip_outliers(values), 1 / values.shape[1]
        spread = (values.var(axis=0) * len(rows) + usual) / len(rows)
        return cls(values.mean(axis=0), spread / len(rows))

    def distance(self, other: "Look") -> float:
        """Return the squared gap, less twice what chance gives."""
        gaps = (self.figures - other.figures) ** 2
        return float(np.sum(gaps - 2 * (self.variances + other.variances)))


class HeldOut(NamedTuple):
    prediction: Floats
    y: Values
    law: Law


@dataclass(frozen=True)
class Outlook:
    """The model, recalibrated, with a second opinion from random trees.

    Where the two disagree, the model errs more. ``trust`` is the trees' weight that did
    best in held-out sites. To follow a trend, they are ``anchored`` on the model.
    """

    link: Link
    columns: Floats
    anchored: bool
    calibration: Floats
    forests: tuple[Any, ...] = ()
    trust: float = 0.0
    shape: Floats | None = None  # quantiles of the noise, in units of its spread
    ends: tuple[float, float] = (-np.inf, np.inf)  # of the levels that y may have
    sites: tuple[HeldOut, ...] = ()
    unit: float = 1.0  # of the scores
    usual: Look | None = None
    farthest: float = 0.0  # of the held-out sites, from the others

    @classmethod
    def learn(
        cls,
        tested: Tested,
        site: Site,
        seed: int,
        anchored: bool,
        is_brief: bool = False,
    ) -> Self:
        """A brief one has few rows and no trees."""
        members = list(tested.members(np.random.default_rng(seed)).values())
        enough = min(MIN_ROWS, max(map(len, members)))
        members = [at for at in members if len(at) >= enough]
        members = [members[at] for at in thinned_rows(len(members), _MAX_SITES)]
        n_rows = _ROWS_IN_BRIEF if is_brief else _MAX_ROWS
        members = [at[: n_rows // len(members)] for at in members]
        every, sizes = np.concatenate(members), list(map(len, members))
        link, codes = site.link, np.repeat(np.arange(len(sizes)), sizes)
        rows = tested.rows(link, every)
        rows = replace(rows, counts=np.mean(sizes) / np.repeat(sizes, sizes))
        calibration = np.zeros((link.family.n_scores, 2)) + np.r_[site.meaning.bias, 0]
        if not link.family.has_dispersion:
            calibration = recalibrated(rows, slope=True, variance=1.0).effects
        own = cls(link, site.spread.columns, anchored, calibration)

        first = own._first(rows.scores)
        y = link.levelled(rows.response)
        halves, second = two_halves(codes, rows, seed), first
        if not is_brief and 0 < halves.sum() < len(halves):
            own, second = own._with_trees(rows, first, y, halves, seed)
        noise = _noise(site, first, rows)
        if link.family.has_dispersion:
            errors = (y - first)[:, 0]
            errors -= (np.bincount(codes, errors) / sizes)[codes]
            ends = np.array([y.min(), y.max()]) + _REACH * np.ptp(y) * np.array([-1, 1])
            shape = _quantiles(errors / np.sqrt(noise))
            own = replace(own, shape=shape, ends=own.ends if anchored else tuple(ends))
        law, y = own._law(first, second, noise, own.trust), tested.data.target.encoded
        law = law._replace(values=law.values.astype(np.float32))
        sites = (
            HeldOut(tested.expected[at], y[at], law.take(run))
            for at, run in zip(members, runs(sizes), strict=True)
        )
        return replace(own, sites=tuple(sites))._with_looks(rows, runs(sizes))

    def _with_trees(
        self, rows: Rows, first: Floats, y: Floats, halves: Indices, seed: int
    ) -> tuple[Self, Floats]:
        """Each half of the sites gets its second opinion from the other half."""
        X, start = self._inputs(rows), first * self.anchored
        target = y - start
        target = clip_outliers(target) if self.link.family.has_dispersion else target
        second, forests = first.copy(), []
        for half in 0, 1:
            train, test = np.flatnonzero(halves == half), halves != half
            train = train[thinned_rows(len(train), _ROWS_FOR_TREES)]
            outputs = target[train] if y.shape[1] > 1 else target[train, 0]
            forests += [_forest(seed).fit(X[train], outputs, rows.counts[train])]
            found = forests[-1].predict(X[test]).reshape(-1, y.shape[1])
            second[test] = start[test] + found
        gaps = (second - first) * rows.counts[:, None]
        trust = np.sum(gaps * (y - first)) / (np.sum(gaps * (second - first)) + 1e-300)
        own = replace(self, forests=tuple(forests), trust=float(trust.clip(0, 1)))
        return own, second

    def _with_looks(self, rows: Rows, members: list[Indices]) -> Self:
        unit = float(np.sqrt(rows.terms[:, :, 1].var(axis=0).sum())) + 1e-9
        looks, k = [Look.of(rows.take(at), unit) for at in members], len(members)
        figures, variances = np.mean(looks, axis=0)
        usual = Look(figures, variances / k)
        # A site lies further from the mean of the others than from that of all.
        farthest = max(map(usual.distance, looks)) * (k / max(k - 1, 1)) ** 2
        return replace(self, unit=unit, usual=usual, farthest=max(farthest, 0.0))

    def law(self, site: Site, rows: Rows, own: Posterior, widening: Any = 1.0) -> Law:
        """``own`` is the site's correction, which replaces what others taught."""
        kept, scores = site.unlearnt(own), own.scores(rows)
        start = scores if self.shape is None else rows.scores
        first = second = self._first(start, kept)
        if self.forests and (kept * self.trust or self.shape is not None):
            X = self._inputs(rows)
            second = np.mean([each.predict(X) for each in self.forests], axis=0)
            second = second.reshape(first.shape) + first * self.anchored
        if self.shape is None:
            return self._law(first, second, np.empty(0), kept * self.trust)
        moved = site.link.level(scores + site.meaning.bias)[:, None]
        noise = _noise(site, moved, rows)
        if not kept:
            noise = noise + site.link.gain(scores) * own.doubt(rows)
        noise = noise * widening**2 * site.start.noise / site.prior.noise
        if site.link.power != self.link.power:  # negative labels changed its scale
            return self._law(moved, moved, noise, 0.0)
        shift = moved - first
        first, second = (shift + each.clip(*self.ends) for each in (first, second))
        return self._law(first, second, noise, kept * self.trust)

    def draw(self, law: Law, link: Link, count: int) -> Values:
        """Return sets of labels. Each row's are spread evenly over its law."""
        rng, n_rows = np.random.default_rng(0), len(law.values)
        strata = rng.permuted(np.tile(np.arange(count), (2, n_rows, 1)), axis=2)
        level, side = ((strata + rng.random(strata.shape)) / count).transpose(0, 2, 1)
        if self.shape is None:
            return np.sum(level[..., None] > law.values.cumsum(axis=1)[:, :-1], axis=2)
        first, second, noise = law.values.T
        levels = np.where(side < law.trust, second, first)
        y = link.unlevelled(levels + noise * np.interp(level, _LEVELS, self.shape))
        return link.limits.clip(y, link.unlevelled(first))

    def novelty(self, rows: Rows, labelled: Rows | None) -> float:
        """Return how much further these rows lie off than any that had labels."""
        assert self.usual is not None
        look = Look.of(rows, self.unit)
        found = look.distance(self.usual) - self.farthest
        if labelled is not None and len(labelled) >= MIN_ROWS:
            found = min(found, look.distance(Look.of(labelled, self.unit)))
        return max(found, 0.0)

    def _first(self, scores: Floats, kept: float = 1.0) -> Floats:
        offsets, slopes = kept * self.calibration.T
        scores = scores + offsets + slopes * scores
        if self.link.family.has_dispersion:
            return self.link.level(scores)[:, None]
        return self.link.family.mean(scores)

    def _law(self, first: Floats, second: Floats, noise: Floats, trust: float) -> Law:
        if self.link.family.has_dispersion:
            return Law(np.c_[first, second, np.sqrt(noise)], trust)
        chances = (first + trust * (second - first)).clip(1e-9, 1 - 1e-9)
        chances = np.c_[1 - chances, chances] if chances.shape[1] == 1 else chances
        return Law(chances / chances.sum(axis=1, keepdims=True), 0.0)

    def _inputs(self, rows: Rows) -> Floats:
        return np.c_[rows.scores, rows.features @ self.columns].clip(-1e30, 1e30)


def _noise(site: Site, levels: Floats, rows: Rows) -> Floats:
    return site.spread(levels[:, 0], rows.features).mean(axis=1)


def _quantiles(errors: Floats) -> Floats:
    """Keep the mean square, of which a long tail may hold much."""
    found = np.quantile(errors, _LEVELS)
    return found * np.sqrt(np.mean(errors**2) / (np.mean(found**2) + 1e-300))


def _forest(seed: int) -> ExtraTreesRegressor:
    return ExtraTreesRegressor(
        8, min_samples_leaf=5, max_leaf_nodes=40, random_state=seed
    )
