"""What the project already has: its terms, how its wrappers use them, and their values."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import pyoxigraph as ox

from bolster.errors import BolsterError
from bolster.interchange.suggest.model import Field, Source
from bolster.interchange.suggest.values import Values
from bolster.model.names import folded, words
from bolster.model.release import Release
from bolster.model.terms import Iri, local_name
from bolster.model.views import Attribute, TermMap, attributes_of
from bolster.model.wrapper import Wrapper
from bolster.sources.parquet_files import read_parquet
from bolster.vocabulary import RDFS, STRING, TYPE

Ask = Callable[[str, Path], None]  # writes a query's answer as a Parquet file


class Registered:
    def __init__(self, release: Release, ask: Ask, values: Values, scratch: Path) -> None:
        self.release, self.ontology = release, release.ontology
        self._ask, self._values, self._scratch = ask, values, scratch
        self._loaded: dict[tuple[str, ...], str] = {}
        self._labels: dict[str, set[str]] = defaultdict(set)
        for quad in ox.parse(self.ontology.triples, ox.RdfFormat.N_TRIPLES):
            if quad.predicate.value == RDFS + "label" and isinstance(quad.object, ox.Literal):
                self._labels[str(quad.subject)[1:-1]].add(folded(quad.object.value))
        # For each class, the properties that wrappers give it, with their columns' folded names.
        self.uses: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        self.links: dict[tuple[str, str], set[str]] = defaultdict(set)  # from a class to a class
        for wrapper in release.wrappers.values():
            self._note(wrapper)

    def _note(self, wrapper: Wrapper) -> None:
        classes: dict[TermMap, set[str]] = defaultdict(set)
        for atom in wrapper.atoms:
            if atom.predicate == Iri(TYPE) and isinstance(atom.object, Iri):
                classes[atom.subject].add(atom.object.value)
        for atom in wrapper.stated:
            if not isinstance(atom.predicate, Iri) or atom.predicate.value == TYPE:
                continue
            formulas = (wrapper.attributes[each] for each in attributes_of(atom.object))
            names = {folded(each.column) for each in formulas if each.column}
            for owner in classes[atom.subject]:
                self.uses[owner][atom.predicate.value] |= names
                for target in classes[atom.object]:
                    self.links[owner, target].add(atom.predicate.value)

    def names(self, iri: str) -> set[str]:
        """Its local name and labels, folded."""
        return {folded(local_name(iri)), *self._labels.get(iri, ())} - {""}

    def class_of(self, source: str) -> str | None:
        """The class of the node that has most of a source's values."""
        for wrapper in self.release.sources.get(source, ()):
            held = Counter(a.subject for a in wrapper.stated if isinstance(a.object, Attribute))
            typed = (a for a in wrapper.stated if a.predicate == Iri(TYPE))
            most = max(typed, key=lambda atom: held[atom.subject], default=None)
            if most and isinstance(most.object, Iri):
                return most.object.value
        return None

    def source(self, iri: str, features: Sequence[str]) -> Source:
        """Some features of a class's instances. `load` reads their values."""
        fields = [
            Field(local_name(each), words(local_name(each)), {}, f"f{i}", self.range(each))
            for i, each in enumerate(features)
        ]
        return Source(
            local_name(iri),
            fields=fields,
            key=tuple(fields),
            declared=True,
            iri=iri,
            features=dict(zip(fields, features, strict=True)),
            referrers=frozenset(owner for owner, target in self.links if target == iri),
        )

    def range(self, feature: str) -> str:
        return self.ontology.features.get(feature) or STRING

    def load(self, source: Source) -> bool:
        if not source.table and not source.versions:
            wanted = (source.iri, *source.features.values())
            if wanted not in self._loaded:
                self._loaded[wanted] = self._read(source.iri, wanted[1:])
            source.table = self._loaded[wanted]
        return bool(source.table)

    def _read(self, iri: str, features: Sequence[str]) -> str:
        table = f"registered{len(self._loaded)}"
        texts = " ".join(f"(STR(?v{i}) AS ?f{i})" for i in range(len(features)))
        pattern = "".join(f" ; <{each}> ?v{i}" for i, each in enumerate(features))
        try:
            self._ask(f"SELECT DISTINCT {texts} {{ ?x a <{iri}>{pattern} }}", self._scratch / table)
        except BolsterError:  # what cannot be read now backs no match
            return ""
        rows = read_parquet([str(self._scratch / table)])
        self._values.session.rows(
            f"CREATE TEMP TABLE {table} AS SELECT CAST(COLUMNS(*) AS VARCHAR) FROM {rows}"
        )
        return table
