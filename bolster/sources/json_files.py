"""JSON and JSON Lines. Every value is read as its text, so that nothing is rewritten."""

from bolster.errors import EngineError, SourceError
from bolster.model.facts import ROW_COLUMN
from bolster.model.wrapper import FILE_COLUMN
from bolster.sources.problems import Problem, counted
from bolster.sources.raw import Header, Raw, RawColumn, Reading, locate
from bolster.sql import text as sql

# The engine reads a fraction as a double, and loses its digits. So numbers are put in quotes first.
_UP_TO_NUMBER = r'((?:[^"\d-]|-I|"(?:[^"\\]|\\.)*")*)(-?\d[\d.eE+-]*)'
_GOOD = "(json_type(json) = 'OBJECT' AND len(json_keys(json)) = list_unique(json_keys(json)))"


def header(reading: Reading) -> Header:
    with reading.text() as stream:
        path = reading.copy(stream)
    by_line = "format = 'newline_delimited', ignore_errors = true"
    options = by_line if reading.wrapper.format == "jsonl" else "format = 'auto'"
    try:
        reading.session.rows(
            f"""CREATE TEMP TABLE records AS SELECT json, COALESCE({_GOOD}, false) AS good
            FROM read_json_objects({path}, {options},
                compression = 'uncompressed', hive_partitioning = false)"""
        )
    except EngineError as error:
        detail = error.cause.rpartition('", ')[2]
        raise SourceError(f"it is not valid JSON ({detail})", "Repair the file.") from error
    keys = "SELECT DISTINCT unnest(json_keys(json)) FROM records WHERE good ORDER BY 1"
    (count,) = reading.session.row("SELECT count(*) FROM records")
    return Header(tuple(key for (key,) in reading.session.rows(keys)), empty=not count)


def read(reading: Reading) -> Raw:
    found = header(reading)
    positions = locate(reading.wrapper.columns, found.names)
    keys = [found.names[i].replace("~", "~0").replace("/", "~1") for i in positions.values()]
    pointers = sql.strings(f"/{key}" for key in keys or [""])
    # The 0 at the end makes the last match start outside a string, like the others.
    in_quotes = f"""regexp_replace(json || '0', '{_UP_TO_NUMBER}', '\\1"\\2"', 'g')[:-4]"""
    exact = rf"if(regexp_matches(json, '\d[.eE]'), {in_quotes}, CAST(json AS VARCHAR))"
    items = "".join(
        f", types[{n}] AS k{n}, if(types[{n}] IN ('ARRAY', 'OBJECT'), "
        f"json ->> {sql.string('/' + key)}, texts[{n}]) AS c{n}"
        for n, key in enumerate(keys, 1)
    )
    reading.session.rows(
        f"""CREATE TEMP TABLE raw AS SELECT {ROW_COLUMN}{items} FROM (
            SELECT rowid AS {ROW_COLUMN}, json, json_type(json, {pointers}) AS types,
                json_extract_string({exact}, {pointers}) AS texts
            FROM records WHERE good)"""
    )
    columns = {name: RawColumn(f"c{n}", json_type=f"k{n}") for n, name in enumerate(positions, 1)}
    source = f"(SELECT *, {sql.string(reading.file.base_name)} AS {FILE_COLUMN} FROM raw)"
    return Raw(found, source, columns, _rejected(reading))


def _rejected(reading: Reading) -> list[Problem]:
    count, first = reading.session.row(
        "SELECT count(*), min(rowid) + 1 FROM records WHERE NOT good"
    )
    if not count:
        return []
    cause = f"{reading.file.name}: record {first} is not a JSON object with distinct keys"
    return [
        Problem("bad_row", cause + counted(count, "record"), "Repair it, or set on_bad_row: skip.")
    ]
