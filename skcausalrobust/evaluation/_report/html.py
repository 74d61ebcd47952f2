"""A report as HTML. All text goes through ``_tag``, which escapes it."""

import base64
import io
from collections.abc import Callable
from functools import partial
from html import escape
from typing import Any

from ..._core.warning_filters import silenced
from .layout import Cell, ReportLayout, Table
from .plot import RobustnessDisplay, figure_size

# Colours are inherited or translucent, to suit light and dark notebooks alike.
_STYLE = """
.skcr { font: 15px/1.5 system-ui, sans-serif; max-width: 62em; }
.skcr h1 { font-size: 1.5em; margin: 0; }
.skcr h2 { font-size: 1.1em; margin: 1.8em 0 .4em; }
.skcr p, .skcr li { overflow-wrap: anywhere; }
.skcr img { display: block; max-width: 100%; margin: 1em 0; border-radius: 4px; }
.skcr .aside { opacity: .68; font-size: .88em; }
.skcr .verdict { margin: 1.2em 0; padding: .3em 1.1em; background: #0072b214;
  border-left: 4px solid #0072b2; }
.skcr .verdict p { margin: .6em 0; }
.skcr .scroll { overflow-x: auto; }
.skcr table { border-collapse: collapse; margin: 0; font-size: .95em;
  font-variant-numeric: tabular-nums; table-layout: auto; }
.skcr th, .skcr td { padding: .3em 1.4em .3em 0; text-align: left; vertical-align: top;
  white-space: nowrap; border-bottom: 1px solid #8884; }
.skcr th { font-weight: 600; }
.skcr .prose td:last-child { white-space: normal; min-width: 16em; }
@media print {
  .skcr { font-size: 11px; print-color-adjust: exact; }
  .skcr .scroll { overflow: visible; }
  .skcr th, .skcr td { white-space: normal; }
  .skcr h2 { break-after: avoid; }
  .skcr img, .skcr tr, .skcr .verdict { break-inside: avoid; }
  .skcr img { max-height: 90vh; }
}
"""
_PAGE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
{title}
<style>body {{ max-width: 930px; margin: 2.5em auto; padding: 0 1em; color: #1c2329; }}
</style>
</head>
<body>
{body}
</body>
</html>
"""
_HOW_TO_READ = (
    "Each environment was held out in turn, and scored with a model that had not seen "
    "it. The shuffled score is what a cross-validation that ignores environments "
    "reports. The intervals of single scores, and of the worst, are for these "
    "environments only. That of the mean is for new environments like these, so it is "
    "wide when there are few. The range for the next {place} is where the true score "
    "of one more such environment should lie, with sampling noise taken out.",
    "Calibration asks whether the predictions can be taken at face value: whether 30% "
    "of the cases that are given a risk of 30% turn out so. Net benefit counts the "
    "true cases that a model finds, less its false alarms, at the risk from which one "
    "would act. A model is worth using where it lies above treating all and none.",
    "No evidence of a difference does not show that there is none: the interval says "
    "how large it could be.",
)
_MAX_OPEN_ROWS = 25


def as_page(layout: ReportLayout) -> str:
    report = layout.report
    details: list[str | Table] = [
        layout.models(),
        layout.differences(),
        _tag("h2", "Environment by environment"),
        _picture(layout, "time" if report.is_ordered else "environments"),
        layout.environments(brief=False, intervals=True),
    ]
    if not report.staleness.empty:
        heading = _tag("h2", "How fast does a model go stale?")
        details += [heading, _picture(layout, "staleness")]
    for name in report.summary.index[:-1]:
        if table := layout.calibration(name, brief=False):
            details += [table, _picture(layout, "calibration", name)]
    if report.net_benefit.shape[1] > 1:
        heading = _tag("h2", "Is it worth acting on?")
        details += [heading, _picture(layout, "net_benefit")]
    body = _article(
        layout,
        *details,
        layout.shifts(),
        _list("Notes", report.notes),
        _tag("h2", "How to read this")
        + "".join(_tag("p", p.format(place=report.place)) for p in _HOW_TO_READ),
        _list("What to do next", report.next_steps),
    )
    return _PAGE.format(title=_tag("title", layout.title()), body=body)


def as_fragment(layout: ReportLayout) -> str:
    return _article(
        layout,
        layout.environments(brief=True, intervals=True),
        layout.calibration(layout.report.baseline, brief=True) or "",
        layout.shifts(),
        _list("Notes", layout.report.notes),
        _list("What to do next", layout.report.next_steps),
    )


def _article(layout: ReportLayout, *details: str | Table) -> str:
    drawn, scores = _picture(layout, "estimators"), layout.summary()
    verdict, key = layout.report.verdict, layout.key()
    return fragment(layout.title(), verdict, drawn, scores, *details, key=key)


def fragment(title: str, verdict: str, *details: str | Table, key: str = "") -> str:
    """Return a titled verdict, then tables and parts that are already HTML."""
    lines = "".join(_tag("p", line) for line in verdict.splitlines())
    parts = [
        f"<style>{_STYLE}</style>",
        # The last two classes stop notebooks reading dollar signs as mathematics.
        '<div class="skcr tex2jax_ignore mathjax_ignore">',
        _tag("h1", title),
        _tag("div", key, "aside"),
        f'<div class="verdict">{lines}</div>' if lines else "",
        *(_table(each) if isinstance(each, Table) else each for each in details),
        "</div>",
    ]
    return "\n".join(parts)


def _tag(name: str, text: str, style: str = "") -> str:
    opening = f'{name} class="{style}"' if style else name
    return f"<{opening}>{escape(text)}</{name}>"


def _list(title: str, sentences: tuple[str, ...]) -> str:
    items = "".join(_tag("li", sentence) for sentence in sentences)
    return f"{_tag('h2', title)}<ul>{items}</ul>" if items else ""


def _table(table: Table) -> str:
    if not table.rows:
        return ""
    header = "".join(_tag("th", heading) for heading in table.header)
    rows = "\n".join(
        f"<tr>{_tag('th', name.text)}{''.join(map(_cell, cells))}</tr>"
        for name, *cells in table.rows
    )
    style = "scroll prose" if table.is_prose else "scroll"
    head = f"<thead><tr>{header}</tr></thead>" if header else ""
    grid = f'<div class="{style}"><table>{head}<tbody>{rows}</tbody></table></div>'
    if len(table.rows) > _MAX_OPEN_ROWS:
        summary = _tag("summary", f"All {len(table.rows):,} rows")
        grid = f"<details>{summary}{grid}</details>"
    footnote = _tag("p", table.footnote, "aside") if table.footnote else ""
    return _tag("h2", table.title) + grid + footnote


def _cell(cell: Cell) -> str:
    aside = " " + _tag("span", cell.aside, "aside") if cell.aside else ""
    return f"<td>{_tag('span', cell.text)}{aside}</td>"


def _picture(layout: ReportLayout, kind: str, estimator: Any = None) -> str:
    display = RobustnessDisplay(layout.report)
    draw = partial(display.plot, kind=kind, estimator=estimator)
    description = f"Held-out results: {kind.replace('_', ' ')}"
    return picture(draw, figure_size(layout.report, kind), description)


def picture(
    draw: Callable[[Any], Any], size: tuple[float, float], description: str
) -> str:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(size, layout="constrained")
    svg = io.BytesIO()
    # The browser sets the text, so it has the glyphs that matplotlib's font lacks.
    with rc_context({"svg.fonttype": "none"}), silenced():
        draw(figure.add_subplot())
        figure.savefig(svg, format="svg", metadata={"Date": None})
    source = base64.b64encode(svg.getvalue()).decode()
    return f'<img alt="{escape(description)}" src="data:image/svg+xml;base64,{source}">'
