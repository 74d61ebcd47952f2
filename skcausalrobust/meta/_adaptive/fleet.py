"""The sites that one estimator serves, and which of them each row comes from."""

from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ..._core.aliases import Indices, Values
from ..._core.environments import Environments
from .._wrapper import UNNAMED_SITE
from .sites import Site
from .unlabelled import Alignment, Sample


@dataclass(frozen=True)
class Local:
    """All that serves one site. ``note`` tells what its unlabelled rows did."""

    site: Site
    alignment: Alignment | None = None
    note: str = ""
    code: int | None = None  # of a training site
    unlabelled: Sample | None = None
    is_forced: bool = False  # by align=True


class Part(NamedTuple):
    own: Local
    rows: Indices


@dataclass(frozen=True)
class Fleet:
    """``general`` serves the sites without an entry. ``adapt`` has met the ``adapted``.

    Both of those go by :func:`key`, and the latter holds the user's own labels.
    """

    general: Local
    sites: dict[str, Local] = field(default_factory=dict)
    adapted: dict[str, Any] = field(default_factory=dict)

    @property
    def current(self) -> Local:
        """What serves rows that come without a label."""
        return self.sites[next(iter(self.adapted))] if self.is_one else self.general

    @property
    def is_one(self) -> bool:
        return len(self.adapted) == 1

    @property
    def is_many(self) -> bool:
        return len(self.adapted) > 1

    @property
    def n_labels(self) -> int:
        return sum(own.site.n_labels for own in (self.general, *self.in_use.values()))

    @property
    def in_use(self) -> dict[Any, Local]:
        return {name: self.sites[each] for each, name in self.adapted.items()}

    def at(self, name: Any) -> Local:
        return self.current if name is None else self.sites.get(key(name), self.general)

    def with_sites(self, changed: dict[Any, Local]) -> Self:
        """The name None stands for the current site."""
        if None in changed:
            if not self.is_one:
                return replace(self, general=changed[None])
            changed = {next(iter(self.adapted.values())): changed[None]}
        elif self.general.alignment or self.general.site.n_labels:
            raise ValueError(UNNAMED_SITE)
        return replace(
            self,
            sites=self.sites | {key(name): own for name, own in changed.items()},
            adapted=self.adapted | {key(name): name for name in changed},
        )

    def serving(self, members: list[tuple[Any, Indices]]) -> list[Part]:
        """Return each belief that these sites need, once, with all its rows."""
        found: dict[int, tuple[Local, list[Indices]]] = {}
        for name, rows in members:
            found.setdefault(id(own := self.at(name)), (own, []))[1].append(rows)
        return [Part(own, np.sort(np.concatenate(at))) for own, at in found.values()]


def by_site(sites: Environments | None, n_rows: int) -> list[tuple[Any, Indices]]:
    if sites is None:
        return [(None, np.arange(n_rows))]
    return list(zip(sites.labels.tolist(), sites.rows(), strict=True))


def key(name: Any) -> str:
    """Spell a label so that 7, 7.0 and "7" are one site, as files read them back."""
    if isinstance(name, tuple):
        return repr(tuple(map(key, name)))
    if isinstance(name, Real) and not isinstance(name, bool) and name % 1 == 0:
        return str(int(name))  # type: ignore[call-overload]
    return str(name).removesuffix(" 00:00:00")


def subject_keys(people: Environments) -> Values:
    """Return a number for each row's subject, which later calls give again."""
    names = np.array(list(map(key, people.labels.tolist())), dtype=object)
    return pd.util.hash_array(names)[people.codes]
