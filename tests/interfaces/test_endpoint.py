"""The SPARQL endpoint, as its clients see it."""

import json
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode, urlsplit

import pytest
import rdflib
from rdflib.plugins.stores.sparqlstore import SPARQLStore
from SPARQLWrapper import SPARQLWrapper

from bolster.catalog.query import evaluate
from bolster.engines.watch import watching
from bolster.errors import InvalidInput
from bolster.sparql import parse_query
from tests.interfaces.shop import (
    ENDLESS,
    EX,
    NAMES,
    ask,
    client,
    column,
    make_shop,
    problem,
    values,
    wrapper,
)
from tests.support import serving, write

GRAPH = "CONSTRUCT WHERE { ?i :name ?name }"
STOCK = "SELECT ?n { ?i :stock ?n }"
JSON, XML = "application/sparql-results+json", "application/sparql-results+xml"
ENDPOINTS = ["/sparql", "/catalog/sparql"]
SD = rdflib.Namespace("http://www.w3.org/ns/sparql-service-description#")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    stock = 'id,stock\n1,5\n2,"många\r\nX-Added: 1"\n'.encode()
    files = {"stock.yaml": wrapper("stock.csv", "stock"), "stock.csv": stock}
    with serving(make_shop(tmp_path_factory.mktemp("endpoint"), files=files)) as running:
        yield running


@pytest.mark.parametrize(
    ("method", "encoding"),
    [("GET", "urlencoded"), ("POST", "urlencoded"), ("POST", "postdirectly")],
)
def test_sparqlwrapper(server, method, encoding):
    endpoint = SPARQLWrapper(server.url + "/sparql")
    endpoint.setMethod(method)
    endpoint.setRequestMethod(encoding)

    def answer(query, format):
        endpoint.setQuery(query)
        endpoint.setReturnFormat(format)
        return endpoint.queryAndConvert()

    bindings = answer(NAMES, "json")["results"]["bindings"]
    assert [row["name"]["value"] for row in bindings] == ["apple", "bread"]
    literals = answer(NAMES, "xml").getElementsByTagName("literal")
    assert [node.firstChild.data for node in literals] == ["apple", "bread"]
    assert answer(NAMES, "csv") == b"name\r\napple\r\nbread\r\n"
    assert sorted(map(str, answer(GRAPH, "xml").objects())) == ["apple", "bread"]


@pytest.mark.parametrize("method", ["GET", "POST", "POST_FORM"])
@pytest.mark.parametrize("format", ["xml", "json"])
def test_rdflib_store(server, method, format):
    store = SPARQLStore(server.url + "/sparql", method=method, returnFormat=format)
    graph = rdflib.Graph(store, "urn:bolster:wrapper:items")
    item, name = rdflib.URIRef(EX + "item/2"), rdflib.URIRef(EX + "name")
    assert graph.value(item, name) == rdflib.Literal("bread")
    assert len(graph) == 6  # a class, a key and a name for each item
    assert [str(row.name) for row in graph.query(NAMES)] == ["apple", "bread"]


@pytest.mark.parametrize(
    "options",
    [
        ["--get", "--data-urlencode", f"query={NAMES}"],
        ["--data-urlencode", f"query={NAMES}"],
        ["-H", "Content-Type: application/sparql-query", "--data-binary", NAMES],
    ],
)
def test_curl_with_no_accept_header(server, options):
    command = ["curl", "-fsS", "--noproxy", "*", "-H", "Accept:", server.url + "/sparql", *options]
    bindings = json.loads(subprocess.check_output(command))["results"]["bindings"]
    assert bindings == [{"name": {"type": "literal", "value": x}} for x in ("apple", "bread")]


@pytest.mark.parametrize("path", ENDPOINTS)
@pytest.mark.parametrize(
    ("query", "accept", "expected"),
    [
        (NAMES, "*/*", JSON),
        (GRAPH, "*/*", "text/turtle"),
        (NAMES, "text/*", "text/csv"),
        (NAMES, "Application/JSON", JSON),
        (NAMES, f"{JSON};q=0.5, text/csv;q=0.9", "text/csv"),
        (NAMES, f"{JSON};q=0, */*", XML),
        (NAMES, "text/csv;q=0.1, */*;q=0.2", JSON),
        (NAMES, "text/csv; charset=utf-8; q=0.8, text/html", "text/csv"),
        (NAMES, f"text/turtle, {XML};q=0.5", XML),
        (GRAPH, f"{XML}, application/rdf+xml;q=0.5", "application/rdf+xml"),
        (GRAPH, 'application/ld+json;profile="http://x/y"', "application/ld+json"),
        (NAMES, "text/html,application/xml;q=0.9,*/*;q=0.8", XML),
    ],
)
def test_negotiation(server, path, query, accept, expected):
    response = ask(server, query, accept, path)
    assert response.headers["Content-Type"].split(";")[0] == expected
    assert "Accept" in response.headers["Vary"]


