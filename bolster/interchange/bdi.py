"""A scenario of the Big Data Integration ontology: a folder of graphs, mappings and queries."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from bolster.errors import InvalidInput
from bolster.interchange.drafts import Draft, Import, Names, Vocabulary, turtle
from bolster.interchange.locate import Files
from bolster.model.terms import is_absolute, local_name
from bolster.sql.text import identifier
from bolster.vocabulary import BDI_GLOBAL, BDI_SOURCE, OWL, RDFS, SCHEMA, TYPE

PARTS = ("prefixes.txt", "global_graph.txt", "source_graph.txt", "mappings.txt")
QUERIES = "queries.txt"
_HAS_FEATURE, _SUBCLASS = BDI_GLOBAL + "hasFeature", RDFS + "subClassOf"
_Triple = tuple[str, str, str]


def _lines(text: str) -> Iterator[tuple[int, str]]:
    numbered = enumerate(map(str.strip, text.splitlines()), 1)
    return ((number, line) for number, line in numbered if line and not line.startswith("#"))


def read_prefixes(text: str) -> dict[str, str]:
    prefixes = {}
    for number, line in _lines(text):
        found = re.fullmatch(r"([A-Za-z][\w-]*)\s+(\S+)", line)
        if not found or not is_absolute(found[2]):
            remedy = "Write a prefix, a space and an IRI."
            raise InvalidInput(f"'{line}' is no prefix", remedy, file=PARTS[0], line=number)
        prefixes[found[1]] = found[2]
    return prefixes


@dataclass
class _Pattern:
    """A subgraph of the global graph, as triples over a variable for each concept."""

    triples: list[_Triple]
    nodes: dict[str, str]  # the variable of each concept
    features: list[tuple[str, str]]  # concepts, each with a feature that is still to be stated


class Scenario:
    def __init__(self, texts: Mapping[str, str], vocabulary: Vocabulary) -> None:
        self._texts, self._vocabulary = texts, vocabulary
        self._prefixes = read_prefixes(texts["prefixes.txt"])
        self._global = self._graph("global_graph.txt")
        self._source = list(self._graph("source_graph.txt").values())
        edges = self._global.values()
        marked = {s for s, p, o in edges if (p, o) == (_SUBCLASS, SCHEMA + "identifier")}
        self._keys: dict[str, list[str]] = defaultdict(list)
        for concept, predicate, feature in edges:
            if predicate == _HAS_FEATURE and feature in marked:
                self._keys[concept].append(feature)
        self._notes: list[str] = []

    def _iri(self, name: str, file: str, line: int | None) -> str:
        prefix, _, local = name.partition(":")
        iri = self._prefixes[prefix] + local if prefix in self._prefixes else name.strip("<>")
        if not is_absolute(iri) or (prefix not in self._prefixes and name[0] != "<"):
            remedy = "Write a prefixed name, with a prefix of prefixes.txt."
            raise InvalidInput(f"'{name}' names nothing", remedy, file=file, line=line)
        return iri

    def _triple(self, text: str, file: str, line: int | None) -> _Triple:
        if len(names := text.split()) != 3:
            raise InvalidInput(f"'{text}' is no triple", "Give three names.", file=file, line=line)
        subject, predicate, target = (self._iri(name, file, line) for name in names)
        return subject, predicate, target

    def _graph(self, file: str) -> dict[int, _Triple]:
        return {i: self._triple(line, file, i) for i, line in _lines(self._texts[file])}

    def imported(self, name: str, files: Files | None, wrappers: Names, queries: Names) -> Import:
        self._declare()
        result = Import([], {}, self._notes)
        for number, line in _lines(self._texts["mappings.txt"]):
            found = re.fullmatch(r"(\S+)-(\d+(?:\s*,\s*\d+)*)", line)
            listed = [int(each) for each in found[2].split(",")] if found else []
            if not found or not self._global.keys() >= set(listed):
                remedy = "Write `wrapper-n,n,n`, where each n is a line of global_graph.txt."
                raise InvalidInput(f"'{line}' is no mapping", remedy, file=PARTS[3], line=number)
            wrapper = self._iri(found[1], PARTS[3], number)
            draft = Draft(wrappers.new(local_name(wrapper)), {}, comments=[f"From {name}."])
            columns = self._fill(draft, wrapper, [self._global[each] for each in listed])
            if files:
                draft.keys["read"] = files.find(local_name(wrapper))
            else:
                csv.writer(header := io.StringIO(), lineterminator="\n").writerow(columns)
                result.files[f"data/{draft.name}.csv"] = header.getvalue()
                draft.keys["read"] = {"path": f"../data/{draft.name}.csv"}
            result.drafts.append(draft)
        if not files:
            self._notes.append("Each wrapper reads a file in data/ that has a header and no rows.")
        for number, query in enumerate(self._queries(), 1):
            result.files[f"queries/{queries.new(f'{name}_{number}')}.rq"] = query
        return result

    def _declare(self) -> None:
        """A term's role is taken from its edges, which scenarios keep better than its type."""
        known, state = self._vocabulary.ontology, self._vocabulary.state
        edges, above = list(self._global.values()), known.superclasses
        concepts = [s for s, p, o in edges if (p, o) == (TYPE, BDI_GLOBAL + "Concept")]
        for concept in dict.fromkeys([*concepts, *self._pattern(edges).nodes]):
            if concept not in known.superclasses:
                state(concept, TYPE, OWL + "Class")
            if concept in self._keys and concept not in known.keys:
                state(concept, OWL + "hasKey", tuple(self._keys[concept]))
        for subject, predicate, target in edges:
            if predicate == _HAS_FEATURE and target not in known.properties:
                state(target, TYPE, OWL + "DatatypeProperty")
            elif _is_link(predicate) and predicate not in known.properties:
                state(predicate, TYPE, OWL + "ObjectProperty")
            elif _specializes(predicate, target) and target not in above.get(subject, ()):
                state(subject, _SUBCLASS, target)

    def _pattern(self, edges: list[_Triple]) -> _Pattern:
        """A concept and the specializations of it that are named are one node."""
        above = {s: o for s, p, o in edges if _specializes(p, o)}
        pattern, names, name = _Pattern([], {}, []), Names(), self._vocabulary.name

        def node(concept: str) -> str:
            if concept not in pattern.nodes:
                parent = above.pop(concept, None)
                variable = node(parent) if parent else f"?the_{names.new(local_name(concept))}"
                pattern.nodes[concept] = variable
                pattern.triples.append((variable, "a", name(concept)))
            return pattern.nodes[concept]

        for subject, predicate, target in edges:
            if predicate == _HAS_FEATURE:
                node(subject)
                pattern.features.append((subject, target))
            elif _is_link(predicate):
                pattern.triples.append((node(subject), name(predicate), node(target)))
            elif _specializes(predicate, target):
                node(subject)
        return pattern

    def _fill(self, draft: Draft, wrapper: str, edges: list[_Triple]) -> list[str]:
        """Gives the names of its columns."""
        own = [o for s, p, o in self._source if (s, p) == (wrapper, BDI_SOURCE + "hasAttribute")]
        columns, pattern = self._columns(draft.name, own), self._pattern(edges)
        keys = [(c, f) for c in pattern.nodes for f in self._keys.get(c, ()) if f in columns]
        names = Names([*map(local_name, own), *(v[1:] for v in pattern.nodes.values())])
        for concept, feature in dict.fromkeys([*keys, *pattern.features]):
            written = self._vocabulary.name(feature)
            if feature not in columns:
                self._notes.append(f"{draft.name} has no attribute for {written}; it is left out.")
                continue
            variable = columns[feature]
            if not re.fullmatch(r"[A-Za-z_]\w*", variable):
                variable = names.new(variable)
                draft.section("attributes")[variable] = identifier(columns[feature])
            pattern.triples.append((pattern.nodes[concept], written, f"?{variable}"))
        keyless = {
            variable: f"_:{variable[1:]}"
            for concept, variable in pattern.nodes.items()
            if not columns.keys() >= set(self._keys.get(concept, ()))
        }
        draft.triples = [(keyless.get(s, s), p, keyless.get(o, o)) for s, p, o in pattern.triples]
        draft.needed = set(columns.values())
        return list(map(local_name, own))

    def _columns(self, wrapper: str, attributes: list[str]) -> dict[str, str]:
        """The column for each feature."""
        same = [(s, o) for s, p, o in self._source if p == OWL + "sameAs" and s in attributes]
        columns = {feature: local_name(attribute) for attribute, feature in same}
        unused = [local_name(each) for each in attributes if each not in dict(same)]
        for feature, column in list(columns.items()):
            meant = [each for each in unused if each.endswith("_" + local_name(feature))]
            if len(meant) == 1 and sum(local_name(each) == column for each, _ in same) > 1:
                columns[feature] = meant[0]
                self._notes.append(
                    f"{wrapper}: {column} is declared the same as two features and {meant[0]} as"
                    f" none, so {self._vocabulary.name(feature)} is read from {meant[0]}."
                )
        return columns

    def _queries(self) -> Iterator[str]:
        text = "\n".join(line for _, line in _lines(self._texts.get(QUERIES, "")))
        shape = r"(?is).*?VALUES\s*\((.*?)\)\s*\{\s*\((.*?)\)\s*\}(.*)\}\s*"
        for query in filter(str.strip, re.split(r"(?im)^(?=SELECT\b)", text)):
            found = re.fullmatch(shape, query)
            if not found or len(found[1].split()) != len(found[2].split()):
                cause = f"The query '{query.splitlines()[0]}' does not list its features in VALUES"
                raise InvalidInput(cause, "Give a feature for each variable.", file=QUERIES)
            wanted = [self._iri(name, QUERIES, None) for name in found[2].split()]
            lines = filter(str.strip, re.split(r"\s\.(?:\s|$)", found[3]))
            edges = [self._triple(line.strip(), QUERIES, None) for line in lines]
            yield self._query(dict(zip(wanted, found[1].split(), strict=True)), edges)

    def _query(self, wanted: dict[str, str], edges: list[_Triple]) -> str:
        pattern, names = self._pattern(edges), Names()
        selected = list(wanted.values())
        for concept in (each for each in pattern.nodes if each in wanted):
            if len(self._keys.get(concept, ())) == 1:  # a concept stands for its identifier
                wanted[self._keys[concept][0]] = wanted[concept]
                pattern.features.append((concept, self._keys[concept][0]))
            else:
                selected[selected.index(wanted[concept])] = pattern.nodes[concept]
        for concept, feature in pattern.features:
            variable = wanted.get(feature) or f"?its_{names.new(local_name(feature))}"
            pattern.triples.append(
                (pattern.nodes[concept], self._vocabulary.name(feature), variable)
            )
        body = "".join(f"  {line}\n" for line in turtle(pattern.triples).splitlines())
        return f"SELECT {' '.join(selected)} {{\n{body}}}\n"


def _is_link(predicate: str) -> bool:
    return predicate not in (TYPE, _HAS_FEATURE, _SUBCLASS)


def _specializes(predicate: str, target: str) -> bool:
    return predicate == _SUBCLASS and target != SCHEMA + "identifier"
