"""Replacing each triple pattern by the union of the views that can state it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count

from bolster.algebra import nodes as n
from bolster.algebra.prune import prune
from bolster.algebra.scope import certain, in_scope
from bolster.algebra.traverse import bottom_up, map_inputs, map_patterns
from bolster.errors import InvalidInput
from bolster.model.shapes import may_be_blank
from bolster.model.terms import Iri, Var
from bolster.rewriting.index import ActiveGraph, Index
from bolster.rewriting.paths import Fresh, expand, may_be_empty, repeats
from bolster.rewriting.seeds import Neighbour, seeds_for

MAX_SCANS = 100_000  # ways to state a triple pattern, over all of a query's patterns


def rewrite(query: n.Query, index: Index) -> n.Plan:
    """The query's plan over the wrappers. For a graph, its variables are TRIPLE_VARIABLES."""
    numbers = count()
    dataset = query.dataset
    unfolder = _Unfolder(
        index,
        scans=count(1),
        fresh=lambda: Var(f".r{next(numbers)}"),
        named=frozenset(dataset.named) if dataset else None,
        graph=ActiveGraph(frozenset(dataset.default) if dataset else None),
    )
    plan = unfolder.unfold(unfolder.expanded(query.plan))
    if query.form == "CONSTRUCT":
        plan = n.Construct(plan, query.template)
    elif query.form == "DESCRIBE":
        plan = unfolder.describe(plan, query.described)
    return prune(plan)


