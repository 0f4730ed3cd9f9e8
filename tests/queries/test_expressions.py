"""Operators and functions where SPARQL and the engine's habits part. Each expected value is the
specification's (SPARQL 1.1 section 17, XPath Functions and Operators), or Python's.
"""

import hashlib
from decimal import Decimal
from fractions import Fraction

import pyoxigraph as ox
import pytest

import bolster
from bolster.errors import EngineError, InvalidInput, Unsupported
from tests.support import make_project
from tests.w3c.manifests import read_solutions

XSD = "http://www.w3.org/2001/XMLSchema#"
ERROR = None
CASES = [
    # Numbers
    ("?a / ?b", ["1", "0"], ERROR),
    ("?a / ?b", ["1.5", "0.0"], ERROR),
    ("?a / ?b", ["1e0", "0"], "INF double"),
    ("?a / ?b", ["1", "2"], "0.5 decimal"),
    ("?a / ?b", ["1", "3"], "0.333333333333333333 decimal"),
    ("?a / ?b / ?b", ["1", "4"], "0.0625 decimal"),
    ("(?a / ?b) * (?a / ?b)", ["1001", "2"], "250500.25 decimal"),
    ("(?a / ?b) / (?b / ?a)", ["1000", "2"], "250000 decimal"),
    ("(?a / ?b) * (?a / ?b) + 100", ["1", "2"], "100.25 decimal"),
    ("?a + ?b", ["0.1", "0.2"], "0.3 decimal"),
    ("?a + ?b", ["2147483647", "1"], "2147483648 integer"),
    ("?a + ?b", ["9223372036854775807", "1"], "9223372036854775808 integer"),
    ("?a * ?a", ["4294967296"], "18446744073709551616 integer"),
    ("?a * ?b", ["9999999999.99", "9999999999.99"], "99999999999800000000.0001 decimal"),
    ("-?a", ["-9223372036854775808"], "9223372036854775808 integer"),
    ("?a -1", ["3"], "2 integer"),
    ("?a + ?b", ['"1"^^xsd:byte', '"2"^^xsd:float'], "3 float"),
    ("?a + 1", ['"1200"^^xsd:byte'], ERROR),
    ("?a + 1", ['"1"'], ERROR),
    ("?a * 1", ["1e21"], "1.0E21 double"),
    ("?a * 1", ["1.5e-7"], "1.5E-7 double"),
    ("?a * 1", ["0.50"], "0.5 decimal"),
    ("ROUND(?a)", ["-2.5"], "-2 decimal"),
    ("ROUND(?a)", ["2.5e0"], "3 double"),
    ("ROUND(?a)", ["0.49999999999999994e0"], "0 double"),
    ("CEIL(?a)", ["9.5"], "10 decimal"),
    ("?a = ?a", ['"NaN"^^xsd:double'], "false boolean"),
    ("?a != ?a", ['"NaN"^^xsd:double'], "true boolean"),
    ("?a > 1", ['"NaN"^^xsd:double'], "false boolean"),
    ("1 <= ?a", ['"NaN"^^xsd:double'], "false boolean"),
    ("?a > ?b", ['"NaN"^^xsd:double', '"x"'], ERROR),
    ("IF(?a, 1, 2)", ['"NaN"^^xsd:double'], "2 integer"),
    ("?a = ?b", ["9007199254740993", "9007199254740992"], "false boolean"),
    ("?a IN (2, 1.0)", ["1"], "true boolean"),
    ("?a IN ()", ["1"], "false boolean"),
    ("?a NOT IN (1/0, 3)", ["2"], ERROR),
    ("?a > 0", ["0.00000000000000000016"], "true boolean"),
    ("?a < ?b", ["0.00000000000000000016", "0.00000000000000000017"], "true boolean"),
    ("?a > ?b", ["5972000000000000000000000.0", "0.5"], "true boolean"),
    ("?a > ?b / 3", ["1" + "0" * 30, "1"], "true boolean"),
    ("?a = ?b", ["9" * 50, '"Earth"'], "false boolean"),
    ("isNumeric(?a)", ["9" * 50], "true boolean"),
    ("IF(?a, 1, 2)", ["0.00000000000000000016"], "1 integer"),
    # Casts
    ("xsd:double(?a)", ["0.00000000000000000016"], "1.6E-19 double"),
    ("xsd:double(?a)", ["5972000000000000000000000.0"], "5.972E24 double"),
    ("xsd:string(?a)", ["0.00000000000000000016"], "0.00000000000000000016 string"),
    ("xsd:integer(?a)", ["1e308"], ERROR),
    ("xsd:integer(?a)", [f'"{"9" * 40}"'], ERROR),
    ("xsd:time(?a)", ['"2020-01-01T10:00:00.50Z"^^xsd:dateTime'], "10:00:00.5Z time"),
    ("xsd:gYear(?a)", ['"2020-01-01"^^xsd:date'], "2020 gYear"),
    ("xsd:integer(?a)", ['"1.5"'], ERROR),
    ("xsd:integer(?a)", ['"0x10"'], ERROR),
    ("xsd:integer(?a)", ['"1_000"'], ERROR),
    ("xsd:integer(?a)", ['" 007 "'], "7 integer"),
    ("xsd:integer(?a)", ["-1.9"], "-1 integer"),
    ("xsd:integer(?a)", ['"INF"^^xsd:double'], ERROR),
    ("xsd:decimal(?a)", ["0.1e0"], "0.1 decimal"),
    ("xsd:float(?a)", ["1e300"], "INF float"),
    ("xsd:byte(?a)", ["300"], ERROR),
    ("xsd:boolean(?a)", ['"yes"'], ERROR),
    ("xsd:date(?a)", ['"2020-01-01T23:00:00-05:00"^^xsd:dateTime'], "2020-01-01-05:00 date"),
    ("xsd:dateTime(?a)", ['"2020-01-01"^^xsd:date'], "2020-01-01T00:00:00 dateTime"),
    ("xsd:date(?a)", ['"2021-02-29"'], ERROR),
    # Dates
    ("HOURS(?a)", ['"2020-01-01T23:00:00-05:00"^^xsd:dateTime'], "23 integer"),
    ("SECONDS(?a)", ['"2020-01-01T00:00:05.25Z"^^xsd:dateTime'], "5.25 decimal"),
    ("TIMEZONE(?a)", ['"2020-01-01T00:00:00+05:30"^^xsd:dateTime'], "PT5H30M dayTimeDuration"),
    ("TIMEZONE(?a)", ['"2020-01-01T00:00:00"^^xsd:dateTime'], ERROR),
    ("TZ(?a)", ['"2020-01-01T00:00:00-00:30"^^xsd:dateTime'], "-00:30 string"),
    ("YEAR(?a)", ['"1999-12-31T24:00:00"^^xsd:dateTime'], "2000 integer"),
    ("YEAR(?a)", ['"-0044-03-15"^^xsd:date'], "-44 integer"),
    (
        "?a = ?b",
        ['"2020-01-01T00:00:00Z"^^xsd:dateTime', '"2020-01-01T02:00:00+02:00"^^xsd:dateTime'],
        "true boolean",
    ),
    (
        "sameTerm(?a, ?b)",
        ['"2020-01-01T00:00:00Z"^^xsd:dateTime', '"2020-01-01T02:00:00+02:00"^^xsd:dateTime'],
        "false boolean",
    ),
    ("?a < ?b", ['"08:00:00"^^xsd:time', '"13:00:00"^^xsd:time'], "true boolean"),
    ("?a < ?b", ['"1999"^^xsd:gYear', '"2001"^^xsd:gYear'], "true boolean"),
    ("?a < ?b", ['"PT90M"^^xsd:duration', '"P1D"^^xsd:dayTimeDuration'], "true boolean"),
    ("?a = ?b", ['"P1Y"^^xsd:duration', '"P12M"^^xsd:duration'], "true boolean"),
    ("?a < ?b", ['"P1M"^^xsd:duration', '"P30D"^^xsd:duration'], ERROR),
    # Strings
    ("CONCAT(?a, ?none)", ['"x"'], ERROR),
    ("CONCAT(?a, ?b)", ['"x"@en', '"y"@en'], "xy @en"),
    ("CONCAT(?a, ?b)", ['"x"@en', '"y"@nl'], "xy string"),
    ("UCASE(?a)", ['"straße"@de'], "STRASSE @de"),
    ("LCASE(?a)", ['"ΟΔΟΣ"'], "οδος string"),
    ("STRLEN(?a)", ['"a😀\\u0000"'], "3 integer"),
    ("SUBSTR(?a, 0, 3)", ['"12345"'], "12 string"),
    ("SUBSTR(?a, -3, 5)", ['"12345"'], "1 string"),
    ("SUBSTR(?a, 5, -3)", ['"12345"'], " string"),
    ("SUBSTR(?a, 1.5, 2.6)", ['"12345"'], "234 string"),
    ("STRBEFORE(?a, ?b)", ['"abc"@en', '""'], " @en"),
    ("STRAFTER(?a, ?b)", ['"abc"@en', '"z"'], " string"),
    ("CONTAINS(?a, ?b)", ['"abc"', '"b"@en'], ERROR),
    ("ENCODE_FOR_URI(?a)", ['"Zoë K~*"'], "Zo%C3%AB%20K~%2A string"),
    ("REGEX(?a, ?b)", ['"Zoë"', '"^\\\\w+$"'], "true boolean"),
    ("REGEX(?a, ?b, ?c)", ['"a\\nb"', '"^b$"', '"m"'], "true boolean"),
    ("REGEX(?a, 'one.*two')", ['"- one, two."'], "true boolean"),
    ("REGEX(?a, 'one.*two')", ['"one\\ntwo"'], "false boolean"),
    ("REGEX(?a, 'one.*two')", ['"two, one"'], "false boolean"),
    ("REGEX(?a, 'one.*two', 'i')", ['"ONE TWO"'], "true boolean"),
    ("REGEX(?a, 'one.*twos?')", ['"one two"'], "true boolean"),
    ("REGEX(?a, 'one.*two')", ["12"], ERROR),
    ("REPLACE(?a, ?b, ?c)", ['"abc"', '"(b)"', '"[$1\\\\$]"'], "a[b$]c string"),
    ("REPLACE(?a, ?b, ?c)", ['"abc"', '"x*"', '"-"'], ERROR),
    ("REPLACE(?a, ?b, ?c)", ['"ab"', '"b"', '"$1x"'], "ax string"),
    ("REPLACE(?a, ?b, ?c)", ['"ab"', '"(b)"', '"$10"'], "ab0 string"),
    ("SHA384(?a)", ['"é"'], hashlib.sha384("é".encode()).hexdigest() + " string"),
    ("SHA512(?a)", ['"é"@fr'], ERROR),
    ("?a < ?b", ['"Z"', '"a"'], "true boolean"),
    ("STR(?a)", ["'it\\'s; DROP TABLE x --\\t'"], "it's; DROP TABLE x --\t string"),
    # Terms
    ("?a = ?b", ['"Gent"@nl', '"Gent"@NL'], "true boolean"),
    ("?a = ?b", ['"Gent"@nl', '"Gent"'], "false boolean"),
    ("?a = ?b", ['"a"^^:t', '"b"^^:t'], ERROR),
    ("STR(?a)", ["01.50"], "01.50 string"),
    ("STRDT(?a, xsd:integer) + 1", ['"041"'], "42 integer"),
    ("STRLANG(?a, ?b)", ['"x"', '"not a tag"'], ERROR),
    ("STR(IRI(?a))", ['"../x"'], "http://example.org/x string"),
    ("IRI(?a)", ['"a b"'], ERROR),
    ("sameTerm(?a + 0, 01)", ["1"], "false boolean"),
    ("?none || ?a", ["true"], "true boolean"),
    ("?none && ?a", ["true"], ERROR),
]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return bolster.open(make_project(tmp_path_factory.mktemp("empty"), "", {}))


