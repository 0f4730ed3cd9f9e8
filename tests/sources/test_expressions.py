"""`attributes`, `where`, the types that columns get, and missing keys."""

import pytest

import bolster
from tests.sources.projects import failure, pairs, parquet, project, texts, wrapper
from tests.support import make_project, rows, write

pytestmark = pytest.mark.filterwarnings("ignore:Left out")

DATA = """\
a,zero,price,code,day,big,Two Words,none,version,at,word
7,0,1.50,10115,20200201,9223372036854775807,"1,5",,1.10,2020-01-01T01:00:00+02:00,x
"""
# The expression, the feature's range, and its value or what the failure says.
VALUES = [
    ("a / 2", "double", "3.5"),
    *[(f"a {operator} zero", "double", None) for operator in ("/", "//", "%")],
    ("price * 3", "decimal", "4.5"),
    ("substr(code, 1, 2)", "string", "10"),
    ("'v' || version", "string", "v1.10"),
    ("concat(version, '/', a + 1)", "string", "1.10/8"),
    ("CAST(version AS VARCHAR)", "string", "1.10"),
    ("strptime(day, '%Y%m%d')", "date", "2020-02-01"),
    ("""replace("Two Words", ',', '.')""", "decimal", "1.5"),
    ('"Two Words" * 2', "integer", "3"),
    ("coalesce(none, 'x')", "string", "x"),
    ("none + 1", "integer", None),
    ("CASE WHEN a > 5 THEN 'e0_' END", "string", "e0_"),
    ("a BETWEEN 1 AND 9", "boolean", "true"),
    ("-a", "integer", "-7"),
    ("upper(_file)", "string", "D.CSV"),
    ('"at" + INTERVAL 1 HOUR', "dateTime", "2020-01-01T00:00:00Z"),
    ("'constant'", "string", "constant"),
    ("''", "string", None),
]
FAILURES = [
    ("a / 2", "integer", "'3.5', which is not a valid xsd:integer"),
    ("big * big * big", "integer", "cannot be computed from big"),
    ("CAST(word AS INTEGER)", "integer", "word = 'x'"),
    ("word * 2", "integer", "word is VARCHAR"),
    ("prize * 2", "integer", "Did you mean 'price'?"),
    ("string_split(code, '1')", "string", "not a single value"),
]


@pytest.fixture(scope="module")
def computed(tmp_path_factory):
    ontology, attributes, view = "", "", ""
    for i, (expression, datatype, _) in enumerate(VALUES + FAILURES):
        ontology += f":f{i} rdfs:range xsd:{datatype} .\n"
        attributes += f"\n  x{i}: |\n    {expression}"
        view += f"?r :f{i} ?x{i} . "
    files = {"d.csv": DATA, "w.yaml": wrapper("d.csv", view, f"attributes:{attributes}")}
    return bolster.open(make_project(tmp_path_factory.mktemp("computed"), ontology, files))


@pytest.mark.parametrize("case", VALUES, ids=lambda case: case[0])
def test_value(computed, case):
    assert texts(computed, f"f{VALUES.index(case)}") == ([case[2]] if case[2] else [])


@pytest.mark.parametrize("case", FAILURES, ids=lambda case: case[0])
def test_failure(computed, case):
    assert case[2] in failure(computed, f"f{len(VALUES) + FAILURES.index(case)}")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_where_drops_rows_with_their_bad_values(tmp_path, suffix):
    content = {
        "csv": "s,n,k\na,1,5\nb,oops,0\nc,3,\n",
        "parquet": parquet(s=["a", "b", "c"], n=["1", "oops", "3"], k=[5, 0, None]),
    }
    text = wrapper(f"d.{suffix}", "?r :string ?s ; :integer ?n", "where: 10 / k > 1")
    assert pairs(project(tmp_path, {"w.yaml": text, f"d.{suffix}": content[suffix]})) == [("a", 1)]


def test_a_bad_value_under_where_fails_every_query(tmp_path):
    text = wrapper("d.csv", "?r :string ?s", "where: k > 1\ncolumns: {k: {type: integer}}")
    opened = project(tmp_path, {"w.yaml": text, "d.csv": "s,k\na,2\nb,x\n"})
    assert "row 2: column 'k' has 'x'" in failure(opened, "string")


