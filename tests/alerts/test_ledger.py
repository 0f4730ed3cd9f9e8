"""The life of an alert, and accepting its fix, with no server."""

import json
import shutil
import subprocess

import pytest

import bolster
from bolster.errors import Conflict, InvalidInput, NotFound, SourceError
from tests.alerts.common import FRUITS, QUERIES, arrive, make_store, rename, spoil, table
from tests.support import rows, run, write


def test_one_change_is_one_alert_that_names_what_needs_it(project, root):
    project.query(asked := "SELECT (COUNT(?n) AS ?c) { [] :name ?n }")
    project.query("ids")
    rename(root)
    (alert,) = project.check()
    expected = {
        "id": "1",
        "kind": "column-renamed",
        "breaking": True,
        "source": "items",
        "column": "name",
        "renamed_to": "item_name",
        "state": "open",
        "features": ["http://example.org/name"],
        "queries": ["name-of", "names"],
        "recent_queries": [asked],
        "columns_before": ["id", "name"],
        "columns_after": ["id", "item_name"],
    }
    assert {key: alert[key] for key in expected} == expected
    arrive(root, "3.csv", table("id,item_name", 21))
    write(root, {"queries/more.rq": QUERIES["names"], "queries/invalid.rq": "SELECT {"})
    (again,) = bolster.open(root).check()
    assert (again["id"], again["queries"]) == ("1", ["more", "name-of", "names"])
    events = "SELECT (COUNT(*) AS ?n) { GRAPH bol:events { ?e bol:record ?r } }"
    assert rows(project.query(events, catalog=True)) == [(1,)]


def test_it_resolves_itself_and_history_is_bounded(tmp_path):
    project = bolster.open(root := make_store(tmp_path, "[alerts]\nhistory = 2"))
    for number in "123":
        spoil(root)
        assert [(each["id"], each["kind"]) for each in project.check()] == [(number, "bad-values")]
        (root / "wrappers/data/bad.csv").unlink()
        assert project.check() == []
    past = [(each["id"], each["state"]) for each in project.alerts("all")]
    assert past == [("3", "resolved"), ("2", "resolved")]
    with pytest.raises(Conflict, match="closed"):
        project.acknowledge(3)
    for unknown in ("1", "x", "1 }", "٣"):
        with pytest.raises(NotFound):
            project.alert(unknown)
    with pytest.raises(InvalidInput, match="'resolved'"):
        project.alerts("resolve")


def test_acknowledging_dismissing_and_removing_the_source(project, root):
    spoil(root)
    project.check()
    project.acknowledge(1)
    assert [each["state"] for each in project.check()] == ["acknowledged"]
    project.dismiss(1)
    assert project.check() == []
    assert [each["id"] for each in project.alerts("dismissed")] == ["1"]
    assert project.reopen(1)["state"] == "open"
    (root / "wrappers/items.yaml").unlink()
    assert project.check() == []
    assert project.alert(1)["state"] == "resolved"


def test_accepting_writes_the_diff_as_one_release(project, root, tmp_path):
    arrive(root, "2.csv", table("id,item_name,colour", 11))
    found = project.check()
    assert {each["kind"] for each in found} == {"column-renamed", "column-added"}
    with pytest.raises(SourceError):
        project.query("names")
    alert = next(each for each in found if each["breaking"])
    copy = shutil.copytree(root, tmp_path / "copy", ignore=shutil.ignore_patterns(".bolster"))
    subprocess.run(["git", "apply"], input=alert["fix"]["diff"].encode(), cwd=copy, check=True)

    done = project.accept(alert["id"])
    assert (done["release"], done["alert"]["state"]) == (2, "accepted")
    assert all((root / path).read_text() == (copy / path).read_text() for path in done["files"])
    assert rows(project.query("names")) == [(name,) for name in sorted(FRUITS * 2)]
    assert project.accept(alert["id"]) == done
    assert project.releases()[0]["note"].startswith(f"Accepted alert {alert['id']}")
    for each in found:
        project.accept(each["id"])
    assert project.check() == []


