"""The Host check, the token and CORS. No socket is bound, so any host can be tried."""

import re

import pytest

from bolster.server.app import create_app
from bolster.server.guards import Guard
from bolster.settings import Server
from bolster.workspace.folder import Folder
from bolster.workspace.local import Workspace
from bolster.workspace.state import State
from bolster.workspace.tokens import Tokens
from tests.interfaces.shop import make_shop

TOKEN = {"Authorization": "Bearer secret"}
ORIGIN = {"Origin": "https://app.example"}
TRIPLES = {"Accept": "application/n-triples"}
READS = ["/", "/sparql?query=ASK{}", "/catalog/sparql?query=ASK{}", "/api/wrappers", "/api/queries"]


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    root = make_shop(tmp_path_factory.mktemp("guards"))
    workspace = Workspace(Folder(root), State(root), lambda *_: None)
    return lambda **keys: create_app(workspace, Guard(Server(**keys), "secret")).test_client()


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:7878", 200),
        ("127.0.0.1", 200),
        ("[::1]:80", 200),
        ("Data.Example", 200),
        ("other.example", 403),
        ("localhost.other.example", 403),
        ("other.example@localhost", 403),
        ("localhost:80> . <x", 403),
        ("192.0.2.1", 403),
    ],
)
def test_host(client, host, status):
    response = client(allowed_hosts=["data.example"]).get("/health", headers={"Host": host})
    assert response.status_code == status


