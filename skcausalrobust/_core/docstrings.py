"""Text that the docstrings of several classes or functions share."""

import inspect
import textwrap
from collections.abc import Callable
from typing import Any, TypeVar

Documented = TypeVar("Documented", bound=Callable[..., Any])


def fill_docstring(**parts: str) -> Callable[[Documented], Documented]:
    """Return a decorator that replaces each line ``{name}`` by its part."""

    def fill(documented: Documented) -> Documented:
        if documented.__doc__:
            # Python 3.13 strips the indentation of docstrings, and earlier ones do not.
            text = inspect.cleandoc(documented.__doc__)
            for name, part in parts.items():
                text = text.replace(f"{{{name}}}", textwrap.dedent(part).strip())
            documented.__doc__ = text
        return documented

    return fill
