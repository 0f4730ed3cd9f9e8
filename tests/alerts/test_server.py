"""The loop, the API and the stream, on a real server."""

import json
import shutil
import threading
import time
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import bolster
from tests.alerts.common import Subscriber, arrive, eventually, make_store, rename, spoil, table
from tests.interfaces.shop import ask, client, column, problem, wrapper
from tests.support import serving, write


def post(server, path, **parameters):
    return client.post(server.url + path, params=parameters, headers=server.authorization)


@pytest.mark.slow
def test_a_change_reaches_subscribers_and_the_stream_resumes_after_a_kill(project, root):
    with serving(root) as server, Subscriber(server.url) as subscriber:
        assert subscriber.response.headers["Content-Type"] == "text/event-stream"
        rename(root)
        raised = subscriber.next()
        assert (raised["id"], raised["type"], subscriber.last) == (1, "alert.raised", 1)
        assert client.get(server.url + "/api/alerts").json() == [raised["data"]]
        assert problem(client.post(server.url + "/api/alerts/1/accept"), 401)
        assert problem(post(server, "/api/alerts/1/accept", dry_run="true"), 400)
        assert problem(post(server, "/api/alerts/1/accept", fix="another"), 409)
        assert post(server, "/api/alerts/1/acknowledge").json()["state"] == "acknowledged"
        assert post(server, "/api/alerts/1/accept").json()["release"] == 2
        assert post(server, "/api/check").json() == []
        server.process.kill()
    spoil(root)
    with serving(root) as server, Subscriber(server.url, last=1) as subscriber:
        missed = [subscriber.next()["type"] for _ in range(3)]
        assert missed == ["alert.acknowledged", "alert.accepted", "alert.raised"]
        with Subscriber(server.url, last=99) as from_another_catalogue:
            assert from_another_catalogue.next()["type"] == "stream.reset"
        assert problem(client.get(server.url + "/api/alerts/stream?after=x"), 400)
        listed = client.get(server.url + "/api/catalog/queries/alerts")
        assert listed.json()["results"]["bindings"][0]["kind"]["value"] == "bad-values"


@pytest.mark.slow
def test_the_watch_follows_folders_links_and_new_wrappers(project, root, tmp_path):
    bad = table(first=21) + "many,kiwis\n"
    with serving(root) as server, Subscriber(server.url) as subscriber:
        shutil.rmtree(root / "wrappers/data")
        subscriber.until("alert.raised", "source-unreachable")
        arrive(root, "1.csv", table())
        subscriber.until("alert.resolved", "source-unreachable")
        spoil(root)
        subscriber.until("alert.raised", "bad-values")

        write(tmp_path, {"elsewhere/target.csv": table(first=21)})
        (root / "wrappers/data/bad.csv").unlink()
        (root / "wrappers/data/link.csv").symlink_to(tmp_path / "elsewhere/target.csv")
        subscriber.until("alert.resolved", "bad-values")
        write(tmp_path, {"elsewhere/target.csv": bad})
        subscriber.until("alert.raised", "bad-values")

        deep = {"deep/a/1.csv": table(), "wrappers/deep.yaml": wrapper("../deep/**/*.csv")}
        write(root, deep)
        eventually(lambda: "Release 2" in (root / "server.log").read_text())
        write(root, {"deep/b/c/2.csv": bad})
        assert subscriber.until("alert.raised", "bad-values")["data"]["source"] == "deep"


@pytest.mark.slow
def test_hundreds_of_subscribers_starve_nobody_and_free_their_places(tmp_path):
    root = make_store(tmp_path, "[alerts]\nmax_subscribers = 300")

    def has_room():
        with Subscriber(server.url) as one:
            return one.response.status == 200

    with serving(root) as server:
        with ExitStack() as stack:
            crowd = [stack.enter_context(Subscriber(server.url)) for _ in range(300)]
            assert {each.response.status for each in crowd} == {200}
            with Subscriber(server.url) as refused:
                assert refused.response.status == 503
            assert client.get(server.url + "/health").status_code == 200
            assert column(ask(server, "SELECT ?n { ?i :id 1 ; :name ?n }")) == ["apple"]
            spoil(root)
            assert {each.next()["data"]["kind"] for each in crowd} == {"bad-values"}
        eventually(has_room)


