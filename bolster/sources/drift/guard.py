"""Failing the queries that a change would otherwise answer wrongly, with no error."""

import time
from collections.abc import Iterable, Mapping
from contextlib import suppress

from bolster.errors import EngineError, SourceError
from bolster.model.wrapper import Wrapper
from bolster.sources.databases.origin import Origin
from bolster.sources.drift.differences import suspicions
from bolster.sources.drift.feeds import Feed, feeds_of
from bolster.sources.drift.profiles import Profiles
from bolster.sources.expand import joined_problem
from bolster.sources.pinning import Pin
from bolster.sources.problems import Problem

_SERVER_SECONDS = 10  # for which a look at a server's table holds


class Guard:
    def __init__(self, profiles: Profiles) -> None:
        self._profiles = profiles
        self._looked: dict[str, Pin] = {}  # by source
        self._clean: dict[str, Pin] = {}  # by wrapper
        self._tables: dict[str, tuple[object, float]] = {}

    def look(self, pins: Iterable[Pin], thorough: bool = False) -> None:
        """Takes in what is new in these files."""
        feeds = {feed.iri: (feed, pin) for pin in pins for feed in feeds_of(pin)}
        looks = (self._profiles.look_at_files(*each, thorough) for each in feeds.values())
        self._profiles.record(looks)

    def of_files(self, wrapper: Wrapper, pins: Mapping[str, Pin]) -> tuple[Problem, ...]:
        """`pins` are all of one query's, so that the catalogue is opened once for them."""
        pin = pins[wrapper.source]
        if self._clean.get(wrapper.name) == pin:
            return ()
        with self._profiles.alone(wrapper.source):
            if self._looked.get(wrapper.source) != pin:
                new = {
                    source: each
                    for source, each in pins.items()
                    if self._looked.get(source) != each
                }
                self.look(new.values())
                self._looked.update(new)
        found = self._joined(wrapper, pin)
        self._clean[wrapper.name] = {} if found else pin
        return found

    def _joined(self, wrapper: Wrapper, pin: Pin) -> tuple[Problem, ...]:
        feed = next(
            each for each in feeds_of(pin) if wrapper.name in (w.name for w in each.wrappers)
        )
        found = self._suspected(wrapper, feed)
        for entry, lookup in wrapper.lookups.items():
            for problem in self._joined(lookup.rows, pin):
                whole = Problem(problem.category, problem.cause, problem.remedy)
                found += filter(None, [joined_problem(wrapper, entry, whole)])
        return tuple(found)

    def _suspected(self, wrapper: Wrapper, feed: Feed) -> list[Problem]:
        def found(fresh: bool) -> list[Problem]:
            memory = self._profiles.memory(feed, fresh)
            return [problem for w, problem in suspicions(memory, feed) if w.name == wrapper.name]

        return found(False) and found(True)  # another process may have dismissed it

    def of_table(self, origin: Origin) -> tuple[Problem, ...]:
        feed, relation = Feed((origin.wrapper,)), origin.relation
        stamps = origin.connection.place.stamps()
        state, (known, at) = (relation.columns, stamps), self._tables.get(feed.iri, (None, 0))
        is_due = state != known or (not stamps and time.monotonic() - at > _SERVER_SECONDS)
        if is_due and (relation.is_view or not relation.name):
            # Its first rows may cost as much as all of them, so only new columns are worth a look.
            memory = self._profiles.memory(feed)
            shape = memory.shapes.get(memory.latest)
            is_due = not shape or set(shape.names) != {each.name for each in relation.columns}
        if is_due:
            with suppress(SourceError, EngineError):  # the query's own statement will tell
                self._profiles.record([self._profiles.look_at_table(feed, origin)])
            self._tables[feed.iri] = state, time.monotonic()
        return self.of_copy(origin.wrapper)

    def of_copy(self, wrapper: Wrapper) -> tuple[Problem, ...]:
        """Of a table as it was last seen."""
        return tuple(self._suspected(wrapper, Feed((wrapper,))))

    def forget(self, wrapper: str) -> None:
        for source in {each.source for each in self._clean.pop(wrapper, ())}:
            self._looked.pop(source, None)
