"""A mapping's statements, gathered into as few wrappers as give the same triples."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

from bolster.errors import InvalidInput, Unsupported
from bolster.interchange.drafts import Draft, Names, Vocabulary
from bolster.interchange.file_fields import FileFields, FileSource
from bolster.interchange.locate import Files
from bolster.interchange.mapping import (
    Computed,
    Link,
    Seen,
    Source,
    Statement,
    Term,
    is_per_record,
    references,
)
from bolster.interchange.tables import Tables, merge_selects, unquoted
from bolster.interchange.views import Fields, ViewWriter, literal_tag
from bolster.model.terms import Iri, Literal, local_name
from bolster.vocabulary import OWL, RDF, RDFS, TYPE, XSD


@dataclass(frozen=True)
class _Rows:
    """What decides a wrapper's rows and graph."""

    source: Source
    graph: Term | None = None
    lists: frozenset[str] = frozenset()  # the references with several values
    link: Link | None = None  # a join that may repeat or drop rows
    look_up: bool = False  # it has no view, and is only joined


@dataclass
class _Group:
    draft: Draft
    own: Fields
    columns: list[str] = field(default_factory=list)
    # Each statement with its object, and the fields that the object refers to.
    stated: list[tuple[Statement, Term, Fields]] = field(default_factory=list)
    joins: dict[object, str] = field(default_factory=dict)


@contextmanager
def _within(statement: Statement) -> Iterator[None]:
    try:
        yield
    except InvalidInput as error:
        error.cause = f"In the triples map {statement.origin}, {error.cause}"
        raise