@pytest.mark.parametrize("path", READS)
def test_reads_need_the_token_only_off_loopback(client, path):
    assert client().get(path).status_code == 200
    exposed, host = client(host="192.0.2.1"), {"Host": "192.0.2.1:7878"}
    refused = exposed.get(path, headers=host)
    assert (refused.status_code, refused.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert exposed.get(path).status_code == 401  # whatever the Host header claims
    assert exposed.get(path, headers=host | TOKEN).status_code == 200


def test_health_needs_no_token(client):
    assert client(host="192.0.2.1").get("/health").json == {"status": "ok"}


@pytest.mark.parametrize("given", ["", "Bearer", "Bearer secre", "Bearer sécret", "Basic secret"])
@pytest.mark.parametrize("method", ["PUT", "DELETE", "POST"])
def test_changes_need_the_token(client, method, given):
    response = client().open("/api/wrappers/items", method=method, headers={"Authorization": given})
    assert response.status_code == 401


def test_no_cors_headers_unless_told(client):
    for app in (client(), client(cors_origins=["https://other.example"])):
        assert "Access-Control-Allow-Origin" not in app.get("/sparql", headers=ORIGIN).headers


def test_a_preflight_succeeds_without_credentials(client):
    app = client(host="192.0.2.1", cors_origins=["https://app.example"])
    asked = {"Access-Control-Request-Method": "PUT", **ORIGIN}
    response = app.options("/api/wrappers/items", headers=asked)
    assert response.status_code == 200 and not response.data
    assert response.headers["Access-Control-Allow-Origin"] == "https://app.example"
    assert "Authorization" in response.headers["Access-Control-Allow-Headers"]
    answer = app.get("/sparql?query=ASK{}", headers=ORIGIN | TOKEN)
    assert "Bolster-Partial" in answer.headers["Access-Control-Expose-Headers"]


@pytest.mark.parametrize(
    ("settings", "headers"),
    [
        ({}, {"X-Forwarded-For": "192.0.2.7"}),
        ({}, {"Forwarded": "for=192.0.2.7"}),
        ({}, {"X-Real-IP": "192.0.2.7"}),
        ({}, {"Via": "1.1 proxy"}),
        ({"allowed_hosts": ["data.example"]}, {"Host": "data.example"}),
        ({"prefix": "/team"}, {}),
        ({"trusted_proxies": ["127.0.0.1"]}, {}),
    ],
)
def test_a_proxy_does_not_open_reads(client, settings, headers):
    assert client(**settings).get("/sparql", headers=headers).status_code == 401
    assert client(**settings).get("/sparql", headers=headers | TOKEN).status_code == 200
    opened = client(**settings, reads="open")
    assert opened.get("/sparql", headers=headers).status_code == 200
    assert opened.post("/api/check", headers=headers).status_code == 401


def test_reads_can_need_a_token_on_loopback(client):
    assert client(reads="token").get("/metrics").status_code == 401


def endpoint(response):
    return re.search(r"#endpoint> <(.*?)>", response.text)[1]


@pytest.mark.parametrize("path", ["/team/data/sparql", "/sparql"])
def test_a_prefix_may_be_stripped_or_not(client, path):
    app = client(prefix="/team/data/")
    assert endpoint(app.get(path, headers=TOKEN | TRIPLES)) == "http://localhost/team/data/sparql"
    assert app.get("/team/data").headers["Location"] == "/team/data/"
    assert app.post("/team/data/api/check").status_code == 401
    assert app.get("/openapi.json", headers=TOKEN).json["servers"] == [{"url": "/team/data"}]


def test_only_a_trusted_proxy_is_believed(client):
    said = {"Host": "data.example", "Proto": "https", "Prefix": "/team"}
    headers = {f"X-Forwarded-{name}": value for name, value in said.items()} | TOKEN | TRIPLES

    def get(proxies, **more):
        app = client(trusted_proxies=proxies, allowed_hosts=["data.example"])
        return app.get("/sparql", headers=headers | more)

    assert endpoint(get(["127.0.0.0/8"])) == "https://data.example/team/sparql"
    assert endpoint(get(["192.0.2.1"])) == endpoint(get([])) == "http://localhost/sparql"
    odd = {"X-Forwarded-Prefix": "//other.example", "X-Forwarded-Proto": "x> <y"}
    assert endpoint(get(["127.0.0.1"], **odd)) == "http://data.example/sparql"
    assert get(["127.0.0.1"], **{"X-Forwarded-Host": "other.example"}).status_code == 403


@pytest.mark.parametrize("path", ["/", "/health", "/sparql?query=ASK{}", "/nowhere"])
def test_every_reply_has_the_policy(client, path):
    (policy,) = client().get(path).headers.getlist("Content-Security-Policy")
    assert "default-src 'self'" in policy and "frame-ancestors 'none'" in policy


@pytest.mark.parametrize(
    ("method", "path", "sent"),
    [
        ("POST", "/api/tune?dryrun=true", {}),
        ("POST", "/api/tune", {"data": {"dry-run": "true"}}),
        ("POST", "/api/drafts?dry_run=true", {"json": {"files": {"queries/q.rq": "ASK {}"}}}),
        ("PUT", "/api/queries/q?dry_run=true", {"json": {"text": "ASK {}"}}),
        ("PUT", "/api/uploads/a.csv?dry_run=true", {"data": "a\n1\n"}),
        ("POST", "/api/alerts/a/accept?dry_run=true", {}),
        ("DELETE", "/api/wrappers/items?dryrun=true", {}),
    ],
)
def test_what_was_meant_as_a_dry_run_is_never_a_real_one(client, method, path, sent):
    response = client().open(path, method=method, headers=TOKEN, **sent)
    assert response.status_code == 400
    assert "is not a parameter" in response.json["cause"]


def test_a_dry_run_that_is_asked_in_json_is_no_real_one(client):
    response = client().post("/api/tune", headers=TOKEN, json={"dry_run": True})
    assert (response.status_code, response.json["cause"]) == (400, "This request takes no JSON")


def test_a_reader_does_not_see_what_others_have_asked(tmp_path):
    root = make_shop(tmp_path)
    workspace = Workspace(Folder(root), State(root), lambda *_: None)
    tokens = Tokens(root / ".bolster")
    reader = {"Authorization": f"Bearer {tokens.create('ann', 'read')}"}

    def client(**keys):
        return create_app(workspace, Guard(Server(**keys), "secret", tokens)).test_client()

    query = 'SELECT (COUNT(*) AS ?c) { ?s :name ?n FILTER(?n != "private") }'
    assert client().post("/sparql", data={"query": query}).status_code == 200
    assert client().post("/api/tune", headers=TOKEN).status_code == 200
    for keys, headers, is_shown in [
        ({}, {}, True),
        ({"reads": "open"}, TOKEN, True),
        ({"reads": "open"}, {}, False),
        ({"prefix": "/a"}, reader, False),
    ]:
        reply = client(**keys).get("/api/tuning", headers=headers)
        assert reply.json["workload"] and reply.json["graph"]["nodes"]
        assert ("private" in reply.text) == is_shown
