"""From a study and a score to all the tables and sentences of its report."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from ..._core.wording import label
from .._engine.choosing import choose_metric
from .._engine.scoring import Metric
from .._engine.staleness import staleness_table
from .._engine.study import Study
from .._engine.tables import BETTER, Results, difference, other_scores, report_tables
from .answers import write_answers
from .calibration_verdict import on_calibration
from .findings import place_word
from .notes import write_notes
from .verdict import Verdict


@dataclass(frozen=True)
class Context:
    """What a report says whatever the score."""

    title: str | None
    descriptions: dict[Any, str]
    notes: list[str]
    is_ordered: bool
    frames: dict[str, pd.DataFrame]  # the shifts and the calibration
    shortcuts: list[Any]


def write_findings(
    study: Study, context: Context, metrics: list[Metric]
) -> dict[str, Any]:
    results = Results(study, metrics[0])
    tables = report_tables(results)
    for metric in metrics[1:]:
        for name, columns in other_scores(Results(study, metric), metric.label).items():
            tables[name][columns.columns] = columns.to_numpy()
    tables["staleness"] = staleness_table(study, metrics[0])
    tables |= context.frames

    where, data = place_word(context.is_ordered), study.data
    verdict = Verdict(results, tables, where, _better_risks(study, results, metrics))
    faults = {
        name: on_calibration(study, name, tables["calibration"].xs(name), where)
        for name in dict.fromkeys([study.baseline, verdict.best])
    }
    own = faults[verdict.best]
    return {
        **tables,
        "answers": write_answers(verdict, own, context.shortcuts),
        "verdict": verdict.text([each.technical for each in faults.values()]),
        "notes": (*write_notes(results, tables, where), *context.notes),
        "next_steps": verdict.next_steps(bool(own.technical), context.shortcuts),
        "scoring": metrics[0].name,
        "other_scoring": {metric.label: metric.name for metric in metrics[1:]},
        "baseline": study.baseline,
        "constant": study.constant,
        "confidence_level": round(1 - study.alpha, 12),
        "title": context.title,
        "descriptions": context.descriptions,
        "outcome": data.outcome_name,
        "event": _event(study),
        "is_risk": not data.family.has_dispersion,
        "is_external": study.is_external,
        "_study": study,
        "is_ordered": context.is_ordered,
        "n_early": int(results.is_early.sum()),
    }


def _better_risks(study: Study, first: Results, metrics: list[Metric]) -> list[Any]:
    """A ranking cannot tell a model from the same one recalibrated, and this can."""
    family = study.data.family
    has_risks = family.classes is not None or family.horizon is not None
    if not (first.rivals and has_risks and first.metric.meaning.has_chance_level):
        return []
    brier = choose_metric("neg_brier_score", [], study.data)
    # If the report has it among its scores, its resamples are made already.
    recorded = (each for each in metrics if each.name == brier.name and each.weighted)
    results = Results(study, next(recorded, replace(brier, is_recorded=False)))
    found = {name: difference(results, name) for name in results.rivals}
    better = [name for name in found if found[name]["verdict"] == BETTER]
    return sorted(better, key=lambda name: -found[name]["mean"])


def _event(study: Study) -> str:
    """Name what is predicted: a quantity, or the event."""
    data, outcome = study.data, study.data.outcome_name
    if data.family.horizon is not None:
        return f"{outcome} by time {data.family.horizon:g}"
    if (classes := data.family.classes) is None:
        return outcome
    if len(classes) > 2:
        return "the predicted class is right"
    event = label(classes[data.event_code])
    if classes.tolist() == [0, 1] and (outcome == "y" or data.event_code):
        return outcome if outcome != "y" else f"class {event}"
    return event if outcome == "y" else f"{outcome} is {event}"
