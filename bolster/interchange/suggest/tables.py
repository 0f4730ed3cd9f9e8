"""The tables in one file, and their columns."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from bolster.catalog.spelling import column_name
from bolster.errors import EngineError, SourceError
from bolster.interchange.suggest import headers, records
from bolster.interchange.suggest.model import Part, Shape
from bolster.interchange.suggest.probes import Bench, probe
from bolster.interchange.suggest.shapes import PLAIN, shape_of
from bolster.model.wrapper import FILE_COLUMN
from bolster.sources import excel_files, readers
from bolster.sources.archives import file_format
from bolster.sources.csv_layout import MAX_LINE, layout_of
from bolster.sources.files import FileVersion
from bolster.sources.parse import NESTED, natural_datatype
from bolster.sources.raw import Header, Raw, RawColumn, Reading

READ_ERRORS = (SourceError, EngineError, UnicodeError, OSError)
_HEAD_ROWS = 100
_PEEK = 2**16


def tables_in(file: FileVersion, options: dict[str, Any], bench: Bench) -> Iterator[Part]:
    """`options` are the keys of `read` that are known. A table with no rows has no columns."""
    with bench.reading(probe(_read(file, options)), file) as reading:
        format = file_format(reading.wrapper, file)
        if "records" in options or format not in ("xlsx", "json", "xml"):
            parts = [Part(file.name, [file], options)]
        elif format == "xlsx":
            names = excel_files.sheets(reading.unpacked())
            parts = [Part(file.name, [file], {**options, "sheet": n}, title=n) for n in names]
            parts = parts if len(parts) > 1 else [Part(file.name, [file], options)] * len(parts)
        else:
            find = records.in_xml if format == "xml" else records.in_json
            parts = [
                Part(
                    file.name,
                    [file],
                    {**options, "records": each.path} if each.path else options,
                    title=each.title,
                    doubts=[each.doubt] if each.doubt else [],
                )
                for each in find(reading, "url" in options)
            ]
    for part in parts:
        with bench.reading(probe(_read(file, part.options)), file) as reading:
            _describe(part, reading, format)
        yield part


def _read(file: FileVersion, options: dict[str, Any]) -> dict[str, Any]:
    """The file is handed to the reader, so that only its suffix matters."""
    suffix = Part(file.base_name, [], {}).suffix
    return options if "url" in options else {"path": f"file{suffix}", **options}


def _describe(part: Part, reading: Reading, format: str) -> None:
    def wanting(names: list[str]) -> Reading:
        expressions = [column_name((each,)) for each in names]
        return replace(reading, wrapper=probe(_read(reading.file, part.options), expressions))

    is_flat = format in ("csv", "tsv", "xlsx")
    guessed = headers.header_of(_head(reading, format)) if is_flat else []
    named = wanting(_usable(guessed))
    header = readers.header(named)
    if format in ("csv", "tsv"):
        part.has_points = layout_of(named.wrapper, named.file).delimiter == ","
    if header.empty:
        return
    names = _usable(list(header.names))
    part.problems += (f"{part.path}: {each}" for each in _left_out(header, names))
    if is_flat or not names:
        part.columns = dict.fromkeys(names, PLAIN)
    else:
        raw = readers.read(wanting(names))
        names = names if format == "parquet" else _as_written(names, reading)
        part.columns = {name: _shape(reading, raw, raw.columns[name], format) for name in names}


def _head(reading: Reading, format: str) -> headers.Rows:
    if format == "xlsx":
        return excel_files.head(reading)
    with reading.text() as stream:
        lines = list(islice(iter(lambda: stream.readline(MAX_LINE), ""), _HEAD_ROWS))
    return headers.split(lines, "\t,;|" if format == "tsv" else ",;\t|")


def _usable(names: list[str]) -> list[str]:
    return [
        each
        for each in names
        if each.strip() and names.count(each) == 1 and each != FILE_COLUMN and "\0" not in each
    ]


def _left_out(header: Header, usable: list[str]) -> list[str]:
    return [
        f"column {i} ({name!r}) is left out. If it has values, give it a name of its own."
        for i, name in enumerate(header.names, 1)
        if name not in usable
    ]


def _as_written(names: list[str], reading: Reading) -> list[str]:
    """In the order in which the file first has them."""
    with reading.text() as stream:
        start = stream.buffer.read(_PEEK).decode(errors="replace")

    def place(name: str) -> int:
        found = re.search(rf'"{re.escape(name)}"\s*:|[<: ]{re.escape(name)}[=>]', start)
        return found.start() if found else _PEEK

    return sorted(names, key=place)


def _shape(reading: Reading, raw: Raw, column: RawColumn, format: str) -> Shape:
    if column.json:
        text, kind = column.json
        value = f"if({kind} IN ('ARRAY', 'OBJECT'), CAST({text} AS JSON), to_json({text}))"
        kinds = f"SELECT DISTINCT {kind} FROM {raw.source} WHERE {text} <> ''"
        found = {each for (each,) in reading.session.rows(kinds)}
        if found.isdisjoint(("ARRAY", "OBJECT")):
            return Shape(is_plain=bool(found))
    elif natural_datatype(column.type) == NESTED:
        value = f"to_json({column.sql})"
    else:
        return Shape(is_plain=column.type != '"NULL"')
    is_map = column.type.startswith("MAP(") and column.type.endswith(")")
    return shape_of(
        reading.session, f"SELECT {value} AS v FROM {raw.source}", is_map, format == "xml"
    )
