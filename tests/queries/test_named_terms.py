"""`nodes`, `literals`, and a graph for each row."""

import pytest

import bolster
from bolster.errors import InvalidInput, SourceError
from tests.support import make_project

ONTOLOGY = """
    :Stop a owl:Class ; owl:hasKey (:id) . :Metro rdfs:subClassOf :Stop .
    :id rdfs:range xsd:integer . :name rdfs:range xsd:string . :page a owl:ObjectProperty .
    :zone a owl:ObjectProperty . :step rdfs:subPropertyOf :access .
"""
STOPS = """
    read: {path: stops.csv}
    nodes:
      s: "http://x/{id}/{Line Code}"
      page: {iri: url}
      zone: {blank: "{zone}"}
      kind: ":{kind}"
      how: ":{access}"
      g: "http://graph/{zone}"
    literals: {name: {language_from: lang}, short: {language: EN}, since: {datatype: "xsd:gYear"}}
    graph: ?g
    view: |
      ?s a ?kind ; :name ?name, ?short, ?since ; :page ?page ; :zone ?zone ; ?how ?s .
"""
DATA = """
    id,Line Code,url,zone,kind,access,name,lang,short,since
    007,C++,http://x/a%20b?q=é,A 1,Metro,step,Gent,NL,G,1999
    8,b,,A 1,Bus,ramp,Sol,,,
"""
S, T = "<http://x/007/C%2B%2B>", "<http://x/8/b>"


def opened(root, wrapper=STOPS, data=DATA):
    return bolster.open(make_project(root, ONTOLOGY, {"stops.yaml": wrapper, "stops.csv": data}))


@pytest.fixture(scope="module")
def stops(tmp_path_factory):
    return opened(tmp_path_factory.mktemp("stops"))


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("?x :name ?any", [S, T]),
        ("?s :page ?x", ["<http://x/a%20b?q=é>"]),
        ("?x :page <http://x/a%20b?q=é>", [S]),
        (
            f"{S} :name ?x",
            ['"1999"^^<http://www.w3.org/2001/XMLSchema#gYear>', '"G"@en', '"Gent"@nl'],
        ),
        (f"{T} :name ?x", ['"Sol"']),
        ('?x :name "Gent"@nl', [S]),
        (f"{S} :zone ?z . ?x :zone ?z FILTER isBlank(?z)", [S, T]),
        ("?x a :Stop", [S]),
        (f"{T} a ?x", ["<http://example.org/Bus>"]),
        ("?x :access ?x", [S]),
        ("?x :ramp ?y", [T]),
        ("GRAPH ?x { ?s a :Stop }", ["<http://graph/A%201>"]),
        ("GRAPH <http://graph/A%201> { ?x :ramp ?y }", [T]),
        ("GRAPH <http://graph/B> { BIND(1 AS ?x) }", []),
    ],
)
def test_terms(stops, pattern, expected, optimize):
    result = stops.query(f"SELECT DISTINCT ?x {{ {pattern} }}", optimize=optimize).to_rdflib()
    assert sorted(row.x.n3() for row in result) == expected


def test_a_column_of_iris_must_hold_iris(tmp_path):
    project = opened(tmp_path, data=DATA.replace("http://x/a%20b", "www.x.org/a b"))
    assert len(project.query("SELECT * { ?s a :Stop }")) == 1
    with pytest.raises(SourceError, match="column 'url' has 'www"):
        project.query("SELECT * { ?s :page ?p }")


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("  s: ", "  stop: ", 3, "no node \\?stop"),
        ("http://x/{id}/{Line Code}", "{id}", 3, "absolute IRIs"),
        ("{iri: url}", "{iri: url, blank: '{id}'}", 4, "just one"),
        ("{iri: url}", "{irl: url}", 4, "Did you mean 'iri'"),
        ("language: EN", "language: 'e n'", 9, "not a language tag"),
        ("short: {", "shrt: {", 9, "no literal \\?shrt"),
        ("graph: ?g", "graph: ?h", 10, "cannot name a graph"),
    ],
)
def test_a_wrong_rule_is_refused_at_its_line(tmp_path, old, new, line, words):
    with pytest.raises(InvalidInput, match=words) as refusal:
        opened(tmp_path, STOPS.replace(old, new))
    assert refusal.value.line == line


def test_a_node_with_a_key_but_no_class_is_reported(tmp_path):
    files = {"w.yaml": "read: {path: w.csv}\nview: '?t :id ?id'", "w.csv": "id\n1\n"}
    findings = bolster.open(make_project(tmp_path, ONTOLOGY, files)).validate()
    assert [f["message"] for f in findings if f["kind"] == "node-without-class"] == [
        "wrappers/w.yaml: ?t has the key of :Stop but not that class, so it joins with nothing. "
        "Add `a :Stop`."
    ]
