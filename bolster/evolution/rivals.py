"""Finding a key to which two wrappers give different values of one feature."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

from bolster.engines.duck import Session
from bolster.evolution.findings import change
from bolster.evolution.keys import is_single, key_name
from bolster.model.changes import Change
from bolster.model.facts import Table
from bolster.model.release import Release
from bolster.model.terms import Iri, Literal
from bolster.model.views import Attribute, KeyedNode, Present
from bolster.model.wrapper import Wrapper
from bolster.sources.problems import counted, quoted
from bolster.sql import text as sql
from bolster.sql.spelling import spell

Feature = tuple[str, str | None]  # with its datatype or language


@dataclass(frozen=True)
class Claim:
    """What one wrapper says of one node."""

    wrapper: Wrapper
    node: KeyedNode
    values: tuple[tuple[Feature, Attribute], ...]


Rivals = tuple[Claim, ...]  # about nodes of one template


@lru_cache(maxsize=2)
def rivals_by_source(release: Release) -> Mapping[str, list[Rivals]]:
    """Each set is checked with one source: a remote one if it has any, so that no file waits."""
    alike: dict[object, list[Claim]] = defaultdict(list)
    for claim in (each for wrapper in release.wrappers.values() for each in _claims(wrapper)):
        alike[claim.node.template, claim.node.blank].append(claim)
    found: dict[str, list[Rivals]] = defaultdict(list)
    for rivals in filter(None, map(_contested, alike.values())):
        found[rivals[0].wrapper.source].append(rivals)
    return dict(found)


def _claims(wrapper: Wrapper) -> Iterator[Claim]:
    values: dict[KeyedNode, dict[Feature, Attribute]] = defaultdict(dict)
    for atom in wrapper.stated:
        match atom.subject, atom.predicate, atom.object:
            case KeyedNode() as node, Iri(feature), Attribute() as value if value not in node.keys:
                is_plain = all(isinstance(each, Present) for each in atom.conditions)
                if is_plain and is_single(wrapper, value):
                    values[node][feature, value.datatype] = value
    return (Claim(wrapper, node, tuple(each.items())) for node, each in values.items())


def _contested(claims: list[Claim]) -> Rivals:
    """With only the features that several wrappers give."""
    givers: dict[Feature, set[str]] = defaultdict(set)
    for claim in claims:
        for feature, _ in claim.values:
            givers[feature].add(claim.wrapper.name)
    shared = (
        replace(claim, values=tuple(each for each in claim.values if len(givers[each[0]]) > 1))
        for claim in claims
    )

    def order(claim: Claim) -> tuple[bool, str, str]:
        return bool(claim.wrapper.declaration.read.path), claim.wrapper.source, claim.wrapper.name

    return tuple(sorted((each for each in shared if each.values), key=order))


def disagreements(
    release: Release, rivals: Rivals, tables: Mapping[Wrapper, Table | None], session: Session
) -> Iterator[Change]:
    features = list(dict.fromkeys(feature for each in rivals for feature, _ in each.values))
    read = [(each, table) for each in rivals if (table := tables[each.wrapper]) and each.node.keys]
    if len(read) < 2:
        return
    # Wrappers mostly have different keys, which the keys alone show.
    keys = " UNION ALL ".join(_select(*each, []) for each in read)
    (shared,) = session.row(
        f"""CREATE TEMP TABLE shared AS
        SELECT hash(k) FROM ({keys}) GROUP BY 1 HAVING min(w) <> max(w)"""
    )
    if not shared:
        return
    selects = (f"FROM ({_select(*each, features)}) WHERE hash(k) IN (FROM shared)" for each in read)
    numbers = range(len(features))
    tests = (
        f"""min(v{i}) <> max(v{i})
        AND min(w) FILTER (v{i} IS NOT NULL) <> max(w) FILTER (v{i} IS NOT NULL) AS d{i}"""
        for i in numbers
    )
    count, key, one, other, *differ = session.row(
        f"""SELECT count(*), min(k), arg_min(one, k), arg_min(other, k),
            {", ".join(f"bool_or(d{i})" for i in numbers)}
        FROM (SELECT k, min(w) AS one, max(w) AS other, {", ".join(tests)}
            FROM ({" UNION ALL ".join(selects)}) GROUP BY k)
        WHERE {sql.or_(*(f"d{i}" for i in numbers))}"""
    )
    if not count:
        return
    found = [feature for feature, differs in zip(features, differ, strict=True) if differs]
    first = rivals[0]
    name = key_name(first.wrapper, first.node.keys)
    names = ", ".join(dict.fromkeys(release.ontology.short(feature) for feature, _ in found))
    message = (
        f"The key {name} = {quoted(', '.join(key))}{counted(count, 'key')}, which {one} and "
        f"{other} both have, has more than one value of {names}, and queries see them all. "
        "If only one should count, take the feature out of the other view. Or dismiss this."
    )
    concerned: dict[str, frozenset[str]] = defaultdict(frozenset)
    for each in rivals:
        concerned[each.wrapper.name] |= {a.name for feature, a in each.values if feature in found}
    # Among the versions of one source, it is the same change as within one of them.
    is_own = all(each.wrapper.source == first.wrapper.source for each in rivals)
    detail = "" if is_own else "|".join(first.node.template.parts)
    made = change("key-repeated", first.wrapper, message, False, name, detail=detail)
    yield replace(made, attributes={wrapper: each for wrapper, each in concerned.items() if each})


def _select(claim: Claim, table: Table, features: list[Feature]) -> str:
    """Wrappers may store one value in different types, so lexical forms are compared."""

    def text(term: Attribute | Literal | None) -> str:
        if isinstance(term, Literal):
            return sql.string(term.value)
        column = table.columns.get(term) if term else None
        if column is None:
            return sql.cast(sql.NULL, "VARCHAR")
        return sql.when(sql.not_null(column.names[0]), spell(column.kind, column.names))

    keys, values = [text(each) for each in claim.node.keys], dict(claim.values)
    items = [f"[{', '.join(keys)}] AS k", f"{sql.string(claim.wrapper.name)} AS w"]
    items += (f"md5_number({text(values.get(each))}) AS v{i}" for i, each in enumerate(features))
    is_keyed = sql.and_(*map(sql.not_null, keys))
    return f"SELECT {', '.join(items)} FROM {table.sql} WHERE {is_keyed}"
