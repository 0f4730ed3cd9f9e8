"""What `export` writes."""

from bolster.errors import InvalidInput
from bolster.results.formats import Format, format_named

EXPORTS = {
    "nt": format_named("nt", "CONSTRUCT"),
    "nq": Format("nq", ("application/n-quads",), ()),
    "ttl": format_named("ttl", "CONSTRUCT"),
    "r2rml": Format("r2rml", ("text/turtle",), ()),
}


def export_format(name: str) -> Format:
    if name not in EXPORTS:
        remedy = f"Use one of: {', '.join(EXPORTS)}."
        raise InvalidInput(f"'{name}' is not a format for an export", remedy)
    return EXPORTS[name]
