"""Retries, whole bodies, freshness, and where headers go."""

import base64
import gzip
import io
import os
import ssl
import subprocess
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from pathlib import Path
from types import SimpleNamespace

import pytest

from bolster.model.declaration import Read
from bolster.sources.remote import Downloads
from tests.remote.mocks import Reply, declared, http_server, ids, in_turn, over, refusal, things
from tests.servers import program
from tests.sources.projects import parquet, project, texts
from tests.support import rows, run

CSV = "id\na\nb\n"


def zipped(files):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return out.getvalue()


def kept(root):
    return sorted(path.read_text() for path in root.glob(".bolster/downloads/*/files/*"))


def tagged(text):
    def route(request):
        tag = f'"{hash(text)}"'
        is_known = request.headers["If-None-Match"] == tag
        return Reply(b"" if is_known else text, 304 if is_known else 200, {"ETag": tag})

    return route


@pytest.mark.parametrize(
    ("name", "reply", "read"),
    [
        ("x.csv", CSV, {}),
        ("x.csv", Reply(gzip.compress(CSV.encode()), headers={"Content-Encoding": "gzip"}), {}),
        ("x.csv.gz", gzip.compress(CSV.encode()), {}),
        ("x.csv.gz", Reply(gzip.compress(CSV.encode()), headers={"Content-Encoding": "gzip"}), {}),
        ("x.zip", zipped({"x.csv": CSV, "y.csv": "id\nc\n"}), {"member": "x.csv"}),
        ("x.parquet", parquet(id=["a", "b"]), {}),
        ("download", CSV, {"format": "csv"}),
    ],
    ids=lambda value: value if isinstance(value, str) and "." in value else "",
)
def test_files(tmp_path, api, name, reply, read):
    api.routes[f"/{name}"] = reply
    assert ids(over(tmp_path, f"{api.url}/{name}?v=1", **read)) == ["a", "b"]


def test_relative_iris_resolve_against_the_url(tmp_path, api):
    api.routes["/d/x.ttl"] = '<a> <http://example.org/string> "x" .'
    opened = project(tmp_path, {"w.yaml": f"read: {{url: '{api.url}/d/x.ttl'}}"})
    assert rows(opened.query("SELECT (STR(?s) AS ?t) { ?s :string ?o }")) == [(f"{api.url}/d/a",)]


def test_retries_wait_as_long_as_asked(tmp_path, api, waits):
    busy = Reply(status=429, headers={"Retry-After": 7})
    dated = Reply(status=503, headers={"Retry-After": formatdate(time.time() + 50, usegmt=True)})
    broken = Reply("[", headers={"Content-Length": 9})
    api.routes["/x"] = in_turn(busy, dated, broken, things("a"))
    assert ids(over(tmp_path, f"{api.url}/x")) == ["a"]
    assert len(waits) == 3
    assert waits[0] == 7 < waits[1] <= 50


def early_end():
    return gzip.compress(("id\n" + "a\n" * 999).encode())[:-9]


@pytest.mark.parametrize(
    ("reply", "said", "requests"),
    [
        (Reply(status=503), "answered 503 Service Unavailable (3 tries)", 3),
        (Reply(status=429, headers={"Retry-After": 3600}), "asks to wait 3600 s", 1),
        (Reply(status=401), "Check read.headers", 1),
        (Reply(CSV, 206), "answered 206", 1),
        (Reply(status=304), "answered 304", 1),
        (Reply(CSV, headers={"Content-Length": 99}), "cut off", 3),
        (Reply("5\r\nid\na\n\r\n", headers={"Transfer-Encoding": "chunked"}), "cut off", 3),
        (Reply(early_end(), headers={"Content-Encoding": "gzip"}), "cut off", 3),
        (Reply(status=302, headers={"Location": "/x.csv"}), "redirects more than 10 times", 11),
        (Reply("<!DOCTYPE html>", headers={"Content-Type": "text/html"}), "is a web page", 1),
    ],
)
def test_a_failure_never_gives_the_earlier_answer(tmp_path, api, waits, reply, said, requests):
    api.routes["/x.csv"] = CSV
    opened = over(tmp_path, f"{api.url}/x.csv", retries=2)
    assert ids(opened) == ["a", "b"]
    api.routes["/x.csv"], api.requests = reply, []
    assert said in refusal(opened)
    assert len(api.requests) == requests


