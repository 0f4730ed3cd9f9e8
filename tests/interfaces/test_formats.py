"""Every format, with awkward values, read back by a parser that is not Bolster's."""

import csv
import io
import json
import math
from datetime import UTC, date, datetime
from decimal import Decimal
from xml.etree import ElementTree

import pyarrow as pa
import pyarrow.parquet as pq
import pyoxigraph as ox
import pytest
import rdflib

import bolster
from tests.interfaces.shop import EX, XSD, ask, make_shop, problem, wrapper
from tests.support import serving

TEXTS = [
    "say \"hi\", 'you'",
    "two\nlines\r\nand\ra\ttab",
    "back\\slash \\u0022 \\n",
    "<a href='x'>&amp;]]>",
    "Zoë 日本語 😀 \u2028\u0085\x7f",
    "  padded  ",
    "¹ and ²",
    "007",
]
CONTROL = "bell\x07 escape\x1b form\x0c null\x00"
NUMBERS = {  # a feature, its range, and its values in canonical form
    "ratio": ("double", ["NaN", "INF", "-INF", "0.1", "1.0E21", "1.5E-7", "12345678901"]),
    "price": ("decimal", ["0.000000000001", "-0.000000000025", "100", "0", "-1.5", "10.25"]),
    "count": ("integer", ["9223372036854775807", "-1", "0"]),
    "flag": ("boolean", ["true", "false"]),
    "day": ("date", ["2020-02-29"]),
    "seen": ("dateTime", ["2020-01-01T00:00:00Z", "2020-01-01T10:00:00.5+02:00"]),
}
FEATURES = {"name": ("string", TEXTS), **NUMBERS}
MIXED = [
    ox.NamedNode(EX + "a?b=1&c='2',é"),
    ox.Literal('Gent "stad"', language="nl-be"),
    ox.Literal(""),
    ox.Literal("x", datatype=ox.NamedNode(EX + "type?a&b")),
    ox.Literal("+01", datatype=ox.NamedNode(XSD + "integer")),
    ox.Literal("0x10", datatype=ox.NamedNode(XSD + "integer")),
]
MANY = 70_000  # more than two batches
TYPES = {
    "json": "application/sparql-results+json",
    "xml": "application/sparql-results+xml",
    "tsv": "text/tab-separated-values",
    "csv": "text/csv",
    "arrow": "application/vnd.apache.arrow.stream",
    "parquet": "application/vnd.apache.parquet",
    "turtle": "text/turtle",
    "nt": "application/n-triples",
    "json-ld": "application/ld+json",
    "rdf": "application/rdf+xml",
}
EXACT, TABLES, GRAPHS = ("json", "xml", "tsv"), ("arrow", "parquet"), list(TYPES)[-4:]
TYPED = (
    f"SELECT ?i {' '.join('?' + name for name in FEATURES)} {{ GRAPH <urn:bolster:wrapper:items> {{"
    f" ?i :id ?id {' '.join(f'OPTIONAL {{ ?i :{name} ?{name} }}' for name in FEATURES)} }} }}"
    " ORDER BY ?id"
)


def cell(name, i):
    texts = FEATURES[name][1]
    return texts[i] if i < len(texts) else None


def literal(name, i):
    text = cell(name, i)
    return text and ox.Literal(text, datatype=ox.NamedNode(XSD + FEATURES[name][0]))


ROWS = [
    (ox.NamedNode(f"{EX}item/{i}"), *(literal(name, i) for name in FEATURES))
    for i in range(len(TEXTS) + 1)
]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    ontology = "".join(
        f":{name} a owl:DatatypeProperty ; rdfs:range xsd:{datatype} .\n"
        for name, (datatype, _) in {**NUMBERS, "noise": ("string", [])}.items()
    )
    view = "; ".join(f":{name} ?{name}" for name in FEATURES)
    records = ({"id": i, **{name: cell(name, i) for name in FEATURES}} for i in range(len(ROWS)))
    files = {
        "items.yaml": f"read: {{path: items.jsonl}}\nview: '?i a :Item; :id ?id; {view}'",
        "items.jsonl": "\n".join(map(json.dumps, records)).encode(),
        "noise.yaml": wrapper("noise.jsonl", "noise"),
        "noise.jsonl": json.dumps({"id": 0, "noise": CONTROL}),
        "many.yaml": wrapper("many.csv", "stock"),
        "many.csv": "id,stock\n" + "".join(f"{i},{i * 3}\n" for i in range(MANY)),
        "mixed.yaml": "read: {path: mixed.nt}",
        "mixed.nt": "".join(f"<{EX}s{i}> <{EX}any> {o} .\n" for i, o in enumerate(MIXED)).encode()
        + f"_:1 <{EX}loop> _:1 .\n".encode(),
    }
    with serving(make_shop(tmp_path_factory.mktemp("formats"), ontology, files)) as running:
        yield running


