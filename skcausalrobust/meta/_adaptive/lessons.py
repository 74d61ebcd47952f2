"""What the training sites teach about a new one."""

from dataclasses import dataclass, replace

import numpy as np

from ..._core.aliases import Floats, Indices
from ..._core.data import Dataset
from ..._core.folds import thinned_rows
from .coverage import Misses
from .departures import Departure, Variances, fit_departures, mean_effects
from .link import Link
from .meaning import Meaning
from .rows import FEATURES, OFFSET, SLOPE, Rows, code_keys
from .sites import Posterior, Site
from .spread import Spread
from .subjects import Recurrence

# Before any site is seen, each kind of effect is taken to be slight. A few training
# sites that happen to agree then cannot rule a difference out.
SLIGHT = Variances(np.full(3, 0.05), noise=1.0, strength=1.0)
# The training sites count as this many against the new site's own evidence.
_STRENGTH = 2.0
#: With one training site, the variances that the offset and the slopes add to a row.
ASSUMED = np.array([0.25, 0.05, 0.05])
# An assumed scale is known no better than one from four sites.
_ASSUMED_FREEDOM = 3.0
_SMALLEST_SCALE = 0.05
# More would add time, and under 1% to the accuracy.
_ROWS_PER_SITE, MAX_SITES, _MAX_ROWS = 400, 100, 50_000


@dataclass(frozen=True)
class Tested:
    """Predictions for rows that the model had not seen, with what describes those."""

    data: Dataset
    expected: Floats
    features: Floats

    def rows(self, link: Link, at: Indices) -> Rows:
        data = self.data
        subjects = None if data.subjects is None else code_keys(data.subjects[at])
        y = data.target.encoded[at]
        rows = link.rows(self.expected[at], self.features[at], y, subjects)
        return replace(rows, weights=self.weights(at))

    def weights(self, at: Indices) -> Floats:
        return np.ones(len(at)) if self.data.weights is None else self.data.weights[at]

    def members(self, rng: np.random.Generator) -> dict[int, Indices]:
        """Return each environment's rows with weight, in random order."""
        members = (rng.permutation(rows) for rows in self.data.environments.rows())
        weighted = (rows[self.weights(rows) > 0] for rows in members)
        return {code: rows for code, rows in enumerate(weighted) if len(rows)}


def learn_any_site(
    tested: Tested,
    link: Link,
    meaning: Meaning,
    columns: Floats,
    seed: int,
    forward: bool,
    spread: Spread | None = None,
) -> tuple[Site, dict[int, Misses]]:
    """Learn from environments that were held out, or from held-out rows of the one.

    Their errors are returned as well, by their codes.
    """
    by_code = tested.members(np.random.default_rng(seed))
    members = [at[: max(_MAX_ROWS // len(by_code), 1)] for at in by_code.values()]
    sites = [tested.rows(link, at) for at in members]
    recurrence = Recurrence.learn(sites)
    sites = [recurrence.counted(each) for each in sites]
    samples = site_samples(sites, recurrence)
    reach = np.mean([each.reach() for each in samples], axis=0)
    usual = np.zeros(sites[0].terms.shape[1:])
    if len(sites) > 1:
        shown = list(map(meaning.shown, samples))
        departures, variances = fit_departures(shown, SLIGHT)
        saved = max(float(np.mean([each.saving() for each in departures])), 0.0)
        prior = _cautious(variances, departures, saved)
        if not forward:  # the tracker has taken those out
            usual = _usual_slopes(departures, variances)
    else:
        prior, saved = Variances(ASSUMED / reach.clip(1), 1.0, _STRENGTH), 0.0

    rows, sizes = Rows.join(*sites), list(map(len, sites))
    rows = replace(rows, scores=rows.scores + meaning.bias)
    if spread or not link.family.has_dispersion:
        spread = spread or Spread((), columns)
        variances_by_row = spread(link.level(rows.scores), rows.features)
    else:
        codes = np.repeat(np.arange(len(sites)), sizes)
        spread, variances_by_row = Spread.learn(link, rows, codes, columns, seed)
    covariance = None
    if link.family.has_dispersion:
        kinds = np.minimum(np.arange(rows.terms.shape[2]), FEATURES)
        # A trend carries all rows far away, and the tracker allows for that already.
        doubts = np.r_[prior.effects @ reach, 0, 0] if forward else prior.effects
        covariance = np.diag(doubts[kinds])
    start = Posterior(None, prior.noise, covariance)
    site = Site(link, meaning, recurrence, spread, reach, prior, usual, start)
    misses = Misses.of(link, rows, rows.scores, variances_by_row)
    if len(sites) == 1:  # no site's departure is in these errors
        misses = misses._replace(squares=0 * misses.squares)
    parts = [misses.take(at) for at in runs(sizes)]
    site = site.judged_by(parts, saved, np.ones(len(sites)))
    if len(sites) == 1 and link.family.has_dispersion:
        unseen = replace(site.unseen[0], degrees_of_freedom=_ASSUMED_FREEDOM)
        site = replace(site, unseen=(unseen,))
    return site, dict(zip(by_code, parts, strict=True))


def site_samples(sites: list[Rows], recurrence: Recurrence) -> list[Rows]:
    sites = [sites[at] for at in thinned_rows(len(sites), MAX_SITES)]
    samples = (each.take(np.arange(min(len(each), _ROWS_PER_SITE))) for each in sites)
    return [recurrence.counted(each, for_slopes=True) for each in samples]


def runs(sizes: list[int]) -> list[Indices]:
    return np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])


def _usual_slopes(sites: list[Departure], variances: Variances) -> Floats:
    """Return the sites' mean slopes, less the share that their scatter explains."""
    effects = np.array([own.effects for own in sites])
    usual = mean_effects(sites, variances.effects)
    usual[:, OFFSET] = 0
    for kind in np.s_[SLOPE:FEATURES], np.s_[FEATURES:]:
        chance = effects[..., kind].var(axis=0, ddof=1).sum() / len(sites)
        found = np.sum(effects[..., kind].mean(axis=0) ** 2)
        usual[:, kind] *= 1 - chance / found if found > chance else 0
    return usual


def _cautious(variances: Variances, sites: list[Departure], saved: float) -> Variances:
    """Turn variances that suit many rows into a prior that is safe with few.

    Large effects that cancel within each site inflate the variances, so they are scaled
    to what the effects really saved. And part of what the slopes explain, given many
    rows, is no straight line: to a few rows it is noise.
    """
    expected = np.mean([site.expected_saving(variances.effects) for site in sites])
    scale = np.clip(saved / max(float(expected), 1e-12), _SMALLEST_SCALE, 1)
    effects = variances.effects * scale
    effects[OFFSET] = max(effects[OFFSET], SLIGHT.effects[OFFSET] / (1 + len(sites)))
    return Variances(effects, (variances.noise + 1) / 2, _STRENGTH)
