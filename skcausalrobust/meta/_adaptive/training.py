"""All that fit learns besides the model, by trying it on rows that it has not seen."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from ..._core.aliases import Floats, Indices, Split, Values
from ..._core.data import Dataset, take_metadata
from ..._core.environments import Calendar
from ..._core.families import Family
from ..._core.folds import thinned_rows
from ..._core.frames import take_rows
from .alignment import measurement_columns, refit_may_pay
from .features import SiteFeatures
from .forward import rehearse_forward
from .known import learn_known_sites
from .lessons import Tested, learn_any_site
from .link import Link, variance_power, weighted_members
from .meaning import Meaning, find_meaning, ignores_class_shares
from .outlook import Outlook
from .refinement import Refinement
from .rehearsal import cross_fitted, held_out_expectations, predict_split, splits_within
from .sites import Site
from .sources import Sources
from .stages import Stages
from .tracking import Tracker
from .trial import try_aligning
from .unlabelled import Alignment
from .weighing import Verdict

_ROWS_TO_LOOK_AT, _ROWS_FOR_MEANING = 5000, 100_000


@dataclass(frozen=True)
class Aligning:
    """What a site starts from once it is aligned."""

    alignment: Alignment
    site: Site
    outlook: Outlook


@dataclass(frozen=True)
class Training:
    """Above the chance ``threshold``, the model gives the second of two classes."""

    stages: Stages
    features: SiteFeatures
    sources: Sources
    threshold: float | None
    outlook: Outlook
    verdict: Verdict
    aligning: dict[bool, Aligning]  # by whether the user forces it
    refinement: Refinement | None
    additive: Site | None  # for a site whose labels no factor can reach
    had_subjects: bool
    has_one_site: bool

    @property
    def family(self) -> Family:
        return self.stages.last.family

    def output(self, method: str, prediction: Floats) -> Values:
        if method == "predict" and self.threshold is not None:
            thresholds = np.full(len(prediction), self.threshold)
            prediction = np.c_[thresholds, prediction[:, 1]]
        return self.family.outputs(prediction)[method]


def rehearse_all(
    model: Any,
    stages: Stages,
    data: Dataset,
    calendar: Calendar | None,
    balanced: bool | None,
    seed: int,
    **options: Any,
) -> tuple[Training, Site, dict[int, Site], Tracker | None]:
    """Also return the beliefs about any site and each known one, or else a tracker.

    ``stages`` are those of the final model, and ``model`` is fitted for each fold.
    """
    table, family = stages.table(data.X, data.metadata), data.target.family
    features = SiteFeatures(stages, table, family.n_scores, seed)
    splits = splits_within(data, calendar is not None, seed)
    within = Tested(data, cross_fitted(model, data, splits, **options), features(table))

    some = thinned_rows(len(data), _ROWS_TO_LOOK_AT)
    sample = take_rows(table, some), take_metadata(data.metadata, some)
    fitted = stages.last.predict(*sample)
    power = variance_power(within.expected, data, fitted, within.features[some])
    link = Link.learn(within.expected, data, power)
    meaning = _meaning(model, within, link, splits[0], balanced)

    columns, tracker = measurement_columns(stages, table), None
    has_one_site = len(weighted_members(data)) < 2
    is_frozen = isinstance(model, FrozenEstimator)
    refit = not is_frozen and refit_may_pay(table, columns, data)
    tested, rows = data, np.arange(len(data))
    if calendar:
        steps = calendar.steps(data.environments, len(data))
        tracker, rows, (plain, *aligned) = rehearse_forward(
            model, within, steps, link, meaning, seed, refit=refit, **options
        )
        tested = replace(data.take(rows), weights=None)  # drawn by their weights
    elif has_one_site:
        plain, aligned = within.expected, []
    else:
        plain, *aligned = held_out_expectations(model, data, refit, **options)
        link, meaning = _in_units_of(plain, data, link, meaning)
    learn = partial(
        learn_any_site, columns=features.columns, seed=seed, forward=bool(tracker)
    )
    held_out = Tested(tested, plain, within.features[rows])
    site, misses = learn(held_out, link, meaning)
    additive = None
    if power:
        additive = learn(held_out, Link.learn(plain, tested), Meaning())[0]
    if not tracker:
        refinement, known = learn_known_sites(within, site, seed)
    else:
        refinement, known = None, {}
        times = [steps[rows[members[0]]] for members in tested.environments.rows()]
        in_order = sorted(misses, key=times.__getitem__)
        tracker = tracker.judged_by(site, [misses[code] for code in in_order])

    outlook = Outlook.learn(held_out, site, seed, anchored=bool(tracker))
    verdict, blends = try_aligning(
        held_out, aligned, stages.last, table, data, rows, columns, features, meaning
    )
    aligning = {}
    for forced, (alignment, found) in blends.items():
        own, seen = site, outlook
        if found:  # few force it, so that borrows the trees, which take most time
            units = _in_units_of(found.expected, found.data, link, meaning)
            own = learn(found, *units, spread=site.spread if forced else None)[0]
            seen = Outlook.learn(found, own, seed, bool(tracker), is_brief=forced)
        aligning[forced] = Aligning(alignment, own, seen)

    def describe(X: Any, rows: Indices) -> Floats:
        return features(stages.table(X, take_metadata(data.metadata, rows)))

    sources = Sources.learn(data.X, describe, seed) if features.names else Sources()
    training = Training(
        stages,
        features,
        sources,
        _threshold(stages, sample, fitted),
        outlook,
        verdict,
        aligning,
        refinement,
        additive,
        data.subjects is not None,
        has_one_site,
    )
    return training, site, known, tracker


def _in_units_of(
    expected: Floats, data: Dataset, link: Link, meaning: Meaning
) -> tuple[Link, Meaning]:
    """Take the noise in these predictions as the unit."""
    found = replace(Link.learn(expected, data, link.power), limits=link.limits)
    bias = meaning.bias * link.score_unit / found.score_unit
    return found, replace(meaning, bias=bias)


def _meaning(
    model: Any, within: Tested, link: Link, split: Split, balanced: bool | None
) -> Meaning:
    if balanced is not None:
        return Meaning(np.zeros((1, link.family.n_scores)) if balanced else None)
    data, some = within.data, thinned_rows(len(within.data), _ROWS_FOR_MEANING)
    rows = replace(within, features=within.features[:, :0]).rows(link, some)
    predict = partial(predict_split, model, data)
    probe = partial(ignores_class_shares, predict, split, within.expected, data)
    sites, is_frozen = data.environments.codes[some], isinstance(model, FrozenEstimator)
    return find_meaning(rows, sites, None if is_frozen else probe)


def _threshold(stages: Stages, sample: tuple[Any, Any], fitted: Floats) -> float | None:
    classes = stages.last.family.classes
    if classes is None or len(classes) != 2:
        return None
    is_second = stages.last.respond("predict", *sample) == classes[1]
    low = fitted[~is_second, 1].max(initial=0)
    high = fitted[is_second, 1].min(initial=1)
    return float(low + high) / 2 if low < high and not low <= 0.5 <= high else None
