"""Which files a wrapper reads, and that unlike files make one table."""

from decimal import Decimal

import pyarrow as pa
import pytest

import bolster
from tests.sources.projects import failure, pairs, parquet, project, texts, wrapper
from tests.support import rows, write

pytestmark = pytest.mark.filterwarnings("ignore:Left out")

VIEW = "?r :string ?_file ; :integer ?n"


def one_row(suffix, n):
    return {"csv": f"n\n{n}\n", "jsonl": f'{{"n": {n}}}\n', "parquet": parquet(n=[n])}[suffix]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_odd_names(tmp_path, suffix):
    names = ["a[1]", "a1", "it's", 'say "x"', "a b", "é?", "a*", "${x}", "{a,b}", "%s"]
    files = {f"d/n=99/{name}.{suffix}": one_row(suffix, n) for n, name in enumerate(names)}
    files["w.yaml"] = wrapper(f"d/**/*.{suffix}", VIEW)
    opened = project(tmp_path / "it's [a] b=c", files)
    expected = sorted((f"{name}.{suffix}", n) for n, name in enumerate(names))
    assert pairs(opened) == pairs(bolster.open(tmp_path / "it's [a] b=c")) == expected


def test_a_folder_with_brackets_is_not_taken_for_a_pattern(tmp_path):
    files = {"d[1]/a.csv": "n\n1\n", "d1/b.csv": "n\n2\n", "w.yaml": wrapper("d[1]/*.csv", VIEW)}
    assert pairs(project(tmp_path, files)) == [("a.csv", 1)]


def test_exclude(tmp_path):
    files = {f"d/{name}.csv": "n\n1\n" for name in ("a", "a.bak", "old/b", "c[1]")}
    text = wrapper("d/**/*.csv", VIEW, read="exclude: ['*.bak.csv', 'd/old/*', 'c[1].csv']")
    assert pairs(project(tmp_path, {**files, "w.yaml": text})) == [("a.csv", 1)]


def test_a_variable_is_expanded_but_never_shown(tmp_path, monkeypatch):
    monkeypatch.delenv("DATA", raising=False)
    opened = project(tmp_path / "project", {"w.yaml": wrapper("${DATA}/*.csv", VIEW)})
    assert "DATA is not set" in failure(opened, "integer")
    monkeypatch.setenv("DATA", str(write(tmp_path / "secret", {"a.csv": "n\n1\n"})))
    assert pairs(opened) == [("a.csv", 1)]
    write(tmp_path / "secret", {"b.csv": "n\nx\n"})
    message = failure(opened, "integer")
    assert "${DATA}/b.csv" in message and "secret" not in message


def test_a_missing_source_fails_only_the_queries_that_need_it(tmp_path):
    files = {
        "gone.yaml": wrapper("gone/*.csv", "?r :integer ?n"),
        "here.yaml": wrapper("d.csv", "?r :string ?n ; :integer ?n"),
        "d.csv": "n\n1\n",
    }
    opened = project(tmp_path, files)
    assert texts(opened, "string") == ["1"]
    assert "Wrapper gone: no file matches gone/*.csv" in failure(opened, "integer")
    result = opened.query("SELECT ?n { ?r :integer ?n }", partial=True)
    assert rows(result) == [(1,)] and "gone" in result.left_out[0]


def test_files_with_different_decimal_scales(tmp_path):
    values = ["1", "0.001", "123456789012345678901.5"]
    files = {f"{i}.csv": f"n\n{value}\n" + "\n" * 600_000 for i, value in enumerate(values)}
    opened = project(tmp_path, {**files, "w.yaml": wrapper("*.csv", "?r :decimal ?n")})
    assert texts(opened, "decimal") == sorted(values)


