"""What a file's name says of its format."""

import re
from pathlib import PurePosixPath

RDF_FORMATS = ("ttl", "nt", "nq", "trig", "rdf")
QUAD_FORMATS = ("nq", "trig")
FORMATS = ("csv", "tsv", "json", "jsonl", "parquet", "xlsx", "xml", *RDF_FORMATS)
ARCHIVE = "zip"  # in place of a format: each member's own name tells
_SUFFIXES = {
    **{name: name for name in (*FORMATS, ARCHIVE)},
    "txt": "csv",
    "tab": "tsv",
    "ndjson": "jsonl",
    "pq": "parquet",
    "owl": "rdf",
    **dict.fromkeys(("xls", "xlsm", "xlsb", "ods"), "xlsx"),
}


def format_by_name(name: str) -> str | None:
    plain = re.sub(r"\.(gz|bz2|xz)$", "", name.lower())
    plain = re.sub(rf"(\.(?:{'|'.join(FORMATS)}))\.zip$", r"\1", plain)
    return _SUFFIXES.get(PurePosixPath(plain).suffix[1:])
