"""What a demand on variables asks of the rows of one scan."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from urllib.parse import unquote

from bolster.algebra import nodes as n
from bolster.model.restriction import EVERY_ROW, NO_ROW, Compared, Restriction, all_of, any_of
from bolster.model.shapes import may_equal
from bolster.model.templates import Template
from bolster.model.terms import Constant, Iri, Literal, Var
from bolster.model.views import Attribute, KeyedNode, Same, Tagged, TermMap
from bolster.vocabulary import STRING

MIRRORED = {"=": "=", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_MOST_READINGS = 64  # of one IRI by a template that is not injective


@dataclass(frozen=True, slots=True)
class Among:
    variable: Var
    terms: frozenset[Constant]


Demand = Among | n.Expression


def restriction(scan: n.Scan, demands: Iterable[Demand]) -> Restriction:
    terms = {binding.variable: binding.term for binding in scan.bindings if binding.guard is None}
    pairs = ((c.left, c.right) for c in scan.conditions if isinstance(c, Same))
    fixed = (
        _among(term, [constant])
        for pair in pairs
        for term, constant in (pair, pair[::-1])
        if isinstance(constant, Iri | Literal)
    )
    return all_of([*fixed, *(_test(demand, terms) for demand in demands)])


def _test(demand: Demand, terms: Mapping[Var, TermMap]) -> Restriction:
    match demand:
        case Among(variable, constants) if variable in terms:
            return _among(terms[variable], constants)
        case n.Call("&&", parts):
            return all_of(_test(part, terms) for part in parts)
        case n.Call("||", parts):
            return any_of(_test(part, terms) for part in parts)
        case n.Call("IN", (left, *options)):
            return any_of(_test(n.Call("=", (left, option)), terms) for option in options)
        case n.Call("!", (n.Call("<", (Var() as variable, Literal() as value)),)):
            # Unlike >= it is true of NaN, which the databases that have it take to be greatest.
            return _test(n.Call(">=", (variable, value)), terms)
        case n.Call(name, (Iri() | Literal() as constant, Var() | n.Call() as other)):
            mirrored = name if name == "SAMETERM" else MIRRORED.get(name)
            return _test(n.Call(mirrored, (other, constant)), terms) if mirrored else EVERY_ROW
        case n.Call(name, (Var() as variable, Iri() | Literal() as constant)) if variable in terms:
            return _compared(terms[variable], name, constant)
        case n.Call("=", (n.Call("STR", (Var() as variable,)), Literal() as text)):
            term = terms.get(variable) if text.tag == STRING else None
            if isinstance(term, Attribute):
                return Compared(term, "=", frozenset({text.value}))
            return _among(term, [Iri(text.value)]) if isinstance(term, KeyedNode) else EVERY_ROW
        case _:
            return EVERY_ROW


def _compared(term: TermMap, operator: str, constant: Constant) -> Restriction:
    if operator == "SAMETERM" or (operator == "=" and isinstance(constant, Iri)):
        return _among(term, [constant])
    if isinstance(term, Attribute) and isinstance(constant, Literal):
        is_pushed = operator in MIRRORED and operator != "!="
        return Compared(term, operator, frozenset({constant})) if is_pushed else EVERY_ROW
    return EVERY_ROW


def _among(term: TermMap, constants: Iterable[Constant]) -> Restriction:
    possible = [constant for constant in constants if may_equal(term, constant)]
    if not possible:
        return NO_ROW
    if isinstance(term, Attribute | Tagged):
        attribute = term.text if isinstance(term, Tagged) else term
        return Compared(attribute, "=", frozenset(constant.value for constant in possible))
    if not isinstance(term, KeyedNode) or term.blank:
        return EVERY_ROW
    found = [keys_of(term.template, constant.value) for constant in possible]
    if None in found:
        return EVERY_ROW
    keys = [key for each in found for key in each or ()]
    holes = zip(term.keys, zip(*keys, strict=True), strict=False)
    tests = (Compared(a, "=", frozenset(texts)) for a, texts in holes if isinstance(a, Attribute))
    return all_of(tests) if keys else NO_ROW


def keys_of(template: Template, iri: str) -> list[tuple[str, ...]] | None:
    """Every way to fill the template that gives the IRI; None if there may be too many."""
    first, *rest = template.parts
    if not template.matches(iri):
        return []
    cuts = list(islice(_cuts(iri[len(first) :], rest), _MOST_READINGS + 1))
    keys = (cut if template.raw else tuple(map(unquote, cut)) for cut in cuts)
    return None if len(cuts) > _MOST_READINGS else [k for k in keys if template.fill(k) == iri]


def _cuts(text: str, separators: list[str]) -> Iterator[tuple[str, ...]]:
    separator, *rest = separators
    if not rest:
        if text.endswith(separator):
            yield (text[: len(text) - len(separator)],)
        return
    for end in (i for i in range(1, len(text)) if text.startswith(separator, i)):
        yield from ((text[:end], *more) for more in _cuts(text[end + len(separator) :], rest))