def test_parquet_files_of_different_types_and_columns(tmp_path):
    files = {
        "1.parquet": parquet(n=pa.array([1], pa.int32()), other=["x"]),
        "2.parquet": parquet(n=pa.array([2], pa.int32())),
        "3.parquet": parquet(n=pa.array([3], pa.int32()), other=[[1]]),
        "4.parquet": parquet(other=[1], n=[1.7]),
        "5.parquet": parquet(n=[Decimal("0.001")]),
        "6.parquet": parquet(N=["2.5"]),
        "7.parquet": parquet(n=[2**40]),
        "8.parquet": parquet(n=pa.array([], pa.bool_())),
    }
    opened = project(tmp_path, {**files, "w.yaml": wrapper("*.parquet", "?r :decimal ?n")})
    assert texts(opened, "decimal") == sorted(["1", "2", "3", "1.7", "0.001", "2.5", str(2**40)])
    assert rows(opened.query("SELECT (COUNT(DISTINCT ?r) AS ?n) { ?r :decimal ?v }")) == [(7,)]
    assert not list(tmp_path.glob(".bolster/staged/w/*.parquet"))


def test_parquet_with_the_engines_own_column_names_is_staged(tmp_path):
    content = parquet(filename=["x", "y"], file_row_number=[5, 5])
    view = "?r :string ?filename ; :integer ?file_row_number"
    opened = project(tmp_path, {"d.parquet": content, "w.yaml": wrapper("d.parquet", view)})
    assert pairs(opened) == [("x", 5), ("y", 5)]


def test_a_link_has_its_own_name(tmp_path):
    opened = project(tmp_path, {"d.parquet": parquet(n=[1]), "w.yaml": wrapper("l*.parquet", VIEW)})
    (tmp_path / "wrappers/latest.parquet").symlink_to("d.parquet")
    assert pairs(opened) == [("latest.parquet", 1)]


def test_a_damaged_parquet_file_is_named(tmp_path):
    files = {"d.parquet": parquet(n=[1])[:-9], "w.yaml": wrapper("*.parquet", VIEW)}
    assert "d.parquet cannot be read" in failure(project(tmp_path, files), "integer")


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_many_small_files_keep_their_own_names_and_problems(tmp_path, suffix):
    files = {f"{n}.{suffix}": one_row(suffix, n) for n in range(40)}
    opened = project(tmp_path, {**files, "w.yaml": wrapper(f"*.{suffix}", VIEW)})
    expected = sorted((f"{n}.{suffix}", n) for n in range(40))
    assert pairs(opened) == expected
    write(tmp_path, {f"wrappers/17a.{suffix}": one_row(suffix, 1.5)})
    assert f"17a.{suffix}, row 1: column 'n' has '1.5'" in failure(opened, "integer")
    assert texts(opened, "integer", partial=True) == sorted(map(str, range(40)))


def test_an_optional_column_and_a_header_only_file(tmp_path):
    files = {"a.csv": "n\n1\n", "b.csv": "s,n\nx,2\n", "c.csv": "n\n"}
    text = wrapper("*.csv", "?r :string ?s ; :integer ?n", "columns: {s: {optional: true}}")
    opened = project(tmp_path, {**files, "w.yaml": text})
    assert (texts(opened, "integer"), pairs(opened)) == (["1", "2"], [("x", 2)])


def test_a_vanished_column_fails_only_the_queries_that_need_it(tmp_path):
    files = {"a.csv": "s,n\nx,1\n", "b.csv": "n\n2\n"}
    opened = project(tmp_path, {**files, "w.yaml": wrapper("*.csv", "?r :string ?s ; :integer ?n")})
    assert texts(opened, "integer") == ["1", "2"]
    assert "b.csv has no column 's'" in failure(opened, "string")


@pytest.mark.parametrize("odd", ["", "\n,\n", "x,1,extra\n", "x\n", "a,b\n", '"x,1\n'])
def test_like_files_that_are_read_together_keep_their_names_and_their_faults(tmp_path, odd):
    files = {f"d{i}.csv": f"a,b\nx,{i}\n" for i in range(6)} | {"d3.csv": "b;a\n3;x\n"}
    files["d4.csv"] += odd
    declared = wrapper("d*.csv", "?r :string ?f ; :integer ?b", "attributes: {f: _file || a}")
    opened = project(tmp_path, {"w.yaml": declared, **files})
    if odd.strip(",\n"):
        assert "d4.csv" in failure(opened, "integer")
    else:
        assert pairs(opened) == [(f"d{i}.csvx", i) for i in range(6)]
