"""One wrapper's rows as solutions."""

from dataclasses import replace
from hashlib import sha256

from bolster.algebra import nodes as n
from bolster.model.datatypes import LANGUAGE_TEXT, primitive
from bolster.model.facts import ROW_COLUMN, Table
from bolster.model.kinds import (
    ANY_BLANK,
    ANY_IRI,
    ANY_LITERAL,
    TEXT,
    Kind,
    Lexical,
    LiteralKind,
    Native,
    Resource,
    exact,
)
from bolster.model.shapes import as_mapped
from bolster.model.templates import Template
from bolster.model.terms import BLANK_TAG, IRI_TAG, Iri, Literal
from bolster.model.views import (
    NODE_TAGS,
    Attribute,
    Condition,
    IsNode,
    KeyedNode,
    Present,
    RowNode,
    Same,
    Stored,
    Tagged,
    TermMap,
    presence,
)
from bolster.sql import text as sql
from bolster.sql.relation import Relation
from bolster.sql.spelling import Columns, fill
from bolster.sql.terms import Term, constant, identical, single
from bolster.vocabulary import DATE, INTEGER, STRING

# All rows' nodes are of one kind, so that a union of many wrappers still has two integer columns.
_ROW_NODE = Resource(True, Template(("r", "_", "")), (exact(INTEGER, 18),) * 2)
_LABELLED = Resource(True, Template(("k", ""), raw=True))


def scan(plan: n.Scan, table: Table) -> Relation:
    """Its terms use the table's own column names, so that it must be sealed before it is joined."""
    terms = {binding.variable: _binding(binding, table) for binding in plan.bindings}
    return Relation(table.sql, terms).filtered(*_tests(plan.conditions, table))


def _binding(binding: n.Binding, table: Table) -> Term:
    term = _term(binding.term, table)
    guard = sql.and_(*_tests(binding.guard or frozenset(), table))
    if isinstance(binding.term, Attribute) and binding.guard == presence(binding.term):
        return replace(term, certain=guard == sql.TRUE)
    return term.when(guard)


def _tests(conditions: frozenset[Condition], table: Table) -> list[str]:
    return sorted(_test(condition, table) for condition in conditions)


def _test(condition: Condition, table: Table) -> str:
    match condition:
        case Present(attributes):
            columns = (table.columns[attribute] for attribute in attributes)
            return sql.or_(
                *sorted(sql.not_null(c.names[0]) if c.nullable else sql.TRUE for c in columns)
            )
        case Same(left, right):
            if isinstance(left, Attribute) and isinstance(right, Literal):
                right = as_mapped(right)
            return identical(_term(left, table), _term(right, table))
        case IsNode(stored):
            return replace(_stored(stored), certain=False).bound()


def _term(term: TermMap, table: Table) -> Term:
    """The term in rows that meet the conditions which come with it."""
    match term:
        case Iri() | Literal():
            return constant(term)
        case Attribute():
            column = table.columns[term]
            return Term({column.kind: column.names}, certain=True)
        case Tagged(text, tag):
            written = _term(tag, table).text()
            written = f"('@' || lower({written}))" if tag.datatype == LANGUAGE_TEXT else written
            columns = _term(text, table).text(), sql.coalesce(written, sql.string(STRING))
            return Term({ANY_LITERAL: columns}, certain=True)
        case KeyedNode():
            return _keyed(term, table)
        case RowNode(wrapper, name):
            scope = int(sha256(f"{wrapper} {name}".encode()).hexdigest()[:14], 16)
            return Term({_ROW_NODE: (str(scope), ROW_COLUMN)}, certain=True)
        case Stored():
            return _stored(term)


def _keyed(node: KeyedNode, table: Table) -> Term:
    holes = tuple(_hole(_term(key, table)) for key in node.keys)
    kinds = tuple(kind for kind, _ in holes)
    if node.blank:  # in hexadecimal, any text is a valid label
        return single(_LABELLED, f"hex({fill(node.template, holes)})", certain=True)
    if node.template.injective(numeric=TEXT not in kinds):
        kind = Resource(False, node.template, kinds, node in table.ascii)
        return Term({kind: tuple(column for _, column in holes)}, certain=True)
    # Two keys may give one IRI, so that only the built text can be compared.
    first, *between, last = node.template.parts
    middle = fill(Template(("", *between, ""), node.template.raw), holes, node in table.ascii)
    return single(Resource(False, Template((first, last), raw=True)), middle, certain=True)


def _hole(key: Term) -> tuple[LiteralKind, str]:
    ((kind, columns),) = key.parts.items()
    if isinstance(kind, Native) and primitive(kind.datatype) in (INTEGER, DATE):
        return replace(kind, datatype=primitive(kind.datatype)), columns[0]
    return TEXT, key.text()


def _stored(stored: Stored) -> Term:
    tags, position = stored.tags, stored.position
    parts: dict[Kind, Columns] = {}
    if tags is None or IRI_TAG in tags:
        parts[ANY_IRI] = (f"{position}_iri",)
    if tags is None or BLANK_TAG in tags:
        parts[ANY_BLANK] = (f"{position}_blank",)
    if tags is None or len(tags - NODE_TAGS) > 1:
        parts[ANY_LITERAL] = ("o_text", "o_tag")
    elif tags - NODE_TAGS:
        parts[Lexical(min(tags - NODE_TAGS))] = ("o_text",)
    return Term(parts, certain=True)
