"""From pinned files to each wrapper's table."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TypeVar
from weakref import WeakValueDictionary

from bolster.engines.duck import Engine
from bolster.errors import SourceError
from bolster.model.release import ONTOLOGY, Release
from bolster.model.wrapper import FILE_COLUMN, Survey, Wrapper
from bolster.sources.archives import unpacked
from bolster.sources.assign import Share, assign
from bolster.sources.batches import Batch, batches
from bolster.sources.cache import digest
from bolster.sources.databases import Databases
from bolster.sources.dedupe import keys_of, last_records, rivals_of
from bolster.sources.expand import joined_problem
from bolster.sources.files import FileVersion, current_stamp, find_files, is_glob
from bolster.sources.forms import agreed, is_affected
from bolster.sources.inspect import Inspector, cache_key
from bolster.sources.parquet_files import read_parquet
from bolster.sources.parse import NESTED
from bolster.sources.piece import Piece, Recipe, assemble, assemble_quads
from bolster.sources.prepared import Prepared, Progress
from bolster.sources.problems import Problem
from bolster.sources.remote import Downloads, concealed, request_key
from bolster.vocabulary import STRING

T = TypeVar("T")
# The files that each schema version of one source matches, or why they cannot be listed.
Pin = Mapping[Wrapper, tuple[FileVersion, ...] | Problem]
_READERS_AT_ONCE = 4
_GRACE = 60  # seconds, for what was staged from a URL: each query may get another reply


class Sources:
    def __init__(
        self,
        root: Path,
        state: Path,
        engine: Engine,
        progress: Progress,
        hosts: tuple[str, ...] = (),
    ) -> None:
        self._root = root
        self._inspector = Inspector(state, engine, lambda *step: self.progress(*step))
        self._downloads = Downloads(state / "downloads", progress, hosts)
        self.databases = Databases(root, state, engine, progress)
        self.progress = progress
        self._prepared: dict[str, tuple[object, Prepared]] = {}
        # What running queries still read.
        self._in_use: dict[str, WeakValueDictionary[int, Prepared]] = defaultdict(
            WeakValueDictionary
        )
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def pin(self, versions: Iterable[Wrapper], earlier: Pin | None = None) -> Pin:
        """`earlier` is the same query's first pin: what that downloaded is not fetched again."""
        pinned: dict[Wrapper, tuple[FileVersion, ...] | Problem] = {}
        listed: dict[object, tuple[FileVersion, ...]] = {}  # so that a shared glob is listed once
        own = {wrapper.name: wrapper for wrapper in versions}
        joined = {each.name: each for wrapper in own.values() for each in wrapper.joined_wrappers}
        every = tuple((joined | own).values())
        for wrapper in every:
            read = wrapper.declaration.read
            place = request_key(wrapper) if read.url else read.path
            pattern = (place, read.exclude, read.member, wrapper.format)
            try:
                if read.database:
                    pinned[wrapper] = ()
                elif read.url and earlier:
                    pinned[wrapper] = earlier[wrapper]
                elif pattern in listed:
                    pinned[wrapper] = listed[pattern]
                elif read.url:
                    siblings = tuple(each for each in every if each.source == wrapper.source)
                    fetched = self._downloads.files(wrapper, siblings)
                    pinned[wrapper] = listed[pattern] = fetched.holding(unpacked(wrapper, fetched))
                else:
                    found = find_files(wrapper, self._root)
                    pinned[wrapper] = listed[pattern] = unpacked(wrapper, found)
            except SourceError as error:
                pinned[wrapper] = Problem("unreadable", error.cause, error.remedy)
        return pinned

    def prepare(self, release: Release, name: str, pins: Mapping[str, Pin]) -> Prepared:
        """Stages what is new since the last call, and drops what is out of date."""
        if name == ONTOLOGY:
            return self._ontology(release)
        wrapper = release.wrappers[name]
        pin = pins[wrapper.source]
        if wrapper.format == "database":
            return self.try_out(wrapper, pin)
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
        if wrapper.format == "database":
            return self.databases.try_out(wrapper)
        return self._deduped(wrapper, wrapper, pin)

    def _joined(self, wrapper: Wrapper, pin: Pin) -> tuple[Wrapper, Prepared]:
        """The wrapper with the tables of its look-ups; and what staging them found and made."""
        lookups, made = {}, Prepared(None)
        for entry, lookup in wrapper.lookups.items():
            other = next(each for each in pin if each.name == lookup.name)
            staged = self._deduped(lookup.rows, other, pin)
            lookups[entry] = replace(lookup, table=staged.table, folders=staged.folders)
            problems = (joined_problem(wrapper, entry, each) for each in staged.problems)
            made = Prepared(
                None,
                (*made.problems, *filter(None, problems)),
                keys=made.keys | staged.keys,
            )
        return (replace(wrapper, lookups=lookups) if lookups else wrapper), made

    def _deduped(self, rows: Wrapper, declared: Wrapper, pin: Pin) -> Prepared:
        """`rows` is the declared wrapper, or what a look-up takes from it."""
        share = self._share(declared, pin)
        own = self._staged(rows, share, pin)
        if not (rows.dedupe and own.table):
            return own
        tables, files = [(rows, own.table)], list(share.files)
        problems, keys = list(own.problems), own.keys
        rivals = rivals_of(declared, pin)
        # For a look-up, a rival's own joins might lead back to it.
        for rival in (each for each in rivals if rows is declared or not each.lookups):
            compared, share = keys_of(rival, rows), self._share(rival, pin)
            staged = self._staged(compared, share, pin)
            tables += [(compared, staged.table)] if staged.table else []
            files, keys = files + share.files, keys | staged.keys
            problems += (
                replace(each, agreed=each.skipped_by(rival))
                for each in staged.problems
                if each.attributes is None and each not in own.problems
            )
        if len(tables) > 1:
            files = sorted({(f.path, f.member): f for f in files}.values(), key=lambda f: f.name)
        version = digest([table.version for _, table in tables])
        path = self._inspector.written(rows, version, last_records(tables, files))
        select = Recipe().select(["*"], read_parquet([path]))
        table = replace(own.table, sql=f"({select})", version=version)
        stamps = {path: current_stamp(path)}
        return Prepared(table, tuple(problems), own.folders, stamps, keys | {version})

    def _staged(self, wrapper: Wrapper, share: Share, pin: Pin) -> Prepared:
        wrapper, joined = self._joined(wrapper, pin)
        types = self._types(wrapper, share.files)
        groups = list(batches(wrapper, share.files))
        pieces, conflicts = self._pieces(wrapper, groups, types)
        found = (*conflicts, *(each for _, piece in pieces for each in piece.problems))
        problems = (*share.problems, *joined.problems, *(_widened(wrapper, p) for p in found))
        if (read := wrapper.declaration.read).url:  # a reply may repeat a secret
            problems = tuple(
                replace(p, cause=concealed(p.cause, read), remedy=concealed(p.remedy, read))
                for p in problems
            )
        singly = [(file,) for file in share.files]
        keys = joined.keys.union(cache_key(wrapper, batch) for batch in (*groups, *singly))
        filled = [(path, piece) for path, piece in pieces if piece.staged or piece.in_place]
        if not filled:
            return Prepared(None, problems, keys=keys)
        version = digest(sorted(keys), [path for path, _ in filled], sorted(types.items()))
        table = (
            assemble_quads(filled, version)
            if wrapper.is_rdf
            else assemble(list(wrapper.attributes), filled, version)
        )
        staged = {path: current_stamp(path) for path, piece in filled if piece.staged}
        folders = self._inspector.folders(share.files if wrapper.format == "parquet" else ())
        return Prepared(table, problems, folders, staged, keys)

    def _pieces(
        self, wrapper: Wrapper, groups: list[Batch], types: Mapping[str, str]
    ) -> tuple[list[tuple[str, Piece]], list[Problem]]:
        """A file that leaves the form of a column open is read again, as the others settle it."""

        def staged(
            chosen: list[Batch], settled: Mapping[str, str]
        ) -> dict[Batch, list[tuple[str, Piece]]]:
            def work(batch: Batch) -> list[tuple[Batch, list[tuple[str, Piece]]]]:
                return [(batch, self._inspector.pieces(wrapper, batch, types, settled))]

            return dict(self._each(f"Staging {wrapper.name}", chosen, work))

        found = staged(groups, {})
        settled, conflicts = agreed(wrapper, (p.forms for each in found.values() for _, p in each))
        again = [b for b in groups if any(is_affected(p.forms, settled) for _, p in found[b])]
        found |= staged(again, settled)
        return [piece for each in found.values() for piece in each], conflicts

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

    def surveyed(self, release: Release, previous: Release | None) -> Release:
        """The release with each source that has a new or changed version looked over."""
        wrappers = dict(release.wrappers)
        for source, versions in release.sources.items():
            if previous and previous.sources.get(source) == versions:
                continue
            first = versions[0]
            if len(versions) == 1 and first.declaration.read.url and not _untyped_columns(first):
                continue  # there is nothing to learn that is worth a request
            pin = self.pin(versions)
            for wrapper in versions:
                survey = self._survey(wrapper, pin)
                if survey != wrapper.survey:
                    wrappers[wrapper.name] = replace(wrapper, survey=survey)
        return replace(release, wrappers=wrappers)

    def _survey(self, wrapper: Wrapper, pin: Pin) -> Survey:
        if wrapper.format == "database":
            return self.databases.survey(wrapper)
        share = self._share(wrapper, pin)
        usual = wrapper.survey.usual_columns or share.usual_columns
        if _untyped_columns(wrapper):
            wrapper = self._joined(wrapper, pin)[0]
        return Survey(self._types(wrapper, share.files), usual)

    def _share(self, wrapper: Wrapper, pin: Pin) -> Share:
        files, path = pin[wrapper], wrapper.declaration.read.location
        if isinstance(files, Problem):
            return Share(problems=[files])
        listed = {
            w: each
            for w, each in pin.items()
            if w.source == wrapper.source and not isinstance(each, Problem)
        }
        # A version may be declared before its first file arrives.
        if not files and not (is_glob(path) and any(listed.values())):
            key = "url in" if wrapper.declaration.read.url else "path, relative to"
            remedy = f"Restore the data, or correct read.{key} {wrapper.file}."
            return Share(problems=[Problem("unreadable", f"no file matches {path}", remedy)])
        rivals: dict[tuple[str, str], list[Wrapper]] = defaultdict(list)
        for version, matched in listed.items():
            for file in () if version.is_rdf else matched:
                rivals[file.path, file.member].append(version)
        contested = [
            file for file in files if len(rivals[file.path, file.member]) > 1 and not wrapper.is_rdf
        ]
        headers = self._each(
            f"Reading the headers of {wrapper.source}",
            [(file,) for file in contested],
            lambda b: [
                {w: self._inspector.header(w, b[0]) for w in rivals[b[0].path, b[0].member]}
            ],
        )
        share = assign(dict(zip(contested, headers, strict=True))).get(wrapper, Share())
        lost = set(contested) - set(share.files)
        return replace(share, files=[file for file in files if file not in lost])

    def _types(self, wrapper: Wrapper, files: list[FileVersion]) -> dict[str, str]:
        """The survey's types, and for columns that had no values then, what they hold now."""
        names = [name for name in _untyped_columns(wrapper) if name not in wrapper.survey.types]
        types = dict(wrapper.survey.types)
        found = self._each(
            f"Typing the columns of {wrapper.name}",
            list(batches(wrapper, files)) if names else [],
            lambda batch: self._inspector.possible_types(wrapper, batch, names),
        )
        for name in names:
            if options := [each[name] for each in found if name in each]:
                shared = (each for each in options[0] if all(each in other for other in options))
                types[name] = NESTED if any(NESTED in o for o in options) else next(shared, STRING)
        return types

    def _each(self, label: str, groups: list[Batch], work: Callable[[Batch], list[T]]) -> list[T]:
        results: list[T] = []
        done, total = 0, sum(map(len, groups))
        if groups:
            self.progress(label, 0, total)
        pool = ThreadPoolExecutor(_READERS_AT_ONCE)
        try:
            found = pool.map(work, groups) if len(groups) > 1 else map(work, groups)
            for batch, result in zip(groups, found, strict=True):
                results += result
                done += len(batch)
                self.progress(label, done, total)
        finally:
            pool.shutdown(cancel_futures=True)
        return results


def _widened(wrapper: Wrapper, problem: Problem) -> Problem:
    """Without a value that `dedupe` goes by, it is not known which rows count."""
    decides = any(each.name in (problem.attributes or ()) for each in wrapper.dedupe)
    return replace(problem, attributes=None) if decides else problem


def _untyped_columns(wrapper: Wrapper) -> list[str]:
    """Those that neither a declared type nor a feature's range settles."""
    formulas = [f for a, f in wrapper.attributes.items() if f.column is None or a.datatype is None]
    names = (name for formula in (*formulas, wrapper.where) if formula for name in formula.columns)
    declared = {name for name, rules in wrapper.declaration.columns.items() if rules.type}
    return [name for name in dict.fromkeys(names) if name not in declared and name != FILE_COLUMN]
