"""The shape of nested values, found over all of them, and the columns that reach every one."""

from collections import defaultdict
from functools import reduce
from itertools import count

from bolster.catalog.spelling import column_name
from bolster.engines.duck import Session
from bolster.interchange.suggest.model import Array, Column, Shape, Version
from bolster.model.fields import dotted
from bolster.model.names import noun, snake, unused
from bolster.sources.nested import OWN_TEXT
from bolster.sql import text as sql
from bolster.vocabulary import STRING

_ORDERED = ("coordinates", "bbox")
_DEEPEST = 12
_MANY_KEYS, _SPARSE = 50, 0.3
_ALIKE = 3  # objects with the same fields, whose keys are then data
PLAIN, _MIXED = Shape(is_plain=True), Shape(is_mixed=True)
_numbers = count()


def shape_of(
    session: Session, values: str, is_map: bool = False, is_xml: bool = False, depth: int = 0
) -> Shape:
    """`values` is a query whose column `v` is JSON."""
    table = f"shape{next(_numbers)}"
    session.rows(
        f"""CREATE TEMP TABLE {table} AS SELECT v, json_type(v) AS type FROM ({values})
        WHERE CAST(v AS VARCHAR) NOT IN ('null', '""')"""
    )
    types = {each for (each,) in session.rows(f"SELECT DISTINCT type FROM {table}")}
    if types.isdisjoint(("ARRAY", "OBJECT")):
        return Shape(is_plain=bool(types))
    if depth > _DEEPEST or ("ARRAY" not in types and len(types) > 1 and not is_xml):
        return _MIXED

    def below(query: str) -> Shape:
        return shape_of(session, query, False, is_xml, depth + 1)

    if "ARRAY" in types:
        listed = "if(type = 'ARRAY', json_extract(v, '$[*]'), [v])"
        return Shape(items=below(f"SELECT unnest({listed}) AS v FROM {table}"))
    session.rows(
        f"""CREATE TEMP TABLE {table}_ AS SELECT unnest(json_keys(v)) AS k,
            unnest(json_extract(v, '$.*')) AS v FROM {table} WHERE type = 'OBJECT'"""
    )
    keys = session.rows(
        f"""SELECT k, count(*),
            min(if(json_type(v) = 'OBJECT', list_sort(json_keys(v)), NULL))
        FROM {table}_ GROUP BY k ORDER BY min(rowid)"""
    )
    (objects,) = session.row(f"SELECT count(*) FROM {table}")
    if is_map or (not is_xml and _are_data(keys, objects)):
        return _map_of(below(f"SELECT v FROM {table}_"))
    fields = {key: below(f"SELECT v FROM {table}_ WHERE k = {sql.string(key)}") for key, *_ in keys}
    if len(types) > 1:  # some elements have just text
        fields.setdefault(OWN_TEXT, PLAIN)
    return Shape(fields=fields, is_xml=is_xml, is_mixed=not fields)


def _map_of(values: Shape) -> Shape:
    return Shape(items=Shape(fields={"key": PLAIN, "value": values}), is_map=True)


def merged(one: Shape, other: Shape) -> Shape:
    """The shape of the values of both."""
    if Shape() in (one, other) or one == other:
        return other if one == Shape() else one
    if one.is_map or other.is_map:
        if not all(each.is_map or each.fields for each in (one, other)):
            return _MIXED
        held = ([s.items.fields["value"]] if s.items else s.fields.values() for s in (one, other))
        return _map_of(reduce(merged, (shape for each in held for shape in each)))
    if one.items or other.items:
        return Shape(items=merged(one.items or one, other.items or other))
    is_xml = one.is_xml or other.is_xml
    a, b = (each.fields or ({OWN_TEXT: each} if is_xml else {}) for each in (one, other))
    if not (a and b):
        return _MIXED
    fields = {key: merged(a.get(key, Shape()), b.get(key, Shape())) for key in a | b}
    return Shape(fields=fields, is_xml=is_xml)


def _are_data(keys: list[tuple[str, int, list[str] | None]], objects: int) -> bool:
    """Whether the keys of some objects are values, such as ids or days, and not names."""
    filled = sum(each[1] for each in keys) / max(len(keys) * objects, 1)
    inner: dict[object, int] = defaultdict(int)
    for *_, fields in keys:
        inner[fields and tuple(fields)] += 1
    return (
        (bool(keys) and all(key[:1].isdigit() for key, *_ in keys))
        or (len(keys) > _MANY_KEYS and filled < _SPARSE)
        or (len(keys) >= _ALIKE and all(inner) and max(inner.values()) > len(keys) / 2)
    )


def add_columns(
    version: Version, name: str, shape: Shape, parts: list[Shape], taken: list[str]
) -> None:
    """For one of a file's own columns. `parts` has its shape in each file that has it.

    `taken` has the names that an entry of `unnest` must not hide.
    """

    def add(path: tuple[str, ...], shape: Shape, seen: list[Shape], array: str | None) -> None:
        label, expression = dotted(path) if len(path) > 1 else path[0], column_name(path)
        # In a list of lists or of coordinates, the order is part of the value.
        is_whole = shape.items and (shape.items.items or path[-1].lower() in _ORDERED)
        if (shape.items or not shape.fields) and len(seen) < len(version.files):
            version.optional.append(label)
        if shape.is_mixed or is_whole:
            text = f"json_extract_string({expression}, '$')"
            version.columns.append(Column(label, text, False, STRING, array))
            version.doubts.append(f"{label} does not fit in columns, so it is kept as JSON text.")
        elif shape.items:
            entry = snake(word for each in path for word in noun(each))
            entry = entry if entry.isidentifier() and entry not in taken else f"each_{entry}"
            taken.append(entry := unused(entry, taken, "_"))
            version.arrays[entry] = Array(path[-1], expression, array)
            add((entry,), shape.items, [each.items or each for each in seen], entry)
        elif not shape.fields:
            version.columns.append(Column(label, expression, array=array))
        for key, inner in shape.fields.items():
            if key == OWN_TEXT:
                add(path, inner, seen, array)
            elif key.strip():
                add((*path, key), inner, [s.fields[key] for s in seen if key in s.fields], array)
            else:
                version.problems.append(f"A field of {label} is left out. Give it a name.")

    add((name,), shape, parts, None)
