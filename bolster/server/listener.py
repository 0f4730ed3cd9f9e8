"""Waitress's loop: accepting, keeping time, and finishing what was begun."""

import logging
import socket
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from waitress import wasyncore
from waitress.server import create_server

from bolster.server.app import App
from bolster.server.channels import MAX_HEAD, Channel
from bolster.server.stream import file_limit
from bolster.server.threads import Threads

log = logging.getLogger("bolster")
MOST_CONNECTIONS = 1000
_TICK = 0.1  # seconds
_LAST_WORDS = 2  # seconds in which stopped requests end, and their clients are told


class Listener:
    def __init__(self, app: App, bound: socket.socket) -> None:
        self._app, self._map, self._threads = app, dict[int, Any](), Threads()
        self._most = min(MOST_CONNECTIONS, file_limit() // 4)
        server: Any = create_server(
            app,
            self._map,
            _dispatcher=self._threads,  # type: ignore[arg-type]
            sockets=[bound],
            connection_limit=self._most,
            max_request_header_size=MAX_HEAD,
            max_request_body_size=sys.maxsize,  # the channel sees to it
            recv_bytes=2**20,
            channel_request_lookahead=1,  # without it, a client that leaves goes unnoticed
            clear_untrusted_proxy_headers=False,  # the guard must see them
            ident="Bolster",
        )
        server.channel_class = partial(Channel, app.screen, WeakKeyDictionary())
        self._server = server

    @property
    def _channels(self) -> list[Channel]:
        return list(self._server.active_channels.values())

    def run(self, until: Callable[[], bool]) -> None:
        due = 0.0
        # select() fails past 1,023 descriptors, but not every system has poll().
        poll = wasyncore.poll if sys.platform == "win32" else wasyncore.poll2
        while not until():
            poll(_TICK, self._map)
            if (now := time.monotonic()) > due:
                due = now + _TICK
                self._app.end_overdue()
                self._make_room()

    def _make_room(self) -> None:
        """Connections that are kept open, or fed slowly, give way to new ones."""
        if len(self._map) >= self._most:
            idle = sorted((c for c in self._channels if c.is_idle), key=lambda c: c.last_activity)
            for channel in idle[: self._most // 10]:
                channel.handle_close()

    def drain(self, seconds: float, is_hurried: Callable[[], bool]) -> bool:
        """Takes no more requests, and finishes those it has. Gives whether all of them ended."""
        wasyncore.dispatcher.close(self._server)  # its own `close` takes the trigger with it

        def is_done(deadline: float) -> bool:
            for channel in self._channels:
                if channel.is_idle and (channel.is_refused or not channel.request):
                    channel.handle_close()
            return not (self._channels or self._threads.busy) or time.monotonic() > deadline

        deadline = time.monotonic() + seconds
        self.run(lambda: is_done(deadline) or is_hurried())
        if self._threads.busy:
            log.info("Stopping the %d requests that still run", len(self._threads.busy))
            self._app.end_overdue(everything=True)
            self.run(partial(is_done, time.monotonic() + _LAST_WORDS))
        return not self._threads.busy
