"""The shape of nested values, found over all of them, and the columns that reach every one."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import count

from bolster.engines.duck import Session
from bolster.interchange.suggest.model import Array, Column, Part
from bolster.interchange.suggest.names import noun, snake, unused
from bolster.interchange.suggest.spelling import column_name
from bolster.model.fields import dotted
from bolster.sources.nested import OWN_TEXT
from bolster.sql import text as sql
from bolster.vocabulary import STRING

_DEEPEST = 12
_MANY_KEYS, _SPARSE = 50, 0.3
_ALIKE = 3  # objects with the same fields, whose keys are then data
_numbers = count()


@dataclass
class Shape:
    fields: dict[str, "Shape"] = field(default_factory=dict)
    items: "Shape | None" = None  # of an array or a map
    is_map: bool = False
    is_mixed: bool = False  # no one set of columns reads all its values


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
        return Shape()
    if depth > _DEEPEST or ("ARRAY" not in types and len(types) > 1 and not is_xml):
        return Shape(is_mixed=True)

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
        f"""SELECT k, bool_or(json_type(v) IN ('ARRAY', 'OBJECT')), count(*),
            min(if(json_type(v) = 'OBJECT', list_sort(json_keys(v)), NULL))
        FROM {table}_ GROUP BY k ORDER BY min(rowid)"""
    )
    (objects,) = session.row(f"SELECT count(*) FROM {table}")
    if is_map or (not is_xml and _are_data(keys, objects)):
        entry = Shape({"key": Shape(), "value": below(f"SELECT v FROM {table}_")})
        return Shape(items=entry, is_map=True)
    fields = {
        key: below(f"SELECT v FROM {table}_ WHERE k = {sql.string(key)}") if is_nested else Shape()
        for key, is_nested, *_ in keys
    }
    if len(types) > 1:  # some elements have just text
        fields.setdefault(OWN_TEXT, Shape())
    return Shape(fields, is_mixed=not fields)


def _are_data(keys: list[tuple[str, bool, int, list[str] | None]], objects: int) -> bool:
    """Whether the keys of some objects are values, such as ids or days, and not names."""
    filled = sum(each[2] for each in keys) / max(len(keys) * objects, 1)
    inner: dict[object, int] = defaultdict(int)
    for *_, fields in keys:
        inner[fields and tuple(fields)] += 1
    return (
        (bool(keys) and all(key[:1].isdigit() for key, *_ in keys))
        or (len(keys) > _MANY_KEYS and filled < _SPARSE)
        or (len(keys) >= _ALIKE and all(inner) and max(inner.values()) > len(keys) / 2)
    )


def add_columns(
    part: Part, path: tuple[str, ...], shape: Shape, taken: list[str], array: str | None = None
) -> None:
    """`taken` has the names that an entry of `unnest` must not hide."""
    label, expression = dotted(path) if len(path) > 1 else path[0], column_name(path)
    if shape.items:
        name = snake(word for each in path for word in noun(each))
        name = name if name.isidentifier() and name not in taken else f"each_{name}"
        taken.append(name := unused(name, taken, "_"))
        title = path[-1] if path[-1] != "value" else name
        part.arrays[name] = Array(label, title, expression, array)
        add_columns(part, (name,), shape.items, taken, name)
    elif shape.is_mixed:
        part.columns.append(
            Column(label, f"json_extract_string({expression}, '$')", False, STRING, array)
        )
        part.doubts.append(f"{label} has no one shape, so it is kept as JSON text.")
    elif not shape.fields:
        part.columns.append(Column(label, expression, array=array))
    for key, inner in shape.fields.items():
        if key == OWN_TEXT:
            add_columns(part, path, inner, taken, array)
        elif key.strip():
            add_columns(part, (*path, key), inner, taken, array)
        else:
            part.problems.append(f"{part.path}: a field of {label} is left out. Give it a name.")
