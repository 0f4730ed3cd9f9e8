"""The formats, and which forms of query each can answer."""

from dataclasses import dataclass

from bolster.algebra.nodes import Form
from bolster.errors import InvalidInput


@dataclass(frozen=True, slots=True)
class Format:
    name: str
    media_types: tuple[str, ...]  # its own first, then others that clients ask for it by
    forms: tuple[Form, ...]
    binary: bool = False  # whether it is made from Arrow

    @property
    def content_type(self) -> str:
        return self.media_types[0] + (
            "; charset=utf-8" if self.media_types[0][:4] == "text" else ""
        )


_SOLUTIONS: tuple[Form, ...] = ("SELECT", "ASK")
_GRAPHS: tuple[Form, ...] = ("CONSTRUCT", "DESCRIBE")
# Arrow that keeps every term exactly. The Python API and the CLI's tables are made from it.
TERMS = Format("terms", ("application/x.bolster.terms",), _SOLUTIONS + _GRAPHS, binary=True)
SHEET = Format("sheet", ("text/csv",), _SOLUTIONS, binary=True)
BY_NAME_ONLY = (SHEET, TERMS)  # no Accept header leads to these
FORMATS = (  # in order of preference
    Format("json", ("application/sparql-results+json", "application/json"), _SOLUTIONS),
    Format("xml", ("application/sparql-results+xml", "application/xml"), _SOLUTIONS),
    Format("csv", ("text/csv",), _SOLUTIONS),
    Format("tsv", ("text/tab-separated-values",), _SOLUTIONS),
    Format("arrow", ("application/vnd.apache.arrow.stream",), _SOLUTIONS, binary=True),
    Format("parquet", ("application/vnd.apache.parquet",), _SOLUTIONS, binary=True),
    Format("ttl", ("text/turtle", "application/x-turtle"), _GRAPHS),
    Format("nt", ("application/n-triples", "text/plain"), _GRAPHS),
    Format("jsonld", ("application/ld+json", "application/json"), _GRAPHS),
    Format("rdf", ("application/rdf+xml", "application/xml"), _GRAPHS),
    *BY_NAME_ONLY,
)


def formats_for(form: Form) -> list[Format]:
    return [each for each in FORMATS if form in each.forms]


def format_named(name: str, form: Form) -> Format:
    options = {each.name: each for each in formats_for(form)}
    found = options.get(name) or (options.get("jsonld") if name == "json" else None)
    if found is None:
        names = ", ".join(each for each in options if each != TERMS.name)
        raise InvalidInput(f"'{name}' is not a format for {form}", f"Use one of: {names}.")
    return found
