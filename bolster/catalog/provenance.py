"""The graph bol:provenance: sources and releases in DCAT and PROV-O. It is made when asked for."""

import pyoxigraph as ox

from bolster.vocabulary import BOL, CATALOG_PREFIXES, PREFIXES

_RULES = (
    """CONSTRUCT {
        bol:catalog a dcat:Catalog ; dcat:dataset ?source .
        ?source a dcat:Dataset, prov:Entity ; dcterms:title ?name ; dcat:distribution ?wrapper .
        ?wrapper a dcat:Distribution, prov:Entity ; prov:wasDerivedFrom ?source .
        ?graph prov:wasDerivedFrom ?source .
    } { ?source S:hasWrapper ?wrapper ; bol:name ?name . ?wrapper bol:graph ?graph }""",
    """CONSTRUCT { ?release a prov:Activity ; prov:endedAtTime ?time }
    { ?release a bol:Release ; bol:time ?time }""",
    """CONSTRUCT { ?wrapper prov:wasGeneratedBy ?release } {
        { SELECT ?release (REPLACE(?path, "^wrappers/|[.][^.]*$", "") AS ?name) {
            bol:catalog bol:document ?file . ?release bol:change ?file . ?file bol:path ?path } }
        { SELECT ?wrapper ?name { ?wrapper a S:Wrapper ; bol:name ?name } }
    }""",
)


def provenance(store: ox.Store) -> bytes:
    """As N-Quads."""
    graph, prefixes = ox.NamedNode(BOL + "provenance"), {**PREFIXES, **CATALOG_PREFIXES}
    quads = []
    for rule in _RULES:
        triples = store.query(rule, prefixes=prefixes, use_default_graph_as_union=True)
        assert isinstance(triples, ox.QueryTriples)
        quads += [ox.Quad(each.subject, each.predicate, each.object, graph) for each in triples]
    return ox.serialize(quads, format=ox.RdfFormat.N_QUADS) or b""
