"""Running the server until it is told to stop."""

import gc
import logging
import signal
import socket
import sys
from collections.abc import Callable

from waitress.server import create_server

from bolster.errors import StateError
from bolster.scheduler import running
from bolster.server.app import create_app
from bolster.server.console import MAX_UPLOAD
from bolster.server.guards import Guard
from bolster.workspace.folder import Folder
from bolster.workspace.local import Workspace
from bolster.workspace.state import Address, State

log = logging.getLogger("bolster")
_THREADS = 8


def serve(
    folder: Folder, host: str | None, port: int | None, tuning: bool, ready: Callable[[str], None]
) -> None:
    state = State(folder.root)
    workspace = Workspace(folder, state, _log_progress, tuning)
    given = {key: value for key, value in (("host", host), ("port", port)) if value is not None}
    settings = workspace.settings.server.model_copy(update=given)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with state.owned(), _listen(settings.host, settings.port) as listener:
        workspace.status()
        gc.freeze()  # what is there by now stays, and need not be looked through again
        gc.set_threshold(50_000)
        guard = Guard(settings, state.token())
        server = create_server(
            create_app(workspace, guard),
            sockets=[listener],
            threads=_THREADS,
            max_request_body_size=2 * MAX_UPLOAD,
            channel_request_lookahead=1,  # without it, a client that leaves goes unnoticed
            asyncore_use_poll=True,  # select() fails past 1,023 descriptors
            ident="Bolster",
        )
        address, port = listener.getsockname()[:2]
        reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
        url = f"http://{f'[{reachable}]' if ':' in reachable else reachable}:{port}"
        state.announce(Address(url, guard.token))
        tunes = workspace.settings.tuning.enabled
        with running([*workspace.evolution.loops(), *(workspace.tuning.loops() if tunes else ())]):
            ready(url)
            server.run()


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, TypeError) as error:  # the latter for a host that is no name at all
        reason = str(getattr(error, "strerror", error)).split(" (")[0]
        cause = f"The server cannot listen on {host}:{port}: {reason}"
        raise StateError(cause, "Choose another with --port or --host.") from error


def _log_progress(label: str, done: int, total: int) -> None:
    if done == 0 and label.startswith("Staging"):
        log.info("%s (%d files)", label, total)
