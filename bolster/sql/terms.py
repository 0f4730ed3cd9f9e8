"""An RDF term in SQL: a few typed columns for each kind that it may be."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from bolster.model import datatypes
from bolster.model.kinds import (
    ANY_IRI,
    TEXT,
    Kind,
    Lexical,
    Native,
    Resource,
    exact,
    overlap,
    unify,
)
from bolster.model.parameters import observing, spelling
from bolster.model.terms import Constant, Iri, Literal
from bolster.sql import text as sql
from bolster.sql.spelling import NO_ZONE, Columns, fixed_tag, spell, sql_types, tag
from bolster.vocabulary import BOOLEAN, DATE_TIME, DECIMAL, INTEGER


@dataclass(frozen=True)
class Term:
    """No two of the kinds overlap. In any row, one kind has all of its columns set and the others
    none; or no kind has, and the term is unbound. An expression's error is an unbound term.
    """

    parts: Mapping[Kind, Columns]
    certain: bool = False  # bound in every row
    constant: Constant | None = None  # its one value in every row, if that is known

    def columns(self) -> Iterator[str]:
        return (column for columns in self.parts.values() for column in columns)

    def map(self, change: Callable[[str], str]) -> "Term":
        return replace(self, parts={k: tuple(map(change, c)) for k, c in self.parts.items()})

    def holds(self, kind: Kind) -> str:
        if self.certain and len(self.parts) == 1:
            return sql.TRUE
        return sql.not_null(self.parts[kind][0])

    def bound(self) -> str:
        return sql.TRUE if self.certain else sql.or_(*map(self.holds, self.parts))

    def only(self, wanted: Callable[[Kind], bool]) -> "Term":
        """The term in rows where it is of a wanted kind."""
        parts = {kind: columns for kind, columns in self.parts.items() if wanted(kind)}
        return self if len(parts) == len(self.parts) else Term(parts)

    def when(self, condition: str) -> "Term":
        if condition == sql.TRUE:
            return self
        return of({k: tuple(sql.when(condition, x) for x in c) for k, c in self.parts.items()})

    def text(self) -> str:
        return sql.coalesce(*(spell(kind, columns) for kind, columns in self.parts.items()))

    def tag(self) -> str:
        return sql.case(*((self.holds(kind), tag(kind, c)) for kind, c in self.parts.items()))

    def fixed_tag(self) -> str | None:
        tags = set(map(fixed_tag, self.parts))
        return tags.pop() if len(tags) == 1 else None


UNBOUND = Term({})


def of(parts: Mapping[Kind, Columns], certain: bool = False) -> Term:
    kept = {kind: columns for kind, columns in parts.items() if columns[0] != sql.NULL}
    return Term(kept, certain and bool(kept))


def single(kind: Kind, value: str, certain: bool = False) -> Term:
    return of({kind: (value,)}, certain)


def boolean(value: str, certain: bool = False) -> Term:
    return single(Native(BOOLEAN), value, certain)


@observing
def kind_of(value: Constant) -> Kind:
    if isinstance(value, Iri):
        return ANY_IRI
    if datatypes.canonical(value.value, value.tag) != value.value:
        return Lexical(value.tag)
    if datatypes.primitive(value.tag) in (INTEGER, DECIMAL):
        return exact(value.tag, *datatypes.precision(value.value))
    return Native(value.tag)


@observing
def _compared_kind(value: Constant) -> Kind:
    kind = kind_of(value)
    if isinstance(kind, Native) and kind.datatype == INTEGER:
        return exact(INTEGER, max(kind.digits, 9))
    return kind


def constant(value: Constant, compared: bool = False) -> Term:
    """Of an integer that is only `compared`, few digits save nothing: one plan can serve many."""
    kind = _compared_kind(value) if compared else kind_of(value)
    columns = encode(value, kind)
    assert columns is not None
    return Term({kind: columns}, certain=True, constant=value)


@spelling
def encode(value: Constant, kind: Kind) -> Columns | None:
    """The constant in a kind's columns, if it is of that kind."""
    if isinstance(kind, Resource):
        return _decode(value.value, kind) if isinstance(value, Iri) and not kind.blank else None
    if isinstance(value, Iri) or fixed_tag(kind) not in (None, value.tag):
        return None
    if isinstance(kind, Lexical):
        return (sql.string(value.value),) + (() if kind.tag else (sql.string(value.tag),))
    is_canonical = datatypes.canonical(value.value, value.tag) == value.value
    return _native(value.value, kind) if is_canonical else None


def _decode(iri: str, kind: Resource) -> Columns | None:
    keys = kind.template.decode(iri, numeric=TEXT not in kind.holes)
    if keys is None or (kind.ascii and not all(map(str.isascii, keys))):
        return None
    columns: list[str] = []
    for key, hole in zip(keys, kind.holes, strict=True):
        encoded = encode(Literal(key, str(fixed_tag(hole))), hole)  # /monitor/007 is not 7
        if encoded is None:
            return None
        columns += encoded
    return tuple(columns)


def _native(text: str, kind: Native) -> Columns | None:
    datatype = datatypes.primitive(kind.datatype)
    if datatype == BOOLEAN:
        return (text.upper(),)
    if datatype == DATE_TIME:
        moment = datetime.fromisoformat(text)
        offset = moment.utcoffset()
        local = sql.cast(sql.string(moment.replace(tzinfo=None).isoformat()), "TIMESTAMP")
        minutes = 0 if offset is None else int(offset.total_seconds()) // 60
        instant = f"({local} - to_minutes({minutes}))" if minutes else local
        return instant, str(NO_ZONE) if offset is None else f"({minutes})"
    if datatype in (INTEGER, DECIMAL):
        digits, scale = datatypes.precision(text)
        if digits > kind.digits or scale > kind.scale:
            return None
        if (datatype == INTEGER and digits <= 18) or 0 < scale == kind.scale:
            return (f"({text})" if text.startswith("-") else text,)
    return (sql.cast(sql.string(text), sql_types(kind)[0]),)


