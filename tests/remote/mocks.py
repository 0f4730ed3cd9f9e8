"""A scripted HTTP server and an S3 server, both on loopback."""

import json
import logging
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from bolster.errors import SourceError
from tests.sources.projects import project
from tests.support import rows

ACCESS_KEY, SECRET_KEY = "dummy-access-key", "dummy-secret-key"
VIEW = "?t a :Thing ; :id ?id"


@dataclass
class Reply:
    body: object = b""  # text, bytes, or a value to send as JSON
    status: int = 200
    headers: dict = field(default_factory=dict)  # None leaves a usual one out


@dataclass
class Request:
    method: str
    target: str
    headers: object
    status: int = 0

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        request = Request(self.command, self.path, self.headers)
        self.server.requests.append(request)
        reply = self.server.routes.get(urlsplit(self.path).path, Reply(status=404))
        reply = reply(request) if callable(reply) else reply
        reply = reply if isinstance(reply, Reply) else Reply(reply)
        body = reply.body if isinstance(reply.body, str | bytes) else json.dumps(reply.body)
        body = body.encode() if isinstance(body, str) else body
        request.status = reply.status
        self.send_response(reply.status)
        for name, value in {"Content-Length": len(body), **reply.headers}.items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def http_server(tls=None):
    """`routes` maps a path to a Reply, a body, or a function from the Request to either."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.routes, server.requests = {}, []
        server.host = f"127.0.0.1:{server.server_port}"
        server.url = f"{'https' if tls else 'http'}://{server.host}"
        threading.Thread(target=server.serve_forever, args=(0.005,)).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def s3_server():
    """Gives its URL, and a client that fills it."""
    import boto3
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        url = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        keys = {"aws_access_key_id": ACCESS_KEY, "aws_secret_access_key": SECRET_KEY}
        yield url, boto3.client("s3", region_name="us-east-1", endpoint_url=url, **keys)
    finally:
        server.stop()


def in_turn(*replies):
    """A route that gives each reply once, and then keeps to the last."""
    left = list(replies)
    return lambda _: left.pop(0) if len(left) > 1 else left[0]


def things(*ids):
    return [{"id": str(each)} for each in ids]


def declared(url, view=VIEW, **read):
    return json.dumps({"read": {"url": url, **read}, "view": view})


def over(root, url, **read):
    return project(root, {"w.yaml": declared(url, **read)})


def ids(opened):
    return sorted(each for (each,) in rows(opened.query("SELECT ?id { ?t :id ?id }")))


def refusal(opened):
    with pytest.raises(SourceError) as caught:
        ids(opened)
    assert caught.value.remedy
    return str(caught.value)
