import shutil

import bolster
from tests.support import make_project, needs_shared, rows, shared, write


@needs_shared("data/gtfs/gtfs.ttl")
def test_a_feature_whose_range_is_a_class_of_values_takes_its_columns_type(tmp_path):
    view = "[] <http://vocab.gtfs.org/terms#arrivalTime> ?at"
    wrapper = f"read: {{path: t.csv}}\nview: '{view}'"
    write(
        tmp_path, {"ontology/.keep": "", "wrappers/t.yaml": wrapper, "wrappers/t.csv": "at\n25:10"}
    )
    shutil.copy(shared("data/gtfs/gtfs.ttl"), tmp_path / "ontology")
    assert rows(bolster.open(tmp_path).query(f"SELECT ?at {{ {view} }}")) == [("25:10",)]


def test_a_property_that_is_declared_as_feature_and_link_may_be_either(tmp_path):
    ontology = ":p a owl:DatatypeProperty, owl:ObjectProperty ; rdfs:range xsd:string ."
    files = {"w.yaml": "read: {path: w.csv}\nview: '[] :p ?inner . ?inner :p ?v'", "w.csv": "v\n7"}
    project = bolster.open(make_project(tmp_path, ontology, files))
    assert rows(project.query("SELECT ?v { [] :p/:p ?v }")) == [("7",)]
