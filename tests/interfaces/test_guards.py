"""The Host check, the token and CORS. No socket is bound, so any host can be tried."""

import pytest

from bolster.server.app import create_app
from bolster.server.guards import Guard
from bolster.settings import Server
from bolster.workspace.folder import Folder
from bolster.workspace.local import Workspace
from bolster.workspace.state import State
from tests.interfaces.shop import make_shop

TOKEN = {"Authorization": "Bearer secret"}
ORIGIN = {"Origin": "https://app.example"}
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
    response = client(allowed_hosts=["data.example"]).get("/sparql", headers={"Host": host})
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
