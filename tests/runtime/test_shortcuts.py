"""What is remembered between queries, and between processes, must never be stale."""

import json
import os
import pickle
import shutil
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bolster
from bolster.workspace.folder import Folder
from bolster.workspace.memo import Memo
from tests.support import make_project, rows

ONTOLOGY = ":n rdfs:range xsd:integer . :m rdfs:range xsd:integer ."
NUMBERS = "SELECT ?n { ?s :n ?n } ORDER BY ?n"


def wrapper(factor, feature=":n"):
    return f"read: {{path: ../one.csv}}\nattributes: {{v: x * {factor}}}\nview: '[] {feature} ?v'\n"


def numbers(project):
    return [n for (n,) in rows(project.query(NUMBERS))]


def made(root, others=0):
    files = {"w.yaml": wrapper(1), **{f"o{i}.yaml": wrapper(i, ":m") for i in range(others)}}
    (root / "one.csv").write_text("x\n1\n")
    return make_project(root, ONTOLOGY, files)


def test_every_kind_of_edit_shows_in_the_next_query_among_many_wrappers(tmp_path):
    project, own = bolster.open(made(tmp_path, 13)), tmp_path / "wrappers/w.yaml"

    def settled():
        first = numbers(project)
        assert numbers(project) == numbers(project) == first
        return first

    assert settled() == [1]
    times = os.stat(own)
    own.write_text(wrapper(2))
    os.utime(own, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert settled() == [2]
    os.link(own, tmp_path / "other-name")
    assert settled() == [2]
    (tmp_path / "other-name").write_text(wrapper(3))
    assert settled() == [3]
    for name, factor in (("a", 4), ("b", 5)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "w.yaml").write_text(wrapper(factor))
    (tmp_path / "current").symlink_to("a")
    (tmp_path / "wrappers/linked.yaml").symlink_to("../current/w.yaml")
    assert settled() == [3, 4]
    (tmp_path / "current").unlink()
    (tmp_path / "current").symlink_to("b")
    assert settled() == [3, 5]
    shutil.copytree(tmp_path / "wrappers", tmp_path / "copy", symlinks=True)
    (tmp_path / "copy/w.yaml").unlink()
    (tmp_path / "wrappers").rename(tmp_path / "old")
    (tmp_path / "copy").rename(tmp_path / "wrappers")
    assert settled() == [5]
    (tmp_path / "wrappers/o7.yaml").write_text(wrapper(7))
    assert settled() == [5, 7]


@pytest.mark.skipif(sys.platform != "linux", reason="it takes inotify")
def test_a_query_does_not_look_at_unrelated_wrappers(tmp_path, monkeypatch):
    project, stat, looked = bolster.open(made(tmp_path, 13)), os.stat, []
    numbers(project)
    monkeypatch.setattr(os, "stat", lambda path, **more: looked.append(path) or stat(path, **more))
    assert numbers(project) == [1]
    assert looked
    assert not [path for path in looked if str(path).endswith(".yaml")]


def test_parquet_rewritten_with_its_size_and_time_is_read_anew(tmp_path):
    files = {"w.yaml": "read: {path: w.parquet}\nview: '[] :n ?n'"}
    project, path = None, make_project(tmp_path, ONTOLOGY, files) / "wrappers/w.parquet"
    sizes = set()
    for value in (1, 2, 3):
        pq.write_table(pa.table({"n": [value]}), path, compression="none")
        os.utime(path, (10**9, 10**9))
        sizes.add(path.stat().st_size)
        project = project or bolster.open(tmp_path)
        assert rows(project.query(f"SELECT ?n {{ ?s :n ?n FILTER(?n = {value}) }}")) == [(value,)]
    assert len(sizes) == 1


def test_a_link_to_data_that_is_led_elsewhere_is_followed(tmp_path):
    for name, value in (("a", 1), ("b", 2)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "w.csv").write_text(f"n\n{value}\n")
    (link := tmp_path / "current").symlink_to("a")
    files = {"w.yaml": "read: {path: ../current/w.csv}\nview: '[] :n ?n'"}
    project = bolster.open(make_project(tmp_path, ONTOLOGY, files))
    assert numbers(project) == [1]
    (tmp_path / "a").rename(tmp_path / "moved")
    for target, expected in (("moved", [1]), ("b", [2])):
        link.unlink()
        link.symlink_to(target)
        assert numbers(project) == expected


def test_a_new_process_sees_edits_to_wrappers_and_a_lost_catalogue(tmp_path):
    made(tmp_path)
    for factor in (1, 2):
        (tmp_path / "wrappers/w.yaml").write_text(wrapper(factor))
        for _ in range(2):
            project = bolster.open(tmp_path)
            assert (numbers(project), project.status()["release"]) == ([factor], factor)
    shutil.rmtree(tmp_path / ".bolster/catalog")
    assert bolster.open(tmp_path).status()["release"] == 1
    for path in (tmp_path / ".bolster/memo").iterdir():
        path.write_bytes(path.read_bytes()[:-9])
    assert numbers(bolster.open(tmp_path)) == [2]


def test_no_settings_file_means_what_an_empty_one_does(tmp_path):
    folder = Folder(made(tmp_path))
    defaults = folder.settings().model_dump()
    (tmp_path / "bolster.toml").touch()
    assert folder.settings().model_dump() == defaults


def test_a_memo_counts_only_where_it_was_made_and_holds_only_plain_values(tmp_path):
    state = tmp_path / "state"
    state.mkdir()
    (state / "format").touch()
    Memo(state).keep("entry", "key", [1])
    assert (Memo(state).recall("entry", "key"), Memo(state).recall("entry", "other")) == ([1], None)
    state.rename(tmp_path / "original")
    shutil.copytree(tmp_path / "original", state)
    assert Memo(state).recall("entry", "key") is None

    class Call:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    for value in (Call(), bolster.open, pickle.loads, Memo):
        Memo(state).keep("entry", "key", value)
        assert Memo(state).recall("entry", "key") is None
    assert not (tmp_path / "made").exists()


def test_a_repeated_command_imports_only_what_it_needs(tmp_path):
    script = """if True:
        import json, sys
        from bolster.cli import main
        try:
            main()
        finally:
            print(json.dumps(list(sys.modules)), file=sys.stderr)"""
    made(tmp_path)
    never = "flask httpx numpy owlready2 pandas prometheus_client rdflib rich sqlglot yaml".split()
    never += [f"bolster.{name}" for name in "evolution interchange server tuning".split()]
    never += ["bolster.sources.databases", "bolster.catalog.store", "bolster.cli.verbs"]
    for format, unwanted in (("csv", []), ("table", never), ("json", [*never, "pyarrow"])):
        arguments = ["query", NUMBERS, "--project", tmp_path, "--format", format]
        done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True)
        assert done.returncode == 0, done.stderr
        assert not set(json.loads(done.stderr.splitlines()[-1])).intersection(unwanted)
