"""From a sample to its columns' profiles, in one statement."""

import json
import math
from collections.abc import Mapping
from typing import Any, get_args

from bolster.model.fields import name_of
from bolster.model.profiles import SKETCH, ColumnProfile, Look, Profile, Scale
from bolster.sources.drift.samples import ANY_KEY, TAIL, Sample, Steps
from bolster.sources.forms import NO_VALUE
from bolster.sources.nested import pointer
from bolster.sources.raw import loose
from bolster.sql import text as sql

_MOST_COLUMNS, _MOST_ELEMENTS, _PATTERNS = 500, 8, 6
_ORDERED = 48  # the columns, and the rows, that are compared with each other
_MOST = 0.9  # of a column's values have its type
_LOOKS = get_args(Look)
_DATE = r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?)([ T].*)?"
_PATTERN = r"""regexp_replace(regexp_replace(regexp_replace(left(v, 24),
    '\p{Lu}+', 'A', 'g'), '[\p{Ll}\p{Lo}]+', 'a', 'g'), '\d+', '9', 'g')"""
_GRAIN = """floor(log10(abs(x)) + 1e-9) + 1
    - length(rtrim(replace(left(printf('%.12e', abs(x)), 14), '.', ''), '0'))"""


def sketch(sample: Sample, salt: str, stored: Mapping[str, str] | None = None) -> Profile | None:
    """None if it has no rows. `stored` has the types that a database declares."""
    spellings: dict[str, list[Steps]] = {}  # records may differ in the case of a key
    for each in sample.paths:
        spellings.setdefault(loose(name_of(_keys(each))), []).append(each)
    steps = {name_of(_keys(each[0])): each[0] for each in spellings.values()}
    if not steps:
        return None
    names = list(steps)[:_MOST_COLUMNS]
    statement = _statement([(i, s) for i, n in enumerate(names) for s in spellings[loose(n)]], salt)
    found = sample.session.rows(statement) if sample.rows != 0 else []
    rows, measures = (found[0][0] if found else 0), {each[1]: each[2:] for each in found}
    columns = {}
    for i, name in enumerate(names):
        path, listed = _keys(steps[name]), None in steps[name]
        if i not in measures:
            columns[name] = ColumnProfile(path, listed=listed, rows=rows)
            continue
        (
            filled,
            count,
            distinct,
            length,
            negative,
            looks,
            kinds,
            patterns,
            hashes,
            below,
            *scales,
        ) = measures[i]
        usual = sorted(patterns.items(), key=lambda each: (-each[1], each[0]))[:_PATTERNS]
        kind = min(kinds) if len(kinds) == 1 and sample.is_typed else ""
        columns[name] = ColumnProfile(
            path,
            _type(looks, count),
            (stored or {}).get(name, kind),
            listed,
            rows,
            filled / rows,
            count,
            distinct,
            round(length, 1),
            round(negative / count, 2),
            {pattern: round(n / count, 2) for pattern, n in usual},
            tuple(hashes),
            _scale(scales[0]),
            _scale(scales[1]),
            len(looks.keys() - {"integer"} if "decimal" in looks else looks) > 1,
            tuple(names[each] for each in sorted(below or ())),
        )
    return Profile(tuple(steps), sample.rows, columns)


def _keys(steps: Steps) -> tuple[str, ...]:
    return tuple(each for each in steps if each is not None)


def _type(looks: Mapping[str, int], count: int) -> Look:
    if looks.get("decimal") and looks["decimal"] + looks.get("integer", 0) >= _MOST * count:
        return "decimal"
    found: Look = next((each for each in _LOOKS if looks.get(each, 0) >= _MOST * count), "text")
    return found


def _scale(found: tuple[int, list[float] | None, Any]) -> Scale | None:
    count, sizes, grain = found
    if not sizes:
        return None
    least, first, median, third, most = (round(each, 2) for each in sizes)
    gap = 10 ** sizes[3] - 10 ** sizes[1]
    width = round(math.log10(gap), 1) if gap > 0 else None
    return Scale(count, least, (first, median, third), most, int(grain), width)


