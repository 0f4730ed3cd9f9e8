"""Objects on an S3-compatible server."""

import uuid

import pytest

from tests.remote.mocks import Reply, declared, ids, over, refusal
from tests.sources.projects import parquet, project, texts


@pytest.fixture
def bucket(s3, monkeypatch):
    """Its URL, and a function that puts an object in it."""
    (url, client), name = s3, uuid.uuid4().hex
    monkeypatch.setenv("AWS_ENDPOINT_URL", url)
    client.create_bucket(Bucket=name)
    return f"s3://{name}", lambda key, body: client.put_object(Bucket=name, Key=key, Body=body)


def test_a_changed_new_or_deleted_object_shows_in_the_next_query(tmp_path, s3, bucket):
    url, put = bucket
    put("d/1.parquet", parquet(id=["a"]))
    opened = over(tmp_path, f"{url}/d/*.parquet")
    assert ids(opened) == ["a"]
    put("d/1.parquet", parquet(id=["b"]))  # of the same size
    assert ids(opened) == ["b"]
    put("d/2.parquet", parquet(id=["c"]))
    assert ids(opened) == ["b", "c"]
    s3[1].delete_object(Bucket=url[len("s3://") :], Key="d/1.parquet")
    assert ids(opened) == ["c"]


@pytest.mark.parametrize(
    ("key", "read", "expected"),
    [
        ("*.csv", {}, ["top.csv"]),
        ("d/*.csv", {}, ["a b+é.csv", "x1.csv", "x[1].csv"]),
        ("d/*.csv", {"exclude": "x*"}, ["a b+é.csv"]),
        ("d/x[1].csv", {}, ["x[1].csv"]),
        ("d/x[0-9].csv", {}, ["x1.csv"]),
        ("*/*/*.csv", {}, ["deep.csv"]),
        ("**/[dt]*.csv", {}, ["deep.csv", "top.csv"]),
        ("d/${PART}*", {"format": "csv"}, ["x[1].csv"]),
    ],
)
def test_globs(tmp_path, bucket, monkeypatch, key, read, expected):
    url, put = bucket
    monkeypatch.setenv("PART", "x[1]")
    for each in ("top", "d/a b+é", "d/x[1]", "d/x1", "d/.hidden", "d/e/deep"):
        put(f"{each}.csv", "id\nsame\n")
    wrapper = declared(f"{url}/{key}", "?r :string ?_file ; :any ?id", **read)
    assert texts(project(tmp_path, {"w.yaml": wrapper}), "string") == expected


def test_what_is_missing_fails(tmp_path, bucket):
    url, _ = bucket
    assert "x.csv does not exist" in refusal(over(tmp_path / "a", f"{url}/x.csv"))
    assert "no file matches" in refusal(over(tmp_path / "b", f"{url}/d/*.csv"))
    assert "does not name a bucket and a key" in refusal(over(tmp_path / "c", url))


def stored(text, tag):
    return lambda request: Reply(text, 206 if request.method == "GET" else 200, {"ETag": tag})


def test_named_credentials_and_refetching_by_etag(tmp_path, api, monkeypatch):
    monkeypatch.setenv("ID", "named-id")
    monkeypatch.setenv("SECRET", "named-secret")
    keys = {"endpoint": api.url, "region": "r-1", "access_key": "${ID}", "secret_key": "${SECRET}"}
    api.routes["/b/x.csv"] = stored("id\na\n", '"1"')
    opened = over(tmp_path, "s3://b/x.csv", s3=keys, retries=0)
    assert ids(opened) == ids(opened) == ["a"]
    assert [request.method for request in api.requests].count("GET") == 1
    signature = api.requests[-1].headers["Authorization"]
    assert "Credential=named-id/" in signature and "/r-1/s3/" in signature
    api.routes["/b/x.csv"] = Reply(status=403)
    assert "Check the credentials" in refusal(opened)


def test_an_object_that_changes_while_it_is_read(tmp_path, api):
    api.routes["/b/x.csv"] = lambda request: stored("id\na\n", len(api.requests))(request)
    opened = over(tmp_path, "s3://b/x.csv", s3={"endpoint": api.url, "anonymous": True})
    assert "kept changing" in refusal(opened)
    assert {request.headers["Authorization"] for request in api.requests} == {None}


@pytest.mark.parametrize("status", [301, 302, 307])
def test_a_store_cannot_redirect(tmp_path, api, other, status):
    api.routes["/b/x.csv"] = Reply(status=status, headers={"Location": f"{other.url}/b/x.csv"})
    other.routes["/b/x.csv"] = stored("id\na\n", '"1"')
    opened = over(tmp_path, "s3://b/x.csv", s3={"endpoint": api.url}, retries=0)
    assert f"cannot be read: UNKNOWN {status}" in refusal(opened)
    assert other.requests == []
