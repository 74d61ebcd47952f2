"""What the training sites teach about themselves."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..._core.aliases import Indices
from .departures import Departure, Variances, fit_departures, mean_effects
from .lessons import MAX_SITES, SLIGHT, Tested, runs, site_samples
from .refinement import Refinement
from .rows import Rows
from .sites import MAX_LABELS, Posterior, Site


def learn_known_sites(
    tested: Tested, general: Site, seed: int
) -> tuple[Refinement, dict[int, Site]]:
    """Return what the training sites share, and by its code, the belief about each.

    ``tested`` has predictions by models that knew the site, as the final one does.
    No belief keeps its rows.
    """
    link, members = general.link, tested.members(np.random.default_rng(seed))
    refinement, tested, variances = _refined(tested, members, general, seed)
    found: list[Site] = []
    kept = [at[:MAX_LABELS] for at in members.values()]
    # The trees take as long for one small site as for a thousand.
    batches = np.cumsum(list(map(len, kept))) // MAX_LABELS
    for batch in np.unique(batches):
        sites = [tested.rows(link, kept[at]) for at in np.flatnonzero(batches == batch)]
        found += _known(sites, general, variances)
    return refinement, dict(zip(members, found, strict=True))


def _refined(
    tested: Tested, members: dict[int, Indices], general: Site, seed: int
) -> tuple[Refinement, Tested, Variances]:
    """Learn from the largest sites, and return the refined predictions for all."""
    link, columns = general.link, general.spread.columns
    largest = sorted(members, key=lambda code: -len(members[code]))[:MAX_SITES]
    chosen = [members[code][: MAX_LABELS // len(largest)] for code in largest]
    sites = [general.recurrence.counted(tested.rows(link, at)) for at in chosen]
    samples = list(map(general.meaning.shown, site_samples(sites, general.recurrence)))
    fits, variances = fit_departures(samples, SLIGHT)
    if len(sites) == 1:
        return Refinement(0 * fits[0].effects, columns), tested, variances
    refinement = Refinement(mean_effects(fits, variances.effects), columns)
    samples = [replace(own, scores=own.moved(refinement.common)) for own in samples]
    fits, variances = fit_departures(samples, SLIGHT, variances.effects)

    corrected = [
        general.meaning.shown(own).moved(refinement.common + fit.effects)
        for own, fit in zip(sites, fits, strict=True)
    ]
    codes, at = tested.data.environments.codes, np.concatenate(chosen)
    refinement, scores = refinement.with_trees(
        Rows.join(*sites), codes[at], np.concatenate(corrected), seed
    )
    expected = refinement.expected(link, tested.expected, tested.features, codes)
    expected[at] = link.prediction(scores)
    return refinement, replace(tested, expected=expected), variances


def _known(sites: list[Rows], general: Site, variances: Variances) -> Iterator[Site]:
    sites = list(map(general.recurrence.counted, sites))
    shown = map(general.meaning.shown, sites)
    fits = [Departure(own, variances.noise).settle(variances.effects) for own in shown]
    rows = Rows.join(*sites)
    moves = np.concatenate([own.left_out() - own.rows.scores for own in fits])
    misses = general.misses(rows, rows.scores + moves)
    for own, at in zip(fits, runs(list(map(len, sites))), strict=True):
        start, missed = Posterior.of(own, general.link), misses.take(at)
        errors = general.own_errors(missed, missed.sizes(start.doubt(own.rows)))
        # Later labels may move it as far as these leave it in doubt.
        doubt = own.noise * own.effective_df.sum() / own.rows.size
        saving = max(own.expected_saving(variances.effects), 1e-12)
        share = np.clip(doubt / saving, 1e-6, 1)
        prior = replace(general.prior, effects=variances.effects * share)
        yield replace(general, prior=prior, start=start, known_errors=errors)
