"""Text that several classes' docstrings share."""

import inspect
import textwrap
from collections.abc import Callable
from typing import TypeVar

Class = TypeVar("Class", bound=type)


def fill_docstring(**parts: str) -> Callable[[Class], Class]:
    """Return a class decorator that replaces each line ``{name}`` by its part."""

    def fill(cls: Class) -> Class:
        if cls.__doc__:
            # Python 3.13 strips the indentation of docstrings, and earlier ones do not.
            text = inspect.cleandoc(cls.__doc__)
            for name, part in parts.items():
                text = text.replace(f"{{{name}}}", textwrap.dedent(part).strip())
            cls.__doc__ = text
        return cls

    return fill
