"""A report's tables as words and rounded numbers, for both text and HTML."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ..._core.wording import Scale, label
from .._engine.scoring import OK
from .._engine.tables import NO_EVIDENCE
from .cells import Cell, Table, by_columns, estimate, estimates, percent
from .findings import Findings
from .site_tables import environment_order, shown_rows


class ReportLayout:
    def __init__(self, report: Findings) -> None:
        self.report = report
        self.scale = Scale(report.scoring, report.scores["score"])

    def headline(self) -> str:
        report, name = self.report, self.scale.name
        sizes = report.environments["n_rows"]
        kind = "outside" if report.is_external else "held-out"
        places = "periods" if report.is_ordered else "environments"
        where = f"{len(sizes)} {kind} {places}"
        where = "one outside cohort" if report.is_cohort else where
        return f"{name[:1].upper()}{name[1:]} in {where} ({sizes.sum():,} rows)"

    def title(self) -> str:
        return label(self.report.title) if self.report.title else self.headline()

    def plain_title(self) -> str:
        report, sizes = self.report, self.report.environments["n_rows"]
        where = "one cohort" if len(sizes) == 1 else f"{len(sizes):,} {report.place}s"
        return label(report.title or f"Validation in {where} ({sizes.sum():,} rows)")

    def key(self) -> str:
        report = self.report
        return (
            f"{f'{self.headline()}. ' if report.title else ''}{self.subject()}"
            f"{self.scale.direction.capitalize()}. In brackets: "
            f"{100 * report.confidence_level:g}% intervals."
        )

    def subject(self) -> str:
        """Say what is predicted, and so which of two classes is the event."""
        report = self.report
        has_one = report.environments.filter(like="share of").shape[1] < 2
        subject = report.event if has_one else report.outcome
        return "" if subject == "y" else f"Predicting: {subject}. "

    def models(self) -> Table:
        report, rows = self.report, []
        for name, text in report.descriptions.items():
            time = _duration(report.summary.loc[name, "fit_time"])
            cells = [text] if report.is_external else [time, text]
            rows.append(list(map(Cell, [label(name), *cells])))
        header = [] if report.is_external else ["", "one fit", "settings"]
        return Table("The models", header, rows, is_prose=True)

    def _overall(self, row: pd.Series, part: str, scale: Scale) -> Cell:
        ends = row[f"{part}_low"], row[f"{part}_high"]
        # The interval of a mean of two sites spans nearly all that a score can be.
        is_shown = part == "worst" or row["n_scored"] > 2 or self.report.is_cohort
        return estimate(scale, row[part], *(ends if is_shown else (np.nan, np.nan)))

    def summary(self) -> Table:
        report, summary = self.report, self.report.summary
        rows = [row for _, row in summary.iterrows()]
        columns: dict[str, list[Cell]] = {}
        if not report.is_external:
            columns["shuffled"] = [Cell(self.scale(row["shuffled"])) for row in rows]
        parts = {"held-out mean": "mean", "held-out worst": "worst"}
        parts = {self.scale.name: "mean"} if report.is_cohort else parts
        for heading, part in parts.items():
            columns[heading] = [
                self._overall(row, part, self.scale)
                if row["status"] == OK
                else Cell(row["status"])
                for row in rows
            ]
        ranges = summary[["next_low", "next_high"]].to_numpy(float)
        if (ranges[:, 0] < ranges[:, 1]).any():
            texts = [self.scale.interval(*e) if e[0] < e[1] else "" for e in ranges]
            columns[f"next {report.place}"] = list(map(Cell, texts))
        return by_columns("Scores", summary.index, columns)

    def _others(self) -> dict[str, tuple[str, Scale]]:
        """Return each further score's heading, with its column and its scale."""
        found = {}
        for column, scoring in self.report.other_scoring.items():
            scale = Scale(scoring, self.report.scores[column])
            found[scale.name if column == scoring else label(column)] = column, scale
        return found

    def other_scores(self) -> Table:
        summary = self.report.summary
        columns = {
            heading: [self._overall(row, *other) for _, row in summary.iterrows()]
            for heading, other in self._others().items()
        }
        title = "Further scores" + ", on average" * (not self.report.is_cohort)
        return by_columns(title, summary.index if columns else [], columns)

    def other_scores_of(self, name: Any) -> Table:
        scores = self.report.scores.xs(name).iloc[environment_order(self.report)]
        columns = {
            heading: estimates(scale, scores, column)
            for heading, (column, scale) in self._others().items()
        }
        title = f"Further scores of {label(name)}"
        return by_columns(title, scores.index if columns else [], columns)

    def differences(self) -> Table:
        scale, rows, is_cohort = self.scale, [], self.report.is_cohort
        parts = ("mean", "verdict"), ("worst", "worst_verdict")
        for name, row in self.report.differences.iterrows():
            cells = [Cell(label(name))]
            for part, verdict in parts:
                interval = scale.change_interval(*row[[f"{part}_low", f"{part}_high"]])
                aside = f"({interval})" if np.isfinite(row[part]) else ""
                word = row[verdict].replace(NO_EVIDENCE, "no evidence")
                cells += [Cell(scale.change(row[part]), aside), Cell(word)]
            rows.append([*cells, Cell(str(row["n_better"])), Cell(str(row["n_worse"]))])
        header = ["", "mean", "finding", "worst", "finding", "better in", "worse in"]
        if is_cohort:
            header, rows = ["", "difference", "finding"], [row[:3] for row in rows]
        return Table(f"Differences from {label(self.report.baseline)}", header, rows)

    def environments(self, *, brief: bool, facts: bool, scores: bool) -> Table:
        """Beside their facts, the scores go without intervals."""
        report, (order, footnote) = self.report, shown_rows(self.report, brief)
        table = report.environments.iloc[order, : None if facts else 0]
        if brief and table.filter(like="share of").shape[1] > 3:
            table = table.filter(regex="^n_")
        if brief:
            table = table.drop(columns=table.filter(like="follow-up").columns)
        headings = list(map(self._plainly, table))
        cells = [list(map(Cell, _written(column))) for _, column in table.items()]
        for name in report.summary.index if scores else ():
            own = report.scores.xs(name).iloc[order]
            own = own.assign(low=np.nan) if facts else own
            headings.append(label(name))
            cells.append([self._score(row) for row in own.itertuples()])
        rows = [
            [Cell(label(n)), *row] for n, *row in zip(table.index, *cells, strict=True)
        ]
        how = "in order of time" if report.is_ordered else "worst first"
        title = f"Held-out environments, {how}" if scores else "Outcomes"
        title = "The cohort" if report.is_cohort else title
        return Table(title, ["", *headings], rows, footnote)

    def _plainly(self, text: str) -> str:
        """Put the outcome's and the classes' own names in place of y and of codes."""
        report = self.report
        n_shares = report.environments.filter(like="share of").shape[1]
        if text.startswith("share of") and n_shares == 1:
            return f"share: {report.event}"
        if text == "risk":
            return "observed risk"
        outcome = "the outcome" if report.outcome == "y" else report.outcome
        if report.outcome == report.event != "y":
            rate = f"rate of {report.event}"
            text = re.sub(r"rate of class (1|True)\b", lambda _: rate, text)
        if report.is_risk:
            text = text.replace("the mean of y differs", "the rate of y differs")
        text = text.replace("std of y", "spread of y").removeprefix("n_")
        return re.sub(r"(?<=of )y\b|(?<=how )y\b", lambda _: outcome, text)

    def _score(self, row: Any) -> Cell:
        if row.status != OK:
            return Cell(row.status)
        return estimate(self.scale, row.score, row.low, row.high)

    def shifts(self) -> Table:
        given = self.report.outcome
        outcome = "outcome" if given == "y" else label(given, 24)
        names = {"label": outcome, "y given X": f"{outcome} at equal features"}
        rows = []
        for name, row in self.report.shifts.iterrows():
            texts = names.get(name, name), row["finding"], self._plainly(row["detail"])
            rows.append(list(map(Cell, texts)))
        return Table("What differs between environments", [], rows, is_prose=True)


def _written(column: pd.Series) -> list[str]:
    if str(column.name).startswith("n_"):
        return [f"{count:,}" for count in column]
    if str(column.name).startswith(("share of", "risk")):
        return list(map(percent, column))
    return list(map(Scale("", column), column))


def _duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{1000 * seconds:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 100 else f"{seconds / 60:.0f} min"
