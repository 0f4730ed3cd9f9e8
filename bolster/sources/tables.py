"""A wrapper's files as one table: typed, staged, joined and deduplicated."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from bolster.engines.unavailable import Unavailable
from bolster.model.facts import Table
from bolster.model.wrapper import FILE_COLUMN, Wrapper
from bolster.sources.assign import Share
from bolster.sources.batches import Batch, batches
from bolster.sources.cache import digest
from bolster.sources.files import FileVersion, current_stamp
from bolster.sources.forms import agreed, is_affected
from bolster.sources.inspect import Inspector, cache_key
from bolster.sources.parquet_files import read_parquet
from bolster.sources.parse import NESTED
from bolster.sources.piece import Piece, Recipe, assemble, assemble_quads
from bolster.sources.pinning import Pin
from bolster.sources.prepared import Growth, Prepared
from bolster.sources.problems import Problem
from bolster.sources.shares import share_of
from bolster.sources.workers import in_parallel
from bolster.variables import concealed
from bolster.vocabulary import STRING


class Tables:
    def __init__(self, inspector: Inspector) -> None:
        self._inspector = inspector

    def deduped(self, rows: Wrapper, declared: Wrapper, pin: Pin) -> Prepared:
        """`rows` is the declared wrapper, or what a look-up takes from it."""
        try:
            share = share_of(declared, pin, self._inspector)
            own = self._staged(rows, share, pin)
        except Unavailable as error:
            return Prepared(None, (Problem("unreadable", error.cause, error.remedy),))
        if not (rows.dedupe and own.table):
            return own
        from bolster.sources.dedupe import keys_of, last_records, rivals_of

        tables, files = [(rows, own.table)], list(share.files)
        problems, keys = list(own.problems), own.keys
        rivals = rivals_of(declared, pin)
        # For a look-up, a rival's own joins might lead back to it.
        for rival in (each for each in rivals if rows is declared or not each.lookups):
            compared, share = keys_of(rival, rows), share_of(rival, pin, self._inspector)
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

    def joined(self, wrapper: Wrapper, pin: Pin) -> tuple[Wrapper, Prepared]:
        """The wrapper with the tables of its look-ups; and what staging them found and made."""
        lookups, made = {}, Prepared(None)
        for entry, lookup in wrapper.lookups.items():
            from bolster.sources.expand import joined_problem  # with all of staging's code

            other = next(each for each in pin if each.name == lookup.name)
            staged = self.deduped(lookup.rows, other, pin)
            lookups[entry] = replace(lookup, table=staged.table, folders=staged.folders)
            problems = (joined_problem(wrapper, entry, each) for each in staged.problems)
            made = Prepared(
                None,
                (*made.problems, *filter(None, problems)),
                keys=made.keys | staged.keys,
            )
        return (replace(wrapper, lookups=lookups) if lookups else wrapper), made

    def _staged(self, wrapper: Wrapper, share: Share, pin: Pin) -> Prepared:
        wrapper, joined = self.joined(wrapper, pin)
        types = self.types(wrapper, share.files)
        groups = list(batches(wrapper, share.files))
        pieces, settled, conflicts = self._pieces(wrapper, groups, types)
        found = (*conflicts, *(each for _, piece in pieces for each in piece.problems))
        problems = (*share.problems, *joined.problems, *(_widened(wrapper, p) for p in found))
        if (read := wrapper.declaration.read).url:  # a reply may repeat a secret
            written = [read.url, *read.headers.values()]
            problems = tuple(
                replace(
                    p,
                    cause=concealed(p.cause, written),
                    remedy=concealed(p.remedy, written),
                    examples=tuple(concealed(each, written) for each in p.examples),
                )
                for p in problems
            )
        files = {cache_key(wrapper, (file,)): file for file in share.files}
        keys = joined.keys.union(files, (cache_key(wrapper, batch) for batch in groups))
        reading = digest(sorted(types.items()), sorted(settled.items()))
        rows_from = partial(self._rows_from, wrapper, files, types, settled)
        can_grow = _are_read(pieces) and not (conflicts or wrapper.is_rdf)
        growth = Growth(reading, tuple(files), rows_from) if can_grow else None
        if not (filled := _filled(pieces)):
            return Prepared(None, problems, keys=keys, growth=growth)
        version = digest(sorted(keys), [path for path, _ in filled], sorted(types.items()))
        table = (
            assemble_quads(filled, version)
            if wrapper.is_rdf
            else assemble(list(wrapper.attributes), filled, version)
        )
        staged = {path: current_stamp(path) for path, piece in filled if piece.staged}
        folders = self._inspector.folders(share.files if wrapper.format == "parquet" else ())
        return Prepared(table, problems, folders, staged, keys | {version}, growth)

    def _rows_from(
        self,
        wrapper: Wrapper,
        files: Mapping[str, FileVersion],
        types: Mapping[str, str],
        settled: Mapping[str, str],
        keys: Sequence[str],
    ) -> Table | None:
        """The rows of some of the files, read as they are among all."""
        groups = list(batches(wrapper, [files[key] for key in keys]))
        pieces = self._pieces(wrapper, groups, types, settled)[0]
        filled = _filled(pieces) if _are_read(pieces) else []
        return assemble(list(wrapper.attributes), filled, digest(keys)) if filled else None

    def _pieces(
        self,
        wrapper: Wrapper,
        groups: list[Batch],
        types: Mapping[str, str],
        elsewhere: Mapping[str, str] | None = None,
    ) -> tuple[list[tuple[str, Piece]], Mapping[str, str], list[Problem]]:
        """A file that leaves the form of a column open is read again, as the others settle it."""

        def staged(
            chosen: list[Batch], settled: Mapping[str, str]
        ) -> dict[Batch, list[tuple[str, Piece]]]:
            def work(batch: Batch) -> list[tuple[Batch, list[tuple[str, Piece]]]]:
                return [(batch, self._inspector.pieces(wrapper, batch, types, settled))]

            return dict(
                in_parallel(self._inspector.progress, f"Staging {wrapper.name}", chosen, work)
            )

        found = staged(groups, {})
        settled, conflicts = agreed(wrapper, (p.forms for each in found.values() for _, p in each))
        settled.update(elsewhere or {})
        again = [b for b in groups if any(is_affected(p.forms, settled) for _, p in found[b])]
        found |= staged(again, settled)
        return [piece for each in found.values() for piece in each], settled, conflicts

    def types(self, wrapper: Wrapper, files: list[FileVersion]) -> dict[str, str]:
        """The survey's types, and for columns that had no values then, what they hold now."""
        names = [name for name in untyped_columns(wrapper) if name not in wrapper.survey.types]
        types = dict(wrapper.survey.types)
        found = in_parallel(
            self._inspector.progress,
            f"Typing the columns of {wrapper.name}",
            list(batches(wrapper, files)) if names else [],
            lambda batch: self._inspector.possible_types(wrapper, batch, names),
        )
        for name in names:
            if options := [each[name] for each in found if name in each]:
                shared = (each for each in options[0] if all(each in other for other in options))
                types[name] = NESTED if any(NESTED in o for o in options) else next(shared, STRING)
        return types


def _filled(pieces: list[tuple[str, Piece]]) -> list[tuple[str, Piece]]:
    return [(path, piece) for path, piece in pieces if piece.staged or piece.in_place]


def _are_read(pieces: list[tuple[str, Piece]]) -> bool:
    """A file that failed, as for want of memory, may give rows later with no change to it."""
    return all(each.category != "unreadable" for _, piece in pieces for each in piece.problems)


def _widened(wrapper: Wrapper, problem: Problem) -> Problem:
    """Without a value that `dedupe` goes by, it is not known which rows count."""
    decides = any(each.name in (problem.attributes or ()) for each in wrapper.dedupe)
    return replace(problem, attributes=None) if decides else problem


def untyped_columns(wrapper: Wrapper) -> list[str]:
    """Those that neither a declared type nor a feature's range settles."""
    formulas = [f for a, f in wrapper.attributes.items() if f.column is None or a.datatype is None]
    names = (name for formula in (*formulas, wrapper.where) if formula for name in formula.columns)
    declared = {name for name, rules in wrapper.declaration.columns.items() if rules.type}
    return [name for name in dict.fromkeys(names) if name not in declared and name != FILE_COLUMN]