def _convert(kind: Kind, columns: Columns, wider: Kind) -> Columns:
    if kind == wider:
        return columns
    match wider:
        case Native(scale=scale):
            assert isinstance(kind, Native)
            return columns if scale == kind.scale else (sql.cast(columns[0], sql_types(wider)[0]),)
        case Resource(template=template) if (
            isinstance(kind, Resource) and kind.template == template
        ):
            holes = zip(kind.holes, columns, wider.holes, strict=True)
            return tuple(_convert(hole, (column,), target)[0] for hole, column, target in holes)
        case Lexical(None):
            return spell(kind, columns), sql.when(sql.not_null(columns[0]), tag(kind, columns))
        case _:
            return (spell(kind, columns),)


def _as_kind(term: Term, wider: Kind) -> Columns:
    """No columns if the term is never of that kind."""
    ways = [_convert(k, c, wider) for k, c in term.parts.items() if overlap(k, wider)]
    return tuple(sql.coalesce(*options) for options in zip(*ways, strict=True))


def conform(term: Term, kinds: Iterable[Kind]) -> Term:
    """The term in exactly these kinds, which must come from `unify` over its own and others."""
    parts = {
        kind: _as_kind(term, kind) or tuple(sql.cast(sql.NULL, each) for each in sql_types(kind))
        for kind in kinds
    }
    return Term(parts, term.certain)


def common_kinds(terms: Iterable[Term]) -> tuple[Kind, ...]:
    return unify(kind for term in terms for kind in term.parts)


def choose(*branches: tuple[str, Term]) -> Term:
    """The term of the first branch whose condition is true."""
    live = [(test, term) for test, term in branches if test not in (sql.FALSE, sql.NULL)]
    if live and live[0][0] == sql.TRUE:
        return live[0][1]
    kinds = common_kinds(term for _, term in live)

    def chosen(kind: Kind) -> Iterator[str]:
        absent = (sql.NULL,) * len(sql_types(kind))
        options = (_as_kind(term, kind) or absent for _, term in live)
        for values in zip(*options, strict=True):
            yield sql.case(*zip((test for test, _ in live), values, strict=True))

    is_total = any(test == sql.TRUE for test, _ in live) and all(t.certain for _, t in live)
    return of({kind: tuple(chosen(kind)) for kind in kinds}, is_total)


def first_bound(*terms: Term) -> Term:
    live = [term for term in terms if term.parts]
    if not live or live[0].certain or len(live) == 1:
        return live[0] if live else UNBOUND
    kinds = common_kinds(live)
    if len(kinds) == 1:
        columns = zip(*(conform(term, kinds).parts[kinds[0]] for term in live), strict=True)
        found = of({kinds[0]: tuple(sql.coalesce(*options) for options in columns)})
    else:
        found = choose(*((term.bound(), term) for term in live))
    return replace(found, certain=any(term.certain for term in live))


def meeting(term: Term, other: Term) -> Term:
    """The term in rows where it may be the same as the other."""
    return term.only(lambda kind: any(overlap(kind, each) for each in other.parts))


def identical(a: Term, b: Term) -> str:
    """True where both are bound to one term; otherwise false or null. A hash join can use it."""
    if a.constant is not None and b.constant is not None:
        return sql.TRUE if a.constant == b.constant else sql.FALSE
    if a.constant is not None or b.constant is not None:
        term, value = (a, b.constant) if b.constant is not None else (b, a.constant)
        assert value is not None
        return among(term, [value])
    a, b = meeting(a, b), meeting(b, a)
    kinds = common_kinds((a, b))
    left, right = conform(a, kinds).columns(), conform(b, kinds).columns()
    if len(kinds) == 1:
        return _all_equal(left, right)
    pairs = zip(left, right, strict=True)
    return sql.and_(a.bound(), *(f"({x} IS NOT DISTINCT FROM {y})" for x, y in pairs))


def _all_equal(left: Iterable[str], right: Iterable[str]) -> str:
    return sql.and_(*(sql.infix("=", x, y) for x, y in zip(left, right, strict=True)))


def among(term: Term, values: list[Constant]) -> str:
    """True where the term is one of the constants; otherwise false or null."""
    tests = []
    for kind, columns in term.parts.items():
        rows = [row for value in values if (row := encode(value, kind))]
        if rows and len(columns) == 1:
            tests.append(sql.one_of(columns[0], (row[0] for row in rows)))
        else:
            tests += [_all_equal(columns, row) for row in rows]
    return sql.or_(*tests)


def compatible(a: Term, b: Term) -> str:
    return sql.or_(sql.not_(a.bound()), sql.not_(b.bound()), identical(a, b))


def decided(test: str, *terms: Term) -> str:
    """The result of `identical` or `among` as a truth value: null only if a term is unbound."""
    if test != sql.FALSE and all(len(term.parts) == 1 for term in terms):
        return test
    settled = test if test in (sql.TRUE, sql.FALSE) else sql.coalesce(test, sql.FALSE)
    return sql.when(sql.and_(*(term.bound() for term in terms)), settled)
