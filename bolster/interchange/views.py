"""A mapping's terms as a wrapper's view, with the `nodes`, `literals` and `attributes` for it."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from bolster.errors import InvalidInput
from bolster.interchange.drafts import Draft, Names, Vocabulary
from bolster.interchange.mapping import Computed, Term, Text
from bolster.model.datatypes import LEXICAL_SPACE
from bolster.model.terms import Iri, Literal, is_absolute
from bolster.sql import text as sql
from bolster.vocabulary import DATE_TIME, DOUBLE, INTEGER, RDFS, STRING

OWN_TYPE = RDFS + "Literal"  # as a literal's datatype: that of its column
_SCHEME = "[A-Za-z][A-Za-z0-9+.-]*:"
_Rule = dict[str, str]


@dataclass(frozen=True, slots=True)
class Field:
    """What a reference gives. It is a `column` if no expression is needed to reach it."""

    name: str
    sql: str
    column: bool
    datatype: str | None  # None where only the data tells
    has_fractions: bool = False  # it is a JSON number, and not always a whole one

    @property
    def text(self) -> str:
        """Its lexical form, as an operand of `||` or the first argument of a text function."""
        if self.datatype == STRING and self.column:
            return self.sql
        cast = sql.cast(self.sql, "VARCHAR")
        return f"replace({cast}, ' ', 'T')" if self.datatype == DATE_TIME else cast


Fields = Callable[[str], Field]


def column(name: str, datatype: str | None) -> Field:
    return Field(name, sql.identifier(name), True, datatype)


def concatenation(text: Text, fields: Fields, wrap: str = "{}") -> str:
    pieces = [sql.string(text.parts[0])]
    for reference, part in zip(text.references, text.parts[1:], strict=True):
        pieces += [wrap.format(fields(reference).text), sql.string(part)]
    return " || ".join(piece for piece in pieces if piece != "''") or "''"


def literal_tag(term: Term, fields: Fields) -> str | None:
    """The datatype or language of all its literals. None for a node, or where the data tells."""
    if not isinstance(term, Computed):
        return term.tag if isinstance(term, Literal) else None
    if term.type != "Literal" or term.text is None or isinstance(term.datatype, Computed):
        return None
    if term.language:
        return None if term.language.references else "@" + term.language.parts[0]
    if term.datatype:
        return term.datatype.value
    reference = _natural_reference(term)
    return STRING if reference is None else fields(reference).datatype


def _natural_reference(term: Term) -> str | None:
    """The reference of a literal that takes its datatype from the data."""
    if not isinstance(term, Computed) or term.type != "Literal" or term.text is None:
        return None
    is_plain = not (term.is_template or term.language or term.datatype)
    return term.text.references[0] if is_plain and term.text.is_reference else None


class ViewWriter:
    def __init__(
        self,
        draft: Draft,
        columns: Iterable[str],
        vocabulary: Vocabulary,
        ranges: Mapping[str, str | None],
    ) -> None:
        """`ranges` has every feature, also those that the import declares."""
        self._draft, self._vocabulary, self._ranges = draft, vocabulary, ranges
        self._names = Names(columns)
        self._attributes: dict[str, str] = {}  # by expression
        self._variables: dict[object, str] = {}
        self._plain: set[str] = set()  # the columns that are variables under their own name

    def add(self, subject: Term, predicate: Term, target: Term, own: Fields, other: Fields) -> None:
        """The object's references are to `other`."""
        name = predicate.value if isinstance(predicate, Iri) else ""
        verb = self._vocabulary.verb(name) if name else self.node(predicate, own, "property")
        written = self.node(subject, own, "subject")
        objects = self._numbers(target, name, other) or [self._object(target, name, other)]
        self._draft.triples += ((written, verb, each) for each in objects)

    def _numbers(self, term: Term, predicate: str, fields: Fields) -> list[str]:
        """RML types each JSON number on its own, and a column has one type. So it makes two."""
        reference = _natural_reference(term)
        if reference is None or not (value := fields(reference)).has_fractions:
            return []
        is_whole = f"regexp_full_match({value.text}, '-?[0-9]+')"
        parts = (("whole", is_whole, INTEGER), ("fraction", f"NOT {is_whole}", DOUBLE))
        return [
            self._literal(
                _Expression(
                    f"{value.name}_{name}", f"if({test}, {value.text}, NULL)", False, STRING
                ),
                self._fixed_rule(datatype, predicate),
            )
            for name, test, datatype in parts
        ]

    def _object(self, term: Term, predicate: str, fields: Fields) -> str:
        hint = re.split("[#/:]", predicate)[-1]
        if isinstance(term, Iri) and predicate in self._ranges:
            term = Computed("IRI", Text((term.value,)))  # a view gives a feature no constant IRI
        if isinstance(term, Literal):
            fits = self._ranges.get(predicate) in (None, term.tag)
            valid = re.fullmatch(LEXICAL_SPACE.get(term.tag, "(?s:.*)"), term.value)
            if not valid:
                raise InvalidInput(f"{term} is not a valid literal", "Correct it.")
            if fits and predicate not in self._vocabulary.ontology.links:
                return str(term)
            value = Field(hint, sql.string(term.value), False, STRING)
            return self._literal(value, self._fixed_rule(term.tag, predicate))
        if isinstance(term, Iri) or term.type != "Literal":
            return self.node(term, fields, hint)
        assert term.text is not None
        return self._literal(_field(term.text, fields, hint), self._rule(term, predicate, fields))

    def _rule(self, term: Computed, predicate: str, fields: Fields) -> _Rule:
        if term.language and term.language.references:
            return {"language_from": self._attribute(_field(term.language, fields, "language"))}
        if isinstance(term.datatype, Computed):
            return {"datatype_from": self._attribute(_iri(term.datatype, fields, "datatype"))}
        return self._fixed_rule(literal_tag(term, fields), predicate)

    def _fixed_rule(self, tag: str | None, predicate: str) -> _Rule:
        """No rule is needed where the feature's range says the same."""
        is_link = predicate in self._vocabulary.ontology.links
        if tag == self._ranges.get(predicate) and not is_link:
            return {}
        if tag and tag.startswith("@"):
            return {"language": tag[1:]}
        return {"datatype": self._vocabulary.name(tag or OWN_TYPE)}

    def _literal(self, value: Field, rule: _Rule) -> str:
        key = (value.sql, *rule.items())
        if key not in self._variables:
            name = value.name
            if value.column and re.fullmatch(r"[A-Za-z_]\w*", name) and name not in self._plain:
                self._plain.add(name)
            else:
                name = self._names.new(name)
                self._draft.section("attributes")[name] = value.sql
            if rule:
                self._draft.section("literals")[name] = rule
            self._variables[key] = f"?{name}"
        return self._variables[key]

    def _attribute(self, value: Field) -> str:
        """Its name, for a hole or a rule."""
        if value.column and not re.search("[{}]", value.name):
            return value.name
        if value.sql not in self._attributes:
            name = self._attributes[value.sql] = self._names.new(value.name)
            self._draft.section("attributes")[name] = value.text
        return self._attributes[value.sql]

    def node(self, term: Term, fields: Fields, hint: str) -> str:
        if not isinstance(term, Computed):
            return self._vocabulary.name(term.value)
        if term.text is None:
            return self._variables.setdefault(term.owner, f"_:b{len(self._variables)}")
        rule = self._node_rule(term, term.text, fields, hint)
        key = repr(rule)
        if key not in self._variables:
            name = self._names.new(hint)
            self._draft.section("nodes")[name] = rule
            self._variables[key] = f"?{name}"
        return self._variables[key]

    def _node_rule(self, term: Computed, text: Text, fields: Fields, hint: str) -> str | _Rule:
        fits = text.references and not re.search("[{}]", "".join(text.parts))
        if term.type == "BlankNode" and fits:
            return {"blank": self._template(text, fields)}
        if term.type == "BlankNode":
            return {"blank": f"{{{self._attribute(_field(text, fields, hint))}}}"}
        if term.type == "IRI" and term.is_template and fits:
            based = _based(term, text)
            if is_absolute(based.parts[0]):
                template = self._template(based, fields)
                # In brackets, its scheme is never taken for a prefix.
                return template if re.match("https?://", template) else f"<{template}>"
        return {"iri": self._attribute(_iri(term, fields, f"{hint}_iri"))}

    def _template(self, text: Text, fields: Fields) -> str:
        holes = (self._attribute(fields(reference)) for reference in text.references)
        pairs = zip(holes, text.parts[1:], strict=True)
        return text.parts[0] + "".join(f"{{{hole}}}{part}" for hole, part in pairs)


