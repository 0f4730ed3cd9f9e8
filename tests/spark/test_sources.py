"""Spark reads large shared files itself, with DuckDB's values and DuckDB's errors."""

import datetime as dt
import gzip
import shutil
from decimal import Decimal
from itertools import product

import pytest

from bolster.sources.cluster.staging import Stager
from tests.spark.shared import opened, outcome, parquet, wrapper
from tests.support import rows, write

pytestmark = pytest.mark.spark
SKIP = "on_bad_row: skip\non_bad_value: skip"


def same(tmp_path, spark_toml, pattern, files, features, more=""):
    files = {"w.yaml": wrapper(f"path: {pattern}", features, more), **files}
    with opened(tmp_path / "duck", "", files) as project:
        expected = outcome(project, features)
    with opened(tmp_path / "spark", spark_toml, files) as project:
        assert outcome(project, features, engine="duckdb") == expected
    assert not list(tmp_path.glob("spark/.bolster/staged/w/*.parquet"))
    return expected


def test_csv_as_people_save_it(tmp_path, spark_toml):
    text = "\ufeffSales\r\n\r\nID;Price;Day;note\r\n"
    text += '1;1.234,50;31/01/2024;"a;""b""\r\nc"\r\n\r\n2;0,1;01/02/2024;007;\r\n'
    found, _ = same(
        tmp_path, spark_toml, "a.csv", {"a.csv": text.encode()}, ["price", "day", "note"]
    )
    assert found == [
        (1, Decimal("1234.5"), dt.date(2024, 1, 31), 'a;"b"\r\nc'),
        (2, Decimal("0.1"), dt.date(2024, 2, 1), "007"),
    ]


def test_bad_rows_and_values_are_told_by_file_and_row(tmp_path, spark_toml):
    files = {
        "a.csv.gz": gzip.compress(b"id,price\n1,1\n"),
        "b.csv": "id,price\n2,2\n\n3\nid,price\n4,x\n5,5,5\n6,3\nTotal,5\n",
    }
    more = f"{SKIP}\nattributes: {{extra: _file}}"
    found, notes = same(
        tmp_path, spark_toml, "'*.csv*', format: csv", files, ["price", "extra"], more
    )
    assert found == [(1, 1, "a.csv.gz"), (2, 2, "b.csv"), (4, None, "b.csv"), (6, 3, "b.csv")]
    for words in ("line 4: '3' has fewer", "row 2: the header is", "row 3: column 'price' has 'x'"):
        assert f"b.csv, {words}" in " ".join(notes)


def test_rows_are_counted_across_the_splits_of_a_file(tmp_path, spark_toml):
    rows = (
        f'{i},"{"x" if i in (700, 900) else i}"\n{"" if i % 50 else chr(10)}' for i in range(1, 999)
    )
    files = {"a.csv": "id,price\n" + "".join(rows)}
    toml = spark_toml + 'options = {"spark.sql.files.maxPartitionBytes" = 3000}\n'
    error, _ = same(tmp_path, toml, "a.csv", files, ["price"])
    assert "a.csv, row 700: column 'price' has 'x'" in error and "1 more row" in error


def test_nan_in_parquet_is_in_no_range_on_either_engine(tmp_path, spark_toml):
    data = parquet(id=[1, 2, 3], extra=[1.5, float("nan"), 7.5])
    files = {"a.parquet": data, "w.yaml": wrapper("path: a.parquet", ["extra"])}
    query = "SELECT ?id {{ ?s :id ?id ; :extra ?x FILTER({}) }} ORDER BY ?id"
    expected = {"?x < 1e2": [1, 3], "?x >= 0e0": [1, 3], "!(?x < 1e2)": [2], "?x != ?x": [2]}
    with opened(tmp_path, spark_toml, files) as project:
        for engine, test in product(("duckdb", "spark"), expected):
            found = rows(project.query(query.format(test), engine=engine))
            assert [n for (n,) in found] == expected[test], (engine, test)


def test_json_lines_keep_every_digit(tmp_path, spark_toml):
    lines = """\
        {"id": 1, "p": {"x": 12345678901234567890.10}, "note": 1.50, "extra": true}
        {"id": 2}{"id": 3}

        {"ID": 4, "p": null, "note": "a \\"1\\" \\u00e9", "extra": false}
        {"id": 5, "note": [1.0]}
        {"id": 6, "note": -0}
    """
    more = SKIP + "\nattributes: {price: p.x}"
    features = ["price", "note", "extra"]
    found, notes = same(tmp_path, spark_toml, "a.jsonl", {"a.jsonl": lines}, features, more)
    assert found == [
        (1, Decimal("12345678901234567890.1"), "1.50", True),
        (4, None, 'a "1" é', False),
        (5, None, None, None),
        (6, None, "-0", None),
    ]
    assert "record 2 is not a valid JSON object" in " ".join(notes)


def test_a_json_array_that_lacks_a_column_is_named(tmp_path, spark_toml):
    files = {"a.json": '[{"id": 1, "note": "a"}]', "b.json": '[\n{"id": 2, "notes": "b"}\n]'}
    error, _ = same(tmp_path, spark_toml, "'*.json'", files, ["note"])
    assert "b.json has no column 'note'. Did you mean 'notes'?" in error


def test_times_keep_their_offsets(tmp_path, spark_toml):
    files = {
        "a.parquet": parquet(id=[1, 2], at=["2020-01-01T02:00:00+02:00", "2020-01-01T00:00:00Z"])
    }
    found, _ = same(tmp_path, spark_toml, "a.parquet", files, ["at"])
    assert found == [(i, dt.datetime(2020, 1, 1, tzinfo=dt.UTC)) for i in (1, 2)]