class Translator:
    def __init__(
        self,
        origin: str,
        files: Files,
        tables: Tables | None,
        names: Names,
        seen: Collection[Seen],
    ) -> None:
        self._origin, self._files, self._tables, self._names = origin, files, tables, names
        self._seen = seen
        self._sources: dict[Source, FileSource] = {}
        self._groups: dict[_Rows, _Group] = {}
        self._columns: dict[Source, list[str]] = defaultdict(list)
        self.referred: dict[tuple[str, str], tuple[Source, str]] = {}  # by wrapper and column

    def drafts(self, statements: Collection[Statement], vocabulary: Vocabulary) -> list[Draft]:
        placed = []
        for each in merge_selects(statements) if self._tables else statements:
            with _within(each):
                plain = self._without_self_join(each)
                placed.append((plain, self._rows(plain)))
                self._note_columns(plain)
        # Plain rows come first, so that they get the plain names.
        for each, rows in sorted(placed, key=lambda p: p[1] != _Rows(p[1].source)):
            with _within(each):
                self._place(each, rows)
        self._check_new_nodes()
        ranges = _declare([s for g in self._groups.values() for s in g.stated], vocabulary)
        for rows, group in self._groups.items():
            self._write(group, rows.graph, vocabulary, ranges)
        return [group.draft for group in self._groups.values()]

    def _file(self, source: Source) -> FileSource | None:
        """None for a source in the database."""
        if source.path is None and self._tables:
            return None
        if source.query or (source.table and not self._files.is_given):
            remedy = "Name the database with --database" + ", or its files with --data" * bool(
                source.table
            )
            raise InvalidInput("the source is in a database", remedy + ".")
        if source not in self._sources:
            location = self._files.find(source.path or unquoted(str(source.table)))
            self._sources[source] = FileSource(source, location, self._seen)
        return self._sources[source]

    def _many(self, source: Source, names: Collection[str]) -> frozenset[str]:
        file = self._file(source)
        return frozenset(name for name in names if file and file.is_many(name))

    def _without_self_join(self, each: Statement) -> Statement:
        """A row meets itself, and where one side uses only the join's columns, no other row adds
        a triple. A join with another source is always kept: its parent may be missing one day.
        """
        link = each.object
        if not isinstance(link, Link) or link.source != each.source:
            return each
        if any(child != parent or not child.is_reference for child, parent in link.conditions):
            return each
        joined = set(references(link))
        near = set(references(each.subject, each.predicate, each.graph))
        far = set(references(link.subject))
        sound = (
            (near <= joined or far <= joined)
            and joined <= near | far  # so that a null there still gives no triple
            and not self._many(each.source, joined)
            and not any(map(is_per_record, (each.subject, link.subject)))
            and (self._file(each.source) or not (self._tables and self._tables.ignores_case))
        )
        return replace(each, object=link.subject) if sound else each

    def _rows(self, each: Statement) -> _Rows:
        used = references(each.subject, each.predicate, each.object, each.graph)
        link = each.object if isinstance(each.object, Link) else None
        if link and bool(self._file(link.source)) != bool(self._file(each.source)):
            remedy = "Give the two a template in common, in place of the join."
            raise Unsupported("a join between a file and a database is not supported", remedy)
        if link and self._file(each.source) and self._has_one_parent(link):
            link = None
        return _Rows(each.source, each.graph, self._many(each.source, used), link)

    def _has_one_parent(self, link: Link) -> bool:
        keys = [p.references[0] for c, p in link.conditions if p.is_reference and c.is_reference]
        return len(keys) == len(link.conditions) and set(references(link.subject)) <= set(keys)

    def _note_columns(self, each: Statement) -> None:
        """No attribute may take the name of a column that is read."""
        used = [(each.source, references(each.subject, each.predicate, each.object, each.graph))]
        if isinstance(each.object, Link):
            used.append((each.object.source, _parent_references(each.object)))
        for source, names in used:
            if file := self._file(source):
                self._columns[source] += (str(file.steps(name)[0]) for name in names)

    def _group(self, rows: _Rows, hint: str) -> _Group:
        if rows not in self._groups:
            file, suffix = self._file(rows.source), f"_{hint}" * (rows != _Rows(rows.source))
            own: Fields
            if file:
                draft = Draft(self._names.new(file.name + suffix), {"read": dict(file.read)})
                columns = self._columns[rows.source]
                own = FileFields(file, draft, Names(columns))
            else:
                assert self._tables is not None
                table = self._tables.table(rows.source, rows.link)
                draft = Draft(self._names.new(table.name + suffix), {"read": table.read})
                columns, own = list(table.columns), table.own
            self._groups[rows] = _Group(draft, own, columns)
        return self._groups[rows]

    def _place(self, each: Statement, rows: _Rows) -> None:
        hint = local_name(each.predicate.value) if isinstance(each.predicate, Iri) else "more"
        group = self._group(rows, hint if rows.link or rows.lists else "graph")
        for name in references(each.subject, each.predicate, each.object, each.graph):
            if isinstance(group.own, FileFields):
                self.referred[group.draft.name, group.own(name).name] = each.source, name
        group.draft.needed.update(group.own(name).name for name in references(each.subject))
        if not isinstance(link := each.object, Link):
            group.stated.append((each, link, group.own))
        elif isinstance(group.own, FileFields):
            group.stated.append((each, link.subject, self._joined(group, group.own, link, hint)))
        else:
            assert self._tables is not None
            group.stated.append((each, link.subject, self._tables.table(each.source, link).parent))

    def _joined(self, group: _Group, own: FileFields, link: Link, hint: str) -> Fields:
        lists = self._many(link.source, _parent_references(link))
        parent = self._group(_Rows(link.source, None, lists), "keys")
        if parent is not group and self._joins(parent.draft, group.draft.name):  # a cycle
            parent = self._group(_Rows(link.source, None, lists, look_up=True), "keys")
        assert isinstance(parent.own, FileFields)
        parent.draft.needed.update(parent.own(name).name for name in _parent_references(link))
        key = (parent.draft.name, link.conditions)
        if key not in group.joins:
            taken = [*group.columns, *group.joins.values()]
            alias = group.joins[key] = Names(taken).new(f"{hint}_row")
            using = {own.key(child): parent.own.key(other) for child, other in link.conditions}
            if len(using) < len(set(link.conditions)):
                raise Unsupported("a join compares one column twice", "Keep one condition.")
            rule = {"wrapper": parent.draft.name, "using": using, "on_miss": "keep"}
            group.draft.section("joins")[alias] = rule
        return partial(parent.own.through, (group.joins[key],))

    def _joins(self, draft: Draft, name: str) -> bool:
        """Whether it joins the wrapper of that name, directly or through others."""
        drafts = {group.draft.name: group.draft for group in self._groups.values()}
        reached = [draft.name]
        for each in reached:
            joined = {rule["wrapper"] for rule in drafts[each].keys.get("joins", {}).values()}
            reached += joined.difference(reached)
        return name in reached

    def _check_new_nodes(self) -> None:
        """A node for each record exists only within one wrapper's row."""
        homes: dict[Term, _Rows] = {}
        for rows, group in self._groups.items():
            for each, target, _ in group.stated:
                for term in filter(is_per_record, (each.subject, target)):
                    joined = term is target and isinstance(each.object, Link)
                    if homes.setdefault(term, rows) != rows or rows.lists or rows.link or joined:
                        cause = (
                            "a new blank node for each record cannot span joins, arrays or graphs"
                        )
                        with _within(each):
                            raise Unsupported(cause, "Give the blank node a template.")

    def _write(
        self,
        group: _Group,
        graph: Term | None,
        vocabulary: Vocabulary,
        ranges: dict[str, str | None],
    ) -> None:
        draft = group.draft
        taken = [*group.columns, *draft.keys.get("unnest", ()), *draft.keys.get("joins", ())]
        writer = ViewWriter(draft, taken, vocabulary, ranges)
        for each, target, fields in group.stated:
            with _within(each):
                writer.add(each.subject, each.predicate, target, group.own, fields)
                if graph is not None:
                    draft.keys["graph"] = writer.node(graph, group.own, "graph")
        origins = list(dict.fromkeys(each.origin for each, _, _ in group.stated))
        more = f" and {len(origins) - 3} more" * (len(origins) > 3)
        draft.comments.append(f"From {self._origin}: {', '.join(origins[:3]) or 'a join'}{more}.")
        if "nodes" in draft.keys:  # a mapping states nothing where a term's column is null
            draft.keys["on_missing_key"] = "skip"


