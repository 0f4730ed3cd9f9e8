"""Throwaway wrappers, through which data is read exactly as its draft will read it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from bolster.catalog.ontology import read_ontology
from bolster.catalog.spelling import flow
from bolster.catalog.wrapper import read_wrapper
from bolster.engines.duck import Engine, Session
from bolster.errors import InvalidInput
from bolster.model.ontology import Ontology
from bolster.model.wrapper import Wrapper
from bolster.settings import Settings
from bolster.sources.files import FileVersion
from bolster.sources.inspect import Inspector
from bolster.sources.prepare import Sources
from bolster.sources.prepared import Progress
from bolster.sources.raw import Reading
from bolster.sources.remote import Downloads
from bolster.vocabulary import BOL, OWL, RDFS, STRING

_TERMS = f"""<{BOL}probe:Row> a <{OWL}Class> .
<{BOL}probe:value> a <{OWL}DatatypeProperty> .
<{BOL}probe:text> a <{OWL}DatatypeProperty> ; <{RDFS}range> <{STRING}> ."""


@lru_cache(maxsize=1)
def _ontology() -> Ontology:
    return read_ontology({"ontology/probe.ttl": _TERMS})


def probe(
    read: Mapping[str, Any],
    expressions: Sequence[str] = (),
    *,
    name: str = "probe",
    as_text: bool = True,
    optional: Sequence[str] = (),
    unnest: Mapping[str, str] | None = None,
) -> Wrapper:
    """Its attributes are the expressions, in order."""
    feature = f"<{BOL}probe:{'text' if as_text else 'value'}>"
    attributes = {f"probed{i}": each for i, each in enumerate(expressions)}
    view = f"[] a <{BOL}probe:Row>" + "".join(f" ; {feature} ?{each}" for each in attributes)
    keys: dict[str, Any] = {
        "read": dict(read),
        "attributes": attributes,
        "unnest": dict(unnest or {}),
        "view": view,
    }
    keys["columns"] = {each: {"optional": True} for each in optional}
    text = flow({key: value for key, value in keys.items() if value})
    try:
        return read_wrapper(f"wrappers/{name}.yaml", text, _ontology())
    except InvalidInput as error:
        error.file = error.line = None  # the user has no such file
        raise


class Bench:
    """An engine and a cache of their own, so that a project keeps no trace of what was tried."""

    def __init__(self, root: Path, scratch: Path, settings: Settings, progress: Progress) -> None:
        self.root, self.settings, self.progress = root, settings, progress
        self.scratch = scratch / "tmp"
        self.scratch.mkdir()
        self.engine = Engine(scratch, settings.engine)
        self.sources = Sources(root, scratch, self.engine, progress, settings.sandbox.hosts)
        self._fetched: list[tuple[FileVersion, ...]] = []  # their files last while they are held
        self._inspector = Inspector(scratch, self.engine)

    def fetch(self, read: Mapping[str, Any]) -> tuple[FileVersion, ...]:
        wrapper, folder = probe(read), self.scratch / f"download{len(self._fetched)}"
        downloads = Downloads(folder, self.progress, self.settings.sandbox.hosts)
        self._fetched.append(downloads.fetch(wrapper.declaration.read, wrapper.format))
        return self._fetched[-1]

    def session(self, files: Iterable[FileVersion]) -> AbstractContextManager[Session]:
        return self.engine.session(self._inspector.folders(files))

    @contextmanager
    def reading(self, wrapper: Wrapper, file: FileVersion) -> Iterator[Reading]:
        with self.session([file]) as session, TemporaryDirectory(dir=self.scratch) as own:
            yield Reading(wrapper, file, session, Path(own))
