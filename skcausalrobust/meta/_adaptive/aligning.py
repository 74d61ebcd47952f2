"""Whether a site's unlabelled rows align it, and what it is told."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..._core.data import Metadata
from ..._core.frames import take_rows
from ..._core.sklearn_private import _num_samples
from .alignment import MIN_ROWS
from .fleet import Local
from .training import Training
from .unlabelled import Sample


def with_unlabelled(
    own: Local,
    training: Training,
    inputs: Callable[[], tuple[Any, Any, Metadata]],
    is_asked: bool,
) -> Local:
    """``is_asked`` is ``align=True``.

    ``inputs`` runs the model's first steps, which is needless where nothing changes.
    """
    verdict, forced = training.verdict, is_asked or own.is_forced
    if (aligning := training.aligning.get(forced)) is None:
        if forced:
            raise ValueError(
                "align=True needs columns of measurements, and a model that accepts "
                "them once aligned. Flags, codes, text and sparse matrices never are."
            )
        return _unchanged(own, verdict.reason)
    if own.site.n_labels:
        if is_asked and not own.is_forced:
            raise ValueError(
                "Aligning would undo what the labels taught. Pass align=True in the "
                "first call of adapt."
            )
        reason = "aligning would undo what the labels taught. Align first"
        return _unchanged(own, reason)
    if own.site.is_moved and not forced:
        return _unchanged(own, "the site has its own correction from training")

    _, table, metadata = inputs()
    sample = Sample.of(table, own.unlabelled)
    if sample.n_rows < (needed := MIN_ROWS if forced else verdict.min_rows):
        reason = f"aligning needs {needed} rows, and it has had {sample.n_rows}"
        if forced:
            raise ValueError(f"align=True cannot be met, since {reason}.")
        return _unchanged(replace(own, unlabelled=sample), reason)
    first = np.zeros(_num_samples(sample.table), dtype=np.intp)
    labels = {  # all rows have the same, those of earlier calls too
        name: each if pd.api.types.is_scalar(each) else take_rows(each, first)
        for name, each in metadata.items()
    }
    alignment = aligning.alignment.for_site(sample.table, labels)
    note = (
        f"From {sample.n_rows:,} unlabelled rows, {alignment.in_words()}, since "
        f"{'you asked for it' if forced else verdict.reason}."
    )
    return Local(aligning.site, alignment, note, None, sample, forced)


def _unchanged(own: Local, reason: str) -> Local:
    return replace(own, note=f"Nothing changed, since {reason}.")
