"""What some versions of files hold for one wrapper. Each answer is cached.

The readers are imported where they run, since most queries need only the cache.
"""

import csv
import io
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bolster.engines.duck import Engine, Session
from bolster.errors import EngineError, InvalidInput, SourceError
from bolster.model.release import ONTOLOGY
from bolster.model.wrapper import RECORD_COLUMN, Wrapper
from bolster.sources.archives import file_format, open_bytes
from bolster.sources.batches import Batch, read_together
from bolster.sources.cache import Cache, digest
from bolster.sources.cluster.files import is_remote, on_cluster
from bolster.sources.files import FileVersion
from bolster.sources.parse import Unsettled
from bolster.sources.piece import Piece
from bolster.sources.prepared import Progress
from bolster.sources.problems import Problem, unreadable
from bolster.sources.raw import Header, Reading, escaped
from bolster.sources.remote import base_iri
from bolster.sql import text as sql
from bolster.variables import concealed
from bolster.vocabulary import ONTOLOGY_GRAPH

if TYPE_CHECKING:
    from bolster.sources.cluster.inspect import ClusterInspector

Types = dict[str, list[str]]  # for each column that has values, the datatypes that all of them have
LARGE = 2**23  # bytes
# These are not cached: a full disk or a lack of permission may pass while the file stays as it is.
READ_ERRORS = (OSError, UnicodeError, SourceError, EngineError, InvalidInput, csv.Error)


@lru_cache(maxsize=4096)
def _definition(wrapper: Wrapper) -> str:
    joined = {name: each.table and each.table.version for name, each in wrapper.lookups.items()}
    together = [atom.attributes() for atom in wrapper.stated] if wrapper.entries else []
    attributes = list(wrapper.attributes)
    return digest(wrapper.text, attributes, wrapper.keyed, wrapper.graph, joined, together)


@lru_cache(maxsize=2**16)
def cache_key(wrapper: Wrapper, batch: Batch) -> str:
    return digest(_definition(wrapper), batch)


@lru_cache(maxsize=2**16)
def _csv_header(wrapper: Wrapper, file: FileVersion) -> Header:
    """Reading it again costs less than a cache on disk."""
    from bolster.sources.csv_layout import layout_of

    return layout_of(wrapper, file).header


