"""What one version of one file holds for one wrapper. Each question reads the file at most once."""

import csv
import io
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from bolster.engines.duck import Engine
from bolster.errors import EngineError, SourceError
from bolster.model.release import ONTOLOGY
from bolster.model.wrapper import Wrapper
from bolster.sources import csv_files, json_files, parquet_files, rdf_files
from bolster.sources.cache import Cache, digest
from bolster.sources.columns import Columns
from bolster.sources.files import FileVersion, unexpand
from bolster.sources.piece import Piece
from bolster.sources.problems import Problem, unreadable
from bolster.sources.raw import Header, Raw, Reading
from bolster.sources.stage import stage
from bolster.vocabulary import ONTOLOGY_GRAPH

_READERS: dict[str, tuple[Callable[[Reading], Header], Callable[[Reading], Raw]]] = {
    **dict.fromkeys(("csv", "tsv"), (csv_files.header, csv_files.read)),
    **dict.fromkeys(("json", "jsonl"), (json_files.header, json_files.read)),
    "parquet": (parquet_files.header, parquet_files.read),
}
# These are not cached: a full disk or a lack of permission may pass while the file stays as it is.
_READ_ERRORS = (OSError, UnicodeError, SourceError, EngineError, csv.Error)


@lru_cache(maxsize=4096)
def _definition(wrapper: Wrapper) -> str:
    return digest(wrapper.text, list(wrapper.attributes), wrapper.keyed, wrapper.graph)


def file_key(wrapper: Wrapper, file: FileVersion) -> str:
    return digest(_definition(wrapper), file)


class Inspector:
    def __init__(self, state: Path, engine: Engine) -> None:
        self.cache = Cache(state / "staged")
        self._scratch = state / "tmp"
        self._engine = engine

    @contextmanager
    def _folder(self) -> Iterator[Path]:
        self._scratch.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            yield Path(folder)

    def _ask(
        self,
        wrapper: Wrapper,
        file: FileVersion,
        topic: str,
        question: Callable[[Reading], Any],
        fresh: bool = False,
    ) -> Any:
        def answer() -> Any:
            with (
                self._engine.session(folders_of(wrapper, [file])) as session,
                self._folder() as scratch,
            ):
                return question(Reading(wrapper, file, session, scratch))

        try:
            return self.cache.remember(
                wrapper.name, f"{file_key(wrapper, file)}.{topic}", answer, fresh
            )
        except _READ_ERRORS as error:
            problem = unreadable(file.name, error)
            cause = unexpand(problem.cause, [wrapper.declaration.read.path])
            return Problem(problem.category, cause, problem.remedy)

    def header(self, wrapper: Wrapper, file: FileVersion) -> Header | Problem:
        def question(reading: Reading) -> Any:
            found = _READERS[wrapper.format][0](reading)
            return found.names, found.empty

        found = self._ask(wrapper, file, "header", question)
        return found if isinstance(found, Problem) else Header(tuple(found[0]), found[1])

    def possible_types(
        self, wrapper: Wrapper, file: FileVersion, names: list[str]
    ) -> dict[str, list[str]]:
        """For each of the columns that has values, the datatypes that all of them have."""

        def question(reading: Reading) -> Any:
            raw = _READERS[wrapper.format][1](reading)
            columns = Columns(reading, raw)
            return (
                {}
                if raw.header.empty
                else {n: t for n in names if (t := columns.possible_types(n))}
            )

        found = self._ask(wrapper, file, f"types-{digest(names)}", question)
        return {} if isinstance(found, Problem) else dict(found)

    def piece(
        self, wrapper: Wrapper, file: FileVersion, types: Mapping[str, str]
    ) -> tuple[str, Piece]:
        """The piece, and the Parquet file that holds its rows."""
        topic = digest(sorted(types.items()))
        target = self.cache.path(wrapper.name, f"{file_key(wrapper, file)}.{topic}.parquet")

        def question(reading: Reading) -> Any:
            if not wrapper.is_rdf:
                return stage(reading, _READERS[wrapper.format][1](reading), types, target).to_json()
            with open(file.path, "rb") as stream:
                where = (Path(file.path).as_uri(), wrapper.graph, target)
                return rdf_files.stage(
                    stream, wrapper.format, *where, reading.session, reading.scratch
                ).to_json()

        found = self._ask(wrapper, file, topic, question)
        if not isinstance(found, Problem) and found["staged"] and not target.exists():
            found = self._ask(wrapper, file, topic, question, fresh=True)
        piece = Piece(problems=(found,)) if isinstance(found, Problem) else Piece.from_json(found)
        return file.path if piece.in_place else str(target), piece

    def ontology(self, triples: str) -> tuple[str, Piece]:
        key = digest(triples)
        target = self.cache.path(ONTOLOGY, f"{key}.parquet")

        def staged() -> Any:
            with self._engine.session() as session, self._folder() as scratch:
                stream = io.BytesIO(triples.encode())
                return rdf_files.stage(
                    stream, "nt", None, ONTOLOGY_GRAPH, target, session, scratch
                ).to_json()

        found = self.cache.remember(ONTOLOGY, key, staged, fresh=not target.exists())
        self.cache.keep_only(ONTOLOGY, [key])
        return str(target), Piece.from_json(found)


def folders_of(wrapper: Wrapper, files: list[FileVersion]) -> set[Path]:
    """The folders that the engine itself must read. Text reaches it through the scratch folder."""
    return {Path(file.path).parent for file in files} if wrapper.format == "parquet" else set()
