"""One valid ontology in each syntax, and a valid wrapper, for tests to break."""

from tests.support import PREFIXES

TURTLE = (
    PREFIXES
    + """\
:Item a owl:Class ; owl:hasKey (:sku) ;
    bol:iriTemplate "http://example.org/item/{sku}" .
:Book rdfs:subClassOf :Item .
:sku a owl:DatatypeProperty ; rdfs:range xsd:string .
:price a owl:DatatypeProperty ; rdfs:range xsd:decimal .
:soldBy a owl:ObjectProperty ; rdfs:domain :Item .
"""
)
RDF_XML = """\
<?xml version="1.0"?>
<rdf:RDF xmlns="http://example.org/" xmlns:bol="urn:bolster:"
    xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"
    xmlns:rdfs="http://www.w3.org/2000/01/rdf-schema#"
    xmlns:owl="http://www.w3.org/2002/07/owl#" xml:base="http://example.org/">
  <owl:Ontology rdf:about=""><owl:imports rdf:resource="file:///IMPORTED"/></owl:Ontology>
  <owl:Class rdf:about="Item">
    <owl:hasKey rdf:parseType="Collection"><rdf:Description rdf:about="sku"/></owl:hasKey>
    <bol:iriTemplate>http://example.org/item/{sku}</bol:iriTemplate>
  </owl:Class>
  <owl:Class rdf:about="Book"><rdfs:subClassOf rdf:resource="Item"/></owl:Class>
  <owl:DatatypeProperty rdf:about="sku"/>
  <owl:DatatypeProperty rdf:about="price">
    <rdfs:range rdf:resource="http://www.w3.org/2001/XMLSchema#decimal"/>
  </owl:DatatypeProperty>
  <owl:ObjectProperty rdf:about="soldBy"/>
</rdf:RDF>
"""
OWL_XML = """\
<?xml version="1.0"?>
<Ontology xmlns="http://www.w3.org/2002/07/owl#" xml:base="http://example.org/"
    ontologyIRI="http://example.org/">
  <Prefix name="" IRI="http://example.org/"/>
  <Prefix name="xsd" IRI="http://www.w3.org/2001/XMLSchema#"/>
  <Import>file:///IMPORTED</Import>
  <Declaration><Class IRI="http://example.org/Item"/></Declaration>
  <Declaration><Class abbreviatedIRI=":Book"/></Declaration>
  <Declaration><DataProperty abbreviatedIRI=":sku"/></Declaration>
  <Declaration><DataProperty abbreviatedIRI=":price"/></Declaration>
  <Declaration><ObjectProperty abbreviatedIRI=":soldBy"/></Declaration>
  <SubClassOf><Class abbreviatedIRI=":Book"/><Class abbreviatedIRI=":Item"/></SubClassOf>
  <HasKey><Class abbreviatedIRI=":Item"/><DataProperty abbreviatedIRI=":sku"/></HasKey>
  <DataPropertyRange>
    <DataProperty abbreviatedIRI=":price"/><Datatype abbreviatedIRI="xsd:decimal"/>
  </DataPropertyRange>
  <AnnotationAssertion>
    <AnnotationProperty IRI="urn:bolster:iriTemplate"/><IRI>http://example.org/Item</IRI>
    <Literal>http://example.org/item/{sku}</Literal>
  </AnnotationAssertion>
</Ontology>
"""
ONTOLOGIES = {"main.ttl": TURTLE, "main.rdf": RDF_XML, "main.owx": OWL_XML}
WRAPPER = """\
source: shop
read:
  path: d.csv
  null_values: [NA]
columns:
  cost: {default: 0}
  day: {formats: "%d/%m/%Y", timezone: UTC}
attributes:
  price: round(cost * 2, 1)
where: year(day) > 2000 AND sku NOT IN ('x', 'y')
view: |
  ?b a :Book ; :sku ?sku ;
     :price ?price ; :soldBy [] .
on_bad_row: fail
"""
DATA = "sku,cost,day\na,1.5,01/02/2020\n"


def files(ontology=TURTLE, name="main.ttl", wrapper=WRAPPER):
    texts = {f"ontology/{name}": ontology, "wrappers/w.yaml": wrapper, "wrappers/d.csv": DATA}
    return {path: text.encode() for path, text in texts.items()}
