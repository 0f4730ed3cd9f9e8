import pytest

import bolster
from tests.support import make_project

ONTOLOGY = """
    :Place a owl:Class ; owl:hasKey (:name) ; bol:iriTemplate "http://example.org/place/{name}" .
    :Item a owl:Class ; owl:hasKey (:id) ; bol:iriTemplate "http://example.org/item/{id}" .
    :Tool rdfs:subClassOf :Item . :Utensil owl:equivalentClass :Tool .
    :Category a owl:Class ; owl:hasKey (:code) .
    :Trip a owl:Class ; owl:hasKey (:from :to) ;
        bol:iriTemplate "http://example.org/trip/{from}-{to}" .
    :name rdfs:range xsd:string . :code rdfs:range xsd:string . :id rdfs:range xsd:integer .
    :from rdfs:range xsd:string . :to rdfs:range xsd:string . :km rdfs:range xsd:integer .
    :stock rdfs:range xsd:integer . :price rdfs:range xsd:decimal . :sold rdfs:range xsd:boolean .
    :added rdfs:range xsd:dateTime . :note rdfs:range xsd:string . :colour rdfs:range xsd:string .
    :in a owl:ObjectProperty ; rdfs:range :Category . :holds owl:inverseOf :in .
    :partOf a owl:ObjectProperty, owl:TransitiveProperty ; rdfs:subPropertyOf :near .
    :near a owl:SymmetricProperty .
"""
FILES = {
    "items.yaml": """
        read: {path: items.csv}
        view: |
          ?i a :Tool ; :id ?id ; :stock ?stock ; :price ?price ; :sold ?sold ; :added ?added ;
             :note ?note ; :in ?c ; :partOf ?whole .
          ?c :code ?category .
          ?whole a :Item ; :id ?parent .
    """,
    "items.csv": """
        id,stock,price,sold,added,note,category,parent
        1,7,1.50,1,2020-01-01 00:00:00+00:00,,hand,2
        2,,20,0,,,hand,3
        3,5,3.25,1,,,hand,1
        7,1,,0,,,,
    """,
    "places.yaml": "read: {path: places.csv}\nview: '?p a :Place ; :name ?name ; :km ?km'",
    "places.csv": "name,km\nO'Neil Bay,1\nC++,2\nZoë K,3\n",
    "trips.yaml": "read: {path: trips.csv}\nview: '?t a :Trip ; :from ?from ; :to ?to ; :km ?km'",
    "trips.csv": "from,to,km\na-b,c,10\na,b-c,20\n",
    "labels.yaml": "read: {path: labels.ttl}",
    "labels.ttl": """
        <http://example.org/item/1> <http://example.org/label> "Gent"@nl, "Ghent"@en, "Gent" .
        <http://example.org/item/2> <http://example.org/label> "Brugge"@nl .
    """,
}


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    return bolster.open(make_project(tmp_path_factory.mktemp("shop"), ONTOLOGY, FILES))


@pytest.fixture(params=[True, False], ids=["optimized", "plain"])
def ask(request, shop):
    """A query's rows over the shop as sorted tuples of text, with IRIs relative to example.org."""

    def ask(query, **options):
        result = shop.query(query, optimize=request.param, **options).to_rdflib()
        if result.type == "ASK":
            return result.askAnswer
        found = result.graph or ([row.get(v) for v in result.vars] for row in result.bindings)
        return sorted((tuple(map(text, row)) for row in found), key=str)

    return ask


def text(term):
    return None if term is None else str(term).removeprefix("http://example.org/")