def _field(text: Text, fields: Fields, hint: str) -> Field:
    if text.is_reference:
        return fields(text.references[0])
    return _Expression(hint, concatenation(text, fields), False, STRING)


class _Expression(Field):
    """A field that is text already."""

    @property
    def text(self) -> str:
        return self.sql


def _based(term: Computed, text: Text) -> Text:
    """An escaped value holds no colon, so that the fixed parts tell whether IRIs are relative."""
    if re.match(_SCHEME, "x".join(text.parts)):
        return text
    if term.base is None:
        cause = f"the template '{'{...}'.join(text.parts)}' gives relative IRIs"
        raise InvalidInput(cause, "Give their base with --base.")
    return Text((term.base + text.parts[0], *text.parts[1:]), text.references)


def _iri(term: Computed, fields: Fields, hint: str) -> Field:
    """The whole IRI as one value."""
    assert term.text is not None
    if term.is_template and term.type != "UnsafeIRI":
        whole = concatenation(_based(term, term.text), fields, "url_encode({})")
        return _Expression(hint, whole, False, STRING)
    value = _field(term.text, fields, hint)
    if term.base is None or is_absolute(term.text.parts[0]):
        return value
    base = f"if(regexp_matches({value.text}, '^{_SCHEME}'), '', {sql.string(term.base)})"
    return _Expression(hint, f"{base} || {value.text}", False, STRING)
