"""The IRIs that Bolster knows. Its own terms are documented in catalog/vocabulary/."""

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
RDFS = "http://www.w3.org/2000/01/rdf-schema#"
OWL = "http://www.w3.org/2002/07/owl#"
XSD = "http://www.w3.org/2001/XMLSchema#"
BOL = "urn:bolster:"
SCHEMA = "http://schema.org/"
PROV = "http://www.w3.org/ns/prov#"
DCAT = "http://www.w3.org/ns/dcat#"
DQV = "http://www.w3.org/ns/dqv#"
DCTERMS = "http://purl.org/dc/terms/"
BDI_GLOBAL = "http://www.essi.upc.edu/~snadal/BDIOntology/Global/"
BDI_SOURCE = "http://www.essi.upc.edu/~snadal/BDIOntology/Source/"
BDI_MAPPING = "http://www.essi.upc.edu/~snadal/BDIOntology/Mappings/"

PREFIXES = {"rdf": RDF, "rdfs": RDFS, "owl": OWL, "xsd": XSD, "bol": BOL}
CATALOG_PREFIXES = {"G": BDI_GLOBAL, "S": BDI_SOURCE, "M": BDI_MAPPING, "sc": SCHEMA}
CATALOG_PREFIXES |= {"prov": PROV, "dcat": DCAT, "dqv": DQV, "dcterms": DCTERMS}

TYPE = RDF + "type"
LANG_STRING = RDF + "langString"

STRING = XSD + "string"
BOOLEAN = XSD + "boolean"
INTEGER = XSD + "integer"
DECIMAL = XSD + "decimal"
FLOAT = XSD + "float"
DOUBLE = XSD + "double"
DATE = XSD + "date"
DATE_TIME = XSD + "dateTime"
TIME = XSD + "time"

ONTOLOGY_GRAPH = BOL + "ontology"