class Inspector:
    def __init__(self, state: Path, engine: Engine, progress: Progress = lambda *_: None) -> None:
        self.progress = progress
        self.cache = Cache(state / "staged")
        if engine.cluster and engine.cluster.settings.shared:
            from bolster.sources.cluster.kept import ClusterCache

            self.cache = ClusterCache(state / "staged", engine.cluster.storage)
        self._staged, self._scratch = state / "staged", state / "tmp"
        self._engine = engine

    def folders(self, files: Iterable[FileVersion] = ()) -> frozenset[Path]:
        """What the engine must be allowed, to read the cache and these files where they lie."""
        parents = (Path(file.path).parent for file in files if not is_remote(file))
        plain = {self._staged, self._scratch, *parents}
        # It checks a path both as the pattern that it was given, and as the file that it found.
        return frozenset(plain | {Path(escaped(str(folder))) for folder in plain})

    def header(self, wrapper: Wrapper, file: FileVersion) -> Header | Problem:
        def question(reading: Reading) -> Any:
            from bolster.sources import readers

            found = readers.header(reading)
            return found.names, found.empty, readers.lacking(reading)

        is_text = wrapper.format in ("csv", "tsv")
        if not is_text and (far := self._far(wrapper, (file,))):
            return far.header()
        try:
            if is_text:
                return _csv_header(wrapper, file)
            names, empty, lacking = self._ask(wrapper, (file,), "columns", question)
        except READ_ERRORS as error:
            return problem_of(wrapper, file, error)
        return Header(tuple(names), empty, tuple(lacking))

    def _far(self, wrapper: Wrapper, batch: Batch) -> "ClusterInspector | None":
        if (cluster := on_cluster(batch)) is None:
            return None
        from bolster.sources.cluster.inspect import ClusterInspector

        return ClusterInspector(self, cluster, wrapper, batch)

    def possible_types(self, wrapper: Wrapper, batch: Batch, names: list[str]) -> list[Types]:
        if far := self._far(wrapper, batch):
            return far.possible_types(names)

        def question(reading: Reading) -> Types | None:
            from bolster.sources.columns import Columns

            raw = read_together(reading, batch)
            if raw is None or raw.header.empty:
                return None if raw is None else {}
            columns = Columns(reading, raw)
            return {name: types for name in names if (types := columns.possible_types(name))}

        try:
            found = self._ask(wrapper, batch, f"types-{digest(names)}", question)
        except READ_ERRORS:  # staging reports it
            found = {} if len(batch) == 1 else None
        if found is None:
            return [each for file in batch for each in self.possible_types(wrapper, (file,), names)]
        return [found]

    def pieces(
        self, wrapper: Wrapper, batch: Batch, types: Mapping[str, str], forms: Mapping[str, str]
    ) -> list[tuple[str, Piece]]:
        """Each with the Parquet file that holds its rows."""
        if far := self._far(wrapper, batch):
            return far.pieces(types, forms)
        topic = digest(sorted(types.items()), sorted(forms.items()))
        target = self.cache.path(wrapper.name, f"{cache_key(wrapper, batch)}.{topic}.parquet")

        def question(reading: Reading) -> Any:
            def advanced(share: float) -> None:
                if reading.file.size > LARGE:
                    self.progress(f"Staging {reading.file.name}: {share:.0%}", 0, 1)

            piece = _staged(replace(reading, forms=forms, advanced=advanced), batch, types, target)
            return piece and piece.to_json()

        try:
            found = self._ask(wrapper, batch, topic, question, target)
        except READ_ERRORS as error:
            if len(batch) == 1:
                return [(str(target), Piece(problems=(problem_of(wrapper, batch[0], error),)))]
            found = None
        if found is None:
            return [each for file in batch for each in self.pieces(wrapper, (file,), types, forms)]
        piece = Piece.from_json(found)
        return [(batch[0].path if piece.in_place else str(target), piece)]

    def written(self, wrapper: Wrapper, key: str, query: str) -> str:
        """The Parquet file with the rows of a query over staged files."""
        target = self.cache.path(wrapper.name, f"{key}.parquet")

        def write() -> None:
            with self._engine.session(self.folders()) as session, self._folder() as scratch:
                session.rows(
                    f"COPY ({query}) TO {sql.string(str(scratch / 'out'))} (FORMAT parquet)"
                )
                (scratch / "out").replace(target)

        self.cache.remember(wrapper.name, key, write, target)
        return str(target)

    def ontology(self, triples: str) -> tuple[str, Piece]:
        key = digest(triples)
        target = self.cache.path(ONTOLOGY, f"{key}.parquet")

        def staged() -> Any:
            from bolster.sources import rdf_files

            with self._engine.session(self.folders()) as session, self._folder() as scratch:
                stream = io.BytesIO(triples.encode())
                where = (ONTOLOGY_GRAPH, target, session, scratch)
                return rdf_files.stage(stream, "nt", None, *where).to_json()

        found = self.cache.remember(ONTOLOGY, key, staged, target)
        self.cache.keep_only(ONTOLOGY, [key])
        return str(target), Piece.from_json(found)

    def _ask(
        self,
        wrapper: Wrapper,
        batch: Batch,
        topic: str,
        question: Callable[[Reading], Any],
        product: Path | None = None,
    ) -> Any:
        def answer() -> Any:
            with self.bench(wrapper, batch) as (session, scratch):
                return question(Reading(wrapper, batch[0], session, scratch))

        name = f"{cache_key(wrapper, batch)}.{topic}"
        return self.cache.remember(wrapper.name, name, answer, product)

    @contextmanager
    def bench(
        self, wrapper: Wrapper, files: Iterable[FileVersion]
    ) -> Iterator[tuple[Session, Path]]:
        """A connection that may read the files, and a scratch folder."""
        in_place = (file for file in files if wrapper.format == "parquet" or file.size > LARGE)
        folders = self.folders(in_place).union(*(each.folders for each in wrapper.lookups.values()))
        with self._engine.session(folders) as session, self._folder() as scratch:
            yield session, scratch

    def session(
        self, folders: frozenset[Path] = frozenset(), light: bool = False
    ) -> AbstractContextManager[Session]:
        return self._engine.session(self.folders() | folders, light)

    @contextmanager
    def _folder(self) -> Iterator[Path]:
        self._scratch.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            yield Path(folder)


def _staged(reading: Reading, batch: Batch, types: Mapping[str, str], target: Path) -> Piece | None:
    """None for several files that must be staged one by one."""
    from bolster.sources import csv_files, json_files, rdf_files
    from bolster.sources.stage import stage

    wrapper, path = reading.wrapper, Path(reading.file.path)
    if wrapper.is_rdf:
        base = base_iri(reading.file) if wrapper.declaration.read.url else path.as_uri()
        with open_bytes(reading.file) as stream:
            where = (wrapper.graph, target, reading.session, reading.scratch)
            return rdf_files.stage(stream, wrapper.format, base, *where)
    is_plain = not (
        wrapper.entries or wrapper.dedupe or wrapper.where or RECORD_COLUMN in wrapper.mentioned
    )
    if is_plain and reading.file.size > LARGE:
        with suppress(Unsettled, EngineError):  # it is then read with care, and held meanwhile
            if (format := file_format(wrapper, reading.file)) in ("csv", "tsv"):
                return stage(reading, csv_files.streamed(reading), types, target)
            if format == "jsonl":
                return stage(reading, json_files.streamed(reading, types), types, target)
    raw = read_together(reading, batch)
    piece = stage(reading, raw, types, target) if raw else None
    if piece and piece.problems and len(batch) > 1:
        target.unlink(missing_ok=True)
        return None
    return piece


def problem_of(wrapper: Wrapper, file: FileVersion, error: Exception) -> Problem:
    problem = unreadable(file.name, error)
    cause = concealed(problem.cause, [wrapper.declaration.read.location])
    return Problem(problem.category, cause, problem.remedy, file=file.name)