def ask(project, query):
    with project.answer("BASE <http://example.org/a/b> " + query, "json").body as body:
        return read_solutions(body.read(), ox.QueryResultsFormat.JSON)


def shown(term):
    if term is None:
        return ERROR
    tag = f"@{term.language}" if term.language else term.datatype.value.removeprefix(XSD)
    return f"{term.value} {tag}"


# The second row decides how the values are held: as constants, as typed columns, or, beside a
# literal whose datatype only the data tells, as text with a tag.
@pytest.mark.parametrize("held", ["constants", "typed", "tagged"])
@pytest.mark.parametrize(("expression", "values", "expected"), CASES)
def test_expression(project, expression, values, expected, held):
    names, row = ["?a", "?b", "?c"][: len(values)], " ".join(values)
    second = "" if held == "constants" else f"(2 {row})"
    pattern = f"VALUES (?row {' '.join(names)}) {{ (1 {row}) {second} }}"
    if held == "tagged":
        others = " ".join(f"BIND(STRDT('x', IRI(STRUUID())) AS {name})" for name in names)
        pattern = f"{{ {pattern} }} UNION {{ {others} }}"
    (solution,) = ask(
        project, f"SELECT ?x {{ {pattern} BIND({expression} AS ?x) FILTER(?row = 1) }}"
    )
    assert shown(solution.get("x")) == expected


