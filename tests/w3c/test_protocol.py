"""The W3C protocol tests, against a real server. Bolster has no Update, so each must be refused."""

import httpx
import pyoxigraph as ox
import pytest

from tests.support import make_project, needs_shared, serving
from tests.w3c.manifests import SUITE, cases, path_of, read_solutions

pytestmark = needs_shared(SUITE)
CASES = cases("sparql11/protocol/manifest.ttl")


@pytest.fixture(scope="module")
def endpoint(tmp_path_factory):
    files = {}
    for case in CASES:
        for graph in case.document.all(case.node, "ut:graphData"):
            path = path_of(case.document.one(graph, "ut:graph"))
            name = case.document.one(graph, "rdfs:label").value
            files[path.name] = path.read_bytes()
            files[f"{path.stem}.yaml"] = f"read: {{path: {path.name}}}\ngraph: {name}"
    root = make_project(tmp_path_factory.mktemp("protocol"), "", files)
    with serving(root) as server, httpx.Client(base_url=server.url, trust_env=False) as client:
        yield client


def send(client, document, request):
    def text(node, name):
        return document.one(node, name).value

    body = document.one(request, "ht:body")
    return client.request(
        text(request, "ht:methodName"),
        text(request, "ht:absolutePath").replace("/sparql/", "/sparql", 1),
        headers={
            text(header, "ht:fieldName"): text(header, "ht:fieldValue")
            for header in document.items(document.one(request, "ht:headers"))
        },
        content=body and text(body, "cnt:chars").encode(text(body, "cnt:characterEncoding")),
    )


def content_of(response):
    """Its sort, in the manifest's words, and what it says."""
    media_type = response.headers["Content-Type"]
    if format := ox.QueryResultsFormat.from_media_type(media_type):
        content = read_solutions(response.content, format)
        return "boolean" if isinstance(content, bool) else "tabular", content
    return "RDF", list(ox.parse(response.content, ox.RdfFormat.from_media_type(media_type)))


def test_the_manifest_was_read_in_full():
    assert len(CASES) == 34


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.id.rpartition("/")[2])
def test_protocol(endpoint, case):
    document = case.document
    request, *_ = document.items(document.one(case.action, "ht:requests"))
    response, expected = send(endpoint, document, request), document.one(request, "ht:resp")
    if "/update_" in case.id:
        assert response.status_code == 400
        assert "Update is not supported" in response.json()["detail"]
        return
    statuses = [each.value[-3:] for each in document.all(expected, "mf:expectedStatus")]
    assert f"{response.status_code // 100}xx" in statuses
    if sort := document.one(expected, "mf:expectedFormat"):
        assert content_of(response)[0] == sort.value
    if truth := document.one(expected, "mf:expectedBoolean"):
        assert content_of(response)[1] is (truth.value == "true")
