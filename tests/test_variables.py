"""Whoever quotes a message from outside shows a variable by its name, in every form."""

import base64
import glob
import json
from pathlib import Path
from urllib.parse import quote, quote_plus

import pytest

import bolster
from bolster import settings
from bolster.engines import spark
from bolster.engines.spark.failures import explained
from bolster.errors import InvalidInput, SourceError
from bolster.sources.cluster.pinning import pin_shared
from bolster.sources.databases.location import conceal, place_of
from bolster.variables import concealed, expand, unexpand
from tests.spark.shared import ONTOLOGY, parquet, wrapper
from tests.support import make_project, write

SECRET = "hush/Hush+é 'now'[1]\"=="
FORMS = {
    "plain": SECRET,
    "percent": quote(SECRET, safe=""),
    "percent in a path": quote(SECRET),
    "percent in a form": quote_plus(SECRET),
    "percent in lower case": quote(SECRET, safe="").replace("%2F", "%2f"),
    "json": json.dumps(SECRET)[1:-1],
    "repr": repr(SECRET)[1:-1],
    "a glob in sql": glob.escape(SECRET).replace("'", "''"),
}


def on_spark(**keys):
    return spark.Engine(Path(), Path(), settings.Spark(**keys), settings.Engine())


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_is_concealed_by_every_user(monkeypatch, form):
    monkeypatch.setenv("KEY", SECRET)
    text = f"no Bearer%20{form} here"
    assert concealed(text, ["a ${KEY}"]) == "no Bearer%20${KEY} here"
    engine = on_spark(options={"spark.key": "${KEY}"})
    assert explained(Exception(text), engine.concealed).cause == "Spark: no Bearer%20${KEY} here"
    for url in ("postgresql://me:${KEY}@db/x", "postgresql://me@db/${KEY}"):
        assert conceal(text, url, place_of(url, Path())) == "no Bearer%20*** here"


@pytest.mark.parametrize(
    ("value", "text", "shown"),
    [
        (SECRET, "'hush/Hush+...' is bad", "'${A}...' is bad"),
        (SECRET, "hush%2FHush%2...", "${A}%2..."),
        (SECRET, "hush/Hush+ more...", "hush/Hush+ more..."),
        (" hunter2\n", "xhunter2x", "x${A}x"),
        ("Inner.Example", "inner.example:80", "${A}:80"),
        ("Bearer t0ken", "bad t0ken", "bad ${A}"),
        ("https://me:p%40ss@h/?key=12345678&n=10", "p@ss 12345678 10", "${A} ${A} 10"),
        ("~/hidden", f"{Path.home()}/hidden/a.csv", "${A}/a.csv"),
        ("data", "data/database.csv", "${A}/database.csv"),
        ("secret", "app_secret", "app_${A}"),
        ("v1", "/v1/v10", "/${A}/v10"),
        ("1", "row 1", "row 1"),
        ("A", "${A} and A", "${A} and ${A}"),
        ("/", "a / b", "a / b"),
        (" ", "a b", "a b"),
        ("", "a b", "a b"),
    ],
)
def test_what_is_concealed_and_what_stays_legible(monkeypatch, value, text, shown):
    monkeypatch.setenv("A", value)
    assert concealed(text, ["${A}"]) == shown


@pytest.mark.parametrize("user", ["a", "ab", "abc"])
def test_basic_authentication_does_not_show_the_password(monkeypatch, user):
    monkeypatch.setenv("A", "correct horse")
    header = base64.b64encode(f"{user}:correct horse".encode()).decode()
    before, after = concealed(header, ["${A}"]).split("${A}")
    assert len(before) <= 6 and len(after.rstrip("=")) <= 1


def test_a_value_that_holds_another_is_concealed_whole(monkeypatch):
    monkeypatch.setenv("ID", "key-1")
    monkeypatch.setenv("KEY", "key-1-hush")
    assert concealed("key-1, key-1-hush", ["${ID}:${KEY}"]) == "${ID}, ${KEY}"


def test_a_file_keeps_the_name_that_its_wrapper_gives_it(monkeypatch, tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "real")
    monkeypatch.setenv("A", f"{tmp_path}/link/")
    for folder in ("link", "real"):
        assert unexpand(f"{tmp_path}/{folder}/a.csv", "${A}/*.csv") == "${A}/a.csv"
    monkeypatch.setenv("A", "sales-24")
    assert unexpand("sales-24/Sales-24_b.csv", "${A}/*.csv") == "${A}/Sales-24_b.csv"


def test_explain_does_not_show_a_folder_that_sql_escapes(monkeypatch, tmp_path):
    monkeypatch.setenv("A", str(write(tmp_path / "hush's [1]", {"a.parquet": parquet(id=[1])})))
    files = {"w.yaml": wrapper("path: '${A}/a.parquet'", [])}
    project = bolster.open(make_project(tmp_path / "p", ONTOLOGY, files))
    plan = str(project.explain("SELECT ?n { ?s :id ?n }"))
    assert "${A}/a.parquet" in plan and "hush" not in plan


def test_spark_shows_no_token_or_key_even_in_part(monkeypatch):
    engine = on_spark(url="sc://h/;authorization=Bearer%20hush%2B1")
    engine.storage.pin("s3://b/k", spark.Bucket(None, {"secret.key": "a/b"}), 1, "s")
    assert engine.concealed("hush%2B1 hush+1 a%2Fb") == "*** *** ***"
    monkeypatch.setenv("URL", "sc://h/;token=hu$h")
    assert on_spark(url="${URL}").concealed("bad hu$h") == "bad ***"
    monkeypatch.setenv("KEY", "hush" * 200 + "\nhush")
    engine = on_spark(options={"spark.key": "${KEY}"})
    assert explained(Exception(expand("bad ${KEY}")), engine.concealed).cause == "Spark: bad ${KEY}"


def test_spark_does_not_show_the_folder_of_a_wrapper(monkeypatch, tmp_path):
    monkeypatch.setenv("A", str(write(tmp_path / "hush hush", {"a.csv": "id\n1\n"})))
    files = {"w.yaml": wrapper("path: '${A}/a.csv'", [])}
    root = make_project(tmp_path / "p", ONTOLOGY, files)
    engine = on_spark(shared=(str(tmp_path),), min_size="0KB")
    assert pin_shared([bolster.open(root)._workspace.wrapper("w")], (), root, engine, None)
    said = Exception(f"[PATH_NOT_FOUND] {(tmp_path / 'hush hush/a.csv').as_uri()}")
    assert explained(said, engine.concealed).cause == "No such file on Spark: file://${A}/a.csv"


def test_a_variable_that_is_not_set_is_named(monkeypatch):
    monkeypatch.setenv("A", "")
    with pytest.raises(SourceError, match="variable A is not set"):
        expand("x${A}")
    with pytest.raises(InvalidInput, match=r"bolster\.toml: in \[spark\], .* A is not set"):
        assert on_spark(url="${A}").cores
