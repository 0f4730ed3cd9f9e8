"""Named tokens, beside a running server."""

import json

import pytest

import bolster
from bolster.errors import InvalidInput
from tests.interfaces.shop import NAMES, client, problem, wrapper
from tests.support import run, write

REMOTE = {"X-Forwarded-For": "192.0.2.7"}  # so that reads need a token


def bearing(secret):
    return REMOTE | {"Authorization": f"Bearer {secret}"}


def test_a_read_token_from_creation_to_revocation(server):
    secret = run("tokens", "create", "ann", "--project", server.root).stdout.strip()
    headers, url = bearing(secret), server.url
    for path in ("/sparql", "/catalog/sparql", "/api/explain"):
        assert client.post(url + path, data={"query": "ASK {}"}, headers=headers).status_code == 200
    stored = server.root / ".bolster/tokens.json"
    assert secret[4:] not in stored.read_text() + (server.root / "server.log").read_text()
    assert stored.stat().st_mode & 0o077 == 0
    (hash,) = json.loads(stored.read_text())
    problem(client.get(url + "/api/status", headers=bearing(hash)), 401)

    paths = client.get(url + "/openapi.json").json()["paths"]
    changes = [(m, p) for p in paths for m in paths[p] if m != "get" and p.startswith("/api")]
    assert len(changes) > 12
    for method, path in set(changes) - {("post", "/api/explain")}:
        assert (
            "only read"
            in problem(client.request(method, url + path, headers=headers), 403)["cause"]
        )

    assert run("tokens", "--project", server.root).stdout.split()[:2] == ["ann", "read"]
    bolster.open(server.root).revoke_token("ann")
    problem(client.post(url + "/sparql", data={"query": NAMES}, headers=headers), 401)


def test_an_admin_token_changes_things_within_the_sandbox(server):
    project = bolster.open(server.root)
    headers = bearing(project.create_token("deploy", admin=True))
    url = server.url + "/api/wrappers/more?dry_run=true"
    assert client.put(url, content=wrapper("more.csv"), headers=headers).status_code == 200
    problem(client.put(url, content=wrapper("../.bolster/x.csv"), headers=headers), 403)
    project.revoke_token("deploy")
    problem(client.put(url, content=wrapper("more.csv"), headers=headers), 401)


def test_a_revoked_subscriber_gets_no_more_events(server):
    project = bolster.open(server.root)
    headers = bearing(project.create_token("listener"))
    with client.stream("GET", server.url + "/api/alerts/stream", headers=headers) as stream:
        lines = stream.iter_lines()
        assert next(lines) == "retry: 1000"
        project.revoke_token("listener")
        write(server.root, {"wrappers/items.csv": "id,name,size\n1,apple,1\n2,bread,2\n"})
        assert project.check()
        with pytest.raises(Exception, match="incomplete chunked read"):
            assert not any(line.startswith("data") for line in lines)


@pytest.mark.parametrize("name", ["owner", "", "a b", "a\n", "x" * 65])
def test_names_that_are_refused(server, name):
    project = bolster.open(server.root)
    for call in (project.create_token, project.revoke_token):
        with pytest.raises(InvalidInput):
            call(name)
    assert project.tokens() == []
