"""From a mapping's file to checked wrappers and ontology files, none of them written yet."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bolster.catalog.declare import declare
from bolster.catalog.ontology_files import parse_files
from bolster.engines.duck import Engine
from bolster.errors import InvalidInput
from bolster.interchange import bdi
from bolster.interchange.check import Checked, Checker
from bolster.interchange.drafts import Import, Names, Vocabulary
from bolster.interchange.locate import Files
from bolster.interchange.mapping import Document, Seen
from bolster.interchange.rml import read_mapping
from bolster.interchange.tables import Tables, written_location
from bolster.interchange.translate import Translator
from bolster.model.terms import is_absolute
from bolster.sources.databases.drivers import connect
from bolster.sources.prepare import Sources

_SCHEME = re.compile(r"\b([\w-]+):\S")


@dataclass(frozen=True)
class Request:
    file: Path
    data: Path | None
    database: str | None
    base: str | None


@dataclass(frozen=True)
class Imported:
    wrappers: list[str]
    files: dict[str, str]  # by their path in the project
    notes: list[str]
    problems: list[str]


class Importer:
    def __init__(
        self,
        root: Path,
        documents: Mapping[str, str],
        sources: Sources,
        engine: Engine,
        read: Callable[[Path, str], str],
    ) -> None:
        """`documents` are the project's declaring files, and `read` gives a file's text."""
        self._root, self._sources, self._engine, self._read = root, sources, engine, read
        self._release = declare(0, documents, None)
        self.tried: set[str] = set()  # the wrappers for which something may have been staged

    def run(self, request: Request) -> Imported:
        file = request.file
        if request.base is not None and not is_absolute(request.base):
            raise InvalidInput(f"'{request.base}' is not an absolute IRI", "Correct --base.")
        if file.is_dir() or file.name in (*bdi.PARTS, bdi.QUERIES):
            return self._scenario(file if file.is_dir() else file.parent, request)
        try:
            return self._mapping(request)
        except InvalidInput as error:
            if error.file and error.file != str(file):  # a draft, which the user never sees
                error.cause, error.line = f"It gives an invalid {error.file}: {error.cause}", None
            error.file = str(file)
            raise

    def _names(self, folder: str) -> Names:
        there = self._root / folder
        files = (Path(name).stem for name in (os.listdir(there) if there.is_dir() else ()))
        # A wrapper with the name of a source would become one of its schema versions.
        return Names([*files, *(self._release.sources if folder == "wrappers" else ())])

    def _vocabulary(self, offered: Mapping[str, str]) -> Vocabulary:
        """A new prefix must change the meaning of no file: of none that declares it, even if two
        disagree so that no release has it, and of no wrapper that has it as an IRI's scheme.
        """
        taken: list[str] = []
        for path, text in self._release.documents.items():
            is_ontology = path.startswith("ontology/")
            taken += parse_files({path: text}).prefixes if is_ontology else _SCHEME.findall(text)
        return Vocabulary(self._release.ontology, offered, taken)

    def _mapping(self, request: Request) -> Imported:
        file = request.file
        text, location = self._read(file, str(file)), file.resolve().as_uri()
        document = read_mapping(text, file.suffix.lower(), location, request.base)
        files = Files(self._root, file.parent, request.data)
        with self._tables(request.database) as tables:
            return self._translated(file, document, files, tables)

    @contextmanager
    def _tables(self, database: str | None) -> Iterator[Tables | None]:
        if not database:
            yield None
            return
        location = written_location(database, self._root)
        with connect(location, self._root / "wrappers", self._engine.limits.timeout) as connection:
            yield Tables(connection)

    def _translated(
        self, file: Path, document: Document, files: Files, tables: Tables | None
    ) -> Imported:
        """It is translated again for as long as the data tells something new."""
        seen: set[Seen] = set()
        while True:
            vocabulary = self._vocabulary(document.prefixes)
            translator = Translator(file.name, files, tables, self._names("wrappers"), seen)
            drafted = Import(translator.drafts(document.statements, vocabulary), {}, [])
            checked = self._checked(drafted, vocabulary, file.name)
            found = {
                Seen(*translator.referred[wrapper, column], holds)
                for wrapper, column, holds in checked.seen
                if (wrapper, column) in translator.referred
            }
            if found <= seen:
                return _imported(drafted, checked)
            seen |= found

    def _scenario(self, folder: Path, request: Request) -> Imported:
        if request.database:
            raise InvalidInput("A BDI scenario reads files", "Use --data in place of --database.")
        parts = [*bdi.PARTS, *[bdi.QUERIES] * (folder / bdi.QUERIES).exists()]
        texts = {name: self._read(folder / name, str(folder / name)) for name in parts}
        vocabulary = self._vocabulary(bdi.read_prefixes(texts["prefixes.txt"]))
        files = Files(self._root, folder, request.data) if request.data else None
        name, names = folder.resolve().name, map(self._names, ("wrappers", "queries"))
        drafted = bdi.Scenario(texts, vocabulary).imported(name, files, *names)
        return _imported(drafted, self._checked(drafted, vocabulary, name, has_data=bool(files)))

    def _checked(
        self, drafted: Import, vocabulary: Vocabulary, origin: str, has_data: bool = True
    ) -> Checked:
        """Adds the ontology's file to the import."""
        documents = dict(self._release.documents)
        if axioms := vocabulary.text(origin):
            path = f"ontology/{self._names('ontology').new(origin.partition('.')[0])}.ttl"
            documents[path] = drafted.files[path] = axioms
        checker = Checker(self._sources, self._engine, documents)
        if not has_data:
            checker.declared(drafted.drafts, self._release)
            return Checked([], [], [])
        self.tried.update(draft.name for draft in drafted.drafts)
        return checker.check(drafted.drafts, self._release)


def _imported(drafted: Import, checked: Checked) -> Imported:
    files = {**drafted.files, **{draft.path: draft.text() for draft in drafted.drafts}}
    names = [draft.name for draft in drafted.drafts]
    return Imported(names, files, drafted.notes + checked.notes, checked.problems)
