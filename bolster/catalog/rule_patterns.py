"""A rule's `pattern`, in words or in the marks of SQL's MATCH_RECOGNIZE.

sequence = choice { ("," | "then") choice } [ ( "," | [ "," ] "all" ) "within" TIME ]
choice   = row { ("or" | "|") row }
row      = term { term }
term     = "no" event [ "for" TIME ] | [ "optional" ] primary [ how many ] [ bound ]
primary  = [ "immediately" ] event | "(" sequence ")"
event    = TYPE [ "as" NAME ]
bound    = ( "within" | "in any" ) TIME
"""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from bolster.durations import UNITS, parse_duration
from bolster.errors import InvalidInput, did_you_mean
from bolster.model import patterns as p

Contiguity = Literal["next", "strict", "any"]
_COUNTS = """one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen twenty""".split()
_TENS = "thirty forty fifty sixty seventy eighty ninety".split()
_NUMBERS = {word: number for number, word in enumerate(_COUNTS, 1)}
_NUMBERS |= {word: 10 * number for number, word in enumerate(_TENS, 3)}
_TIMES = {"once": 1, "twice": 2, "thrice": 3}
_MARKS = {"+": (1, None), "*": (0, None), "?": (0, 1)}
KEYWORDS = frozenset(
    "alert and any as at for if immediately in least more most no optional or then time times to "
    "within".split()
).union(_NUMBERS, _TIMES)
_WORDS = KEYWORDS.union("a all an by exactly followed not than when".split())  # these may be names
_THEN = (("then",), ("and", "then"), ("followed", "by"), ("->",))
_LONGEST, _DEEPEST = 2000, 20


@dataclass(frozen=True, slots=True)
class Place:
    """Where a pattern names an event."""

    name: str
    type: str
    is_absent: bool


def parse_pattern(
    text: str, types: Collection[str], contiguity: Contiguity, conditions: Mapping[Place, str]
) -> tuple[p.Pattern, list[Place]]:
    """Also gives its places, in the order written."""
    if len(text) > _LONGEST:
        raise InvalidInput(f"The pattern is over {_LONGEST:,} characters long", "Split the rule.")
    parser = _Parser(text.strip().removesuffix("."), types, contiguity, conditions)
    parser.accept("alert")
    if not parser.accept("if"):
        parser.accept("when")
    pattern = parser.sequence()
    if parser.next:
        raise parser.expected("'then', 'or', 'within' or the end")
    return pattern, parser.places


