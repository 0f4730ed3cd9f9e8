"""Driving the console in a browser, and a reverse proxy to put in front of it."""

import http.client
import socket
import threading
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from playwright.sync_api import expect
from waitress import wasyncore
from waitress.server import create_server

PATIENCE = 60_000  # milliseconds
PREFIX = "/team/bolster"


class Console:
    def __init__(self, page):
        self.page, self.complaints, self.base = page, [], None
        self._refusals = set()
        page.set_default_timeout(PATIENCE)
        page.on("console", self._logged)
        page.on("pageerror", lambda error: self.complaints.append(str(error)))
        page.on("dialog", lambda dialog: (self.complaints.append("alert()"), dialog.dismiss()))
        page.on("request", self._requested)

    def _logged(self, message):
        is_meant = any(f"status of {status}" in message.text for status in self._refusals)
        if message.type in ("error", "warning") and not is_meant:
            self.complaints.append(f"{message.text} ({message.location['url']})")

    def _requested(self, request):
        if not request.url.startswith((self.base, "blob:")):
            self.complaints.append(f"A request to {request.url}")

    def allow(self, *statuses):
        """The browser logs each refusal by the server, also one that a test provokes."""
        self._refusals.update(statuses)

    def open(self, url, fragment=""):
        self.base = url + "/"
        self.page.goto(f"{self.base}#{fragment}")

    def role(self, role, name):
        return self.page.get_by_role(role, name=name, exact=True)

    def click(self, name, role="button"):
        self.role(role, name).click()

    def visit(self, section):
        self.page.get_by_role("navigation").get_by_role("link", name=section).click()

    def write(self, text):
        self.page.locator(".CodeMirror").click()
        self.page.keyboard.press("ControlOrMeta+a")
        self.page.keyboard.insert_text(text)

    def run(self, query):
        self.write(query)
        self.page.keyboard.press("ControlOrMeta+Enter")

    def shows(self, text):
        expect(self.page.get_by_text(text).first).to_be_visible()

    def has_cells(self, *texts):
        expect(self.page.get_by_role("gridcell")).to_have_text(list(texts))


def token_of(server):
    return server.authorization["Authorization"].removeprefix("Bearer ")


@contextmanager
def listening(app):
    """Serves an application on a loopback port, in this process. Gives its URL."""
    channels, stop = {}, threading.Event()
    server = create_server(app, channels, host="127.0.0.1", port=0, channel_request_lookahead=1)

    def run():
        while not stop.is_set():
            wasyncore.loop(0.05, map=channels, count=1)

    (thread := threading.Thread(target=run)).start()
    try:
        yield f"http://127.0.0.1:{server.effective_port}"
    finally:
        stop.set()
        thread.join()
        server.task_dispatcher.shutdown()
        wasyncore.close_all(channels)


@contextmanager
def proxy(url):
    """Serves `url` under PREFIX, and nothing else. Gives the new URL."""
    upstreams = []

    class Forward(BaseHTTPRequestHandler):
        def forward(self):
            if not self.path.startswith(PREFIX + "/"):
                return self.send_error(404)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            connection = http.client.HTTPConnection(url.removeprefix("http://"))
            with closing(connection), suppress(OSError, http.client.HTTPException):
                connection.request(self.command, self.path[len(PREFIX) :], body, dict(self.headers))
                upstreams.append(connection.sock)
                reply = connection.getresponse()
                self.send_response_only(reply.status)
                for name, value in reply.getheaders():
                    if name.lower() not in ("transfer-encoding", "connection"):
                        self.send_header(name, value)
                self.end_headers()
                while chunk := reply.read1():
                    self.wfile.write(chunk)
            return None

        do_GET = do_POST = do_PUT = do_DELETE = forward

    class Proxy(ThreadingHTTPServer):
        request_queue_size = 64

    with Proxy(("127.0.0.1", 0), Forward) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}{PREFIX}"
        finally:
            server.shutdown()
            for each in upstreams:
                with suppress(OSError):
                    each.shutdown(socket.SHUT_RDWR)
