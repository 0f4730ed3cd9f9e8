"""The grammar of expressions and aggregates."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from bolster.algebra import nodes as n
from bolster.errors import did_you_mean
from bolster.model.terms import Literal, Var
from bolster.sparql.triples import CONSTANTS, NUMBERS, TripleParser
from bolster.vocabulary import XSD

_MANY = 10**9
_UNARY = """STR LANG DATATYPE IRI ABS CEIL FLOOR ROUND STRLEN UCASE LCASE ENCODE_FOR_URI YEAR MONTH
DAY HOURS MINUTES SECONDS TIMEZONE TZ MD5 SHA1 SHA256 SHA384 SHA512 ISIRI ISBLANK ISLITERAL
ISNUMERIC BOUND"""
_BINARY = "LANGMATCHES CONTAINS STRSTARTS STRENDS STRBEFORE STRAFTER STRLANG STRDT SAMETERM"
_ARITY = {
    **dict.fromkeys(("RAND", "NOW", "UUID", "STRUUID"), (0, 0)),
    **dict.fromkeys(_UNARY.split(), (1, 1)),
    **dict.fromkeys(_BINARY.split(), (2, 2)),
    "BNODE": (0, 1),
    "CONCAT": (0, _MANY),
    "COALESCE": (0, _MANY),
    "IF": (3, 3),
    "SUBSTR": (2, 3),
    "REGEX": (2, 3),
    "REPLACE": (3, 4),
}
_SYNONYMS = {"URI": "IRI", "ISURI": "ISIRI"}
_AGGREGATES = ("COUNT", "SUM", "MIN", "MAX", "AVG", "SAMPLE", "GROUP_CONCAT")
CALL_STARTS = ("(", "iri", "name", "EXISTS", "NOT", *_ARITY, *_SYNONYMS, *_AGGREGATES)
MAX_OPERATORS = 500


class ExpressionParser(TripleParser, ABC):
    # Where aggregates are allowed, the list that collects them; each leaves its variable behind.
    _aggregates: list[n.Aggregate] | None = None
    _operators = 0

    @abstractmethod
    def group(self) -> n.Plan:
        """GroupGraphPattern, which EXISTS holds."""

    @contextmanager
    def collecting(self, aggregates: list[n.Aggregate] | None) -> Iterator[None]:
        outer, self._aggregates = self._aggregates, aggregates
        yield
        self._aggregates = outer

    def expression(self) -> n.Expression:
        with self.nested():
            return self._chain("||", lambda: self._chain("&&", self._relation))

    def bracketed(self) -> n.Expression:
        self.expect("(")
        expression = self.expression()
        self.expect(")")
        return expression

    def constraint(self) -> n.Expression:
        """An expression in brackets, or a call."""
        if not self.at(*CALL_STARTS) or (self.at("iri", "name") and self.after_next().key != "("):
            raise self.expected("an expression in brackets, or a function call")
        return self._primary()

    def _chain(self, operator: str, operand: Callable[[], n.Expression]) -> n.Expression:
        operands = [operand()]
        while self.accept(operator):
            operands.append(operand())
        return operands[0] if len(operands) == 1 else n.Call(operator, tuple(operands))

    def _relation(self) -> n.Expression:
        left = self._sum()
        if token := self.accept("=", "!=", "<", ">", "<=", ">="):
            return n.Call(token.key, (left, self._sum()))
        if self.accept("IN"):
            return n.Call("IN", (left, *self._arguments()))
        if self.accept("NOT"):
            self.expect("IN")
            return n.Call("!", (n.Call("IN", (left, *self._arguments())),))
        return left

    def _sum(self) -> n.Expression:
        left = self._product(self._unary())
        while True:
            if token := self.accept("+", "-"):
                left = self._arithmetic(token.key, left, self._product(self._unary()))
            elif self.at(*NUMBERS) and self.next.text[0] in "+-":
                # In `?a -1` the sign is part of the number's token.
                token = self.take()
                number = Literal(token.text[1:], XSD + token.key)
                left = self._arithmetic(token.text[0], left, self._product(number))
            else:
                return left

    def _product(self, left: n.Expression) -> n.Expression:
        while token := self.accept("*", "/"):
            left = self._arithmetic(token.key, left, self._unary())
        return left

    def _arithmetic(self, operator: str, left: n.Expression, right: n.Expression) -> n.Call:
        self._operators += 1
        if self._operators > MAX_OPERATORS:
            cause = f"There are more than {MAX_OPERATORS} arithmetic operators"
            raise self.error(cause, "Split the query.")
        return n.Call(operator, (left, right))

    def _unary(self) -> n.Expression:
        if token := self.accept("!", "+", "-"):
            return n.Call(token.key, (self._primary(),))
        return self._primary()

    def _primary(self) -> n.Expression:
        if self.at("var"):
            return self.variable()
        if self.at("("):
            return self.bracketed()
        if self.at("iri", "name") and self.after_next().key == "(":
            return n.Call(self.iri().value, self._arguments())
        if self.at(*CONSTANTS):
            return self.constant()
        if self.at("EXISTS", "NOT"):
            return self._exists()
        if self.at(*_AGGREGATES):
            return self._aggregate()
        if self.at(*_ARITY, *_SYNONYMS):
            return self._built_in()
        raise self.expected("an expression", did_you_mean(self.next.text, (*_ARITY, *_AGGREGATES)))

    def _arguments(self) -> tuple[n.Expression, ...]:
        self.expect("(")
        arguments = [] if self.at(")") else [self.expression()]
        while self.accept(","):
            arguments.append(self.expression())
        self.expect(")", "',' or ')'")
        return tuple(arguments)

    def _built_in(self) -> n.Call:
        token = self.take()
        name = _SYNONYMS.get(token.key, token.key)
        arguments = self._arguments()
        least, most = _ARITY[name]
        if not least <= len(arguments) <= most:
            wanted = str(least) if least == most else f"{least} or {most}"
            cause = f"{token.text} has {len(arguments)} arguments"
            raise self.error(cause, f"Give it {wanted}.", token)
        if name == "BOUND" and not isinstance(arguments[0], Var):
            raise self.error("BOUND takes a variable", "BIND the expression first.", token)
        if name == "IRI" and self.base is not None:
            arguments = (*arguments, Literal(self.base))
        return n.Call(name, arguments)

    def _exists(self) -> n.Expression:
        negated = self.accept("NOT")
        self.expect("EXISTS")
        block = self.block
        with self.collecting(None):
            exists = n.Exists(self.group())
        self.block = block
        return n.Call("!", (exists,)) if negated else exists

    def _aggregate(self) -> Var:
        token, collected = self.take(), self._aggregates
        if collected is None:
            remedy = "Use it in SELECT, HAVING or ORDER BY, outside any other aggregate."
            raise self.error(f"{token.key} is not allowed here", remedy, token)
        self.expect("(")
        distinct = self.accept("DISTINCT") is not None
        with self.collecting(None):
            argument = None if token.key == "COUNT" and self.accept("*") else self.expression()
        separator = " "
        if token.key == "GROUP_CONCAT" and self.accept(";"):
            self.expect("SEPARATOR")
            self.expect("=")
            separator = self.string()
        self.expect(")")
        aggregate = n.Aggregate(self.fresh(), token.key, argument, distinct, separator)
        for earlier in collected:
            if replace(aggregate, variable=earlier.variable) == earlier:
                return earlier.variable
        collected.append(aggregate)
        return aggregate.variable
