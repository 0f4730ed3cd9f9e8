"""What the catalogue holds, and the state folder around it."""

import re
import shutil
from importlib.resources import files

import pyoxigraph as ox
import pytest
import rdflib

import bolster
from bolster.errors import StateError
from bolster.workspace.folder import initialize
from tests.interfaces.shop import NAMES, wrapper
from tests.support import REPOSITORY, rows, write

SUP, BOL = "http://example.org/supersede#", "urn:bolster:"


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    initialize(root := tmp_path_factory.mktemp("catalog"), example=True)
    project = bolster.open(root)
    project.query("lag-ratio")
    return project


def asked(project, query, **options):
    found = rows(project.query(query, catalog=True, **options))
    return sorted(" ".join(str(value).removeprefix(SUP) for value in row) for row in found)


def test_the_global_graph(example):
    concepts = ["App", "Feedback", "FeedbackTool", "Monitor", "Reading", "Tool"]
    assert asked(example, "SELECT ?c { GRAPH bol:global { ?c a G:Concept } }") == concepts
    assert asked(example, "SELECT * { ?c G:hasFeature ?f . ?f rdfs:subClassOf sc:identifier }") == [
        "App appId",
        "FeedbackTool feedbackToolId",
        "Monitor monitorId",
    ]


def test_a_triple_in_several_graphs_counts_once(example):
    query = "SELECT (COUNT(*) AS ?n) %s { sup:Monitor a G:Concept }"
    assert asked(example, query % "") == ["1"]
    assert asked(example, query % "FROM bol:global FROM bol:mapping:w1") == ["1"]
    assert asked(example, query % "FROM bol:global", default_graphs=[BOL + "sources"]) == ["0"]
    named = "SELECT DISTINCT ?g FROM NAMED bol:sources { GRAPH ?g { ?s ?p ?o } }"
    assert asked(example, named) == [BOL + "sources"]


def test_the_source_graph(example):
    query = """SELECT ?wrapper ?expression ?feature {
        [] a S:DataSource ; bol:name "vod" ; S:hasWrapper ?w .
        ?w a S:Wrapper ; bol:name ?wrapper ; S:hasAttribute ?a .
        ?a a S:Attribute ; bol:expression ?expression ; owl:sameAs ?feature }"""
    assert asked(example, query) == [
        "w1 VoDmonitorId monitorId",
        "w1 waitTime / watchTime lagRatio",
        "w4 VoDmonitorId monitorId",
        "w4 bufferingRatio lagRatio",
    ]


def test_each_mapping_is_a_named_graph(example):
    query = (
        "SELECT ?s ?o { bol:wrapper:w1 M:mapping ?g GRAPH ?g { ?s G:hasFeature|sup:reported ?o } }"
    )
    assert asked(example, query) == ["Monitor Reading", "Monitor monitorId", "Reading lagRatio"]


def test_every_term_is_documented(example):
    vocabulary = rdflib.Graph()
    for file in files("bolster.catalog").joinpath("vocabulary").iterdir():
        vocabulary.parse(data=file.read_text())
    documented = {str(term) for term in vocabulary.subjects(rdflib.RDFS.comment)}
    terms = "SELECT DISTINCT ?x { GRAPH ?g { ?s ?p ?o } VALUES ?n { 1 2 3 4 } BIND(%s AS ?x) }"
    stored = asked(example, terms % "IF(?n = 1, ?g, IF(?n = 2, ?s, IF(?n = 3, ?p, ?o)))")
    source = "".join(path.read_text() for path in (REPOSITORY / "bolster").rglob("*.py"))
    used = {term for term in stored if re.fullmatch(BOL + r"\w+", term)}
    used |= {BOL + name for name in re.findall(r'BOL \+ "(\w+)"', source)}
    assert {BOL + "holds", BOL + "nested"} <= used
    assert used - documented == set()


def test_a_files_text_survives_the_store(shop):
    text = '# \\u0022 " } } ; DROP ALL ; """ \\ é 😀 \t\n' + wrapper("items.csv")
    write(shop, {"wrappers/items.yaml": text.encode()})
    bolster.open(shop)
    reopened = bolster.open(shop)
    query = 'SELECT ?text { [ bol:path "wrappers/items.yaml" ; bol:text ?text ] }'
    assert rows(reopened.query(query, catalog=True)) == [(text,)]
    assert reopened.status() == {"release": 1, "warning": None}
    assert not list(shop.glob(".bolster/catalog/LOG.old*"))


def test_a_newer_state_format_is_refused_and_left_alone(shop):
    write(shop, {".bolster/format": "2\n"})
    with pytest.raises(StateError, match=r"format '2'.*newer Bolster.*upgrade"):
        bolster.open(shop)
    assert [path.name for path in (shop / ".bolster").iterdir()] == ["format"]


def test_a_damaged_catalogue_names_its_remedy(shop):
    bolster.open(shop)
    write(shop, {".bolster/catalog/CURRENT": "junk"})
    with pytest.raises(StateError, match="delete it to start again"):
        bolster.open(shop).releases()


def test_a_release_that_only_an_earlier_bolster_accepted_is_replaced(shop):
    bolster.open(shop)
    ox.Store(shop / ".bolster/catalog").update(
        f"""DELETE {{ GRAPH ?g {{ ?d <{BOL}text> ?text }} }}
        INSERT {{ GRAPH ?g {{ ?d <{BOL}text> "retired_key: 1" }} }}
        WHERE {{ GRAPH ?g {{ ?d <{BOL}path> "wrappers/items.yaml" ; <{BOL}text> ?text }} }}"""
    )
    (shop / "wrappers/items.yaml").rename(shop / "wrappers/goods.yaml")
    project = bolster.open(shop)
    assert (project.status()["release"], rows(project.query(NAMES))) == (
        2,
        [("apple",), ("bread",)],
    )
    assert asked(project, "SELECT ?name { [] a S:Wrapper ; bol:name ?name }") == ["goods"]


@pytest.mark.parametrize("part", ["staged", "tmp", "catalog", ""])
def test_state_may_be_deleted_under_an_open_project(shop, part):
    project = bolster.open(shop)
    project.query(NAMES)
    shutil.rmtree(shop / ".bolster" / part)
    assert rows(project.query(NAMES)) == [("apple",), ("bread",)]
    assert asked(project, "SELECT ?name { [] a S:Wrapper ; bol:name ?name }") == ["items"]
