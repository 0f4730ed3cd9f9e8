"""The text of each result row, built by the engine, so that Python never loops over rows."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from itertools import chain

from bolster.algebra.nodes import PREDICATE, SUBJECT
from bolster.model.kinds import Kind, Native, Resource
from bolster.model.terms import BLANK_TAG, IRI_TAG, Var
from bolster.sql import text as sql
from bolster.sql.relation import Names, Relation
from bolster.sql.spelling import Columns, fixed_tag, spell, spelled_pieces, tag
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


def _quote_json(text: str) -> str:
    """With its quotes. JSON's escapes are also those of N-Triples."""
    return f"CAST(to_json({text}) AS VARCHAR)"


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


def _write(
    term: Term, patterns: _Patterns, escape: _Escape, before: str = "", after: str = ""
) -> list[str]:
    """The pieces of the term in a format, between two texts. Where it is unbound, they are null."""
    ways = [_write_part(kind, columns, patterns, escape) for kind, columns in term.parts.items()]
    start, end = sql.string(before), sql.string(after)
    if len(ways) != 1:
        return [sql.concat(start, sql.coalesce(*(sql.concat(*each) for each in ways)), end)]
    pieces = [start, *ways[0], end]
    return pieces if term.certain else [sql.concat(*pieces)]


def _write_part(kind: Kind, columns: Columns, patterns: _Patterns, escape: _Escape) -> list[str]:
    name, fixed = tag(kind, columns), fixed_tag(kind)
    # Values and labels hold nothing to escape, and IRIs nothing that JSON would.
    plain = isinstance(kind, Resource) and (kind.blank or escape is _quote_json)
    is_escaped = not (plain or isinstance(kind, Native))
    text = [escape(spell(kind, columns))] if is_escaped else spelled_pieces(kind, columns)

    def filled(sort: str) -> list[str]:
        detail = f"substring({name}, 2)" if sort == "language" else name
        detail = f"replace({detail}, '&', '&amp;')" if escape is _escape_xml else detail
        holes, pattern = {"¹": text, "²": [detail]}, patterns[sort]
        pattern = pattern.replace('"¹"', "¹") if is_escaped and escape is _quote_json else pattern
        cut = re.split("([¹²])", pattern)
        return [piece for each in cut for piece in holes.get(each) or [sql.string(each)]]

    if isinstance(kind, Native) and kind.datatype in patterns:
        return filled(kind.datatype)
    if fixed is not None:
        sort = fixed if fixed in (IRI_TAG, BLANK_TAG, STRING) else "typed"
        return filled("language" if fixed[0] == "@" else sort)
    chosen = sql.case(
        (f"{name} = {sql.string(STRING)}", sql.concat(*filled(STRING))),
        (f"prefix({name}, '@')", sql.concat(*filled("language"))),
        otherwise=sql.concat(*filled("typed")),
    )
    return [chosen]


def _json(terms: dict[Var, Term]) -> list[str]:
    leads = next((term.certain for term in terms.values()), True)  # so that commas are known
    members = [
        _write(term, _JSON, _quote_json, f"{',' * (leads and i > 0)}{json.dumps(variable.name)}:")
        for i, (variable, term) in enumerate(terms.items())
    ]
    if not leads:
        listed = (each[0] if len(each) == 1 else sql.concat_set(*each) for each in members)
        members = [[f"concat_ws(',', {', '.join(listed)})"]]
    return ["'{'", *chain(*members), "'}'"]


def _xml(terms: dict[Var, Term]) -> list[str]:
    bindings = (
        _write(term, _XML, _escape_xml, f'<binding name="{variable.name}">', "</binding>")
        for variable, term in terms.items()
    )
    return ["'<result>'", *chain(*bindings), "'</result>'"]


def _cells(terms: dict[Var, Term], mark: str, patterns: _Patterns, escape: _Escape) -> list[str]:
    cells = ([sql.string(mark), *_write(term, patterns, escape)] for term in terms.values())
    return list(chain(*cells))[1:]


_ROWS: dict[str, Callable[[dict[Var, Term]], list[str]]] = {
    "json": _json,
    "xml": _xml,
    "csv": lambda terms: _cells(terms, ",", _CSV, _escape_csv),
    "tsv": lambda terms: _cells(terms, "\t", {**_N_TRIPLES, INTEGER: "¹"}, _quote_json),
    "nt": lambda terms: [*_cells(terms, " ", _N_TRIPLES, _quote_json), "' .'"],
}


def select_text(relation: Relation, variables: tuple[Var, ...], format: str, ending: str) -> str:
    """One column: each row's text, followed by `ending`."""
    if relation.order:  # values are quicker to sort than their texts, and the order then stays
        relation = Names("sorted").seal(relation, relation.order_by())
    row = _ROWS[format]({variable: relation.term(variable) for variable in variables})
    return relation.select([sql.concat_set(*row, sql.string(ending))])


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