def test_a_fix_that_is_out_of_date_is_made_again_and_not_applied(project, root):
    rename(root)
    (alert,) = project.check()
    path = root / "wrappers/items.yaml"
    path.write_text(edited := path.read_text() + "on_bad_row: skip\n")
    with pytest.raises(Conflict, match="out of date"):
        project.accept(1)
    with pytest.raises(Conflict, match="out of date"):
        project.accept(1, fix=alert["fix"]["id"])
    assert [p.read_text() for p in root.glob("wrappers/*.yaml")] == [edited]
    project.accept(1)
    assert all("on_bad_row: skip" in p.read_text() for p in root.glob("wrappers/*.yaml"))


def test_a_fix_overwrites_no_edit_that_is_not_valid_yet(project, root):
    rename(root)
    project.check()
    (root / "wrappers/items.yaml").write_text("read: [ # not finished")
    with pytest.raises(InvalidInput, match=r"items\.yaml"):
        project.accept(1)
    assert [p.read_text() for p in root.glob("wrappers/*.yaml")] == ["read: [ # not finished"]


def test_sure_fixes_apply_by_themselves_only_once_and_under_the_setting(project, root):
    arrive(root, "2.csv", table("id,_name", 11))
    (alert,) = project.check()
    assert alert["fix"]["sure"] and project.status()["release"] == 1
    write(root, {"bolster.toml": "[alerts]\napply_sure_fixes = true"})
    project = bolster.open(root)
    assert project.check() == []
    assert project.alert(1)["release"] == 2
    project.rollback(1, force=True)
    assert [each["id"] for each in project.check()] == ["2"]


def test_the_shipped_catalogue_queries(project, root):
    def asked(name, *columns):
        return [tuple(row[c] for c in columns) for row in project.query(name, catalog=True)]

    arrive(root, "2.csv", table("id,item_name", 11) + "19,\n20,\n")
    project.check()
    assert asked("alerts", "id", "kind", "column") == [(1, "column-renamed", "name")]
    project.accept(1)
    name = "http://example.org/name"
    assert asked("sources", "source", "format", "location") == [("items", "csv", "data/*.csv")] * 2
    assert {("name", name), ("item_name", name)} < set(asked("schemas", "from", "feature"))
    assert asked("arrivals", "source", "files") == [("items", 2)]
    assert (name, "item_name", 0.8) in asked("completeness", "feature", "column", "completeness")
    assert (name, "item_name", 2) in asked("provenance", "feature", "from", "release")
    assert ("column-renamed", 2) in asked("changes", "change", "fixedIn")
    assert {("id, name",), ("id, item_name",)} < set(asked("changes", "detail"))


@pytest.mark.slow
def test_the_command(project, root):
    def bolster(*arguments):
        return run(*arguments, "--project", root)

    rename(root)
    checked = bolster("check", "--format", "json")
    assert (checked.returncode, json.loads(checked.stdout)) == (3, project.alerts())
    assert "Saved queries: name-of, names" in bolster("alerts").stdout
    assert project.alert(1)["fix"]["diff"] in bolster("alerts", "show", 1).stdout
    assert bolster("alerts", "accept").returncode == 2
    assert "Release 2" in bolster("alerts", "accept", 1).stderr
    assert bolster("check").returncode == 0
    assert bolster("releases", "diff").stdout == project.alert(1)["fix"]["diff"]
    assert bolster("releases", "rollback", 1).returncode == 2
    assert "names: " in bolster("releases", "rollback", 1, "--dry-run").stdout
    assert "Accepted alert 1" in bolster("releases").stdout.splitlines()[0]


def test_any_text_comes_back_as_it_was(project, root):
    column = 'é😀 "} \\u0022 ; DROP ALL'
    arrive(root, "2.csv", table('id,name,"{}"'.format(column.replace('"', '""')), 11))
    assert [each["column"] for each in project.check()] == [column]
    assert [row["column"] for row in project.query("alerts", catalog=True)] == [column]
