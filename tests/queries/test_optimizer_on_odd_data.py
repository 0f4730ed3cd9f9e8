"""The rules that rest on proofs, on data that nearly has the keys and links they look for."""

import duckdb
import pyoxigraph as ox
import pytest

import bolster
from tests.support import make_project, write
from tests.thresholds import for_small_data

pytestmark = pytest.mark.filterwarnings("ignore:Left out")
ONTOLOGY = """
    :T a owl:Class ; owl:hasKey (:id) . :V rdfs:subClassOf :T . :U a owl:Class ; owl:hasKey (:no) .
    :id rdfs:range xsd:integer . :no rdfs:range xsd:integer .
    :a rdfs:range xsd:string . :b rdfs:range xsd:string .
    :link a owl:ObjectProperty ; rdfs:range :T .
"""
TARGETS = "view: '?t a :V ; :id ?id ; :a ?a ; :b ?b'\n"
LINKS = "read: {path: links.csv}\nview: '?u a :U ; :no ?no ; :link ?t . ?t :id ?id'\n"
SIZES = "{ SELECT ?t (COUNT(*) AS ?n) { ?u :link ?t } GROUP BY ?t }"
QUERIES = [
    "SELECT * { ?t a :T }",
    "SELECT * { ?t :id ?id }",
    "SELECT * { ?t :a ?a ; :b ?b }",
    "SELECT * { ?u :link ?t . ?t a :V }",
    "SELECT * { ?u a :U OPTIONAL { ?u :link ?t } ?t a :V }",
    "SELECT * { ?u a :U OPTIONAL { ?u :link ?t . ?t a :V ; :a ?a ; :b ?b } }",
    "SELECT * { ?u a :U MINUS { ?u :link ?t . ?t a :V } }",
    "SELECT * { ?u a :U FILTER NOT EXISTS { ?u :link ?t . ?t a :V ; :a 'x' ; :b ?b } }",
    "SELECT * { ?t a :T OPTIONAL { ?t :a ?a } FILTER EXISTS { ?u :link ?t } }",
    "SELECT DISTINCT ?a { ?t :a ?a }",
    "SELECT * { ?s ?p ?o FILTER(?p IN (:a, :id, :link) && CONTAINS(?o, 'x')) }",
    f"SELECT * {{ ?t :a 'x' {SIZES} }}",
    f"SELECT * {{ ?t :a ?a OPTIONAL {{ {SIZES} }} FILTER(?a = 'x') }}",
    f"SELECT * {{ ?t :a 'x' MINUS {{ {SIZES} FILTER(?n > 1) }} }}",
]
ROWS = [(1, "x", "p"), (2, "y", "q"), (3, "x", None), (4, "z", "r"), (5, "z", "s")]
LINKED = [(1, 1), (2, 1), (3, 2), (4, None), (5, 3)]


def csv(header, rows):
    lines = (",".join("" if cell is None else str(cell) for cell in row) for row in rows)
    return "\n".join([header, *lines]) + "\n"


def graph(targets, links):
    """What the views state, written out without Bolster."""
    lines = ["@prefix : <http://example.org/> ."]
    for id, a, b in (row for row in targets if row[0] is not None):
        node = f"<http://example.org/T/{id}>"
        lines.append(f"{node} a :T, :V ; :id {id} .")
        lines += (f"{node} :{name} '{value}' ." for name, value in (("a", a), ("b", b)) if value)
    for no, id in links:
        lines.append(f"<http://example.org/U/{no}> a :U ; :no {no} .")
        if id is not None:
            node = f"<http://example.org/T/{id}>"
            lines.append(f"<http://example.org/U/{no}> :link {node} . {node} a :T ; :id {id} .")
    store = ox.Store()
    store.load("\n".join(lines), ox.RdfFormat.TURTLE)
    return store


def bag(solutions):
    names = sorted(solutions.variables, key=str)
    return sorted(tuple(str(each[name]) for name in names) for each in solutions)


def check(project, targets, links, **options):
    store = graph(targets, links)
    for query in QUERIES:
        with for_small_data(), project.answer(query, "json", **options).body as body:
            found = ox.parse_query_results(body.read(), ox.QueryResultsFormat.JSON)
        assert bag(found) == bag(store.query(f"PREFIX : <http://example.org/> {query}")), query


