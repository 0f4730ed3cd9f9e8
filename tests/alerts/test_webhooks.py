"""Webhooks, to a real receiver: signed, in order, and at least once."""

import base64
import threading

import pytest
from standardwebhooks import Webhook

import bolster
from bolster.errors import BolsterWarning, InvalidInput
from tests.alerts.common import arrive, eventually, make_store, rename, spoil, table
from tests.interfaces.shop import client
from tests.support import serving

SECRET = "whsec_" + base64.b64encode(b"a secret of 24 bytes....").decode()
HOOK = '[alerts.webhooks.ops]\nurl = "${HOOK_URL}"\nsecret = "${HOOK_SECRET}"\n'


@pytest.fixture
def root(tmp_path, receiver, monkeypatch):
    monkeypatch.setenv("HOOK_URL", receiver.url)
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    return make_store(tmp_path, HOOK + "[alerts]\nhistory = 1")


def told(receiver):
    return [(each["type"], each["data"]["id"]) for each in receiver.events()]


def test_check_delivers_without_a_server_and_keeps_what_it_cannot(project, root, receiver):
    spoil(root)
    with pytest.warns(BolsterWarning, match="ops: the receiver cannot be reached.* 1 undelivered"):
        project.check()
    receiver.start()
    receiver.answer = lambda _: 307
    (root / "wrappers/data/bad.csv").unlink()
    with pytest.warns(BolsterWarning, match="answered 307. 2 undelivered"):
        project.check()
    receiver.answer = lambda _: 204
    receiver.requests.clear()
    bolster.open(root).check()
    project.check()
    assert told(receiver) == [("alert.raised", "1"), ("alert.resolved", "1")]
    for headers, body in receiver.requests:
        assert Webhook(SECRET).verify(body, headers)["data"]["kind"] == "bad-values"


def test_an_event_that_is_refused_holds_up_no_other(project, root, receiver):
    receiver.start()
    receiver.answer = lambda body: 413 if body["id"] == 1 else 200
    spoil(root)
    with pytest.warns(BolsterWarning, match="413. 1 undelivered"):
        project.check()
        project.acknowledge(1)
    assert [each["id"] for each in receiver.events()] == [1, 1, 2]


def test_users_text_stays_text_in_slack(project, root, receiver):
    receiver.start()
    arrive(root, "2.csv", table("id,name,<!channel> & co", 11))
    project.check()
    (event,) = receiver.events()
    assert event["data"]["column"] == "<!channel> & co"
    assert "&lt;!channel&gt; &amp; co" in event["text"] and "<" not in event["text"]
    assert event["mrkdwn"] is False


def test_filters(root, receiver):
    (root / "bolster.toml").write_text(HOOK + 'only_breaking = true\nevents = ["*.raised"]')
    project = bolster.open(root)
    project.check()
    receiver.start()
    arrive(root, "2.csv", table("id,name,colour", 11))
    project.check()
    spoil(root)
    project.check()
    project.acknowledge(2)
    assert told(receiver) == [("alert.raised", "2")]


@pytest.mark.parametrize(
    "keys", ['url = "https://me:hunter2@example.org"', 'url = "${A}"\nsecret = "hunter2"']
)
def test_a_secret_that_is_written_out_is_refused_and_not_quoted(tmp_path, keys):
    with pytest.raises(InvalidInput, match=r"\$\{NAME\}") as refusal:
        bolster.open(make_store(tmp_path, f"[alerts.webhooks.ops]\n{keys}")).check()
    assert "hunter2" not in str(refusal.value)


@pytest.mark.slow
def test_a_receiver_that_is_down_and_a_kill_mid_delivery_lose_nothing(project, root, receiver):
    def status():
        return client.get(server.url + "/api/webhooks").json()[0]

    held = threading.Event()
    with serving(root) as server:
        rename(root)
        eventually(lambda: status()["error"])
        spoil(root)
        eventually(lambda: status()["pending"] == 2)
        receiver.answer = lambda _: held.wait(60) and None
        receiver.start()
        eventually(lambda: receiver.requests)
        shown = [str(status()), (root / "server.log").read_text()]
        server.process.kill()
        server.process.wait()
    held.set()
    statuses = iter([500, 200, 200])
    receiver.answer = lambda _: next(statuses)
    with serving(root) as server:
        eventually(lambda: status() == {"name": "ops", "pending": 0, "error": None})
    assert told(receiver) == [("alert.raised", "1")] * 3 + [("alert.raised", "2")]
    ids = [headers["Webhook-Id"] for headers, _ in receiver.requests]
    assert ids[0] == ids[1] == ids[2] != ids[3]
    assert all(Webhook(SECRET).verify(body, headers) for headers, body in receiver.requests)
    shown += [str(list(project.query("SELECT ?o { ?s ?p ?o }", catalog=True)))]
    shown += [(root / "server.log").read_text()]
    assert not any(secret in text for secret in ("hush-hush", SECRET[6:]) for text in shown)
