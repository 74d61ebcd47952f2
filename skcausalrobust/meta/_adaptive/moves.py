"""What adapting moved, as a table and in words."""

from typing import Any

import numpy as np
import pandas as pd

from ..._core.aliases import Floats
from ..._core.environments import Calendar
from ..._core.wording import label, place
from .deployment import Deployment
from .features import SiteFeatures
from .fleet import Local
from .lessons import ASSUMED
from .link import Link
from .rows import FEATURES, OFFSET, SLOPE
from .sites import Site
from .sources import Sources
from .tracking import Tracker

_COLUMNS_NAMED = 3


def all_moves(deployment: Deployment) -> pd.DataFrame:
    fleet, features = deployment.fleet, deployment.training.features
    if not fleet.is_many:
        own = fleet.current
        return moves_table(own.site, features, deployment.tracking(own))
    tables = [moves_table(own.site, features) for own in fleet.in_use.values()]
    names = pd.Index(list(fleet.in_use), tupleize_cols=False)
    levels = pd.concat(tables).index.to_frame(index=False)
    levels.insert(0, "site", names.repeat(len(tables[0])))
    return pd.concat(tables).set_axis(pd.MultiIndex.from_frame(levels))


def describe(deployment: Deployment) -> str:
    own, sources = deployment.fleet.current, deployment.training.sources
    if deployment.fleet.is_many:
        said = describe_fleet(deployment.fleet.in_use)
    else:
        said = [own.note] if own.note else []
        if (tracker := deployment.tracking(own)) and deployment.calendar:
            said += [describe_tracking(tracker, sources, deployment.calendar)]
        if own.site.n_labels and not own.note:
            said += [describe_moves(own.site, sources)]
    said = said or ["Not adapted: it predicts as the model does."]
    if deployment.training.has_one_site:
        said += [describe_assumption(own.site.link)]
    return " ".join(said)


def moves_table(
    site: Site, features: SiteFeatures, tracker: Tracker | None = None
) -> pd.DataFrame:
    """Return each effect, on the scale of the link, beside its usual size."""
    unit, n_scores = site.link.score_unit, np.size(site.link.centre)
    effects = np.zeros((n_scores, 2 + features.loadings.shape[1]))
    effects = effects if site.posterior.effects is None else site.posterior.effects
    effects = effects + (tracker.next_effects() if tracker else 0)
    slopes = effects[:, 2:] @ features.loadings.T
    offset, slope, feature = np.sqrt(site.prior.effects)
    names = ["offset", "slope", *(f"feature {name}" for name in features.names)]
    changes = np.column_stack([effects[:, 0] * unit, effects[:, 1], slopes * unit])
    spread = feature * np.linalg.norm(features.loadings, axis=1) * unit
    usual = np.r_[offset * unit, slope, spread]
    index = pd.Index(names, name="term")
    if n_scores > 1:
        levels = [site.link.family.classes, names]
        index = pd.MultiIndex.from_product(levels, names=["class", "term"])
    columns = {"change": changes.ravel(), "usual": np.tile(usual, n_scores)}
    return pd.DataFrame(columns, index)


def describe_tracking(tracker: Tracker, sources: Sources, calendar: Calendar) -> str:
    link, step = tracker.link, calendar.step_name
    opening = "It starts from where training ended:"
    if tracker.n_labels:
        opening = f"After {_labelled(tracker.n_labels)}, for the next {step}"
    subject = "The model's mean error" + " in the logarithm" * bool(link.power)
    drift = tracker.forecast.drift.in_words(
        subject, step, link.family.classes, link.score_unit
    )
    return f"{opening} {_in_words(tracker.next_effects(), link, sources)} {drift}"


def describe_moves(site: Site, sources: Sources) -> str:
    assert site.posterior.effects is not None
    rows = _labelled(site.n_labels)
    if site.start.effects is not None:
        rows = f"its training rows and {rows}"
    text = f"From {rows}, {_in_words(site.posterior.effects, site.link, sources)}"
    if site.meaning.shares is not None:
        text += " The classes keep the weights that the model gave them."
    return text


def describe_fleet(sites: dict[Any, Local]) -> list[str]:
    """Tell of many sites at once, by their offsets."""
    said, total = [], len(sites)
    if count := sum(bool(own.alignment) for own in sites.values()):
        said += [f"From unlabelled rows, {count:,} of {total:,} sites were aligned."]
    offsets = {
        name: _largest(own.site.fitted.effects[:, OFFSET])
        for name, own in sites.items()
        if own.site.fitted and own.site.fitted.effects is not None
    }
    if offsets:
        name = max(offsets, key=lambda each: abs(offsets[each]))
        rows = _labelled(sum(own.site.n_labels for own in sites.values()))
        said += [
            f"From {rows}, {len(offsets):,} of {total:,} sites were corrected. The "
            f"offset moved most at {place(name)}, "
            f"{_by(offsets[name], sites[name].site.link)}. moves_ lists them all."
        ]
    return said or [next(iter(sites.values())).note]


def describe_assumption(link: Link) -> str:
    size = np.sqrt(ASSUMED[OFFSET])
    return (
        "With one training site, sites are assumed to differ in their offset "
        f"{_by(size, link).replace('+', '')} (a standard deviation), and less in "
        "their slopes."
    )


def _largest(values: Floats) -> float:
    return float(values[np.argmax(np.abs(values))])


def _by(offset: float, link: Link) -> str:
    offset *= link.score_unit
    if link.power:
        return f"by a factor of {np.exp(offset):.3g}"
    return f"by {offset:+.3g}" + " in log odds" * (link.family.classes is not None)


def _labelled(count: int) -> str:
    return f"{count:,} labelled {'row' if count == 1 else 'rows'}"


def _in_words(effects: Floats, link: Link, sources: Sources) -> str:
    offsets, whose = effects[:, OFFSET], ""
    if len(offsets) > 1:
        name = np.asarray(link.family.classes)[np.argmax(np.abs(offsets))]
        whose = f" (most, for class {label(name)})"
    text = (
        f"the offset moved {_by(_largest(offsets), link)}{whose}, and the slope on "
        f"the model's score from 1 to {1 + effects[0, SLOPE]:.2f}."
    )
    if named := sources.most_moved(effects[:, FEATURES:])[:_COLUMNS_NAMED]:
        text += f" The columns whose slopes moved most: {', '.join(map(label, named))}."
    return text
