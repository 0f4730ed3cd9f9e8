"""Expressions over a relation."""

from collections.abc import Callable
from dataclasses import replace

from bolster.algebra import nodes as n
from bolster.errors import Unsupported
from bolster.model.kinds import ANY_BLANK, TEXT
from bolster.model.shapes import as_mapped
from bolster.model.terms import Iri, Literal, Var
from bolster.sql import text as sql
from bolster.sql import values
from bolster.sql.functions import FUNCTIONS, NEW_LABEL, ON_VALUES
from bolster.sql.relation import LONGEST_REPEATED, Names, Relation, Terms
from bolster.sql.terms import UNBOUND, Term, boolean, constant, first_bound, single

_SOLUTION = Var(".solution")
_COMPARISONS = frozenset({"=", "!=", "<", "<=", ">", ">=", "IN"})


class Evaluator:
    """Compiles expressions. Afterwards `relation` has the columns that they need."""

    def __init__(
        self,
        relation: Relation,
        outer: Terms,
        names: Names,
        pattern: Callable[[n.Plan, Terms], Relation],
    ) -> None:
        self.relation = relation
        self.nests = False  # whether any expression needed a subquery
        self._outer = outer
        self._names = names
        self._pattern = pattern

    def test(self, expression: n.Expression) -> str:
        """The effective boolean value; null for an error."""
        match expression:
            case n.Call("&&", operands):
                return sql.and_(*map(self.test, operands))
            case n.Call("||", operands):
                return sql.or_(*map(self.test, operands))
            case n.Call("!", (operand,)):
                return sql.not_(self.test(operand))
            case _:
                term = self.term(expression, by_value=True)
                is_truth = term.parts.keys() == boolean(sql.TRUE).parts.keys()
                return values.effective_boolean(term if is_truth else self.shared(term))

    def term(self, expression: n.Expression, by_value: bool = False) -> Term:
        """With `by_value`, the result may be another spelling of the same value."""
        match expression:
            case Var():
                term = self._lookup(expression)
                return self.term(term.constant, by_value) if term.constant else term
            case Literal():
                return constant(as_mapped(expression) if by_value else expression)
            case Iri():
                return constant(expression)
            case n.Exists(pattern):
                self.nests = True
                scope = {v: self._lookup(v) for v in (*self._outer, *self.relation.terms)}
                return boolean(f"EXISTS ({self._pattern(pattern, scope).select([])})", certain=True)
            case n.Call("&&" | "||" | "!"):
                return boolean(self.test(expression))
            case n.Call("BNODE", (label,)):
                return self._labelled_blank(self.operand(label))
            case n.Call(name, arguments):
                return self._call(name, arguments, by_value)

    def operand(self, expression: n.Expression, by_value: bool = False) -> Term:
        """A term that is cheap to repeat."""
        return self.shared(self.term(expression, by_value))

    def _call(self, name: str, arguments: tuple[n.Expression, ...], by_value: bool) -> Term:
        if name not in FUNCTIONS:
            raise Unsupported(
                f"The function <{name}> is not supported",
                "Use SPARQL 1.1's own functions and casts.",
            )
        by_value = name in ON_VALUES or (by_value and name in ("IF", "COALESCE"))
        operands = [
            constant(as_mapped(each), compared=True)
            if name in _COMPARISONS and isinstance(each, Literal)
            else self.operand(each, by_value)
            for each in arguments
        ]
        result = FUNCTIONS[name](*operands)
        return self.shared(result, always=True) if name in n.VOLATILE else result

    def _lookup(self, variable: Var) -> Term:
        return first_bound(self._outer.get(variable, UNBOUND), self.relation.term(variable))

    def shared(self, term: Term, always: bool = False) -> Term:
        """The term with its long expressions computed once, in a subquery below."""
        long = [c for c in term.columns() if always or len(c) > LONGEST_REPEATED]
        if not long:
            return term
        self.nests = True
        names = {value: self._names.new() for value in long}
        query = self.relation.select(["*", *(f"{v} AS {name}" for v, name in names.items())])
        self.relation = replace(self.relation, source=f"({query})", where=(), sealed=False)
        return term.map(lambda column: names.get(column, column))

    def _labelled_blank(self, label: Term) -> Term:
        """One blank node for each label within each solution."""
        if _SOLUTION not in self.relation.terms:
            solution = self.shared(single(TEXT, NEW_LABEL, certain=True), always=True)
            self.relation = self.relation.with_terms({_SOLUTION: solution})
        seed = sql.concat(self.relation.terms[_SOLUTION].text(), values.simple(label))
        return single(ANY_BLANK, sql.concat("'n'", sql.call("md5", seed)))


def forget_solution(relation: Relation) -> Relation:
    """For operators that make new solutions from this relation's."""
    return replace(relation, terms={v: t for v, t in relation.terms.items() if v != _SOLUTION})
