"""What `validate` finds."""

import shutil

import pytest

import bolster
from tests.interfaces.shop import make_shop, wrapper
from tests.support import write

needs_java = pytest.mark.skipif(not shutil.which("java"), reason="HermiT needs Java")
OWLREADY = "http://www.lesfleursdunormal.fr/static/_downloads/owlready_ontology.owl#"


def findings(root):
    return {
        each["kind"]: (each["level"], each["message"]) for each in bolster.open(root).validate()
    }


def test_mistakes_in_mappings_data_and_queries(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")  # no Java
    ontology = """:Shelf a owl:Class ; owl:disjointWith :Item .
        :near a owl:ObjectProperty , owl:TransitiveProperty ."""
    files = {
        "more.yaml": wrapper("more.csv").replace("a :Item", "a :Item, :Shelf")
        + "attributes:\n  nmae: upper(name)\n",
        "more.csv": "id,name\nthree,cheese\n",
    }
    write(make_shop(tmp_path, ontology, files), {"queries/wrong.rq": "ASK\n{"})
    found = findings(tmp_path)
    expected = {
        "attribute-unused": ("warning", "wrappers/more.yaml, line 6"),
        "axiom-unused": ("note", ""),
        "bad-value": ("error", "three"),
        "disjoint-classes": ("error", ":Shelf"),
        "feature-not-given": ("warning", ":stock"),
        "invalid-query": ("error", "queries/wrong.rq, line 2"),
        "not-checked": ("note", "Install Java"),
    }
    assert found.keys() == expected.keys()
    for kind, (level, words) in expected.items():
        assert found[kind][0] == level and words in found[kind][1]


@needs_java
def test_hermit_finds_an_unsatisfiable_class_and_nothing_is_fetched_or_imported(
    tmp_path, listener, monkeypatch
):
    write(tmp_path, {"modules/planted.py": f"open({str(tmp_path / 'imported')!r}, 'w').close()"})
    monkeypatch.syspath_prepend(tmp_path / "modules")
    ontology = f"""
        <http://example.org/> a owl:Ontology ; owl:imports <{listener.url}other.owl> ;
            <{OWLREADY}python_module> "planted" .
        :sold a owl:DatatypeProperty ; rdfs:range xsd:date .
        :Shelf a owl:Class ; owl:disjointWith :Item .
        :Rack a owl:Class ; rdfs:subClassOf :Shelf , :Item ."""
    found = findings(make_shop(tmp_path, ontology))
    assert found["class-unsatisfiable"] == ("error", "By the axioms, nothing can be a :Rack.")
    assert not listener.was_called() and not (tmp_path / "imported").exists()


@needs_java
def test_an_ontology_that_contradicts_itself(tmp_path):
    ontology = ":Shelf a owl:Class ; owl:disjointWith :Item . :odd a :Shelf , :Item ."
    assert "owl:Thing" in findings(make_shop(tmp_path, ontology))["class-unsatisfiable"][1]
