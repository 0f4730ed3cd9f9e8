"""A wrapper sent over HTTP reaches only what bolster.toml allows."""

import json
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import httpx
import pytest

from bolster.errors import Forbidden
from bolster.settings import Sandbox
from bolster.workspace.sandbox import check_location
from tests.remote.mocks import VIEW, Reply, http_server, ids, over, things
from tests.remote.test_http import zipped
from tests.sources.projects import ONTOLOGY
from tests.support import make_project, serving, write


@pytest.fixture(scope="module")
def world(tmp_path_factory, s3):
    """A server that allows `api` and the S3 server, and not `other` or the folder `outside`."""
    folder, (endpoint, client) = tmp_path_factory.mktemp("sandbox"), s3
    client.create_bucket(Bucket="open")
    client.put_object(Bucket="open", Key="x.csv", Body="id\na\n")
    archive = zipped({"x.csv": "id\na\n"})
    outside = write(folder / "outside", {"x.zip": archive, "x.csv": "id,salary\na,1\n"})
    files = {"x.zip": archive, "private.yaml": f"read: {{path: {outside}/x.csv}}\nview: none"}
    files["user.yaml"] = json.dumps({"read": {"path": "x.zip/x.csv"}, "view": VIEW})
    root = make_project(folder / "project", ONTOLOGY, files)
    for path in (outside / "x.db", root / "wrappers/x.db"):
        with closing(sqlite3.connect(path)) as database:
            database.execute("CREATE TABLE t(id TEXT)")
    (root / "wrappers/link.zip").symlink_to(outside / "x.zip")
    with http_server() as api, http_server() as other:
        api.routes["/x"] = other.routes["/x"] = things("a")
        settings = f"""
            [sandbox]
            hosts = ["{api.host}", "{endpoint.removeprefix("http://")}"]
            buckets = ["open"]
            variables = ["TOKEN", "ELSEWHERE"]
        """
        write(root, {"bolster.toml": settings})
        variables = {"TOKEN": "t0ken", "PRIVATE": "private", "ELSEWHERE": other.url}
        with serving(root, variables) as server:
            names = {"api": api.host, "other": other.host, "s3": endpoint, "outside": outside}

            def put(read, view=VIEW, **more):
                text = json.dumps({"read": read, "view": view, **more})
                for name, value in names.items():
                    text = text.replace(f"<{name}>", str(value))
                url = f"{server.url}/api/wrappers/w"
                return httpx.put(url, content=text, headers=server.authorization)

            yield SimpleNamespace(put=put, api=api, other=other, server=server)
        assert other.requests == []


@pytest.mark.parametrize(
    "read",
    [
        {"url": "http://<api>/x?k=${TOKEN}", "headers": {"Authorization": "Bearer ${TOKEN}"}},
        {"url": "s3://open/*.csv", "s3": {"endpoint": "<s3>"}},
        {"path": "x.zip/x.csv"},
        {"database": "x.db", "table": "t"},
    ],
)
def test_what_is_allowed(world, read):
    reply = world.put(read)
    assert reply.is_success, reply.text


S3 = {"endpoint": "<s3>"}


