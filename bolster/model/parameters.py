"""Planning with constants that record whatever is learnt of them, so that a plan can serve others.

A parameter is an IRI or literal that stands in for a query's constant. There are four ways to
depend on its value, and each leaves a record in its `Trace`:

- reading `value`, by any route, pins it: the plan then holds for that value alone;
- an `observing` function's result must be the same for another value;
- a `spelling` or `deriving` function is run again for another value, and its result put in place;
- a parameter equals only itself, so another value must differ from the other parameters' and from
  every constant that was hashed or compared with one meanwhile. A number that counts only by its
  value is exempt: 5 and 5.0 differ too, so that nothing can have followed from a difference.

A rule thus needs no care to be sound. The decorators only let more queries share its work.
"""

import os
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from typing import Any, TypeVar, cast
from typing import Literal as OneOf

from bolster.model.terms import IRI_TAG, Constant, Iri, Key, Literal, hashed

F = TypeVar("F", bound=Callable[..., Any])
_Use = OneOf["observing", "spelling", "deriving"]
_Call = tuple[_Use, Callable[..., Any], int, tuple[Hashable, ...]]  # on the parameter so numbered
_Admitted = int | Key  # a parameter's number, or a constant that stayed itself
_NONCE = os.urandom(8).hex()
_MARK = f"\0{_NONCE}\0"  # around the number of a hole; no SQL with one in it can run
HOLE = "\0"  # in a template
_LONGEST = 1000  # characters; SQL may repeat a hole, which is short, more often than a long text


def key_of(constant: Constant) -> Key:
    return (IRI_TAG if isinstance(constant, Iri) else constant.tag, constant.value)


class _Parameter:
    trace: "Trace"
    number: int
    constant: Constant

    def __new__(cls, *given: str, **fields: str) -> Any:
        """A copy, as `replace` makes, has read the value and is a plain constant."""
        return cls.__bases__[1](*given, **fields)

    @property
    def value(self) -> str:
        self.trace.pinned.add(self.number)
        return self.constant.value

    def __repr__(self) -> str:
        self.trace.pinned.add(self.number)
        return repr(self.constant)

    def __eq__(self, other: object) -> bool:
        is_own = isinstance(other, _Parameter) and other.trace is self.trace
        if isinstance(other, Iri | Literal) and not is_own:
            self.trace.met.add(key_of(other))
        return self is other

    def __hash__(self) -> int:
        return self.number


_HiddenIri, _HiddenLiteral = (type(t.__name__, (_Parameter, t), {}) for t in (Iri, Literal))


def _hidden(trace: "Trace", number: int, constant: Constant) -> _Parameter:
    made: _Parameter = object.__new__(_HiddenIri if isinstance(constant, Iri) else _HiddenLiteral)
    vars(made).update(trace=trace, number=number, constant=constant)
    if isinstance(constant, Literal):
        object.__setattr__(made, "tag", constant.tag)
    return made


def label(constant: Constant) -> str:
    """A name for the constant within one plan, which tells nothing of a parameter's value."""
    return f"${constant.number}" if isinstance(constant, _Parameter) else str(constant)


def _recorded(use: _Use) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        @wraps(function)
        def call(constant: Any, *arguments: Hashable) -> Any:
            if isinstance(constant, _Parameter):
                return constant.trace.call((use, function, constant.number, arguments))
            return function(constant, *arguments)

        return cast(F, call)

    return decorate


# For pure functions of a constant and of hashable arguments, by what they give.
observing = _recorded("observing")  # anything that can be compared
spelling = _recorded("spelling")  # SQL fragments, or None
deriving = _recorded("deriving")  # another constant


