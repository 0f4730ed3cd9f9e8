"""The examples of docs/remote.md run, with their hosts replaced by local servers."""

import re

import yaml

from bolster.model.url_keys import S3, Paginate, UrlKeys
from tests.remote.mocks import ACCESS_KEY, SECRET_KEY, ids, things
from tests.sources.projects import parquet, project
from tests.test_docs import blocks, read

PAGE = "docs/remote.md"


def test_the_examples(tmp_path, api, s3, monkeypatch):
    endpoint, client = s3
    client.create_bucket(Bucket="manual")
    client.put_object(Bucket="manual", Key="orders/2020/1.parquet", Body=parquet(id=["c"]))
    api.routes["/orders"] = {"data": things("a"), "links": {"next": "/more"}}
    api.routes["/more"] = {"data": things("b"), "links": {}}
    for name, value in {
        "API_TOKEN": "t",
        "STORE_ID": ACCESS_KEY,
        "STORE_SECRET": SECRET_KEY,
    }.items():
        monkeypatch.setenv(name, value)
    local = {"https://api.example": api.url, "https://store.example": endpoint}
    local |= {"s3://shop": "s3://manual", ":Order": ":Thing"}
    texts = [re.sub("|".join(local), lambda m: local[m[0]], text) for text in blocks(PAGE, "yaml")]
    assert "example" not in "".join(texts)
    assert ids(project(tmp_path, {f"w{n}.yaml": t for n, t in enumerate(texts)})) == ["a", "b", "c"]


def test_the_tables_have_every_key():
    ways = re.findall(r"(?m)^\| `(\{.*?\}|link_header|first_only)` \|", read(PAGE))
    assert len(ways) == 6
    for way in ways:
        UrlKeys(url="https://api.example", paginate=yaml.safe_load(way))
    for key in (*UrlKeys.model_fields, *Paginate.model_fields, *S3.model_fields):
        assert re.search(rf"[`{{ ]{key}[`:]", read(PAGE)), key
