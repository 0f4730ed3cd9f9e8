"""Scans, joins and filters as SQL that means just what they do in SPARQL.

That holds for tables with none of the rows that `Exact.oddities` looks for.
"""

from collections import defaultdict
from dataclasses import dataclass, replace

from bolster.algebra import nodes as n
from bolster.algebra.scope import mentioned_by
from bolster.model.datatypes import INTEGER_BOUNDS, canonical, primitive
from bolster.model.terms import Iri, Literal, Var
from bolster.model.views import Attribute, Condition, KeyedNode, Present, Same, TermMap
from bolster.optimizer.row_tests import MIRRORED, keys_of
from bolster.sources.databases.conditions import both, either, is_short, moment
from bolster.sources.databases.landing import narrowed
from bolster.sources.databases.links import paired
from bolster.sources.databases.origin import Origin, Plain
from bolster.sources.databases.schema import Column
from bolster.vocabulary import BOOLEAN, DATE, DATE_TIME, DECIMAL, DOUBLE, INTEGER, STRING

_ALWAYS = "1 = 1"
_FAMILIES = (
    "integer",
    "decimal",
    "double",
    "boolean",
    "date",
    "timestamp",
    "instant",
    "text",
    "uuid",
)


class Inexact(Exception):
    """The database might give another answer."""


@dataclass(frozen=True)
class Value:
    sql: str  # which is null where the value is unbound
    datatype: str
    column: Column
    present: str = _ALWAYS

    @property
    def sort(self) -> str | None:
        """Values of one sort compare with each other."""
        datatype = primitive(self.datatype)
        if datatype in (INTEGER, DECIMAL):
            return DECIMAL
        is_string = datatype == STRING and self.column.family != "integer"
        return datatype if is_string or datatype in (DOUBLE, DATE, DATE_TIME) else None


@dataclass(frozen=True)
class Bound:
    """Where a variable gets its term."""

    table: int
    term: TermMap
    guard: str | None = None