def fetch(server, query, format, **options):
    response = ask(server, query, TYPES[format], **options)
    assert response.status_code == 200, response.text
    assert response.headers["Content-Type"].split(";")[0] == TYPES[format]
    return response.content


def solutions(data, format):
    if format == "xml":
        return xml_solutions(data)
    if format == "json":
        json.loads(data)  # it is stricter about control characters
    results = ox.parse_query_results(data, ox.QueryResultsFormat.from_extension(format))
    return [variable.value for variable in results.variables], [tuple(row) for row in results]


def xml_solutions(data):
    """By expat, which treats line ends as XML says."""

    def term(node):
        if node is None or node.tag.endswith("uri"):
            return None if node is None else ox.NamedNode(node.text)
        datatype = node.get("datatype")
        language = node.get("{http://www.w3.org/XML/1998/namespace}lang")
        datatype = datatype and ox.NamedNode(datatype)
        return ox.Literal(node.text or "", language=language, datatype=datatype)

    root = ElementTree.fromstring(data)
    names = [each.get("name") for each in root.findall("{*}head/{*}variable")]
    return names, [
        tuple(term(row.find(f"{{*}}binding[@name='{name}']/*")) for name in names)
        for row in root.findall("{*}results/{*}result")
    ]


def csv_rows(data):
    return list(csv.reader(io.StringIO(data.decode(), newline="")))


def table(data, format):
    return (
        pa.ipc.open_stream(data).read_all()
        if format == "arrow"
        else pq.read_table(io.BytesIO(data))
    )


def as_rdflib(term):
    if not isinstance(term, ox.Literal):
        return term and rdflib.URIRef(term.value)
    typed = not term.language and term.datatype.value != XSD + "string"
    datatype = term.datatype.value if typed else None
    return rdflib.Literal(term.value, term.language, datatype, normalize=False)


def triples(data, format):
    return set(rdflib.Graph().parse(data=data, format="xml" if format == "rdf" else format))


@pytest.fixture(autouse=True)
def lexical_forms(monkeypatch):
    monkeypatch.setattr(rdflib, "NORMALIZE_LITERALS", False)


@pytest.mark.parametrize("format", EXACT)
def test_typed_columns_keep_their_terms(server, format):
    assert solutions(fetch(server, TYPED, format), format) == (["i", *FEATURES], ROWS)


@pytest.mark.parametrize("format", EXACT)
def test_a_variable_may_hold_any_sort_of_term(server, format):
    data = fetch(server, "SELECT ?o ?never { ?s :any ?o } ORDER BY ?s", format)
    assert solutions(data, format) == (["o", "never"], [(term, None) for term in MIXED])


def test_csv_has_the_lexical_forms(server):
    expected = [[term.value if term else "" for term in row] for row in ROWS]
    assert csv_rows(fetch(server, TYPED, "csv")) == [["i", *FEATURES], *expected]
    mixed = fetch(server, "SELECT ?o ?s { ?s :any ?o } ORDER BY ?s", "csv")
    assert [row[0] for row in csv_rows(mixed)[1:]] == [term.value for term in MIXED]


