"""bolster.open(), on its own and through a server."""

import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from datetime import UTC, date, datetime
from decimal import Decimal

import polars
import pyarrow as pa
import pytest
import rdflib

import bolster
from tests.interfaces.shop import EX, NAMES, make_shop, wrapper
from tests.support import rows, serving, write

STOCK = "SELECT ?name ?stock { ?i :name ?name OPTIONAL { ?i :stock ?stock } } ORDER BY ?name"


@pytest.fixture(scope="module", params=["alone", "served"])
def project(request, tmp_path_factory):
    files = {
        "stock.yaml": wrapper("stock.csv", "stock"),
        "stock.csv": f"id,stock\n1,{2**53 + 1}\n",
        "weight.yaml": wrapper("weight.csv", "weight"),
        "weight.csv": "id,weight\n1,2\n2,heavy\n",
    }
    ontology = ":weight a owl:DatatypeProperty ; rdfs:range xsd:integer ."
    root = make_shop(tmp_path_factory.mktemp("python"), ontology, files)
    opened = bolster.open(root)  # before the server starts, which it must not hinder
    with serving(root) if request.param == "served" else nullcontext():
        yield opened


def test_tables(project):
    result, expected = project.query(STOCK), [("apple", 2**53 + 1), ("bread", None)]
    assert (len(result), result.variables, rows(result)) == (2, ["name", "stock"], expected)
    assert result.to_arrow().schema == pa.schema({"name": pa.string(), "stock": pa.int64()})
    frame = result.to_pandas()
    assert frame["stock"][0] == 2**53 + 1 and list(frame["stock"].isna()) == [False, True]
    assert result.to_polars().rows() == expected
    assert result.to_polars()["stock"].dtype == polars.Int64


def test_each_form_of_query(project):
    assert project.query("ASK { ?i :id 1 }") and not project.query("ASK { ?i :id 9 }")
    assert project.query("ASK { ?i :id 9 }").to_rdflib().askAnswer is False
    assert not project.query("ASK { ?s :nothing ?o }", catalog=True)
    assert (
        list(project.query("SELECT * {}"))
        == list(project.query("SELECT * {}", catalog=True))
        == [{}]
    )
    graph = (
        project.query("CONSTRUCT { ?i :label ?name } { ?i :id 1 ; :name ?name }").to_rdflib().graph
    )
    ex = rdflib.Namespace(EX)
    assert set(graph) == {(ex["item/1"], ex.label, rdflib.Literal("apple"))}
    described = project.query("DESCRIBE :name", catalog=True).to_rdflib().graph
    assert described.value(ex.name, rdflib.RDFS.domain) == ex.Item


def test_a_query_is_text_a_file_or_a_name(project):
    path = project.folder.root / "queries/by-id.rq"
    assert [rows(project.query(each)) for each in ("by-id", path, str(path))] == [[("apple",)]] * 3
    assert project.explain("by-id", {"id": 2})["wrappers"] == ["items"]
    with project.answer(NAMES, "csv").body as body:
        assert body.read() == b"name\r\napple\r\nbread\r\n"


@pytest.mark.parametrize(
    ("datatype", "value"),
    [
        ("xsd:integer", 0),
        ("xsd:boolean", False),
        ("xsd:decimal", Decimal("1E-12")),
        ("xsd:double", 1e-7),
        ("xsd:double", -math.inf),
        ("xsd:date", date(2020, 2, 29)),
        ("xsd:dateTime", datetime(2020, 1, 1, 10, 30, tzinfo=UTC)),
        ("xsd:string", "' \" } # \\ \n é & $x=1"),
        ("xsd:string", ""),
        ("iri", EX + "a?b=c"),
    ],
)
def test_a_parameter_is_the_value_that_was_given(project, datatype, value):
    query = f"# parameter ?x {datatype}\nSELECT ?x {{}}"
    assert rows(project.query(query, {"x": value})) == [(value,)]


@pytest.mark.parametrize(
    ("datatype", "value"),
    [
        ("xsd:integer", 1.5),
        ("xsd:date", "2021-02-29"),
        ("iri", "a> } #"),
        ("iri", "rdf"),
        ("xsd:string", "\udcff"),
        ("xsd:intger", 1),
    ],
)
def test_a_bad_parameter_is_refused(project, datatype, value):
    with pytest.raises(bolster.InvalidInput, match="parameter"):
        project.query(f"# parameter ?x {datatype}\nSELECT ?x {{}}", {"x": value})


def test_errors_and_partial_answers(project):
    with pytest.raises(bolster.InvalidInput) as caught:
        project.query("SELECT *\n{ ?s }")
    assert caught.value.line == 2
    weights = "SELECT ?w { ?i :weight ?w }"
    with pytest.raises(bolster.SourceError, match="heavy"):
        project.query(weights)
    with pytest.warns(bolster.BolsterWarning, match="Left out.*heavy") as warned:
        result = project.query(weights, partial=True)
    assert (rows(result), len(result.left_out), warned[0].filename) == ([(2,)], 1, __file__)


def test_register_a_file_from_elsewhere(project, tmp_path):
    write(tmp_path, {"figs.yaml": wrapper("data/figs.csv"), "data/figs.csv": "id,name\n4,figs\n"})
    before = project.status()["release"]
    assert project.register(tmp_path / "figs.yaml")["release"] == before + 1
    assert rows(project.query(NAMES))[-1] == ("figs",)
    assert project.unregister("figs")["release"] == before + 2
    assert [each["name"] for each in project.wrappers()] == ["items", "stock", "weight"]


def test_threads_share_a_project(project):
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda i: rows(project.query("by-id", {"id": 1 + i % 2})), range(12))
    assert list(found) == [[("apple",)], [("bread",)]] * 6