@pytest.mark.parametrize(
    ("aggregate", "values", "expected"),
    [
        ("SUM(?a)", "", "0 integer"),
        ("AVG(?a)", "", "0 integer"),
        ("MIN(?a)", "", ERROR),
        ("GROUP_CONCAT(?a)", "", " string"),
        ("AVG(?a)", "1 2 2", f"{Decimal(5) / 3:.18f} decimal"),
        ("SUM(?a)", "9223372036854775807 9223372036854775807", f"{2**64 - 2} integer"),
        ("SUM(?a)", "1 0.5", "1.5 decimal"),
        ("SUM(?a)", "1 0.5 1e0", "2.5 double"),
        ("SUM(?a)", "1 'x'", ERROR),
        ("SUM(?a)", "1 UNDEF", ERROR),
        ("SUM(DISTINCT ?a)", "1 1 1.0", "2 decimal"),
        ("COUNT(?a)", "1 UNDEF", "1 integer"),
        ("COUNT(DISTINCT ?a)", "1 1 1.0 '1' :one", "4 integer"),
        ("COUNT(DISTINCT *)", "1 1 UNDEF", "2 integer"),
        ("MAX(?a)", "10 9.5 2e0", "10 integer"),
        ("MIN(?a)", "10 9.50 2e1", "9.50 decimal"),
        ("SAMPLE(?a)", "UNDEF 4", "4 integer"),
    ],
)
def test_aggregate(project, aggregate, values, expected):
    (solution,) = ask(project, f"SELECT ({aggregate} AS ?x) {{ VALUES ?a {{ {values} }} }}")
    assert shown(solution.get("x")) == expected


