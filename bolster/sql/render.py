"""The text of each result row, built by the engine, so that Python never loops over rows."""

import json
from collections.abc import Callable
from dataclasses import replace

from bolster.algebra.nodes import PREDICATE, SUBJECT
from bolster.model.kinds import Kind, Native, Resource
from bolster.model.terms import BLANK_TAG, IRI_TAG, Var
from bolster.sql import text as sql
from bolster.sql.relation import Relation
from bolster.sql.spelling import Columns, fixed_tag, spell, tag
from bolster.sql.terms import Term
from bolster.vocabulary import DATE_TIME, INTEGER, STRING

# The patterns of a format: how it writes each sort of term, with ¹ for the text and ² for the tag.
_Patterns = dict[str, str]
_JSON: _Patterns = {
    IRI_TAG: '{"type":"uri","value":"¹"}',
    BLANK_TAG: '{"type":"bnode","value":"¹"}',
    STRING: '{"type":"literal","value":"¹"}',
    "language": '{"type":"literal","value":"¹","xml:lang":"²"}',
    "typed": '{"type":"literal","value":"¹","datatype":"²"}',
}
_XML: _Patterns = {
    IRI_TAG: "<uri>¹</uri>",
    BLANK_TAG: "<bnode>¹</bnode>",
    STRING: "<literal>¹</literal>",
    "language": '<literal xml:lang="²">¹</literal>',
    "typed": '<literal datatype="²">¹</literal>',
}
_N_TRIPLES: _Patterns = {
    IRI_TAG: "<¹>",
    BLANK_TAG: "_:¹",
    STRING: '"¹"',
    "language": '"¹"@²',
    "typed": '"¹"^^<²>',
}
_CSV: _Patterns = {**dict.fromkeys(_N_TRIPLES, "¹"), BLANK_TAG: "_:¹"}
_Escape = Callable[[str], str]


def _escape_json(text: str) -> str:
    """JSON's escapes are also those of N-Triples."""
    return f"CAST(to_json({text}) AS VARCHAR)[2:-2]"


def _escape_xml(text: str) -> str:
    forbidden = rf"regexp_matches({text}, '[\x00-\x08\x0b\x0c\x0e-\x1f\x{{fffe}}\x{{ffff}}]')"
    refusal = "error('A value holds a control character, which XML cannot')"
    escaped = text
    for char, entity in (("'&'", "amp"), ("'<'", "lt"), ("'>'", "gt"), ("chr(13)", "#13")):
        escaped = f"replace({escaped}, {char}, '&{entity};')"
    return sql.case((forbidden, refusal), otherwise=escaped)


def _escape_csv(text: str) -> str:
    quoted = f"""('"' || replace({text}, '"', '""') || '"')"""
    return sql.case((rf"""regexp_matches({text}, '[",\r\n]')""", quoted), otherwise=text)


def _write(term: Term, patterns: _Patterns, escape: _Escape) -> str:
    """The term in a format; null where it is unbound."""
    return sql.coalesce(*(_write_part(k, c, patterns, escape) for k, c in term.parts.items()))


def _write_part(kind: Kind, columns: Columns, patterns: _Patterns, escape: _Escape) -> str:
    text, name, fixed = spell(kind, columns), tag(kind, columns), fixed_tag(kind)
    # Values and labels hold nothing to escape, and IRIs nothing that JSON would.
    plain = isinstance(kind, Resource) and (kind.blank or escape is _escape_json)
    text = text if plain or isinstance(kind, Native) else escape(text)

    def filled(sort: str) -> str:
        detail = f"substring({name}, 2)" if sort == "language" else name
        detail = f"replace({detail}, '&', '&amp;')" if escape is _escape_xml else detail
        holes = {"¹": text, "²": detail}
        pieces = patterns[sort].replace("¹", "\0¹\0").replace("²", "\0²\0").split("\0")
        return sql.concat(*(holes.get(piece) or sql.string(piece) for piece in pieces))

    if isinstance(kind, Native) and kind.datatype in patterns:
        return filled(kind.datatype)
    if fixed is not None:
        sort = fixed if fixed in (IRI_TAG, BLANK_TAG, STRING) else "typed"
        return filled("language" if fixed[0] == "@" else sort)
    return sql.case(
        (f"{name} = {sql.string(STRING)}", filled(STRING)),
        (f"prefix({name}, '@')", filled("language")),
        otherwise=filled("typed"),
    )


def _json(terms: dict[Var, Term]) -> str:
    members = (
        sql.concat(sql.string(json.dumps(v.name) + ":"), _write(term, _JSON, _escape_json))
        for v, term in terms.items()
    )
    return f"'{{' || concat_ws(',', {', '.join(members) or sql.NULL}) || '}}'"


def _xml(terms: dict[Var, Term]) -> str:
    bindings = (
        sql.concat(
            sql.string(f'<binding name="{v.name}">'),
            _write(term, _XML, _escape_xml),
            "'</binding>'",
        )
        for v, term in terms.items()
    )
    return _separated("", ["'<result>'", *bindings, "'</result>'"])


def _separated(separator: str, cells: list[str]) -> str:
    return "concat(" + (f", {sql.string(separator)}, ".join(cells) or "''") + ")"


def _csv(terms: dict[Var, Term]) -> str:
    return _separated(",", [_write(term, _CSV, _escape_csv) for term in terms.values()])


def _tsv(terms: dict[Var, Term]) -> str:
    patterns = {**_N_TRIPLES, INTEGER: "¹"}
    return _separated("\t", [_write(term, patterns, _escape_json) for term in terms.values()])


def _n_triples(terms: dict[Var, Term]) -> str:
    return _separated(" ", [*(_write(t, _N_TRIPLES, _escape_json) for t in terms.values()), "'.'"])


_ROWS = {"json": _json, "xml": _xml, "csv": _csv, "tsv": _tsv, "nt": _n_triples}


def select_text(relation: Relation, variables: tuple[Var, ...], format: str, ending: str) -> str:
    """One column: each row's text, followed by `ending`."""
    row = _ROWS[format]({variable: relation.term(variable) for variable in variables})
    return relation.select([f"CAST({row} AS VARCHAR) || {sql.string(ending)}"], relation.order_by())


def select_terms(relation: Relation, variables: tuple[Var, ...]) -> tuple[str, list[str | None]]:
    """For each variable a column of values and, unless its tag is fixed, a column of tags.

    Also gives the fixed tags. A value is text unless the engine's own type says it all.
    """
    items, tags = [], []
    for term in map(relation.term, variables):
        kinds = list(term.parts)
        native = len(kinds) == 1 and isinstance(kinds[0], Native) and kinds[0].datatype != DATE_TIME
        items.append(next(term.columns()) if native else sql.cast(term.text(), "VARCHAR"))
        tags.append(term.fixed_tag() if kinds else STRING)
        if tags[-1] is None:
            items.append(term.tag())
    named = (f"{item} AS r{i}" for i, item in enumerate(items))
    return relation.select(named, relation.order_by()), tags


def by_subject(triples: Relation) -> Relation:
    """With the triples of each subject together, for the syntaxes that name it only once."""
    keys = (c for variable in (SUBJECT, PREDICATE) for c in triples.term(variable).columns())
    return replace(triples, order=tuple((key, False) for key in keys))


def select_exists(relation: Relation) -> str:
    return f"SELECT EXISTS ({relation.select([])})"
