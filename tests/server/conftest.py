import time

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.interfaces.shop import client, make_shop
from tests.support import serving, write

SETTINGS = """
[server]
max_heavy = 1
max_waiting = 2
log_all_requests = true
[engine]
spool_limit = "20MB"
memory_limit = "200MB"
threads = 1
"""


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    root = write(make_shop(tmp_path_factory.mktemp("served")), {"bolster.toml": SETTINGS})
    with serving(root) as started:
        yield started


def metric(server, name, **labels):
    families = text_string_to_metric_families(client.get(server.url + "/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
