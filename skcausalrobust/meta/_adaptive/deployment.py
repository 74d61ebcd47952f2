"""A trained model at work: it predicts for each site, and takes in their rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from ..._core.aliases import Floats, Indices, Values
from ..._core.cross_fitting import Fitted
from ..._core.data import Metadata
from ..._core.environments import Calendar, Environments
from ..._core.frames import take_rows
from ..._core.sklearn_private import _num_samples
from .._robust import follows_time
from .._wrapper import as_metadata
from .aligning import with_unlabelled
from .fleet import Fleet, Local, Part, by_site
from .outlook import Outlook
from .sites import MAX_LABELS, Site
from .tracking import Tracker
from .training import Training


@dataclass(frozen=True)
class Batch:
    """Rows with their labels as the model takes them, and as ``sites``."""

    X: Any
    groups: Any = None
    sites: Environments | None = None

    def __len__(self) -> int:
        return _num_samples(self.X)

    def take(self, rows: Indices) -> "Batch":
        """``rows`` are in order, so as many as there are need no copy."""
        if len(rows) == len(self):
            return Batch(self.X, self.groups)
        groups = None if self.groups is None else take_rows(self.groups, rows)
        return Batch(take_rows(self.X, rows), groups)


class Seen(NamedTuple):
    """The model's predictions for some rows, and the features that a site may weigh."""

    expected: Floats
    features: Floats

    def take(self, rows: Indices) -> "Seen":
        return Seen(self.expected[rows], self.features[rows])


@dataclass(frozen=True)
class Deployment:
    """With a ``calendar`` and a ``tracker`` the labels are periods, of one site."""

    training: Training
    fleet: Fleet
    calendar: Calendar | None = None
    tracker: Tracker | None = None

    def respond(self, method: str, batch: Batch) -> Values:
        parts = self._parts(batch)
        moved = [part for part in parts if self._is_moved(part.own)]
        kept = [part for part in parts if not self._is_moved(part.own)]
        outputs = [
            self.training.output(method, part.own.site.corrected(*seen))
            for part, seen in zip(moved, self._look_at_each(moved, batch), strict=True)
        ]
        for _, rows in kept:
            last, *inputs = self._inputs(batch.take(rows))
            # A classifier may decide in a way that its probabilities do not show.
            if method == "predict" and last.family.classes is not None:
                outputs.append(last.respond(method, *inputs))
            else:
                outputs.append(self.training.output(method, last.predict(*inputs)))
        return _in_order(outputs, moved + kept)

    def regions(self, coverage: float, batch: Batch) -> Values:
        parts, seen = map(list, zip(*self.by_belief(batch), strict=True))
        sites, widening = [part.own.site for part in parts], self.widening(batch)
        by_part = [widening[at] for _, at in parts]
        return _in_order(regions_of(sites, seen, by_part, coverage), parts)

    def by_belief(self, batch: Batch) -> Iterator[tuple[Part, Seen]]:
        parts = self._parts(batch)
        return zip(parts, self._look_at_each(parts, batch), strict=True)

    def widening(self, batch: Batch) -> Floats:
        """Return each row's factor on the errors, for lying further ahead."""
        if not self.tracker:
            return np.ones(len(batch))
        return self.tracker.widening(self._steps(batch))

    def with_labels(self, batch: Batch, y: Values, subjects: Values | None) -> Self:
        """``y`` is encoded, and ``subjects`` are keys."""
        members, rng = self._members(batch), np.random.default_rng(0)
        parts = [Part(self.fleet.at(name), _sample(at, rng)) for name, at in members]
        if self.tracker and batch.sites:
            at = parts[0].rows
            people = None if subjects is None else subjects[at]
            return self._moved_on(batch.take(at), y[at], people, len(y))
        changed, looks = {}, self._look_at_each(parts, batch)
        for (name, every), (own, at), seen in zip(members, parts, looks, strict=True):
            people = None if subjects is None else subjects[at]
            changed[name] = self.taught(own, seen, y[at], people, len(every))
        return replace(self, fleet=self.fleet.with_sites(changed))

    def taught(
        self, own: Local, seen: Seen, y: Values, subjects: Values | None, n_rows: int
    ) -> Local:
        """Add one site's labelled rows, which are a random sample of ``n_rows``."""
        if own.site.link.power and y.min() < 0 and (additive := self.training.additive):
            own = replace(own, site=additive.with_labels_of(own.site), code=None)
        site = own.site.updated(own.site.link.rows(*seen, y, subjects), n_rows)
        return replace(own, site=site, note="", unlabelled=None)

    def _moved_on(
        self, batch: Batch, y: Values, subjects: Values | None, n_rows: int
    ) -> Self:
        assert self.calendar is not None
        assert self.tracker is not None
        steps = self._steps(batch)
        if self.calendar.kind == "categories" and steps.min() < 0:
            raise ValueError(
                "groups names a period from within training. If the labels come round "
                "again, as the names of months do, use dates in fit and adapt."
            )
        y = y.clip(0) if self.tracker.link.power else y
        rows = self.tracker.link.rows(*self._seen(*self._inputs(batch)), y, subjects)
        tracker = self.tracker.updated(rows, steps, n_rows)
        return replace(self, tracker=tracker, fleet=Fleet(Local(tracker.next_period())))

    def aligned(self, batch: Batch, forced: bool) -> Self:
        if self.tracker and batch.sites and batch.sites.n_environments > 1:
            raise ValueError(
                "Unlabelled rows adapt it to one period, but groups names "
                f"{batch.sites.n_environments}. Pass the rows of one, or pass y."
            )
        changed = {}
        for name, rows in self._members(batch):
            own, inputs = self.fleet.at(name), partial(self._inputs, batch.take(rows))
            changed[name] = with_unlabelled(own, self.training, inputs, forced)
        return replace(self, fleet=self.fleet.with_sites(changed))

    def outlook(self, own: Local) -> Outlook:
        if own.alignment:
            return self.training.aligning[own.is_forced].outlook
        return self.training.outlook

    def tracking(self, own: Local) -> Tracker | None:
        """Aligning the features has already taken out what the tracker would."""
        return None if own.alignment and own.alignment.moves_features else self.tracker

    def look(self, own: Local, batch: Batch) -> Seen:
        last, table, metadata = self._inputs(batch)

        def unaligned() -> Seen:
            expected, features = self._seen(last, table, metadata)
            if self.tracker:
                steps = self._steps(batch)
                expected = self.tracker.corrected(expected, features, steps)
            return Seen(expected, features)

        if not own.alignment:
            return unaligned()
        expected, features = own.alignment(
            table, metadata, lambda: unaligned().expected
        )
        return Seen(_finite(expected), features)

    def _is_moved(self, own: Local) -> bool:
        return bool(own.site.is_moved or own.alignment or self.tracker)

    def _members(self, batch: Batch) -> list[tuple[Any, Indices]]:
        return by_site(None if self.tracker else batch.sites, len(batch))

    def _parts(self, batch: Batch) -> list[Part]:
        return self.fleet.serving(self._members(batch))

    def _steps(self, batch: Batch) -> Floats:
        assert self.calendar is not None
        assert self.tracker is not None
        return self.calendar.steps(batch.groups, len(batch), self.tracker.latest + 1)

    def _inputs(self, batch: Batch) -> tuple[Fitted, Any, Metadata]:
        """Return the model's last step, with its table and its metadata."""
        stages = self.training.stages
        table = stages.table(batch.X, as_metadata(batch.groups))
        return stages.last, table, self._metadata(batch)

    def _metadata(self, batch: Batch) -> Metadata:
        calendar, tracker, last = self.calendar, self.tracker, self.training.stages.last
        if batch.groups is None and calendar and tracker and follows_time(last.model):
            return as_metadata(calendar.label_at(tracker.latest + 1))
        return as_metadata(batch.groups)

    def _seen(self, last: Fitted, table: Any, metadata: Metadata) -> Seen:
        expected = _finite(last.predict(table, metadata))
        return Seen(expected, self.training.features(table))

    def _refined(self, seen: Seen, every: Indices, parts: list[Part]) -> Seen:
        """Add what the training sites share, to those of the rows that are theirs."""
        known = [part for part in parts if part.own.code is not None]
        if not known or not self.training.refinement:
            return seen
        at = np.searchsorted(every, np.concatenate([part.rows for part in known]))
        codes = np.repeat([p.own.code for p in known], [len(p.rows) for p in known])
        link = known[0].own.site.link
        expected = seen.expected.copy()
        expected[at] = self.training.refinement.expected(link, *seen.take(at), codes)
        return Seen(expected, seen.features)

    def _look_at_each(self, parts: list[Part], batch: Batch) -> Iterator[Seen]:
        """The model is asked once for all the sites whose features stay as they are."""
        if plain := [part for part in parts if not part.own.alignment]:
            every = np.sort(np.concatenate([part.rows for part in plain]))
            seen = self.look(plain[0].own, batch.take(every))
            seen = self._refined(seen, every, plain)
        for own, rows in parts:
            if own.alignment:
                yield self.look(own, batch.take(rows))
            elif len(plain) == 1:
                yield seen
            else:
                yield seen.take(np.searchsorted(every, rows))


