"""From what the user named to the sources in it that no wrapper reads yet."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from bolster.errors import InvalidInput, NotFound, SourceError
from bolster.interchange.suggest.continuing import sort_out
from bolster.interchange.suggest.grouping import group, name_of, source_of
from bolster.interchange.suggest.model import Part, Source
from bolster.interchange.suggest.probes import Bench, probe
from bolster.interchange.suggest.profile import outline
from bolster.interchange.suggest.tables import READ_ERRORS, tables_in
from bolster.interchange.suggest.urls import read_url
from bolster.model.database_keys import SCHEMES
from bolster.model.declaration import Read
from bolster.model.formats import ARCHIVE, FORMATS, RDF_FORMATS, format_by_name
from bolster.model.names import folded
from bolster.model.release import Release
from bolster.sources.archives import members, unpacked
from bolster.sources.files import FileVersion, find_files, is_glob
from bolster.sources.problems import unreadable
from bolster.variables import expand

_DATABASE_FILE = re.compile(r"(?i)\.(db|db3|sqlite3?|duckdb|ddb)$")
_NOTES = re.compile(r"(?i)(readme|licen[cs]e|copying|notice|requirements)\b|_|~\$")
_TEXT_FORMATS = ("csv", "tsv", "json", "jsonl", "xml")


@dataclass(frozen=True)
class Request:
    data: str
    start: Path  # of a relative path
    encoding: str | None = None
    check: Callable[[Read], None] = lambda read: None  # refuses what may not be read


@dataclass
class Found:
    sources: list[Source] = field(default_factory=list)
    graphs: list[tuple[str, dict[str, Any]]] = field(default_factory=list)  # a name, and `read`
    skipped: list[tuple[str, str]] = field(default_factory=list)  # what, and why


def find(request: Request, release: Release, bench: Bench) -> Found:
    if not request.data.strip() or "\0" in request.data:
        raise InvalidInput("No data is named", "Give a file, a folder, a database or a URL.")
    finder = _Finder(request, release, bench)
    expanded = expand(request.data)
    scheme = re.match(r"(\w+)[\w+:]*://", expanded)
    if scheme and scheme[1].lower() in SCHEMES:
        file = re.fullmatch(r"(?i)(sqlite|duckdb)[^/]*///?(.*)", request.data)
        finder.database(f"{file[1]}:///{finder.written(file[2])}" if file else request.data)
    elif scheme:
        finder.url(request.data)
    else:
        finder.files(finder.written(request.data))
    return finder.found


class _Finder:
    def __init__(self, request: Request, release: Release, bench: Bench) -> None:
        self._request, self._release, self._bench = request, release, bench
        self._folder = bench.root / "wrappers"
        self._folder.mkdir(exist_ok=True)
        self.found = Found()
        self._has_data = False

    def written(self, path: str) -> str:
        """As a wrapper would write it: relative, if it was given so or lies in the project."""
        if path.startswith(("${", "~")):
            return path.rstrip("/")
        whole = Path(os.path.abspath(self._request.start / path))
        if os.path.isabs(path) and not whole.is_relative_to(self._bench.root):
            return whole.as_posix()
        return Path(os.path.relpath(whole, self._folder.resolve())).as_posix()

    def _skip(self, name: str, reason: str) -> None:
        is_within = name.startswith("../") and not name.startswith("../../")
        self.found.skipped.append((name[3:] if is_within else name, reason))

    def database(self, location: str) -> None:
        from bolster.interchange.suggest.databases import read_database

        read = probe({"database": location, "table": "any"}).declaration.read  # refuses a password
        self._request.check(read)
        sources, skipped = read_database(location, self._release, self._bench)
        self.found.sources += sources
        self.found.skipped += skipped

    def url(self, url: str) -> None:
        options = {
            "url": url,
            **({"encoding": self._request.encoding} if self._request.encoding else {}),
        }
        read = probe(options).declaration.read  # which refuses a secret
        self._request.check(read)
        for wrapper in self._release.wrappers.values():
            if wrapper.declaration.read.url == url:
                return self._skip(url, f"The wrapper {wrapper.name} reads it.")
        if format_by_name(re.sub("[?#].*", "", url)) in RDF_FORMATS:
            return self.found.graphs.append((name_of([Part(url, [], {})]), {"url": url}))
        return self._add(read_url(options, self._bench))

    def _add(self, sources: list[Source]) -> None:
        for source in sources:
            outline(source)
            self.found.sources.append(source)

    def files(self, path: str) -> None:
        is_folder = (self._folder / os.path.expanduser(expand(path))).is_dir()
        files = list(self._list(f"{path}/**/*" if is_folder else path))
        if not files:
            raise NotFound(f"There is no file at {self._request.data}", "Check the path.")
        parts: list[Part] = []
        for done, file in enumerate(files):
            self._bench.progress("Reading the headers", done, len(files))
            parts += self._tables(file, is_alone=len(files) == 1 and not is_folder)
        if not (self._has_data or any(each.columns for each in parts)):
            name, reason = (
                self.found.skipped[0] if self.found.skipped else (path, "It has no data.")
            )
            raise InvalidInput(f"There is nothing to draft from {name}", reason)
        own = sort_out([each for each in parts if each.columns], self._release, self._bench)
        read: dict[str, list[str]] = defaultdict(list)
        for part, wrapper in own.read.items():
            read[wrapper.name].append(part.path)
        for name, paths in read.items():
            more = f" and {len(paths) - 1:,} more" * (len(paths) > 1)
            self._skip(paths[0] + more, f"The wrapper {name} reads it.")
        self._add(own.versions)
        for each in group(own.new):
            # A later file with no rows, or one that is being repaired, belongs with its like.
            alike = {p.path for p in parts if not p.columns and p.subject == each[0].subject}
            strangers = self._beside(each) - alike
            is_all = is_glob(path) and not is_folder and len(each) == len(files) > 1
            source = source_of(each, strangers, path if is_all else None)
            source.continues = self._continued(source)
            self._add([source])

    def _list(self, path: str) -> Iterator[FileVersion]:
        wrapper = probe({"path": path, "format": "csv"})
        self._request.check(wrapper.declaration.read)
        own = tuple(f"{self._bench.root / each}{os.sep}" for each in ("ontology", "queries"))
        for file in find_files(wrapper, self._bench.root):
            if ".zip/" in path.lower() and not path.endswith("/**/*"):
                yield from unpacked(wrapper, [file])
            elif file.base_name.lower().endswith(".zip"):
                yield from self._members(file)
            elif not file.path.startswith(own):
                yield file

    def _members(self, archive: FileVersion) -> Iterator[FileVersion]:
        try:
            names = members(archive.path)
        except (SourceError, OSError) as error:
            problem = unreadable(archive.name, error)
            raise SourceError(problem.cause, problem.remedy) from error
        for name in names:
            yield replace(
                archive,
                name=f"{archive.name}/{name}",
                base_name=os.path.basename(name),
                member=name,
            )

    def _tables(self, file: FileVersion, is_alone: bool) -> list[Part]:
        format = format_by_name(file.base_name)
        if _DATABASE_FILE.search(file.base_name):
            self.database(file.name)
            self._has_data = True
            return []
        if format in RDF_FORMATS:
            self._graph(file)
            self._has_data = True
            return []
        if format in (None, ARCHIVE) or (_NOTES.match(file.base_name) and not is_alone):
            if (
                format is None
                and not _NOTES.match(file.base_name)
                and not file.name.endswith((".yaml", ".toml"))
            ):
                self._skip(file.name, f"Its suffix is none of {', '.join(FORMATS)}.")
            return []
        encoding = self._request.encoding if format in _TEXT_FORMATS else None
        try:
            parts = list(tables_in(file, {"encoding": encoding} if encoding else {}, self._bench))
        except READ_ERRORS as error:
            problem = unreadable(file.name, error)
            remedy = problem.remedy.replace(
                "Set read.encoding", "Give its encoding with --encoding"
            )
            if is_alone:
                raise SourceError(problem.cause, remedy) from error
            self._skip(file.name, f"{problem.cause.removeprefix(file.name).lstrip(': ')}. {remedy}")
            return [Part(file.name, [file], {})]
        for part in (each for each in parts if not each.columns):
            self._skip(f"{file.name} {part.title}".strip(), "It has no rows with named columns.")
        return parts

    def _graph(self, file: FileVersion) -> None:
        for wrapper in (
            w for w in self._release.wrappers.values() if w.is_rdf and w.declaration.read.path
        ):
            if file.path in (each.path for each in find_files(wrapper, self._bench.root)):
                return self._skip(file.name, f"The wrapper {wrapper.name} reads it.")
        return self.found.graphs.append((name_of([Part(file.name, [], {})]), {"path": file.name}))

    def _beside(self, parts: list[Part]) -> set[str]:
        """The paths of all that is in their folders, whether or not the user named it."""
        found: set[str] = set()
        for folder, file in {each.folder: each.files[0] for each in parts}.items():
            if file.member:
                archive = file.name.removesuffix(file.member)
                found.update(archive + each for each in members(file.path))
            else:
                names = os.listdir(self._folder / os.path.expanduser(expand(folder)))
                found.update(os.path.join(folder, each) for each in names)
        return found

    def _continued(self, source: Source) -> str | None:
        """The registered source of its name, if that has most of its columns."""
        known = {
            folded(c) for each in self._release.sources.get(source.name, ()) for c in each.columns
        }
        own = {folded(each.label) for each in source.versions[0].columns}
        return source.name if len(own & known) * 2 >= len(own) else None
