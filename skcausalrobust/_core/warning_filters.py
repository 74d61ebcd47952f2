"""Silence warnings in one thread, and leave the process's filters as they were.

``warnings.catch_warnings`` saves and restores one global list. Threads that use it at
once, as scikit-learn does inside any fit, restore one another's filters.
"""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

is_silenced = ContextVar("is_silenced", default=False)
_shown: ContextVar[set[Any] | None] = ContextVar("shown", default=None)
_lock, _saved = threading.Lock(), ExitStack()
_users: list[None] = []


class _WhileSilenced(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return is_silenced.get()


class _Silenced(Warning, metaclass=_WhileSilenced):
    """As a filter's category, it matches all warnings of a silenced thread only."""


@contextmanager
def filters_kept() -> Iterator[None]:
    """The first thread to enter saves the filters, and the last to leave restores."""
    with _lock:
        if not _users:
            _saved.enter_context(warnings.catch_warnings())
            warnings.showwarning = partial(_show_once, warnings.showwarning)
        _users.append(None)
    try:
        yield
    finally:
        with _lock:
            _users.pop()
            if not _users:
                _saved.close()


@contextmanager
def silenced(whether: bool = True) -> Iterator[None]:
    with filters_kept(), _set(is_silenced, whether):
        if whether:
            warnings.simplefilter("ignore", _Silenced)
        yield


@contextmanager
def each_warning_once() -> Iterator[None]:
    """Python does this itself, but forgets what it showed whenever filters change."""
    with filters_kept(), _set(_shown, set()):
        yield


@contextmanager
def _set(variable: ContextVar[Any], value: Any) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def _show_once(show: Any, message: Any, *source: Any) -> None:
    shown = _shown.get()
    if shown is None or source not in shown:
        show(message, *source)
    if shown is not None:
        shown.add(source)
