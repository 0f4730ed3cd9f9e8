"""Giving each source, field and link a term: the ontology's, or else a new one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from bolster.catalog.spelling import prefixed
from bolster.interchange.suggest.matching import Matcher
from bolster.interchange.suggest.model import Field, Link, Source
from bolster.interchange.suggest.registered import Registered
from bolster.model.names import camel, folded, identified, unused, words
from bolster.model.terms import local_name

_OWN_PREFIX, _OWN_NAMESPACE = "data", "http://example.org/data/"


@dataclass
class Term:
    iri: str
    kind: str  # its class in OWL
    label: str
    source: Source  # the first to need it
    range: str | None = None


class Terms:
    def __init__(self, sources: Sequence[Source], registered: Registered, matcher: Matcher) -> None:
        """`sources` has those of arrays too."""
        self._registered, self._matcher, ontology = registered, matcher, registered.ontology
        self.prefix = "" if "" in ontology.prefixes else _OWN_PREFIX
        self.prefixes = {self.prefix: _OWN_NAMESPACE, **ontology.prefixes}
        self.new: dict[str, Term] = {}
        self.links: dict[Link | Source, str] = {}  # a source here is an array's
        self._known = {*ontology.superclasses, *ontology.properties}
        for source in sources:
            if not source.iri:
                source.features = matcher.features(source, "")
            if not (source.iri or source.is_scalars):
                source.iri = self._add([camel(source.noun, True)], "Class", source.name, source)
        for source in sources:
            self._name_properties(source)

    def short(self, iri: str) -> str:
        return prefixed(iri, self.prefixes)

    def _name_properties(self, source: Source) -> None:
        # A link's target holds the value, so that the row need not.
        linked = {link.fields[0] for link in source.links if len(link.fields) == 1}
        used = self._registered.uses.get(source.iri, {})
        for field in source.fields:
            if field in linked and field not in source.key:
                if source.features.get(field) not in used:
                    source.features.pop(field, None)
            elif field not in source.features:
                source.features[field] = self._feature(source, field)
        taken: list[str] = []
        for link in source.links:
            name = link.target.noun
            if len(link.fields) == 1:
                stem = identified(link.fields[0].words)
                stem = link.fields[0].words if stem is None else stem
                name = name if "".join(name).startswith("".join(stem)) else stem
            label = ", ".join(each.label for each in link.fields)
            self.links[link] = self._link(source, link.target, name, label, taken)
            taken.append(self.links[link])
        for child in (each for each in source.children if not each.is_scalars):
            self.links[child] = self._link(source, child, child.noun, child.name, taken)
            taken.append(self.links[child])

    def _feature(self, source: Source, field: Field) -> str:
        name = field.words or ("column",)
        if field.label == source.array:
            name = source.noun if source.is_scalars else ("value",)
        options = [camel(name), camel((*source.noun, *name))]
        if identified(name) == () and field in source.key:  # `id` says nothing where it is linked
            options.reverse()
        taken = source.features.values()
        label = field.label if words(field.label) == field.words else " ".join(field.words)
        return self._add(options, "DatatypeProperty", label, source, field.datatype, taken)

    def _link(
        self, source: Source, target: Source, name: tuple[str, ...], label: str, taken: list[str]
    ) -> str:
        registered = self._registered
        names = {"".join(name), "has" + "".join(name), folded(label)}
        between = sorted(registered.links.get((source.iri, target.iri), ()))
        uses = registered.uses.get(source.iri, {})
        fitting = [
            each
            for each in sorted(registered.ontology.links)
            if each not in taken and self._matcher.allows(source.iri, each, target.iri)
        ]
        follows = registered.ontology.properties
        named = [e for e in fitting if names & (registered.names(e) | uses.get(e, set()))]
        meant = [
            each
            for each in fitting
            if each in between or (follows[each].subject_classes and follows[each].object_classes)
        ]
        # `seller_id` has a role of its own, which the one link between two classes may not be.
        if found := named or (meant if len(meant) == 1 and name == target.noun else []):
            return min(found, key=lambda each: each not in between)
        options = [camel(name), camel(("has", *name))]
        return self._add(options, "ObjectProperty", label, source, None, taken)

    def _add(
        self,
        names: list[str],
        kind: str,
        label: str,
        source: Source,
        range: str | None = None,
        taken: Iterable[str] = (),
    ) -> str:
        """The first name that is free, or that a like property was just drafted under."""
        namespace, held = self.prefixes[self.prefix], set(taken)
        for iri in (namespace + name for name in names):
            like = self.new.get(iri)
            if (
                like
                and kind != "Class"
                and (like.kind, like.range) == (kind, range)
                and iri not in held
            ):
                return iri
            if not like and iri not in self._known:
                break
        else:
            iri = namespace + unused(names[-1], [*map(local_name, (*self._known, *self.new))])
        self.new[iri] = Term(iri, kind, label, source, range)
        return iri
