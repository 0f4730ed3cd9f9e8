"""A server process on loopback, and the one HTTP client through which all of them are timed."""

import http.client
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable

import psutil

from benchmarks import answers
from benchmarks.model import Answer, Case, Failed, System, TimedOut, Unavailable
from benchmarks.processes import free_port, peak_megabytes

_QUERY_HEADERS = {
    "Content-Type": "application/sparql-query",
    "Accept": "application/sparql-results+json",
}


class Server:
    """`command` gives the arguments for a port."""

    stop_signal = signal.SIGTERM

    def __init__(self, command: Callable[[int], list], **options) -> None:
        self._command, self._options = command, options

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_) -> None:
        self.stop()

    def start(self) -> None:
        self.port = free_port()
        arguments = list(map(str, self._command(self.port)))
        with tempfile.TemporaryFile("w+") as log:
            self.process = subprocess.Popen(arguments, stdout=log, stderr=log, **self._options)
            try:
                while not self.is_ready():
                    if self.process.poll() is not None:
                        log.seek(0)
                        print(log.read()[-3000:], file=sys.stderr)
                        raise Unavailable("its server did not start")
                    time.sleep(0.02)
            except BaseException:
                self.stop()
                raise

    def is_ready(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self) -> None:
        self.process.send_signal(self.stop_signal)
        try:
            self.process.wait(20)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def settles(self, seconds: int = 3) -> bool:
        """Whether it stops using the processor within that time."""
        process = psutil.Process(self.process.pid)
        return any(process.cpu_percent(0.1) < 15 for _ in range(10 * seconds))


class Endpoint(Server, System):
    path = "/sparql"

    def __init__(self, name: str, version: str, command: Callable[[int], list], **options) -> None:
        Server.__init__(self, command, **options)
        System.__init__(self, name, version)
        self.headers = dict(_QUERY_HEADERS)

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def start(self) -> None:
        self._local, self._connections = threading.local(), []
        began = time.perf_counter()
        super().start()
        self.figures.setdefault("start_seconds", time.perf_counter() - began)

    def stop(self) -> None:
        if peak := peak_megabytes(self.process.pid):
            self.figures["peak_megabytes"] = max(peak, self.figures.get("peak_megabytes", 0))
        for connection in self._connections:
            connection.close()
        super().stop()

    def ask(self, case: Case, timeout: float) -> bytes:
        return self.post(self.path, case, timeout)

    def rows(self, reply: bytes) -> Answer:
        return answers.from_json(reply)

    def settle(self) -> None:
        if self.process.poll() is None and not self.settles():
            print(f"  {self.name} is still busy in the background", file=sys.stderr)

    def recover(self) -> None:
        if self.process.poll() is not None or not self.settles():
            self.stop()
            self.start()

    def post(self, path: str, case: Case, timeout: float) -> bytes:
        return self.request("POST", path, timeout, case.sparql.encode(), self.headers)

    def request(self, method: str, path: str, timeout: float, body=None, headers=None) -> bytes:
        """Each thread keeps its connection open."""
        if not (connection := getattr(self._local, "connection", None)):
            connection = self._local.connection = http.client.HTTPConnection("127.0.0.1", self.port)
            self._connections.append(connection)
        deadline = time.perf_counter() + timeout
        try:
            status, reply = _exchange(connection, deadline, method, path, body, headers or {})
        except (OSError, http.client.HTTPException) as error:
            connection.close()
            status, reply = 0, repr(error).encode()
        if time.perf_counter() >= deadline:
            raise TimedOut
        if status not in (200, 201):
            raise Failed(f"{status or 'no reply'}: {reply.decode(errors='replace')[:1000]}")
        return reply


def _exchange(connection: http.client.HTTPConnection, deadline: float, *request):
    try:
        response = _send(connection, deadline, *request)
    except (ConnectionResetError, BrokenPipeError):  # the server had closed an idle connection
        connection.close()
        response = _send(connection, deadline, *request)
    parts = []
    while part := response.read(2**20):
        parts.append(part)
        if time.perf_counter() >= deadline:
            raise TimeoutError
    return response.status, b"".join(parts)


def _send(connection: http.client.HTTPConnection, deadline: float, *request):
    if connection.sock is None:
        connection.connect()
    connection.sock.settimeout(max(deadline - time.perf_counter(), 0.001))
    connection.request(*request)
    return connection.getresponse()
