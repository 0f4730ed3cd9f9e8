"""The threads that serve requests, in place of waitress's fixed few."""

import logging
import threading
from queue import Empty, SimpleQueue

from waitress.channel import HTTPChannel

log = logging.getLogger("bolster")
_IDLE = 60  # seconds, after which a thread ends


class Threads:
    """Each request gets one at once, so that /health never queues; the lanes bound their number.

    The thread that rested last works first, since the engine takes a while to warm to another.
    """

    def __init__(self) -> None:
        self._idle: list[SimpleQueue[HTTPChannel]] = []
        self.busy: set[object] = set()

    def add_task(self, channel: HTTPChannel) -> None:
        try:
            self._idle.pop().put(channel)
        except IndexError:
            threading.Thread(
                target=self._work, args=[channel], name="bolster-request", daemon=True
            ).start()

    def _work(self, channel: HTTPChannel) -> None:
        inbox = SimpleQueue[HTTPChannel]()
        while True:
            self.busy.add(inbox)
            try:
                channel.service()
            except BaseException:
                log.exception("A request failed")
                channel.will_close = True
            del channel
            self.busy.discard(inbox)
            self._idle.append(inbox)
            try:
                channel = inbox.get(timeout=_IDLE)
            except Empty:
                try:
                    return self._idle.remove(inbox)
                except ValueError:  # it has just been chosen
                    channel = inbox.get()
