"""Results that are made a batch at a time, and explain --analyze."""

import csv
import io
import json
from decimal import Decimal

import httpx
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bolster
from bolster.results import tables
from bolster.results.terms import write_terms
from tests.support import make_project, run, serving

XSD = "http://www.w3.org/2001/XMLSchema#"


def streamed(values, format, monkeypatch):
    """Each value in a batch of its own."""
    monkeypatch.setattr(tables, "_ROWS_PER_GROUP", 1)
    batches = [pa.record_batch({"v": [text], "t": [XSD + tag]}) for text, tag in values]
    terms, out = io.BytesIO(), io.BytesIO()
    reader = pa.RecordBatchReader.from_batches(batches[0].schema, batches)
    write_terms(reader, "SELECT", ["x"], [None], terms)
    tables.write_table(terms, format, out)
    data = pa.BufferReader(out.getvalue())
    return (pq.read_table(data) if format == "parquet" else pa.ipc.open_stream(data).read_all())[0]


@pytest.mark.parametrize("format", ["arrow", "parquet"])
@pytest.mark.parametrize(
    ("last", "kind", "expected"),
    [
        (("3", "integer"), pa.int64(), [1, 2, 3]),
        ((str(10**20), "integer"), pa.decimal128(38, 0), [1, 2, 10**20]),
        (("0.125", "decimal"), pa.decimal128(38, 3), [1, 2, Decimal("0.125")]),
        (("1e3", "double"), pa.float64(), [1, 2, 1000]),
        (("0x10", "integer"), pa.string(), ["1", "2", "0x10"]),
        (("3", "string"), pa.string(), ["1", "2", "3"]),
    ],
)
def test_the_last_batch_has_a_say_in_a_columns_type(last, kind, expected, format, monkeypatch):
    column = streamed([("1", "integer"), ("2", "integer"), last], format, monkeypatch)
    assert (column.type, column.to_pylist()) == (kind, expected)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    files = {
        "left.yaml": "read: {path: left.csv}\nview: '?i a :Item ; :id ?id ; :size ?size'",
        "left.csv": "id,size\n1,10\n2,20\n3,30\n",
        "right.yaml": "read: {path: right.csv}\nview: '[] :of [ a :Item ; :id ?id ]'",
        "right.csv": "id\n1\n1\n2\n2\n9\n",
    }
    ontology = """:Item a owl:Class ; owl:hasKey (:id) . :of a owl:ObjectProperty .
        :id rdfs:range xsd:integer . :size rdfs:range xsd:integer ."""
    return make_project(tmp_path_factory.mktemp("results"), ontology, files)


@pytest.mark.parametrize("catalog", [False, True])
def test_a_sheet_has_no_formulas(root, catalog):
    cells = {
        '"=1+1"': "'=1+1",
        '" @SUM(A1)"': "' @SUM(A1)",
        '"＝1"': "'＝1",
        '"-5"': "'-5",
        "-5": "-5",
        '"-1+2"^^xsd:integer': "'-1+2",
        r'"a,\"b\";=c"': 'a,"b";=c',
        "UNDEF": "",
    }
    values = " ".join(f"({number} {cell})" for number, cell in enumerate(cells))
    query = f"SELECT ?n ?x {{ VALUES (?n ?x) {{ {values} }} }} ORDER BY ?n"
    with bolster.open(root).answer(query, "sheet", catalog=catalog).body as body:
        text = body.read().decode()
    assert text.startswith("\ufeffn,x\r\n")
    assert [row[1] for row in csv.reader(io.StringIO(text))][1:] == list(cells.values())


def operators(node):
    return [node, *(each for child in node["children"] for each in operators(child))]


def test_analyze_tells_of_each_stage_and_operator_in_every_interface(root):
    query = "SELECT ?size { ?r :of ?i . ?i :size ?size }"
    project = bolster.open(root)
    assert project.explain(query)["analysis"] is None
    plans = [project.explain(query, analyze=True)]
    with serving(root) as server:
        given = {"query": query, "analyze": "true"}
        plans.append(httpx.get(f"{server.url}/api/explain", params=given, trust_env=False).json())
        printed = run("explain", query, "--analyze", "--project", root).stdout
    for analysis in (plan["analysis"] for plan in plans):
        stages = [stage["name"] for stage in analysis["stages"]]
        assert stages == ["parse", "rewrite", "prepare", "optimize", "compile", "execute"]
        assert analysis["rows"] == 4
        found = operators(analysis["operators"])
        assert [each["rows"] for each in found if "join" in each["name"]] == [4]
        leaves = sorted(each["detail"].split(";")[0] for each in found if not each["children"])
        assert leaves == ["left", "right"]
        assert str(root) not in json.dumps(analysis)
    assert "execute" in printed
    assert "Read parquet - left" in printed
