"""Events of a known layout take a shorter way. It must give what the careful one does."""

import json

import pytest

import bolster
from bolster.errors import SourceError
from tests.streams import plant
from tests.streams.meters import column, lines, meters, reading
from tests.support import make_project, write

pytestmark = pytest.mark.slow
TIMES = "SELECT (STR(?at) AS ?text) { ?r :temp ?t ; :at ?at FILTER(?t >= 100) } ORDER BY ?t"


def accustomed(root):
    project = meters(root)
    for i in range(3):
        project.push("readings", lines([i]))
        column(project)
    return project


def test_a_time_keeps_its_offset_after_many_that_had_none(tmp_path):
    project, sent = accustomed(tmp_path), []
    for text in ["2024-01-01T05:00:00Z", "2024-01-01T05:00:00+02:00"] * 3:
        project.push("readings", reading(100 + len(sent), at=text))
        sent.append(text)
        assert column(project, TIMES) == sent


@pytest.mark.parametrize("text", ["2024-02-30T00:00:00Z", "2024-01-01T00:00:00.1234567Z", "soon"])
def test_a_bad_time_is_found_among_plain_ones(tmp_path, text):
    project = accustomed(tmp_path)
    project.push("readings", lines([100]) + json.dumps(reading(101, at=text)).encode())
    with pytest.raises(SourceError, match=text[:10]):
        column(project, TIMES)


def test_a_rule_compares_nan_as_sparql_does(tmp_path):
    view = "read: {stream: push, time: at}\nview: '?s :kind ?kind ; :x ?x'\n"
    ontology = ":kind rdfs:range xsd:string . :x rdfs:range xsd:double ."
    make_project(tmp_path, ontology, {"signals.yaml": view})
    rule = "events:\n  A: ?s :kind ?k ; :x ?x FILTER(!(?x < 5))\npattern: A\nwithin: 1 s\n"
    write(tmp_path, {"rules/odd.yaml": rule + "select: {k: A.k}\nlateness: 0 s\n"})
    project = bolster.open(tmp_path)
    project.status()
    for second, x in enumerate([1.5, 7.5, 2.5, "NaN", 3.5, "NaN", 9.5, 0.5]):
        plant.push(project, {"at": plant.at(second), "kind": f"e{second}", "x": x})
        found = plant.values(project.matches("odd"))
    assert found == [("e1",), ("e3",), ("e5",), ("e6",)]
