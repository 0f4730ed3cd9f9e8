"""Subscribers that stall or fall behind, and files that are still being written."""

import threading
from contextlib import closing

import pytest
from flask import Flask
from waitress.server import create_server

from bolster.catalog.events import News
from bolster.evolution.alerts.outbox import Outbox
from bolster.evolution.alerts.settling import Settling
from bolster.model.changes import Change
from bolster.server import stream
from bolster.settings import Alerts
from bolster.workspace.state import State
from tests.alerts.common import Subscriber, connect, eventually


@pytest.fixture
def served(tmp_path, monkeypatch):
    """An outbox, and the URL of its stream."""
    monkeypatch.setattr(stream, "STALL", 0.5)
    state = State(tmp_path)
    outbox = Outbox(state.catalog, Alerts(history=3, max_subscribers=1))
    broadcaster, app = stream.Broadcaster(outbox, lambda _: True), Flask("stream")
    app.get("/api/alerts/stream")(lambda: broadcaster.respond("alert."))
    app.register_error_handler(stream.Busy, lambda _: ("", 503))
    server = create_server(app, host="127.0.0.1", port=0, threads=1)
    thread = threading.Thread(target=server.run, daemon=True)
    with state.owned():
        thread.start()
        yield outbox, f"http://127.0.0.1:{server.effective_port}"
        server.trigger.pull_trigger(lambda: server.asyncore.close_all(server._map))
        thread.join()
        server.task_dispatcher.shutdown()


def test_a_subscriber_that_stalls_loses_its_place(served):
    def status():
        with Subscriber(url) as one:
            return one.response.status

    outbox, url = served
    with closing(connect(url)) as stalled:
        assert b"200 OK" in stalled.recv(1000)
        assert status() == 503
        outbox.publish([News("alert.raised", "x" * 2**22, {})] * 2)  # more than sockets hold
        eventually(lambda: status() == 200)


def test_one_that_missed_too_much_is_told_and_gets_only_its_types(served):
    outbox, url = served
    for type in ["alert.raised"] * 4 + ["rule.matched", "alert.resolved"]:
        outbox.publish([News(type, "two\n\ndata: lines", {})])
    with Subscriber(url, last=1) as subscriber:
        got = [subscriber.next() for _ in range(3)]
    assert [each.get("id", each["type"]) for each in got] == ["stream.reset", 4, 6]
    assert got[1]["text"] == "two\n\ndata: lines"


def test_what_counts_while_a_file_is_being_written():
    def change(kind):
        return Change(kind, kind, "s", "w", True, "")

    settling, header, row = Settling(), change("column-renamed"), change("bad-values")
    first = settling.sift([header, row], 0)
    assert first.changes == [] and first.may_hold("older")
    second = settling.sift([header, row], 1)
    assert second.changes == [header] and not second.may_hold("older")
    assert settling.sift([header, row], 31).changes == [header, row]
    assert settling.sift([header], 32).may_hold("bad-values")
    assert not settling.sift([header], 33).may_hold("bad-values")
