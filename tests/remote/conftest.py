import os

import pytest

from tests.remote.mocks import ACCESS_KEY, SECRET_KEY, http_server, s3_server


@pytest.fixture(scope="package", autouse=True)
def only_loopback():
    """No test finds real credentials, a proxy or a metadata service."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [each for each in os.environ if each.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in {
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_REGION": "us-east-1",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "no_proxy": "*",
        }.items():
            patch.setenv(name, value)
        yield


@pytest.fixture
def api():
    with http_server() as server:
        yield server


@pytest.fixture
def other():
    with http_server() as server:
        yield server


@pytest.fixture(scope="package")
def s3(only_loopback):
    with s3_server() as found:
        yield found


@pytest.fixture
def waits(monkeypatch):
    """The pauses before retries, which are recorded instead of taken."""
    from types import SimpleNamespace

    found = []
    monkeypatch.setattr("httpx_retries.retry.time", SimpleNamespace(sleep=found.append))
    return found
