"""A small project, a real subscriber, and a real receiver of webhooks."""

import json
import socket
import threading
import time
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.interfaces.shop import ONTOLOGY, wrapper
from tests.support import make_project, write

FRUITS = ["apple", "bread", "cheese", "dates", "eggs", "figs", "grapes", "honey"]
QUERIES = {
    "names": "SELECT ?name { ?i :name ?name } ORDER BY ?name",
    "name-of": "# parameter ?id xsd:integer\nSELECT ?name { ?i :id ?id ; :name ?name }",
    "ids": "# It needs no :name.\nSELECT ?id { ?i :id ?id } ORDER BY ?id",
}
PATIENCE = 20  # seconds; less than a server waits before it first checks an API


def table(header="id,name", first=1):
    extra = ",red" * (header.count(",") - 1)
    return header + "\n" + "".join(f"{i},{name}{extra}\n" for i, name in enumerate(FRUITS, first))


def make_store(root, settings="", data="data"):
    """One source, `items`, with one file in the folder `data`."""
    files = {"items.yaml": wrapper(f"{data}/*.csv"), f"{data}/1.csv": table()}
    make_project(root, ONTOLOGY, files)
    queries = {f"queries/{name}.rq": text for name, text in QUERIES.items()}
    return write(root, {**queries, "bolster.toml": settings})


def arrive(root, name, text, data="data"):
    write(root, {f"wrappers/{data}/{name}": text})


def rename(root, data="data"):
    arrive(root, "2.csv", table("id,item_name", 11), data)


def spoil(root):
    arrive(root, "bad.csv", table(first=21) + "many,kiwis\n")


def eventually(look):
    deadline = time.monotonic() + PATIENCE
    while not (found := look()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


class Subscriber:
    def __init__(self, url, last=None):
        self._connection = HTTPConnection(urlsplit(url).netloc, timeout=PATIENCE)
        headers = {} if last is None else {"Last-Event-ID": str(last)}
        self._connection.request("GET", "/api/alerts/stream", headers=headers)
        self.response = self._connection.getresponse()
        self.last = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.response.close()
        self._connection.close()

    def next(self):
        while True:
            line = self.response.readline().decode()
            assert line, "The stream ended"
            field, _, value = line.rstrip("\n").partition(": ")
            if field == "id":
                self.last = int(value)
            elif field == "data":
                return json.loads(value)

    def until(self, type, kind):
        while (event := self.next())["type"] != type or event["data"]["kind"] != kind:
            pass
        return event


class Receiver:
    """Its port refuses connections until `start`. `answer` gives the status for each body."""

    def __init__(self):
        self.requests, self.answer = [], lambda body: 200
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                receiver.requests.append((dict(self.headers), body))
                status = receiver.answer(json.loads(body))
                if status:
                    self.send_response(status)
                    self.send_header("Location", "/elsewhere")
                    self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self._server.server_bind()
        self._is_started = False
        self.url = f"http://127.0.0.1:{self._server.server_port}/T0/hush-hush"

    def start(self):
        self._server.server_activate()
        self._is_started = True
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        if self._is_started:
            self._server.shutdown()
        self._server.server_close()

    def events(self):
        return [json.loads(body) for _, body in self.requests]


def connect(url):
    """A subscriber that reads nothing."""
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.connect(("127.0.0.1", urlsplit(url).port))
    connection.sendall(b"GET /api/alerts/stream HTTP/1.1\r\nHost: localhost\r\n\r\n")
    return connection