class _Parser:
    def __init__(
        self,
        text: str,
        types: Collection[str],
        contiguity: Contiguity,
        conditions: Mapping[Place, str],
    ) -> None:
        self._tokens = re.findall(r"[0-9]+(?:\.[0-9]+)?|\w+|->|\S", text)
        self._types, self._contiguity, self._conditions = types, contiguity, conditions
        self._at = self._depth = 0
        self.places: list[Place] = []

    @property
    def next(self) -> str:
        return self._peek(0)

    def _peek(self, ahead: int) -> str:
        """The language's own words may be in capitals, unless they name an event type."""
        token = self._written(ahead)
        return token.lower() if token.lower() in _WORDS and token not in self._types else token

    def _written(self, ahead: int) -> str:
        return self._tokens[at] if (at := self._at + ahead) < len(self._tokens) else ""

    def _take(self) -> str:
        self._at += 1
        return self._peek(-1)

    def accept(self, *words: str) -> bool:
        """Takes all of them, in that order, or none."""
        found = all(self._peek(i) == word not in self._types for i, word in enumerate(words))
        self._at += len(words) * found
        return found

    def _expect(self, word: str) -> None:
        if not self.accept(word):
            raise self.expected(f"'{word}'")

    def expected(self, what: str) -> InvalidInput:
        found = f"has '{self.next}'" if self.next else "ends"
        before = " ".join(self._tokens[max(self._at - 3, 0) : self._at])
        cause = f"The pattern {found}{f' after `{before}`' * bool(before)}, where {what} should be"
        example = "Write it like `A, then no B for 5 minutes, then C 3 times within 15 minutes`."
        others = {*self._types, *KEYWORDS} - {self.next}
        is_word = self.next.isidentifier() and self.next not in KEYWORDS
        return InvalidInput(cause, did_you_mean(self.next, others, example) if is_word else example)

    def _several(
        self,
        part: Callable[[], p.Pattern],
        goes_on: Callable[[], bool],
        whole: Callable[[tuple[p.Pattern, ...]], p.Pattern],
    ) -> p.Pattern:
        parts = [part()]
        while goes_on():
            parts.append(part())
        return parts[0] if len(parts) == 1 else whole(tuple(parts))

    def sequence(self) -> p.Pattern:
        def then() -> bool:
            if self._peek(1) == "within" or (self._peek(1), self._peek(2)) == ("all", "within"):
                return False
            return self.accept(",") | any(self.accept(*words) for words in _THEN)

        whole = self._several(self._choice, then, p.Sequence)
        ends = ((",", "within"), (",", "all", "within"), ("all", "within"))
        if any(self.accept(*words) for words in ends):
            return p.Within(whole, self._duration(), "first")
        if self.next == "and":
            remedy = "For one order write `A, then B`, and for either `(A, then B) or (B, then A)`."
            raise InvalidInput("The pattern has 'and', which gives no order", remedy)
        return whole

    def _choice(self) -> p.Pattern:
        """In `B or C within 1 minute`, the bound is on both."""
        whole = self._several(self._row, lambda: self.accept("or") or self.accept("|"), p.Choice)
        if isinstance(whole, p.Choice) and self._peek(-1) != ")":
            *others, last = whole.options
            parts = (part for each in others for part in p.walk(each))
            if isinstance(last, p.Within) and not any(map(_is_timed, parts)):
                return replace(last, part=p.Choice((*others, last.part)))
        return whole

    def _row(self) -> p.Pattern:
        def goes_on() -> bool:
            return self.next in ("(", "no", "optional", "immediately", *self._types)

        return self._several(self._term, goes_on, p.Sequence)

    def _term(self) -> p.Pattern:
        if self.accept("no") or self.accept("not"):
            return self._absence()
        is_optional = self.accept("optional")
        part = self._repeated(self._primary())
        if self.accept("in", "any") or self.accept("within", "any"):
            part = p.Within(part, self._duration(), "first")
        elif self.accept("within") or self.accept("in"):
            part = p.Within(part, self._duration())
        return p.Repeat(part, 0, 1) if is_optional else part

    def _absence(self) -> p.Absence:
        place = self._event(is_absent=True)
        if self.next == "or":
            raise InvalidInput(
                f"`no {place.type} or` can be read in two ways",
                "For neither of two, make one event type of both with UNION. "
                f"For an alternative, write `(no {place.type}) or`.",
            )
        ways = (("for", "at", "least"), ("for",), ("within",), ("in",))
        duration = self._duration() if any(self.accept(*words) for words in ways) else None
        return p.Absence(place.type, duration, self._conditions.get(place))

    def _primary(self) -> p.Pattern:
        if self.accept("("):
            if (depth := self._depth + 1) > _DEEPEST:
                raise InvalidInput("The pattern is nested too deeply", "Simplify it.")
            self._depth = depth
            inner = self.sequence()
            self._expect(")")
            self._depth -= 1
            return inner
        contiguity = "strict" if self.accept("immediately") else self._contiguity
        place = self._event(is_absent=False)
        return p.Step(place.name, place.type, self._conditions.get(place), contiguity)

    def _event(self, is_absent: bool) -> Place:
        if self.next not in self._types:
            raise self.expected(f"an event type ({', '.join(self._types)})")
        type = name = self._take()
        if self.accept("as"):
            if not is_name(name := self._written(0)) or name in self._types:
                raise self.expected("a new name")
            self._take()
        if any(each.name == name and each.type != type for each in self.places):
            raise InvalidInput(f"'{name}' names events of two types", "Give each its own name.")
        self.places.append(Place(name, type, is_absent))
        return self.places[-1]

    def _repeated(self, part: p.Pattern) -> p.Pattern:
        counts = self._marks() or self._words()
        if counts is None:
            return part
        least, most = counts
        if most is not None and most < max(least, 1):
            cause = f"Nothing can happen at least {max(least, 1)} and at most {most} times"
            raise InvalidInput(cause, "Correct the numbers. For an absence, write `no`.")
        return p.Repeat(part, least, most, greedy=not self.accept("?"))

    def _marks(self) -> tuple[int, int | None] | None:
        if self.next in _MARKS:
            return _MARKS[self._take()]
        if not self.accept("{"):
            return None
        least = 0 if self.next == "," else self._number()
        most = (None if self.next == "}" else self._number()) if self.accept(",") else least
        self._expect("}")
        return least, most

    def _words(self) -> tuple[int, int | None] | None:
        if self.accept("at", "least"):
            return self._times(), None
        if self.accept("at", "most"):
            return 0, self._times()
        if self.accept("more", "than"):
            return self._times() + 1, None
        if self.accept("exactly"):
            return (count := self._times()), count
        if not (self.next in _TIMES or self.next in _NUMBERS or self.next[:1].isdigit()):
            return None
        if self._peek(1) not in ("to", "or") or self.next in _TIMES:
            return (count := self._times()), count
        least = self._number()
        if self.accept("to"):
            return least, self._times()
        for word in ("or", "more", "times"):
            self._expect(word)
        return least, None

    def _times(self) -> int:
        if self.next in _TIMES:
            return _TIMES[self._take()]
        count = self._number()
        if not self.accept("time"):
            self._expect("times")
        return count

    def _number(self) -> int:
        if self.next in _NUMBERS:
            return _NUMBERS[self._take()]
        if not re.fullmatch("[0-9]{1,9}", self.next):
            raise self.expected("a whole number")
        return int(self._take())

    def _duration(self) -> int:
        words: list[str] = []
        if self.next in ("a", "an") and self._peek(1).lower() in UNITS:
            self._take()
            words += ["1", self._take()]
        while self.next in _NUMBERS or self.next[:1].isdigit():
            amount = self._take()
            if self.next.lower() not in UNITS:
                remedy = did_you_mean(self.next, UNITS, "Add seconds, minutes, hours or days.")
                raise InvalidInput(f"'{amount} {self.next}' is no length of time", remedy)
            words += [str(_NUMBERS.get(amount, amount)), self._take()]
        if not words:
            raise self.expected("a length of time")
        return positive(" ".join(words))


def _is_timed(part: p.Pattern) -> bool:
    return isinstance(part, p.Within | p.Absence)


def is_name(text: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,59}", text)) and text not in KEYWORDS


def positive(text: str) -> int:
    if not (duration := parse_duration(text)):
        raise InvalidInput(f"'{text}' is no time at all", "Give a longer one.")
    return duration
