"""Queries that users of similar tools have seen answered wrongly."""

import pytest

from bolster.errors import InvalidInput

ITEM = "<http://example.org/item/%s>"


def test_an_escaped_iri_finds_its_key(ask):
    assert ask("SELECT ?km { <http://example.org/place/O%27Neil%20Bay> :km ?km }") == [("1",)]


def test_keys_are_made_iri_safe_and_keep_their_letters(ask):
    expected = [("place/C%2B%2B",), ("place/O%27Neil%20Bay",), ("place/Zoë%20K",)]
    assert ask("SELECT ?p { ?p a :Place }") == expected


@pytest.mark.parametrize(
    "iri", ["item/007", "item/+7", "item/7.0", "place/C%2b%2b", "place/C++", "place/Zo%C3%AB%20K"]
)
def test_another_spelling_of_a_key_is_another_iri(ask, iri):
    assert not ask(f"ASK {{ <http://example.org/{iri}> a ?class }}")
    assert not ask(f"ASK {{ VALUES ?x {{ <http://example.org/{iri}> :x }} ?x a ?class }}")


def test_keys_that_give_one_iri_are_one_node(ask):
    assert ask("SELECT ?t (SUM(?km) AS ?sum) { ?t a :Trip ; :km ?km } GROUP BY ?t") == [
        ("trip/a-b-c", "30")
    ]
    assert len(ask("SELECT * { ?t :from ?from ; :to ?to }")) == 4


def test_an_empty_cell_states_nothing(ask):
    assert ask("SELECT ?stock { ?i :stock ?stock }") == [("1",), ("5",), ("7",)]
    assert ask("SELECT ?i { ?i :note ?note }") == []
    assert ask(f"SELECT ?c {{ {ITEM % 7} :in ?c }}") == []


def test_ones_and_zeros_are_booleans(ask):
    assert ask("SELECT ?i { ?i :sold true }") == [("item/1",), ("item/3",)]


def test_a_utc_timestamp_ends_in_z(ask):
    assert ask("SELECT ?t { ?i :added ?t }") == [("2020-01-01T00:00:00Z",)]


@pytest.mark.parametrize(
    "pattern",
    [
        "{ ?i :price 1.500 } UNION { ?i :price+ 20.0 }",
        "VALUES ?p { 1.50 20.0 20 } ?i :price ?p",
        "VALUES ?p { 1.50 20.0 } OPTIONAL { ?i :price ?p }",
        "{ { BIND(1.50 AS ?p) } UNION { SELECT ?p { VALUES ?p { 20.0 7.0 } } } } ?i :price ?p",
        "?i :price ?p MINUS { VALUES ?p { 3.250 7.0 } }",
        "?i :price ?p FILTER EXISTS { VALUES ?p { 1.50 20.0 } }",
    ],
)
def test_a_constant_matches_a_mapped_value_in_any_spelling(ask, pattern):
    assert ask(f"SELECT ?i {{ {pattern} }}") == [("item/1",), ("item/2",)]


def test_constants_that_meet_no_mapped_value_keep_their_spelling(ask):
    assert ask("SELECT * { VALUES ?x { 1.5 2.5 } VALUES ?x { 1.50 2.5 } }") == [("2.5",)]


def test_a_path_within_exists_starts_from_all_that_the_outer_solution_allows(ask):
    inner = "{ ?x :id ?j FILTER(?j = ?id) } ?x :partOf+ ?y"
    assert ask(f"SELECT ?id {{ ?i :id ?id FILTER NOT EXISTS {{ {inner} }} }}") == [("7",)]


def test_an_aggregate_within_exists_may_count_an_outer_variable(ask):
    inner = "SELECT ?i { ?i :price ?p } GROUP BY ?i HAVING (COUNT(?i) > 0)"
    assert ask(f"SELECT ?id {{ ?i :id ?id FILTER NOT EXISTS {{ {inner} }} }}") == [("7",)]


@pytest.mark.parametrize(("item", "expected"), [("1", []), ("7", [("1",)])])
def test_minus_shares_a_parameter_as_it_would_a_variable(ask, item, expected):
    query = "# parameter ?i iri\nSELECT ?n { ?i :stock ?n MINUS { ?i :price ?p } }"
    assert ask(query, parameters={"i": f"http://example.org/item/{item}"}) == expected


def test_a_parameter_is_declared_exactly_and_its_default_may_be_quoted(ask):
    query = "\nSELECT ?km { ?p :name ?n ; :km ?km }"
    assert ask('# parameter ?n xsd:string = "C++"' + query) == [("2",)]
    for misspelt in ("# parameter n xsd:string = x", "# Parameter: ?n xsd:string"):
        with pytest.raises(InvalidInput, match="not quite a parameter"):
            ask(misspelt + query)


