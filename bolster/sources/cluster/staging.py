"""Typing a batch of files on Spark: `stage` asks its usual questions, and Spark answers them."""

import re
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar, cast

from bolster.engines import spark
from bolster.engines.duck import Session
from bolster.engines.spark import leaves
from bolster.errors import EngineError
from bolster.model.fields import root_of
from bolster.model.wrapper import Wrapper
from bolster.sources import parquet_files
from bolster.sources.batches import Batch
from bolster.sources.cluster import csv_files, json_files
from bolster.sources.cluster.lines import Job, OneByOne
from bolster.sources.cluster.pinning import obstacle
from bolster.sources.columns import Columns
from bolster.sources.csv_layout import Layout, layout_of
from bolster.sources.files import FileVersion
from bolster.sources.parquet_files import OF_FILES, read_parquet
from bolster.sources.piece import Piece, Recipe
from bolster.sources.raw import Header, Raw, Reading
from bolster.sources.stage import stage
from bolster.sql import text as sql
from bolster.sql.spark import NotOnSpark
from bolster.sql.spelling import sql_types

Part = tuple[str, int, int]  # a Parquet file, its rows and its bytes
T = TypeVar("T")


class WrapperRefused(NotOnSpark):
    """The cause is in the wrapper's rules, and in no file's rows."""


def likeness(cluster: spark.Engine, wrapper: Wrapper, file: FileVersion) -> Any:
    """Equal for files that can be read together. It looks only at a header or a footer."""
    if reason := obstacle(wrapper, [file], cluster):  # in a wrapper that is only being tried
        raise NotOnSpark(reason)
    if not cluster.storage.reaches(file.path):
        raise NotOnSpark("a name that starts with '_' or '.', or has a ':'")
    if wrapper.format == "parquet":
        try:
            return tuple(leaves.columns_of(cluster.storage, file.path).items())
        except EngineError:
            raise NotOnSpark("a footer that cannot be read") from None
    if wrapper.format in ("csv", "tsv"):
        return layout_of(wrapper, file)
    return json_files.opens_array(Reading(wrapper, file, cast(Session, None), Path()))


class Stager:
    """For files that are alike."""

    def __init__(self, cluster: spark.Engine, wrapper: Wrapper, batch: Batch) -> None:
        self._cluster, self._storage = cluster, cluster.storage
        self._wrapper, self._batch = wrapper, batch

    def header(self) -> Any:
        wrapper = self._wrapper
        with self._read({}) as (_, _, raw):
            fields = (c for c in wrapper.required_columns if root_of(c) != c)
            lacking = [c for c in fields if not raw.header.empty and c not in raw.columns]
            return raw.header.names, raw.header.empty, lacking

    def possible_types(self, names: list[str]) -> dict[str, list[str]]:
        def found(raw: Raw) -> dict[str, list[str]]:
            columns = Columns(reading, raw)
            return {name: types for name in names if (types := columns.possible_types(name))}

        with self._read({}) as (_, reading, raw):
            return {} if raw.header.empty else _blaming(found, raw)

    def piece(
        self, types: Mapping[str, str], forms: Mapping[str, str], folder: Callable[[], str]
    ) -> tuple[Piece, list[Part]]:
        """Parquet stays where it is, unless its bounds may hide NaN. Other rows go to `folder`."""
        with self._read(forms) as (session, reading, raw):
            piece = _blaming(lambda rows: stage(reading, rows, types, Path()), raw)
            if piece.problems and len(self._batch) > 1:
                raise OneByOne
            if not piece.in_place:
                return piece, []
            is_parquet, columns = self._wrapper.format == "parquet", raw.columns.values()
            if is_parquet and not parquet_files.has_nan(reading, raw.source, columns):
                # Refused now, and not by each query.
                values = [column for each in piece.cells for column in each.sql]
                source = read_parquet([self._batch[0].path])
                session.describe(piece.in_place.select(values or ["1"], source))
                paths = [file.path for file in self._batch]
            else:
                piece, select = _typed(piece, raw)
                paths = session.write(select, folder())
        parts = [(p, self._storage.footer(p).num_rows, self._storage.size(p)) for p in paths]
        return piece, [each for each in parts if each[1]]

    @contextmanager
    def _read(self, forms: Mapping[str, str]) -> Iterator[tuple[spark.Session, Reading, Raw]]:
        wrapper, first = self._wrapper, self._batch[0]
        like = likeness(self._cluster, wrapper, first)
        folder = self._storage.scratch and f"{self._storage.scratch}/{uuid.uuid4().hex}"
        try:
            with self._cluster.session() as session:
                # It answers `rows`, `row` and `describe`, which is all that typing asks.
                reading = Reading(wrapper, first, cast(Session, session), Path(), forms)
                job = Job(session, self._batch, folder or "")
                if wrapper.format == "parquet":
                    raw = self._parquet(job, dict(like))
                elif not isinstance(like, Layout):
                    raw = json_files.read(reading, job, like)
                elif like.header.empty:
                    raw = Raw(like.header, "", {})
                else:
                    raw = csv_files.read(reading, job, like)
                yield session, reading, raw
        finally:
            if folder:
                self._storage.remove(folder)

    def _parquet(self, job: Job, own: dict[str, str]) -> Raw:
        names = tuple(own)
        if not all(parquet_files.can_stay(file, names) for file in self._batch):
            raise NotOnSpark("a link, or a column named filename, file_index or file_row_number")
        if len(set(map(str.lower, names))) < len(names):
            raise NotOnSpark("columns whose names differ only in case")
        items, columns = parquet_files.wanted(self._wrapper, list(own.items()))
        for name, column in columns.items():
            if not leaves.readable({name: column.type}):
                raise NotOnSpark(f"the type of its column '{name}'")
        paths = [file.path for file in self._batch]
        is_empty = not any(self._storage.footer(path).num_rows for path in paths)
        selected = (*items, *OF_FILES)
        source = f"(SELECT {', '.join(selected)} FROM {read_parquet(paths)})"

        def rank(row: int) -> int:
            job.alone()
            return row

        return Raw(Header(names, is_empty), source, columns, in_place=selected, rank=rank)


def _blaming(question: Callable[[Raw], T], raw: Raw) -> T:
    """Typing's SQL depends on the values too. What is refused even for no rows is the wrapper's."""
    try:
        return question(raw)
    except NotOnSpark as refused:
        try:
            question(replace(raw, source=f"(SELECT * FROM {raw.source} WHERE false)"))
        except NotOnSpark as again:
            if _gist(again) == _gist(refused):
                raise WrapperRefused(refused.what) from None
        raise


def _gist(refused: NotOnSpark) -> str:
    """Up to the first name of a layer's value, whose number depends on the rows."""
    return re.split(r"\be\d+_", refused.what)[0]


def _typed(piece: Piece, raw: Raw) -> tuple[Piece, str]:
    """The piece as it is once written, and the query for its rows."""
    assert piece.in_place
    items, cells = list[str](), []
    for i, each in enumerate(piece.cells):
        names = (f"a{i}", f"a{i}_2")[: len(each.sql)]
        values = map(sql.cast, each.sql, sql_types(each.kind) if each.kind else ())
        items += map("{} AS {}".format, values, names)
        cells.append(replace(each, sql=names))
    recipe = Recipe(piece.in_place.layers[1:], piece.in_place.where)
    types = tuple(sql_types(each.kind)[0] if each.kind else "" for each in cells)
    written = replace(piece, staged=True, in_place=None, cells=tuple(cells), types=types)
    return written, recipe.select(items or ["1 AS nothing"], raw.source)
