"""Hide the shortcuts that the audit finds, and say why."""

from typing import Any

import numpy as np
import pandas as pd

from ..._core.wording import label, listing
from ..._invariance.shortcuts import Audit, AuditSummary, HeldOutErrors, Hidden
from ..._invariance.shortcuts.audit import TOO_COSTLY

_MAX_CLEARED = 3
_COLUMNS = ["chosen", "loss", "discrepancy", "pvalue", "unseen_loss", "objection"]


def with_members(report: pd.DataFrame, members: pd.DataFrame) -> pd.DataFrame:
    """Add a row for each member of the default model, heaviest first."""
    rows = members.sort_values("weight", ascending=False, kind="stable")
    rows = rows.assign(chosen=False, objection="").add_prefix("member: ", axis=0)
    return pd.concat([report, rows]).rename_axis("candidate")


def choose(
    audit: Audit, errors: HeldOutErrors, names: list[str], drop: Any
) -> tuple[Hidden, str, pd.DataFrame]:
    """Return what to hide, the reason, and a table of the sets that were weighed."""
    summary = AuditSummary(audit, names, errors, _MAX_CLEARED, price_cleared=False)
    hidden = audit.hidden(summary.shortcuts)

    def title(candidate: Hidden) -> str:
        gaps = [f"missingness of {names[j]}" for j in candidate.gaps]
        left_out = [names[j] for j in candidate.columns] + gaps
        return f"without {', '.join(left_out)}" if left_out else "pooled"

    sentences = summary.sentences()
    if len(drop):
        sentences.append(f"Dropped on request: {listing(names[j] for j in drop)}.")
    if hidden != Hidden() and np.isfinite(errors.loss() + errors.loss(hidden)):
        sentences.append(
            f"In environments like the training ones, fitting {label(title(hidden))} "
            f"changes the squared error from {errors.loss():.3g} to "
            f"{errors.loss(hidden):.3g}."
        )

    def row(candidate: Hidden, objection: str) -> list[Any]:
        figures = [np.nan] * 4
        if candidate in (Hidden(), hidden) or objection == TOO_COSTLY:
            figures[:3] = errors.loss(candidate), *errors.discrepancy(candidate)
        return [candidate == hidden, *figures, "" if candidate == hidden else objection]

    candidates = {Hidden(): "it uses columns that are to be left out", hidden: ""}
    for suspect, verdict in zip(
        summary.suspects, summary.table["verdict"], strict=True
    ):
        candidates.setdefault(audit.hidden([*summary.shortcuts, suspect]), verdict)
    rows = {
        title(candidate): row(candidate, why) for candidate, why in candidates.items()
    }
    report = pd.DataFrame(
        list(rows.values()), pd.Index(rows, name="candidate"), _COLUMNS
    )
    return hidden, " ".join(filter(None, [*sentences, errors.note])), report