@pytest.mark.parametrize("large", ["7.25", "9" * 15 + ".25", "-" + "9" * 18 + ".25"])
def test_a_quotient_of_sums_is_exact_for_small_and_large_ones(project, large):
    query = (
        f"SELECT (SUM(?a) / SUM(?b) AS ?x) {{ VALUES (?a ?b) {{ ({large} 1.0001) (0.5 2.0) }} }}"
    )
    (solution,) = ask(project, query)
    exact = (Fraction(large) + Fraction("0.5")) / Fraction("3.0001")
    assert Fraction(solution["x"].value) == round(exact, 18)


def test_order_is_unbound_then_iris_then_literals_by_value(project):
    query = "SELECT ?a { VALUES ?a { 10 :b 9.5 UNDEF :a 2e0 } } ORDER BY %s(?a)"
    expected = [None, "http://example.org/a", "http://example.org/b", "2e0", "9.5", "10"]
    for direction, step in (("ASC", 1), ("DESC", -1)):
        found = [row["a"].value if row else None for row in ask(project, query % direction)]
        assert found == expected[::step]


def test_group_concat_keeps_the_order_of_a_subquery(project):
    inner = "SELECT ?a { VALUES ?a { 'b' 'c' 'a' } } ORDER BY DESC(?a)"
    (solution,) = ask(project, f"SELECT (GROUP_CONCAT(?a) AS ?x) {{ {inner} }}")
    assert solution["x"].value == "c b a"


