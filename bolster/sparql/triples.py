"""The grammar of terms, property paths and triples."""

import re
from collections.abc import Callable, Mapping
from itertools import count
from typing import cast

from bolster.algebra import nodes as n
from bolster.errors import did_you_mean
from bolster.model.terms import Constant, Iri, Literal, Var, resolve
from bolster.sparql.tokens import Cursor, Token
from bolster.vocabulary import BOOLEAN, RDF, TYPE, XSD

NUMBERS = ("integer", "decimal", "double")
CONSTANTS = ("iri", "name", "string", "TRUE", "FALSE", *NUMBERS)
TERM_STARTS = (*CONSTANTS, "var", "blank", "[", "(")
_VERB_STARTS = ("var", "iri", "name", "a", "^", "!", "(")
MAX_TRIPLES = 2000
# Is shown each constant with its first token, and gives what the algebra is to hold for it.
Admit = Callable[[Constant, Token], Constant]


class TripleParser(Cursor):
    def __init__(
        self, text: str, prefixes: Mapping[str, str], base: str | None, admit: Admit | None = None
    ) -> None:
        super().__init__(text, prefixes, base)
        self.admit: Admit = admit or (lambda constant, _: constant)
        self._numbers = count(1)
        self.places: list[tuple[n.Triple, Token]] = []  # every triple, and its predicate's token
        self.block = 0  # numbers the basic graph patterns: a blank node's label stays in one
        self._label_blocks: dict[str, int] = {}

    def fresh(self) -> Var:
        return Var(f".{next(self._numbers)}")

    def start_block(self) -> None:
        self.block = next(self._numbers)

    def prologue(self) -> None:
        while keyword := self.accept("BASE", "PREFIX"):
            if keyword.key == "BASE":
                self.base = self._iri_reference()
                continue
            if not self.at("name") or self.next.text.partition(":")[2]:
                raise self.expected("a prefix such as 'ex:'")
            prefix = self.take().text[:-1]
            self.prefixes[prefix] = self._iri_reference()

    def _iri_reference(self) -> str:
        token = self.expect("iri", "an IRI in <angle brackets>")
        iri = resolve(self.unescape(token.text[1:-1], token), self.base)
        if iri is None:
            remedy = "Write it in full, or declare a BASE."
            raise self.error(f"{token.text} is not an absolute IRI", remedy, token)
        return iri

    def iri(self) -> Iri:
        if self.at("iri"):
            return Iri(self._iri_reference())
        token = self.expect("name", "an IRI")
        prefix, _, local = token.text.partition(":")
        if prefix not in self.prefixes:
            declare = f"Declare it with PREFIX {prefix}: <...>, or in an ontology file."
            remedy = did_you_mean(prefix + ":", (p + ":" for p in self.prefixes if p), declare)
            raise self.error(f"The prefix '{prefix}:' is not declared", remedy, token)
        return Iri(self.prefixes[prefix] + re.sub(r"\\(.)", r"\1", local))

    def variable(self) -> Var:
        return Var(self.expect("var", "a variable").text[1:])

    def variable_or_iri(self) -> Var | Iri:
        if self.at("var"):
            return self.variable()
        token = self.next
        return cast(Iri, self.admit(self.iri(), token))

    def string(self) -> str:
        token = self.expect("string", "a string")
        quotes = 3 if token.text[:3] in ('"""', "'''") else 1
        return self.unescape(token.text[quotes:-quotes], token)

    def constant(self) -> Constant:
        token = self.next
        return self.admit(self._constant(), token)

    def _constant(self) -> Constant:
        if self.at("iri", "name"):
            return self.iri()
        if token := self.accept(*NUMBERS):
            return Literal(token.text, XSD + token.key)
        if token := self.accept("TRUE", "FALSE"):
            return Literal(token.key.lower(), BOOLEAN)
        if not self.at("string"):
            raise self.expected("a variable, an IRI or a literal")
        text = self.string()
        if token := self.accept("language"):
            return Literal(text, token.text.lower())
        return Literal(text, self.iri().value) if self.accept("^^") else Literal(text)

    def triples(self, paths: bool) -> list[n.Triple]:
        """TriplesBlock, or without `paths` TriplesTemplate."""
        found: list[n.Triple] = []
        while self.at(*TERM_STARTS):
            before = len(found)
            subject = self._node(found, paths)
            if len(found) == before or self.at(*_VERB_STARTS):
                self._properties(subject, found, paths)
            if not self.accept("."):
                if self.at(*TERM_STARTS):
                    raise self.expected("'.' or ';'", "End the triple before it with one of them.")
                break
        return found

    def _state(self, found: list[n.Triple], triple: n.Triple, token: Token, at: int) -> None:
        if len(self.places) >= MAX_TRIPLES:
            cause = f"There are more than {MAX_TRIPLES:,} triple patterns"
            raise self.error(cause, "Split the query.")
        found.insert(at, triple)
        self.places.append((triple, token))

    def _properties(self, subject: n.PatternTerm, found: list[n.Triple], paths: bool) -> None:
        while True:
            token = self.next
            if not self.at(*_VERB_STARTS):
                raise self.expected("a property")
            verb = self.variable() if self.at("var") else self._path() if paths else self._link()
            while True:
                at = len(found)  # before the triples of a nested object, as written
                self._state(found, n.Triple(subject, verb, self._node(found, paths)), token, at)
                if not self.accept(","):
                    break
            if not self.at(";"):
                return
            while self.accept(";"):
                pass
            if not self.at(*_VERB_STARTS):
                return

    def _node(self, found: list[n.Triple], paths: bool) -> n.PatternTerm:
        if self.at("var"):
            return self.variable()
        if token := self.accept("blank"):
            if self._label_blocks.setdefault(token.text, self.block) != self.block and paths:
                cause = f"The blank node {token.text} is used in two basic graph patterns"
                raise self.error(cause, "Use a variable.", token)
            return Var("." + token.text)
        if self.accept("["):
            node = self.fresh()
            if not self.at("]"):
                with self.nested():
                    self._properties(node, found, paths)
            self.expect("]")
            return node
        if self.at("("):
            with self.nested():
                return self._collection(found, paths)
        return self.constant()

    def _collection(self, found: list[n.Triple], paths: bool) -> n.PatternTerm:
        token = self.take()
        items = []
        while not self.accept(")"):
            items.append(self._node(found, paths))
        rest: n.PatternTerm = Iri(RDF + "nil")
        for item in reversed(items):
            cell = self.fresh()
            self._state(found, n.Triple(cell, Iri(RDF + "first"), item), token, len(found))
            self._state(found, n.Triple(cell, Iri(RDF + "rest"), rest), token, len(found))
            rest = cell
        return rest

    def _link(self) -> Iri:
        return Iri(TYPE) if self.accept("a") else self.iri()

    def _path(self) -> n.Path:
        options = [self._sequence()]
        while self.accept("|"):
            options.append(self._sequence())
        return options[0] if len(options) == 1 else n.Alternative(tuple(options))

    def _sequence(self) -> n.Path:
        steps = [self._step()]
        while self.accept("/"):
            steps.append(self._step())
        return steps[0] if len(steps) == 1 else n.Sequence(tuple(steps))

    def _step(self) -> n.Path:
        inverse = self.accept("^")
        if self.accept("!"):
            path = self._negated_set()
        elif self.accept("("):
            with self.nested():
                path = self._path()
            self.expect(")")
        else:
            path = self._link()
        if token := self.accept("?", "*", "+"):
            path = n.Repeat(path, zero=token.key != "+", many=token.key != "?")
        return n.Inverse(path) if inverse else path

    def _negated_set(self) -> n.Path:
        forward: list[Iri] = []
        backward: list[Iri] = []
        bracketed = self.accept("(")
        more = not (bracketed and self.at(")"))
        while more:
            (backward if self.accept("^") else forward).append(self._link())
            more = bool(bracketed and self.accept("|"))
        if bracketed:
            self.expect(")")
        ahead, back = n.NegatedSet(tuple(forward)), n.Inverse(n.NegatedSet(tuple(backward)))
        return ahead if not backward else n.Alternative((ahead, back)) if forward else back
