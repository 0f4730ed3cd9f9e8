"""What the rest of Bolster asks of the sources: pin them, prepare them, look them over."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from bolster.engines.duck import Engine
from bolster.engines.unavailable import Unavailable
from bolster.errors import SourceError
from bolster.model.release import ONTOLOGY, Release
from bolster.model.wrapper import Survey, Wrapper
from bolster.sources.drift.cleared import Cleared
from bolster.sources.files import current_stamp
from bolster.sources.inspect import Inspector, cache_key
from bolster.sources.piece import assemble_quads
from bolster.sources.pinning import Pin, Settled, is_logged, noticed, pin_files
from bolster.sources.prepared import Prepared, Progress
from bolster.sources.problems import Problem
from bolster.sources.remote import Downloads
from bolster.sources.shares import share_of
from bolster.sources.tables import Tables, untyped_columns

if TYPE_CHECKING:
    from bolster.catalog.store import Catalog
    from bolster.settings import streams as settings
    from bolster.sources.databases.databases import Databases
    from bolster.sources.drift.guard import Guard
    from bolster.sources.streams.streams import Streams

__all__ = ["Pin", "Sources"]
_PROFILED_AT_ONCE = 8  # feeds
_GRACE = 60  # seconds, for what was staged from a URL: each query may get another reply


class Sources:
    def __init__(
        self,
        root: Path,
        state: Path,
        engine: Engine,
        progress: Progress,
        hosts: tuple[str, ...] = (),
        catalog: Callable[[], AbstractContextManager["Catalog"]] | None = None,
        streams: "settings.Streams | None" = None,
    ) -> None:
        """With no `catalog`, nothing is profiled or remembered."""
        self._root, self.state, self.engine = root, state, engine
        self._inspector = Inspector(state, engine, lambda *step: self.progress(*step))
        self._tables = Tables(self._inspector)
        self._downloads = Downloads(state / "downloads", progress, hosts)
        self._catalog, self._cleared = catalog, Cleared(state / "cleared")
        self.progress = progress
        self._stream_settings, self._streams = streams, list["Streams"]()
        self._prepared: dict[str, tuple[object, Prepared]] = {}
        self._settled: dict[str, Settled | None] = {}  # by source
        # What running queries still read.
        self._in_use: dict[str, WeakValueDictionary[int, Prepared]] = defaultdict(
            WeakValueDictionary
        )
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)

    @cached_property
    def databases(self) -> "Databases":
        from bolster.sources.databases.databases import Databases

        found = Databases(self._root, self.state, self.engine, self._inspector.progress)
        if self._catalog:
            found.guard = lambda origin, held: self.guard.of_table(origin, held)
            found.last_suspicions = lambda wrapper: self.guard.of_copy(wrapper)
        return found

    @cached_property
    def guard(self) -> "Guard":
        """Made on first need, which a query over unchanged files does not have."""
        from bolster.sources.drift.guard import Guard
        from bolster.sources.drift.profiles import Profiles

        assert self._catalog
        return Guard(Profiles(self.state, self._inspector, self._catalog))

    @property
    def streams(self) -> "Streams":
        """Made on first need, since it brings in Arrow. All threads get the same one."""
        if not self._streams:
            from bolster.sources.streams.streams import Streams

            parts = self.state, self.engine, self._inspector, self._tables, self._pin_files
            self._streams.append(Streams(*parts, self._stream_settings))
        return self._streams[0]

    def _pin_files(self, versions: Iterable[Wrapper], earlier: Pin | None = None) -> Pin:
        versions = tuple(versions)
        source = versions[0].source if versions else ""
        if (known := self._settled.get(source)) and known.holds_for(versions):
            return known.pin
        pinned = pin_files(versions, self._root, self._downloads, earlier, self.engine.cluster)
        self._settled[source] = Settled.of(versions, noticed(pinned, self.engine), self._root)
        return pinned

    def pin(self, versions: Iterable[Wrapper], earlier: Pin | None = None) -> Pin:
        """A stream only grows, so that what was pinned `earlier` in a query still holds."""
        pin = self._pin_files(versions, earlier)
        if not (streamed := [each for each in pin if each.is_stream]):
            return pin
        if earlier:
            return {**pin, **{each: earlier[each] for each in streamed}}
        now = {name: self.streams.pin(name) for name in {each.source for each in streamed}}
        return {**pin, **{each: now[each.source] for each in streamed}}

    def prepare(self, release: Release, name: str, pins: Mapping[str, Pin]) -> Prepared:
        """Stages what is new since the last call, and drops what is out of date."""
        if name == ONTOLOGY:
            return self._ontology(release)
        wrapper = release.wrappers[name]
        pin = pins[wrapper.source]
        if wrapper.is_database:
            return self.try_out(wrapper, pin)
        prepared = self._staged(wrapper, pin)
        # Outside the wrapper's lock, since it may wait for the catalogue.
        if self._catalog and not wrapper.is_stream and not self._cleared.has(wrapper, pin):
            if suspicions := self.guard.of_files(wrapper, pins):
                return replace(prepared, problems=(*suspicions, *prepared.problems))
            self._cleared.add(wrapper, pin)
        if lag := self.lag(wrapper):
            prepared = replace(prepared, problems=(lag, *prepared.problems))
            with self._locks[name]:
                self._in_use[name][id(prepared)] = prepared
        return prepared

    def lag(self, wrapper: Wrapper) -> Problem | None:
        """If its log may lack events of its Kafka topic."""
        if not wrapper.is_stream:
            return None
        from bolster.sources.streams.kafka_lag import lag_of

        return lag_of(self.streams, wrapper)

    def _staged(self, wrapper: Wrapper, pin: Pin) -> Prepared:
        with self._locks[wrapper.name]:
            known, prepared = self._prepared.get(wrapper.name, (None, Prepared(None)))
            if known != pin or not prepared.is_reusable():
                prepared = self.try_out(wrapper, pin)
                self._prepared[wrapper.name] = pin, prepared
                in_use = self._in_use[wrapper.name]
                in_use[id(prepared)] = prepared
                if not isinstance(files := pin[wrapper], Problem):
                    own = (cache_key(wrapper, (file,)) for file in files)
                    keys = prepared.keys.union(own, *(each.keys for each in in_use.values()))
                    is_fetched = any(each.declaration.read.url for each in pin)
                    self._inspector.cache.keep_only(wrapper.name, keys, _GRACE * is_fetched)
            return prepared

    def try_out(self, wrapper: Wrapper, pin: Pin) -> Prepared:
        if wrapper.is_database:
            return self.databases.try_out(wrapper)
        if is_logged(wrapper, pin):
            return self.streams.prepared(wrapper, pin)
        return self._tables.deduped(wrapper, wrapper, pin)

    @contextmanager
    def examined(self, wrapper: Wrapper, pin: Pin, thorough: bool = False) -> Iterator[Prepared]:
        """As `try_out`, with a database's first rows, and if `thorough` the problems of all."""
        if not wrapper.is_database:
            yield self.try_out(wrapper, pin)
            return
        from bolster.sources.databases.examine import examine

        with self.databases.snapshot(guarded=False) as snapshot:
            yield examine(snapshot, wrapper, thorough)

    def _ontology(self, release: Release) -> Prepared:
        with self._locks[ONTOLOGY]:
            known, prepared = self._prepared.get(ONTOLOGY, (None, Prepared(None)))
            if known is not release.ontology or not prepared.is_reusable():
                path, piece = self._inspector.ontology(release.ontology.triples)
                table, staged = assemble_quads([(path, piece)], path), {path: current_stamp(path)}
                prepared = Prepared(table, (), self._inspector.folders(), staged)
                self._prepared[ONTOLOGY] = release.ontology, prepared
            return prepared

    def discard(self, name: str) -> None:
        with self._locks[name]:
            self._prepared.pop(name, None)
            self._inspector.cache.discard(name)
            self._downloads.discard(name)
            self._cleared.discard(name)

    def surveyed(self, release: Release, previous: Release | None) -> Release:
        """The release with each source that has a new or changed version looked over."""
        wrappers = dict(release.wrappers)
        for source, versions in release.sources.items():
            if previous and previous.sources.get(source) == versions:
                continue
            first = versions[0]
            if all(each.is_stream for each in versions):
                continue
            if len(versions) == 1 and first.declaration.read.url and not untyped_columns(first):
                continue  # there is nothing to learn that is worth a request
            pin = self.pin(versions)
            for wrapper in versions:
                try:
                    survey = self.survey(wrapper, pin)
                except Unavailable:  # its columns are typed when it is first read
                    continue
                if survey != wrapper.survey:
                    wrappers[wrapper.name] = replace(wrapper, survey=survey)
        return replace(release, wrappers=wrappers)

    def baseline(self, release: Release, previous: Release | None) -> None:
        """Profiles what a release newly reads on this machine, and forgets what it does not.

        Where that would delay the start, each source waits for its first query or check.
        """
        new = self.guard.begin(release, previous) if self._catalog else []
        new = new if len(new) <= _PROFILED_AT_ONCE else []
        local = [w for feed in new for w in feed.wrappers if w.declaration.read.path]
        local = [w for w in local if not any(j.declaration.read.url for j in w.joined_wrappers)]
        if local:
            self.guard.look([self.pin(local)])
        for wrapper in (w for feed in new for w in feed.wrappers if w.is_database):
            with suppress(SourceError), self.databases.snapshot() as snapshot:
                if self.databases.stamps(wrapper):
                    snapshot.suspicions(snapshot.origin(wrapper))

    def survey(self, wrapper: Wrapper, pin: Pin) -> Survey:
        if wrapper.is_database:
            return self.databases.survey(wrapper)
        if is_logged(wrapper, pin):  # its events settle its types, as they come
            return Survey()
        share = share_of(wrapper, pin, self._inspector)
        usual = wrapper.survey.usual_columns or share.usual_columns
        if untyped_columns(wrapper):
            wrapper = self._tables.joined(wrapper, pin)[0]
        return Survey(self._tables.types(wrapper, share.files), usual)