class Api(ThreadingHTTPServer):
    def __init__(self):
        self.body, self.asked, self.gate = table(), threading.Event(), threading.Event()
        self.gate.set()
        api = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                api.asked.set()
                api.gate.wait()
                self.send_response(200 if api.body else 404)
                self.end_headers()
                self.wfile.write(api.body.encode())

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        read = {"url": f"http://127.0.0.1:{self.server_port}/items.csv"}
        self.wrapper = json.dumps({"read": read, "view": "?i :id ?id ; :name ?name"})

    def close(self):
        self.gate.set()
        self.shutdown()
        self.server_close()


@pytest.fixture
def api(root):
    with closing(Api()) as made:
        write(root, {"wrappers/api.yaml": made.wrapper})
        yield made


def test_an_outage_does_not_make_one_change_two_alerts(api, root):
    project = bolster.open(root)
    project.check()
    for api.body, expected in [
        (table("id,item_name"), [("1", "column-renamed")]),
        ("", [("2", "source-unreachable"), ("1", "column-renamed")]),
        (table("id,item_name"), [("1", "column-renamed")]),
    ]:
        assert [(each["id"], each["kind"]) for each in project.check()] == expected


@pytest.mark.slow
def test_apis_are_checked_on_schedule_and_a_slow_one_delays_no_file(api, root):
    write(root, {"bolster.toml": "[evolution]\ninterval = 0.3"})
    bolster.open(root).check()
    with serving(root) as server, Subscriber(server.url) as subscriber:
        api.gate.clear()
        api.asked.clear()
        assert api.asked.wait(60)
        spoil(root)
        assert subscriber.next()["data"]["source"] == "items"
        api.body = table("id,item_name")
        api.gate.set()
        assert subscriber.until("alert.raised", "column-renamed")["data"]["source"] == "api"


@pytest.mark.slow
def test_a_query_that_meets_a_change_wakes_the_loop(api, root):
    bolster.open(root).check()
    with serving(root) as server, Subscriber(server.url) as subscriber:
        api.body = table("id,item_name")
        assert problem(ask(server, asked := "SELECT * { ?i :name ?n }"), 502)
        assert subscriber.next()["data"]["recent_queries"] == [asked]


@pytest.mark.slow
def test_http_is_no_way_around_the_sandbox_and_the_command_is_not_held_to_it(tmp_path):
    outside = "../../outside"
    project = bolster.open(root := make_store(tmp_path / "store", data=outside))
    project.check()
    with serving(root) as server:
        rename(root, outside)
        (repair,) = project.check()
        assert post(server, f"/api/alerts/{repair['id']}/accept").status_code == 200

        arrive(root, "3.csv", table("id,item_name,salary", 21), outside)
        (widening,) = project.check()
        accept = f"/api/alerts/{widening['id']}/accept"
        for guess in ("", "0" * 32, "../token"):
            assert problem(post(server, accept, permit=guess), 403)
        assert project.accept(widening["id"])["release"] == 3

        for name in [each["name"] for each in project.wrappers()]:
            url = f"{server.url}/api/wrappers/{name}"
            assert client.delete(url + "?force=1", headers=server.authorization).is_success
        assert problem(post(server, "/api/releases/3/rollback", force="true"), 403)
        assert project.wrappers() == []
        project.rollback(3)
        assert len(project.query("names")) == 24


def test_put_and_delete_refuse_what_would_break_a_query(root):
    with serving(root) as server:
        url, headers = server.url + "/api/wrappers/items", server.authorization
        text = "read: {path: data/*.csv}\nview: '?i :id ?id'"
        tried = client.put(url + "?dry_run=true", content=text, headers=headers).json()
        assert [each["query"] for each in tried["breaks"]] == ["name-of", "names"]
        assert (
            "'dry_run'" in problem(client.delete(url + "?dry-run", headers=headers), 400)["detail"]
        )
        assert problem(client.put(url, content=text, headers=headers), 409)
        assert problem(client.delete(url, headers=headers), 409)
        assert client.put(url + "?force=true", content=text, headers=headers).json()["release"] == 2
        server.process.kill()
    assert [each["number"] for each in bolster.open(root).releases()] == [2, 1]


@pytest.mark.slow
def test_a_file_that_is_written_slowly_leaves_no_alert(project, root):
    with serving(root) as server, Subscriber(server.url) as subscriber:
        with (root / "wrappers/data/2.csv").open("w") as out:
            for position, character in enumerate(table(first=11)):
                out.write(character)
                out.flush()
                time.sleep(0.6 if position in (4, 9) else 0.01)  # in the header, and in a row
        spoil(root)
        while "many" not in subscriber.next()["data"]["message"]:
            pass
        (root / "wrappers/data/bad.csv").unlink()
        eventually(lambda: client.get(server.url + "/api/alerts").json() == [])
