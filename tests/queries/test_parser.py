from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from bolster.algebra import nodes as n
from bolster.errors import BolsterError, InvalidInput, Unsupported
from bolster.model.terms import Iri, Literal, Var
from bolster.sparql import parse_query
from bolster.sparql.tokens import tokenize
from bolster.vocabulary import DECIMAL

PREFIXES = {"": "http://x/", "sup": "http://y/"}


@pytest.mark.parametrize(
    ("written", "predicate", "value"),
    [
        (":p -1.50", Iri("http://x/p"), Literal("-1.50", DECIMAL)),
        (':p "a\tb"', Iri("http://x/p"), Literal("a\tb")),
        (r":a\-b :c.d.", Iri("http://x/a-b"), Iri("http://x/c.d")),
        ("!(^:p) ?o", n.Inverse(n.NegatedSet((Iri("http://x/p"),))), Var("o")),
        (r":p '\\u0041\u0041'@EN", Iri("http://x/p"), Literal("\\u0041A", "@en")),
    ],
)
def test_terms_are_read_as_written(written, predicate, value):
    query = parse_query(f"ASK {{ ?s {written} }}", PREFIXES)
    assert query.plan == n.Bgp((n.Triple(Var("s"), predicate, value),))


def test_select_star_lists_the_variables_in_scope():
    query = "SELECT * { ?a :p [] FILTER(?b) MINUS { ?c :p ?a } { SELECT ?d { ?d :p ?e } } }"
    assert parse_query(query, PREFIXES).variables == (Var("a"), Var("d"))


def test_parsers_share_nothing_between_threads():
    with ThreadPoolExecutor(8) as pool:
        found = pool.map(lambda i: parse_query(f"SELECT ?v{i} {{}}", {}).variables, range(200))
    assert list(found) == [(Var(f"v{i}"),) for i in range(200)]


@pytest.mark.parametrize(
    ("query", "line", "words"),
    [
        ("SELCT * {}", 1, "Did you mean 'SELECT'?"),
        ("SELECT * {\n?s sop:p ?o }", 2, "Did you mean 'sup:'?"),
        ("SELECT * {\n?s :p ?o\n?s :q ?z }", 3, "Expected '.' or ';'"),
        ("SELECT * {\n?s :p 'open }", 2, "not closed"),
        ("SELECT * {\n?s :p ?o", 2, "the text ends"),
        ("SELECT * { ?s <p> ?o }", 1, "declare a BASE"),
        ("SELECT * { ?s :p ?o\nOPTINAL { } }", 2, "Did you mean 'OPTIONAL'?"),
        ("SELECT * { FILTER(STRLENGTH(?x)) }", 1, "Did you mean 'STRLEN'?"),
        ("SELECT * { FILTER(STRLEN(?x, 1)) }", 1, "Give it 1."),
        ("SELECT COUNT(*) {}", 1, "(COUNT(*) AS ?n)"),
        ("SELECT ?a\n?b {} GROUP BY ?a", 2, "?b is selected but not grouped"),
        ("SELECT * { ?s :p ?o\nBIND(1 AS ?o) }", 2, "?o is already bound"),
        ("SELECT * { FILTER(COUNT(*) > 1) }", 1, "HAVING"),
        ("SELECT * { FILTER(REGEX(?x, '\\d')) }", 1, "Write a backslash as"),
    ],
)
def test_a_mistake_has_its_line_and_a_remedy(query, line, words):
    with pytest.raises(InvalidInput) as refusal:
        parse_query(query, PREFIXES)
    assert refusal.value.line == line
    assert words in str(refusal.value)
    assert refusal.value.remedy


@pytest.mark.parametrize(
    ("query", "name"),
    [("INSERT DATA { :a :b :c }", "Update"), ("ASK { SERVICE :s {} }", "SERVICE")],
)
def test_what_is_not_supported_is_named(query, name):
    with pytest.raises(Unsupported, match=name):
        parse_query(query, PREFIXES)


LIMITS = {
    "nest": (90, lambda size: "ASK { FILTER" + "(!" * size + "(true" + ")" * size + ") }"),
    "arithmetic": (500, lambda size: "ASK { FILTER(" + "1 + " * size + "1 > 0) }"),
    "clauses": (
        500,
        lambda size: "ASK { " + "".join(f"BIND(1 AS ?v{i}) " for i in range(size)) + "}",
    ),
    "triple patterns": (
        250,
        lambda size: "ASK { " + "".join(f"?i :price ?v{i} . " for i in range(size)) + "}",
    ),
    "characters": (
        100_000,
        lambda size: "ASK { VALUES ?v { " + "'a' " * 10 + "} }" + " " * 49 * size,
    ),
}


@pytest.mark.parametrize("limit", LIMITS)
def test_a_query_runs_up_to_each_limit_and_is_refused_past_it(shop, limit):
    size, query = LIMITS[limit]
    assert shop.query(query(size))
    with pytest.raises(InvalidInput, match=limit):
        shop.query(query(size * 10))


def test_mangled_queries_are_answered_or_refused(shop):
    random = Random(1)
    tokens = [
        token.text
        for token in tokenize("""SELECT DISTINCT ?i (SUM(?p * 2) AS ?s) FROM NAMED :g {
            { ?i :price ?p ; :partOf+/^:in? [ a ?c ] } UNION { GRAPH ?g { ?i ?q 'x'@en } }
            OPTIONAL { ?i :added ?t FILTER(YEAR(?t) IN (1, 2.5) || NOT EXISTS { ?i :id 1 }) }
            BIND(SUBSTR(STR(?i), 1) AS ?z) VALUES (?i ?k) { (UNDEF true) } MINUS { ?i :sold false }
        } GROUP BY ?i HAVING (COUNT(*) > 0) ORDER BY DESC(?s) LIMIT 5""")
    ]
    answered = 0
    for _ in range(500):
        mangled = list(tokens)
        mangled[random.randrange(len(tokens))] = random.choice([*tokens, "", "é", "\0"])
        try:
            answered += len(shop.query(" ".join(mangled))) >= 0
        except BolsterError as error:
            assert isinstance(error, InvalidInput), " ".join(mangled)
    assert answered > 10
