"""Waitress's connections, taught to refuse a body before storing it, and to answer out of turn."""

import json
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast
from weakref import WeakKeyDictionary
from wsgiref.types import WSGIEnvironment

from waitress.channel import ClientDisconnected, HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.task import ErrorTask, WSGITask

from bolster.errors import BolsterError, Busy
from bolster.server import problems

REFUSAL = "bolster.refusal"  # in the environment: the error that is to be the whole reply
MAX_HEAD = 256 * 2**10
MOST_RECEIVED = 2**30  # bytes, of all the bodies that are held at one time
_IN_MEMORY = 2**26  # bytes of those, past which the next goes to a file
_SMALL = 2**16  # a body that stays in memory, and is judged only once it is there
_LINGER = 30  # seconds
# Is given a request's head and its body's size so far, and raises if no more is to be read.
Screen = Callable[[WSGIEnvironment, int], None]


class _Parser(HTTPRequestParser):
    refusal: BolsterError | None = None
    _screened = _SMALL

    def __init__(self, channel: "Channel") -> None:
        super().__init__(channel.adj)
        self._channel = channel

    def received(self, data: bytes) -> int:
        consumed = super().received(data)
        size = max(self.content_length, self.body_bytes_received)
        if size > self._screened and not self.error:
            self._screened = size if self.completed or not self.chunked else size + _SMALL
            try:
                self._channel.screen(self, size)
            except BolsterError as error:
                self.refusal, self.completed = error, True
        if self.refusal or self.error:
            self.expect_continue, self._channel.is_refused = False, True
            self.headers = {**self.headers, "CONNECTION": "close"}
            return len(data)  # what follows is no request
        return consumed

    def close(self) -> None:
        if self._screened > _SMALL:
            self._channel.held.pop(self, None)
        super().close()


class _Task(WSGITask):
    def get_environment(self) -> Any:
        environ: Any = super().get_environment()
        environ[REFUSAL] = self.request.refusal  # type: ignore[attr-defined]
        return environ

    def write(self, data: bytes) -> None:
        """A short reply goes with its head, so that the client is woken once."""
        is_whole = self.content_length == len(data) <= _SMALL
        if self.wrote_header or not (is_whole and self.complete and self.has_body):
            super().write(data)
        else:
            self.channel.write_soon(self.build_response_header() + data)
            self.wrote_header, self.content_bytes_written = True, len(data)


class _Malformed(ErrorTask):
    def execute(self) -> None:
        error = cast(Any, self.request).error
        body = json.dumps(problems.plain(error.code, error.reason, error.body)).encode()
        self.status, self.content_length = f"{error.code} {error.reason}", len(body)
        self.response_headers = [("Content-Type", problems.MEDIA_TYPE)]
        self.set_close_on_finish()
        self.write(body)


class Channel(HTTPChannel):
    task_class, error_task_class = _Task, _Malformed
    is_refused = False  # so that whatever else arrives is thrown away
    _is_answered = False
    _lingers_until = 0.0

    def __init__(
        self, screen: Screen, held: WeakKeyDictionary[_Parser, int], *given: Any, **named: Any
    ) -> None:
        self._screen, self.held = screen, held
        super().__init__(*given, **named)

    def parser_class(self, _: object) -> _Parser:  # type: ignore[override]
        return _Parser(self)

    def screen(self, parser: _Parser, size: int) -> None:
        self._screen(_Task(self, cast(Any, parser)).get_environment(), size)
        self.held.pop(parser, None)
        if (total := sum(self.held.copy().values()) + size) > MOST_RECEIVED:
            raise Busy("The server is receiving too many large bodies", "Try again shortly.")
        self.held[parser] = size
        if total <= _IN_MEMORY and parser.body_rcv and not parser.chunked:
            parser.body_rcv.buf.overflow = size + 1  # a file would take longer than the network

    def received(self, data: bytes) -> bool:
        if not self.is_refused:
            return super().received(data)
        if 0 < self._lingers_until < time.monotonic():
            self.handle_close()
        return True

    def handle_close(self) -> None:
        """To close while the client still sends would reset the connection, and lose the reply."""
        if self.is_refused and self.will_close and not self._lingers_until:
            self._lingers_until, self.will_close = time.monotonic() + _LINGER, False
            with suppress(OSError):
                self.socket.shutdown(socket.SHUT_WR)  # type: ignore[union-attr]
                return
        if self.request:
            self.request.close()
        super().handle_close()

    def answer(self, reply: bytes) -> None:
        """While the request's own thread is held up. What that writes later is dropped."""
        with suppress(ClientDisconnected):
            self.write_soon(reply)
        self._is_answered = self.close_when_flushed = True

    def write_soon(self, data: Any) -> int:
        if self._is_answered:
            raise ClientDisconnected
        return super().write_soon(data)

    @property
    def is_idle(self) -> bool:
        return not (self.requests or self.total_outbufs_len)


def channel_of(environ: WSGIEnvironment) -> Any:
    return environ["waitress.client_disconnected"].__self__