class Trace:
    """One run of planning. Constants that are `reserved` or `plain` do not become parameters."""

    def __init__(self, reserved: Collection[Key], plain: Collection[Key] = ()) -> None:
        self._reserved, self._plain = reserved, plain
        self._parameters: list[_Parameter] = []
        self._numbers: dict[Key, int] = {}
        self._inputs: list[_Admitted] = []
        self._calls: dict[_Call, tuple[object, object]] = {}  # what must recur, and the result
        self.fragments: list[str] = []  # for each hole
        self.pinned: set[int] = set()
        self.met: set[Key] = set()

    @contextmanager
    def recording(self) -> Iterator[None]:
        token = hashed.set(self.met)
        try:
            yield
        finally:
            hashed.reset(token)

    def admit(self, constant: Constant) -> Constant:
        """What the plan is to hold for the query's next constant."""
        admitted, stand_in = self._stand_in(constant)
        self._inputs.append(admitted)
        return stand_in

    def _stand_in(self, constant: Constant) -> tuple[_Admitted, Constant]:
        key = key_of(constant)
        if key in self._reserved or key in self._plain or len(key[1]) > _LONGEST:
            self.met.add(key)
            return key, constant
        number = self._numbers.setdefault(key, len(self._parameters))
        if number == len(self._parameters):
            self._parameters.append(_hidden(self, number, constant))
        return number, cast(Constant, self._parameters[number])

    def call(self, call: _Call) -> object:
        use, function, number, arguments = call
        if call in self._calls:
            return self._calls[call][1]
        try:
            outcome = result = function(self._parameters[number].constant, *arguments)
        except Exception:  # which tells of the value too
            self.pinned.add(number)
            raise
        if use == "deriving":
            outcome, result = self._stand_in(result)
        elif number in self.pinned:
            return result
        elif use == "spelling" and result is not None:
            outcome, first = len(result), len(self.fragments)
            self.fragments += result
            result = tuple(f"{_MARK}{first + i}{_MARK}" for i in range(outcome))
        self._calls[call] = outcome, result
        return result

    def clashes(self) -> set[Key]:
        """Values that were taken to differ from themselves. With any, the work is void."""
        return self._numbers.keys() & self.met

    def guard(self, by_value: Iterable[Constant] = ()) -> "Guard":
        keys = list(self._numbers)
        derived = {
            outcome
            for (use, _, number, _), (outcome, _) in self._calls.items()
            if use == "deriving" and outcome != number
        }
        exempt = {each.number for each in by_value if isinstance(each, _Parameter)} - derived
        return Guard(
            tuple(self._inputs),
            tuple(tag for tag, _ in keys),
            {number: keys[number] for number in self.pinned},
            tuple((call, outcome) for call, (outcome, _) in self._calls.items()),
            frozenset(key for key in self.met if key not in self._reserved),
            self._reserved,
            frozenset(exempt),
        )


@dataclass(frozen=True, slots=True)
class Guard:
    """All that a trace learnt. With constants of which it is true, planning goes the same way."""

    inputs: tuple[_Admitted, ...]
    tags: tuple[str, ...]
    pinned: dict[int, Key]
    calls: tuple[tuple[_Call, object], ...]
    met: frozenset[Key]
    reserved: Collection[Key]
    exempt: frozenset[int]  # the parameters that may equal other constants

    def fragments(self, constants: Sequence[Constant]) -> list[str] | None:
        """The SQL for each hole, or None if these constants need a plan of their own."""
        values: list[Constant] = []
        taken: set[Key] = set()

        def fits(constant: Constant, admitted: object) -> bool:
            key, number = key_of(constant), len(values)
            if admitted != number:
                return key == (key_of(values[admitted]) if isinstance(admitted, int) else admitted)
            values.append(constant)
            is_new = number in self.exempt
            if not is_new:
                is_new = not (key in taken or key in self.met or key in self.reserved)
                taken.add(key)
            is_alike = key[0] == self.tags[number] and len(key[1]) <= _LONGEST
            return is_new and is_alike and self.pinned.get(number, key) == key

        if len(constants) != len(self.inputs) or not all(map(fits, constants, self.inputs)):
            return None
        fragments: list[str] = []
        for (use, function, number, arguments), outcome in self.calls:
            try:
                result = function(values[number], *arguments)
            except Exception:  # it did not for the traced value
                return None
            if use == "spelling" and result is not None:
                fragments += result
                result = len(result)
            if not (fits(result, outcome) if use == "deriving" else result == outcome):
                return None
        return fragments


@dataclass(frozen=True, slots=True)
class Holed:
    """SQL, cut at its holes."""

    pieces: tuple[str, ...]
    holes: tuple[int, ...]
    template: str  # with HOLE for each

    @classmethod
    def of(cls, text: str) -> "Holed | None":
        """None if a hole was itself quoted or cut, so that nothing can be put in its place."""
        parts = text.split(_MARK)
        is_whole = len(parts) % 2 and all(map(str.isdigit, parts[1::2]))
        if not is_whole or any(_NONCE in piece for piece in parts):
            return None
        return cls(tuple(parts[::2]), tuple(map(int, parts[1::2])), HOLE.join(parts[::2]))

    def filled(self, fragments: Sequence[str]) -> "Filled":
        arguments = [fragments[hole] for hole in self.holes]
        made = Filled(self.pieces[0] + "".join(map(str.__add__, arguments, self.pieces[1:])))
        made.template, made.arguments = self.template, arguments
        return made


class Filled(str):
    """A statement that an engine may also run as a prepared one."""

    template: str
    arguments: Sequence[str]  # one for each hole


class Pattern(str):
    """A fragment that an engine compiles: once if it is a constant, and else for each row."""
