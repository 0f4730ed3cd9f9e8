"""The workload as one flow graph: its intermediate results, and the shapes that each can serve."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache

from bolster.algebra import nodes as n
from bolster.algebra.scope import in_scope
from bolster.algebra.traverse import scans
from bolster.errors import BolsterError
from bolster.model.facts import Table
from bolster.model.terms import Constant, Iri, Literal, Var
from bolster.runtime.kept import Unfold
from bolster.tuning.views.blocks import triple_of
from bolster.tuning.views.candidate import Candidate, canonical
from bolster.tuning.views.design import Style, Varying, design, is_fixed
from bolster.tuning.views.floats import floating_variables
from bolster.tuning.views.forms import form_of, states_class, variables_of
from bolster.tuning.views.matching import served
from bolster.tuning.views.sites import Site, map_sites

Places = frozenset[int]  # among a site's atoms
_NARROWED = 0.9  # the coverage of a view that counts on constants like those that were seen
_ENOUGH_SAMPLES = 6  # for a constant that never differed among them to be taken as fixed
_MOST_SITES, _MOST_STARS = 16, 10
_COMPARING = ("SAMETERM", "=", "!=", "<", "<=", ">", ">=", "IN", "CONTAINS", "STRSTARTS", "STRENDS")


@dataclass(frozen=True)
class Option:
    """A node of the flow graph."""

    candidate: Candidate
    shapes: tuple[str, ...] = ()

    @property
    def order(self) -> tuple[Var, ...]:
        return self.candidate.order


@dataclass(frozen=True)
class _Family:
    """Queries that differ only in constants and names. `sites` are those of the first."""

    shapes: tuple[str, ...]
    queries: Sequence[n.Query]
    floating: frozenset[Var]
    sites: Sequence[Site]


def candidates(
    samples: Mapping[str, Sequence[n.Query]], unfold: Unfold, tables: Mapping[str, Table]
) -> list[Option]:
    """`samples` has some queries of each shape."""

    @cache
    def is_union(predicate: n.Path, dataset: n.Dataset | None) -> bool:
        pattern = n.Bgp((n.Triple(Var("s"), predicate, Var("o")),))
        return len(list(scans(unfold(n.Query("ASK", pattern, dataset))))) > 1

    families = list(_families(samples, unfold, tables))
    made_for: dict[Candidate, list[_Family]] = {}
    for family in families:
        for candidate in _of_family(family, is_union):
            made_for.setdefault(candidate, []).append(family)
    for candidate in _merged(made_for):
        made_for.setdefault(candidate, [])
    sites_of = {id(each): _sampled_sites(each) for each in families}
    options = []
    for candidate, own in made_for.items():
        serving = (
            family
            for family in families
            if family.queries[0].dataset == candidate.dataset
            and any(served(site, candidate) for site in family.sites)
            and (
                any(family is each for each in own)
                or all(any(served(s, candidate) for s in each) for each in sites_of[id(family)]())
            )
        )
        if shapes := tuple(dict.fromkeys(shape for each in serving for shape in each.shapes)):
            options.append(Option(candidate, shapes))
    return options


def _families(
    samples: Mapping[str, Sequence[n.Query]], unfold: Unfold, tables: Mapping[str, Table]
) -> Iterator[_Family]:
    alike: dict[object, tuple[list[str], list[n.Query]]] = {}
    for shape, queries in samples.items():
        for query in dict.fromkeys(queries):
            shapes, found = alike.setdefault((form_of(query).key, query.dataset), ([], []))
            shapes.append(shape)
            found.append(query)
    for shapes, found in alike.values():
        with suppress(BolsterError):  # the ontology may have changed since it was asked
            floating = floating_variables(unfold(found[0]), tables)
            yield _Family(tuple(shapes), found, floating, _sites(found[0], floating))


def _sites(query: n.Query, floating: frozenset[Var]) -> list[Site]:
    found: list[Site] = []

    def note(site: Site) -> Site:
        found.append(site)
        return site

    map_sites(query, floating, note)
    return [site for site in found if site.forms and not _only_selects(site)][:_MOST_SITES]


def _only_selects(site: Site) -> bool:
    """Whether it just picks from a group, whose own site then gives the same candidates."""
    picks = all(isinstance(c, n.Call) and c.name == "SAMETERM" for c in site.conditions)
    is_group = len(site.atoms) == 1 and isinstance(site.atoms[0], n.Group)
    return is_group and picks and site.aggregates is None


def _sampled_sites(family: _Family) -> Callable[[], list[list[Site]]]:
    return cache(lambda: [_sites(query, family.floating) for query in family.queries[1:]])


def _of_family(
    family: _Family, is_union: Callable[[n.Path, n.Dataset | None], bool]
) -> Iterator[Candidate]:
    dataset = family.queries[0].dataset
    varying: dict[int, list[Constant]] = {}
    for values in zip(*(form_of(query).constants for query in family.queries), strict=True):
        if len(set(values)) > 1:
            varying.setdefault(id(values[0]), []).extend(values)
    for site in family.sites:
        fixed = frozenset(i for i in site.forms if is_fixed(site.atoms[i], varying))
        wholes = _components(site, fixed)
        doubted = {id(c): [c] for c in _compared(site.conditions) if id(c) not in varying}
        is_sure = len(family.queries) >= _ENOUGH_SAMPLES or not doubted
        for whole in () if is_sure else wholes:
            yield from _styled(site, whole, varying | doubted, dataset)
        unions = (
            frozenset({i})
            for i in sorted(fixed)
            if (triple := triple_of(site.atoms[i]))
            and isinstance(triple.predicate, Iri)
            and not states_class(triple)
            and is_union(triple.predicate, dataset)
        )
        wholes += _components(site, frozenset(i for i in fixed if triple_of(site.atoms[i])))
        smaller = (part for whole in wholes for part in _smaller(site, whole))
        for places in dict.fromkeys((*wholes, *smaller, *unions)):
            for each in _styled(site, places, varying, dataset):
                yield each if is_sure else replace(each, coverage=each.coverage * _NARROWED)


def _compared(conditions: Iterable[n.Expression]) -> Iterator[Constant]:
    for condition in conditions:
        match condition:
            case n.Call("&&" | "||" | "!", operands):
                yield from _compared(operands)
            case n.Call(name, operands) if name in _COMPARING:
                yield from (each for each in operands if isinstance(each, Iri | Literal))


def _styled(
    site: Site, places: Places, varying: Varying, dataset: n.Dataset | None
) -> Iterator[Candidate]:
    """The rows of these atoms, and their groups; each also narrowed to what has been asked for."""
    may_group = site.is_set or site.aggregates is not None
    for is_grouped in (False, True) if may_group else (False,):
        if not (general := design(site, places, varying, Style(is_grouped), dataset)):
            continue
        yield general
        broad = [general]
        for cuts in (False, True) if is_grouped else (False,):
            for limits in (False, True)[not cuts :]:
                each = design(site, places, varying, Style(is_grouped, cuts, limits), dataset)
                if each and each not in broad:
                    broad.append(each)
                    coverage = _NARROWED ** (cuts + limits)
                    yield replace(each, coverage=coverage, general=general.name)


def _components(site: Site, places: Places) -> list[Places]:
    """The sets of these atoms that share variables, since a product is never worth keeping."""
    found: list[tuple[Places, frozenset[Var]]] = []
    for place in sorted(places):
        members, scope = frozenset({place}), frozenset(in_scope(site.atoms[place]))
        for other in [each for each in found if not scope.isdisjoint(each[1])]:
            found.remove(other)
            members, scope = members | other[0], scope | other[1]
        found.append((members, scope))
    return [members for members, _ in found]


def _smaller(site: Site, whole: Places) -> Iterator[Places]:
    """Each star; and the two sides of a cut at each, which leaves its wide columns to a join."""
    by_subject: dict[object, set[int]] = {}
    for place in sorted(whole):
        triple = triple_of(site.atoms[place])
        by_subject.setdefault(triple.subject if triple else place, set()).add(place)
    stars = sorted(map(frozenset, by_subject.values()), key=len, reverse=True)[:_MOST_STARS]
    measured = variables_of(tuple(each.argument for each in site.aggregates or ()))

    def weight(places: Places) -> tuple[int, int]:
        return len(measured & variables_of(tuple(site.atoms[i] for i in places))), len(places)

    for star in stars if len(stars) > 1 else ():
        kept = max(_components(site, whole - star), key=weight)
        for part in (star, kept, whole - kept):
            triple = triple_of(site.atoms[min(part)])
            if len(part) > 1 or triple is None:
                yield part


def _merged(found: Iterable[Candidate]) -> Iterator[Candidate]:
    """One candidate with the columns of all that differ in nothing else."""
    alike: dict[object, list[Candidate]] = {}
    for each in found:
        kind = each.partials is None, bool(each.order), each.coverage, each.dataset
        alike.setdefault((each.atoms, each.conditions, kind), []).append(each)
    for group in (group for group in alike.values() if len(group) > 1):
        first = group[0]
        values = dict.fromkeys(value for each in group for _, value in each.keys)
        keys = {v: v if isinstance(v, Var) else Var(f".key{i}") for i, v in enumerate(values)}
        partials = dict.fromkeys(
            replace(partial, variable=Var("")) for each in group for partial in each.partials or ()
        )
        named = tuple(replace(each, variable=Var(f".sum{i}")) for i, each in enumerate(partials))
        yield canonical(
            replace(
                first,
                keys=tuple((column, value) for value, column in keys.items()),
                partials=None if first.partials is None else named,
                order=tuple(keys[dict(first.keys)[column]] for column in first.order),
                general=None,
            )
        )