class Exact:
    def __init__(self) -> None:
        self.origins: list[Origin] = []
        self.tests: list[str] = []
        self.bound: dict[Var, Bound] = {}
        self.defined: dict[Var, n.Expression] = {}
        self._used: dict[int, dict[Attribute, Value]] = defaultdict(dict)

    @classmethod
    def odd_rows(cls, origin: Origin) -> str:
        """The `oddities` of a table on its own, in all of its attributes."""
        exact = cls()
        table = exact._add_table(origin)
        for attribute in origin.wrapper.attributes:
            exact._attribute(table, attribute)
        return exact.oddities(table)

    def _add_table(self, origin: Origin) -> int:
        declaration = origin.wrapper.declaration
        self.origins.append(origin)
        self.connection = self.origins[0].connection
        is_own = origin.connection is self.connection
        if not is_own or declaration.where or declaration.read.null_values:
            raise Inexact
        return len(self.origins) - 1

    def add(self, scan: n.Scan, origin: Origin) -> None:
        table = self._add_table(origin)
        self.tests += sorted(self._condition(table, each) for each in scan.conditions)
        for binding in scan.bindings:
            guard = both(sorted(self._condition(table, each) for each in binding.guard or ()))
            new = Bound(table, binding.term, None if binding.guard is None else guard or _ALWAYS)
            if (old := self.bound.setdefault(binding.variable, new)) is not new:
                self.tests.append(self._same(old, new))

    def define(self, variable: Var, expression: n.Expression) -> None:
        """Its expression must not see what a later BIND gives."""
        if not all(each in self.bound or each in self.defined for each in mentioned_by(expression)):
            raise Inexact
        self.defined[variable] = expression

    def where(self, variable: n.Expression) -> Bound:
        if not isinstance(variable, Var):
            raise Inexact
        if variable in self.defined:
            return self.where(self.defined[variable])
        if variable not in self.bound:
            raise Inexact
        return self.bound[variable]

    def identity(self, bound: Bound) -> list[Value]:
        """Values that are equal exactly where the terms are the same."""
        term = bound.term
        attributes = self.origins[bound.table].told_by(term)
        holes = len(term.keys) if isinstance(term, KeyedNode) else 1
        if not isinstance(term, Attribute | KeyedNode) or len(attributes) != holes:
            raise Inexact
        values = [self._guarded(bound, attribute) for attribute in attributes]
        if any(value.sort == DOUBLE for value in values):  # 0 and -0 are two terms
            raise Inexact
        return values

    def value(self, expression: n.Expression) -> Value:
        match expression:
            case Var() if expression in self.defined:
                return self.value(self.defined[expression])
            case Var() if isinstance(term := self.where(expression).term, Attribute):
                return self._guarded(self.where(expression), term)
            case Literal(text, tag) if primitive(tag) in (INTEGER, DECIMAL):
                column = Column("", "", "decimal", nullable=False)
                return Value(f"({self._number(canonical(text, tag))})", tag, column)
            case n.Call("+" | "-" | "*" as operator, (left, right)):
                a, b = self.value(left), self.value(right)
                if self.connection.exact_arithmetic and a.sort == b.sort == DECIMAL:
                    datatype = DECIMAL if DECIMAL in (a.datatype, b.datatype) else INTEGER
                    column = Column("", "", "decimal", a.column.nullable or b.column.nullable)
                    return Value(f"({a.sql} {operator} {b.sql})", datatype, column)
        raise Inexact

    def test(self, expression: n.Expression) -> str:
        """An error is null."""
        match expression:
            case n.Call("&&" | "||" as operator, parts):
                word = " AND " if operator == "&&" else " OR "
                return f"({word.join(map(self.test, parts))})"
            case n.Call("!", (inner,)):
                return f"(NOT ({self.test(inner)}))"
            case n.Call("BOUND", (variable,)):
                return f"(({self.where(variable).guard or _ALWAYS}) IS TRUE)"
            case n.Call("!=", pair):
                return self.test(n.Call("!", (n.Call("=", pair),)))
            case n.Call("IN", (left, *options)) if options:
                return either(self.test(n.Call("=", (left, option))) for option in options)
            case n.Call(name, (Iri() | Literal() as constant, Var() as other)) if name in MIRRORED:
                return self.test(n.Call(MIRRORED[name], (other, constant)))
            case n.Call("=", (variable, Iri() as constant)):
                return self._same(self.where(variable), Bound(0, constant))
            case n.Call(name, (left, Literal() as constant)) if name in MIRRORED:
                return self._compared(self.value(left), name, constant)
            case n.Call(name, (left, right)) if name in MIRRORED:
                a, b = self.value(left), self.value(right)
                if a.sort and a.sort == b.sort:
                    return f"{a.sql} {name} {b.sql}"
        raise Inexact

    def oddities(self, table: int) -> str:
        """True of the rows that would have a problem, or be compared in another way."""
        origin, tests = self.origins[table], []
        for node in narrowed(origin.wrapper, list(self._used[table])).keyed:
            keys = both(self._attribute(table, key).present for key in node.keys)
            values = either(self._attribute(table, value).present for value in node.values)
            tests += [] if keys == _ALWAYS else [f"(({keys}) IS NOT TRUE AND {values})"]
        for value in self._used[table].values():
            name = f"t{table}.{self.connection.name(value.column.name)}"
            low, high = INTEGER_BOUNDS.get(value.datatype, (None, None))
            tests += filter(None, [self.connection.oddities(name, value.column)])
            tests += [f"{name} {o} {b}" for o, b in (("<", low), (">", high)) if b is not None]
        return either(tests)

    def _attribute(self, table: int, attribute: Attribute) -> Value:
        plain, connection = self.origins[table].plain(attribute), self.connection
        if plain is None or not self._is_exact(plain):
            raise Inexact
        column = plain.column
        name = f"t{table}.{connection.name(column.name)}"
        present = f"{name} IS NOT NULL" if column.nullable else _ALWAYS
        if column.family == "text":
            present = f"NOT ({connection.is_blank(name)})"
        sql = connection.bytewise(name) if column.family in ("text", "uuid") else name
        self._used[table][attribute] = value = Value(sql, plain.datatype, column, present)
        return value

    def _is_exact(self, plain: Plain) -> bool:
        family, connection = plain.column.family, self.connection
        # MySQL groups a BIT as bytes, and DuckDB adds a UHUGEINT as a double.
        if family not in _FAMILIES or plain.column.type.startswith(("bit", "UHUGEINT")):
            return False
        if family in ("text", "uuid") and not connection.is_unicode:
            return False
        return plain.is_faithful or (family, primitive(plain.datatype)) == ("integer", INTEGER)

    def _guarded(self, bound: Bound, attribute: Attribute) -> Value:
        """Its column is `nullable` if the variable may be unbound."""
        value, guard = self._attribute(bound.table, attribute), bound.guard
        sql = f"CASE WHEN {guard} THEN {value.sql} END" if guard else value.sql
        return replace(value, sql=sql, column=replace(value.column, nullable=bool(guard)))

    def _condition(self, table: int, condition: Condition) -> str:
        match condition:
            case Present(attributes):
                return either(sorted(self._attribute(table, each).present for each in attributes))
            case Same(left, right):
                return self._same(Bound(table, left), Bound(table, right))
        raise Inexact

    def _same(self, a: Bound, b: Bound) -> str:
        if a.guard or b.guard:
            raise Inexact
        ours = self.identity(a)
        if isinstance(b.term, Iri | Literal):
            return self._is(a.term, ours, b.term)
        pairs = paired(a.term, self.origins[a.table], b.term, self.origins[b.table])
        if pairs is None:
            raise Inexact
        tests = []
        for x, y in zip(ours, self.identity(b), strict=True):
            if x.column.collation == y.column.collation:  # so that an index can serve
                own, other = (self.connection.name(each.column.name) for each in (x, y))
                tests.append(f"t{a.table}.{own} = t{b.table}.{other}")
            tests.append(f"{x.sql} = {y.sql}")
        return f"({both(tests)})"

    def _is(self, term: TermMap, values: list[Value], constant: Iri | Literal) -> str:
        if isinstance(term, KeyedNode) and isinstance(constant, Iri) and not term.blank:
            keys = keys_of(term.template, constant.value)
        elif isinstance(term, Attribute) and isinstance(constant, Literal):
            is_own = constant.tag == values[0].datatype
            keys = [(constant.value,)] if is_own else []
        else:
            keys = None
        if keys is None:
            raise Inexact
        return either(f"({both(map(self._spelled, values, key))})" for key in keys)

    def _spelled(self, value: Value, text: str) -> str:
        if value.column.family in ("text", "uuid"):
            return f"{value.sql} = {self._string(text)}"
        natural = str(value.column.datatype)
        if natural == DATE_TIME or canonical(text, natural) != text:
            raise Inexact
        return self._compared(replace(value, datatype=natural), "=", Literal(text, natural))

    def _compared(self, value: Value, operator: str, constant: Literal) -> str:
        tag, text = primitive(constant.tag), canonical(constant.value, constant.tag)
        connection, family = self.connection, value.column.family
        if value.sort == DECIMAL and tag in (INTEGER, DECIMAL):
            sql = self._number(text)
        elif value.sort == tag == STRING:
            sql = self._string(constant.value)
        elif text is None:
            raise Inexact
        elif value.sort == DOUBLE and tag in (INTEGER, DECIMAL, DOUBLE) and connection.has_decimals:
            sql = f"{float(self._number(canonical(text, DECIMAL))):.17e}"
        elif value.sort == tag == DATE:
            sql = connection.constant(text, family)
        elif value.sort == tag == DATE_TIME and (instant := moment(text)):
            sql = connection.constant(instant, family)
        elif value.datatype == tag == BOOLEAN:
            sql = text
        else:
            raise Inexact
        return f"{value.sql} {operator} {sql}"

    def _number(self, text: str | None) -> str:
        if text is None or not is_short(text, self.connection.has_decimals):
            raise Inexact
        return text

    def _string(self, text: str) -> str:
        if "\0" in text:
            raise Inexact
        return self.connection.string(text)
