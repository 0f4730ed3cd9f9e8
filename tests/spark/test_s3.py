"""Large sources on S3. Spark's driver for it is too large to fetch here: BOLSTER_TEST_S3_JARS
names a folder with hadoop-aws and what that needs.
"""

import datetime as dt
import os
import traceback
from functools import partial
from pathlib import Path

import pytest

from bolster import settings
from bolster.engines import spark
from bolster.errors import EngineError
from bolster.sources.cluster.files import ClusterFile
from tests.remote.mocks import ACCESS_KEY, SECRET_KEY, s3_server
from tests.spark.conftest import LOCAL
from tests.spark.shared import opened, outcome, parquet, wrapper

pytestmark = pytest.mark.spark
JARS = os.environ.get("BOLSTER_TEST_S3_JARS")


@pytest.fixture
def s3(monkeypatch):
    monkeypatch.setenv("KEY", ACCESS_KEY)
    monkeypatch.setenv("SECRET", SECRET_KEY)
    with s3_server() as (url, client):
        client.create_bucket(Bucket="lake")
        yield url, lambda key, body: client.put_object(Bucket="lake", Key=key, Body=body), client


def reading(url, pattern, features):
    keys = f"{{endpoint: '{url}', access_key: '${{KEY}}', secret_key: '${{SECRET}}'}}"
    return wrapper(f"url: 's3://lake/{pattern}', s3: {keys}", features)


def test_objects_are_pinned_and_never_downloaded(tmp_path, s3, spark_url):
    url, put, _ = s3
    put("a.parquet", parquet(id=[1]))
    toml = f'[spark]\nurl = "{spark_url}"\nshared = ["s3://lake"]\n'
    with opened(tmp_path, toml, {"w.yaml": reading(url, "*.parquet", [])}) as project:
        workspace = project._workspace
        versions = workspace.current()[0].release.sources["w"]
        first = workspace.sources.pin(versions)
        assert [type(file) for (file,) in first.values()] == [ClusterFile]
        assert workspace.sources.pin(versions, first) == first
        put("a.parquet", parquet(id=[2]))  # as long, and maybe within the same second
        assert workspace.sources.pin(versions, first) != first
        error, _ = outcome(project, [])
        assert "hadoop-aws" in error and SECRET_KEY not in error
    assert not (tmp_path / ".bolster/downloads").exists()


@pytest.mark.skipif(not JARS, reason="set BOLSTER_TEST_S3_JARS to a folder with hadoop-aws")
def test_spark_reads_stages_and_exports_there(tmp_path, s3):
    url, put, client = s3
    put("in/a b.parquet", parquet(id=[1, 2], note=["a", "b"]))
    put("in/c.csv", b"id,day\n1,31/01/2024\n")
    put("in/d.jsonl", b'{"id": 2, "price": 1.5, "other": NaN}\n')  # which only DuckDB takes
    options = {"spark.driver.extraClassPath": str(Path(JARS, "*")), **LOCAL}
    own = {"endpoint": url, "endpoint.region": "us-east-1", "path.style.access": "true"}
    own |= {"access.key": "${KEY}", "secret.key": "${SECRET}"}
    own["aws.credentials.provider"] = "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider"
    options |= {f"spark.hadoop.fs.s3a.{name}": value for name, value in own.items()}
    listed = ", ".join(f'"{name}" = "{value}"' for name, value in options.items())
    toml = '[spark]\nshared = ["s3://lake"]\nstaging = "s3://lake/staging"\nmax_transfer = "1KB"\n'
    files = {
        "notes.yaml": reading(url, "in/*.parquet", ["note"]),
        "days.yaml": reading(url, "in/*.csv", ["day"]),
        "prices.yaml": reading(url, "in/*.jsonl", ["price"]),
    }
    with opened(tmp_path, toml + f"options = {{{listed}}}\n", files) as project:
        found, _ = outcome(project, ["note", "day", "price"])
        assert found == [(1, "a", dt.date(2024, 1, 31), None), (2, "b", None, 1.5)]
        put("in/a b.parquet", parquet(id=[1, 2], note=["c", "d"]))
        assert outcome(project, ["note"])[0] == [(1, "c"), (2, "d")]
        assert project.check() == []
        names = project.export_to("s3://lake/out")
        bodies = (client.get_object(Bucket="lake", Key=f"out/{name}")["Body"] for name in names)
        assert sum(len(body.read().splitlines()) for body in bodies) == 8
    assert not (tmp_path / ".bolster/downloads").exists()


def test_a_refusal_names_the_variable_and_not_its_value(tmp_path, s3, monkeypatch):
    monkeypatch.setenv("BUCKET", "hidden-bucket-7")
    given = {"endpoint": s3[0], "endpoint.region": "us-east-1"}
    given |= {"access.key": "${KEY}", "secret.key": "${SECRET}"}
    options = {f"spark.hadoop.fs.s3a.{name}": value for name, value in given.items()}
    own = settings.Spark(staging="s3://${BUCKET}/staging", options=options)
    storage = spark.Engine(tmp_path, tmp_path, own, settings.Engine()).storage
    path = f"{storage.staging}/a.parquet"
    for use in (storage.footer, partial(storage.write, fill=lambda out: out.write(b"a"))):
        with pytest.raises(EngineError, match=r"\$\{BUCKET\}.*Check the bucket") as refusal:
            use(path)
        assert "hidden-bucket" not in "".join(traceback.format_exception(refusal.value))
    storage.remove(storage.staging)
