"""Names of variables, and error messages about those that match nothing."""

import difflib
from collections.abc import Collection, Hashable, Iterable
from itertools import islice
from typing import Any


def suggestion(name: Hashable, known: Iterable[Hashable]) -> str:
    """Return a sentence that gives the nearest known name, or else lists them."""
    folded = {str(candidate).casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(str(name).casefold(), folded, n=1, cutoff=0.5)
    if nearest:
        return f"Did you mean {folded[nearest[0]]!r}?"
    return f"The choices are {quoted(folded.values())}."


def quoted(names: Collection[Hashable], limit: int = 12) -> str:
    """Return the first few names, quoted."""
    shown = ", ".join(repr(name) for name in islice(names, limit))
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit} more"


def check_known(
    names: Iterable[Hashable], known: Collection[Hashable], *, role: str, owner: str
) -> None:
    """Raise unless every name is known, as in '<role> 'x' is not in <owner>'."""
    for name in names:
        if name not in known:
            raise ValueError(
                f"{role} {name!r} is not in {owner}. {suggestion(name, known)}"
            )


def as_names(names: Any, known: Collection[Hashable]) -> list[Hashable]:
    """Return one name, or several, as a list."""
    is_single = isinstance(names, str) or not isinstance(names, Iterable)
    if is_single or (isinstance(names, tuple) and names in known):
        return [names]
    return list(names)
