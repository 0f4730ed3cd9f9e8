"""The Inspector's questions, for files that Spark reads. Each answer is cached.

A file that Spark would read in another way is handed to DuckDB, unless it is too large for that.
"""

import shutil
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any, TypeVar

from bolster.engines import spark
from bolster.errors import Stopped
from bolster.model.wrapper import Wrapper
from bolster.sources.batches import Batch
from bolster.sources.cache import digest, replacing
from bolster.sources.cluster.files import Brought, ClusterFile, is_remote
from bolster.sources.cluster.kept import folder_of
from bolster.sources.cluster.lines import OneByOne
from bolster.sources.cluster.pinning import too_large
from bolster.sources.cluster.staging import Stager, WrapperRefused, likeness
from bolster.sources.files import FileVersion, stamp_of
from bolster.sources.inspect import READ_ERRORS, Inspector, Types, cache_key, problem_of
from bolster.sources.piece import Piece
from bolster.sources.problems import Problem
from bolster.sources.raw import Header
from bolster.sql.spark import NotOnSpark

T = TypeVar("T")


class ClusterInspector:
    def __init__(
        self, local: Inspector, cluster: spark.Engine, wrapper: Wrapper, batch: Batch
    ) -> None:
        self._local, self._cluster, self._wrapper, self._batch = local, cluster, wrapper, batch
        self._key = cache_key(wrapper, batch)  # what starts with it goes with the batch

    def header(self) -> Header | Problem:
        def read(batch: Batch) -> list[Header | Problem]:
            names, empty, lacking = self._ask(batch, "columns", Stager.header)
            return [Header(tuple(names), empty, tuple(lacking))]

        def local(file: FileVersion) -> list[Header | Problem]:
            return [self._local.header(self._wrapper, file)]

        def failed(problem: Problem) -> list[Header | Problem]:
            return [problem]

        return self._each(read, local, failed)[0]

    def possible_types(self, names: list[str]) -> list[Types]:
        question = partial(Stager.possible_types, names=names)
        return self._each(
            lambda part: [self._ask(part, f"types-{digest(names)}", question)],
            lambda file: self._local.possible_types(self._wrapper, (file,), names),
            lambda _: [],  # staging reports it
        )

    def pieces(self, types: Mapping[str, str], forms: Mapping[str, str]) -> list[tuple[str, Piece]]:
        storage, topic = self._cluster.storage, digest(sorted(types.items()), sorted(forms.items()))

        def read(part: Batch) -> list[tuple[str, Piece]]:
            def folder() -> str:
                return f"{folder_of(storage, self._wrapper.name)}/{self._key}.{uuid.uuid4().hex}"

            def question(stager: Stager) -> Any:
                piece, parts = stager.piece(types, forms, folder)
                return piece.to_json(), parts

            found, parts = self._ask(part, topic, question)
            if found["staged"] and any(storage.size(path) != size for path, _, size in parts):
                self._local.cache.path(
                    self._wrapper.name, f"{self._name(part, topic)}.json"
                ).unlink(True)
                found, parts = self._ask(part, topic, question)
            piece = Piece.from_json(found)
            if not parts:
                return [("", replace(piece, staged=False, in_place=None))]
            return [
                (path, replace(piece, size=(rows, size), problems=() if i else piece.problems))
                for i, (path, rows, size) in enumerate(parts)
            ]

        return self._each(
            read,
            lambda file: self._local.pieces(self._wrapper, (file,), types, forms),
            lambda problem: [("", Piece(problems=(problem,)))],
        )

    def _each(
        self,
        read: Callable[[Batch], list[T]],
        local: Callable[[FileVersion], list[T]],
        failed: Callable[[Problem], list[T]],
    ) -> list[T]:
        """Like files are read together, and halved until a fault is in a file of its own.

        Once Spark refuses the wrapper itself, DuckDB is handed the files that are left.
        """
        refusal: str | None = None

        def like(file: FileVersion) -> object:
            with suppress(*READ_ERRORS):
                return likeness(self._cluster, self._wrapper, file)
            return file

        def attempt(part: Batch, work: Callable[[], list[T]]) -> list[T]:
            try:
                return work()
            except (spark.Unavailable, Stopped):
                raise
            except (OneByOne, *READ_ERRORS) as error:
                if len(part) == 1:
                    return failed(problem_of(self._wrapper, part[0], error))
            return alike(part[: len(part) // 2]) + alike(part[len(part) // 2 :])

        def handed(file: FileVersion, reason: str) -> list[T]:
            return attempt((file,), lambda: local(self._brought(file, reason)))

        def on_spark(part: Batch) -> list[T]:
            nonlocal refusal
            try:
                return read(part)
            except WrapperRefused as refused:
                refusal = refused.what
                return alike(part)
            except NotOnSpark as refused:
                if len(part) > 1:
                    raise
                return handed(part[0], refused.what)

        def alike(part: Batch) -> list[T]:
            if refusal is None:
                return attempt(part, partial(on_spark, part))
            return [each for file in part for each in handed(file, refusal)]

        batch, found = self._batch, list[T]()
        for group in [batch] if len(batch) == 1 else (tuple(g) for _, g in groupby(batch, like)):
            found += alike(group)
            if self._wrapper.format == "parquet":
                refusal = None  # the next group's columns have other types
        return found

    def _name(self, part: Batch, topic: str) -> str:
        return f"{self._key}.{digest(part)}.{topic}"

    def _ask(self, part: Batch, topic: str, question: Callable[[Stager], Any]) -> Any:
        def answer() -> Any:
            try:
                return {"found": question(Stager(self._cluster, self._wrapper, part))}
            except NotOnSpark as refused:
                return {"refused": refused.what, "wrapper": isinstance(refused, WrapperRefused)}
            except OneByOne:
                return {}

        known = self._local.cache.remember(self._wrapper.name, self._name(part, topic), answer)
        if "found" not in known:
            kind = WrapperRefused if known.get("wrapper") else NotOnSpark
            raise kind(known["refused"]) if known else OneByOne
        return known["found"]

    def _brought(self, file: FileVersion, reason: str) -> FileVersion:
        """The file as DuckDB can read it."""
        assert isinstance(file, ClusterFile)
        file.handed[file.path] = file.size
        if (size := sum(file.handed.copy().values())) > self._cluster.settings.max_transfer_bytes:
            raise too_large("it", size, reason)
        if not is_remote(file):
            return Brought(file.path, file.name, file.base_name, file.stamp, origin=file)
        name = f"{cache_key(self._wrapper, (file,))}.copy"
        path = self._local.cache.path(self._wrapper.name, name)

        def fetch() -> None:
            with file.open() as source, replacing(path) as draft, draft.open("wb") as out:
                shutil.copyfileobj(source, out, 2**23)

        self._local.cache.remember(self._wrapper.name, name, fetch, path)
        return Brought(str(path), file.name, file.base_name, stamp_of(path.stat()), origin=file)