def opened(root, files, links=LINKED):
    own = {"links.yaml": LINKS, "links.csv": csv("no,id", links)}
    return bolster.open(make_project(root, ONTOLOGY, own | files))


@pytest.mark.slow
def test_proofs_and_copies_follow_each_change_of_the_files(tmp_path):
    keys = f"on_missing_key: skip\n{TARGETS}"
    wrappers = {f"{each}.yaml": f"read: {{path: {each}.csv}}\n{keys}" for each in ("old", "new")}
    project = None
    for old, new, links in [
        (ROWS[:3], ROWS[3:], LINKED),
        (ROWS[:3], [*ROWS[3:], (1, "w", "v")], [*LINKED, (6, 9)]),  # repeated, and dangling
        (ROWS[:3], [*ROWS[3:], (2, "x", "v"), (None, "x", "v")], [*LINKED, (1, 2)]),
        ([*ROWS[1:3], ROWS[1]], ROWS[3:], LINKED),  # repeated alike, and a target is gone
    ]:
        data = {"old.csv": csv("id,a,b", old), "new.csv": csv("id,a,b", new)}
        project = project or opened(tmp_path, wrappers | data)
        write(tmp_path / "wrappers", data | {"links.csv": csv("no,id", links)})
        check(project, old + new, links)


@pytest.mark.parametrize(
    ("keys", "extra", "kept", "options"),
    [
        ("where: a <> 'y'\n", [(1, "w", "v")], [ROWS[0], *ROWS[2:], (1, "w", "v")], {}),
        ("on_bad_value: skip\n", [("two", "y", "q"), (1, "w", "v")], [*ROWS, (1, "w", "v")], {}),
        ("", [("two", "y", "q"), (1, "w", "v")], [*ROWS, (1, "w", "v")], {"partial": True}),
    ],
    ids=["where", "skip", "partial"],
)
def test_rows_that_are_left_out_prove_nothing(tmp_path, keys, extra, kept, options):
    files = {"t.yaml": f"read: {{path: t.csv}}\n{keys}{TARGETS}"}
    project = opened(tmp_path, files | {"t.csv": csv("id,a,b", ROWS + extra)})
    check(project, kept, LINKED, **options)


def test_copies_follow_a_change_of_the_wrapper(tmp_path):
    rows, read = [*ROWS, (1, "w", "v")], "read: {path: t.csv}\n"
    project = opened(tmp_path, {"t.yaml": read + TARGETS, "t.csv": csv("id,a,b", rows)})
    check(project, rows, LINKED)
    write(tmp_path / "wrappers", {"t.yaml": f"{read}attributes: {{a: b, b: a}}\n{TARGETS}"})
    check(project, [(id, b, a) for id, a, b in rows], LINKED)


def test_a_class_counts_only_in_the_graph_that_states_it(tmp_path):
    read = "read: {path: t.csv}\ngraph: 'http://example.org/g'\n"
    files = {"t.yaml": read + TARGETS, "t.csv": csv("id,a,b", ROWS)}
    project = opened(tmp_path, files | {"links.yaml": f"{LINKS}graph: 'http://example.org/h'"})
    for pattern, expected in {
        "GRAPH ?g { ?u :link ?t . ?t a :V }": 0,
        "GRAPH :h { ?u :link ?t } GRAPH :g { ?t a :V }": 4,
        "GRAPH :h { ?t a :T }": 3,
        "GRAPH ?g { ?t a :T }": 8,
    }.items():
        assert len(project.query(f"SELECT * {{ {pattern} }}")) == expected, pattern


def test_parquet_columns_may_have_the_names_that_the_sql_uses(tmp_path):
    files = {
        "t.yaml": f"read: {{path: t.parquet}}\nattributes: {{id: c2, a: c1, b: a1}}\n{TARGETS}"
    }
    project = opened(tmp_path, files)
    values = ", ".join(map(str, ROWS)).replace("None", "NULL")
    spare = ", ".join(f"0 AS c{i}" for i in range(3, 30))
    rows = f"SELECT *, {spare} FROM (VALUES {values}) AS t(c2, c1, a1)"
    duckdb.execute(f"COPY ({rows}) TO '{tmp_path}/wrappers/t.parquet'")
    check(project, ROWS, LINKED)