@pytest.mark.parametrize(
    ("query", "accept"), [(NAMES, "text/turtle"), (GRAPH, JSON), (NAMES, "*/*;q=0")]
)
def test_nothing_acceptable(server, query, accept):
    assert "comes as one of" in problem(ask(server, query, accept), 406)["detail"]


@pytest.mark.parametrize("path", ENDPOINTS)
def test_a_relative_iri_resolves_against_the_endpoint(server, path):
    query = "# A comment.\nSELECT (CONCAT (STR(<#a>), '') AS ?x) {}"
    assert column(ask(server, query, path=path)) == [f"{server.url}{path}#a"]
    assert column(ask(server, "BASE <http://b/> " + query, path=path)) == ["http://b/#a"]


def test_unknown_parameters_are_ignored(server):
    assert column(ask(server, NAMES, format="html", timeout="0", _="1")) == ["apple", "bread"]


@pytest.mark.parametrize("suffix", ["", "?_=1"])
def test_service_description(server, suffix):
    response = client.get(f"{server.url}/sparql{suffix}")
    graph = rdflib.Graph().parse(data=response.content, format="turtle")
    service = graph.value(None, rdflib.RDF.type, SD.Service)
    assert str(graph.value(service, SD.endpoint)) == server.url + "/sparql"
    assert set(graph.objects(service, SD.supportedLanguage)) == {SD.SPARQL11Query}
    assert sorted(map(str, graph.objects(None, SD.name))) == [
        "urn:bolster:ontology",
        "urn:bolster:wrapper:items",
        "urn:bolster:wrapper:stock",
    ]


@pytest.mark.parametrize("path", ENDPOINTS)
def test_nothing_is_fetched_or_changed(server, listener, path):
    url = listener.url
    refused = [
        f"SELECT * {{ SERVICE <{url}> {{ ?s ?p ?o }} }}",
        f"ASK {{ FILTER EXISTS {{ service silent <{url}> {{}} }} }}",
        f"LOAD <{url}>",
        "DROP ALL",
    ]
    for query in refused:
        assert problem(ask(server, query, path=path), 400)["title"] == "Not supported"
    for request in (
        {"data": {"update": f"LOAD <{url}>"}},
        {"content": "DROP ALL", "headers": {"Content-Type": "application/sparql-update"}},
    ):
        assert "Update" in problem(client.post(server.url + path, **request), 400)["detail"]
    assert values(ask(server, f"SELECT * FROM <{url}> {{ ?s ?p ?o }}", path=path)) == []
    assert values(ask(server, NAMES, path=path, **{"default-graph-uri": url})) == []
    quoted = rf'SELECT ?x {{ BIND("\u0022 AS ?x) SERVICE <{url}> {{}} #" AS ?x) }}'
    assert column(ask(server, quoted, path=path)) == [f'" AS ?x) SERVICE <{url}> {{}} #']
    assert not listener.was_called()


def test_the_catalogues_evaluator_can_open_no_connection(listener, tmp_path):
    """Even for a query that the parser would have refused."""
    text = f"SELECT * {{ SERVICE <{listener.url}> {{ ?s ?p ?o }} }}"
    with (tmp_path / "out").open("wb") as out, pytest.raises(InvalidInput, match="open files"):
        evaluate(b"", text, parse_query("SELECT * {}", {}), {}, "json", 10, 2**20, out, watching)
    assert not listener.was_called()


@pytest.mark.parametrize("path", ENDPOINTS)
@pytest.mark.parametrize(
    "pattern",
    [
        "{" * 5000 + "}" * 5000,
        "FILTER(" + "(" * 5000 + "1" + ")" * 5000 + ")",
        "FILTER(1" + " + 1" * 50_000 + ")",
        "FILTER(true" + " || false" * 20_000 + ")",
        "{}" + " UNION {}" * 20_000,
        "OPTIONAL {} " * 20_000,
        "?s " + "(" * 5000 + ":p" + ")" * 5000 + " ?o",
    ],
    ids=["groups", "brackets", "sum", "or", "unions", "optionals", "path"],
)
def test_a_huge_query_is_answered_or_refused_and_the_server_lives(server, path, pattern):
    response = ask(server, f"ASK {{ {pattern} }}", path=path)
    assert response.json().get("boolean") or problem(response, 400)
    assert client.get(server.url + "/health").json() == {"status": "ok"}


