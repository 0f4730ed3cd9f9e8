"""The drafts, as text. Whatever comes from the data is quoted, or escaped within a comment."""

import re
import textwrap
from collections.abc import Iterator
from typing import Any

import pyoxigraph as ox

from bolster.catalog.spelling import block, flow, visible
from bolster.interchange.suggest.model import Field, Source, Version
from bolster.interchange.suggest.terms import Term, Terms
from bolster.model.names import camel, unused, words
from bolster.model.terms import local_name
from bolster.vocabulary import OWL, RDFS, XSD

DRAFTED = "# Drafted by `bolster suggest`"
_SHOWN_FEATURES = 6
_SHOWN_PROBLEMS = 5


def doubts_of(source: Source, version: Version) -> list[str]:
    parts = source.with_arrays()
    fields = [each for part in parts for each in part.fields if version in each.columns]
    found = [source.key_doubt, *(each.key_doubt for each in parts if each.key)]
    found += (doubt for each in parts for doubt in each.doubts)
    found += (*version.doubts, *(doubt for each in fields for doubt in each.doubts))
    found += version.problems[:_SHOWN_PROBLEMS]
    return list(dict.fromkeys(filter(None, found)))


def wrapper(source: Source, name: str | None, version: Version, terms: Terms) -> str:
    """`name` is that of the source, if the wrapper is not named so."""
    view = _View(version, terms)
    view.add(source)
    files = f" in {len(version.files):,} files" * (len(version.files) > 1)
    size = (
        ""
        if version.rows is None
        else f" from {version.rows:,} row{'s' * (version.rows != 1)}{files}"
    )
    lines = [f"{DRAFTED}{size}."]
    lines += (line for doubt in doubts_of(source, version) for line in _doubt(doubt))
    lines += [f"source: {flow(name)}"] if name else []
    rules = {each.columns[version].label: each.rules for each in view.variables if each.rules}
    rules |= {each: {**rules.get(each, {}), "optional": True} for each in version.optional}
    sections: dict[str, dict[str, Any]] = {
        "read": version.read,
        "unnest": {name: each.expression for name, each in version.arrays.items()},
        "columns": rules,
        "attributes": view.attributes,
    }
    for key, entries in sections.items():
        lines += [f"{key}:"] if entries else []
        lines += (f"  {flow(entry)}: {block(value)}" for entry, value in entries.items())
    return "\n".join([*lines, "view: |", *(f"  {line}" for line in view.lines)]) + "\n"


def graph_wrapper(read: dict[str, Any]) -> str:
    return f"{DRAFTED}. An RDF file needs no view.\nread: {flow(read)}\n"


class _View:
    def __init__(self, version: Version, terms: Terms) -> None:
        self._version, self._terms = version, terms
        self._taken = [*(each.label for each in version.columns), *version.arrays]
        self.variables: dict[Field, str] = {}
        self.attributes: dict[str, str] = {}
        self.lines: list[str] = []

    def _variable(self, name: tuple[str, ...]) -> str:
        self._taken.append(unused(camel(name), self._taken))
        return self._taken[-1]

    def _value(self, field: Field) -> str:
        if field not in self.variables:
            column = field.columns[self._version]
            if column.plain and re.fullmatch(r"[A-Za-z_]\w*", column.label, re.ASCII):
                self.variables[field] = column.label
            else:
                self.variables[field] = name = self._variable(field.words)
                self.attributes[name] = column.expression
        return f"?{self.variables[field]}"

    def _node(self, name: tuple[str, ...]) -> str:
        is_free = camel(name).casefold() not in map(str.casefold, self._taken)
        return "?" + self._variable(name if is_free else ("the", *name))

    def _features(self, source: Source) -> list[str]:
        return [
            f"{self._terms.short(source.features[each])} {self._value(each)}"
            for each in source.fields
            if each in source.features and self._version in each.columns
        ]

    def add(self, source: Source, node: str | None = None) -> None:
        short, node = self._terms.short, node or self._node(source.noun)
        said, others, children = [f"a {short(source.iri)}", *self._features(source)], [], []
        for link in source.links:
            if all(self._version in each.columns for each in link.fields):
                target, other = link.target, self._node(link.target.noun)
                pairs = zip(target.key, link.fields, strict=True)
                key = (f"{short(target.features[part])} {self._value(by)}" for part, by in pairs)
                said.append(f"{short(self._terms.links[link])} {other}")
                others.append(f"{other} a {short(target.iri)} ; {' ; '.join(key)} .")
        for child in (each for each in source.children if each.array in self._version.arrays):
            if child.is_scalars:
                said += self._features(child)
            else:
                children.append((child, self._node(child.noun)))
                said.append(f"{short(self._terms.links[child])} {children[-1][1]}")
        statement = " ;\n    ".join(said)
        self.lines += [*f"{node} {statement} .".split("\n"), *others]
        for child, other in children:
            self.add(child, other)


def ontology(terms: Terms) -> str:
    prefixes = {terms.prefix: terms.prefixes[terms.prefix], "owl": OWL, "rdfs": RDFS, "xsd": XSD}
    lines = [f"{DRAFTED}: the terms that the ontology lacked."]
    lines += (f"@prefix {prefix}: <{namespace}> ." for prefix, namespace in prefixes.items())
    for source in dict.fromkeys(term.source for term in terms.new.values()):
        lines.append("")
        for term in (each for each in terms.new.values() if each.source is source):
            lines += _declaration(term, terms, prefixes)
    return "\n".join(lines) + "\n"


def _declaration(term: Term, terms: Terms, prefixes: dict[str, str]) -> Iterator[str]:
    def short(iri: str) -> str:
        text = terms.short(iri)
        prefix = text.partition(":")[0]
        return text if prefixes.get(prefix, "") == terms.prefixes.get(prefix) else f"<{iri}>"

    source, said = term.source, [f"a owl:{term.kind}"]
    if term.kind == "Class" and source.key:
        yield from _doubt(source.key_doubt) if source.key_doubt else ()
        said.append(f"owl:hasKey ({' '.join(short(source.features[f]) for f in source.key)})")
    said += [f"rdfs:range {short(term.range)}"] if term.range else []
    if term.label.casefold() != local_name(term.iri).casefold():
        said.append(f"rdfs:label {ox.Literal(visible(term.label))}")
    yield f"{short(term.iri)} {' ; '.join(said)} ."


def query(source: Source, terms: Terms) -> str:
    features = [source.features[each] for each in source.fields if each in source.features]
    names: list[str] = []
    for feature in features[:_SHOWN_FEATURES]:
        names.append(unused(camel(words(local_name(feature))), ["node", *names]))
    patterns = [
        f"  OPTIONAL {{ ?node {terms.short(feature)} ?{name} }}\n"
        for feature, name in zip(features, names, strict=False)
    ]
    selected = " ".join(f"?{name}" for name in names or ["node"])
    start = f"{DRAFTED}.\nSELECT {selected} {{\n  ?node a {terms.short(source.iri)} .\n"
    return f"{start}{''.join(patterns)}}}\nLIMIT 10\n"


def _doubt(text: str) -> list[str]:
    return textwrap.wrap(
        visible(text),
        100,
        initial_indent="# DOUBT: ",
        subsequent_indent="#   ",
        break_on_hyphens=False,
    )
