"""The table of SPARQL's operators and functions, and those on RDF terms (section 17.4.2)."""

from collections.abc import Callable
from functools import partial

from bolster.model.kinds import (
    ANY_BLANK,
    ANY_IRI,
    ANY_LITERAL,
    TEXT,
    Kind,
    Lexical,
    Native,
    Resource,
    overlap,
)
from bolster.model.terms import ABSOLUTE_IRI, LANGUAGE, Iri, Literal, resolve
from bolster.sql import arithmetic, dates, strings, values
from bolster.sql import text as sql
from bolster.sql.casts import CASTS
from bolster.sql.comparison import compare, equal, is_plain, member, unequal
from bolster.sql.terms import (
    UNBOUND,
    Term,
    boolean,
    choose,
    constant,
    decided,
    first_bound,
    identical,
    of,
    single,
)
from bolster.vocabulary import BOOLEAN, DOUBLE, LANG_STRING, STRING

NEW_LABEL = "replace(CAST(uuid() AS VARCHAR), '-', '')"


def _just(term: Term, wanted: Kind) -> Term:
    return term.only(lambda kind: overlap(kind, wanted))


def _is(wanted: Kind, term: Term) -> Term:
    return boolean(sql.when(term.bound(), _just(term, wanted).bound()), term.certain)


def _str(term: Term) -> Term:
    if term.constant is not None:
        return constant(Literal(term.constant.value))
    term = term.only(lambda kind: not (isinstance(kind, Resource) and kind.blank))
    return single(TEXT, term.text(), term.certain)


def _from_tag(term: Term, kind: Kind, fixed: Callable[[str], str], varying: str) -> Term:
    """A function of a literal's tag: `fixed` in Python, and `varying` as SQL around {0}."""
    literal = _just(term, ANY_LITERAL)
    tag = literal.fixed_tag()
    value = sql.string(fixed(tag)) if tag else varying.format(literal.tag())
    return single(kind, sql.when(literal.bound(), value), literal.certain)


def _lang(term: Term) -> Term:
    varying = "if(prefix({0}, '@'), substring({0}, 2), '')"
    return _from_tag(term, TEXT, lambda tag: tag[1:] if tag[0] == "@" else "", varying)


def _datatype(term: Term) -> Term:
    varying = f"if(prefix({{0}}, '@'), {sql.string(LANG_STRING)}, {{0}})"
    return _from_tag(term, ANY_IRI, lambda tag: LANG_STRING if tag[0] == "@" else tag, varying)


def _iri(term: Term, base: Term = UNBOUND) -> Term:
    if term.constant is not None and TEXT in term.parts:
        iri = resolve(term.constant.value, base.constant.value if base.constant else None)
        return constant(Iri(iri)) if iri else UNBOUND
    text = values.simple(term)
    relative = sql.call("bolster_resolve", text, base.text())
    made = sql.case((sql.matches(text, ABSOLUTE_IRI), text), otherwise=relative)
    return first_bound(_just(term, ANY_IRI), single(ANY_IRI, made))


def _tagged(text: str, tag: str) -> Term:
    both = sql.and_(sql.not_null(text), sql.not_null(tag))
    return of({ANY_LITERAL: (text, tag)}).when(both)


def _strdt(lexical: Term, datatype: Term) -> Term:
    text = values.simple(lexical)
    if isinstance(datatype.constant, Iri) and datatype.constant.value != LANG_STRING:
        return single(Lexical(datatype.constant.value), text)
    iri = _just(datatype, ANY_IRI).text()
    return _tagged(text, sql.call("NULLIF", iri, sql.string(LANG_STRING)))


def _strlang(lexical: Term, language: Term) -> Term:
    text, name = values.simple(lexical), values.simple(language)
    tag = sql.when(sql.matches(name, LANGUAGE), f"('@' || lower({name}))")
    return _tagged(text, tag)


