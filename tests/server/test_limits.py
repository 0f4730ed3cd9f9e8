"""What is refused, how soon, and who goes on being served meanwhile."""

import http.client
import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlencode, urlsplit

import pytest

import bolster
from bolster.errors import Busy, InvalidInput
from bolster.rewriting import unfold
from bolster.server.app import MAX_BODY
from bolster.server.channels import MAX_HEAD, MOST_RECEIVED
from bolster.server.console import MAX_UPLOAD
from bolster.server.lanes import Lane
from tests.interfaces.shop import ENDLESS, HUGE, NAMES, ask, client, column, make_shop, problem
from tests.server.conftest import eventually, metric
from tests.support import serving, write

STOCK = "SELECT ?n { ?i :stock ?n }"
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


def connect(server):
    return closing(http.client.HTTPConnection(urlsplit(server.url).netloc, timeout=60))


@contextmanager
def asking(server, query, path="/sparql"):
    with connect(server) as connection:
        connection.request("POST", path, urlencode({"query": query}), FORM)
        yield connection


@contextmanager
def announcing(server, method, path, size, headers=None):
    """A request whose body is not sent."""
    with connect(server) as connection:
        connection.request(method, path, headers={"Content-Length": str(size), **(headers or {})})
        yield connection


def reply(connection):
    response = connection.getresponse()
    assert response.headers["Content-Type"] == "application/problem+json"
    return response.status, json.loads(response.read())["detail"], response.headers


def lane(server, name):
    return tuple(metric(server, f"bolster_requests_{s}", lane=name) for s in ("running", "waiting"))


@pytest.mark.parametrize(
    ("method", "path", "size", "has_token", "status"),
    [
        ("PUT", "/api/uploads/a.csv", MAX_UPLOAD, False, 401),
        ("PUT", "/api/wrappers/a", 2**20, False, 401),
        ("PUT", "/api/uploads/a.csv", MAX_UPLOAD + 1, True, 413),
        ("POST", "/sparql", MAX_BODY + 1, False, 413),
        ("GET", "/api/uploads/a.csv", MAX_BODY + 1, False, 413),
        ("GET", "/health", 10**15, False, 413),
    ],
)
@pytest.mark.parametrize("expect", [{}, {"Expect": "100-continue"}])
def test_a_body_is_refused_before_it_is_sent(server, method, path, size, has_token, status, expect):
    headers = expect | (server.authorization if has_token else {})
    with announcing(server, method, path, size, headers) as connection:
        assert reply(connection)[0] == status


def test_a_client_that_sends_it_anyway_still_gets_the_reason(server):
    second = b"GET /health HTTP/1.1\r\n\r\n"  # which must not be taken for a request
    for body in (second * 10**6, iter([second * 10**4] * 100)):
        response = client.post(server.url + "/sparql", content=body, headers=FORM)
        assert "16 MiB" in problem(response, 413)["cause"]


def test_large_bodies_within_the_limits(server):
    text = f"#{'x' * 10**6}\n{NAMES}".encode()
    chunks = (text[i : i + 9999] for i in range(0, len(text), 9999))
    headers = {"Content-Type": "application/sparql-query"}
    assert column(client.post(server.url + "/sparql", content=chunks, headers=headers))
    url, data = server.url + "/api/uploads/large.csv", bytes(MAX_BODY + 1)
    assert client.put(url, content=data, headers=server.authorization).status_code == 201
    assert (server.root / "data/uploads/large.csv").read_bytes() == data


