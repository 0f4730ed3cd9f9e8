"""Repeated paths as recursive SQL. UNION keeps each pair once, so that cycles end."""

from collections.abc import Iterable

from bolster.algebra import nodes as n
from bolster.model.kinds import Kind
from bolster.sql import text as sql
from bolster.sql.relation import NO_ROWS, Names, Relation
from bolster.sql.spelling import sql_types
from bolster.sql.terms import UNBOUND, Term, common_kinds, conform, identical


def closure(plan: n.Closure, edges: Relation, seeds: Relation | None, names: Names) -> Relation:
    sources = [edges] if seeds is None else [edges, seeds]
    nodes = common_kinds([edges.term(plan.end), *(each.term(plan.start) for each in sources)])
    graphs = common_kinds(each.term(plan.graph) for each in sources) if plan.graph else ()
    if not nodes:
        return NO_ROWS
    layout = (graphs, nodes, nodes)

    def pairs(relation: Relation, start: Term, end: Term) -> str:
        terms = (relation.term(plan.graph) if plan.graph else UNBOUND, start, end)
        typed = zip(_columns(map(conform, terms, layout)), _types(layout), strict=True)
        return relation.select(sql.cast(column, sql_type) for column, sql_type in typed)

    def table(prefix: str) -> tuple[str, str, list[Term]]:
        terms = [
            Term({k: tuple(names.new() for _ in sql_types(k)) for k in kinds}, bool(kinds))
            for kinds in layout
        ]
        name = names.new(prefix)
        return name, f"{name}({', '.join(_columns(terms))})", terms

    def step(source: str, at: list[Term]) -> str:
        same_graph = identical(at[0], edge[0]) if graphs else sql.TRUE
        on = sql.and_(same_graph, identical(at[2], edge[1]))
        further = ", ".join(_columns([*at[:2], edge[2]]))
        return f"SELECT {further} FROM {source} JOIN {edge_name} ON {on}"

    edge_name, edge_head, edge = table("edge")
    walk_name, walk_head, walk = table("walk")
    found = pairs(edges, edges.term(plan.start), edges.term(plan.end))
    tables = [f"{edge_head} AS MATERIALIZED ({found})"]
    first = f"SELECT DISTINCT * FROM {edge_name}"
    then = step(walk_name, walk) if plan.many else None
    if seeds is not None:
        seed_name, seed_head, seed = table("seed")
        origin = seeds.term(plan.start)
        tables.append(f"{seed_head} AS ({pairs(seeds, origin, origin)})")
        first = f"SELECT DISTINCT * FROM {seed_name if plan.zero else f'({step(seed_name, seed)})'}"
        if plan.zero and not plan.many:
            then = step(seed_name, seed)
    tables.append(f"{walk_head} AS ({first}{f' UNION {then}' if then else ''})")
    variables = zip((plan.graph, plan.start, plan.end), walk, strict=True)
    source = "(WITH RECURSIVE " + ",\n".join(tables) + f"\nSELECT * FROM {walk_name})"
    return Relation(source, {v: term for v, term in variables if v}, sealed=True)


def _columns(terms: Iterable[Term]) -> list[str]:
    return [column for term in terms for column in term.columns()]


def _types(layout: Iterable[tuple[Kind, ...]]) -> list[str]:
    return [each for kinds in layout for kind in kinds for each in sql_types(kind)]