@pytest.mark.parametrize("format", TABLES)
def test_tables_have_native_types(server, format):
    found = table(fetch(server, TYPED, format), format).to_pydict()
    assert math.isnan(found["ratio"][0])
    found["ratio"][0] = "NaN"
    readers = {
        "name": str,
        "ratio": lambda text: text if text == "NaN" else float(text),
        "price": Decimal,
        "count": int,
        "flag": json.loads,
        "day": date.fromisoformat,
        "seen": lambda text: datetime.fromisoformat(text).astimezone(UTC),
    }
    assert found.pop("i") == [row[0].value for row in ROWS]
    assert found == {
        name: [cell(name, i) and read(cell(name, i)) for i in range(len(ROWS))]
        for name, read in readers.items()
    }


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ("1 2.5 UNDEF", [1, Decimal("2.5"), None]),
        ('1 "one"', ["1", "one"]),
        ('"0x10"^^xsd:integer 2', ["0x10", "2"]),
        (f"{10**30} 2", [10**30, 2]),
        ('"2020-01-01T00:00:00"^^xsd:dateTime', [datetime(2020, 1, 1)]),
        (
            '"2020-01-01T00:00:00"^^xsd:dateTime "2020-01-01T00:00:00Z"^^xsd:dateTime',
            ["2020-01-01T00:00:00", "2020-01-01T00:00:00Z"],
        ),
    ],
)
def test_a_column_has_a_type_only_if_it_holds_every_value(server, terms, expected):
    data = fetch(server, f"SELECT ?x {{ VALUES ?x {{ {terms} }} }}", "arrow")
    assert sorted(table(data, "arrow")["x"].to_pylist(), key=str) == sorted(expected, key=str)


@pytest.mark.parametrize("format", GRAPHS)
def test_graphs_keep_their_terms(server, format):
    query = "CONSTRUCT { ?s ?p ?o } { VALUES ?p { :any :name :price :seen :flag } ?s ?p ?o }"
    expected = {(f"{EX}s{i}", EX + "any", as_rdflib(term)) for i, term in enumerate(MIXED)}
    expected |= {
        (f"{EX}item/{i}", EX + name, as_rdflib(literal(name, i)))
        for name in ("name", "price", "seen", "flag")
        for i in range(len(FEATURES[name][1]))
    }
    data = fetch(server, query, format)
    if format == "turtle":  # rdflib rewrites Turtle's bare numbers
        data = ox.serialize(ox.parse(data, ox.RdfFormat.TURTLE), format=ox.RdfFormat.N_TRIPLES)
    found = triples(data, "nt" if format == "turtle" else format)
    assert {(str(s), str(p), o) for s, p, o in found} == expected


@pytest.mark.parametrize("format", GRAPHS)
def test_blank_nodes_and_empty_graphs(server, format):
    ((subject, _, target),) = triples(
        fetch(server, "CONSTRUCT WHERE { ?s :loop ?o }", format), format
    )
    assert subject == target and isinstance(subject, rdflib.BNode)
    assert triples(fetch(server, "CONSTRUCT WHERE { ?s :nothing ?o }", format), format) == set()


def test_blank_nodes_in_tables_are_marked(server):
    query = "SELECT ?s ?o { ?s :loop ?o }"
    (_, (subject, target)) = csv_rows(fetch(server, query, "csv"))
    assert subject == target and subject.startswith("_:")
    assert table(fetch(server, query, "arrow"), "arrow")["s"].to_pylist() == [subject]


def test_control_characters(server):
    select, construct = "SELECT ?x { ?i :noise ?x }", "CONSTRUCT WHERE { ?i :noise ?x }"
    for format in ("json", "tsv"):
        assert solutions(fetch(server, select, format), format)[1] == [(ox.Literal(CONTROL),)]
    assert csv_rows(fetch(server, select, "csv"))[1] == [CONTROL]
    assert table(fetch(server, select, "parquet"), "parquet")["x"].to_pylist() == [CONTROL]
    for format in ("turtle", "nt", "json-ld"):
        assert [str(o) for _, _, o in triples(fetch(server, construct, format), format)] == [
            CONTROL
        ]


@pytest.mark.parametrize("path", ["/sparql", "/catalog/sparql"])
@pytest.mark.parametrize(
    ("query", "format"),
    [
        (r'SELECT ("\u0007" AS ?x) {}', "xml"),
        (r'CONSTRUCT { :s :p "\u0007" } {}', "rdf"),
        (r'CONSTRUCT { :s :p "\uFFFF" } {}', "rdf"),
        ("CONSTRUCT { :s <http://example.org/1> 1 } {}", "rdf"),
        ("CONSTRUCT { :s rdf:li 1 } {}", "rdf"),
    ],
)
def test_what_xml_cannot_hold_is_refused(server, path, query, format):
    document = problem(ask(server, query, TYPES[format], path), 406)
    assert document["type"] == "urn:bolster:problem:unrepresentable"