def test_bodies_share_one_budget(server):
    def status():
        return ask(server, f"#{'x' * 10**5}\n{NAMES}").status_code

    with ExitStack() as stack:

        def refused_after_one_more():  # one that arrives beside the probe is itself refused
            stack.enter_context(announcing(server, "POST", "/sparql", MAX_BODY))
            return status() == 503

        for _ in range(MOST_RECEIVED // MAX_BODY - 1):
            stack.enter_context(announcing(server, "POST", "/sparql", MAX_BODY))
        assert status() == 200
        eventually(refused_after_one_more)
        assert column(ask(server, NAMES)) == ["apple", "bread"]
    eventually(lambda: status() == 200)


def test_a_long_head_and_a_malformed_one(server):
    with connect(server) as connection:
        connection.request("GET", "/sparql?query=" + "x" * MAX_HEAD)
        assert reply(connection)[0] == 431
    with announcing(server, "POST", "/sparql", "many") as connection:
        assert reply(connection)[0] == 400


def test_idle_connections_give_way(server):
    address = urlsplit(server.url)
    with ExitStack() as stack:
        for _ in range(1001):
            try:
                stack.enter_context(socket.create_connection((address.hostname, address.port)))
            except OSError:
                stack.close()
                pytest.skip("this process may not open so many files")
        with connect(server) as connection:
            connection.request("GET", "/health")
            assert connection.getresponse().status == 200


@pytest.mark.slow
def test_heavy_queries_queue_and_look_ups_pass(server):
    with ExitStack() as stack:
        for expected in [(1, 0), (1, 1), (1, 2)]:
            stack.enter_context(asking(server, ENDLESS))
            eventually(lambda: lane(server, "heavy") == expected)  # noqa: B023
        for query in (ENDLESS, ENDLESS + " # not seen before"):
            with asking(server, query) as refused:
                status, detail, headers = reply(refused)
            assert (status, headers["Retry-After"]) == (503, "2") and "heavy" in detail
        assert column(ask(server, NAMES)) == ["apple", "bread"]
        assert client.get(server.url + "/health").status_code == 200
    eventually(lambda: lane(server, "heavy") == (0, 0))  # their clients have left


@pytest.mark.slow
def test_a_query_that_waited_is_answered_in_full(server):
    def of(size):
        numbers = " ".join(map(str, range(size)))
        values = " ".join(f"VALUES ?{name} {{ {numbers} }}" for name in "abc")
        return f"SELECT (SUM(?a * ?b + ?c) AS ?n) {{ {values} }}"

    size = 420
    with ThreadPoolExecutor(1) as pool:
        with asking(server, ENDLESS):
            eventually(lambda: lane(server, "heavy") == (1, 0))
            answer = pool.submit(ask, server, of(size))
            eventually(lambda: lane(server, "heavy") == (1, 1) or answer.done())
        total = sum(range(size))
        assert column(answer.result()) == [str(total * total * size + total * size * size)]


def test_a_catalogue_query_stops_when_its_client_leaves(server):
    with asking(server, ENDLESS, "/catalog/sparql"):
        eventually(lambda: lane(server, "report") == (1, 0))
    eventually(
        lambda: metric(
            server, "bolster_request_seconds_count", route="/catalog/sparql", status="499"
        )
    )


@pytest.mark.parametrize("path", ["/sparql", "/catalog/sparql"])
def test_an_answer_that_outgrows_the_spool(server, path):
    query = f"SELECT ?a ('{'x' * 2000}' AS ?text) {HUGE}"
    assert "spool_limit" in problem(ask(server, query, path=path), 507)["remedy"]
    assert metric(server, "bolster_spooled_bytes") == 0


def test_a_query_that_outgrows_the_memory(server):
    query = f"SELECT (GROUP_CONCAT(CONCAT(STR(?a * ?b + ?c * ?d), '{'x' * 999}')) AS ?all) {HUGE}"
    assert "memory_limit" in problem(ask(server, query), 507)["remedy"]
    assert column(ask(server, NAMES)) == ["apple", "bread"]


@pytest.mark.parametrize(
    "pattern",
    ["(a{1000}){1000}", "\\\\w{1000}" * 50, "(" * 5000, "a" * 100_001, "\\\\w" * 1001],
    ids=len,
)
def test_a_regular_expression_that_is_too_large(server, pattern):
    response = ask(server, f"SELECT * {{ ?i :name ?n FILTER regex(?n, '{pattern}') }}")
    assert "regular expression" in problem(response, 400)["cause"]


def test_a_plan_that_is_too_large(tmp_path, monkeypatch):
    monkeypatch.setattr(unfold, "MAX_SCANS", 20)
    project = bolster.open(make_shop(tmp_path))
    assert len(project.query("SELECT * { ?s ?p ?o }")) > 0
    with pytest.raises(InvalidInput, match="more than 20 ways"):
        project.query("SELECT * {" + " . ".join(f"?s ?p{i} ?o{i}" for i in range(20)) + "}")


def test_a_lane_keeps_order_and_lets_the_old_be_overtaken():
    def never():
        raise InvalidInput("It would have waited")

    narrow = Lane("test", width=1, waiting=1, wait=0)
    narrow.enter("first", never)
    with pytest.raises(Busy, match="1 run and 1 wait"):
        narrow.enter("second", lambda: None)
    narrow.leave("first")
    assert list(narrow.running) == ["second"] and not narrow.try_enter("third")

    ageing = Lane("test", width=1, waiting=1, wait=60, overtaken_after=0.001)
    for who in ("first", "second"):
        ageing.enter(who, never)
        time.sleep(0.01)
    with pytest.raises(Busy, match="2 run and 0 wait"):
        ageing.enter("third", never)


@contextmanager
def slow_api(root):
    """A source of stock, which answers only while the event that is given is set."""
    (is_open := threading.Event()).set()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            is_open.wait()
            self.wfile.write(b'HTTP/1.0 200 OK\r\nContent-Length: 20\r\n\r\n[{"id":1,"stock":7}]')

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as api:
        threading.Thread(target=api.serve_forever, args=[0.05], daemon=True).start()
        read = f"read: {{url: 'http://127.0.0.1:{api.server_port}/stock.json'}}"
        write(root, {"wrappers/stock.yaml": f"{read}\nview: '?i :id ?id ; :stock ?stock'"})
        try:
            yield is_open
        finally:
            is_open.set()
            api.shutdown()


@pytest.mark.slow
def test_time_counts_outside_the_engine_too_and_shutdown_finishes_what_it_can(tmp_path):
    settings = "[server]\ntimeout = 2\nshutdown_timeout = 60\n"
    with (
        slow_api(write(make_shop(tmp_path), {"bolster.toml": settings})) as source,
        serving(tmp_path) as server,
    ):
        source.clear()
        assert "server.timeout" in problem(ask(server, STOCK), 504)["remedy"]
        assert column(ask(server, NAMES)) == ["apple", "bread"]
        with asking(server, STOCK) as waiting:
            eventually(lambda: lane(server, "quick")[0] == 3)  # with the one that asks
            server.process.terminate()
            eventually(lambda: "Stopping" in (tmp_path / "server.log").read_text())
            source.set()
            response = waiting.getresponse()
            assert response.status == 200 and b'"7"' in response.read()
        assert server.process.wait(60) == 0


@pytest.mark.slow
def test_shutdown_stops_what_takes_too_long(tmp_path):
    write(make_shop(tmp_path), {"bolster.toml": "[server]\nshutdown_timeout = 0.1\n"})
    with serving(tmp_path) as server, asking(server, ENDLESS) as waiting:
        eventually(lambda: lane(server, "heavy") == (1, 0))
        server.process.terminate()
        assert reply(waiting)[:2] == (503, "The server is stopping. Try again shortly.")
        assert server.process.wait(60) == 0
    assert "Traceback" not in (tmp_path / "server.log").read_text()
