"""An answer is of the files as they are now, whatever was cached or proven before."""

import os
import shutil

import duckdb
import pytest

import bolster
from bolster.workspace.project import Project
from tests.sources.projects import ONTOLOGY, failure, parquet, project, texts, wrapper
from tests.support import make_project, rows, write

CONTENT = {"csv": lambda n: f"n\n{n}\n".encode(), "parquet": lambda n: parquet(n=[n])}


def numbers(root, suffix="csv"):
    files = {f"a.{suffix}": CONTENT[suffix](1), "w.yaml": wrapper(f"*.{suffix}", "?r :integer ?n")}
    opened = project(root, files)
    assert texts(opened, "integer") == ["1"]
    return opened


@pytest.mark.parametrize("suffix", CONTENT)
def test_rewritten_new_and_deleted_files(tmp_path, suffix):
    opened, path = numbers(tmp_path, suffix), tmp_path / f"wrappers/a.{suffix}"
    before = path.stat()
    path.write_bytes(CONTENT[suffix](2))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    assert texts(opened, "integer") == ["2"]
    path.with_stem("b").write_bytes(CONTENT[suffix](3))
    assert texts(opened, "integer") == ["2", "3"]
    path.unlink()
    assert texts(opened, "integer") == ["3"]
    assert len(list(tmp_path.glob(".bolster/staged/w/*.parquet"))) == (suffix == "csv")
    path.with_stem("b").unlink()
    assert "no file matches" in failure(opened, "integer")


def changing(root, values):
    """A project whose file takes the next of `values` each time that a query starts to run."""

    def progress(label, *_):
        if label == "Running the query" and values:
            write(root, {"wrappers/a.csv": f"n\n{values.pop(0)}\n"})

    make_project(root, ONTOLOGY, {"a.csv": "n\n1\n", "w.yaml": wrapper("a.csv", "?r :integer ?n")})
    return Project(root, progress)


def test_a_file_that_changes_under_a_query_makes_it_run_again(tmp_path):
    assert texts(changing(tmp_path, [22]), "integer") == ["22"]


def test_a_file_that_keeps_changing_answers_from_its_last_whole_copy(tmp_path):
    values = list(range(2, 99))
    assert texts(changing(tmp_path, values), "integer") == [str(values[0] - 2)]


@pytest.mark.parametrize(("name", "step"), [("a.csv", "Staging"), ("a.parquet", "Running")])
def test_a_file_that_changes_whenever_it_is_read_fails_the_query(tmp_path, name, step):
    numbers = iter(range(10**6))

    def progress(label=step, *_):
        if label.startswith(step):
            duckdb.sql(f"COPY (SELECT {next(numbers)} AS n) TO '{tmp_path}/wrappers/{name}'")

    make_project(tmp_path, ONTOLOGY, {"w.yaml": wrapper(name, "?r :integer ?n")})
    progress()
    assert "kept changing" in failure(Project(tmp_path, progress), "integer")


DAMAGE = {
    "emptied": ("*", lambda _: b""),
    "cut short": ("*.parquet", lambda content: content[:-20]),
    "other rows": ("*.parquet", lambda _: parquet(a0=[9])),
    "other facts": ("*.json", lambda content: content.replace(b"true", b"false")),
}


@pytest.mark.parametrize("reopened", [False, True])
@pytest.mark.parametrize("damage", [*DAMAGE, "deleted"])
def test_a_damaged_cache_is_made_again(tmp_path, damage, reopened):
    opened = numbers(tmp_path)
    if damage == "deleted":
        shutil.rmtree(tmp_path / ".bolster/staged")
    else:
        pattern, change = DAMAGE[damage]
        for path in tmp_path.glob(f".bolster/staged/w/{pattern}"):
            path.write_bytes(change(path.read_bytes()))
    assert texts(bolster.open(tmp_path) if reopened else opened, "integer") == ["1"]


@pytest.mark.parametrize("reopened", [False, True])
def test_a_proof_is_redone_when_a_key_starts_to_repeat(tmp_path, reopened):
    view = "?t :id ?id ; :string ?s ; :integer ?n"
    opened = project(tmp_path, {"a.csv": "id,s,n\nk,a,1\n", "w.yaml": wrapper("*.csv", view)})
    query = "SELECT ?s ?n { ?t :string ?s ; :integer ?n } ORDER BY ?s ?n"
    assert rows(opened.query(query)) == [("a", 1)] and opened.explain(query)["scans"] == 1
    write(tmp_path, {"wrappers/b.csv": "id,s,n\nk,b,2\nk,a,1\n"})
    found = (bolster.open(tmp_path) if reopened else opened).query(query)
    assert rows(found) == [("a", 1), ("a", 2), ("b", 1), ("b", 2)]


def test_keys_are_proven_on_parsed_values(tmp_path):
    text = wrapper("a.csv", "?t :id ?id ; :integer ?n", "columns: {id: {type: integer}}")
    opened = project(tmp_path, {"a.csv": "id,n\n7,1\n007,1\n", "w.yaml": text})
    assert texts(opened, "integer") == ["1"]
