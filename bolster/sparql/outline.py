"""Telling a query's constants from the rest of it, without parsing it if one like it has been."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from operator import add

from bolster.errors import InvalidInput
from bolster.model.terms import Constant, Literal
from bolster.sparql.query import Parser
from bolster.sparql.tokens import Token, kind_of, skim, terminals

_MOST_TOKENS = 500_000  # of all the queries that are remembered


@dataclass(frozen=True, slots=True)
class Outline:
    """Queries with one `key` parse alike, but for their `constants`."""

    key: Hashable
    texts: tuple[str, ...]  # of all its tokens
    places: tuple[int, ...]  # the first token of each constant
    constants: tuple[Constant, ...]  # in the order in which the parser admits them


@dataclass(frozen=True, slots=True)
class _Sample:
    outline: Outline
    prefixes: Mapping[str, str]
    base: str | None

    def constant(self, text: str, place: int, known: Constant) -> Constant:
        if text == self.outline.texts[place]:
            return known
        read = Parser(" " + text, self.prefixes, self.base).constant()
        # A string's language or datatype is in the tokens after it, which are the sample's.
        return Literal(read.value, known.tag) if isinstance(known, Literal) else read


class Outliner:
    def __init__(self, prefixes: Mapping[str, str]) -> None:
        self._prefixes = prefixes
        self._places: dict[Hashable, tuple[int, ...]] = {}
        self._samples: dict[Hashable, _Sample] = {}
        self._size = 0

    def outline(self, text: str) -> Outline:
        varying, skeleton = skim(bare := text.removeprefix("\ufeff"))
        texts, places = tuple(map(add, varying, skeleton)), self._places.get(skeleton, ())
        if sample := self._samples.get(_key(texts, skeleton, places)):
            known = sample.outline
            try:
                pairs = zip(places, known.constants, strict=True)
                constants = tuple([sample.constant(texts[i], i, each) for i, each in pairs])
                return Outline(known.key, texts, places, constants)
            except InvalidInput:
                pass  # parsing it all says where
        found: list[tuple[int, Constant]] = []
        place_of = {start: place for place, (*_, start) in enumerate(terminals(bare))}

        def note(constant: Constant, token: Token) -> Constant:
            found.append((place_of[token.start], constant))
            return constant

        parser = Parser(text, self._prefixes, None, note)
        parser.query()
        places = tuple(place for place, _ in found)
        outline = Outline(_key(texts, skeleton, places), texts, places, tuple(c for _, c in found))
        self._size += len(texts)
        if self._size > _MOST_TOKENS:
            self._places, self._samples, self._size = {}, {}, len(texts)
        self._places[skeleton] = places
        self._samples[outline.key] = _Sample(outline, parser.prefixes, parser.base)
        return outline


def _key(texts: tuple[str, ...], skeleton: tuple[str, ...], places: tuple[int, ...]) -> Hashable:
    masked = list(texts)
    for place in places:
        masked[place] = skeleton[place] or kind_of(texts[place])
    return places, tuple(masked)
