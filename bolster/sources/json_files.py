"""JSON and JSON Lines. Every value is read as its text, so that nothing is rewritten."""

from pathlib import Path

from bolster.errors import EngineError, SourceError
from bolster.model.facts import ROW_COLUMN
from bolster.model.wrapper import FILE_COLUMN
from bolster.sources.problems import Problem, counted
from bolster.sources.raw import Header, Raw, RawColumn, Reading, engine_path, locate, loose
from bolster.sql import text as sql

# The engine reads a fraction as a double, and loses its digits. So numbers are put in quotes first.
_UP_TO_NUMBER = r'((?:[^"\d-]|-I|"(?:[^"\\]|\\.)*")*)(-?\d[\d.eE+-]*)'
# The 0 at the end makes the last match start outside a string, like the others.
_IN_QUOTES = rf"""regexp_replace(json || '0', '{_UP_TO_NUMBER}', '\1"\2"', 'g')[:-4]"""
_EXACT = rf"if(regexp_matches(json, '\d[.eE]'), {_IN_QUOTES}, CAST(json AS VARCHAR))"
_PEEK = 2**16
_BEYOND_DOUBLE = r"regexp_matches(json, '[\d.]{17}')"


def header(reading: Reading) -> Header:
    return _survey(reading)[0]


def read(reading: Reading) -> Raw:
    found, problems = _survey(reading)
    spellings = _spellings(reading, found.names)
    keys = list(dict.fromkeys(key for each in spellings.values() for key in each))
    items = [ROW_COLUMN]
    for n, each in enumerate(spellings.values()):
        positions = [keys.index(key) + 1 for key in each]
        items.append(f"{sql.coalesce(*(f'types[{i}]' for i in positions))} AS k{n}")
        items.append(f"{sql.coalesce(*(_text(keys[i - 1], i) for i in positions))} AS c{n}")
    pointers = sql.strings(map(_pointer, keys or [""]))
    reading.session.rows(
        f"""CREATE OR REPLACE TEMP TABLE raw AS SELECT {", ".join(items)} FROM (
            SELECT rowid AS {ROW_COLUMN}, json, json_type(json, {pointers}) AS types,
                json_extract_string({_EXACT}, {pointers}) AS texts
            FROM records WHERE keys IS NOT NULL)"""
    )
    columns = {name: RawColumn(f"c{n}", json_type=f"k{n}") for n, name in enumerate(spellings)}
    source = f"(SELECT *, {sql.string(reading.file.base_name)} AS {FILE_COLUMN} FROM raw)"
    return Raw(found, source, columns, problems)


def _survey(reading: Reading) -> tuple[Header, list[Problem]]:
    _load(reading)
    count, bad, first, keys = reading.session.row(
        """SELECT count(*), count_if(keys IS NULL), min(rowid) FILTER (keys IS NULL) + 1,
            list_sort(list_distinct(flatten(list(DISTINCT keys))))
        FROM records"""
    )
    found = Header(tuple(keys or ()), empty=not count)
    if not bad:
        return found, []
    cause = f"{reading.file.name}: record {first} is not a valid JSON object with distinct keys"
    remedy = "Repair it, or set on_bad_row: skip."
    return found, [Problem("bad_row", cause + counted(bad, "record"), remedy)]


def _load(reading: Reading) -> None:
    """Makes the table `records`. A record that cannot be a row has no `keys`."""
    with reading.text() as stream:
        start = stream.read(_PEEK).lstrip()[:1]
    if not start and reading.wrapper.format == "json":
        raise SourceError("it is empty", "Write [] for no records, or add it to read.exclude.")
    if start == "[":
        options = "format = 'array'"
    elif reading.wrapper.format == "jsonl":
        options = "format = 'newline_delimited', ignore_errors = true"
    else:
        options = "format = 'unstructured'"
    with reading.text(newline=None) as stream:
        copy = reading.copy(stream)
    # The engine passes an array that is cut off after a comma.
    if start == "[" and not _ends_array(copy):
        raise SourceError("it is not valid JSON (its array is not closed)", "Repair the file.")
    path = engine_path(str(copy))
    try:
        reading.session.rows(
            f"""CREATE OR REPLACE TEMP TABLE records AS
            SELECT json, if(json_type(json) = 'OBJECT' AND len(k) = list_unique(k), k, NULL) AS keys
            FROM (SELECT json, json_keys(json) AS k FROM read_json_objects({path}, {options},
                compression = 'uncompressed', hive_partitioning = false))"""
        )
    except EngineError as error:
        detail = error.cause.rpartition('", ')[2]
        raise SourceError(f"it is not valid JSON ({detail})", "Repair the file.") from error


def _ends_array(path: Path) -> bool:
    with path.open("rb") as stream:
        stream.seek(max(path.stat().st_size - _PEEK, 0))
        return stream.read().rstrip().endswith(b"]")


def _spellings(reading: Reading, names: tuple[str, ...]) -> dict[str, list[str]]:
    """The keys that hold each column. Records may differ in a key's letter case."""
    wanted, found = reading.wrapper.columns, {}
    folded = [(key, loose(key)) for key in names]
    for name in wanted:
        keys = [key for key, form in folded if form == loose(name)]
        if len(keys) > 1 and (len(set(keys) & set(wanted)) > 1 or _together(reading, keys)):
            keys = [keys[locate([name], tuple(keys))[name]]]
        if keys:
            found[name] = keys
    return found


def _together(reading: Reading, keys: list[str]) -> bool:
    both = f"len(list_intersect(keys, {sql.strings(keys)})) > 1"
    return bool(reading.session.row(f"SELECT bool_or({both}) FROM records")[0])


def _text(key: str, position: int) -> str:
    """A list or object keeps its numbers as numbers, unless that may cost digits."""
    nested = f"types[{position}] IN ('ARRAY', 'OBJECT') AND NOT {_BEYOND_DOUBLE}"
    return f"if({nested}, json ->> {sql.string(_pointer(key))}, texts[{position}])"


def _pointer(key: str) -> str:
    return "/" + key.replace("~", "~0").replace("/", "~1")
