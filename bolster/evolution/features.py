"""Proposing a feature for a new column, in the ontology and in the view."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from bolster.catalog.spelling import column_name, prefixed
from bolster.evolution.yaml_edits import span, with_value
from bolster.model.datatypes import holds, primitive
from bolster.model.fields import name_of
from bolster.model.names import abbreviates, camel, folded, identified, is_code, unused, words
from bolster.model.ontology import Ontology
from bolster.model.profiles import ColumnProfile
from bolster.model.release import Release
from bolster.model.terms import Iri, local_name
from bolster.model.views import Attribute, TermMap
from bolster.model.wrapper import Wrapper
from bolster.vocabulary import (
    BOOLEAN,
    DATE,
    DATE_TIME,
    DECIMAL,
    DOUBLE,
    INTEGER,
    OWL,
    RDFS,
    STRING,
    TYPE,
)

_RANGES = {"integer": INTEGER, "decimal": DECIMAL, "boolean": BOOLEAN, "date": DATE}
_NEW_FILE = "ontology/added.ttl"
_LINE = 100


@dataclass(frozen=True, slots=True)
class Proposal:
    path: tuple[str, ...]  # as the wrapper will name the column
    feature: str
    range: str | None  # None if the ontology has the feature already
    after: str  # the variable of a value of the same node


def propose(
    wrapper: Wrapper,
    path: tuple[str, ...],
    profile: ColumnProfile,
    ontology: Ontology,
    earlier: Iterable[Proposal],
    as_text: bool,
) -> Proposal | None:
    """None if the view has no node that it could describe."""
    found = _neighbour(wrapper, wrapper.entry_of(name_of(path)))
    if found is None:
        return None
    node, after, beside = found
    datatype = STRING if as_text else _datatype(path[-1], profile)
    taken = {each.feature for each in earlier}
    used = {a.predicate.value for a in wrapper.stated if isinstance(a.predicate, Iri)} | taken
    classes = {
        a.object.value
        for a in wrapper.atoms
        if (a.subject, a.predicate) == (node, Iri(TYPE)) and isinstance(a.object, Iri)
    }

    def fits(feature: str) -> bool:
        wanted = primitive(ontology.features[feature] or datatype)
        is_key = any(feature in key.features for key in ontology.keys.values())
        is_allowed = ontology.properties[feature].subject_classes <= classes and not is_key
        return is_allowed and (wanted == STRING or holds(wanted, datatype))

    free = [each for each in sorted(ontology.features) if each not in used and fits(each)]
    same = (each for each in free if folded(local_name(each)) == folded(path[-1]))
    short = (each for each in free if abbreviates(words(path[-1]), words(local_name(each))))
    if known := next(same, None) or next(short, None):
        return Proposal(path, known, None, after)
    names = map(local_name, (*ontology.superclasses, *ontology.properties, *taken))
    name = unused(camel(word for each in path for word in words(each)), list(names))
    return Proposal(path, beside.removesuffix(local_name(beside)) + name, datatype, after)


def _datatype(name: str, profile: ColumnProfile) -> str:
    is_label = is_code(name) or identified(words(name)) is not None
    if profile.mixed or (profile.type != "date" and (is_label or profile.stored == "text")):
        return STRING
    found = _RANGES.get(profile.type, STRING)
    if found == DATE and profile.length > 10:
        return DATE_TIME
    return DOUBLE if found == DECIMAL and profile.length > 12 else found


def _neighbour(wrapper: Wrapper, entry: str | None) -> tuple[TermMap, str, str] | None:
    """The node with the most values of the record or element, its last variable and feature."""
    view, values = wrapper.declaration.view or "", []
    for atom in wrapper.stated:
        if isinstance(atom.object, Attribute) and isinstance(atom.predicate, Iri):
            entries = {wrapper.entry_of(c) for c in wrapper.attributes[atom.object].columns}
            places = list(_variable(atom.object.name).finditer(view))
            if entries == {entry} and len(places) == 1:
                values.append(
                    (places[0].start(), atom.subject, atom.object.name, atom.predicate.value)
                )
    counts = Counter(each[1] for each in values)
    return max(values, key=lambda each: (counts[each[1]], each[0]))[1:] if values else None


def _variable(name: str) -> re.Pattern[str]:
    return re.compile(rf"[?$]{re.escape(name)}\b(?!\s*,)")


def with_features(
    text: str, wrapper: Wrapper, proposals: list[Proposal], optional: bool, release: Release
) -> tuple[str, dict[str, str]]:
    """The wrapper's text, and that of the ontology's file if it changes."""
    taken = [*re.findall(r"[?$](\w+)", wrapper.declaration.view or ""), *wrapper.formulas]
    last: dict[str, str] = {}
    for each in proposals:
        variable = column = name_of(each.path)
        if not re.fullmatch(r"[A-Za-z_]\w*", column, re.ASCII) or column in taken:
            variable = unused(camel(words(column)), [*taken, *wrapper.mentioned])
            text = with_value(text, ("attributes", variable), column_name(each.path))
        if optional:
            text = with_value(text, ("columns", column, "optional"), True)
        said = f"{prefixed(each.feature, release.ontology.prefixes)} ?{variable}"
        text = _with_triple(text, last.get(each.after, each.after), said)
        taken.append(variable)
        last[each.after] = variable
    new = [each for each in proposals if each.range]
    return text, _declared(new, release) if new else {}


def _with_triple(text: str, after: str, said: str) -> str:
    start, end = span(text, ("view",))
    found = _variable(after).search(text, start, end)
    assert found
    line = text[text.rfind("\n", 0, found.end()) + 1 : found.end()]
    joint = " ; "
    if text[start] == "|" and len(line) + len(said) + 5 > _LINE:
        indent = len(line) - len(line.lstrip()) + 3 * (line.lstrip()[0] in "?$[")
        joint = " ;\n" + " " * indent
    return text[: found.end()] + joint + said + text[found.end() :]


def _prefixes(turtle: str) -> dict[str, str]:
    return dict(re.findall(r"(?im)^\s*@?prefix\s+([\w-]*):\s*<([^>]*)>", turtle))


def _turtle_files(documents: Mapping[str, str]) -> list[str]:
    return sorted(p for p in documents if p.startswith("ontology/") and p.endswith(".ttl"))


def _declared(proposals: list[Proposal], release: Release) -> dict[str, str]:
    """They go into the file that has a prefix for them."""
    documents, first = release.documents, proposals[0].feature
    own = (
        p for p in _turtle_files(documents) if prefixed(first, _prefixes(documents[p]))[0] != "<"
    )
    path = next(own, _NEW_FILE)
    text = documents.get(path, "")
    lines, prefixes = [], _prefixes(text)
    for each in proposals:
        terms = (each.feature, OWL + "DatatypeProperty", RDFS + "range", str(each.range))
        lines.append("{} a {} ; {} {} .\n".format(*(prefixed(term, prefixes) for term in terms)))
    return {path: text + "\n" * (text[-1:] not in ("", "\n")) + "".join(lines)}


def with_range(
    documents: Mapping[str, str], feature: str, datatype: str, ontology: Ontology
) -> dict[str, str]:
    """Nothing, unless a Turtle file states its range in the usual way."""
    for path in _turtle_files(documents):
        text, prefixes = documents[path], _prefixes(documents[path])
        terms = (feature, RDFS + "range", str(ontology.features[feature]))
        subject, verb, old = (re.escape(prefixed(each, prefixes)) for each in terms)
        said = rf"(?ms)^[ \t]*{subject}\s(?:(?!\.\s).)*?{verb}\s+({old})(?!\w)"
        if found := re.search(said, text):
            return {
                path: text[: found.start(1)] + prefixed(datatype, prefixes) + text[found.end(1) :]
            }
    return {}
