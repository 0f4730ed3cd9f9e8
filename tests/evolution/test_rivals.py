"""One key with two values of a feature, each from another wrapper."""

import sqlite3
from contextlib import closing

from tests.evolution.scenes import Scene
from tests.sources.projects import wrapper

VIEW = "?t :id ?id ; :decimal ?price ; :string ?name"
REPEATED = {("key-repeated", "id", None, False)}


def test_both_values_are_kept_with_one_alert_that_outlasts_an_outage(tmp_path):
    files = {
        "a.csv": "id,price,name\n1,1.50,tea\n2,3,\n",
        "b.jsonl": '{"id": "1", "price": 1.5, "name": "tea"}\n{"id": "2", "name": "jam"}\n',
        "x.yaml": wrapper("b.jsonl", VIEW),
    }
    scene = Scene(tmp_path, wrapper("a.csv", VIEW), files)
    assert scene.check() == set()
    scene.put("b.jsonl", other := files["b.jsonl"].replace("1.5", "1.75"))
    assert scene.check() == REPEATED
    (alert,) = scene.alerts
    assert "id = '1', which w and x both have" in alert["message"]
    assert alert["features"] == ["http://example.org/decimal"]
    assert scene.texts("decimal") == ["1.5", "1.75", "3"]
    (tmp_path / "wrappers/b.jsonl").unlink()
    assert scene.check() == REPEATED | {("source-unreachable", None, None, True)}
    scene.put("b.jsonl", other)
    scene.check()
    assert [each["id"] for each in scene.alerts] == [alert["id"]]
    scene.put("b.jsonl", files["b.jsonl"])
    assert scene.check() == set()


def test_versions_of_one_source_make_one_alert(tmp_path):
    files = {
        "d1.csv": "id,name\n1,tea\n",
        "d2.csv": "id,label\n1,jam\n",
        "v.yaml": wrapper("d*.csv", "?t :id ?id ; :string ?label", "source: w"),
    }
    scene = Scene(tmp_path, wrapper("d*.csv", "?t :id ?id ; :string ?name"), files)
    assert scene.check() == REPEATED
    scene.put("d3.csv", "id,name\n1,egg\n")
    assert (scene.check(), len(scene.alerts)) == (REPEATED, 1)


def test_a_table_against_a_file_but_no_translation(tmp_path):
    with closing(sqlite3.connect(tmp_path / "d.db")) as database:
        database.executescript("CREATE TABLE t (id TEXT, name TEXT); INSERT INTO t VALUES (1, 'x')")
    view = "?t :id ?id ; :string ?name"
    table = f"read: {{database: ../d.db, table: t}}\nview: '{view}'\n"
    files = {"d.csv": "id,name\n1,tea\n", "x.yaml": table}
    scene = Scene(tmp_path, wrapper("d.csv", view), files)
    assert scene.check() == REPEATED
    scene.put("x.yaml", table + "literals: {name: {language: nl}}")
    assert scene.check() == set()
