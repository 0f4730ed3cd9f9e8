"""The parameters of a saved query, declared in comments: `# parameter ?app xsd:integer = 1`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from bolster.errors import InvalidInput, did_you_mean
from bolster.model.datatypes import LEXICAL_SPACE, NATIVE, canonical
from bolster.model.ontology import expanded
from bolster.model.terms import IRI_TAG, Constant, Iri, Literal, Var, is_absolute
from bolster.sparql.query import parse_term
from bolster.vocabulary import STRING, XSD

_DECLARATION = re.compile(r"\s*#\s*parameter\s+[?$](\w+)(?:\s+(\S+)\s*(?:=\s*(.*?)\s*)?|.*)")
_MISSPELT = re.compile(r"(?i)\s*#\W*param\w*\W+\w+\W+(xsd:\w+|iri)\b.*")
_FORM = (
    "Write it as: # parameter ?name xsd:integer = 1. The type may be iri, and the default left out."
)


@dataclass(frozen=True, slots=True)
class Parameter:
    name: str
    tag: str
    default: str | None


def parameters_of(text: str, prefixes: Mapping[str, str]) -> list[Parameter]:
    if not re.search("(?i)param", text):
        return []
    found = []
    for number, line in enumerate(re.split(r"\r\n?|\n", text.removeprefix("\ufeff")), 1):
        if declared := _DECLARATION.fullmatch(line):
            name, written, default = declared.groups()
            tag = IRI_TAG if written == IRI_TAG else _datatype(written or "", prefixes)
            if tag is None:
                raise InvalidInput(f"The parameter ?{name} has no known type", _FORM, line=number)
            found.append(Parameter(name, tag, default and _unquoted(default)))
        elif _MISSPELT.fullmatch(line):  # passed over, it would leave the variable free
            raise InvalidInput("This is not quite a parameter's declaration", _FORM, line=number)
    return found


def _unquoted(default: str) -> str:
    return default[1:-1] if re.fullmatch("\".*\"|'.*'", default) else default


def _datatype(written: str, prefixes: Mapping[str, str]) -> str | None:
    try:
        term = parse_term(written, prefixes)
    except InvalidInput:
        return None
    known = term.value in (STRING, XSD + "anyURI", *LEXICAL_SPACE) or not term.value.startswith(XSD)
    return term.value if isinstance(term, Iri) and known else None


def bind_arguments(
    text: str, given: Mapping[str, str], prefixes: Mapping[str, str]
) -> dict[Var, Constant]:
    """Each parameter's term. An argument is only ever a value: it is never read as SPARQL."""
    declared = {parameter.name: parameter for parameter in parameters_of(text, prefixes)}
    for name in given.keys() - declared.keys():
        known = f"Its parameters are: {', '.join(declared) or 'none'}."
        raise InvalidInput(
            f"The query has no parameter '{name}'", did_you_mean(name, declared, known)
        )
    return {
        Var(name): _argument(p, given.get(name, p.default), prefixes)
        for name, p in declared.items()
    }


def _argument(parameter: Parameter, value: str | None, prefixes: Mapping[str, str]) -> Constant:
    name, tag = parameter.name, parameter.tag
    if value is None:
        raise InvalidInput(f"The parameter '{name}' has no value", f"Give one, as in {name}=...")
    if re.search("[\ud800-\udfff]", value):
        raise InvalidInput(f"The parameter '{name}' is not valid Unicode text", "Send it as UTF-8.")
    if tag == IRI_TAG:
        iri = expanded(value, prefixes)
        if is_absolute(iri):
            return Iri(iri)
    elif tag in NATIVE:
        if spelled := canonical(value, tag):
            return Literal(spelled, tag)
    elif re.fullmatch(LEXICAL_SPACE.get(tag, "(?s:.*)"), value):
        return Literal(value, tag)
    wanted = tag.replace(XSD, "xsd:")
    raise InvalidInput(f"The parameter '{name}' is '{value}'", f"Give a valid {wanted}.")
