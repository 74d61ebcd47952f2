"""Cut DOT and DAGitty text into flat blocks that pydot reads rightly.

pydot takes twice as long for each level of braces, reads ``--`` as ``->``, and has no
``<-`` or ``<->``. So each pair of braces becomes a block of its own, which its parent
mentions as the node ``<3>``, and each arrow becomes ``->`` with its direction as a port
of the node before it: ``a <- b`` is ``a:<back> -> b``. HTML strings are turned into
quoted ones, so that no name in the text can look like these.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate

from ._limits import MAX_DOT_TOKENS, check_depth, check_size

QUOTED = r'"(?:\\.|[^"\\])*+"'
COMMENT = r"(?://|\#)[^\r\n]*|/\*.*?(?:\*/|\Z)"

_WORD = r"(?:[\w.]|[^\x00-\x7f\s])++"
_NAME = rf"(?:{QUOTED}|{_WORD})"
_HEADER = re.compile(rf"\s*+(?:strict\s++)?(\w++)\s*+{_NAME}?\s*", re.I | re.S)
_TOKEN = re.compile(
    rf"""(?P<skipped>\s+|;|{COMMENT}|subgraph\b\s*+{_NAME}?)
    |(?P<arrow>[<@-]-[>@]|@--|<-|->|--)
    |(?P<html><)
    |(?P<other>{QUOTED}?|-?{_WORD}|.)""",
    re.I | re.S | re.X,
)
_ANGLE = re.compile("[<>]")
_DIRECTIONS = {"<-": "back", "<->": "both"}
# pydot passes attributes as keyword arguments, and its classes use these themselves.
_RESERVED = {"name", "src", "dst", "obj_dict"}


@dataclass
class Block:
    """What stands between two braces, as pieces of text and the line of each."""

    first_line: int
    pieces: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)

    def add(self, piece: str, line: int) -> None:
        self.pieces.append(piece)
        self.lines.append(line)

    @property
    def text(self) -> str:
        if "->" in self.pieces or "[" in self.pieces:
            return " ".join(self.pieces)
        # pydot takes no commas in a plain list of nodes, as in {a, b}.
        return " ".join(" " if piece == "," else piece for piece in self.pieces)

    def locate(self, offset: int) -> tuple[int, str]:
        """Return the line and the piece at an offset into ``text``."""
        ends = list(accumulate(len(piece) + 1 for piece in self.pieces))
        position = min(bisect_right(ends, offset), len(ends) - 1)
        return self.lines[position], self.pieces[position]


def split_blocks(text: str) -> tuple[str, list[Block]]:
    """Return the kind of graph, such as "digraph", and its blocks, outermost first."""
    preamble = Block(first_line=1)
    blocks: list[Block] = []
    stack = [preamble]
    for token, line in _tokens(text):
        if blocks and stack[-1] is preamble:
            raise ValueError(
                f"Line {line} has {token[:40]!r} after the graph's closing brace. "
                "The text must hold one graph, and nothing else."
            )
        if token == "{":
            check_depth(len(stack))
            if blocks:
                stack[-1].add(f"<{len(blocks)}>", line)
            blocks.append(Block(first_line=line))
            stack.append(blocks[-1])
        elif token == "}" and blocks:
            stack.pop()
        else:
            stack[-1].add(token, line)
    if stack[-1] is not preamble:
        raise ValueError(
            f"The brace on line {stack[-1].first_line} is never closed. Look for a "
            "missing brace or quote."
        )
    header = _HEADER.fullmatch(preamble.text)
    return header.group(1).lower() if header and blocks else preamble.text, blocks


def _tokens(text: str) -> Iterator[tuple[str, int]]:
    """Yield the tokens that pydot is to see, each with its line."""
    position, count, line = 0, 0, 1
    while match := _TOKEN.match(text, position):
        end = _end_of_html(text, position) if match["html"] else match.end()
        token = text[position:end]
        count += not token.isspace()
        check_size(count, MAX_DOT_TOKENS, "names and symbols")
        for piece in _translate(match.lastgroup, token):
            yield piece, line
        position, line = end, line + token.count("\n")


def _end_of_html(text: str, start: int) -> int:
    depth = 0
    for angle in _ANGLE.finditer(text, start):
        depth += 1 if angle.group() == "<" else -1
        check_depth(depth)
        if depth == 0:
            return angle.end()
    return len(text)


def _translate(kind: str | None, token: str) -> list[str]:
    if kind == "skipped":
        return []
    if kind == "arrow" and token != "->":
        return [f":<{_DIRECTIONS.get(token, 'none')}>", "->"]
    if kind == "html":
        return ['"' + re.sub(r'["\\]', r"\\\g<0>", token[1:-1]) + '"']
    # pydot takes no combining marks in a bare name, though many scripts need them.
    is_foreign_word = (
        not token.isascii() and f"_{token}".replace(".", "").isidentifier()
    )
    return [f'"{token}"' if is_foreign_word or token in _RESERVED else token]
