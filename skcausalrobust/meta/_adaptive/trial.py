"""Try each way of using a site's unlabelled rows on the held-out environments."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import softmax

from ..._core.aliases import Floats, Indices
from ..._core.cross_fitting import Fitted
from ..._core.data import Dataset
from ..._core.folds import thinned_rows
from ..._core.frames import take_rows
from .alignment import MIN_ROWS, Aligner
from .features import SiteFeatures
from .lessons import Tested, runs
from .meaning import Meaning
from .rehearsal import refit_last
from .structure import Axes, Discriminant, best_trust
from .unlabelled import Alignment
from .weighing import ALIGNED, PLAIN, REFITTED, Verdict, weigh

_MAX_SITES, _MAX_ROWS = 50, 20_000


def try_aligning(
    held_out: Tested,
    aligned: list[Floats],
    last: Fitted,
    table: Any,
    data: Dataset,
    rows: Indices,
    columns: Indices,
    features: SiteFeatures,
    meaning: Meaning,
) -> tuple[Verdict, dict[bool, tuple[Alignment, Tested | None]]]:
    """Return the blends that apply, by whether they are forced, and how they fared.

    ``table`` is what the ``last`` step gets of ``data``, whose ``rows`` were held out.
    """
    has_structure = last.family.classes is not None and features.loadings.size > 0
    if not len(columns) and not has_structure:
        return Verdict("the model gets no columns of measurements to align"), {}
    codes, shares = data.environments.codes, held_out.expected.mean(axis=0)
    aligner = Aligner(columns, table, codes) if len(columns) else None
    weights = np.zeros((ALIGNED + 1, 1 + has_structure))
    alignment = Alignment(weights, (last, last), aligner, features, shares)
    untried = {True: (alignment.forced(), None)} if aligner else {}
    if not aligned:
        reason = (
            "one training environment cannot show whether aligning helps. The choice "
            "is yours: pass align=True if the instrument differs, and the population "
            "does not"
        )
        return Verdict(reason), dict(untried)
    members = held_out.members(np.random.default_rng(0)).values()
    if len(sites := [at for at in members if len(at) >= MIN_ROWS]) < 2:
        reason = "the training environments were too small to try aligning"
        return Verdict(reason), dict(untried)
    sites = [sites[at] for at in thinned_rows(len(sites), _MAX_SITES)]
    sites = [at[: _MAX_ROWS // len(sites)] for at in sites]
    every, parts = np.concatenate(sites), runs(list(map(len, sites)))
    tested, tables = held_out.data.take(every), [take_rows(table, rows[every])]
    if aligner:
        tables += [aligner.each_site(tables[PLAIN], tested.environments.codes)]

    predictions = np.array([held_out.expected, *aligned])[: 3 if aligner else 1, every]
    ways = [predictions]
    if has_structure:
        values = list(map(features.values, tables))
        logs = _with_structure(predictions, values, parts, shares)
        trust = best_trust(np.nan_to_num(logs), tested.target.encoded)
        ways += [softmax(trust * logs, axis=-1)]
        alignment = replace(alignment, trust=trust)
    predictions = np.stack(ways, axis=1)
    if not np.isfinite(predictions).all():  # a model of counts may refuse such values
        predictions, alignment = predictions[:1], replace(alignment, aligner=None)
    verdict = weigh(predictions, tested, parts, meaning)
    blends = {}
    if verdict.weights is not None:
        alignment = replace(alignment, weights=verdict.weights)
        if aligner and verdict.weights[REFITTED:].any():
            refitted = refit_last(last, aligner.each_site(table, codes), data)
            alignment = replace(alignment, models=(last, last, refitted))
        blends[False] = alignment
    if alignment.aligner:
        blends[True] = alignment.forced()

    def fared(each: Alignment) -> Tested:
        blend = np.tensordot(each.weights, predictions[: len(each.weights)], 2)
        return Tested(tested, blend, features(tables[each.moves_features]))

    return verdict, {forced: (each, fared(each)) for forced, each in blends.items()}


def _with_structure(
    predictions: Floats, values: list[Floats], members: list[Indices], shares: Floats
) -> Floats:
    """Return each table's log probabilities, with each site's class structure.

    ``values`` holds the features as they came, and then aligned.
    """
    found = predictions.copy()
    for rows in members:
        points = [Axes.of(each[rows])(each[rows]) for each in values]
        for at, chances in enumerate(predictions[:, rows]):
            if np.isfinite(chances).all():
                own = points[min(at, len(points) - 1)]
                fitted = Discriminant.of(own, chances, shares)
                found[at, rows] = fitted(own, chances)
    return found
