"""GTFS-Madrid-Bench: its RML mapping on the real feed, with no editing."""

import csv
import io
import re
import zipfile
from collections import Counter, defaultdict
from functools import cache
from urllib.parse import quote

import pyoxigraph as ox
import pytest

from tests.compare import XSD, by_value, canonical
from tests.interchange.graphs import empty_project, exported
from tests.support import needs_shared, shared

pytestmark = [needs_shared("data/gtfs"), pytest.mark.slow]
PUBLISHED = {1: 58540, 2: 765, 3: 734, 4: 13, 6: 1, 7: 2, 9: 151439, 10: 1, 12: 6, 13: 734}
PUBLISHED |= {14: 2364, 15: 26, 17: 855, 18: 64}
RULES = """
    PREFIX rr: <http://www.w3.org/ns/r2rml#> PREFIX rml: <http://semweb.mmlab.be/ns/rml#>
    SELECT * {
      ?map rml:logicalSource/rml:source ?file ; rr:subjectMap/rr:template ?subject ;
           rr:predicateObjectMap [ rr:predicateMap/rr:constant ?predicate ; rr:objectMap ?o ] .
      OPTIONAL { ?o rr:constant ?constant } OPTIONAL { ?o rr:template ?template }
      OPTIONAL { ?o rml:reference ?column } OPTIONAL { ?o rr:datatype ?datatype }
      OPTIONAL { ?o rr:termType ?is_iri }
      OPTIONAL { ?o rr:joinCondition [ rr:child ?child ; rr:parent ?parent ] ; rr:parentTriplesMap
                 [ rml:logicalSource/rml:source ?other ; rr:subjectMap/rr:template ?target ] }
    }"""


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    project = empty_project(tmp_path_factory.mktemp("madrid"))
    gtfs = shared("data/gtfs")
    return project, project.import_mapping(gtfs / "gtfs-csv.rml.ttl", data=gtfs / "madrid-feed.zip")


def query(number):
    return shared(f"data/gtfs/queries/original/q{number}.rq")


@cache
def records(file):
    with zipfile.ZipFile(shared("data/gtfs/madrid-feed.zip")) as feed:
        text = feed.read(file.rpartition("/")[2]).decode("utf-8-sig")
    return list(csv.DictReader(io.StringIO(text)))


def filled(template, row):
    parts = re.split("[{}]", template)
    if all(row[name] for name in parts[1::2]):
        parts[1::2] = (quote(row[name], safe="") for name in parts[1::2])
        return ox.NamedNode("".join(parts))
    return None


def objects(rule):
    """What the rule gives for a row, by the plainest reading of R2RML."""
    text = {name: rule[name].value for name in ("template", "column", "child") if rule[name]}
    if "child" in text:
        parents = defaultdict(set)
        for row in records(rule["other"].value):
            parents[row[rule["parent"].value]].add(filled(rule["target"].value, row))
        return lambda row: parents[row[text["child"]]] if row[text["child"]] else ()

    def one(row):
        if "template" in text:
            return filled(text["template"], row)
        if not (value := row.get(text.get("column"))):
            return rule["constant"]
        if rule["datatype"] == ox.NamedNode(XSD + "date"):
            value = f"{value[:4]}-{value[4:6]}-{value[6:]}"
        if rule["datatype"] == ox.NamedNode(XSD + "boolean"):
            value = {"1": "true", "0": "false", "2": "false"}[value]
        return (
            ox.NamedNode(value) if rule["is_iri"] else ox.Literal(value, datatype=rule["datatype"])
        )

    return lambda row: [one(row)]


@pytest.fixture(scope="module")
def materialized():
    mapping, store = ox.Store(), ox.Store()
    mapping.load(path=shared("data/gtfs/gtfs-csv.rml.ttl"))
    for rule in list(mapping.query(RULES)):
        give, rows = objects(rule), records(rule["file"].value)
        if rule["child"]:  # a shape's rows all say the same
            used = [rule["child"].value, *re.findall("{(.*?)}", rule["subject"].value)]
            rows = {tuple(row[name] for name in used): row for row in rows}.values()
        pairs = ((filled(rule["subject"].value, row), each) for row in rows for each in give(row))
        store.extend(ox.Quad(s, rule["predicate"], o) for s, o in pairs if s and o)
    return store


def test_it_says_what_it_drafted(imported):
    _, done = imported
    assert done["problems"] == []
    assert [note.partition(",")[0] for note in sorted(done["notes"])] == [
        "Drafted in calendar_dates: in exception_type",
        "Drafted in shapes: shape_dist_traveled is optional",
    ]


@pytest.mark.parametrize(("number", "count"), PUBLISHED.items())
def test_published_counts(imported, number, count):
    assert len(imported[0].query(query(number))) == count


def solutions(result):
    names = [each.value for each in result.variables]
    return canonical(({n: row[n] for n in names if row[n]} for row in result), by_value)


@pytest.mark.parametrize("number", [5, 8, 11, 16])
def test_the_others_against_a_materialized_graph(imported, materialized, number):
    with imported[0].answer(query(number), "json").body as body:
        found = ox.parse_query_results(body.read(), ox.QueryResultsFormat.JSON)
    assert solutions(found) == solutions(materialized.query(query(number).read_text()))


def test_the_export_has_each_triple_once(imported, materialized):
    found = Counter(line.split(" ", 2)[1] for line in exported(imported[0]).splitlines())
    counts = materialized.query("SELECT ?p (COUNT(*) AS ?n) { ?s ?p ?o } GROUP BY ?p")
    assert found == {str(p): int(n.value) for p, n in counts}


def test_a_star_is_one_scan(imported):
    star = "?s a gtfs:Route ; gtfs:longName ?name ; gtfs:agency ?by OPTIONAL { ?s gtfs:color ?c }"
    assert imported[0].explain(f"SELECT * {{ {star} }}")["scans"] == 1