def test_variables_that_differ_in_case_are_two(project):
    (solution,) = ask(project, "SELECT * { BIND(1 AS ?a) BIND(2 AS ?A) }")
    assert {name: term.value for name, term in solution.items()} == {"a": "1", "A": "2"}


def test_a_random_value_is_one_value_within_its_solution(project):
    found = ask(
        project,
        "SELECT ?u { VALUES ?n { 1 2 3 } BIND(UUID() AS ?u) BIND(RAND() AS ?r) "
        "FILTER(?u = ?u && ?r = ?r) }",
    )
    assert len({row["u"] for row in found}) == 3


def test_a_long_sum_of_mixed_numbers_makes_sql_of_its_own_size(project):
    def query(terms):
        return f"SELECT ({' + '.join(['?a'] * terms)} AS ?x) {{ VALUES ?a {{ 1 0.5 2e0 }} }}"

    assert len(project.explain(query(40))["sql"]) < 5 * len(project.explain(query(10))["sql"])
    assert [Fraction(row["x"].value) for row in ask(project, query(40))] == [40, 20, 80]


@pytest.mark.parametrize(
    ("expression", "kind", "words"),
    [
        (":distance(1, 2)", Unsupported, "http://example.org/distance"),
        ("REGEX('aa', '(a)\\\\1')", Unsupported, "back-reference"),
        ("REGEX('a', '[a-z-[b]]')", Unsupported, "Subtracting"),
        ("REGEX('a', '(')", InvalidInput, "regular expression"),
        ("REGEX('a', 'a', 'z')", InvalidInput, "'z' is not a regex flag"),
        (f"REPLACE('a', '{'(a)' * 10}', '$10')", Unsupported, "past the ninth"),
        (f"{'9' * 50} < {'9' * 49}8", EngineError, "more digits"),
        ("NOW() - NOW()", Unsupported, "dates"),
        (f"{'9' * 30} * {'9' * 30}", EngineError, "more digits"),
        (f"{'9' * 50} + 1", EngineError, "more digits"),
    ],
)
def test_what_cannot_be_computed_is_refused_by_name(project, expression, kind, words):
    with pytest.raises(kind, match=words):
        ask(project, f"SELECT ({expression} AS ?x) {{}}")


@pytest.mark.parametrize(
    ("divisor", "is_product"),
    [("100", True), ("-8", True), ("0.001", True), ("1", True), ("2.50", True), ("3", False)],
)
def test_a_quotient_by_a_constant_is_exact_either_way(project, divisor, is_product):
    dividends = ["-7.25", "0.01", "999999999999999.99"]
    query = f"SELECT (?x / {divisor} AS ?y) {{ VALUES ?x {{ {' '.join(dividends)} }} }} ORDER BY ?x"
    expected = [round(Fraction(each) / Fraction(divisor), 18) for each in dividends]
    assert [Fraction(row["y"]) for row in project.query(query)] == expected
    assert ("decimal_division" not in project.explain(query)["sql"]) == is_product