def test_a_silent_server_and_a_stopped_one(tmp_path):
    done = threading.Event()
    with http_server() as api:
        api.routes["/x"] = lambda _: done.wait() and b""
        opened = over(tmp_path, f"{api.url}/x", timeout=0.05, retries=0)
        try:
            assert "was silent for 0.05 s" in refusal(opened)
        finally:
            done.set()
    assert "cannot be reached" in refusal(opened)


def test_an_api_is_fetched_once_for_each_query_and_staged_when_it_changes(tmp_path, api):
    api.routes["/x"] = tagged('[{"id": "a"}]')
    opened = over(tmp_path, f"{api.url}/x")

    def staged():
        return {path: path.stat().st_mtime_ns for path in tmp_path.glob(".bolster/staged/w/*")}

    assert ids(opened) == ["a"]
    before, api.requests = staged(), []
    assert ids(opened) == ["a"]
    assert [request.status for request in api.requests] == [200]
    assert staged() == before != {}
    api.routes["/x"] = things("b")
    assert ids(opened) == ["b"]


def test_max_age(tmp_path, api, monkeypatch):
    clock = SimpleNamespace(time=lambda: 1000)
    monkeypatch.setattr("bolster.sources.remote.time", clock)
    monkeypatch.setenv("USER_TOKEN", "one")
    api.routes["/x"] = in_turn(things("a"), things("b"), things("c"))
    opened = over(tmp_path, f"{api.url}/x", max_age="5m", headers={"X-Token": "${USER_TOKEN}"})
    assert ids(opened) == ["a"]
    clock.time = lambda: 1299
    assert ids(opened) == ["a"]
    clock.time = lambda: 1300
    assert ids(opened) == ["b"]
    monkeypatch.setenv("USER_TOKEN", "two")
    assert ids(opened) == ["c"]


def test_a_file_is_refetched_only_when_its_etag_changes(tmp_path, api):
    api.routes["/x.csv"] = tagged(CSV)
    opened = over(tmp_path, f"{api.url}/x.csv")
    assert ids(opened) == ["a", "b"]
    api.requests = []
    assert run("query", "ASK { ?t :id 'b' }", "--project", tmp_path).returncode == 0
    assert [request.status for request in api.requests] == [304]
    api.routes["/x.csv"] = tagged("id\nc\n")
    assert ids(opened) == ["c"]
    for path in tmp_path.glob(".bolster/downloads/*/files/*"):
        path.write_text("id\ndamaged\n")
    assert ids(opened) == ["c"]


def test_an_etag_is_not_shown_to_another_file(tmp_path, api):
    def route(text):
        return lambda r: Reply(text, 304 if r.headers["If-None-Match"] else 200, {"ETag": '"1"'})

    api.routes = {"/1": route("id\na\n"), "/2": route("id\nb\n")}
    opened = over(tmp_path, f"{api.url}/latest.csv")
    for target, expected in (("/1", "a"), ("/2", "b")):
        api.routes["/latest.csv"] = Reply(status=302, headers={"Location": target})
        assert ids(opened) == [expected]


def test_last_modified(tmp_path, api):
    def serve(text, when):
        api.routes["/x.csv"] = Reply(text, headers={"Last-Modified": formatdate(when, usegmt=True)})

    serve("id\na\n", 2000)
    opened = over(tmp_path, f"{api.url}/x.csv")
    assert ids(opened) == ["a"]
    api.requests = []
    assert ids(opened) == ["a"]
    assert [request.method for request in api.requests] == ["HEAD"]
    serve("id\nb\n", 1000)  # an older file is put back
    assert ids(opened) == ["b"]
    recent = time.time() + 3600  # so that it is not yet past, however slow the test is
    for each in "cd":
        serve(f"id\n{each}\n", recent)
        assert ids(opened) == [each]


def test_schema_versions_share_one_fetch(tmp_path, api):
    versions = {
        f"{column}.yaml": declared(f"{api.url}/x", f"?r :string ?{column}", retries=n).replace(
            "{", '{"source": "s", ', 1
        )
        for n, column in enumerate(("old", "new"))
    }
    api.routes["/x"] = [{"old": "a"}]
    opened = project(tmp_path, versions)
    assert texts(opened, "string") == ["a"]
    api.routes["/x"], api.requests = [{"new": "b"}], []
    assert texts(opened, "string") == ["b"]
    assert len(api.requests) == 1


