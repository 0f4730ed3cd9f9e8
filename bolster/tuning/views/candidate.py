"""A result that could be kept, in one spelling for all queries that compute it."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from bolster.algebra import nodes as n
from bolster.model.terms import Iri, Literal, Var, local_name
from bolster.sources.cache import digest
from bolster.tuning.views.blocks import LIFTED, Block, plan_of, restored
from bolster.tuning.views.describe import describe
from bolster.tuning.views.forms import (
    Form,
    form_of,
    parts,
    properties_of,
    renamed,
    states_class,
    variables_of,
)
from bolster.vocabulary import BOOLEAN

_ALWAYS = Var("always")
_ROUNDS = 3  # of telling variables apart by their neighbours


@dataclass(frozen=True, eq=False)
class Candidate:
    """The `keys` of each solution of a block; or with `partials`, of each group that they make."""

    atoms: tuple[n.Plan, ...]
    conditions: tuple[n.Expression, ...]
    keys: tuple[tuple[Var, n.Expression], ...]
    partials: tuple[n.Aggregate, ...] | None
    order: tuple[Var, ...] = ()  # with none, rows are kept as the sources give them
    dataset: n.Dataset | None = None
    coverage: float = 1.0  # the chance that it serves the next query of a shape that it is for
    general: str | None = None  # the candidate of which it keeps only a range or a coarser grain

    @cached_property
    def name(self) -> str:
        defining = (self.atoms, self.conditions, self.keys, self.partials, self.order, self.dataset)
        return digest(defining)[:12]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Candidate) and self.name == other.name

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def columns(self) -> tuple[Var, ...]:
        return (*(key for key, _ in self.keys), *(each.variable for each in self.partials or ()))

    @cached_property
    def block(self) -> Block:
        defined = {key: value for key, value in self.keys if key != value}
        return restored(Block(self.atoms, self.conditions, defined), ())

    @cached_property
    def query(self) -> n.Query:
        plan, keys = plan_of(self.block), tuple(key for key, _ in self.keys)
        if not keys:  # no solutions must give no group, and a file needs a column
            plan, keys = n.Extend(plan, _ALWAYS, Literal("true", BOOLEAN)), (_ALWAYS,)
        plan = (
            n.Project(plan, keys) if self.partials is None else n.Group(plan, keys, self.partials)
        )
        return n.Query("SELECT", plan, self.dataset, tuple(dict.fromkeys((*keys, *self.columns))))

    @cached_property
    def forms(self) -> tuple[Form, ...]:
        return tuple(map(form_of, self.atoms))

    @cached_property
    def properties(self) -> frozenset[str]:
        return properties_of(self.atoms)

    @cached_property
    def kind(self) -> str:
        found = list(parts(self.atoms))
        triples = [part for part in found if isinstance(part, n.Triple)]
        if self.partials is not None or any(isinstance(part, n.Group) for part in found):
            return "aggregate"
        if len({triple.subject for triple in triples}) > 1:
            return "join"
        return "filter" if self.conditions else "star" if len(triples) > 1 else "pattern"

    @cached_property
    def description(self) -> str:
        return describe(self.block, tuple(key for key, _ in self.keys), self.partials, self.order)


def canonical(draft: Candidate) -> Candidate:
    """With atoms in one order, and with variables named after their properties."""
    colours = _colours((*draft.atoms, *draft.conditions))

    def rank(thing: object) -> str:
        form = form_of(thing)
        return repr((form.key, form.constants, [colours.get(v) for v in form.variables]))

    atoms = tuple(sorted(draft.atoms, key=rank))
    conditions = tuple(sorted(draft.conditions, key=rank))
    keys = sorted(draft.keys, key=lambda key: rank(key[1]))
    partials = sorted(draft.partials or (), key=lambda a: rank((a.name, a.distinct, a.argument)))
    values = (tuple(value for _, value in keys), tuple(each.argument for each in partials))
    words = _words(atoms) | {each.variable: each.name.lower() for each in partials}
    columns = (tuple(key for key, _ in keys), tuple(each.variable for each in partials))
    in_use, taken = variables_of(values), Counter([_ALWAYS.name])
    names: dict[Var, Var] = {}
    for variable in form_of((atoms, conditions, values, columns)).variables:
        is_restored = variable.name.startswith(LIFTED) and variable not in in_use
        word = LIFTED if is_restored else words.get(variable, "value")
        taken[word] += 1
        names[variable] = Var(word if taken[word] == 1 else f"{word}_{taken[word]}")
    return replace(
        draft,
        atoms=renamed(atoms, names),
        conditions=renamed(conditions, names),
        keys=renamed(tuple(keys), names),
        partials=None if draft.partials is None else renamed(tuple(partials), names),
        order=renamed(draft.order, names),
    )


def _colours(things: Iterable[object]) -> Mapping[Var, str]:
    """What each variable takes part in. Ties only cost a shared name, never an answer."""
    forms = [form_of(each) for each in things]
    colours: dict[Var, str] = {}
    for _ in range(_ROUNDS):
        roles: dict[Var, list[str]] = {}
        for form in forms:
            around = repr((form.key, form.constants, [colours.get(v) for v in form.variables]))
            for place, variable in enumerate(form.variables):
                roles.setdefault(variable, []).append(f"{place} {around}")
        colours = {variable: digest(sorted(each)) for variable, each in roles.items()}
    return colours


def _words(atoms: tuple[n.Plan, ...]) -> dict[Var, str]:
    """No word has an underscore or starts with a dot, so that numbering keeps all names apart."""
    found: dict[object, str] = {}
    triples = [part for part in parts(atoms) if isinstance(part, n.Triple)]
    for triple in triples:
        found.setdefault(triple.subject, "node")
    for triple in triples:
        if isinstance(triple.predicate, Iri):
            found[triple.object] = local_name(triple.predicate.value)
    for triple in filter(states_class, triples):
        assert isinstance(triple.object, Iri)
        word = local_name(triple.object.value)
        found[triple.subject] = word[:1].lower() + word[1:]
    plain = {term: "".join(filter(str.isalnum, word)) for term, word in found.items()}
    return {term: word for term, word in plain.items() if isinstance(term, Var) and word}
