"""From a study and a score to all the tables and sentences of its report."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..._core.wording import label
from .._engine.scoring import Metric
from .._engine.staleness import staleness_table
from .._engine.study import Study
from .._engine.tables import Results, other_scores, report_tables
from .calibration_verdict import on_calibration
from .findings import place_word
from .verdict import Verdict, write_notes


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
        means, scores = other_scores(Results(study, metric), results.too_small)
        tables["summary"][metric.label] = means
        tables["scores"][metric.label] = scores

    tables["staleness"], where = (
        staleness_table(study, metrics[0]),
        place_word(context.is_ordered),
    )
    verdict, figures = Verdict(results, tables, where), context.frames["calibration"]
    faults = {
        name: on_calibration(study, name, figures.xs(name), ~results.is_early, where)
        for name in dict.fromkeys([study.baseline, verdict.best])
    }
    data = study.data
    return {
        **tables,
        **context.frames,
        "verdict": verdict.text(list(faults.values())),
        "notes": (*write_notes(results, tables, where), *context.notes),
        "next_steps": verdict.next_steps(bool(faults[verdict.best]), context.shortcuts),
        "scoring": metrics[0].name,
        "other_scoring": {metric.label: metric.name for metric in metrics[1:]},
        "baseline": study.baseline,
        "constant": study.constant,
        "confidence_level": round(1 - study.alpha, 12),
        "title": context.title,
        "descriptions": context.descriptions,
        "outcome": data.outcome_name,
        "event": _event(study),
        "is_classes": data.family.task == "Classifier",
        "is_ordered": context.is_ordered,
        "n_early": int(results.is_early.sum()),
    }


def _event(study: Study) -> str:
    """Name what is predicted: a quantity, or the second of two classes."""
    classes, outcome = study.data.family.classes, study.data.outcome_name
    if classes is None:
        return outcome
    if len(classes) > 2:
        return "the predicted class is right"
    if classes.tolist() == [0, 1]:
        return outcome if outcome != "y" else f"class {classes[1]}"
    return label(classes[1]) if outcome == "y" else f"{outcome} is {label(classes[1])}"