def test_a_syntax_error_has_a_line_a_cause_and_a_remedy(server):
    document = problem(ask(server, "SELECT *\n{ ?s ?p }"), 400)
    assert document["type"] == "urn:bolster:problem:invalid-input"
    assert document["line"] == 2 and "'}'" in document["cause"] and document["remedy"]


@pytest.mark.parametrize(
    ("method", "path", "request_", "status"),
    [
        ("GET", "/nowhere", {}, 404),
        ("DELETE", "/sparql", {}, 405),
        ("POST", "/sparql", {"data": {"other": "1"}}, 400),
        ("POST", "/sparql", {"json": {"query": NAMES}}, 415),
        ("GET", "/sparql?query=%FF", {}, 400),
        ("GET", "/sparql?query=", {}, 400),
        ("GET", "/sparql?query=ASK{}&partial=perhaps", {}, 400),
        ("GET", "/catalog/sparql", {}, 400),
        ("GET", "/catalog/sparql?query=ASK{}&named-graph-uri=not an IRI", {}, 400),
        ("GET", "/catalog/sparql?query=ASK{}&$x=1", {}, 400),
        ("POST", "/sparql", {"data": {"query": "a" * 17 * 2**20}}, 413),
    ],
)
def test_errors_are_problem_documents(server, method, path, request_, status):
    assert problem(client.request(method, server.url + path, **request_), status)


def test_a_bad_value_fails_only_the_queries_that_need_it(server):
    detail = problem(ask(server, STOCK), 502)["detail"]
    assert all(word in detail for word in ("stock.csv", "'stock'", "många"))
    response = ask(server, NAMES)
    assert column(response) == ["apple", "bread"] and "Bolster-Partial" not in response.headers


def test_a_partial_answer_says_what_it_lacks(server):
    response = ask(server, STOCK, partial="true")
    assert column(response) == ["5"]
    (note,) = json.loads(response.headers["Bolster-Partial"])
    assert "stock.csv" in note and "många" in note
    assert "X-Added" not in response.headers


def test_explain(server):
    plan = client.get(server.url + "/api/explain", params={"query": NAMES}).json()
    assert (plan["wrappers"], plan["covers"]) == (["items"], [["items"]])
    assert (plan["conjunctive_queries"], plan["engine"], plan["materializations"]) == (
        1,
        "duckdb",
        [],
    )
    assert plan["sql"].startswith(("SELECT", "WITH"))


def test_saved_queries(server):
    def saved(name, query=""):
        return client.get(f"{server.url}/api/queries/{name}?{query}")

    listed = client.get(server.url + "/api/queries").json()
    assert [each["name"] for each in listed][:2] == ["by-id", "by-name"]
    assert column(saved("by-id")) == ["apple"]
    assert column(saved("by-id", "id=02")) == column(saved("by-id", "$id=2")) == ["bread"]
    assert column(saved("by-name", "name=bread")) == [EX + "item/2"]
    assert (
        column(saved("by-name", urlencode({"name": "x\" } UNION { ?i ?p ?o } #' OR 1=1 --"}))) == []
    )
    assert "xsd:integer" in problem(saved("by-id", "id=1.5"), 400)["remedy"]
    assert "'name'" in problem(saved("by-name", "nmae=x"), 400)["remedy"]
    assert "no value" in problem(saved("by-name"), 400)["cause"]
    assert "more than once" in problem(saved("by-id", "id=1&$id=2"), 400)["cause"]
    assert "'by-id'" in problem(saved("by_id"), 404)["remedy"]
    write(server.root, {"queries/wrong.rq": "ASK\n{"})
    assert problem(saved("wrong"), 400)["file"] == "queries/wrong.rq"


def test_concurrent_requests_get_their_own_answers(server):
    def one(i):
        if i % 12 == 0:
            return column(ask(server, f"SELECT ({i} AS ?n) {{}}", path="/catalog/sparql"))
        return column(ask(server, f"SELECT (?id + {i - 2} AS ?n) {{ ?i :id ?id ; :name 'bread' }}"))

    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(one, range(60))) == [[str(i)] for i in range(60)]


def test_queries_whose_clients_left_do_not_use_up_the_server(server):
    address, body = urlsplit(server.url), ENDLESS.encode()
    head = (
        "POST /sparql HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/sparql-query\r\n"
        f"Content-Length: {len(body)}\r\n\r\n"
    )
    for _ in range(9):  # more than it has threads
        with socket.create_connection((address.hostname, address.port), timeout=0.15) as caller:
            caller.sendall(head.encode() + body)
            with pytest.raises(TimeoutError):
                caller.recv(1)
    assert column(ask(server, NAMES)) == ["apple", "bread"]