def test_the_catalogue_keeps_awkward_text_too(server):
    query = f"SELECT ?x {{ VALUES ?x {{ {' '.join(map(json.dumps, TEXTS[:4]))} }} }}"
    for format in EXACT:
        data = fetch(server, query, format, path="/catalog/sparql")
        assert solutions(data, format)[1] == [(ox.Literal(text),) for text in TEXTS[:4]]
    data = fetch(server, query, "parquet", path="/catalog/sparql")
    assert table(data, "parquet")["x"].to_pylist() == TEXTS[:4]


def test_no_rows(server):
    query = 'SELECT ?i ?name { ?i :name ?name FILTER(?name = "nobody") }'
    for format in EXACT:
        assert solutions(fetch(server, query, format), format) == (["i", "name"], [])
    assert fetch(server, query, "csv") == b"i,name\r\n"
    for format in TABLES:
        assert table(fetch(server, query, format), format).to_pydict() == {"i": [], "name": []}


def test_no_variables(server):
    query = "SELECT * { {} UNION {} }"
    for format in ("json", "xml"):
        assert solutions(fetch(server, query, format), format) == ([], [(), ()])
    assert fetch(server, query, "csv") == b"\r\n" * 3
    assert fetch(server, query, "tsv") == b"\n" * 3
    assert table(fetch(server, query, "arrow"), "arrow").shape == (2, 0)


@pytest.mark.parametrize(
    ("query", "truth"), [("ASK { ?i :id 1 }", True), ("ASK { ?i :id -1 }", False)]
)
def test_ask(server, query, truth):
    for format in ("json", "xml"):
        data = io.BytesIO(fetch(server, query, format))
        assert rdflib.query.Result.parse(data, format).askAnswer is truth
    assert csv_rows(fetch(server, query, "csv")) == [[json.dumps(truth)]]
    assert table(fetch(server, query, "arrow"), "arrow").to_pylist() == [{"boolean": truth}]


@pytest.mark.parametrize("format", [*EXACT, "csv", *TABLES])
def test_many_batches_come_whole_and_in_order(server, format):
    data = fetch(server, "SELECT ?n { ?i :stock ?n } ORDER BY DESC(?n)", format)
    if format in TABLES:
        found = table(data, format)["n"].to_pylist()
    elif format == "csv":
        found = [int(n) for (n,) in csv_rows(data)[1:]]
    else:
        rows = ox.parse_query_results(data, ox.QueryResultsFormat.from_extension(format))
        found = [int(row[0].value) for row in rows]
    assert found == list(range(MANY * 3 - 3, -1, -3))


@pytest.mark.parametrize("format", GRAPHS)
def test_a_graph_of_many_batches(server, format):
    data = fetch(server, "CONSTRUCT WHERE { ?i :stock ?n }", format)
    quads = ox.parse(data, ox.RdfFormat.from_media_type(TYPES[format]))
    assert sorted(int(quad.object.value) for quad in quads) == list(range(0, MANY * 3, 3))


@pytest.mark.parametrize("format", ["json", "csv", "arrow"])
def test_a_late_error_is_never_a_short_result(server, format):
    last = MANY * 3 - 3
    query = f"SELECT (IF(?n = {last}, ?n, 0) * {10**37} AS ?x) {{ ?i :stock ?n }}"
    assert "more digits" in problem(ask(server, query, TYPES[format]), 422)["detail"]


def test_a_late_refusal_is_never_a_short_result(server):
    query = rf'SELECT (IF(?n = {MANY * 3 - 3}, "\u0007", "a") AS ?x) {{ ?i :stock ?n }}'
    assert "control character" in problem(ask(server, query, TYPES["xml"]), 406)["detail"]


def test_python_gives_the_exact_terms(server):
    project = bolster.open(server.root)
    found = project.query(TYPED).to_rdflib()
    assert [tuple(row) for row in found] == [tuple(map(as_rdflib, row)) for row in ROWS]
    found = project.query("SELECT ?o { ?s :any ?o } ORDER BY ?s").to_rdflib()
    assert [o for (o,) in found] == list(map(as_rdflib, MIXED))