def test_old_downloads_go_once_nobody_holds_them(tmp_path, api):
    api.routes["/x.csv"] = in_turn(*"1234")
    read, folder = Read(url=f"{api.url}/x.csv"), tmp_path / ".bolster/downloads"

    def fetch():
        return Downloads(folder, lambda *_: None).fetch(read, "csv")

    held = fetch()
    fetch()
    fetch()
    assert kept(tmp_path) == ["1", "3"]
    assert Path(held[0].path).read_text() == "1"
    (lease,) = folder.glob("*/*.lease")
    crashed = lease.with_name("crashed.lease")
    crashed.mkdir()
    (crashed / "files").write_text(os.path.basename(held[0].path))
    del held
    fetch()
    assert kept(tmp_path) == ["4"]
    assert list(folder.glob("*/*.lease")) == []


def test_concurrent_queries_each_see_one_whole_version(tmp_path, api):
    api.routes["/x.parquet"] = in_turn(*(parquet(id=[f"{n}a", f"{n}b"]) for n in range(99)))
    opened = over(tmp_path, f"{api.url}/x.parquet")
    first = int(ids(opened)[0][0]) + 1
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(ids, [opened] * 12))
    assert sorted(answers) == sorted([f"{n}a", f"{n}b"] for n in range(first, first + 12))


def test_a_deleted_wrapper_leaves_no_download(tmp_path, api):
    api.routes["/x.csv"] = CSV
    opened = over(tmp_path, f"{api.url}/x.csv")
    ids(opened)
    assert kept(tmp_path) == [CSV]
    (tmp_path / "wrappers/w.yaml").unlink()
    assert ids(opened) == kept(tmp_path) == []


def test_headers_stay_with_their_origin(tmp_path, api, other, monkeypatch):
    monkeypatch.setenv("TOKEN", "t0ken")
    monkeypatch.setenv("PASSWORD", "p@ss/w:rd")
    moved = {"Location": f"{other.url}/2", "Set-Cookie": "session=1"}
    api.routes = {
        "/1": Reply(status=302, headers=moved),
        "/3": Reply(things("b"), headers={"Link": f"<{other.url}/4>; rel=next"}),
    }
    other.routes = {
        "/2": Reply(things("a"), headers={"Link": f"<{api.url}/3>; rel=next"}),
        "/4": things("c"),
    }
    read = {"paginate": "link_header", "headers": {"X-Api-Key": "${TOKEN}"}}
    assert ids(over(tmp_path, f"http://me:${{PASSWORD}}@{api.host}/1", **read)) == ["a", "b", "c"]

    def sent(server):
        names = ("X-Api-Key", "Authorization", "Cookie", "Referer")
        return {tuple(request.headers[name] for name in names) for request in server.requests}

    assert sent(api) == {
        ("t0ken", "Basic " + base64.b64encode(b"me:p@ss/w:rd").decode(), None, None)
    }
    assert sent(other) == {(None,) * 4}


def test_variables_stay_text(tmp_path, api, monkeypatch):
    value = "a/../b?c=d&e #%41é"
    monkeypatch.setenv("BASE", f"{api.url}/v1")
    monkeypatch.setenv("VALUE", value)
    monkeypatch.setenv("NOTE", "plain")
    api.routes["/v1/a%2F..%2Fb%3Fc%3Dd%26e%20%23%2541%C3%A9/x"] = things("a")
    opened = over(tmp_path, "${BASE}/${VALUE}/x?q=${VALUE}", headers={"X-Note": "${NOTE}"})
    assert ids(opened) == ["a"]
    assert api.requests[-1].query == {"q": value}
    monkeypatch.setenv("NOTE", "a\r\nX-Other: b")
    assert "holds a line end" in refusal(opened)
    monkeypatch.setenv("VALUE", "..")
    assert "the value of VALUE cannot stand there" in refusal(opened)
    monkeypatch.delenv("VALUE")
    assert "VALUE is not set" in refusal(opened)


def test_https(tmp_path, other, monkeypatch):
    making = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key -out cert "
        "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run([program("openssl"), *making.split()], cwd=tmp_path, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    with http_server(tls) as api:
        api.routes["/x.csv"] = CSV
        opened = over(tmp_path, f"{api.url}/x.csv", retries=0)
        assert "is not trusted" in refusal(opened)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
        assert ids(opened) == ["a", "b"]
        api.routes["/x.csv"] = Reply(status=302, headers={"Location": f"{other.url}/x.csv"})
        assert "leads from https:// to http://" in refusal(opened)
    assert other.requests == []
