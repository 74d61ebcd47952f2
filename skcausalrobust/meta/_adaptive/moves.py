"""What adapting moved, as a table and in words."""

import numpy as np
import pandas as pd

from .features import SiteFeatures
from .sites import Site

_FEATURES_NAMED = 3


def moves_table(site: Site, features: SiteFeatures) -> pd.DataFrame:
    """Return each effect, in units of y or of log odds, beside its usual size."""
    unit, n_scores = site.link.unit, np.size(site.link.centre)
    effects = np.zeros((n_scores, 2 + features.loadings.shape[1]))
    effects = effects if site.effects is None else site.effects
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


def describe_moves(table: pd.DataFrame, site: Site) -> str:
    changes = table["change"].reset_index()
    largest = changes.loc[changes["change"].abs().sort_values().index[::-1]]
    largest = largest.drop_duplicates("term").set_index("term")
    offset, slope = largest.loc["offset"], largest.loc["slope", "change"]
    unit = "" if site.link.family.classes is None else " in log odds"
    whose = f" (most, for class {offset['class']})" if "class" in offset else ""
    rows = "row" if site.n_labels == 1 else "rows"
    text = (
        f"From {site.n_labels:,} labelled {rows}, the offset moved by "
        f"{offset['change']:+.3g}{unit}{whose}, and the slope on the model's score "
        f"from 1 to {1 + slope:.2f}."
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