def regions_of(
    sites: list[Site], seen: list[Seen], widening: list[Floats], coverage: float
) -> list[Values]:
    """Return each site's sets or intervals. ``widening`` is a factor on the errors."""
    if not sites[0].link.family.has_dispersion:
        triples = zip(sites, seen, widening, strict=True)
        return [site.sets(*own, coverage, wider) for site, own, wider in triples]
    centres = [site.centres(*own) for site, own in zip(sites, seen, strict=True)]
    found = {}
    # The trees take as long for one small site as for a thousand.
    for spread in {id(site.spread): site.spread for site in sites}.values():
        alike = [at for at, site in enumerate(sites) if site.spread is spread]
        levels = [centres[at][0] for at in alike]
        features = np.concatenate([seen[at].features for at in alike])
        noise = spread(np.concatenate(levels), features)
        ends = np.cumsum(list(map(len, levels)))[:-1]
        for at, own in zip(alike, np.split(noise, ends), strict=True):
            variances = (own + centres[at][1][:, None]) * widening[at][:, None] ** 2
            found[at] = sites[at].intervals(centres[at][0], variances, coverage)
    return [found[at] for at in range(len(sites))]


def _finite(expected: Floats) -> Floats:
    if not np.isfinite(expected).all():
        raise ValueError("The model predicts NaN or infinity for some rows of X.")
    return expected


def _sample(rows: Indices, rng: np.random.Generator) -> Indices:
    if len(rows) <= MAX_LABELS:
        return rows
    return np.sort(rng.choice(rows, MAX_LABELS, replace=False))


def _in_order(outputs: list[Values], parts: list[Part]) -> Values:
    if len(outputs) == 1:
        return outputs[0]
    rows = np.concatenate([part.rows for part in parts])
    return np.concatenate(outputs)[np.argsort(rows)]
