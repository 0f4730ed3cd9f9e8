"""The history of releases, changes that would break saved queries, and writing under a kill."""

import signal
import subprocess
import sys

import pytest

import bolster
from bolster.errors import Conflict, NotFound
from bolster.workspace import journal
from tests.alerts.common import FRUITS, QUERIES, rename, table
from tests.interfaces.shop import wrapper
from tests.support import rows, write

NAMES = [(name,) for name in FRUITS]
ONLY_IDS = "read: {path: data/*.csv}\nview: '?i a :Item ; :id ?id'\n"


@pytest.fixture
def project(root):
    return bolster.open(root)


def register(project, name, text, **options):
    write(project.folder.root, {"wrappers/draft.txt": text})
    return project.register(project.folder.root / "wrappers/draft.txt", name, **options)


def broken(done):
    return [each["query"] for each in done["breaks"]]


def test_register_refuses_to_take_a_feature_away(project, root):
    optional = "SELECT * { ?i :id ?id OPTIONAL { ?i :name ?name } }"
    write(root, {"queries/optional.rq": optional, "queries/empty.rq": "SELECT * { ?i :stock ?s }"})
    tried = register(project, "items", ONLY_IDS, dry_run=True)
    assert broken(tried) == ["name-of", "names", "optional"]
    assert tried["breaks"][0]["reason"] == "No wrapper would give :name"
    with pytest.raises(Conflict, match=r"name-of.*--force"):
        register(project, "items", ONLY_IDS)
    with pytest.raises(Conflict, match="ids"):
        project.unregister("items")
    assert (rows(project.query("names")), project.status()["release"]) == (NAMES, 1)
    assert register(project, "items", ONLY_IDS, force=True)["release"] == 2
    assert rows(project.query("names")) == []


def test_a_new_wrapper_breaks_the_queries_that_need_its_bad_values(project, root):
    write(root, {"wrappers/s.csv": "id,stock\n1,lots\n", "wrappers/n.csv": "id,name\nx,kiwis\n"})
    with pytest.warns(match="xsd:integer"):
        assert broken(register(project, "n", wrapper("n.csv"), dry_run=True)) == sorted(QUERIES)
    assert not (root / "wrappers/n.yaml").exists()
    with pytest.warns(match="lots"):
        assert broken(register(project, "s", wrapper("s.csv", "stock"))) == []


def test_a_version_cannot_go_while_files_need_it(project, root):
    rename(root)
    second = wrapper("data/*.csv") + "source: items\nattributes: {name: item_name}\n"
    assert broken(register(project, "second", second)) == []
    assert {"names", "name-of"} <= set(broken(project.unregister("second", dry_run=True)))
    (root / "wrappers/data/2.csv").unlink()
    assert project.unregister("second")["release"] == 3


def test_listing_diffing_and_rolling_back(project, root):
    write(root, {"wrappers/more.csv": table(first=11)})
    first = (root / "wrappers/items.yaml").read_text()
    register(project, "more", wrapper("more.csv"))
    (root / "wrappers/items.yaml").write_text(first + "# no end of line")
    assert project.status()["release"] == 3
    assert project.rollback(1, dry_run=True)["release"] == 3
    assert project.rollback(1)["release"] == 4
    assert [path.read_text() for path in root.glob("wrappers/*.yaml")] == [first]
    assert rows(project.query("names")) == NAMES
    listed = project.releases()
    assert [[f"{c['change']} {c['path']}" for c in each["changes"]] for each in listed] == [
        ["edited wrappers/items.yaml", "removed wrappers/more.yaml"],
        ["edited wrappers/items.yaml"],
        ["added wrappers/more.yaml"],
        ["added ontology/main.ttl", "added wrappers/items.yaml"],
    ]
    assert (listed[0]["note"], listed[0]["current"]) == ("Rolled back to release 1", True)
    assert project.release(4, against=1)["diff"] == ""
    subprocess.run(["git", "apply"], input=project.release(3, 4)["diff"].encode(), cwd=root)
    assert project.release(project.status()["release"], against=3)["diff"] == ""
    with pytest.raises(NotFound, match="1 to 5"):
        project.rollback(6)


def test_rolling_back_loses_no_pending_edit_unless_forced(project, root):
    project.status()
    (root / "wrappers/items.yaml").write_bytes(b"\xff not finished")
    with pytest.raises(Conflict, match="not valid yet"):
        project.rollback(1)
    assert project.rollback(1, force=True)["files"] == ["wrappers/items.yaml"]
    assert project.status() == {"release": 1, "warning": None}


KILLED = """
import os, pathlib, signal, sys
from bolster.workspace import journal
renames, rename = [], pathlib.Path.replace
def dying(self, target):
    if len(renames) == int(sys.argv[2]):
        os.kill(os.getpid(), signal.SIGKILL)
    renames.append(rename(self, target))
pathlib.Path.replace = dying
journal.replace_files(pathlib.Path(sys.argv[1]), {
    "wrappers/items.yaml": None,
    "wrappers/labels.yaml": "read: {path: data/*.csv}\\nview: '?i :id ?id ; :label ?name'",
    "ontology/more.ttl": "<http://example.org/label> a "
        "<http://www.w3.org/2002/07/owl#DatatypeProperty> .",
})
"""


@pytest.mark.parametrize("renames", [0, 1, 2])
def test_a_kill_leaves_all_of_a_change_or_none(project, root, renames):
    project.status()
    killed = subprocess.run([sys.executable, "-c", KILLED, root, str(renames)])
    assert killed.returncode == -signal.SIGKILL
    feature, release = (":label", 2) if renames else (":name", 1)
    assert rows(project.query(f"SELECT ?n {{ ?i {feature} ?n }} ORDER BY ?n")) == NAMES
    assert project.status() == {"release": release, "warning": None}


def test_a_write_that_fails_is_undone(root):
    before = (root / "wrappers/items.yaml").read_text()
    with pytest.raises(OSError):
        journal.replace_files(root, {"wrappers/items.yaml": "new", "bolster.toml/x": "in a file"})
    journal.recover(root)
    assert (root / "wrappers/items.yaml").read_text() == before