@dataclass(frozen=True)
class _Unfolder:
    index: Index
    scans: Iterator[int]  # counts them
    fresh: Fresh
    named: frozenset[str] | None
    graph: ActiveGraph
    neighbours: tuple[Neighbour, ...] = field(default=())

    def expanded(self, plan: n.Plan) -> n.Plan:
        def one(node: n.Plan) -> n.Plan:
            if not isinstance(node, n.Bgp):
                return node
            return n.join(*(expand(triple, self.fresh) for triple in node.triples))

        return bottom_up(plan, one)

    def _match(self, subject: n.PatternTerm, predicate: Var | Iri, object: n.PatternTerm) -> n.Plan:
        found = self.index.match(subject, predicate, object, self.graph)
        if isinstance(found, n.Match) and any(next(self.scans) > MAX_SCANS for _ in found.scans):
            cause = f"The query's patterns match the wrappers in more than {MAX_SCANS:,} ways"
            raise InvalidInput(cause, "Split it, or name the predicates that are variables.")
        return found

    def beside(self, *neighbours: Neighbour) -> "_Unfolder":
        return replace(self, neighbours=neighbours)

    def unfold(self, plan: n.Plan) -> n.Plan:
        match plan:
            case n.Bgp((n.Triple(subject, predicate, target),)):
                if isinstance(predicate, n.Repeat):
                    return self._closure(subject, predicate, target)
                assert isinstance(predicate, Var | Iri)
                return self._match(subject, predicate, target)
            case n.Graph(inner, name):
                return self._in_graph(inner, name)
            case n.Join(operands):
                return self._join(operands)
            case n.Union():
                return map_inputs(plan, self.anchored)
            case n.LeftJoin(left, right) | n.Minus(left, right):
                known = Neighbour(left, self.anchored(left))
                inside = self.beside(known)
                both = replace(plan, left=known.rewritten, right=inside.anchored(right))
                return map_patterns(both, inside.unfold)
            case n.Filter(inner) | n.Extend(inner):
                return self._over(plan, Neighbour(inner, self.anchored(inner)))
            case (
                n.Group(inner)
                | n.OrderBy(inner)
                | n.Project(inner)
                | n.Distinct(inner)
                | n.Slice(inner)
            ):
                known = Neighbour(inner, self.beside().anchored(inner))
                return self._for_each_graph(self._over(plan, known))
            case _:
                return plan

    def _over(self, plan: n.Plan, known: Neighbour) -> n.Plan:
        return map_patterns(map_inputs(plan, lambda _: known.rewritten), self.beside(known).unfold)

    def _join(self, operands: tuple[n.Plan, ...]) -> n.Plan:
        """Unfolds repeated paths last, so that each can start from what the others bind."""
        paths = {i: list(repeats(operand)) for i, operand in enumerate(operands)}
        done = [Neighbour(o, self.unfold(o)) for i, o in enumerate(operands) if not paths[i]]
        pending = [i for i in paths if paths[i]]
        while pending:
            bound = {v for each in (*self.neighbours, *done) for v in certain(each.rewritten)}
            ends = {i: (paths[i][0].subject, paths[i][0].object) for i in pending}
            ready = (
                i for i in pending if any(e in bound or not isinstance(e, Var) for e in ends[i])
            )
            pending.remove(chosen := next(ready, pending[0]))
            unfolded = self.beside(*self.neighbours, *done).unfold(operands[chosen])
            done.append(Neighbour(operands[chosen], unfolded))
        return n.join(*(each.rewritten for each in done))

    # GRAPH ?g evaluates its pattern once for each graph. Here all are evaluated at once, with a
    # variable for the graph that every operator keeps and matches on.

    def anchored(self, plan: n.Plan) -> n.Plan:
        """Unfolded, and sure to bind the variable of the active graph."""
        return self._anchor(self.unfold(plan))

    def _anchor(self, plan: n.Plan) -> n.Plan:
        if self.graph.variable is None or self.graph.variable in certain(plan):
            return plan
        return n.join(plan, self.index.graphs(self.graph))

    def _in_graph(self, plan: n.Plan, name: Var | Iri) -> n.Plan:
        if isinstance(name, Iri):
            if self.named is not None and name.value not in self.named:
                return n.EMPTY
            graph = ActiveGraph(frozenset({name.value}))
            return n.join(
                replace(self.beside(), graph=graph).unfold(plan), self.index.graphs(graph)
            )
        parts = plan.operands if isinstance(plan, n.Join) else (plan,)
        only_triples = all(isinstance(p, n.Bgp) and not any(repeats(p)) for p in parts)
        each = name if only_triples else self.fresh()
        graph = ActiveGraph(self.named, each)
        inner = replace(self.beside(), graph=graph).anchored(plan)
        if only_triples:
            return inner
        if name in in_scope(plan):
            return n.join(inner, n.Extend(self.index.graphs(graph), name, each))
        return n.Extend(inner, name, each)

    def _for_each_graph(self, plan: n.Plan) -> n.Plan:
        each = self.graph.variable
        if each is None:
            return plan
        match plan:
            case n.Project(inner, variables):
                return n.Project(inner, (*variables, each))
            case n.Slice():
                return replace(plan, per=each)
            case n.Group(inner, keys, aggregates):
                if keys:
                    return n.Group(inner, (*keys, each), aggregates)
                return self._one_group_each(inner, each, aggregates)
            case _:
                return plan

    def _one_group_each(
        self, inner: n.Plan, each: Var, aggregates: tuple[n.Aggregate, ...]
    ) -> n.Plan:
        """Without keys, a graph with no solutions still has its one group."""
        of_some, of_none = (
            tuple(replace(a, variable=self.fresh()) for a in aggregates) for _ in range(2)
        )
        size = n.Aggregate(self.fresh(), "COUNT", None)
        grouped = n.Group(inner, (each,), (*of_some, size))
        plan = n.join(
            n.LeftJoin(self.index.graphs(self.graph), grouped), n.Group(n.EMPTY, (), of_none)
        )
        has_rows = n.Call("BOUND", (size.variable,))
        for result, some, none in zip(aggregates, of_some, of_none, strict=True):
            chosen = n.Call("IF", (has_rows, some.variable, none.variable))
            plan = n.Extend(plan, result.variable, chosen)
        return plan

    def _closure(self, subject: n.PatternTerm, repeat: n.Repeat, target: n.PatternTerm) -> n.Plan:
        path, zero = repeat.path, may_be_empty(repeat)
        if self._rank(target) > self._rank(subject):
            subject, path, target = target, n.Inverse(path), subject
        start, end, each = self.fresh(), self.fresh(), self.graph.variable
        edges = self.beside().unfold(expand(n.Triple(start, path, end), self.fresh))
        seeds = self._seeds(subject, start, zero)
        plan: n.Plan = n.Closure(edges, seeds, start, end, each, zero, repeat.many)
        if isinstance(subject, Var):
            plan = n.Extend(plan, subject, start)
        if isinstance(target, Var) and target != subject:
            return n.Extend(plan, target, end)
        if isinstance(target, Var):
            return n.Filter(plan, n.Call("SAMETERM", (end, target)))
        return n.join(plan, n.Values((end,), ((target,),)))

    def _rank(self, end: n.PatternTerm) -> int:
        """How good an end of a path is to start from."""
        return int(seeds_for(end, self.neighbours) is not None) if isinstance(end, Var) else 2

    def _seeds(self, subject: n.PatternTerm, start: Var, zero: bool) -> n.Plan | None:
        if not isinstance(subject, Var):
            return self._anchor(n.Values((start,), ((subject,),)))
        found = seeds_for(subject, self.neighbours)
        if found is None:
            return self._nodes(start) if zero else None
        giver, are_nodes = found
        seeds = self._just(self._anchor(n.Extend(giver, start, subject)), start)
        return n.join(seeds, self._nodes(start)) if zero and not are_nodes else seeds

    def _nodes(self, node: Var) -> n.Plan:
        """Every subject and object of the active graph."""
        predicate, other = self.fresh(), self.fresh()
        subjects = self._match(node, predicate, other)
        objects = self._match(other, predicate, node)
        return self._just(n.union(subjects, objects), node)

    def _just(self, plan: n.Plan, variable: Var) -> n.Plan:
        return n.Distinct(self._for_each_graph(n.Project(plan, (variable,))))

    def describe(self, plan: n.Plan, described: tuple[Var | Iri, ...]) -> n.Plan:
        """The triples of each resource, and of the blank nodes that they lead to."""
        start, end, predicate, value = (self.fresh() for _ in range(4))
        options = (n.Extend(plan if isinstance(d, Var) else n.UNIT, start, d) for d in described)
        seeds = self._just(n.Filter(n.union(*options), n.Call("BOUND", (start,))), start)
        edges = self._match(start, predicate, end)
        if isinstance(edges, n.Match):
            edges = replace(edges, scans=tuple(s for s in edges.scans if may_be_blank(s.term(end))))
        edges = n.Filter(edges, n.Call("ISBLANK", (end,)))
        reached = self._just(n.Closure(edges, seeds, start, end, None, zero=True, many=True), end)
        found: n.Plan = n.join(reached, self._match(end, predicate, value))
        for name, source in zip(n.TRIPLE_VARIABLES, (end, predicate, value), strict=True):
            found = n.Extend(found, name, source)
        return n.Project(found, n.TRIPLE_VARIABLES)