def _parent_references(link: Link) -> tuple[str, ...]:
    keys = (name for _, parent in link.conditions for name in parent.references)
    return (*keys, *references(link.subject))


def _declare(
    stated: list[tuple[Statement, Term, Fields]], vocabulary: Vocabulary
) -> dict[str, str | None]:
    """Declares the terms that the ontology lacks, and gives the range of every feature."""
    ontology, node = vocabulary.ontology, "node"
    classes: dict[str, None] = {}
    tags: dict[str, set[str | None]] = defaultdict(set)
    for each, target, fields in stated:
        if each.predicate == Iri(TYPE) and isinstance(target, Iri):
            classes[target.value] = None
        elif isinstance(each.predicate, Iri) and each.predicate.value != TYPE:
            literal = isinstance(target, Literal) or (
                isinstance(target, Computed) and target.type == "Literal"
            )
            tags[each.predicate.value].add(literal_tag(target, fields) if literal else node)
    for name in (name for name in classes if name not in ontology.superclasses):
        vocabulary.state(name, TYPE, OWL + "Class")
    ranges = dict(ontology.features)
    for name, found in ((n, found) for n, found in tags.items() if n not in ontology.properties):
        if name in (RDFS + "label", RDFS + "comment"):
            continue
        if node in found:
            vocabulary.state(
                name, TYPE, RDF + "Property" if found - {node} else OWL + "ObjectProperty"
            )
            continue
        vocabulary.state(name, TYPE, OWL + "DatatypeProperty")
        only = found.pop() if len(found) == 1 else None
        ranges[name] = only if only and only.startswith(XSD) else None
        if datatype := ranges[name]:
            vocabulary.state(name, RDFS + "range", datatype)
    return ranges
