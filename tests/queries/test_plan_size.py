"""A plan reads no more than it must, however wide the tables or many the wrappers."""

import re

import pytest

import bolster
from tests.queries.test_optimizer import ONTOLOGY, project
from tests.support import make_project, rows


def test_an_rdf_file_costs_nothing_where_it_has_no_such_triples(shop):
    plan = shop.explain("SELECT ?price { ?i a :Tool ; :price ?price ; :stock 5 }")
    assert (plan["wrappers"], plan["scans"]) == (["items"], 1)
    assert not re.search("DISTINCT|JOIN|example.org", plan["sql"])


def test_a_look_up_compares_keys_and_builds_no_iri(shop):
    iri = "<http://example.org/item/3>"
    for pattern in (
        f"{iri} :price ?p",
        f"?i :price ?p FILTER(?i = {iri})",
        f"VALUES ?i {{ {iri} :x }} ?i :price ?p",
    ):
        assert "example.org/item" not in shop.explain(f"SELECT ?p {{ {pattern} }}")["sql"]
        assert [float(row["p"]) for row in shop.query(f"SELECT ?p {{ {pattern} }}")] == [3.25]


def test_a_path_starts_from_its_bound_end_and_reads_only_its_own_wrappers(shop):
    for pattern in (
        "?part :partOf* <http://example.org/item/3>",
        "?i :stock 5 . ?part :partOf* ?i",
    ):
        assert shop.explain(f"SELECT ?part {{ {pattern} }}")["wrappers"] == ["items"]
        assert len(shop.query(f"SELECT ?part {{ {pattern} }}")) == 3


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    names = [f"p{i}" for i in range(116)]
    ontology = ONTOLOGY + "".join(f":{name} rdfs:range xsd:integer .\n" for name in names)
    view = "?t a :T ; :id ?id" + "".join(f" ; :{name} ?{name}" for name in names)
    data = f"id,{','.join(names)}\n1,{','.join(map(str, range(116)))}\n2,0{',' * 115}\n"
    return project(tmp_path_factory.mktemp("wide"), (view, data), ontology=ontology)


def test_a_star_of_100_properties_is_one_scan(wide):
    query = "SELECT * { [] " + " ; ".join(f":p{i} ?v{i}" for i in range(100)) + " }"
    plan = wide.explain(query)
    assert (plan["scans"], plan["sql"].count("read_parquet"), "JOIN" in plan["sql"]) == (
        1,
        1,
        False,
    )
    assert rows(wide.query(query)) == [tuple(range(100))]


def test_115_optionals_are_one_scan(wide):
    optionals = " ".join(f"OPTIONAL {{ ?t :p{i} ?v{i} }}" for i in range(1, 116))
    query = f"SELECT * {{ ?t :id ?id {optionals} }} ORDER BY ?id"
    assert wide.explain(query)["scans"] == 1
    assert [row[1:] for row in rows(wide.query(query))] == [(1, *range(1, 116)), (2, *[None] * 115)]


def test_a_variable_predicate_is_one_pass_with_no_duplicates_to_remove(wide):
    query = "SELECT ?o { <http://example.org/T/1> ?p ?o FILTER isLiteral(?o) }"
    sql = wide.explain(query)["sql"]
    assert (sql.count("read_parquet"), "DISTINCT" in sql) == (1, False)
    assert sorted(row["o"] for row in wide.query(query)) == sorted([1, *range(116)])


def chain(root, size):
    """Five concepts. Wrapper j of each has the node with key j, which links to the next one's."""
    ontology = "".join(
        f":C{c} a owl:Class ; owl:hasKey (:k{c}) . :k{c} rdfs:range xsd:integer . "
        f":v{c} rdfs:range xsd:integer . :next{c} rdfs:range :C{c + 1} .\n"
        for c in range(6)
    )
    wrappers = [
        (
            f"?x a :C{c} ; :k{c} ?k ; :v{c} ?v ; :next{c} ?y . ?y :k{c + 1} ?k",
            f"k,v\n{j},{100 * c + j}\n",
        )
        for c in range(5)
        for j in range(size)
    ]
    return project(root, *wrappers, ontology=ontology)


@pytest.mark.slow
def test_a_chain_stays_factorized(tmp_path):
    steps = " ".join(f"?x{c} :v{c} ?v{c} ; :next{c} ?x{c + 1} ." for c in range(5))
    query = f"SELECT ?v0 ?v1 ?v2 ?v3 ?v4 {{ {steps} }} ORDER BY ?v0"
    small, large = chain(tmp_path / "05", 5), chain(tmp_path / "25", 25)
    assert rows(large.query(query)) == [tuple(100 * c + j for c in range(5)) for j in range(25)]
    plan = large.explain(query)
    assert (plan["conjunctive_queries"], plan["scans"]) == (25**5, 125)
    assert {len(cover) for cover in plan["covers"]} == {5}
    assert len(plan["sql"]) < 5.2 * len(small.explain(query)["sql"])


def test_the_neighbours_of_one_iri_read_only_wrappers_whose_templates_match(tmp_path):
    ontology = ONTOLOGY + "".join(f":C{i} a owl:Class ; owl:hasKey (:id) .\n" for i in range(500))
    # Only two have a file, so that a query which needed any other would fail.
    files = {
        f"w{i}.yaml": f"read: {{path: w{i}.csv}}\nview: '?x a :C{i} ; :id ?id'" for i in range(500)
    }
    files["w8.yaml"] = "read: {path: w8.csv}\nview: '?x a :C8 ; :id ?id ; :to [ a :C7 ; :id ?id ]'"
    files |= {"w7.csv": "id\n1\n", "w8.csv": "id\n1\n"}
    opened = bolster.open(make_project(tmp_path, ontology + ":to a owl:ObjectProperty .", files))
    iri = "<http://example.org/C7/1>"
    query = f"SELECT ?n {{ {{ {iri} ?p ?n }} UNION {{ ?n ?p {iri} }} }} ORDER BY ?n"
    assert opened.explain(query)["wrappers"] == ["w7", "w8"]
    assert rows(opened.query(query)) == [
        ("http://example.org/C7",),
        ("http://example.org/C8/1",),
        ("1",),
    ]
