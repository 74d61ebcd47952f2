"""Titles, sentences, tables and pictures as HTML. The templates escape all text."""

import base64
import io
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from ..._core.warning_filters import silenced
from .cells import Table

# More columns than these do not fit on paper, and go on in another table.
_MAX_COLUMNS, _MAX_WITH_INTERVALS = 7, 5
_PHONE_INCHES = 4.4


@dataclass(frozen=True)
class Words:
    """Paragraphs under an optional heading. ``style`` is a class of the style sheet."""

    title: str
    lines: Iterable[str] = ()
    style: str = "plain"


@dataclass(frozen=True)
class Picture:
    description: str
    source: str
    narrow: str = ""  # drawn anew for a phone, where the text would shrink too far


Block = Words | Table | Picture | list[Picture]


def render(
    title: str, key: str, blocks: Iterable[Block], *, whole: bool = False
) -> str:
    """Return a whole page, or a fragment for a notebook."""
    parts = [p for b in blocks for p in (_split(b) if isinstance(b, Table) else [b])]
    template = _templates().get_template("page.html" if whole else "article.html")
    typed = [(type(part).__name__, part) for part in parts]
    return template.render(title=title, key=key, blocks=typed)


def fragment(title: str, verdict: str, *details: Block) -> str:
    return render(title, "", [Words("", verdict.splitlines(), "boxed"), *details])


@cache
def _templates() -> Any:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    return Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def _split(table: Table) -> list[Table]:
    if not table.rows:
        return []
    width = len(table.rows[0]) - 1
    n_wide = sum(len(cell.aside) > 12 for cell in table.rows[0])
    n_parts = -(-width // (_MAX_WITH_INTERVALS if n_wide > 3 else _MAX_COLUMNS)) or 1
    size = -(-width // n_parts) or 1
    return [
        replace(
            table,
            title="" if at > 1 else table.title,
            header=table.header[:1] + table.header[at : at + size],
            rows=[row[:1] + row[at : at + size] for row in table.rows],
            footnote="" if at + size <= width else table.footnote,
        )
        for at in range(1, width + 1, size)
    ]


def picture(
    draw: Callable[[Any], Any], size: tuple[float, float], description: str
) -> Picture:
    is_wide = size[0] > 1.2 * _PHONE_INCHES
    narrow = _drawn(draw, (_PHONE_INCHES, size[1] + 0.3)) if is_wide else ""
    return Picture(description, _drawn(draw, size), narrow)


def _drawn(draw: Callable[[Any], Any], size: tuple[float, float]) -> str:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure, svg = Figure(size, layout="constrained"), io.BytesIO()
    # The browser sets the text, so it has the glyphs that matplotlib's font lacks.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "same"}), silenced():
        draw(figure.add_subplot())
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
