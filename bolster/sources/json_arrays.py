"""Cutting the array of records out of a JSON document, which the engine could only parse whole."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import TextIO

from bolster.sources.raw import loose

_CHUNK = 2**20
_SPACE = re.compile(r"[ \t\r\n]*")
_NUMBER_TAIL = re.compile(r"[\d.eE+-]*")
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str)


def split_array(stream: TextIO, keys: Sequence[str], out: TextIO) -> int | None:
    """Writes each element of the array at `keys`, as written, as an array of its own.

    Gives the length of the longest, or None unless this is one document with one such array.
    """
    document, longest = _Document(stream), 0
    try:
        for text in document.elements_at(keys):
            out.write(f"[{text}]\n")
            longest = max(longest, len(text))
        return None if document.peek() else longest
    except (ValueError, RecursionError):
        return None


class _Document:
    """Holds one element at a time. Whatever it does not expect is a ValueError."""

    def __init__(self, stream: TextIO) -> None:
        self._stream, self._text, self._at = stream, "", 0

    def elements_at(self, keys: Sequence[str]) -> Iterator[str]:
        if not keys:
            yield from (self._value() for _ in self._members("[", "]"))
            return
        found = 0
        for _ in self._members("{", "}"):
            if loose(self._key()) == loose(keys[0]):
                found += 1
                yield from self.elements_at(keys[1:])
            else:
                self._skip()
        if found != 1:
            raise ValueError("no one such key")

    def peek(self) -> str:
        """The next character that is no space; none at the end."""
        while (start := self._end_of(_SPACE, self._at)) == len(self._text) and self._read_more():
            pass
        self._at = start
        return self._text[start : start + 1]

    def _end_of(self, pattern: re.Pattern[str], start: int) -> int:
        found = pattern.match(self._text, start)
        return found.end() if found else start

    def _read_more(self) -> bool:
        """Doubles what is held, so that a long value is decoded only a few times."""
        more = self._stream.read(max(_CHUNK, len(self._text) - self._at))
        if more:
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)

    def _take(self, mark: str) -> None:
        if self.peek() != mark:
            raise ValueError(f"no {mark}")
        self._at += 1

    def _members(self, opening: str, closing: str) -> Iterator[None]:
        """Stops before each member, for the caller to read it."""
        self._take(opening)
        while self.peek() != closing:
            yield
            if self.peek() != closing:
                self._take(",")
        self._take(closing)

    def _key(self) -> str:
        if self.peek() != '"':
            raise ValueError("no key")
        key: str = json.loads(self._value())
        self._take(":")
        return key

    def _skip(self) -> None:
        if self.peek() == "{":
            for _ in self._members("{", "}"):
                self._key()
                self._skip()
        elif self.peek() == "[":
            for _ in self._members("[", "]"):
                self._value()
        else:
            self._value()

    def _value(self) -> str:
        self.peek()
        while True:
            try:
                _, end = _DECODER.raw_decode(self._text, self._at)
            except ValueError:
                if not self._read_more():
                    raise
                continue
            # A number may go on in the next chunk.
            if self._end_of(_NUMBER_TAIL, end) < len(self._text) or not self._read_more():
                text, self._at = self._text[self._at : end], end
                return text
