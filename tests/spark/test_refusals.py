"""Whose fault a refusal is. The dialect refuses as ever, and DuckDB stands in for the cluster."""

from pathlib import Path

import duckdb
import pytest

import bolster
from bolster.model.facts import ROW_COLUMN
from bolster.model.wrapper import FILE_COLUMN
from bolster.sources.cluster.staging import WrapperRefused, _blaming
from bolster.sources.files import find_files
from bolster.sources.raw import Header, Raw, RawColumn, Reading
from bolster.sources.stage import stage
from bolster.sql.spark import NotOnSpark, Source, to_spark
from bolster.vocabulary import STRING
from tests.spark.shared import ONTOLOGY, wrapper
from tests.support import make_project

# As Spark gives JSON's values: the text of each, and its type.
ROWS = f"""CREATE TABLE t AS SELECT '1' AS c0, 'DOUBLE' AS k0, 'on 2024 001' AS c1, 'VARCHAR' AS k1,
    0::BIGINT AS {ROW_COLUMN}, 'a.jsonl' AS {FILE_COLUMN}"""
COLUMNS = {"id": RawColumn("c0", json_type="k0"), "seen": RawColumn("c1", json_type="k1")}
RAW = Raw(Header(("id", "seen")), "t", COLUMNS, [], ("*",))


class Session:
    def __init__(self):
        self._engine = duckdb.connect().execute(ROWS)
        self._source = Source("t", dict(r[:2] for r in self._engine.sql("DESCRIBE t").fetchall()))

    def describe(self, query):
        return list(to_spark(query, lambda _: self._source).columns)

    def rows(self, query):
        self.describe(query)
        return self._engine.sql(query).fetchall()

    def row(self, query):
        return self.rows(query)[0]


def test_an_expression_over_json_is_the_wrappers_fault(tmp_path):
    rule = "attributes: {day: \"CAST(strptime(seen, 'on %Y %j') AS DATE)\"}"
    files = {"w.yaml": wrapper("path: a.jsonl", ["day"], rule)}
    files["a.jsonl"] = '{"id": 1, "seen": "on 2024 001"}'
    declared = bolster.open(make_project(tmp_path, ONTOLOGY, files))._workspace.wrapper("w")
    reading = Reading(declared, find_files(declared, tmp_path)[0], Session(), Path())
    with pytest.raises(WrapperRefused, match="STRPTIME"):
        _blaming(lambda raw: stage(reading, raw, {"seen": STRING}, Path()), RAW)


@pytest.mark.parametrize("if_empty", ["1", "hash(c0)"])
def test_what_only_the_values_lead_to_is_not(if_empty):
    session = Session()

    def question(raw):
        (count,) = session.row(f"SELECT count(*) FROM {raw.source}")
        session.describe(f"SELECT {'damerau_levenshtein(c0, c1)' if count else if_empty} FROM t")

    with pytest.raises(NotOnSpark, match=r"(?i)levenshtein") as caught:
        _blaming(question, RAW)
    assert not isinstance(caught.value, WrapperRefused)