def test_times_with_and_without_an_offset_are_not_mixed_up(tmp_path):
    text = wrapper("d.csv", "?r :integer ?h", "attributes: {h: hour(t)}")
    data = "t\n2020-01-01T01:00:00+02:00\n2020-01-01T01:00:00\n"
    assert "timezone" in failure(project(tmp_path, {"w.yaml": text, "d.csv": data}), "integer")


def test_a_column_is_typed_from_all_rows_of_all_files(tmp_path):
    files = {
        "1.csv": "a,b,c,d,e\n" + "1,1,true,2020-01-01,1\n" * 30_000,
        "2.csv": "a,b,c,d,e\n1.7,007,false,2020-01-02,2\n",
        "w.yaml": wrapper("*.csv", "?r :any ?a, ?b, ?c, ?d, ?e"),
    }
    query = "SELECT DISTINCT (STR(?v) AS ?t) (STRAFTER(STR(DATATYPE(?v)), '#') AS ?d) {?r :any ?v}"
    assert set(rows(project(tmp_path, files).query(query))) == {
        *[("1", "decimal"), ("1.7", "decimal"), ("1", "string"), ("007", "string")],
        *[("true", "boolean"), ("false", "boolean"), ("1", "integer"), ("2", "integer")],
        *[("2020-01-01", "date"), ("2020-01-02", "date")],
    }


@pytest.mark.parametrize(("first", "later"), [("1", "1.7"), ("1", "007"), ("true", "NO")])
def test_the_type_found_at_registration_is_kept(tmp_path, first, later):
    files = {"d.csv": f"a\n{first}\n", "w.yaml": wrapper("d.csv", "?r :any ?a")}
    assert texts(project(tmp_path, files), "any") == [first]
    write(tmp_path, {"wrappers/d.csv": f"a\n{later}\n"})
    message = failure(bolster.open(tmp_path), "any")
    assert f"'{later}'" in message and "columns.a.type" in message
    write(tmp_path, {"wrappers/w.yaml": files["w.yaml"] + "columns: {a: {type: string}}"})
    assert texts(bolster.open(tmp_path), "any") == [later]


def test_a_skipped_value_leaves_the_rest_of_its_row(tmp_path):
    text = wrapper("d.csv", "?r :string ?s ; :integer ?n", "on_bad_value: skip")
    opened = project(tmp_path, {"w.yaml": text, "d.csv": "s,n\na,x\nb,2\n"})
    result = opened.query("SELECT ?s ?n { ?r :string ?s OPTIONAL { ?r :integer ?n } } ORDER BY ?s")
    assert rows(result) == [("a", None), ("b", 2)] and "'x'" in result.left_out[0]
    assert not opened.query("SELECT ?s { ?r :string ?s }").left_out


def test_a_missing_key(tmp_path):
    text = wrapper("d.csv", "?t :id ?id ; :integer ?n")
    opened = project(tmp_path, {"w.yaml": text, "d.csv": "id,n\na,1\n,2\n"})
    assert "row 2: the key of ?t (id) is empty, so its n '2'" in failure(opened, "integer")
    assert texts(opened, "id") == ["a"]
    write(tmp_path, {"wrappers/w.yaml": text + "on_missing_key: skip"})
    result = opened.query("SELECT ?n { ?t :integer ?n }")
    assert rows(result) == [(1,)] and len(result.left_out) == 1


def test_keys_in_iris_and_an_empty_foreign_key(tmp_path):
    text = wrapper("d.csv", "?r :integer ?n ; :link ?t . ?t :id ?id")
    data = "n,id\n1,C++\n2,Zoë K\n3,O'Neil Bay\n4,\n"
    opened = project(tmp_path, {"w.yaml": text, "d.csv": data})
    found = opened.query("SELECT ?t { ?r :integer ?n OPTIONAL { ?r :link ?t } } ORDER BY ?n")
    iris = [f"http://example.org/thing/{k}" for k in ("C%2B%2B", "Zoë%20K", "O%27Neil%20Bay")]
    assert [iri for (iri,) in rows(found)] == [*iris, None]
    assert rows(opened.query(f"SELECT ?id {{ <{iris[2]}> :id ?id }}")) == [("O'Neil Bay",)]


def test_a_column_of_ones_and_zeros_matches_true(tmp_path):
    files = {"w.yaml": wrapper("d.csv", "?r :string ?s ; :boolean ?b"), "d.csv": "s,b\na,1\nb,0\n"}
    found = project(tmp_path, files).query("SELECT ?s { ?r :string ?s ; :boolean true }")
    assert rows(found) == [("a",)]
