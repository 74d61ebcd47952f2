"""A report as plain text."""

import textwrap
from collections.abc import Iterable

from ..._core.wording import label
from .cells import Cell, Table
from .layout import ReportLayout
from .site_tables import calibration

_PROSE_WIDTH, _TABLE_WIDTH = 88, 100
_NAME_WIDTH = 30
_GAP = "  "


def as_text(layout: ReportLayout) -> str:
    report = layout.report
    key = textwrap.wrap(layout.key(), _PROSE_WIDTH)
    sites = layout.environments(brief=True, facts=True, scores=not report.is_cohort)
    return paragraphs(
        [layout.title(), *key],
        _grid(layout.summary()),
        section(layout.other_scores()),
        section(sites),
        section(calibration(report, report.baseline, brief=True)),
        section(layout.shifts()),
        ["Verdict", *bullets(report.verdict.splitlines())],
        ["Notes", *bullets(report.notes)] if report.notes else [],
    )


def paragraphs(*parts: list[str]) -> str:
    """Join the lines of each part, with an empty line between parts."""
    return "\n\n".join("\n".join(map(str.rstrip, lines)) for lines in parts if lines)


def section(table: Table) -> list[str]:
    if not table.rows:
        return []
    lines = _prose(table) if table.is_prose else _grid(table)
    footnote = _hanging(_GAP, table.footnote) if table.footnote else []
    return [table.title, *lines, *footnote]


def bullets(sentences: Iterable[str]) -> list[str]:
    return [line for text in sentences for line in _hanging(f"{_GAP}- ", text)]


def _hanging(lead: str, text: str) -> list[str]:
    indent = " " * len(lead)
    lines = textwrap.wrap(
        text,
        _PROSE_WIDTH,
        initial_indent=lead,
        subsequent_indent=indent,
        break_on_hyphens=False,
    )
    return lines or [lead]


def _prose(table: Table) -> list[str]:
    width = max(len(row[0].text) for row in table.rows)
    lines = []
    for name, finding, detail in table.rows:
        text = ": ".join(filter(None, [finding.text, detail.text]))
        lines += _hanging(f"{_GAP}{name.text:{width}}{_GAP}", text)
    return lines


def _grid(table: Table) -> list[str]:
    """Align the cells. Columns that do not fit continue in another block."""
    names = ["", *(label(row[0].text, _NAME_WIDTH) for row in table.rows)]
    margin = [_GAP + name.ljust(max(map(len, names))) for name in names]
    blocks = [margin]
    for heading, *cells in list(zip(table.header, *table.rows, strict=True))[1:]:
        column = _column(label(heading, _NAME_WIDTH), cells)
        if len(blocks[-1][0] + column[0]) > _TABLE_WIDTH and blocks[-1] is not margin:
            blocks.append(margin)
        blocks[-1] = list(map("".join, zip(blocks[-1], column, strict=True)))
    return [line for block in blocks for line in ["", *block]][1:]


def _column(heading: str, cells: list[Cell]) -> list[str]:
    figure = max(len(cell.text) for cell in cells)
    texts = [f"{cell.text:>{figure}} {cell.aside}".rstrip() for cell in cells]
    align = "<" if any(cell.aside for cell in cells) else ">"
    width = max(map(len, [heading, *texts]))
    return [f"{_GAP}{text:{align}{width}}" for text in [heading, *texts]]
