"""Functions on strings (section 17.4.3)."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from bolster.model.kinds import ANY_LITERAL, TEXT, Kind, Lexical, exact
from bolster.model.parameters import Pattern, spelling
from bolster.model.terms import Literal
from bolster.sql import regex, values
from bolster.sql import text as sql
from bolster.sql.terms import Term, boolean, choose, constant, of, single
from bolster.vocabulary import DOUBLE, INTEGER, STRING

_PLAIN = sql.string(STRING)
_SMALL = frozenset(exact(INTEGER, digits) for digits in range(1, 10))
NO_FLAGS = constant(Literal(""))


@dataclass(frozen=True)
class _String:
    """A string literal, with or without a language. `tag` counts only where `text` is set."""

    text: str
    tag: str
    fixed_tag: str | None
    certain: bool = False

    def term(self) -> Term:
        if self.fixed_tag:
            return single(Lexical(self.fixed_tag), self.text, self.certain)
        return of({ANY_LITERAL: (self.text, sql.when(sql.not_null(self.text), self.tag))})


def _is_string(kind: Kind) -> bool:
    return isinstance(kind, Lexical) and (kind.tag in (None, STRING) or str(kind.tag)[0] == "@")


def _read(term: Term) -> _String:
    term = term.only(_is_string)
    if columns := term.parts.get(ANY_LITERAL):
        text, tag = columns
        return _String(sql.when(f"({tag} = {_PLAIN} OR prefix({tag}, '@'))", text), tag, None)
    fixed = term.fixed_tag()
    return _String(term.text(), sql.string(fixed) if fixed else term.tag(), fixed, term.certain)


def _same_tag(a: _String, b: _String) -> str:
    if a.fixed_tag and b.fixed_tag:
        return sql.TRUE if a.fixed_tag == b.fixed_tag else sql.FALSE
    return sql.infix("=", a.tag, b.tag)


def _pair(a: Term, b: Term) -> tuple[_String, str]:
    """The first argument, and the second's text in rows where the two are compatible."""
    x, y = _read(a), _read(b)
    compatible = sql.or_(_same_tag(y, _String("", _PLAIN, STRING)), _same_tag(x, y))
    return x, sql.when(compatible, y.text)


def test(function: str) -> Callable[[Term, Term], Term]:
    def apply(a: Term, b: Term) -> Term:
        x, y = _pair(a, b)
        return boolean(sql.call(function, x.text, y))

    return apply


def _cut(a: Term, b: Term, piece: Callable[[str, str], str]) -> Term:
    x, y = _pair(a, b)
    found = sql.call("contains", x.text, y)
    cut = replace(x, text=piece(x.text, y), certain=False).term()
    return choose((found, cut), (sql.not_(found), NO_FLAGS))


def before(a: Term, b: Term) -> Term:
    return _cut(a, b, lambda x, y: f"left({x}, strpos({x}, {y}) - 1)")


def after(a: Term, b: Term) -> Term:
    return _cut(a, b, lambda x, y: f"substring({x}, strpos({x}, {y}) + length({y}))")


def length(term: Term) -> Term:
    string = _read(term)
    return single(exact(INTEGER, 10), sql.call("length", string.text), string.certain)


def substring(term: Term, start: Term, count: Term | None = None) -> Term:
    """The characters at positions from `start` up to `start + count`, of those that exist."""

    def rounded(number: Term) -> str:
        value = values.promoted(values.numbers(number), DOUBLE)
        return f"floor({value.sql} + 0.5)" if value else sql.NULL

    def clamped(position: str) -> str:
        within = sql.cast(f"least(greatest({position}, 1), 2e9)", "INTEGER")
        return sql.when(sql.not_null(position), within)

    string, first = _read(term), rounded(start)
    if count is not None and (at := _small(start)) and (size := _small(count)):
        arguments = [string.text, f"greatest({at}, 1)", f"greatest({size} + least({at}, 1) - 1, 0)"]
        return replace(string, text=sql.call("substring", *arguments)).term()
    arguments = [string.text, clamped(first)]
    if count is not None:
        size = sql.infix("-", clamped(sql.infix("+", first, rounded(count))), arguments[1])
        arguments.append(sql.when(sql.not_null(size), f"greatest({size}, 0)"))
    return replace(string, text=sql.call("substring", *arguments), certain=False).term()


