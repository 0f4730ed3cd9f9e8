"""XML. Each record is streamed into a line of JSON, and read from there."""

import json
import re
from collections.abc import Collection
from typing import IO, Any, NoReturn
from xml.parsers import expat

from bolster.errors import SourceError
from bolster.sources import json_files
from bolster.sources.archives import open_bytes
from bolster.sources.nested import OWN_TEXT
from bolster.sources.raw import Raw, Reading

_CHUNK = 2**20
_SCHEMA_INSTANCE = "http://www.w3.org/2001/XMLSchema-instance "
_MOST_DEPTH = 200


def read(reading: Reading) -> Raw:
    load_records(reading)
    return json_files.rows(reading, untyped=True)


def load_records(reading: Reading) -> None:
    keys, lines = reading.wrapper.declaration.read, reading.scratch / "records"
    clashes = _Clashes()

    def convert() -> None:
        # The document's own declaration names its encoding, unless the wrapper does.
        opened = reading.text() if "encoding" in keys.model_fields_set else open_bytes(reading.file)
        with opened as stream, lines.open("w", encoding="utf-8") as out:
            _Records(keys.records or "/*/*", out, clashes).parse(stream)

    convert()
    if clashes.found:  # the records before the first clash must use the names that later ones do
        convert()
    json_files.load(reading, lines, "format = 'newline_delimited'")


def _pattern(path: str) -> re.Pattern[str]:
    """Of the elements' local names from the root down, each after a slash."""
    pieces = re.findall(r"(/+)([^/]+)", path if path.startswith("/") else "//" + path)
    return re.compile(
        "".join(
            ("(?:/[^/]+)*/" if len(slashes) > 1 else "/")
            + ("[^/]+" if name == "*" else re.escape(name.rpartition(":")[2]))
            for slashes, name in pieces
        )
    )


def _refuse_entity(*_: Any) -> NoReturn:
    remedy = "Write its text in its place: other files and addresses are never read."
    raise SourceError("it uses an entity that it does not define itself", remedy)


class _Clashes:
    """Fields go by their local names, except where two at one path would share one."""

    def __init__(self) -> None:
        self.found = False
        self._namespaces: dict[tuple[str, str], set[str]] = {}
        self._with_children: set[tuple[str, str]] = set()

    def field(self, path: str, name: str) -> str:
        """`prefix:local` if that local name is in two namespaces."""
        namespace, local, prefix = _split(name)
        seen = self._namespaces.setdefault((path, local), set())
        seen.add(namespace)
        self.found |= len(seen) > 1
        return f"{prefix}:{local}" if prefix and len(seen) > 1 else local

    def attribute(self, path: str, name: str, children: Collection[str]) -> str:
        """`@name` if a child element has that name."""
        key = self.field(f"{path}@", name)
        if key in children:
            self.found = True
            self._with_children.add((path, key))
        return "@" + key if (path, key) in self._with_children else key


def _split(name: str) -> tuple[str, str, str]:
    """The namespace, local name and prefix, from the parser's spelling of them."""
    namespace, local, prefix, *_ = [*name.split(" "), ""] if " " in name else ("", name, "")
    return namespace, local, prefix


class _Element:
    __slots__ = ("attributes", "children", "has_text", "texts")

    def __init__(self, attributes: dict[str, str]) -> None:
        self.attributes = attributes
        self.children: dict[str, list[Any]] = {}
        self.texts: list[str] = []  # with those of its descendants
        self.has_text = False  # of its own


class _Records:
    """Holds only the record that is being read."""

    def __init__(self, path: str, out: IO[str], clashes: _Clashes) -> None:
        self._clashes = clashes
        self._written, self._pattern, self._out = path, _pattern(path), out
        self._paths = [""]
        self._open: list[_Element] = []
        self._found = False
        self._others: dict[str, None] = {}

    def parse(self, stream: IO[Any]) -> None:
        parser = expat.ParserCreate(namespace_separator=" ")
        parser.buffer_text = parser.namespace_prefixes = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._text
        parser.ExternalEntityRefHandler = parser.SkippedEntityHandler = _refuse_entity
        try:
            chunk = stream.read(_CHUNK)
            while chunk:
                parser.Parse(chunk.lstrip() if parser.CurrentByteIndex < 0 else chunk, False)
                chunk = stream.read(_CHUNK)
            parser.Parse(chunk, True)
        except UnicodeError:
            raise
        except (expat.ExpatError, LookupError, ValueError) as error:
            remedy = "Repair the file, or set read.encoding."
            raise SourceError(f"it is not valid XML ({error})", remedy) from error
        # An empty container has no records. Other elements there mean that the path is wrong.
        parent = self._written.rpartition("/")[0].rstrip("/")
        others = list(self._others)
        containers = [each for each in others if parent and _pattern(parent).fullmatch(each)]
        filled = any(each.startswith(f"{c}/") for c in containers for each in others)
        if not self._found and len(others) > 1 and (filled or not containers):
            remedy = f"Correct read.records. It has: {', '.join(others[:30])}."
            raise SourceError(f"it has no element {self._written}", remedy)

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        path = f"{self._paths[-1]}/{_split(name)[1]}"
        self._paths.append(path)
        if len(self._paths) > _MOST_DEPTH:
            raise SourceError(f"it is nested over {_MOST_DEPTH} deep", "Flatten it.")
        if self._pattern.fullmatch(path) or self._open:
            self._open.append(_Element(attributes))
        elif len(self._others) < 1000:
            self._others[path] = None

    def _text(self, text: str) -> None:
        if self._open:
            self._open[-1].texts.append(text)
            self._open[-1].has_text |= not text.isspace()

    def _end(self, name: str) -> None:
        path = self._paths.pop()
        if not self._open:
            return
        element = self._open.pop()
        value = _value(element, path, self._clashes)
        if self._open:
            field = self._clashes.field(self._paths[-1], name)
            self._open[-1].children.setdefault(field, []).append(value)
            self._open[-1].texts += element.texts
        if self._pattern.fullmatch(path):
            self._found = True
            record = value if isinstance(value, dict) else {OWN_TEXT: value}
            self._out.write(json.dumps(record, ensure_ascii=False) + "\n")


def _value(element: _Element, path: str, clashes: _Clashes) -> Any:
    attributes, children = element.attributes, element.children
    is_text = element.has_text or not children
    text = "".join(element.texts) if is_text else ""
    if "\n" in text:  # on lines of its own, text is indented with the markup
        text = re.sub(r"^[ \t]*\n\s*|\s*\n[ \t]*$", "", text)
    if not attributes and not children:
        return text
    fields = {name: each[0] if len(each) == 1 else each for name, each in children.items()}
    for name, value in attributes.items():
        if not name.startswith(_SCHEMA_INSTANCE) or _split(name)[1] == "type":
            fields[clashes.attribute(path, name, children)] = value
    return fields | {OWN_TEXT: text} if is_text else fields
