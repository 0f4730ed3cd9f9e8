"""Logs, metrics and the OpenAPI document."""

import json
import logging

import pytest

from bolster.server import logs
from bolster.server.operations import OPERATIONS
from tests.interfaces.shop import NAMES, ask, client
from tests.server.conftest import metric

FORGED = "a\r\n2030-01-01 forged\x1b[2J\u2028\u0085"


def test_a_path_stays_on_its_line_and_a_query_out_of_the_log(server):
    client.get(server.url + "/api/wrappers/x%0A2030%20forged%1B%E2%80%A8?query=private")
    text = (server.root / "server.log").read_text()
    assert 'path="/api/wrappers/x\\n2030 forged\\u001b\\u2028" status=404' in text
    assert "private" not in text


@pytest.mark.parametrize("formatter", [logs.Text(), logs.Json()])
def test_a_record_cannot_pass_for_two(formatter):
    error = ValueError(FORGED)
    record = logging.LogRecord("bolster", 40, "", 0, "%s", (FORGED,), (ValueError, error, None))
    record.fields = {"path": FORGED}
    first, *rest = (text := formatter.format(record)).splitlines()
    assert all(line.startswith(" ") for line in rest) and "\x1b" not in text
    if isinstance(formatter, logs.Json):
        assert json.loads(first).items() >= {"message": FORGED, "path": FORGED}.items()


def test_metrics_count_and_take_no_label_from_a_client(server):
    def counts():
        return (
            metric(server, "bolster_request_seconds_count", route="/sparql", status="200"),
            metric(server, "bolster_query_seconds_bucket", outcome="ok", le="+Inf"),
        )

    before = counts()
    for _ in range(3):
        ask(server, NAMES)
    assert counts() == (before[0] + 3, before[1] + 3)
    for method, path in [("ODD", "/sparql"), ("GET", "/odd"), ("GET", "/api/wrappers/odd")]:
        client.request(method, server.url + path)
    text = client.get(server.url + "/metrics").text
    assert "odd" not in text.lower()
    assert all(f"\nbolster_{x} " in text for x in ("alerts_breaking", "materializations"))
    assert metric(server, "bolster_wrappers") == 1


def test_the_document_has_every_route_and_the_models_of_bodies(server):
    document = client.get(server.url + "/openapi.json").json()
    paths, schemas = document["paths"], document["components"]["schemas"]
    assert len(paths) == len(client.get(server.url).json()["paths"]) + 1
    summaries = {each["summary"] for methods in paths.values() for each in methods.values()}
    assert summaries == {each.summary for each in OPERATIONS.values()}
    put = paths["/api/wrappers/{name}"]["put"]
    assert [each["name"] for each in put["parameters"]] == ["name", "dry_run", "force"]
    model = put["requestBody"]["content"]["application/json"]["schema"]["$ref"].split("/")[-1]
    assert {"read", "view"} <= schemas[model]["properties"].keys()
