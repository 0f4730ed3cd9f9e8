"""The SPARQL 1.1 Service Description."""

import io

from bolster.model.release import Release
from bolster.results.answer import Answer
from bolster.results.formats import Format
from bolster.results.text import convert_graph
from bolster.vocabulary import ONTOLOGY_GRAPH, TYPE

_SD = "http://www.w3.org/ns/sparql-service-description#"
_FORMATS = """SPARQL_Results_JSON SPARQL_Results_XML SPARQL_Results_CSV SPARQL_Results_TSV Turtle
N-Triples JSON-LD RDF_XML""".split()


def describe_service(endpoint: str, release: Release, format: Format) -> Answer:
    names = sorted({ONTOLOGY_GRAPH, *(wrapper.graph for wrapper in release.wrappers.values())})
    triples = [
        f"_:service <{TYPE}> <{_SD}Service>",
        f"_:service <{_SD}endpoint> <{endpoint}>",
        f"_:service <{_SD}supportedLanguage> <{_SD}SPARQL11Query>",
        *(
            f"_:service <{_SD}resultFormat> <http://www.w3.org/ns/formats/{each}>"
            for each in _FORMATS
        ),
        f"_:service <{_SD}defaultDataset> _:dataset",
        f"_:dataset <{TYPE}> <{_SD}Dataset>",
        f"_:dataset <{_SD}defaultGraph> _:default",
        f"_:default <{TYPE}> <{_SD}Graph>",
        *(f"_:dataset <{_SD}namedGraph> _:g{i}" for i in range(len(names))),
        *(f"_:g{i} <{_SD}name> <{name}>" for i, name in enumerate(names)),
    ]
    source = io.BytesIO("".join(f"{triple} .\n" for triple in triples).encode())
    convert_graph(source, format.name, {"sd": _SD}, body := io.BytesIO(), io.BytesIO)
    return Answer(body, format, release.number)
