"""A report's tables as words and rounded numbers, for both text and HTML."""

import re
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..._core.aliases import Indices
from ..._core.wording import Scale, label, number
from .._engine.scoring import OK
from .._engine.tables import NO_EVIDENCE
from .findings import Findings

_SHOWN_IN_BRIEF = 8
_two_decimals = partial(number, decimals=2)


@dataclass(frozen=True)
class Cell:
    text: str
    aside: str = ""  # an interval, set back from the figure that it belongs to


@dataclass(frozen=True)
class Table:
    """The first cell of each row is its name."""

    title: str
    header: list[str]
    rows: list[list[Cell]]
    footnote: str = ""
    is_prose: bool = False


class ReportLayout:
    def __init__(self, report: Findings) -> None:
        self.report = report
        self.scale = Scale(report.scoring, report.scores["score"])

    def headline(self) -> str:
        sizes, name = self.report.environments["n_rows"], self.scale.name
        places = "periods" if self.report.is_ordered else "environments"
        return (
            f"{name[:1].upper()}{name[1:]} in {len(sizes)} held-out {places} "
            f"({sizes.sum():,} rows)"
        )

    def title(self) -> str:
        return label(self.report.title) if self.report.title else self.headline()

    def key(self) -> str:
        report = self.report
        subject = f"Predicting {report.outcome}. " if report.outcome != "y" else ""
        return (
            f"{f'{self.headline()}. ' if report.title else ''}{subject}"
            f"{self.scale.direction.capitalize()}. In brackets: "
            f"{100 * report.confidence_level:g}% intervals."
        )

    def models(self) -> Table:
        rows = [
            [Cell(label(n)), Cell(text)] for n, text in self.report.descriptions.items()
        ]
        return Table("The models", [], rows, is_prose=True)

    def _estimate(self, value: float, low: float, high: float) -> Cell:
        aside = f"({self.scale.interval(low, high)})" if low < high else ""
        return Cell(self.scale(value), aside)

    def summary(self) -> Table:
        summary, rows = self.report.summary, []
        others = {
            column: Scale(scoring, summary[column])
            for column, scoring in self.report.other_scoring.items()
        }
        for name, row in summary.iterrows():
            mean, worst = (
                self._estimate(row[part], row[f"{part}_low"], row[f"{part}_high"])
                if row["status"] == OK
                else Cell(row["status"])
                for part in ("mean", "worst")
            )
            ends = row[["next_low", "next_high"]].to_numpy(float)
            upcoming = Cell(self.scale.interval(*ends) if ends[0] < ends[1] else "")
            cells = [Cell(self.scale(row["shuffled"])), mean, worst, upcoming]
            cells += [Cell(write(row[column])) for column, write in others.items()]
            rows.append([Cell(label(name)), *cells, Cell(_duration(row["fit_time"]))])
        header = ["", "shuffled", "held-out mean", "held-out worst"]
        header.append(f"next {self.report.place}")
        for column, scoring in self.report.other_scoring.items():
            header.append(others[column].name if column == scoring else label(column))
        return Table("Scores", [*header, "fit"], rows)

    def differences(self) -> Table:
        scale, rows = self.scale, []
        for name, row in self.report.differences.iterrows():
            cells = [Cell(label(name))]
            for part, verdict in (("mean", "verdict"), ("worst", "worst_verdict")):
                interval = scale.change_interval(*row[[f"{part}_low", f"{part}_high"]])
                aside = f"({interval})" if np.isfinite(row[part]) else ""
                word = row[verdict].replace(NO_EVIDENCE, "no evidence")
                cells += [Cell(scale.change(row[part]), aside), Cell(word)]
            rows.append([*cells, Cell(str(row["n_better"])), Cell(str(row["n_worse"]))])
        header = ["", "mean", "", "worst", "", "better in", "worse in"]
        return Table(f"Differences from {label(self.report.baseline)}", header, rows)

    def environments(self, *, brief: bool, intervals: bool) -> Table:
        report = self.report
        n_environments = len(report.environments)
        # By position, since labels may be tuples.
        scores = report.scores.to_records(index=False).reshape(-1, n_environments)
        order, footnote = self._rows(brief)

        facts = report.environments
        if facts.filter(like="share of").shape[1] > 3:
            facts = facts.filter(regex="^n_")
        written = [_written(column) for _, column in facts.items()]
        rows = [
            [
                Cell(label(facts.index[position])),
                *(Cell(column[position]) for column in written),
                *(self._score(score, intervals) for score in scores[:, position]),
            ]
            for position in order
        ]
        header = ["", *map(self._plainly, facts)]
        header += map(label, report.summary.index)
        how = "in order of time" if report.is_ordered else "worst first"
        return Table(f"Held-out environments, {how}", header, rows, footnote)

    def calibration(self, name: Any, *, brief: bool) -> Table | None:
        figures, report = self.report.calibration.xs(name), self.report
        if figures["bias"].isna().all():
            return None
        shown = {"bias": "observed less predicted", "slope": "slope"}
        meaning = "Ideally the first is 0 and the slope is 1."
        if report.is_classes:
            shown = {
                "observed_expected": "observed / expected",
                "intercept": "intercept",
                "slope": "slope",
            }
            meaning = "Ideally these are 1, 0 and 1."
        order, footnote = self._rows(brief)
        rows = [[Cell(label(site))] for site in figures.index[order]]
        for measure in shown:
            values = figures[[measure, f"{measure}_low", f"{measure}_high"]].to_numpy()
            write = Scale("", values[:, 0]) if measure == "bias" else _two_decimals
            for row, (value, low, high) in zip(rows, values[order], strict=True):
                aside = f"({write(low)} to {write(high)})" if low < high else ""
                row.append(Cell(write(value), aside))
        meaning += " A slope under 1 means that the predictions are too extreme."
        footnote = f"{meaning} {footnote.replace('scores', 'calibration')}".strip()
        header = ["", *shown.values()]
        return Table(f"Calibration of {label(name)}", header, rows, footnote)

    def _rows(self, brief: bool) -> tuple[Indices, str]:
        order = environment_order(self.report)
        if not brief or len(order) <= _SHOWN_IN_BRIEF + 4:
            return order, ""
        is_ordered = self.report.is_ordered
        kept = order[-_SHOWN_IN_BRIEF:] if is_ordered else order[:_SHOWN_IN_BRIEF]
        return kept, f"{len(order) - len(kept)} more are in report.scores."

    def _plainly(self, text: str) -> str:
        """Put the outcome's and the classes' own names in place of y and of codes."""
        report = self.report
        n_shares = report.environments.filter(like="share of").shape[1]
        if text.startswith("share of") and n_shares == 1:
            return f"share: {report.event}"
        outcome = "the outcome" if report.outcome == "y" else report.outcome
        if report.outcome != "y":
            text = re.sub(
                r"rate of class (1|True)\b", lambda _: f"rate of {report.event}", text
            )
        if report.is_classes:
            text = text.replace("the mean of y differs", "the rate of y differs")
        text = text.replace("std of y", "spread of y").removeprefix("n_")
        return re.sub(r"(?<=of )y\b|(?<=how )y\b", lambda _: outcome, text)

    def _score(self, score: Any, interval: bool) -> Cell:
        if score["status"] != OK:
            return Cell(score["status"])
        if interval:
            return self._estimate(score["score"], score["low"], score["high"])
        return Cell(self.scale(score["score"]))

    def shifts(self) -> Table:
        given = self.report.outcome
        outcome = "outcome" if given == "y" else label(given, 24)
        names = {"label": outcome, "y given X": f"{outcome} at equal features"}
        rows = [
            [
                Cell(names.get(name, name)),
                Cell(row["finding"]),
                Cell(self._plainly(row["detail"])),
            ]
            for name, row in self.report.shifts.iterrows()
        ]
        return Table("What differs between environments", [], rows, is_prose=True)


def environment_order(report: Findings) -> Indices:
    """Return the environments' positions: by time, or else worst first."""
    if report.is_ordered:
        return np.arange(len(report.environments))
    scores = report.scores["score"].xs(report.baseline).to_numpy()
    return np.argsort(scores, kind="stable")


def _written(column: pd.Series) -> list[str]:
    if str(column.name).startswith("n_"):
        return [f"{count:,}" for count in column]
    if str(column.name).startswith("share of"):
        return [f"{share:.0%}" for share in column]
    return list(map(Scale("", column), column))


def _duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{1000 * seconds:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 100 else f"{seconds / 60:.0f} min"
