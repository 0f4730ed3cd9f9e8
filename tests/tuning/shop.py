"""A project with enough rows for a materialization to pay, and the answers by plain SQL."""

from contextlib import closing

import duckdb

from tests.support import make_project, rows

ONTOLOGY = """
:Sale owl:hasKey (:saleId) . :Shop owl:hasKey (:shopId) . :shop rdfs:range :Shop .
:saleId rdfs:range xsd:integer . :shopId rdfs:range xsd:integer . :day rdfs:range xsd:date .
:amount rdfs:range xsd:integer . :item rdfs:range xsd:integer . :town rdfs:range xsd:string .
"""
WRAPPERS = {
    "sales.yaml": """
        read: {path: ../data/sales*.parquet}
        view: >
          ?s a :Sale ; :saleId ?id ; :day ?day ; :amount ?amount ; :item ?item ;
          :shop [ :shopId ?shop ]
        """,
    "shops.yaml": """
        read: {path: ../data/shops.parquet}
        view: ?s a :Shop ; :shopId ?id ; :town ?town
        """,
}
SALES = 200_000
# Each query in SPARQL and in SQL, with a place for a number from 1 to 28.
BY_TOWN = (
    """SELECT ?town (SUM(?amount) AS ?sum) {{ ?s :amount ?amount ; :day ?day ; :shop/:town ?town
        FILTER(?day >= "2024-01-{0:02}"^^xsd:date) }} GROUP BY ?town ORDER BY ?town""",
    """SELECT town, sum(amount) FROM sales JOIN shops ON shop = shops.id
        WHERE day >= DATE '2024-01-{0:02}' GROUP BY town ORDER BY town""",
)
BY_ITEM = (
    """SELECT ?item (COUNT(*) AS ?n) {{ ?s :item ?item ; :amount ?amount FILTER(?amount > {0}) }}
        GROUP BY ?item ORDER BY DESC(?n) ?item LIMIT 3""",
    """SELECT item, count(*) n FROM sales WHERE amount > {0}
        GROUP BY item ORDER BY n DESC, item LIMIT 3""",
)
ODD_QUERIES = [
    "ASK {}",
    "SELECT * { ?s :nothing ?o }",
    "SELECT * { ?s ?p ?o }",
    "SELECT * { ?s :shop+ ?o }",
    "SELECT * { VALUES ?x {} ?s :item ?x }",
    "SELECT * { ?s :item ?i MINUS { ?s :amount 1 } FILTER NOT EXISTS { ?s :amount 2 } }",
    'SELECT * { ?s :town ?t FILTER(?t > 1 || 1 / 0 = SUBSTR(?t, "x") || ?t IN ()) }',
    "SELECT (COUNT(DISTINCT ?i) AS ?n) { ?s :item ?i } LIMIT 0",
    "CONSTRUCT { ?s :item 1 } { GRAPH ?g { ?s :item ?i } }",
    "DESCRIBE ?s { ?s :shopId 1 }",
]


def make_shop(root, sales=SALES):
    (root / "data").mkdir(parents=True)
    add_sales(root, "sales1", 0, sales)
    shops = "SELECT i AS id, 'town ' || i % 10 AS town FROM range(500) t(i)"
    _run(f"COPY ({shops}) TO '{root}/data/shops.parquet'")
    return make_project(root, ONTOLOGY, WRAPPERS)


def add_sales(root, name, first, end):
    sales = f"""SELECT i AS id, DATE '2024-01-01' + CAST(hash(i) % 100 AS INT) AS day,
        CAST(hash(-i) % 40 AS INT) AS amount, CAST(hash(7 * i + 1) % 50 AS INT) AS item,
        CAST(hash(11 * i + 5) % 500 AS INT) AS shop FROM range({first}, {end}) t(i)"""
    _run(f"COPY ({sales}) TO '{root}/data/{name}.parquet'")


def by_sql(root, query):
    tables = (f"{t} AS (FROM '{root}/data/{t}*.parquet')" for t in ("sales", "shops"))
    return _run(f"WITH {', '.join(tables)} {query}")


def ask(project, query, numbers=(3, 9, 14)):
    for number in numbers:
        project.query(query[0].format(number))


def is_right(project, query, number=20):
    expected = by_sql(project.folder.root, query[1].format(number))
    return expected and rows(project.query(query[0].format(number))) == expected


def read_by(project, query, number=20):
    return [each["name"] for each in project.explain(query[0].format(number))["materializations"]]


def _run(statement):
    with closing(duckdb.connect()) as connection:
        return connection.execute(statement).fetchall()