def _small(number: Term) -> str | None:
    """An integer that is always set, and needs no clamping."""
    is_small = len(number.parts) == 1 and not _SMALL.isdisjoint(number.parts)
    return sql.cast(next(number.columns()), "BIGINT") if is_small and number.certain else None


def change_case(function: str) -> Callable[[Term], Term]:
    def apply(term: Term) -> Term:
        string = _read(term)
        text = string.text
        if text == sql.NULL:
            return of({})
        # The engine maps one letter to one, but the upper case of ß is SS.
        beyond_ascii = f"strlen({text}) > length({text})"
        changed = sql.case(
            (beyond_ascii, f"bolster_{function}({text})"), otherwise=f"{function}({text})"
        )
        return replace(string, text=changed).term()

    return apply


def encode_for_uri(term: Term) -> Term:
    return single(TEXT, sql.call("url_encode", _read(term).text))


def concatenate(*terms: Term) -> Term:
    pieces = [_read(term) for term in terms]
    joined = _String(
        sql.concat(*(p.text for p in pieces)), _PLAIN, STRING, all(p.certain for p in pieces)
    )
    if not pieces or any(piece.fixed_tag == STRING for piece in pieces):
        return joined.term()
    shared = sql.and_(*(_same_tag(pieces[0], piece) for piece in pieces[1:]))
    tagged = replace(pieces[0], text=joined.text, certain=joined.certain)
    return choose((shared, tagged.term()), (sql.TRUE, joined.term()))


def language_matches(language: Term, wanted: Term) -> Term:
    tag, span = (sql.call("lower", values.simple(each)) for each in (language, wanted))
    within = sql.call("prefix", sql.concat(tag, "'-'"), sql.concat(span, "'-'"))
    return boolean(
        sql.case((sql.infix("=", span, "'*'"), sql.infix("<>", tag, "''")), otherwise=within)
    )


def _known(*terms: Term) -> list[str] | None:
    found = [t.constant.value for t in terms if isinstance(t.constant, Literal) and TEXT in t.parts]
    return found if len(found) == len(terms) else None


@spelling
def _translated(pattern: Literal, flags: str) -> tuple[str, ...]:
    """With its sieve, if it has one."""
    found, sieve = regex.translate(pattern.value, flags), regex.sieve(pattern.value, flags)
    return Pattern(sql.string(found)), *([sql.string(sieve)] if sieve else ())


def matches(term: Term, pattern: Term, flags: Term = NO_FLAGS) -> Term:
    text = _read(term).text
    if isinstance(pattern.constant, Literal) and TEXT in pattern.parts and (known := _known(flags)):
        search, *sieves = _translated(pattern.constant, *known)
        misses = ((sql.not_(sql.infix("LIKE", text, each)), sql.FALSE) for each in sieves)
        return boolean(sql.case(*misses, otherwise=sql.call("regexp_matches", text, search)))
    translated = sql.call("bolster_regex", values.simple(pattern), values.simple(flags))
    return boolean(sql.call("TRY", sql.call("regexp_matches", text, translated)))


def substitute(term: Term, pattern: Term, replacement: Term, flags: Term = NO_FLAGS) -> Term:
    string = _read(term)
    if known := _known(replacement, pattern, flags):
        search = sql.string(regex.translate(*known[1:]))
        rewrite = sql.string(regex.translate_replacement(*known))
    else:
        texts = [values.simple(each) for each in (replacement, pattern, flags)]
        search = sql.call("bolster_regex", *texts[1:])
        rewrite = sql.call("bolster_replacement", *texts)
    # A pattern that matches the empty string is an error.
    allowed = sql.not_(sql.call("regexp_matches", "''", search))
    text = sql.when(allowed, sql.call("regexp_replace", string.text, search, rewrite, "'g'"))
    return replace(string, text=text if known else sql.call("TRY", text), certain=False).term()


def digest(function: str) -> Callable[[Term], Term]:
    return lambda term: single(TEXT, sql.call(function, values.simple(term)))
