import sys

import pytest

import bolster
from tests.declarations.samples import ONTOLOGIES, OWL_XML, RDF_XML, TURTLE, files
from tests.support import needs_shared, rows, shared, write

QUERY = "SELECT ?item (STR(?p) AS ?price) { ?item a :Item ; :price ?p }"


@pytest.mark.parametrize("name", ONTOLOGIES)
def test_each_syntax_gives_the_same_answers(tmp_path, name):
    opened = bolster.open(write(tmp_path, files(ONTOLOGIES[name], name)))
    assert rows(opened.query(QUERY)) == [("http://example.org/item/a", "3")]


@pytest.mark.parametrize("name", ["main.rdf", "main.owx"])
def test_nothing_is_read_for_an_import(tmp_path, name):
    imported = write(tmp_path, {"imported.rdf": RDF_XML.replace("Book", "Extra")}) / "imported.rdf"
    text = ONTOLOGIES[name].replace("file:///IMPORTED", imported.as_uri())
    opened = bolster.open(write(tmp_path, files(text, name)))
    assert opened.query("ASK { GRAPH <urn:bolster:ontology> { ?o owl:imports ?other } }")
    assert not opened.query("ASK { GRAPH <urn:bolster:ontology> { :Extra ?p ?o } }")


def test_owl_xml_keeps_every_member_of_an_equivalence_and_a_key(tmp_path):
    classes = "".join(f'<Class abbreviatedIRI=":{name}"/>' for name in ("Book", "Tome", "Volume"))
    text = OWL_XML.replace("<HasKey>", f"<EquivalentClasses>{classes}</EquivalentClasses><HasKey>")
    text = text.replace("</HasKey>", '<DataProperty abbreviatedIRI=":price"/></HasKey>')
    opened = bolster.open(
        write(tmp_path, files(text.replace("{sku}", "{sku}/{price}"), "main.owx"))
    )
    assert rows(opened.query("SELECT ?b { ?b a :Volume }")) == [("http://example.org/item/a/3",)]


def test_no_python_module_is_imported_for_an_annotation(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(write(tmp_path, {"annotated_module.py": ""}))
    annotation = """<Annotation><AnnotationProperty
        IRI="http://www.lesfleursdunormal.fr/static/_downloads/owlready_ontology.owl#python_module"
        /><Literal>annotated_module</Literal></Annotation><Import>"""
    bolster.open(write(tmp_path, files(OWL_XML.replace("<Import>", annotation), "main.owx")))
    assert "annotated_module" not in sys.modules


@needs_shared("suites/npd")
def test_a_large_real_ontology_loads(tmp_path):
    path = max(shared("suites/npd").rglob("*.owl"), key=lambda each: each.stat().st_size)
    opened = bolster.open(write(tmp_path, {"ontology/npd.owl": path.read_bytes()}))
    assert opened.query("ASK { GRAPH <urn:bolster:ontology> { ?c rdfs:subClassOf ?d } }")


@pytest.mark.parametrize(
    ("name", "old", "new", "line", "words"),
    [
        ("main.ttl", ":Book rdfs", ":Book rfds", 8, "rfds"),
        ("main.ttl", "xsd:string .", "xsd:string", 10, "just before it"),
        ("main.ttl", "xsd:decimal", "xsd:decimel", 10, "Did you mean 'xsd:decimal'?"),
        ("main.ttl", "xsd:decimal", "xsd:decimal, xsd:date", 10, "has the ranges"),
        ("main.ttl", "owl:hasKey", "owl:haskey", 6, "Did you mean 'owl:hasKey'?"),
        ("main.ttl", "rdfs:subClassOf", "owl:subClassOf", 8, "Did you mean 'rdfs:subClassOf'?"),
        ("main.ttl", "(:sku)", ":sku", 6, "in brackets"),
        ("main.ttl", "(:sku)", "(:sky)", 6, "Did you mean ':sku'?"),
        ("main.ttl", "(:sku)", "(:soldBy)", 6, "is not a feature"),
        ("main.ttl", "(:sku)", "(:sku), (:price)", 6, "two keys"),
        ("main.ttl", ":Book rdfs", ":Book owl:hasKey (:price) ; rdfs", 8, "two keys"),
        ("main.ttl", ":Book rdfs", ':Book bol:iriTemplate "a:{sku}" ; rdfs', 8, "two IRI"),
        ("main.ttl", "{sku}", "{id}", 6, "{sku}"),
        ("main.ttl", "http://example.org/item/", "item/", 6, "absolute IRI"),
        ("main.ttl", "owl:hasKey (:sku) ;", "", 6, "no key"),
        ("main.ttl", "bol:iriTemplate", "bol:template", 7, "bol:iriTemplate"),
        ("main.ttl", "rdfs:domain :Item", "rdfs:range xsd:date", 11, "feature and a link"),
        ("main.rdf", "</rdf:RDF>\n", "", 17, "Not valid XML"),
        ("main.rdf", '"soldBy"', '"sold by"', 16, "RDF/XML"),
        ("main.owx", "</SubClassOf>", "</SubClass>", 12, "mismatched tag"),
        ("main.owx", '":Book"/></D', '"no:Book"/></D', 8, "OWL/XML"),
    ],
)
def test_a_wrong_ontology(tmp_path, name, old, new, line, words):
    assert ONTOLOGIES[name].count(old) == 1
    with pytest.raises(bolster.InvalidInput) as caught:
        bolster.open(write(tmp_path, files(ONTOLOGIES[name].replace(old, new), name)))
    assert str(caught.value).startswith(f"ontology/{name}, line {line}: ")
    assert words in str(caught.value) and caught.value.remedy


def test_without_a_template_the_iri_is_made_from_the_class_with_the_key(tmp_path):
    text = TURTLE.replace('bol:iriTemplate "http://example.org/item/{sku}"', "")
    found = bolster.open(write(tmp_path, files(text))).query(QUERY)
    assert rows(found) == [("http://example.org/Item/a", "3")]