@pytest.mark.parametrize(
    ("read", "said"),
    [
        ({"url": "http://<other>/x"}, "sandbox.hosts"),
        ({"url": "${ELSEWHERE}/x"}, "may not reach ${ELSEWHERE}/x"),
        ({"url": "http://me:${TOKEN}@<other>/x"}, "sandbox.hosts"),
        ({"url": "http://<api>/x?k=${PRIVATE}"}, "may not use ${PRIVATE}"),
        ({"url": "http://<api>/x", "headers": {"A": "${PRIVATE}"}}, "may not use ${PRIVATE}"),
        ({"url": "http://<api>/x", "headers": {"host": "<other>"}}, "the header Host"),
        ({"url": "s3://closed/x.csv", "s3": S3}, "sandbox.buckets"),
        ({"url": "s3://open/x.csv", "s3": {"endpoint": "http://<other>"}}, "sandbox.hosts"),
        ({"url": "s3://open/x.csv", "s3": S3 | {"region": "r-1"}}, "another region"),
        ({"url": "s3://open/x.csv", "s3": S3 | {"region": "${PRIVATE}"}}, "may not use"),
        ({"path": "<outside>/x.zip/x.csv"}, "sandbox.paths"),
        ({"path": "link.zip/x.csv"}, "sandbox.paths"),
        ({"path": "l*.zip", "member": "x.csv"}, "sandbox.paths"),
        ({"database": "<outside>/x.db"}, "sandbox.paths"),
        ({"database": "sqlite:///<outside>/x.db"}, "sandbox.paths"),
        ({"database": "${PRIVATE}"}, "may not use ${PRIVATE}"),
        ({"database": "postgresql://me@<other>/d"}, "sandbox.hosts"),
        ({"database": "mysql://me@<other>/d"}, "sandbox.hosts"),
        ({"database": "postgresql://me@<api>/d?passfile=<outside>/x.csv"}, "other options"),
        ({"database": "postgresql://me@<api>/d?host=<outside>"}, "other options"),
    ],
)
def test_what_is_forbidden(world, read, said):
    reply = world.put(read | ({"table": "t"} if "database" in read else {}))
    assert (reply.status_code, said in reply.text) == (403, True), reply.text
    assert world.other.requests == []


def test_a_join_cannot_show_a_file_outside(world):
    joins = {"p": {"wrapper": "private", "using": {"id": "id"}}}
    more = {"joins": joins, "attributes": {"id": "p.salary"}}
    assert world.put({"path": "x.zip/x.csv"}, **more).status_code == 403


@pytest.mark.parametrize(("status", "header"), [(302, "Location"), (200, "Link")])
def test_an_accepted_wrapper_is_never_led_elsewhere(world, status, header):
    read = {"url": "http://<api>/moving", "paginate": "link_header"}
    world.api.routes["/moving"] = things("a")
    assert world.put(read).is_success
    target = f"{world.other.url}/x"
    value = target if header == "Location" else f"<{target}>; rel=next"
    world.api.routes["/moving"] = Reply(things("a"), status, {header: value})
    asked = httpx.get(f"{world.server.url}/sparql", params={"query": "SELECT * { ?t :id ?id }"})
    assert asked.status_code == 502
    assert "not an allowed host" in asked.text and "not an allowed host" in world.put(read).text
    assert world.other.requests == []


def test_a_wrapper_on_a_host_that_is_not_listed_is_the_owners_own(tmp_path, api, other):
    api.routes["/x"] = Reply(status=302, headers={"Location": f"{other.url}/x"})
    other.routes["/x"] = things("a")
    write(tmp_path, {"bolster.toml": '[sandbox]\nhosts = ["api.example"]'})
    assert ids(over(tmp_path, f"{api.url}/x")) == ["a"]


def test_bare_locations(tmp_path):
    """The check only compares names; nothing is contacted."""
    root = write(tmp_path / "project", {"wrappers/w": "", "data/x.csv": "", "links/x.csv": ""})
    (root / "links/y.csv").symlink_to(write(tmp_path, {"y.csv": ""}) / "y.csv")
    sandbox = Sandbox(hosts=("*.Api.example", "db.example:5432"), buckets=("open",))

    def is_allowed(location):
        try:
            check_location(location, root, sandbox)
        except Forbidden:
            return False
        return True

    allowed = [
        *("data", "data/*.csv", f"{root}/data/x.csv", "s3://open/x.csv"),
        *("https://eu.api.example:8443/x", "postgresql://db.example/d?sslmode=require"),
    ]
    forbidden = [
        *("..", "../y.csv", ".bolster/token", "links/*.csv", "${HOME}", "s3://closed/x.csv"),
        *("https://api.example/x", "https://euapi.example/x", "https://eu.api.example.test/x"),
        *("postgresql://db.example:5433/d", "mysql://db.example/d", "postgresql:///d"),
        *("postgresql://other.test%2Ceu.api.example/d", "sqlite:///../x.db"),
    ]
    assert list(filter(is_allowed, allowed + forbidden)) == allowed
