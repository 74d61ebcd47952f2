"""What adapting moved, as a table and in words."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..._core.environments import Calendar
from .features import SiteFeatures
from .sites import Site
from .tracking import Tracker

_FEATURES_NAMED = 3


def moves_table(
    site: Site, features: SiteFeatures, tracker: Tracker | None = None
) -> pd.DataFrame:
    """Return each effect, in units of y or of log odds, beside its usual size."""
    unit, n_scores = site.link.unit, np.size(site.link.centre)
    effects = np.zeros((n_scores, 2 + features.loadings.shape[1]))
    effects = effects if site.effects is None else site.effects
    effects = effects + (tracker.next_effects() if tracker else 0)
    slopes = effects[:, 2:] @ features.loadings.T
    offset, slope, feature = np.sqrt(site.prior.effects)
    names = ["offset", "slope", *(f"feature {name}" for name in features.names)]
    changes = np.column_stack([effects[:, 0] * unit, effects[:, 1], slopes * unit])
    spread = feature * np.linalg.norm(features.loadings, axis=1) * unit
    usual = np.r_[offset * unit, slope, spread]
    index = pd.Index(names, name="term")
    if n_scores > 1:
        index = pd.MultiIndex.from_product(
            [site.link.family.classes, names], names=["class", "term"]
        )
    columns = {"change": changes.ravel(), "usual": np.tile(usual, n_scores)}
    return pd.DataFrame(columns, index)


def describe_tracking(
    tracker: Tracker, site: Site, features: SiteFeatures, calendar: Calendar
) -> str:
    opening, link = "It starts from where training ended:", tracker.link
    if tracker.n_labels:
        opening = (
            f"After {_labelled(tracker.n_labels)}, for the next {calendar.step_name}"
        )
    moves = moves_table(replace(site, effects=None), features, tracker)
    drift = tracker.forecast.drift.in_words(
        "The model's mean error", calendar.step_name, link.family.classes, link.unit
    )
    return f"{opening} {_in_words(moves, site)} {drift}"


def describe_moves(site: Site, features: SiteFeatures) -> str:
    moves = _in_words(moves_table(site, features), site)
    return f"From {_labelled(site.n_labels)}, {moves}"


def _labelled(count: int) -> str:
    return f"{count:,} labelled {'row' if count == 1 else 'rows'}"


def _in_words(table: pd.DataFrame, site: Site) -> str:
    changes = table["change"].reset_index()
    largest = changes.loc[changes["change"].abs().sort_values().index[::-1]]
    largest = largest.drop_duplicates("term").set_index("term")
    offset, slope = largest.loc["offset"], largest.loc["slope", "change"]
    unit = "" if site.link.family.classes is None else " in log odds"
    whose = f" (most, for class {offset['class']})" if "class" in offset else ""
    text = (
        f"the offset moved by {offset['change']:+.3g}{unit}{whose}, and the slope on "
        f"the model's score from 1 to {1 + slope:.2f}."
    )
    features = largest["change"].drop(["offset", "slope"])[:_FEATURES_NAMED]
    named = [
        f"{name.removeprefix('feature ')} ({change:+.2g})"
        for name, change in features.items()
        if change
    ]
    if named:
        text += f" The features whose slopes moved most: {', '.join(named)}."
    return text