def test_parquet_is_typed_file_by_file(tmp_path, spark_toml):
    files = {
        "a.parquet": parquet(id=[1], note=["a"]),
        "b.parquet": parquet(note=[" ", "c", "d"], id=[2.0, 3.5, None]),
    }
    error, _ = same(tmp_path, spark_toml, "'*.parquet'", files, ["note"])
    assert "b.parquet, row 2: column 'id' has '3.5', which is not a valid xsd:integer" in error


def test_what_spark_cannot_read_is_handed_over_or_refused(tmp_path, spark_toml):
    files = {
        "w.yaml": wrapper("path: a.csv, encoding: latin-1", ["note"]),
        "a.csv": b"id,note\n1,\xe9",
    }
    with opened(tmp_path / "refused", spark_toml, files) as project:
        error, _ = outcome(project, ["note"])
        assert "because of its encoding, latin-1" in error and "spark.max_transfer" in error
    files |= {
        "w.yaml": wrapper("path: '*.csv'", ["note"]),
        "a.csv": "id,note\n1,a",
        "_b.csv": "id,note\n2,b",
    }
    with opened(tmp_path / "handed", spark_toml + 'max_transfer = "1MB"\n', files) as project:
        assert outcome(project, ["note"], engine="spark")[0] == [(1, "a"), (2, "b")]
    files |= {"_c.csv": "id,note\n" + "3,c\n" * 200, "_d.csv": "id,note\n" + "4,d\n" * 200}
    with opened(tmp_path / "together", spark_toml + 'max_transfer = "1KB"\n', files) as project:
        assert "_d.csv: Spark cannot read it as DuckDB does" in outcome(project, ["note"])[0]


def test_changes_show_at_once_and_old_copies_go(tmp_path, spark_url):
    toml = f'[spark]\nurl = "{spark_url}"\nshared = ["wrappers"]\nstaging = "staging"\n'
    files = {"w.yaml": wrapper("path: a.csv", ["note"]), "a.csv": "id,note\n1,a\n"}
    with opened(tmp_path, toml, files) as project:
        assert outcome(project, ["note"], engine="spark")[0] == [(1, "a")]
        write(tmp_path, {"wrappers/a.csv": "id,note\n1,b\n1,c\n1,c\n"})  # the key is none now
        assert outcome(project, ["note"], engine="spark")[0] == [(1, "b"), (1, "c")]
        assert [each["kind"] for each in project.check()] == ["key-repeated"]
        (folder,) = tmp_path.glob("staging/*/staged/*/*")
        shutil.rmtree(folder)
        assert outcome(project, ["note"], engine="spark")[0] == [(1, "b"), (1, "c")]


@pytest.fixture
def typed(monkeypatch):
    """The number of files in each part that Spark is asked to type."""
    sizes, real = [], Stager.piece
    monkeypatch.setattr(Stager, "piece", lambda s, *x: sizes.append(len(s._batch)) or real(s, *x))
    return sizes


@pytest.mark.parametrize(
    "rule",
    [
        "attributes: {day: \"CAST(strptime(seen, 'on %Y %j') AS DATE)\"}",
        "attributes: {day: seen}\ncolumns: {seen: {formats: ['on %Y %j']}}",
    ],
)
def test_a_refusal_of_the_wrapper_is_found_once(tmp_path, spark_toml, typed, rule):
    files = {f"{i}.csv": f"id,seen\n{i},on 2024 {i:03}\n" for i in range(1, 5)}
    files |= {
        "5.csv": "seen,id\non 2024 005,5\n",
        "w.yaml": wrapper("path: '*.csv'", ["day"], rule),
    }
    expected = [(i, dt.date(2024, 1, i)) for i in range(1, 6)]
    for _ in range(2):  # the second time, the refusal comes from the cache
        with opened(tmp_path, spark_toml + 'max_transfer = "1MB"\n', files) as project:
            assert outcome(project, ["day"], engine="duckdb")[0] == expected
        assert typed == [4]
        files = {}


def test_parquet_with_other_types_is_tried_again(tmp_path, spark_toml, typed):
    rule = "attributes: {day: seen}\ncolumns: {seen: {formats: ['on %Y %j']}}"
    files = {f"{i}.parquet": parquet(id=[i], seen=[f"on 2024 {i:03}"]) for i in (1, 2, 3)}
    files["4.parquet"] = parquet(id=[4], seen=[dt.date(2024, 1, 4)])
    files["w.yaml"] = wrapper("path: '*.parquet'", ["day"], rule)
    with opened(tmp_path, spark_toml + 'max_transfer = "1MB"\n', files) as project:
        found, _ = outcome(project, ["day"], engine="duckdb")
    assert found == [(i, dt.date(2024, 1, i)) for i in (1, 2, 3, 4)] and typed == [3, 1]


def test_a_refusal_of_one_file_leaves_the_others_on_spark(tmp_path, spark_toml, typed):
    files = {
        "w.yaml": wrapper("path: '*.csv'", ["note"]),
        "1.csv": gzip.compress(b"id,note\n1,a\n"),  # which its name does not tell Spark
        "2.csv": "id,note\n2," + "b" * 2000,  # more than may be handed over
        "3.csv": "id,note\n3,c\n",
    }
    with opened(tmp_path, spark_toml + 'max_transfer = "1KB"\n', files) as project:
        found, _ = outcome(project, ["note"], engine="duckdb")
    assert found == [(1, "a"), (2, "b" * 2000), (3, "c")] and typed == [3, 1, 2]