def test_language_tags_compare(ask):
    assert ask('SELECT ?i (STR(?x) AS ?s) { ?i :label ?x FILTER(?x = "Gent"@nl) }') == [
        ("item/1", "Gent")
    ]
    alike = (
        f"SELECT ?a {{ {ITEM % 1} :label ?a . {ITEM % 2} :label ?b FILTER(LANG(?a) = LANG(?b)) }}"
    )
    assert ask(alike) == [("Gent",)]


def test_rdf_files_join_with_mapped_data(ask):
    assert ask('SELECT ?price { ?i :label "Brugge"@nl ; :price ?price }') == [("20",)]


def test_optional_keeps_rows_that_it_cannot_extend(ask):
    assert ask("SELECT * { BIND(1 AS ?one) OPTIONAL { ?i :note ?note } }") == [("1", None, None)]
    assert ask("SELECT ?c { ?p a :Place OPTIONAL { ?p :colour ?c } }") == [(None,)] * 3


def test_a_variable_predicate_with_optionals_and_trailing_values(ask):
    query = f"""SELECT ?p ?o {{ ?s ?p ?o
        OPTIONAL {{ ?o :code ?code }} OPTIONAL {{ ?p :label ?l }} }}
        VALUES ?s {{ {ITEM % 7} }}"""
    kinds = [
        ("http://www.w3.org/1999/02/22-rdf-syntax-ns#type", c) for c in ("Item", "Tool", "Utensil")
    ]
    assert ask(query) == [*kinds, ("id", "7"), ("sold", "false"), ("stock", "1")]


def test_construct_keeps_the_other_solutions_triples(ask):
    query = """CONSTRUCT { ?i :has ?stock . ?stock :is :literal }
        { ?i a :Tool OPTIONAL { ?i :stock ?stock } }"""
    assert ask(query) == [("item/1", "has", "7"), ("item/3", "has", "5"), ("item/7", "has", "1")]


def test_a_node_that_many_rows_name_is_one_solution(ask):
    assert ask("SELECT ?c { ?c a :Category }") == [("Category/hand",)]


def test_count_of_what_is_never_bound_is_zero(ask):
    assert ask("SELECT (COUNT(?c) AS ?n) { ?p a :Place OPTIONAL { ?p :colour ?c } }") == [("0",)]


def test_inverse_symmetric_and_super_properties_follow(ask):
    assert len(ask("SELECT ?i { ?c :holds ?i }")) == 3
    assert ask(f"SELECT ?i {{ {ITEM % 1} :near ?i }}") == [("item/2",), ("item/3",)]


def test_a_path_ends_on_a_cycle_and_transitivity_is_not_inferred(ask):
    assert ask(f"SELECT ?i {{ {ITEM % 1} :partOf ?i }}") == [("item/2",)]
    assert ask(f"SELECT ?i {{ {ITEM % 1} :partOf+ ?i }}") == [("item/1",), ("item/2",), ("item/3",)]
    assert ask("SELECT ?i { :nowhere :partOf* ?i }") == [("nowhere",)]


def test_each_wrapper_is_a_named_graph(ask):
    assert ask("SELECT DISTINCT ?g { GRAPH ?g { ?x :km ?km } }") == [
        ("urn:bolster:wrapper:places",),
        ("urn:bolster:wrapper:trips",),
    ]
    assert ask("SELECT (COUNT(*) AS ?n) FROM <urn:bolster:wrapper:trips> { ?x :km ?km }") == [
        ("2",)
    ]
    assert ask("SELECT * FROM <http://127.0.0.1:9/not-fetched> { ?s ?p ?o }") == []


def test_a_subquery_runs_once_for_each_graph(ask):
    least = "SELECT ?km { GRAPH ?g { SELECT ?km { ?x :km ?km } ORDER BY ?km LIMIT 1 } }"
    assert ask(least) == [("1",), ("10",)]
    counts = "SELECT ?n { GRAPH ?g { SELECT (COUNT(*) AS ?n) { ?x :km ?km } } }"
    assert ask(counts) == [("0",), ("0",), ("0",), ("2",), ("3",)]


def test_the_ontology_is_a_named_graph_outside_the_default_one(ask):
    assert ask("SELECT ?c { GRAPH <urn:bolster:ontology> { ?c rdfs:subClassOf :Item } }") == [
        ("Tool",)
    ]
    assert ask("SELECT ?c { ?c rdfs:subClassOf :Item }") == []


def test_describe_gives_the_subjects_triples(ask):
    assert ask("DESCRIBE ?p { ?p :km 2 }") == [
        ("place/C%2B%2B", "http://www.w3.org/1999/02/22-rdf-syntax-ns#type", "Place"),
        ("place/C%2B%2B", "km", "2"),
        ("place/C%2B%2B", "name", "C++"),
    ]


def test_distinct_keeps_the_order_of_what_is_not_selected(shop):
    result = shop.query("SELECT DISTINCT ?sold { ?i :sold ?sold ; :id ?id } ORDER BY DESC(?id)")
    assert [row["sold"] for row in result] == [False, True]
