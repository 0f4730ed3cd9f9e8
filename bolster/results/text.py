"""The text formats: a head, the rows as the engine rendered them, and a tail."""

import json
import re
import shutil
from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from typing import IO, Any

from bolster.errors import Unrepresentable

ROW_ENDINGS = {"json": ",\n", "xml": "\n", "csv": "\r\n", "tsv": "\n", "nt": "\n"}
_NOT_IN_XML = bytes(set(range(32)) - set(b"\t\n\r"))
_XML_START = '<?xml version="1.0"?>\n<sparql xmlns="http://www.w3.org/2005/sparql-results#">\n'


def write_rows(batches: Iterable[Any], format: str, names: list[str], out: IO[bytes]) -> int:
    """Each batch, of Arrow or of tuples, has one text column whose values end in ROW_ENDINGS.

    Gives their number.
    """
    head, tail = _frame(format, names)
    out.write(head.encode())
    rows = 0
    for batch in batches:
        if isinstance(batch, list):
            out.write("".join(chain.from_iterable(batch)).encode())
        else:
            write_texts([batch.column(0)], out)
        rows += len(batch)
    if format == "json" and rows:
        out.seek(-len(ROW_ENDINGS["json"]), 1)  # the last row has no comma
    out.write(tail.encode())
    return rows


def write_texts(arrays: Iterable[Any], out: IO[bytes]) -> None:
    """The strings of an Arrow array lie end to end in one buffer, which is written as it is."""
    for array in filter(len, arrays):
        _, offsets, data = array.buffers()
        bounds = memoryview(offsets).cast("B").cast("i")
        out.write(data[bounds[array.offset] : bounds[array.offset + len(array)]])


def _frame(format: str, names: list[str]) -> tuple[str, str]:
    match format:
        case "json":
            return f'{{"head":{{"vars":{json.dumps(names)}}},"results":{{"bindings":[\n', "\n]}}\n"
        case "xml":
            variables = "".join(f'<variable name="{name}"/>' for name in names)
            return f"{_XML_START}<head>{variables}</head>\n<results>\n", "</results>\n</sparql>\n"
        case "csv":
            return ",".join(names) + "\r\n", ""
        case "tsv":
            return "\t".join(f"?{name}" for name in names) + "\n", ""
        case _:
            return "", ""


def write_boolean(value: bool, format: str, out: IO[bytes]) -> None:
    word = json.dumps(value)
    documents = {
        "json": f'{{"head":{{}},"boolean":{word}}}\n',
        "xml": f"{_XML_START}<head/>\n<boolean>{word}</boolean>\n</sparql>\n",
    }
    out.write(documents.get(format, word + ROW_ENDINGS[format]).encode())


def convert_graph(
    triples: IO[bytes],
    format: str,
    prefixes: Mapping[str, str],
    out: IO[bytes],
    spool: Callable[[], IO[bytes]],
) -> None:
    """From N-Triples to another syntax, in constant memory."""
    if format != "rdf":
        _serialize(triples, format, prefixes, out)
        return
    with spool() as draft:
        _serialize(triples, format, prefixes, draft)
        draft.seek(0)
        copy(draft, format, out)


def _serialize(
    triples: IO[bytes], format: str, prefixes: Mapping[str, str], out: IO[bytes]
) -> None:
    import pyoxigraph

    parsed = pyoxigraph.parse(triples, pyoxigraph.RdfFormat.N_TRIPLES, lenient=True)
    syntax = pyoxigraph.RdfFormat.from_extension(format)
    try:
        pyoxigraph.serialize(
            parsed, out, syntax, prefixes=dict(prefixes) if format == "ttl" else None
        )
    except (OSError, ValueError) as error:
        if getattr(error, "errno", None):  # the disk failed, and not the syntax
            raise
        cause = f"The graph cannot be written as {syntax}: {error}"
        raise Unrepresentable(cause, "Ask for N-Triples.") from error


def copy(source: IO[bytes], format: str, out: IO[bytes]) -> None:
    """A document that pyoxigraph wrote."""
    if format not in ("xml", "rdf"):
        shutil.copyfileobj(source, out)
        return
    while lines := source.read(2**20) + source.readline():
        out.write(_mended_xml(lines))


def _mended_xml(lines: bytes) -> bytes:
    """pyoxigraph writes as they are the characters and names that XML forbids or would alter."""
    has_control = len(lines.translate(None, _NOT_IN_XML)) < len(lines)
    if has_control or re.search(rb"\xef\xbf[\xbe\xbf]", lines):
        cause = "A value holds a control character, which XML cannot"
        raise Unrepresentable(cause, "Ask for another format.")
    if re.search(rb"<oxprefix:[ />]", lines):
        cause = "The IRI of a property or class does not end in a name, as RDF/XML needs"
        raise Unrepresentable(cause, "Ask for another format.")
    # A blank node's label may start with a digit, and an XML name may not.
    return lines.replace(b"\r", b"&#13;").replace(b' rdf:nodeID="', b' rdf:nodeID="b')
