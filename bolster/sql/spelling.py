"""The engine types of each kind's columns, and the text that those columns stand for."""

from bolster.model.datatypes import MAX_DIGITS, primitive
from bolster.model.kinds import TEXT, Kind, Lexical, Native, Resource, tag_of
from bolster.model.templates import UNRESERVED, Template
from bolster.model.terms import BLANK_TAG, IRI_TAG
from bolster.sql.text import call, case, cast, concat, not_null, string
from bolster.vocabulary import BOOLEAN, DATE, DATE_TIME, DECIMAL, DOUBLE, FLOAT, INTEGER

Columns = tuple[str, ...]

# A dateTime's offset is in minutes. This one says that it has none, and is 0 modulo itself.
NO_ZONE = 1440
FAST_DIGITS = 18  # up to here, the engine computes in 64 bits
_PLAIN_TYPES = {FLOAT: "FLOAT", DOUBLE: "DOUBLE", BOOLEAN: "BOOLEAN", DATE: "DATE"}


def sql_types(kind: Kind) -> Columns:
    match kind:
        case Resource(holes=holes):
            return tuple(sql_types(hole)[0] for hole in holes)
        case Lexical(tag):
            return ("VARCHAR",) * (1 if tag else 2)
        case Native(datatype) if datatype in _PLAIN_TYPES:
            return (_PLAIN_TYPES[datatype],)
        case Native(datatype) if datatype == DATE_TIME:
            return ("TIMESTAMP", "INTEGER")
        case Native(datatype, digits, scale):
            width = FAST_DIGITS if digits + scale <= FAST_DIGITS else MAX_DIGITS
            small_integer = datatype != DECIMAL and width == FAST_DIGITS
            return ("BIGINT" if small_integer else f"DECIMAL({width}, {scale})",)


def fixed_tag(kind: Kind) -> str | None:
    if isinstance(kind, Resource):
        return BLANK_TAG if kind.blank else IRI_TAG
    return tag_of(kind)


def tag(kind: Kind, columns: Columns) -> str:
    """The tag of the term, in rows where the columns hold one."""
    fixed = fixed_tag(kind)
    return string(fixed) if fixed else columns[1]


def spell(kind: Kind, columns: Columns) -> str:
    """A literal's lexical form, an IRI, or a blank node's label."""
    match kind:
        case Resource(template=template, holes=holes):
            return fill(template, tuple(zip(holes, columns, strict=True)), kind.ascii)
        case Lexical():
            return columns[0]
        case Native():
            return _canonical(kind, columns)


def spelled_pieces(kind: Kind, columns: Columns) -> list[str]:
    """Those that `spell` joins."""
    if isinstance(kind, Resource):
        return _filled(kind.template, tuple(zip(kind.holes, columns, strict=True)), kind.ascii)
    return [spell(kind, columns)]


def fill(template: Template, holes: tuple[tuple[Kind, str], ...], ascii: bool = False) -> str:
    return concat(*_filled(template, holes, ascii))


def _filled(template: Template, holes: tuple[tuple[Kind, str], ...], ascii: bool) -> list[str]:
    pieces = [string(template.parts[0])]
    for (kind, column), part in zip(holes, template.parts[1:], strict=True):
        text = spell(kind, (column,))
        if kind == TEXT and not template.raw:
            text = f"url_encode({text})" if ascii else _iri_safe(text)
        pieces += [text, string(part)]
    return pieces


def _iri_safe(text: str) -> str:
    # url_encode also escapes letters past ASCII, which an IRI keeps.
    kept = f"regexp_matches(ch, {string(f'[{UNRESERVED}]')})"
    each = case((kept, "ch"), otherwise="url_encode(ch)")
    letters = f"list_transform(string_split({text}, ''), lambda ch: {each})"
    return case(
        (f"strlen({text}) > length({text})", f"list_aggr({letters}, 'string_agg', '')"),
        otherwise=f"url_encode({text})",
    )


def local_time(instant: str, zone: str) -> str:
    return f"({instant} + to_minutes({zone} % {NO_ZONE}))"


def spell_zone(zone: str) -> str:
    signed = f"printf('%s%02d:%02d', if({zone} < 0, '-', '+'), abs({zone}) // 60, abs({zone}) % 60)"
    return case((f"{zone} = {NO_ZONE}", "''"), (f"{zone} = 0", "'Z'"), (not_null(zone), signed))


def _canonical(kind: Native, columns: Columns) -> str:
    value, datatype = columns[0], primitive(kind.datatype)
    text = cast(value, "VARCHAR")
    if datatype == DATE_TIME:
        full = f"strftime({local_time(*columns)}, '%Y-%m-%dT%H:%M:%S.%f')"
        return concat(f"rtrim(rtrim({full}, '0'), '.')", spell_zone(columns[1]))
    if datatype == DECIMAL and kind.scale:
        # The engine drops the 0 before the point if the type has no room for it.
        text = cast(
            cast(value, sql_types(Native(DECIMAL, kind.digits + 1, kind.scale))[0]), "VARCHAR"
        )
        return f"rtrim(rtrim({text}, '0'), '.')"
    if datatype in (FLOAT, DOUBLE):
        return _floating(value, text)
    assert datatype in (INTEGER, DECIMAL, BOOLEAN, DATE)
    return text


def _floating(value: str, text: str) -> str:
    pointed = call("regexp_replace", text, r"'^(-?\d)e'", r"'\1.0e'")
    return case(
        (f"abs({value}) BETWEEN 0.001 AND 1e15", f"rtrim(rtrim({text}, '0'), '.')"),
        (f"isnan({value})", "'NaN'"),
        (f"isinf({value})", f"if({value} > 0, 'INF', '-INF')"),
        otherwise=rf"regexp_replace(regexp_replace({pointed}, 'e\+?(-?)0*', 'E\1'), '\.0$', '')",
    )
