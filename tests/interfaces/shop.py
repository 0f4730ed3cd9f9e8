"""A small project that the tests of the interfaces share, and helpers to talk to its server."""

import httpx

from tests.support import make_project, write

EX = "http://example.org/"
XSD = "http://www.w3.org/2001/XMLSchema#"
ONTOLOGY = """
:Item a owl:Class ; owl:hasKey (:id) ; bol:iriTemplate "http://example.org/item/{id}" .
:id a owl:DatatypeProperty ; rdfs:domain :Item ; rdfs:range xsd:integer .
:name a owl:DatatypeProperty ; rdfs:domain :Item ; rdfs:range xsd:string .
:stock a owl:DatatypeProperty ; rdfs:domain :Item ; rdfs:range xsd:integer .
"""
NAMES = "SELECT ?name { ?i :name ?name } ORDER BY ?name"
BY_ID = "# parameter ?id xsd:integer = 1\nSELECT ?name { ?i :id ?id ; :name ?name }"
BY_NAME = "# parameter ?name xsd:string\nSELECT ?i { ?i :name ?name }"
# Trillions of rows, of which none can be skipped.
_NUMBERS = " ".join(map(str, range(1500)))
HUGE = "{ " + " ".join(f"VALUES ?{name} {{ {_NUMBERS} }}" for name in "abcd") + " }"
ENDLESS = f"SELECT (SUM(?a * ?b + ?c * ?d) AS ?n) {HUGE}"
client = httpx.Client(trust_env=False, verify=False, timeout=60)


def wrapper(path, feature="name"):
    return f"read:\n  path: {path}\nview: |\n  ?i a :Item ; :id ?id ; :{feature} ?{feature} .\n"


def make_shop(root, ontology="", files=None):
    """Two items. more.csv, with a third, has no wrapper yet."""
    data = {
        "items.yaml": wrapper("items.csv"),
        "items.csv": "id,name\n1,apple\n2,bread\n",
        "more.csv": "id,name\n3,cheese\n",
    }
    make_project(root, ONTOLOGY + ontology, data | (files or {}))
    return write(root, {"queries/by-id.rq": BY_ID, "queries/by-name.rq": BY_NAME})


def ask(server, query, accept=None, path="/sparql", **parameters):
    headers = {"Accept": accept} if accept else {}
    return client.post(server.url + path, data={"query": query, **parameters}, headers=headers)


def values(response):
    """The rows of SPARQL results JSON, as tuples of text."""
    assert response.status_code == 200, response.text
    document = response.json()
    return [
        tuple(row[name]["value"] if name in row else None for name in document["head"]["vars"])
        for row in document["results"]["bindings"]
    ]


def column(response):
    return [value for (value,) in values(response)]


def problem(response, status):
    """The RFC 9457 document of a response with that status."""
    assert response.status_code == status, response.text
    assert response.headers["Content-Type"] == "application/problem+json"
    document = response.json()
    assert document["status"] == status
    assert all(document[key] for key in ("type", "title", "detail"))
    return document