def _if(condition: Term, then: Term, otherwise: Term) -> Term:
    test = values.effective_boolean(condition)
    is_decided = condition.certain and condition.parts.keys() == {Native(BOOLEAN)}
    return choose((test, then), (sql.TRUE if is_decided else sql.not_(test), otherwise))


def _comparison(test: Callable[[Term, Term], str]) -> Callable[[Term, Term], Term]:
    def term(a: Term, b: Term) -> Term:
        result = test(a, b)
        return boolean(result, certain=a.certain and b.certain and is_plain(result, a, b))

    return term


def _signed(operator: str, unary: Callable[[Term], Term]) -> Callable[..., Term]:
    return lambda a, b=None: unary(a) if b is None else arithmetic.binary(operator, a, b)


# These look only at their arguments' values, so that the spelling of a constant does not matter.
ON_VALUES: dict[str, Callable[..., Term]] = {
    "=": _comparison(equal),
    "!=": _comparison(unequal),
    **{operator: _comparison(partial(compare, operator)) for operator in ("<", "<=", ">", ">=")},
    "IN": lambda term, *options: boolean(member(term, list(options))),
    "+": _signed("+", arithmetic.plus),
    "-": _signed("-", arithmetic.minus),
    "*": partial(arithmetic.binary, "*"),
    "/": partial(arithmetic.binary, "/"),
    "ABS": arithmetic.absolute,
    "CEIL": arithmetic.ceiling,
    "FLOOR": arithmetic.floor,
    "ROUND": arithmetic.round_half_up,
    "ISNUMERIC": arithmetic.is_numeric,
    "SUBSTR": strings.substring,
    "YEAR": dates.field("year"),
    "MONTH": dates.field("month"),
    "DAY": dates.field("day"),
    "HOURS": dates.field("hour"),
    "MINUTES": dates.field("minute"),
    "SECONDS": dates.seconds,
    "TIMEZONE": dates.timezone,
    "TZ": dates.tz,
    **{name: cast for name, cast in CASTS.items() if name != STRING},
}
FUNCTIONS: dict[str, Callable[..., Term]] = {
    **ON_VALUES,
    STRING: CASTS[STRING],
    "BOUND": lambda term: boolean(term.bound(), certain=True),
    "IF": _if,
    "COALESCE": first_bound,
    "SAMETERM": lambda a, b: boolean(decided(identical(a, b), a, b)),
    "ISIRI": partial(_is, ANY_IRI),
    "ISBLANK": partial(_is, ANY_BLANK),
    "ISLITERAL": partial(_is, ANY_LITERAL),
    "STR": _str,
    "LANG": _lang,
    "DATATYPE": _datatype,
    "IRI": _iri,
    "STRDT": _strdt,
    "STRLANG": _strlang,
    "BNODE": lambda: single(ANY_BLANK, f"('n' || {NEW_LABEL})", certain=True),
    "UUID": lambda: single(ANY_IRI, "('urn:uuid:' || uuid())", certain=True),
    "STRUUID": lambda: single(TEXT, "CAST(uuid() AS VARCHAR)", certain=True),
    "RAND": lambda: single(Native(DOUBLE), "random()", certain=True),
    "NOW": dates.now,
    **{f"START_OF_{unit.upper()}": dates.start_of(unit) for unit in dates.UNITS},
    "STRLEN": strings.length,
    "UCASE": strings.change_case("upper"),
    "LCASE": strings.change_case("lower"),
    "STRSTARTS": strings.test("prefix"),
    "STRENDS": strings.test("suffix"),
    "CONTAINS": strings.test("contains"),
    "STRBEFORE": strings.before,
    "STRAFTER": strings.after,
    "ENCODE_FOR_URI": strings.encode_for_uri,
    "CONCAT": strings.concatenate,
    "LANGMATCHES": strings.language_matches,
    "REGEX": strings.matches,
    "REPLACE": strings.substitute,
    **{name.upper(): strings.digest(name) for name in ("md5", "sha1", "sha256")},
    **{name.upper(): strings.digest(f"bolster_{name}") for name in ("sha384", "sha512")},
}