def _cells(paths: list[tuple[int, Steps]]) -> str:
    """The row `n`, the column `c`, the text `v` and the JSON type `t` of each value."""
    plain = [(i, each) for i, each in paths if None not in each and each[-1] != ANY_KEY]
    pointers = sql.strings(["".join(map(pointer, _keys(each))) for _, each in plain] or [""])
    selects = [
        f"""SELECT n, unnest({[i for i, _ in plain] or [-1]}) AS c,
            unnest(json_extract_string(json, {pointers})) AS v,
            unnest(json_type(json, {pointers})) AS t FROM sampled"""
    ]
    for i, steps in ((i, each) for i, each in paths if None in each):
        if not any(key == ANY_KEY or set(key) & set('"\\') for key in _keys(steps)):
            written = (
                "[*]" if s is None else "." + json.dumps(s, ensure_ascii=False) for s in steps
            )
            found = f"(json, {sql.string('$' + ''.join(written))})[:{_MOST_ELEMENTS}]"
            values = f"unnest(json_extract_string{found}), unnest(json_type{found})"
            selects.append(f"SELECT n, {i}, {values} FROM sampled")
    return " UNION ALL ".join(selects)


def _statement(paths: list[tuple[int, Steps]], salt: str) -> str:
    def hashed(text: str) -> str:
        return f"CAST('0x' || left(md5({sql.string(salt)} || {text}), 7) AS INTEGER)"

    def scale(test: str) -> str:
        sizes = f"quantile_cont(size, [0, 0.25, 0.5, 0.75, 1]) FILTER ({test})"
        return f"(count(size) FILTER ({test}), {sizes}, quantile_disc(grain, 0.25) FILTER ({test}))"

    look = sql.case(
        ("x = floor(x)", "'integer'"),
        ("x IS NOT NULL", "'decimal'"),
        ("lower(v) IN ('true', 'false')", "'boolean'"),
        (sql.matches("v", _DATE), "'date'"),
        otherwise="'text'",
    )
    number = sql.when(
        sql.matches("v", r"[+-]?((0|[1-9]\d*)(\.\d+)?|\.\d+)([eE][+-]?\d\d?)?"),
        "TRY_CAST(v AS DOUBLE)",
    )
    marker = sql.one_of("upper(v)", map(sql.string, NO_VALUE))
    return f"""
        WITH cells AS (SELECT n, c, left(trim(v), 200) AS v, t FROM ({_cells(paths)})),
        numbers AS (SELECT *, {number} AS x FROM cells WHERE v <> '' AND NOT {marker}),
        measured AS (
            SELECT *, {look} AS look, if(x <> 0, log10(abs(nullif(x, 0))), NULL) AS size,
                {sql.when("x <> 0", f"({_GRAIN})")} AS grain, {hashed(_PATTERN)} AS pattern,
                {hashed("coalesce(CAST(x AS VARCHAR), v)")} AS hash,
                n >= (SELECT max(n, {TAIL})[-1] FROM sampled) AS late
            FROM numbers),
        few AS (
            SELECT n, c, v, x, if(x IS NULL, pattern, 0) AS sort FROM measured
            WHERE c < {_ORDERED} AND n <= (SELECT min(n, {_ORDERED})[-1] FROM sampled)),
        ordered AS (
            SELECT a.c, b.c AS above FROM few AS a JOIN few AS b USING (n, sort) GROUP BY ALL
            HAVING bool_and(coalesce(a.x <= b.x, a.v <= b.v))
                AND count_if(coalesce(a.x < b.x, a.v < b.v)) >= 10)
        SELECT (SELECT count(*) FROM sampled), c, count(DISTINCT n), count(*), count(DISTINCT hash),
            avg(length(v)), count(*) FILTER (x < 0), histogram(look),
            list(DISTINCT CASE t WHEN 'VARCHAR' THEN 'text' WHEN 'BOOLEAN' THEN 'boolean'
                ELSE 'number' END),
            histogram(pattern), list_sort(list(DISTINCT hash))[:{SKETCH}],
            (SELECT min(above, {_PATTERNS}) FROM ordered WHERE ordered.c = measured.c),
            {scale("true")}, {scale("late")}
        FROM measured GROUP BY c"""
