"""A pattern as one join under one filter, whatever order and nesting it was written in."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, islice

from bolster.algebra import nodes as n
from bolster.algebra.scope import certain, in_scope
from bolster.algebra.traverse import bottom_up, conjuncts, subexpressions
from bolster.model.terms import Constant, Iri, Literal, Var
from bolster.rewriting.paths import expand
from bolster.tuning.views.constants import is_canonical
from bolster.tuning.views.forms import form_of, parts, renamed, states_class, variables_of

LIFTED = ".c"  # starts the name of a variable that stands in a triple for a constant
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "=": "=", "!=": "!="}
_LARGEST_INLINED = 200  # operators and terms; each BIND of a chain may double them
_numbers = count()


@dataclass(frozen=True)
class Block:
    """The join of `atoms` where all `conditions` hold, with `definitions` bound at last.

    An atom is one triple, or any pattern that cannot be taken apart. The expressions use the
    atoms' variables alone.
    """

    atoms: tuple[n.Plan, ...]
    conditions: tuple[n.Expression, ...] = ()
    definitions: Mapping[Var, n.Expression] = field(default_factory=dict)

    def inlined(self, expression: n.Expression, outer: Collection[Var] = ()) -> n.Expression | None:
        """What the expression is over the atoms, if it stands right above the block."""
        known = scope_of(self.atoms).union(self.definitions, outer)
        # These are unbound here, or local to an EXISTS, and must stay so beside other atoms.
        expression = renamed(expression, {v: apart(v) for v in variables_of(expression) - known})
        tested = (e for e in subexpressions(expression) if isinstance(e, n.Exists))
        if any(not variables_of(each).isdisjoint(self.definitions) for each in tested):
            return None
        result = self._substituted(expression)
        size = sum(1 for _ in islice(subexpressions(result), _LARGEST_INLINED + 1))
        return None if self.definitions and size > _LARGEST_INLINED else result

    def _substituted(self, expression: n.Expression) -> n.Expression:
        match expression:
            case Var():
                return self.definitions.get(expression, expression)
            case n.Call(name, (Iri() | Literal() as left, right)) if name in _MIRRORED:
                return n.Call(_MIRRORED[name], (self._substituted(right), left))
            case n.Call(name, arguments):
                return n.Call(name, tuple(map(self._substituted, arguments)))
            case _:
                return expression


def fresh(prefix: str = ".k") -> Var:
    return Var(f"{prefix}{next(_numbers)}")


def apart(variable: Var) -> Var:
    """A new variable, as hidden as this one."""
    return fresh(f"{variable.name} ")


def as_written(variable: Var) -> Var:
    return Var(variable.name.partition(" ")[0])


def scope_of(atoms: Sequence[n.Plan]) -> frozenset[Var]:
    return frozenset(variable for atom in atoms for variable in in_scope(atom))


def triple_of(atom: n.Plan) -> n.Triple | None:
    return atom.triples[0] if isinstance(atom, n.Bgp) else None


def calls(thing: object, names: Collection[str]) -> bool:
    return any(isinstance(part, n.Call) and part.name in names for part in parts(thing))


def connected(name: str, operands: Sequence[n.Expression]) -> n.Expression:
    return operands[0] if len(operands) == 1 else n.Call(name, tuple(operands))


def flatten(plan: n.Plan, outer: Collection[Var] = ()) -> Block:
    """`outer` are the variables that an EXISTS may bind from outside."""
    match plan:
        case n.Bgp(triples):
            return _of_triples(triples)
        case n.Join(operands):
            return _joined(operands)
        case n.Filter(inner, condition) if not calls(condition, n.VOLATILE):
            block, test = _below(inner, condition, outer)
            return replace(block, conditions=(*block.conditions, *conjuncts(test)))
        case n.Extend(inner, variable, expression) if not calls(expression, n.VOLATILE):
            block, value = _below(inner, expression, outer)
            return replace(block, definitions={**block.definitions, variable: value})
        case n.Project(inner, variables):
            return _projected(flatten(inner), variables)
        case n.Group(keys=(_, *_)):
            return _grouped(plan)
        case n.LeftJoin(left, right) | n.Minus(left, right):
            # A filter on the left side alone may as well come afterwards.
            block = flatten(left)
            beside = variables_of((right, getattr(plan, "condition", None)))
            if block.definitions or not _is_movable(block, beside):
                return Block((plan,))
            atoms = sorted(block.atoms, key=lambda a: form_of(a).key) if block.atoms[1:] else None
            return replace(block, atoms=(replace(plan, left=n.join(*(atoms or block.atoms))),))
        case _:
            return Block(() if plan is n.UNIT else (plan,))


def _below(
    inner: n.Plan, expression: n.Expression, outer: Collection[Var]
) -> tuple[Block, n.Expression]:
    block = flatten(inner, outer)
    if (result := block.inlined(expression, outer)) is None:
        block = Block((inner,))
        result = block.inlined(expression, outer)
    assert result is not None
    return block, result


def _of_triples(triples: Sequence[n.Triple]) -> Block:
    atoms: list[n.Plan] = []
    conditions: list[n.Expression] = []
    subjects: dict[Constant, Var] = {}  # so that the triples about one IRI are still a star

    def lifted(constant: Constant) -> Var:
        conditions.append(n.Call("SAMETERM", (variable := fresh(LIFTED), constant)))
        return variable

    for triple in (step for each in triples for step in _steps(each)):
        subject, target = triple.subject, triple.object
        if isinstance(triple.predicate, Var | Iri):
            if isinstance(subject, Iri):
                subject = subjects.get(subject) or subjects.setdefault(subject, lifted(subject))
            if not (isinstance(target, Var) or states_class(triple)) and is_canonical(target):
                target = lifted(target)
        atoms.append(n.Bgp((n.Triple(subject, triple.predicate, target),)))
    return Block(tuple(atoms), tuple(conditions))


def _steps(triple: n.Triple) -> Sequence[n.Triple]:
    """The triples that a path of sequences and inverses stands for. Other paths stay."""
    others = n.Repeat | n.Alternative | n.NegatedSet
    if isinstance(triple.predicate, Var | Iri) or any(isinstance(p, others) for p in parts(triple)):
        return [triple]
    plan = expand(triple, fresh)
    operands = plan.operands if isinstance(plan, n.Join) else (plan,)
    return [step for step in map(triple_of, operands) if step]


def _is_movable(block: Block, beside: frozenset[Var]) -> bool:
    """Whether its expressions give the same after a join with these variables as before."""
    used = variables_of((block.conditions, tuple(block.definitions.values()))) & beside
    return beside.isdisjoint(block.definitions) and (
        not used or used <= certain(n.join(*block.atoms))
    )


def _joined(operands: Sequence[n.Plan]) -> Block:
    counts = Counter(variable for operand in operands for variable in in_scope(operand))
    shared = frozenset(variable for variable, times in counts.items() if times > 1)
    blocks = [
        block if _is_movable(block := flatten(operand), shared) else Block((operand,))
        for operand in operands
    ]
    return Block(
        tuple(atom for block in blocks for atom in block.atoms),
        tuple(condition for block in blocks for condition in block.conditions),
        {v: value for block in blocks for v, value in block.definitions.items()},
    )


def _grouped(plan: n.Group) -> Block:
    """Grouping the rows with one term is picking, among the groups for all terms, those with it."""
    block = flatten(plan.plan)
    lifted = {i: pair[0] for i, each in enumerate(block.conditions) if (pair := _lifted(each))}
    if not lifted or any(each.distinct and each.argument is None for each in plan.aggregates):
        return Block((plan,))
    others = tuple(each for i, each in enumerate(block.conditions) if i not in lifted)
    inner, keys = plan_of(replace(block, conditions=others)), (*plan.keys, *lifted.values())
    return Block(
        (n.Group(inner, keys, plan.aggregates),), tuple(block.conditions[i] for i in lifted)
    )


def _lifted(condition: n.Expression) -> tuple[Var, Constant] | None:
    match condition:
        case n.Call("SAMETERM", (Var() as variable, Iri() | Literal() as constant)):
            return (variable, constant) if variable.name.startswith(LIFTED) else None
    return None


def _projected(block: Block, variables: Sequence[Var]) -> Block:
    names = {variable: apart(variable) for variable in scope_of(block.atoms) - set(variables)}
    definitions = {v: renamed(e, names) for v, e in block.definitions.items() if v in variables}
    return Block(renamed(block.atoms, names), renamed(block.conditions, names), definitions)


def restored(block: Block, needed: Collection[Var]) -> Block:
    """With constants back in the triples that they were lifted from, where rewriting uses them."""
    read = scope_of([atom for atom in block.atoms if isinstance(atom, n.Materialized)])
    constants: dict[Var, Constant] = {}
    conditions = []
    for condition in block.conditions:
        if (pair := _lifted(condition)) and pair[0] not in needed and pair[0] not in read:
            constants[pair[0]] = pair[1]
        else:
            conditions.append(condition)

    def without_keys(plan: n.Plan) -> n.Plan:
        if isinstance(plan, n.Group):
            return replace(plan, keys=tuple(key for key in plan.keys if key not in constants))
        return plan

    atoms = (
        tuple(bottom_up(atom, without_keys) for atom in block.atoms) if constants else block.atoms
    )
    return replace(block, atoms=renamed(atoms, constants), conditions=tuple(conditions))


def plan_of(block: Block) -> n.Plan:
    plan = n.join(*block.atoms)
    if block.conditions:
        plan = n.Filter(plan, connected("&&", block.conditions))
    for variable, expression in block.definitions.items():
        plan = n.Extend(plan, variable, expression)
    return plan
